package proptest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rndv-project/rndv/internal/base/suggest"
	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/gen/setup"
	"github.com/rndv-project/rndv/proptest/internal/mutant"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// Mutant is a defective variant of the reference, by its id. "none" is the reference itself.
type Mutant string

// Mutants lists the defective variants.
func Mutants() (list []Mutant) {
	for _, v := range mutant.All() {
		list = append(list, Mutant(v.ID))
	}
	return list
}

func (m Mutant) variant() (mutant.Variant, bool) {
	all := append(mutant.All(), mutant.Variant{ID: "none"})
	if i := slices.IndexFunc(all, func(v mutant.Variant) bool { return v.ID == string(m) }); i >= 0 {
		return all[i], true
	}
	return mutant.Variant{}, false
}

// Defect says what is wrong with the variant.
func (m Mutant) Defect() string {
	v, _ := m.variant()
	return v.Defect
}

func (m Mutant) open(context.Context, time.Duration) (runner, error) {
	v, known := m.variant()
	if !known {
		var ids []string
		for _, other := range Mutants() {
			ids = append(ids, string(other))
		}
		return nil, fmt.Errorf("there is no variant %q%s", m, suggest.Hint(string(m), ids))
	}
	if v.Profile == "armci" {
		return armciRunner{variant: v, ranks: 2}, nil
	}
	return modelRunner{Variant: v}, nil
}

// stateless is a part of runners that keep nothing between cases.
type stateless struct{}

func (stateless) reset() {}
func (stateless) close() {}

// each runs cases one by one.
func each(ctx context.Context, batch []*cases.Case, run func(*cases.Case) (outcome, error)) (outcomes []outcome, err error) {
	for _, c := range batch {
		o, err := run(c)
		if err != nil || ctx.Err() != nil {
			return outcomes, err
		}
		outcomes = append(outcomes, o)
		if len(o.faults) > 0 {
			break // the run may want no more
		}
	}
	return outcomes, nil
}

// modelRunner runs cases in the simulator. Each has settings and faults of its own.
type modelRunner struct {
	mutant.Variant
	stateless
}

func (r modelRunner) describe() (string, cases.Profile) {
	kinds := append(slices.Repeat([]string{cases.Exchange}, 8), cases.Race, cases.Race, cases.Restart, cases.Ring, cases.Cancel, cases.Null, cases.Collective)
	whole := r.ID == "none" // the variants' defects are all in messages
	if whole {
		kinds = cases.WholeKinds
	}
	return "variant " + r.ID, cases.Profile{Ranks: 3, Kinds: kinds, Whole: whole, Thresholds: func(seed uint64) []int64 {
		chosen, _ := r.setup(seed)
		return chosen.Thresholds
	}}
}

func (r modelRunner) setup(seed uint64) (s setup.Setup, mayFail bool) {
	const prime = 1_000_003
	for s = setup.Random(seed); r.Profile != "" && s.Profile != r.Profile; {
		s = setup.Random(s.Seed*prime + 1)
	}
	if seed%5 == 0 {
		return s.Fatal(), true
	}
	return s, false
}

func (r modelRunner) run(ctx context.Context, batch []*cases.Case, _ time.Duration) ([]outcome, error) {
	return each(ctx, batch, func(c *cases.Case) (outcome, error) {
		p, err := plan.Outline(c)
		if err != nil {
			return outcome{}, nil
		}
		scenario, err := p.Scenario()
		if err != nil {
			return outcome{}, err
		}
		chosen, mayFail := r.setup(c.Seed)
		options := sim.Options{Profile: chosen.Profile, Settings: chosen.Settings, Faults: chosen.Faults, Seed: chosen.Seed + c.Luck, Seams: r.Hooks}
		run, result, f := simulate(scenario, options)
		if f == nil {
			f, err = judgeSimulation(run, &result, p.Truncations(), mayFail)
		}
		return outcome{faultsOf(f), p}, err
	})
}

// annotate gives a reproducer its expected bytes, which the model has no use for, and says how to replay the scenario.
func (r modelRunner) annotate(seen *sighting, f *Failure, _ map[string][]byte) {
	seen.program, _ = plan.Compile(seen.Case, nil) // its outline has run
	chosen, _ := r.setup(seen.Seed)
	f.Notes = append(f.Notes, fmt.Sprintf("The model ran with profile %s, seed %d, settings %v and faults %v.", chosen.Profile, chosen.Seed+seen.Luck, chosen.Settings, chosen.Faults))
}

func newFault(kind check.Kind, symptom, format string, args ...any) *plan.Fault {
	return &plan.Fault{Kind: kind, Symptom: symptom, Message: fmt.Sprintf(format, args...), Episode: plan.None, Offset: plan.None}
}

func faultsOf(f *plan.Fault) []plan.Fault {
	if f == nil {
		return nil
	}
	return []plan.Fault{*f}
}

// simulate runs a scenario. A variant that panics, or takes the model past a limit, has crashed.
func simulate(scenario *traces.Trace, options sim.Options) (run *traces.Trace, result sim.Result, f *plan.Fault) {
	defer func() {
		if cause := recover(); cause != nil {
			f = newFault(plan.Crash, "died", "the process died on a legal program: %v", cause)
		}
	}()
	options.OnTrace = func(simulated *traces.Trace) { run = simulated }
	result, err := sim.Run(scenario, options)
	if err != nil {
		f = newFault(plan.Crash, "died", "the run broke down: %v", err)
	}
	return run, result, f
}

func judgeSimulation(run *traces.Trace, result *sim.Result, truncations int, mayFail bool) (*plan.Fault, error) {
	switch {
	case result.Outcome == sim.Failed && !mayFail:
		return newFault(plan.Crash, "died", "the job failed on sound hardware: %s", result.Failure), nil
	case result.Outcome == sim.Deadlock:
		return newFault(check.LostMessage, "hang", "a program that cannot deadlock came to a stop"), nil
	}
	for rank := range traces.WorldRank(run.Ranks) {
		cursor := run.Cursor(rank)
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			for _, r := range e.Results {
				if r.Error == traces.ErrTruncate && e.Call != traces.RequestGetStatus {
					truncations--
				}
			}
		}
	}
	if result.Outcome == sim.Completed && truncations > 0 {
		return newFault(check.Status, "truncation-unreported", "a message longer than its receive gave no error"), nil
	}
	if result.Mismatched > 0 {
		return newFault(check.Payload, "bytes", "%s", result.Mismatches[0].Message), nil
	}
	return libraryFault(run)
}

// libraryFault returns the checker's first finding against the library.
func libraryFault(run *traces.Trace) (*plan.Fault, error) {
	report, err := check.Trace(run)
	if err != nil {
		return nil, err
	}
	for _, finding := range report.Findings {
		if finding.Blame == check.Library {
			return newFault(finding.Kind, "trace", "%s", finding.Message), nil
		}
	}
	return nil, nil
}
