package verbs

import (
	"errors"

	"github.com/rndv-project/rndv/hwmodel"
)

// State is a queue pair's state.
type State uint8

// The states. A queue pair climbs through the first four in order.
const (
	Reset          State = iota // just created
	Init                        // has its port; neither sends nor receives
	ReadyToReceive              // answers its peer
	ReadyToSend                 // takes work requests too
	Error                       // flushes every request, and answers nothing
)

// String returns the state's usual abbreviation.
func (s State) String() string { return [...]string{"RESET", "INIT", "RTR", "RTS", "ERR"}[s] }

// Errors for calls that libibverbs would refuse at once.
var (
	ErrState   = errors.New("verbs: the queue pair's state does not allow this")
	ErrRequest = errors.New("verbs: the queue pair cannot take this work request")
	ErrAccess  = errors.New("verbs: remote writes and atomics need the right to write locally")
)

// A QP is a queue pair: a reliable connection (RC) to one peer, or an
// unreliable datagram (UD) endpoint.
type QP struct {
	// Context is the owner's, to find its own state from a completion.
	Context any

	pd       *PD
	cq       *CQ
	receives *ReceiveQueue
	peer     *QP
	state    State
	datagram bool
	link     hwmodel.Link
	// oldest and newest bound the requests that have left the link, and are not yet in the completion queue.
	oldest, newest *work
}

// NewRC returns a reliable-connection queue pair in the Reset state.
func (pd *PD) NewRC(cq *CQ, receives *ReceiveQueue) *QP {
	return &QP{pd: pd, cq: cq, receives: receives}
}

// NewUD returns a datagram queue pair that is ready to send.
func (pd *PD) NewUD(cq *CQ, receives *ReceiveQueue) *QP {
	return &QP{pd: pd, cq: cq, receives: receives, datagram: true, state: ReadyToSend}
}

// State returns the queue pair's state.
func (qp *QP) State() State { return qp.state }

// Rail returns the number of the queue pair's adapter.
func (qp *QP) Rail() int { return qp.pd.rail }

// Modify moves the queue pair up one state. The step to ReadyToReceive names
// the peer, which must be on the same rail; the others ignore it.
func (qp *QP) Modify(to State, peer *QP) error {
	if to != qp.state+1 || to >= Error {
		return ErrState
	}
	if to == ReadyToReceive {
		if peer == nil || peer.datagram || peer.pd.rail != qp.pd.rail {
			return ErrRequest
		}
		qp.peer, qp.link = peer, hwmodel.NewLink(qp.pd.host, peer.pd.host, qp.pd.rail)
		if qp.pd.subnet.Migrate {
			qp.link.AllowMigration()
		}
	}
	qp.state = to
	return nil
}

// Connect takes two new queue pairs to ReadyToSend, as a connection manager does.
func Connect(a, b *QP) error {
	for to := Init; to <= ReadyToSend; to++ {
		if err := a.Modify(to, b); err != nil {
			return err
		}
		if a == b {
			continue
		}
		if err := b.Modify(to, a); err != nil {
			return err
		}
	}
	return nil
}

// Fail moves the queue pair to the Error state and flushes its send queue.
// Receive buffers stay posted, as they do in a shared receive queue.
func (qp *QP) Fail() {
	if qp.state != Error {
		qp.state = Error
		qp.link.Break()
	}
}

func (qp *QP) answers() bool { return qp.state == ReadyToReceive || qp.state == ReadyToSend }

func (qp *QP) report(kind string, label hwmodel.Label) {
	incident := hwmodel.Incident{Kind: kind, From: qp.pd.host.ID, To: qp.pd.host.ID, Rail: qp.pd.rail, Label: label}
	if qp.peer != nil {
		incident.To = qp.peer.pd.host.ID
	}
	qp.pd.subnet.fabric.Report(incident)
}

// Opcode is the kind of a work request or completion.
type Opcode uint8

// The opcodes. The last two occur only in completions.
const (
	OpSend Opcode = iota
	OpWrite
	OpRead
	OpFetchAdd
	OpCompareSwap
	OpReceive // a send has consumed a receive buffer
	OpWritten // a write has landed in a Polled region
)

// MaxHeader is the longest header of a request.
const MaxHeader = 64

// A Request is a work request for the send queue. Its payload is Inline
// followed by Local.
type Request struct {
	Op       Opcode
	Signaled bool // report success too; a failure is always reported
	Hollow   bool // move no payload bytes
	RKey     RKey
	Remote   hwmodel.Addr
	ID       uint64
	Label    hwmodel.Label

	Header       []byte // copied when posted, and delivered in the receiver's completion
	Inline       []byte // copied when posted, so it needs no key
	InlineLength int64  // the length of Inline, which a hollow request leaves empty
	Local        []SGE  // gathered by a send or write, scattered by a read or atomic

	Operand, Compare uint64 // of an atomic: what is added or swapped in, and what is expected
	To               *QP    // a datagram's destination
}

// Post hands a work request to the adapter. The request may be reused at once;
// the memory that Local names may not, until the request has completed.
func (qp *QP) Post(r *Request) error {
	if qp.state < ReadyToSend {
		return ErrState
	}
	if !qp.takes(r) {
		return ErrRequest
	}
	host := qp.pd.host
	host.Spend(host.Fabric.PostCost)
	w := qp.pd.subnet.newWork(qp, r)
	switch {
	case qp.state == Error:
		w.finish(Flushed)
	case qp.datagram:
		w.sendDatagram()
	default:
		qp.link.Send(&w.frame, host.Now)
	}
	return nil
}

func (qp *QP) takes(r *Request) bool {
	switch {
	case r.Op > OpCompareSwap || len(r.Header) > MaxHeader || r.InlineLength < 0:
		return false
	case !r.Hollow && int64(len(r.Inline)) != r.InlineLength:
		return false
	case qp.datagram:
		return r.Op == OpSend && r.To != nil && r.To.datagram && r.To.pd.rail == qp.pd.rail
	}
	return r.Op <= OpWrite || r.InlineLength == 0
}
