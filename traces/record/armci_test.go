package record_test

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/armcigen"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

var armciScenarios = flag.Int("armci", 12, "random one-sided scenarios to run on each real library")

// withARMCI returns the end of a link line that has the recorder, the given libraries and ARMCI-MPI.
func withARMCI(t *testing.T, mpi mpitest.MPI, libraries ...string) []string {
	t.Helper()
	for _, header := range []string{"/usr/include/armci.h", "/usr/include/ga.h"} {
		if _, err := os.Stat(header); err != nil {
			mpitest.Missing(t, header)
		}
	}
	flags, err := record.LinkFlags(t.Context(), strict(mpi)+unoptimized, nil)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat(flags, libraries, []string{"-larmci-" + mpi.Name, "-lm"})
}

func TestGlobalArrays(t *testing.T) {
	t.Parallel()
	const source = "testdata/arrays.c"
	mpi := mpitest.Library(t, "openmpi")
	flags := withARMCI(t, mpi, "-lga-openmpi", "-l:libscalapack-openmpi.so.2.2", "-l:liblapack.so.3", "-l:libblas.so.3", "-lgfortran")
	program := mpi.Compile(t, source, append([]string{"-g"}, flags...)...)

	r := run(t, mpi, record.Job{Command: mpi.Launch(4, program)})
	r.wantSuccess(t)
	r.wantKinds(t)
	if r.output != "right\n" || len(r.report.Unmodelled) > 0 || r.report.Messages > 0 || !strings.Contains(fmt.Sprint(r.report.Undecided), "direct loads") {
		t.Errorf("the program says %q, and the report %+v", r.output, r.report)
	}
	for _, profile := range []string{"ib", "portals4", "llc"} {
		replay, err := ref.Run(r.trace, ref.RunRequest{Model: ref.Model{Profile: profile}}, ref.RunOutputs{})
		if err != nil || replay.Outcome != "completed" || replay.Verdict != check.Clean || len(replay.Leftovers) > 0 {
			t.Errorf("%s: %v %+v", profile, err, replay)
		}
	}

	r = run(t, mpi, record.Job{Command: mpi.Launch(4, program, "racy")})
	if r.wantKinds(t, check.RMARace); len(r.report.Findings) == 1 {
		events := r.report.Findings[0].Events
		got := []string{events[0].Source, events[1].Source}
		if slices.Sort(got); !slices.Equal(got, []string{lineWith(t, source, "/* fill */"), lineWith(t, source, "/* peek */")}) {
			t.Errorf("the race is between %v", got)
		}
	}

	var log bytes.Buffer
	plain := mpi.Compile(t, source, flags[slices.Index(flags, "-lga-openmpi"):]...)
	r = run(t, mpi, record.Job{Command: mpi.Launch(2, plain), Log: &log})
	if !strings.Contains(log.String(), "--link-flags") || r.report.Verdict == check.Errors {
		t.Errorf("without the flags, record says %q and check %+v", &log, r.report.Findings)
	}
}

// The real library must read what the naive model does, and the recorder must see the calls that the scenario has.
func TestScenariosOnRealARMCI(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		ranks, dir := map[string]int{"mpich": 2, "openmpi": 3}[mpi.Name], t.TempDir()
		var scenarios []*armcigen.Scenario
		for seed := range uint64(*armciScenarios) {
			s, err := armcigen.Spec{Ranks: ranks, Episodes: armcigen.RandomSpec(seed).Episodes}.Build()
			if err != nil {
				t.Fatal(err)
			}
			scenarios = append(scenarios, s)
		}
		source := filepath.Join(dir, "scenarios.c")
		if err := os.WriteFile(source, []byte(armcigen.Program(scenarios...)), 0o644); err != nil {
			t.Fatal(err)
		}
		program := filepath.Join(dir, "scenarios")
		if out, err := exec.Command(mpi.CC, append([]string{"-Wall", "-Werror", "-o", program, source}, withARMCI(t, mpi)...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%.2000s", err, out)
		}
		r := run(t, mpi, record.Job{Command: mpi.Launch(ranks, program, dir), Env: soundARMCI})
		r.wantSuccess(t)
		r.wantKinds(t)
		var want, got []string
		for number, s := range scenarios {
			real, err := s.ReadRun(dir, number)
			if err != nil {
				t.Fatal(err)
			}
			report, err := check.Trace(real)
			if wrong := s.Verify(real); wrong != nil || err != nil || len(report.Findings) > 0 {
				t.Errorf("scenario %d: %v %v %+v", number, wrong, err, report.Findings)
			}
			for e := range events(s.Trace, 0) {
				want = appendShape(want, e)
			}
		}
		for e := range events(r.trace, 0) {
			got = appendShape(got, e)
		}
		if !slices.Equal(got, want) {
			t.Errorf("recorded %.2000q\nwant %.2000q", got, want)
		}
	})
}

// soundARMCI turns off the two paths on which ARMCI-MPI puts bytes in the wrong place.
var soundARMCI = []string{"ARMCI_STRIDED_METHOD=IOV", "ARMCI_USE_WIN_ALLOCATE=0"}

func TestKnownFaultsOfRealARMCIHaveWorkarounds(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		job := record.Job{Command: mpi.Launch(2, mpi.Compile(t, "testdata/armci_faults.c", withARMCI(t, mpi)...))}
		t.Logf("by default:\n%s", run(t, mpi, job).output)
		job.Env = soundARMCI
		if r := run(t, mpi, job); r.output != "odd size: 64\nodd stride: 224\n" {
			t.Errorf("with the workarounds:\n%s%s", r.output, r.errors)
		}
	})
}

func appendShape(list []string, e *traces.Event) []string {
	if a := e.Access; a != nil && e.Call >= traces.ArmciPut && e.Call < traces.ArmciWaitFlag {
		return append(list, fmt.Sprint(e.MPIName(), e.Value, a.Peer, a.Counts, a.Local.Strides, a.Remote.Strides, a.Element, hex.EncodeToString(a.Scale)))
	}
	return list
}
