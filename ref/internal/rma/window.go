package rma

import (
	"maps"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/internal/intervals"
	"github.com/rndv-project/rndv/traces"
)

const (
	// CookieSize is what each member contributes to the allgather that makes a window: address, size, unit and key.
	CookieSize = 8 + 8 + 4 + 4
	// userSpace bounds a program's addresses. The library's own memory lies above.
	userSpace = 1 << 56
	// largestPinned keeps a window over all of memory from being registered.
	largestPinned = 1 << 40
)

// A cookie tells the other members how to reach one's memory.
type cookie struct {
	Addr hwmodel.Addr `json:"address"`
	Size int64        `json:"size"`
	Unit int64        `json:"disp_unit"`
	Key  verbs.RKey   `json:"rkey"` // 0 if the memory could not be registered
}

// A directory is the result of a window's allgather. Every member gets the same, so the model keeps one copy.
type directory struct {
	id      traces.CommID
	serial  uint32
	members []traces.WorldRank
	cookies []cookie
	open    int
}

// A Window is one member's part.
type Window struct {
	*directory
	ep        *Endpoint
	me        traces.CommRank
	dynamic   bool
	allocated bool           // the memory is the library's
	regions   []verbs.Region // last until the window is freed, so that a key in flight stays good
	attached  map[hwmodel.Addr]bool
	peers     map[traces.CommRank]*peer

	underWay
	locks
	epochs
}

// A peer is what a member knows of another, or of itself as a target.
type peer struct {
	window *Window
	rank   traces.CommRank
	world  traces.WorldRank
	keys   intervals.Set[verbs.RKey] // of its attachments

	underWay
	unserved         int // accesses that it has still to carry out
	lock             lockState
	posts, completes int // that have come, less those that calls have taken
}

func (w *Window) peer(rank traces.CommRank) *peer {
	if rank < 0 || int(rank) >= len(w.members) {
		return nil
	}
	if w.peers[rank] == nil {
		w.peers[rank] = &peer{window: w, rank: rank, world: w.members[rank]}
	}
	return w.peers[rank]
}

// Open registers a member's memory, and gives its cookie to the allgather that must follow.
func (ep *Endpoint) Open(e *traces.Event, members []traces.WorldRank, me traces.CommRank, label hwmodel.Label) *Window {
	l, d := ep.lib, ep.lib.directories[e.NewComm]
	if d == nil || d.cookies[me].Unit != 0 { // a scenario may use the name again
		l.windowsMade++
		d = &directory{id: e.NewComm, serial: l.windowsMade, members: members, cookies: make([]cookie, len(members))}
		l.directories[d.id] = d
	}
	w := &Window{directory: d, ep: ep, me: me, dynamic: e.Call == traces.WinCreateDynamic, peers: map[traces.CommRank]*peer{}}
	own := cookie{Size: userSpace, Unit: 1}
	if !w.dynamic {
		own = cookie{Size: min(max(e.Extra.Count, 0), userSpace>>8), Unit: max(e.Value, 1), Addr: hwmodel.Addr(e.Extra.Disp)}
		if w.allocated = own.Addr == 0 || own.Addr >= userSpace; w.allocated {
			own.Addr = ep.Memory.Alloc(own.Size)
		}
		own.Key = w.register(own.Addr, own.Size, label)
	}
	d.cookies[me], ep.windows[d.serial] = own, w
	d.open++
	if ep.Watched() {
		ep.Show("local", "cookie", members[me], 0, own, label)
	}
	return w
}

func (w *Window) register(addr hwmodel.Addr, size int64, label hwmodel.Label) verbs.RKey {
	ep, limit := w.ep, w.ep.lib.config.Cache.Bytes
	switch {
	case size == 0:
		return 0
	case ep.Suffers(hwmodel.RegFail, label) || size > largestPinned || limit > 0 && size > limit:
		ep.Took("window memory: registration refused → reached by active messages")
		ep.Note("registration-refused", label, size)
		return 0
	}
	ep.Took("window memory: pages pinned → reached by RDMA")
	ep.Spend(verbs.PinTime(ep.Fabric, size))
	region := ep.PD.Register(addr, size, verbs.LocalWrite|verbs.RemoteWrite|verbs.RemoteRead|verbs.RemoteAtomic)
	w.regions = append(w.regions, region)
	ep.Note("register", label, size)
	return region.RKey()
}

// Close ends a member's part, after the barrier of MPI_Win_free.
func (w *Window) Close() {
	ep := w.ep
	for _, region := range w.regions {
		region.Deregister()
	}
	if own := w.cookies[w.me]; w.allocated {
		ep.Memory.Free(own.Addr, own.Size)
	}
	delete(ep.windows, w.serial)
	if w.open--; w.open == 0 && ep.lib.directories[w.id] == w.directory {
		delete(ep.lib.directories, w.id)
	}
}

// attach sends a new key to every member. It waits for none: an origin that does not have it yet sends active messages.
func (w *Window) attach(addr hwmodel.Addr, size int64, label hwmodel.Label) {
	if !w.dynamic || addr >= userSpace || size < 0 {
		return
	}
	if key := w.register(addr, size, label); key != 0 {
		if w.attached == nil {
			w.attached = map[hwmodel.Addr]bool{}
		}
		w.attached[addr] = true
		w.tellAll(header{Kind: kindAttach, Addr: addr, Length: size, Key: key}, label)
	}
}

func (w *Window) detach(addr hwmodel.Addr, label hwmodel.Label) {
	if w.attached[addr] {
		delete(w.attached, addr)
		w.tellAll(header{Kind: kindDetach, Addr: addr}, label)
	}
}

func (w *Window) tellAll(h header, label hwmodel.Label) {
	for rank := range traces.CommRank(len(w.members)) {
		w.peer(rank).send(&message{header: h, label: label})
	}
}

func (p *peer) onAttachment(h *header) {
	low := int64(h.Addr)
	if h.Kind == kindAttach {
		p.window.ep.Took("attachment: ATTACH → its key is known")
		p.keys.Insert(&intervals.Interval[verbs.RKey]{Value: h.Key, Low: low, High: low + h.Length})
		return
	}
	p.window.ep.Took("attachment: DETACH → its key is forgotten")
	for _, g := range p.keys.Meeting(nil, low, low+1, 1) {
		p.keys.Remove(g)
	}
}

// keyFor returns the key that opens a range of the peer's memory, or 0.
func (p *peer) keyFor(low, high hwmodel.Addr) verbs.RKey {
	for _, g := range p.keys.Meeting(nil, int64(low), int64(high), 1) {
		if g.Low <= int64(low) && int64(high) <= g.High {
			return g.Value
		}
	}
	return p.window.cookies[p.rank].Key
}

// known returns the peers that the member has dealt with, in the order of their ranks.
func (w *Window) known() (all []*peer) {
	for _, rank := range slices.Sorted(maps.Keys(w.peers)) {
		all = append(all, w.peers[rank])
	}
	return all
}
