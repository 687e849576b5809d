package check

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// In a scenario locks are granted in the order of asking. A recorded lock that returned waits for nothing:
// a library may put off taking it until the unlock, and so several ranks may seem to hold one at once.

// locks is a member's passive-target epochs.
type locks struct {
	locked    map[traces.CommRank]*lockEpoch
	lockedAll *lockEpoch
}

// lockers counts those that hold a member's own lock.
type lockers struct{ sharers, owners int32 }

// everyTarget is the target of MPI_Win_lock_all.
const everyTarget = traces.AnySource

type lockEpoch struct {
	assertion
	target  traces.CommRank
	granted bool
	done    *race.Point
}

func (l *lockEpoch) isExclusive() bool { return l.modes&traces.Exclusive != 0 }

// excludes is false of a lock with MPI_MODE_NOCHECK, which relies on other means.
func (l *lockEpoch) excludes() bool { return l != nil && l.modes&traces.NoCheck == 0 }

func (w *locks) lockOn(target traces.CommRank) *lockEpoch {
	if w.lockedAll != nil {
		return w.lockedAll
	}
	return w.locked[target]
}

func (w *locks) anyLock() (first *lockEpoch) {
	first = w.lockedAll
	for _, l := range w.locked {
		if first == nil || l.index < first.index {
			first = l
		}
	}
	return first
}

func lockWord(m *member, target traces.CommRank) race.Word {
	word := race.Word{Owner: -1, At: traces.Addr(m.comm.id), IsMutex: true}
	if target != everyTarget {
		word.Owner = m.peers[target]
	}
	return word
}

// heldOn returns the lock that protects a member's accesses to a target.
func heldOn(m *member, target traces.CommRank) []race.Lock {
	if l := m.window.lockOn(target); l.excludes() {
		return []race.Lock{{Word: lockWord(m, target), Shared: !l.isExclusive()}}
	}
	return nil
}

func (c *checker) synchronizePassively(o *op, m *member, e *traces.Event) {
	w, target := m.window, everyTarget
	if mpi.Of(e.Call).Takes(mpi.Target) {
		target = e.Extra.Target
		if target == traces.ProcNull {
			return
		}
		if !m.isPeer(target) {
			c.invalid(o.call, "the target is %s, and the window has ranks 0 to %d", c.peerText(o.call), len(m.peers)-1)
			return
		}
	}
	switch e.Call {
	case traces.WinLock, traces.WinLockAll:
		c.lockWindow(o, m, &lockEpoch{assertion: assertion{o.call, e.Extra.Modes}, target: target, done: race.Incomplete(o.rank)})
	case traces.WinUnlock:
		if c.mayClose(o, w.locked[target] != nil, "MPI_Win_lock on that rank") {
			c.unlockWindow(o, m, w.locked[target])
		}
	case traces.WinUnlockAll:
		if c.mayClose(o, w.lockedAll != nil, "MPI_Win_lock_all") {
			c.unlockWindow(o, m, w.lockedAll)
		}
	default:
		isLocked := w.lockOn(target) != nil || target == everyTarget && len(w.locked) > 0
		if c.mayClose(o, isLocked, "a lock") {
			c.flushWindow(o, m, target)
		}
	}
}

func (c *checker) lockWindow(o *op, m *member, l *lockEpoch) {
	w, r := m.window, o.owner
	open := w.openAccessEpoch
	if l.target != everyTarget && len(w.locked) > 0 {
		// Locks on different ranks may be held together.
		open = func() (call, bool) { return cmp.Or(w.locked[l.target], l).call, w.locked[l.target] != nil }
	}
	switch {
	case !c.mayOpen(o, open):
		return
	case r.event.Pending:
		c.awaitLock(o, m, l)
		return
	case l.target == everyTarget:
		w.lockedAll = l
	case w.locked == nil:
		w.locked = map[traces.CommRank]*lockEpoch{l.target: l}
	default:
		w.locked[l.target] = l
	}
	if wait := c.awaitLock(o, m, l); wait != nil {
		c.objects.lockers = append(c.objects.lockers, wait)
	} else {
		c.countLock(m, l, +1)
	}
	first, count := int64(l.target), int64(1)
	if l.target == everyTarget {
		first, count = 0, int64(len(m.peers))
	}
	c.addTouch(o, &touch{Access: race.Access{Target: m.comm.window.states}}, c.bytesAt(first, count), l.done)
	c.signalLock(o, m, l, true)
}

// awaitLock makes a scenario's lock wait for its grant, and a call that never returned for the lock's holder.
func (c *checker) awaitLock(o *op, m *member, l *lockEpoch) *op {
	if !l.excludes() || !c.scenario && !o.owner.event.Pending {
		return nil
	}
	wait := c.newWholeOp(o.owner)
	wait.home, wait.detail = m, l
	o.owner.await(wait)
	return wait
}

func (c *checker) countLock(m *member, l *lockEpoch, change int) {
	l.granted = change > 0
	switch all := m.comm.window; {
	case !l.excludes():
	case l.target == everyTarget:
		all.lockedAll += change
	case l.isExclusive():
		c.peer(m, l.target).lockedBy.owners += int32(change)
		all.exclusives += change
	default:
		c.peer(m, l.target).lockedBy.sharers += int32(change)
	}
}

// grantLocks runs when nothing else can move, and so finds the schedule that closes a cycle, as grantMutexes does.
func (c *checker) grantLocks() {
	c.objects.lockers = slices.DeleteFunc(c.objects.lockers, func(o *op) bool {
		l, all := o.detail.(*lockEpoch), o.home.comm.window
		isFree := all.exclusives == 0
		if l.target != everyTarget {
			by := c.peer(o.home, l.target).lockedBy
			isFree = by.owners == 0 && (!l.isExclusive() || int(by.sharers)+all.lockedAll == 0)
		}
		if isFree {
			c.countLock(o.home, l, +1)
			c.complete(o)
		}
		return isFree
	})
}

// grantLock gives its lock to a call that was let go on without it.
func (c *checker) grantLock(o *op) {
	if l := o.detail.(*lockEpoch); !l.granted {
		c.countLock(o.home, l, +1)
		c.objects.lockers = slices.DeleteFunc(c.objects.lockers, func(other *op) bool { return other == o })
	}
}

// lockHolder returns another rank that holds a lock which excludes the one that o waits for, or nil.
func (c *checker) lockHolder(o *op) *rank {
	wanted := o.detail.(*lockEpoch)
	for _, m := range o.home.comm.members {
		if m == nil || m == o.home || m.window == nil {
			continue
		}
		conflicts := func(l *lockEpoch) bool {
			// One that is itself waiting for that lock does not have it yet.
			awaits := slices.ContainsFunc(m.rank.waiting, func(w *op) bool { return w.detail == l })
			return l.excludes() && l.granted && (l.isExclusive() || wanted.isExclusive()) && !awaits
		}
		if conflicts(m.window.lockOn(wanted.target)) ||
			wanted.target == everyTarget && slices.ContainsFunc(slices.Collect(maps.Values(m.window.locked)), conflicts) {
			return m.rank
		}
	}
	return nil
}

// mayGetLock reports whether a call might get its lock, or be held up by something else than the holder.
func (c *checker) mayGetLock(o *op) bool {
	holder, target := c.lockHolder(o), o.detail.(*lockEpoch).target
	if holder == nil || holder.thread != nil || c.trace.Kind != traces.Recording {
		return holder == nil || holder.thread != nil
	}
	// A target outside MPI need make no progress (12.7.3).
	isAway := target != everyTarget && c.peer(o.home, target).rank.state == openEnded && !c.peer(o.home, target).rank.insideLibrary()
	return !c.stoodStill(0) || isAway || holder.state == blocked && !holder.event.Pending
}

func (c *checker) unlockWindow(o *op, m *member, l *lockEpoch) {
	c.flushWindow(o, m, l.target)
	if o.owner.event.Pending {
		return
	}
	c.countLock(m, l, -1)
	c.signalLock(o, m, l, false)
	l.done.Index = o.index
	if l.target == everyTarget {
		m.window.lockedAll = nil
	} else {
		delete(m.window.locked, l.target)
	}
}

func (c *checker) flushWindow(o *op, m *member, target traces.CommRank) {
	w, e := m.window, o.owner.event
	isLocal := e.Call == traces.WinFlushLocal || e.Call == traces.WinFlushLocalAll
	switch b := w.batchOf[target]; {
	case e.Pending:
		c.awaitLock(o, m, w.lockOn(target))
	case e.Call == traces.WinSync:
		if m.comm.window.flavor == traces.WinAllocateShared && len(w.segments) == 0 {
			// Ranks that share memory may signal through it, unseen.
			c.objects.Signal(race.Signal{Point: o.point(), Word: sharedWord(m), Clock: o.clock, Releases: true, Acquires: true})
		}
	case target == everyTarget && isLocal:
		for _, b := range w.batches {
			c.completeLocally(o, b, e.Extra.List)
		}
	case target == everyTarget:
		c.completeAll(o, m, o.point())
	case b != nil:
		c.completeLocally(o, b, e.Extra.List)
		if !isLocal {
			b.completeAt(o.point())
		}
	}
}

// signalLock notes that a lock may pass order on, from each unlock to the locks that it excluded.
func (c *checker) signalLock(o *op, m *member, l *lockEpoch, acquires bool) {
	const fromExclusive, fromShared = 0, 1
	signal := func(target traces.CommRank, direction int64) {
		word := lockWord(m, target)
		word.Generation = direction
		c.objects.Signal(race.Signal{Point: o.point(), Word: word, Clock: o.clock, Releases: !acquires, Acquires: acquires})
	}
	switch {
	case !l.excludes():
	case l.isExclusive() && acquires:
		signal(l.target, fromExclusive)
		signal(l.target, fromShared)
		signal(everyTarget, fromShared)
	case l.isExclusive():
		signal(l.target, fromExclusive)
		signal(everyTarget, fromExclusive)
	case acquires:
		signal(l.target, fromExclusive)
	default:
		signal(l.target, fromShared)
	}
}
