// Package comms finds a process's place in the communicators of a trace.
package comms

import (
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// Comm is a communicator's membership.
type Comm struct {
	// Members lists its group, and then an inter-communicator's other group. An index is into this.
	Members []traces.WorldRank
	first   int32   // the size of the first group
	indexes *lookup // nil where each process's index is its world rank
}

// lookup is filled on first use.
type lookup map[traces.WorldRank]int32

// Inter reports whether it is an inter-communicator.
func (c *Comm) Inter() bool { return int(c.first) < len(c.Members) }

// Index returns a process's index, if it is a member.
func (c *Comm) Index(rank traces.WorldRank) (index int32, isMember bool) {
	if c.indexes == nil {
		return int32(rank), true
	}
	if *c.indexes == nil {
		*c.indexes = make(lookup, len(c.Members))
		for i, member := range c.Members {
			(*c.indexes)[member] = int32(i)
		}
	}
	index, isMember = (*c.indexes)[rank]
	return index, isMember
}

// At returns the place of the member with an index.
func (c *Comm) At(index int32) mpi.Place {
	one, other := mpi.Span{End: c.first}, mpi.Span{First: c.first, End: int32(len(c.Members))}
	switch {
	case !c.Inter():
		other = one
	case index >= c.first:
		one, other = other, one
	}
	return mpi.Place{Index: index, Local: one, Peers: other}
}

// Ranks returns the processes of a span.
func (c *Comm) Ranks(s mpi.Span) []traces.WorldRank { return c.Members[s.First:s.End] }

// Directory holds the communicators of one trace.
type Directory struct {
	tables *traces.Tables
	comms  []*Comm
	selves map[traces.WorldRank]*Comm
	// Duplicates of a communicator share their group, and so its membership.
	shared map[groupKey]*Comm
}

type groupKey struct {
	first *traces.WorldRank
	size  int
}

// New returns the directory of a trace's tables.
func New(tables *traces.Tables) *Directory {
	return &Directory{tables, make([]*Comm, len(tables.Comms)), map[traces.WorldRank]*Comm{}, map[groupKey]*Comm{}}
}

// Comm returns the communicator that a process means by id, or nil if that is null or unknown.
func (d *Directory) Comm(rank traces.WorldRank, id traces.CommID) *Comm {
	switch {
	case id < 0:
		return nil
	case id == traces.Self:
		if d.selves[rank] == nil {
			d.selves[rank] = &Comm{[]traces.WorldRank{rank}, 1, new(lookup)}
		}
		return d.selves[rank]
	case d.comms[id] == nil:
		d.comms[id] = d.build(id)
	}
	return d.comms[id]
}

func (d *Directory) build(id traces.CommID) *Comm {
	def := &d.tables.Comms[id]
	c := &Comm{Members: def.Group, first: int32(len(def.Group)), indexes: new(lookup)}
	switch {
	case id == traces.World:
		c.indexes = nil
	case len(def.Remote) > 0:
		c.Members = slices.Concat(def.Group, def.Remote)
	case len(def.Group) > 0:
		key := groupKey{&def.Group[0], len(def.Group)}
		if d.shared[key] == nil {
			d.shared[key] = c
		}
		return d.shared[key]
	}
	return c
}

// Peers returns the processes that a rank's calls on a communicator can name.
func (d *Directory) Peers(rank traces.WorldRank, id traces.CommID) []traces.WorldRank {
	switch c := d.Comm(rank, id); {
	case c == nil:
		return nil
	case c.Inter():
		index, _ := c.Index(rank)
		return c.Ranks(c.At(index).Peers)
	default:
		return c.Members
	}
}

// Rank returns a process's rank in its own group, which is how its peers name it. It is -1 for one that is no member.
func (d *Directory) Rank(rank traces.WorldRank, id traces.CommID) traces.CommRank {
	if c := d.Comm(rank, id); c != nil {
		if index, isMember := c.Index(rank); isMember {
			return traces.CommRank(c.At(index).Rank())
		}
	}
	return -1
}

// Root returns the index of the root that a member's call names, or mpi.NoRoot.
func Root(e *traces.Event, me mpi.Place) int32 {
	switch {
	case !e.Call.Rooted() || e.Root == traces.ProcNull:
		return mpi.NoRoot
	case e.Root == traces.RootHere:
		return me.Index
	}
	return me.Peers.First + int32(e.Root)
}
