package sim

import (
	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// A comm is a communicator, shared by its members.
type comm struct {
	*comms.Comm
	all    group    // an inter-communicator's two groups, one after the other
	groups [2]group // the peers of each group
	states []memberState
	// unfreed counts the members that still hold it, and busy its receives
	// and messages under way. When both are zero its contexts are reused.
	unfreed, busy int
	withContext   []*rank // the members that have given it one

	pairings map[stream]pairing
	paired   int32
}

type memberState struct {
	context     uint32 // what the member receives on, plus one; 0 until first use
	collectives uint32
}

// A group is a run of a communicator's members, as a transport.Group.
type group struct {
	comm *comms.Comm
	mpi.Span
}

func (g *group) holds(rank traces.CommRank) bool { return rank >= 0 && int(rank) < g.Len() }

// WorldRank implements transport.Group.
func (g *group) WorldRank(rank match.CommRank) transport.WorldRank {
	return transport.WorldRank(g.comm.Members[g.First+int32(rank)])
}

// CommRank implements transport.Group.
func (g *group) CommRank(rank transport.WorldRank) match.CommRank {
	index, isMember := g.comm.Index(traces.WorldRank(rank))
	if !isMember {
		return -1
	}
	return match.CommRank(index - g.First)
}

func newComm(members *comms.Comm) *comm {
	size := len(members.Members)
	c := &comm{Comm: members, all: group{members, mpi.Span{End: int32(size)}}, states: make([]memberState, size), unfreed: size}
	c.groups = [2]group{{members, members.At(0).Peers}, {members, members.At(0).Local}}
	return c
}

// A view is a communicator as one member sees it.
type view struct {
	comm  *comm
	peers *group
	index int32
	rank  match.CommRank // in its own group
}

// view returns the rank's view of a communicator, if it is a member.
func (r *rank) view(id traces.CommID) (view, bool) {
	c := r.comm(id)
	if c == nil {
		return view{}, false
	}
	index, isMember := c.Index(traces.WorldRank(r.Rank))
	place, peers := c.At(index), &c.groups[0]
	if place.Peers != peers.Span {
		peers = &c.groups[1]
	}
	return view{c, peers, index, match.CommRank(place.Rank())}, isMember
}

func (r *rank) comm(id traces.CommID) *comm {
	if id < 0 {
		return nil
	}
	slot := &r.machine.comms[id]
	if id == traces.Self {
		slot = &r.self
	}
	if *slot == nil {
		*slot = newComm(r.machine.directory.Comm(traces.WorldRank(r.Rank), id))
	}
	return *slot
}

// contexts hands out one rank's context numbers. Portals has only 12 bits for
// them, so each receiver numbers its own communicators, and reuses the numbers.
type contexts struct {
	next  uint32
	spare []uint32
}

// context returns the context on which the member with an index receives.
func (m *machine) context(c *comm, index int32) uint32 {
	s := &c.states[index]
	if s.context != 0 {
		return s.context - 1
	}
	r := &m.ranks[c.Members[index]]
	c.withContext = append(c.withContext, r)
	if n := len(r.contexts.spare); n > 0 {
		s.context, r.contexts.spare = r.contexts.spare[n-1], r.contexts.spare[:n-1]
		return s.context - 1
	}
	r.contexts.next++
	s.context = r.contexts.next
	if s.context > m.profile.contexts {
		m.refuse("rank %d uses over %d communicators at once, which is all that the %s profile can tell apart",
			r.Rank, m.profile.contexts, m.profile.name)
	}
	return s.context - 1
}

func (r *rank) freeComm(id traces.CommID) {
	if v, ok := r.view(id); ok {
		v.comm.unfreed--
		v.comm.quieten(0)
	}
}

// quieten notes that n receives or messages have ended.
func (c *comm) quieten(n int) {
	c.busy -= n
	if c.busy > 0 || c.unfreed > 0 {
		return
	}
	for _, r := range c.withContext {
		s := &c.states[c.all.CommRank(r.Rank)]
		r.contexts.spare, s.context = append(r.contexts.spare, s.context), 0
	}
	c.withContext = nil
}
