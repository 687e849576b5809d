package explore

import (
	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/traces"
)

type (
	opID = program.OpID
	rank = traces.WorldRank
)

const noOp = program.NoOp

// plan is what can be known of a program before it runs.
type plan struct {
	*program.Program
	scenario bool
	roles    []role // by operation
	boxes    []box
	boxOf    map[boxKey]int32
	// fixedChoice holds the wait-any and wait-some calls that keep the trace's choice.
	fixedChoice       map[program.Point]bool
	choices, followed int64
}

// role is an operation's part in the search.
type role struct {
	box int32 // the mailbox that it is matched in
	// follows is the wildcard whose sender the program made this operation's peer.
	follows opID
	// served marks a wildcard that the program acts on, here or at the same place in another iteration.
	served bool
	// sized marks a receive that the program sized from a probe, and would have sized otherwise for another message.
	sized bool
	// run counts the receives from this one on that are alike and follow each other directly.
	run int32
}

type boxKey struct {
	comm  traces.CommID
	owner rank
}

// box is one rank's mailbox on one communicator.
type box struct {
	senders []sender
	place   map[rank]int32 // in senders
}

// sender says until when a rank may still send to a mailbox.
type sender struct {
	rank    rank
	last    int32 // the index of its last such call
	lastTag map[int32]int32
}

func newPlan(p *program.Program) *plan {
	pl := &plan{
		Program: p, scenario: p.Trace.Kind == traces.Scenario, roles: make([]role, len(p.Ops)),
		boxOf: map[boxKey]int32{}, fixedChoice: map[program.Point]bool{},
	}
	for i := range p.Ops {
		o, role := &p.Ops[i], &pl.roles[i]
		role.follows = noOp
		switch {
		case !o.Matches():
		case o.Side == calltext.Send:
			role.box = pl.noteSend(o, o.Target)
		default:
			role.box = pl.box(o.Comm, o.Rank)
		}
	}
	if !pl.scenario {
		for r := range p.Calls {
			pl.findDependence(rank(r))
		}
		pl.spreadServing()
	}
	pl.countChoices()
	return pl
}

func (pl *plan) box(comm traces.CommID, owner rank) int32 {
	id, ok := pl.boxOf[boxKey{comm, owner}]
	if !ok {
		id, pl.boxes = int32(len(pl.boxes)), append(pl.boxes, box{place: map[rank]int32{}})
		pl.boxOf[boxKey{comm, owner}] = id
	}
	return id
}

func (pl *plan) noteSend(o *program.Op, to rank) int32 {
	id := pl.box(o.Comm, to)
	b := &pl.boxes[id]
	place, ok := b.place[o.Rank]
	if !ok {
		place, b.senders = int32(len(b.senders)), append(b.senders, sender{rank: o.Rank, lastTag: map[int32]int32{}})
		b.place[o.Rank] = place
	}
	s := &b.senders[place]
	s.last, s.lastTag[o.Tag] = max(s.last, o.Index), max(s.lastTag[o.Tag], o.Index)
	return id
}

func anySource(o *program.Op) bool { return o.Matches() && o.Target == program.AnyPeer }

// findDependence looks for calls whose peer is the sender that the rank's latest choice brought.
func (pl *plan) findDependence(r rank) {
	var wildcards []opID // that the latest call with any completed
	var probe = noOp
	chooser, chosen := program.Point{Index: -1}, map[rank]bool{}
	for index := range pl.Calls[r] {
		c, at := &pl.Calls[r][index], program.Point{Rank: r, Index: int32(index)}
		first, end := c.Posted()
		for id := first; id < end; id++ {
			o := &pl.Ops[id]
			if !o.Matches() {
				continue
			}
			if chosen[o.Target] {
				pl.fixedChoice[chooser] = true
			}
			for _, w := range wildcards {
				if pl.Ops[w].Source == o.Target {
					pl.roles[id].follows, pl.roles[w].served = w, true
				}
			}
			pl.roles[id].sized = o.Takes && (o.Name.Probes() || (probe != noOp && pl.Ops[probe].Source == o.Target))
			if o.Name.Probes() && !o.Takes {
				probe = id
			} else if pl.roles[id].sized {
				probe = noOp
			}
		}
		fresh := true
		for _, w := range pl.Waits(c) {
			o := &pl.Ops[w.Op]
			if c.Name.Chooses() && (o.Persistent || c.Name == traces.Waitsome || c.Name.Polls()) {
				pl.fixedChoice[at] = true
			}
			if w.Chosen && c.Name.Chooses() {
				if chooser != at {
					clear(chosen)
				}
				chooser, chosen[o.Source] = at, true
			}
			if w.Chosen && anySource(o) && o.Decided {
				if fresh {
					wildcards, fresh = wildcards[:0], false
				}
				wildcards = append(wildcards[:min(len(wildcards), 63)], w.Op)
			}
		}
	}
}

// spreadServing marks every wildcard of a loop if any one of them is acted on:
// a server that answers requests need not answer a farewell.
func (pl *plan) spreadServing() {
	type place struct {
		rank rank
		site traces.SiteID
		box  int32
		tag  int32
	}
	placeOf := func(id int) place {
		o := &pl.Ops[id]
		return place{o.Rank, pl.At(o.Point()).Site, pl.roles[id].box, o.Tag}
	}
	served := map[place]bool{}
	for id := range pl.Ops {
		if pl.roles[id].served {
			served[placeOf(id)] = true
		}
	}
	for id := range pl.Ops {
		if anySource(&pl.Ops[id]) && pl.Ops[id].Decided && served[placeOf(id)] {
			pl.roles[id].served = true
			pl.followed++
		}
	}
}

// chosenFor reports whether the recording gave a message to a receive that did not name its sender.
func (pl *plan) chosenFor(send opID) bool {
	taker := pl.Ops[send].Partner
	return taker != noOp && (anySource(&pl.Ops[taker]) || pl.roles[taker].follows != noOp)
}

// branches reports whether it matters which sender a receive or probe takes.
func (pl *plan) branches(id opID) bool {
	o := &pl.Ops[id]
	return anySource(o) && (o.Takes || pl.roles[id].served)
}

// choosesFreely reports whether the search decides what a wait-any or wait-some returns.
func (pl *plan) choosesFreely(at program.Point) bool {
	c := pl.At(at)
	return c.Name.Chooses() && !c.Missed && !c.Open && !pl.fixedChoice[at]
}

func (pl *plan) countChoices() {
	for id := opID(len(pl.Ops)) - 1; id >= 0; id-- {
		if !pl.branches(id) {
			continue
		}
		pl.choices++
		pl.roles[id].run = 1
		if int(id)+1 < len(pl.Ops) && pl.alike(id, id+1) {
			pl.roles[id].run += pl.roles[id+1].run
		}
	}
	for r := range pl.Calls {
		for index := range pl.Calls[r] {
			if at := (program.Point{Rank: rank(r), Index: int32(index)}); pl.choosesFreely(at) && len(pl.Waits(pl.At(at))) > 1 {
				pl.choices++
			}
		}
	}
}

// alike reports whether two wildcard receives in a row could swap their messages with no effect.
func (pl *plan) alike(a, b opID) bool {
	x, y := &pl.Ops[a], &pl.Ops[b]
	if x.Call != y.Call || !pl.branches(b) || pl.roles[a].served || pl.roles[b].served || x.CancelTried || y.CancelTried {
		return false
	}
	for index := x.Index + 1; index < y.Index; index++ {
		if len(pl.Waits(&pl.Calls[x.Rank][index])) > 0 {
			return false
		}
	}
	if x.Name == traces.Irecv {
		return x.DoneAt >= 0 && x.DoneAt == y.DoneAt && pl.Calls[x.Rank][x.DoneAt].Name == traces.Waitall
	}
	return x.Name == traces.Recv
}
