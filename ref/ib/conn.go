package ib

import (
	"maps"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/transport"
)

// A conn is one side of the channel between two ranks. It is made on first use.
type conn struct {
	ep   *endpoint
	peer transport.WorldRank
	path path
	lost bool

	sendSeq, receiveSeq uint32
	rails               []rail  // empty while on datagrams
	firstRail           [1]rail // keeps the usual single rail beside the rest of the connection
	turn                uint8   // the rail that was used last

	// The fast path: a ring of slots in the peer's memory, filled by RDMA write.
	slot      uint8 // the next to fill
	slots     uint8 // free in the peer's ring
	slotsOwed uint8 // consumed in ours, and not yet handed back
	ring      hwmodel.Addr

	// Without SRQ: the receive buffers that the peer has posted for us, and the reverse.
	credits, creditsOwed uint16

	backlog []*packet          // waiting for a credit, or for the datagram window
	early   map[uint32]*packet // arrived ahead of their turn
	partial *assembly          // an eager message of several packets
	r3      r3Flow
	ud      *datagramFlow
}

type neighbor struct {
	peer transport.WorldRank
	conn *conn
}

// A rail is a connection's queue pair on one adapter.
type rail struct {
	conn    *conn
	qp      *verbs.QP
	pool    *regcache.Pool
	ringKey verbs.RKey
	down    bool
}

func (c *conn) limits() *limits { return &c.ep.net.limitsOf[c.path] }

func (c *conn) slotSize() int64 { return hwmodel.WholePages(c.limits().fast) }

func (ep *endpoint) connTo(peer transport.WorldRank) *conn {
	for i := range ep.neighbors[:min(len(ep.conns), len(ep.neighbors))] {
		if n := &ep.neighbors[i]; n.peer == peer {
			return n.conn
		}
	}
	if c := ep.conns[peer]; c != nil {
		return c
	}
	other := &ep.net.endpoints[peer]
	near, far := ep.newConn(peer), other.newConn(ep.Rank)
	switch {
	case ep.SharesNode(other.Host):
		ep.Took("connection: first use within a node → shared memory")
		connect(near, far, sharedMemory)
	case ep.net.Transport == RC:
		ep.Took("connection: first use → reliable")
		connect(near, far, reliable)
	default:
		ep.Took("connection: first use → datagrams")
		near.ud, far.ud = new(datagramFlow), new(datagramFlow)
	}
	if ep.dead || other.dead {
		near.lose()
	}
	return near
}

func (ep *endpoint) newConn(peer transport.WorldRank) *conn {
	if ep.conns[peer] == nil { // a rank's connection to itself is both sides
		ep.conns[peer] = &conn{ep: ep, peer: peer, path: datagrams}
		if n := len(ep.conns); n <= len(ep.neighbors) {
			ep.neighbors[n-1] = neighbor{peer, ep.conns[peer]}
		}
	}
	return ep.conns[peer]
}

// considerConnecting moves a hybrid pair from datagrams to a connection, once
// it has been busy or needs a rendezvous, if both sides have one to spare.
func (c *conn) considerConnecting(r *transport.Request) {
	ep := c.ep
	c.ud.messages++
	if ep.net.Transport != Hybrid || ep.net.HybridThreshold < 0 || c.lost || c.isEager(r) && c.ud.messages <= ep.net.HybridThreshold {
		return
	}
	other := &ep.net.endpoints[c.peer]
	if max(ep.connected, other.connected) >= ep.net.HybridMaxRC {
		ep.Took("connection: busy, but a side is at hybrid_max_rc → datagrams")
		return
	}
	ep.Took("connection: busy on datagrams → reliable")
	connect(c, other.conns[ep.Rank], reliable)
}

// connect is the connection manager's handshake, which runs beside the
// program: each side makes its queue pairs and its ring, and learns the other's.
func connect(near, far *conn, p path) {
	ep := near.ep
	nearRing, nearKeys := near.prepare(p)
	farRing, farKeys := nearRing, nearKeys
	if far != near {
		farRing, farKeys = far.prepare(p)
	}
	near.ring, far.ring = farRing, nearRing
	for i := range near.rails {
		near.rails[i].ringKey, far.rails[i].ringKey = farKeys[i], nearKeys[i]
		must(verbs.Connect(near.rails[i].qp, far.rails[i].qp))
	}
	if p == reliable {
		ep.Spend(ep.net.ConnectTime)
	}
	if ep.Watched() {
		ep.Emit(transport.Event{Kind: "local", Name: "connect", Peer: near.peer, Path: p.String()}, hwmodel.NoLabel)
	}
}

// prepare makes one side's queue pairs, and returns the address and keys of its ring.
func (c *conn) prepare(p path) (ring hwmodel.Addr, keys [MaxRails]verbs.RKey) {
	ep, net := c.ep, c.ep.net
	c.path, c.slots, c.credits = p, uint8(net.FastPathSlots), uint16(net.Credits)
	c.rails = c.firstRail[:]
	if p == reliable {
		c.rails = append(c.rails, make([]rail, len(ep.domains)-1)...)
		ep.connected++
	}
	ringSize := int64(net.FastPathSlots) * c.slotSize()
	ring = ep.Memory.Reserve(ringSize)
	for i := range c.rails {
		r, pd := &c.rails[i], ep.domains[i]
		if net.SRQ {
			r.pool = ep.shared[i]
		} else { // a credit is good on any rail, so each has buffers for all of them
			r.pool = regcache.NewPool(ep.Host, pd, net.Credits, net.Credits, net.BufferSize)
		}
		r.conn, r.qp = c, pd.NewRC(ep.cq, r.pool.Queue)
		r.qp.Context = r
		keys[i] = pd.Register(ring, ringSize, verbs.LocalWrite|verbs.RemoteWrite|verbs.Polled).RKey()
	}
	return ring, keys
}

// must guards verbs calls that fail only if this package misuses them.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// nextRail takes the working rails in turn.
func (c *conn) nextRail() int {
	for range c.rails {
		c.turn++
		if int(c.turn) >= len(c.rails) {
			c.turn = 0
		}
		if !c.rails[c.turn].down {
			break
		}
	}
	return int(c.turn)
}

func (c *conn) workingRails() (n int) {
	for i := range c.rails {
		if !c.rails[i].down {
			n++
		}
	}
	return n
}

func (r *rail) onCompletion(done *verbs.Completion) {
	c := r.conn
	switch {
	case done.Op == verbs.OpReceive || done.Op == verbs.OpWritten:
		r.onPacket(done)
	case c.lost:
	case done.Status == verbs.Success:
		c.ep.transfers[uint32(done.ID)].(striped).onStripeDone()
	default:
		r.onError(done)
	}
}

// onError moves the work of a dead rail to the next one. A queue pair flushes
// in order, and all of its work goes the same way, so a FIN still follows the
// data that it stands for. If the next rail is dead too, it flushes in its turn.
func (r *rail) onError(done *verbs.Completion) {
	c, ep := r.conn, r.conn.ep
	r.down = true
	if ep.Watched() {
		ep.Emit(transport.Event{Kind: "hardware", Name: done.Status.String(), Peer: c.peer, Rail: r.qp.Rail(), Bytes: done.Bytes}, done.Label)
	}
	if done.Status != verbs.RetryExceeded && done.Status != verbs.Flushed || c.workingRails() == 0 {
		ep.Took("connection: a fatal completion, or no rail left → lost")
		c.lose()
		return
	}
	next, request := (r.qp.Rail()+1)%len(c.rails), &done.Request
	if request.Signaled {
		ep.Took("rail: down with a stripe → posted on the next rail")
		ep.transfers[uint32(request.ID)].state().postStripe(request.Op, next, request.Local[0].Addr, done.Bytes)
		return
	}
	ep.Took("rail: down with a packet → posted on the next rail")
	request.RKey = c.rails[next].ringKey
	c.post(c.rails[next].qp, request)
}

// lose gives the connection up, and tells the process manager.
func (c *conn) lose() {
	if !c.lost {
		c.ep.Lose(c.peer)
		c.close()
	}
}

// close fails everything under way. The queue pairs go first, so that the peer
// cannot touch a buffer that is handed back to the program.
func (c *conn) close() {
	ep := c.ep
	c.lost = true
	for i := range c.rails {
		c.rails[i].qp.Fail()
	}
	for _, serial := range slices.Sorted(maps.Keys(ep.transfers)) {
		if t := ep.transfers[serial]; t.state().conn == c {
			ep.Took("rendezvous: the connection is lost → failed")
			t.state().request.Status.Error = transport.Failed
			t.finish()
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(c.early)) {
		ep.Memory.Free(c.early[seq].addr, c.early[seq].length)
	}
	if c.partial != nil {
		c.partial.discard()
	}
	c.backlog, c.early, c.partial, c.r3 = nil, nil, nil, r3Flow{}
	if c.ud != nil {
		c.ud.unacked = nil
	}
}

// leftovers audits a quiet connection: every credit is on one side or the other.
func (c *conn) leftovers(far *conn, count func(string, int)) {
	net := c.ep.net
	count("packets", len(c.backlog)+len(c.early))
	count("R3 bytes", int(c.r3.unacked-far.r3.consumed))
	if c.ud != nil {
		count("packets", len(c.ud.unacked))
	}
	if c.path == datagrams {
		return
	}
	count("fast-path slots", net.FastPathSlots-int(c.slots)-int(far.slotsOwed))
	count("credits", net.Credits-int(c.credits)-int(far.creditsOwed))
	for i := 0; i < len(c.rails) && !net.SRQ; i++ {
		count("receive buffers", c.rails[i].pool.Missing())
	}
}
