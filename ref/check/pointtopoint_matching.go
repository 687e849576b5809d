package check

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// envelope is a message's sender and tag, or a pattern of them with wildcards.
type envelope struct {
	source traces.CommRank
	tag    int32
}

func (p envelope) takes(e envelope) bool {
	return (p.source == e.source || p.source == traces.AnySource) && (p.tag == e.tag || p.tag == traces.AnyTag)
}

func (p envelope) hasWildcard() bool { return p.source == traces.AnySource || p.tag == traces.AnyTag }

// meets reports whether some message fits both patterns.
func (p envelope) meets(q envelope) bool {
	return (p.source == q.source || p.source == traces.AnySource || q.source == traces.AnySource) &&
		(p.tag == q.tag || p.tag == traces.AnyTag || q.tag == traces.AnyTag)
}

// wildcards returns the three patterns with a wildcard that take a message.
func (p envelope) wildcards() [3]envelope {
	return [...]envelope{{traces.AnySource, p.tag}, {p.source, traces.AnyTag}, {traces.AnySource, traces.AnyTag}}
}

func (p envelope) key() uint64 { return uint64(uint32(p.source))<<32 | uint64(uint32(p.tag)) }

// pattern is the envelope as the program wrote it, wildcards and all.
func (o *op) pattern() envelope { return envelope{o.peer, o.tag} }

// mailbox holds one rank's unmatched operations on one communicator.
//
// A status turns a wildcard into an exact envelope. Messages of one envelope
// match its receives in order, so matching is one queue for each envelope.
type mailbox struct {
	// first has the earliest channels, which for most programs are all. They are quicker to search than a map.
	first    [8]channel
	inFirst  int
	channels map[uint64]*channel  // the others
	byTag    map[int32][]*channel // the same, once a pattern with a tag has been looked for
	senders  map[traces.CommRank]*sender
	sweepAt  int
	probes   []*op // that the rank's threads are blocked in

	// pinned counts, by pattern, the wildcard receives that still wait for the message that their status names.
	pinned map[envelope]int
	// bypassed says that another receive has meanwhile taken a message that one of them could have had.
	bypassed bool
	pools    map[envelope]*pool

	*doubts
}

// channel is the queue of one envelope. It holds sends or receives, never both.
type channel struct {
	key        uint64
	head, tail *op
	sender     *sender
	stolenBy   *call // the latest wildcard receive that took one of its messages
}

// sender is what non-overtaking needs to know of one source, across its tags.
type sender struct {
	oldest, newest *op // its unmatched sends
	lastOrder      int64
	lastSend       call // the message of the receive with that order, the latest posted that has matched
}

func (m *mailbox) channel(e envelope) *channel {
	key := e.key()
	for i := range m.first[:m.inFirst] {
		if m.first[i].key == key {
			return &m.first[i]
		}
	}
	if ch := m.channels[key]; ch != nil {
		return ch
	}
	ch := m.newChannel(key)
	if m.senders == nil {
		m.senders = map[traces.CommRank]*sender{}
	}
	ch.key, ch.sender = key, m.senders[e.source]
	if ch.sender == nil {
		ch.sender = &sender{}
		m.senders[e.source] = ch.sender
	}
	return ch
}

func (m *mailbox) newChannel(key uint64) *channel {
	if m.inFirst < len(m.first) {
		m.inFirst++
		return &m.first[m.inFirst-1]
	}
	if m.channels == nil {
		m.channels = map[uint64]*channel{}
	}
	if len(m.channels) >= m.sweepAt {
		// Some programs never use a tag twice.
		maps.DeleteFunc(m.channels, func(_ uint64, ch *channel) bool { return ch.head == nil })
		m.sweepAt, m.byTag = 2*(len(m.channels)+len(m.senders))+64, nil
	}
	m.channels[key] = new(channel)
	if m.byTag != nil {
		m.byTag[int32(key)] = append(m.byTag[int32(key)], m.channels[key])
	}
	return m.channels[key]
}

// eachChannel visits them in no fixed order.
func (m *mailbox) eachChannel(yield func(*channel) bool) {
	for i := range m.first[:m.inFirst] {
		if !yield(&m.first[i]) {
			return
		}
	}
	maps.Values(m.channels)(yield)
}

// channelsFor visits at least those that fit a pattern.
func (m *mailbox) channelsFor(pattern envelope) iter.Seq[*channel] {
	if pattern.tag == traces.AnyTag || len(m.channels) == 0 {
		return m.eachChannel
	}
	if m.byTag == nil {
		m.byTag = map[int32][]*channel{}
		for key, ch := range m.channels {
			m.byTag[int32(key)] = append(m.byTag[int32(key)], ch)
		}
	}
	return func(yield func(*channel) bool) {
		for i := range m.first {
			if !yield(&m.first[i]) {
				return
			}
		}
		slices.Values(m.byTag[pattern.tag])(yield)
	}
}

func (ch *channel) holdsSends() bool    { return ch.head != nil && ch.head.side == sendSide }
func (ch *channel) holdsReceives() bool { return ch.head != nil && ch.head.side != sendSide }

func (ch *channel) push(o *op) {
	o.queued = true
	if ch.head == nil {
		ch.head = o
	} else {
		ch.tail.next = o
	}
	ch.tail = o
	if s := ch.sender; o.side == sendSide {
		o.older = s.newest
		if s.newest == nil {
			s.oldest = o
		} else {
			s.newest.newer = o
		}
		s.newest = o
	}
}

func (ch *channel) pop() *op {
	o := ch.head
	ch.head, o.next, o.queued = o.next, nil, false
	if o.side != sendSide {
		return o
	}
	if o.older == nil {
		ch.sender.oldest = o.newer
	} else {
		o.older.newer = o.newer
	}
	if o.newer == nil {
		ch.sender.newest = o.older
	} else {
		o.newer.older = o.older
	}
	return o
}

// unmatched returns the queued sends or receives that a pattern meets, by source and then in the order of posting.
func (m *mailbox) unmatched(sends bool, pattern envelope) []*op {
	var list []*op
	for ch := range m.channelsFor(pattern) {
		if ch.head != nil && ch.holdsSends() == sends && pattern.takes(ch.head.envelope) {
			for o := ch.head; o != nil; o = o.next {
				list = append(list, o)
			}
		}
	}
	slices.SortFunc(list, func(a, b *op) int {
		return cmp.Or(cmp.Compare(a.envelope.source, b.envelope.source), cmp.Compare(a.order, b.order))
	})
	return list
}

// offers reports whether a queued message fits the pattern.
func (m *mailbox) offers(pattern envelope) bool {
	for ch := range m.channelsFor(pattern) {
		if ch.holdsSends() && pattern.takes(ch.head.envelope) {
			return true
		}
	}
	return false
}

// wanted reports whether a wildcard receive that is pinned to another message would take this one.
func (m *mailbox) wanted(e envelope) bool {
	if len(m.pinned) == 0 {
		return false
	}
	for _, pattern := range e.wildcards() {
		if m.pinned[pattern] > 0 {
			return true
		}
	}
	return false
}

func (m *member) countPinned(o *op, change int) {
	pattern := o.pattern()
	if pattern == o.envelope {
		return
	}
	if m.pinned == nil {
		m.pinned = map[envelope]int{}
	}
	m.pinned[pattern] += change
	if m.pinned[pattern] == 0 {
		delete(m.pinned, pattern)
	}
	if m.bypassed && len(m.pinned) == 0 {
		m.bypassed = false
		m.rank.bypassed--
	}
}

func (c *checker) send(o *op) {
	m := o.home
	ch := m.channel(o.envelope)
	switch {
	case ch.holdsReceives():
		recv := ch.pop()
		m.countPinned(recv, -1)
		c.match(ch, o, recv)
	case m.doubts != nil && m.isUnpaired(o.envelope):
		c.sendUnpaired(o)
	default:
		ch.push(o)
		if len(m.probes) > 0 {
			c.peekAgain(m, o.envelope)
		}
		c.noteArrival(m)
	}
}

func (c *checker) receive(o *op) {
	if m := o.home; o.envelope.hasWildcard() || (m.doubts != nil && m.holdsBack(o)) {
		c.hold(o)
		return
	}
	c.receiveExact(o)
}

func (c *checker) receiveExact(o *op) {
	m := o.home
	ch := m.channel(o.envelope)
	switch {
	case ch.holdsSends():
		c.match(ch, ch.pop(), o)
	case m.doubts != nil && m.isUnpaired(o.envelope):
		c.receiveUnpaired(o)
	default:
		ch.push(o)
		m.countPinned(o, +1)
	}
}

func (c *checker) match(ch *channel, send, recv *op) {
	m := recv.home
	send.partner, recv.partner = recv, send
	c.judgeOrder(ch.sender, send, recv)
	if recv.pattern() != send.envelope {
		ch.noteWildcard(recv.call)
	}
	if recv.order > ch.sender.lastOrder {
		ch.sender.lastOrder, ch.sender.lastSend = recv.order, send.call
	}
	if !m.bypassed && m.wanted(send.envelope) {
		m.bypassed = true
		m.rank.bypassed++
	}
	c.confirm(send)
	c.confirm(recv)
	c.complete(recv)
	if recv.started {
		c.complete(send)
	}
	c.recycle(send)
}

// judgeOrder applies non-overtaking across tags: a receive for any tag must get
// the sender's oldest message that no earlier receive has taken.
func (c *checker) judgeOrder(from *sender, send, recv *op) {
	// The calls of different threads have no order.
	if recv.tag != traces.AnyTag || recv.home.doubts != nil || send.owner.thread != nil || recv.owner.thread != nil {
		return
	}
	switch {
	case from.oldest != nil && from.oldest.index < send.index: // those of one MPI_Startall have no order (3.9)
		c.flagOvertaking(from.oldest.call, send.call, recv.call)
	case from.lastOrder > recv.order && from.lastSend.index != send.index:
		c.flagOvertaking(from.lastSend, send.call, recv.call)
	}
}

func (c *checker) flagOvertaking(earlier, later, recv call) {
	c.flagf(ruleOvertaking, []call{earlier, later, recv},
		"rank %d was given a later message of rank %d before an earlier one that also fits", recv.rank, later.rank)
}

// peek completes a probe once its message is there, and leaves the message.
func (c *checker) peek(o *op) {
	m := o.home
	c.withdrawProbe(o)
	if m.doubts != nil && m.meetsUnpaired(o.envelope) && (m.hasSeen(o.envelope) || m.offers(o.envelope)) {
		o.unpaired = true
	} else if o.envelope.hasWildcard() {
		o.unpaired = m.offers(o.envelope)
	} else if ch := m.channel(o.envelope); ch.holdsSends() {
		// A receive that is held back may take that message first, and the probe see the next.
		o.unpaired = m.doubts != nil && m.holdsBack(o) || o.isPooled()
		if !o.unpaired {
			c.takeResult(o, o.owner.event, firstResult(o.owner.event))
			c.judgeOrder(ch.sender, ch.head, o)
			c.judgeProbe(o, ch.head)
			o.owner.learn(ch.head.clock)
		}
		c.complete(o)
	}
	if o.unpaired {
		c.complete(o)
	}
	if !o.done {
		m.probes = append(m.probes, o)
	}
}

func (c *checker) peekAgain(m *member, arrived envelope) {
	for i := len(m.probes) - 1; i >= 0; i-- {
		if m.probes[i].envelope.takes(arrived) {
			c.peek(m.probes[i])
		}
	}
}

func (c *checker) withdrawProbe(o *op) {
	if m := o.home; m != nil && len(m.probes) > 0 {
		m.probes = slices.DeleteFunc(m.probes, func(p *op) bool { return p == o })
	}
}
