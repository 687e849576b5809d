package check

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// maxCausalRanks bounds the vector clocks, whose memory grows with the square of the ranks.
const maxCausalRanks = 4096

func (k *call) point() race.Point { return race.Point{Rank: k.rank, Index: k.index} }

func (r *rank) point() race.Point { return race.Point{Rank: r.id, Index: r.index} }

// startClocks gives the ranks vector clocks, which only ready sends, one-sided calls and files need.
func (c *checker) startClocks() {
	for r := range c.eachRank {
		c.causal = c.causal || c.trace.Features(r.id)&(traces.ReadySends|traces.OneSided|traces.WindowsOrFiles) != 0
	}
	c.causal = c.causal && len(c.ranks) <= maxCausalRanks
	if !c.causal {
		return
	}
	for i, first := range race.Clocks(len(c.ranks)) {
		r := c.rank(traces.WorldRank(i))
		first.Doubtful = r.concurrent || c.trace.Lacking(traces.LacksBeginning)
		r.clock = &first
	}
}

// snapshot is what is known to precede the rank's current call, that call included.
func (r *rank) snapshot() *race.Clock {
	if r.clock == nil {
		return nil
	}
	return r.clock.At(r.index)
}

func (r *rank) learn(from *race.Clock) {
	if r.clock != nil && from != nil {
		r.clock = r.clock.Join(from)
	}
}

func (r *rank) doubtClock() { r.clock = r.clock.Doubted() }

// observe adds what a rank knows for having seen o complete.
func (c *checker) observe(o *op) {
	r := o.owner
	switch {
	case !c.causal || o.home == nil || (o.side == sendSide && o.mode != traces.Synchronous):
	case o.side == objectSide:
	case o.side == collectiveSide && !o.unpaired:
		r.learn(o.clock)
	case o.partner != nil && !o.isPooled():
		r.learn(o.partner.clock)
	case o.unpaired || o.queued || o.isPooled():
		r.doubtClock()
	}
}

// knownToAll reports whether every call that is yet to come follows a point.
func (c *checker) knownToAll(p race.Point) bool {
	return !slices.ContainsFunc(c.ranks, func(r *rank) bool {
		return r != nil && r.id != p.Rank && (r.state != finalized || r.thread != nil) && !r.clock.Has(p)
	})
}

// judgeReadySend asks whether anything orders the receive's posting before the send.
func (c *checker) judgeReadySend(send, recv *op) {
	if send.clock != nil && send.clock.Has(recv.point()) {
		return
	}
	late := recv.clock != nil && recv.clock.Has(send.point())
	if send.clock == nil || (send.clock.Doubtful && !late) {
		c.undecided.readySends++
		return
	}
	broken, message := ruleReadySend, "rank %d starts a ready send before rank %d has posted the receive"
	if !late {
		message = "nothing makes rank %d's ready send wait until rank %d has posted the receive"
		// The program may order the two by other means than MPI. Times cannot prove a fault, but they can excuse one.
		if !c.scenario && recv.start < send.start {
			broken = broken.asWarning()
		}
	}
	if f := c.flag(broken, send.call, recv.call); f != nil {
		f.Message = fmt.Sprintf(message, send.rank, recv.rank)
	}
}

// holdsAll reports whether every rank is inside a round, and learns there of all that the others have done.
func (c *checker) holdsAll(rd *round) bool {
	if rd.arrived != len(c.ranks) || rd.comm.broken || mpi.Of(rd.first.name).Flow != mpi.AllToAll {
		return false
	}
	for i := range rd.parts {
		p := &rd.parts[i]
		if row := mpi.Of(p.name); p.op == nil || row.Form != mpi.Blocking || p.member.rank.concurrent ||
			row.Class == mpi.FileCollective || row.Class == mpi.SplitBegin {
			return false
		}
	}
	return true
}
