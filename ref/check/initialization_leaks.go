package check

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// handle is an object that a rank has made. Equal datatypes share one.
type handle struct {
	kind handleKind
	id   int64
}

type handleKind uint8

const (
	aDatatype handleKind = iota
	aCommunicator
	aGroup
	anOperator
	aWindow
	aFile
)

var leaked = [...]string{
	aDatatype: "a datatype is never freed", aCommunicator: "a communicator is never freed",
	aGroup: "a group is never freed", anOperator: "an operator is never freed",
	aWindow: "a window is never freed", aFile: "a file is never closed",
}

func countedHandle(e *traces.Event) handle {
	if e.Call == traces.OpCreate || e.Call == traces.OpFree {
		return handle{anOperator, e.Value}
	}
	return handle{aGroup, e.Value}
}

func commHandle(e *traces.Event, id traces.CommID) handle {
	switch mpi.Of(e.Call).Object {
	case "win":
		return handle{aWindow, int64(id)}
	case "file":
		return handle{aFile, int64(id)}
	}
	return handle{aCommunicator, int64(id)}
}

type made struct {
	call call
	live int64
}

func (r *rank) hold(h handle)    { r.countHandle(h, +1) }
func (r *rank) release(h handle) { r.countHandle(h, -1) }

// countHandle lets a count fall below zero where one thread may be run to a free before another has made the object.
func (r *rank) countHandle(h handle, change int64) {
	m := r.handles[h]
	m.live += change
	if m.live == 1 && change > 0 {
		m.call = r.here()
	}
	if m.live == 0 || m.live < 0 && r.thread == nil {
		delete(r.handles, h)
		return
	}
	if r.handles == nil {
		r.handles = map[handle]made{}
	}
	r.handles[h] = m
}

func (c *checker) holdNewComm(r *rank, e *traces.Event) {
	if e.NewComm > traces.Self && !c.rma.mayBeItsGroup(e) && e.Name != "comm_get_parent" {
		r.hold(commHandle(e, e.NewComm))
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
		m := r.handles[h]
		if m.live < 0 {
			continue
		}
		e, first := c.record(ruleHandleLeak, 0, []call{m.call})
		e.times[r.id] += m.live - 1
		if first {
			e.Message = leaked[h.kind]
		}
	}
	clear(r.handles)
	r.requests, r.messages = process{}.requests, process{}.messages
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
