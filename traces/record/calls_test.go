package record_test

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

const tour = "testdata/tour.c"

func tourJob(t *testing.T, mpi mpitest.MPI) record.Job {
	return record.Job{Command: mpi.Launch(2, compile(t, mpi.CC, tour), filepath.Join(t.TempDir(), "file"))}
}

func TestEveryCallIsRecordedAndLegal(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		job := tourJob(t, mpi)
		job.Payload, job.Dir = traces.PayloadFull, t.TempDir()
		r := run(t, mpi, job)
		r.wantSuccess(t)
		r.wantKinds(t)
		r.wantReplay(t)

		var order []traces.Call
		var misses, payloads int64
		wantDigest := func(e *traces.Event, p traces.Payload) {
			if payloads++; !p.HasDigest || p.Digest != traces.Digest(p.Data) {
				t.Errorf("%s at %s: digest %x (%t) of %d bytes", e.Call, r.trace.Sites[e.Site], p.Digest, p.HasDigest, len(p.Data))
			}
		}
		for e := range events(r.trace, 0) {
			order, misses = append(order, e.Call), misses+e.Misses
			if e.Call.Sends() && !e.Call.Persistent() && e.Send.Peer >= 0 {
				wantDigest(e, e.Send.Payload)
			}
			if e.Call == traces.Sendrecv {
				wantDigest(e, e.Results[0].Payload)
				if e.Comm == traces.Self && !bytes.Equal(e.Send.Payload.Data, e.Results[0].Payload.Data) {
					t.Errorf("the recorder walks %s or %s otherwise than the library", r.trace.Types[e.Send.Type].Expr, r.trace.Types[e.Recv.Type].Expr)
				}
			}
			for _, p := range e.Started {
				if p.HasDigest && !e.Call.Collective() {
					wantDigest(e, p)
				}
			}
		}
		elsewhere := []traces.Call{traces.Abort, traces.Compute, traces.Waitany, traces.IntercommCreateFromGroups}
		if mpi.Name == "openmpi" {
			elsewhere = append(elsewhere, traces.Isendrecv, traces.IsendrecvReplace, traces.CommIdupWithInfo, traces.CommCreateFromGroup)
		}
		for call := traces.Init; call <= traces.IneighborAllgather; call++ { // surface.c has later ones
			if !call.OneSided() && !slices.Contains(order, call) && !slices.Contains(elsewhere, call) {
				t.Errorf("%s is not in the trace", call)
			}
		}
		if misses < 200000 || len(order) > 1000 || payloads < 100 {
			t.Errorf("%d failed polls and %d payloads in %d events", misses, payloads, len(order))
		}
		if end := order[len(order)-3:]; !slices.Equal(end, []traces.Call{traces.Sendrecv, traces.CommFree, traces.Finalize}) {
			t.Errorf("a callback's calls do not come before MPI_Finalize: %v", end)
		}
		if len(r.report.Unmodelled) > 0 {
			t.Errorf("unmodelled: %v", r.report.Unmodelled)
		}
		if p := r.trace.Processes[1]; p.PID == 0 || p.Host == "" || p.OwnThreads || p.Incomplete || r.trace.TagUB < 32767 || r.trace.Library == "" {
			t.Errorf("header: %+v", r.trace.Header)
		}
		damageFolder(t, job.Dir)
	})
}

// damageFolder wants a trace or an error from any file, and a cut one to stay free of findings.
func damageFolder(t *testing.T, dir string) {
	path, random := filepath.Join(dir, "rank-1"), rand.New(rand.NewPCG(3, 4))
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i := range 100 {
		data, cut := slices.Clone(whole), i%2 == 0
		if at := 4096 + random.IntN(len(data)-4096); cut {
			data = data[:at]
		} else {
			data[at], data[4096+at%2000] = byte(random.Int()), byte(random.Int())
		}
		if err := os.WriteFile(path, data, 0o666); err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		if err := record.Merge(dir, &out); cut {
			if _, report := judge(t, out.Bytes()); err != nil || report.Verdict != check.Unfinished {
				t.Fatalf("cut at %d: %v, %+v", len(data), err, report.Findings)
			}
		}
	}
}

func TestUnreadableBuffersAndBadArguments(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		r := run(t, mpi, record.Job{Command: mpi.Launch(2, compile(t, mpi.CC, tour), "unreadable")})
		r.wantSuccess(t)
		var classes []traces.ErrorClass
		for e := range events(r.trace, 0) {
			if e.Call == traces.Send {
				classes = append(classes, e.Error)
			}
			if e.Send.Payload.HasDigest && e.Comm == traces.World {
				t.Errorf("a digest at %s", r.trace.Sites[e.Site])
			}
		}
		if want := []traces.ErrorClass{traces.ErrRank, traces.ErrRank, traces.ErrRank, traces.ErrCount, traces.ErrType, traces.ErrComm}; !slices.Equal(classes, want) {
			t.Errorf("errors %v, want %v", classes, want)
		}
	})
}

func TestThreads(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		r := run(t, mpi, record.Job{Command: mpi.Launch(2, compile(t, mpi.CC, tour), "threads")})
		r.wantSuccess(t)
		r.wantKinds(t)
		sends := map[int32]int{}
		for e := range events(r.trace, 0) {
			if e.Call == traces.Isend {
				sends[e.Thread]++
			}
		}
		if p := r.trace.Processes[0]; !p.ThreadMultiple || !p.OwnThreads || sends[1] != 100 || sends[2] != 100 || sends[3] != 100 {
			t.Errorf("process %+v, sends by thread %v", p, sends)
		}
	})
}

func TestRecorderIsCleanUnderSanitizers(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "mpich")
	const sanitize = "-fsanitize=address,undefined"
	var job record.Job
	job.MPICC, job.Env = mpi.CC+unoptimized+" -fno-sanitize-recover=all "+sanitize, []string{"ASAN_OPTIONS=detect_leaks=0"}
	// Only the ranks are built for the sanitizers' runtime, so the launcher must not load it.
	job.Command = []string{"sh", "-c", `p=$LD_PRELOAD; unset LD_PRELOAD; exec "$0" -genv LD_PRELOAD "$p" "$@"`, mpi.Run, "-np", "2"}
	job.Command = append(job.Command, compile(t, mpi.CC, tour, sanitize), filepath.Join(t.TempDir(), "file"))
	run(t, mpi, job).wantSuccess(t)
}

func TestLanguages(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		for _, c := range [][3]string{
			{mpi.CXX, "ring.cc", "-O0"}, {mpi.Fortran, "ring.F90", "-DHEADER"}, {mpi.Fortran, "ring.F90", "-DMODULE"}, {mpi.Fortran, "ring.F90", "-DF08"},
		} {
			t.Run(c[1]+c[2], func(t *testing.T) {
				source := "testdata/" + c[1]
				r := run(t, mpi, record.Job{Command: mpi.Launch(2, compile(t, c[0], source, c[2]))})
				r.wantSuccess(t)
				r.wantKinds(t)
				var lines []string
				for e := range events(r.trace, 1) {
					if e.Call == traces.Isend && e.Send.Payload.HasDigest {
						lines = append(lines, r.trace.Sites[e.Site].String())
					}
				}
				first, second := lineWith(t, source, "first send"), lineWith(t, source, "second send")
				if !slices.Equal(lines, []string{first, first, first, second}) || r.report.Bytes != 128 {
					t.Errorf("%d bytes, sent at %v", r.report.Bytes, lines)
				}
			})
		}
	})
}

func TestLinkedRecorder(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		flags, err := record.LinkFlags(context.Background(), strict(mpi)+unoptimized, nil)
		if err != nil {
			t.Fatal(err)
		}
		program := filepath.Join(t.TempDir(), "program")
		if out, err := exec.Command(mpi.CC, append([]string{"-g", "-o", program, findings}, flags...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		for _, prefix := range [][]string{nil, {"env", "-u", "LD_PRELOAD"}} {
			run(t, mpi, record.Job{Command: mpi.Launch(2, append(prefix, program, "unsafe-send", "wrong")...)}).wantKinds(t, check.UnsafeSend)
		}
	})
}

func TestFullDiskEndsOnlyTheRecording(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "openmpi")
	program := compile(t, mpi.CC, "testdata/pingpong.c")
	r := run(t, mpi, record.Job{Command: mpi.Launch(2, "sh", "-c", "ulimit -f 12000; exec "+program+" 30")}) // 6 MB: room for the library's own files
	r.wantSuccess(t)
	r.wantKinds(t)
	if !r.trace.Processes[0].Incomplete || r.trace.Len(0) < 1000 {
		t.Errorf("%d events of %+v", r.trace.Len(0), r.trace.Processes[0])
	}
}

func TestNothingRecordedSaysWhy(t *testing.T) {
	t.Parallel()
	mpich, openMPI := mpitest.Library(t, "mpich"), mpitest.Library(t, "openmpi")
	for want, job := range map[string]record.Job{
		"no process called MPI_Init": {Command: []string{"true"}, MPICC: strict(mpich)},
		"ended with status 1":        {Command: []string{"false"}, MPICC: strict(mpich)},
		"cannot start the job":       {Command: []string{"./no-such-launcher"}, MPICC: strict(mpich)},
		"was not found":              {Command: []string{"true"}, MPICC: "./no-such-mpicc"},
		"uses Open MPI":              {Command: openMPI.Launch(1, compile(t, openMPI.CC, findings), "traffic"), MPICC: strict(mpich)},
		"does not use Open MPI":      {Command: mpich.Launch(1, compile(t, mpich.CC, findings), "traffic"), MPICC: strict(openMPI)},
	} {
		job.Env, job.TempDir = mpitest.Env(), t.TempDir()
		if _, err := job.Run(context.Background(), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
