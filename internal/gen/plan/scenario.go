package plan

import (
	"slices"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/traces"
)

// Scenario returns the program as a trace, which the model and the other commands
// take. A trace cannot branch, so it leaves out a cancel that may go either way.
func (p *Program) Scenario() (*traces.Trace, error) {
	w := traces.NewWriter(nil, traces.Header{Ranks: len(p.Ranks)})
	p.Events(w, func(rank traces.WorldRank, _ *Op, e traces.Event) { w.Write(rank, &e) })
	err := w.Close()
	return w.Trace(), err
}

// Events defines the scenario's communicators and types in w, in the order of Comms, and visits each rank's calls.
func (p *Program) Events(w *traces.Writer, visit func(traces.WorldRank, *Op, traces.Event)) {
	comms := map[string]traces.CommID{"": traces.World}
	for _, name := range p.Comms {
		c := traces.Comm{Name: name, Overtaking: name == "overtaking"}
		for _, rank := range cases.Members(name, len(p.Ranks)) {
			c.Group = append(c.Group, traces.WorldRank(rank))
		}
		if name == "inter" {
			c.Group, c.Remote = c.Group[:1], c.Group[1:]
		}
		comms[name] = w.AddComm(c)
	}
	types := map[string]traces.TypeID{"byte": traces.Byte}
	side := func(s Side) traces.Buffer {
		b := traces.Buffer{Peer: traces.CommRank(s.Peer), Tag: int32(s.Tag), Count: s.Count, Counts: s.Counts}
		if special, is := map[int]traces.CommRank{Any: traces.AnySource, ProcNull: traces.ProcNull}[s.Peer]; is {
			b.Peer = special
		}
		if s.Tag == Any {
			b.Tag = traces.AnyTag
		}
		if s.Buffer == InPlace {
			b.Place = traces.InPlace
		}
		if s.Buffer < 0 || s.Type < 0 {
			b.Count = 0
			return b
		}
		expr := p.Types[s.Type].Spec.String()
		if _, known := types[expr]; !known {
			types[expr] = w.AddType(traces.Type{Expr: expr})
		}
		b.Type = types[expr]
		if len(b.Counts) > 0 {
			b.Count = 0
		}
		return b
	}
	for rank := range p.Ranks {
		r := &p.Ranks[rank]
		for i := range r.Ops {
			op := &r.Ops[i]
			if op.Call() == traces.Unmodelled || op.Name == Leftover || op.Retries != None ||
				op.Name == "cancel" && r.Slots[op.Slot].Cancel == MayCancel {
				continue
			}
			e := op.event(side(op.Send), side(op.Recv))
			e.Comm = comms[op.Comm]
			if e.Call == traces.Mrecv || e.Call == traces.Imrecv {
				e.Comm = traces.World
			}
			// A call that may return with some of its requests is made until none can be left.
			for n := 0; n == 0 || e.Call.Chooses() && n < len(e.Requests); n++ {
				visit(traces.WorldRank(rank), op, e)
			}
		}
	}
}

func (op *Op) event(send, recv traces.Buffer) traces.Event {
	e := traces.Event{Call: op.Call(), Send: send, Recv: recv}
	for _, slot := range op.Slots {
		e.Requests = append(e.Requests, traces.RequestID(slot))
	}
	if e.Call.Nonblocking() || e.Call.Persistent() {
		e.Request = traces.RequestID(op.Slot)
	}
	if e.Call.Rooted() {
		e.Root = traces.CommRank(op.Root)
	}
	if e.Call.Reduces() {
		e.Op = []traces.Op{traces.OpSum, traces.OpProd, traces.OpMax, traces.OpMin, traces.OpBand, traces.OpBor,
			traces.OpBxor, traces.OpUser}[1+slices.Index(cases.Ops, op.Operator)]
	}
	switch e.Call.Blocking() {
	case traces.Bcast:
		e.Send, e.Recv = recv, traces.Buffer{}
	case traces.Mprobe, traces.Improbe:
		e.Message = traces.MessageID(op.Slot)
	case traces.Mrecv, traces.Imrecv:
		e.Message, e.Recv.Peer, e.Recv.Tag = traces.MessageID(op.Probe), 0, 0
	}
	return e
}

// Truncations counts the receives that must fail.
func (p *Program) Truncations() (n int) {
	for i := range p.Ranks {
		for _, s := range p.Ranks[i].Slots {
			if s.Truncates() {
				n++
			}
		}
	}
	return n
}
