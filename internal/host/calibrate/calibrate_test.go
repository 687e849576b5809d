package calibrate

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/calls/pingpong"
	"github.com/rndv-project/rndv/internal/host/mpijob"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/internal/testkit/naive"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

func settingsOf(t *testing.T, m *Measurement) []string {
	text, err := m.Settings()
	if err != nil {
		t.Fatal(err)
	}
	set, err := sim.ReadSettings(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// The limits are those at which the real libraries hang in a head-to-head exchange.
func TestTheModelHangsWhereTheLibraryDoes(t *testing.T) {
	for name, limit := range map[string]int{"openmpi": 4040, "mpich": 8255} {
		t.Run(name, func(t *testing.T) {
			mpi := mpitest.Library(t, name)
			if out, err := exec.Command(mpi.CC, "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "c/measure.c").CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
			m, err := Measure(t.Context(), mpijob.Toolchain{Launcher: mpi.Launch(2), MPICC: mpi.CC, Env: mpitest.Env()}, 5*time.Minute)
			if err != nil {
				t.Fatal(err)
			}
			published, _ := sim.Like(name)
			for _, set := range [][]string{settingsOf(t, m), append(published, "ranks_per_node=2")} {
				for size, want := range map[int]sim.Outcome{limit: sim.Completed, limit + 1: sim.Deadlock} {
					const exchange = "send peer=%d count=%d; recv peer=%[1]d count=%[2]d"
					scenario, _ := traces.Parse([]byte(naive.Script("", fmt.Sprintf(exchange, 1, size), fmt.Sprintf(exchange, 0, size))))
					if result, err := sim.Run(scenario, sim.Options{Settings: set}); err != nil || result.Outcome != want {
						t.Errorf("%d bytes under %.200q: %s, %v", size, set, result.Outcome, err)
					}
				}
			}
		})
	}
}

// The library here is made up: a line for each protocol, with a step at the eager limit.
func TestTheFitGivesBackEachTime(t *testing.T) {
	paths := map[string]struct{ limit, latency, perKiB int64 }{"within": {4000, 300, 150}, "between": {20000, 2000, 90}}
	oneWay := func(path string, size int64) int64 {
		p := paths[path]
		return p.latency*(1+3*min(size/(p.limit+1), 1)) + p.perKiB*size/1024
	}
	var output strings.Builder
	output.WriteString("noise\n[0] rndv node 2\n")
	for name, p := range paths {
		fmt.Fprintln(&output, "rndv", name, "limit", p.limit)
		for _, size := range []int64{0, p.limit, p.limit + 1, 64, 1024, 1 << 16, 1 << 22} {
			fmt.Fprintln(&output, "rndv", name, "size", size, oneWay(name, size), 50+min(size, p.limit)/30)
		}
	}
	m, err := parse(output.String())
	if err != nil {
		t.Fatal(err)
	}
	for name, placement := range map[string]string{"within": "ranks_per_node=2", "between": "ranks_per_node=1"} {
		for _, size := range []int64{0, 100, 4000, 4001, 20000, 20001, 100_000, 8 << 20} {
			got, _, err := pingpong.OneWay(size, sim.Options{Settings: append(settingsOf(t, m), placement)})
			if ratio := float64(got) / float64(oneWay(name, size)); err != nil || ratio < 0.97 || ratio > 1.03 {
				t.Errorf("%s, %d bytes: %.2f of the time, %v", name, size, ratio, err)
			}
		}
	}
}
