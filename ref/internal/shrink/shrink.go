// Package shrink cuts a trace down to the few calls that still show a finding.
package shrink

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// shrinker removes whole messages, whole collectives and whole ranks, so that what is left stays balanced.
type shrinker struct {
	*program.Program
	goal    check.Finding
	allowed map[check.Kind]bool // the errors that the trace had to begin with
	// scenario says that results are left out. A wildcard then names the sender that it got.
	scenario     bool
	freesWindows bool

	events [][]traces.Event
	work   int64
	Options
	// least is how many units and ranks the finding needs, as far as is known.
	least int
}

// unit is what goes or stays as one: a message's ends, a collective's parts, or a call without operations.
type unit struct {
	ops  []program.OpID
	call program.Point
}

// Options bound a search, whose steps are the messages, collectives and ranks that its attempts write.
type Options struct {
	Budget   int64 // 0 for the default
	Progress func(steps, budget int64)
}

const defaultBudget = 60_000_000

// Result is a small trace, and the finding as that has it.
type Result struct {
	Trace    *traces.Trace
	Finding  check.Finding
	CutShort bool // the budget ran out
}

// longCycle is the length from which a cycle keeps its ranks. To try it without each would cost the square of their number.
const longCycle = 32

// maxOps bounds the traces whose events are held whole, at about half a kilobyte each.
const maxOps = 5_000_000

// Trace returns a small trace that has a finding like goal.
// It is a scenario, unless the finding rests on results.
func Trace(t *traces.Trace, findings []check.Finding, goal check.Finding, options Options) (*Result, error) {
	options.Budget = cmp.Or(max(options.Budget, 0), defaultBudget)
	p, err := program.Load(t)
	if err != nil {
		return nil, err
	}
	if len(p.Ops) > maxOps {
		return nil, fmt.Errorf("the trace has over %d operations, which is more than this holds in memory", maxOps)
	}
	if goal.Blame == check.Library && t.DirectAccesses {
		return nil, errors.New("a wrong value rests on every store before it, so this trace cannot be shrunk")
	}
	s := &shrinker{Program: p, Options: options, goal: goal, least: 1, allowed: map[check.Kind]bool{}}
	for _, f := range findings {
		s.allowed[f.Kind] = true
	}
	ranks := make([]traces.WorldRank, t.Ranks)
	for i := range ranks {
		ranks[i] = traces.WorldRank(i)
	}
	all := s.units()
	units := all
	s.fill()
	for _, s.scenario = range [...]bool{true, false} {
		if _, _, shown := s.attempt(units, ranks); !shown {
			continue
		}
		for before := -1; before != len(units)+len(ranks); {
			before = len(units) + len(ranks)
			units = minimize(s, units, func(kept []unit) bool { _, _, shown := s.attempt(kept, ranks); return shown })
			ranks = minimize(s, ranks, func(kept []traces.WorldRank) bool { _, _, shown := s.attempt(units, kept); return shown })
		}
		cutShort := s.work > s.Budget
		s.work, s.Progress = 0, nil
		units = s.closingWindows(all, units, ranks)
		small, finding, _ := s.attempt(units, ranks)
		return &Result{small, finding, cutShort}, nil
	}
	return nil, errors.New("this finding rests on more than the calls' order and arguments, and cannot be shrunk")
}

// minimize removes ever smaller stretches for as long as the rest still works.
func minimize[T any](s *shrinker, items []T, works func([]T) bool) []T {
	for size := (len(items) + 1) / 2; size > 0; size /= 2 {
		for end := len(items); end > 0 && s.work <= s.Budget; end -= size {
			if len(items)-min(size, end) < s.least {
				continue
			}
			if rest := slices.Concat(items[:max(end-size, 0)], items[end:]); works(rest) {
				items = rest
			}
		}
	}
	return items
}

func (s *shrinker) units() []unit {
	var units []unit
	for i := range s.Ops {
		switch o, id := &s.Ops[i], program.OpID(i); {
		case o.Round >= 0 && s.Rounds[o.Round].Ops[0] == id:
			units = append(units, unit{s.Rounds[o.Round].Ops, o.Point()})
		case o.Round >= 0 || s.At(o.Point()).Missed:
		case o.Partner == program.NoOp || s.Ops[o.Partner].Partner != id:
			units = append(units, unit{[]program.OpID{id}, o.Point()})
		case o.Takes:
			units = append(units, unit{[]program.OpID{id, o.Partner}, o.Point()})
		}
	}
	for rank, calls := range s.Calls {
		for index, c := range calls {
			if slices.Contains([]traces.Call{traces.TypeCreate, traces.BufferAttach, traces.Unmodelled,
				traces.CommAttachBuffer, traces.GroupCreate, traces.OpCreate}, c.Name) {
				units = append(units, unit{call: program.Point{Rank: traces.WorldRank(rank), Index: int32(index)}})
			}
		}
	}
	// In the order of time, the stretches before and after a mistake go in a few attempts.
	slices.SortStableFunc(units, func(a, b unit) int {
		if x, y := s.At(a.call).Start, s.At(b.call).Start; x != y {
			return int(max(min(x-y, 1), -1))
		}
		return int(a.call.Index - b.call.Index)
	})
	return units
}

func (s *shrinker) attempt(units []unit, ranks []traces.WorldRank) (*traces.Trace, check.Finding, bool) {
	s.work += int64(len(units) + len(ranks))
	if s.Progress != nil {
		s.Progress(min(s.work, s.Budget), s.Budget)
	}
	t, err := s.write(units, ranks)
	if err != nil {
		return nil, s.goal, false
	}
	report, err := check.Trace(t)
	if err != nil || slices.ContainsFunc(report.Findings, func(f check.Finding) bool {
		return f.Severity == check.Error && !s.allowed[f.Kind] || s.freesWindows && leaksWindow(f)
	}) {
		return nil, s.goal, false
	}
	for _, f := range report.Findings {
		if f.Kind == s.goal.Kind && f.Rule == s.goal.Rule && f.Severity == s.goal.Severity && s.samePlaces(f) {
			if s.least = 1; len(f.Cycle) >= longCycle {
				s.least = len(f.Cycle)
			}
			return t, f, true
		}
	}
	return nil, s.goal, false
}

// closingWindows puts back what it takes to free the windows that are left. Libraries
// crash in MPI_Finalize on one that is still in use, which would hide the point of a reproducer.
func (s *shrinker) closingWindows(all, kept []unit, ranks []traces.WorldRank) []unit {
	stays, windows := map[program.Point]bool{}, map[traces.CommID]bool{}
	for _, u := range kept {
		stays[u.call] = true
		if len(u.ops) > 0 && mpi.Of(s.Ops[u.ops[0]].Name).Object == "win" && !s.Ops[u.ops[0]].Name.MakesComm() {
			windows[s.Ops[u.ops[0]].Comm] = true
		}
	}
	if len(windows) == 0 {
		return kept
	}
	more := slices.DeleteFunc(slices.Clone(all), func(u unit) bool {
		return !stays[u.call] && (len(u.ops) == 0 || s.Ops[u.ops[0]].Round < 0 || !windows[s.Ops[u.ops[0]].Comm])
	})
	shows := func(units []unit) bool { _, _, shown := s.attempt(units, ranks); return shown }
	if s.freesWindows = true; shows(more) {
		return minimize(s, more, shows)
	}
	s.freesWindows = false
	return kept
}

func leaksWindow(f check.Finding) bool {
	return f.Kind == check.HandleLeak && slices.ContainsFunc(f.Events, func(e check.Event) bool {
		call, _ := traces.CallNamed(e.Call)
		return mpi.Of(call).Object == "win"
	})
}

// samePlaces keeps the search from sliding to another mistake of the same kind.
func (s *shrinker) samePlaces(f check.Finding) bool {
	return !slices.ContainsFunc(f.Events, func(e check.Event) bool {
		return !slices.ContainsFunc(s.goal.Events, func(g check.Event) bool {
			return g.Source == e.Source && (g.Source != "" || family(g) == family(e))
		})
	}) && len(f.Cycle) <= len(s.goal.Cycle) && (len(f.Cycle) > 1) == (len(s.goal.Cycle) > 1)
}

// family tells calls apart as far as shrinking leaves them apart.
func family(e check.Event) traces.Call {
	switch call, _ := traces.CallNamed(e.Call); {
	case call.Completes():
		return traces.Wait
	case mpi.Of(call).IsCollective():
		return traces.Barrier
	case call.Nonblocking() || call == traces.Start || call == traces.Startall:
		return traces.Start
	}
	return traces.Sendrecv
}
