// Command bench times the replay command beside its peers, and prints the tables of docs/performance.md.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/internal/testkit/workload"
)

var (
	rounds  = flag.Int("rounds", 3, "interleaved runs of which the best counts")
	earlier = flag.String("earlier", "", "another build of replay, for the part earlier")
)

// cost is what one run of a process took.
type cost struct{ seconds, processor, megabytes float64 }

func (c cost) String() string { return fmt.Sprintf("%.2f s, %.0f MB", c.seconds, c.megabytes) }

// bench is a scratch folder with a replay command in it.
type bench string

func main() {
	flag.Parse()
	dir, err := os.MkdirTemp("", "rndv-bench-")
	must(err)
	defer os.RemoveAll(dir)
	b := bench(dir)
	measure(exec.Command("go", "build", "-o", b.path("replay"), "github.com/rndv-project/rndv/cmd/replay"))
	fmt.Print("| Work | Result | Measured |\n|---|---|---|\n")
	wanted := func(part string) bool { return flag.NArg() == 0 || slices.Contains(flag.Args(), part) }
	if wanted("simgrid") {
		b.besideSimGrid(workload.Halo{Side: 8, Steps: 1000})
		b.besideSimGrid(workload.Halo{Side: 32, Steps: 60})
	}
	if wanted("throughput") {
		b.throughput()
	}
	if wanted("earlier") && *earlier != "" {
		b.besideEarlier()
	}
	if wanted("matching") {
		matching()
	}
	if wanted("recording") {
		recording()
	}
	if wanted("memory") {
		memory()
	}
	if wanted("prediction") {
		b.prediction()
	}
	if wanted("growth") {
		b.growth()
	}
	if wanted("kinds") && hasGrowthCases() {
		b.kinds()
	}
	if wanted("peaks") && hasGrowthCases() {
		b.peaks()
	}
	if wanted("windows") {
		b.windows()
	}
	if wanted("largest") {
		b.largest()
	}
}

func must(err error) {
	if err != nil {
		log.Panic(err) // so that the scratch folder is removed
	}
}

func row(work, result string, args ...any) { fmt.Printf("| "+work+" | "+result+" |\n", args...) }

func measure(cmd *exec.Cmd) cost {
	// A child inherits this process's peak of memory, unless that is reset.
	debug.FreeOSMemory()
	must(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	start := time.Now()
	out, err := cmd.CombinedOutput()
	if isFinding := filepath.Base(cmd.Path) == "replay" && cmd.ProcessState.ExitCode() == 1; err != nil && !isFinding {
		must(fmt.Errorf("%s: %w\n%s", cmd, err, out))
	}
	state := cmd.ProcessState
	return cost{time.Since(start).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6}
}

func best(commands ...func() *exec.Cmd) []cost {
	costs := make([]cost, len(commands))
	for round := range *rounds {
		for i, command := range commands {
			if c := measure(command()); round == 0 || c.seconds < costs[i].seconds {
				costs[i] = c
			}
		}
	}
	return costs
}

func (b bench) path(name string) string { return filepath.Join(string(b), name) }

func (b bench) replay(args ...string) func() *exec.Cmd {
	return func() *exec.Cmd {
		cmd := exec.Command(b.path("replay"), args...)
		cmd.Dir = string(b)
		return cmd
	}
}

// onOneCore keeps idle threads, which spin, out of the processor time.
func onOneCore(command func() *exec.Cmd) func() *exec.Cmd {
	return func() *exec.Cmd {
		cmd := command()
		cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
		return cmd
	}
}

func (b bench) trace(h interface{ Write(io.Writer) error }) string {
	name := fmt.Sprintf("%T%v.rndv", h, h)
	must(atomicfile.Write(b.path(name), func(out io.Writer) error {
		buffered := bufio.NewWriter(out)
		must(h.Write(buffered))
		return buffered.Flush()
	}))
	return name
}

func (b bench) besideSimGrid(h workload.Halo) {
	measure(b.replay("convert", b.trace(h), "-o", "index.txt")())
	c := best(b.replay("run", "index.txt"), func() *exec.Cmd {
		cmd, err := workload.SimGrid(string(b), h.Ranks(), "-replay", "index.txt")
		must(err)
		return cmd
	})
	row("`run`, SimGrid's trace of %d ranks", "%.1f× as fast as SimGrid | %v against %v",
		h.Ranks(), c[1].seconds/c[0].seconds, c[0], c[1])
}

func (b bench) throughput() {
	h := workload.Halo{Side: 8, Steps: 1000}
	name := b.trace(h)
	small := b.trace(workload.Halo{Side: 2, Steps: 1})
	measure(b.replay("check", small, "--engine", "wasm")())
	c := best(b.replay("run", name), b.replay("check", small, "--engine", "wasm"))
	row("`run`, binary trace of 64 ranks", "%.2f million messages a second | %v",
		float64(h.Messages())/c[0].seconds/1e6, c[0])
	row("Warm start of wazero", "%.0f ms | %v", c[1].seconds*1000, c[1])
	figure := metrics("wasmhost", "Engines", fmt.Sprintf("-benchtime=%dx", *rounds), "-pgo=cmd/replay/default.pgo")
	for _, op := range []string{"run", "check"} {
		for _, engine := range []string{"wazero", "V8"} {
			took, native := figure("Engines "+op+"-"+strings.ToLower(engine)+"-ms"), figure("Engines "+op+"-native-ms")
			row("`%s` in %s", "%.1f× native | %.0f ms against %.0f ms", op, engine, took/native, took, native)
		}
	}
}

// besideEarlier times check against another build, which writes the traces, since it may not read later ones.
func (b bench) besideEarlier() {
	measure(b.replay("convert", b.trace(workload.Halo{Side: 8, Steps: 2000}), "-o", "text.jsonl")())
	measure(exec.Command("sed", "-i", "-E", `1s/"version": *[0-9]+/"version": 1/`, b.path("text.jsonl")))
	measure(exec.Command(*earlier, "convert", b.path("text.jsonl"), "-o", b.path("binary.rndv")))
	for _, name := range []string{"binary.rndv", "text.jsonl"} {
		c := best(b.replay("check", name), func() *exec.Cmd { return exec.Command(*earlier, "check", b.path(name)) })
		row("`check`, a %s trace", "%.1f× as fast as the earlier build | %v against %v", strings.Split(name, ".")[0], c[1].seconds/c[0].seconds, c[0], c[1])
	}
}

func (b bench) growth() {
	halo := func(side, steps int) string { return b.trace(workload.Halo{Side: side, Steps: steps}) }
	base, longer, wider, wide, widest := halo(10, 100), halo(10, 1000), halo(32, 100), halo(32, 10), halo(101, 10)
	for _, command := range [][]string{{"check"}, {"run"}, {"stats"}, {"convert", "-o", "out.jsonl"}} {
		on := func(name string) func() *exec.Cmd { return b.replay(append(command, name)...) }
		c := best(on(base), on(longer), on(wider), on(wide), on(widest))
		for _, g := range []struct {
			step     string
			from, to int
		}{{"ten times the calls", 0, 1}, {"from 100 to 1,024 ranks", 0, 2}, {"from 1,024 to 10,201 ranks", 3, 4}} {
			from, to := c[g.from].seconds, c[g.to].seconds
			row("`%s`, %s", "%.1f× the time | %.2f s against %.2f s", command[0], g.step, to/from, to, from)
		}
	}
}

func (b bench) windows() {
	check := func(epochs, puts int) func() *exec.Cmd {
		return b.replay("check", "--strict", "--require-complete", b.trace(workload.Puts{Epochs: epochs, PerEpoch: puts}))
	}
	c := best(check(1, 1e6), check(1, 1e5), check(1e6, 1), check(1e5, 1))
	for i, work := range []string{"puts in one epoch", "epochs"} {
		large, small := c[2*i], c[2*i+1]
		row("`check`, a million %s, against 100,000", "%.1f× the time | %v against %v", work, large.seconds/small.seconds, large, small)
	}
}

// largest runs each of its jobs once.
func (b bench) largest() {
	const callsPerStep = 9
	h := workload.Halo{Side: 8, Steps: 100_000_000 / 64 / callsPerStep}
	c := measure(b.replay("check", b.trace(h))())
	row("`check`, 100 million calls", "%.1f million calls a second | %v", 100/c.seconds, c)
	name := b.trace(workload.Halo{Side: 256, Steps: 2, Allreduce: true})
	for _, command := range []string{"check", "run"} {
		c := measure(b.replay(command, name)())
		row("`%s`, 65,536 ranks with allreduce", "%.1f GB | %v", command, c.megabytes/1000, c)
	}
}
