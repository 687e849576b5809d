package llc

import (
	"maps"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/internal/matchbits"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/transport"
)

// A network is what the endpoints of a job share. Only the setting up of
// connections uses its list of endpoints.
type network struct {
	Config
	endpoints []endpoint
	encoded   [verbs.MaxHeader]byte
}

// An endpoint is one rank's LLC. Its address is its rank in the job.
type endpoint struct {
	*transport.Process
	net   *network
	pd    *verbs.PD
	cq    *verbs.CQ
	pool  *regcache.Pool
	cache regcache.Cache
	conns map[transport.WorldRank]*conn

	posted     matchbits.Patterns[*transport.Request]
	unexpected matchbits.Keys[message]
	transfers  map[uint32]*transfer // the rendezvous under way, by serial number
}

// A conn is one reliable connection, which keeps a sender's messages in order.
type conn struct {
	ep   *endpoint
	peer transport.WorldRank
	qp   *verbs.QP
	lost bool
}

// New returns an endpoint for each process of a job.
func New(job *transport.Job, config Config) []transport.Endpoint {
	net := &network{Config: config, endpoints: make([]endpoint, job.Ranks())}
	subnet := verbs.NewSubnet(job.Fabric)
	subnet.RNRRetry = config.RNRRetry
	var all []transport.Endpoint
	for rank := range net.endpoints {
		ep, p := &net.endpoints[rank], job.Process(transport.WorldRank(rank))
		ep.Process, ep.net, ep.pd, ep.cq = p, net, subnet.NewPD(p.Host, 0), subnet.NewCQ(p.Host, config.CQSize)
		ep.pool = regcache.NewPool(p.Host, ep.pd, config.SRQFill, config.SRQLow, max(config.EagerLimit, config.BufferSize))
		ep.cache = regcache.NewCache(p, []*verbs.PD{ep.pd}, regcache.Limits{Entries: config.CacheEntries, Bytes: config.PinLimit})
		ep.conns, ep.transfers = map[transport.WorldRank]*conn{}, map[uint32]*transfer{}
		all = append(all, ep)
	}
	return all
}

func (ep *endpoint) connTo(peer transport.WorldRank) *conn {
	if ep.conns[peer] == nil {
		ep.Spend(ep.net.ConnectTime)
		if err := verbs.Connect(ep.newQP(peer), ep.net.endpoints[peer].newQP(ep.Rank)); err != nil {
			panic(err) // both are new, and on the same rail
		}
	}
	return ep.conns[peer]
}

func (ep *endpoint) newQP(peer transport.WorldRank) *verbs.QP {
	if ep.conns[peer] == nil { // a rank's connection to itself is both sides
		c := &conn{ep: ep, peer: peer, qp: ep.pd.NewRC(ep.cq, ep.pool.Queue)}
		c.qp.Context, ep.conns[peer] = c, c
	}
	return ep.conns[peer].qp
}

func (c *conn) post(r *verbs.Request, name string, length int64, fields header) {
	if err := c.qp.Post(r); err != nil {
		panic(err) // a connected queue pair takes every request that this package makes
	}
	c.ep.Sent(c.peer, r.Header, length)
	if c.ep.Watched() {
		c.ep.Emit(transport.Event{Kind: "send", Name: name, Peer: c.peer, Bytes: length, Fields: fields.fields()}, r.Label)
	}
}

// control sends a packet without payload.
func (c *conn) control(h header, label hwmodel.Label) {
	c.post(&verbs.Request{Header: h.encode(c.ep.net.encoded[:0]), Label: label}, h.kind.String(), 0, h)
}

// sendData sends a packet of a message, with length bytes of it.
func (c *conn) sendData(h header, r *transport.Request, offset, length int64) {
	c.post(&verbs.Request{
		Header: h.encode(c.ep.net.encoded[:0]), Inline: c.ep.Pack(r, offset, length), InlineLength: length, Label: r.Label, Hollow: r.Hollow,
	}, h.kind.String(), length, h)
}

func (ep *endpoint) Send(r *transport.Request) {
	c, size := ep.connTo(r.Peer), r.Buffer.Size
	r.Serial = ep.NextSerial()
	switch {
	case c.lost:
		ep.Took("llc send: the connection is lost → failed")
		r.Fail()
	case size > ep.net.EagerLimit:
		c.announce(r, "{size} is over eager_limit")
	case r.Mode == transport.Synchronous:
		c.announce(r, "a synchronous send waits for its receive")
	default:
		ep.Took("llc send: small → copied into a packet, done")
		ep.Choose(r, transport.Eager, "{size} is within eager_limit")
		c.sendData(header{kind: kindEager, tag: packTag(r.Envelope), size: size, sender: r.Serial}, r, 0, size)
		r.Complete()
	}
}

// A message is an EAGER or RTS packet that waits for its receive.
type message struct {
	header
	conn   *conn
	data   hwmodel.Addr
	label  hwmodel.Label
	hollow bool
	kept   bool // data is a copy, to be freed
}

func (m *message) key() matchbits.Key { return matchbits.Key{Bits: m.tag, ID: uint32(m.conn.peer)} }

func (ep *endpoint) arrive(m *message) {
	if h := ep.posted.First(m.key()); h != matchbits.None {
		ep.Took("llc message: a receive is posted → matched")
		m.Receive(ep.posted.Remove(h))
		return
	}
	ep.Took("llc message: no receive is posted → unexpected")
	m.kept = m.kind == kindEager
	if m.kept {
		m.data = ep.Keep(m.data, m.size, m.hollow)
	}
	ep.unexpected.Append(m.key(), *m)
	ep.Note("unexpected", m.label, m.size)
}

// Receive starts the receive that the message has matched.
func (m *message) Receive(r *transport.Request) {
	ep := m.conn.ep
	r.Matched(m.status(r.Group), m.label, m.hollow)
	ep.Note("match", m.label, m.size)
	if m.kind == kindRTS {
		m.conn.fetch(m.header, r)
		return
	}
	ep.Unpack(r, m.data, m.size)
	if m.kept {
		ep.Memory.Free(m.data, m.size)
	}
	r.Complete()
}

func (ep *endpoint) Withdraw(r *transport.Request) {
	ep.Withdrawing(r)
	ep.connTo(r.Peer).control(header{kind: kindWithdraw, tag: packTag(r.Envelope), sender: r.Serial}, r.Label)
}

func (ep *endpoint) onWithdraw(notice *message) {
	for h := range ep.unexpected.Matching(matchbits.Pattern{Key: notice.key()}) {
		if ep.unexpected.Value(h).sender != notice.sender {
			continue
		}
		ep.Took("llc message: unexpected, and its sender cancels → withdrawn")
		if m := ep.unexpected.Remove(h); m.kept {
			ep.Memory.Free(m.data, m.size)
		}
		notice.conn.control(header{kind: kindWithdrawn, sender: notice.sender}, notice.label)
		return
	}
	ep.Took("llc message: matched, and its sender cancels → kept")
	notice.conn.control(header{kind: kindKept, sender: notice.sender}, notice.label)
}

func (ep *endpoint) Progress() {
	for done := ep.cq.Poll(); done != nil; done = ep.cq.Poll() {
		switch c := done.QP.Context.(*conn); {
		case c.lost:
		case done.Status != verbs.Success:
			ep.Took("llc connection: an error completion → lost")
			c.lose()
		case done.Op == verbs.OpRead:
			(*reader)(ep.transfers[uint32(done.ID)]).onRead()
		default:
			c.onPacket(done)
		}
		if done.Op == verbs.OpReceive {
			ep.Memory.Discard(done.Remote, done.Bytes)
			ep.pool.HandBack()
		}
	}
	if ep.cq.Overrun() {
		for _, peer := range slices.Sorted(maps.Keys(ep.conns)) {
			ep.conns[peer].lose()
		}
	}
}

func (c *conn) onPacket(done *verbs.Completion) {
	ep := c.ep
	m := message{header: decode(done.Header), conn: c, data: done.Remote, label: done.Label, hollow: done.Hollow}
	if ep.Watched() {
		ep.Emit(transport.Event{Kind: "receive", Name: m.kind.String(), Peer: c.peer, Bytes: done.Bytes, Fields: m.fields()}, m.label)
	}
	switch m.kind {
	case kindEager, kindRTS:
		ep.arrive(&m)
	case kindPull:
		(*sender)(ep.transfers[m.sender]).onPull(m.header)
	case kindData:
		(*puller)(ep.transfers[m.receiver]).onData(m.data, done.Bytes)
	case kindFin:
		(*sender)(ep.transfers[m.sender]).onFin()
	case kindWithdraw:
		ep.onWithdraw(&m)
	case kindWithdrawn, kindKept:
		ep.Withdrawn(m.sender, m.kind == kindWithdrawn)
		if t := ep.transfers[m.sender]; t != nil && m.kind == kindWithdrawn {
			ep.Took("llc send: withdrawn → done")
			t.finish()
		}
	}
}

func (c *conn) lose() {
	if !c.lost {
		c.ep.Lose(c.peer)
		c.ep.Abandon(c.peer)
	}
}

func (ep *endpoint) Abandon(peer transport.WorldRank) {
	c := ep.connTo(peer)
	c.lost = true
	c.qp.Fail()
	for _, serial := range slices.Sorted(maps.Keys(ep.transfers)) {
		if t := ep.transfers[serial]; t.conn == c {
			ep.Took("llc rendezvous: the connection is lost → failed")
			t.request.Status.Error = transport.Failed
			t.finish()
		}
	}
}

func (ep *endpoint) Leftovers(count func(string, int)) {
	count("posted receives", ep.posted.Len())
	count("unexpected messages", ep.unexpected.Len())
	count("transfers", len(ep.transfers))
	count("registrations", ep.cache.InUse())
	count("receive buffers", ep.pool.Missing())
}
