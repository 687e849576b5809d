// Package rma carries MPI's windows (chapter 12) over verbs.
//
// Each pair of ranks has one reliable connection. What the adapter can do alone goes as RDMA: puts, gets, and
// some atomics (access.go). The rest goes as active messages, which the target serves whenever it is inside
// MPI (target.go). It serves one at a time, in order, and that makes accumulates atomic and ordered (12.7).
// Synchronization (lock.go, epoch.go) is small messages, and counts of what has not completed.
package rma

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/internal/calls/typetable"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/port"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

const (
	// chunkSize is the most data in an active message. Every predefined type's size divides it.
	chunkSize = 30 << 10
	// receiveBuffers is how many messages may wait for a rank. Further senders retry.
	receiveBuffers = 64
	// sendQueueDepth is the most runs of one access that are posted as RDMA.
	sendQueueDepth = 1 << 14
	wordSize       = 8
)

// Config holds what windows take from the settings.
type Config struct {
	ConnectTime hwmodel.Time
	Cache       regcache.Limits
}

// A Library is the endpoints of one job. Each is made on first use.
type Library struct {
	config    Config
	job       *transport.Job
	subnet    *verbs.Subnet
	endpoints []*Endpoint
	// types is known to both ends, so that a message names its type by number. A real library sends the layout once.
	types       *typetable.Table[datatype.Type]
	directories map[traces.CommID]*directory
	windowsMade uint32
}

// New returns the library of a job.
func New(job *transport.Job, types *typetable.Table[datatype.Type], config Config) *Library {
	subnet := verbs.NewSubnet(job.Fabric)
	subnet.Migrate = true
	return &Library{
		config: config, job: job, subnet: subnet, types: types,
		endpoints: make([]*Endpoint, job.Ranks()), directories: map[traces.CommID]*directory{},
	}
}

// An Endpoint is one rank's side of all its windows.
type Endpoint struct {
	port.Port
	lib      *Library
	cache    regcache.Cache
	conns    map[traces.WorldRank]*verbs.QP
	windows  map[uint32]*Window // by serial number
	accesses map[uint32]*Access // likewise, until they have completed at the target
	sink     verbs.SGE          // for the old value of an atomic that does not fetch
}

// Endpoint returns a rank's.
func (l *Library) Endpoint(rank traces.WorldRank) *Endpoint {
	if l.endpoints[rank] != nil {
		return l.endpoints[rank]
	}
	p := l.job.Process(transport.WorldRank(rank))
	ep := &Endpoint{
		Port: port.New(l.subnet, p, "window", receiveBuffers, chunkSize), lib: l,
		conns: map[traces.WorldRank]*verbs.QP{}, windows: map[uint32]*Window{}, accesses: map[uint32]*Access{},
	}
	ep.cache = regcache.NewCache(p, []*verbs.PD{ep.PD}, l.config.Cache)
	sink := p.Memory.Reserve(wordSize)
	ep.sink = verbs.SGE{Addr: sink, Length: wordSize, Key: ep.PD.Register(sink, wordSize, verbs.LocalWrite).LKey()}
	l.endpoints[rank] = ep
	return ep
}

func (ep *Endpoint) connTo(peer traces.WorldRank) *verbs.QP {
	if ep.conns[peer] == nil {
		ep.Spend(ep.lib.config.ConnectTime)
		self, other := traces.WorldRank(ep.Rank), ep.lib.Endpoint(peer)
		ep.conns[peer] = ep.NewQP(peer)
		if other != ep {
			other.conns[self] = other.NewQP(self)
		}
		if err := verbs.Connect(ep.conns[peer], other.conns[self]); err != nil {
			panic(err) // both are new, and on the same rail
		}
	}
	return ep.conns[peer]
}

// Progress takes in completions, and serves other ranks.
func (ep *Endpoint) Progress() {
	for done := ep.CQ.Poll(); done != nil; done = ep.CQ.Poll() {
		switch {
		case done.Status == verbs.Flushed:
		case done.Status != verbs.Success:
			ep.Took("window: an error completion → the peer is lost")
			ep.Lose(transport.WorldRank(done.QP.Context.(traces.WorldRank)))
		case done.Op == verbs.OpReceive:
			ep.onMessage(done)
			ep.HandBack(done)
		default:
			ep.accesses[uint32(done.ID)].onRDMADone()
		}
	}
}

// Leftovers counts what the endpoint still holds.
func (ep *Endpoint) Leftovers(count func(string, int)) {
	count("windows", len(ep.windows))
	count("one-sided operations", len(ep.accesses))
	count("registrations", ep.cache.InUse())
}

// Inspect returns the rank's windows, its operations under way, and who holds or waits for its locks.
func (ep *Endpoint) Inspect() []transport.Table {
	windows := transport.NewTable("Windows", "window", "address", "bytes", "rkey", "attachments")
	locks := transport.NewTable("Window locks", "window", "rank", "call", "lock", "state")
	for _, serial := range slices.Sorted(maps.Keys(ep.windows)) {
		w := ep.windows[serial]
		own := w.cookies[w.me]
		windows.Add(serial, own.Addr, own.Size, own.Key, len(w.attached))
		for i, list := range [...][]locker{w.holders, w.waiters} {
			for _, l := range list {
				locks.Add(serial, w.members[l.rank], l.label, l.kind, [...]string{"holds", "waits"}[i])
			}
		}
	}
	accesses := transport.NewTable("One-sided operations", "call", "target", "bytes", "method")
	for _, a := range slices.SortedFunc(maps.Values(ep.accesses), func(a, b *Access) int { return cmp.Compare(a.serial, b.serial) }) {
		accesses.Add(a.Label, a.peer.world, a.size, a.method)
	}
	return []transport.Table{windows, accesses, locks}
}
