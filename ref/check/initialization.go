package check

import (
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// The calls of a process lie between its MPI_Init and its MPI_Finalize (11.2).

type phase uint8

const (
	// beforeInit is also the phase of a trace that does not show MPI_Init.
	beforeInit phase = iota
	afterInit
	afterFinalize
)

type life struct {
	phase     phase
	inSession bool  // a session makes calls legal at any time (11.3)
	first     *call // its first call, if that was not MPI_Init
	skipped   int64 // one more than the index of its last call that is flagged, and has no effect

	finalizer   int32 // the thread
	finalizedAt traces.Time
	finalizing  bool // MPI_Finalize never returned
}

func (l *life) finalize(r *rank) {
	e := r.event
	l.phase, l.finalizer, l.finalizedAt, l.finalizing = afterFinalize, e.Thread, e.Start+e.Duration, e.Pending
}

// finalizesForStop reports whether the rank calls MPI_Finalize only because it was told to stop.
// What it leaves undone is no mistake.
func (c *checker) finalizesForStop(r *rank) bool {
	// Ctrl-C reaches the launcher no later than it does the recorder.
	const headStart traces.Time = 250e6
	if exit := c.trace.Process(r.id).Exit; exit != nil && exit.Cause == traces.FromOutside && exit.At <= r.event.Start {
		return true
	}
	stop := c.trace.Stop
	return stop != nil && stop.At != 0 &&
		(stop.Reason == traces.TimedOut && r.event.Start > stop.At ||
			stop.Reason == traces.Interrupted && r.event.Start > stop.At-headStart)
}

func (l *life) skipsCall(r *rank) bool { return l.skipped == r.cursor.Index()+1 }

// isMisplaced reports a call that is known to lie before MPI_Init or after MPI_Finalize.
func (c *checker) isMisplaced(r *rank, e *traces.Event) bool {
	l := &r.life
	switch {
	case l.phase == beforeInit && c.trace.Process(r.id).Early && r.cursor.Index() == 0:
		c.flagEarly(r.withArguments())
	case l.phase == beforeInit:
		if l.first == nil && e.Call != traces.Init && needsInit(e) {
			l.first = new(r.withArguments())
		}
		return false
	case l.inSession || !needsInit(e):
		return false
	case e.Thread != l.finalizer && (l.finalizing || e.Start <= l.finalizedAt):
		return false // another thread's call is listed when it ends
	default:
		k := r.withArguments()
		c.flagf(ruleAfterFinalize, []call{k}, "%s is called after MPI_Finalize", c.mpiName(k))
	}
	l.skipped = r.cursor.Index() + 1
	return true
}

func needsInit(e *traces.Event) bool {
	return e.Access == nil && e.Call != traces.Compute && (e.Call != traces.Unmodelled ||
		!mpi.AlwaysAvailable(e.Name) && !opensSession(e))
}

func opensSession(e *traces.Event) bool { return e.Name == "session_init" }

func (c *checker) flagEarly(k call) {
	c.flagf(ruleBeforeInit, []call{k}, "%s is called before MPI_Init", c.mpiName(k))
}

func (c *checker) initialize(r *rank) {
	switch l := &r.life; {
	case l.phase == afterInit:
		c.flagf(ruleInitOnce, []call{r.here()}, "MPI is initialized a second time")
	case l.phase == afterFinalize:
		return
	case l.first != nil && !l.inSession:
		c.flagEarly(*l.first)
	}
	r.life.phase = afterInit
}

// countUnmodelled notes a call that is not judged. A query is in a trace only because the rank died in it.
func (c *checker) countUnmodelled(r *rank, e *traces.Event) {
	r.life.inSession = r.life.inSession || opensSession(e)
	if !e.Pending || !mpi.Harmless(e.Name) {
		c.report.Unmodelled[e.Name]++
	}
}
