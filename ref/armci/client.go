package armci

import (
	"maps"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// A Client is one rank's ARMCI. It makes one call at a time: Begin, then
// Progress whenever the rank is woken, until Done.
type Client struct {
	endpoint
	conns   map[int]*conn // by node
	buffers []buffer
	tickets map[mutexName]int64
	refused bool // a put or an accumulate was, since the last fence
	message []byte

	state  state
	then   []state // those that the call has still to go through
	call   *traces.Event
	label  hwmodel.Label
	chunks chunker
	result Result
}

// Result is what a call returns.
type Result struct {
	Error traces.ErrorClass
	Old   int64  // an atomic's old value, or a lock's ticket
	Data  []byte // what a blocking get or a load read, packed
}

type mutexName struct {
	owner  traces.WorldRank
	number int64
}

// A conn leads to one node's server, and keeps the requests in order.
type conn struct {
	qp   *verbs.QP
	rank traces.WorldRank // one of that node's
	// unfenced says that requests have gone out that no reply vouches for.
	unfenced bool
}

// A buffer holds one request: until it has left, or if it is answered until then.
type buffer struct {
	busy   bool
	op     operation
	peer   traces.WorldRank
	label  hwmodel.Label
	handle traces.RequestID
	// saved is a get's completion descriptor: where the reply's bytes belong.
	saved  traces.Access
	offset int64 // of those bytes among the whole transfer's
}

func newClient(l *Library, p *transport.Process) *Client {
	return &Client{
		endpoint: l.newEndpoint(p, l.config.Buffers), buffers: make([]buffer, l.config.Buffers),
		conns: map[int]*conn{}, tickets: map[mutexName]int64{},
	}
}

func (c *Client) self() traces.WorldRank { return traces.WorldRank(c.Rank) }

func (c *Client) connTo(peer traces.WorldRank) *conn {
	node := c.lib.node(peer)
	if c.conns[node] == nil {
		c.Spend(c.lib.config.ConnectTime)
		k := &conn{rank: peer}
		k.qp, c.conns[node] = c.NewQP(k), k
		if err := verbs.Connect(k.qp, c.lib.server(peer).NewQP(c.self())); err != nil {
			panic(err) // both are new, and on the same rail
		}
	}
	return c.conns[node]
}

// freeBuffer returns the number of a buffer that is not in use, or -1.
func (c *Client) freeBuffer() int {
	return slices.IndexFunc(c.buffers, func(b buffer) bool { return !b.busy })
}

// send puts a request into a free buffer, and posts it.
func (c *Client) send(r *request) *buffer {
	number, k := c.freeBuffer(), c.connTo(r.to)
	r.from, r.buffer = c.self(), uint16(number)
	c.buffers[number] = buffer{busy: true, op: r.op, peer: r.to, label: c.label, handle: traces.NullRequest}
	// Every call that waits for completion also waits for replies, and a reply vouches for all that went before.
	k.unfenced = !r.op.awaitsReply()
	c.lib.encoded = r.encode(c.lib.encoded)
	c.post(k.qp, r.to, &verbs.Request{Inline: c.lib.encoded, Label: c.label, ID: uint64(number), Signaled: !r.op.awaitsReply()})
	if c.Watched() {
		c.Show("send", r.op.String(), r.to, int64(len(r.data)), r.fields(), c.label)
	}
	return &c.buffers[number]
}

// Progress takes in replies, and takes the current call as far as it can go.
func (c *Client) Progress() {
	for done := c.CQ.Poll(); done != nil; done = c.CQ.Poll() {
		switch {
		case done.Status == verbs.Flushed:
		case done.Status != verbs.Success:
			c.Took("armci client: an error completion → the server is lost")
			c.Lose(transport.WorldRank(done.QP.Context.(*conn).rank))
		case done.Op == verbs.OpSend:
			c.buffers[done.ID] = buffer{}
		default:
			c.message = c.take(done, c.message)
			c.onReply(decodeReply(done.Header), c.message, done)
		}
	}
	c.advance()
}

func (c *Client) onReply(y reply, data []byte, done *verbs.Completion) {
	peer, b := done.QP.Context.(*conn).rank, buffer{}
	if y.op.awaitsReply() {
		b, c.buffers[y.buffer] = c.buffers[y.buffer], buffer{}
		peer = b.peer
	}
	if c.Watched() {
		c.Show("receive", y.name(), peer, int64(len(data)), y.fields(), done.Label)
	}
	// A call's own requests are those that it does not leave to a handle.
	own := b.busy && b.handle == blockingCall
	switch {
	case y.refusal != 0 && own:
		c.result.Error = traces.ErrArg
	case y.refusal != 0:
		c.refused = true
	case y.op == opGet:
		c.Took("armci get: the reply → scattered by the saved descriptor")
		c.SpendCopying(int64(len(data)))
		if c.lib.config.Hollow {
			return
		}
		scatter(&c.Memory, &b.saved, &b.saved.Local, data)
		if own {
			copy(c.result.Data[b.offset:], data)
		}
	case y.op == opLock:
		c.tickets[mutexName{peer, c.call.Value}], c.result.Old = y.value, y.value
	case own:
		c.result.Old = y.value
	}
}

// Inspect returns the rank's busy buffers, and what its node's server keeps for it.
func (c *Client) Inspect() []transport.Table {
	buffers := transport.NewTable("ARMCI buffers in use", "buffer", "call", "request", "peer")
	for i, b := range c.buffers {
		if b.busy {
			buffers.Add(i, b.label, b.op, b.peer)
		}
	}
	regions := transport.NewTable("ARMCI attached memory", "address", "bytes")
	locks := transport.NewTable("ARMCI lock queues", "mutex", "ticket", "rank", "call", "state")
	t := c.lib.tenant(c.self())
	for _, g := range t.regions {
		regions.Add(hwmodel.Addr(g.addr), g.size)
	}
	for _, number := range slices.Sorted(maps.Keys(t.mutexes)) {
		m := t.mutexes[number]
		for i, a := range m.queue {
			locks.Add(number, m.serving+int64(i), a.rank, a.label, [...]string{"holds", "waits"}[min(i, 1)])
		}
	}
	return []transport.Table{buffers, regions, locks}
}

// tenant returns what a rank's server keeps for it, without starting that server.
func (l *Library) tenant(rank traces.WorldRank) *tenant {
	if s := l.servers[l.node(rank)]; s != nil {
		return &s.tenants[rank-s.first]
	}
	return &tenant{}
}

// WaitsFor returns the holder of the mutex that the current call is queued for, or -1.
func (c *Client) WaitsFor() traces.WorldRank {
	if c.Done() || c.call.Call != traces.ArmciLock {
		return -1
	}
	if m := c.lib.tenant(c.call.Access.Peer).mutexes[c.call.Value]; m != nil && len(m.queue) > 0 {
		return m.queue[0].rank
	}
	return -1
}

// Leftovers counts the buffers that are still in use, saved descriptors included.
func (c *Client) Leftovers(count func(string, int)) {
	for _, b := range c.buffers {
		if b.busy || len(b.saved.Counts) > 0 {
			count("armci buffers", 1)
		}
	}
}
