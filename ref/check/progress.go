package check

import (
	"cmp"
	"math"
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// stalls is what the checker keeps between the moments at which no rank can move.
type stalls struct {
	fresh   []*rank // blocked since the last stall: a new cycle nearly always runs through one
	graph   waitGraph
	scratch []*node
	moved   bool
}

func (s *stalls) noteBlocked(r *rank) {
	if !r.fresh {
		r.fresh, s.fresh = true, append(s.fresh, r)
	}
}

// impasse is a set of ranks that wait only for each other, or for ranks that will do nothing more.
type impasse struct {
	nodes []*node
	waits []edge // of its ranks
}

// resolveStall lets some rank go on, or finds it deadlocked. It returns false when no rank is blocked.
func (c *checker) resolveStall() bool {
	if c.rma != nil {
		c.grantMutexes()
	}
	if c.objects != nil {
		c.grantLocks()
	}
	if len(c.runnable) > 0 || c.feedThreads(4*readAhead) {
		return true
	}
	c.decideStirred()
	if len(c.runnable) > 0 {
		return true
	}
	s := &c.stalls
	for _, r := range s.fresh {
		r.fresh = false
	}
	roots := s.fresh
	s.fresh = s.fresh[:0]
	if c.resolveImpasses(roots) {
		return true
	}
	roots = c.blockedThreads()
	return c.resolveImpasses(roots) || c.bufferAnywhere(roots) || c.feedThreads(math.MaxInt) ||
		c.eachChosenImpasse(c.forceChosen)
}

// resolveImpasses resolves the impasses that the roots wait for: those that are
// certain if there are any, else the rest.
func (c *checker) resolveImpasses(roots []*rank) bool {
	s := &c.stalls
	s.moved = false
	c.buildGraph(roots)
	c.markMayProceed()
	stuck := func(n *node) bool { return !n.mayProceed && !n.dead }
	s.graph.components(stuck, func(e edge) bool { return !e.escapes }, func(nodes []*node) {
		if k, closed := impasseOf(nodes, func(e edge) bool { return !e.escapes && !e.to.mayProceed }); closed {
			c.resolveCertain(k)
		}
	})
	// Where another choice might have avoided the impasse, needing buffering is no finding.
	return s.moved || c.passOpenEnds() || c.eachChosenImpasse(func(k impasse) { c.release(k.pick(mayBuffer), nil) })
}

// bufferAnywhere releases ranks outside the impasses, whose next calls may settle a choice within one.
func (c *checker) bufferAnywhere(ranks []*rank) bool {
	for _, r := range ranks {
		c.release(slices.DeleteFunc(slices.Clone(r.waiting), func(o *op) bool { return o.done || !mayBuffer(o) }), nil)
	}
	return c.stalls.moved
}

// eachChosenImpasse visits the impasses that there are if every choice stays as the trace has it.
func (c *checker) eachChosenImpasse(visit func(impasse)) bool {
	s := &c.stalls
	waiting := func(n *node) bool { return len(n.edges) > 0 && !n.dead }
	s.graph.components(waiting, func(edge) bool { return true }, func(nodes []*node) {
		if k, closed := impasseOf(nodes, func(e edge) bool { return len(e.to.edges) > 0 || e.to.dead }); closed {
			c.undecided.contested += int64(min(len(k.pick((*op).isPooled)), 1))
			visit(k)
		}
	})
	return s.moved
}

// impasseOf reports whether a component waits for no other that might yet move, along the edges that count.
func impasseOf(nodes []*node, counts func(edge) bool) (k impasse, closed bool) {
	for _, n := range nodes {
		for _, e := range n.edges {
			if !counts(e) {
				continue
			}
			if !e.to.dead && e.to.component != n.component {
				return impasse{}, false
			}
			if e.op != nil {
				k.waits = append(k.waits, e)
			}
		}
	}
	k.nodes = nodes
	slices.SortFunc(k.waits, func(a, b edge) int {
		return cmp.Or(cmp.Compare(a.op.rank, b.op.rank), cmp.Compare(a.op.order, b.op.order))
	})
	return k, true
}

func (k impasse) pick(wanted func(*op) bool) []*op {
	var ops []*op
	for _, e := range k.waits {
		if !e.op.done && wanted(e.op) {
			ops = append(ops, e.op)
		}
	}
	return ops
}

// A call that never returned is judged as unbuffered and synchronizing.
func mayBuffer(o *op) bool { return !o.owner.event.Pending && o.bufferable() }

func (c *checker) returned(o *op) bool { return !c.scenario && !o.owner.event.Pending }

// resolveCertain resolves an impasse that no other choice of the run would have avoided.
func (c *checker) resolveCertain(k impasse) {
	if ops := k.pick(mayBuffer); len(ops) > 0 {
		c.release(ops, c.describeStall(k, ops, true))
		return
	}
	if c.forceReturned(k) {
		return
	}
	if slices.ContainsFunc(k.waits, func(e edge) bool { return e.op.done }) {
		return // its round was closed by an earlier impasse of this stall
	}
	for _, n := range k.nodes {
		n.dead = true
	}
	c.reportDeadlock(k)
}

// forceChosen resolves an impasse that rests on a choice, and that no buffering resolves.
func (c *checker) forceChosen(k impasse) {
	if turns := k.pick(func(o *op) bool { return o.side == threadSide }); len(turns) > 0 {
		turns[0].owner.doubtClock()
		c.release(turns[:1], nil)
		return
	}
	if pooled := k.pick((*op).isPooled); len(pooled) > 0 {
		c.undecided.guessed = true
		c.release(pooled, nil)
		return
	}
	if polls := k.pick(func(o *op) bool { return c.scenario && o.owner.event.Call.Polls() }); len(polls) > 0 {
		c.giveUpPoll(polls[0].owner)
		return
	}
	if !slices.ContainsFunc(k.waits, func(e edge) bool { return e.escapes && e.op.owner.event.Pending }) &&
		c.forceReturned(k) {
		return
	}
	ops := k.pick(func(*op) bool { return true })
	if len(ops) == 0 && !c.stalls.moved {
		// A round or a communicator whose members are all gone; its waiters come next.
		k.nodes[0].dead = true
		return
	}
	c.undecided.guessed = true
	c.release(ops, nil)
}

// forceReturned lets through the calls that did return in the real run, though no buffering explains it.
func (c *checker) forceReturned(k impasse) bool {
	// A receive seldom returns without a message, so look to the others first.
	ops := k.pick(func(o *op) bool { return c.returned(o) && (o.side == sendSide || o.side == collectiveSide) })
	if len(ops) == 0 {
		ops = k.pick(c.returned)
	}
	if len(ops) == 0 {
		return false
	}
	s := c.describeStall(k, ops, false)
	for _, o := range ops {
		o.marks |= forced
		switch {
		case o.unpaired || o.envelope.hasWildcard() || o.is(unready):
		case o.side == sendSide:
			c.reportStall(s)
		case o.side == probeSide && !takesMessage(o.name):
			c.flagNoSuchMessage(o)
		}
	}
	c.undecided.guessed = true
	c.release(ops, s)
	return true
}

// passOpenEnds completes what waits for ranks whose traces are over, since those may have made any call.
func (c *checker) passOpenEnds() bool {
	g := &c.stalls.graph
	isOpen := func(e edge) bool { return e.to.rank != nil && e.to.rank.state == openEnded }
	var ops []*op
	var rounds []*round
	for _, n := range g.nodes[:g.used] {
		n.noteHolders()
		switch {
		case n.round != nil && !slices.ContainsFunc(n.edges, func(e edge) bool { return !isOpen(e) }):
			rounds = append(rounds, n.round)
		case n.comm != nil && slices.ContainsFunc(n.edges, isOpen):
			for _, waiter := range n.waiters {
				for _, e := range waiter.edges {
					if e.to == n {
						ops = append(ops, e.op)
					}
				}
			}
		case n.rank != nil:
			for _, e := range n.edges {
				if isOpen(e) {
					ops = append(ops, e.op)
				}
			}
		}
	}
	c.release(ops, nil)
	for _, rd := range rounds {
		c.closeRound(rd)
	}
	moved := len(ops)+len(rounds) > 0
	c.undecided.guessed = c.undecided.guessed || moved
	return moved
}

// release completes operations without their partners. The stall is reported only
// if a partner then comes: a message that nobody receives is another mistake.
func (c *checker) release(ops []*op, s *stall) {
	for _, o := range ops {
		if o.done {
			continue
		}
		c.stalls.moved, o.stall = true, s
		if o.round != nil {
			c.releasePart(o.round, &o.round.parts[o.home.Index])
			continue
		}
		c.complete(o)
		if o.partner != nil {
			c.confirm(o)
		}
	}
}

func (c *checker) confirm(o *op) {
	if o.stall != nil {
		c.reportStall(o.stall)
		o.stall = nil
	}
}

// giveUpPoll ends a scenario's poll that cannot succeed yet, as a miss.
func (c *checker) giveUpPoll(r *rank) {
	c.stalls.moved = true
	for _, o := range r.waiting {
		c.letGo(o)
		if o.side != probeSide {
			continue
		}
		c.withdrawProbe(o)
		if takesMessage(o.name) {
			// It stays queued, and so may seem to take a message that a later receive gets.
			c.stopPairing(o.home, o.envelope)
			o.unpaired = true
		}
		c.retire(o)
	}
	r.waiting, r.missing = r.waiting[:0], 0
	c.wake(r)
}

// patience is how long a job must have stood still before that counts for anything.
const patience traces.Time = 1e9

// stoodStill reports whether the job had stopped moving before it was stopped,
// for longer than that many bytes can take.
func (c *checker) stoodStill(bytes int64) bool {
	const perByte = 20 // nanoseconds
	stop := c.trace.Stop
	return stop != nil && stop.Reason != traces.Exited && stop.Still >= patience &&
		int64(stop.Still-patience)/perByte >= bytes
}
