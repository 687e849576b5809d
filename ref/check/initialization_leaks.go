package check

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// handle is a communicator or a datatype that a rank has made. Equal types share one.
type handle struct {
	comm     traces.CommID
	datatype traces.TypeID
}

type made struct {
	call call
	live int64
}

func (r *rank) hold(h handle) {
	if r.handles == nil {
		r.handles = map[handle]made{}
	}
	m, held := r.handles[h]
	if !held {
		m.call = r.here()
	}
	m.live++
	r.handles[h] = m
}

func (c *checker) holdNewComm(r *rank, e *traces.Event) {
	if e.NewComm > traces.Self && !c.rma.mayBeItsGroup(e) {
		r.hold(handle{comm: e.NewComm})
	}
}

func (r *rank) release(h handle) {
	if m := r.handles[h]; m.live > 1 {
		m.live--
		r.handles[h] = m
	} else {
		delete(r.handles, h)
	}
}

// judgeLeaks reports what a rank still holds when it finalizes.
func (c *checker) judgeLeaks(r *rank) {
	for _, req := range r.requests.All {
		c.leakRequest(req)
	}
	for _, o := range r.messages.All {
		c.leakMessage(o)
	}
	held := slices.SortedFunc(maps.Keys(r.handles), func(a, b handle) int {
		return cmp.Compare(r.handles[a].call.index, r.handles[b].call.index)
	})
	for _, h := range held {
		m, what := r.handles[h], "a communicator"
		if h.comm == traces.World {
			what = "a datatype"
		}
		e, first := c.record(ruleHandleLeak, 0, []call{m.call})
		e.times[r.id] += m.live - 1
		if first {
			e.Message = what + " is never freed"
		}
	}
	clear(r.handles)
	r.requests, r.messages = rank{}.requests, rank{}.messages
}

// leakRequest reports a request whose variable is overwritten, or still set at the end.
func (c *checker) leakRequest(req request) {
	c.noteIfNeverStarted(req)
	switch o := req.op; {
	case o != nil && !o.is(perhapsDone) && !o.owner.concurrent:
		if f := c.flag(ruleRequestLeak, o.call); f != nil {
			f.Message = "a request is neither completed nor freed"
			if o.confused() {
				f.Notes = []string{"The library gave several sends one handle, so the forgotten one may be another of them."}
			}
		}
	case req.persistent != nil && !c.rank(req.persistent.call.rank).concurrent:
		c.flagf(ruleHandleLeak, []call{req.persistent.call}, "a persistent request is never freed")
	}
	c.drop(req.op)
}

func (c *checker) leakMessage(o *op) {
	if o.home != nil && !o.is(perhapsDone) && !o.owner.concurrent {
		c.flagf(ruleMessageLeak, []call{o.call}, "a message is taken by a matched probe and never received")
	}
	c.retire(o)
}
