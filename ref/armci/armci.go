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
	"github.com/rndv-project/rndv/ref/internal/port"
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

// An endpoint is what a client or a server has on its adapter.
type endpoint struct {
	port.Port
	lib *Library
}

func (l *Library) newEndpoint(p *transport.Process, buffers int) endpoint {
	return endpoint{port.New(l.subnet, p, "armci", buffers, l.config.BufferSize), l}
}

func (p *endpoint) post(qp *verbs.QP, to traces.WorldRank, r *verbs.Request) {
	r.InlineLength = int64(len(r.Inline))
	p.SpendCopying(r.InlineLength)
	p.Post(qp, to, r)
}

// take copies out a received message, and posts its buffer again.
func (p *endpoint) take(done *verbs.Completion, storage []byte) []byte {
	storage = resize(storage, done.Bytes)
	p.Memory.Read(done.Remote, storage)
	p.HandBack(done)
	return storage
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
