package rma

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/traces"
)

// A Call is what one of a window's procedures has still to do, in order.
type Call struct {
	window *Window
	label  hwmodel.Label
	steps  []step
}

type step struct {
	isOver   func() bool
	waitsFor func() []traces.WorldRank // the ranks whose calls end it; nil if progress alone does
}

func (c *Call) await(isOver func() bool, waitsFor func() []traces.WorldRank) {
	c.steps = append(c.steps, step{isOver, waitsFor})
}

func (c *Call) do(action func()) { c.await(func() bool { action(); return true }, nil) }

func (c *Call) flush(u *underWay) { c.await(func() bool { return u.atTarget == 0 }, nil) }

// Advance takes the call as far as it can go, and reports whether it is over.
func (c *Call) Advance() bool {
	for len(c.steps) > 0 && c.steps[0].isOver() {
		c.steps = c.steps[1:]
	}
	return len(c.steps) == 0
}

// WaitsFor returns the ranks that must make a call before this one can go on.
func (c *Call) WaitsFor() []traces.WorldRank {
	if len(c.steps) == 0 || c.steps[0].waitsFor == nil {
		return nil
	}
	return c.steps[0].waitsFor()
}

// Access begins a put, a get or an accumulate. One that a program may not make moves nothing, and completes.
func (w *Window) Access(e *traces.Event, a *Access) *Call {
	c, x := &Call{window: w, label: a.Label}, *e.Extra
	a.peer, a.Kind, a.Op = w.peer(x.Target), kindOf(e.Call, a), e.Op
	if a.peer != nil && w.locksOnAccess && a.peer.lock != held {
		c.lock(a.peer, kindLockShared)
	}
	c.do(func() { a.start(&x) })
	return c
}

// Synchronize begins any other call on a window. A fence and MPI_Win_free go on with a barrier.
func (w *Window) Synchronize(e *traces.Event, label hwmodel.Label) *Call {
	c, x := &Call{window: w, label: label}, e.Extra
	checks := x.Modes&traces.NoCheck == 0
	switch e.Call {
	case traces.WinAttach:
		w.attach(hwmodel.Addr(x.Disp), x.Count, label)
	case traces.WinDetach:
		w.detach(hwmodel.Addr(x.Disp), label)
	case traces.WinFence, traces.WinFree, traces.WinFlushAll:
		c.flush(&w.underWay)
	case traces.WinFlushLocalAll:
		c.await(func() bool { return w.atOrigin == 0 }, nil)
	case traces.WinPost:
		c.post(x.List)
	case traces.WinStart:
		c.start(x.List, checks)
	case traces.WinComplete:
		c.complete()
	case traces.WinWait, traces.WinTest:
		c.wait()
	case traces.WinLockAll:
		if w.locksOnAccess = checks; checks {
			c.lock(w.peer(w.me), kindLockShared)
		}
	case traces.WinUnlockAll:
		w.locksOnAccess = false
		c.flush(&w.underWay)
		for _, p := range w.known() {
			c.do(func() { p.unlock(label) })
		}
	case traces.WinLock, traces.WinUnlock, traces.WinFlush, traces.WinFlushLocal:
		if p := w.peer(x.Target); p != nil {
			c.synchronizeWith(p, e.Call, x.Modes)
		}
	}
	return c
}

func (c *Call) synchronizeWith(p *peer, call traces.Call, modes traces.Modes) {
	switch {
	case call == traces.WinFlushLocal:
		c.await(func() bool { return p.atOrigin == 0 }, nil)
	case call == traces.WinFlush:
		c.flush(&p.underWay)
	case call == traces.WinUnlock:
		c.flush(&p.underWay)
		c.do(func() { p.unlock(c.label) })
	case modes&traces.NoCheck != 0:
	case modes&traces.Exclusive != 0:
		c.lock(p, kindLockExclusive)
	default:
		c.lock(p, kindLockShared)
	}
}
