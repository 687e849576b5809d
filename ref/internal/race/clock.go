package race

import (
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// Point is one call of one rank.
type Point struct {
	Rank  traces.WorldRank
	Index int64
}

// Clock says how many calls of each rank are known to have started. It is never changed once shared.
type Clock struct {
	// Doubtful says that there may be more order than this, through something that the trace does not show.
	Doubtful bool
	calls    []int64
	// A snapshot shares calls with its rank, and has that rank's own entry here.
	own Point
}

// Clocks returns the first clock of each rank.
func Clocks(ranks int) []Clock {
	all, zero := make([]Clock, ranks), make([]int64, ranks)
	for i := range all {
		all[i] = Clock{calls: zero, own: Point{Rank: traces.WorldRank(i)}}
	}
	return all
}

// At returns what is known to precede its rank's call with an index, that call included.
func (k *Clock) At(index int64) *Clock {
	now := *k
	now.own.Index = index + 1
	return &now
}

// Has reports whether a call is known to have started.
func (k *Clock) Has(p Point) bool {
	return p.Index < k.calls[p.Rank] || p.Rank == k.own.Rank && p.Index < k.own.Index
}

// Join returns a clock that knows all that k and other do.
func (k *Clock) Join(other *Clock) *Clock {
	if k == nil {
		return other
	}
	joined := *k
	joined.calls, joined.Doubtful = slices.Clone(k.calls), k.Doubtful || other.Doubtful
	for rank, calls := range other.calls {
		joined.calls[rank] = max(joined.calls[rank], calls)
	}
	joined.calls[other.own.Rank] = max(joined.calls[other.own.Rank], other.own.Index)
	return &joined
}

// Doubted returns k as a doubtful clock. A nil clock stays nil.
func (k *Clock) Doubted() *Clock {
	if k == nil || k.Doubtful {
		return k
	}
	return &Clock{true, k.calls, k.own}
}
