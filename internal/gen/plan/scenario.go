package plan

import (
	"cmp"
	"fmt"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/mpi"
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
		c := traces.Comm{Name: name, Overtaking: name == "overtaking", Group: group(name, len(p.Ranks))}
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
		if s.Type < 0 || s.Buffer < 0 && s.Buffer != Remote {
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
	objects := map[int]traces.CommID{} // each episode's window or file
	for rank := range p.Ranks {
		r, attached := &p.Ranks[rank], map[int]int64{}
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
			if op.Row().Flow == mpi.Neighbors {
				e.Neighbors = neighborhood(op.Comm, len(p.Ranks), rank)
			}
			if op.Row().Object != "" && objects[op.Episode] == 0 {
				objects[op.Episode] = w.AddComm(traces.Comm{Name: fmt.Sprint(op.Row().Object, op.Episode), Group: group(op.Comm, len(p.Ranks))})
			}
			if op.Extra != nil {
				op.addExtra(&e, side(op.Extra.Target), objects[op.Episode], attached)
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
	if op.Row().Alias {
		e.Name = op.Name
	}
	if op.Row().Takes(mpi.NewRequest) {
		e.Request = traces.RequestID(op.Slot)
	}
	if e.Call.Rooted() {
		e.Root = cmp.Or(map[int]traces.CommRank{ProcNull: traces.ProcNull, RootHere: traces.RootHere}[op.Root], traces.CommRank(op.Root))
	}
	for e.Call.Reduces() && e.Op.String() != cmp.Or(op.Operator, "sum") {
		e.Op++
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

func group(comm string, ranks int) (members []traces.WorldRank) {
	for _, rank := range cases.Members(comm, ranks) {
		members = append(members, traces.WorldRank(rank))
	}
	return members
}

func neighborhood(comm string, ranks, member int) *traces.Neighborhood {
	asRanks := func(list []int) (ranks []traces.CommRank) {
		for _, n := range list {
			ranks = append(ranks, map[bool]traces.CommRank{true: traces.ProcNull, false: traces.CommRank(n)}[n == cases.NoNeighbor])
		}
		return ranks
	}
	sources, destinations, cartesian := cases.Neighbors(comm, ranks, member)
	return &traces.Neighborhood{Sources: asRanks(sources), Destinations: asRanks(destinations), Cartesian: cartesian}
}

// addExtra completes the event of a call on a window, a file or partitions. attached has, by episode, the address of a dynamic window's memory.
func (op *Op) addExtra(e *traces.Event, target traces.Buffer, object traces.CommID, attached map[int]int64) {
	x, row := op.Extra, op.Row()
	if e.Call == traces.WinAttach {
		attached[op.Episode] = 1 << 30
	}
	if e.Value = x.Value; row.Class != mpi.Partitioned {
		e.Extra = &traces.Extra{Target: target.Peer, Type: target.Type, Count: x.Target.Count, Modes: x.Modes, List: x.List}
	}
	if row.Takes(mpi.Disp) {
		e.Extra.Disp = x.Disp + attached[op.Episode]
	}
	switch {
	case row.Object == "":
	case row.MakesComm():
		e.NewComm = object
	default:
		e.Comm = object
	}
	switch {
	case e.Call == traces.FileOpen:
		e.Extra.Path = fmt.Sprint("data", op.Episode)
	case e.Call == traces.FileSetView:
		e.Type, e.Extra.Path = e.Send.Type, "native"
	case row.Pointer != mpi.ExplicitOffset && row.Takes(mpi.Buffer):
		e.Extra.Disp = -1
	}
	if !row.Takes(mpi.Buffer) {
		e.Send, e.Recv = traces.Buffer{}, traces.Buffer{}
	}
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
