package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/pingpong"
	"github.com/rndv-project/rndv/ref/sim"
)

var plotFile = flag.String("plot", "", "write the plot of the prediction part to this SVG file")

// luInput has ScaLAPACK's tester factor two matrices on both grids of two ranks.
const luInput = "'LU'\n'MPI'\n'LU.out'\n6\n2\n300 600\n300 600\n2\n16 64\n1\n1\n1\n1\n2\n1 2\n2 1\n1.0\nF\n"

// A series has, for each size, a time in nanoseconds from each round.
type series map[int64][]float64

func middle(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// prediction calibrates afresh in each round, and sets the model beside what NetPIPE and two programs then take.
func (b bench) prediction() {
	must(os.WriteFile(b.path("LU.dat"), []byte(luInput), 0o644))
	var panels []string
	for i, library := range [][2]string{{"openmpi", "NPopenmpi"}, {"mpich", "NPmpich2"}} {
		name, launcher := library[0], []string{"mpirun." + library[0], "-np", "2"}
		programs := map[string][]string{"LAMMPS melt": {"lmp", "-log", "none", "-in", "/usr/share/lammps/examples/melt/in.melt"}}
		if name != "openmpi" {
			clear(programs) // Debian builds LAMMPS for Open MPI only
		}
		if found, _ := filepath.Glob("/usr/lib/*/scalapack/" + name + "-tests/xdlu"); len(found) > 0 {
			programs["ScaLAPACK LU"] = found[:1]
		}
		measured, predicted, ratios := series{}, series{}, map[string][]float64{}
		for range *rounds {
			measure(b.replay(slices.Concat([]string{"calibrate", "-o", "site.settings", "--"}, launcher)...)())
			b.netPIPE(append(launcher, library[1]), measured, predicted)
			for title, program := range programs {
				ratios[title] = append(ratios[title], b.predictedShare(slices.Concat(launcher, program)))
			}
		}
		var bySize []float64
		for size := range measured {
			bySize = append(bySize, middle(predicted[size])/middle(measured[size]))
		}
		row("NetPIPE on %s, %d sizes from 64 bytes to 4 MiB", "%.2f to %.2f of the measured time | %.2f in the middle",
			name, len(bySize), slices.Min(bySize), slices.Max(bySize), middle(bySize))
		for title, r := range ratios {
			row("%s on %s", "%.2f of the recorded time | %.2f to %.2f", title, name, middle(r), slices.Min(r), slices.Max(r))
		}
		panels = append(panels, panel(i, name, measured, predicted))
	}
	if *plotFile != "" {
		const page = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 300" font-family="sans-serif" font-size="12">` +
			"\n" + `<rect width="760" height="300" fill="white"/>` + "\n%s</svg>\n"
		must(os.WriteFile(*plotFile, fmt.Appendf(nil, page, strings.Join(panels, "")), 0o644))
	}
}

func (b bench) netPIPE(command []string, measured, predicted series) {
	measure(exec.Command(command[0], append(command[1:], "-l", "64", "-u", "4194304", "-p", "0", "-o", b.path("np.out"))...))
	table, err := os.ReadFile(b.path("np.out"))
	must(err)
	text, err := os.ReadFile(b.path("site.settings"))
	must(err)
	set, err := sim.ReadSettings(string(text))
	must(err)
	for line := range strings.Lines(string(table)) {
		var size int64
		var megabits float64 // a second, of 2^20 bits. The column of seconds has too few digits
		_, err := fmt.Sscan(line, &size, &megabits)
		must(err)
		modeled, _, err := pingpong.OneWay(size, sim.Options{Settings: set})
		must(err)
		measured[size], predicted[size] = append(measured[size], 8e9*float64(size)/(megabits*(1<<20))), append(predicted[size], float64(modeled))
	}
}

func (b bench) predictedShare(job []string) float64 {
	measure(b.replay(append([]string{"record", "--payload", "none", "-o", "job.rndv", "--"}, job...)...)())
	out, _ := b.replay("run", "--json", "--settings", "site.settings", "job.rndv")().Output() // a finding sets the status
	var result sim.Result
	must(json.Unmarshal(out, &result))
	if result.Outcome != sim.Completed {
		must(fmt.Errorf("%v: the replay ends in %s", job, result.Outcome))
	}
	return float64(result.Time) / float64(result.RecordedTime)
}

// panel draws one library's measured points and predicted line, on logarithmic axes.
func panel(place int, title string, measured, predicted series) string {
	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	x := func(size int64) float64 { return 65 + 380*float64(place) + 18*(math.Log2(float64(size))-6) }
	y := func(ns float64) float64 { return 265 - 56*(math.Log10(ns)-2) }
	add(`<text x="%.0f" y="20">%s, one way: <tspan fill="#c2410c">● NetPIPE</tspan> <tspan fill="#1d4ed8">― model</tspan></text>`, x(64), title)
	for i, label := range []string{"100 ns", "1 µs", "10 µs", "100 µs", "1 ms"} {
		at, size := y(math.Pow10(2+i)), int64(64)<<(4*i)
		add(`<path d="M%.0f %.0fH%.0f" stroke="#ddd"/><text x="%.0f" y="%.0f" text-anchor="end">%s</text>`, x(64), at, x(4<<20), x(64)-8, at+4, label)
		add(`<text x="%.0f" y="288" text-anchor="middle">%s</text>`, x(size), []string{"64 B", "1 KiB", "16 KiB", "256 KiB", "4 MiB"}[i])
	}
	var line []string
	for _, size := range slices.Sorted(maps.Keys(measured)) {
		add(`<circle cx="%.1f" cy="%.1f" r="2.5" fill="#c2410c"/>`, x(size), y(middle(measured[size])))
		line = append(line, fmt.Sprintf("%.1f,%.1f", x(size), y(middle(predicted[size]))))
	}
	add(`<polyline points="%s" fill="none" stroke="#1d4ed8" stroke-width="1.5"/>`, strings.Join(line, " "))
	return svg.String()
}
