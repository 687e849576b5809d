package race

import (
	"math"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/intervals"
	"github.com/rndv-project/rndv/traces"
)

// Kind is what an access does to its bytes.
type Kind uint8

// The kinds.
const (
	Read Kind = iota
	Write
	Accumulate
	Atomic // ARMCI's read-modify-write or setting of a flag, which others may poll
)

// Never is the index of the call that completes an access, until there is one.
const Never = math.MaxInt64

// Incomplete returns the end of accesses that a later call will complete.
func Incomplete(rank traces.WorldRank) *Point { return &Point{rank, Never} }

// Mode is how an access touches its bytes. Whether two conflict depends on nothing else.
type Mode struct {
	// Family is not zero for accesses that are atomic against each other: accumulates of one basic type, say.
	Family int32
	Kind   Kind
	// Operator is not zero for accesses that are atomic only against those with the same operator, or none.
	Operator uint8
	Local    bool // it is a call's own buffer. Its caller compares those with each other
	Direct   bool // it is a load or a store, which is complete before its call begins
}

// Access is what one side of a call does to one rank's memory, or to a file.
type Access struct {
	Point // the call that starts it
	Mode
	Target    traces.WorldRank // whose memory it is; a negative number stands for any other space
	Site      uint64           // equal for the calls of one place in the program
	Footprint datatype.Buffer
	Low, High traces.Addr // the footprint's bounds
	Issued    *Clock
	Held      []Lock
	// These are the calls from which it is ordered before its rank's own accesses, and before anyone's.
	// Accesses that complete together share them.
	LocalDone, Done *Point
	Detail          any // the caller's

	Element traces.Element // of ARMCI's accumulates and atomics
	Vague   bool           // it touches some of its footprint, and which part is not known
	Unsure  bool           // what it reads or leaves depends on the schedule

	held  bool // by the engine
	epoch int32
	place intervals.Interval[*Access]
}

// Lock is a lock that an access is made under.
type Lock struct {
	Word
	Shared bool
}

// Cover sets the footprint, and reports whether it has any byte.
func (x *Access) Cover(footprint datatype.Buffer) bool {
	size, low, high, err := footprint.Type.Span(footprint.Count)
	x.Footprint, x.Low, x.High = footprint, traces.Addr(footprint.Address+low), traces.Addr(footprint.Address+high)
	return err == nil && size > 0 && x.Low < x.High
}

// Overlap returns a byte that both accesses are certain to touch, if there is one.
func (x *Access) Overlap(y *Access) (traces.Addr, bool) {
	sharing, at := x.sharing(y)
	return at, sharing == datatype.Overlapping
}

func (x *Access) sharing(y *Access) (datatype.Sharing, traces.Addr) {
	if x.Target != y.Target || x.High <= y.Low || y.High <= x.Low {
		return datatype.Disjoint, 0
	}
	sharing, at := datatype.Overlap(x.Footprint, y.Footprint)
	if sharing == datatype.Unknown || sharing == datatype.Overlapping && (x.Vague || y.Vague) {
		x.Unsure, y.Unsure, sharing = true, true, datatype.Unknown
	}
	return sharing, traces.Addr(at)
}

// Conflict reports whether two overlapping accesses need an order.
func Conflict(x, y Mode) bool {
	switch {
	case x.Family != 0 && x.Family == y.Family:
		return x.Operator != y.Operator && x.Operator != 0 && y.Operator != 0
	case x.Kind == Atomic || y.Kind == Atomic:
		return x.Kind == Write || y.Kind == Write
	}
	return x.Kind != Read || y.Kind != Read
}

// precedes reports whether x is certain to be complete before y begins.
func (x *Access) precedes(y *Access) bool {
	if x.Rank == y.Rank && x.LocalDone.Index <= y.Index && x.Index < y.Index && x.LocalDone.Rank == x.Rank {
		return true
	}
	return x.Done.Rank != y.Rank && y.Issued.Has(*x.Done) || x.Done.Rank == y.Rank && x.Done.Index < y.Index
}

// keptApart reports whether a lock lets only one of two ranks' accesses go on at a time.
func keptApart(x, y *Access) bool {
	for _, a := range x.Held {
		for _, b := range y.Held {
			if a.Word == b.Word && (!a.Shared || !b.Shared) && x.Rank != y.Rank {
				return true
			}
		}
	}
	return false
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
