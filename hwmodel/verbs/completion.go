package verbs

import "github.com/rndv-project/rndv/hwmodel"

// Status is the outcome of a work request.
type Status uint8

// The statuses, which String gives libibverbs' names.
const (
	Success          Status = iota
	LocalLength             // a message was longer than the receive buffer, or than the MTU
	LocalProtection         // a local key, bound or right was wrong
	Flushed                 // the queue pair was in the error state
	RemoteInvalid           // the responder could not carry out the request
	RemoteAccess            // a remote key, bound or right was wrong
	RemoteOperation         // the responder's receive buffer was not usable
	RetryExceeded           // the responder never answered
	RNRRetryExceeded        // the responder never had a receive buffer
	Fatal                   // the adapter failed
)

// String returns the name of the status in enum ibv_wc_status.
func (s Status) String() string {
	return "IBV_WC_" + [...]string{
		"SUCCESS", "LOC_LEN_ERR", "LOC_PROT_ERR", "WR_FLUSH_ERR", "REM_INV_REQ_ERR", "REM_ACCESS_ERR",
		"REM_OP_ERR", "RETRY_EXC_ERR", "RNR_RETRY_EXC_ERR", "FATAL_ERR",
	}[s]
}

// A Completion reports a finished work request. A request of the send queue
// comes back whole, so that after a failure it can be posted elsewhere. For
// OpReceive and OpWritten, Header is the sender's, and Remote is where the
// payload landed.
type Completion struct {
	Request
	Status Status
	QP     *QP   // the local queue pair
	Source int   // the sending host, for OpReceive and OpWritten
	Bytes  int64 // the payload's length
}

// A CQ is a completion queue. A new entry wakes its host.
type CQ struct {
	host       *hwmodel.Host
	subnet     *Subnet
	head, tail *work
	polled     *work // lent to the caller of Poll
	room       int
	overrun    bool
}

// NewCQ returns a completion queue that holds depth entries.
func (s *Subnet) NewCQ(host *hwmodel.Host, depth int) *CQ {
	return &CQ{host: host, subnet: s, room: depth}
}

// Poll returns the oldest completion, or nil. It is valid until the next Poll.
func (cq *CQ) Poll() *Completion {
	if cq.polled != nil {
		cq.subnet.recycle(cq.polled)
	}
	w := cq.head
	cq.polled = w
	if w == nil {
		return nil
	}
	cq.head = w.next
	if w.Op != OpWritten {
		cq.room++
	}
	cq.host.Spend(cq.subnet.fabric.PollCost)
	return &w.Completion
}

// Overrun reports whether a completion found the queue full. That one and all
// later ones are lost, and their queue pairs go to the error state.
func (cq *CQ) Overrun() bool { return cq.overrun }

func (cq *CQ) push(w *work) {
	cq.host.Wake()
	if !cq.overrun && cq.room == 0 && w.Op != OpWritten {
		cq.overrun = true
		w.QP.report("cq-overrun", w.Label)
	}
	if cq.overrun {
		w.QP.Fail()
		return
	}
	if w.Op != OpWritten {
		cq.room--
	}
	w.next = nil
	if cq.head == nil {
		cq.head = w
	} else {
		cq.tail.next = w
	}
	cq.tail = w
}
