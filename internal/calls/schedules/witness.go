package schedules

import (
	"bytes"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/traces"
)

// witness is one schedule, run to its end.
type witness struct {
	*machine
	returned map[program.Point][]program.Wait // what each call completed
	relaxed  bool
	// renamed maps the trace's requests to the witness's, on the rank being written.
	renamed map[traces.RequestID]traces.RequestID
}

// replay makes the given moves, and then the first that is possible until none is.
func replay(pl *plan, buffering bool, path []move, budget int64) *witness {
	w := &witness{machine: newMachine(pl, buffering), returned: map[program.Point][]program.Wait{}}
	w.onReturn = func(at program.Point, wait program.Wait) { w.returned[at] = append(w.returned[at], wait) }
	w.settle()
	c, strayed := newClosure(w.machine), false
	for _, mv := range path {
		for w.scenario && w.mayPoll && len(c.smallest()) == 0 && w.giveUpPoll() {
		}
		if !mv.recorded && !strayed {
			strayed, w.relaxed = true, buffering && w.isAheadOfLibraries()
		}
		w.apply(mv)
	}
	for w.steps < budget {
		if moves := c.smallest(); len(moves) > 0 {
			w.apply(moves[0])
		} else if !w.giveUpPoll() {
			break
		}
	}
	return w
}

// isAheadOfLibraries reports whether some rank has gone on where a real library may keep it: past
// a collective that another has not entered, or past a large send that nothing has received.
func (m *machine) isAheadOfLibraries() bool {
	const alwaysEager = 1 << 10
	for id := range m.Ops {
		switch o := &m.Ops[id]; {
		case o.DoneAt < 0 || o.DoneAt >= m.ranks[o.Rank].at:
		case o.Round >= 0 && int(m.arrived[o.Round]) < len(m.Rounds[o.Round].Members),
			o.Side == calltext.Send && o.Matches() && m.ops[id].partner == 0 && o.Bytes > alwaysEager:
			return true
		}
	}
	return false
}

func (w *witness) encode() ([]byte, error) {
	var file bytes.Buffer
	header := w.Trace.Header
	header.Kind, header.Payload, header.Stop, header.Processes, header.Live = traces.Simulation, "", nil, nil, false
	header.Relaxed = w.relaxed
	out := traces.NewWriter(&file, header)
	out.CopyTables(&w.Trace.Tables)
	for r := range rank(len(w.ranks)) {
		cursor := w.Trace.Cursor(r)
		w.renamed = map[traces.RequestID]traces.RequestID{}
		for index := int32(0); index <= w.ranks[r].at; index++ {
			e := cursor.Next()
			if e == nil {
				break
			}
			rewritten := w.rewrite(program.Point{Rank: r, Index: index}, e.Clone())
			out.Write(r, &rewritten)
		}
		if calls := w.Calls[r]; w.scenario && w.finished(r) && w.Finalizes(r) && (len(calls) == 0 || calls[len(calls)-1].Name != traces.Finalize) {
			out.Write(r, &traces.Event{Call: traces.Finalize})
		}
	}
	err := out.Close()
	return file.Bytes(), err
}

// rewrite gives a call the peers and results that it has in this schedule.
func (w *witness) rewrite(at program.Point, e traces.Event) traces.Event {
	c := w.At(at)
	e.Pending, e.Error, e.Start, e.Started, e.Guessed = at.Index == w.ranks[at.Rank].at, traces.Success, 0, nil, false
	e.Send.Payload, e.Results, e.Outcomes = traces.Payload{}, nil, nil
	e.Memory = nil // in another order the program may have touched other memory
	if e.Call != traces.Compute {
		e.Duration = 0
	}
	first, end := c.Posted()
	for id := first; id < end; id++ {
		w.rewriteSide(id, &e)
		if w.turns[id] != nil {
			e.Start = traces.Time(w.ops[id].started) // a rerun reads their order from their times
		}
		if e.Call.Nonblocking() || w.Ops[id].Persistent {
			w.addOutcome(id, int32(id-first), &e)
		}
	}
	w.renameRequests(at, &e)
	if !e.Pending && !c.Missed && e.Extra == nil {
		w.addResults(at, &e)
	}
	return e
}

// addOutcome pins a nonblocking wildcard, whose wait the schedule may never reach.
func (w *witness) addOutcome(id opID, slot int32, e *traces.Event) {
	switch o, r := &w.Ops[id], w.result(id, 0); {
	case r.Cancelled:
		e.Outcomes = append(e.Outcomes, traces.Outcome{Index: slot, Fate: traces.Cancelled})
	case r.HasStatus && (anySource(o) || o.Tag == traces.AnyTag || o.CancelTried):
		e.Outcomes = append(e.Outcomes, traces.Outcome{Index: slot, Source: r.Source, Tag: r.Tag})
	}
}

func (m *machine) commRank(o *program.Op, peer rank) traces.CommRank {
	if o.Comm == traces.World {
		return traces.CommRank(peer)
	}
	return m.Names.Comms.Rank(peer, o.Comm)
}

// rewriteSide follows the program where it aims a call at a wildcard's sender, or sizes a receive from a probe.
func (w *witness) rewriteSide(id opID, e *traces.Event) {
	o, b := &w.Ops[id], &e.Recv
	if o.Side == calltext.Send {
		b = &e.Send
	}
	if !o.Matches() || o.Persistent || e.Extra != nil {
		return
	}
	if w.redirected(id) {
		b.Peer, b.Tag = w.commRank(o, rank(w.ops[id].peer)), w.ops[id].tag
	}
	if other := w.partner(id); other != noOp && other != o.Partner && (w.redirected(id) || w.roles[id].sized) && !e.Call.Probes() {
		b.Count, b.Type, b.Place = w.Ops[other].Count, w.Ops[other].Type, traces.Fresh
	}
}

func (w *witness) renameRequests(at program.Point, e *traces.Event) {
	name := func(id traces.RequestID) traces.RequestID {
		if to, ok := w.renamed[id]; ok {
			return to
		}
		return id
	}
	asked := slices.Clone(e.Requests)
	e.Request = name(e.Request)
	for i, id := range asked {
		e.Requests[i] = name(id)
	}
	for _, wait := range w.Waits(w.At(at)) {
		if taken := w.returned[at]; wait.Chosen && len(taken) > 0 && w.choosesFreely(at) {
			a, b := asked[wait.Slot], asked[taken[0].Slot]
			w.renamed[a], w.renamed[b] = name(b), name(a)
			return
		}
	}
}

func (w *witness) addResults(at program.Point, e *traces.Event) {
	waits := w.returned[at]
	if e.Call.Polls() && len(waits) == 0 && len(w.Waits(w.At(at))) > 0 {
		e.Misses = 1
	}
	for i, wait := range waits {
		r := w.result(wait.Op, opID(wait.Slot))
		// A sendrecv's receive comes first, and has the status.
		if (i > 0 && waits[i-1].Slot == wait.Slot) || (!r.HasStatus && !e.Call.Completes()) {
			continue
		}
		e.Results = append(e.Results, r)
		if r.Error != traces.Success && e.Call.Probes() {
			e.Results[0].Error = traces.Success
		} else if r.Error != traces.Success {
			e.Error = traces.ErrTruncate
		}
	}
	if e.Error != traces.Success && (e.Call == traces.Waitall || e.Call == traces.Testall || len(e.Results) > 1) {
		e.Error = traces.ErrInStatus
	}
}

func (w *witness) result(id, slot opID) traces.Result {
	o, r := &w.Ops[id], traces.Result{Index: int32(slot), Cancelled: w.Ops[id].Fate == traces.Cancelled}
	if send := w.partner(id); send != noOp && o.Side != calltext.Send {
		r.HasStatus, r.Source, r.Tag, r.Bytes = true, w.commRank(o, w.Ops[send].Rank), w.ops[send].tag, w.Ops[send].Bytes
		adapted := w.roles[id].sized || w.redirected(id) || w.redirected(send)
		if adapted {
			r.Bytes = -1
		} else if o.StartedAt >= 0 && r.Bytes > o.Bytes {
			r.Error = traces.ErrTruncate
		}
	}
	return r
}
