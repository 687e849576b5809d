package check

import (
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/intervals"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// maxNeighbours bounds the exact tests for one buffer.
// Only interleaved layouts, such as many columns of one matrix, reach it.
const maxNeighbours = 64

// use is a buffer of an operation under way.
type use struct {
	buffer datatype.Buffer
	holder traces.Holder
	op     *op
	writes bool
	set    *regionSet
	done   *race.Point // where it lies in a window
}

type (
	region    = intervals.Interval[use]
	regionSet = intervals.Set[use]
)

// track checks a buffer against those of the thread's operations under way, and adds it to them.
func (c *checker) track(o *op, slot int, b *traces.Buffer, count int64, writes bool) {
	if count > 0 && b.Type != traces.NullType && b.Place != traces.InPlace {
		c.trackAs(o, slot, b, c.types.At(b.Type), count, writes)
	}
}

func (c *checker) trackAs(o *op, slot int, b *traces.Buffer, t *typeInfo, count int64, writes bool) {
	r := o.owner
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
	fresh, set := c.newRegion(), &r.reads
	fresh.Low, fresh.High = int64(b.Addr)+t.low, int64(b.Addr)+t.high
	if writes {
		set = &r.writes
	}
	u := &fresh.Value
	u.buffer.Type, u.buffer.Count, u.buffer.Address = t.Type, count, int64(b.Addr)
	u.op, u.writes, u.set, u.done = o, writes, set, nil
	if c.report.Memory != nil {
		u.holder = r.holderOf(o, writes)
	}
	if r.writes.MayMeet(fresh.Low, fresh.High) || writes && r.reads.MayMeet(fresh.Low, fresh.High) {
		c.judgeNeighbours(fresh)
	}
	if c.report.Memory != nil {
		c.judgeHolder(o, lent{u.buffer, u.holder}, t, writes)
	}
	o.regions[slot] = fresh
	set.Insert(fresh)
	if c.objects != nil {
		c.touchExposed(fresh)
	}
}

func (c *checker) judgeNeighbours(fresh *region) {
	o := fresh.Value.op
	near := o.owner.writes.Meeting(c.near[:0], fresh.Low, fresh.High, maxNeighbours)
	if fresh.Value.writes {
		near = o.owner.reads.Meeting(near, fresh.Low, fresh.High, maxNeighbours)
	}
	for _, old := range near {
		// Of a loop's many operations on one buffer, the first that is met stands for the rest.
		if o.is(spoiled) && old.Value.op.is(spoiled) && old.Value.op.site == near[0].Value.op.site && old != near[0] {
			continue
		}
		c.judgeOverlap(&old.Value, &fresh.Value)
	}
}

func (c *checker) newRegion() *region {
	last := len(c.spareRegions) - 1
	if last < 0 {
		return new(region)
	}
	g := c.spareRegions[last]
	c.spareRegions = c.spareRegions[:last]
	return g
}

func (c *checker) untrack(o *op) {
	for slot, g := range &o.regions {
		if g == nil {
			continue
		}
		if g.Value.done != nil {
			g.Value.done.Index = o.owner.latest
		}
		g.Value.set.Remove(g)
		c.spareRegions, o.regions[slot] = append(c.spareRegions, g), nil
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

func (c *checker) judgeOverlap(old, fresh *use) {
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
	case a.index == b.index && (c.overrunsMember(old, address) || c.overrunsMember(fresh, address)):
	case a == b:
		c.flagf(ruleAliased, calls[:1], "the send and receive buffers share the byte at %#x", address)
	case mpi.Of(a.name).Class == mpi.RMA || mpi.Of(b.name).Class == mpi.RMA:
		c.flagf(ruleOriginRace, calls,
			"two operations of rank %d share the byte at %#x, and the first has not completed", a.rank, address)
	case a.index == b.index && a.name.Sends() && a.name.Receives():
		c.flagf(ruleAliased, calls, "the send and receive buffers share the byte at %#x", address)
	case old.writes && fresh.writes:
		c.flagf(ruleBufferOverlap, calls, "two receives that are both under way share the byte at %#x", address)
	default:
		c.flagf(ruleBufferOverlap, calls, "a send and a receive that are both under way share the byte at %#x", address)
	}
}
