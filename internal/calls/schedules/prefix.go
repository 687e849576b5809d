package schedules

import (
	"bytes"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/traces"
)

// prefix writes the calls so far, and then one option, as a trace for a rerun to follow. The program is free after that.
func (w *walker) prefix(last option, relaxed bool) (*traces.Trace, error) {
	header := traces.Header{Ranks: w.Trace.Ranks, Kind: traces.Simulation, Relaxed: relaxed}
	return rewrite(w.Trace, header, func(at program.Point, e *traces.Event) bool {
		isLast := at.Rank == last.at.Rank && at.Index == last.at.Index
		if at.Rank == last.at.Rank && last.kind == gateChoice && at.Index >= last.at.Index {
			return w.writeGate(last, at.Index, e)
		} else if at.Index >= w.ranks[at.Rank].at && !isLast {
			return false
		}
		w.writeChoices(at, last, e)
		return true
	})
}

// rewrite copies a trace, with each event as edit leaves it, and without those for which that returns false.
func rewrite(t *traces.Trace, header traces.Header, edit func(program.Point, *traces.Event) bool) (*traces.Trace, error) {
	file, err := rewritten(t, header, edit)
	if err != nil {
		return nil, err
	}
	return traces.ParseWithin(file, traces.Limits{Ranks: t.Ranks})
}

func rewritten(t *traces.Trace, header traces.Header, edit func(program.Point, *traces.Event) bool) ([]byte, error) {
	var file bytes.Buffer
	out := traces.NewWriter(&file, header)
	out.CopyTables(&t.Tables)
	for r := range rank(t.Ranks) {
		cursor := t.Cursor(r)
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			if edited := e.Clone(); edit(program.Point{Rank: r, Index: int32(cursor.Index())}, &edited) {
				out.Write(r, &edited)
			}
		}
	}
	err := out.Close()
	return file.Bytes(), err
}

// writeChoices leaves an event with only the outcomes that have been chosen.
func (w *walker) writeChoices(at program.Point, last option, e *traces.Event) {
	e.Pending, e.Start, e.Duration, e.Outcomes = false, 0, 0, nil
	e.Misses = min(e.Misses, patience)
	for i, r := range e.Results {
		e.Results[i] = traces.Result{Index: r.Index}
	}
	first, end := w.At(at).Posted()
	for id := first; id < end; id++ {
		send, chosen := w.partner(id), w.partner(id) != noOp || w.ops[id].withdrawn != 0
		if last.kind == receiveChoice && last.op == id {
			send, chosen = last.send, true
		}
		switch o := &w.Ops[id]; {
		case w.turns[id] != nil && last.op == id:
			e.Start = traces.Time(w.grants + 1)
		case w.turns[id] != nil:
			e.Start = traces.Time(w.ops[id].started)
		case !chosen || o.Side == calltext.Send || !w.branches(id) && !e.Call.Polls():
		case send == noOp:
			e.Outcomes = append(e.Outcomes, traces.Outcome{Index: int32(id - first), Fate: traces.Cancelled})
		case e.Call.Nonblocking() || o.Persistent:
			status := w.status(id, send)
			e.Outcomes = append(e.Outcomes, traces.Outcome{Index: int32(id - first), Source: status.Source, Tag: status.Tag})
		default:
			e.Results = []traces.Result{w.status(id, send)}
		}
	}
}

func (m *machine) status(recv, send opID) traces.Result {
	return traces.Result{HasStatus: true, Source: m.commRank(&m.Ops[recv], m.Ops[send].Rank), Tag: m.Ops[send].Tag, Bytes: -1}
}

// writeGate has the polls before an option's call fail once each.
func (w *walker) writeGate(o option, index int32, e *traces.Event) bool {
	e.Pending, e.Misses, e.Results, e.Outcomes = false, 0, nil, nil
	switch {
	case index > o.call:
		return false
	case index < o.call:
		e.Misses = 1
	case o.fails:
		e.Misses = patience * int64(index-o.at.Index+1)
	case o.send != noOp:
		probe, _ := w.callOf(o.choice, index).Posted()
		e.Results = []traces.Result{w.status(probe, o.send)}
	case o.slots == nil:
		for _, wait := range w.Waits(w.callOf(o.choice, index)) {
			e.Results = append(e.Results, traces.Result{Index: wait.Slot})
		}
	}
	for i := 0; index == o.call && i < len(o.slots); i++ {
		e.Results = append(e.Results, traces.Result{Index: o.slots[i]})
	}
	return true
}

// Pinned returns a rerun's recording with what only its plan can say: the senders of the forced wildcards that never
// returned, as when one is truncated. left has the call at which each rank left the plan, if it did.
func Pinned(file []byte, followed *traces.Trace, left map[rank]int64) ([]byte, error) {
	t, err := traces.ParseWithin(file, traces.Limits{Ranks: 1<<31 - 1})
	if err != nil || t.Ranks != followed.Ranks {
		return file, err
	}
	run, err := program.Load(t)
	isOpen := func(o *program.Op) bool { return anySource(o) && !o.Decided && !o.CancelTried }
	if err != nil || !containsOp(run, isOpen) {
		return file, err
	}
	plan, err := program.Load(followed)
	if err != nil {
		return nil, err
	}
	pins := map[program.Point][]traces.Outcome{}
	planned := wildcardsByRank(plan)
	for r, wildcards := range wildcardsByRank(run) {
		for i, id := range wildcards[:min(len(wildcards), len(planned[r]))] {
			o, pin := &run.Ops[id], &plan.Ops[planned[r][i]]
			if at, hasLeft := left[rank(r)]; hasLeft && int64(pin.Index) > at || pin.Tag != o.Tag || pin.Name != o.Name {
				break
			}
			if first, _ := run.At(o.Point()).Posted(); isOpen(o) && pin.Decided {
				source := run.Names.Comms.Rank(pin.Source, o.Comm)
				pins[o.Point()] = append(pins[o.Point()], traces.Outcome{Index: int32(id - first), Source: source, Tag: pin.GotTag})
			}
		}
	}
	return withMetPins(t, pins)
}

// withMetPins leaves out each pin whose message was never sent, since that receive was free to take another.
func withMetPins(t *traces.Trace, pins map[program.Point][]traces.Outcome) ([]byte, error) {
	write := func() ([]byte, error) {
		return rewritten(t, t.Header, func(at program.Point, e *traces.Event) bool {
			e.Outcomes = append(e.Outcomes, pins[at]...)
			return true
		})
	}
	file, err := write()
	if err != nil {
		return nil, err
	}
	pinned, err := traces.ParseWithin(file, traces.Limits{Ranks: t.Ranks})
	if err != nil {
		return nil, err
	}
	p, err := program.Load(pinned)
	if err != nil {
		return nil, err
	}
	for i := range p.Ops {
		if o := &p.Ops[i]; anySource(o) && o.Decided && o.Partner == noOp {
			delete(pins, o.Point())
		}
	}
	return write()
}

func containsOp(p *program.Program, is func(*program.Op) bool) bool {
	for i := range p.Ops {
		if is(&p.Ops[i]) {
			return true
		}
	}
	return false
}

func wildcardsByRank(p *program.Program) [][]opID {
	lists := make([][]opID, len(p.Calls))
	for id := range p.Ops {
		if o := &p.Ops[id]; o.Target == program.AnyPeer && !p.At(o.Point()).Missed {
			lists[o.Rank] = append(lists[o.Rank], opID(id))
		}
	}
	return lists
}
