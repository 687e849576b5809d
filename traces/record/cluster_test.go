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
	"syscall"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

const marathon = "testdata/marathon.c"

// readFolder judges a job's folder. It returns nil until a rank has written to it.
func readFolder(t *testing.T, dir string) (*traces.Trace, *check.Report) {
	t.Helper()
	var merged bytes.Buffer
	if err := record.Merge(dir, &merged); err != nil {
		if files, _ := filepath.Glob(dir + "/rank-*"); len(files) > 0 && merged.Len() > 0 {
			t.Fatal(err)
		}
		return nil, nil
	}
	return judge(t, merged.Bytes())
}

func TestAWindowOfALegalRunIsClean(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		program := compile(t, mpi.CC, marathon)
		for _, steps := range []string{"292", "389", "486"} {
			r := run(t, mpi, record.Job{Command: mpi.Launch(2, program, steps), Keep: 64 << 10})
			r.wantSuccess(t)
			r.wantKinds(t)
			if !slices.Equal(r.trace.Lacks, []traces.Gap{traces.LacksBeginning}) {
				t.Errorf("%s steps: the trace lacks %v", steps, r.trace.Lacks)
			}
		}
	})
}

func TestAHealthyJobReadAtAnyMomentRaisesNothing(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		for _, job := range []record.Job{{Keep: 64 << 10}, {Keep: 64 << 10, Local: t.TempDir(), CopyEvery: time.Millisecond}} {
			job.Command, job.Dir = mpi.Launch(2, compile(t, mpi.CC, marathon), "2000000000"), t.TempDir()
			job.MPICC, job.Env = strict(mpi), mpitest.Env()
			stop, done, _ := start(t, job)
			for reads, deadline := 0, time.Now().Add(time.Minute); reads < 60; time.Sleep(7 * time.Millisecond) {
				if _, report := readFolder(t, job.Dir); report != nil && report.Calls > 100 {
					if reads++; len(report.Findings) > 0 {
						t.Fatalf("%+v", report.Findings)
					}
				} else if time.Now().After(deadline) {
					t.Fatal("the job was never seen running")
				}
			}
			stop()
			<-done
		}
	})
}

// launchBuilt starts a job with only the environment that Build gives.
func launchBuilt(t *testing.T, job record.Job, command []string) (*exec.Cmd, *bytes.Buffer) {
	t.Helper()
	settings, err := job.Build(context.Background(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	cmd, output := exec.Command(command[0], command[1:]...), new(bytes.Buffer)
	cmd.Env, cmd.Stderr = append(mpitest.Env(), settings...), output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	return cmd, output
}

func TestALateDeadlockIsFoundLiveAndAfterAKill(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		for _, local := range []string{"", t.TempDir()} {
			job := record.Job{MPICC: strict(mpi), Dir: filepath.Join(t.TempDir(), "job"), Keep: 64 << 10, Local: local, CopyEvery: 100 * time.Millisecond}
			cmd, _ := launchBuilt(t, job, mpi.Launch(2, compile(t, mpi.CC, marathon), "300", "hang"))
			diagnosed := func() *traces.Trace {
				trace, report := readFolder(t, job.Dir)
				if report == nil || len(report.Findings) != 1 || len(report.Stopped) != 1 || len(report.Stopped[0].Stack) == 0 {
					return nil
				}
				f, want := report.Findings[0], []string{lineWith(t, marathon, "the cycle") + " (main)"}
				if f.Kind != check.Deadlock || f.Events[0].Source != lineWith(t, marathon, "the wrapper") || !slices.Equal(report.Stopped[0].Stack, want) {
					t.Fatalf("got %+v at %+v", f, report.Stopped)
				}
				return trace
			}
			trace := diagnosed()
			for deadline := time.Now().Add(time.Minute); trace == nil; trace = diagnosed() {
				if time.Sleep(100 * time.Millisecond); time.Now().After(deadline) {
					t.Fatal("the deadlock was not found while the job hung")
				}
			}
			for rank, p := range trace.Processes {
				_ = syscall.Kill(p.PID, syscall.SIGKILL) // the launcher may have been quicker
				if info, err := os.Stat(fmt.Sprint(job.Dir, "/rank-", rank)); err != nil || info.Size() > job.Keep {
					t.Errorf("rank %d's file: %v, %v", rank, info, err)
				}
			}
			if _ = cmd.Wait(); diagnosed() == nil {
				t.Error("the deadlock was not found after the kill")
			}
		}
	})
}

func TestAStallWithoutACycleShowsTheOddRank(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		stalls := 0
		r := run(t, mpi, record.Job{
			Command: mpi.Launch(3, compile(t, mpi.CC, marathon), "3", "stray"), Still: 3 * time.Second,
			OnStall: func(string) bool { stalls++; return true },
		})
		r.wantKinds(t, check.Stall)
		odd := r.report.Stopped[0]
		if stalls != 1 || !slices.Equal(odd.Ranks, []traces.WorldRank{2}) || odd.State != "after" || odd.PID == 0 || odd.Host == "" {
			t.Errorf("%d stalls, with the ranks at %+v", stalls, r.report.Stopped)
		}
	})
}

func TestABuiltRecorderNamesTheWrongMPI(t *testing.T) {
	t.Parallel()
	mpich, open := mpitest.Library(t, "mpich"), mpitest.Library(t, "openmpi")
	cmd, output := launchBuilt(t, record.Job{MPICC: strict(open)}, mpich.Launch(2, compile(t, mpich.CC, marathon), "3"))
	if err := cmd.Wait(); err == nil || !strings.Contains(output.String(), "does not use Open MPI") {
		t.Errorf("the job ended with %v, and said %q", err, output)
	}
}

func TestOnlyTuningVariablesAreKept(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "mpich")
	r := run(t, mpi, record.Job{Command: mpi.Launch(1, compile(t, mpi.CC, marathon), "1"), Env: []string{"UCX_RNDV_THRESH=4096", "DB_PASSWORD=swordfish"}})
	if !slices.Contains(r.trace.Tuning, "UCX_RNDV_THRESH=4096") || strings.Contains(fmt.Sprint(r.trace.Header), "swordfish") {
		t.Errorf("the header is %+v", r.trace.Header)
	}
}

func TestLinesAreResolvedLaterByBuildID(t *testing.T) {
	t.Parallel()
	mpi, stripped, elsewhere := mpitest.Library(t, "mpich"), filepath.Join(t.TempDir(), "app"), t.TempDir()
	program := compile(t, mpi.CC, marathon)
	for _, args := range [][]string{{"--strip-all", program, stripped}, {"--only-keep-debug", program, elsewhere + "/other-name"}} {
		if out, err := exec.Command("objcopy", args...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	sites := run(t, mpi, record.Job{Command: mpi.Launch(1, stripped, "1")}).trace.Sites
	resolved := func() bool {
		return slices.ContainsFunc(sites, func(s traces.Site) bool { return s.String() == lineWith(t, marathon, "MPI_Startall") })
	}
	if resolved() {
		t.Fatal("a stripped program has lines")
	}
	if err := record.Resolve(sites, elsewhere); err != nil || !resolved() {
		t.Errorf("%v: %+v", err, sites)
	}
}
