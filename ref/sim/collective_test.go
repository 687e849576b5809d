package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/internal/testkit/naive"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// Two groups of unlike size, with the root in the larger.
func TestEveryCollectiveRunsBetweenTwoGroups(t *testing.T) {
	const header = "\n" + `{"define": "comm", "name": "x", "ranks": [2, 0], "remote": [1]}`
	for row := range mpi.Calls {
		if row.Class != mpi.Collective || row.Flow.IsPrefix() || row.Flow == mpi.Neighbors {
			continue
		}
		var ranks []string
		for rank, root := range []string{"root", "1", "proc_null"} {
			peers, own := "[5000]", "[2500,2500]"
			if rank == 1 {
				peers, own = "[5000,5000]", "[5000]"
			}
			call := row.Text + " comm=x"
			for _, part := range []struct {
				when bool
				text string
			}{
				{row.Takes(mpi.Count), " count=5000"},
				{row.Takes(mpi.Counts) && !row.Scatters(), " counts=" + peers},
				{row.Takes(mpi.Counts) && row.Scatters(), " counts=" + own},
				{row.Scatters() && !row.Takes(mpi.Counts) && rank == 1, " recv_count=10000"},
				{row.Takes(mpi.Root), " root=" + root},
				{row.Form == mpi.Nonblocking, " request=1; wait request=1"},
				{row.Form == mpi.Persistent, " request=1" + strings.Repeat("; start request=1; wait request=1", 2) + "; request_free request=1"},
			} {
				if part.when {
					call += part.text
				}
			}
			ranks = append(ranks, call)
		}
		scenario, err := traces.Parse([]byte(naive.Script(header, ranks...)))
		if err != nil {
			t.Fatal(err)
		}
		result, run, err := simulate(scenario, sim.Options{})
		if err == nil {
			err = judge(run)
		}
		if err != nil || result.Outcome != sim.Completed || result.Incomplete != "" || len(result.Leftovers) > 0 {
			t.Errorf("%s: %v, %+v", row.C, err, result)
		}
	}
}

func TestANeighborhoodSendsAlongItsEdges(t *testing.T) {
	scenario, err := traces.Parse([]byte(naive.Script("",
		`neighbor_allgather sources=["null",2] destinations=[1,1]`,
		"neighbor_allgather sources=[0,0] destinations=[]",
		"neighbor_allgather sources=[] destinations=[0]")))
	if err != nil {
		t.Fatal(err)
	}
	var edges []string
	result, run, err := simulate(scenario, sim.Options{OnWire: func(e sim.WireEvent) {
		if e.Kind == "send" {
			edges = append(edges, fmt.Sprint(e.Rank, "→", e.Peer))
		}
	}})
	slices.Sort(edges)
	if err != nil || judge(run) != nil || result.Outcome != sim.Completed || fmt.Sprint(edges) != "[0→1 0→1 2→0]" {
		t.Errorf("%v, %+v, edges %v", err, result, edges)
	}
}

// The counts are those of the textbook forms, for 8 ranks and 8,192 bytes each.
func TestEachAlgorithmSendsWhatItShould(t *testing.T) {
	for setting, want := range map[string][2]int64{
		"bcast_algorithm=binomial":               {7, 7 * 8192},
		"bcast_algorithm=ring":                   {7 + 8*7, 12*1024 + 8*7*1024},
		"reduce_algorithm=rabenseifner":          {8*3 + 7, 8*7*1024 + 12*1024},
		"allreduce_algorithm=recursive_doubling": {8 * 3, 8 * 3 * 8192},
		"allreduce_algorithm=binomial":           {14, 14 * 8192},
		"allreduce_algorithm=ring":               {8 * 14, 8 * 14 * 1024},
		"allreduce_algorithm=rabenseifner":       {8 * 6, 8 * 14 * 1024},
		"allreduce_algorithm=by_size":            {8 * 6, 8 * 14 * 1024},
		"allgather_algorithm=bruck":              {8 * 3, 8 * 7 * 8192},
		"allgather_algorithm=recursive_doubling": {8 * 3, 8 * 7 * 8192},
		"allgather_algorithm=ring":               {8 * 7, 8 * 7 * 8192},
		"alltoall_algorithm=pairwise":            {8 * 7, 8 * 7 * 8192},
		"alltoall_algorithm=bruck":               {8 * 3, 8 * 3 * 4 * 8192},
	} {
		call, _, _ := strings.Cut(setting, "_")
		var script string
		for rank := range 8 {
			script += fmt.Sprintf("%d %s count: 1024, type: \"double\"\n", rank, call)
		}
		r := play(t, 8, setting, script).clean()
		var got [2]int64
		for _, e := range r.events("protocol", "") {
			got[0], got[1] = got[0]+1, got[1]+e.Bytes
		}
		equal(t, setting, got, want)
	}
}

func TestRanksThatDisagreeAreNoFaultOfTheModel(t *testing.T) {
	for _, ranks := range [][]string{
		{"allreduce type=int op=sum count=9", "allreduce type=int op=max count=9"},
		{"allreduce type=int op=sum count=9", "allreduce type=float op=sum count=9"},
		{"bcast count=8", "bcast count=9"},
		{"allgatherv count=1 recv_counts=[1,2,3]", "allgatherv count=3 recv_counts=[1,3,2]", "allgatherv count=3 recv_counts=[1,2,3]"},
		{"alltoall count=8", "allgather count=8"},
	} {
		scenario, err := traces.Parse([]byte(naive.Script("", ranks...)))
		if err != nil {
			t.Fatal(err)
		}
		if result, err := sim.Run(scenario, sim.Options{Data: true}); err != nil || result.Mismatched > 0 {
			t.Errorf("%q: %v, %+v", ranks, err, result)
		}
	}
}
