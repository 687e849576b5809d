package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
)

// step is a shell line, its exit status, and what its output has.
type step struct {
	line   string
	status int
	says   []string
}

func (d desk) play(mpi mpitest.MPI, steps ...step) {
	d.t.Helper()
	for _, s := range steps {
		out, status := d.shell("("+s.line+") 2>&1", mpi)
		for _, text := range s.says {
			if unwanted, negated := strings.CutPrefix(text, "!"); strings.Contains(out, unwanted) == negated {
				d.t.Errorf("%s\nwant %q in\n%s", s.line, text, out)
			}
		}
		if status != s.status {
			d.t.Errorf("%s\nends with %d, not %d\n%s", s.line, status, s.status, out)
		}
	}
}

const (
	// noLitter prints what is left of temporary files.
	noLitter = `echo litter: $(ls -a | grep -e '^\.rndv' -e '\.ranks-').`
	// untilRanksRun waits for the job that has just been started.
	untilRanksRun = `until replay stats *.ranks-* 2>/dev/null | grep -q MPI_Allreduce; do sleep 0.1; done`
)

func deskWithEndings(t *testing.T, mpi mpitest.MPI) desk {
	d := newDesk(t, mpi)
	if err := os.Symlink(mpi.Compile(t, "../../traces/record/testdata/endings.c"), filepath.Join(d.dir, "app")); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestOneStepForCI(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, mpi mpitest.MPI) {
		deskWithEndings(t, mpi).play(mpi,
			step{"replay check --require-complete -- mpirun -np 2 ./app plainly; " + noLitter, 0, []string{"clean: 2 ranks", "litter: ."}},
			step{"replay check -o kept.rndv --sarif out.sarif -- mpirun -np 2 ./app segv", 1, []string{"error[aborted]", "the job failed with status"}},
			step{"grep -c endings.c out.sarif && replay check kept.rndv", 1, []string{"SIGSEGV"}},
			step{"replay check -- mpirun -np 2 ./app fails", 1, []string{"rank 1 exited with status 1", "!clean"}},
			step{"replay check --stall 1200ms --stall-stop -- mpirun -np 2 ./app polls", 1, []string{"warning[stall]"}},
			step{"replay check --json -- sh -c 'echo own output; mpirun -np 2 ./app plainly' 2>/dev/null", 0, []string{`"complete": true`, "!own output"}},
			step{"replay check -- false; echo status $?; " + noLitter, 0, []string{"nothing was recorded", "status 1", "litter: ."}},
		)
	})
}

func TestLAMMPSIsCleanAndCompleteInOneStep(t *testing.T) {
	mpi := mpitest.Library(t, "openmpi")
	line := "replay check --json -- mpirun -np 2 " + mpitest.Tool(t, "lmp") + " -in /usr/share/lammps/examples/melt/in.melt"
	newDesk(t, mpi).play(mpi, step{line, 0, []string{`"verdict": "clean"`, `"complete": true`}})
}

func TestNoRecordingIsLost(t *testing.T) {
	mpi := mpitest.Library(t, "mpich")
	// The limit on a file's size stands for a full disk. The ranks are spared it, so it strikes in the merge.
	const onFullDisk = `(ulimit -S -f 1; replay record -o $out -- sh -c 'ulimit -S -f unlimited; exec mpirun -np 2 ./app plainly'); echo status $?; ` +
		`replay check $out.ranks-* && rm -r $out.ranks-*; ` + noLitter
	kept := []string{"file too large; the recording is kept in", "status 2", "clean: 2 ranks", "litter: ."}
	deskWithEndings(t, mpi).play(mpi,
		step{"replay record -o first.rndv -- mpirun -np 2 ./app plainly", 0, nil},
		step{"out=full.rndv; " + onFullDisk, 0, append(kept, "cannot write full.rndv")},
		step{"out=full.jsonl; " + onFullDisk, 0, kept},
		// The terminal is gone too, as when a connection drops.
		step{`mkfifo tty; true <tty & env --default-signal replay record -o hup.rndv -- mpirun -np 2 ./app endless >tty 2>&1 & ` + untilRanksRun +
			`; kill -HUP $!; wait $!; echo status $?; replay check hup.rndv; ` + noLitter, 0, []string{"status 130", "interrupted", "!error[", "litter: ."}},
		step{`replay record -o killed.rndv --dir job -- mpirun -np 2 ./app plainly; rm job/job.json; replay check job`, 0, []string{"clean: 2 ranks"}},
	)
}

func TestSignalsLeaveNoLitter(t *testing.T) {
	mpi := mpitest.MPI{}
	d := newDesk(t, mpi)
	slow := "#!/bin/sh\ntouch compiling; exec sleep 60\n"
	long := `{"format": "rndv-trace", "ranks": 2}` + strings.Repeat(`{"rank": 0, "call": "send", "peer": 1}{"rank": 1, "call": "recv", "peer": 0}`, 2000)
	if os.WriteFile(d.dir+"/slowcc", []byte(slow), 0o700) != nil || os.WriteFile(d.dir+"/long.jsonl", []byte(long), 0o600) != nil {
		t.Fatal("cannot write")
	}
	// Nobody reads the wire events, so the replay stands with its output half written. A shell has its background jobs ignore SIGINT.
	const stuck = `rm -f wire; mkfifo wire; exec 3<>wire; env --default-signal replay run long.jsonl -o out.rndv --wire wire & ` +
		`until ls .rndv-* >/dev/null 2>&1; do sleep 0.05; done; kill -$signal $!; wait $!; echo status $?; ls; ` + noLitter
	d.play(mpi,
		step{"signal=INT; " + stuck, 0, []string{"status 130", "litter: .", "!out.rndv"}},
		step{"signal=TERM; " + stuck, 0, []string{"status 143", "litter: ."}},
		step{"replay run long.jsonl -o out.rndv --wire - | head -1; " + noLitter, 0, []string{"litter: ."}},
		step{`replay record -o x.rndv --mpicc ./slowcc -- true & until [ -e compiling ]; do sleep 0.05; done; kill -INT $!; wait $!; echo status $?; ` + noLitter,
			0, []string{"build was interrupted", "!mpi.h", "status 130", "litter: ."}},
	)
}

func TestADamagedCacheIsMended(t *testing.T) {
	mpi := mpitest.MPI{}
	const check = "RNDV_CACHE=$PWD/cache GO111MODULE=off replay check halo.rndv --engine wasm"
	newDesk(t, mpi).play(mpi,
		step{check, 0, []string{"clean"}},
		step{"find cache/wazero -type f -exec truncate -s 100000 {} + -print && " + check, 0, []string{"cache/wazero/", "clean"}},
		step{"truncate -s 100000 cache/wasm/*.wasm && " + check, 0, []string{"building the Wasm module", "clean"}},
	)
}

// TestSharedVerdicts holds the programs beside this checkout to the verdicts that their comments give.
func TestSharedVerdicts(t *testing.T) {
	cases, _ := filepath.Abs("../../../shared/cases/verdicts")
	if _, err := os.Stat(cases); err != nil {
		t.Skip("the cases are not beside this checkout")
	}
	judge := func(program, ranks, args string) string {
		return "mpicc -g " + cases + "/" + program + ".c -o app -lm 2>/dev/null && replay check --stall 1500ms --stall-stop -- mpirun -np " + ranks + " ./app " + args
	}
	mpi := mpitest.Library(t, "mpich")
	newDesk(t, mpi).play(mpi,
		step{judge("before-init", "2", ""), 1, []string{"error[lifecycle]", "before-init.c:7"}},
		step{judge("negative-count", "2", ""), 1, []string{"error[invalid-argument]", "count=-3"}},
		step{judge("no-finalize", "2", ""), 1, []string{"error[lifecycle]"}},
		step{judge("peer-minus-one", "2", ""), 1, []string{"error[deadlock]", "peer-minus-one.c:12"}},
		step{judge("stolen-message", "3", ""), 1, []string{"error[deadlock]", "wildcard receive at stolen-message.c:11"}},
		step{judge("detach-hang", "2", ""), 1, []string{"error[deadlock]", "MPI_Buffer_detach"}},
		step{judge("large-tag", "2", ""), 0, []string{"warning[portability]"}},
		step{judge("large-tag", "2", "over"), 1, []string{"error[invalid-argument]"}},
		step{judge("jacobi", "4", "nb"), 1, []string{"error[collective-mismatch]", "MPI_Neighbor_alltoall"}},
		step{"mpicc -shared -fPIC " + cases + "/startall-reversed-layer.c -o layer.so && " + judge("startall", "2", "") +
			" && LD_PRELOAD=$PWD/layer.so replay check --require-complete -- mpirun -np 2 ./app", 0, []string{"clean"}},
	)
}
