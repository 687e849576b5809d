package schedules

import (
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// machine is an abstract MPI library whose every step can be undone.
type machine struct {
	*plan
	trail
	buffering bool

	ranks          []rankState
	ops            []opState
	mailboxes      []*mailbox
	arrived        []cell // by round
	resourceStates []resourceState
	grants         cell
	choosers       queueOfRanks
	awake          []rank
	steps          int64

	// onMatch hears of each message that is matched, and onReturn of each operation that a call completes.
	onMatch  func(send, recv opID)
	onReturn func(at program.Point, w program.Wait)
}

type rankState struct {
	at      cell // the index of its call
	entered cell
	waited  cell // how many of the call's waits are known to be complete
	// wildcards counts its posted receives whose sender the search chooses.
	wildcards cell
	listed    cell
	awake     bool
	limit     int32 // it stops before this call
	boxes     []int32
}

// queueOfRanks lists the ranks that have had a choice to make; the first length are valid.
type queueOfRanks struct {
	ranks  []rank
	length cell
}

func newMachine(pl *plan, buffering bool) *machine {
	m := &machine{
		plan: pl, buffering: buffering,
		ranks: make([]rankState, len(pl.Calls)), ops: make([]opState, len(pl.Ops)), arrived: make([]cell, len(pl.Rounds)),
		resourceStates: make([]resourceState, len(pl.resources)),
	}
	owned := make([]bool, len(pl.boxes))
	for id := range pl.Ops {
		if r, b := &m.ranks[pl.Ops[id].Rank], pl.roles[id].box; pl.branches(opID(id)) && !owned[b] {
			r.boxes, owned[b] = append(r.boxes, b), true
		}
	}
	for r := range m.ranks {
		m.ranks[r].limit = int32(len(pl.Calls[r]))
		m.wake(rank(r))
	}
	return m
}

func (m *machine) wake(r rank) {
	if s := &m.ranks[r]; !s.awake {
		s.awake, m.awake = true, append(m.awake, r)
	}
}

// settle does everything that needs no choice.
func (m *machine) settle() {
	for i := 0; i < len(m.awake); i++ {
		r := m.awake[i]
		m.ranks[r].awake = false
		for m.enter(r) && m.mayReturn(r) {
			m.leave(r)
		}
	}
	m.awake = m.awake[:0]
}

func (m *machine) point(r rank) program.Point { return program.Point{Rank: r, Index: m.ranks[r].at} }
func (m *machine) finished(r rank) bool       { return int(m.ranks[r].at) == len(m.Calls[r]) }

// enter posts the operations of a rank's next call, if it has one and has not yet.
func (m *machine) enter(r rank) bool {
	s := &m.ranks[r]
	if s.at >= s.limit || s.entered != 0 {
		return s.at < s.limit
	}
	m.steps++
	m.set(&s.entered, 1)
	c := m.At(m.point(r))
	first, end := c.Posted()
	for id := first; id < end; id++ {
		m.post(id)
	}
	if c.Name == traces.Mrecv || c.Name == traces.Imrecv {
		m.startMatched(r, c)
	}
	if t := m.awaitedTurn(r); m.choosesFreely(m.point(r)) || t != nil && t.free {
		m.listChooser(r)
	}
	if len(m.releases) > 0 && m.releases[m.point(r)] != nil {
		m.addHolders(m.releases[m.point(r)], -1)
	}
	return true
}

func (m *machine) listChooser(r rank) {
	if q := &m.choosers; m.ranks[r].listed == 0 {
		q.ranks = append(q.ranks[:q.length], r)
		m.set(&q.length, q.length+1)
		m.set(&m.ranks[r].listed, 1)
	}
}

// startMatched gives a buffer to the message of a matched probe, which lets its send complete.
func (m *machine) startMatched(r rank, c *program.Call) {
	first, _ := c.Posted()
	for id := first - 1; id >= 0 && m.Ops[id].Rank == r; id-- {
		if m.Ops[id].StartedAt != m.ranks[r].at {
			continue
		}
		m.set(&m.ops[id].started, 1)
		if send := m.partner(id); send != noOp {
			m.toggle(awaitsBuffer, int32(id), int32(send))
			m.wake(m.Ops[send].Rank)
		}
		return
	}
}

// meant returns the operation that a wait for id is now a wait for.
func (m *machine) meant(id opID) opID {
	if s := m.ops[id].standIn; s != 0 {
		return opID(s - 1)
	}
	return id
}

func (m *machine) complete(id opID) bool {
	o, s := &m.Ops[id], &m.ops[id]
	switch {
	case o.Round >= 0:
		return m.mayLeaveRound(o)
	case !o.Matches():
		return true
	case o.Side != calltext.Send:
		return s.partner != 0 || s.withdrawn != 0
	case o.Mode == traces.Buffered || (m.buffering && o.Mode != traces.Synchronous):
		return true
	}
	return s.partner != 0 && m.ops[s.partner-1].started != 0
}

func (m *machine) mayLeaveRound(o *program.Op) bool {
	round := &m.Rounds[o.Round]
	if int(m.arrived[o.Round]) >= len(round.Members) {
		return true
	}
	isAbsent := func(source rank) bool {
		m.steps++
		part := m.PartOf(source, o)
		return part == noOp || m.ops[part].posted == 0
	}
	return m.buffering && !m.IsBarrier(o) && !slices.ContainsFunc(m.Sources(o), isAbsent)
}

// blocks reports whether a call waits for w whatever the search chooses.
func (m *machine) blocks(c *program.Call, w program.Wait) bool {
	return !c.Missed && m.ops[w.Op].consumed == 0 && (w.Chosen || (c.Pending && !c.Name.Polls() && !c.Name.Chooses()))
}

func (m *machine) mayReturn(r rank) bool {
	s, at := &m.ranks[r], m.point(r)
	c := m.At(at)
	waits := m.Waits(c)
	if m.choosesFreely(at) {
		return m.drains[at] && m.drainOne(at, waits) || m.returnsUnasked(at, waits)
	}
	if t := m.awaitedTurn(r); t != nil {
		if t.free || !m.isDue(t) {
			return false
		}
		m.grant(t)
	}
	if m.everyChoice && c.Name == traces.Cancel {
		recv, isChoice := m.cancels[at]
		return !isChoice || m.complete(recv)
	}
	done := s.waited
	for int(done) < len(waits) && (!m.blocks(c, waits[done]) || m.complete(m.meant(waits[done].Op))) {
		done++
	}
	if int(done) < len(waits) && done != s.waited {
		m.set(&s.waited, done)
	}
	return int(done) == len(waits)
}

// returnsUnasked reports whether a wait-any has no request left, or only one and that one complete.
func (m *machine) returnsUnasked(at program.Point, waits []program.Wait) bool {
	var only []program.Wait
	for i, w := range waits {
		if m.steps++; m.ops[w.Op].consumed != 0 {
			continue
		}
		if only != nil && only[0].Slot != w.Slot {
			return false
		}
		if !m.complete(m.meant(w.Op)) {
			return false
		}
		only = waits[i : i+1]
	}
	if only != nil {
		m.takeRequest(at, only[0].Slot)
	}
	return true
}

// takeRequest has a wait-any return the request in a slot. A recording's later
// calls name the request that the real run left active, so the two trade names.
func (m *machine) takeRequest(at program.Point, slot int32) {
	waits := m.Waits(m.At(at))
	recorded := noOp
	for _, w := range waits {
		if w.Chosen {
			recorded = w.Op
		}
	}
	for _, w := range waits {
		if w.Slot != slot {
			continue
		}
		if m.onReturn != nil {
			m.onReturn(at, program.Wait{Op: m.meant(w.Op), Slot: slot})
		}
		if recorded != noOp && !w.Chosen {
			m.rename(w.Op, m.meant(recorded))
			w.Op = recorded
		}
		m.consume(w.Op)
	}
}

func (m *machine) rename(name, id opID) {
	if old := m.meant(name); old != name {
		m.toggle(swapped, int32(name), int32(old))
	}
	m.set(&m.ops[name].standIn, cell(id+1))
	if id != name {
		m.toggle(swapped, int32(name), int32(id))
	}
}

func (m *machine) consume(id opID) {
	if m.ops[id].consumed != 0 {
		return
	}
	if m.ops[id].standIn != 0 {
		m.rename(id, id)
	}
	m.set(&m.ops[id].consumed, 1)
	m.toggle(consumed, int32(id), 0)
}

func (m *machine) leave(r rank) {
	s, at := &m.ranks[r], m.point(r)
	c := m.At(at)
	for _, w := range m.Waits(c) {
		if !m.blocks(c, w) || m.choosesFreely(at) {
			continue
		}
		if m.onReturn != nil {
			m.onReturn(at, program.Wait{Op: m.meant(w.Op), Slot: w.Slot})
		}
		if c.Name.Completes() && !mpi.Of(c.Name).Peeks {
			m.consume(w.Op)
		}
	}
	m.skip(r)
	if s.waited != 0 {
		m.set(&s.waited, 0)
	}
}

// skip moves a rank on to its next call.
func (m *machine) skip(r rank) {
	s := &m.ranks[r]
	m.toggle(rankAt, int32(r), s.at)
	m.set(&s.at, s.at+1)
	m.toggle(rankAt, int32(r), s.at)
	m.set(&s.entered, 0)
}
