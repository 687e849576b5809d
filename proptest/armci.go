package proptest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/rndv-project/rndv/internal/gen/armcigen"
	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/proptest/internal/cdriver"
	"github.com/rndv-project/rndv/proptest/internal/mutant"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// armciRunner runs ARMCI cases on a real library if it has one, and otherwise on a variant of the model.
type armciRunner struct {
	stateless
	variant mutant.Variant
	library *Library
	ranks   int
}

const countRanks = `#include <mpi.h>
#include <stdio.h>
int ARMCI_Init(void), ARMCI_Finalize(void);
int main(int argc, char **argv) {
  int ranks;
  MPI_Init(&argc, &argv);
  ARMCI_Init();
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  printf("ranks=%d\n", ranks);
  ARMCI_Finalize();
  return MPI_Finalize();
}
`

func openARMCI(ctx context.Context, l Library) (runner, error) {
	toolchain := l.toolchain()
	passed, output, err := toolchain.Try(ctx, countRanks, launchLimit, l.ARMCI, nil)
	if err != nil {
		return nil, fmt.Errorf("linking ARMCI with %q: %w", l.ARMCI, err)
	}
	found := regexp.MustCompile(`ranks=(\d+)`).FindStringSubmatch(output)
	if !passed || found == nil {
		return nil, fmt.Errorf("the launcher did not start an ARMCI program\n%s", output)
	}
	ranks, _ := strconv.Atoi(found[1])
	if ranks < 2 || ranks > armcigen.MaxRanks {
		return nil, fmt.Errorf("the job has %d rank(s), and ARMCI cases need 2 to %d", ranks, armcigen.MaxRanks)
	}
	return armciLibrary{armciRunner{library: &l, ranks: ranks}}, nil
}

func (r armciRunner) describe() (string, cases.Profile) {
	name := "variant " + r.variant.ID
	if r.library != nil {
		name = fmt.Sprint("ARMCI ", r.library.ARMCI)
	}
	return name, cases.Profile{Ranks: r.ranks, Kinds: []string{cases.OneSided}, Thresholds: func(uint64) []int64 { return []int64{0} }}
}

func judgeARMCI(s *armcigen.Scenario, run *traces.Trace) *plan.Fault {
	err := s.Verify(run)
	if err == nil {
		return nil
	}
	f := newFault(check.Payload, "bytes", "%v", err)
	if wrong := new(armcigen.WrongByte); errors.As(err, &wrong) {
		f.Rank, f.Slot, f.Offset, f.Want = int(wrong.Rank), wrong.Index, wrong.Address, int64(wrong.Want)
	}
	return f
}

func (r armciRunner) run(ctx context.Context, batch []*cases.Case, _ time.Duration) ([]outcome, error) {
	return each(ctx, batch, func(c *cases.Case) (outcome, error) {
		s, err := c.ARMCI()
		if err != nil {
			return outcome{}, err
		}
		run, _, f := simulate(s.Trace, sim.Options{Settings: armcigen.Settings(c.Seed), Seams: r.variant.Hooks})
		if f == nil {
			f = judgeARMCI(s, run)
		}
		return outcome{faults: faultsOf(f)}, nil
	})
}

// annotate lists the transfers, without the allocation, synchronization and loads around them.
func (armciRunner) annotate(seen *sighting, f *Failure, files map[string][]byte) {
	s, err := seen.ARMCI()
	var text bytes.Buffer
	if err != nil || s.Trace.WriteText(&text) != nil {
		return
	}
	var wrong *armcigen.WrongByte
	if at := seen.fault; at.Offset != plan.None {
		wrong = &armcigen.WrongByte{Rank: traces.WorldRank(at.Rank), Index: at.Slot, Address: at.Offset, Want: byte(at.Want)}
	}
	files[".jsonl"] = text.Bytes()
	files[".c"] = []byte(cdriver.Heading(f.ID, f.Message, seen.Ranks) + armcigen.Reproducer(s, wrong))
	f.Rule, f.Section = "once an ARMCI operation is complete, memory holds what applying it in order gives", ""
	f.Expected = f.Rule
	for rank, events := range s.Events {
		for i := range events {
			if e := &events[i]; cases.TransferOf(e.Call) != "" {
				f.Calls = append(f.Calls, check.Event{Rank: traces.WorldRank(rank), Index: int64(i), Call: e.Call.String(), Text: e.MPIName()})
			}
		}
	}
}

// armciLibrary builds and launches one program for each batch.
type armciLibrary struct{ armciRunner }

func (r armciLibrary) confirm(ctx context.Context, source string) (bool, error) {
	return fails(ctx, r.library.toolchain(), source, r.library.ARMCI)
}

func (r armciLibrary) run(ctx context.Context, batch []*cases.Case, patience time.Duration) (outcomes []outcome, err error) {
	scenarios := make([]*armcigen.Scenario, len(batch))
	for i, c := range batch {
		if scenarios[i], err = c.ARMCI(); err != nil {
			return nil, err
		}
	}
	toolchain := r.library.toolchain()
	passed, output, err := toolchain.Try(ctx, armcigen.Program(scenarios...), launchLimit+patience*time.Duration(len(batch)), r.library.ARMCI, func(dir string) {
		for i, s := range scenarios {
			run, err := s.ReadRun(dir, i)
			if err != nil {
				return
			}
			outcomes = append(outcomes, outcome{faults: faultsOf(judgeARMCI(s, run))})
		}
	})
	switch {
	case err != nil || passed && len(outcomes) == len(batch):
		return outcomes, err
	case len(batch) > 1: // a dying job may not have written what it had finished
		return r.run(ctx, batch[:len(batch)/2], patience)
	}
	f := newFault(plan.Crash, "died", "the job died or hung on a legal program")
	f.Fatal, f.Output = true, []string{fmt.Sprintf("> %.200s", output)}
	return []outcome{{faults: faultsOf(f)}}, nil
}
