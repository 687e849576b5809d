package schedules

import (
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/traces"
)

// move is one way to make one choice: a wildcard takes a message, a wait-any returns a request, or a lock is granted.
type move struct {
	rank       rank
	recv, send opID // noOp for a wait-any; a lock is the send
	slot       int32
	recorded   bool // the trace made this choice
}

func (m *machine) apply(mv move) {
	switch {
	case mv.recv != noOp:
		m.choose(mv.send, mv.recv)
	case mv.send != noOp:
		m.grant(m.turns[mv.send])
	default:
		m.takeRequest(m.point(mv.rank), mv.slot)
		m.leave(mv.rank)
		m.wake(mv.rank)
	}
	m.settle()
}

// allows reports whether the search tries a message for a wildcard. A wildcard
// that the program acts on does not trade messages with others of its kind.
func (m *machine) allows(recv, send opID) bool {
	own := m.Ops[recv].Partner
	return !m.roles[recv].served || send == own || !m.chosenFor(send) || own == noOp || m.ops[own].partner != 0
}

// closure finds a stubborn set: some moves such that, while none of them is
// made, no other rank can add to them or take one away. Any schedule can be
// reordered to begin with one of them, so only they need trying.
type closure struct {
	m        *machine
	moves    []move
	stamp    int32
	chooses  []int32 // by rank: the stamp under which its choices were added
	explains []int32 // by rank: the stamp under which what blocks it was added
	work     []rank
	passed   bool // a legal move was left out, as one that the program would have followed
}

func newClosure(m *machine) *closure {
	return &closure{m: m, chooses: make([]int32, len(m.ranks)), explains: make([]int32, len(m.ranks))}
}

func (c *closure) reset() {
	c.stamp++
	c.moves, c.work = c.moves[:0], c.work[:0]
}

// smallest returns a small stubborn set with the trace's own choice first, or nothing if no choice can be made.
func (c *closure) smallest() []move {
	const tries = 4
	var best []move
	c.passed = false
	found, seeds := 0, c.m.choosers.ranks[:c.m.choosers.length]
	if len(c.m.turns) > 0 { // who waits for a lock is not followed, so every move is in the set
		c.reset()
		for _, r := range seeds {
			c.addChoices(r)
		}
		best, seeds = slices.Clone(c.moves), nil
	}
	for _, seed := range seeds {
		c.reset()
		c.addChoices(seed)
		if len(c.moves) == 0 {
			continue
		}
		own := len(c.moves)
		c.finish()
		if best == nil || len(c.moves) < len(best) {
			best = append(best[:0], c.moves...)
		}
		found++
		if found == tries || len(best) == own {
			break
		}
	}
	if i := slices.IndexFunc(best, func(mv move) bool { return mv.recorded }); i > 0 {
		best[0], best[i] = best[i], best[0]
	}
	return best
}

func (c *closure) finish() {
	for len(c.work) > 0 {
		r := c.work[len(c.work)-1]
		c.work = c.work[:len(c.work)-1]
		c.explain(r)
	}
}

// hold makes sure that a rank cannot go on without a move of the set.
func (c *closure) hold(r rank) {
	if c.explains[r] != c.stamp {
		c.explains[r], c.work = c.stamp, append(c.work, r)
	}
}

func (c *closure) addChoices(r rank) {
	m := c.m
	m.steps++
	if c.chooses[r] == c.stamp {
		return
	}
	c.chooses[r] = c.stamp
	for i := 0; m.ranks[r].wildcards > 0 && i < len(m.ranks[r].boxes); i++ {
		previous := noOp
		for recv := m.mailbox(m.ranks[r].boxes[i]).receives.first(); recv != noOp; recv = m.after(recv) {
			m.steps++
			// A receive claims every message of the next, if their patterns are the same.
			if m.branches(recv) && (previous == noOp || m.ops[previous].tag != m.ops[recv].tag) {
				c.addWildcard(recv)
				previous = recv
			}
		}
	}
	if m.ranks[r].entered != 0 && m.choosesFreely(m.point(r)) {
		c.addRequests(r)
	}
	if t := m.awaitedTurn(r); t != nil && t.free && m.isAvailable(t) {
		c.moves = append(c.moves, move{r, noOp, t.Op, 0, m.isDue(t)})
	}
}

func (c *closure) addWildcard(recv opID) {
	m := c.m
	o := &m.Ops[recv]
	for from, lane := range m.lanesFor(recv) {
		switch send := m.candidate(recv, lane); {
		case send == noOp:
			c.holdSender(from, m.ops[recv].tag)
		case m.allows(recv, send):
			c.moves = append(c.moves, move{o.Rank, recv, send, 0, send == o.Partner})
		default:
			c.passed = true
		}
	}
}

// holdSender holds a rank that has yet to send something with that tag.
func (c *closure) holdSender(s *sender, tag int32) {
	last, sends := s.last, true
	if tag != traces.AnyTag {
		last, sends = s.lastTag[tag]
	}
	if at := &c.m.ranks[s.rank]; sends && last >= at.at+at.entered {
		c.hold(s.rank)
	}
}

func (c *closure) addRequests(r rank) {
	m := c.m
	waits := m.Waits(m.At(m.point(r)))
	for i := 0; i < len(waits); {
		m.steps++
		slot, ready := waits[i].Slot, m.ops[waits[i].Op].consumed == 0
		for ; i < len(waits) && waits[i].Slot == slot; i++ {
			if id := m.meant(waits[i].Op); ready && !m.complete(id) {
				ready = false
				c.holdBack(id)
			}
		}
		if ready {
			c.moves = append(c.moves, move{r, noOp, noOp, slot, waits[i-1].Chosen})
		}
	}
}

// explain adds what a blocked rank waits for. Any one operation that it cannot do without is enough.
func (c *closure) explain(r rank) {
	m := c.m
	switch s := &m.ranks[r]; {
	case s.at >= s.limit:
	case m.choosesFreely(m.point(r)):
		c.addChoices(r)
	default:
		c.holdBack(m.meant(m.Waits(m.At(m.point(r)))[s.waited].Op))
	}
}

// holdBack makes sure that an operation cannot complete without a move of the set.
func (c *closure) holdBack(id opID) {
	m := c.m
	o, peer := &m.Ops[id], rank(m.ops[id].peer)
	switch {
	case o.Round >= 0:
		c.holdAbsent(o)
	case o.Side == calltext.Send:
		c.hold(peer)
		c.addChoices(peer)
	case peer != program.AnyPeer:
		c.hold(peer)
		c.addChoices(o.Rank)
	default:
		c.addChoices(o.Rank)
		for i := 0; !m.branches(id) && i < len(m.boxes[m.ops[id].box].senders); i++ {
			c.holdSender(&m.boxes[m.ops[id].box].senders[i], m.ops[id].tag)
		}
	}
}

func (c *closure) holdAbsent(o *program.Op) {
	m := c.m
	absent := program.NoPeer
	for _, id := range m.Rounds[o.Round].Ops {
		other := &m.Ops[id]
		m.steps++
		if m.ops[id].posted != 0 || (m.buffering && !m.Needs(o, other)) {
			continue
		}
		absent = other.Rank
		if c.explains[absent] == c.stamp {
			return
		}
	}
	if absent >= 0 {
		c.hold(absent)
	}
}
