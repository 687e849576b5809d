package schedules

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
	// everyChoice is for a walker: nothing is chosen unasked, and nothing is guessed about the program.
	everyChoice bool
	roles       []role // by operation
	boxes       []box
	boxOf       map[boxKey]int32
	// fixedChoice holds the wait-any and wait-some calls that keep the trace's choice.
	fixedChoice       map[program.Point]bool
	drains            map[program.Point]bool
	choices, followed int64

	turns     map[opID]*turn
	releases  map[program.Point]*turn
	resources []resource
	mayPoll   bool
	cancels   map[program.Point]opID
	// unforcible has calls whose outcome may differ, and that no rerun can steer.
	unforcible []program.Point
	siteNames  []uint64
}

// role is an operation's part in the search.
type role struct {
	box int32 // the mailbox that it is matched in
	// follows is the wildcard whose sender the program made this operation's peer.
	follows opID
	// served marks a wildcard that the program acts on, here or at the same place in another iteration.
	served bool
	// sized marks a receive that the program sized from a probe, and would have sized otherwise for another message.
	sized            bool
	anonymous, blind bool // see findBlind
	// serial counts a send's forerunners to the same mailbox, and ordinal its rank's calls before it, failed polls aside.
	serial  int32
	ordinal uint32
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
	place   map[rank]int32    // in senders
	byTag   map[int32][]int32 // the places of those that send with each, and under AnyTag of all
}

// sender says until when a rank may still send to a mailbox.
type sender struct {
	rank    rank
	last    int32 // the index of its last such call
	lastTag map[int32]int32
	sent    int32
}

func newPlan(p *program.Program, everyChoice bool) *plan {
	pl := &plan{
		Program: p, scenario: p.Trace.Kind == traces.Scenario, roles: make([]role, len(p.Ops)),
		boxOf: map[boxKey]int32{}, fixedChoice: map[program.Point]bool{}, drains: map[program.Point]bool{},
		everyChoice: everyChoice, cancels: map[program.Point]opID{}, siteNames: make([]uint64, len(p.Trace.Sites)),
	}
	for i := range p.Ops {
		o, role := &p.Ops[i], &pl.roles[i]
		role.follows = noOp
		if o.CancelTried && o.Takes && o.Matches() {
			pl.cancels[program.Point{Rank: o.Rank, Index: o.CancelAt}] = opID(i)
		} else if o.CancelTried && o.Side == calltext.Send {
			pl.unforcible = append(pl.unforcible, program.Point{Rank: o.Rank, Index: o.CancelAt})
		}
		switch {
		case !o.Matches():
		case o.Side == calltext.Send:
			role.box = pl.noteSend(o, o.Target)
			s := &pl.boxes[role.box].senders[pl.boxes[role.box].place[o.Rank]]
			role.serial, s.sent = s.sent, s.sent+1
		default:
			role.box = pl.box(o.Comm, o.Rank)
		}
	}
	for r := range rank(len(p.Calls)) {
		pl.findDrains(r)
		for index := range p.Calls[r] {
			pl.mayPoll = pl.mayPoll || p.Calls[r][index].Name.Polls()
			if c := &p.Calls[r][index]; c.Open && c.Name.Chooses() && !c.Missed {
				pl.unforcible = append(pl.unforcible, program.Point{Rank: r, Index: int32(index)})
			}
		}
	}
	pl.findTurns()
	pl.findBlind()
	if !pl.scenario && !everyChoice {
		for r := range p.Calls {
			pl.findDependence(rank(r))
		}
		pl.findEventLoops()
		pl.spreadServing()
	}
	pl.countChoices()
	return pl
}

func (pl *plan) box(comm traces.CommID, owner rank) int32 {
	id, ok := pl.boxOf[boxKey{comm, owner}]
	if !ok {
		id, pl.boxes = int32(len(pl.boxes)), append(pl.boxes, box{place: map[rank]int32{}, byTag: map[int32][]int32{}})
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
		b.place[o.Rank], b.byTag[traces.AnyTag] = place, append(b.byTag[traces.AnyTag], place)
	}
	s := &b.senders[place]
	if _, sends := s.lastTag[o.Tag]; !sends {
		b.byTag[o.Tag] = append(b.byTag[o.Tag], place)
	}
	s.last, s.lastTag[o.Tag] = max(s.last, o.Index), max(s.lastTag[o.Tag], o.Index)
	return id
}

func anySource(o *program.Op) bool { return o.Matches() && o.Target == program.AnyPeer }

// hasRivals reports whether more than one rank sends messages that fit a wildcard.
func (pl *plan) hasRivals(id opID) bool {
	return len(pl.boxes[pl.roles[id].box].byTag[pl.Ops[id].Tag]) > 1
}

// siteName is the same for a place in the program in each of its traces.
func (pl *plan) siteName(id traces.SiteID) uint64 {
	if site := &pl.Trace.Sites[id]; pl.siteNames[id] == 0 {
		pl.siteNames[id] = mix(uint64(traces.Digest([]byte(site.String())))<<32 + site.Offset + 1)
	}
	return pl.siteNames[id]
}

// branches reports whether it matters which sender a receive or probe takes.
func (pl *plan) branches(id opID) bool {
	o := &pl.Ops[id]
	if pl.everyChoice {
		return anySource(o) || o.CancelTried && o.Takes && o.Matches()
	}
	return anySource(o) && (o.Takes || pl.roles[id].served)
}

// choosesFreely reports whether the search decides what a wait-any or wait-some returns.
func (pl *plan) choosesFreely(at program.Point) bool {
	c := pl.At(at)
	return c.Name.Chooses() && !c.Missed && !c.Open && !pl.fixedChoice[at] && !pl.everyChoice
}

func (pl *plan) countChoices() {
	for _, t := range pl.turns {
		pl.choices += int64(bit(t.free))
	}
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
