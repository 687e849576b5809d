package check

import (
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// choice is what the trace says of an operation's fate, if it says anything.
type choice struct {
	traces.Outcome
	known bool
}

var undecidedChoice = choice{traces.Outcome{Fate: traces.Undecided}, true}

func choiceAt(e *traces.Event, i int) choice {
	switch {
	case e.Error != traces.Success && e.Error != traces.ErrTruncate:
		return undecidedChoice
	case len(e.Outcomes) > 0:
		o, known := e.OutcomeAt(i)
		return choice{o, known}
	}
	return choice{}
}

// receiveChoice takes a blocking call's choice from its own status.
func receiveChoice(e *traces.Event) choice {
	pick := choiceAt(e, 0)
	if r := firstResult(e); r != nil && r.HasStatus && !pick.known {
		return choice{traces.Outcome{Source: r.Source, Tag: r.Tag}, true}
	}
	return pick
}

// transfer starts a send, a receive, or both.
func (c *checker) transfer(r *rank, e *traces.Event) {
	var first, second *op
	if e.Call.Receives() {
		first = c.newOp(r, recvSide, &e.Recv)
		c.startReceive(first, c.member(r, e.Comm), &e.Recv, receiveChoice(e))
	}
	if e.Call.Sends() {
		b := &e.Send
		if mpi.Of(e.Call).Replaces() {
			copied := *b // the library sends from a copy, so the two sides do not overlap
			copied.Place, b = traces.Fresh, &copied
		}
		first, second = c.newOp(r, sendSide, b), first
		c.startSend(first, c.member(r, e.Comm), b, e.Call.Mode(), choiceAt(e, 0))
	}
	c.judgeRefusal(r, e)
	if e.Call.Nonblocking() {
		first.twin = second
		c.bind(r, e, request{op: first})
		return
	}
	r.await(first)
	if second != nil {
		r.await(second)
	}
}

func (c *checker) countSend(b *traces.Buffer) {
	if size := c.size(b.Count, b.Type); b.Peer >= 0 && size >= 0 {
		c.report.Messages++
		c.report.Bytes += min(size, 1<<63-1-c.report.Bytes)
	}
}

func (c *checker) startSend(o *op, m *member, b *traces.Buffer, mode traces.SendMode, pick choice) {
	c.countSend(b)
	r := o.owner
	o.mode, o.bytes, o.payload = mode, c.size(b.Count, b.Type), digestOf(&b.Payload)
	if !c.validSide(o, m, b) {
		pick = undecidedChoice
	}
	if m == nil || !m.isPeer(b.Peer) || pick.Fate == traces.Cancelled {
		o.done = true
		m.noteIfToNobody(o)
		return
	}
	o.home, o.envelope = c.peer(m, b.Peer), envelope{m.me, b.Tag}
	o.done = mode == traces.Buffered
	switch {
	case pick.Fate == traces.Undecided:
		c.doubt(o)
	case r.concurrent:
		c.stopPairing(o.home, envelope{m.me, traces.AnyTag})
		c.sendUnpaired(o)
	default:
		c.track(o, 0, b, b.Count, false)
		if mode == traces.Buffered {
			r.bufferFor(m).add(o)
		}
		c.send(o)
	}
}

// prepareReceive gives a receive or a probe its envelope, and reports whether it takes part in matching.
func (c *checker) prepareReceive(o *op, m *member, b *traces.Buffer, pick choice) (matches bool) {
	o.bytes, o.envelope = c.size(b.Count, b.Type), envelope{b.Peer, b.Tag}
	if !c.validSide(o, m, b) {
		pick = undecidedChoice
	}
	if m == nil || (!m.isPeer(b.Peer) && b.Peer != traces.AnySource) || pick.Fate == traces.Cancelled {
		o.done = true
		m.noteIfToNobody(o)
		if o.comm == traces.UnknownComm {
			o.owner.doubtClock()
		}
		return false
	}
	o.home = m
	if pinned := (envelope{pick.Source, pick.Tag}); b.HasWildcard() {
		// A status that does not fit the receive is reported with its result, and pins nothing.
		fits := pick.known && m.isPeer(pinned.source) && pinned.tag >= 0 && o.envelope.takes(pinned)
		if fits && pick.Fate == traces.Matched {
			o.envelope = pinned
		}
	}
	if pick.Fate == traces.Undecided {
		c.doubt(o)
		return false
	}
	return true
}

func (c *checker) startReceive(o *op, m *member, b *traces.Buffer, pick choice) {
	o.started = true
	if c.prepareReceive(o, m, b, pick) {
		c.track(o, 0, b, b.Count, true)
		c.receive(o)
	}
}

func (c *checker) probe(r *rank, e *traces.Event) {
	o := c.newOp(r, probeSide, &e.Recv)
	if e.Misses > 0 || (e.Pending && e.Call.Polls()) {
		c.validSide(o, c.member(r, e.Comm), &e.Recv)
		c.retire(o)
		return
	}
	matches := c.prepareReceive(o, c.member(r, e.Comm), &e.Recv, receiveChoice(e))
	c.judgeRefusal(r, e)
	switch {
	case !matches:
	case takesMessage(e.Call):
		c.receive(o)
	default:
		c.peek(o)
	}
	r.await(o)
}

func takesMessage(k traces.Call) bool { return k == traces.Mprobe || k == traces.Improbe }

func (c *checker) leaveProbe(r *rank, e *traces.Event) {
	if len(r.waiting) == 0 {
		return
	}
	o := r.waiting[0]
	c.takeResult(o, e, firstResult(e))
	c.observe(o)
	if !takesMessage(e.Call) || e.Message == traces.NoMessage {
		c.withdrawProbe(o)
		c.retire(o)
		return
	}
	if o.partner != nil && !o.isPooled() {
		c.judgeProbe(o, o.partner)
	}
	o.interest, o.result = active, result{}
	if earlier := r.messages.Get(int32(e.Message)); earlier != nil {
		c.leakMessage(earlier)
	}
	r.messages.Set(int32(e.Message), o)
}

// receiveMatched gives a buffer to the message that a matched probe took. Only now has its receive started.
func (c *checker) receiveMatched(r *rank, e *traces.Event) {
	o := r.messages.Get(int32(e.Message))
	r.messages.Set(int32(e.Message), nil)
	k := r.sideOf(recvSide, &e.Recv)
	if o == nil {
		k.peer, k.tag, k.comm = traces.AnySource, traces.AnyTag, traces.UnknownComm
		o = c.newOp(r, recvSide, &e.Recv)
		o.call, o.done = k, true
	} else {
		k.peer, k.tag, k.comm = o.envelope.source, o.envelope.tag, o.comm
		o.call, o.clock = k, r.snapshot()
	}
	o.bytes, o.started = c.size(e.Recv.Count, e.Recv.Type), true
	if c.validBuffer(&k, &e.Recv, e.Recv.Count, e.Recv.Type) && o.home != nil {
		c.track(o, 0, &e.Recv, e.Recv.Count, true)
	}
	c.judgeRefusal(r, e)
	if o.partner != nil {
		c.complete(o.partner)
	}
	if e.Call == traces.Imrecv {
		c.bind(r, e, request{op: o})
	} else {
		r.await(o)
	}
}
