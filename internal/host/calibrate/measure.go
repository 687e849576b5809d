// Package calibrate measures a real MPI library, and finds the settings under which the model takes as long.
package calibrate

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/internal/host/mpijob"
	"github.com/rndv-project/rndv/traces"
)

//go:embed c
var sources embed.FS

// Measurement is what a library did. One of its paths may be nil.
type Measurement struct {
	Library      string `json:"library"`
	RanksPerNode int    `json:"ranks_per_node"` // on rank 0's
	Within       *Path  `json:"within_node,omitempty"`
	Between      *Path  `json:"between_nodes,omitempty"`
}

// A Path is the way between two ranks.
type Path struct {
	EagerLimit int64    `json:"eager_limit"`
	Samples    []Sample `json:"samples"` // by size, from 0
}

// A Sample is the times of one size.
type Sample struct {
	Size     int64       `json:"bytes"`
	OneWay   traces.Time `json:"one_way_ns"`
	Overhead traces.Time `json:"overhead_ns"` // in the call that starts the send
}

// Measure builds the measuring program, and runs it under a launcher.
func Measure(ctx context.Context, t mpijob.Toolchain, timeout time.Duration) (*Measurement, error) {
	files, _ := fs.Sub(sources, "c")
	program, err := t.Build(ctx, mpijob.Program{Folder: "calibrate", Files: files, Source: "measure.c"})
	if err != nil {
		return nil, err
	}
	dir, err := atomicfile.Scratch(func() (string, error) { return os.MkdirTemp("", "rndv-calibrate-") })
	if err != nil {
		return nil, err
	}
	defer atomicfile.Remove(dir)
	job, err := t.Launch(dir, program)
	if err != nil {
		return nil, err
	}
	if !job.Ends(ctx, timeout) {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("the measurement did not end within %s; give each rank a core, or raise --timeout\n%s", timeout, job.Output()))
	}
	text, err := os.ReadFile(job.Log)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(string(text), "rndv end") {
		return nil, fmt.Errorf("the measurement did not run to its end; the launcher's line must name no program, and every rank must see %s\n%s", program, job.Output())
	}
	return parse(string(text))
}

func parse(output string) (*Measurement, error) {
	m := new(Measurement)
	for line := range strings.Lines(output) {
		_, line, _ = strings.Cut(line, "rndv ") // a launcher may put the rank in front
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		path, s := map[string]**Path{"within": &m.Within, "between": &m.Between}[name], Sample{}
		scans := func(format string, into ...any) bool {
			_, err := fmt.Sscanf(rest, format, into...)
			return err == nil
		}
		switch {
		case name == "library":
			m.Library = strings.Join(strings.Fields(rest), " ")
		case name == "node":
			scans("%d", &m.RanksPerNode)
		case path == nil:
		case scans("limit %d", &s.Size):
			*path = &Path{EagerLimit: s.Size}
		case *path != nil && scans("size %d %d %d", &s.Size, &s.OneWay, &s.Overhead):
			s.Overhead = max(s.Overhead, 0)
			(*path).Samples = append((*path).Samples, s)
		default:
			return nil, fmt.Errorf("the launcher garbled a line of the measurement: %.200q", line)
		}
	}
	if m.Within == nil && m.Between == nil {
		return nil, errors.New("the job had one rank, and needs two; if the launcher was asked for more, --mpicc is another library's")
	}
	for _, p := range m.paths() {
		slices.SortStableFunc(p.Samples, func(a, b Sample) int { return cmp.Compare(a.Size, b.Size) })
		if p.Samples = slices.CompactFunc(p.Samples, func(a, b Sample) bool { return a.Size == b.Size }); len(p.Samples) == 0 {
			return nil, errors.New("the launcher lost lines of the measurement")
		}
	}
	return m, nil
}

// paths returns those that were measured, the one within a node first.
func (m *Measurement) paths() []*Path {
	return slices.DeleteFunc([]*Path{m.Within, m.Between}, func(p *Path) bool { return p == nil })
}
