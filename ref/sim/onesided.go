package sim

import (
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/armci"
	"github.com/rndv-project/rndv/traces"
)

// maxTransfer bounds one ARMCI transfer, which is copied chunk by chunk.
const maxTransfer = 1 << 30

// How far a rank is in an ARMCI call, or in one on a window or a file.
type oneSidedPhase uint8

const (
	working oneSidedPhase = iota
	// heldBack: a lock that the recorded rank never got. It is asked for only when
	// nothing else can move, so that the recorded holder gets there first.
	heldBack
	meeting // in the barrier of a collective call
	leaving // after it
)

// oneSided is a rank's part in ARMCI, which runs beside any profile.
type oneSided struct {
	client *armci.Client
	phase  oneSidedPhase
	access traces.Access // as the current call returns it
}

func (r *rank) beginOneSided(e *traces.Event) {
	m := r.machine
	if r.oneSided == nil {
		r.oneSided = &oneSided{client: m.armciLibrary().Client(traces.WorldRank(r.Rank))}
	}
	s := r.oneSided
	s.access, s.phase = *e.Access, working
	s.access.Old, s.access.HasOld = 0, false
	if m.knowsMemory() {
		r.reply.sent.Data = e.Send.Payload.Data
	}
	switch size := e.Access.Bytes(); {
	case size > maxTransfer:
		m.refuse("call %d of rank %d moves %s, and the model's limit for ARMCI is %s", r.index, r.Rank, traces.FormatSize(size), traces.FormatSize(maxTransfer))
	case e.Misses > 0:
		r.reply.misses = e.Misses
	case e.Pending && e.Call == traces.ArmciLock:
		s.phase, r.waitingFor = heldBack, itsClient
	default:
		s.client.Begin(e, r.label(0))
		r.waitingFor = itsClient
	}
}

// knowsMemory reports whether the trace shows every store, so that values mean something.
func (m *machine) knowsMemory() bool { return m.scenario || m.trace.DirectAccesses }

func (m *machine) armciLibrary() *armci.Library {
	if m.armci == nil {
		config := m.settings.armci
		config.ConnectTime, config.Hollow = m.settings.ib.ConnectTime, !m.knowsMemory()
		m.armci = armci.New(m.job, config)
	}
	return m.armci
}

// oneSidedDone takes the current ARMCI call through its phases, and reports whether it may return.
func (r *rank) oneSidedDone() bool {
	s := r.oneSided
	if s.phase == working && s.client.Done() && r.call.Call.Collective() && !r.meet(&s.phase) {
		return true
	}
	if s.phase == meeting && r.missing == 0 {
		r.collectOwn()
		s.phase = leaving
		s.client.Leave()
	}
	if s.phase == heldBack || s.phase == meeting || !s.client.Done() {
		return false
	}
	if s.phase == working {
		r.takeOneSidedResult(s.client.Result())
	}
	return true
}

// meet begins the barrier within the current call, unless its communicator is not valid.
func (r *rank) meet(phase *oneSidedPhase) bool {
	waitingFor := r.waitingFor
	*phase, r.own = meeting, nil
	r.beginCollective(r.call)
	r.waitingFor = waitingFor
	if r.own != nil {
		r.progress()
	}
	if len(r.parked) > 0 {
		r.Wake() // that may have ended their waits
	}
	return r.own != nil
}

func (r *rank) takeOneSidedResult(result armci.Result) {
	y, s := &r.reply, r.oneSided
	y.err = result.Error
	if y.err != traces.Success || !r.machine.knowsMemory() {
		return
	}
	switch r.call.Call {
	case traces.ArmciFetchAdd, traces.ArmciSwap, traces.ArmciLock:
		s.access.Old, s.access.HasOld = result.Old, true
	case traces.ArmciGet, traces.Load:
		y.results = append(y.results, traces.Result{Payload: traces.Payload{Data: result.Data, Digest: traces.Digest(result.Data), HasDigest: true}})
	}
}

// releaseLock asks for a lock that was held back.
func (r *rank) releaseLock() bool {
	if r.state != blocked || r.waitingFor != itsClient || r.oneSided.phase != heldBack {
		return false
	}
	r.oneSided.phase = working
	r.oneSided.client.Begin(r.call, r.label(0))
	return true
}

// noteLockOrder says where a stall comes from locks that were granted in
// another order than in the recording, which does not show its own.
func (r *rank) noteLockOrder() {
	m := r.machine
	c := r.call.Call
	locks := c == traces.ArmciLock || c == traces.WinLock || c == traces.WinLockAll || mpi.Of(c).Class == mpi.RMA
	if m.scenario || !locks || r.call.Pending {
		return
	}
	m.result.Diverged++
	if len(m.result.Divergences) < maxNotes {
		m.result.Divergences = append(m.result.Divergences,
			Note{traces.WorldRank(r.Rank), int64(r.index), "the recorded rank got this lock, which here went to another rank first"})
	}
}
