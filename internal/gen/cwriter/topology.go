package cwriter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

func (w *scenarioWriter) noteTopology(e *traces.Event) {
	if e.Neighbors == nil {
		return
	}
	if e.Comm <= traces.Self {
		w.setup.err = errors.New("in C a predefined communicator has no topology; write a .jsonl file")
		return
	}
	if w.topologies == nil {
		w.topologies = map[traces.CommID]map[traces.WorldRank]*traces.Neighborhood{}
	}
	if w.topologies[e.Comm] == nil {
		w.topologies[e.Comm] = map[traces.WorldRank]*traces.Neighborhood{}
	}
	w.topologies[e.Comm][w.rank] = e.Clone().Neighbors
}

// declareTopologies replaces each communicator that has a topology by a distributed graph with its edges.
func (w *scenarioWriter) declareTopologies(text *strings.Builder) {
	edges := func(ranks []traces.CommRank) string {
		ranks = slices.DeleteFunc(slices.Clone(ranks), func(r traces.CommRank) bool { return r == traces.ProcNull })
		return fmt.Sprintf("%d, %s, %s", len(ranks), List("int", ranks), List("int", slices.Repeat([]int{1}, len(ranks))))
	}
	for _, id := range slices.Sorted(maps.Keys(w.topologies)) {
		for _, rank := range w.trace.Comms[id].Group {
			n := cmp.Or(w.topologies[id][rank], w.impliedNeighbors(id, rank))
			fmt.Fprintf(text, "  if (rank == %d) MPI_Dist_graph_create_adjacent(comm%d, %s, %s, MPI_INFO_NULL, 0, &comm%[2]d);\n",
				rank, id, edges(n.Sources), edges(n.Destinations))
		}
	}
}

// impliedNeighbors gives a rank that makes no call the other ends of the others' edges.
func (w *scenarioWriter) impliedNeighbors(id traces.CommID, rank traces.WorldRank) *traces.Neighborhood {
	implied, me := new(traces.Neighborhood), w.comms.Rank(rank, id)
	for peer, member := range w.trace.Comms[id].Group {
		n := cmp.Or(w.topologies[id][member], new(traces.Neighborhood))
		for _, to := range n.Destinations {
			if to == me {
				implied.Sources = append(implied.Sources, traces.CommRank(peer))
			}
		}
		for _, from := range n.Sources {
			if from == me {
				implied.Destinations = append(implied.Destinations, traces.CommRank(peer))
			}
		}
	}
	return implied
}
