package check

import (
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/internal/intervals"
	"github.com/rndv-project/rndv/traces"
)

// request is what a request variable holds.
type request struct {
	op         *op         // the operation under way, if there is one
	persistent *persistent // what a start posts
	bound      bool        // some call has set the variable
}

type persistent struct {
	call    call
	buffer  traces.Buffer
	started bool

	memory *traces.Memory
	kept   []*intervals.Interval[*persistent]
	gone   *gone

	// A collective or a partitioned request matches only its own kind, and so has a communicator to itself.
	lane       *member
	collective *traces.Event
	partitions *partitions
}

func (c *checker) bind(r *rank, e *traces.Event, req request) {
	if e.Request < 0 || e.Pending || e.Error != traces.Success {
		c.drop(req.op)
		return
	}
	if old := r.requests.Get(int32(e.Request)); old.op != nil || old.persistent != nil {
		c.leakRequest(old)
	}
	if req.persistent != nil {
		req.persistent.keepMemory(r, e)
	}
	req.bound = true
	r.requests.Set(int32(e.Request), req)
}

// drop retires a request's operations without a result.
func (c *checker) drop(o *op) {
	for o != nil {
		twin := o.twin
		c.retire(o)
		o = twin
	}
}

func (c *checker) makePersistent(r *rank, e *traces.Event) {
	switch mpi.Of(e.Call).Class {
	case mpi.Collective:
		c.enterCollective(r, e)
		return
	case mpi.Partitioned:
		c.makePartitioned(r, e)
		return
	}
	p := &persistent{call: r.sideOf(sendSide, &e.Send), buffer: e.Send}
	if e.Call.Receives() {
		p = &persistent{call: r.sideOf(recvSide, &e.Recv), buffer: e.Recv}
	}
	p.buffer.Payload = traces.Payload{}
	o := c.newOp(r, p.call.side, &p.buffer)
	o.bytes = c.size(p.buffer.Count, p.buffer.Type)
	c.validSide(o, c.member(r, e.Comm), &p.buffer)
	c.retire(o)
	c.judgeRefusal(r, e)
	c.bind(r, e, request{persistent: p})
}

// lookUp returns a request. A scenario that names one that it never made has a slip in it.
func (c *checker) lookUp(r *rank, id traces.RequestID) request {
	req := r.requests.Get(int32(id))
	if !req.bound && id >= 0 && c.scenario {
		c.invalid(r.here(), "no earlier call of this rank makes request %d", id)
	}
	return req
}

func (c *checker) start(r *rank, e *traces.Event) {
	for i, id := range c.inStartOrder(r, e) {
		req := c.lookUp(r, id)
		switch {
		case id == traces.NullRequest:
			c.invalid(r.here(), "the request is MPI_REQUEST_NULL")
			continue
		case req.persistent == nil:
			if req.bound && !r.concurrent {
				c.invalid(r.here(), "the request is not a persistent one")
			}
			continue
		case req.op != nil && !req.op.is(perhapsDone) && !r.concurrent:
			c.invalid(r.here(), "the request is still active")
			if e.Pending || e.Error != traces.Success {
				continue
			}
		}
		c.drop(req.op)
		p := req.persistent
		p.started = true
		req.op = c.newOp(r, p.call.side, &p.buffer)
		req.op.comm = p.call.comm
		b := p.buffer
		if len(e.Started) > 0 {
			b.Payload = e.Started[i]
		}
		if r.starting = p; p.gone != nil {
			req.op.marks |= spoiled
			c.flagEnded(ruleFreedBuffer, []call{p.call, p.gone.call, r.here()}, &p.gone.touch, "the buffer of a persistent request, and then starts it")
		}
		switch {
		case p.collective != nil:
			c.startCollective(req.op, p, b.Payload)
		case p.partitions != nil:
			c.startPartitioned(req.op, p, choiceAt(e, i))
		case p.call.side == recvSide:
			c.startReceive(req.op, c.member(r, p.call.comm), &p.buffer, choiceAt(e, i))
		default:
			c.startSend(req.op, c.member(r, p.call.comm), &b, p.call.name.Mode(), choiceAt(e, i))
		}
		r.requests.Set(int32(id), req)
		r.starting = nil
	}
	c.judgeRefusal(r, e)
}

func (c *checker) cancel(r *rank, e *traces.Event) {
	for _, id := range e.Requests {
		if o := c.lookUp(r, id).op; o != nil {
			c.judgeAbandoning(r, id)
			o.marks |= cancelTried
		}
	}
}

func (c *checker) freeRequest(r *rank, e *traces.Event) {
	r.noteGuess(e)
	for _, id := range e.Requests {
		if req := c.lookUp(r, id); req.bound {
			c.judgeAbandoning(r, id)
			c.noteIfNeverStarted(req)
			if req.persistent != nil {
				req.persistent.forget(r)
			}
			c.drop(req.op)
			r.requests.Set(int32(id), request{bound: true})
		}
	}
}

// judgeAbandoning judges a cancel or a free of a request that may be active.
func (c *checker) judgeAbandoning(r *rank, id traces.RequestID) {
	req := r.requests.Get(int32(id))
	switch o := req.op; {
	case o == nil || o.is(perhapsDone) || r.concurrent || r.event.Guessed || c.trace.Lacking(traces.LacksBuffers):
	case o.side == collectiveSide && mpi.Of(o.name).Object == "" || req.persistent != nil && req.persistent.partitions != nil:
		c.refuse(ruleAbandonedCollective, []call{r.here(), o.call}, "%s is called on an active request that does not allow it",
			c.mpiName(r.here()))
	case o.side == recvSide && o.home != nil && r.event.Call == traces.RequestFree && !o.is(cancelTried):
		c.flagf(ruleFreedReceive, []call{o.call, r.here()}, "rank %d frees a receive that has not completed", r.id)
	}
}

func (r *rank) noteGuess(e *traces.Event) {
	if e.Guessed {
		r.guessedAt = r.posted
	}
}

// confused reports whether o's request may have been taken for another.
// Libraries share a handle only among sends that they have already completed.
func (o *op) confused() bool { return o.side == sendSide && o.order <= o.owner.guessedAt }

// completesAll reports whether a call has completed every request that it was given, not only those in its results.
func completesAll(e *traces.Event) bool {
	return !e.Call.Chooses() && (e.Error == traces.Success || (e.Error == traces.ErrTruncate && len(e.Requests) == 1))
}

func (c *checker) awaitRequests(r *rank, e *traces.Event) {
	r.noteGuess(e)
	c.judgeRefusal(r, e)
	if e.Misses > 0 || (e.Pending && e.Call.Polls()) {
		for i := 0; e.Pending && i < len(e.Requests); i++ {
			if o := r.requests.Get(int32(e.Requests[i])).op; o != nil {
				r.polled = append(r.polled, o.index)
			}
		}
		return
	}
	r.waitsAny = e.Call.Chooses() && len(e.Results) == 0 && e.Error == traces.Success
	if !r.waitsAny && !completesAll(e) {
		for i := range e.Results {
			c.awaitRequest(r, e.Requests[e.Results[i].Index])
		}
		return
	}
	unknown := false
	for _, id := range e.Requests {
		c.awaitRequest(r, id)
		unknown = unknown || id == traces.UnknownRequest
	}
	if r.waitsAny {
		if r.missing < len(r.waiting) || unknown {
			r.missing = 0
		}
		r.missing = min(r.missing, 1)
	}
}

func (c *checker) awaitRequest(r *rank, id traces.RequestID) {
	if id == traces.UnknownRequest {
		r.doubtClock()
	}
	for o := c.lookUp(r, id).op; o != nil; o = o.twin {
		o.done = o.done || o.confused()
		r.await(o)
	}
}

func (c *checker) completeRequests(r *rank, e *traces.Event) {
	if len(r.waiting) == 0 {
		return
	}
	if r.waitsAny {
		c.completeAny(r, e)
		return
	}
	for i := range e.Results {
		res := &e.Results[i]
		for o := r.requests.Get(int32(e.Requests[res.Index])).op; o != nil; o = o.twin {
			if o.twin == nil { // a sendrecv's status is its receive's
				c.takeResult(o, e, res)
			}
		}
	}
	finish := func(id traces.RequestID) {
		if o := r.requests.Get(int32(id)).op; o != nil && o.interest == awaited {
			c.finishRequest(r, e, id)
		}
	}
	if len(e.Results) == 1 && !completesAll(e) { // a loop of wait-anys must not look at every request in each
		finish(e.Requests[e.Results[0].Index])
		return
	}
	for _, id := range e.Requests {
		finish(id)
	}
}

// completeAny ends a wait-any or wait-some whose choice the trace does not give.
// It takes what is complete; the program may as well have been given the others.
func (c *checker) completeAny(r *rank, e *traces.Event) {
	one, taken := e.Call == traces.Waitany || e.Call == traces.Testany, false
	for _, id := range e.Requests {
		o := r.requests.Get(int32(id)).op
		switch {
		case o == nil:
		case o.done && o.twin == nil && (!one || !taken):
			c.finishRequest(r, e, id)
			taken = true
		default:
			c.letGo(o)
		}
	}
}

// letGo leaves a request in place, but holds nothing against the program that rests on its being active.
func (c *checker) letGo(o *op) {
	for ; o != nil; o = o.twin {
		o.interest = active
		o.marks |= perhapsDone
		c.untrack(o)
		c.endTransfer(o)
	}
}

func (c *checker) finishRequest(r *rank, e *traces.Event, id traces.RequestID) {
	req := r.requests.Get(int32(id))
	for o := req.op; o != nil; o = o.twin {
		c.observe(o)
	}
	if mpi.Of(e.Call).Peeks {
		c.letGo(req.op)
		return
	}
	c.drop(req.op)
	req.op = nil
	req.bound = r.thread == nil || c.scenario || req.persistent != nil // threads' requests never reuse a number
	r.requests.Set(int32(id), req)
}
