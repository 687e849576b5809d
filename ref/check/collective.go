package check

import (
	"maps"
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// round is one collective call of a communicator: the nth that each member makes on it.
type round struct {
	comm       *comm
	ordinal    int64
	parts      []part // by seat
	arrived    int
	inDeadlock bool
	first      *part
	rooted     *part // the first that names the root
	clock      *clock
	node       *node // in the wait-for graph: every absent member
}

// part is one member's call.
type part struct {
	call       call
	member     *member // nil until it arrives
	op         *op     // nil once it has been let go
	stall      *stall
	clock      *clock
	root       int32 // the root's seat; negative if it does not say
	operator   traces.Op
	send, recv share
}

// need is whose arrival a rank's part depends on in any library: a seat, or one of these.
type need int32

const (
	needsNobody need = -1 - iota
	needsEveryone
)

func (c *checker) enterCollective(r *rank, e *traces.Event) {
	o := c.newWholeOp(r)
	succeeded := !e.Pending && e.Error == traces.Success
	// ARMCI makes its groups with MPI_Comm_create, and Global Arrays never frees its first.
	if e.Call.MakesComm() && succeeded && e.NewComm > traces.Self && (c.rma == nil || e.Call != traces.CommCreate) {
		r.hold(handle{comm: e.NewComm})
	}
	m := c.member(r, e.Comm)
	if e.Call.OverNewComm() {
		if m = nil; succeeded && e.NewComm > traces.Self {
			m = c.member(r, e.NewComm)
		}
	} else {
		c.validComm(o.call, m)
	}
	o.done = true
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

func (c *checker) joinRound(o *op, m *member, e *traces.Event) {
	k := m.comm
	o.home, o.loose = m, true
	sends, receives := significant(e, m)
	if !c.validCollective(o.call, m, e, sends, receives) || (e.Error != traces.Success && e.Error != traces.ErrTruncate) {
		c.breakComm(k)
	}
	if k.broken {
		return
	}
	c.trackCollective(o, m, e, sends, receives)
	rd := k.round(m.collectives)
	m.collectives++
	p := &rd.parts[m.seat]
	p.call, p.member, p.op, p.stall, p.root, p.operator = o.call, m, o, nil, rootSeat(e, m), e.Op
	p.send.set(&e.Send, sends)
	p.recv.set(&e.Recv, receives)
	o.round, o.queued, o.done, o.loose, o.needs = rd, true, false, false, c.dataFlow(p)
	if rd.arrived++; c.causal {
		rd.clock = rd.clock.join(o.clock)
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
		if rd, k.spare = k.spare, nil; rd == nil {
			rd = &round{comm: k, parts: make([]part, len(k.ranks))}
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
	agreed := !rd.comm.broken && c.judgeAgreement(rd)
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
	o.loose = rd.comm.broken || !rd.supplies(o.needs)
	switch name := p.call.name.Blocking(); {
	case !name.Rooted() || (p.root == p.member.seat) == (name != traces.Bcast && name != traces.Scatter && name != traces.Scatterv):
		o.clock = rd.clock
		if c.rma != nil && o.needs != needsEveryone {
			c.rma.values = false // the clock may claim more order than the call gives
		}
		o.loose = o.loose || rd.arrived < len(rd.parts)
	case o.needs >= 0:
		o.clock = rd.parts[o.needs].clock
	}
	c.complete(o)
	c.recycle(o)
}

// supplies reports whether the members that a part needs have arrived.
func (rd *round) supplies(n need) bool {
	return n == needsNobody || rd.arrived == len(rd.parts) || (n >= 0 && rd.parts[n].member != nil)
}

func (c *checker) breakComm(k *comm) {
	c.outOfStep = c.outOfStep || !k.broken
	k.broken, c.undecided.guessed = true, true
	for _, rd := range k.openRounds() {
		c.closeRound(rd)
	}
}

func rootSeat(e *traces.Event, m *member) int32 {
	switch {
	case !e.Call.Rooted() || e.Root == traces.ProcNull:
		return -1
	case e.Root == traces.RootHere:
		return m.seat
	}
	return m.seatOf(e.Root)
}

// significant says which sides of a collective count on this rank.
func significant(e *traces.Event, m *member) (sends, receives bool) {
	name := e.Call.Blocking()
	if !name.Collective() || name == traces.Barrier || (name.Rooted() && e.Root == traces.ProcNull) {
		return false, false
	}
	isRoot := rootSeat(e, m) == m.seat
	takesPart := !isRoot || !m.comm.inter()
	switch name {
	case traces.Bcast:
		return true, false
	case traces.Scatter, traces.Scatterv:
		return isRoot, takesPart && e.Recv.Place != traces.InPlace
	case traces.Gather, traces.Gatherv:
		return takesPart && e.Send.Place != traces.InPlace, isRoot
	case traces.Reduce:
		return takesPart && e.Send.Place != traces.InPlace, isRoot
	}
	return e.Send.Place != traces.InPlace, true
}

// dataFlow names members without whose data the part cannot finish. It may name too few, never too many.
func (c *checker) dataFlow(p *part) need {
	m, name := p.member, p.call.name.Blocking()
	everyone := needsEveryone
	if m.comm.inter() {
		everyone = need(m.firstPeer)
	}
	in := &p.recv
	switch name {
	case traces.Barrier:
		return everyone
	case traces.Bcast:
		in = &p.send
	}
	if !in.significant || m.rank.event.Error != traces.Success {
		return needsNobody
	}
	if name == traces.ReduceScatter {
		if c.shareSize(in, int(m.me)) > 0 {
			return everyone
		}
		return needsNobody
	}
	for peer := range max(len(in.counts), 1) {
		if c.shareSize(in, peer) <= 0 {
			return needsNobody
		}
	}
	switch name {
	case traces.Bcast, traces.Scatter, traces.Scatterv:
		return need(p.root)
	case traces.Scan, traces.Exscan:
		return max(need(m.seat-1), needsNobody)
	}
	return everyone
}

func (c *checker) validCollective(k call, m *member, e *traces.Event, sends, receives bool) bool {
	name := e.Call.Blocking()
	special := m.comm.inter() && (e.Root == traces.RootHere || e.Root == traces.ProcNull)
	switch {
	case name.Rooted() && !m.isPeer(e.Root) && !special:
		return c.invalid(k, "the root is %s, and %s has ranks 0 to %d", c.peerText(k), c.names.Comm(k.comm), len(m.peers)-1)
	case name.Reduces() && e.Op == traces.OpNull && (sends || receives):
		return c.invalid(k, "the operator is MPI_OP_NULL, or has been freed")
	case (name == traces.Scan || name == traces.Exscan) && m.comm.inter():
		return c.invalid(k, "a scan needs an intra-communicator")
	}
	peers := len(m.peers)
	if name == traces.ReduceScatter {
		peers = len(m.comm.ranks) - peers
		if !m.comm.inter() {
			peers = len(m.peers)
		}
	}
	both := name == traces.Alltoallv || name == traces.Alltoallw
	sendLists := both || name == traces.Scatterv
	recvLists := both || name == traces.Gatherv || name == traces.Allgatherv || name == traces.ReduceScatter
	return (!sends || c.validShare(k, &e.Send, sendLists, peers)) && (!receives || c.validShare(k, &e.Recv, recvLists, peers))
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

// trackCollective watches the buffers of the regular collectives. Those with displacements are left alone.
func (c *checker) trackCollective(o *op, m *member, e *traces.Event, sends, receives bool) {
	sendBlocks, recvBlocks, peers := int64(1), int64(1), int64(len(m.peers))
	switch e.Call.Blocking() {
	case traces.Bcast:
		if sends {
			c.track(o, 0, &e.Send, e.Send.Count, rootSeat(e, m) != m.seat)
		}
		return
	case traces.Gather, traces.Allgather:
		recvBlocks = peers
	case traces.Scatter:
		sendBlocks = peers
	case traces.Alltoall:
		sendBlocks, recvBlocks = peers, peers
	case traces.Exscan:
		receives = m.me > 0
	case traces.Reduce, traces.Allreduce, traces.Scan:
	default:
		return
	}
	if sends && e.Send.Count < 1<<40 {
		c.track(o, 0, &e.Send, e.Send.Count*sendBlocks, false)
	}
	if receives && e.Recv.Count < 1<<40 {
		c.track(o, 1, &e.Recv, e.Recv.Count*recvBlocks, true)
	}
}
