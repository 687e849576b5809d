package record_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

// mark is a comment that asks for a finding at its line: under which build, if not under all, and with which words.
var mark = regexp.MustCompile(`(?:/\*|//|!) (-O0 |flags )?(error|warning) ([a-z-]+): (.*?)(?: \*/)?$`)

// wantMarked holds the findings to the marks of a source. Those of another build than this one may be there or not.
func (r *recording) wantMarked(t *testing.T, source string, build ...string) {
	t.Helper()
	text, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	unexplained := slices.Clone(r.report.Findings)
	for i, line := range strings.Split(string(text), "\n") {
		m := mark.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		place, before := fmt.Sprintf("%s:%d", filepath.Base(source), i+1), len(unexplained)
		unexplained = slices.DeleteFunc(unexplained, func(f check.Finding) bool {
			said := f.Message + " " + strings.Join(f.Notes, " ")
			return string(f.Severity) == m[2] && string(f.Kind) == m[3] &&
				slices.ContainsFunc(f.Events, func(e check.Event) bool { return e.Source == place }) &&
				!slices.ContainsFunc(strings.Fields(m[4]), func(word string) bool { return !strings.Contains(said, word) })
		})
		if len(unexplained) == before && (m[1] == "" || slices.Contains(build, strings.TrimSpace(m[1]))) {
			t.Errorf("%s has no %s", place, m[0])
		}
	}
	for _, f := range unexplained {
		t.Errorf("a %s %s that no mark asks for: %s\n%+v\n%s", f.Severity, f.Kind, f.Message, f.Events, f.Notes)
	}
}

func compileFlags(t testing.TB, compiler string) []string {
	flags, err := record.CompileFlags(context.Background(), compiler, nil)
	if err != nil {
		t.Fatal(err)
	}
	return flags
}

// instrumented builds a program with the flags.
func instrumented(t testing.TB, compiler, source string, flags ...string) string {
	t.Helper()
	words, path := strings.Fields(compiler), filepath.Join(t.TempDir(), "program")
	args := slices.Concat(words[1:], []string{"-g", "-o", path, source}, compileFlags(t, compiler), flags)
	if out, err := exec.Command(words[0], args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", compiler, args, err, out)
	}
	return path
}

func runMarked(t *testing.T, mpi mpitest.MPI, program, source string, build ...string) *recording {
	t.Helper()
	r := run(t, mpi, record.Job{Command: mpi.Launch(2, program)})
	r.wantSuccess(t)
	r.wantMarked(t, source, build...)
	return r
}

func TestBuffersAreHeldToTheirObjects(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		for _, level := range []string{"-O0", "-O2"} {
			for compiler, source := range map[string]string{mpi.CC: "objects.c", mpi.CXX: "objects.cc", mpi.Fortran: "objects.f90"} {
				t.Run(source+level, func(t *testing.T) {
					source = "testdata/" + source
					runMarked(t, mpi, compile(t, compiler, source, level, "-w", "-fallow-argument-mismatch"), source, level)
				})
			}
		}
	})
}

func TestLoadsAndStores(t *testing.T) {
	const source = "testdata/touches.c"
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		for _, level := range []string{"-O0", "-O2"} {
			t.Run(level, func(t *testing.T) {
				r := runMarked(t, mpi, instrumented(t, mpi.CC, source, level), source)
				if !r.report.Memory.LoadsAndStores || len(r.report.Undecided) != 1 {
					t.Errorf("the report has %+v, and leaves undecided %q", r.report.Memory, r.report.Undecided)
				}
			})
		}
	})
}

func TestClang(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "mpich")
	compiler := mpi.CC + " -cc=" + mpitest.Tool(t, "clang")
	for _, level := range []string{"-O0", "-O2"} {
		t.Run(level, func(t *testing.T) {
			runMarked(t, mpi, compile(t, compiler, "testdata/objects.c", level), "testdata/objects.c", level)
			runMarked(t, mpi, instrumented(t, compiler, "testdata/touches.c", level), "testdata/touches.c")
		})
	}
}

func TestFortranLoadsAndStores(t *testing.T) {
	t.Parallel()
	const source = "testdata/objects.f90"
	mpi := mpitest.Library(t, "mpich")
	program := instrumented(t, mpi.Fortran, source, "-O0", "-w", "-no-pie")
	runMarked(t, mpi, program, source, "-O0", "flags")
}

func TestWithoutDebugInformationNothingFalseIsFound(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "mpich")
	r := run(t, mpi, record.Job{Command: mpi.Launch(2, compile(t, mpi.CC, "testdata/objects.c", "-w", "-O2", "-s"))})
	r.wantSuccess(t)
	for _, f := range r.report.Findings {
		if said := strings.Join(f.Notes, " "); f.Kind != check.BufferOverlap && !strings.Contains(said, "heap block") && !strings.Contains(said, "has returned") {
			t.Errorf("%+v", f)
		}
	}
	if m := r.report.Memory; m.Typed != 0 || m.Sized == 0 || !m.Heap {
		t.Errorf("the report has %+v", m)
	}
}

func TestAProgramWithItsOwnAllocatorRuns(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "mpich")
	library := compile(t, mpi.CC, "testdata/allocator.c", "-shared", "-fPIC")
	for _, way := range []string{"testdata/allocator.c", library} {
		r := run(t, mpi, record.Job{Command: mpi.Launch(2, compile(t, mpi.CC, "testdata/jacobi.c", way), "16", "2")})
		r.wantSuccess(t)
		if r.wantKinds(t); r.report.Memory.Heap {
			t.Errorf("with %s the report says that the heap was seen", way)
		}
	}
}

func TestLoopsFoldWithoutLosingAByte(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "mpich")
	r := run(t, mpi, record.Job{Command: mpi.Launch(1, instrumented(t, mpi.CC, "testdata/scatter.c"))})
	rounds := strings.Fields(r.output)
	var base traces.Addr
	for e := range events(r.trace, 0) {
		if e.Call == traces.WinAllocate {
			base = traces.Addr(e.Extra.Disp)
		}
		if e.Call != traces.WinFence {
			continue
		}
		got := bytes.Repeat([]byte("0"), 4*len(rounds[0]))
		for _, touch := range cmp.Or(e.Memory, new(traces.Memory)).Touches {
			for i := range touch.Count * touch.Length {
				if at := int64(touch.Addr-base) + i/touch.Length*touch.Stride + i%touch.Length; at >= 0 && at < int64(len(got)) {
					got[at] = '1'
				}
			}
		}
		if want := strings.NewReplacer("0", "0000", "1", "1111").Replace(rounds[0]); string(got) != want {
			t.Fatalf("with %d rounds left the trace has %+v, and the program stored into\n%s", len(rounds), e.Memory, rounds[0])
		}
		rounds = rounds[1:]
	}
	if len(rounds) > 0 || base == 0 {
		t.Errorf("%d rounds are not in the trace", len(rounds))
	}
}

func TestAnInstrumentedSolverRunsAloneAndLeavesASmallTrace(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "mpich")
	program := instrumented(t, mpi.CC, "testdata/jacobi.c", "-O2")
	command := mpi.Launch(2, program, "100", "20")
	alone := exec.Command(command[0], command[1:]...)
	alone.Env = mpitest.Env()
	output, err := alone.CombinedOutput()
	value, _, _ := strings.Cut(string(output), "\n")
	var sizes []int
	for _, n := range []string{"100", "400"} {
		r := run(t, mpi, record.Job{Command: mpi.Launch(2, program, n, "20", "window")})
		if r.wantKinds(t); err != nil || !r.report.Complete || n == "100" && !strings.HasPrefix(r.output, value+"\n") {
			t.Errorf("alone it printed %q (%v), and recorded %q; left out: %v", output, err, r.output, r.report.LeftOut)
		}
		sizes = append(sizes, len(r.data))
	}
	if sizes[1] > sizes[0]*5/4 {
		t.Errorf("sixteen times the accesses take %d bytes against %d", sizes[1], sizes[0])
	}
}

func TestPythonsOwnLinesAndItsException(t *testing.T) {
	t.Parallel()
	const source = "testdata/leaves.py"
	mpi := mpitest.Library(t, "openmpi")
	need(t, "/usr/lib/python3/dist-packages/mpi4py")
	r := run(t, mpi, record.Job{Command: mpi.Launch(2, "/usr/bin/python3", source), Still: 2 * time.Second})
	if r.wantKinds(t, check.Deadlock); t.Failed() {
		return
	}
	f := r.report.Findings[0]
	callers := f.Events[0].Callers.Frames()
	if f.Events[0].Source != lineWith(t, source, "waits here") || len(callers) != 1 || callers[0].Source != lineWith(t, source, "calls settle") {
		t.Errorf("the finding has %+v", f.Events)
	}
	if want := "Rank 0 left because of an uncaught exception, ValueError: bad input, raised at " + lineWith(t, source, "raises here"); !strings.Contains(fmt.Sprint(f.Notes), want) {
		t.Errorf("the notes are %q", f.Notes)
	}
}

func TestSharedCasesOfMemory(t *testing.T) {
	cases := need(t, "../../../shared/cases")
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		for source, want := range map[string]check.Kind{
			"memory/float-for-double.c": check.BufferType, "memory/gather-overrun.c": check.BufferSize, "memory/small-allocation.c": check.BufferSize,
			"memory/load-before-fence.c": check.RMARace, "memory/store-into-receive.c": check.BufferOverlap, "verdicts/jacobi.c": check.RMARace,
		} {
			run(t, mpi, record.Job{Command: mpi.Launch(2, instrumented(t, mpi.CC, filepath.Join(cases, source), "-lm"), "race")}).wantKinds(t, want)
		}
	})
}
