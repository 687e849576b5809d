package check

import (
	"slices"

	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// comm is the checker's state of one communicator.
type comm struct {
	*comms.Comm
	id         traces.CommID
	members    []*member // by index
	overtaking bool

	rounds        map[int64]*round // collectives that some member has entered and another has not
	latest, spare *round
	// broken says that the members' collectives are out of step, so that later ones cannot be paired.
	broken    bool
	freedBy   int // how many members
	forgotten bool
	node      *node // in the wait-for graph: any member

	lanes               map[int64]*comm
	isLane, partitioned bool
	window              *window
	file                *file
}

// member is one process in one communicator.
type member struct {
	mpi.Place
	comm        *comm
	rank        *rank
	me          traces.CommRank // its rank in its own group
	peers       []traces.WorldRank
	collectives int64
	hasFreed    bool
	idle        idleCalls
	mailbox

	buffer   *attachedBuffer  // its own for buffered sends
	opened   map[stream]int64 // how many partitioned requests it has made
	window   *windowPart
	lockedBy lockers
	file     *filePart
}

func (m *member) isPeer(r traces.CommRank) bool { return uint(r) < uint(len(m.peers)) }

// peer returns the member that m names by a rank.
func (c *checker) peer(m *member, r traces.CommRank) *member {
	return c.memberAt(m.comm, m.Peers.First+int32(r))
}

// member returns r as a member of a communicator, or nil if it is none.
func (c *checker) member(r *rank, id traces.CommID) *member {
	if r.recent != nil && r.recent.comm.id == id && !r.recent.comm.forgotten {
		return r.recent
	}
	if id < 0 {
		return nil
	}
	k := c.comm(r, id)
	index, isMember := k.Index(r.id)
	if !isMember {
		return nil
	}
	r.recent = c.memberAt(k, index)
	return r.recent
}

func (c *checker) memberAt(k *comm, index int32) *member {
	if m := k.members[index]; m != nil {
		return m
	}
	place := k.At(index)
	m := &member{Place: place, comm: k, rank: c.rank(k.Members[index]),
		me: traces.CommRank(place.Rank()), peers: k.Ranks(place.Peers)}
	k.members[index] = m
	if k.overtaking || m.rank.concurrent {
		c.stopPairing(m, envelope{traces.AnySource, traces.AnyTag})
	}
	return m
}

func (c *checker) comm(r *rank, id traces.CommID) *comm {
	slot := &c.comms[id]
	if id == traces.Self {
		slot = &r.self
	}
	if *slot != nil {
		return *slot
	}
	k := &comm{Comm: c.names.Comms.Comm(r.id, id), id: id, overtaking: c.trace.Comms[id].Overtaking}
	k.broken = c.trace.Lacking(traces.LacksCollectives) || c.trace.Lacking(traces.LacksCalls)
	k.members = make([]*member, len(k.Members))
	c.undecided.overtaking = c.undecided.overtaking || k.overtaking
	*slot = k
	return k
}

// freeComm forgets a communicator that every member has freed, unless something on it is still to be judged.
func (c *checker) freeComm(r *rank, id traces.CommID) {
	r.release(handle{aCommunicator, int64(id)})
	if id <= traces.Self || c.trace.Comms[id].Overtaking || r.concurrent {
		return
	}
	m := c.member(r, id)
	if m == nil || m.hasFreed {
		return
	}
	k := m.comm
	m.hasFreed, k.freedBy = true, k.freedBy+1
	if k.freedBy == len(k.members) && len(k.rounds)+len(k.lanes) == 0 && !k.broken && k.window == nil && k.file == nil &&
		!slices.ContainsFunc(k.members, (*member).isInUse) {
		k.forgotten, c.comms[id] = true, nil
	}
}

func (m *member) isInUse() bool {
	for ch := range m.eachChannel {
		if ch.head != nil {
			return true
		}
	}
	return m.doubts != nil || m.buffer != nil || len(m.probes)+len(m.pools)+len(m.idle)+len(m.opened) > 0
}

// lane returns m as a member of a duplicate of its communicator, which the program never sees.
func (c *checker) lane(m *member, number int64) *member {
	k := m.comm
	if k.lanes[number] == nil {
		if k.lanes == nil {
			k.lanes = map[int64]*comm{}
		}
		k.lanes[number] = &comm{Comm: k.Comm, id: k.id, members: make([]*member, len(k.members)),
			broken: k.broken, isLane: true, partitioned: number < 0}
		c.comms = append(c.comms, k.lanes[number])
	}
	return c.memberAt(k.lanes[number], m.Index)
}

// eachMember visits every member that has been used, in a fixed order.
func (c *checker) eachMember(visit func(*member)) {
	all := slices.Clone(c.comms)
	for r := range c.eachRank {
		if r.self != nil {
			all = append(all, r.self)
		}
	}
	for _, k := range all {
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

// judgeGroupRanks holds the list of MPI_Group_incl or MPI_Group_excl to 7.3.2. Libraries check only its upper bound.
func (c *checker) judgeGroupRanks(r *rank, e *traces.Event) {
	if e.Extra == nil {
		return
	}
	ranks := slices.Sorted(slices.Values(e.Extra.List))
	for i, listed := range ranks {
		if listed < 0 || i > 0 && listed == ranks[i-1] {
			c.invalid(r.here(), "the ranks of a group must be valid and distinct, and %d is not", listed)
			return
		}
	}
}
