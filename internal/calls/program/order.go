package program

import (
	"math"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// Never is the index of a call that does not exist.
const Never = math.MaxInt32

// Sources returns the ranks without whom a rank's part in a collective cannot end.
func (p *Program) Sources(part *Op) []traces.WorldRank {
	round := &p.Rounds[part.Round]
	if sources, listed := round.sources[part.Rank]; listed {
		return sources
	}
	return round.Ranks(p.sourceSpan(part))
}

func (p *Program) sourceSpan(part *Op) mpi.Span {
	round := &p.Rounds[part.Round]
	me, _ := round.Index(part.Rank)
	root := int32(mpi.NoRoot)
	switch {
	case round.Inter() && mpi.Of(part.Name).Class != mpi.Collective:
		return mpi.Span{End: int32(len(round.Members))}
	case part.Target >= 0:
		root, _ = round.Index(part.Target)
	case part.Peer == traces.RootHere:
		root = me
	}
	return mpi.Of(part.Name).Flow.Sources(round.At(me), root)
}

// IsBarrier reports whether each part of a round needs all the others.
func (p *Program) IsBarrier(part *Op) bool {
	round := &p.Rounds[part.Round]
	return round.sources == nil && !round.Inter() && mpi.Of(part.Name).Flow == mpi.AllToAll
}

// Needs reports whether one rank's part in a collective ends only after another's has begun.
func (p *Program) Needs(part, other *Op) bool {
	round := &p.Rounds[part.Round]
	index, _ := round.Index(other.Rank)
	if sources, listed := round.sources[part.Rank]; listed {
		return part.Rank != other.Rank && slices.Contains(sources, other.Rank)
	}
	return part.Rank != other.Rank && p.sourceSpan(part).Has(index)
}

// PartOf returns a rank's part in the round of another's, or NoOp.
func (p *Program) PartOf(rank traces.WorldRank, other *Op) OpID {
	parts := p.Rounds[other.Round].Ops
	i, found := slices.BinarySearchFunc(parts, rank, func(id OpID, r traces.WorldRank) int { return int(p.Ops[id].Rank - r) })
	if !found {
		return NoOp
	}
	return parts[i]
}

// Effects returns, for each rank, the first call that can return only after
// another rank has gone on from one of the given points, or Never.
func (p *Program) Effects(causes []Point) []int32 {
	effects := make([]int32, len(p.Calls))
	scanned := make([]int32, len(p.Calls)) // the calls from here on have been followed
	for rank := range effects {
		effects[rank], scanned[rank] = Never, int32(len(p.Calls[rank]))
	}
	work := append([]Point(nil), causes...)
	reach := func(o *Op) {
		if o.DoneAt >= 0 && o.DoneAt < effects[o.Rank] {
			effects[o.Rank], work = o.DoneAt, append(work, Point{o.Rank, o.DoneAt + 1})
		}
	}
	followed := make([]bool, len(p.Rounds))
	for len(work) > 0 {
		from := work[0]
		work = work[1:]
		for ; scanned[from.Rank] > from.Index; scanned[from.Rank]-- {
			first, end := p.Calls[from.Rank][scanned[from.Rank]-1].Posted()
			for id := first; id < end; id++ {
				p.follow(&p.Ops[id], followed, reach)
			}
		}
	}
	return effects
}

// follow visits the operations that must wait for o to be posted.
func (p *Program) follow(o *Op, followed []bool, reach func(*Op)) {
	switch {
	case o.Round >= 0 && !followed[o.Round]:
		ops := p.Rounds[o.Round].Ops
		if mpi.Of(o.Name).Flow == mpi.RootToAll && o.Rank != o.Target && o.Peer != traces.RootHere {
			return
		}
		reached := 0
		for _, id := range ops {
			if p.Needs(&p.Ops[id], o) {
				reach(&p.Ops[id])
				reached++
			}
		}
		followed[o.Round] = reached == len(ops)-1
	case o.Partner == NoOp || o.Target == o.Rank:
	case o.Side == calltext.Send || (o.Takes && p.Ops[o.Partner].Mode == traces.Synchronous):
		reach(&p.Ops[o.Partner])
	}
}

// Cause returns the operation of another rank that a call was last kept waiting
// for, by the trace's times: the one posted last among those posted while it waited.
func (p *Program) Cause(at Point) OpID {
	c := p.At(at)
	cause, latest := NoOp, c.Start
	consider := func(id OpID) {
		if id == NoOp || p.Ops[id].Rank == at.Rank {
			return
		}
		if start := p.At(p.Ops[id].Point()).Start; start > latest && start <= c.End() {
			cause, latest = id, start
		}
	}
	for _, w := range p.Waits(c) {
		switch o := &p.Ops[w.Op]; {
		case !w.Chosen:
		case o.Round >= 0 && p.Rounds[o.Round].sources != nil:
			for _, source := range p.Sources(o) {
				consider(p.PartOf(source, o))
			}
		case o.Round >= 0:
			consider(p.lastToArrive(o))
		default:
			consider(o.Partner)
		}
	}
	return cause
}

// lastToArrive returns the latest part of o's round, or its root if o was over before that came.
func (p *Program) lastToArrive(o *Op) OpID {
	round := &p.Rounds[o.Round]
	if round.last == 0 {
		for _, id := range round.Ops {
			if round.last == 0 || p.At(p.Ops[id].Point()).Start > p.At(p.Ops[round.last-1].Point()).Start {
				round.last = id + 1
			}
			if p.Ops[id].Rank == p.Ops[id].Target {
				round.root = id + 1
			}
		}
	}
	if o.DoneAt >= 0 && p.At(p.Ops[round.last-1].Point()).Start > p.Calls[o.Rank][o.DoneAt].End() {
		return round.root - 1
	}
	return round.last - 1
}

// IsSparse reports whether some part of the round needs fewer ranks than its flow says.
func (r *Round) IsSparse() bool { return r.sources != nil }
