package schedules

import (
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/traces"
)

// choice is a place in one run where MPI could have done something else.
type choice struct {
	kind choiceKind
	at   program.Point // the call that posts the operation, or the first of a gate
	op   opID          // of a receive or a turn
	// A gate is some failed polls, up to end. The call at end belongs to it too if it succeeds: a poll, or a wait-any.
	end      int32
	succeeds bool
	// name is the same in every run that has made the same choices before this one.
	name uint64
	made cell
}

type choiceKind uint8

const (
	receiveChoice choiceKind = iota // which message a wildcard takes, and whether a cancel comes in time
	gateChoice
	turnChoice
)

// option is one way to make a choice.
type option struct {
	*choice
	send  opID    // the message of a receive or a probe; noOp for a receive that is cancelled
	call  int32   // of a gate: the one that succeeds, or the poll that fails
	fails bool    // the poll does, though it succeeded
	slots []int32 // the requests that the call returns
	// facts say what is then true of a run, in terms that other runs share.
	facts []uint64
}

// patience is how often a poll must fail before the program is taken to wait for it.
const patience = 16

// walker goes through one run on a library that buffers every send, making each choice as the run did. To find what else
// a choice could have been it holds that one back, and does all that does not depend on it: the most that can come first.
type walker struct {
	*machine
	choices  [][]*choice // by rank, in order
	choosers []rank
	unmade   []cell // by rank: no choice before this one is left
	// taken overrides the trace's senders, in a run that was worked out and not made.
	taken map[opID]opID
	path  []option
	start mark
}

func newWalker(p *program.Program) *walker {
	pl := newPlan(withCancelledReceives(p), true)
	w := &walker{choices: make([][]*choice, len(p.Calls))}
	for r := range rank(len(p.Calls)) {
		if w.choices[r] = pl.choicesOf(r); len(w.choices[r]) > 0 {
			w.choosers = append(w.choosers, r)
		}
	}
	w.begin(pl, true)
	return w
}

func (w *walker) begin(pl *plan, buffering bool) {
	w.machine, w.unmade = newMachine(pl, buffering), make([]cell, len(pl.Calls))
	for _, r := range w.choosers {
		w.stopAtGate(r, -1)
	}
	w.settle()
	w.start = w.mark()
}

func (w *walker) restart(taken map[opID]opID) {
	w.undo(w.start)
	w.path, w.taken = nil, taken
}

// withCancelledReceives lets those take part in matching until their cancel, as they did.
func withCancelledReceives(p *program.Program) *program.Program {
	wasCancelled := func(o program.Op) bool { return o.Takes && o.CancelTried && o.Fate == traces.Cancelled }
	if !slices.ContainsFunc(p.Ops, wasCancelled) {
		return p
	}
	q := *p
	q.Ops = slices.Clone(p.Ops)
	for i := range q.Ops {
		if o := &q.Ops[i]; wasCancelled(*o) {
			o.Fate, o.Decided, o.Partner = traces.Matched, true, noOp
		}
	}
	return &q
}

func (pl *plan) choicesOf(r rank) (choices []*choice) {
	calls, ordinal := pl.Calls[r], uint64(0)
	add := func(c choice, detail uint64) {
		c.name = mix(mix(uint64(r)<<32|ordinal) + detail<<2 + uint64(c.kind))
		choices = append(choices, &c)
	}
	gap := int32(-1)
	for index := range int32(len(calls)) {
		c, at := &calls[index], program.Point{Rank: r, Index: index}
		if c.Missed || c.Pending && c.Name.Polls() {
			if gap < 0 {
				gap = index
			}
			continue
		}
		polls := c.Name.Polls() && (gap >= 0 || pl.mayFail(at))
		if gap >= 0 && !polls {
			add(choice{kind: gateChoice, op: noOp, at: program.Point{Rank: r, Index: gap}, end: index}, 0)
		}
		if polls && gap >= 0 {
			add(choice{kind: gateChoice, op: noOp, at: program.Point{Rank: r, Index: gap}, end: index, succeeds: true}, 0)
		} else if polls || c.Name.Chooses() && countSlots(pl.Waits(c)) > 1 && !pl.drainsOneSender(at) {
			add(choice{kind: gateChoice, op: noOp, at: at, end: index, succeeds: true}, uint64(bit(!polls)))
		}
		first, end := c.Posted()
		for id := first; id < end; id++ {
			if pl.turns[id] != nil {
				add(choice{kind: turnChoice, at: at, op: id}, 0)
			} else if pl.branches(id) && !c.Name.Polls() {
				add(choice{kind: receiveChoice, at: at, op: id}, uint64(id-first))
			}
			pl.roles[id].ordinal = uint32(ordinal)
		}
		gap, ordinal = -1, ordinal+1
	}
	if gap >= 0 {
		add(choice{kind: gateChoice, op: noOp, at: program.Point{Rank: r, Index: gap}, end: int32(len(calls))}, 0)
	}
	return choices
}

// mayFail leaves out a poll of nothing, or of what is known to be complete.
func (pl *plan) mayFail(at program.Point) bool {
	c := pl.At(at)
	return !c.Name.Completes() && !c.Name.Probes() || slices.ContainsFunc(pl.Waits(c), func(w program.Wait) bool {
		o := &pl.Ops[w.Op]
		isMessage := o.Side == calltext.Send || o.Side == calltext.Recv || o.Side == calltext.Probe
		return (o.DoneAt < 0 || o.DoneAt >= at.Index) && (o.Target != program.NoPeer || !isMessage)
	})
}

// stopAtGate lets a rank go as far as its first gate after an index.
func (w *walker) stopAtGate(r rank, after int32) {
	choices, limit := w.choices[r], int32(len(w.Calls[r]))
	next, _ := slices.BinarySearchFunc(choices, after+1, func(c *choice, index int32) int { return int(c.at.Index - index) })
	if i := slices.IndexFunc(choices[next:], func(c *choice) bool { return c.kind == gateChoice }); i >= 0 {
		limit = choices[next+i].at.Index
	}
	w.set(&w.ranks[r].limit, limit)
	w.wake(r)
}

// pending visits the choices that ranks have reached and not made, and reports whether a visit returned true.
func (w *walker) pending(visit func(*choice) bool) (any bool) {
	for _, r := range w.choosers {
		w.steps++
		for i := w.unmade[r]; int(i) < len(w.choices[r]) && w.choices[r][i].at.Index <= w.ranks[r].at; i++ {
			w.steps++
			if c := w.choices[r][i]; c.made == 0 && w.hasReached(c) && visit(c) {
				any = true
			}
			if w.choices[r][i].made != 0 && i == w.unmade[r] {
				w.set(&w.unmade[r], i+1)
			}
		}
	}
	return any
}

func (w *walker) hasReached(c *choice) bool {
	if c.kind == gateChoice {
		return w.ranks[c.at.Rank].at == c.at.Index
	}
	return w.ops[c.op].posted != 0
}

// asRecorded returns the run's own option for a choice, if that can be made now.
func (w *walker) asRecorded(c *choice) (option, bool) {
	switch c.kind {
	case turnChoice:
		return w.granting(c), w.isDue(w.turns[c.op])
	case gateChoice:
		return w.gateAsRecorded(c)
	}
	o := &w.Ops[c.op]
	send, overridden := w.taken[c.op]
	if !overridden {
		send = o.Partner
	}
	if send == noOp {
		return w.receiving(c, noOp), o.Decided && w.standsAtCancel(c.op)
	}
	return w.receiving(c, send), w.candidate(c.op, w.lane(w.ops[c.op].box, w.Ops[send].Rank)) == send
}

func (w *walker) receiving(c *choice, send opID) option {
	fact := c.name
	if send != noOp {
		fact += 1 + uint64(w.Ops[send].Rank)
	}
	return option{choice: c, send: send, facts: []uint64{mix(fact)}}
}

func (w *walker) granting(c *choice) option {
	fact, t := c.name, w.turns[c.op]
	for _, id := range t.resources {
		// A lock of all has other resources in other runs, so those that nobody has had yet must not count.
		if n := w.resourceStates[id].conflicts(t); n > 0 {
			fact += mix(uint64(w.resources[id].turns[0].At.Target)<<32*uint64(bit(t.At.Target == program.AnyPeer)) + uint64(n))
		}
	}
	return option{choice: c, facts: []uint64{mix(fact)}}
}

func (w *walker) standsAtCancel(id opID) bool {
	return w.Ops[id].CancelTried && w.ranks[w.Ops[id].Rank].at == w.Ops[id].CancelAt
}

// make takes the run's own option, or another message for a wildcard. What follows any other option is not in the trace.
func (w *walker) make(o option) {
	w.set(&o.made, 1)
	w.path = append(w.path, o)
	switch {
	case o.kind == turnChoice:
		w.grant(w.turns[o.op])
	case o.kind == gateChoice:
		w.stopAtGate(o.at.Rank, o.at.Index)
		if w.settle(); o.send != noOp {
			if probe, _ := w.Calls[o.at.Rank][o.end].Posted(); w.branches(probe) {
				w.choose(o.send, probe)
			}
		}
	case o.send == noOp:
		w.withdraw(o.op)
	default:
		w.choose(o.send, o.op)
	}
	w.settle()
}

// advance makes all the choices that it can, but for those that are held.
func (w *walker) advance(held func(*choice) bool) {
	for w.pending(func(c *choice) bool {
		o, possible := w.asRecorded(c)
		if possible = possible && !held(c); possible {
			w.make(o)
		}
		return possible
	}) {
	}
}

// branch is the other options of one choice, and the choices to make before any of them.
type branch struct {
	*choice
	trunk  int      // how many of the run's own path
	beside []option // and those that do not depend on this one
	own    option   // its choice is nil if the run never made it
	others []option
}

// walk goes through the run, and visits the choices that have other options. It asks first whether each is worth the work.
func (w *walker) walk(worth func(*choice) bool, visit func(branch)) {
	look := func(c *choice, own option) {
		if !w.mayDiffer(c) || !worth(c) {
			return
		}
		holds := []func(*choice) bool{func(other *choice) bool { return other == c }}
		if c.kind == turnChoice && !w.turns[c.op].Exclusive {
			// Its fellow readers may keep a writer out for as long as it is held back.
			holds = append(holds, func(other *choice) bool { return w.compete(c, other) })
		}
		for _, held := range holds {
			before, length := w.mark(), len(w.path)
			w.advance(held)
			if others := w.otherOptions(c, own); len(others) > 0 {
				visit(branch{c, length, slices.Clone(w.path[length:]), own, others})
			}
			w.undo(before)
			w.path = w.path[:length]
		}
	}
	for w.pending(func(c *choice) bool {
		own, possible := w.asRecorded(c)
		if possible {
			look(c, own)
			w.make(own)
		}
		return possible
	}) {
	}
	w.pending(func(c *choice) bool { look(c, option{send: noOp}); return false })
}

func (w *walker) mayDiffer(c *choice) bool {
	return c.kind != receiveChoice || w.Ops[c.op].CancelTried || w.hasRivals(c.op)
}

func (w *walker) compete(a, b *choice) bool {
	return b.kind == turnChoice && slices.ContainsFunc(w.turns[a.op].resources, func(id int32) bool {
		return slices.Contains(w.turns[b.op].resources, id)
	})
}

func (w *walker) otherOptions(c *choice, own option) (others []option) {
	switch c.kind {
	case receiveChoice:
		for _, send := range w.candidates(c.op) {
			others = append(others, w.receiving(c, send))
		}
		if w.standsAtCancel(c.op) {
			others = append(others, w.receiving(c, noOp))
		}
	case gateChoice:
		others = w.gateOptions(c, own)
	case turnChoice:
		w.pending(func(rival *choice) bool {
			conflicts := rival != c && w.compete(c, rival) && (w.turns[c.op].Exclusive || w.turns[rival.op].Exclusive)
			if (conflicts || rival == c && own.choice == nil) && w.isAvailable(w.turns[rival.op]) {
				others = append(others, w.granting(rival))
			}
			return false
		})
	}
	return slices.DeleteFunc(others, func(o option) bool {
		return own.choice != nil && slices.Contains(own.facts, o.facts[len(o.facts)-1])
	})
}

func (w *walker) candidates(recv opID) (sends []opID) {
	for _, lane := range w.lanesFor(recv) {
		if send := w.candidate(recv, lane); send != noOp {
			sends = append(sends, send)
		}
	}
	return sends
}
