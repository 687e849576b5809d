package check

import (
	"slices"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// A mutex is granted in the order of its tickets where the trace has them, and
// in a scenario in the order of asking. A recorded lock that returned waits for
// nothing, so there several ranks may seem to hold a mutex at once.
type mutex struct {
	holders  []*rank
	waiters  []*op
	grants   int64
	released *race.Clock
}

// A flag is an int that its rank waits on.
type flag struct {
	posts []post // the notifications that a wait may yet see
	// otherWriters says that other writes change it too, so that what a wait saw is not known.
	otherWriters bool
}

type post struct {
	call
	value int32
	clock *race.Clock
}

// block makes r wait in a lock or for a flag.
func (c *checker) block(r *rank) *op {
	o := c.newWholeOp(r)
	o.home, o.queued = c.member(r, traces.World), true
	c.rma.ranks[r.id].waiter = o
	r.await(o)
	return o
}

// unblock ends that wait, with what the rank learns from whoever let it go on.
func (c *checker) unblock(o *op, from *race.Clock) {
	o.owner.learn(from)
	o.queued, c.rma.ranks[o.rank].waiter = false, nil
	c.complete(o)
}

// leaveOneSided clears up after a wait that a stall had to break.
func (c *checker) leaveOneSided(r *rank, e *traces.Event) {
	o := c.rma.ranks[r.id].waiter
	if o == nil {
		return
	}
	if e.Call == traces.ArmciLock {
		m := c.mutexOf(e)
		m.waiters = slices.DeleteFunc(m.waiters, func(w *op) bool { return w == o })
		c.take(r, e)
	}
	r.doubtClock()
	c.unblock(o, nil)
}

func (c *checker) nameMutex(e *traces.Event) race.Word {
	owner := e.Access.Peer
	return race.Word{Owner: owner, At: traces.Addr(e.Value), IsMutex: true,
		Generation: c.rma.ranks[owner].mutexes.made.index}
}

func (c *checker) mutexOf(e *traces.Event) *mutex {
	name := c.nameMutex(e)
	if c.rma.mutexes[name] == nil {
		c.rma.mutexes[name] = &mutex{}
	}
	return c.rma.mutexes[name]
}

func (c *checker) lock(r *rank, e *traces.Event) {
	a := e.Access
	if all := &c.rma.ranks[a.Peer].mutexes; !r.unsureOf() && !c.rank(a.Peer).concurrent && (e.Value < 0 ||
		e.Value >= all.size || all.goneFor(r)) {
		c.invalid(r.withArguments(), "rank %d has no mutex %d", a.Peer, e.Value)
		return
	}
	m := c.mutexOf(e)
	c.rma.ranks[r.id].fence(a.Peer, r.index)
	switch {
	case e.Error != traces.Success || r.concurrent:
		r.doubtClock()
	case e.Pending:
		c.block(r)
	case c.scenario || a.HasOld:
		c.rma.Exact = c.rma.Exact && a.HasOld
		m.waiters, c.rma.freeMutexes = append(m.waiters, c.block(r)), append(c.rma.freeMutexes, m)
	default:
		c.take(r, e)
		c.rma.Signal(race.Signal{Point: r.point(), Word: c.nameMutex(e), Clock: r.snapshot(), Acquires: true})
	}
}

func (c *checker) take(r *rank, e *traces.Event) {
	m, own := c.mutexOf(e), &c.rma.ranks[r.id]
	m.holders, m.grants, own.held = append(m.holders, r), m.grants+1, append(slices.Clip(own.held), race.Lock{Word: c.nameMutex(e)})
}

// grantMutexes runs when nothing else can move. So every rank gets its first
// lock before any gets its second, which is the schedule that closes a cycle.
func (c *checker) grantMutexes() {
	for _, m := range c.rma.freeMutexes {
		next := slices.IndexFunc(m.waiters, func(o *op) bool {
			return !o.owner.event.Access.HasOld || o.owner.event.Access.Old == m.grants
		})
		if next >= 0 && len(m.holders) == 0 {
			o := m.waiters[next]
			m.waiters = slices.Delete(m.waiters, next, next+1)
			c.take(o.owner, o.owner.event)
			c.unblock(o, m.released)
		}
	}
	c.rma.freeMutexes = c.rma.freeMutexes[:0]
}

func (c *checker) unlock(r *rank, e *traces.Event) {
	own, name, m := &c.rma.ranks[r.id], c.nameMutex(e), c.mutexOf(e)
	c.fenceAll(r)
	if !slices.Contains(own.held, race.Lock{Word: name}) && !r.unsureOf() {
		c.flagf(ruleNotHeld, []call{r.withArguments()}, "rank %d unlocks mutex %d of rank %d, which it does not hold",
			r.id, e.Value, name.Owner)
		return
	}
	own.held = slices.DeleteFunc(slices.Clone(own.held), func(held race.Lock) bool { return held.Word == name })
	m.holders = slices.DeleteFunc(m.holders, func(holder *rank) bool { return holder == r })
	m.released = r.snapshot()
	if len(m.waiters) > 0 {
		c.rma.freeMutexes = append(c.rma.freeMutexes, m)
	}
	if !c.scenario {
		c.rma.Signal(race.Signal{Point: r.point(), Word: name, Clock: m.released, Releases: true})
	}
}

// holderOf returns the rank that a blocked lock waits for, or nil.
func (c *checker) holderOf(o *op) *rank {
	if o.name == traces.ArmciLock {
		if holders := c.mutexOf(o.owner.event).holders; len(holders) > 0 {
			return holders[0]
		}
	}
	return nil
}

// mayUnblock reports whether a lock or a wait for a flag might end with no further call of another rank.
func (c *checker) mayUnblock(o *op) bool {
	return o.name == traces.ArmciLock && c.holderOf(o) == nil || c.trace.Live && !c.stoodStill(0)
}

// findFlags lists the words that ranks wait on, so that every write to one can be noticed.
func (c *checker) findFlags() {
	for r := range c.eachRank {
		own, cursor := &c.rma.ranks[r.id], c.trace.Cursor(r.id)
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			if e.Call != traces.ArmciWaitFlag {
				continue
			}
			if own.flags == nil {
				own.flags = map[traces.Addr]*flag{}
			}
			own.flags[e.Access.Local.Base()] = &flag{}
		}
	}
}

// writeFlags applies a write to the flags that it covers.
func (c *checker) writeFlags(r *rank, e *traces.Event, x *access) {
	target := &c.rma.ranks[x.Target]
	if len(target.flags) == 0 {
		return
	}
	for addr, f := range target.flags {
		footprint := datatype.Buffer{Type: datatype.Predefined("int"), Count: 1, Address: int64(addr)}
		_, covers := x.Overlap(&race.Access{Target: x.Target, Low: addr, High: addr + 4, Footprint: footprint})
		switch {
		case !covers:
		case x.Kind == race.Atomic && e.Access.Notifies && addr == x.Low:
			// Of two ranks that set the same value, a wait may have seen either.
			if slices.ContainsFunc(f.posts, func(p post) bool {
				return p.value == int32(e.Value) && (x.Issued == nil || !x.Issued.Has(p.point()))
			}) {
				f.otherWriters = true
				c.doubtEpoch()
			}
			f.posts = append(f.posts, post{x.call, int32(e.Value), r.snapshot()})
		case e.Call == traces.Store && !slices.ContainsFunc(e.Send.Payload.Data, func(b byte) bool { return b != 0 }):
			f.posts = slices.DeleteFunc(f.posts, func(p post) bool { return x.Issued == nil || x.Issued.Has(p.point()) })
		default:
			f.otherWriters = true
		}
	}
	if o := target.waiter; o != nil && o.name == traces.ArmciWaitFlag {
		c.tryFlag(o)
	}
}

// doubtEpoch gives up on the order of the logged accesses, and of all to come.
func (c *checker) doubtEpoch() {
	c.rma.Doubt()
	for r := range c.eachRank {
		r.doubtClock()
	}
}

func (c *checker) waitForFlag(r *rank, e *traces.Event) {
	if !c.rma.SeesLoads || e.Error != traces.Success || int32(e.Value) == 0 || r.concurrent {
		r.doubtClock()
		return
	}
	c.tryFlag(c.block(r))
}

func (c *checker) tryFlag(o *op) {
	e := o.owner.event
	f := c.rma.ranks[o.rank].flags[e.Access.Local.Base()]
	switch seen := slices.IndexFunc(f.posts, func(p post) bool { return p.value == int32(e.Value) }); {
	case f.otherWriters:
		o.owner.doubtClock()
		c.unblock(o, nil)
	case seen >= 0:
		p := f.posts[seen]
		f.posts = slices.DeleteFunc(f.posts, func(q post) bool {
			return q.call != p.call && p.clock != nil && p.clock.Has(q.point())
		})
		c.unblock(o, p.clock)
	}
}
