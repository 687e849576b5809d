package excerpt

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/exercise"
	"github.com/rndv-project/rndv/internal/testkit/workload"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The recorder's excerpts are judged in full, so the alignment alone must prevent false alarms.
func TestAnExcerptHasNoErrorThatTheWholeRunLacks(t *testing.T) {
	var messages int64
	for seed := range uint64(1000) {
		scenario := must(exercise.Of(exercise.Case(seed)))
		var whole, part bytes.Buffer
		result := must(sim.Run(scenario.Trace, sim.Options{Seed: seed, Trace: &whole}))
		from := traces.Time(rand.New(rand.NewPCG(seed, 0)).Int64N(int64(result.Time) + 1))
		if err := Cut(must(traces.Parse(whole.Bytes())), Range{Last: math.MaxInt32, From: from, To: math.MaxInt64}, &part); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		excerpt := must(traces.Parse(part.Bytes()))
		excerpt.Live, excerpt.Lacks = false, []traces.Gap{traces.LacksBeginning}
		report := must(check.Trace(excerpt))
		ofWhole := must(check.Trace(must(traces.Parse(whole.Bytes())))).Findings // some scenarios truncate on purpose
		for _, f := range report.Findings {
			if f.Severity == check.Error && !slices.ContainsFunc(ofWhole, func(g check.Finding) bool { return g.Kind == f.Kind }) {
				t.Errorf("seed %d, from %s: %+v", seed, from, f)
			}
		}
		messages += report.Messages
	}
	if messages < 1000 {
		t.Errorf("the excerpts held only %d messages", messages)
	}
}

func TestRanksWithTheirPeersKeepTheirMessages(t *testing.T) {
	var whole, part bytes.Buffer
	const steps = 3
	if err := (workload.Halo{Side: 6, Steps: steps}).Write(&whole); err != nil {
		t.Fatal(err)
	}
	if err := Cut(must(traces.Parse(whole.Bytes())), Range{First: 7, Last: 7, To: math.MaxInt64, WithPeers: true}, &part); err != nil {
		t.Fatal(err)
	}
	// No two of a rank's four neighbors are neighbors.
	if result := must(sim.Run(must(traces.Parse(part.Bytes())), sim.Options{})); result.Messages != 2*4*steps {
		t.Errorf("the run has %d messages, and is %s", result.Messages, result.Outcome)
	}
}
