package check

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// A trace may not say which message a wildcard took, or whether a cancel won.
// Such a receive is first held back, in case only one message can fit. Failing
// that, the envelopes that it could take become unpaired: an unpaired send completes
// at once, an unpaired receive as soon as any fitting message has been sent, and
// neither is judged. That lets ranks go further than any real matching would,
// so a deadlock that remains is real.

// maxHeld bounds the receives of one mailbox that are held back, since each new receive is compared with them.
const maxHeld = 256

// doubts is the part of a mailbox whose matching is not certain.
type doubts struct {
	held    []*op // in the order of posting
	stirred bool  // a message or a receive has come since the last attempt to decide them

	unpaired          map[envelope]bool // patterns
	wider             map[envelope]bool // those patterns, with their source or tag or both made wildcards
	anySource, anyTag bool              // some unpaired pattern has that wildcard
	seen              map[envelope]bool // every pattern that takes an unpaired message
	waiting           map[envelope][]*op
}

// undecided is what the whole trace leaves open.
type undecided struct {
	stirred     []*member
	wildcards   int64
	cancels     int64
	readySends  int64
	unknownComm int64 // calls on communicators that the trace does not know
	startalls   int64 // that start several requests
	competing   int64 // requests of those that compete for a message, and were left unpaired
	contested   int64 // times that it mattered how the messages of several threads were paired
	failed      int64 // calls on windows
	overtaking  bool
	guessed     bool // some rank has been let past a call without its match
	// soleSender gives the one rank that ever sends to a member with a tag, or AnySource if there are several.
	soleSender map[destination]traces.CommRank
}

type destination struct {
	home *member
	tag  int32
}

func (m *member) needDoubts() {
	if m.doubts == nil {
		m.doubts = &doubts{
			unpaired: map[envelope]bool{}, wider: map[envelope]bool{}, seen: map[envelope]bool{}, waiting: map[envelope][]*op{},
		}
	}
}

// isUnpaired reports whether an unpaired pattern takes every message that e does.
func (d *doubts) isUnpaired(e envelope) bool {
	w := e.wildcards()
	return d.unpaired[e] || d.unpaired[w[0]] || d.unpaired[w[1]] || d.unpaired[w[2]]
}

// meetsUnpaired reports whether some message fits both p and an unpaired pattern.
func (d *doubts) meetsUnpaired(p envelope) bool {
	return d.isUnpaired(p) || d.wider[p] || (p.source == traces.AnySource && d.anyTag) ||
		(p.tag == traces.AnyTag && d.anySource)
}

func (d *doubts) hasSeen(p envelope) bool { return d.seen[p] }

func (d *doubts) holdsBack(o *op) bool {
	return slices.ContainsFunc(d.held, func(h *op) bool { return h.envelope.meets(o.envelope) })
}

// doubt takes an operation that failed, or that a cancel may have removed.
func (c *checker) doubt(o *op) {
	o.unpaired, o.done = true, true
	c.undecided.guessed = true
	if o.name.Nonblocking() || o.name == traces.Start || o.name == traces.Startall {
		c.undecided.cancels++
	}
	if o.side == probeSide && !takesMessage(o.name) {
		return
	}
	c.stopPairing(o.home, o.envelope)
	if o.side == sendSide {
		c.sendUnpaired(o)
	}
}

// stopPairing gives up on deciding which receives take the messages that fit a pattern.
func (c *checker) stopPairing(m *member, pattern envelope) {
	m.needDoubts()
	if m.unpaired[pattern] {
		return
	}
	m.unpaired[pattern] = true
	for _, wider := range pattern.wildcards() {
		m.wider[wider] = true
	}
	m.anyTag, m.anySource = m.anyTag || pattern.tag == traces.AnyTag, m.anySource || pattern.source == traces.AnySource
	for _, queued := range m.unmatched(true, pattern) {
		m.channel(queued.envelope).pop()
		c.sendUnpaired(queued)
		c.recycle(queued)
	}
	c.noteArrival(m)
}

func (c *checker) sendUnpaired(o *op) {
	m := o.home
	o.unpaired, c.undecided.guessed = true, true
	c.complete(o)
	// Receives that were queued for this envelope would have got the message, had it been certain.
	for ch := m.channel(o.envelope); ch.holdsReceives(); {
		recv := ch.pop()
		m.countPinned(recv, -1)
		recv.unpaired = true
		c.complete(recv)
		c.recycle(recv)
	}
	if m.seen[o.envelope] {
		return
	}
	w := o.envelope.wildcards()
	for _, pattern := range [...]envelope{o.envelope, w[0], w[1], w[2]} {
		m.seen[pattern] = true
		for _, recv := range m.waiting[pattern] {
			recv.queued = false
			c.complete(recv)
			c.recycle(recv)
		}
		delete(m.waiting, pattern)
	}
	c.peekAgain(m, o.envelope)
	c.noteArrival(m)
}

func (c *checker) receiveUnpaired(o *op) {
	m := o.home
	o.unpaired, o.queued = true, false
	if o.envelope.hasWildcard() {
		c.undecided.wildcards++
		c.stopPairing(m, o.envelope)
	}
	if m.hasSeen(o.envelope) {
		c.complete(o)
		return
	}
	o.queued = true
	m.waiting[o.envelope] = append(m.waiting[o.envelope], o)
}

func (c *checker) hold(o *op) {
	m := o.home
	m.needDoubts()
	o.queued = true
	m.held = append(m.held, o)
	c.noteArrival(m)
	if len(m.held) > maxHeld || m.meetsUnpaired(o.envelope) {
		c.decideHeld(m, len(m.held) > maxHeld)
	}
}

func (c *checker) noteArrival(m *member) {
	if m.doubts != nil && len(m.held) > 0 && !m.stirred {
		m.stirred = true
		c.undecided.stirred = append(c.undecided.stirred, m)
	}
}

// decideStirred runs when nothing else can move, so every message that can come first has come.
func (c *checker) decideStirred() {
	for len(c.undecided.stirred) > 0 {
		list := c.undecided.stirred
		c.undecided.stirred = nil
		for _, m := range list {
			m.stirred = false
			c.decideHeld(m, false)
		}
	}
}

// decideHeld matches the held receives that have a message, in the order of posting.
func (c *checker) decideHeld(m *member, giveUp bool) {
	held := m.held
	m.held = nil
	for _, o := range held {
		o.queued = false
		if o.envelope.hasWildcard() && (giveUp || m.meetsUnpaired(o.envelope)) {
			c.receiveUnpaired(o)
			c.recycle(o)
			continue
		}
		switch first := m.firstOfEach(o.envelope); {
		case !o.envelope.hasWildcard() && (len(first) > 0 || !m.holdsBack(o)):
			c.receiveExact(o)
			continue
		case len(first) == 0 && m.isUnpaired(o.envelope):
			c.receiveUnpaired(o)
		case len(first) == 0:
			o.queued = true
			m.held = append(m.held, o)
		case len(first) == 1 && c.onlySender(m, o.envelope):
			ch := m.channel(first[0].envelope)
			o.envelope = first[0].envelope
			c.match(ch, ch.pop(), o)
			continue
		default:
			c.judgeEveryCandidate(o, first)
			c.receiveUnpaired(o)
		}
		c.recycle(o)
	}
}

// firstOfEach returns, for each source, the oldest queued message that fits the pattern.
func (m *member) firstOfEach(pattern envelope) []*op {
	var first []*op
	add := func(o *op) {
		if o != nil && o.side == sendSide && pattern.takes(o.envelope) {
			first = append(first, o)
		}
	}
	switch from := m.senders[pattern.source]; {
	case !pattern.hasWildcard():
		add(m.channel(pattern).head)
		return first
	case pattern.tag != traces.AnyTag:
		for ch := range m.channelsFor(pattern) {
			add(ch.head)
		}
	case pattern.source == traces.AnySource:
		for _, from := range m.senders {
			add(from.oldest)
		}
	case from != nil:
		add(from.oldest)
	}
	if slices.ContainsFunc(first, func(o *op) bool { return o.owner.thread != nil }) { // each thread has an oldest
		return slices.CompactFunc(m.unmatched(true, pattern), func(a, b *op) bool { return a.owner == b.owner })
	}
	slices.SortFunc(first, func(a, b *op) int { return cmp.Compare(a.envelope.source, b.envelope.source) })
	return first
}

// judgeEveryCandidate reports a wildcard that is too small for whichever message it took, or of
// which the library said so. Such a receive aborts the job, and so never gives its status.
func (c *checker) judgeEveryCandidate(recv *op, candidates []*op) {
	tooLong := slices.IndexFunc(candidates, func(send *op) bool { return send.bytes > recv.bytes })
	if c.scenario || !recv.started || tooLong < 0 {
		return
	}
	oneFits := slices.ContainsFunc(candidates, func(send *op) bool { return send.bytes <= recv.bytes })
	if c.diedOfTruncation(recv) || (!oneFits && !c.undecided.guessed && !c.incomplete()) {
		c.flagTruncation(candidates[tooLong], recv)
	}
}

// diedOfTruncation reports whether the library aborted with that error, in a call that waited for this receive alone.
func (c *checker) diedOfTruncation(recv *op) bool {
	r := recv.owner
	exit := c.trace.Process(r.id).Exit
	isOtherReceive := func(o *op) bool { return o != recv && o.side == recvSide }
	return exit != nil && exit.Error == traces.ErrTruncate.String() && r.event.Pending &&
		recv.interest == awaited && !slices.ContainsFunc(r.waiting, isOtherReceive)
}

// incomplete reports whether the trace may lack calls that were made.
func (c *checker) incomplete() bool {
	return c.trace.Partial() || c.trace.Lacking(traces.LacksBeginning) ||
		slices.ContainsFunc(c.trace.Processes, func(p traces.Process) bool { return p.Incomplete })
}

// onlySender reports whether, in the whole trace, one rank alone sends messages that fit the pattern.
func (c *checker) onlySender(m *member, pattern envelope) bool {
	if pattern.source != traces.AnySource {
		return true
	}
	if c.undecided.soleSender == nil {
		c.findSoleSenders()
	}
	source, known := c.undecided.soleSender[destination{m, pattern.tag}]
	return known && source != traces.AnySource
}

func (c *checker) findSoleSenders() {
	sole := map[destination]traces.CommRank{}
	c.undecided.soleSender = sole
	if c.incomplete() {
		return
	}
	c.eachSend(func(home *member, from envelope, _ *traces.Buffer) {
		for _, to := range [...]destination{{home, from.tag}, {home, traces.AnyTag}} {
			if other, seen := sole[to]; seen && other != from.source {
				sole[to] = traces.AnySource
			} else {
				sole[to] = from.source
			}
		}
	})
}

// eachEvent reads the whole trace anew.
func (c *checker) eachEvent(yield func(*rank, *traces.Event) bool) {
	for r := range c.eachRank {
		cursor := c.trace.Cursor(r.id)
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			if !yield(r, e) {
				return
			}
		}
	}
}

// eachSend visits every call of the trace that sends a message or prepares to, with its destination.
func (c *checker) eachSend(visit func(home *member, from envelope, b *traces.Buffer)) {
	for r, e := range c.eachEvent {
		if !e.Call.Sends() {
			continue
		}
		if m := c.member(r, e.Comm); m != nil && m.isPeer(e.Send.Peer) {
			visit(c.peer(m, e.Send.Peer), envelope{m.me, e.Send.Tag}, &e.Send)
		}
	}
}
