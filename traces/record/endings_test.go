package record_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

const endings = "testdata/endings.c"

func endingsProgram(t *testing.T, mpi mpitest.MPI) string {
	return compile(t, mpi.CC, endings, "-Wall", "-Wextra", "-Werror")
}

// wantNeverClean cuts a trace at some bytes, and holds every answer to that.
func wantNeverClean(t *testing.T, data []byte, mayErr bool) {
	t.Helper()
	random := rand.New(rand.NewPCG(3, uint64(len(data))))
	for i := range 12 {
		cut := len(data) - 1 - random.IntN(min(len(data), 16<<i))
		trace, err := traces.Parse(data[:cut])
		if err != nil {
			continue // within the header
		}
		report, err := ref.Check(trace, ref.CheckRequest{})
		if err != nil || report.Verdict == check.Clean || report.Complete || (!mayErr && report.Verdict != check.Unfinished) {
			t.Errorf("cut at %d of %d: %v, %+v", cut, len(data), err, report)
		}
	}
}

func TestTheRankThatEndsTheJobIsBlamed(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		for _, c := range []struct {
			way  string
			kind check.Kind
			says []string
		}{
			{"segv", check.Aborted, []string{"rank 1 dies of SIGSEGV in its own code", "in end_badly", "(main)"}},
			{"trap", check.Aborted, []string{"rank 1 dies of SIG"}},
			{"assert", check.Aborted, []string{"SIGABRT in its own code"}},
			{"overflow", check.Aborted, []string{"SIGSEGV", "descend"}},
			{"abort", check.Aborted, []string{"rank 1 calls MPI_Abort with code 7"}},
			{"handler", check.Aborted, []string{"MPI_Abort with code 1"}},
			{"interrupts", check.Aborted, []string{"MPI_Abort with code 11"}},
			{"query", check.Aborted, []string{"MPI_Comm_size(comm=MPI_COMM_NULL, size=0x", "nvalid communicator"}},
			{"wild", check.Aborted, []string{"SIGSEGV in MPI_Comm_get_name", "(comm=MPI_COMM_WORLD, comm_name=0x8,"}},
			{"again", check.Aborted, []string{"in MPI_Init"}},
			{"afterwards", check.Aborted, []string{"SIGSEGV"}},
			{"constructor", check.InvalidArgument, []string{"MPI_Type_contiguous(count=-3, oldtype=MPI_INT,", "nvalid count"}},
			{"exit", check.Lifecycle, []string{"rank 1 exits without MPI_Finalize"}},
			{"_exit", check.Lifecycle, []string{"with status 3"}},
			{"early", check.Lifecycle, []string{"is called before MPI_Init"}},
			{"late", check.Lifecycle, []string{"MPI_Barrier is called after MPI_Finalize"}},
		} {
			t.Run(c.way, func(t *testing.T) {
				r := run(t, mpi, record.Job{Command: mpi.Launch(2, endingsProgram(t, mpi), c.way), Still: 5 * time.Second})
				if r.wantKinds(t, c.kind); len(r.report.Findings) != 1 {
					t.FailNow()
				}
				f := r.report.Findings[0]
				if f.Severity != check.Error || r.report.Complete || (c.way != "early" && !slices.Equal(f.Ranks, []traces.WorldRank{1})) {
					t.Errorf("complete %t, %+v", r.report.Complete, f)
				}
				mark := map[string]string{"overflow": "", "handler": "/* handler"}
				if line, special := mark[c.way]; !special || line != "" {
					if !special {
						line = "/* own " + c.way + " "
					}
					if want := lineWith(t, endings, line); f.Events[0].Source != want {
						t.Errorf("want it at %s: %+v", want, f)
					}
				}
				for _, text := range c.says {
					if !strings.Contains(fmt.Sprint(f), text) {
						t.Errorf("want %q in %+v", text, f)
					}
				}
				wantNeverClean(t, r.data, true)
			})
		}
	})
}

func TestLegalWaysToEndAreClean(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		for _, way := range []string{"plainly", "asks", "atexit", "jumps", "unguards", "forks", "sleeps", "fails"} {
			t.Run(way, func(t *testing.T) {
				r := run(t, mpi, record.Job{Command: mpi.Launch(2, endingsProgram(t, mpi), way)})
				if r.report.Verdict != check.Clean || !r.report.Complete || (r.Stop.Status != 0) != (way == "fails") || strings.Contains(r.output, "cut short") {
					t.Errorf("%+v, %+v\n%s%s", r.Stop, r.report, r.output, r.errors)
				}
				wantNeverClean(t, r.data, false)
			})
		}
	})
}

func TestACallThatInterruptsTheRecorderEndsOnlyTheRecording(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		r := run(t, mpi, record.Job{Command: mpi.Launch(2, endingsProgram(t, mpi), "intrudes"), Still: 5 * time.Second})
		if r.wantKinds(t); r.Stop.Reason != traces.Exited || r.Stop.Status != 0 || r.report.Complete {
			t.Errorf("%+v, %+v\n%s", r.Stop, r.report, r.errors)
		}
	})
}

func TestAStallInCallsKnownOnlyByName(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		r := run(t, mpi, record.Job{Command: mpi.Launch(2, endingsProgram(t, mpi), "polls"), Still: 1200 * time.Millisecond})
		if r.wantKinds(t, check.Stall); len(r.report.Findings) != 1 {
			t.FailNow()
		}
		if f := r.report.Findings[0]; !strings.Contains(f.Message, "rank 1 polling MPI_Win_test") || f.Events[0].Source != lineWith(t, endings, "polls for ever") {
			t.Errorf("%+v", f)
		}
		if r.trace.Len(1) > 100 {
			t.Errorf("the polls are %d events", r.trace.Len(1))
		}
	})
}

// runningRanks waits until a job has made some calls, and returns its ranks' processes.
func runningRanks(t *testing.T, dir string) []traces.Process {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if trace, _ := readFolder(t, dir); trace != nil && trace.Len(0) > 20 && trace.Len(1) > 20 {
			return trace.Processes
		}
	}
	t.Fatal("the job was never seen running")
	return nil
}

func TestAHealthyJobStoppedFromOutsideGetsNoError(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		type stop struct {
			way, target string
			signal      syscall.Signal
		}
		stops := []stop{{"endless", "timeout", 0}, {"endless-exits", "context", 0}, {"endless-exits", "rank", syscall.SIGTERM}, {"endless-aborts", "rank", syscall.SIGTERM}}
		stops = append(stops, stop{"endless-finalizes", "context", 0}, stop{"endless-digests", "rank", syscall.SIGSEGV})
		for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGABRT, syscall.SIGUSR2} {
			stops = append(stops, stop{"endless", "rank", signal})
		}
		for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGHUP} {
			stops = append(stops, stop{"endless", "launcher", signal})
		}
		random := rand.New(rand.NewPCG(5, 6))
		for _, s := range stops {
			t.Run(fmt.Sprint(s.way, " ", s.target, " ", int(s.signal)), func(t *testing.T) {
				job := record.Job{Command: mpi.Launch(2, endingsProgram(t, mpi), s.way), Dir: t.TempDir(), MPICC: strict(mpi), Env: mpitest.Env(), Timeout: time.Minute}
				pidFile := job.Dir + "/launcher"
				job.Command = append([]string{"sh", "-c", `echo $$ >"$0"; exec "$@"`, pidFile}, job.Command...)
				if s.target == "timeout" {
					job.Timeout = 3 * time.Second
				}
				cancel, done, data := start(t, job)
				victim := runningRanks(t, job.Dir)[random.IntN(2)].PID
				time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
				if text, _ := os.ReadFile(pidFile); s.target == "launcher" {
					_, _ = fmt.Sscan(string(text), &victim)
				}
				if s.target == "context" {
					cancel()
				} else if s.signal != 0 && syscall.Kill(victim, s.signal) != nil {
					t.Fatal("the process is gone")
				}
				<-done
				trace, report := judge(t, data.Bytes())
				if s.target == "rank" && trace.Stop.Reason == traces.TimedOut {
					t.Error("the signal was lost")
				}
				// On a busy machine a healthy job may stand still for a second.
				stalled := len(report.Findings) == 1 && report.Findings[0].Kind == check.Stall
				if (report.Verdict != check.Unfinished && !stalled) || report.Complete {
					t.Errorf("%+v\n%+v", trace.Stop, report)
				}
				wantNeverClean(t, data.Bytes(), false)
			})
		}
	})
}

func TestEveryProgramOfALaunchIsRecorded(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		program := endingsProgram(t, mpi)
		r := run(t, mpi, record.Job{Command: append(mpi.Launch(1, program, "plainly"), ":", "-np", "1", program, "plainly")})
		if r.report.Verdict != check.Clean || !r.report.Complete || r.trace.Len(1) == 0 {
			t.Errorf("%+v", r.report)
		}
		twice := append([]string{"sh", "-c", `"$@" && "$@"`, "sh"}, mpi.Launch(2, program, "plainly")...)
		if r = run(t, mpi, record.Job{Command: twice}); r.report.Complete || len(r.report.Findings) > 0 {
			t.Errorf("the second job of a command is not recorded, and yet: %+v", r.report)
		}
	})
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAFailedMergeKeepsTheRanksFiles(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "mpich")
	job := record.Job{Command: mpi.Launch(2, endingsProgram(t, mpi), "plainly"), TempDir: t.TempDir(), MPICC: strict(mpi), Env: mpitest.Env()}
	_, err := job.Run(context.Background(), fullDisk{})
	_, kept, _ := strings.Cut(fmt.Sprint(err), "kept in ")
	var merged bytes.Buffer
	if !errors.Is(err, syscall.ENOSPC) || record.Merge(kept, &merged) != nil {
		t.Fatal(err)
	}
	if _, report := judge(t, merged.Bytes()); report.Verdict != check.Clean || report.Messages != 10 {
		t.Errorf("%+v", report)
	}
}
