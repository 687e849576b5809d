package sim

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

const (
	// collectiveTags is how many collectives in a row get tags of their own.
	collectiveTags = 1 << 22
	// collectiveBuffer is where steps that move lengths only pretend to read and write.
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
	data     *contribution // nil where only lengths move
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
	var c *collective
	if known {
		var class traces.ErrorClass
		if c, class = r.plan(e, v, !e.Call.Persistent()); class != traces.Success {
			r.reject(class)
			return
		}
	}
	q := r.newRequest()
	if e.Call.Persistent() {
		q.template = new(e.Clone())
		if known {
			q.tag = v.nextTag()
		}
		r.bind(e.Request, q)
		return
	}
	q.active = true
	if known {
		c.start(q, v.nextTag())
	}
	if e.Call.Nonblocking() {
		r.bind(e.Request, q)
		return
	}
	r.own, r.missing, r.waitingFor = q, 0, itsOwnWork
	q.await()
}

// plan lays out a collective. One that is to start now gets its bytes, if collectives move any.
func (r *rank) plan(e *traces.Event, v view, starts bool) (*collective, traces.ErrorClass) {
	m := r.machine
	p := &m.planner
	if m.payloads.inCollectives {
		p = new(planner) // its result is looked at later
	}
	*p = planner{machine: m, call: e, view: v, n: v.comm.all.Len(), me: int(v.index), steps: m.planner.steps[:0]}
	if p.measure(); p.err != traces.Success {
		return nil, p.err
	}
	c := &collective{rank: r, view: v, label: r.label(0)}
	if m.payloads.inCollectives && starts {
		c.data = p.contribute(c.label)
	}
	p.build()
	c.steps, m.planner.steps = slices.Clone(p.steps), p.steps
	if r.Watched() && p.err == traces.Success && p.n > 1 {
		reason := string(p.algorithm) + ": " + cmp.Or(p.reason, "the model has no other for this call")
		r.Emit(transport.Event{Kind: "local", Name: "algorithm", Peer: r.Rank, Reason: reason}, c.label)
	}
	return c, p.err
}

func (v view) nextTag() int32 {
	own := &v.comm.states[v.index]
	own.collectives++
	return match.AnyTag - 1 - int32((own.collectives-1)%collectiveTags)
}

func (c *collective) start(q *request, tag int32) {
	c.request, c.tag = q, tag
	q.unfinished++
	if c.data != nil {
		c.data.join(roundName{c.view.comm, tag, q.starts})
	}
	c.advance()
}

// advance begins the next round, or ends the collective. After a failure it
// stops, so that no other rank takes what follows for good data.
func (c *collective) advance() {
	if c.data != nil {
		c.data.takeArrivals()
	}
	if len(c.steps) == 0 || c.request.failed {
		if c.data != nil {
			c.data.end(c)
		}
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
	if c.data != nil {
		c.data.load(op, s.part)
	}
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
	if c.data != nil {
		c.data.unload(op)
	}
	c.leaveRound()
}

func (c *collective) leaveRound() {
	c.underWay--
	if c.underWay == 0 {
		c.rank.advancing = append(c.rank.advancing, c)
	}
}
