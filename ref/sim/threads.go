package sim

import (
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/traces"
)

// A rank's calls begin in the order of the trace. One may begin while those of other threads are blocked, unless they
// had returned by then in the recording: a mutex or a join, which the trace lacks, may have made it wait for them.

// A thread is one call under way.
type thread struct {
	waitingFor condition
	missing    int // completions until the call can return

	call    *traces.Event
	index   int32 // of call, in the input
	entered hwmodel.Time
	reply   reply
	own     *request
	probe   probe
	object  objectCall
}

// threads is what a rank with several needs besides the current one.
type threads struct {
	parked []*thread // blocked
	// unwritten has the calls that have returned while an earlier one has not, in the order of the input.
	unwritten []indexedEvent
}

type indexedEvent struct {
	index int32
	traces.Event
}

func (t *thread) precedes(e *traces.Event) bool {
	c := t.call
	return c.Thread == e.Thread || e.Call == traces.Finalize || e.Start > 0 && !c.Pending && c.Start+c.Duration <= e.Start
}

// mayBegin reports whether no parked call holds back the next one, or the rank's end if that is nil.
func (r *rank) mayBegin(e *traces.Event) bool {
	return !slices.ContainsFunc(r.parked, func(t *thread) bool { return e == nil || t.precedes(e) })
}

// park sets the blocked call aside, if the next one may begin beside it.
func (r *rank) park() bool {
	if !r.hasThreads || r.oneSided != nil {
		return false
	}
	if e := r.peek(); e == nil || r.precedes(e) || !r.mayBegin(e) {
		return false
	}
	r.parked, r.thread, r.state = append(r.parked, r.thread), new(thread), running
	return true
}

// unpark makes the longest parked call the current one, in exchange for that if it is blocked.
func (r *rank) unpark() {
	if r.state == blocked {
		r.parked = append(r.parked, r.thread)
	}
	r.thread, r.parked, r.state = r.parked[0], r.parked[1:], blocked
}

// anyThread tries something on each blocked call in turn, and leaves current the one on which it works.
func (r *rank) anyThread(works func(*rank) bool) bool {
	for i := 0; i < len(r.parked) && r.state == blocked; i++ {
		if works(r) {
			return true
		}
		r.unpark()
	}
	return works(r)
}

// eachBlocked yields with each blocked call as the current one.
func (r *rank) eachBlocked(yield func() bool) {
	if r.state == blocked {
		r.anyThread(func(*rank) bool { return !yield() })
	}
}

// write keeps the simulated calls in the order of the input, so that an index means the same in both.
func (r *rank) write(e *traces.Event) {
	if len(r.parked) == 0 && len(r.unwritten) == 0 {
		r.machine.writer.Write(traces.WorldRank(r.Rank), e)
		return
	}
	at, _ := slices.BinarySearchFunc(r.unwritten, r.index+1, func(u indexedEvent, index int32) int { return int(u.index - index) })
	r.unwritten = slices.Insert(r.unwritten, at, indexedEvent{r.index, e.Clone()})
	r.writeUpTo(r.parked)
}

func (r *rank) writeUpTo(blocked []*thread) {
	for len(r.unwritten) > 0 && !slices.ContainsFunc(blocked, func(t *thread) bool { return t.index < r.unwritten[0].index }) {
		r.machine.writer.Write(traces.WorldRank(r.Rank), &r.unwritten[0].Event)
		r.unwritten = r.unwritten[1:]
	}
}

// awaitsOtherThread reports whether a call that cannot return might be ended
// by another thread of its rank, whose calls come later or were not recorded.
func (r *rank) awaitsOtherThread() bool {
	if r.state != blocked {
		return false
	}
	p := r.machine.trace.Process(traces.WorldRank(r.Rank))
	return p.ThreadMultiple && (r.hasThreads || p.OwnThreads && r.call.Pending)
}
