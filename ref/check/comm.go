package check

import (
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// comm is the checker's state of one communicator.
type comm struct {
	id traces.CommID
	// ranks lists the members, and after the first `local` those of an inter-communicator's other side.
	ranks      []traces.WorldRank
	local      int
	seats      map[traces.WorldRank]int32 // nil where each rank's seat is its own number
	members    []*member
	overtaking bool

	rounds        map[int64]*round // collectives that some member has entered and another has not
	latest, spare *round
	// broken says that the members' collectives are out of step, so that later ones cannot be paired.
	broken bool
	node   *node // in the wait-for graph: any member
}

// member is one rank's seat in a communicator.
type member struct {
	comm *comm
	rank *rank
	seat int32           // its place in comm.ranks
	me   traces.CommRank // its rank in its own group
	// peers are the ranks that its calls name, the first of which has seat firstPeer.
	peers       []traces.WorldRank
	firstPeer   int32
	collectives int64
	idle        idleCalls
	mailbox
}

type groupKey struct {
	first *traces.WorldRank
	size  int
}

func (m *member) isPeer(r traces.CommRank) bool  { return uint(r) < uint(len(m.peers)) }
func (m *member) seatOf(r traces.CommRank) int32 { return m.firstPeer + int32(r) }
func (k *comm) inter() bool                      { return k.local < len(k.ranks) }

// member returns r's seat in a communicator, or nil if it has none.
func (c *checker) member(r *rank, id traces.CommID) *member {
	if r.recent != nil && r.recent.comm.id == id {
		return r.recent
	}
	if id < 0 {
		return nil
	}
	k, seat := c.comm(r, id), int32(r.id)
	if k.seats != nil {
		var ok bool
		if seat, ok = k.seats[r.id]; !ok {
			return nil
		}
	}
	r.recent = c.seated(k, seat)
	return r.recent
}

func (c *checker) seated(k *comm, seat int32) *member {
	if m := k.members[seat]; m != nil {
		return m
	}
	m := &member{comm: k, rank: c.rank(k.ranks[seat]), seat: seat, me: traces.CommRank(seat), peers: k.ranks[:k.local]}
	if int(seat) >= k.local {
		m.me -= traces.CommRank(k.local)
	} else if k.inter() {
		m.peers, m.firstPeer = k.ranks[k.local:], int32(k.local)
	}
	k.members[seat] = m
	if k.overtaking || m.rank.concurrent {
		c.loosen(m, envelope{traces.AnySource, traces.AnyTag})
	}
	return m
}

func (c *checker) comm(r *rank, id traces.CommID) *comm {
	slot, def := &c.comms[id], &c.trace.Comms[id]
	if id == traces.Self {
		slot = &r.self
	}
	if *slot != nil {
		return *slot
	}
	k := &comm{id: id, ranks: def.Group, local: len(def.Group), overtaking: def.Overtaking}
	if id == traces.Self {
		k.ranks, k.local = []traces.WorldRank{r.id}, 1
	} else if len(def.Remote) > 0 {
		k.ranks = slices.Concat(def.Group, def.Remote)
	}
	if id != traces.World {
		k.seats = c.seatsOf(k.ranks)
	}
	k.broken = c.trace.Lacking(traces.LacksCollectives) || c.trace.Lacking(traces.LacksCalls)
	k.members = make([]*member, len(k.ranks))
	c.undecided.overtaking = c.undecided.overtaking || k.overtaking
	*slot = k
	return k
}

// seatsOf indexes a group. Duplicates of a communicator share their group, and so its index.
func (c *checker) seatsOf(group []traces.WorldRank) map[traces.WorldRank]int32 {
	if len(group) == 0 {
		return map[traces.WorldRank]int32{}
	}
	key := groupKey{&group[0], len(group)}
	seats := c.groups[key]
	if seats == nil {
		seats = make(map[traces.WorldRank]int32, len(group))
		for seat, rank := range group {
			seats[rank] = int32(seat)
		}
		if c.groups == nil {
			c.groups = map[groupKey]map[traces.WorldRank]int32{}
		}
		c.groups[key] = seats
	}
	return seats
}

// eachMember visits every seat that has been used, in a fixed order.
func (c *checker) eachMember(visit func(*member)) {
	comms := slices.Clone(c.comms)
	for r := range c.eachRank {
		if r.self != nil {
			comms = append(comms, r.self)
		}
	}
	for _, k := range comms {
		if k == nil {
			continue
		}
		for _, m := range k.members {
			if m != nil {
				visit(m)
			}
		}
	}
}
