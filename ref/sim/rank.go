package sim

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/base/idmap"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

const (
	// lookahead is how far a rank's own time may run ahead of the fabric's
	// before it lets the others catch up.
	lookahead = 10 * hwmodel.Microsecond
	// endOfTime keeps absurd durations from overflowing the clock.
	endOfTime hwmodel.Time = 1 << 60
)

type rankState uint8

const (
	running    rankState = iota // between calls
	sleeping                    // between calls, until wakeAt
	blocked                     // in a call that cannot return yet
	finalizing                  // in MPI_Finalize, still serving its peers
	exhausted                   // out of calls before MPI_Finalize, still serving its peers
	aborted                     // it called MPI_Abort, or the job's failure ended it
)

// What a blocked call waits for.
type condition uint8

const (
	nothing      condition = iota
	itsOwnWork             // the request of a blocking call
	itsRequests            // those that a wait or test names
	aMessage               // for a probe
	bufferedSent           // the buffered sends, before the buffer is detached
	itsClient              // an ARMCI call
	itsObject              // a call on a window or a file
	aPartition             // for MPI_Parrived
)

// A rank steps through one process's calls.
type rank struct {
	*transport.Process
	machine  *machine
	endpoint transport.Endpoint
	cursor   *traces.Cursor

	*thread // the current one
	threads
	first      thread // its storage, until another is needed
	hasThreads bool

	state  rankState
	doomed bool // a collective has failed, after which nothing is defined
	wakeAt hwmodel.Time

	next      *traces.Event // read from the cursor, and not yet begun
	nextIndex int32
	computed  bool        // the time before it has been spent
	began     traces.Time // when the first call returned, as recorded
	lastEnd   traces.Time // of the previous call, likewise

	requests   idmap.Map[*request]
	messages   idmap.Map[*claimed]
	buffered   int           // buffered sends under way
	advancing  []*collective // whose round has ended
	contexts   contexts
	self       *comm
	lost       map[transport.WorldRank]bool
	pins       pins
	divergence divergence
	oneSided   *oneSided // nil until its first ARMCI call
	windows    *windows  // nil until its first window

	sessions int32
	inWorld  bool
}

// A reply is what the current call returns. The rest of its event is the input's.
type reply struct {
	call     traces.Call
	err      traces.ErrorClass
	misses   int64
	request  traces.RequestID
	sent     traces.Payload
	requests []traces.RequestID
	started  []traces.Payload
	results  []traces.Result
}

func (r *rank) sleepUntil(t hwmodel.Time) {
	r.state, r.wakeAt = sleeping, t
	r.WakeAt(t)
}

// resume runs the rank until it has to wait.
func (r *rank) resume() {
	if r.state == sleeping {
		if r.Fabric.Clock.Now() < r.wakeAt {
			return // what the hardware reports meanwhile waits in the queue
		}
		r.state, r.Away = running, false
	}
	r.CatchUp()
	for r.machine.err == nil {
		switch r.state {
		case running:
			r.beginNext()
		case blocked:
			r.progress()
			if !r.anyThread((*rank).tryToReturn) && !r.park() {
				return
			}
		case sleeping:
			return
		default:
			r.progress()
			return
		}
	}
}

// progress is the library's progress engine.
func (r *rank) progress() {
	r.endpoint.Progress()
	if r.oneSided != nil {
		r.oneSided.client.Progress()
	}
	if r.windows != nil {
		r.windows.Progress()
	}
	for len(r.advancing) > 0 || len(r.pins.ready) > 0 {
		for i := 0; i < len(r.advancing); i++ {
			r.advancing[i].advance()
		}
		r.advancing = r.advancing[:0]
		r.postUnblocked()
	}
}

var finalize = traces.Event{Call: traces.Finalize}

func (r *rank) beginNext() {
	m := r.machine
	if r.Now > r.Fabric.Clock.Now()+lookahead {
		r.sleepUntil(r.Now)
		return
	}
	e := r.peek()
	switch {
	case e == nil && len(r.parked) > 0:
		r.unpark()
		return
	case e == nil:
		r.state = exhausted
		return
	case m.settings.recordedGaps && !r.computed && r.computeUntil(e):
		return
	}
	var wait *traces.Event
	if len(r.divergence.owed) > 0 {
		wait = r.settleBefore(e)
	}
	if r.index = r.nextIndex; wait != nil {
		e = wait
	} else if r.next = nil; r.nextLane != nil {
		r.lane, r.nextLane.begun = r.nextLane, true
	}
	r.call, r.entered = e, r.Now
	y := &r.reply
	y.call, y.err, y.misses, y.request, y.sent = e.Call, traces.Success, 0, e.Request, traces.Payload{}
	y.requests, y.started, y.results = y.requests[:0], y.started[:0], y.results[:0]
	r.begin(e)
	if r.waitingFor != nothing {
		r.state = blocked
	} else if r.state != finalizing {
		r.record(r.state == aborted)
	}
}

// peek returns the next call, or nil if there is none that may begin.
func (r *rank) peek() *traces.Event {
	switch {
	case r.next != nil:
		return r.next
	case r.hasThreads:
		r.next, r.nextIndex = r.chooseCall()
	default:
		r.next, r.nextIndex = r.read()
	}
	r.computed = false
	return r.next
}

func (r *rank) read() (*traces.Event, int32) {
	e := r.cursor.Next()
	switch m := r.machine; {
	case e != nil:
	case r.cursor.Err() != nil:
		m.refuse("%w", r.cursor.Err())
	case m.scenario && !m.trace.Partial():
		return &finalize, int32(m.trace.Len(traces.WorldRank(r.Rank)))
	}
	return e, int32(r.cursor.Index())
}

// computeUntil spends the time that the recorded rank spent between two calls.
func (r *rank) computeUntil(e *traces.Event) bool {
	gap, first := e.Start-r.lastEnd, r.nextIndex == 0
	r.lastEnd, r.computed = max(r.lastEnd, e.Start+e.Duration), true
	if first {
		r.began = r.lastEnd
	} else if result := &r.machine.result; r.machine.trace.Kind == traces.Recording {
		result.RecordedTime = max(result.RecordedTime, e.Start-r.began)
	}
	if gap <= 0 || first {
		return false
	}
	r.compute(gap)
	return true
}

func (r *rank) compute(d traces.Time) {
	r.Now = max(r.Now, min(r.Now+min(max(hwmodel.Time(d), 0), endOfTime), endOfTime))
	r.Away = true
	r.sleepUntil(r.Now)
}

// begin makes a call. If the call has to wait, it sets waitingFor.
func (r *rank) begin(e *traces.Event) {
	switch c := e.Call; {
	case e.Access != nil:
		r.beginOneSided(e)
	case e.Extra != nil && mpi.Of(c).Object != "":
		r.beginObjectCall(e, mpi.Of(c))
	case e.Error.BlamesArgument() && !c.Completes():
		r.reject(e.Error) // the real library refused it, so it had no effect
	case c.Sends() || c.Receives():
		r.beginPointToPoint(e)
	case c.Completes():
		r.beginCompletion(e)
	case c.Probes():
		r.beginProbe(e)
	case c.Collective() || c.MakesComm():
		r.beginCollective(e)
	case c == traces.Start || c == traces.Startall:
		r.startPersistent(e)
	case c == traces.PsendInit || c == traces.PrecvInit:
		r.makePartitioned(e)
	case c == traces.Pready || c == traces.Parrived:
		r.onPartitions(e)
	case c == traces.Cancel:
		r.cancelRequests(e)
	case c == traces.RequestFree:
		r.freeRequests(e)
	case c == traces.BufferDetach || c == traces.BufferFlush:
		r.waitingFor = bufferedSent
	case c == traces.SessionInit || c == traces.SessionFinalize || c == traces.Init:
		r.countInitialization(e)
	case c == traces.CommFree:
		r.freeComm(e.Comm)
	case c == traces.Compute:
		r.compute(e.Duration)
	case c == traces.Finalize:
		r.countInitialization(e)
	case c == traces.Abort:
		r.state = aborted
	default: // local to the process, or not modeled
		r.nameRequests(e)
		if r.machine.settings.recordedLocal {
			r.stayAsRecorded()
		}
	}
}

// countInitialization ends the rank with the last of the world model and its sessions.
func (r *rank) countInitialization(e *traces.Event) {
	switch e.Call {
	case traces.Init, traces.Finalize:
		r.inWorld = e.Call == traces.Init
	case traces.SessionInit:
		r.sessions++
	default:
		r.sessions--
	}
	isLast := e == &finalize || !r.inWorld && r.sessions <= 0 && (e.Call == traces.Finalize || int64(r.index)+1 == r.machine.trace.Len(traces.WorldRank(r.Rank)) && !r.machine.scenario)
	if isLast {
		r.state = finalizing
		r.markTime()
	}
}

// reject makes the call return an error without doing anything.
func (r *rank) reject(class traces.ErrorClass) {
	r.reply.err = class
	r.nameRequests(r.call)
	if c := r.call.Call; c.Nonblocking() || c.Persistent() {
		r.bind(r.call.Request, nil)
	}
}

// tryToReturn ends a blocked call if what it waits for has happened.
func (r *rank) tryToReturn() bool {
	switch r.waitingFor {
	case itsOwnWork, itsRequests:
		if r.missing > 0 {
			return false
		}
		r.collect()
	case aMessage:
		if !r.tryProbe() {
			return false
		}
	case itsClient:
		if !r.oneSidedDone() {
			return false
		}
	case itsObject:
		if !r.objectCallDone() {
			return false
		}
	case aPartition:
		if !r.own.done() {
			return false
		}
		r.own = nil
	case bufferedSent:
		if r.buffered > 0 {
			return false
		}
	}
	r.leave()
	return true
}

func (r *rank) leave() {
	r.state, r.waitingFor = running, nothing
	if r.doomed {
		r.state = aborted
	}
	r.record(false)
}

func (r *rank) markTime() {
	result := &r.machine.result
	result.Time = max(result.Time, traces.Time(r.Now))
}

// record adds the current call to the digest and to the simulated trace.
func (r *rank) record(pending bool) {
	m, y := r.machine, &r.reply
	if r.markTime(); r.lane != nil {
		r.leaveLane()
	}
	m.job.Mix(uint64(r.Now), uint64(r.Rank)<<32|uint64(y.call)<<8|uint64(y.err))
	for i := range y.results {
		s := &y.results[i]
		m.job.Mix(uint64(s.Source)<<32|uint64(uint32(s.Tag)), uint64(s.Bytes)<<8|uint64(s.Error))
		m.job.Mix(uint64(s.Index)<<32|uint64(s.Payload.Digest), bit(s.Cancelled))
	}
	if m.writer == nil {
		return
	}
	out := &m.output
	*out = *r.call
	out.Call, out.Pending, out.Error, out.Misses, out.Request = y.call, pending, y.err, y.misses, y.request
	out.Start, out.Duration = traces.Time(r.entered), traces.Time(r.Now-r.entered)
	out.Send.Payload, out.Recv.Payload, out.Memory = y.sent, traces.Payload{}, nil
	out.Requests, out.Started, out.Results, out.Outcomes = y.requests, y.started, y.results, nil
	if out.Access != nil {
		out.Access = &r.oneSided.access
	}
	if !pending {
		out.Stack = nil
	}
	if r.divergence.renamed {
		// The program would have waited before it used these buffers again.
		forgetAddress(&out.Send)
		forgetAddress(&out.Recv)
	}
	r.write(out)
}

func forgetAddress(b *traces.Buffer) {
	if b.Place == traces.At {
		b.Place, b.Addr = traces.Fresh, 0
	}
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
