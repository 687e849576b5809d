package check

import (
	"strings"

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
	phase      phase
	sessions   int // that are open, and make calls legal at any time (11.3)
	hadSession bool
	first      *call // its first call, if that was not MPI_Init
	skipped    int64 // one more than the index of its last call that is flagged, and has no effect

	finalizer   int32 // the thread
	finalizedAt traces.Time
	finalizing  bool // MPI_Finalize never returned
}

// follow notes the effect of a call that begins or ends the world model or a session.
func (l *life) follow(e *traces.Event) {
	switch {
	case e.Call == traces.Init:
		l.phase = max(l.phase, afterInit)
	case e.Call == traces.Finalize:
		l.phase, l.finalizer, l.finalizedAt, l.finalizing = afterFinalize, e.Thread, e.Start+e.Duration, e.Pending
	case e.Pending || e.Error != traces.Success:
	case e.Call == traces.SessionInit:
		l.sessions, l.hadSession = l.sessions+1, true
	case e.Call == traces.SessionFinalize:
		l.sessions = max(l.sessions-1, 0)
	}
}

// isOver reports whether all that the process has initialized is finalized.
func (l *life) isOver() bool {
	return l.sessions == 0 && (l.phase == afterFinalize || l.phase == beforeInit && l.hadSession) ||
		l.phase == afterFinalize && !l.hadSession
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

func (l *life) skipsCall(r *rank) bool { return l.skipped == r.index+1 }

// isMisplaced reports a call that is known to lie before MPI_Init or after MPI_Finalize.
func (c *checker) isMisplaced(r *rank, e *traces.Event) bool {
	l := &r.life
	switch {
	case l.phase == beforeInit && r.index == 0 && c.trace.Process(r.id).Early:
		c.flagEarly(r.withArguments())
	case l.phase == beforeInit:
		if l.first == nil && e.Call != traces.Init && l.sessions == 0 && needsInit(e) {
			l.first = new(r.withArguments())
		}
		return false
	case l.sessions > 0 || !needsInit(e):
		return false
	case e.Thread != l.finalizer && (l.finalizing || e.Start <= l.finalizedAt):
		return false // another thread's call is listed when it ends
	default:
		k := r.withArguments()
		c.flagf(ruleAfterFinalize, []call{k}, "%s is called after MPI_Finalize", c.mpiName(k))
	}
	l.skipped = r.index + 1
	return true
}

func needsInit(e *traces.Event) bool {
	return e.Access == nil && e.Call != traces.Compute && e.Call != traces.SessionInit && (e.Call != traces.Unmodelled ||
		!mpi.AlwaysAvailable(e.Name) && !opensSession(e))
}

// opensSession is for a session that is known only by name, and so is never seen to end.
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
	case l.first != nil:
		c.flagEarly(*l.first)
	}
	r.life.phase = afterInit
}

// countUnmodelled notes a call that is not judged. A query is in a trace only because the rank died in it.
func (c *checker) countUnmodelled(r *rank, e *traces.Event) {
	if opensSession(e) {
		r.life.sessions++
	}
	r.buffer.unsure = r.buffer.unsure || strings.Contains(e.Name, "_buffer") || strings.HasPrefix(e.Name, "buffer_")
	if !e.Pending || !mpi.Harmless(e.Name) {
		c.report.Unmodelled[e.Name]++
	}
}
