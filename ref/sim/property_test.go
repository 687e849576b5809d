package sim_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/prop"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/setup"
	"github.com/rndv-project/rndv/internal/testkit/exercise"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

var (
	soak     = flag.Uint64("soak", 0, "run TestSoak on this many random scenarios")
	soakFrom = flag.Uint64("soak-from", 0, "the seed of its first")
)

// A trial is a random program under a random setup.
type trial struct {
	setup    setup.Setup
	scenario *exercise.Scenario
	observe  func(string)
}

func newTrial(c *cases.Case, observe func(string)) (trial, error) {
	scenario, err := exercise.Of(c)
	return trial{setup.Random(c.Seed), scenario, observe}, err
}

func genCase(p *gopter.GenParameters) *gopter.GenResult {
	result := gopter.NewGenResult(exercise.Case(p.NextUint64()), cases.Shrinker)
	result.Sieve = func(c any) bool { return exercise.Fits(c.(*cases.Case)) }
	return result
}

func (t trial) options(s setup.Setup) sim.Options {
	return sim.Options{Profile: s.Profile, Settings: s.Settings, Faults: s.Faults, Seed: s.Seed, OnTransition: t.observe}
}

// simulate runs a trace, and returns the simulated one too.
func simulate(input *traces.Trace, options sim.Options) (sim.Result, *traces.Trace, error) {
	var encoded bytes.Buffer
	options.Trace = &encoded
	result, err := sim.Run(input, options)
	if err != nil {
		return result, nil, err
	}
	output, err := traces.Parse(encoded.Bytes())
	return result, output, err
}

// judge fails on every finding of the checker that is not of an allowed kind.
func judge(output *traces.Trace, allowed ...check.Kind) error {
	report, err := check.Trace(output)
	if err != nil {
		return err
	}
	for _, f := range report.Findings {
		if !slices.Contains(allowed, f.Kind) {
			return fmt.Errorf("the checker finds %s: %s %+v", f.Kind, f.Message, f.Events)
		}
	}
	return nil
}

// observed is what a simulated trace says of its receives.
type observed struct {
	deliveries        [][]exercise.Delivery
	cancelled, failed int
}

func observe(output *traces.Trace) observed {
	o := observed{deliveries: make([][]exercise.Delivery, output.Ranks)}
	for rank := range traces.WorldRank(output.Ranks) {
		cursor := output.Cursor(rank)
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			if e.Error == traces.ErrOther {
				o.failed++
			}
			for _, r := range e.Results {
				switch {
				case e.Call.Probes() || e.Call == traces.RequestGetStatus || r.Source == traces.ProcNull:
				case r.Cancelled:
					o.cancelled++
				case r.Error == traces.ErrTruncate:
					o.deliveries[rank] = append(o.deliveries[rank], exercise.Delivery{Source: r.Source, Tag: r.Tag, Truncated: true})
				case r.HasStatus:
					o.deliveries[rank] = append(o.deliveries[rank], exercise.Delivery{Source: r.Source, Tag: r.Tag, Bytes: r.Bytes, Digest: r.Payload.Digest})
				}
			}
		}
	}
	return o
}

func sorted(list []exercise.Delivery, withDigests bool) []exercise.Delivery {
	list = slices.Clone(list)
	for i := range list {
		if !withDigests {
			list[i].Digest = 0
		}
		if list[i].Truncated {
			list[i].Bytes = -1
		}
	}
	slices.SortFunc(list, func(a, b exercise.Delivery) int {
		return cmp.Or(cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Digest, b.Digest))
	})
	return list
}

// delivers holds a run against what the generator knows of its program.
func (t trial) delivers(result sim.Result, output *traces.Trace, withDigests bool) error {
	want := t.scenario
	switch {
	case result.Outcome != sim.Completed || result.Incomplete != "":
		return fmt.Errorf("outcome %s %s%s", result.Outcome, result.Incomplete, result.Failure)
	case result.Mismatched > 0 || len(result.Leftovers) > 0:
		return fmt.Errorf("mismatches %v, leftovers %v", result.Mismatches, result.Leftovers)
	case result.Messages != want.Messages || result.Bytes != want.Bytes:
		return fmt.Errorf("%d messages of %d bytes, want %d of %d", result.Messages, result.Bytes, want.Messages, want.Bytes)
	}
	got := observe(output)
	if got.cancelled != want.Cancelled {
		return fmt.Errorf("%d operations cancelled, want %d", got.cancelled, want.Cancelled)
	}
	for rank := range got.deliveries {
		if have, need := sorted(got.deliveries[rank], withDigests), sorted(want.Deliveries[rank], withDigests); !slices.Equal(have, need) {
			return fmt.Errorf("rank %d received %v, want %v", rank, have, need)
		}
	}
	if want.Truncates {
		return judge(output, check.Truncation)
	}
	return judge(output)
}

// survives: settings and survivable faults change timing, and never results.
func (t trial) survives() error {
	result, output, err := simulate(t.scenario.Trace, t.options(t.setup))
	if err != nil {
		return err
	}
	return t.delivers(result, output, true)
}

// replays: the trace of one run, replayed pinned or free under another setup, does the same work.
func (t trial) replays() error {
	_, first, err := simulate(t.scenario.Trace, t.options(t.setup))
	if err != nil {
		return err
	}
	options := t.options(setup.Random(^t.setup.Seed))
	options.Free, options.Data = t.setup.Seed%3 == 0, t.setup.Seed%7 < 3
	result, second, err := simulate(first, options)
	if err != nil {
		return err
	}
	if !options.Free && result.Diverged > 0 {
		return fmt.Errorf("a program that needs no buffering diverged: %v", result.Divergences)
	}
	if options.Free && result.Diverged > 0 {
		// Calls that follow a changed choice were recorded for another path.
		if result.Mismatched > 0 {
			return fmt.Errorf("mismatches %v", result.Mismatches)
		}
		return judge(second, check.Truncation)
	}
	return t.delivers(result, second, false)
}

// isPure: a run depends on nothing but its inputs, whoever watches it.
func (t trial) isPure() error {
	options := t.options(t.setup)
	first, err := sim.Run(t.scenario.Trace, options)
	if err != nil {
		return err
	}
	options.OnTransition = nil
	var inspect func(traces.WorldRank) []sim.Table
	options.OnStart = func(f func(traces.WorldRank) []sim.Table) { inspect = f }
	options.OnWire = func(e sim.WireEvent) {
		if _, err := json.Marshal([]any{e, inspect(traces.WorldRank(e.Rank))}); err != nil {
			panic(err)
		}
	}
	second, _, err := simulate(t.scenario.Trace, options)
	if err == nil && (first.Digest != second.Digest || first.Time != second.Time) {
		return fmt.Errorf("digest %s at %d, then %s at %d", first.Digest, first.Time, second.Digest, second.Time)
	}
	return err
}

// failsCleanly: any other fault ends in error statuses, and what is delivered is right.
func (t trial) failsCleanly() error {
	result, output, err := simulate(t.scenario.Trace, t.options(t.setup.Fatal()))
	if err != nil {
		return err
	}
	if result.Outcome != sim.Failed {
		return t.delivers(result, output, true)
	}
	for rank, list := range observe(output).deliveries {
		for _, d := range list {
			if !slices.Contains(t.scenario.Deliveries[rank], d) {
				return fmt.Errorf("rank %d received %v, which no one sent it", rank, d)
			}
		}
	}
	for rank := range traces.WorldRank(output.Ranks) {
		for cursor := output.Cursor(rank); ; {
			if e := cursor.Next(); e == nil {
				break
			} else if e.Pending {
				return fmt.Errorf("rank %d hangs in %s", rank, e.Call)
			}
		}
	}
	if result.Mismatched > 0 {
		return fmt.Errorf("mismatches %v", result.Mismatches)
	}
	return judge(output, check.Truncation)
}

var properties = []struct {
	name  string
	cases int
	holds func(trial) error
}{
	{"survivable faults change no result", 3000, trial.survives},
	{"a simulated trace replays on any profile", 1000, trial.replays},
	{"a run is a pure function", 150, trial.isPure},
	{"fatal faults end in errors", 2000, trial.failsCleanly},
}

func TestProperties(t *testing.T) {
	taken := map[string]int{}
	for _, p := range properties {
		parameters := gopter.DefaultTestParametersWithSeed(1)
		parameters.MinSuccessfulTests = p.cases
		set := gopter.NewProperties(parameters)
		set.Property(p.name, prop.ForAll(func(c *cases.Case) string {
			trial, err := newTrial(c, func(transition string) { taken[transition]++ })
			if err == nil {
				err = p.holds(trial)
			}
			if err != nil {
				return fmt.Sprintf("%v\nunder %+v\n%+v", err, trial.setup, c.Episodes)
			}
			return ""
		}, genCase))
		set.TestingRun(t, gopter.ConsoleReporter(false))
	}
	all := declaredTransitions(t, "../ib", "../portals", "../llc", "../internal/regcache")
	for _, transition := range all {
		if taken[transition] == 0 {
			t.Errorf("no run took the transition %q", transition)
		}
	}
	if len(taken) > len(all) {
		t.Errorf("%d transitions were taken, and the sources show only %d", len(taken), len(all))
	}
	t.Logf("%d transitions, the rarest taken %d times", len(all), slices.Min(slices.Collect(maps.Values(taken))))
}

// declaredTransitions reads the protocols' sources for the transitions that they mark.
func declaredTransitions(t *testing.T, dirs ...string) (all []string) {
	for _, dir := range dirs {
		files, _ := filepath.Glob(dir + "/*.go")
		for _, name := range files {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok && strings.Contains(literal.Value, "→") && !strings.HasSuffix(name, "_test.go") {
					transition, _ := strconv.Unquote(literal.Value)
					all = append(all, transition)
				}
			}
		}
	}
	return all
}

// TestSoak is the long form of the properties. Of ten scenarios, eight get
// survivable faults, one is also replayed, and one gets a fault that may be fatal.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("give -soak N to run it")
	}
	failures := 0
	for seed := *soakFrom; seed < *soakFrom+*soak && failures < 10; seed++ {
		trial, err := newTrial(exercise.Case(seed), nil)
		if err == nil && seed%10 == 9 {
			err = trial.failsCleanly()
		} else if err == nil && seed%10 == 8 {
			err = trial.replays()
		} else if err == nil {
			err = trial.survives()
		}
		if err != nil {
			failures++
			t.Errorf("-soak-from %d -soak 1: %v\nunder %+v", seed, err, trial.setup)
		}
		if done := seed + 1 - *soakFrom; done%50_000 == 0 {
			fmt.Printf("%d scenarios, %d failures\n", done, failures)
		}
	}
}
