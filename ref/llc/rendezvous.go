package llc

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/transport"
)

// pullPackets is how many packets one PULL asks for.
const pullPackets = 32

// A transfer is one side of a rendezvous.
type transfer struct {
	conn            *conn
	request         *transport.Request
	serial, partner uint32
	staging         regcache.Staging
	asked           int64 // bytes that a puller has asked for
}

// The roles.
type (
	sender transfer // has sent its RTS, serves PULLs, and is done at the FIN
	reader transfer // has posted its read, and is done when that completes
	puller transfer // cannot read, and asks for packets until it has all that fits
)

func (c *conn) newTransfer(r *transport.Request, serial uint32) *transfer {
	t := &transfer{conn: c, request: r, serial: serial}
	c.ep.transfers[serial] = t
	return t
}

func (t *transfer) finish() {
	ep := t.conn.ep
	delete(ep.transfers, t.serial)
	ep.cache.Unstage(&t.staging)
	t.request.Complete()
}

func (c *conn) announce(r *transport.Request, why transport.Reason) {
	ep, t := c.ep, c.newTransfer(r, r.Serial)
	rts := header{kind: kindRTS, tag: packTag(r.Envelope), size: r.Buffer.Size, sender: r.Serial}
	var whyNot transport.Reason
	t.staging, whyNot = ep.cache.Stage(r, rts.size)
	if whyNot != "" {
		ep.Took("llc send: large, and not registered → RTS without a key")
		ep.Choose(r, transport.R3, whyNot)
	} else {
		ep.Took("llc send: large, and registered → RTS with a key")
		ep.Choose(r, transport.RGET, why)
		rts.addr, rts.key = t.staging.Addr, t.staging.Entry.Regions[0].RKey()
		if t.staging.Bounce {
			ep.PackInto(t.staging.Addr, r)
		}
	}
	c.sendData(rts, r, 0, 0)
}

func (s *sender) onPull(pull header) {
	ep, r := s.conn.ep, s.request
	ep.Took("llc send: PULL → packets sent")
	if r.Protocol != transport.R3 {
		ep.Choose(r, transport.R3, "the receiver cannot read, and asks for packets")
	}
	for offset, end := int64(pull.addr), int64(pull.addr)+pull.size; offset < end; offset += ep.net.BufferSize {
		s.conn.sendData(header{kind: kindData, receiver: pull.receiver}, r, offset, min(ep.net.BufferSize, end-offset))
	}
}

func (s *sender) onFin() {
	s.conn.ep.Took("llc send: FIN → done")
	(*transfer)(s).finish()
}

// fetch starts to bring in as much of an announced message as fits.
func (c *conn) fetch(rts header, r *transport.Request) {
	ep := c.ep
	if c.lost {
		r.Fail()
		return
	}
	t := c.newTransfer(r, ep.NextSerial())
	t.partner = rts.sender
	if r.Fitting() == 0 {
		ep.Took("llc receive: nothing to fetch → FIN, done")
		t.sendFin()
		return
	}
	if rts.key != 0 {
		var whyNot transport.Reason
		t.staging, whyNot = ep.cache.Stage(r, r.Fitting())
		if whyNot == "" {
			ep.Took("llc receive: both sides are registered → reading")
			(*reader)(t).read(rts)
			return
		}
		ep.Explain(c.peer, r.Label, rts.size, transport.R3, whyNot)
	}
	ep.Took("llc receive: a side is not registered → pulling")
	(*puller)(t).pull()
}

func (t *transfer) sendFin() {
	t.conn.control(header{kind: kindFin, sender: t.partner}, t.request.Label)
	t.finish()
}

func (r *reader) read(rts header) {
	s := &r.staging
	r.conn.post(&verbs.Request{
		Op: verbs.OpRead, Signaled: true, ID: uint64(r.serial), Label: r.request.Label, Hollow: r.request.Hollow,
		Local: []verbs.SGE{{Addr: s.Addr, Length: s.Size, Key: s.Entry.Regions[0].LKey()}}, Remote: rts.addr, RKey: rts.key,
	}, "RDMA_READ", s.Size, header{kind: kindData, addr: rts.addr, key: rts.key})
}

func (r *reader) onRead() {
	ep := r.conn.ep
	ep.Took("llc receive: the read completes → FIN, done")
	ep.cache.Land(&r.staging, r.request)
	(*transfer)(r).sendFin()
}

func (p *puller) pull() {
	size := min(pullPackets*p.conn.ep.net.BufferSize, p.request.Fitting()-p.asked)
	p.conn.control(header{kind: kindPull, size: size, addr: hwmodel.Addr(p.asked), sender: p.partner, receiver: p.serial}, p.request.Label)
	p.asked += size
}

func (p *puller) onData(payload hwmodel.Addr, length int64) {
	ep, r := p.conn.ep, p.request
	ep.Unpack(r, payload, length)
	switch r.Status.Received {
	case r.Fitting():
		ep.Took("llc receive: the last packet → FIN, done")
		(*transfer)(p).sendFin()
	case p.asked:
		ep.Took("llc receive: the last packet of a PULL → pulling")
		p.pull()
	}
}
