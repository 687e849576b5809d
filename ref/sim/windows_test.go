package sim_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/setup"
	"github.com/rndv-project/rndv/internal/gen/windowgen"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// carriesWindows holds one random program against its generator's model. One in ten meets a fault that may be fatal.
func carriesWindows(seed uint64, observe func(string)) error {
	program, s := windowgen.New(seed), setup.Random(seed).WithAlgorithms()
	if seed%10 == 9 {
		s = s.Fatal()
	}
	scenario, err := traces.Parse([]byte(program.Text))
	if err != nil {
		return err
	}
	options, fetched := trial{observe: observe}.options(s), map[[2]int]uint32{}
	options.Data = true
	options.OnWire = func(e sim.WireEvent) {
		if e.Name == "fetched" {
			var fields struct{ Digest uint32 }
			text, _ := json.Marshal(e.Fields)
			_ = json.Unmarshal(text, &fields)
			fetched[[2]int{int(e.Message.Rank), int(e.Message.Index)}] = fields.Digest
		}
	}
	result, output, err := simulate(scenario, options)
	if err != nil {
		return err
	}
	for call, got := range fetched {
		if got != program.Fetched[call] {
			return fmt.Errorf("call %v fetched other bytes under %+v", call, s)
		}
	}
	switch {
	case result.Mismatched > 0:
	case result.Outcome == sim.Failed && seed%10 == 9:
		return judge(output)
	case result.Outcome == sim.Completed && result.Incomplete == "" && len(result.Leftovers) == 0 &&
		len(fetched) == len(program.Fetched) && result.CollectivesVerified == program.Results:
		return judge(output)
	}
	return fmt.Errorf("%d of %d fetches, and %d results wanted: %+v under %+v", len(fetched), len(program.Fetched), program.Results, result, s)
}

func TestWindowsAndCollectives(t *testing.T) {
	taken, failures, count := map[string]int{}, 0, max(*soak, 1000)
	for seed := *soakFrom; seed < *soakFrom+count && failures < 5; seed++ {
		if err := carriesWindows(seed, func(transition string) { taken[transition]++ }); err != nil {
			failures++
			t.Errorf("-soak-from %d: %v", seed, err)
		}
	}
	for _, transition := range declaredTransitions(t, "../internal/rma") {
		if taken[transition] == 0 {
			t.Errorf("no run took the transition %q", transition)
		}
	}
}
