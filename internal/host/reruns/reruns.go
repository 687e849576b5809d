// Package reruns searches on the real program: it runs the job again and again in other legal orders, and judges each run.
package reruns

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rndv-project/rndv/internal/calls/schedules"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

// Search is one search on a program.
type Search struct {
	Job record.Job
	// Runs and Time are the budget.
	Runs          int
	Time          time.Duration
	Shard, Shards int
	Strict        bool
	// File, if set, is compared in place of standard output. Lines, if set, picks the lines that count, or with groups their parts.
	File  string
	Lines *regexp.Regexp
	// Input, if set, is each run's standard input.
	Input *io.SectionReader
	// FirstOutput gets what the first run prints, and Progress hears of each run.
	FirstOutput io.Writer
	Progress    func(runs int)

	answer   *ref.ExploreResponse
	frontier schedules.Frontier
	first    *attempt
	usual    []bool // of each run that the frontier has: it ended and printed as the first did
	outputs  comparison
	// firstOutputs has those of the first run's order, by whether the runs were relaxed.
	firstOutputs map[bool][]output
	blamed       map[uint64]bool // the places of order-dependent findings
	confirming   *attempt        // the latest run that was to confirm a finding
	found        bool
}

var errRunsSpent = errors.New("the budget of runs is spent")

// Continue goes on from the search of a trace, whose witnesses must be inline. It
// leaves in the answer what the runs have shown, each finding with its recording as the witness.
func (s *Search) Continue(ctx context.Context, trace *traces.Trace, answer *ref.ExploreResponse) error {
	ctx, cancel := context.WithTimeout(ctx, s.Time)
	defer cancel()
	s.answer, s.frontier = answer, schedules.Frontier{Shard: s.Shard, Shards: s.Shards, Most: s.Runs}
	s.firstOutputs, s.blamed = map[bool][]output{}, map[uint64]bool{}
	answer.LeftOut = slices.DeleteFunc(answer.LeftOut, func(o check.Omission) bool {
		return o.Cause == check.ChoicesOpen || o.Cause == check.WorkCutShort
	})
	if s.Job.Still == 0 {
		s.Job.Still = max(3*time.Second, 2*longestPause(trace))
	}
	err := s.search(ctx, trace)
	if err != nil && !errors.Is(err, errRunsSpent) && ctx.Err() == nil {
		return err
	}
	s.conclude(err)
	return nil
}

func (s *Search) search(ctx context.Context, trace *traces.Trace) (err error) {
	guesses := len(s.answer.Findings)
	if s.first, err = s.run(ctx, trial{follow: trace}); err != nil {
		return err
	}
	switch d := s.first.Departures; {
	case trace.Stop == nil || trace.Stop.Reason != traces.Exited || trace.Stop.Status != 0:
	case !s.first.ended() || s.first.Stop.Status != 0:
		s.answer.Notes = append(s.answer.Notes, "the program failed even in the trace's own order. Does it need another folder, or input? "+
			"Each run reads standard input only if that is a file")
	case len(d) > 0:
		s.answer.Notes = append(s.answer.Notes, fmt.Sprintf(
			"rank %d left the trace at call %d (%s), so the search began from a run of its own", d[0].Rank, d[0].Index, d[0].Reason))
	}
	if err := s.take(ctx, s.first, nil); err != nil {
		return err
	}
	for i := range guesses {
		if err := s.confirm(ctx, i, trace); err != nil {
			return err
		}
	}
	for {
		// With a finding in hand, orders like those already tried are worth a run only if all of them can have one.
		order, err := s.frontier.Next(s.found && s.frontier.Left().Orders > s.Runs-s.answer.Runs)
		if order == nil {
			return err
		}
		a, err := s.run(ctx, trial{follow: order.Follow, what: order.What, calls: order.Calls, place: order.Place, from: order.From})
		if err != nil {
			s.frontier.PutBack(order)
			return err
		}
		if err := s.take(ctx, a, order); err != nil {
			return err
		}
	}
}

// take reports what is wrong with a run, and gives it to the frontier.
func (s *Search) take(ctx context.Context, a *attempt, order *schedules.Order) error {
	unsafe := s.report(a)
	usual, err := s.compare(ctx, a)
	s.usual = append(s.usual, usual)
	if _, addErr := s.frontier.Add(a.trace, order, usual); addErr != nil || err != nil {
		return errors.Join(addErr, err)
	}
	for _, finding := range unsafe {
		if err := s.confirm(ctx, finding, a.trace); err != nil {
			return err
		}
	}
	return nil
}

func (s *Search) leaveOut(o check.Omission) {
	if !slices.Contains(s.answer.LeftOut, o) {
		s.answer.LeftOut = append(s.answer.LeftOut, o)
	}
}

func (s *Search) leavesOut(cause check.Cause) bool {
	return slices.ContainsFunc(s.answer.LeftOut, func(o check.Omission) bool { return o.Cause == cause })
}

// conclude says what the search has left, given what ended it.
func (s *Search) conclude(end error) {
	answer, left := s.answer, s.frontier.Left()
	help, reason := "raise --runs, or divide the search with --shard", "the budget of runs is spent"
	switch {
	case errors.Is(end, context.DeadlineExceeded):
		help, reason = "raise --time, or divide the search with --shard", "the budget of time is spent"
	case errors.Is(end, context.Canceled):
		help, reason = "let it run to its end", "it was interrupted"
	case end == nil && s.found:
		help, reason = "mend what was found, and search again", "it ended once each kind of order had been tried"
	case end == nil:
		reason = "the runs have too many orders to keep"
	}
	more := fmt.Sprintf("%d more orders and what follows from them", left.Orders)
	if len(left.Untried) == 0 {
		more += "; each is like one that was tried, on another rank or in another iteration"
	}
	switch {
	case left.Orders > 0:
		s.leaveOut(check.Omission{Cause: check.WorkCutShort, Help: help, What: more})
	case end != nil:
		s.leaveOut(check.Omission{Cause: check.WorkCutShort, Help: help, What: "the runs that were still to be made"})
	case answer.Unfinished || s.leavesOut(check.JobStopped):
		reason = "some runs did not reach their end"
	default:
		reason = "a part of the job is left out"
	}
	for _, choice := range left.Untried {
		s.leaveOut(check.Omission{Cause: check.ChoicesOpen, Help: help, What: choice.String()})
	}
	for _, gap := range left.Gaps {
		if !slices.ContainsFunc(answer.LeftOut, func(o check.Omission) bool { return strings.HasPrefix(o.What, gap.String()) }) {
			s.leaveOut(check.Omission{Cause: check.ChoicesOpen, What: gap.String()})
		}
	}
	if varying := s.outputs.varying(); varying != "" {
		answer.Notes = append(answer.Notes, varying)
	}
	complete := len(answer.LeftOut) == 0
	if answer.Reason = reason; complete {
		answer.Reason = ""
		s.dropRefuted()
	}
	answer.Complete, answer.Coverage.Complete, answer.OrdersLeft, answer.Followed = complete, complete, left.Orders, 0
	switch answer.Verdict = check.VerdictOf(answer.Findings); {
	case len(answer.Findings) == 0 && answer.Unfinished:
		answer.Verdict = check.Unfinished
	case len(answer.Findings) > 0 && s.Strict:
		answer.Verdict = check.Errors
	}
}
