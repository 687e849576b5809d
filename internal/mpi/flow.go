package mpi

// Flow says whose data reaches whom in a collective. A rank cannot leave the call before those ranks have entered it.
type Flow uint8

// The flows (6.1).
const (
	AllToAll Flow = iota // a barrier too, and a constructor
	RootToAll
	AllToRoot
	Prefix          // from each rank to itself and those above it
	ExclusivePrefix // from each rank to those above it
	Neighbors       // along the edges of the communicator's topology (8.6)
)

// Span is the members of a communicator whose indexes run from First up to End.
type Span struct{ First, End int32 }

// Len returns how many members there are.
func (s Span) Len() int { return int(s.End - s.First) }

// Has reports whether the member with an index is among them.
func (s Span) Has(index int32) bool { return s.First <= index && index < s.End }

// Place is a process's place in a communicator. Indexes count through
// all its members, and so through both groups of an inter-communicator.
type Place struct {
	Index int32
	Local Span // its own group
	Peers Span // whom its calls name: the remote group, if there is one
}

// Rank returns its rank in its own group.
func (p Place) Rank() int32 { return p.Index - p.Local.First }

// Inter reports whether the communicator is an inter-communicator.
func (p Place) Inter() bool { return p.Local != p.Peers }

// NoRoot stands for the root's index where a call names none: it has no root, or passes MPI_PROC_NULL.
const NoRoot = -1

// Significant returns the sides that count on a member, given the index of the root (6.2).
func (c *Call) Significant(me Place, root int32) Side {
	var sides Side
	for _, side := range [...]Side{Send, Recv} {
		if c.On(side)&Buffer != 0 {
			sides |= side
		}
	}
	switch {
	case !c.Takes(Root):
		return sides
	case root == NoRoot:
		return 0
	case sides == Send: // a broadcast
		return sides
	case root != me.Index:
		return Both &^ c.Flow.AtRoot()
	case me.Inter():
		return c.Flow.AtRoot()
	}
	return Both
}

// IsPrefix reports whether the flow is a scan's.
func (f Flow) IsPrefix() bool { return f == Prefix || f == ExclusivePrefix }

// AtRoot returns the side that is significant only at the root, if there is one.
func (f Flow) AtRoot() Side {
	switch f {
	case RootToAll:
		return Send
	case AllToRoot:
		return Recv
	}
	return 0
}

// Sources returns the members whose data reaches one, given the index of the root.
// Those of Neighbors are no span, and the call's event lists them.
func (f Flow) Sources(me Place, root int32) Span {
	switch {
	case f.IsPrefix():
		return Span{me.Local.First, me.Index}
	case f == RootToAll && root != NoRoot:
		return Span{root, root + 1}
	case f == AllToAll || f == AllToRoot && root == me.Index:
		return me.Peers
	}
	return Span{}
}
