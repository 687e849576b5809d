package ib

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/ref/transport"
)

// r3Flow is a connection's R3 traffic. With a shared receive queue there are
// no credits, so a window keeps one sender from taking all the buffers.
type r3Flow struct {
	sends    []*r3Send // served one after another
	unacked  int64     // bytes sent
	consumed int64     // bytes received and not yet acknowledged
}

// An r3Send copies its message into packets as the connection has room. It is
// done when the last one has been sent.
type r3Send struct {
	transfer
	sent int64
}

func (t *transfer) startR3Send() {
	s := &r3Send{transfer: *t}
	s.become(s)
	s.conn.ep.cache.Unstage(&s.staging)
	if s.request.Buffer.Size == 0 {
		s.took("R3 send: nothing to send → done")
		s.finish()
		return
	}
	s.conn.r3.sends = append(s.conn.r3.sends, s)
	s.conn.pumpR3()
}

func (c *conn) pumpR3() {
	net := c.ep.net
	for len(c.r3.sends) > 0 && len(c.backlog) == 0 {
		s := c.r3.sends[0]
		if net.SRQ && c.r3.unacked >= net.R3Window {
			s.took("R3 send: the window is full → waiting for an acknowledgement")
			return
		}
		s.sendPacket()
		if s.sent == s.request.Buffer.Size {
			s.took("R3 send: the last packet is sent → done")
			c.r3.sends[0], c.r3.sends = nil, c.r3.sends[1:]
			s.finish()
		}
	}
}

func (s *r3Send) sendPacket() {
	c, r := s.conn, s.request
	length := min(c.limits().packet, r.Buffer.Size-s.sent)
	c.send(&packet{
		header: header{kind: kindR3Data, receiver: s.partner},
		length: length, data: c.ep.Pack(r, s.sent, length), label: r.Label, hollow: r.Hollow, rail: anyRail,
	})
	s.sent += length
	c.r3.unacked += length
}

// onR3Ack opens the window by what the receiver has consumed. More may have
// been sent meanwhile, so it need not leave the window empty.
func (c *conn) onR3Ack(bytes int64) {
	c.ep.Took("R3 send: an acknowledgement → window opened")
	c.r3.unacked -= bytes
}

// countR3 acknowledges R3 data when it reaches the mark.
func (c *conn) countR3(bytes int64) {
	net := c.ep.net
	c.r3.consumed += bytes
	if net.SRQ && c.r3.consumed >= net.R3AckMark {
		c.control(header{kind: kindR3Ack, size: c.r3.consumed}, hwmodel.NoLabel)
		c.r3.consumed = 0
	}
}

// An r3Target is a role that R3 data may be addressed to.
type r3Target interface {
	onR3Data(payload hwmodel.Addr, length int64)
}

// An r3Receive copies packets into its IOV. It is done when the whole message
// has passed, even the part that a truncated receive drops.
type r3Receive struct {
	transfer
	arrived int64
}

// startR3Receive sends the CTS first: once complete, the request is no longer ours.
func (t *transfer) startR3Receive() {
	r := &r3Receive{transfer: *t}
	r.become(r)
	r.clearToSend(transport.R3)
	if r.request.Status.Size == 0 {
		r.took("R3 receive: nothing to receive → done")
		r.finish()
	}
}

func (r *r3Receive) onR3Data(payload hwmodel.Addr, length int64) {
	r.conn.ep.Unpack(r.request, payload, length)
	r.arrived += length
	if r.arrived < r.request.Status.Size {
		r.took("R3 receive: a packet, and others are to come → receiving packets")
		return
	}
	r.took("R3 receive: the last packet → done")
	r.finish()
}
