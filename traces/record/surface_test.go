package record_test

import (
	"context"
	"debug/elf"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	table "github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces/record"
)

func TestTheRestOfMPI(t *testing.T) {
	everyMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		program := compile(t, mpi.CC, "testdata/surface.c", "-pthread", "-Wall", "-Wextra", "-Werror")
		try := func(argument string) *recording {
			return run(t, mpi, record.Job{Command: inFolder(t.TempDir(), mpi.Launch(2, program, argument))})
		}
		for _, legal := range []string{"", "threads", "session"} {
			r := try(legal)
			r.wantSuccess(t)
			r.wantKinds(t)
			r.wantReplay(t)
			if !r.report.Complete {
				t.Errorf("%q leaves out %v", legal, r.report.LeftOut)
			}
		}
		if r := try("allgather"); mpi.Name == "mpich" { // a fault of MPICH 4.0.2: see docs/faults.md
			r.wantKinds(t, check.Payload)
		} else {
			r.wantKinds(t)
		}
		for mistake, want := range map[string]check.Kind{
			"race": check.RMARace, "bounds": check.OutOfBounds, "origin": check.BufferModified, "epoch": check.Epoch,
			"file": check.FileRace, "blocks": check.BufferOverlap, "changed": check.BufferModified,
			"types": check.TypeMismatch, "level": check.ThreadSafety,
		} {
			if !strings.HasSuffix(mpi.Name, "5") { // the checker is the same for all
				try(mistake).wantKinds(t, want)
			}
		}
	})
}

func TestTheStandardABIGetsItsOwnRecorder(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Newer(t, "mpich")
	mpi.CC = strings.Replace(mpi.CC, "mpicc", "mpicc_abi", 1)
	program := compile(t, mpi.CC, "testdata/surface.c", "-pthread")
	run(t, mpi, record.Job{Command: inFolder(t.TempDir(), mpi.Launch(2, program, "race"))}).wantKinds(t, check.RMARace)
}

func TestSpawnedProcessesJoinTheTrace(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "openmpi")                                                 // Debian's MPICH cannot spawn
	mpi.Env = append(mpi.Env, "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo") // shared memory stays within a job
	program := compile(t, mpi.CC, "testdata/spawn.c", "-Wall", "-Wextra", "-Werror")
	r := run(t, mpi, record.Job{Command: mpi.Launch(2, program, "1")})
	r.wantSuccess(t)
	r.wantKinds(t)
	r.wantReplay(t)
	if !r.report.Complete || r.trace.Ranks != 5 || r.report.Messages != 3 {
		t.Errorf("%d ranks sent %d messages; left out: %v", r.trace.Ranks, r.report.Messages, r.report.LeftOut)
	}
	run(t, mpi, record.Job{Command: mpi.Launch(2, program, "2")}).wantKinds(t, check.Truncation)
}

func TestWindowsInFortran(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		for _, binding := range []string{"77", "90", "8"} {
			r := run(t, mpi, record.Job{Command: mpi.Launch(2, compile(t, mpi.Fortran, "testdata/window.F90", "-DBINDING="+binding))})
			r.wantKinds(t, check.RMARace)
			if want := lineWith(t, "testdata/window.F90", "! races"); !t.Failed() && r.report.Findings[0].Events[0].Source != want {
				t.Errorf("binding %s: the race is at %s, not %s", binding, r.report.Findings[0].Events[0].Source, want)
			}
		}
	})
}

func TestHDF5IsJudgedWhole(t *testing.T) {
	t.Parallel()
	need(t, "/usr/lib/python3/dist-packages/h5py/_debian_h5py_mpi")
	mpi := mpitest.Library(t, "openmpi")
	script, _ := filepath.Abs("testdata/slabs.py")
	r := run(t, mpi, record.Job{Command: inFolder(t.TempDir(), mpi.Launch(3, "/usr/bin/python3", script))})
	r.wantSuccess(t)
	r.wantKinds(t)
	r.wantReplay(t)
	if !r.report.Complete {
		t.Errorf("left out: %v", r.report.LeftOut)
	}
}

// These are the procedures that may communicate and are not judged, and those that the recorder does not see.
var (
	byName = regexp.MustCompile(`^(Comm_join|Buffer_iflush|Comm_iflush_buffer|Session_\w+_buffer)$`)
	unseen = regexp.MustCompile(`^(Initialized|Finalized|Get_version|Get_library_version|T_\w+|Status_\w*f08\w*|Pcontrol)$`)
	// Open MPI still exports these names that MPI 3.0 removed, and passes each on to its successor.
	removed = regexp.MustCompile(`^(Address|Errhandler_(create|get|set)|Type_(lb|ub|extent|hvector|hindexed|struct))$`)
)

func exported(t *testing.T, path, prefix string) (names []string) {
	library, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer library.Close()
	symbols, _ := library.DynamicSymbols()
	for _, s := range symbols {
		// Fortran's names are in one letter case.
		if name, is := strings.CutPrefix(s.Name, prefix); is && s.Section != elf.SHN_UNDEF && name != strings.ToUpper(name) {
			names = append(names, name)
		}
	}
	return names
}

func TestEveryExportedProcedureIsJudgedHarmlessOrNamed(t *testing.T) {
	everyMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		ldd := exec.Command("ldd", compile(t, mpi.CC, "testdata/surface.c", "-pthread", "-Wall", "-Wextra", "-Werror"))
		ldd.Env = append(mpitest.Env(), mpi.Env...)
		linked, _ := ldd.Output()
		path := regexp.MustCompile(`libmpi(?:ch)?\.so\S* => (\S+)`).FindSubmatch(linked)
		dir, job := t.TempDir(), record.Job{MPICC: strict(mpi)}
		if _, err := job.Build(context.Background(), dir); err != nil || path == nil {
			t.Fatalf("%v\n%s", err, linked)
		}
		procedures, wrapped := exported(t, string(path[1]), "PMPI_"), exported(t, filepath.Join(dir, "librndv.so"), "MPI_")
		for _, name := range slices.DeleteFunc(slices.Clone(procedures), removed.MatchString) {
			plain := strings.TrimSuffix(name, "_c")
			judged := table.Named(strings.ToLower(plain)) != nil || plain == "Init_thread" || plain == "Comm_disconnect"
			if !slices.Contains(wrapped, name) && !unseen.MatchString(name) || !judged && !table.Harmless(name) && !byName.MatchString(plain) {
				t.Errorf("MPI_%s is not accounted for; wrapped: %t", name, slices.Contains(wrapped, name))
			}
		}
		if len(procedures) < 400 {
			t.Errorf("%s exports only %d procedures", path[1], len(procedures))
		}
	})
}
