package rma

import (
	"encoding/binary"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/operator"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

type method string

const (
	byRDMA    method = "RDMA"
	byAtomic  method = "hardware atomic"
	byMessage method = "active message"
)

// The reasons for a method.
const (
	isOneRun       = "the target buffer is one run"
	hasFewRuns     = "an operation for each run of the target buffer costs less than packing"
	hasManyRuns    = "packing costs less than an operation for each run of the target buffer"
	hasNoKey       = "the origin has no key for that memory"
	notStaged      = "the origin buffer could not be registered"
	isWordAtomic   = "it adds to, reads or swaps one aligned 64-bit integer"
	isNoWordAtomic = "the adapter can only add to, read or compare and swap one aligned 64-bit integer"
	followsMessage = "it must not overtake an earlier message that the target has not served"
)

// An Access is a put, a get or an accumulate.
type Access struct {
	// Origin is what it sends, and Result where it puts what it fetches. One that it lacks is nil.
	Origin, Result *transport.Request
	Label          hwmodel.Label
	Hollow         bool
	// Done is called when it has completed at the origin.
	Done func()

	header  // with the whole target buffer
	peer    *peer
	serial  uint32
	size    int64
	target  transport.Buffer
	method  method
	staging regcache.Staging
}

// underWay counts the accesses that have not completed.
type underWay struct{ atOrigin, atTarget int }

func kindOf(call traces.Call, a *Access) kind {
	switch {
	case call == traces.CompareAndSwap:
		return kindCompareAndSwap
	case call.Reduces() && a.Result != nil:
		return kindGetAccumulate
	case call.Reduces():
		return kindAccumulate
	case a.Result != nil:
		return kindGet
	}
	return kindPut
}

// aim finds the target buffer and its key. It reports false if there is nothing to move, or the buffer is not in the window.
func (a *Access) aim(x *traces.Extra) (key verbs.RKey, ok bool) {
	if a.peer == nil || x.Type < 0 || x.Count <= 0 {
		return 0, false
	}
	w := a.peer.window
	t, theirs := w.ep.lib.types.At(x.Type), w.cookies[a.peer.rank]
	size, low, high, err := t.Span(x.Count)
	if err != nil || theirs.Unit == 0 || max(x.Disp, -x.Disp) > userSpace/theirs.Unit {
		return 0, false
	}
	offset := x.Disp * theirs.Unit
	a.size = size
	for _, side := range [...]*transport.Request{a.Origin, a.Result} {
		if side != nil {
			a.size = min(a.size, side.Buffer.Size)
		}
	}
	if a.size == 0 || low < -offset || high > theirs.Size-offset {
		return 0, false
	}
	a.Type, a.Count, a.Addr = x.Type, x.Count, theirs.Addr.Plus(offset)
	a.target = w.ep.lib.buffer(&a.header)
	return a.peer.keyFor(a.Addr.Plus(low), a.Addr.Plus(high)), true
}

func (l *Library) buffer(h *header) transport.Buffer {
	t := l.types.At(h.Type)
	if start, isRun := t.Run(h.Count); isRun {
		return transport.Buffer{Addr: h.Addr.Plus(start)}
	}
	layout := new(datatype.Cursor)
	_ = layout.Reset(t, h.Count) // the origin has measured its span
	return transport.Buffer{Addr: h.Addr, Layout: layout}
}

func (a *Access) start(x *traces.Extra) {
	key, ok := a.aim(x)
	if !ok {
		a.Done()
		return
	}
	p, w, ep := a.peer, a.peer.window, a.peer.window.ep
	a.serial = ep.NextSerial()
	ep.accesses[a.serial] = a
	p.atOrigin, p.atTarget, w.atOrigin, w.atTarget = p.atOrigin+1, p.atTarget+1, w.atOrigin+1, w.atTarget+1
	if a.Result != nil {
		a.Result.Status.Size = a.size
	}
	var why string
	a.method, why = a.choose(key)
	if ep.Watched() {
		ep.Emit(transport.Event{Kind: "local", Name: "method", Peer: transport.WorldRank(p.world), Bytes: a.size, Reason: string(a.method) + ": " + why}, a.Label)
	}
	switch a.method {
	case byRDMA:
		ep.Took("access: registered at both ends → RDMA under way")
		a.postRuns(key)
	case byAtomic:
		ep.Took("access: an atomic that the adapter has → RDMA under way")
		a.postAtomic(key)
	default:
		ep.Took("access: the adapter cannot do it, or not cheaply → sent to the target")
		a.sendChunks()
	}
}

// choose picks the method, and registers what that needs.
func (a *Access) choose(key verbs.RKey) (method, string) {
	chosen, why, local := byRDMA, isOneRun, a.Result
	switch isAtomic := a.Kind > kindGet; {
	case isAtomic && !a.fitsAdapter():
		return byMessage, isNoWordAtomic
	case isAtomic && a.peer.unserved > 0:
		return byMessage, followsMessage
	case key == 0:
		return byMessage, hasNoKey
	case isAtomic:
		chosen, why = byAtomic, isWordAtomic
	case a.packingIsCheaper():
		return byMessage, hasManyRuns
	case !a.target.Contiguous():
		why = hasFewRuns
	}
	if a.Kind == kindPut {
		local = a.Origin
	}
	if local != nil {
		if a.staging, _ = a.peer.window.ep.cache.Stage(local, a.size); a.staging.Entry == nil {
			return byMessage, notStaged
		}
	}
	return chosen, why
}

func (a *Access) fitsAdapter() bool {
	isOffered := a.Kind == kindCompareAndSwap || a.Op == traces.OpSum || a.Op == traces.OpNoOp
	return isOffered && a.size == wordSize && a.target.Contiguous() && a.target.Addr%wordSize == 0 &&
		operator.For(traces.OpSum, a.peer.window.ep.lib.types.At(a.Type)).IsWord()
}

// packingIsCheaper sets posting each run against a copy at both ends, and a message there and back.
func (a *Access) packingIsCheaper() bool {
	f := a.peer.window.ep.Fabric
	packing, posting := 2*(f.CopyBandwidth.Duration(a.size)+f.PostCost+f.PollCost), hwmodel.Time(0)
	packing = min(packing, sendQueueDepth*max(f.PostCost, 1))
	for range a.runs {
		if posting += max(f.PostCost, 1); posting > packing && !a.target.Contiguous() {
			return true
		}
	}
	return false
}

// runs yields the runs of the target buffer, from its IOV cursor.
func (a *Access) runs(yield func(hwmodel.Addr, int64) bool) {
	if a.target.Contiguous() {
		yield(a.target.Addr, a.size)
		return
	}
	var iov [16]datatype.Segment
	for cursor := *a.target.Layout; cursor.Position() < a.size; {
		for _, s := range cursor.Next(iov[:], a.size-cursor.Position()) {
			if !yield(a.target.Addr.Plus(s.Offset), s.Length) {
				return
			}
		}
	}
}

// postRuns asks for the last completion only, since a queue pair completes in order.
func (a *Access) postRuns(key verbs.RKey) {
	op, done := verbs.OpRead, int64(0)
	if a.Kind == kindPut {
		op = verbs.OpWrite
		if a.staging.Bounce {
			a.peer.window.ep.PackInto(a.staging.Addr, a.Origin)
		}
	}
	for remote, length := range a.runs {
		local := verbs.SGE{Addr: a.staging.Addr.Plus(done), Length: length, Key: a.staging.Entry.Regions[0].LKey()}
		done += length
		a.post(&verbs.Request{Op: op, Local: []verbs.SGE{local}, Remote: remote, RKey: key, Signaled: done == a.size})
	}
}

// postAtomic reads by adding nothing. A trace does not keep the value that a swap compares with, so that is zero.
func (a *Access) postAtomic(key verbs.RKey) {
	ep := a.peer.window.ep
	r := &verbs.Request{Op: verbs.OpFetchAdd, Local: []verbs.SGE{ep.sink}, Remote: a.target.Addr, RKey: key, Signaled: true}
	if a.Kind == kindCompareAndSwap {
		r.Op = verbs.OpCompareSwap
	}
	if a.Origin != nil && !a.Hollow {
		r.Operand = binary.LittleEndian.Uint64(ep.Pack(a.Origin, 0, wordSize))
	}
	if a.Result != nil {
		r.Local[0] = verbs.SGE{Addr: a.staging.Addr, Length: wordSize, Key: a.staging.Entry.Regions[0].LKey()}
	}
	a.post(r)
}

// rdmaFields is an RDMA operation as wire events show it.
type rdmaFields struct {
	Remote hwmodel.Addr `json:"remote_address"`
	RKey   verbs.RKey   `json:"rkey"`
}

func (a *Access) post(r *verbs.Request) {
	ep, to := a.peer.window.ep, a.peer.world
	r.ID, r.Label, r.Hollow = uint64(a.serial), a.Label, a.Hollow
	ep.Post(ep.connTo(to), to, r)
	ep.Job.Mix(uint64(r.Remote), uint64(r.Local[0].Length))
	if ep.Watched() {
		names := [...]string{verbs.OpWrite: "RDMA_WRITE", verbs.OpRead: "RDMA_READ", verbs.OpFetchAdd: "FETCH_ADD", verbs.OpCompareSwap: "COMPARE_SWAP"}
		ep.Show("send", names[r.Op], to, r.Local[0].Length, rdmaFields{r.Remote, r.RKey}, a.Label)
	}
}

func (a *Access) onRDMADone() {
	ep := a.peer.window.ep
	ep.Took("access: its last RDMA completes → done at both ends")
	if a.Result != nil {
		ep.cache.Land(&a.staging, a.Result)
	}
	ep.cache.Unstage(&a.staging)
	a.completeAtOrigin()
	a.completeAtTarget()
}

// sendChunks copies the origin buffer into messages, after which it is the program's again.
func (a *Access) sendChunks() {
	ep := a.peer.window.ep
	a.peer.unserved++
	m := &message{header: a.header, label: a.Label, hollow: a.Hollow}
	for m.Access = a.serial; !m.Last; m.Offset += m.Length {
		m.Length = min(chunkSize, a.size-m.Offset)
		m.Last = m.Offset+m.Length == a.size
		if a.Origin != nil {
			m.bytes, m.data = m.Length, ep.Pack(a.Origin, m.Offset, m.Length)
		}
		a.peer.send(m)
	}
	if a.Result == nil {
		a.completeAtOrigin()
	}
}

func (a *Access) onReply(m *message) {
	ep := a.peer.window.ep
	ep.Unpack(a.Result, m.addr, m.bytes)
	if !m.Last {
		ep.Took("access: a REPLY, and more are to come → unpacking")
		return
	}
	ep.Took("access: the last REPLY → done at both ends")
	a.completeAtOrigin()
	a.completeAtTarget()
}

func (a *Access) onAck() {
	a.peer.window.ep.Took("access: ACK → done at the target")
	a.completeAtTarget()
}

func (a *Access) completeAtOrigin() {
	a.peer.atOrigin--
	a.peer.window.atOrigin--
	a.Done()
}

func (a *Access) completeAtTarget() {
	p := a.peer
	p.atTarget--
	p.window.atTarget--
	if a.method == byMessage {
		p.unserved--
	}
	delete(p.window.ep.accesses, a.serial)
}
