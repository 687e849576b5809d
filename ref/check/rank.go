package check

import (
	"cmp"

	"github.com/rndv-project/rndv/internal/base/idmap"
	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/internal/intervals"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

type rankState uint8

const (
	runnable rankState = iota
	blocked
	// finalized: it makes no more calls.
	finalized
	// openEnded: its trace is over, yet it may still make any call.
	openEnded
	// deadlocked: it will never leave its call.
	deadlocked
)

// rank is one thread of a process on its way through its calls. Most processes have one.
type rank struct {
	*process
	id        traces.WorldRank
	state     rankState
	cursor    *traces.Cursor
	event     *traces.Event      // the call that it is in, or its last
	index     int64              // of that call
	procedure calltext.Procedure // of that call
	inCall    bool

	waiting   []*op
	missing   int   // how many of waiting must still complete
	waitsAny  bool  // one of waiting is enough
	invalidAt int64 // one more than the index of its last call with a bad argument

	reads, writes regionSet
	recent        *member
	fresh         bool // it has blocked since the last stall
	node          *node
	deadlock      *entry
	polled        []int64            // the calls whose operations its last call, a poll that never returned, was given
	heldBy        []traces.WorldRank // for the call that it stopped in
	starting      *persistent        // whose operation is being started
	thread        *thread            // nil where the process has no threads to follow
}

// process is what the threads of a rank share.
type process struct {
	// concurrent says that the calls have no order that can be followed, as in a trace with holes.
	// So none of them blocks the rank.
	concurrent bool
	life       life
	threads    *threads

	latest    int64 // the index of the call that was entered last
	posted    int64
	guessedAt int64 // requests up to this order may have been confused with each other
	bypassed  int   // how many of its mailboxes are
	buffer    attachedBuffer

	requests idmap.Map[request]
	messages idmap.Map[*op]
	handles  map[handle]made
	layouts  [2]blockLayout
	exposed  intervals.Set[*member] // the memory of its windows
	segments intervals.Set[segment]
	unmapped []*member                  // of shared windows whose segments are not among those yet
	kept     intervals.Set[*persistent] // where the buffers of persistent requests begin

	clock *race.Clock
	self  *comm
}

func (c *checker) startRanks() {
	c.ranks = make([]*rank, c.trace.Ranks)
	for id := range traces.WorldRank(c.trace.Ranks) {
		if c.trace.Len(id) > 0 {
			r := c.rank(id)
			r.cursor = c.trace.Cursor(id)
			c.wake(r)
		}
	}
}

// rank returns a rank. One without calls takes no memory until another has to do with it.
func (c *checker) rank(id traces.WorldRank) *rank {
	if c.ranks[id] == nil {
		both := new(struct {
			rank
			process
		})
		both.rank.process, c.ranks[id] = &both.process, &both.rank
		c.identify(c.ranks[id], id)
	}
	return c.ranks[id]
}

// identify makes r the given rank, as it is if it has no calls.
func (c *checker) identify(r *rank, id traces.WorldRank) {
	r.id, r.index, r.buffer.size = id, -1, -1
	r.concurrent = c.hasConcurrentThreads(id) && c.trace.Features(id)&traces.OneSided != 0 ||
		c.trace.Lacking(traces.LacksCalls)
	r.state = openEnded
	if c.finalizesAtEnd() {
		r.state = finalized
	}
}

// finalizesAtEnd reports whether a rank that has no more calls has reached MPI_Finalize.
func (c *checker) finalizesAtEnd() bool { return c.scenario && !c.trace.Partial() }

// eachRank visits every rank. Those that take no memory are only to be read, and not kept.
func (c *checker) eachRank(yield func(*rank) bool) {
	silent := rank{process: new(process)}
	for id, r := range c.ranks {
		if r == nil {
			r = &silent
			c.identify(r, traces.WorldRank(id))
		}
		if !yield(r) {
			return
		}
	}
}

func (c *checker) wake(r *rank) {
	r.state = runnable
	c.runnable = append(c.runnable, r)
}

// step runs r until it blocks, ends, or has had its turn.
func (c *checker) step(r *rank) {
	for range turn {
		if r.inCall {
			c.leave(r)
		}
		if r.thread != nil && !c.takeTurn(r) {
			return
		}
		if r.thread == nil && !c.advance(r) {
			c.endRank(r)
			return
		}
		r.waiting, r.missing, r.waitsAny, r.inCall, r.latest = r.waiting[:0], 0, false, true, r.index
		if m := r.event.Memory; m != nil && len(m.Touches) > 0 && !r.concurrent {
			c.judgeTouches(r, m.Touches)
		}
		c.enter(r, r.event)
		if r.missing > 0 && !r.concurrent && !c.diesInCall(r) {
			r.state = blocked
			c.stalls.noteBlocked(r)
			return
		}
	}
	c.wake(r)
}

// diesInCall reports whether r crashed in its call, or the library aborted there. Then it waited for nobody.
func (c *checker) diesInCall(r *rank) bool {
	if !r.event.Pending {
		return false
	}
	exit := c.trace.Process(r.id).Exit
	if r.invalidAt == r.index+1 {
		return true
	}
	// A watchdog ends a rank that has been waiting for long.
	return exit != nil && exit.Call != "" && (exit.Cause == traces.ByLibrary || exit.At-r.event.Start < patience/2)
}

func (c *checker) advance(r *rank) bool {
	if r.thread != nil {
		return c.advanceThread(r)
	}
	e := r.cursor.Next()
	if e == nil {
		c.err = cmp.Or(c.err, r.cursor.Err())
		return false
	}
	r.event, r.index, r.procedure = e, r.cursor.Index(), c.names.Procedure(e)
	c.report.Calls++
	return true
}

func (c *checker) endRank(r *rank) {
	r.state = openEnded
	if r.life.isOver() || (c.finalizesAtEnd() && (r.event == nil || r.event.Call != traces.Abort)) {
		r.state = finalized
		c.judgeLeaks(r)
	}
}

// await makes the current call wait for o.
func (r *rank) await(o *op) {
	if o.interest == awaited {
		return
	}
	o.interest, o.owner = awaited, r // a request may have been handed to another thread
	r.waiting = append(r.waiting, o)
	if !o.done {
		r.missing++
	}
}

// enter does what a call does before it may block.
func (c *checker) enter(r *rank, e *traces.Event) {
	switch k := e.Call; {
	case r.life.phase != afterInit && c.isMisplaced(r, e):
	case e.Access != nil:
		c.enterOneSided(r, e)
	case e.Extra != nil && k != traces.CartCreate && k != traces.GroupCreate:
		c.enterWithExtra(r, e)
	case k.Persistent():
		c.makePersistent(r, e)
	case k == traces.Mrecv || k == traces.Imrecv:
		c.receiveMatched(r, e)
	case k.Sends() || k.Receives():
		c.transfer(r, e)
	case k.Completes():
		c.awaitRequests(r, e)
	case k.Probes():
		c.probe(r, e)
	case k.Collective() || k.MakesComm():
		c.enterCollective(r, e)
	default:
		c.enterLocal(r, e)
	}
}

func (c *checker) enterLocal(r *rank, e *traces.Event) {
	switch e.Call {
	case traces.Start, traces.Startall:
		c.start(r, e)
		return
	case traces.Cancel:
		c.cancel(r, e)
	case traces.RequestFree:
		c.freeRequest(r, e)
	case traces.BufferAttach, traces.CommAttachBuffer:
		c.attach(r, e)
	case traces.BufferDetach, traces.CommDetachBuffer, traces.BufferFlush, traces.CommFlushBuffer:
		c.flush(r, e)
	case traces.GroupCreate, traces.OpCreate:
		c.judgeGroupRanks(r, e)
		// Global Arrays never frees its first group.
		if !e.Pending && e.Error == traces.Success && e.Value >= 0 && c.rma == nil {
			r.hold(countedHandle(e))
		}
	case traces.GroupFree, traces.OpFree:
		r.release(countedHandle(e))
	case traces.SessionInit, traces.SessionFinalize:
		r.life.follow(e)
	case traces.TypeCreate:
		if !e.Pending && e.Error == traces.Success && e.Type != traces.NullType {
			r.hold(handle{aDatatype, int64(e.Type)})
			c.judgeType(e.Type, r.here())
		}
	case traces.TypeFree:
		r.release(handle{aDatatype, int64(e.Type)})
	case traces.CommFree:
		c.freeComm(r, e.Comm)
	case traces.Init:
		c.initialize(r)
	case traces.Finalize:
		if !c.finalizesForStop(r) {
			r.life.follow(e)
		}
	case traces.Unmodelled:
		c.countUnmodelled(r, e)
		r.doubtClock()
		return
	}
	c.judgeRefusal(r, e)
}

func (c *checker) enterWithExtra(r *rank, e *traces.Event) {
	if mpi.Of(e.Call).Class == mpi.OnPartitions {
		c.markPartitions(r, e)
	} else {
		c.enterObject(r, e)
	}
}

// leave does what a call does once it may return.
func (c *checker) leave(r *rank) {
	e := r.event
	r.inCall = false
	switch {
	case len(r.waiting) == 0 && r.thread == nil && e.Access == nil && e.Extra == nil && !flushesBuffer(e.Call):
		return
	case e.Pending && !r.concurrent:
		// Its operations stay as they are, for the end of the trace to judge.
	case r.life.skipsCall(r):
	case e.Call.Completes():
		c.completeRequests(r, e)
	case e.Call.Probes():
		c.leaveProbe(r, e)
	case flushesBuffer(e.Call):
		c.leaveFlush(r)
	case e.Extra != nil && mpi.Of(e.Call).Class == mpi.WindowSync:
		c.leaveSynchronization(r, e)
	default:
		if e.Access != nil {
			c.leaveOneSided(r, e)
		}
		for _, o := range r.waiting {
			if o.side != sendSide {
				c.takeResult(o, e, firstResult(e))
			}
			c.observe(o)
			c.retire(o)
		}
	}
	if !e.Pending || r.concurrent {
		r.waiting = r.waiting[:0]
	}
	if r.thread != nil {
		c.passTurn(r)
	}
}

func firstResult(e *traces.Event) *traces.Result {
	if len(e.Results) == 0 {
		return nil
	}
	return &e.Results[0]
}
