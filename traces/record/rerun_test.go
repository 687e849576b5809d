package record_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

const choices = "testdata/choices.c"

func (r *recording) wantFollowed(t *testing.T) {
	t.Helper()
	if len(r.Departures) > 0 {
		t.Errorf("left the trace: %+v", r.Departures)
	}
}

func TestHeadToHeadHangsWithoutBuffering(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		command := mpi.Launch(2, compile(t, mpi.CC, "../examples/head-to-head.c"))
		first := run(t, mpi, record.Job{Command: command})
		first.wantSuccess(t)
		first.wantKinds(t, check.UnsafeSend)
		again := run(t, mpi, record.Job{Command: command, Follow: first.trace, NoBuffering: true, Still: time.Second})
		again.wantKinds(t, check.Deadlock)
		again.wantFollowed(t)
	})
}

func TestSumInArrivalOrderRepeats(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		program := compile(t, mpi.CC, choices)
		first := run(t, mpi, record.Job{Command: mpi.Launch(3, program, "sum", "1")})
		other := run(t, mpi, record.Job{Command: mpi.Launch(3, program, "sum", "2")})
		if !strings.Contains(first.output, "0x0p+0") || !strings.Contains(other.output, "0x1p+0") {
			t.Fatalf("the order of arrival does not show:\n%s\n%s", first.output, other.output)
		}
		again := run(t, mpi, record.Job{Command: mpi.Launch(3, program, "sum", "2"), Follow: first.trace})
		again.wantSuccess(t)
		again.wantFollowed(t)
		if again.output != first.output {
			t.Errorf("recorded:\n%s\nrerun:\n%s", first.output, again.output)
		}
	})
}

func TestEveryCallCanBeFollowedUnbuffered(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		job := tourJob(t, mpi)
		job.Follow = run(t, mpi, job).trace
		run(t, mpi, job).wantFollowed(t)
		job.NoBuffering = true
		again := run(t, mpi, job)
		again.wantSuccess(t)
		again.wantKinds(t)
	})
}

// withSources returns a trace in which rank 0's receives took these sources, and its later calls never came.
func withSources(t *testing.T, trace *traces.Trace, sources ...traces.CommRank) *traces.Trace {
	var out bytes.Buffer
	w := traces.NewWriter(&out, traces.Header{Ranks: trace.Ranks, Kind: traces.Simulation})
	w.CopyTables(&trace.Tables)
	for rank := range traces.WorldRank(trace.Ranks) {
		for e := range events(trace, rank) {
			changed := *e
			if changed.Outcomes = nil; rank == 0 && len(e.Results) > 0 {
				changed.Results, changed.Pending = nil, len(sources) == 0
				if !changed.Pending {
					changed.Results, sources = []traces.Result{{HasStatus: true, Source: sources[0], Bytes: 4}}, sources[1:]
				}
			}
			if w.Write(rank, &changed); changed.Pending {
				break
			}
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	witness, _ := judge(t, out.Bytes())
	return witness
}

func TestWitnessMakesTheLuckyProgramHang(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		command := mpi.Launch(3, compile(t, mpi.CC, choices), "lucky", "2")
		first := run(t, mpi, record.Job{Command: command, Still: 2 * time.Second})
		again := run(t, mpi, record.Job{Command: command, Follow: withSources(t, first.trace, 2), Still: time.Second})
		again.wantFollowed(t)
		if f := again.report.Findings; again.Stop.Reason != traces.TimedOut || len(f) == 0 || f[0].Kind != check.Deadlock {
			t.Errorf("ended with %+v and %+v", again.Stop, f)
		}
	})
}

func TestPinNeverMakesAHang(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		for _, name := range []string{"relay", "relay-nonblocking"} {
			command := mpi.Launch(3, compile(t, mpi.CC, choices), name, "0")
			buffered := withSources(t, run(t, mpi, record.Job{Command: command}).trace, 2, 1)
			again := run(t, mpi, record.Job{Command: command, Follow: buffered, NoBuffering: true, Still: time.Second})
			again.wantSuccess(t)
			again.wantKinds(t)
			if got := fmt.Sprint(again.Departures); !strings.HasPrefix(got, "[{0 1 the trace's choice could not be made") {
				t.Errorf("%s: departures %s", name, got)
			}
		}
	})
}

func TestProgramThatLeavesTheTraceRunsFree(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		program := compile(t, mpi.CC, findings)
		first := run(t, mpi, record.Job{Command: mpi.Launch(2, program, "unsafe-send", "wrong")})
		again := run(t, mpi, record.Job{Command: mpi.Launch(2, program, "deadlock", "legal"), Follow: first.trace})
		again.wantSuccess(t)
		if d := again.Departures; len(d) != 1 || d[0].Rank != 1 || d[0].Index != 1 {
			t.Errorf("departures %+v", d)
		}
	})
}
