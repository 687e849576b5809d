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

// Signal logs one.
func (e *Engine) Signal(s Signal) { e.signals = append(e.signals, s) }

// mayPrecede reports whether news of x's completion could have reached y, with
// every acquire taking from every release that is not known to come after it.
func (e *Engine) mayPrecede(x, y *Access, effort *int) bool {
	informed := []Point{{x.Rank, x.Done}} // for each rank, its first call that may have heard
	knows := func(k *Clock) bool { return slices.ContainsFunc(informed, k.Has) }
	released, passed := map[Word][]*Clock{}, make([]bool, len(e.signals))
	for news := true; news; {
		news = false
		inform := func(p Point) {
			if !slices.ContainsFunc(informed, func(i Point) bool { return i.Rank == p.Rank && i.Index <= p.Index }) {
				informed, news = append(slices.DeleteFunc(informed, func(i Point) bool { return i.Rank == p.Rank }), p), true
			}
		}
		*effort += len(e.signals) * len(informed)
		for i := range e.signals {
			s := &e.signals[i]
			if s.Clock.Has(y.Point) {
				continue
			}
			follows := s.Rank == x.Rank && s.Word.Owner == x.Target && s.Index > x.Index && s.Index >= x.LocalDone
			if s.Releases && !passed[i] && (follows || knows(s.Clock)) {
				released[s.Word], passed[i], news = append(released[s.Word], s.Clock), true, true
				if owner := s.Word.Owner; !e.SeesLoads && !s.Word.IsMutex && owner != s.Rank {
					inform(Point{owner, s.Clock.calls[owner]}) // it may spin on its own memory
				}
			}
			if s.Acquires && slices.ContainsFunc(released[s.Word], func(k *Clock) bool { return !k.Has(s.Point) }) {
				inform(s.Point)
			}
		}
		if knows(y.Issued) {
			return true
		}
	}
	return false
}
