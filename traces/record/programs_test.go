package record_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces/record"
)

const melt = "/usr/share/lammps/examples/melt/in.melt"

// inFolder runs a command in a folder of its own.
func inFolder(dir string, command []string) []string {
	return append([]string{"env", "-C", dir}, command...)
}

func need(t testing.TB, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		mpitest.Missing(t, pattern)
	}
	return paths[0]
}

type realProgram struct {
	name    string
	ranks   int
	command []string
	inputs  map[string]string // the name it reads, and where that comes from
	output  string            // the file with its results, if they are not on standard output
	results string            // matches what must not change
}

var realPrograms = []realProgram{
	{name: "lammps", ranks: 4, command: []string{"/usr/bin/lmp", "-in", melt}, inputs: map[string]string{"unused": melt}, results: `(?m)^ +\d+( +-?[\d.]+){5} *$`},
	{
		name: "hpcc", ranks: 4, command: []string{"/usr/bin/hpcc"}, inputs: map[string]string{"hpccinf.txt": "/usr/share/doc/hpcc/examples/_hpccinf.txt"},
		output: "hpccoutf.txt", results: `(?m)^(Success|HPL_[RAXB]norm.|PTRANS_residual|MPIRandomAccess_Errors|MPIFFT_maxErr)=.*`,
	},
	{
		name: "scalapack", ranks: 4, command: []string{"/usr/lib/*/scalapack/openmpi-tests/xdlu"},
		inputs: map[string]string{"LU.dat": "/usr/share/scalapack/LU.dat"}, results: `PASSED|FAILED|\d+ tests.*`,
	},
	{name: "netpipe", ranks: 2, command: []string{"/usr/bin/NPopenmpi", "-u", "1048576", "-n", "20", "-p", "0"}, output: "np.out", results: `(?m)^ *\d+ `},
	{
		name: "mpi4py", ranks: 4, command: []string{"/usr/bin/python3", "-m", "mpi4py.bench", "ringtest", "-n", "1024", "-l", "100"},
		inputs: map[string]string{"unused": "/usr/lib/python3/dist-packages/mpi4py/bench.py"}, results: `\(\d+ processes.*`,
	},
}

func (p realProgram) prepare(t *testing.T, mpi mpitest.MPI) (dir string, command []string) {
	dir = t.TempDir()
	for name, source := range p.inputs {
		if err := os.Symlink(need(t, source), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return dir, inFolder(dir, mpi.Launch(p.ranks, append([]string{need(t, p.command[0])}, p.command[1:]...)...))
}

func (p realProgram) resultsIn(dir, output string) []string {
	if p.output != "" {
		text, _ := os.ReadFile(filepath.Join(dir, p.output))
		output = string(text)
	}
	return regexp.MustCompile(p.results).FindAllString(output, -1)
}

// isTreeCombOverlap knows ScaLAPACK's one real error: BI_TreeComb posts the receive for
// the result into its buffer, and then sends its own part from that same buffer.
func isTreeCombOverlap(f check.Finding) bool {
	return f.Kind == check.BufferOverlap && strings.Contains(f.Events[0].Source, "BI_Arecv") && strings.Contains(f.Events[1].Source, "BI_TreeComb")
}

func TestRealPrograms(t *testing.T) {
	mpi := mpitest.Library(t, "openmpi")
	for _, p := range realPrograms {
		t.Run(p.name, func(t *testing.T) {
			dir, command := p.prepare(t, mpi)
			plain := exec.Command(command[0], command[1:]...)
			plain.Env = mpitest.Env()
			output, err := plain.Output()
			if err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			want := p.resultsIn(dir, string(output))

			// HPCC's traffic depends on timing, so the sends are counted in the recorded run itself.
			dir, command = p.prepare(t, mpi)
			counts := filepath.Join(dir, "counts")
			counter := compile(t, mpi.CC, "testdata/counter.c", "-shared", "-fPIC")
			r := run(t, mpi, record.Job{Command: command, Env: []string{"LD_PRELOAD=" + counter, "COUNTS=" + counts}})
			r.wantSuccess(t)
			if got := p.resultsIn(dir, r.output); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("results %q, and without the recorder %q", got, want)
			}
			for _, f := range r.report.Findings {
				if f.Severity == check.Error && !isTreeCombOverlap(f) {
					t.Errorf("%+v", f)
				}
			}
			var messages, bytes int64
			text, _ := os.ReadFile(counts)
			for line := range strings.Lines(string(text)) {
				var m, b int64
				_, _ = fmt.Sscan(line, &m, &b)
				messages, bytes = messages+m, bytes+b
			}
			if messages == 0 || r.report.Messages != messages || r.report.Bytes != bytes {
				t.Errorf("%d messages and %d bytes; counted %d and %d", r.report.Messages, r.report.Bytes, messages, bytes)
			}
			r.wantReplay(t)
		})
	}
}
