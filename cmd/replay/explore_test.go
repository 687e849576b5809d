package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/traces/record"
)

var thorough = flag.Bool("thorough", false, "search every program on both libraries, and those beside the checkout too")

// searchOf records one run of a program, and searches from it.
func searchOf(job, flags string) string {
	return fmt.Sprintf("replay record -o lucky.rndv -- mpirun %s >/dev/null && replay explore lucky.rndv -o witness.rndv %s -- mpirun %[1]s", job, flags)
}

// forcedOf forces the witness, and prints what the program and the checker then say.
func forcedOf(job string) string {
	return fmt.Sprintf("replay rerun witness.rndv -o forced.rndv --timeout 3s -- mpirun %s; replay check forced.rndv", job)
}

const proved = "clean: the search is complete"

func TestSearchOnTheProgram(t *testing.T) {
	const differs = "warning[order-dependent]: the program's output differs if "
	mpitest.Each(t, func(t *testing.T, mpi mpitest.MPI) {
		t.Parallel()
		d, program := newDesk(t, mpi), mpi.Compile(t, "testdata/orders.c")
		for i, c := range []struct {
			name   string
			status int
			says   []string
		}{
			{"reply", 1, []string{"error[deadlock]", "takes rank 2's message in place of rank 1's"}},
			{"rounds", 1, []string{"error[truncation]"}},
			{"cancel", 1, []string{"error[deadlock]", "MPI_Irecv takes rank 1's message"}},
			{"broadcast", 1, []string{"error[deadlock]", "Confirmed"}},
			{"exit", 0, []string{"the program's exit status differs", "The first run ended with status 0"}},
			{"farm", 0, []string{differs, "printed: sum 0", "printed: sum 1"}},
			{"noise", 0, []string{differs, "the answer is 2", "!printed: it took", "!printed: rank"}},
			{"test", 0, []string{differs + "rank 0's MPI_Test fails", "This order printed: gave up"}},
			{"waitany", 0, []string{differs + "rank 0's MPI_Waitany returns request", "printed: -1", "printed: 1"}},
			{"lock", 0, []string{differs, "MPI_Win_lock comes before", "printed: 12", "printed: 21"}},
			{"atomic", 0, []string{differs, "MPI_Fetch_and_op comes before", "printed: 1", "printed: 2"}},
			{"posted", 1, []string{"error[truncation]"}},
		} {
			if !*thorough && (i%2 == 0) != (mpi.Name == "mpich") {
				continue
			}
			job := "-np 3 " + program + " " + c.name
			stall := "--stall 20s" // Open MPI's launcher lingers after a rank fails
			if c.says[0] == "error[deadlock]" {
				stall = "--stall 1s"
			}
			d.play(mpi, step{searchOf(job+" wrong", stall), c.status, c.says})
			if c.status != 0 && (*thorough || c.name == "rounds" || c.name == "posted") {
				d.play(mpi, step{forcedOf(job + " wrong"), 1, c.says[:1]})
			}
			d.play(mpi, step{searchOf(job+" right", "--stall 20s --require-complete --strict"), 0, []string{proved}})
		}
	})
}

func TestTheUserSaysWhatCountsAndHowLong(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "mpich")
	job := "-np 3 " + mpi.Compile(t, "testdata/orders.c")
	newDesk(t, mpi).play(mpi,
		step{searchOf(job+" chatter right", `--compare-lines 'answer (\d)'`), 0, []string{proved}},
		step{searchOf(job+" chatter right", "--compare-file answer"), 0, []string{proved}},
		step{searchOf(job+" chatter wrong", "--compare-file answer --strict"), 1, []string{"order-dependent", "printed: 2"}},
		step{searchOf(job+" chatter right", "--compare-file none") + " || true", 0, []string{"did not write none"}},
		step{searchOf(job+" farm right 40", "--runs 2 --require-complete"), 1, []string{"the budget of runs is spent", "2 runs", "!clean"}},
		step{"replay explore lucky.rndv --time 1s -- mpirun " + job + " farm right 40", 0, []string{"the budget of time is spent", "!clean"}},
	)
}

func TestSearchOfARMCILocksAndAtomics(t *testing.T) {
	t.Parallel()
	mpi := mpitest.Library(t, "openmpi")
	if _, err := os.Stat("/usr/include/armci.h"); err != nil {
		mpitest.Missing(t, "ARMCI-MPI")
	}
	flags, err := record.LinkFlags(t.Context(), mpi.CC, nil)
	if err != nil {
		t.Fatal(err)
	}
	job := "-np 3 " + mpi.Compile(t, "testdata/mutex.c", append(flags, "-larmci-openmpi", "-lm")...)
	newDesk(t, mpi).play(mpi,
		step{searchOf(job+" lock wrong", ""), 0, []string{"ARMCI_Lock comes before", "printed: 12", "printed: 21"}},
		step{searchOf(job+" swap right", "--strict"), 0, []string{"2 runs"}},
	)
}

func TestSearchOfSharedCases(t *testing.T) {
	cases, _ := filepath.Abs("../../../shared/cases")
	if _, err := os.Stat(cases); err != nil || !*thorough {
		t.Skip("it takes -thorough, and the cases beside this checkout")
	}
	mpitest.Each(t, func(t *testing.T, mpi mpitest.MPI) {
		d := newDesk(t, mpi)
		for _, c := range []struct {
			source, job, says string
			status            int
		}{
			{"explore/assumed-order", "-np 3 ./app", "error[deadlock]", 1},
			{"explore/next-phase", "-np 3 ./app", "error[truncation]", 1},
			{"explore/scan", "-np 3 ./app", "error[deadlock]", 1},
			{"explore/stale-halo", "-np 4 ./app", "warning[order-dependent]", 0},
			{"surface/farm", "-np 3 ./app order", "warning[order-dependent]", 0},
			{"explore/waitany-loop", "-np 2 ./app", proved, 0},
		} {
			line := fmt.Sprintf("mpicc -g -w %s/%s.c -o app -lm && %s", cases, c.source, searchOf(c.job, ""))
			if c.source == "explore/stale-halo" {
				// From some first runs, the search also reaches an order in which unbuffered sends deadlock.
				line += " >report || grep -q 'no send buffered' report && cat report"
			}
			d.play(mpi, step{line, c.status, []string{c.says}})
			for range 5 * c.status {
				d.play(mpi, step{forcedOf(c.job), 1, []string{c.says}})
			}
		}
	})
}
