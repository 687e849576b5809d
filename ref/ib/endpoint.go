package ib

import (
	"maps"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
)

// A network is what the endpoints of a job share. Its list of endpoints is the
// connection manager's: nothing but the setting up of connections uses it.
type network struct {
	Config
	limitsOf  [datagrams + 1]limits
	endpoints []endpoint
	request   verbs.Request // scratch space
	encoded   [verbs.MaxHeader]byte
}

// An endpoint is one rank's side of the protocol.
type endpoint struct {
	*transport.Process
	net       *network
	cq        *verbs.CQ
	queues    match.Queues[*transport.Request, message]
	conns     map[transport.WorldRank]*conn
	neighbors [6]neighbor     // the first of conns, which most sends go to
	transfers map[uint32]role // the rendezvous under way, by serial number
	reads     int             // RGET receives among them
	connected int             // reliable connections to other nodes
	dead      bool            // the completion queue has overrun

	domains []*verbs.PD      // by rail
	shared  []*regcache.Pool // by rail, with SRQ
	cache   regcache.Cache
	ud      datagramPort
}

// New returns an endpoint for each process of a job.
func New(job *transport.Job, config Config) []transport.Endpoint {
	net := &network{Config: config, endpoints: make([]endpoint, job.Ranks())}
	for p := range net.limitsOf {
		net.limitsOf[p] = config.limits(path(p))
	}
	subnet := verbs.NewSubnet(job.Fabric)
	subnet.RNRRetry = config.RNRRetry
	all := make([]transport.Endpoint, job.Ranks())
	for rank := range all {
		ep := &net.endpoints[rank]
		ep.open(net, subnet, job.Process(transport.WorldRank(rank)))
		all[rank] = ep
	}
	return all
}

func (ep *endpoint) open(net *network, subnet *verbs.Subnet, p *transport.Process) {
	ep.Process, ep.net, ep.cq = p, net, subnet.NewCQ(p.Host, net.CQSize)
	ep.conns = map[transport.WorldRank]*conn{}
	for rail := range p.Fabric.Rails {
		pd := subnet.NewPD(p.Host, rail)
		ep.domains = append(ep.domains, pd)
		if net.SRQ {
			ep.shared = append(ep.shared, regcache.NewPool(p.Host, pd, net.SRQFill, net.SRQLow, net.BufferSize))
		}
		if net.Transport != RC {
			pool := regcache.NewPool(p.Host, pd, net.SRQFill, net.SRQFill, net.UDMTU)
			ep.ud.pools, ep.ud.qps = append(ep.ud.pools, pool), append(ep.ud.qps, pd.NewUD(ep.cq, pool.Queue))
		}
	}
	ep.cache = regcache.NewCache(p, ep.domains, regcache.Limits{Entries: net.CacheEntries, Bytes: net.PinLimit})
}

func (ep *endpoint) Send(r *transport.Request) {
	c := ep.connTo(r.Peer)
	r.Serial = ep.NextSerial()
	if c.path == datagrams {
		c.considerConnecting(r)
	}
	switch {
	case c.lost:
		ep.Took("send: the connection is lost → failed")
		r.Fail()
	case c.isEager(r):
		c.sendEager(r)
	default:
		c.announce(r)
	}
}

// A message is an envelope that has arrived: with its data if it is eager,
// with the sender's cookie if it is a rendezvous.
type message struct {
	conn     *conn
	envelope match.Envelope
	sender   uint32
	size     int64
	data     hwmodel.Addr
	cookie   cookie // its protocol is Undecided for an eager message
	label    hwmodel.Label
	hollow   bool
	kept     bool // data is a copy, to be freed
}

func (c *conn) newMessage(p *packet) message {
	return message{conn: c, envelope: p.envelope, sender: p.sender, size: p.size, data: p.addr, cookie: p.cookie, label: p.label, hollow: p.hollow}
}

func (m *message) isEager() bool { return m.cookie.protocol == transport.Undecided }

func (m *message) status() transport.Status {
	return transport.Status{Source: m.envelope.Source, Tag: m.envelope.Tag, Size: m.size}
}

// arrive offers a message to the posted receives.
func (ep *endpoint) arrive(m *message) {
	if r, ok := ep.queues.Match(m.envelope); ok {
		ep.Took("message: a receive is posted → matched")
		m.Receive(r)
		return
	}
	ep.Took("message: no receive is posted → unexpected")
	if m.isEager() && !m.kept {
		m.data, m.kept = ep.Keep(m.data, m.size, m.hollow), true
	}
	ep.queues.Keep(m.envelope, *m)
	ep.Note("unexpected", m.label, m.size)
}

func (ep *endpoint) Receive(r *transport.Request) {
	if m, ok := ep.queues.Claim(r.Envelope); ok {
		ep.Took("message: unexpected, and its receive comes → matched")
		m.Receive(r)
		return
	}
	r.Ticket = int32(ep.queues.Post(r.Envelope, r))
}

// Receive starts the receive that the message has matched.
func (m *message) Receive(r *transport.Request) {
	ep := m.conn.ep
	r.Matched(m.status(), m.label, m.hollow)
	ep.Note("match", m.label, m.size)
	if !m.isEager() {
		m.conn.answer(m, r)
		return
	}
	ep.Unpack(r, m.data, m.size)
	m.discard()
	r.Complete()
}

func (m *message) discard() {
	if m.kept {
		m.conn.ep.Memory.Free(m.data, m.size)
	}
}

func (ep *endpoint) Probe(want match.Envelope, _ transport.Group) (transport.Status, bool) {
	m, ok := ep.queues.Probe(want)
	return m.status(), ok
}

func (ep *endpoint) Claim(want match.Envelope, _ transport.Group) (transport.Message, transport.Status, bool) {
	m, ok := ep.queues.Claim(want)
	if !ok {
		return nil, transport.Status{}, false
	}
	ep.Took("message: unexpected, and a matched probe comes → claimed")
	return &m, m.status(), true
}

func (ep *endpoint) Cancel(r *transport.Request) bool {
	if r.Ticket == 0 {
		return false
	}
	ep.Took("receive: posted, and cancelled → done")
	ep.queues.Cancel(match.Ticket(r.Ticket))
	r.Ticket = 0
	return true
}

func (ep *endpoint) Withdraw(r *transport.Request) {
	ep.Withdrawing(r)
	ep.connTo(r.Peer).control(header{kind: kindWithdraw, envelope: r.Envelope, sender: r.Serial}, r.Label)
}

// onWithdraw answers a cancel. The channel is in order, so the message has arrived.
func (c *conn) onWithdraw(p *packet) {
	sender := p.sender
	m, ok := c.ep.queues.Withdraw(p.envelope, func(m message) bool { return m.conn == c && m.sender == sender })
	if !ok {
		c.ep.Took("message: matched, and its sender cancels → kept")
		c.control(header{kind: kindKept, sender: sender}, p.label)
		return
	}
	c.ep.Took("message: unexpected, and its sender cancels → withdrawn")
	m.discard()
	c.control(header{kind: kindWithdrawn, sender: sender}, p.label)
}

func (c *conn) onWithdrawAnswer(p *packet) {
	c.ep.Withdrawn(p.sender, p.kind == kindWithdrawn)
	if s, ok := c.ep.transfers[p.sender].(*announcedSend); ok && p.kind == kindWithdrawn {
		s.onWithdrawn()
	}
}

// dispatch hands a packet, in its turn, to the role that it names.
func (c *conn) dispatch(p *packet) {
	ep := c.ep
	switch p.kind {
	case kindEager:
		c.onEager(p)
	case kindMore:
		c.onMore(p)
	case kindRTS:
		m := c.newMessage(p)
		ep.arrive(&m)
	case kindCTS:
		ep.transfers[p.sender].(*announcedSend).onCTS(p.receiver, p.cookie)
	case kindPutFin:
		ep.transfers[p.receiver].(*putReceive).onFin()
	case kindGetFin:
		ep.transfers[p.sender].(*announcedSend).onFin()
	case kindR3Data:
		ep.transfers[p.receiver].(r3Target).onR3Data(p.addr, p.length)
		c.countR3(p.length)
	case kindR3Ack:
		c.onR3Ack(p.size)
	case kindWithdraw:
		c.onWithdraw(p)
	case kindWithdrawn, kindKept:
		c.onWithdrawAnswer(p)
	}
}

func (ep *endpoint) Progress() {
	for done := ep.cq.Poll(); done != nil; done = ep.cq.Poll() {
		if r, ok := done.QP.Context.(*rail); ok {
			r.onCompletion(done)
		} else {
			ep.onDatagram(done)
		}
	}
	if ep.cq.Overrun() && !ep.dead {
		ep.Took("endpoint: the completion queue overruns → every connection lost")
		ep.dead = true
		for _, peer := range slices.Sorted(maps.Keys(ep.conns)) {
			ep.conns[peer].lose()
		}
	}
	if ep.net.Transport != RC {
		ep.tendDatagrams()
	}
}

func (ep *endpoint) Abandon(peer transport.WorldRank) { ep.connTo(peer).close() }

func (ep *endpoint) Leftovers(count func(string, int)) {
	posted, unexpected := ep.queues.Len()
	count("posted receives", posted)
	count("unexpected messages", unexpected)
	count("transfers", len(ep.transfers))
	count("registrations", ep.cache.InUse())
	for _, pool := range slices.Concat(ep.shared, ep.ud.pools) {
		count("receive buffers", pool.Missing())
	}
	for _, c := range ep.conns { // sums do not depend on the order
		if !c.lost {
			c.leftovers(ep.net.endpoints[c.peer].conns[ep.Rank], count)
		}
	}
}
