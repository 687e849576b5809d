package ib

import (
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/transport"
)

// control sends a packet without payload.
func (c *conn) control(h header, label hwmodel.Label) {
	c.send(&packet{header: h, label: label, rail: anyRail})
}

// send gives a packet its place in the connection's order. It goes out now if
// the peer has room for it, and otherwise a copy waits in the backlog.
func (c *conn) send(p *packet) {
	if c.lost {
		return
	}
	p.seq = c.sendSeq
	c.sendSeq++
	if len(c.backlog) == 0 && c.hasRoom(p.length) {
		c.transmit(p)
		return
	}
	c.ep.Took("packet: no credit, or the window is full → backlog")
	c.backlog = append(c.backlog, p.clone())
	c.ep.Note("backlog", p.label, p.length)
}

func (p *packet) clone() *packet {
	clone := *p
	clone.data = slices.Clone(p.data)
	return &clone
}

func (c *conn) fitsRing(length int64) bool { return c.slots > 0 && length <= c.limits().fast }

func (c *conn) hasRoom(length int64) bool {
	if c.path == datagrams {
		return len(c.ud.unacked) < c.ep.net.UDWindow
	}
	return c.ep.net.SRQ || c.credits > 0 || c.fitsRing(length)
}

// resume sends what was waiting for room.
func (c *conn) resume() {
	for len(c.backlog) > 0 && c.hasRoom(c.backlog[0].length) {
		c.ep.Took("packet: in the backlog, and room returns → sent")
		c.transmit(c.backlog[0])
		c.backlog[0], c.backlog = nil, c.backlog[1:]
	}
	c.pumpR3()
}

func (c *conn) transmit(p *packet) {
	if c.path == datagrams {
		c.sendDatagram(p.clone())
		return
	}
	net, rail := c.ep.net, p.rail
	if rail == anyRail {
		rail = c.nextRail()
	}
	c.piggyback(p)
	r := c.requestFor(p)
	if c.fitsRing(p.length) {
		c.ep.Took("packet: small, and a slot is free → written to the ring")
		r.Op, r.RKey, r.Remote = verbs.OpWrite, c.rails[rail].ringKey, c.ring.Plus(int64(c.slot)*c.slotSize())
		c.slots--
		c.slot++
		if int(c.slot) == net.FastPathSlots {
			c.slot = 0
		}
	} else {
		c.ep.Took("packet: large, or the ring is full → sent to a receive buffer")
		if !net.SRQ {
			c.credits--
		}
	}
	c.post(c.rails[rail].qp, r)
}

// piggyback gives a packet the credits that this side owes. Only reliable
// packets take them, since a datagram may arrive twice or never.
func (c *conn) piggyback(p *packet) {
	p.slots, p.credits, c.slotsOwed, c.creditsOwed = c.slotsOwed, c.creditsOwed, 0, 0
}

// requestFor encodes a packet as a send.
func (c *conn) requestFor(p *packet) *verbs.Request {
	net := c.ep.net
	p.ack = c.receiveSeq
	r := &net.request
	r.Op, r.Label, r.Hollow, r.To = verbs.OpSend, p.label, p.hollow, nil
	r.Header, r.Inline, r.InlineLength = p.encode(net.encoded[:0]), p.data, p.length
	return r
}

func (c *conn) post(qp *verbs.QP, r *verbs.Request) {
	must(qp.Post(r))
	c.ep.Sent(c.peer, r.Header, r.InlineLength)
	if c.ep.Watched() {
		c.show("send", qp, r, r.InlineLength)
	}
}

// show reports a packet as it is on the wire.
func (c *conn) show(direction string, qp *verbs.QP, r *verbs.Request, length int64) {
	var h header
	h.decode(r.Header)
	path := c.path.String()
	if qp.Context == nil {
		path = datagrams.String()
	} else if r.Op == verbs.OpWrite || r.Op == verbs.OpWritten {
		path += "-fast"
	}
	c.ep.Emit(transport.Event{
		Kind: direction, Name: kinds[h.kind].name, Peer: c.peer, Bytes: length,
		Path: path, Rail: qp.Rail(), Fields: h.fields(len(c.rails)),
	}, r.Label)
}

// onPacket takes a packet from the ring or from a receive buffer.
func (r *rail) onPacket(done *verbs.Completion) {
	c, ep := r.conn, r.conn.ep
	if done.Op == verbs.OpReceive && !ep.net.SRQ {
		c.creditsOwed++
	}
	c.accept(done, done.Remote)
	ep.Memory.Discard(done.Remote, done.Bytes)
	if done.Op == verbs.OpReceive && r.pool.HandBack() && ep.net.SRQ {
		ep.Took("shared receive queue: under its low mark → refilled")
	}
	c.returnCredits()
}

// accept puts a packet in its place in the order. Rails and datagrams overtake
// one another, and MPI's matching must not see that.
func (c *conn) accept(done *verbs.Completion, payload hwmodel.Addr) {
	ep := c.ep
	if c.lost {
		return
	}
	if ep.Watched() {
		c.show("receive", done.QP, &done.Request, done.Bytes)
	}
	p := packet{length: done.Bytes, addr: payload, label: done.Label, hollow: done.Hollow, inRing: done.Op == verbs.OpWritten}
	p.decode(done.Header)
	c.slots += p.slots
	c.credits += p.credits
	if c.ud != nil {
		c.onAck(p.ack)
	}
	switch ahead := int32(p.seq - c.receiveSeq); {
	case p.kind >= kindCredit:
	case ahead == 0:
		c.consume(&p)
		c.consumeEarly()
	case ahead < 0 || c.early[p.seq] != nil:
		ep.Took("packet: seen before → dropped")
	default:
		ep.Took("packet: ahead of its turn → kept")
		if c.early == nil {
			c.early = map[uint32]*packet{}
		}
		p.addr = ep.Keep(p.addr, p.length, p.hollow)
		c.early[p.seq] = p.clone()
		ep.Note("out-of-order", p.label, p.length)
	}
	if len(c.backlog) > 0 || len(c.r3.sends) > 0 {
		c.resume()
	}
}

func (c *conn) consume(p *packet) {
	c.receiveSeq++
	if p.inRing {
		c.slotsOwed++ // in order, so that the sender's next slot is the one freed first
	}
	c.dispatch(p)
}

func (c *conn) consumeEarly() {
	for len(c.early) > 0 && c.early[c.receiveSeq] != nil {
		c.ep.Took("packet: kept, and its turn comes → consumed")
		p := c.early[c.receiveSeq]
		delete(c.early, c.receiveSeq)
		c.consume(p)
		c.ep.Memory.Free(p.addr, p.length)
	}
}

// returnCredits sends credits by themselves when half are owed and no packet
// has taken them along. It is a write that needs no credit, or two sides that
// had both run out could never go on.
func (c *conn) returnCredits() {
	net := c.ep.net
	if c.lost || int(c.slotsOwed) <= net.FastPathSlots/2 && int(c.creditsOwed) <= net.Credits/2 {
		return
	}
	c.ep.Took("credits: over half are owed → returned by themselves")
	rail := &c.rails[c.nextRail()]
	p := packet{header: header{kind: kindCredit}, label: hwmodel.NoLabel}
	c.piggyback(&p)
	r := c.requestFor(&p)
	r.Op, r.RKey, r.Remote = verbs.OpWrite, rail.ringKey, c.ring
	c.post(rail.qp, r)
}
