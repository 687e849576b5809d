package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// Post, start, complete and wait match as the empty messages of 12.5.2 do, on the window's own communicator.
// A start is a standard send to the post, since it may wait for that or not. A complete is a buffered one to the wait.
const (
	startTag = iota
	completeTag
)

// epochs is a member's active-target epochs on a window.
type epochs struct {
	fences   int64
	asserted [2]assertion // by its last two fences, since a target may have entered the next
	fenced   *call        // the first access since the last fence, made on its strength
	started  *accessEpoch
	posted   *exposure
}

type assertion struct {
	call
	modes traces.Modes
}

type accessEpoch struct {
	assertion
	targets map[traces.CommRank]*epochAtTarget
}

// epochAtTarget is an access epoch as one of its targets comes to know it.
type epochAtTarget struct {
	start   assertion
	started *race.Clock
	update  *call       // its first put or accumulate
	done    *race.Point // of its updates, which only the target's wait completes
}

type exposure struct {
	assertion
	completes []*op
	done      *race.Point
}

// openEpoch returns a call that began an epoch which is still open.
func (w *windowPart) openEpoch() (call, bool) {
	if w.posted != nil {
		return w.posted.call, true
	}
	return w.openAccessEpoch()
}

func (w *windowPart) openAccessEpoch() (call, bool) {
	switch lock := w.anyLock(); {
	case lock != nil:
		return lock.call, true
	case w.started != nil:
		return w.started.call, true
	case w.fenced != nil:
		return *w.fenced, true
	}
	return call{}, false
}

// inEpoch judges whether an access epoch allows a one-sided call.
func (c *checker) inEpoch(o *op, m *member, e *traces.Event, updates bool) bool {
	w, target := m.window, e.Extra.Target
	fence := &w.asserted[w.fences%2]
	switch {
	case w.lockOn(target) != nil:
		return true
	case w.anyLock() != nil:
		return c.refuse(ruleNoEpoch, []call{o.call, w.anyLock().call}, "rank %d accesses %s, and has locked only other ranks",
			o.rank, c.peerText(o.call))
	case e.Call.Nonblocking():
		return c.refuse(ruleNoEpoch, []call{o.call}, "rank %d makes a request-based access without a lock", o.rank)
	case w.started != nil && w.started.targets[target] == nil:
		return c.refuse(ruleNoEpoch, []call{o.call, w.started.call}, "rank %d accesses %s, which is not in the group of its start",
			o.rank, c.peerText(o.call))
	case w.started != nil:
		if a := w.started.targets[target]; updates && a.update == nil {
			a.update = new(o.call)
		}
		return true
	case w.fences == 0:
		return c.refuse(ruleNoEpoch, []call{o.call}, "rank %d accesses a window outside any epoch", o.rank)
	case fence.modes&traces.NoSucceed != 0:
		return c.refuse(ruleNoEpoch, []call{o.call, fence.call},
			"rank %d accesses a window after a fence with MPI_MODE_NOSUCCEED, which opens no epoch", o.rank)
	}
	if w.fenced == nil {
		w.fenced = new(o.call)
	}
	if theirs := c.peer(m, target).window; updates && theirs != nil && theirs.fences >= w.fences && theirs.fences <= w.fences+1 {
		c.judgeNoPut(o.call, theirs.asserted[w.fences%2])
	}
	return true
}

func (c *checker) judgeNoPut(update call, target assertion) {
	if target.modes&traces.NoPut != 0 {
		c.flagf(ruleAssertion, []call{update, target.call}, "rank %d updates the window of rank %d, which asserted MPI_MODE_NOPUT",
			update.rank, target.rank)
	}
}

func (c *checker) synchronize(o *op, m *member, e *traces.Event) {
	w, said := m.window, assertion{o.call, e.Extra.Modes}
	// The other assertions mean nothing to a call, and a library may refuse them.
	allowed := traces.NoCheck | traces.Exclusive
	switch e.Call {
	case traces.WinFence:
		allowed = traces.NoStore | traces.NoPut | traces.NoPrecede | traces.NoSucceed
	case traces.WinPost:
		allowed = traces.NoCheck | traces.NoStore | traces.NoPut
	}
	if odd := said.modes &^ allowed; odd&traces.OtherMode != 0 || odd != 0 && c.callFailed(o.owner) {
		c.invalid(o.call, "the type of lock or an assertion is not one that the call takes: %s", strings.Join(odd.Names(), ", "))
	}
	switch e.Call {
	case traces.WinFence:
		c.fence(o, m, said)
	case traces.WinStart:
		if c.mayOpen(o, w.openAccessEpoch) && c.validGroup(o, m, e) {
			c.startAccess(o, m, said)
		}
	case traces.WinPost:
		if c.mayOpen(o, w.openExposure) && c.validGroup(o, m, e) {
			c.post(o, m, said)
		}
	case traces.WinComplete:
		if c.mayClose(o, w.started != nil, "MPI_Win_start") {
			c.completeAccess(o, m)
		}
	case traces.WinWait, traces.WinTest:
		if c.mayClose(o, w.posted != nil, "MPI_Win_post") && e.Misses == 0 && (!e.Pending || e.Call == traces.WinWait) {
			for _, complete := range w.posted.completes {
				o.owner.await(complete)
			}
		}
	default:
		c.synchronizePassively(o, m, e)
	}
}

func (w *windowPart) openExposure() (call, bool) {
	if w.posted == nil {
		return call{}, false
	}
	return w.posted.call, true
}

// mayOpen reports whether a call has opened an epoch. Finding that the last one is still open, it opens none.
func (c *checker) mayOpen(o *op, last func() (call, bool)) bool {
	if open, isOpen := last(); isOpen {
		return c.refuse(ruleSynchronization, []call{o.call, open}, "rank %d calls %s within an epoch that it has not closed",
			o.rank, c.mpiName(o.call))
	}
	return o.owner.event.Error == traces.Success
}

func (c *checker) mayClose(o *op, isOpen bool, opener string) bool {
	if !isOpen {
		return c.refuse(ruleSynchronization, []call{o.call}, "rank %d calls %s without %s", o.rank, c.mpiName(o.call), opener)
	}
	return o.owner.event.Error == traces.Success
}

func (c *checker) validGroup(o *op, m *member, e *traces.Event) bool {
	if slices.ContainsFunc(e.Extra.List, func(rank int64) bool { return rank < 0 || rank >= int64(len(m.peers)) }) {
		return c.invalid(o.call, "the group is null, or has a process that the window does not")
	}
	return true
}

func (c *checker) fence(o *op, m *member, said assertion) {
	w := m.window
	if w.fenced != nil && said.modes&traces.NoPrecede != 0 {
		c.refuse(ruleAssertion, []call{o.call, *w.fenced}, "rank %d asserts MPI_MODE_NOPRECEDE in a fence that completes an access", o.rank)
	}
	w.fenced = nil
	if c.mayOpen(o, w.openEpoch) {
		c.completeAll(o, m, o.point())
	}
	w.fences++
	w.asserted[w.fences%2] = said
}

// exchange posts one of the empty messages.
func (c *checker) exchange(o *op, m *member, side calltext.Side, peer traces.CommRank, tag int32) *op {
	x := c.newOp(o.owner, side, &traces.Buffer{Peer: peer, Tag: tag})
	if side == sendSide {
		x.home, x.envelope = c.peer(m, peer), envelope{m.me, tag}
		c.send(x)
	} else {
		x.home, x.envelope, x.started = m, envelope{peer, tag}, true
		c.receiveExact(x)
	}
	return x
}

func (c *checker) startAccess(o *op, m *member, said assertion) {
	a := &accessEpoch{said, map[traces.CommRank]*epochAtTarget{}}
	for _, rank := range o.owner.event.Extra.List {
		if target := traces.CommRank(rank); a.targets[target] == nil {
			a.targets[target] = &epochAtTarget{start: said, started: o.clock}
			o.owner.await(c.exchange(o, m, sendSide, target, startTag))
		}
	}
	m.window.started = a
}

func (c *checker) completeAccess(o *op, m *member) {
	w := m.window
	for _, b := range w.batches {
		if a := w.started.targets[b.target]; a != nil {
			a.done, b.remote = b.remote, nil
		}
	}
	c.completeAll(o, m, o.point())
	for _, target := range slices.Sorted(maps.Keys(w.started.targets)) {
		message := c.exchange(o, m, sendSide, target, completeTag)
		message.done, message.interest, message.detail = true, retired, w.started.targets[target]
		c.recycle(message)
	}
	w.started = nil
}

func (c *checker) post(o *op, m *member, said assertion) {
	x := &exposure{assertion: said, done: race.Incomplete(o.rank)}
	for _, origin := range slices.Compact(slices.Sorted(slices.Values(o.owner.event.Extra.List))) {
		c.retire(c.exchange(o, m, recvSide, traces.CommRank(origin), startTag))
		x.completes = append(x.completes, c.exchange(o, m, recvSide, traces.CommRank(origin), completeTag))
	}
	if m.window.posted = x; len(x.completes) > 0 {
		state := &touch{Access: race.Access{Target: m.comm.window.states, Mode: race.Mode{Kind: race.Write}}}
		c.addTouch(o, state, c.bytesAt(int64(m.me), 1), x.done)
	}
}

// leaveSynchronization ends a call that may have waited for other ranks.
func (c *checker) leaveSynchronization(r *rank, e *traces.Event) {
	m := c.member(r, e.Comm)
	if m == nil || m.window == nil || e.Error != traces.Success || e.Misses > 0 {
		return
	}
	x := m.window.posted
	waited := (e.Call == traces.WinWait || e.Call == traces.WinTest) && x != nil && len(r.waiting) == len(x.completes)
	for _, o := range r.waiting {
		switch {
		case o.side == objectSide:
			c.grantLock(o)
		case o.partner == nil:
			r.doubtClock()
		default:
			r.learn(o.partner.clock)
			if waited {
				c.endAccessAtTarget(o.partner.detail.(*epochAtTarget), x, r.point())
			}
		}
		c.retire(o)
	}
	if waited {
		x.done.Index, m.window.posted = r.index, nil
	}
}

func (c *checker) endAccessAtTarget(a *epochAtTarget, x *exposure, wait race.Point) {
	if a.done != nil {
		*a.done = wait
	}
	if a.update != nil {
		c.judgeNoPut(*a.update, x.assertion)
	}
	switch calls := []call{a.start.call, x.call}; {
	case (a.start.modes^x.modes)&traces.NoCheck != 0:
		c.flagf(ruleAssertion, calls, "only one of a start and its post asserts MPI_MODE_NOCHECK")
	case x.modes&traces.NoCheck != 0 && a.started != nil && !a.started.Doubtful && !a.started.Has(x.point()):
		c.flagf(ruleAssertion.asWarning(), calls, "a start asserts MPI_MODE_NOCHECK, and no call makes it follow its post")
	}
}

func (c *checker) flagUnmatchedStart(send *op) {
	if send.tag == startTag {
		c.flagf(ruleSynchronization, []call{send.call}, "rank %d starts an epoch that rank %d never posts for", send.rank, send.home.rank.id)
	}
}
