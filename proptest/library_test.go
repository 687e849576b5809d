package proptest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/proptest"
	"github.com/rndv-project/rndv/proptest/internal/cdriver"
)

func library(mpi mpitest.MPI, ranks int, env ...string) proptest.Library {
	return proptest.Library{Launcher: mpi.Launch(ranks), MPICC: mpi.CC, Env: append(mpitest.Env(), env...)}
}

// faultless leaves out the features in which docs/faults.md lists faults of the libraries. Two more are narrow enough to name.
var faultless = map[string][]string{
	"": {"truncation", "null", "derived", "mixed-basics", "in-place", "op-max", "op-min", "large-message"},
	"mpich": {
		"again", "odd-size", "request", "flush-local", "flush-local-all", "comm-multigraph", "neighbor_alltoallv", "neighbor_alltoallw",
		"isendrecv-status", "fortran-sections", "fortran-reduced-sections", "fortran-requests",
	},
	"openmpi": {"accumulate", "get_accumulate", "fetch_and_op", "compare_and_swap", "atomic-compares", "neighbor_alltoall", "neighbor_alltoallv", "neighbor_alltoallw"},
}

func TestNoFalseAlarmOnRealLibraries(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, mpi mpitest.MPI) {
		skip, known := slices.Concat(faultless[""], faultless[mpi.Name]), []string{"payload.bytes.bsend+restart*", "*.comm-inter+reduce"}
		report := run(t, library(mpi, 3), proptest.Options{Cases: *longCases, Seed: 2, Skip: skip, Known: known, CaseTimeout: 20 * time.Second})
		for _, f := range report.Failures {
			t.Errorf("%s: %s\n%v", f.ID, f.Message, f.Calls)
		}
		if report.Cases != *longCases || report.EagerLimit < 1000 || len(report.Coverage) < 200 || report.Coverage["fortran"] == 0 {
			t.Errorf("%d cases, eager limit %d, %d features", report.Cases, report.EagerLimit, len(report.Coverage))
		}
	})
}

// Each library passes the reproducer of the other's fault, which shows that the reproducer asks only what a library can give.
func TestRealFaultsAreConfirmedAndPassElsewhere(t *testing.T) {
	for _, c := range []struct{ faulty, right, id, episode string }{
		{"mpich", "openmpi", "datatype.bounds.sticky-bounds", `{"kind": "pack", "messages": [{"bytes": 8, "send_type": "struct([1, 1], [0, 4], [resized(int, 0, 4), int])"}]}`},
		{"openmpi", "mpich", "datatype.bounds.stride-minus-one", `{"kind": "pack", "messages": [{"bytes": 8, "send_type": "vector(2, 1, -1, char)"}]}`},
		{"openmpi", "mpich", "status.index.truncation+waitany", `{"kind": "exchange", "arrival": "unexpected", "completion": "waitany", "messages": [{"bytes": 8, "slack": -1, "send": "isend", "receive": "irecv"}, {"bytes": 8, "slack": -1, "send": "isend", "receive": "irecv"}]}`},
		{"openmpi", "mpich", "payload.bytes.comm-cart-2+neighbor_alltoall+nonblocking", `{"kind": "collective", "call": "neighbor_alltoallv", "comm": "cart-torus", "nonblocking": true, "messages": [{"bytes": 80}]}`},
		{"mpich", "openmpi", "result.wrong.fortran-sections", `{"kind": "promise", "call": "fortran-sections"}`},
		{"mpich", "openmpi", "status.source.irecv+null", `{"kind": "null", "comm": "dup", "messages": [{"bytes": 80, "receive": "irecv"}]}`},
	} {
		t.Run(c.id, func(t *testing.T) {
			options := proptest.Options{Dir: t.TempDir(), Case: []byte(`{"ranks": 2, "episodes": [` + c.episode + `]}`), CaseTimeout: 20 * time.Second}
			report := run(t, library(mpitest.Library(t, c.faulty), 2), options)
			if len(report.Failures) == 0 && !strings.Contains(report.Target, "4.0.2") && !strings.Contains(report.Target, "4.1.4") {
				t.Skipf("%s has mended it", report.Target)
			}
			if len(report.Failures) != 1 || report.Failures[0].ID != c.id || !report.Failures[0].Confirmed {
				t.Fatalf("%+v", report.Failures)
			}
			f, advice := report.Failures[0], strings.Contains(c.id, "truncation")
			if (f.Basis == proptest.Advice) != advice || report.Failed() == advice || !strings.Contains(read(t, f.ReportFile), "section "+f.Section+")") {
				t.Errorf("basis %s, severity %s:\n%s", f.Basis, f.Severity, f.Report)
			}
			source := read(t, f.Reproducer)
			if mustPass(t, mpitest.Library(t, c.right), 2, source); strings.Count(source, "\n") > 36 && !advice && !strings.Contains(c.id, "fortran") {
				t.Errorf("the reproducer is long:\n%s", source)
			}
		})
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustPass(t *testing.T, mpi mpitest.MPI, ranks int, source string) {
	t.Helper()
	toolchain := cdriver.Toolchain{Launcher: mpi.Launch(ranks), MPICC: mpi.CC, Env: mpitest.Env()}
	passed, output, err := toolchain.Try(t.Context(), source, time.Minute, []string{"-Wall", "-Wextra", "-Werror"}, nil)
	if !passed {
		t.Errorf("%s fails the reproducer (%v):\n%s\n%s", mpi.Name, err, output, source)
	}
}

func TestAReproducerOfEveryKindOfEpisodePasses(t *testing.T) {
	c := &cases.Case{Ranks: 2}
	two := []cases.Message{{Bytes: 40, Mode: "ssend", Receive: "improbe", AnyTag: true, Elements: true}, {Bytes: 9, Tag: 1, Mode: "bsend", Receive: "recv-init"}}
	for _, e := range []cases.Episode{
		{Kind: cases.Exchange, Arrival: "unexpected", Comm: "inter", Completion: "testsome"}, {Kind: cases.Race, Comm: "reversed"},
		{Kind: cases.Restart}, {Kind: cases.Ring, Call: "sendrecv_replace"}, {Kind: cases.Null}, {Kind: cases.Pack},
		{Kind: cases.Cancel, Call: "unmatched"}, {Kind: cases.Cancel, Call: "receive"}, {Kind: cases.Cancel, Call: "send"},
		{Kind: cases.Collective, Call: "alltoallw", Nonblocking: true, Late: true}, {Kind: cases.Collective, Call: "scan", Op: "user", InPlace: true},
	} {
		e.Messages = slices.Clone(two)
		c.Episodes = append(c.Episodes, e)
	}
	c.Legalize()
	p, err := plan.Compile(c, nil)
	if err != nil {
		t.Fatal(err)
	}
	// Each symptom asks its own questions, and one that is not known asks all.
	for _, symptom := range []string{"", "hang", "cancel", "order"} {
		mustPass(t, mpitest.Library(t, "openmpi"), 2, cdriver.Reproducer(p, &plan.Fault{Symptom: symptom, Message: "none */ #error"}, "all"))
	}
}

var beyondMessages = []string{"promise", "window", "file", "partitioned", "neighbor", "persistent", "reduction", "large-count"}

func TestFaultsOfAPreloadedLayerAreCaught(t *testing.T) {
	mpi, layer := mpitest.Library(t, "mpich"), filepath.Join(t.TempDir(), "faulty.so")
	if out, err := exec.Command(mpi.CC, "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "testdata/faulty.c", "-o", layer).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	faults := map[string]string{
		"overtake": "any-tag", "source": "status.source", "count": "status.count", "truncation": "status.truncation-unreported",
		"last-byte": "payload.bytes.large", "overrun": "payload.bytes", "early-ssend": "early-completion.synchronous",
		"crash": "crash.died.large+ssend", "lost": "lost-message.hang.large+ssend",
	}
	for i, constructor := range cases.Constructors {
		if *thorough || i%4 == 1 {
			faults[constructor] = constructor
		}
	}
	for fault, id := range faults {
		t.Run(fault, func(t *testing.T) {
			// The library's own faults are left out, so that the first failure is the layer's.
			skip := slices.Concat(cases.Traits, []string{"null", "in-place", "get-elements", "op-user", "darray", "truncation"}, beyondMessages)
			skip = slices.DeleteFunc(skip, func(name string) bool { return name == fault })
			if id != fault {
				skip = append(skip, "derived")
			}
			options := proptest.Options{Seed: 1, First: true, Skip: skip, Dir: t.TempDir()}
			report := run(t, library(mpi, 2, "LD_PRELOAD="+layer, "RNDV_FAULT="+fault), options)
			if len(report.Failures) == 0 {
				t.Fatal("it survives the default run")
			}
			f := report.Failures[0]
			if t.Logf("%s, in case %d", f.ID, f.Index); !strings.Contains(f.ID, id) || f.Count < 1 {
				t.Errorf("want %s; %s", id, f.Message)
			}
			if fault != "overtake" && !f.Confirmed { // which message is there by then is a matter of timing
				t.Errorf("the reproducer passes:\n%s", read(t, f.Reproducer))
			}
			if id != fault || fault == "darray" {
				mustPass(t, mpi, 2, read(t, f.Reproducer))
			}
		})
	}
}

func TestALaunchThatFailsIsNoFinding(t *testing.T) {
	mpi := mpitest.Library(t, "mpich")
	for want, launcher := range map[string][]string{"did not start": {"false"}, "at least 2": mpi.Launch(1), "cannot start": {"/no/such/launcher"}} {
		_, err := proptest.Run(t.Context(), proptest.Library{Launcher: launcher, MPICC: mpi.CC, Env: mpitest.Env()}, proptest.Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v", launcher, err)
		}
	}
}

// armciMPI is ARMCI-MPI with one way of moving strided data. It stays clear of a fault in allocating windows.
func armciMPI(t *testing.T, strided string) proptest.Library {
	target := library(mpitest.Library(t, "openmpi"), 2, "ARMCI_STRIDED_METHOD="+strided, "ARMCI_USE_WIN_ALLOCATE=0")
	if found, _ := filepath.Glob("/usr/lib/*/libarmci-openmpi.*"); len(found) == 0 {
		mpitest.Missing(t, "ARMCI-MPI")
	}
	target.ARMCI = []string{"-larmci-openmpi"}
	return target
}

func TestARMCIOnARealLibrary(t *testing.T) {
	target := armciMPI(t, "IOV")
	if report := run(t, target, proptest.Options{Cases: 10, Seed: 1}); report.Cases != 10 || len(report.Failures) > 0 {
		t.Errorf("%+v", report)
	}
}

func TestARealFaultOfARMCIIsConfirmed(t *testing.T) {
	target := armciMPI(t, "DIRECT") // it rounds strides down
	report := run(t, target, proptest.Options{Cases: 50, Seed: 1, First: true, Dir: t.TempDir()})
	if len(report.Failures) == 0 || !report.Failures[0].Confirmed {
		t.Fatalf("%+v", report)
	}
	right := cdriver.Toolchain{Launcher: target.Launcher, MPICC: target.MPICC, Env: armciMPI(t, "IOV").Env}
	if passed, output, err := right.Try(t.Context(), read(t, report.Failures[0].Reproducer), time.Minute, target.ARMCI, nil); !passed {
		t.Errorf("a right ARMCI fails the reproducer (%v):\n%s", err, output)
	}
}
