package check

import (
	"math"
	"slices"

	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// A neighborhood collective moves data only along the edges of its communicator's topology (8.6).

// neighborhood is a part's neighbors, by block. On an intra-communicator their ranks are their indexes.
type neighborhood struct {
	sources, destinations []traces.CommRank
	listed, cartesian     bool
	// sentIn has, for each source, the block that it sends in; -1 for MPI_PROC_NULL, and until the edges are judged.
	sentIn []int
}

func (n *neighborhood) setNeighbors(given *traces.Neighborhood) {
	n.sources, n.destinations, n.sentIn, n.listed = n.sources[:0], n.destinations[:0], n.sentIn[:0], given != nil
	if given != nil {
		n.sources, n.destinations = append(n.sources, given.Sources...), append(n.destinations, given.Destinations...)
		n.cartesian = given.Cartesian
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
	return c.validNeighbors(k, m, e)
}

func (c *checker) validNeighbors(k call, m *member, e *traces.Event) bool {
	for _, rank := range slices.Concat(e.Neighbors.Sources, e.Neighbors.Destinations) {
		if !m.isPeer(rank) && !isProcNull(rank) {
			return c.invalid(k, "a neighbor is not one of the %d ranks of %s", len(m.peers), c.names.Comm(k.comm))
		}
	}
	return true
}

// validConstructor judges the arguments that a trace keeps of a communicator's constructor.
func (c *checker) validConstructor(k call, m *member, e *traces.Event) bool {
	switch {
	case e.Call == traces.CommSplit && e.Value < 0:
		return c.invalid(k, "the color is negative, and not MPI_UNDEFINED: %d", e.Value)
	case e.Neighbors != nil:
		return c.validNeighbors(k, m, e)
	case e.Extra == nil:
		return true
	}
	size := int64(1)
	for _, side := range e.Extra.List {
		if side <= 0 {
			return c.invalid(k, "a side of the grid is %d, and must be positive", side)
		}
		size *= min(side, math.MaxInt32)
		if size > int64(len(m.peers)) {
			return c.invalid(k, "the grid %v is larger than the %d ranks of %s", e.Extra.List, len(m.peers), c.names.Comm(k.comm))
		}
	}
	return true
}

// absentSource returns the first source of a part that has not arrived.
func (rd *round) absentSource(p *part) need {
	for _, source := range p.sources {
		if !isProcNull(source) && rd.parts[source].member == nil {
			return need(source)
		}
	}
	return needsNobody
}

// clockOfSources is what a part learns from the sources that have arrived.
func (rd *round) clockOfSources(p *part) *race.Clock {
	known := p.clock
	for _, source := range p.sources {
		if !isProcNull(source) && rd.parts[source].member != nil && rd.parts[source].clock != nil {
			known = known.Join(rd.parts[source].clock)
		}
	}
	return known
}

// judgeEdges pairs the two ends of each edge whose ranks have both arrived, and compares them.
func (c *checker) judgeEdges(rd *round) bool {
	type ends struct{ from, to traces.CommRank }
	isThere := func(r traces.CommRank) bool { return !isProcNull(r) && rd.parts[r].member != nil && rd.parts[r].listed }
	disagree := func(e ends) bool {
		p, q := &rd.parts[e.from], &rd.parts[e.to]
		c.flagf(ruleEdges, []call{p.call, q.call}, "ranks %d and %d disagree on the edges from the first to the second",
			p.call.rank, q.call.rank)
		return false
	}
	unpaired := map[ends][]int{} // the sender's blocks
	for from := range traces.CommRank(len(rd.parts)) {
		for block, to := range rd.parts[from].destinations {
			if isThere(from) && isThere(to) {
				unpaired[ends{from, to}] = append(unpaired[ends{from, to}], block)
			}
		}
	}
	for to := range traces.CommRank(len(rd.parts)) {
		q := &rd.parts[to]
		q.sentIn = q.sentIn[:0]
		for block, from := range q.sources {
			q.sentIn = append(q.sentIn, -1)
			if !isThere(from) || !isThere(to) {
				continue
			}
			// Twin edges pair in order. On a grid, what is sent one way is received from the other (8.6).
			e, next := ends{from, to}, 0
			if q.cartesian {
				next = slices.Index(unpaired[e], block^1)
			}
			if next < 0 || len(unpaired[e]) == 0 {
				return disagree(e)
			}
			q.sentIn[block] = unpaired[e][next]
			unpaired[e][next] = unpaired[e][0]
			unpaired[e] = unpaired[e][1:]
			if p := &rd.parts[from]; !c.agree(p, &p.send, q.sentIn[block], q, &q.recv, block) {
				return false
			}
		}
	}
	for from := range traces.CommRank(len(rd.parts)) {
		for _, to := range rd.parts[from].destinations {
			if len(unpaired[ends{from, to}]) > 0 {
				return disagree(ends{from, to})
			}
		}
	}
	return true
}
