package sim

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// A trace lists a rank's calls as they returned. One may begin while those of other threads are blocked, or have not
// begun, unless they had returned by then in the recording: a mutex or a join, which the trace lacks, may have ordered them.

// readAhead is how many of a rank's calls are held for its threads, until nothing can move without more.
const readAhead = 256

// A thread is one call under way.
type thread struct {
	waitingFor condition
	awaitsAny  bool // of its requests, and not only those that the trace reports
	missing    int  // completions until the call can return

	call    *traces.Event
	index   int32 // of call, in the input
	entered hwmodel.Time
	reply   reply
	own     *request
	probe   probe
	object  objectCall
	lane    *lane // nil unless the call is one of several threads
}

// threads is what a rank with several needs besides the current call.
type threads struct {
	lanes     []*lane
	nextLane  *lane
	held      int // in the lanes
	extra     int // that may be, beyond readAhead
	allRead   bool
	lastUsers map[handle]*queuedCall
	parked    []*thread // blocked
	// unwritten has the calls that have returned while an earlier one has not, in the order of the input.
	unwritten []indexedEvent
}

// A lane has one thread's calls that have been read, and have not returned.
type lane struct {
	calls []*queuedCall
	begun bool // the first
}

type indexedEvent struct {
	index int32
	traces.Event
}

type queuedCall struct {
	indexedEvent
	after    []*queuedCall // that use the name of one of its handles before it
	returned bool
}

type handle struct {
	role mpi.Role
	id   int32
}

func (r *rank) enqueue(e *traces.Event, index int32) {
	k, row := &queuedCall{indexedEvent: indexedEvent{index, e.Clone()}}, mpi.Of(e.Call)
	uses := func(role mpi.Role, id int32) {
		if last := r.lastUsers[handle{role, id}]; id >= 0 && last != k {
			if r.lastUsers[handle{role, id}] = k; last != nil && !last.returned {
				k.after = append(k.after, last)
			}
		}
	}
	for _, id := range e.Requests {
		// Other threads may cancel or mark a request that one waits for.
		if e.Call != traces.Cancel && row.Class != mpi.OnPartitions {
			uses(mpi.Request, int32(id))
		} else if last := r.lastUsers[handle{mpi.Request, int32(id)}]; last != nil && !last.Call.Completes() {
			k.after = append(k.after, last)
		}
	}
	if row.Takes(mpi.NewRequest) {
		uses(mpi.Request, int32(e.Request))
	}
	if row.Takes(mpi.Message) {
		uses(mpi.Message, int32(e.Message))
	}
	i := slices.IndexFunc(r.lanes, func(l *lane) bool { return l.calls[0].Thread == e.Thread })
	if i < 0 {
		i, r.lanes = len(r.lanes), append(r.lanes, new(lane))
	}
	r.lanes[i].calls = append(r.lanes[i].calls, k)
	r.held++
}

// chooseCall returns, of the calls that may begin, the one that began first.
func (r *rank) chooseCall() (*traces.Event, int32) {
	for !r.allRead && r.held < readAhead+r.extra {
		e, index := r.read()
		if r.allRead = e == nil || e == &finalize; e != nil && e != &finalize {
			r.enqueue(e, index)
		}
	}
	var best *queuedCall
	for _, l := range r.lanes {
		if k := l.calls[0]; !l.begun && (best == nil || cmp.Or(cmp.Compare(k.Start, best.Start), cmp.Compare(k.index, best.index)) < 0) && r.mayBegin(k) {
			best, r.nextLane = k, l
		}
	}
	if best != nil {
		return &best.Event, best.index
	}
	if r.nextLane = nil; r.held > 0 {
		return nil, 0
	}
	return r.read()
}

func (r *rank) mayBegin(k *queuedCall) bool {
	isLifecycle := func(k *queuedCall) bool { return mpi.Of(k.Call).Class == mpi.Lifecycle && k.Call != traces.Abort }
	precedes := func(l *lane) bool {
		other := l.calls[0]
		hadReturned := k.Start > 0 && !other.Pending && other.Start+other.Duration <= k.Start
		return other.index < k.index && (hadReturned || isLifecycle(k) || isLifecycle(other))
	}
	return !slices.ContainsFunc(r.lanes, precedes) && !slices.ContainsFunc(k.after, func(other *queuedCall) bool { return !other.returned })
}

// leaveLane notes that the current call has returned.
func (r *rank) leaveLane() {
	l := r.lane
	l.calls[0].returned, l.calls[0].after = true, nil
	l.calls, l.begun, r.lane = l.calls[1:], false, nil
	if r.held--; len(l.calls) == 0 {
		r.lanes = slices.DeleteFunc(r.lanes, func(other *lane) bool { return other == l })
	}
}

// readFurther is for a stall, which a call that returned much later may end.
func (r *rank) readFurther() bool {
	if r.state != blocked || r.lane == nil || r.allRead {
		return false
	}
	r.extra += r.held
	return true
}

// park sets the blocked call aside, if another may begin beside it.
func (r *rank) park() bool {
	if r.lane == nil || r.oneSided != nil || r.peek() == nil {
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
	if !r.hasThreads {
		r.machine.writer.Write(traces.WorldRank(r.Rank), e)
		return
	}
	at, _ := slices.BinarySearchFunc(r.unwritten, r.index+1, func(u indexedEvent, index int32) int { return int(u.index - index) })
	r.unwritten = slices.Insert(r.unwritten, at, indexedEvent{r.index, e.Clone()})
	r.writeUpTo(r.lanes)
}

func (r *rank) writeUpTo(unfinished []*lane) {
	for len(r.unwritten) > 0 && !slices.ContainsFunc(unfinished, func(l *lane) bool { return l.calls[0].index < r.unwritten[0].index }) {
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
