package record_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

const findings = "testdata/findings.c"

func TestWrongProgramsAndTheirLegalTwins(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		program := compile(t, mpi.CC, findings)
		for _, kind := range []check.Kind{
			check.CollectiveMismatch, check.TypeMismatch, check.Truncation, check.BufferModified, check.BufferOverlap, check.RequestLeak,
			check.UnmatchedSend, check.ReadySend, check.InvalidArgument, check.UnsafeSend, check.HandleLeak, check.Deadlock,
		} {
			t.Run(string(kind), func(t *testing.T) {
				wrong := record.Job{Command: mpi.Launch(2, program, string(kind), "wrong")}
				if kind == check.Deadlock {
					wrong.Still = time.Second
				}
				run(t, mpi, wrong).wantKinds(t, kind)
				legal := run(t, mpi, record.Job{Command: mpi.Launch(2, program, string(kind), "legal")})
				legal.wantSuccess(t)
				legal.wantKinds(t)
			})
		}
	})
}

func TestFaultyLibraryIsBlamed(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		program := compile(t, mpi.CC, findings)
		for _, names := range []string{"-UPROFILED", "-DPROFILED"} {
			layer := compile(t, mpi.CC, "testdata/faulty.c", "-shared", "-fPIC", names)
			for _, kind := range []check.Kind{"none", check.Overtaking, check.Payload, check.Status, check.EarlyCompletion, check.Datatype, check.LostMessage} {
				t.Run(string(kind)+names, func(t *testing.T) {
					job := record.Job{Command: mpi.Launch(2, program, "traffic"), Env: []string{"LD_PRELOAD=" + layer, "FAULT=" + string(kind)}}
					want := []check.Kind{kind}
					switch kind {
					case "none":
						want = nil
					case check.EarlyCompletion:
						job.Command = append(job.Command, "wrong")
					case check.LostMessage:
						job.Still = 2500 * time.Millisecond
					}
					run(t, mpi, job).wantKinds(t, want...)
				})
			}
		}
	})
}

func wantGone(t *testing.T, trace *traces.Trace) {
	t.Helper()
	for rank, p := range trace.Processes {
		if maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.PID)); len(maps) > 0 {
			t.Errorf("rank %d is still running, as process %d", rank, p.PID)
		}
	}
}

func TestLastCallsOutliveTheJob(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		program := compile(t, mpi.CC, findings, "-O1")
		for _, c := range []struct {
			name, which, variant string
			marks                [2]string
			pending              [2]bool
		}{
			{"hang", "deadlock", "wrong", [2]string{"hangs here", "hangs here"}, [2]bool{true, true}},
			{"abort", "die", "legal", [2]string{"aborts", "survivor"}, [2]bool{true, true}},
			{"sigkill", "die", "wrong", [2]string{"last words", "survivor"}, [2]bool{false, true}},
		} {
			t.Run(c.name, func(t *testing.T) {
				job := record.Job{Command: mpi.Launch(2, program, c.which, c.variant)}
				if c.name == "hang" { // behind a shell, which passes no signal on
					job.Command, job.Still = append([]string{"sh", "-c", `"$@"; true`, "sh"}, job.Command...), time.Second
				}
				r := run(t, mpi, job)
				for rank := range traces.WorldRank(2) {
					var last traces.Event
					for e := range events(r.trace, rank) {
						last = *e
					}
					if got, want := r.trace.Sites[last.Site].String(), lineWith(t, findings, c.marks[rank]); got != want || last.Pending != c.pending[rank] {
						t.Errorf("rank %d ends at %s (pending %t), want %s", rank, got, last.Pending, want)
					}
				}
				if r.Stop.Status == 0 || (c.name == "abort" && r.Stop.Status != 7) || (c.name == "hang") != (r.Stop.Reason == traces.TimedOut) {
					t.Errorf("the job ended with %+v", r.Stop)
				}
				wantGone(t, r.trace)
			})
		}
	})
}

func TestHealthyJobsStoppedOrCutRaiseNothing(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		random := rand.New(rand.NewPCG(1, 2))
		wantClean := func(what string, data []byte) *traces.Trace {
			trace, report := judge(t, data)
			if len(report.Findings) > 0 {
				t.Errorf("%s: %+v", what, report.Findings)
			}
			return trace
		}
		for range 3 {
			dir := t.TempDir()
			job := record.Job{Command: mpi.Launch(2, compile(t, mpi.CC, findings), "endless"), Dir: dir, MPICC: strict(mpi), Env: mpitest.Env()}
			stop, done, whole := start(t, job)
			for looks := 0; looks < 5; time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond) {
				var live bytes.Buffer
				select {
				case <-done:
					t.Fatal("the job ended")
				default:
				}
				if record.Merge(dir, &live) != nil {
					continue
				}
				if trace := wantClean("while it ran", live.Bytes()); !trace.Live {
					t.Error("a running job's folder is not marked live")
				} else if trace.Len(0) > 1000 {
					looks++
				}
			}
			stop()
			<-done
			trace := wantClean("stopped", whole.Bytes())
			if trace.Live || trace.Stop.Reason != traces.Interrupted {
				t.Errorf("live %t, stop %+v", trace.Live, trace.Stop)
			}
			wantGone(t, trace)
			for range 20 {
				cut := 2000 + random.IntN(min(whole.Len(), 200<<10)-2000)
				wantClean(fmt.Sprintf("cut at %d", cut), whole.Bytes()[:cut])
			}
		}
	})
}
