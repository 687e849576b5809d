// Package race finds conflicting accesses to memory that nothing orders. It knows no interface:
// its caller says what each call touches, when that completes, and what may pass order on.
//
// Each access is compared, as it comes, with the earlier ones that a later one could still race with.
// Vector clocks give the order that is certain. But a recording does not say in which order a lock was
// granted or an atomic applied, nor when a rank saw a flag. So an unordered conflict is only a suspect
// until the epoch ends, at a barrier of all ranks, and a race only if no such order could explain it.
package race

import (
	"math"
	"slices"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/intervals"
	"github.com/rndv-project/rndv/traces"
)

const (
	maxLive     = 1 << 22    // accesses that are held
	maxLog      = 1 << 20    // accesses of one epoch whose values are followed
	maxEffort   = 20_000_000 // comparisons in one epoch, beyond a few for each access and rank
	maxSuspects = 8          // of one pair of sites: the first few, and the latest
)

// Engine holds the accesses that may yet race.
type Engine struct {
	// OnRace is told of each pair of sites that race, with a byte that both touch. x came first.
	OnRace func(x, y *Access, at traces.Addr)
	// Excuses, if set, reports whether two accesses may conflict without being a race.
	Excuses func(x, y *Access) bool
	// KnownToAll reports whether every rank's later calls come after a point.
	KnownToAll func(Point) bool
	Ranks      int
	// OwnRaces asks that a rank's accesses be compared with its own too.
	OwnRaces bool
	// SeesLoads says that a rank's own loads are accesses, so that none can poll unseen.
	SeesLoads bool
	// Exact asks that every access whose outcome depends on the schedule be marked Unsure.
	// It is cleared once that cannot be done.
	Exact bool

	Unproven int64 // conflicts that the trace neither orders nor shows to be unordered
	GaveUp   bool

	spaces   map[traces.WorldRank][]*shelf
	live     []*Access // in an order that causality allows, with some that are no longer held
	retained int       // its length when it was last gone through
	latest   map[uint64]*Access
	near     []*intervals.Interval[*Access]

	epoch    int32
	effort   int
	log      []*Access // of this epoch, while Exact
	signals  signals
	suspects []*suspects
	bySites  map[[2]uint64]*suspects
}

// shelf holds the accesses of one mode to one space.
type shelf struct {
	Mode
	intervals.Set[*Access]
}

// suspects are the unordered conflicts of two sites.
type suspects struct {
	pairs []suspect
	count int64
	raced bool
}

type suspect struct {
	x, y *Access
	at   traces.Addr
}

// Add takes an access. No access that was added earlier may come after it. Its completion may be filled in later.
func (e *Engine) Add(y *Access) {
	if e.spaces == nil {
		e.spaces, e.latest, e.bySites = map[traces.WorldRank][]*shelf{}, map[uint64]*Access{}, map[[2]uint64]*suspects{}
	}
	y.epoch, y.place.Value = e.epoch, y
	y.place.Low, y.place.High = int64(y.Low)^math.MinInt64, int64(y.High)^math.MinInt64
	e.effort = max(e.effort-64-e.Ranks, 0)
	for _, s := range e.spaces[y.Target] {
		if Conflict(s.Mode, y.Mode) && (!e.OwnRaces || !s.Local || !y.Local) || e.Exact && !commute(s.Kind, y.Kind) {
			e.compare(s, y)
		}
	}
	if e.Exact {
		e.log = append(e.log, y)
		e.Exact = len(e.log) <= maxLog
	}
	if e.Exact || !e.standsFor(y) {
		e.hold(y)
	}
}

func commute(a, b Kind) bool { return a == b && (a == Read || a == Atomic) }

func (e *Engine) compare(s *shelf, y *Access) {
	if e.effort > maxEffort {
		e.GaveUp, e.Exact = true, false
		return
	}
	e.near = s.Meeting(e.near[:0], y.place.Low, y.place.High, math.MaxInt)
	e.effort += len(e.near)
	for _, g := range e.near {
		x := g.Value
		// A rank's accumulates take effect in its order (12.7.2).
		isOwn := x.Rank == y.Rank && (!e.OwnRaces || x.Family != 0 && y.Family != 0 || x.Direct || x.Local && y.Direct)
		conflict := !isOwn && Conflict(x.Mode, y.Mode) && !keptApart(x, y)
		if (conflict || e.Exact) && !x.precedes(y) {
			e.noteUnordered(x, y, conflict)
		}
	}
}

func (e *Engine) noteUnordered(x, y *Access, conflict bool) {
	e.effort += 8
	sharing, at := x.sharing(y)
	if sharing == datatype.Unknown && conflict {
		e.Unproven++
	}
	if sharing != datatype.Overlapping {
		return
	}
	if e.Exact {
		MarkUnordered(x, y)
		e.Exact = x.epoch == e.epoch
	}
	if !conflict {
		return
	}
	sites := [2]uint64{min(x.Site, y.Site), max(x.Site, y.Site)}
	s := e.bySites[sites]
	if s == nil {
		s = new(suspects)
		e.bySites[sites] = s
	}
	if s.raced {
		return
	}
	if s.count == 0 {
		e.suspects = append(e.suspects, s)
	}
	if len(s.pairs) == maxSuspects {
		s.pairs = slices.Delete(s.pairs, maxSuspects/2, maxSuspects/2+1)
	}
	s.pairs, s.count = append(s.pairs, suspect{x, y, at}), s.count+1
}

// standsFor reports whether an access that is held races with all that y would. It lets go of one that y stands for.
// That is how a loop takes no more memory than one of its rounds.
func (e *Engine) standsFor(y *Access) bool {
	x := e.latest[y.hash()]
	switch {
	case x == nil || x.Rank != y.Rank || x.Target != y.Target || x.Site != y.Site || x.Mode != y.Mode ||
		x.Footprint != y.Footprint || x.Vague != y.Vague || !slices.Equal(x.Held, y.Held):
	case x.Done == y.Done && x.LocalDone == y.LocalDone:
		return true
	case x.precedes(y):
		e.letGo(x)
	}
	return false
}

func (x *Access) hash() (h uint64) {
	for _, v := range [...]uint64{x.Site, uint64(x.Low), uint64(x.High), uint64(x.Rank)<<32 | uint64(uint32(x.Target))} {
		h = (h ^ v) * 0x9e3779b97f4a7c15
		h ^= h >> 31
	}
	return h + uint64(x.Kind) + uint64(x.Operator)<<8
}

func (e *Engine) shelfOf(x *Access) *shelf {
	for _, s := range e.spaces[x.Target] {
		if s.Mode == x.Mode {
			return s
		}
	}
	s := &shelf{Mode: x.Mode}
	e.spaces[x.Target] = append(slices.DeleteFunc(e.spaces[x.Target], func(s *shelf) bool { return s.Empty() }), s)
	return s
}

func (e *Engine) hold(x *Access) {
	if len(e.live) > 2*e.retained+1024 && !e.Exact {
		e.retire(func(old *Access) bool { return old.Done.Index != Never && e.KnownToAll(*old.Done) })
	}
	if len(e.live) > maxLive {
		e.GaveUp, e.Exact = true, false
		e.retire(func(*Access) bool { return true })
	}
	x.held, e.live, e.latest[x.hash()] = true, append(e.live, x), x
	e.shelfOf(x).Insert(&x.place)
}

func (e *Engine) letGo(x *Access) {
	x.held = false
	e.shelfOf(x).Remove(&x.place)
	if h := x.hash(); e.latest[h] == x {
		delete(e.latest, h)
	}
}

func (e *Engine) retire(isOver func(*Access) bool) {
	e.live = slices.DeleteFunc(e.live, func(x *Access) bool {
		if x.held && isOver(x) {
			e.letGo(x)
		}
		return !x.held
	})
	e.retained = len(e.live)
}

// Epoch returns the accesses that began in this epoch, if the engine is Exact.
func (e *Engine) Epoch() []*Access { return e.log }

// Doubt gives up on the order of the accesses so far.
func (e *Engine) Doubt() {
	e.Exact = false
	for _, x := range e.live {
		x.Issued = x.Issued.Doubted()
	}
	for _, s := range e.suspects {
		for _, p := range s.pairs {
			p.y.Issued = p.y.Issued.Doubted()
		}
	}
}

// Judge decides the epoch's suspects. Every call that comes before any of them must have been seen.
func (e *Engine) Judge() {
	for _, s := range e.suspects {
		s.pairs = slices.DeleteFunc(s.pairs, func(p suspect) bool { return e.Excuses != nil && e.Excuses(p.x, p.y) })
		for _, p := range s.pairs {
			if !s.raced && !e.mayBeOrdered(p.x, p.y) {
				s.raced, e.Exact = true, false
				e.OnRace(p.x, p.y, p.at)
			}
		}
		if !s.raced && len(s.pairs) > 0 {
			e.Unproven += s.count
		}
		s.pairs, s.count = nil, 0
	}
	e.suspects = e.suspects[:0]
}

func (e *Engine) mayBeOrdered(x, y *Access) bool {
	if x.Rank == y.Rank && x.Done.Rank == x.Rank {
		return false // no other rank can complete it
	}
	return x.Issued.Doubtful || y.Issued.Doubtful || e.mayPrecede(x, y) || e.mayPrecede(y, x)
}

// EndEpoch forgets the accesses that are complete. Many that are not make it wait for more to forget.
func (e *Engine) EndEpoch() {
	if e.retained < 1024 || len(e.live) > 2*e.retained {
		e.retire(func(x *Access) bool { return x.Done.Index != Never })
	}
	e.epoch, e.effort, e.log = e.epoch+1, 0, nil
	e.signals.clear()
}
