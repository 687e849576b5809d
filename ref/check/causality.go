package check

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// maxCausalRanks bounds the vector clocks, whose memory grows with the square of the ranks.
const maxCausalRanks = 4096

// clock says how many calls of each rank are known to have started. It is
// never changed once shared. Only a trace with ready sends or ARMCI calls needs clocks.
type clock struct {
	calls []int64
	// doubtful says that there may be more order than this, through something that the trace does not show.
	doubtful bool
	// A snapshot shares calls with its rank, and has that rank's own entry here.
	rank  traces.WorldRank
	index int64
}

func (c *checker) startClocks() {
	for r := range c.eachRank {
		c.causal = c.causal || c.trace.Features(r.id)&(traces.ReadySends|traces.OneSided) != 0
	}
	if c.causal = c.causal && len(c.ranks) <= maxCausalRanks; !c.causal {
		return
	}
	zero := make([]int64, len(c.ranks))
	for i := range c.ranks {
		r := c.rank(traces.WorldRank(i))
		r.clock = &clock{calls: zero, rank: r.id, doubtful: r.concurrent || c.trace.Lacking(traces.LacksBeginning)}
	}
}

// snapshot is what is known to precede the rank's current call, that call included.
func (r *rank) snapshot() *clock {
	if r.clock == nil {
		return nil
	}
	now := *r.clock
	now.index = r.cursor.Index() + 1
	return &now
}

func (k *clock) has(event call) bool {
	return event.index < k.calls[event.rank] || (event.rank == k.rank && event.index < k.index)
}

// join returns a clock that knows all that k and other do.
func (k *clock) join(other *clock) *clock {
	if k == nil {
		return other
	}
	joined := *k
	joined.calls, joined.doubtful = slices.Clone(k.calls), k.doubtful || other.doubtful
	for rank, calls := range other.calls {
		joined.calls[rank] = max(joined.calls[rank], calls)
	}
	joined.calls[other.rank] = max(joined.calls[other.rank], other.index)
	return &joined
}

func (r *rank) learn(from *clock) {
	if r.clock != nil && from != nil {
		r.clock = r.clock.join(from)
	}
}

func (r *rank) doubtClock() {
	if r.clock != nil && !r.clock.doubtful {
		r.clock = &clock{calls: r.clock.calls, rank: r.id, doubtful: true}
	}
}

// observe adds what a rank knows for having seen o complete.
func (c *checker) observe(o *op) {
	r := o.owner
	switch {
	case !c.causal || o.home == nil || (o.side == sendSide && o.mode != traces.Synchronous):
	case o.side == collectiveSide && !o.loose:
		r.learn(o.clock)
	case o.partner != nil:
		r.learn(o.partner.clock)
	case o.loose || o.queued:
		r.doubtClock()
	}
}

// judgeReadySend asks whether anything orders the receive's posting before the send.
func (c *checker) judgeReadySend(send, recv *op) {
	if send.clock != nil && send.clock.has(recv.call) {
		return
	}
	late := recv.clock != nil && recv.clock.has(send.call)
	if send.clock == nil || (send.clock.doubtful && !late) {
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
