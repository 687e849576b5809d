package ib

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/internal/seam"
	"github.com/rndv-project/rndv/internal/seam/at"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/transport"
)

// A role is one side of a rendezvous, in one state:
//
//	sender:    announcedSend → putSend | r3Send | done (RGET)
//	receiver:  putReceive (→ r3Receive) | getReceive | r3Receive
type role interface {
	state() *transfer
	finish()
}

// A striped role has RDMA operations under way.
type striped interface{ onStripeDone() }

// A transfer is what every role has.
type transfer struct {
	conn    *conn
	request *transport.Request
	serial  uint32 // this side's name for it
	partner uint32 // the other side's
	staging regcache.Staging
	remote  cookie
	stripes int // posted and not yet complete
}

func (t *transfer) state() *transfer { return t }

func (t *transfer) took(transition string) { t.conn.ep.Took(transition) }

// become makes r the role that packets for this transfer go to.
func (t *transfer) become(r role) {
	ep := t.conn.ep
	if ep.transfers == nil {
		ep.transfers = map[uint32]role{}
	}
	ep.transfers[t.serial] = r
}

// finish gives back what the transfer holds. The request keeps its error, if it has one.
func (t *transfer) finish() {
	ep := t.conn.ep
	ep.cache.Unstage(&t.staging)
	delete(ep.transfers, t.serial)
	at.RendezvousEnds.Offer(ep.Job.Seams, t.request, nil)
	t.request.Complete()
}

// prepare readies size bytes of this side for RDMA, or returns the reason for R3.
func (t *transfer) prepare(size int64) (whyR3 transport.Reason) {
	switch c := t.conn; {
	case c.ep.net.Protocol == transport.R3:
		return askedForR3
	case size <= c.limits().r3 && c.path == sharedMemory:
		return belowSMPR3
	case size <= c.limits().r3:
		return belowR3Threshold
	case c.path == datagrams:
		return noRDMA
	default:
		t.staging, whyR3 = c.ep.cache.Stage(t.request, size)
		return whyR3
	}
}

// cookie describes the staging to the other side.
func (t *transfer) cookie(protocol transport.Protocol) cookie {
	k := cookie{protocol: protocol}
	if protocol != transport.R3 {
		k.addr = t.staging.Addr
		for rail := range t.conn.rails {
			k.keys[rail] = t.staging.Entry.Regions[rail].RKey()
		}
	}
	return k
}

// stripe moves the staging by RDMA: in equal parts over all working rails if it
// is large, and otherwise over one.
func (t *transfer) stripe(op verbs.Opcode) {
	c, size := t.conn, t.staging.Size
	t.stripes = 1
	if size >= c.ep.net.StripingThreshold {
		t.stripes = int(min(int64(c.workingRails()), size))
	}
	for i, n := int64(0), int64(t.stripes); i < n; i++ {
		start, end := size*i/n, size*(i+1)/n
		t.postStripe(op, c.nextRail(), t.staging.Addr.Plus(start), end-start)
	}
}

// rdmaFields is an RDMA operation as wire events show it.
type rdmaFields struct {
	Local  hwmodel.Addr `json:"local_address"`
	Remote hwmodel.Addr `json:"remote_address"`
	RKey   verbs.RKey   `json:"rkey"`
}

func (t *transfer) postStripe(op verbs.Opcode, rail int, local hwmodel.Addr, length int64) {
	c, ep := t.conn, t.conn.ep
	r := verbs.Request{
		Op: op, Signaled: true, ID: uint64(t.serial), Label: t.request.Label, Hollow: t.request.Hollow,
		Local:  []verbs.SGE{{Addr: local, Length: length, Key: t.staging.Entry.Regions[rail].LKey()}},
		Remote: t.remote.addr + (local - t.staging.Addr), RKey: t.remote.keys[rail],
	}
	must(c.rails[rail].qp.Post(&r))
	ep.Job.Mix(uint64(r.Remote), uint64(r.RKey))
	ep.Sent(c.peer, nil, length)
	if ep.Watched() {
		name := "RDMA_WRITE"
		if op == verbs.OpRead {
			name = "RDMA_READ"
		}
		ep.Emit(transport.Event{
			Kind: "send", Name: name, Peer: c.peer, Bytes: length, Path: c.path.String(), Rail: rail,
			Fields: rdmaFields{local, r.Remote, r.RKey},
		}, r.Label)
	}
}

// An announcedSend has sent its RTS. A CTS ends the wait, or under RGET a FIN.
type announcedSend struct{ transfer }

// announce starts a rendezvous.
func (c *conn) announce(r *transport.Request) {
	ep := c.ep
	s := &announcedSend{transfer{conn: c, request: r, serial: r.Serial}}
	s.become(s)
	if whyR3 := s.prepare(r.Buffer.Size); whyR3 != "" {
		s.took("rendezvous send: RDMA is ruled out → RTS says R3")
		ep.Choose(r, transport.R3, whyR3)
	} else {
		s.took("rendezvous send: registered → RTS says RPUT or RGET")
		ep.Choose(r, ep.net.Protocol, c.whyRendezvous(r))
		if s.staging.Bounce {
			ep.PackInto(s.staging.Addr, r)
		}
	}
	c.send(&packet{
		header: header{kind: kindRTS, envelope: r.Envelope, size: r.Buffer.Size, sender: s.serial, cookie: s.cookie(r.Protocol)},
		label:  r.Label, hollow: r.Hollow, rail: anyRail,
	})
	if r.Protocol == transport.RPUT && ep.net.CacheEntries > 0 {
		// No one uses these keys before the CTS, and the match may be far
		// off. Until then the cache may evict them for a transfer that can move.
		ep.cache.Unpin(&s.staging)
	}
}

func (c *conn) whyRendezvous(r *transport.Request) transport.Reason {
	switch {
	case r.Buffer.Size <= c.limits().eager:
		return synchronous
	case c.path == sharedMemory:
		return overSMPLimit
	}
	return overEagerLimit
}

// onCTS starts the data on its way, as the receiver's cookie asks.
func (s *announcedSend) onCTS(receiver uint32, remote cookie) {
	ep, r := s.conn.ep, s.request
	remote.protocol = transport.Protocol(ep.Job.Seams.Value(seam.CTSRead, int64(remote.protocol), 0))
	s.partner, s.remote = receiver, remote
	if remote.protocol != r.Protocol {
		ep.Choose(r, remote.protocol, saidByCTS)
	}
	if remote.protocol == transport.R3 {
		s.took("rendezvous send: CTS says R3 → sending packets")
		s.startR3Send()
		return
	}
	if s.staging.Entry == nil {
		s.staging.Entry = ep.cache.Acquire(s.staging.Addr, s.staging.Size, r.Label)
	}
	if s.staging.Entry == nil {
		s.took("rendezvous send: CTS says RPUT, but registration fails → sending packets")
		ep.Choose(r, transport.R3, notRegisteredNow)
		s.startR3Send()
		return
	}
	s.took("rendezvous send: CTS says RPUT → writing")
	s.startPutSend()
}

func (s *announcedSend) onWithdrawn() {
	s.took("rendezvous send: withdrawn → done")
	s.finish()
}

// answer starts the receiver's side, once an RTS has been matched.
func (c *conn) answer(rts *message, r *transport.Request) {
	ep := c.ep
	if c.lost {
		ep.Took("rendezvous receive: matched after the connection was lost → failed")
		r.Fail()
		return
	}
	at.RendezvousMatched.Offer(ep.Job.Seams, r, nil)
	t := transfer{conn: c, request: r, serial: ep.NextSerial(), partner: rts.sender, remote: rts.cookie}
	if rts.cookie.protocol == transport.R3 {
		t.took("rendezvous receive: RTS says R3 → CTS says R3")
		t.startR3Receive()
		return
	}
	switch whyR3 := t.prepare(rts.size); {
	case whyR3 != "":
		t.took("rendezvous receive: RDMA is ruled out → CTS says R3")
		ep.Explain(c.peer, r.Label, rts.size, transport.R3, whyR3)
		t.startR3Receive()
	case rts.cookie.protocol == transport.RPUT:
		t.took("rendezvous receive: RTS says RPUT → CTS says RPUT")
		t.startPutReceive()
	case ep.reads < ep.net.RGETLimit:
		t.took("rendezvous receive: RTS says RGET → reading")
		t.startGetReceive()
	default:
		// A CTS asks the sender to move the data, so it cannot say RGET.
		t.took("rendezvous receive: RTS says RGET, but too many are being read → CTS says RPUT")
		ep.Explain(c.peer, r.Label, rts.size, transport.RPUT, tooManyReads)
		t.startPutReceive()
	}
}

func (t *transfer) clearToSend(protocol transport.Protocol) {
	protocol = transport.Protocol(t.conn.ep.Job.Seams.Value(seam.CTSWritten, int64(protocol), int64(t.remote.protocol)))
	t.conn.control(header{kind: kindCTS, sender: t.partner, receiver: t.serial, cookie: t.cookie(protocol)}, t.request.Label)
}
