// Package race finds conflicting accesses to memory that nothing orders. It knows no interface:
// its caller says what each call touches, when that completes, and what may pass order on.
//
// Accesses are compared an epoch at a time, from one barrier of all ranks to the next.
// Vector clocks give the order that is certain. But a recording does not say in which
// order a mutex was granted or an atomic applied, nor when a rank saw a flag. So a
// conflict is a race only if no such order could explain it.
package race

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/traces"
)

const (
	maxLog     = 1 << 20    // accesses in one epoch
	maxCarried = 1 << 10    // incomplete ones that are kept past it
	maxEffort  = 20_000_000 // comparisons in one epoch
)

// Engine holds one epoch's accesses.
type Engine struct {
	// OnRace is told of each pair of sites that race, with a byte that both touch.
	OnRace func(x, y *Access, at traces.Addr)
	// SeesLoads says that a rank's own loads are accesses, so that none can poll unseen.
	SeesLoads bool
	// Exact asks that every access whose outcome depends on the schedule be marked Unsure.
	// It is cleared once that cannot be done.
	Exact bool

	Unproven int64 // conflicts that the trace neither orders nor shows to be unordered
	GaveUp   bool

	log     []*Access // in an order that causality allows
	carried int       // how many at its front are from earlier epochs
	signals []Signal
	raced   map[[2]uint64]bool
}

// Add logs an access. Its completion may be filled in later.
func (e *Engine) Add(x *Access) {
	e.log = append(e.log, x)
	if len(e.log) > maxLog {
		e.log, e.carried, e.GaveUp, e.Exact = nil, 0, true, false
	}
}

// Epoch returns the accesses that began in this epoch.
func (e *Engine) Epoch() []*Access { return e.log[e.carried:] }

// Doubt gives up on the order of the logged accesses.
func (e *Engine) Doubt() {
	e.Exact = false
	for _, x := range e.log {
		x.Issued = x.Issued.Doubted()
	}
}

// EndEpoch keeps only the accesses that are still incomplete.
func (e *Engine) EndEpoch() {
	e.log = slices.DeleteFunc(e.log, func(x *Access) bool { return x.Done != Never })
	if extra := len(e.log) - maxCarried; extra > 0 {
		e.log, e.Exact = slices.Delete(e.log, 0, extra), false
	}
	for _, x := range e.log {
		x.carried = true
	}
	e.carried, e.signals = len(e.log), e.signals[:0]
}

// Compare sweeps each rank's memory upward, comparing the accesses whose ranges meet.
func (e *Engine) Compare() {
	if len(e.Epoch()) == 0 {
		return
	}
	sorted := slices.Clone(e.log)
	slices.SortStableFunc(sorted, func(x, y *Access) int {
		return cmp.Or(cmp.Compare(x.Target, y.Target), cmp.Compare(x.Low, y.Low))
	})
	// Accumulates pile up on the same bytes, and need comparing only if their types differ or their values matter.
	commutes := [Atomic + 1]bool{Read: true, Atomic: true, Accumulate: !e.Exact && accumulatesAgree(sorted)}
	var open [Atomic + 1][]*Access
	effort := 0
	for _, y := range sorted {
		for kind := range Atomic + 1 {
			if kind == y.Kind && commutes[kind] {
				continue
			}
			effort += len(open[kind])
			open[kind] = slices.DeleteFunc(open[kind], func(x *Access) bool { return x.Target != y.Target || x.High <= y.Low })
			for _, x := range open[kind] {
				if effort > maxEffort {
					e.GaveUp, e.Exact = true, false
					return
				}
				matters := (e.Exact || x.Rank != y.Rank && Conflict(x, y)) && (!x.carried || !y.carried)
				if matters && !x.precedes(y) && !y.precedes(x) {
					effort += e.judgeUnordered(x, y)
				}
			}
		}
		open[y.Kind] = append(open[y.Kind], y)
	}
}

func accumulatesAgree(all []*Access) bool {
	first := slices.IndexFunc(all, func(x *Access) bool { return x.Kind == Accumulate })
	return !slices.ContainsFunc(all, func(x *Access) bool {
		return x.Kind == Accumulate && x.Element != all[first].Element
	})
}

// judgeUnordered takes two accesses that the clocks do not order, and returns the effort that it took.
func (e *Engine) judgeUnordered(x, y *Access) (effort int) {
	at, overlaps := x.Overlap(y)
	if !overlaps {
		return 8
	}
	MarkUnordered(x, y)
	e.Exact = e.Exact && !x.carried && !y.carried
	sites := [2]uint64{min(x.Site, y.Site), max(x.Site, y.Site)}
	switch {
	case x.Rank == y.Rank || !Conflict(x, y) || e.raced[sites]:
	case slices.ContainsFunc(x.Held, func(m Word) bool { return slices.Contains(y.Held, m) }):
	case x.Issued.Doubtful || y.Issued.Doubtful || e.mayPrecede(x, y, &effort) || e.mayPrecede(y, x, &effort):
		e.Unproven++
	default:
		if e.raced == nil {
			e.raced = map[[2]uint64]bool{}
		}
		e.raced[sites], e.Exact = true, false
		e.OnRace(x, y, at)
	}
	return effort + 8
}
