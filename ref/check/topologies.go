package check

import (
	"slices"

	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// A neighborhood collective moves data only along the edges of its communicator's topology (8.6).

// neighborhood is a part's neighbors, without MPI_PROC_NULL. On an intra-communicator their ranks are their indexes.
type neighborhood struct{ sources, destinations []traces.CommRank }

func (n *neighborhood) setNeighbors(listed *traces.Neighborhood) {
	n.sources, n.destinations = n.sources[:0], n.destinations[:0]
	if listed != nil {
		n.sources = slices.DeleteFunc(append(n.sources, listed.Sources...), isProcNull)
		n.destinations = slices.DeleteFunc(append(n.destinations, listed.Destinations...), isProcNull)
	}
}

func isProcNull(rank traces.CommRank) bool { return rank == traces.ProcNull }

func (c *checker) validNeighborhood(k call, m *member, e *traces.Event) bool {
	if e.Neighbors == nil || m.Inter() {
		return c.invalid(k, "%s has no topology", c.names.Comm(k.comm))
	}
	if e.Send.Place == traces.InPlace {
		return c.invalid(k, "a neighborhood collective cannot take MPI_IN_PLACE")
	}
	for _, rank := range slices.Concat(e.Neighbors.Sources, e.Neighbors.Destinations) {
		if !m.isPeer(rank) && !isProcNull(rank) {
			return c.invalid(k, "a neighbor is not one of the %d ranks of %s", len(m.peers), c.names.Comm(k.comm))
		}
	}
	return true
}

// trackNeighborhood watches a receive buffer only if all of it is used: the block of MPI_PROC_NULL is left alone.
func (c *checker) trackNeighborhood(o *op, e *traces.Event) {
	if slices.ContainsFunc(e.Neighbors.Destinations, func(r traces.CommRank) bool { return !isProcNull(r) }) {
		c.track(o, 0, &e.Send, e.Send.Count, false)
	}
	if sources := e.Neighbors.Sources; !slices.ContainsFunc(sources, isProcNull) && e.Recv.Count < 1<<32 {
		c.track(o, 1, &e.Recv, e.Recv.Count*int64(len(sources)), true)
	}
}

// absentSource returns the first source of a part that has not arrived.
func (rd *round) absentSource(p *part) need {
	for _, source := range p.sources {
		if rd.parts[source].member == nil {
			return need(source)
		}
	}
	return needsNobody
}

// clockOfSources is what a part learns from the sources that have arrived.
func (rd *round) clockOfSources(p *part) *race.Clock {
	known := p.clock
	for _, source := range p.sources {
		if q := &rd.parts[source]; q.member != nil && q.clock != nil {
			known = known.Join(q.clock)
		}
	}
	return known
}

// judgeEdges compares the two ends of each edge whose ranks have both arrived.
func (c *checker) judgeEdges(rd *round) bool {
	surplus := map[[2]traces.CommRank]int{} // how many more edges a source has than its destination
	for i := range traces.CommRank(len(rd.parts)) {
		if p := &rd.parts[i]; p.member != nil {
			for _, to := range p.destinations {
				surplus[[2]traces.CommRank{i, to}]++
			}
			for _, from := range p.sources {
				surplus[[2]traces.CommRank{from, i}]--
			}
		}
	}
	judge := func(from, to traces.CommRank) bool {
		p, q := &rd.parts[from], &rd.parts[to]
		switch {
		case p.member == nil || q.member == nil:
			return true
		case surplus[[2]traces.CommRank{from, to}] != 0:
			c.flagf(ruleEdges, []call{p.call, q.call}, "ranks %d and %d disagree on the edges from the first to the second",
				p.call.rank, q.call.rank)
			return false
		}
		return c.agree(p, &p.send, 0, q, &q.recv, 0)
	}
	for i := range traces.CommRank(len(rd.parts)) {
		if slices.ContainsFunc(rd.parts[i].destinations, func(to traces.CommRank) bool { return !judge(i, to) }) ||
			slices.ContainsFunc(rd.parts[i].sources, func(from traces.CommRank) bool { return !judge(from, i) }) {
			return false
		}
	}
	return true
}
