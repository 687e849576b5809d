package record_test

import (
	"context"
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
