package sim

import (
	"math/bits"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// A circle numbers the members from a root. The patterns below work in those numbers.
type circle struct {
	*planner
	root, at int
}

func (p *planner) from(root int) circle { return circle{p, root, (p.me + p.n - root) % p.n} }
func (c circle) rank(at int) int        { return (at + c.root + c.n) % c.n }

func (p *planner) broadcast() {
	c, data := p.from(int(p.call.Root)), p.taken.all()
	if c.at == 0 {
		data.set(p.given.all())
	}
	if p.choose(&p.machine.settings.algorithms.bcast, data.size) == binomial {
		c.down(func(int, int) part { return data })
		return
	}
	chunks := data.chunks(p.n, 1)
	c.down(chunks.run)
	c.ring(chunks, 0, p.receive)
}

func (p *planner) reduce() {
	c, sum := p.from(int(p.call.Root)), p.taken.all()
	if c.at != 0 {
		sum = p.scratch(p.given.each)
	}
	sum.set(p.given.all())
	if p.choose(&p.machine.settings.algorithms.reduce, sum.size) == binomial {
		c.up(sum)
		return
	}
	if core := c.foldIn(sum); c.at < core {
		chunks := c.halve(sum, core)
		bit := 1
		for ; bit < core && c.at&bit == 0; bit *= 2 {
			p.receive(c.rank(c.at+bit), chunks.run(c.at+bit, bit))
		}
		if p.endRound(); bit < core {
			p.send(c.rank(c.at-bit), chunks.run(c.at, bit))
		}
	}
}

func (p *planner) allreduce() {
	c, sum := p.from(0), p.taken.all()
	sum.set(p.given.all())
	switch p.choose(&p.machine.settings.algorithms.allreduce, sum.size) {
	case binomial:
		c.up(sum)
		c.down(func(int, int) part { return sum })
		return
	case ring:
		p.findOperator()
		chunks := sum.chunks(p.n, p.operator.Size())
		c.ring(chunks, 0, p.combine)
		c.ring(chunks, 1, p.receive)
		return
	}
	core := 1 << (bits.Len(uint(p.n)) - 1)
	if p.me >= core {
		p.receive(p.me-core, sum)
	}
	switch c.foldIn(sum); {
	case p.me >= core:
	case p.algorithm == rabenseifner:
		c.double(c.halve(sum, core))
	default:
		for bit := 1; bit < core; bit *= 2 {
			p.combine(p.me^bit, sum)
			p.send(p.me^bit, sum)
			p.endRound()
		}
	}
	if p.me+core < p.n {
		p.send(p.me+core, sum)
	}
}

func (p *planner) allgather() {
	p.taken.at(p.me).set(p.given.all())
	switch p.choose(&p.machine.settings.algorithms.allgather, p.taken.all().size) {
	case ring:
		p.from(0).ring(&p.taken, 0, p.receive)
	case recursiveDoubling:
		p.from(0).double(&p.taken)
	default:
		p.disseminate(func(last, count int) part { return p.taken.run(last-count+1, count) })
	}
}

// alltoall by Bruck's algorithm moves a block 2^k ranks on for each bit k of the distance that it has to go.
func (p *planner) alltoall() {
	if p.choose(&p.machine.settings.algorithms.alltoall, p.taken.each) != bruck {
		p.exchange()
		return
	}
	byDistance := &blocks{n: p.n, each: p.taken.each}
	if p.moves {
		byDistance.lay(make([]byte, byDistance.all().size))
		byDistance.all().set(p.given.run(p.me, p.n))
		p.finish = func() {
			for distance := range p.n {
				p.taken.at(p.me - distance).set(byDistance.at(distance))
			}
		}
	}
	for bit := 1; bit < p.n; bit *= 2 {
		p.receive((p.me+p.n-bit)%p.n, byDistance.withBit(bit))
		p.send((p.me+bit)%p.n, byDistance.withBit(bit))
		p.endRound()
	}
}

func (p *planner) scratch(size int64) part {
	b := blocks{n: 1, each: size}
	if p.moves {
		b.lay(make([]byte, size))
	}
	return b.all()
}

// disseminate is Bruck's pattern: in round k a rank passes all that it has to
// the rank 2^k on. upTo gives so many blocks that end at a rank.
func (p *planner) disseminate(upTo func(last, count int) part) {
	p.algorithm = bruck
	for distance := 1; distance < p.n; distance *= 2 {
		from, count := (p.me+p.n-distance)%p.n, min(distance, p.n-distance)
		p.receive(from, upTo(from, count))
		p.send((p.me+distance)%p.n, upTo(p.me, count))
		p.endRound()
	}
}

// exchange sends one block to every peer and receives one from each.
func (p *planner) exchange() {
	p.algorithm = pairwise
	if v := p.view; v.comm.Inter() { // the sides may differ in size, so they have no rounds in common
		for i := range v.peers.Len() {
			p.receive(int(v.peers.First)+i, p.resultFrom(i, i == 0))
			p.send(int(v.peers.First)+i, p.given.at(i))
		}
		return
	}
	p.resultFrom(p.me, true).set(p.given.at(p.me))
	// Among many ranks, the v and w forms often have few partners each.
	call := p.call.Call.Blocking()
	skipsEmpty := p.n > exchangeWidth && (call == traces.Alltoallv || call == traces.Alltoallw)
	for distance := 1; distance < p.n; distance++ {
		from, to := (p.me+p.n-distance)%p.n, (p.me+distance)%p.n
		if block := p.resultFrom(from, false); block.size > 0 || !skipsEmpty {
			p.receive(from, block)
		}
		if block := p.given.at(to); block.size > 0 || !skipsEmpty {
			p.send(to, block)
		}
		if distance%exchangeWidth == 0 {
			p.endRound()
		}
	}
}

// resultFrom returns where a peer's block goes. The first of a reduction's operands is only copied.
func (p *planner) resultFrom(peer int, isFirst bool) part {
	if p.call.Call.Reduces() && !isFirst {
		return p.combining(p.taken.all())
	}
	return p.taken.at(peer)
}

// linear has the root talk to each rank. Its own block it leaves where it is.
func (p *planner) linear(row *mpi.Call) {
	p.algorithm = linear
	first, inward := int(p.view.peers.First), row.Flow == mpi.AllToRoot
	switch root := first + int(p.call.Root); {
	case p.call.Root == traces.ProcNull:
	case p.isRoot():
		for i := range p.view.peers.Len() {
			if first+i != p.me && inward {
				p.receive(first+i, p.resultFrom(i, i == 0))
			} else if first+i != p.me {
				p.send(first+i, p.given.at(i))
			}
		}
	case inward:
		p.send(root, p.given.all())
	default:
		p.receive(root, p.taken.all())
	}
}

// neighbors receives a block from each source and sends one to each destination, all at once (8.6).
func (p *planner) neighbors(n *traces.Neighborhood) {
	p.algorithm = linear
	each := func(ranks []traces.CommRank, b *blocks, step func(peer int, data part)) {
		for i, rank := range ranks {
			if p.view.peers.holds(rank) {
				step(int(rank), b.at(i))
			} else if rank != traces.ProcNull {
				p.err = traces.ErrRank
			}
		}
	}
	each(n.Sources, &p.taken, p.receive)
	first := len(p.steps)
	each(n.Destinations, &p.given, p.send)
	// Where both neighbors of a dimension are one rank, it receives first what is sent last.
	for i := first; n.Cartesian && i+1 < len(p.steps); i++ {
		if p.steps[i].peer == p.steps[i+1].peer {
			p.steps[i], p.steps[i+1], i = p.steps[i+1], p.steps[i], i+1
		}
	}
}

// prefix is the scan in which round k takes the partial result from 2^k below.
func (p *planner) prefix(exclusive bool) {
	p.algorithm = recursiveDoubling
	sum := p.taken.all()
	if exclusive {
		sum = p.scratch(sum.size)
	}
	sum.set(p.given.all())
	for distance := 1; distance < p.n; distance *= 2 {
		if p.me >= distance {
			into := p.combining(sum)
			if exclusive && p.moves {
				into.also = new(p.resultFrom(0, distance == 1))
			}
			p.receive(p.me-distance, into)
		}
		if p.me+distance < p.n {
			p.send(p.me+distance, sum)
		}
		p.endRound()
	}
}

// reach returns how many members from this one on its subtree may span, in a binomial tree.
func (c circle) reach() int {
	if c.at == 0 {
		return 1 << bits.Len(uint(c.n))
	}
	return c.at & -c.at
}

// down passes data down a binomial tree, to the farthest child first. forSubtree gives what so many members need.
func (c circle) down(forSubtree func(first, count int) part) {
	if c.at != 0 {
		c.receive(c.rank(c.at-c.reach()), forSubtree(c.at, min(c.reach(), c.n-c.at)))
		c.endRound()
	}
	for distance := c.reach() / 2; distance > 0; distance /= 2 {
		if child := c.at + distance; child < c.n {
			c.send(c.rank(child), forSubtree(child, min(distance, c.n-child)))
		}
	}
	c.endRound()
}

// up reduces along the same tree.
func (c circle) up(sum part) {
	for distance := c.reach() / 2; distance > 0; distance /= 2 {
		if c.at+distance < c.n {
			c.combine(c.rank(c.at+distance), sum)
		}
	}
	if c.endRound(); c.at != 0 {
		c.send(c.rank(c.at-c.reach()), sum)
		c.endRound()
	}
}

// ring passes each block once round. A member begins with the block that lies ahead of its own number by so much.
func (c circle) ring(b *blocks, ahead int, take func(peer int, into part)) {
	for round := range c.n - 1 {
		take(c.rank(c.at-1), b.at(c.at+ahead-round-1))
		c.send(c.rank(c.at+1), b.at(c.at+ahead-round))
		c.endRound()
	}
}

// foldIn has the members beyond the largest power of two hand their operands in, and returns that power.
func (c circle) foldIn(sum part) (core int) {
	core = 1 << (bits.Len(uint(c.n)) - 1)
	if c.at >= core {
		c.send(c.rank(c.at-core), sum)
	} else if c.at+core < c.n {
		c.combine(c.rank(c.at+core), sum)
		c.endRound()
	}
	return core
}

// halve is Rabenseifner's reduce-scatter: across each bit a member gives away half of what it answers for. It ends with its own chunk.
func (c circle) halve(sum part, core int) *blocks {
	c.findOperator()
	chunks := sum.chunks(core, c.operator.Size())
	for bit := core / 2; bit > 0; bit /= 2 {
		kept := c.at &^ (bit - 1)
		c.combine(c.rank(c.at^bit), chunks.run(kept, bit))
		c.send(c.rank(c.at^bit), chunks.run(kept^bit, bit))
		c.endRound()
	}
	return chunks
}

// double is the allgather in which a member trades all that it has across each bit.
func (c circle) double(b *blocks) {
	for bit := 1; bit < b.n; bit *= 2 {
		held := c.at &^ (bit - 1)
		c.receive(c.rank(c.at^bit), b.run(held^bit, bit))
		c.send(c.rank(c.at^bit), b.run(held, bit))
		c.endRound()
	}
}
