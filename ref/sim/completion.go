package sim

import (
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/internal/seam/at"
	"github.com/rndv-project/rndv/traces"
)

// The wait and test families. A poll that succeeded in the trace is repeated
// until it succeeds here, so it blocks like a wait, but can be made to give up.

func (r *rank) activeRequest(id traces.RequestID) *request {
	if q := r.request(id); q != nil && q.active {
		return q
	}
	return nil
}

// recordedChoice returns how many active requests the trace says that a
// wait-any or wait-some returned; 0 if the call may return whichever it likes.
func (r *rank) recordedChoice(e *traces.Event) (n int) {
	for i := range e.Results {
		if r.recordedRequest(e, i) != nil {
			n++
		}
	}
	return n
}

func (r *rank) recordedRequest(e *traces.Event, result int) *request {
	if i := int(e.Results[result].Index); i < len(e.Requests) {
		return r.activeRequest(e.Requests[i])
	}
	return nil
}

func (r *rank) beginCompletion(e *traces.Event) {
	r.nameRequests(e)
	if e.Misses > 0 {
		r.miss(e.Misses)
		return
	}
	r.waitingFor, r.missing = itsRequests, 0
	chosen := 0
	if e.Call.Chooses() {
		chosen = r.recordedChoice(e)
	}
	if r.awaitsAny = chosen == 0 || r.machine.free; !r.awaitsAny {
		for i := range e.Results {
			if q := r.recordedRequest(e, i); q != nil {
				q.await()
			}
		}
		return
	}
	active := 0
	for _, id := range e.Requests {
		if q := r.activeRequest(id); q != nil && q.waiter == nil {
			q.await()
			active++
		}
	}
	if e.Call.Chooses() {
		r.missing -= active - min(active, max(chosen, 1))
	}
}

// collect fills the reply of a call whose wait is over.
func (r *rank) collect() {
	e := r.call
	switch {
	case r.waitingFor == itsOwnWork:
		r.collectOwn()
		return
	case e.Call.Chooses() && r.recordedChoice(e) > 0:
		r.collectChosen()
	default:
		r.collectDone()
		r.stopAwaiting()
	}
	for i := range r.reply.results {
		if class := r.reply.results[i].Error; class != traces.Success {
			r.reply.err = class
			if returnsSeveral(e.Call) {
				r.reply.err = traces.ErrInStatus
			}
		}
	}
}

func returnsSeveral(c traces.Call) bool {
	return mpi.Of(c).Takes(mpi.Requests) && c != traces.Waitany && c != traces.Testany && c != traces.RequestGetStatusAny
}

func (r *rank) stopAwaiting() {
	for _, id := range r.call.Requests {
		r.stopAwaitingOne(id)
	}
}

func (r *rank) stopAwaitingOne(id traces.RequestID) {
	if q := r.request(id); q != nil && q.waiter == r.thread {
		q.waiter = nil
	}
}

func (r *rank) collectOwn() {
	var result traces.Result
	r.own.status(&result)
	r.reply.err = result.Error
	if r.call.Call.Receives() {
		r.reply.results = append(r.reply.results, result)
		r.compareWithRecording(r.own, 0)
	}
	if r.own.done() {
		r.own.retire()
	}
	r.own = nil
}

// collectDone reports every request that is done, or the first for an "any" form.
// When the job fails, the others are reported too, with an error.
func (r *rank) collectDone() {
	e := r.call
	for i, id := range e.Requests {
		if q := r.activeRequest(id); q != nil && (q.done() || r.state == aborted) {
			r.report(i, id)
			if e.Call.Chooses() && !returnsSeveral(e.Call) {
				return
			}
		}
	}
}

// report returns the request that is named id from the call's place i.
func (r *rank) report(i int, id traces.RequestID) {
	q := r.request(id)
	r.reply.results = append(r.reply.results, traces.Result{})
	result := &r.reply.results[len(r.reply.results)-1]
	result.Index = int32(i)
	if q.status(result); q.ofFile {
		r.stayAsRecorded()
	}
	at.Reporting.Offer(r.Job.Seams, result, r.call)
	r.compareWithRecording(q, i)
	if mpi.Of(r.call.Call).Peeks || !q.done() {
		return
	}
	if q.template == nil {
		r.requests.Set(int32(id), nil)
	}
	q.retire()
}

// collectChosen reports the requests that the trace reports. For each that is
// not done it reports another that is, and the two change names: the calls that
// follow were recorded in the belief that the first is over and the second is not.
func (r *rank) collectChosen() {
	e := r.call
	var late []traces.RequestID
	for i := range e.Results {
		if q := r.recordedRequest(e, i); q != nil {
			if at := int(e.Results[i].Index); q.done() || r.state == aborted {
				r.report(at, e.Requests[at])
			} else {
				late = append(late, e.Requests[at])
			}
		}
	}
	if len(late) == 0 && !r.awaitsAny {
		for i := range e.Results { // a loop of wait-anys must not look at every request in each
			r.stopAwaitingOne(e.Requests[e.Results[i].Index])
		}
		return
	}
	for i, id := range e.Requests {
		if q := r.activeRequest(id); len(late) > 0 && q != nil && q.done() {
			r.diverge(r.index, "%s returned request %d; in the trace, request %d", e.MPIName(), id, late[0])
			r.swapNames(id, late[0])
			r.report(i, late[0])
			late = late[1:]
		}
	}
	r.stopAwaiting()
	for _, id := range late {
		r.diverge(r.index, "%s returned without request %d; in the trace, with it", e.MPIName(), id)
		r.postpone(id)
	}
}

// hasAlternative reports whether a pinned wait-any or wait-some could return something now.
func (r *rank) hasAlternative() bool {
	if r.waitingFor != itsRequests || !r.call.Call.Chooses() {
		return false
	}
	for _, id := range r.call.Requests {
		if q := r.activeRequest(id); q != nil && q.done() {
			return true
		}
	}
	return false
}

// giveUpTest makes a test fail after all. What it returned in the trace is waited for later.
func (r *rank) giveUpTest() {
	e := r.call
	r.stopAwaiting()
	r.reply.misses = 1
	for i := range e.Results {
		if r.recordedRequest(e, i) != nil && !mpi.Of(e.Call).Peeks {
			r.postpone(e.Requests[e.Results[i].Index])
		}
	}
}
