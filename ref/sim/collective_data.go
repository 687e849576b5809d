package sim

import (
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// A contribution is the bytes of one rank's part in a collective. Its result is held against a naive
// model, which knows no schedule: it takes each source's block in the order of ranks, and joins or folds them.
type contribution struct {
	*planner
	round    *round
	cost     int64
	arrivals []*arrival // of the current round, in the order of its steps
	// spoiled says that it got only a length, or another length than it expected. It then sends only lengths.
	spoiled bool
}

type arrival struct {
	into *part
	data []byte
}

// A round is the contributions to one collective, until all have ended.
type round struct {
	name      roundName
	parts     map[int32]*contribution
	first     *contribution
	disagrees bool // the program is wrong, and any result is right
	ended     int
	cost      int64
}

type roundName struct {
	comm   *comm
	tag    int32
	starts uint32 // of a persistent collective
}

// contribute gives the planner its buffers, unless they would take too much memory.
func (p *planner) contribute(label hwmodel.Label) *contribution {
	const perStep, copies = 256, 3
	s, given, taken := &p.machine.payloads, p.given.all().size, p.taken.all().size
	c := &contribution{planner: p, spoiled: true}
	cost := copies*(given+taken) + perStep*int64(p.given.n+p.taken.n)
	if p.given.n+p.taken.n == 0 || cost > s.budget {
		return c
	}
	p.call = new(p.call.Clone())
	p.findOperator()
	operands := fillPattern(label, given)
	if p.call.Call.Reduces() {
		p.operator.MakeExact(operands, p.me < 16)
	}
	p.given.lay(operands)
	p.taken.lay(make([]byte, taken))
	p.moves, c.spoiled, c.cost = true, false, cost
	return c
}

func (c *contribution) join(name roundName) {
	s := &c.machine.payloads
	if c.round = s.rounds[name]; c.round == nil {
		c.round = &round{name: name, parts: map[int32]*contribution{}}
		s.rounds[name] = c.round
	}
	rd := c.round
	rd.cost, s.budget = rd.cost+c.cost, s.budget-c.cost
	if !c.moves {
		return
	}
	if rd.parts[c.view.index] = c; rd.first == nil {
		rd.first = c
	}
	rd.disagrees = rd.disagrees || !c.agreesWith(rd.first)
}

func (c *contribution) agreesWith(other *contribution) bool {
	a, b := c.call, other.call
	row, isIntra := mpi.Of(a.Call), !c.view.comm.Inter()
	sharesCounts := isIntra && row.Flow == mpi.AllToAll && row.Blocks != mpi.Both
	sameSize := func(x, y []byte) bool { return len(x) == len(y) }
	return a.Call == b.Call && c.operator == other.operator && (!isIntra || a.Root == b.Root) &&
		(!sharesCounts || row.Scatters() || slices.EqualFunc(c.taken.bytes, other.taken.bytes, sameSize))
}

// load gives a step's operation memory, and for a send its bytes.
func (c *contribution) load(op *operation, data *part) {
	if c.spoiled {
		return
	}
	p := &op.payload
	p.blockSize = max(data.size, 1)
	p.block = op.rank.Memory.Alloc(p.blockSize)
	op.Buffer.Addr, op.Hollow = p.block, false
	if op.receives {
		p.arrival = &arrival{into: data}
		c.arrivals = append(c.arrivals, p.arrival)
	} else {
		op.rank.Memory.Write(p.block, data.read())
	}
}

func (c *contribution) unload(op *operation) {
	p := &op.payload
	if p.arrival != nil {
		c.spoiled = c.spoiled || op.Hollow || op.Status.Size != op.Buffer.Size
		p.arrival.data = make([]byte, op.Buffer.Size)
		op.rank.Memory.Read(p.block, p.arrival.data)
	}
	p.free(op.rank)
}

func (c *contribution) takeArrivals() {
	for _, a := range c.arrivals {
		a.into.write(a.data)
	}
	c.arrivals = nil
}

func (c *contribution) end(of *collective) {
	rd, s := c.round, &c.machine.payloads
	if !c.spoiled && !rd.disagrees && !of.request.failed {
		if c.finish != nil {
			c.finish()
		}
		c.verify(of)
	}
	if rd.ended++; rd.ended == c.n {
		s.budget += rd.cost
		delete(s.rounds, rd.name)
	}
}

func (c *contribution) verify(of *collective) {
	got, want := c.taken.all(), make([]byte, 0, c.taken.all().size)
	sources := c.sources()
	for i, source := range sources {
		reduces, theirs := c.call.Call.Reduces(), c.round.parts[source.index]
		own := c.taken.at(i)
		block := own.read() // where nothing is delivered
		if source.index >= 0 {
			if theirs == nil || theirs.given.n == 0 {
				return
			}
			block = theirs.given.bytes[source.block%theirs.given.n]
		}
		switch {
		case int64(len(block)) != own.size:
			return
		case reduces && i > 0:
			c.operator.Apply(want, block)
		default:
			want = append(want, block...)
		}
	}
	if len(sources) == 0 {
		return
	}
	c.machine.result.CollectivesVerified++
	if !c.operator.Same(got.read(), want) {
		of.rank.mismatch(of.label.Index, got.read(), want, "what the collective should give")
	}
}

// A source is a member, and which of its blocks is for this rank. Its index is negative where the block stays as it is.
type source struct {
	index int32
	block int
}

func (c *contribution) sources() (all []source) {
	row, place := mpi.Of(c.call.Call), c.view.comm.At(c.view.index)
	if row.Flow == mpi.Neighbors {
		return c.neighborSources()
	}
	span := row.Flow.Sources(place, comms.Root(c.call, place))
	if row.Flow == mpi.Prefix {
		span.End++
	}
	for index := span.First; index < span.End && c.taken.n > 0; index++ {
		s := source{index, int(c.view.rank)}
		if index == place.Index && (row.Flow == mpi.AllToRoot && !row.Takes(mpi.Op) || place.Inter()) {
			s.index = -1
		}
		all = append(all, s)
	}
	return all
}

// neighborSources pairs the edges between two ranks in their order, and in a grid each with the opposite direction (8.6).
func (c *contribution) neighborSources() (all []source) {
	n, seen := c.call.Neighbors, map[traces.CommRank]int{}
	for i, rank := range n.Sources {
		s := source{int32(rank), i ^ 1}
		switch theirs := c.round.parts[s.index]; {
		case rank == traces.ProcNull:
			s.index = -1
		case theirs == nil:
			return nil
		case !n.Cartesian:
			s.block = seen[rank] + slices.Index(theirs.call.Neighbors.Destinations[seen[rank]:], traces.CommRank(c.me))
			if s.block < seen[rank] {
				return nil
			}
			seen[rank] = s.block + 1
		}
		all = append(all, s)
	}
	return all
}
