package schedules

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// report writes the current path as a witness, and has the checker say what is
// wrong with it. So a race rests on two independent readings of the standard.
func (s *search) report(key uint64, sus suspect) {
	if s.reported[key] || s.stopped {
		return
	}
	s.reported[key] = true
	w := replay(s.plan, s.m.buffering, s.path, s.options.Budget/4)
	s.m.steps += 4 * w.steps
	file, findings, err := w.judge()
	if err != nil {
		s.err = err
		s.stop(err.Error())
		return
	}
	for _, f := range findings {
		if f.Kind != sus.kind || f.Severity != check.Error || s.isKnown(&f) {
			continue
		}
		s.races = append(s.races, Race{s.word(w, f, sus), f, !s.m.buffering, file})
		if len(s.races) == maxRaces {
			s.stop(fmt.Sprintf("it ends after %d races", maxRaces))
			return
		}
	}
}

func (w *witness) judge() ([]byte, []check.Finding, error) {
	file, err := w.encode()
	if err != nil {
		return nil, nil, err
	}
	t, err := traces.ParseWithin(file, traces.Limits{Ranks: len(w.ranks)})
	if err != nil {
		return nil, nil, err
	}
	report, err := check.Trace(t)
	if err != nil {
		return nil, nil, err
	}
	return file, report.Findings, nil
}

func (s *search) isKnown(f *check.Finding) bool {
	return slices.ContainsFunc(s.races, func(r Race) bool { return f.SameAs(r.Consequence) }) ||
		slices.ContainsFunc(s.known, func(k check.Finding) bool {
			return f.SameAs(k) || (f.Kind == check.Deadlock && k.Kind == check.UnsafeSend && f.Within(k))
		})
}

// turningPoint returns the choice to blame: the wildcard of a bad match; else
// the last that took a message which a stuck receive needed; else the first that left the trace's.
func (s *search) turningPoint(w *witness, sus suspect) (move, bool) {
	if i := slices.IndexFunc(s.path, func(mv move) bool { return mv.recv == sus.recv && mv.recv != noOp }); i >= 0 {
		return s.path[i], true
	}
	for _, mv := range slices.Backward(s.path) {
		if mv.recv == noOp || mv.recorded {
			continue
		}
		for recv := w.mailbox(w.ops[mv.recv].box).receives.first(); recv != noOp; recv = w.after(recv) {
			if w.fits(recv, mv.send) {
				return mv, true
			}
		}
	}
	if i := slices.IndexFunc(s.path, func(mv move) bool { return !mv.recorded && mv.recv != noOp }); i >= 0 {
		return s.path[i], true
	}
	return move{}, false
}

func isGrant(mv move) bool      { return mv.recv == noOp && mv.send != noOp }
func isStrayMatch(mv move) bool { return mv.recv != noOp && !mv.recorded }

func (s *search) word(w *witness, f check.Finding, sus suspect) check.Finding {
	race := f
	race.Kind, race.Severity, race.Count = check.Race, check.Warning, 1
	race.Section = "3.5"
	race.Rule = "a wildcard may take any sender's message, and a wait-any may return any request that is complete"
	race.Help = "name the source, or keep the phases apart with a tag or communicator of their own"
	race.Message = fmt.Sprintf("in another legal order, %s (%s)", f.Message, f.Kind)
	race.Notes = slices.Clone(f.Notes)
	if mv, found := s.turningPoint(w, sus); found {
		recv, send := &w.Ops[mv.recv], &w.Ops[mv.send]
		race.Message = fmt.Sprintf("if rank %d's wildcard takes rank %d's message, %s (%s)", recv.Rank, send.Rank, f.Message, f.Kind)
		if sus.recv != mv.recv {
			choice := w.OpEvent(mv.recv)
			isChoice := func(e check.Event) bool {
				return e.Rank == choice.Rank && e.Index == choice.Index && e.Text == choice.Text
			}
			race.Events = append([]check.Event{choice, w.OpEvent(mv.send)}, slices.DeleteFunc(slices.Clone(f.Events), isChoice)...)
		}
		race.Ranks = slices.Compact(slices.Sorted(slices.Values(append([]rank{recv.Rank, send.Rank}, f.Ranks...))))
		if recv.Decided && recv.Source != program.AnyPeer && recv.Source != send.Rank {
			race.Notes = append(race.Notes, fmt.Sprintf("In the trace the wildcard took rank %d's message.", recv.Source))
		}
	}
	if slices.ContainsFunc(s.path, isGrant) && f.Kind == check.Deadlock && !slices.ContainsFunc(s.path, isStrayMatch) {
		race.Message = fmt.Sprintf("if the locks are granted in another order, %s (%s)", f.Message, f.Kind)
		race.Section, race.Rule = "12.5.3", "competing locks may be granted in any order"
		race.Help = "do not wait for another rank while holding a lock"
	}
	if !w.buffering {
		race.Notes = append(race.Notes, "It also takes a library that does not buffer these sends.")
	}
	return race
}
