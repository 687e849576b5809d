package record_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

// scratch holds the programs that several tests share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "rndv-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var builds sync.Map

// compile builds a program once for all tests.
func compile(t testing.TB, compiler, source string, flags ...string) string {
	t.Helper()
	words := strings.Fields(compiler)
	mpitest.Tool(t, words[0])
	name := strings.ReplaceAll(strings.Join(append([]string{compiler, filepath.Base(source)}, flags...), "_"), "/", "")
	path := filepath.Join(scratch, strings.ReplaceAll(name, ":", ""))
	once, _ := builds.LoadOrStore(path, sync.OnceValues(exec.Command(words[0], slices.Concat(words[1:], []string{"-g", "-o", path, source}, flags)...).CombinedOutput))
	if out, err := once.(func() ([]byte, error))(); err != nil {
		t.Fatalf("%s %s: %v\n%s", compiler, source, err, out)
	}
	return path
}

// strict makes any warning in the recorder's own source a failure.
func strict(mpi mpitest.MPI) string {
	cc := mpi.CC + " -Wall -Wextra -Werror"
	if mpi.Name != "mpich" && mpi.Name != "openmpi" {
		cc += unoptimized
	}
	return cc
}

// unoptimized builds the recorder in a fifth of the time, for the builds that few tests use.
const unoptimized = " -O0"

// eachMPI runs a test on both libraries at once.
func eachMPI(t *testing.T, test func(*testing.T, mpitest.MPI)) {
	t.Parallel()
	mpitest.Each(t, func(t *testing.T, mpi mpitest.MPI) {
		t.Parallel()
		test(t, mpi)
	})
}

// everyMPI is eachMPI, with the two newer libraries too.
func everyMPI(t *testing.T, test func(*testing.T, mpitest.MPI)) {
	eachMPI(t, test)
	for _, name := range []string{"mpich", "openmpi"} {
		t.Run(name+"5", func(t *testing.T) {
			t.Parallel()
			test(t, mpitest.Newer(t, name))
		})
	}
}

type recording struct {
	*record.Result
	data   []byte
	trace  *traces.Trace
	report *check.Report
	output string
	errors string
}

func run(t testing.TB, mpi mpitest.MPI, job record.Job) *recording {
	t.Helper()
	var trace, output, errors bytes.Buffer
	job.Env = slices.Concat(mpitest.Env(), mpi.Env, job.Env)
	job.TempDir, job.Stdout, job.Stderr = t.TempDir(), &output, &errors
	if job.MPICC == "" {
		job.MPICC = strict(mpi)
	}
	if job.Timeout == 0 {
		job.Timeout = 2 * time.Minute
	}
	result, err := job.Run(context.Background(), &trace)
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", job.Command, err, &output, &errors)
	}
	r := &recording{Result: result, data: trace.Bytes(), output: output.String(), errors: errors.String()}
	r.trace, r.report = judge(t, r.data)
	return r
}

func judge(t testing.TB, data []byte) (*traces.Trace, *check.Report) {
	t.Helper()
	trace, err := traces.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	report, err := check.Trace(trace)
	if err != nil {
		t.Fatal(err)
	}
	return trace, report
}

func (r *recording) wantSuccess(t testing.TB) {
	t.Helper()
	if r.Stop.Reason != traces.Exited || r.Stop.Status != 0 {
		t.Fatalf("the job ended with %+v\n%s%s\n%+v", r.Stop, r.output, r.errors, r.report.Stopped)
	}
}

// wantKinds compares the kinds of all findings, each taken once.
func (r *recording) wantKinds(t testing.TB, want ...check.Kind) {
	t.Helper()
	var kinds []check.Kind
	for _, f := range r.report.Findings {
		kinds = append(kinds, f.Kind)
	}
	if !slices.Equal(slices.Compact(kinds), want) {
		t.Errorf("want findings %v, got %+v\n%s", want, r.report.Findings, r.errors)
	}
}

func (r *recording) wantReplay(t testing.TB) {
	t.Helper()
	result, err := sim.Run(r.trace, sim.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if result.Outcome != "completed" || result.Incomplete != "" && r.report.Complete {
		t.Errorf("the replay ended as %+v", result)
	}
}

// events visits a rank's events.
func events(trace *traces.Trace, rank traces.WorldRank) func(func(*traces.Event) bool) {
	return func(yield func(*traces.Event) bool) {
		cursor := trace.Cursor(rank)
		for e := cursor.Next(); e != nil && yield(e); e = cursor.Next() {
		}
	}
}

// lineWith returns "file:line" of the line of a source that holds a mark.
func lineWith(t testing.TB, source, mark string) string {
	t.Helper()
	text, err := os.ReadFile(source)
	before, _, found := strings.Cut(string(text), mark)
	if err != nil || !found {
		t.Fatalf("%s has no %q: %v", source, mark, err)
	}
	return fmt.Sprintf("%s:%d", filepath.Base(source), 1+strings.Count(before, "\n"))
}

// start runs a job in the background. Its trace is whole once done is closed.
func start(t *testing.T, job record.Job) (stop func(), done <-chan struct{}, trace *bytes.Buffer) {
	ctx, stop := context.WithCancel(context.Background())
	ended, trace := make(chan struct{}), new(bytes.Buffer)
	go func() {
		defer close(ended)
		if _, err := job.Run(ctx, trace); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		stop()
		<-ended
	})
	return stop, ended, trace
}
