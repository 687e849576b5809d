package check

import (
	"maps"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// round is one collective call of a communicator: the nth that each member makes on it.
type round struct {
	comm       *comm
	ordinal    int64
	parts      []part // by the members' indexes
	arrived    int
	inDeadlock bool
	first      *part
	rooted     *part // the first that names the root
	clock      *race.Clock
	node       *node // in the wait-for graph: every absent member
}

// part is one member's call.
type part struct {
	call       call
	name       traces.Call // of the collective, where call is a start
	member     *member     // nil until it arrives
	op         *op         // nil once it has been let go
	stall      *stall
	clock      *race.Clock
	root       int32 // the root's index; negative if it does not say
	operator   traces.Op
	send, recv share
	neighborhood
	setting
	sent   digest
	blocks []digest // of a send buffer that has one for each peer
}

// need is whose arrival a rank's part depends on in any library: a member's index, or one of these.
type need int32

const (
	needsNobody need = -1 - iota
	needsEveryone
	needsNeighbors
)

func (c *checker) enterCollective(r *rank, e *traces.Event) { c.enterRound(c.newWholeOp(r), e) }

func (c *checker) enterRound(o *op, e *traces.Event) {
	r := o.owner
	succeeded := !e.Pending && e.Error == traces.Success
	if e.Call.MakesComm() && succeeded {
		c.holdNewComm(r, e)
	}
	m := c.member(r, e.Comm)
	if e.Call.OverNewComm() {
		m = nil
		if succeeded && e.NewComm > traces.Self {
			m = c.member(r, e.NewComm)
		}
	} else {
		c.validComm(o.call, m)
	}
	o.done = true
	if e.Call.Persistent() {
		c.makeCollective(r, e, m)
	}
	if m != nil {
		c.joinRound(o, m, e)
	} else {
		r.doubtClock()
	}
	c.judgeRefusal(r, e)
	if e.Call.Nonblocking() {
		c.bind(r, e, request{op: o})
	} else {
		r.await(o)
	}
}

// makeCollective makes a persistent collective's request. Its starts need no order against other collectives (6.13).
func (c *checker) makeCollective(r *rank, e *traces.Event, m *member) {
	p := &persistent{call: r.withArguments(), collective: new(e.Clone())}
	if m != nil {
		p.lane = c.lane(m, m.collectives)
	}
	c.bind(r, e, request{persistent: p})
}

func (c *checker) startCollective(o *op, p *persistent, sent traces.Payload) {
	o.peer, o.count, o.datatype, o.done = p.call.peer, p.call.count, p.call.datatype, true
	if p.lane == nil {
		o.owner.doubtClock()
		return
	}
	p.collective.Send.Payload = sent
	c.joinRound(o, p.lane, p.collective)
}

// onlyPrepares reports whether a call on a communicator makes a persistent collective, and moves no data.
func (k *comm) onlyPrepares(name traces.Call) bool { return name.Persistent() && !k.isLane }

func (c *checker) joinRound(o *op, m *member, e *traces.Event) {
	k := m.comm
	o.home, o.unpaired = m, true
	sends, receives := significant(e, m)
	// Calls on files fail in the ordinary course of things, and their errors return.
	failed := e.Error != traces.Success && e.Error != traces.ErrTruncate && mpi.Of(e.Call).Object != "file"
	if !c.validCollective(o.call, m, e, sends, receives) || failed {
		c.breakComm(k)
	}
	if k.broken {
		return
	}
	if !k.onlyPrepares(e.Call) {
		c.trackCollective(o, m, e, sends, receives)
	}
	rd := k.round(m.collectives)
	m.collectives++
	p := &rd.parts[m.Index]
	p.call, p.member, p.op, p.stall, p.root, p.operator = o.call, m, o, nil, comms.Root(e, m.Place), e.Op
	p.send.set(&e.Send, sends)
	p.recv.set(&e.Recv, receives)
	p.name, p.setting = e.Call, settingOf(e)
	p.setNeighbors(e.Neighbors)
	p.setDigests(e)
	o.round, o.queued, o.done, o.unpaired, o.needs = rd, true, false, false, c.dataFlow(p)
	rd.arrived++
	if c.causal {
		rd.clock = rd.clock.Join(o.clock)
		p.clock = o.clock
	}
	if !c.sameCollective(rd, p) {
		c.breakComm(k)
	} else if rd.arrived == len(rd.parts) {
		c.closeRound(rd)
	}
}

func (k *comm) round(ordinal int64) *round {
	if k.latest != nil && k.latest.ordinal == ordinal {
		return k.latest
	}
	rd := k.rounds[ordinal]
	if rd == nil {
		rd, k.spare = k.spare, nil
		if rd == nil {
			rd = &round{comm: k, parts: make([]part, len(k.Members))}
		}
		if k.rounds == nil {
			k.rounds = map[int64]*round{}
		}
		rd.ordinal, k.rounds[ordinal] = ordinal, rd
	}
	k.latest = rd
	return rd
}

func (k *comm) openRounds() []*round {
	var list []*round
	for _, ordinal := range slices.Sorted(maps.Keys(k.rounds)) {
		list = append(list, k.rounds[ordinal])
	}
	return list
}

// closeRound ends a round that no further member will enter.
func (c *checker) closeRound(rd *round) {
	if c.rma != nil && c.closesEpoch(rd) {
		c.judgeEpoch()
	}
	if c.objects != nil && c.holdsAll(rd) {
		c.objects.Judge()
		c.objects.EndEpoch()
	}
	agreed := !rd.comm.broken && c.judgeAgreement(rd)
	if lane := rd.comm.lanes[rd.ordinal]; lane != nil && !agreed {
		lane.broken = true
	}
	if agreed && rd.arrived == len(rd.parts) {
		c.expectDeliveries(rd)
	}
	for i := range rd.parts {
		p := &rd.parts[i]
		if p.stall != nil && agreed && rd.arrived == len(rd.parts) {
			c.reportStall(p.stall)
		}
		c.releasePart(rd, p)
	}
	for i := range rd.parts {
		rd.parts[i].member, rd.parts[i].stall = nil, nil
	}
	k := rd.comm
	delete(k.rounds, rd.ordinal)
	*rd = round{comm: k, parts: rd.parts}
	k.spare, k.latest = rd, nil
}

// releasePart lets a rank leave a round, with what it has learnt of the others' progress.
func (c *checker) releasePart(rd *round, p *part) {
	o := p.op
	if o == nil {
		return
	}
	p.op, p.stall, o.round, o.queued = nil, o.stall, nil, false
	o.unpaired = rd.comm.broken || !rd.supplies(o)
	switch {
	case mpi.Of(p.name).Flow == mpi.Neighbors:
		if o.needs == needsNeighbors {
			o.clock = rd.clockOfSources(p)
		}
	case !p.name.Rooted() || (p.root == p.member.Index) == (mpi.Of(p.name).Flow == mpi.AllToRoot):
		o.clock = rd.clock
		if c.rma != nil && o.needs != needsEveryone {
			c.rma.Exact = false // the clock may claim more order than the call gives
		}
		o.unpaired = o.unpaired || rd.arrived < len(rd.parts)
	case o.needs >= 0:
		o.clock = rd.parts[o.needs].clock
	}
	c.complete(o)
	c.recycle(o)
}

// lacks returns what a member's operation still needs of the round.
func (rd *round) lacks(o *op) need {
	switch {
	case rd.arrived == len(rd.parts) || o.needs >= 0 && rd.parts[o.needs].member != nil:
		return needsNobody
	case o.needs == needsNeighbors:
		return rd.absentSource(&rd.parts[o.home.Index])
	}
	return o.needs
}

func (rd *round) supplies(o *op) bool { return rd.lacks(o) == needsNobody }

func (c *checker) breakComm(k *comm) {
	c.outOfStep = c.outOfStep || !k.broken
	k.broken, c.undecided.guessed = true, true
	for _, rd := range k.openRounds() {
		c.closeRound(rd)
	}
}

// significant says which sides of a collective count on this rank.
func significant(e *traces.Event, m *member) (sends, receives bool) {
	row := mpi.Of(e.Call)
	sides := row.Significant(m.Place, comms.Root(e, m.Place))
	// MPI_IN_PLACE stands for a scatter's receive buffer, and for the others' send buffer.
	switch {
	case row.Flow != mpi.RootToAll && e.Send.Place == traces.InPlace:
		sides &^= mpi.Send
	case row.Flow == mpi.RootToAll && e.Recv.Place == traces.InPlace:
		sides &^= mpi.Recv
	}
	return sides&mpi.Send != 0, sides&mpi.Recv != 0
}

// dataFlow names members without whose data the part cannot finish. It may name too few, never too many.
func (c *checker) dataFlow(p *part) need {
	m, row := p.member, mpi.Of(p.name)
	sources := row.Flow.Sources(m.Place, p.root)
	switch {
	case row.Object != "" || m.comm.onlyPrepares(p.name):
		return needsNobody
	case row.Flow == mpi.Neighbors && c.receivesData(p):
		return needsNeighbors
	case sources.Len() == 0 || p.name.Blocking() != traces.Barrier && !c.receivesData(p):
		return needsNobody
	case m.Inter():
		return need(sources.First)
	case sources == m.Peers:
		return needsEveryone
	}
	return need(sources.End - 1)
}

// receivesData reports whether something comes from each of a part's sources. For an empty block it need not wait.
func (c *checker) receivesData(p *part) bool {
	in := p.incoming()
	switch {
	case !in.significant || p.op.owner.event.Error != traces.Success:
		return false
	case mpi.Of(p.name).Scatters():
		return c.shareSize(in, int(p.member.me)) > 0
	}
	for peer := range max(len(in.counts), 1) {
		if c.shareSize(in, peer) <= 0 {
			return false
		}
	}
	return true
}

func (c *checker) validCollective(k call, m *member, e *traces.Event, sends, receives bool) bool {
	row := mpi.Of(e.Call)
	special := m.Inter() && (e.Root == traces.RootHere || e.Root == traces.ProcNull)
	switch {
	case row.Takes(mpi.Root) && !m.isPeer(e.Root) && !special:
		return c.invalid(k, "the root is %s, and %s has ranks 0 to %d", c.peerText(k), c.names.Comm(k.comm), len(m.peers)-1)
	case row.Takes(mpi.Op) && e.Op == traces.OpNull && (sends || receives):
		return c.invalid(k, "the operator is MPI_OP_NULL, or has been freed")
	case row.Object != "":
		return true // its own rules have judged it
	case row.MakesComm():
		return c.validConstructor(k, m, e)
	case row.Flow == mpi.Neighbors:
		return c.validNeighborhood(k, m, e) && c.validShare(k, &e.Send, row.Varies(mpi.Send), len(e.Neighbors.Destinations)) &&
			c.validShare(k, &e.Recv, row.Varies(mpi.Recv), len(e.Neighbors.Sources))
	case row.Takes(mpi.Op) && (sends || receives) && !c.validOperator(k, e.Op, operandType(e, receives)):
		return false
	case row.Flow.IsPrefix() && m.Inter():
		return c.invalid(k, "a scan needs an intra-communicator")
	}
	blocks := m.Peers.Len()
	if row.Scatters() {
		blocks = m.Local.Len()
	}
	return (!sends || c.validShare(k, &e.Send, row.Varies(mpi.Send), blocks)) &&
		(!receives || c.validShare(k, &e.Recv, row.Varies(mpi.Recv), blocks))
}

func (c *checker) validShare(k call, b *traces.Buffer, lists bool, peers int) bool {
	if !lists {
		return c.validBuffer(&k, b, b.Count, b.Type)
	}
	if len(b.Counts) != peers || (len(b.Types) != 0 && len(b.Types) != peers) {
		return c.invalid(k, "the call needs a count for each of %d ranks, and has %d", peers, len(b.Counts))
	}
	for i, count := range b.Counts {
		id := b.Type
		if len(b.Types) > 0 {
			id = b.Types[i]
		}
		if !c.validBuffer(&k, b, count, id) {
			return false
		}
	}
	return true
}
