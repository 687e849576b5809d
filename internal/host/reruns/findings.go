package reruns

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// report adds a run's new findings, and returns the places of the unsafe sends among them.
func (s *Search) report(a *attempt) (unsafe []int) {
	for _, f := range a.report.Findings {
		computes := f.Kind == check.Stall && slices.ContainsFunc(f.Positions, func(p check.Position) bool { return p.State == "after" })
		if computes || slices.ContainsFunc(s.answer.Findings, f.SameAs) {
			continue
		}
		if a.what != "" {
			f.Notes = append(slices.Clip(f.Notes), "The real program did this, in an order in which "+a.what+".")
		}
		if f.Kind == check.UnsafeSend {
			unsafe = append(unsafe, len(s.answer.Findings))
		}
		s.add(f, a)
	}
	wentWrong := check.VerdictOf(a.report.Findings) == check.Errors
	s.found = s.found || wentWrong
	for _, o := range a.report.LeftOut {
		switch {
		case o.Cause == check.JobStopped && wentWrong:
			o.What, o.Help = "what would have followed in the runs that went wrong", "mend what was found, and search again"
		case o.Cause == check.JobStopped:
			o.What, o.Help = "the rest of the runs that were stopped", "if the program computes for long between calls, raise --stall or --timeout"
		case wentWrong || s.leavesOut(o.Cause):
			continue
		}
		s.leaveOut(o)
	}
	return unsafe
}

func (s *Search) add(f check.Finding, a *attempt) {
	s.answer.Races = append(s.answer.Races, ref.Race{Finding: len(s.answer.Findings), Consequence: f.Kind, Witness: a.file})
	s.answer.Findings, s.found = append(s.answer.Findings, f), true
}

// confirm tries a race or an unsafe send on the real program. One that happens is replaced by the error that the run shows.
func (s *Search) confirm(ctx context.Context, finding int, source *traces.Trace) error {
	guess := s.answer.Findings[finding]
	race := slices.IndexFunc(s.answer.Races, func(r ref.Race) bool { return r.Finding == finding })
	t, wanted := trial{follow: source, noBuffering: true}, check.Deadlock
	var err error
	switch guess.Kind {
	case check.UnsafeSend:
	case check.Race:
		r := s.answer.Races[race]
		t, wanted = trial{noBuffering: r.Unbuffered}, r.Consequence
		if t.follow, err = traces.ParseWithin(r.Witness, traces.Limits{Ranks: math.MaxInt32}); err != nil {
			return err
		}
	default:
		return nil
	}
	if s.confirming == nil || s.confirming.follow != t.follow { // one run serves all of a trace's unsafe sends
		if s.confirming, err = s.run(ctx, t); err != nil {
			return err
		}
	}
	a := s.confirming
	shown := slices.IndexFunc(a.report.Findings, func(f check.Finding) bool {
		return f.Kind == wanted && f.Severity == check.Error && slices.ContainsFunc(f.Events, func(e check.Event) bool {
			return (&check.Finding{Events: []check.Event{e}}).Within(guess)
		})
	})
	if shown < 0 {
		s.answer.Findings[finding].Notes = append(guess.Notes, a.whyNot())
		return nil
	}
	how := "with its choices forced"
	if t.noBuffering {
		how += " and no send buffered"
	}
	f := a.report.Findings[shown]
	f.Notes = append(slices.Clip(f.Notes), fmt.Sprintf("Confirmed: the real program did this, %s. It was found as: %s.", how, guess.Message))
	f.Help, s.found = guess.Help, true
	if s.answer.Findings[finding] = f; race < 0 {
		race, s.answer.Races = len(s.answer.Races), append(s.answer.Races, ref.Race{})
	}
	s.answer.Races[race] = ref.Race{Finding: finding, Consequence: wanted, Unbuffered: t.noBuffering, Witness: a.file}
	return nil
}

func (a *attempt) whyNot() string {
	switch {
	case len(a.Departures) > 0:
		d := a.Departures[0]
		return fmt.Sprintf("Not confirmed: rank %d of the real program left this schedule at call %d (%s).", d.Rank, d.Index, d.Reason)
	case a.Stop.Reason == traces.Exited:
		return fmt.Sprintf("Not confirmed: the real program ended with status %d.", a.Stop.Status)
	}
	return "Not confirmed: the real program was stopped before it showed this. If it computes for long between calls, raise --stall."
}

// dropRefuted removes the races that the trace suggested, once every order of the program has been run without them.
func (s *Search) dropRefuted() {
	isGuess := func(f check.Finding) bool { return f.Kind == check.Race }
	races := s.answer.Races[:0]
	for _, r := range s.answer.Races {
		if !isGuess(s.answer.Findings[r.Finding]) {
			r.Finding = len(slices.DeleteFunc(slices.Clone(s.answer.Findings[:r.Finding]), isGuess))
			races = append(races, r)
		}
	}
	s.answer.Races, s.answer.Findings = races, slices.DeleteFunc(s.answer.Findings, isGuess)
}
