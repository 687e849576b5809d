package schedules

import (
	"iter"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// mailbox holds the unmatched receives of one rank on one communicator, and the unmatched sends to it by sender.
type mailbox struct {
	receives queue
	named    cell     // how many of those have no choice to make
	lanes    []*queue // as the plan's senders
}

func (m *machine) mailbox(id int32) *mailbox {
	for int(id) >= len(m.mailboxes) {
		m.mailboxes = append(m.mailboxes, &mailbox{})
	}
	b := m.mailboxes[id]
	for len(b.lanes) < len(m.boxes[id].senders) {
		b.lanes = append(b.lanes, &queue{})
	}
	return b
}

// lane returns a sender's queue, or nil if it never sends to the mailbox.
func (m *machine) lane(box int32, from rank) *queue {
	place, ok := m.boxes[box].place[from]
	if !ok {
		return nil
	}
	return m.mailbox(box).lanes[place]
}

// lanesFor visits the queue of each sender that may have a message for a receive.
func (m *machine) lanesFor(recv opID) iter.Seq2[*sender, *queue] {
	return func(yield func(*sender, *queue) bool) {
		box, tag := m.ops[recv].box, m.ops[recv].tag
		if m.followed > 0 { // a reply may have another tag than in the trace
			tag = traces.AnyTag
		}
		for _, place := range m.boxes[box].byTag[tag] {
			if m.steps++; !yield(&m.boxes[box].senders[place], m.mailbox(box).lanes[place]) {
				return
			}
		}
	}
}

func (m *machine) post(id opID) {
	o, s := &m.Ops[id], &m.ops[id]
	m.set(&s.posted, 1)
	if o.Round >= 0 {
		m.arrive(o)
	}
	if !o.Matches() {
		return
	}
	// These are written at each posting and read only after it, so they need no undoing.
	s.box, s.peer, s.tag = m.roles[id].box, cell(o.Target), o.Tag
	m.follow(id)
	if o.Side == calltext.Send {
		m.push(m.lane(s.box, o.Rank), id)
		if recv := m.claimant(s.box, id, noOp); recv != noOp {
			m.tryMatch(recv)
		}
		return
	}
	if o.StartedAt == o.Index {
		m.set(&s.started, 1)
	}
	m.push(&m.mailbox(s.box).receives, id)
	if r := &m.ranks[o.Rank]; m.branches(id) {
		m.set(&r.wildcards, r.wildcards+1)
		m.listChooser(o.Rank)
	} else {
		m.set(&m.mailbox(s.box).named, m.mailbox(s.box).named+1)
	}
	m.tryMatch(id)
}

func (m *machine) arrive(o *program.Op) {
	round := &m.Rounds[o.Round]
	m.set(&m.arrived[o.Round], m.arrived[o.Round]+1)
	flow := mpi.Of(o.Name).Flow
	isLeaf := (flow == mpi.RootToAll || flow == mpi.AllToRoot) && o.Rank != o.Target && !round.Inter() && !round.IsSparse()
	othersMayLeave := m.buffering && !m.IsBarrier(o) && !isLeaf
	if othersMayLeave || int(m.arrived[o.Round]) == len(round.Members) {
		for _, id := range round.Ops {
			m.steps++
			m.wake(m.Ops[id].Rank)
		}
	}
}

// follow aims an operation at the sender that its wildcard has got this time.
func (m *machine) follow(id opID) {
	wildcard := m.roles[id].follows
	if wildcard == noOp || m.partner(wildcard) == noOp {
		return
	}
	o, s, got := &m.Ops[id], &m.ops[id], m.partner(wildcard)
	s.peer = cell(m.Ops[got].Rank)
	if o.Tag == m.Ops[wildcard].GotTag && m.Ops[wildcard].Tag == traces.AnyTag {
		s.tag = m.ops[got].tag
	}
	if o.Side == calltext.Send && m.redirected(id) {
		s.box = m.noteSend(o, rank(s.peer))
	}
}

func (m *machine) redirected(id opID) bool {
	return m.ops[id].peer != cell(m.Ops[id].Target) || m.ops[id].tag != m.Ops[id].Tag
}

func (m *machine) fits(recv, send opID) bool {
	r := &m.ops[recv]
	return (rank(r.peer) == program.AnyPeer || rank(r.peer) == m.Ops[send].Rank) && (r.tag == traces.AnyTag || r.tag == m.ops[send].tag)
}

// claimant returns the first receive, posted before limit, that would take a message.
func (m *machine) claimant(box int32, send, limit opID) opID {
	for recv := m.mailbox(box).receives.first(); recv != noOp && recv != limit; recv = m.after(recv) {
		m.steps++
		if m.fits(recv, send) {
			return recv
		}
	}
	return noOp
}

// candidate returns the one message of a lane that a receive may take now: by
// non-overtaking the first that fits, unless an earlier receive claims it.
func (m *machine) candidate(recv opID, lane *queue) opID {
	if lane == nil {
		return noOp
	}
	for send := lane.first(); send != noOp; send = m.after(send) {
		m.steps++
		if !m.fits(recv, send) {
			continue
		}
		if m.claimant(m.ops[recv].box, send, recv) != noOp {
			break
		}
		return send
	}
	return noOp
}

// tryMatch matches a receive that has no choice to make.
func (m *machine) tryMatch(recv opID) bool {
	s := &m.ops[recv]
	send := noOp
	switch {
	case m.branches(recv):
	case rank(s.peer) != program.AnyPeer:
		send = m.candidate(recv, m.lane(s.box, rank(s.peer)))
	default: // a probe whose answer the program ignores
		for _, lane := range m.lanesFor(recv) {
			send = m.candidate(recv, lane)
			if send != noOp {
				break
			}
		}
	}
	if send != noOp {
		m.match(send, recv)
	}
	return send != noOp
}

func (m *machine) match(send, recv opID) {
	o, box := &m.Ops[recv], m.ops[recv].box
	m.steps++
	m.unpost(recv)
	m.set(&m.ops[recv].partner, cell(send+1))
	if m.roles[recv].served && send != o.Partner {
		m.toggle(redirected, int32(recv), int32(send))
	}
	if !o.Takes {
		return
	}
	m.remove(m.lane(box, m.Ops[send].Rank), send)
	m.set(&m.ops[send].partner, cell(recv+1))
	m.wake(m.Ops[send].Rank)
	if m.ops[recv].started == 0 {
		m.toggle(awaitsBuffer, int32(recv), int32(send))
	}
	if m.onMatch != nil {
		m.onMatch(send, recv)
	}
}

func (m *machine) unpost(recv opID) {
	box, r := m.mailbox(m.ops[recv].box), m.Ops[recv].Rank
	m.remove(&box.receives, recv)
	m.wake(r)
	if m.branches(recv) {
		m.set(&m.ranks[r].wildcards, m.ranks[r].wildcards-1)
	} else {
		m.set(&box.named, box.named-1)
	}
}

// choose gives a wildcard a message.
func (m *machine) choose(send, recv opID) {
	m.match(send, recv)
	m.matchBehind(recv)
}

// withdraw cancels a receive.
func (m *machine) withdraw(recv opID) {
	m.unpost(recv)
	m.set(&m.ops[recv].withdrawn, 1)
	m.matchBehind(recv)
}

// matchBehind lets the receives behind one that has gone have the messages that it had claimed.
func (m *machine) matchBehind(recv opID) {
	box := m.mailbox(m.ops[recv].box)
	for later := box.receives.first(); later != noOp && box.named > 0; m.steps++ {
		next := m.after(later)
		m.tryMatch(later)
		later = next
	}
}
