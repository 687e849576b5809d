package race

import (
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// Word is a mutex, or a place that ranks may signal through.
type Word struct {
	Owner   traces.WorldRank
	At      traces.Addr
	IsMutex bool
	// Generation tells apart mutexes that have had the same number.
	Generation int64
}

// Signal is a call that may pass order from its rank to a word, or from a word to its rank.
type Signal struct {
	Point
	Word               Word
	Clock              *Clock
	Releases, Acquires bool
}

// burst is some signals of one rank through one word, taken at their most telling:
// as early as the first, as late as the last, and knowing all that the last does.
type burst struct {
	Signal
	last      Point
	lastClock *Clock
}

type signals struct {
	list   []burst
	latest map[Signal]int // by rank, word and direction
}

// maxBursts is how many an epoch has before a rank's signals are merged even across what it learns between them.
const maxBursts = 1 << 12

func (all *signals) clear() {
	if len(all.list) > 0 {
		*all = signals{}
	}
}

// Signal logs one.
func (e *Engine) Signal(s Signal) {
	all, key := &e.signals, Signal{Point{Rank: s.Rank}, s.Word, nil, s.Releases, s.Acquires}
	if s.Clock == nil || !s.Releases && !s.Acquires {
		return
	}
	if i, seen := all.latest[key]; seen && len(all.list) >= maxBursts {
		all.list[i].last, all.list[i].lastClock = s.Point, s.Clock
		return
	}
	if all.latest == nil {
		all.latest = map[Signal]int{}
	}
	all.latest[key], all.list = len(all.list), append(all.list, burst{s, s.Point, s.Clock})
}

// news is how far word of an access's completion may have spread.
type news struct {
	informed []Point // for each rank, its first call that may have heard
	released map[Word][]*Clock
	grew     bool
}

func (n *news) reaches(k *Clock) bool { return slices.ContainsFunc(n.informed, k.Has) }

func (n *news) inform(p Point) {
	i := slices.IndexFunc(n.informed, func(known Point) bool { return known.Rank == p.Rank })
	switch {
	case i < 0:
		n.informed, n.grew = append(n.informed, p), true
	case p.Index < n.informed[i].Index:
		n.informed[i], n.grew = p, true
	}
}

func (n *news) hasReached(rank traces.WorldRank) bool {
	return slices.ContainsFunc(n.informed, func(p Point) bool { return p.Rank == rank && p.Index != Never })
}

// mayPrecede reports whether news of x's completion could have reached y, with
// every acquire taking from every release that is not known to come after it.
func (e *Engine) mayPrecede(x, y *Access) bool {
	n := news{informed: []Point{*x.Done}, released: map[Word][]*Clock{}, grew: true}
	if y.Direct && x.Done.Rank == y.Rank {
		n.informed[0].Index = Never // the call that y comes before, or a later one
	}
	passed := make([]bool, len(e.signals.list))
	for n.grew && e.effort <= maxEffort {
		n.grew = false
		e.effort += len(e.signals.list) * len(n.informed)
		for i := range e.signals.list {
			s := &e.signals.list[i]
			if s.Clock.Has(y.Point) {
				continue
			}
			owner := s.Word.Owner
			isUnseen := !e.SeesLoads && !s.Word.IsMutex && owner != s.Rank // what the owner does to the word
			follows := s.Rank == x.Rank && owner == x.Target && s.last.Index > x.Index && s.last.Index >= x.LocalDone.Index
			if s.Releases && !passed[i] && (follows || n.reaches(s.lastClock)) {
				n.released[s.Word], passed[i], n.grew = append(n.released[s.Word], s.Clock), true, true
				if isUnseen {
					n.inform(Point{owner, s.Clock.calls[owner]}) // it may spin on its own memory
				}
			}
			isEarlier := func(release *Clock) bool { return !release.Has(s.last) }
			if s.Acquires && (slices.ContainsFunc(n.released[s.Word], isEarlier) || isUnseen && n.hasReached(owner)) {
				n.inform(s.Point)
			}
		}
		if n.reaches(y.Issued) {
			return true
		}
	}
	return n.grew
}
