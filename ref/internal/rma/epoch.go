package rma

import (
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// Post, start, complete and wait (12.5.2).
//
//	target:  post → (POST to each origin) → exposed → (COMPLETE from each) → wait returns
//	origin:  start → (POST from each target) → accessing → flushed → (COMPLETE to each)
type epochs struct{ targets, origins []*peer }

func (w *Window) group(ranks []int64) (peers []*peer) {
	for _, rank := range slices.Compact(slices.Sorted(slices.Values(ranks))) {
		if rank >= 0 && rank < int64(len(w.members)) {
			peers = append(peers, w.peer(traces.CommRank(rank)))
		}
	}
	return peers
}

func (c *Call) post(ranks []int64) {
	w := c.window
	w.ep.Took("exposure: POST to each origin → exposed")
	w.origins = w.group(ranks)
	for _, p := range w.origins {
		p.notify(kindPost, c.label)
	}
}

// start with MPI_MODE_NOCHECK takes each POST on credit.
func (c *Call) start(ranks []int64, checks bool) {
	w := c.window
	w.targets = w.group(ranks)
	for _, p := range w.targets {
		if p.posts--; checks {
			c.await(func() bool { return p.posts >= 0 }, p.alone)
		}
	}
	c.do(func() { w.ep.Took("access epoch: every target has posted → accessing") })
}

func (c *Call) complete() {
	w := c.window
	c.flush(&w.underWay)
	c.do(func() {
		w.ep.Took("access epoch: flushed, and COMPLETE to each target → closed")
		for _, p := range w.targets {
			p.notify(kindComplete, c.label)
		}
		w.targets = nil
	})
}

func (c *Call) wait() {
	w := c.window
	for _, p := range w.origins {
		c.await(func() bool { return p.completes > 0 }, p.alone)
	}
	c.do(func() {
		w.ep.Took("exposure: COMPLETE from every origin → closed")
		for _, p := range w.origins {
			p.completes--
		}
		w.origins = nil
	})
}

func (p *peer) alone() []traces.WorldRank { return []traces.WorldRank{p.world} }
