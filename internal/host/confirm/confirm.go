// Package confirm tries possible findings on the real program.
package confirm

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/rndv-project/rndv/internal/host/tracefile"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

// Findings reruns the job for each race and unsafe send of a search, whose
// witnesses must be inline. One that happens is replaced by the error that the real run shows.
func Findings(ctx context.Context, job record.Job, trace *traces.Trace,
	search *ref.ExploreResponse, starting func(check.Finding)) error {
	defer conclude(search)
	var unbuffered *attempt // one run serves every unsafe send
	for i := range search.Findings {
		f := &search.Findings[i]
		race := slices.IndexFunc(search.Races, func(r ref.Race) bool { return r.Finding == i })
		tried, wanted := unbuffered, check.Deadlock
		var err error
		switch {
		case race >= 0:
			starting(*f)
			wanted, job.NoBuffering = search.Races[race].Consequence, search.Races[race].Unbuffered
			if job.Follow, err = traces.ParseWithin(search.Races[race].Witness, traces.Limits{Ranks: trace.Ranks}); err == nil {
				tried, err = run(ctx, job)
			}
		case f.Kind != check.UnsafeSend:
			continue
		case unbuffered == nil:
			starting(*f)
			job.Follow, job.NoBuffering = trace, true
			unbuffered, err = run(ctx, job)
			tried = unbuffered
		}
		if err != nil {
			return err
		}
		tried.judge(f, wanted)
	}
	return nil
}

// attempt is one rerun, and what is wrong with it.
type attempt struct {
	*record.Result
	findings    []check.Finding
	noBuffering bool
}

func run(ctx context.Context, job record.Job) (*attempt, error) {
	a := &attempt{noBuffering: job.NoBuffering}
	file, err := tracefile.Spool(func(out io.Writer) (err error) {
		a.Result, err = job.Run(ctx, out)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	trace, err := file.Trace(traces.Limits{Ranks: math.MaxInt32})
	if err != nil {
		return nil, err
	}
	report, err := check.Trace(trace)
	if err != nil {
		return nil, err
	}
	a.findings = report.Findings
	return a, ctx.Err()
}

func (a *attempt) judge(f *check.Finding, wanted check.Kind) {
	for _, shown := range a.findings {
		sharesACall := slices.ContainsFunc(shown.Events, func(e check.Event) bool {
			return (&check.Finding{Events: []check.Event{e}}).Within(*f)
		})
		if shown.Kind != wanted || shown.Severity != check.Error || !sharesACall {
			continue
		}
		how := "with its choices forced"
		if a.noBuffering {
			how += " and no send buffered"
		}
		shown.Notes = append(slices.Clip(shown.Notes),
			fmt.Sprintf("Confirmed: the real program did this, %s. It was found as: %s.", how, f.Message))
		shown.Help = f.Help
		*f = shown
		return
	}
	switch {
	case len(a.Departures) > 0:
		d := a.Departures[0]
		f.Notes = append(f.Notes, fmt.Sprintf("Not confirmed: rank %d of the real program left this schedule at call %d (%s).", d.Rank, d.Index, d.Reason))
	case a.Stop.Reason == traces.Exited:
		f.Notes = append(f.Notes, fmt.Sprintf("Not confirmed: the real program ended with status %d.", a.Stop.Status))
	default:
		f.Notes = append(f.Notes, "Not confirmed: the real program was stopped before it showed this. If it computes for long between calls, raise --stall.")
	}
}

// conclude drops the witnesses, which have served, and counts the errors that the runs have shown.
func conclude(search *ref.ExploreResponse) {
	for i := range search.Races {
		search.Races[i].Witness = nil
	}
	if check.VerdictOf(search.Findings) == check.Errors {
		search.Verdict = check.Errors
	}
}
