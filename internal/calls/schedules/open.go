package schedules

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// OpenChoice is a place in a program where another order is legal, and where only running the program shows what follows.
type OpenChoice struct {
	check.Event
	// What says how else it could have gone.
	What string
}

func (c OpenChoice) String() string {
	switch {
	case c.Source != "":
		return fmt.Sprintf("%s (%s)", c.What, c.Source)
	case c.Call != "":
		return fmt.Sprintf("%s (call %d:%d)", c.What, c.Rank, c.Index)
	}
	return c.What
}

const maxOpenChoices = 32

// openChoices lists those of a recording, one for each place. Without any, the program has no other run.
// Blind wildcards alone leave none, since then the program makes the same calls in every order.
func openChoices(p *program.Program, budget int64) (open []OpenChoice, finished bool) {
	w := newWalker(p)
	allBlind := !slices.ContainsFunc(w.choices, func(choices []*choice) bool {
		return slices.ContainsFunc(choices, func(c *choice) bool { return c.kind != receiveChoice || w.mayDiffer(c) && !w.roles[c.op].blind })
	})
	listed := map[uint64]bool{}
	open = w.unforcibleChoices()
	if allBlind {
		return open, true
	}
	w.walk(func(c *choice) bool {
		return !listed[w.placeOf(c)] && len(open) < maxOpenChoices && w.steps < budget
	}, func(b branch) {
		if !listed[w.placeOf(b.choice)] {
			listed[w.placeOf(b.choice)] = true
			open = append(open, OpenChoice{w.eventOf(b.others[0]), w.describe(b.others[0], b.own, "could")})
		}
	})
	return open, w.steps < budget
}

// Unforcible lists the choices of a trace that a rerun leaves to the library, one for each place.
func Unforcible(t *traces.Trace) ([]OpenChoice, error) {
	if !mayBeUnforcible(t) {
		return nil, nil
	}
	p, err := program.Load(t)
	if err != nil {
		return nil, err
	}
	pl := newPlan(p, true)
	for r, calls := range p.Calls {
		for index := range calls {
			if name := calls[index].Name; name.Polls() && !isSteered(name) {
				pl.unforcible = append(pl.unforcible, program.Point{Rank: rank(r), Index: int32(index)})
			}
		}
	}
	return pl.unforcibleChoices(), nil
}

// mayBeUnforcible spares most traces from being held in memory.
func mayBeUnforcible(t *traces.Trace) bool {
	for r := range rank(t.Ranks) {
		cursor := t.Cursor(r)
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			if e.Call == traces.Cancel || program.TakesTurn(e.Call) || e.Call.Polls() && !isSteered(e.Call) {
				return true
			}
		}
	}
	return false
}

// unforcibleChoices lists the orders that no rerun can bring about, one for each place.
func (pl *plan) unforcibleChoices() (open []OpenChoice) {
	listed := map[uint64]bool{}
	for _, at := range pl.unforcible {
		if call := pl.At(at); !listed[pl.siteName(call.Site)+uint64(call.Name)] {
			listed[pl.siteName(call.Site)+uint64(call.Name)] = true
			what := fmt.Sprintf("rank %d's %s could have another outcome, which a rerun cannot force", at.Rank, pl.MPIName(call))
			open = append(open, OpenChoice{pl.Event(at), what})
		}
	}
	return open
}

// placeOf is the same for all ranks and iterations.
func (w *walker) placeOf(c *choice) uint64 {
	call := w.At(c.at)
	return mix(w.siteName(call.Site) + uint64(call.Name)<<2 + uint64(c.kind))
}

func (w *walker) eventOf(o option) check.Event {
	if o.kind == gateChoice {
		return w.Event(program.Point{Rank: o.at.Rank, Index: o.call})
	}
	return w.OpEvent(o.op)
}

// describe words an option as what could happen, or as what does.
func (w *walker) describe(o, own option, mood string) string {
	verb := func(stem, present string) string {
		if mood == "could" {
			return "could " + stem
		}
		return present
	}
	at := o.at
	if o.kind == gateChoice {
		at.Index = o.call
	}
	who := fmt.Sprintf("rank %d's %s ", at.Rank, w.MPIName(w.At(at)))
	switch {
	case o.kind == turnChoice && own.choice != nil:
		return fmt.Sprintf("%s%s before rank %d's", who, verb("come", "comes"), own.at.Rank)
	case o.kind == turnChoice:
		return who + verb("come", "comes") + " first"
	case o.fails:
		return who + verb("fail", "fails")
	case o.send != noOp && own.send != noOp:
		return fmt.Sprintf("%s%s rank %d's message in place of rank %d's", who, verb("take", "takes"), w.Ops[o.send].Rank, w.Ops[own.send].Rank)
	case o.send != noOp:
		return fmt.Sprintf("%s%s rank %d's message", who, verb("take", "takes"), w.Ops[o.send].Rank)
	case o.kind == receiveChoice:
		return who + verb("be", "is") + " cancelled in time"
	case len(o.slots) == 1:
		return fmt.Sprintf("%s%s request %d", who, verb("return", "returns"), o.slots[0])
	case len(o.slots) > 1:
		return fmt.Sprintf("%s%s requests %v", who, verb("return", "returns"), o.slots)
	}
	return who + verb("succeed", "succeeds")
}
