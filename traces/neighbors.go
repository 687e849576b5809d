package traces

import (
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
)

// Neighborhood is a rank's neighbors in a topology, in the order of a call's blocks (8.6). Any may be ProcNull.
type Neighborhood struct {
	Sources, Destinations []CommRank
	// Cartesian says that the blocks come in pairs, for the two directions of a dimension.
	Cartesian bool
}

// Equal reports whether two neighborhoods, either of which may be nil, are the same.
func (n *Neighborhood) Equal(other *Neighborhood) bool {
	if n == nil || other == nil {
		return n == other
	}
	return slices.Equal(n.Sources, other.Sources) && slices.Equal(n.Destinations, other.Destinations) &&
		n.Cartesian == other.Cartesian
}

func (n *Neighborhood) clone() *Neighborhood {
	if n == nil {
		return nil
	}
	return &Neighborhood{slices.Clone(n.Sources), slices.Clone(n.Destinations), n.Cartesian}
}

func (c Call) takesNeighbors() bool {
	return mpi.Of(c).Flow == mpi.Neighbors || c == DistGraphCreateAdjacent
}

func (c *encoder) neighbors(n *Neighborhood) {
	c.shape = append(appendInts(appendInts(c.shape, n.Sources), n.Destinations), byte(bit(n.Cartesian, 1)))
}

// neighborStore is what a decoder reuses from one neighborhood to the next.
type neighborStore struct {
	Neighborhood
	ranks []CommRank
}

func (d *decoder) readNeighbors(e *Event) {
	if d.neighbors == nil {
		d.neighbors = new(neighborStore)
	}
	n := d.neighbors
	n.ranks = n.ranks[:0]
	n.Sources = scanInts(&d.shape, &n.ranks)
	n.Destinations = scanInts(&d.shape, &n.ranks)
	n.Cartesian = d.shape.byte() != 0
	e.Neighbors = &n.Neighborhood
	d.require(e.Call.takesNeighbors())
}

// readNeighbors takes the destinations to be the sources, unless they are given.
func readNeighbors(o *object) *Neighborhood {
	if !o.has("sources") && !o.has("destinations") {
		return nil
	}
	return &Neighborhood{
		each(o.get("sources"), readRank), each(o.get("destinations", "sources"), readRank), o.get("cartesian").bool(false),
	}
}

func writeNeighbors(l *line, n *Neighborhood) {
	sources := listOf(n.Sources, rankJSON)
	l.raw("sources", sources)
	l.unless("destinations", listOf(n.Destinations, rankJSON), sources)
	l.flag("cartesian", n.Cartesian)
}
