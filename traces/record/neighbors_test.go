package record_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

func TestNeighborhoodsAreThoseThatTheLibraryUses(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi mpitest.MPI) {
		program := compile(t, mpi.CC, "testdata/neighbors.c", "-Wall", "-Wextra", "-Werror")
		r := run(t, mpi, record.Job{Command: mpi.Launch(4, program)})
		r.wantSuccess(t)
		r.wantKinds(t)
		r.wantReplay(t)
		calls := 0
		for rank := range traces.WorldRank(4) {
			for e := range events(r.trace, rank) {
				if e.Neighbors == nil || !e.Call.Collective() {
					continue
				}
				got := [4]traces.CommRank{-1, -1, -1, -1}
				for i, source := range e.Neighbors.Sources {
					got[i] = max(source, -1)
				}
				if line := fmt.Sprintln(rank, calls%5, got); !strings.Contains(fmt.Sprint(r.output), line) {
					t.Errorf("the trace implies %q, and the program printed\n%s", line, r.output)
				}
				calls++
			}
		}
		if calls != 20 || !r.report.Complete {
			t.Errorf("%d calls have neighbors; left out: %v", calls, r.report.LeftOut)
		}
		run(t, mpi, record.Job{Command: mpi.Launch(4, program, "short")}).wantKinds(t, check.CollectiveMismatch)
	})
}
