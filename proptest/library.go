package proptest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/proptest/internal/cdriver"
)

// Library is a real MPI library.
type Library struct {
	Launcher []string // such as mpirun -np 3; it names no program
	MPICC    string   // its compiler wrapper; by default $MPICC, then the one beside the launcher
	MPIFort  string   // its wrapper for Fortran; by default the one beside MPICC
	Env      []string // nil for this process's environment
	// Shared is a folder that every rank can write; by default the system's temporary one.
	Shared string
	// ARMCI, if set, has the flags that link an ARMCI library, which is then tested in place of MPI.
	ARMCI []string
}

func (l Library) toolchain() cdriver.Toolchain {
	return cdriver.Toolchain{Launcher: l.Launcher, MPICC: l.MPICC, MPIFort: l.MPIFort, Env: l.Env, Dir: l.Shared}
}

func (l Library) open(ctx context.Context, patience time.Duration) (runner, error) {
	if len(l.Launcher) == 0 {
		return nil, errors.New("a library needs a launcher")
	}
	if len(l.ARMCI) > 0 {
		return openARMCI(ctx, l)
	}
	driver, err := cdriver.Start(ctx, l.toolchain(), patience)
	if err != nil {
		return nil, err
	}
	if driver.Ranks > cases.MaxRanks {
		driver.Close()
		return nil, fmt.Errorf("the job has %d ranks, and the limit is %d", driver.Ranks, cases.MaxRanks)
	}
	return &libraryRunner{l.toolchain(), driver}, nil
}

type libraryRunner struct {
	toolchain cdriver.Toolchain
	driver    *cdriver.Driver
}

func (r *libraryRunner) describe() (string, cases.Profile) {
	limit := r.driver.EagerLimit
	return r.driver.Library, cases.Profile{
		Ranks: r.driver.Ranks, Kinds: cases.WholeKinds, Whole: true, Promises: true, Lacks: r.driver.Lacks,
		Thresholds: func(uint64) []int64 { return []int64{limit} },
	}
}

func (r *libraryRunner) reset() { r.driver.Restart() }

func (r *libraryRunner) close() { r.driver.Close() }

func (r *libraryRunner) run(ctx context.Context, batch []*cases.Case, patience time.Duration) ([]outcome, error) {
	outcomes, learned := make([]outcome, len(batch)), make([]plan.Learned, len(batch))
	pending := make([]int, len(batch))
	for i := range batch {
		pending[i], learned[i] = i, plan.Learned{}
	}
	// A case runs again if the library chose other bounds than were assumed, where it may.
	const rounds = 2
	for round := 0; len(pending) > 0 && round < rounds; round++ {
		var programs []*plan.Program
		var ran []int
		pending = slices.DeleteFunc(pending, func(i int) bool { return i >= len(outcomes) })
		// The ranks sleep meanwhile, so their processors are free. A case that cannot be built gives nil.
		for k, p := range inParallel(len(pending), func(k int) *plan.Program {
			p, _ := plan.Compile(batch[pending[k]], learned[pending[k]])
			return p
		}) {
			if p != nil {
				programs, ran = append(programs, p), append(ran, pending[k])
			}
		}
		pending = nil
		if len(programs) == 0 {
			break
		}
		results, err := r.driver.Run(ctx, programs, patience)
		if err != nil {
			return nil, err
		}
		for k, result := range results {
			i, o := ran[k], outcome{program: programs[k]}
			again := false
			if result.Fatal != nil {
				o.faults = []plan.Fault{*result.Fatal}
			} else if o.faults, again = o.program.Judge(result.Ranks, learned[i]); again {
				pending = append(pending, i)
			}
			outcomes[i] = o
			if at := slices.IndexFunc(o.faults, func(f plan.Fault) bool { return f.Fatal }); at >= 0 {
				outcomes[i].faults, outcomes = o.faults[at:at+1], outcomes[:i+1]
				r.driver.Restart()
				break
			}
		}
	}
	return outcomes, nil
}

// launchLimit bounds a job that runs one standalone program.
const launchLimit = time.Minute

func (r *libraryRunner) confirm(ctx context.Context, source string) (bool, error) {
	return fails(ctx, r.toolchain, source, nil)
}

func inParallel[T any](n int, work func(i int) T) []T {
	results := make([]T, n)
	var all sync.WaitGroup
	for i := range results {
		all.Go(func() { results[i] = work(i) })
	}
	all.Wait()
	return results
}
