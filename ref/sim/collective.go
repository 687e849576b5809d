package sim

import (
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

const (
	// collectiveTags is how many collectives in a row get tags of their own.
	collectiveTags = 1 << 22
	// collectiveBuffer is where their steps pretend to read and write. They move lengths only.
	collectiveBuffer hwmodel.Addr = 1 << 58
)

// A collective is one rank's part in a collective call: rounds of sends and
// receives on the library's own tags, each begun when the one before has ended.
type collective struct {
	rank     *rank
	request  *request
	view     view
	label    hwmodel.Label
	tag      int32
	steps    []step // those not yet begun
	underWay int
}

func (r *rank) beginCollective(e *traces.Event) {
	id := e.Comm
	if e.Call.OverNewComm() {
		id = e.NewComm
	}
	v, known := r.view(id)
	if !known && id != traces.UnknownComm && !e.Call.OverNewComm() {
		r.reject(traces.ErrComm)
		return
	}
	var steps []step
	if known {
		var class traces.ErrorClass
		if steps, class = r.plan(e, v); class != traces.Success {
			r.reject(class)
			return
		}
	}
	q := r.newRequest()
	if e.Call.Persistent() {
		q.template = new(e.Clone())
		if known {
			q.collectiveTag = v.nextTag()
		}
		r.bind(e.Request, q)
		return
	}
	q.active = true
	if known {
		r.runSchedule(q, v, steps, v.nextTag())
	}
	if e.Call.Nonblocking() {
		r.bind(e.Request, q)
		return
	}
	r.own, r.missing, r.waitingFor = q, 0, itsOwnWork
	q.await()
}

func (r *rank) plan(e *traces.Event, v view) ([]step, traces.ErrorClass) {
	plan := planner{machine: r.machine, call: e, view: v, steps: r.machine.plan[:0]}
	plan.build()
	r.machine.plan = plan.steps
	return slices.Clone(plan.steps), plan.err
}

func (v view) nextTag() int32 {
	own := &v.comm.states[v.index]
	own.collectives++
	return match.AnyTag - 1 - int32((own.collectives-1)%collectiveTags)
}

func (r *rank) runSchedule(q *request, v view, steps []step, tag int32) {
	q.unfinished++
	(&collective{rank: r, request: q, view: v, label: r.label(0), steps: steps, tag: tag}).advance()
}

// advance begins the next round, or ends the collective. After a failure it
// stops, so that no other rank takes what follows for good data.
func (c *collective) advance() {
	if len(c.steps) == 0 || c.request.failed {
		c.request.finishPart()
		return
	}
	c.underWay = 1 // until the whole round is posted
	for last := false; !last && len(c.steps) > 0; c.steps = c.steps[1:] {
		c.begin(c.steps[0])
		last = c.steps[0].endsRound
	}
	c.leaveRound()
}

func (c *collective) begin(s step) {
	r, v := c.rank, c.view
	op := r.newOperation(v.comm)
	op.collective, op.Label, op.Hollow, op.receives = c, c.label, true, s.receives
	op.Buffer = transport.Buffer{Addr: collectiveBuffer, Size: s.size}
	op.pin.index = c.label.Index
	c.underWay++
	if s.receives {
		op.Envelope = match.Envelope{Context: r.machine.context(v.comm, v.index), Source: s.peer, Tag: c.tag}
		op.Group = &v.comm.all
		r.post(op)
		return
	}
	op.Envelope = match.Envelope{Context: r.machine.context(v.comm, int32(s.peer)), Source: match.CommRank(v.index), Tag: c.tag}
	op.Peer = v.comm.all.WorldRank(s.peer)
	r.endpoint.Send(&op.Request)
}

// onStepDone ignores truncation: ranks that disagree on sizes are the checker's business.
func (c *collective) onStepDone(op *operation) {
	if op.Status.Error == transport.Failed {
		c.request.failed, c.rank.doomed = true, true
	}
	c.leaveRound()
}

func (c *collective) leaveRound() {
	c.underWay--
	if c.underWay == 0 {
		c.rank.advancing = append(c.rank.advancing, c)
	}
}
