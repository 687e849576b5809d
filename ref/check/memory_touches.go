package check

import (
	"fmt"
	"math"
	"path"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/intervals"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// Between its calls a program loads, stores, frees and leaves scopes. While an operation is under way its buffer is MPI's (3.7.2).

// touchCall stands for a touch in a finding. It has the index of the call that follows it.
func (r *rank) touchCall(t *traces.Touch) call {
	name := traces.Store
	if t.Kind == traces.Loads {
		name = traces.Load
	}
	return call{rank: r.id, index: r.index, name: name, side: touchSide, tag: int32(t.Kind), site: t.Site, count: t.Count * t.Length}
}

func (k *call) touchKind() traces.TouchKind { return traces.TouchKind(k.tag) }

func (k *call) touchText() string {
	switch k.touchKind() {
	case traces.Frees:
		return fmt.Sprintf("free of %d bytes", k.count)
	case traces.Leaves:
		return "end of its scope, before this call"
	}
	return fmt.Sprintf("%s of %d bytes", k.touchKind(), k.count)
}

func (c *checker) footprintOf(t *traces.Touch) datatype.Buffer {
	if t.Count == 1 {
		return c.bytesAt(int64(t.Addr), t.Length)
	}
	runs, err := datatype.HVector(t.Count, t.Length, t.Stride, c.types.At(traces.Byte).Type)
	if err != nil {
		return c.bytesAt(int64(t.Addr), t.Length)
	}
	return datatype.Buffer{Type: runs, Count: 1, Address: int64(t.Addr)}
}

// judgeTouches judges what came before a call.
func (c *checker) judgeTouches(r *rank, touches []traces.Touch) {
	for i := range touches {
		t := &touches[i]
		low, k := int64(t.Addr), r.touchCall(t)
		high := low + (t.Count-1)*t.Stride + t.Length
		if t.Kind == traces.Leaves {
			k.site, k.caller = r.event.Site, r.event.Caller
		}
		near := c.near[:0]
		for _, thread := range c.threadsInStep(r) {
			if near = thread.writes.Meeting(near, low, high, maxNeighbours); t.Kind != traces.Loads {
				near = thread.reads.Meeting(near, low, high, maxNeighbours)
			}
		}
		for _, g := range near {
			c.judgeTouch(k, t, &g.Value)
		}
		if t.Kind >= traces.Frees {
			c.endLent(r, k, t)
		} else if c.objects != nil && c.objects.followed {
			c.touchWindows(r, k, t, low, high)
		}
	}
}

// threadsInStep returns the threads of a process that are as far as they were at r's call in the run.
func (c *checker) threadsInStep(r *rank) []*rank {
	if r.thread != nil && c.keepsOrder(r.id) {
		return r.threads.all
	}
	c.alone[0] = r
	return c.alone[:]
}

func (c *checker) keepsOrder(id traces.WorldRank) bool {
	return c.causal || c.trace.Features(id)&traces.LoadsAndStores != 0
}

func (c *checker) judgeTouch(k call, t *traces.Touch, u *use) {
	o := u.op
	// Libraries share a handle among all that they have completed at once, so which request has ended may not be known.
	if o.side != recvSide && o.order <= o.owner.guessedAt {
		return
	}
	if sharing, _ := datatype.Overlap(u.buffer, c.footprintOf(t)); sharing != datatype.Overlapping {
		return
	}
	if t.Kind != traces.Loads {
		o.marks |= spoiled
	}
	switch calls, isRMA := []call{o.call, k}, mpi.Of(o.name).Class == mpi.RMA; {
	case t.Kind >= traces.Frees:
		c.flagEnded(ruleFreedBuffer, calls, t, "the buffer of an operation under way")
		c.untrack(o) // its addresses are now others' to use
	case isRMA && u.writes:
		c.flagAbout(ruleOriginRace, u.holder, calls, "rank %d %s the result buffer of a one-sided call that has not completed", k.rank, touchVerbs[t.Kind])
	case isRMA:
		c.flagAbout(ruleOriginModified, u.holder, calls, "rank %d stores into an origin buffer before its operation has completed", k.rank)
	case u.writes:
		c.flagAbout(ruleBufferOverlap, u.holder, calls, "rank %d %s a buffer that is still being received into", k.rank, touchVerbs[t.Kind])
	default:
		c.flagAbout(ruleBufferModified, u.holder, calls, "rank %d stores into a buffer while it is being sent", k.rank)
	}
}

var touchVerbs = [...]string{"loads from", "stores into", "frees", "leaves the scope of"}

func (c *checker) flagEnded(broken rule, calls []call, t *traces.Touch, what string) {
	f := c.flag(broken, calls...)
	if f == nil {
		return
	}
	f.Message = fmt.Sprintf("rank %d %s %s", calls[0].rank, touchVerbs[t.Kind], what)
	object, at := &c.trace.Objects[t.Object], c.trace.Sites[t.Site]
	switch {
	case t.Object == 0 && t.Kind == traces.Leaves:
		f.Notes = []string{"The memory is on the stack of a function that has returned."}
	case isArgument(object), t.Kind == traces.Frees && isFortran(at.File) && at.String() == f.Events[0].Source:
		f.Notes = []string{"The memory is the compiler's copy of an array section or an expression, which ends with the call (19.1.12)."}
		f.Help = "pass the section's first element with a vector datatype, or a contiguous array of your own"
	default:
		f.Notes = c.describeHolder(traces.Holder{Object: t.Object, Size: t.Length})
	}
}

// endLent ends the windows and the persistent requests whose memory is gone.
func (c *checker) endLent(r *rank, k call, t *traces.Touch) {
	low, high := int64(t.Addr), int64(t.Addr)+t.Length
	for _, g := range r.exposed.Meeting(nil, low, high, maxNeighbours) {
		// A window over all of memory goes on, whatever comes and goes in it.
		if low <= g.Low {
			w := g.Value.window
			c.flagEnded(ruleFreedWindow.asWarning(), []call{w.made, k}, t, "memory that is still in a window")
			w.gone = &gone{k, *t}
		}
	}
	for _, g := range r.kept.Meeting(nil, low, high, math.MaxInt) {
		g.Value.gone = &gone{k, *t}
		g.Value.forget(r)
	}
}

// judgeGoneTarget makes an error of a window's end, once an access is known not to have completed before it.
func (c *checker) judgeGoneTarget(o *op, x *touch, g *gone) {
	mayPrecede := x.isPassive && !o.clock.Has(race.Point{Rank: g.call.rank, Index: g.call.index})
	if !mayPrecede && x.Low < g.touch.Addr+traces.Addr(g.touch.Length) && g.touch.Addr < x.High {
		c.flagEnded(ruleFreedWindow, []call{g.call, o.call}, &g.touch, fmt.Sprintf("memory of a window that rank %d still accesses", o.rank))
	}
}

// gone is the end of a persistent request's buffer, or of a window's memory.
type gone struct {
	call  call
	touch traces.Touch
}

// keepMemory notes where a new persistent request's buffers lie.
func (p *persistent) keepMemory(r *rank, e *traces.Event) {
	if e.Memory == nil {
		return
	}
	p.memory = &traces.Memory{Send: e.Memory.Send, Recv: e.Memory.Recv}
	for i, h := range [...]traces.Holder{e.Memory.Send, e.Memory.Recv} {
		if b := [...]*traces.Buffer{&e.Send, &e.Recv}[i]; h.Object != 0 && b.Place == traces.At && b.Count > 0 && b.Peer != traces.ProcNull {
			g := &intervals.Interval[*persistent]{Value: p, Low: int64(b.Addr), High: int64(b.Addr) + 1}
			p.kept = append(p.kept, g)
			r.kept.Insert(g)
		}
	}
}

func (p *persistent) forget(r *rank) {
	for _, g := range p.kept {
		r.kept.Remove(g)
	}
	p.kept = nil
}

func isFortran(file string) bool { return strings.HasPrefix(strings.ToLower(path.Ext(file)), ".f") }
