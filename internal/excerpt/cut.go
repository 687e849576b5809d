package excerpt

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rndv-project/rndv/traces"
)

// Range is the ranks from First to Last, and the calls that overlap the times from From to To.
type Range struct {
	First, Last traces.WorldRank
	From, To    traces.Time
	// WithPeers keeps the ranks that those exchange messages with too, so that each message has both its ends.
	WithPeers bool
}

// ParseRange reads the flags --ranks and --time, either of which may be empty.
func ParseRange(ranks, times string) (Range, error) {
	first, last, isRange := strings.Cut(ranks, "-")
	if !isRange {
		last = first
	}
	low, lowErr := strconv.ParseInt(cmp.Or(first, "0"), 10, 32)
	high, highErr := strconv.ParseInt(cmp.Or(last, strconv.Itoa(math.MaxInt32)), 10, 32)
	if lowErr != nil || highErr != nil || low > high {
		return Range{}, fmt.Errorf("--ranks is %q, not a rank or a range such as 8-15", ranks)
	}
	start, end, isRange := strings.Cut(cmp.Or(times, "-"), "-")
	from, fromErr := time.ParseDuration(cmp.Or(start, "0"))
	to, toErr := time.ParseDuration(cmp.Or(end, time.Duration(math.MaxInt64).String()))
	if !isRange || fromErr != nil || toErr != nil || from > to {
		return Range{}, fmt.Errorf("--time is %q, not a range such as 1.5s-2s", times)
	}
	return Range{First: traces.WorldRank(low), Last: traces.WorldRank(high),
		From: traces.Time(from), To: traces.Time(to)}, nil
}

// Cut writes a part of a trace. The ranks keep their numbers; those outside the range have no calls.
func Cut(t *traces.Trace, part Range, out io.Writer) error {
	a := newAligner(t, slices.Repeat([]*Past{{}}, t.Ranks))
	for id := range t.Comms {
		a.begins[traces.CommID(id)] = 0
	}
	chosen := a.choose(part)
	outside := func() bool { return !chosen[a.rank] }
	before := func(e *traces.Event) bool { return outside() || (e.Start+e.Duration < part.From && !e.Pending) }
	pasts, kept := make([]*Past, t.Ranks), false
	for cursor := range a.eachRank {
		e := cursor.Next()
		for ; e != nil && before(e); e = cursor.Next() {
			a.hide(e) // only to count it
		}
		pasts[a.rank], kept = a.counts, kept || (e != nil && e.Start <= part.To)
	}
	if !kept {
		return errors.New("no call lies in the range")
	}
	header := t.Header
	header.Live, header.Stop, header.Lacks = true, nil, slices.Clone(t.Lacks)
	for _, gap := range []traces.Gap{traces.LacksBeginning, traces.LacksCalls} {
		if !header.Lacking(gap) {
			header.Lacks = append(header.Lacks, gap)
		}
	}
	a.pasts = pasts
	for _, p := range pasts {
		for id, count := range p.Collectives {
			a.begins[id] = max(a.begins[id], count)
		}
	}
	reached := make([]bool, t.Ranks)
	return a.write(header, out, func(e *traces.Event) bool {
		reached[a.rank] = reached[a.rank] || !before(e)
		// A persistent request says what its later starts do.
		return !outside() && e.Start <= part.To && (reached[a.rank] || e.Call.Persistent() && !e.Call.Collective())
	})
}

func (a *aligner) choose(part Range) []bool {
	chosen := make([]bool, a.trace.Ranks)
	inside := func(rank traces.WorldRank) bool { return rank >= part.First && rank <= part.Last }
	for cursor := range a.eachRank {
		chosen[a.rank] = chosen[a.rank] || inside(a.rank)
		if !part.WithPeers {
			continue
		}
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			if !e.Call.Sends() || e.Comm < 0 {
				continue
			}
			if to, _, exists := a.otherEnd(a.rank, Channel{Comm: e.Comm, Peer: e.Send.Peer}); exists && (inside(a.rank) || inside(to)) {
				chosen[a.rank], chosen[to] = true, true
			}
		}
	}
	return chosen
}
