// Package explore searches the other legal schedules of a trace for ones that go wrong.
//
// It runs the trace's calls on an abstract library, once with every send
// buffered and once with none. All that is forced happens at once; only when
// nothing else can move does it branch, on which sender a wildcard takes or
// which request a wait-any returns. Choices that cannot affect each other are
// taken in one order only, and a state that has been seen is not searched again.
//
// A trace is one path through a program, and another choice might have sent the
// program down another. So what the search finds is a race, a warning, and where
// the trace shows the program acting on a choice, the search follows suit.
package explore

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// DefaultBudget is the number of steps after which a search gives up: a few seconds' worth.
const DefaultBudget = 40_000_000

// maxRaces bounds the races of one search, each of which costs a pass over the trace.
const maxRaces = 16

// Options bounds and divides a search.
type Options struct {
	// Budget is in steps, each about one call or match. Zero means DefaultBudget.
	Budget int64
	// Shards splits the search in that many parts, of which this is number Shard, counted from 0 or from 1.
	Shard, Shards int
	// Progress, if set, is told now and then how much of the budget has gone.
	Progress func(steps, budget int64)
}

// Search says how far a search got.
type Search struct {
	// Complete says that no schedule is left, in this shard. Otherwise Reason says why some are.
	Complete bool   `json:"complete"`
	Reason   string `json:"reason,omitempty"`
	// Choices counts the calls of the trace that have a choice.
	Choices int64 `json:"choices"`
	// Followed counts the wildcards that the program is seen to act on. Messages
	// that it serves in this way are taken to be served alike in any order.
	Followed  int64 `json:"followed"`
	Schedules int64 `json:"schedules"` // run to their end
	States    int64 `json:"states"`
	Steps     int64 `json:"steps"`
}

// Race is a schedule that goes wrong.
type Race struct {
	check.Finding
	// Consequence is what goes wrong: a deadlock, a truncation or a type mismatch.
	Consequence check.Finding
	Unbuffered  bool // it takes a library that buffers no send
	// Witness is the schedule as a binary trace.
	Witness []byte
}

// Trace searches t. Whatever the known findings already say is not reported again.
func Trace(t *traces.Trace, known []check.Finding, options Options) (Search, []Race, error) {
	p, err := program.Load(t)
	if err != nil {
		return Search{}, nil, err
	}
	s := &search{plan: newPlan(p), options: options, known: known, reported: map[uint64]bool{}}
	if s.options.Budget <= 0 {
		s.options.Budget = DefaultBudget
	}
	s.Choices, s.Followed, s.Reason = s.plan.choices, s.plan.followed, obstacle(p)
	if s.Choices == 0 || s.Reason != "" {
		s.Complete = s.Choices == 0 && s.Reason == ""
		return s.Search, nil, nil
	}
	s.run()
	return s.Search, s.races, s.err
}

// obstacle says why a trace's matching cannot be searched, if it cannot.
func obstacle(p *program.Program) string {
	t := p.Trace
	for rank := range traces.WorldRank(t.Ranks) {
		if t.Features(rank)&traces.ManyThreads != 0 && t.Process(rank).ThreadMultiple {
			return fmt.Sprintf("several threads of rank %d call MPI, and their calls have no order", rank)
		}
		if t.Features(rank)&traces.OneSided != 0 {
			return "the trace has ARMCI calls, whose locks, atomics and flags are not searched"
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
		if reason := unsearched(p, &p.Ops[i]); reason != "" {
			return reason
		}
	}
	return ""
}

// unsearched says why an operation brings choices, or orders, that the search does not know.
func unsearched(p *program.Program, o *program.Op) string {
	switch row := mpi.Of(o.Name); {
	case o.Name == traces.WinLock || o.Name == traces.WinLockAll || row.Class == mpi.RMA && row.On(mpi.Send) != 0 && row.On(mpi.Recv) != 0:
		return "the trace locks windows or fetches with atomics, whose order is not searched"
	case o.Persistent && o.Target == program.NoPeer && o.Peer >= 0 && int(o.Peer) < len(p.Names.Comms.Peers(o.Rank, o.Comm)):
		return "the trace has partitioned requests, whose order is not searched"
	}
	return ""
}
