package ref

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/schedules"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/explore"
	"github.com/rndv-project/rndv/traces"
)

// ExploreRequest asks for the other schedules of a trace to be searched.
type ExploreRequest struct {
	Budget int64 `json:"budget,omitempty"` // in steps; 0 is the default
	Shard  int   `json:"shard,omitempty"`
	Shards int   `json:"shards,omitempty"`
	Strict bool  `json:"strict,omitempty"`
	// Witness is the race whose schedule is written, counted from 0, and Format its encoding.
	Witness int    `json:"witness,omitempty"`
	Format  string `json:"format,omitempty"`
	// Inline asks for every race's schedule in the response.
	Inline bool `json:"inline,omitempty"`
}

// ExploreOutputs says where a search writes. Either may be nil.
type ExploreOutputs struct {
	Witness  io.Writer // gets nothing if there is no race
	Progress io.Writer // gets lines of two numbers: the steps taken, and the budget
}

// ExploreResponse is the checker's report, with the races added to its findings.
type ExploreResponse struct {
	check.Report
	explore.Search
	Races []Race `json:"races"`
	// Command is the trace's launcher line, with which a search on the program would begin.
	Command []string `json:"command,omitempty"`
	// Runs counts those of a search on the program, and OrdersLeft the orders that they point to and that were not run.
	Runs       int `json:"runs,omitempty"`
	OrdersLeft int `json:"orders_left,omitempty"`
}

// Race says more of one finding that takes another order than the trace has.
type Race struct {
	Finding     int        `json:"finding"` // its place in the findings
	Consequence check.Kind `json:"consequence"`
	Unbuffered  bool       `json:"unbuffered"`        // it takes a library that buffers no send
	Witness     []byte     `json:"witness,omitempty"` // a binary trace
}

// Explore checks a trace and searches its other schedules.
func Explore(t *traces.Trace, request ExploreRequest, outputs ExploreOutputs) (*ExploreResponse, error) {
	if request.Shards < 0 || request.Shard < 0 || request.Shard > request.Shards {
		return nil, fmt.Errorf("there is no shard %d of %d", request.Shard, request.Shards)
	}
	report, err := check.Trace(t)
	if err != nil {
		return nil, err
	}
	options := schedules.Options{Budget: request.Budget, Shard: request.Shard, Shards: request.Shards}
	if outputs.Progress != nil {
		options.Progress = func(steps, budget int64) { fmt.Fprintln(outputs.Progress, steps, budget) }
	}
	result, err := schedules.OfTrace(t, report.Findings, options)
	search, races := explore.Search(result.Search), result.Races
	if err != nil {
		return nil, err
	}
	response := &ExploreResponse{Report: *report, Search: search, Races: []Race{}, Command: t.Command}
	for _, race := range races {
		listed := Race{Finding: len(response.Findings), Consequence: race.Consequence.Kind, Unbuffered: race.Unbuffered}
		if request.Inline {
			listed.Witness = race.Witness
		}
		response.Races, response.Findings = append(response.Races, listed), append(response.Findings, race.Finding)
	}
	if search.Complete && t.Kind == traces.Scenario {
		// What the checker left open has now been tried every way.
		for _, settled := range omissionsFor(report, check.WildcardsOpen) {
			response.Undecided = slices.DeleteFunc(response.Undecided, func(note string) bool { return note == settled.What })
			response.LeftOut = slices.DeleteFunc(response.LeftOut, func(o check.Omission) bool { return o == settled })
		}
	}
	response.LeftOut = append(response.LeftOut, unsearched(result)...)
	response.Coverage.Complete = len(response.LeftOut) == 0
	if !response.Coverage.Complete {
		response.Complete, response.Reason = false, cmp.Or(search.Reason, "a part of the job is left out")
	}
	response.Verdict = verdictOf(response.Findings, report.Unfinished, request.Strict)
	if outputs.Witness == nil || len(races) == 0 {
		return response, nil
	}
	if uint(request.Witness) >= uint(len(races)) {
		return nil, fmt.Errorf("there is no race %d: the search found %d", request.Witness+1, len(races))
	}
	witness, err := traces.ParseWithin(races[request.Witness].Witness, traces.Limits{Ranks: t.Ranks})
	if err == nil {
		_, err = Convert(witness, ConvertRequest{Format: cmp.Or(request.Format, "rndv")}, outputs.Witness)
	}
	return response, err
}

func unsearched(result schedules.Result) (omissions []check.Omission) {
	const onProgram = "search on the program: replay explore TRACE -- LAUNCHER…"
	switch {
	case result.Stopped == schedules.BudgetSpent:
		omissions = append(omissions, check.Omission{
			Cause: check.WorkCutShort, What: "the schedules beyond the budget", Help: "raise --budget, or divide the search with --shard",
		})
	case result.Stopped != "":
		omissions = append(omissions, check.Omission{
			Cause: check.WorkCutShort, What: "other schedules: " + result.Stopped,
			Help: "replay rerun --no-buffering tries the real program on the strictest library",
		})
	}
	for _, choice := range result.Open {
		omissions = append(omissions, check.Omission{
			Cause: check.ChoicesOpen, What: "what the program does in another order: " + choice.String(), Help: onProgram,
		})
	}
	return omissions
}
