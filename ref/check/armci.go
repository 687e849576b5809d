package check

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// ARMCI's rules of completion, as the checker takes them:
//
//   - A blocking call is done with its local buffer when it returns, and a
//     nonblocking one when a wait or a fence says so. A get is then complete.
//   - From then on it is ordered before the rank's later calls to the same peer.
//   - A put or an accumulate is complete for other ranks only after a fence, a
//     collective ARMCI call, an unlock, or a later call that the peer answers.

// maxLive bounds the nonblocking transfers of a rank that each new access is compared with.
const maxLive = 256

// oneSided is the checker's state of a trace with ARMCI calls. Values are judged while the engine is Exact.
type oneSided struct {
	race.Engine
	ranks       []rmaRank
	mutexes     map[race.Word]*mutex
	freeMutexes []*mutex // with waiters
	shadow      shadow
}

type rmaRank struct {
	allocations []allocation
	mutexes     allocation // its size is how many there are
	unseen      bool       // it has memory whose address the trace lacks
	live        []*access  // not done with their local buffers
	unfenced    map[traces.WorldRank][]*access
	held        []race.Lock // never changed in place
	flags       map[traces.Addr]*flag
	waiter      *op // its lock or wait for a flag
}

type allocation struct {
	addr        traces.Addr
	size        int64
	made, freed call
	isFreed     bool
}

// An access is what one side of a call does to one rank's memory.
type access struct {
	race.Access
	call
	// These are what its LocalDone and Done point to.
	localDone, done race.Point
	handle          traces.RequestID
	payload         digest
	value           *valueFlow // where values are judged
}

func (c *checker) startOneSided() {
	if !slices.ContainsFunc(c.ranks, func(r *rank) bool {
		return r != nil && c.trace.Features(r.id)&traces.OneSided != 0
	}) {
		return
	}
	direct := c.scenario || c.trace.DirectAccesses
	c.rma = &oneSided{ranks: make([]rmaRank, len(c.ranks)), mutexes: map[race.Word]*mutex{}, shadow: shadow{}}
	c.rma.SeesLoads, c.rma.Exact = direct, direct && !c.incomplete()
	c.rma.Ranks, c.rma.KnownToAll = len(c.ranks), c.knownToAll
	c.rma.OnRace = func(x, y *race.Access, at traces.Addr) { c.flagRace(x.Detail.(*access), y.Detail.(*access), at) }
	if direct {
		c.findFlags()
	}
}

// mayBeItsGroup reports whether a new communicator may be ARMCI's own, which the
// program cannot be asked to free: Global Arrays never frees its first group.
func (s *oneSided) mayBeItsGroup(e *traces.Event) bool {
	return s != nil && e.Call == traces.CommCreate
}

// unsureOf reports whether calls that the trace lacks, or cannot order, may precede r's.
func (r *rank) unsureOf() bool { return r.clock == nil || r.clock.Doubtful }

func (c *checker) enterOneSided(r *rank, e *traces.Event) {
	a, own := e.Access, &c.rma.ranks[r.id]
	if e.Error == traces.ErrOther || e.Pending || r.unsureOf() {
		c.rma.Exact = false
	}
	if uint(a.Peer) >= uint(len(c.ranks)) {
		c.invalid(r.withArguments(), "the peer is rank %d, and the job has ranks 0 to %d", a.Peer, len(c.ranks)-1)
		return
	}
	switch k := e.Call; k {
	case traces.ArmciWait, traces.ArmciTest:
		c.waitForHandle(r, e)
	case traces.ArmciWaitProc, traces.ArmciWaitAll:
		c.finishLocally(r, func(x *access) bool { return k == traces.ArmciWaitAll || x.peer == traces.CommRank(a.Peer) })
	case traces.ArmciFence:
		c.finishLocally(r, func(x *access) bool { return x.peer == traces.CommRank(a.Peer) })
		own.fence(a.Peer, r.index)
	case traces.ArmciAllFence:
		c.fenceAll(r)
	case traces.ArmciLock:
		c.lock(r, e)
	case traces.ArmciUnlock:
		c.unlock(r, e)
	case traces.ArmciWaitFlag:
		c.waitForFlag(r, e)
	default:
		if !k.Collective() {
			c.touch(r, e)
			return
		}
		c.fenceAll(r)
		c.allocate(r, e)
		c.enterCollective(r, e)
	}
}

// allocate takes note of memory and mutexes as the call begins, since another rank may be first to leave it.
func (c *checker) allocate(r *rank, e *traces.Event) {
	own := &c.rma.ranks[r.id]
	made := allocation{addr: e.Access.Local.Base(), size: e.Value, made: r.withArguments()}
	switch e.Call {
	case traces.ArmciMalloc:
		own.allocations = append(slices.DeleteFunc(own.allocations, func(g allocation) bool { return g.isFreed }), made)
		own.unseen = own.unseen || e.Pending
	case traces.ArmciFree:
		for i := range own.allocations {
			if g := &own.allocations[i]; g.addr == made.addr && !g.isFreed {
				g.freed, g.isFreed = made.made, true
			}
		}
	case traces.ArmciCreateMutexes:
		own.mutexes, own.held = made, nil
	case traces.ArmciDestroyMutexes:
		own.mutexes.freed, own.mutexes.isFreed = made.made, true
	}
	if e.Value < 0 {
		c.invalid(made.made, "the size is %d", e.Value)
	}
}

func (g *allocation) goneFor(r *rank) bool { return g.isFreed && r.snapshot().Has(g.freed.point()) }

func (c *checker) waitForHandle(r *rank, e *traces.Event) {
	if e.Misses > 0 || e.Pending {
		return
	}
	var last *access
	for _, x := range c.rma.ranks[r.id].live {
		if x.handle == e.Request && x.Local {
			last = x
		}
	}
	if result := firstResult(e); result != nil && last != nil && last.Kind == race.Read {
		if now := digestOf(&result.Payload); now.known && last.payload.known && now != last.payload {
			c.flagf(ruleHandleBuffer, []call{last.call, r.here()},
				"rank %d changes the source of a nonblocking transfer before it has completed", r.id)
		}
	}
	// A handle that the trace does not know may be a copy of any other.
	c.finishLocally(r, func(x *access) bool { return x.handle == e.Request || e.Request == traces.UnknownRequest })
}

func (c *checker) finishLocally(r *rank, chosen func(*access) bool) {
	own := &c.rma.ranks[r.id]
	own.live = slices.DeleteFunc(own.live, func(x *access) bool {
		if chosen(x) {
			own.finish(x, r.index)
		}
		return x.localDone.Index != race.Never
	})
}

func (own *rmaRank) finish(x *access, index int64) {
	x.localDone.Index = index
	if x.Kind == race.Read || x.Target == x.rank {
		x.done.Index = index
		return
	}
	if own.unfenced == nil {
		own.unfenced = map[traces.WorldRank][]*access{}
	}
	own.unfenced[x.Target] = append(own.unfenced[x.Target], x)
}

func (own *rmaRank) fence(peer traces.WorldRank, index int64) {
	for _, x := range own.unfenced[peer] {
		x.done.Index = index
	}
	delete(own.unfenced, peer)
}

func (c *checker) fenceAll(r *rank) {
	c.finishLocally(r, func(*access) bool { return true })
	own := &c.rma.ranks[r.id]
	for peer := range own.unfenced {
		own.fence(peer, r.index)
	}
}

// touch takes a transfer, an atomic, a load or a store.
func (c *checker) touch(r *rank, e *traces.Event) {
	a, k := e.Access, r.withArguments()
	sides, ok := c.sidesOf(k, e)
	for _, x := range sides {
		ok = ok && (x.Local || c.inBounds(r, x, a))
	}
	if !ok {
		c.rma.Exact = false
		return
	}
	own, issued := &c.rma.ranks[r.id], r.snapshot()
	for _, x := range sides {
		x.Issued, x.Held, x.handle, x.payload = issued, own.held, e.Request, digestOf(&e.Send.Payload)
		c.judgeAgainstLive(r, x)
	}
	if c.rma.Exact {
		followValues(e, sides)
	}
	for _, x := range sides {
		if e.Call.TakesHandle() {
			own.live = append(own.live, x)
		} else {
			own.finish(x, k.index)
		}
		isShared := func(g allocation) bool { return g.meets(x.Low, x.High) }
		if c.causal && (c.rma.Exact || !x.Local || slices.ContainsFunc(own.allocations, isShared)) {
			c.rma.Add(&x.Access)
		}
		c.noteSignal(r, e, x)
	}
	answered := e.Call == traces.ArmciGet || mpi.Of(e.Call).Class == mpi.ArmciAtomic
	if answered && len(sides) > 0 || a.Notifies {
		own.fence(a.Peer, k.index)
	}
}

func (g allocation) meets(low, high traces.Addr) bool {
	return low < g.addr+traces.Addr(g.size) && g.addr < high
}

// sidesOf returns a call's accesses, the source of its bytes first.
func (c *checker) sidesOf(k call, e *traces.Event) (sides []*access, valid bool) {
	a, valid := e.Access, true
	add := func(shape *traces.Access, side *traces.Layout, what race.Kind) *access {
		x := &access{call: k, localDone: *race.Incomplete(k.rank), done: *race.Incomplete(k.rank)}
		x.Access = race.Access{
			Point: k.point(), Site: k.place(), Target: a.Peer, Mode: race.Mode{Kind: what, Local: side == &a.Local},
			Element: a.Element, LocalDone: &x.localDone, Done: &x.done, Detail: x,
		}
		if what == race.Accumulate {
			x.Family = 1 + int32(a.Element)
		}
		if x.Local {
			x.Target = k.rank
		}
		if len(side.Addrs) > 0 && shape.Bytes() != 0 {
			valid, sides = valid && x.cover(shape, side), append(sides, x)
		}
		return x
	}
	switch e.Call.Blocking() {
	case traces.ArmciGet:
		add(a, &a.Remote, race.Read)
		add(a, &a.Local, race.Write)
	case traces.ArmciPut:
		add(a, &a.Local, race.Read)
		add(a, &a.Remote, race.Write)
	case traces.ArmciAcc:
		add(a, &a.Local, race.Read)
		add(a, &a.Remote, race.Accumulate)
		for i, n := range a.Counts {
			if (i == 0 || a.Vector) && n%int64(a.Element.Size()) != 0 {
				return nil, c.invalid(k, "an accumulate of %s has a run of %d bytes", a.Element, n)
			}
		}
	case traces.Load:
		add(a, &a.Local, race.Read)
	case traces.Store:
		add(a, &a.Local, race.Write)
	default:
		add(&traces.Access{Counts: []int64{int64(a.Element.Size())}}, &a.Remote, race.Atomic)
	}
	if a.Notifies {
		add(&traces.Access{Counts: []int64{4}}, &traces.Layout{Addrs: []traces.Addr{a.Flag}}, race.Atomic).Unsure = true
	}
	switch {
	case !valid || a.Bytes() < 0:
		return nil, c.invalid(k, "a count is negative, or the transfer runs off the end of memory")
	case len(a.Remote.Strides) > traces.MaxLevels && c.rma.SeesLoads:
		return nil, c.invalid(k, "the transfer has %d stride levels, and ARMCI allows %d",
			len(a.Remote.Strides), traces.MaxLevels)
	}
	return sides, true
}

// cover sets an access's footprint, and reports whether there is one.
func (x *access) cover(shape *traces.Access, side *traces.Layout) bool {
	var layout *datatype.Type
	var err error
	base := side.Base()
	if shape.Vector {
		sets := make([]datatype.AddressSet, len(side.Addrs))
		for i, addr := range side.Addrs {
			sets[i] = datatype.AddressSet{Addresses: []int64{int64(addr - base)}, Length: shape.Counts[i]}
		}
		layout, err = datatype.Scattered(sets)
	} else {
		layout, err = datatype.Strided(shape.Counts, side.Strides)
	}
	return err == nil && x.Cover(datatype.Buffer{Type: layout, Count: 1, Address: int64(base)})
}

// inBounds judges a remote access against the memory that its target has allocated.
func (c *checker) inBounds(r *rank, x *access, a *traces.Access) bool {
	target := &c.rma.ranks[x.Target]
	holds := func(addr traces.Addr, n uint64) bool {
		return slices.ContainsFunc(target.allocations, func(g allocation) bool {
			return addr >= g.addr && n <= uint64(g.size) && uint64(addr-g.addr) <= uint64(g.size)-n && !g.goneFor(r)
		})
	}
	if r.unsureOf() || target.unseen || c.rank(x.Target).concurrent || holds(x.Low, uint64(x.High-x.Low)) {
		return true
	}
	lo, hi := x.Low, x.High
	if a.Vector && x.Kind != race.Atomic { // its segments may lie in several allocations
		lo, hi = 0, 0
		for addr, n := range a.Runs(&a.Remote) {
			if lo == hi && !holds(addr, uint64(n)) {
				lo, hi = addr, addr+traces.Addr(n)
			}
		}
	}
	near := slices.IndexFunc(target.allocations, func(g allocation) bool { return g.meets(lo-min(lo, 1), hi+1) })
	// Some libraries let a rank name any of its own memory.
	if lo == hi || near < 0 && x.Target == r.id && !c.rma.SeesLoads {
		return true
	}
	calls, where := []call{x.call}, "in none of its allocations"
	if near >= 0 {
		g := &target.allocations[near]
		calls, where = append(calls, g.made), fmt.Sprintf("not within its allocation of %d bytes at %#x", g.size, g.addr)
		if g.goneFor(r) {
			calls[1], where = g.freed, "in memory that has been freed"
		}
	}
	c.flagf(ruleOutOfBounds, calls, "rank %d names %#x to %#x on rank %d, which is %s", r.id, lo, hi-1, x.Target, where)
	return false
}

// judgeAgainstLive compares an access with its own rank's nonblocking transfers, which nothing orders it with.
func (c *checker) judgeAgainstLive(r *rank, x *access) {
	live := c.rma.ranks[r.id].live
	if len(live) > maxLive {
		live, c.rma.Exact = live[len(live)-maxLive:], false
	}
	for _, earlier := range live {
		at, overlaps := earlier.Overlap(&x.Access)
		if !overlaps || earlier.Kind == race.Read && x.Kind == race.Read {
			continue
		}
		switch calls := []call{earlier.call, x.call}; {
		case r.concurrent || !race.Conflict(earlier.Mode, x.Mode):
			race.MarkUnordered(&earlier.Access, &x.Access)
			continue
		case !earlier.Local:
			c.flagRace(earlier, x, at)
		case earlier.Kind == race.Read || x.name == traces.Store:
			c.flagf(ruleHandleBuffer, calls,
				"rank %d writes to the buffer of a nonblocking transfer before that has completed", r.id)
		default:
			c.flagf(ruleHandleOverlap, calls,
				"rank %d uses the destination of a nonblocking get before that has completed", r.id)
		}
		c.rma.Exact = false
	}
}

// listOneSided says what the trace leaves open about its ARMCI calls.
func (c *checker) listOneSided() {
	const help = "order the accesses by a barrier or a fence, which the trace shows"
	if !c.rma.SeesLoads {
		c.leaveUndecided(OrderUndecided, help, "direct loads and stores of ARMCI memory are not seen, "+
			"so their races and the values of gets and atomics are not judged")
	}
	if c.rma.Unproven > 0 {
		c.leaveUndecided(OrderUndecided, help, "conflicting one-sided accesses that a lock, an atomic, a flag "+
			"or a call outside the trace may have ordered (%d)", c.rma.Unproven)
	}
	if c.rma.GaveUp || !c.causal {
		c.leaveUndecided(OrderUndecided, help,
			"there are too many ranks, or too many one-sided accesses between two barriers, to compare them all")
	}
}
