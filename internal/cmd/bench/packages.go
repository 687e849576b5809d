package main

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

// metrics runs a package's benchmarks. It returns each figure's least value by
// benchmark and unit, as in "Match/posted/10 ns/op".
func metrics(pkg, pattern string, flags ...string) func(name string) float64 {
	args := append([]string{"test", "github.com/rndv-project/rndv/" + pkg, "-run",
		"^$", "-bench", pattern, "-cpu", "1"}, flags...)
	out, err := exec.Command("go", args...).CombinedOutput()
	least := map[string]float64{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		for i := 2; strings.HasPrefix(line, "Benchmark") && i+1 < len(words); i += 2 {
			name := strings.TrimPrefix(words[0], "Benchmark") + " " + words[i+1]
			value, _ := strconv.ParseFloat(words[i], 64) // go test wrote it
			if earlier, seen := least[name]; !seen || value < earlier {
				least[name] = value
			}
		}
	}
	return func(name string) float64 {
		if _, found := least[name]; !found || err != nil {
			must(fmt.Errorf("the benchmarks of %s gave no %q (%w)\n%s", pkg, name, err, out))
		}
		return least[name]
	}
}

func matching() {
	count := fmt.Sprint("-count=", *rounds)
	replay, queues := metrics("ref/sim", "DeepQueue", count), metrics("ref/match", "Match", count)
	const messages = 200_000
	few, many := replay("DeepQueue/10 ns/op")/messages, replay("DeepQueue/100000 ns/op")/messages
	row("A message among 100,000 posted receives, against 10", "%.1f× | %.0f ns against %.0f ns", many/few, many, few)
	for _, queue := range []string{"posted", "unexpected"} {
		few, many := queues("Match/"+queue+"/10 ns/op"), queues("Match/"+queue+"/100000 ns/op")
		row("The same in the %s queue alone", "%.1f× | %.0f ns against %.0f ns", queue, many/few, many, few)
	}
}

func recording() {
	figure := metrics("traces/record", "PingPong|LAMMPS", fmt.Sprintf("-benchtime=%dx", 5**rounds))
	ping := func(unit string) float64 { return figure("PingPongBesideEZTrace " + unit) }
	melt := func(unit string) float64 { return figure("LAMMPSMelt " + unit) }
	for _, mode := range []string{"digest", "none"} {
		added, peer := ping(mode+"-added-ns"), ping("eztrace-added-ns")
		row("`record --payload %s`, 4-byte ping-pong",
			"%.2f of EZTrace's added time | +%.0f ns against +%.0f ns on %.0f ns one way; %.1f bytes a call",
			mode, added/peer, added, peer, ping("plain-ns"), ping(mode+"-B/call"))
		row("`record --payload %s`, LAMMPS melt", "%+.1f%% | On %.0f ms; %.1f bytes a call",
			mode, melt(mode+"-added-%"), melt("plain-ms"), melt(mode+"-B/call"))
	}
}

func memory() {
	figure := metrics("traces/record", "Allocations|Jacobi", fmt.Sprintf("-benchtime=%dx", 5**rounds))
	for _, way := range [][2]string{{"containers", "a program that fills and drops maps of strings"}, {"bare", "nothing but `malloc` and `free`"}} {
		of := func(unit string) float64 { return figure("Allocations/" + way[0] + " " + unit) }
		row("`record`, %s", "%+.1f%% | On %.0f ms", way[1], of("added-%"), of("plain-ms"))
	}
	jacobi := func(unit string) float64 { return figure("JacobiBesideThreadSanitizer " + unit) }
	for _, way := range [][2]string{{"alone", "without `record`"}, {"recorded", "recorded"}, {"window", "recorded, with its grids in a window"}} {
		took, peer := jacobi(way[0]+"-ms"), jacobi("sanitizer-ms")
		row("Jacobi with `--compile-flags`, %s", "%.1f× as fast as `-fsanitize=thread` | %.0f ms against %.0f ms; %.0f ms with neither",
			way[1], peer/took, took, peer, jacobi("plain-ms"))
	}
}
