package hwmodel

// Config describes a cluster and what its operations cost.
type Config struct {
	HostsPerNode int // processes that share a node's ports
	Rails        int // adapters per node, each with one port

	Latency   Time      // port to port, through the switch
	Jitter    Time      // most that the seed adds to a frame's latency
	Bandwidth Bandwidth // of one port, each way
	MTU       int64     // most payload in one packet

	LocalLatency  Time      // between two hosts of a node
	CopyBandwidth Bandwidth // of a copy in memory

	// Transfer and LocalTransfer, if set, say how long a payload occupies a port, or a route
	// within a node. They take the place of Bandwidth, and there of CopyBandwidth.
	Transfer, LocalTransfer *Curve

	PostCost     Time // processor time to hand one request to an adapter
	PollCost     Time // processor time to take one completion from it
	RegisterCost Time // to register a region, whatever its size
	PinCost      Time // to pin one page of it

	RetryCount   int  // retransmissions before a reliable link gives up
	RetryTimeout Time // wait before each
	Migrate      bool // a link whose port is down moves to another rail by itself

	MemoryLimit int64 // most bytes that back all hosts' memory; 0 for no limit
}

// DefaultConfig resembles a 100 Gb/s InfiniBand cluster with one process per node.
func DefaultConfig() Config {
	return Config{
		HostsPerNode: 1, Rails: 1,
		Latency: 900, Bandwidth: 12500, MTU: 4096,
		LocalLatency: 150, CopyBandwidth: 10000,
		PostCost: 80, PollCost: 60, RegisterCost: 2 * Microsecond, PinCost: 10,
		RetryCount: 7, RetryTimeout: 64 * Microsecond,
		MemoryLimit: 2 << 30,
	}
}

// A Label names the message that an operation serves, by its sender and the
// index of the call that sent it. It travels beside the bytes, so that faults
// can be aimed and events explained. No protocol decides anything by it.
type Label struct {
	Rank  int32 `json:"rank"`
	Index int32 `json:"index"`
	Slot  int32 `json:"slot,omitempty"` // tells apart the messages of one MPI_Startall
}

// NoLabel marks traffic that serves no one message, such as credits.
var NoLabel = Label{Rank: -1, Index: -1}

// An Incident is something out of the ordinary that the hardware met.
type Incident struct {
	Kind     string // a fault's name, "rnr", "retry-exceeded", "migrate", ...
	From, To int    // hosts
	Rail     int
	Label    Label
}

// A Fabric is a cluster: hosts on nodes, and ports joined by one ideal switch.
type Fabric struct {
	Config
	Clock Clock
	// OnIncident, if set, hears of every fault and every recovery.
	OnIncident func(Incident)

	hosts  []Host
	ports  []port
	pages  pagePool
	rand   Rand
	faults injector
	woken  []*Host
	served int // hosts of woken that Next has returned
}

// NewFabric returns a cluster of the given number of hosts.
func NewFabric(config Config, hosts int, seed uint64, faults []Fault) *Fabric {
	nodes := (hosts + config.HostsPerNode - 1) / config.HostsPerNode
	f := &Fabric{
		Config: config,
		hosts:  make([]Host, hosts),
		ports:  make([]port, nodes*config.Rails),
		pages:  pagePool{limit: WholePages(config.MemoryLimit) / PageSize},
		rand:   Rand(seed),
	}
	f.faults = newInjector(faults, Rand(f.rand.Uint64()))
	for i := range f.hosts {
		f.hosts[i] = Host{Fabric: f, ID: i, node: i / config.HostsPerNode, Memory: Memory{pool: &f.pages}}
	}
	return f
}

// Host returns the host with the given number.
func (f *Fabric) Host(id int) *Host { return &f.hosts[id] }

// OutOfMemory reports whether a write was lost to Config.MemoryLimit.
func (f *Fabric) OutOfMemory() bool { return f.pages.exhausted }

// Report passes an incident to OnIncident.
func (f *Fabric) Report(i Incident) {
	if f.OnIncident != nil {
		f.OnIncident(i)
	}
}

// Next runs the hardware until a host is woken, and returns that host.
// It returns nil when nothing more can happen.
func (f *Fabric) Next() *Host {
	if f.served == len(f.woken) {
		f.woken, f.served = f.woken[:0], 0
		for len(f.woken) == 0 {
			if !f.Clock.Step() {
				return nil
			}
		}
	}
	h := f.woken[f.served]
	f.served++
	h.woken = false
	return h
}

// A Host is one process: a processor and an address space.
type Host struct {
	Fabric *Fabric
	ID     int
	// Now is the processor's own time. It runs ahead of the fabric's clock
	// while the process works, so that work needs no events.
	Now    Time
	node   int
	woken  bool
	helper bool
	Memory Memory
}

// NewHelper returns one more processor and address space on the host's node,
// for a server. It has the host's ID. Its links always migrate between rails.
func (h *Host) NewHelper() *Host {
	return &Host{Fabric: h.Fabric, ID: h.ID, node: h.node, helper: true, Memory: Memory{pool: h.Memory.pool}}
}

// IsHelper reports whether NewHelper made the host.
func (h *Host) IsHelper() bool { return h.helper }

// Spend accounts for d of processor time.
func (h *Host) Spend(d Time) { h.Now += d }

// SpendCopying accounts for a copy of n bytes.
func (h *Host) SpendCopying(n int64) { h.Now += h.Fabric.CopyBandwidth.Duration(n) }

// CatchUp moves an idle processor's time forward to the fabric's.
func (h *Host) CatchUp() { h.Now = max(h.Now, h.Fabric.Clock.now) }

// SharesNode reports whether two hosts reach each other through memory.
func (h *Host) SharesNode(other *Host) bool { return h.node == other.node }

// Wake makes Fabric.Next return the host.
func (h *Host) Wake() {
	if !h.woken {
		h.woken = true
		h.Fabric.woken = append(h.Fabric.woken, h)
	}
}

// WakeAt wakes the host at time t.
func (h *Host) WakeAt(t Time) { h.Fabric.Clock.At(t, (*alarm)(h)) }

type alarm Host

func (a *alarm) Fire() { (*Host)(a).Wake() }

// Suffers reports whether a fault strikes the host's next operation for the
// labeled message.
func (h *Host) Suffers(kind FaultKind, label Label) bool {
	if !h.Fabric.faults.strikes(kind, label) {
		return false
	}
	h.Fabric.Report(Incident{Kind: kind.String(), From: h.ID, To: h.ID, Label: label})
	return true
}
