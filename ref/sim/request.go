package sim

import (
	"github.com/rndv-project/rndv/internal/seam/at"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// A request is what the program holds: up to a send and a receive, or a collective.
type request struct {
	rank       *rank
	send, recv *operation
	template   *traces.Event // the call that made a persistent request
	name       traces.RequestID
	unfinished int32
	tag        int32 // which every start of a persistent collective or a partitioned transfer uses
	starts     uint32
	ready      map[int64]bool // the partitions that are; nil unless it is partitioned
	waiter     *thread        // whose call counts its completion
	ofFile     bool
	active     bool
	procNull   bool // it receives from MPI_PROC_NULL
	failed     bool // its collective met a hardware error
}

// An operation is one send or receive in the hands of the protocol.
type operation struct {
	transport.Request
	rank       *rank
	request    *request    // nil once the program has let go of it
	collective *collective // or the schedule that it is a step of
	comm       *comm

	receives    bool
	inFlight    bool // started, and not complete
	buffered    bool // a buffered send, for which the program does not wait
	withdrawing bool // the receiver's answer to a cancel is awaited
	pin         pin
	payload     payload
}

func (r *rank) newRequest() *request {
	m := r.machine
	n := len(m.spareReqs)
	if n == 0 {
		return &request{rank: r}
	}
	q := m.spareReqs[n-1]
	m.spareReqs = m.spareReqs[:n-1]
	*q = request{rank: r}
	return q
}

// newOperation returns an operation with one reference, for the protocol.
func (r *rank) newOperation(c *comm) *operation {
	m := r.machine
	var op *operation
	if n := len(m.spareOps); n > 0 {
		op, m.spareOps = m.spareOps[n-1], m.spareOps[:n-1]
		*op = operation{}
	} else {
		op = new(operation)
		m.operations = append(m.operations, op)
	}
	op.Owner, op.rank, op.comm, op.inFlight = op, r, c, true
	op.Hold()
	c.busy++
	return op
}

// attach makes the operation a part of a request.
func (op *operation) attach(q *request) *operation {
	op.request = q
	op.Hold()
	if !op.buffered {
		q.unfinished++
	}
	return op
}

// Completed implements transport.Owner.
func (op *operation) Completed() {
	r := op.rank
	op.inFlight = false
	at.Completing.Offer(r.Job.Seams, &op.Request, nil)
	r.markTime()
	if r.Watched() {
		op.note("complete")
	}
	if op.receives {
		ended := 1
		if !op.Status.Cancelled && op.Status.Error != transport.Failed {
			ended++ // and so has its message
		}
		op.comm.quieten(ended)
	}
	if op.collective != nil {
		op.collective.onStepDone(op)
		return
	}
	r.machine.payloads.onCompleted(op)
	if op.pin.source != notPinned || op.pin.held {
		r.onPinnedDone(op)
	}
	if op.buffered {
		r.buffered--
	} else if op.request != nil {
		op.request.finishPart()
	}
}

// Withdrawn implements transport.Owner.
func (op *operation) Withdrawn(cancelled bool) {
	if !op.withdrawing {
		return // the connection was lost meanwhile
	}
	op.withdrawing, op.Status.Cancelled = false, cancelled
	if cancelled {
		op.comm.quieten(1)
		op.rank.machine.payloads.forget(op.Label, op.Hollow, op.Buffer.Size)
	}
	if op.request != nil {
		op.request.finishPart()
	}
}

// Released implements transport.Owner.
func (op *operation) Released() {
	m := op.rank.machine
	m.spareOps = append(m.spareOps, op)
}

// peer returns the rank that the operation waits for, or anyone for a wildcard.
func (op *operation) peer(anyone transport.WorldRank) transport.WorldRank {
	switch {
	case !op.receives:
		return op.Peer
	case op.Envelope.Source == match.AnySource:
		return anyone
	}
	return op.Group.WorldRank(op.Envelope.Source)
}

func (op *operation) blocksItsRank() bool {
	if !op.inFlight || op.rank.state != blocked {
		return false
	}
	if op.collective != nil {
		return op.collective.request.waiter != nil
	}
	if op.buffered {
		return op.rank.waitingFor == bufferedSent
	}
	return op.request != nil && op.request.waiter != nil
}

func (q *request) done() bool { return q.unfinished == 0 }

func (q *request) finishPart() {
	q.unfinished--
	if q.unfinished == 0 && q.waiter != nil {
		q.waiter.missing--
	}
}

// await makes the current call count the request, unless it already does.
func (q *request) await() {
	if q.waiter != nil {
		return
	}
	if q.waiter = q.rank.thread; !q.done() {
		q.waiter.missing++
	}
}

// deactivate lets go of the operations, which go on by themselves if they have not ended.
func (q *request) deactivate() {
	for _, op := range [...]*operation{q.send, q.recv} {
		if op != nil {
			op.request = nil
			op.Release()
		}
	}
	q.send, q.recv, q.active, q.waiter, q.procNull, q.unfinished = nil, nil, false, nil, false, 0
}

// retire ends a request that has been reported complete.
func (q *request) retire() {
	q.deactivate()
	if q.template == nil {
		m := q.rank.machine
		m.spareReqs = append(m.spareReqs, q)
	}
}

// status fills in a zero result. A request that is not done has failed with the job.
func (q *request) status(s *traces.Result) {
	if q.failed || !q.done() || q.send != nil && !q.send.buffered && q.send.Status.Error == transport.Failed {
		s.Error = traces.ErrOther
		return
	}
	switch op := q.recv; {
	case q.procNull:
		s.HasStatus, s.Source, s.Tag = true, traces.ProcNull, traces.AnyTag
	case op == nil:
		s.Cancelled = q.send != nil && q.send.Status.Cancelled
	case op.Status.Cancelled:
		s.Cancelled = true
	case op.Status.Error == transport.Failed:
		s.Error = traces.ErrOther
	default:
		s.HasStatus, s.Source, s.Tag, s.Bytes = true, traces.CommRank(op.Status.Source), op.Status.Tag, op.Status.Received
		if q.isPartitioned() {
			s.Tag = q.template.Recv.Tag
		}
		s.Payload.Digest, s.Payload.HasDigest = op.payload.digest, op.payload.hasDigest
		if op.Status.Error == transport.Truncated {
			s.Error = traces.ErrTruncate
		}
	}
}

// bind gives a new request the name that the call gives it. Any request that
// had the name is leaked, as it is in the program.
func (r *rank) bind(id traces.RequestID, q *request) {
	if id < 0 {
		return
	}
	r.requests.Set(int32(id), q)
	if r.divergence.renamed {
		r.reply.request = r.newName()
	}
	if q != nil {
		q.name = r.reply.request
	}
}

func (r *rank) request(id traces.RequestID) *request {
	if id < 0 {
		return nil
	}
	return r.requests.Get(int32(id))
}

// nameRequests lists a call's requests by their names in the simulated trace.
func (r *rank) nameRequests(e *traces.Event) {
	if !r.divergence.renamed {
		r.reply.requests = append(r.reply.requests[:0], e.Requests...)
		return
	}
	r.reply.requests = r.reply.requests[:0]
	for _, id := range e.Requests {
		if q := r.request(id); q != nil {
			id = q.name
		} else if id >= 0 {
			id = traces.NullRequest
		}
		r.reply.requests = append(r.reply.requests, id)
	}
}

func (r *rank) freeRequests(e *traces.Event) {
	r.nameRequests(e)
	for _, id := range e.Requests {
		if q := r.request(id); q != nil {
			q.deactivate()
			r.requests.Set(int32(id), nil)
		}
	}
}

func (r *rank) cancelRequests(e *traces.Event) {
	r.nameRequests(e)
	r.progress()
	for _, id := range e.Requests {
		switch q := r.request(id); {
		case q == nil:
		case q.recv != nil && q.send == nil:
			r.askToCancel(q.recv)
		case q.send != nil && q.recv == nil:
			r.askToCancel(q.send)
		}
	}
	r.postUnblocked()
}

// cancel tries to take an operation back.
func (r *rank) cancel(op *operation) {
	switch {
	case op.Status.Cancelled || op.withdrawing || op.Status.Error == transport.Failed:
	case op.pin.unposted || op.receives && op.inFlight && r.endpoint.Cancel(&op.Request):
		op.Status.Cancelled = true
		if !op.receives {
			op.comm.quieten(1)
			r.machine.payloads.forget(op.Label, op.Hollow, op.Buffer.Size)
		}
		op.Complete()
	case !op.receives && !r.lost[op.Peer]:
		// Even a complete send may lie unmatched at its receiver.
		op.withdrawing = true
		if q := op.request; q != nil {
			if q.done() && q.waiter != nil {
				q.waiter.missing++
			}
			q.unfinished++
		}
		r.endpoint.Withdraw(&op.Request)
	}
}
