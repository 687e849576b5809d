package plan_test

import (
	"flag"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/ref/check"
)

var soak = flag.Int("soak", 2600, "cases to hold to the checker; the default has all of the syllabus")

// The checker shares no code with the generator. It finds deadlocks, races, wrong epochs and mismatched collectives.
func TestGeneratedProgramsAreLegal(t *testing.T) {
	used := map[string]bool{}
	for index := range *soak {
		profile := cases.Profile{Ranks: 2 + index%5, Kinds: cases.WholeKinds, Whole: true, Thresholds: func(uint64) []int64 { return []int64{2048} }}
		profile.Accepts = func(c *cases.Case) bool {
			p, err := plan.Outline(c)
			return err == nil && p.Truncations() == 0
		}
		c := cases.Required(profile, index)
		if c == nil {
			c = cases.Generate(profile, uint64(index))
		}
		p, err := plan.Outline(c)
		if err != nil {
			t.Fatal(err)
		}
		scenario, err := p.Scenario()
		if err != nil {
			t.Fatalf("case %d: %v", index, err)
		}
		report, err := check.Trace(scenario)
		if err != nil {
			t.Fatalf("case %d: %v", index, err)
		}
		for _, f := range report.Findings {
			if f.Severity == check.Error || f.Kind == check.FileRace || f.Kind == check.UnsafeSend {
				t.Fatalf("case %d: %s: %s\n%+v\n%+v", index, f.Kind, f.Message, f.Events, c.Episodes)
			}
		}
		for _, name := range c.Used() {
			used[name] = true
		}
	}
	if len(used) < 230 {
		t.Errorf("only %d features were used", len(used))
	}
}
