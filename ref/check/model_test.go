package check_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/naive"
	"github.com/rndv-project/rndv/ref/check"
)

var seeds = flag.Int("seeds", 3000, "random programs for each property")

func all(n int) int { return n }

const forever = 1 << 20

func eachMachine(t *testing.T, wildcards bool, test func(m naive.Machine, rng *rand.Rand) (problem, text string)) {
	for seed := range uint64(*seeds) {
		rng := rand.New(rand.NewPCG(seed, 1))
		if problem, text := test(naive.Random(rng, wildcards), rng); problem != "" {
			t.Fatalf("seed %d: %s\n%s\n%+v", seed, problem, text, judge(t, text).Findings)
		}
	}
}

func TestScenarioVerdictsAgreeWithNaiveModel(t *testing.T) {
	seen := map[string]int{}
	eachMachine(t, false, func(m naive.Machine, rng *rand.Rand) (string, string) {
		text, want := m.Text(scenario, all), ""
		if !m.Run(rng, forever, 1) {
			want = "deadlock"
		} else if m.Reset(); !m.Run(rng, forever, 0) {
			want = "unsafe-send?"
		}
		seen[want]++
		if got := kinds(judge(t, text)); got != want && (want != "deadlock" || !strings.Contains(got, want)) {
			return fmt.Sprintf("found %q, want %q", got, want), text
		}
		return "", ""
	})
	if len(seen) != 3 || min(seen[""], seen["deadlock"], seen["unsafe-send?"]) < 300 {
		t.Errorf("the programs are too much alike: %v", seen)
	}
}

// canHang searches for any legal run that does not finish.
func canHang(m naive.Machine, rng *rand.Rand) bool {
	for try := range 3000 {
		if m.Reset(); !m.Run(rng, forever, float64(try%4)/4) {
			return true
		}
	}
	return false
}

func TestScenariosWithWildcardsRaiseNoFalseAlarm(t *testing.T) {
	eachMachine(t, true, func(m naive.Machine, rng *rand.Rand) (string, string) {
		text := m.Text(scenario, all)
		report := judge(t, text)
		if len(report.Findings) > 0 && !canHang(m, rng) {
			return "a finding in a program that always finishes", text
		}
		return "", ""
	})
}

func TestRecordingsAgreeWithNaiveModel(t *testing.T) {
	eachMachine(t, true, func(m naive.Machine, rng *rand.Rand) (string, string) {
		finished := m.Run(rng, forever, rng.Float64()*1.5)
		text := m.Text(hung, all)
		report := judge(t, text)
		got := kinds(report)
		switch {
		case slices.ContainsFunc(report.Findings, func(f check.Finding) bool { return f.Blame == check.Library }):
			return "a right library is blamed", text
		case finished && report.Verdict == check.Errors:
			return "an error in a run that finished", text
		case !finished && !strings.Contains(got, "deadlock") && len(report.Undecided) == 0:
			return "a hang is missed", text
		case finished && got != "" && !canHang(m, rng):
			return "a warning in a program that always finishes", text
		}
		return "", ""
	})
}

func TestStoppedAndCutRunsRaiseNoFalseAlarm(t *testing.T) {
	eachMachine(t, true, func(m naive.Machine, rng *rand.Rand) (string, string) {
		m.Run(rng, rng.IntN(50), rng.Float64()*1.5)
		stopped, cut := m.Text(recorded, all), m.Text(live, func(n int) int { return n - rng.IntN(n+1)*rng.IntN(2) })
		// From here on nothing is buffered, as the checker assumes of calls that have not returned.
		m.StopBuffering()
		finishes := m.Run(rng, forever, 0)
		for _, text := range []string{stopped, cut} {
			for _, f := range judge(t, text).Findings {
				if f.Blame == check.Library || (f.Severity == check.Error && finishes) {
					return "a false " + string(f.Kind), text
				}
			}
		}
		return "", ""
	})
}
