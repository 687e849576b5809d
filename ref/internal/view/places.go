package view

import (
	"math"
	"sort"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/traces"
)

// next returns a rank's nearest call in a direction that the filter lets through, or nil.
func (t *timeline) next(at program.Point, by int, w Window) *program.Point {
	t.setFilter(w.Filter)
	if by = max(-1, min(by, 1)); by != 0 {
		for at.Index += int32(by); t.has(at); at.Index += int32(by) {
			if t.admits(t.At(at)) {
				return &at
			}
		}
	}
	return nil
}

// extent returns the span that holds some calls, or nil if this run has none of them.
func (t *timeline) extent(calls []program.Point) (all *Span) {
	for _, at := range calls {
		if !t.has(at) {
			continue
		}
		if span := t.spanOf(t.At(at)); all == nil {
			all = &span
		} else {
			all.From, all.To = min(all.From, span.From), max(all.To, span.To)
		}
	}
	return all
}

// samePlace returns the span in which the first rank of a window makes, in this run, the calls that it makes there in another.
func (t *timeline) samePlace(w Window, other *timeline) *Span {
	for _, rank := range w.Ranks {
		if at := (program.Point{Rank: rank}); t.has(at) && other.has(at) {
			n := min(len(t.Calls[rank]), len(other.Calls[rank]))
			from, to := other.edges(rank, n), t.edges(rank, n)
			return &Span{carry(w.From, from, to, 2*n+2), carry(w.To, from, to, 2*n+2)}
		}
	}
	return nil
}

// edges returns, by number, the start of the run, the start and end of each of a rank's first n calls, and the end of the run.
func (t *timeline) edges(rank traces.WorldRank, n int) func(int) float64 {
	return func(i int) float64 {
		switch {
		case i == 0:
			return 0
		case i > 2*n:
			return float64(max(t.span.To, t.spanOf(&t.Calls[rank][n-1]).To))
		case i%2 == 1:
			return float64(t.spanOf(&t.Calls[rank][i/2]).From)
		}
		return float64(t.spanOf(&t.Calls[rank][i/2-1]).To)
	}
}

// carry moves a moment that lies between two of n edges to the same share of the way between their counterparts.
func carry(moment float64, from, to func(int) float64, n int) traces.Time {
	i := max(1, sort.Search(n-1, func(i int) bool { return from(i) > moment }))
	share := max(0, min(1, (moment-from(i-1))/max(from(i)-from(i-1), 1)))
	return traces.Time(math.Round(to(i-1) + float64(share*(to(i)-to(i-1)))))
}
