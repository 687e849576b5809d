package check

import (
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// maxNeighbours bounds the exact tests for one buffer.
// Only interleaved layouts, such as many columns of one matrix, reach it.
const maxNeighbours = 64

// track checks a buffer against those of the rank's operations under way, and adds it to them.
func (c *checker) track(o *op, slot int, b *traces.Buffer, count int64, writes bool) {
	r := o.owner
	if count <= 0 || b.Type == traces.NullType || b.Place == traces.InPlace {
		return
	}
	t := &c.types[b.Type]
	if writes && count > t.disjointTo {
		c.judgeSelfOverlap(o, t, count)
	}
	if b.Place != traces.At || r.concurrent {
		return
	}
	if t.spanOf != count {
		size, low, high, err := t.Span(count)
		if err != nil || size == 0 {
			return
		}
		t.spanOf, t.low, t.high = count, low, high
	}
	fresh := c.regions.take()
	fresh.buffer.Type, fresh.buffer.Count, fresh.buffer.Address = t.Type, count, int64(b.Addr)
	fresh.low, fresh.high, fresh.op, fresh.writes = int64(b.Addr)+t.low, int64(b.Addr)+t.high, o, writes
	near := r.writes.meeting(c.near[:0], fresh.low, fresh.high, maxNeighbours)
	if writes {
		near = r.reads.meeting(near, fresh.low, fresh.high, maxNeighbours)
	}
	for _, old := range near {
		c.judgeOverlap(old, fresh)
	}
	o.regions[slot] = fresh
	r.setOf(fresh).insert(fresh)
}

func (r *rank) setOf(g *region) *regionSet {
	if g.writes {
		return &r.writes
	}
	return &r.reads
}

func (c *checker) untrack(o *op) {
	for slot, g := range &o.regions {
		if g != nil {
			o.owner.setOf(g).remove(g)
			c.regions.give(g)
			o.regions[slot] = nil
		}
	}
}

func (c *checker) judgeSelfOverlap(o *op, t *typeInfo, count int64) {
	sharing, offset := t.SelfOverlap(count)
	if sharing != datatype.Overlapping {
		t.disjointTo = count
		return
	}
	o.marks |= spoiled
	c.flagf(ruleSelfOverlap, []call{o.call}, "the receive names the byte at offset %d of its buffer twice", offset)
}

func (c *checker) judgeOverlap(old, fresh *region) {
	if old.op.confused() {
		return
	}
	sharing, address := datatype.Overlap(old.buffer, fresh.buffer)
	if sharing != datatype.Overlapping {
		return
	}
	a, b := old.op, fresh.op
	a.marks |= spoiled
	b.marks |= spoiled
	switch calls := []call{a.call, b.call}; {
	case a == b:
		c.flagf(ruleAliased, calls[:1], "the send and receive buffers share the byte at %#x", address)
	case a.index == b.index && a.name.Sends() && a.name.Receives():
		c.flagf(ruleAliased, calls, "the send and receive buffers share the byte at %#x", address)
	case old.writes && fresh.writes:
		c.flagf(ruleBufferOverlap, calls, "two receives that are both under way share the byte at %#x", address)
	default:
		c.flagf(ruleBufferOverlap, calls, "a send and a receive that are both under way share the byte at %#x", address)
	}
}
