// Package armci models ARMCI's request protocol. Each rank has a client, and
// each node a data server with a processor of its own, so that a target takes
// no part in what is done to its memory. A client cuts a transfer into requests
// that fit its few buffers, and sends them over one reliable connection for
// each node. The server applies them one at a time, in the order of arrival:
// that is all that makes accumulates atomic and keeps a rank's calls in order.
package armci

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// MinBufferSize is the smallest buffer that holds the largest descriptor and some data.
const MinBufferSize = 256

// Config sizes the buffers.
type Config struct {
	Buffers     int   // of each client; at most 65,535
	BufferSize  int64 // of one request, descriptor included; at least MinBufferSize
	ConnectTime hwmodel.Time
	// Hollow leaves the program's memory alone: transfers carry zeros.
	Hollow bool
}

// DefaultConfig returns the sizes that the simulator uses unless told otherwise.
func DefaultConfig() Config { return Config{Buffers: 4, BufferSize: 32 << 10} }

// A Library is the clients and servers of one job. Each is made on first use.
type Library struct {
	config  Config
	job     *transport.Job
	subnet  *verbs.Subnet
	clients []*Client
	servers []*server // by node
	encoded []byte    // scratch space
	packed  []byte    // likewise
}

// New returns the library of a job.
func New(job *transport.Job, config Config) *Library {
	l := &Library{config: config, job: job, subnet: verbs.NewSubnet(job.Fabric), clients: make([]*Client, job.Ranks())}
	l.servers = make([]*server, l.node(traces.WorldRank(job.Ranks()-1))+1)
	return l
}

func (l *Library) node(rank traces.WorldRank) int { return int(rank) / l.job.Fabric.HostsPerNode }

// Client returns a rank's client.
func (l *Library) Client(rank traces.WorldRank) *Client {
	if l.clients[rank] == nil {
		l.clients[rank] = newClient(l, l.job.Process(transport.WorldRank(rank)))
	}
	return l.clients[rank]
}

func (l *Library) server(rank traces.WorldRank) *server {
	node := l.node(rank)
	if l.servers[node] == nil {
		l.servers[node] = newServer(l, node)
	}
	return l.servers[node]
}

// Serve runs the data server whose helper host the fabric has woken.
func (l *Library) Serve(helper *hwmodel.Host) { l.server(traces.WorldRank(helper.ID)).progress() }

// A port is what a client or a server has on its adapter.
type port struct {
	*transport.Process
	lib  *Library
	pd   *verbs.PD
	cq   *verbs.CQ
	pool *regcache.Pool
}

func (l *Library) newPort(p *transport.Process, buffers int) port {
	const depth = 1 << 30 // the clients' buffers bound the completions
	pd := l.subnet.NewPD(p.Host, 0)
	return port{p, l, pd, l.subnet.NewCQ(p.Host, depth), regcache.NewPool(p.Host, pd, buffers, buffers, l.config.BufferSize)}
}

func (p *port) newQP(context any) *verbs.QP {
	qp := p.pd.NewRC(p.cq, p.pool.Queue)
	qp.Context = context
	return qp
}

func (p *port) post(qp *verbs.QP, to traces.WorldRank, r *verbs.Request) {
	r.InlineLength = int64(len(r.Inline))
	p.SpendCopying(r.InlineLength)
	if err := qp.Post(r); err != nil {
		panic(err) // a connected queue pair takes every send
	}
	p.Sent(transport.WorldRank(to), r.Header, r.InlineLength)
	p.Job.Mix(uint64(traces.Digest(r.Inline)), r.ID)
}

// take copies out a received message, and posts its buffer again.
func (p *port) take(done *verbs.Completion, storage []byte) []byte {
	storage = resize(storage, done.Bytes)
	p.Memory.Read(done.Remote, storage)
	p.Memory.Discard(done.Remote, done.Bytes)
	p.pool.HandBack()
	return storage
}

func (p *port) show(kind, name string, peer traces.WorldRank, bytes int64, fields any, label hwmodel.Label) {
	p.Emit(transport.Event{Kind: kind, Name: name, Peer: transport.WorldRank(peer), Bytes: bytes, Path: "armci", Fields: fields}, label)
}

func resize(b []byte, n int64) []byte {
	if int64(cap(b)) < n {
		return make([]byte, n)
	}
	return b[:n]
}

// gather packs one side of a transfer from memory, and scatter is its inverse.
func gather(memory *hwmodel.Memory, a *traces.Access, side *traces.Layout, packed []byte) {
	for addr, n := range a.Runs(side) {
		memory.Read(hwmodel.Addr(addr), packed[:n])
		packed = packed[n:]
	}
}

func scatter(memory *hwmodel.Memory, a *traces.Access, side *traces.Layout, packed []byte) {
	for addr, n := range a.Runs(side) {
		memory.Write(hwmodel.Addr(addr), packed[:n])
		packed = packed[n:]
	}
}
