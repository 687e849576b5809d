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
