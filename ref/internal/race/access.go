package race

import (
	"math"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// Kind is what an access does to its bytes.
type Kind uint8

// The kinds.
const (
	Read Kind = iota
	Write
	Accumulate // atomic against others of its element type
	Atomic     // a read-modify-write or the setting of a flag, which others may poll
)

// Never is when an access completes that has not so far.
const Never = math.MaxInt64

// Access is what one side of a call does to one rank's memory.
type Access struct {
	Point                      // the call that starts it
	Site      uint64           // equal for the calls of one place in the program
	Target    traces.WorldRank // whose memory it is
	Footprint datatype.Buffer
	Low, High traces.Addr // the footprint's bounds
	Kind      Kind
	Element   traces.Element
	Issued    *Clock
	Held      []Word // the mutexes that its rank holds
	// These are the calls of its rank from which it is ordered before that rank's own, and before anyone's.
	LocalDone, Done int64
	Unsure          bool // what it reads or leaves depends on the schedule
	Detail          any  // the caller's

	carried bool // over the end of an epoch
}

// Overlap returns a byte that both accesses are certain to touch, if there is one.
func (x *Access) Overlap(y *Access) (traces.Addr, bool) {
	if x.Target != y.Target || x.High <= y.Low || y.High <= x.Low {
		return 0, false
	}
	sharing, at := datatype.Overlap(x.Footprint, y.Footprint)
	if sharing == datatype.Unknown {
		x.Unsure, y.Unsure = true, true
	}
	return traces.Addr(at), sharing == datatype.Overlapping
}

// Conflict reports whether two overlapping accesses need an order.
func Conflict(x, y *Access) bool {
	if x.Kind > y.Kind {
		x, y = y, x
	}
	switch {
	case x.Kind == Write || y.Kind == Write:
		return true
	case y.Kind == Accumulate:
		return x.Kind == Read || x.Element != y.Element
	}
	return false
}

// precedes reports whether x is certain to be complete before y begins.
func (x *Access) precedes(y *Access) bool {
	if x.Rank == y.Rank {
		return x.LocalDone <= y.Index && x.Index < y.Index
	}
	return y.Issued.Has(Point{x.Rank, x.Done})
}

// MarkUnordered marks what depends on the order of two overlapping accesses. Integer accumulates commute.
func MarkUnordered(x, y *Access) {
	integers := x.Element == y.Element && (x.Element == traces.Int || x.Element == traces.Long)
	if x.Kind == Accumulate && y.Kind == Accumulate && integers && (x.Low-y.Low)%traces.Addr(x.Element.Size()) == 0 {
		return
	}
	x.Unsure = x.Unsure || y.Kind != Read
	y.Unsure = y.Unsure || x.Kind != Read
}
