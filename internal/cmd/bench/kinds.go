package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

var growthCases = flag.String("cases", "../shared/cases/growth", "the folder with scenarios.py and app.c, for the parts kinds and peaks")

func hasGrowthCases() bool {
	_, err := os.Stat(*growthCases)
	if err != nil {
		fmt.Fprintf(os.Stderr, "skipping a part that needs -cases: %v\n", err)
	}
	return err == nil
}

// tenfold has, for each kind of scenario, two sizes of which the second has ten times the bytes or the messages.
var tenfold = map[string][2]int{
	"alltoall": {100, 316}, "alltoallv": {100, 316}, "sparsev": {316, 1000}, "big": {20, 200}, "bigvec": {10, 100},
	"ringunsafe": {200, 2000}, "ringdead": {1000, 10000},
	// A collective on n ranks takes about n log n messages.
	"allgather": {1000, 7800}, "ranks": {1000, 7500}, "split": {1000, 7800}, "straggler": {1000, 7500},
}

func init() {
	const others = "calls unexp waitall samebuf samerbuf columns wild wildranks mw wildrec comms types tags findings unsafe unmatched leaks puts accs nbputs"
	for kind := range strings.FieldsSeq(others) {
		tenfold[kind] = [2]int{3000, 30000}
	}
}

func (b bench) scenario(kind string, size int) string {
	text, err := exec.Command("python3", filepath.Join(*growthCases, "scenarios.py"), kind, strconv.Itoa(size)).Output()
	must(err)
	name := fmt.Sprintf("%s%d.jsonl", kind, size)
	must(os.WriteFile(b.path(name), text, 0o644))
	return name
}

// kinds shows, for each command, the kind of scenario whose processor time grows most.
func (b bench) kinds() {
	type growth struct {
		kind         string
		small, large float64
	}
	commands := []string{"check @", "run @", "stats @", "explore @", "shrink @", "convert @ -o out.rndv", "diff @ @", "why @ 0:0", "view @ -o out.html"}
	all := map[string][]growth{}
	for _, kind := range slices.Sorted(maps.Keys(tenfold)) {
		small, large := b.scenario(kind, tenfold[kind][0]), b.scenario(kind, tenfold[kind][1])
		for _, command := range commands {
			if kind == "wildrec" && command == "shrink @" {
				continue // it has no finding
			}
			on := func(name string) func() *exec.Cmd {
				return onOneCore(b.replay(strings.Fields(strings.ReplaceAll(command, "@", name))...))
			}
			c := best(on(small), on(large))
			all[command] = append(all[command], growth{kind, c[0].processor, c[1].processor})
			fmt.Fprintf(os.Stderr, "%s, %s: %.2f s, %.2f s\n", kind, command, c[0].processor, c[1].processor)
		}
	}
	for _, command := range commands {
		slices.SortFunc(all[command], func(a, b growth) int { return int(1000 * (b.large/b.small - a.large/a.small)) })
		worst, middle := all[command][0], all[command][len(all[command])/2]
		row("`%s`, ten times the work, %d kinds", "At most %.1f× the processor time | `%s`: %.2f s against %.2f s; %.1f× in the middle",
			strings.Fields(command)[0], len(all[command]), worst.large/worst.small, worst.kind, worst.large, worst.small, middle.large/middle.small)
	}
}

// peaks runs each of its jobs once.
func (b bench) peaks() {
	for _, job := range []struct {
		work, kind string
		size       int
	}{{"a message of 200 MiB", "big", 200}, {"the same, strided", "bigvec", 200}, {"a sparse `alltoallv` on 1,000 ranks", "sparsev", 1000}} {
		c := measure(b.replay("run", b.scenario(job.kind, job.size))())
		row("`run`, %s", "%.0f MB | %v", job.work, c.megabytes, c)
	}
	measure(exec.Command("mpicc.openmpi", "-O2", "-g", "-o", b.path("app"), filepath.Join(*growthCases, "app.c"), "-lpthread"))
	for _, job := range [][3]string{
		{"a million freed communicators", "comms", "1000000"}, {"a million freed types", "types", "1000000"},
		{"a wait-any loop over 10,000 requests", "waitany", "10000"},
	} {
		recording := measure(b.replay("record", "-o", "job.rndv", "--", "mpirun.openmpi", "-np", "1", "./app", job[1], job[2])())
		file, err := os.Stat(b.path("job.rndv"))
		must(err)
		c := measure(b.replay("check", "job.rndv")())
		row("`check`, %s", "%.0f MB | %v; recorded in %v, to a file of %.1f MB", job[0], c.megabytes, c, recording, float64(file.Size())/1e6)
	}
}
