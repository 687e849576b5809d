package reruns

import (
	"context"
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/ref/check"
)

// repeats is how many runs of each of two orders must agree, before the order is blamed for what differs between them.
const repeats = 3

// compare reports whether a run ended and printed as the first did. If its order is why not, that is a finding.
func (s *Search) compare(ctx context.Context, a *attempt) (usual bool, err error) {
	switch {
	case !a.ended() || !s.first.ended():
		return false, nil
	case a.output.cut:
		s.leaveOut(check.Omission{Cause: check.WorkCutShort, What: "the output past its first 16 MiB", Help: "name a file with --compare-file"})
	}
	this := []output{s.parse(a)}
	if a == s.first {
		s.firstOutputs[a.trace.Relaxed] = this
		return true, nil
	}
	if s.outputs.differences(s.firstOutputs[s.first.trace.Relaxed], this) == nil {
		return true, nil
	}
	if !s.usual[a.from] || s.blamed[a.place] || check.VerdictOf(a.report.Findings) == check.Errors {
		return false, nil // an earlier finding covers it
	}
	// A relaxed run adds up in another order, so it is compared with its like.
	relaxed := a.trace.Relaxed
	if s.firstOutputs[relaxed], err = s.repeat(ctx, s.first, relaxed, s.firstOutputs[relaxed]); err != nil {
		return false, err
	}
	if s.outputs.differences(s.firstOutputs[relaxed], this) == nil {
		return true, nil
	}
	if this, err = s.repeat(ctx, a, relaxed, this); err != nil {
		return false, err
	}
	d := s.outputs.differences(s.firstOutputs[relaxed], this)
	if d != nil {
		s.blamed[a.place] = true
		s.add(orderDependent(a, d), a)
	}
	return d == nil, nil
}

// repeat runs an attempt's order until there are enough outputs of it, and learns what varies among them.
func (s *Search) repeat(ctx context.Context, a *attempt, relaxed bool, outputs []output) ([]output, error) {
	same := *a.trace
	same.Relaxed = relaxed
	for len(outputs) < repeats {
		again, err := s.run(ctx, trial{follow: &same, calls: a.calls, pauses: len(outputs) == 1 && len(a.calls) > 0})
		if err != nil {
			return outputs, err
		}
		if outputs = append(outputs, s.parse(again)); again.ended() {
			s.outputs.learn(outputs[0], outputs[len(outputs)-1])
		}
	}
	return outputs, nil
}

func (s *Search) parse(a *attempt) output {
	return parseOutput(string(a.output.text), a.Stop.Status, s.Lines)
}

func orderDependent(a *attempt, d *difference) check.Finding {
	f := check.Finding{
		Kind: check.OrderDependent, Blame: check.Program, Severity: check.Warning, Count: 1, Events: a.calls, Section: "3.5",
		Message: "the program's output differs if " + a.what,
		Rule:    "MPI does not say which of several ranks comes first, or when a poll succeeds",
		Help:    "name the source, keep rounds apart with a tag, or combine results in a fixed order; or say what counts with --compare-lines",
	}
	for _, e := range a.calls {
		f.Ranks = append(f.Ranks, e.Rank)
	}
	f.Ranks = slices.Compact(slices.Sorted(slices.Values(f.Ranks)))
	if d.statuses[0] != d.statuses[1] {
		f.Message = "the program's exit status differs if " + a.what
		f.Notes = append(f.Notes, fmt.Sprintf("The first run ended with status %d, and this order with %d.", d.statuses[0], d.statuses[1]))
	}
	const shown = 4
	for i, label := range [...]string{"The first run", "This order"} {
		for _, line := range d.only[i][:min(len(d.only[i]), shown)] {
			f.Notes = append(f.Notes, fmt.Sprintf("%s printed: %.200s", label, line))
		}
		if more := len(d.only[i]) - shown; more > 0 {
			f.Notes = append(f.Notes, fmt.Sprintf("%s printed %d more lines that the other did not.", label, more))
		}
	}
	return f
}
