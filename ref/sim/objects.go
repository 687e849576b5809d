package sim

import (
	"encoding/hex"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/internal/rma"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// windows is a rank's part in one-sided communication, which runs beside any profile.
type windows struct {
	*rma.Endpoint
	byID map[traces.CommID]*rma.Window
}

// objectCall is how far a thread is in a call on a window or a file: its own work, then for a collective one a barrier.
type objectCall struct {
	phase  oneSidedPhase
	work   *rma.Call
	window *rma.Window
}

func (r *rank) beginObjectCall(e *traces.Event, row *mpi.Call) {
	r.object = objectCall{}
	switch {
	case e.Error != traces.Success && (e.Error.BlamesArgument() || !row.IsCollective()):
		r.reject(e.Error)
	case row.Object == "file":
		r.beginFileCall(e, row)
	case row.MakesComm():
		r.openWindow(e)
		r.waitingFor = itsObject
	case e.Misses > 0:
		r.miss(e.Misses)
	default:
		r.beginWindowCall(e, row)
	}
}

// beginFileCall has no disk to model. The call takes its recorded time, and returns what it returned.
func (r *rank) beginFileCall(e *traces.Event, row *mpi.Call) {
	r.reply.err = e.Error
	for _, result := range e.Results {
		result.Payload = traces.Payload{}
		r.reply.results = append(r.reply.results, result)
	}
	r.stayAsRecorded()
	synchronizes := row.MakesComm() || row.IsCollective() && r.machine.settings.filesSynchronize
	switch {
	case !e.Call.Nonblocking():
		if synchronizes {
			r.waitingFor = itsObject
		}
		return
	case synchronizes:
		r.beginCollective(e)
	default:
		q := r.newRequest()
		q.active = true
		r.bind(e.Request, q)
	}
	if q := r.request(e.Request); q != nil {
		q.ofFile = true
	}
}

// stayAsRecorded keeps the current call from returning sooner than it did.
func (r *rank) stayAsRecorded() {
	r.Now = max(r.Now, min(r.entered+min(hwmodel.Time(r.call.Duration), endOfTime), endOfTime))
}

func (r *rank) openWindow(e *traces.Event) {
	m := r.machine
	v, isMember := r.view(e.NewComm)
	if _, known := r.view(e.Comm); !known || !isMember || e.NewComm <= traces.Self || v.comm.Inter() {
		return
	}
	if m.rma == nil {
		c := &m.settings.ib
		m.rma = rma.New(m.job, m.types, rma.Config{ConnectTime: c.ConnectTime, Cache: regcache.Limits{Entries: c.CacheEntries, Bytes: c.PinLimit}})
	}
	if r.windows == nil {
		r.windows = &windows{m.rma.Endpoint(traces.WorldRank(r.Rank)), map[traces.CommID]*rma.Window{}}
	}
	r.windows.byID[e.NewComm] = r.windows.Open(e, v.comm.Members, traces.CommRank(v.rank), r.label(0))
}

// beginWindowCall lets a call that the program may not make do nothing. The checker says what is wrong with it.
func (r *rank) beginWindowCall(e *traces.Event, row *mpi.Call) {
	var q *request
	if e.Call.Nonblocking() {
		q = r.newRequest()
		q.active = true
		r.bind(e.Request, q)
	}
	o := &r.object
	if r.windows != nil {
		o.window = r.windows.byID[e.Comm]
	}
	switch {
	case o.window == nil:
	case row.Class == mpi.RMA:
		o.work = o.window.Access(e, r.newAccess(e, row, q))
	case e.Pending && e.Call == traces.WinLock:
		o.phase = heldBack
	default:
		o.work = o.window.Synchronize(e, r.label(0))
	}
	r.waitingFor = itsObject
}

// fetchedFields is what a get or an atomic has brought.
type fetchedFields struct {
	Digest uint32 `json:"digest"`
	First  string `json:"first_bytes"`
}

// newAccess gives a one-sided call its buffers.
func (r *rank) newAccess(e *traces.Event, row *mpi.Call, q *request) *rma.Access {
	m, s := r.machine, &r.machine.payloads
	size, _ := m.sizeOf(e.Extra.Type, e.Extra.Count)
	if size > m.settings.r3Limit {
		m.refuse("call %d of rank %d moves %s, and the limit for a window is %s; --set r3_limit raises it",
			r.index, r.Rank, traces.FormatSize(size), traces.FormatSize(m.settings.r3Limit))
		size = 0
	}
	a, cost := &rma.Access{Label: r.label(0)}, 2*hwmodel.WholePages(size)
	if a.Hollow = !s.pattern || cost > s.budget; a.Hollow {
		cost = 0
	}
	s.budget -= cost
	var origin, result payload
	side := func(p *payload, b *traces.Buffer) *transport.Request {
		bytes, _ := m.sizeOf(b.Type, b.Count)
		return &transport.Request{Buffer: r.locate(p, b, min(bytes, size)), Label: a.Label, Hollow: a.Hollow}
	}
	if row.On(mpi.Send) != 0 && (!row.Takes(mpi.Op) || e.Op != traces.OpNoOp) {
		a.Origin = side(&origin, &e.Send)
		if data := e.Send.Payload.Data; !a.Hollow {
			if int64(len(data)) != a.Origin.Buffer.Size {
				data = fillPattern(a.Label, a.Origin.Buffer.Size)
			}
			a.Origin.Buffer.Scatter(&r.Memory, 0, data)
		}
	}
	if row.On(mpi.Recv) != 0 {
		a.Result = side(&result, &e.Recv)
	}
	if q != nil {
		q.unfinished++
	}
	a.Done = func() {
		if a.Result != nil && !a.Hollow {
			r.noteFetched(a.Result)
		}
		origin.free(r)
		result.free(r)
		if s.budget += cost; q != nil {
			q.finishPart()
		}
	}
	return a
}

func (r *rank) noteFetched(result *transport.Request) {
	data := make([]byte, result.Status.Received)
	result.Buffer.Gather(&r.Memory, 0, data)
	fields := fetchedFields{traces.Digest(data), hex.EncodeToString(data[:min(len(data), 16)])}
	r.Job.Mix(uint64(fields.Digest), uint64(len(data)))
	if r.Watched() {
		r.Emit(transport.Event{Kind: "local", Name: "fetched", Peer: r.Rank, Bytes: int64(len(data)), Fields: fields}, result.Label)
	}
}

// objectCallDone takes the current call through its phases, and reports whether it may return.
func (r *rank) objectCallDone() bool {
	o := &r.object
	if o.phase == heldBack || o.work != nil && !o.work.Advance() {
		return false
	}
	if o.phase == working && mpi.Of(r.call.Call).IsCollective() && !r.meet(&o.phase) {
		return true
	}
	if o.phase == meeting {
		if r.missing > 0 {
			return false
		}
		recorded := r.reply.err
		if r.collectOwn(); r.reply.err == traces.Success {
			r.reply.err = recorded
		}
	}
	if r.call.Call == traces.WinFree && o.window != nil && r.reply.err == traces.Success {
		o.window.Close()
		delete(r.windows.byID, r.call.Comm)
	}
	if c := r.call.Call; c == traces.WinFree || c == traces.FileClose {
		r.freeComm(r.call.Comm)
	}
	return true
}

// releaseWindowLock asks for a lock that was held back.
func (r *rank) releaseWindowLock() bool {
	o := &r.object
	if r.state != blocked || r.waitingFor != itsObject || o.phase != heldBack {
		return false
	}
	o.phase, o.work = working, o.window.Synchronize(r.call, r.label(0))
	return true
}
