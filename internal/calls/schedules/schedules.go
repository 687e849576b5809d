// Package schedules searches the other legal orders of a program, on one trace or by running it.
//
// Both searches run a trace's calls on an abstract library whose every step can be undone. The one on a trace
// (search.go) does so once with every send buffered and once with none, and branches only when nothing else can move.
// Choices that cannot affect each other are taken in one order, and a state that has been seen is not searched again.
// Where the trace shows the program acting on a choice it follows suit, which spares false alarms and proves nothing.
// The one on the program (frontier.go) guesses nothing: it asks for a run wherever it does not know what follows.
package schedules

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// DefaultBudget is the number of steps after which a search gives up: a few seconds' worth.
const DefaultBudget = 40_000_000

// maxRaces bounds the races of one search, each of which costs a pass over the trace.
const maxRaces = 16

// Options is that of ref/explore, which describes it.
type Options struct {
	Budget        int64
	Shard, Shards int
	Progress      func(steps, budget int64)
}

// Search is that of ref/explore.
type Search struct {
	Complete                                    bool
	Reason                                      string
	Choices, Followed, Schedules, States, Steps int64
}

// Race is that of ref/explore.
type Race struct {
	check.Finding
	Consequence check.Finding
	Unbuffered  bool
	Witness     []byte
}

// Result is what the search of a trace has found, and what it has left.
type Result struct {
	Search
	Races []Race
	// Stopped says why the search itself ended early, if it did.
	Stopped string
	Open    []OpenChoice
}

// BudgetSpent is a reason to have stopped.
const BudgetSpent = "the budget ran out"

// OfTrace searches t. Whatever the known findings already say is not reported again.
func OfTrace(t *traces.Trace, known []check.Finding, options Options) (Result, error) {
	p, err := program.Load(t)
	if err != nil {
		return Result{}, err
	}
	s := &search{plan: newPlan(p, false), options: options, known: known, reported: map[uint64]bool{}}
	if s.options.Budget <= 0 {
		s.options.Budget = DefaultBudget
	}
	s.Choices, s.Followed, s.Reason = s.plan.choices, s.plan.followed, obstacle(p)
	var open []OpenChoice
	if s.Reason == "" && s.Choices > 0 {
		s.run()
	}
	if t.Kind != traces.Scenario && obstacle(p) == "" {
		var finished bool
		if open, finished = openChoices(p, s.options.Budget/2); !finished {
			s.stop(BudgetSpent)
		}
	}
	result := Result{s.Search, s.races, s.Reason, open}
	result.Complete, result.Choices = s.Reason == "" && len(open) == 0, max(s.Choices, int64(len(open)))
	if len(open) > 0 {
		result.Reason = "only running the program shows what follows its other choices"
	}
	return result, s.err
}

// obstacle says why a trace's matching cannot be searched, if it cannot.
func obstacle(p *program.Program) string {
	t := p.Trace
	for rank := range traces.WorldRank(t.Ranks) {
		if t.Features(rank)&traces.ManyThreads != 0 && t.Process(rank).ThreadMultiple {
			return fmt.Sprintf("several threads of rank %d call MPI, and their calls have no order", rank)
		}
		if slices.ContainsFunc(p.Calls[rank], func(c program.Call) bool { return c.Name == traces.ArmciWaitFlag }) {
			return "the trace waits for ARMCI's flags, whose values are not followed"
		}
	}
	if t.Lacking(traces.LacksCalls) || t.Lacking(traces.LacksBeginning) || t.Lacking(traces.LacksWildcards) {
		return "the trace's source leaves out calls or wildcards"
	}
	if slices.ContainsFunc(t.Comms, func(c traces.Comm) bool { return c.Overtaking }) {
		return "a communicator allows overtaking"
	}
	for i := range p.Ops {
		if o := &p.Ops[i]; o.Matches() && o.Fate == traces.Undecided {
			return fmt.Sprintf("the trace does not say whether call %d:%d took part in matching", o.Rank, o.Index)
		}
		if o := &p.Ops[i]; o.Persistent && o.Target == program.NoPeer && uint(o.Peer) < uint(len(p.Names.Comms.Peers(o.Rank, o.Comm))) {
			return "the trace has partitioned requests, whose order is not searched"
		}
	}
	return ""
}
