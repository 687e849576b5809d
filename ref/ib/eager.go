package ib

import "github.com/rndv-project/rndv/ref/transport"

func (c *conn) isEager(r *transport.Request) bool {
	return r.Buffer.Size <= c.limits().eager && r.Mode != transport.Synchronous
}

// sendEager copies the message into packets, after which the send is complete.
func (c *conn) sendEager(r *transport.Request) {
	ep, size := c.ep, r.Buffer.Size
	step, why := c.limits().packet, fitsEagerLimit
	if len(c.backlog) == 0 && (c.fitsRing(size) || c.path == datagrams && size <= c.limits().fast) {
		step, why = size, fitsFastPath
	}
	if c.path == sharedMemory {
		why = fitsSharedMemory
	}
	ep.Choose(r, transport.Eager, why)
	ep.Took("eager send: copied into packets → done")
	p := packet{
		header: header{kind: kindEager, envelope: r.Envelope, size: size, sender: r.Serial},
		label:  r.Label, hollow: r.Hollow, rail: anyRail,
	}
	for offset := int64(0); offset < size || p.kind == kindEager; offset += p.length {
		p.length = min(step, size-offset)
		p.data = ep.Pack(r, offset, p.length)
		c.send(&p)
		p.kind = kindMore
	}
	r.Complete()
}

// An assembly is an eager message of which some packets have come. They follow
// one another in the connection's order, so a connection has at most one.
type assembly struct {
	message
	filled int64
}

func (c *conn) onEager(p *packet) {
	m := c.newMessage(p)
	if p.length == p.size {
		c.ep.arrive(&m)
		return
	}
	c.ep.Took("eager receive: the first of several packets → assembling")
	m.data, m.kept = c.ep.Memory.Alloc(m.size), true
	c.partial = &assembly{message: m}
	c.onMore(p)
}

func (c *conn) onMore(p *packet) {
	a := c.partial
	c.ep.Copy(a.data.Plus(a.filled), p.addr, p.length, a.hollow)
	a.filled += p.length
	if a.filled == a.size {
		c.ep.Took("eager receive: the last packet → arrived")
		c.partial = nil
		c.ep.arrive(&a.message)
	}
}
