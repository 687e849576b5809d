// Package explore searches the other legal schedules of a trace for ones that go wrong.
//
// A scenario is a whole program, so its search can be complete. A recording is one path through a program, which
// another choice might have sent down another. So what the search finds there is a race, a warning; and it is
// complete only if no choice that the program could notice has another option.
package explore

import (
	"github.com/rndv-project/rndv/internal/calls/schedules"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// DefaultBudget is the number of steps after which a search gives up: a few seconds' worth.
const DefaultBudget = schedules.DefaultBudget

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
	// Followed counts the wildcards that the program is seen to act on. Their
	// other orders are left to a search on the program.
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
	result, err := schedules.OfTrace(t, known, schedules.Options(options))
	var races []Race
	for _, race := range result.Races {
		races = append(races, Race(race))
	}
	return Search(result.Search), races, err
}
