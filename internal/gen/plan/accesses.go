package plan

import (
	"slices"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/typegen"
)

// An access is one call on a window. Each has a region of its own, but for accumulates that may meet.
type access struct {
	*cases.Message
	origin, target int   // among the members
	region         Side  // its type and count there
	at             int64 // the byte that its displacement names
	send, recv     Side
	compare        int    // a buffer
	fetched        memory // what recv must hold
	results        []Results
}

// layout returns the type that stands for a layout of chars, over an operand.
func (c *compiler) layout(t *cases.Type, over *operand.Type) int {
	if t == nil {
		return c.define(typegen.New(over.Name))
	}
	return c.define(t.Over(over.Name, over.Extent))
}

// offsets returns where the elements of a side lie, in the order of its type map. They are one unit each.
func offsets(layout *cases.Type, count, unit int64) []int64 {
	spec := typegen.New("char")
	if layout != nil {
		spec = layout.Spec
	}
	list := spec.Map().Repeat(count).Offsets()
	for i := range list {
		list[i] *= unit
	}
	return list
}

// sidesOf returns the types and counts of an access, at its origin and at its target.
func (c *compiler) sidesOf(e *cases.Episode, m *cases.Message) (origin, target Side) {
	if !m.Accumulates() {
		origin, target, _, _ = c.equalSides(m)
		c.requireMatch(origin, target)
		return origin, target
	}
	over, own := e.Operation().Type, *m
	own.SendType = &cases.Type{Spec: c.Types[c.layout(m.SendType, over)].Spec}
	own.RecvType = &cases.Type{Spec: c.Types[c.layout(m.RecvType, over)].Spec}
	if origin, target, _, _ = c.equalSides(&own); m.Access == "fetch_and_op" || m.Access == "compare_and_swap" {
		origin.Count, target.Count = 1, 1
	}
	return origin, target
}

// listAccesses lays the regions out, and returns the accesses in the order of each origin's calls, and the size that a window needs.
func (c *compiler) listAccesses(e *cases.Episode, members []int) (all []*access, size int64) {
	const gap = 32 // a multiple of every operand's extent, and of every unit
	for k := range e.Messages {
		m := &e.Messages[k]
		origin, region := c.sidesOf(e, m)
		c.requireDisjoint(region.Type, region.Count)
		_, lo, hi, err := c.Types[region.Type].Span(region.Count)
		if err != nil || hi-lo > maxSpan {
			c.refuse("its buffers are too large")
			return nil, 0
		}
		from, to := e.Ends(m, len(c.Ranks))
		one := access{Message: m, origin: slices.Index(members, from), target: slices.Index(members, to), region: region, send: origin, recv: origin}
		one.at = roundUp(max(size+gap-lo, 0), gap)
		size = max(size, one.at+hi)
		switch {
		case !e.Everyone:
			if all = append(all, new(one)); e.Again && m.Accumulates() {
				all = append(all, new(one))
			}
		case m.Access == "accumulate" && e.Op != "replace":
			for one.origin = range min(len(members), operand.MaxTerms-1) {
				all = append(all, new(one))
			}
		default:
			for one.origin = range members {
				one.target = (one.origin + 1) % len(members)
				all = append(all, new(one))
			}
		}
	}
	return all, roundUp(size+gap, gap)
}

// perform gives an access its buffers, and applies it to the image of its target's window.
func (c *compiler) perform(e *cases.Episode, a *access, rank, nth int, window *memory) {
	origin := a.send
	a.send, a.recv, a.compare = noSide, noSide, None
	if a.Access != "get" {
		a.send = c.buffer(rank, origin.Type, origin.Count, true, false)
	}
	if a.Access != "put" && a.Access != "accumulate" {
		a.recv = c.buffer(rank, origin.Type, origin.Count, false, true)
		a.fetched = c.memory(rank, a.recv)
	}
	if a.Access == "compare_and_swap" {
		a.compare = c.buffer(rank, origin.Type, 1, true, false).Buffer
	}
	if c.dry || c.err != nil {
		return
	}
	switch region := (memory{c.Types[a.region.Type].Type, window.bytes, a.at}); a.Access {
	case "put":
		region.write(0, a.region.Count, c.memory(rank, a.send).read(0, origin.Count))
	case "get":
		a.fetched.write(0, origin.Count, region.read(0, a.region.Count))
	default:
		c.accumulate(e, a, rank, nth, window.bytes)
	}
}

// accumulate works item by item. A compare-and-swap compares with what the window first held, so a second one fails.
func (c *compiler) accumulate(e *cases.Episode, a *access, rank, nth int, window []byte) {
	operation := e.Operation()
	c.fillWith(rank, a.send, operation.Type, operands(e, nth, 1))
	source := c.memory(rank, a.send)
	near, far := offsets(a.SendType, a.send.Count, operation.Extent), offsets(a.RecvType, a.region.Count, operation.Extent)
	if a.Access == "compare_and_swap" {
		first := operands(e, 0, 1)[a.at/operation.Extent%period]
		c.fillWith(rank, Side{Buffer: a.compare, Type: a.send.Type, Count: 1}, operation.Type, []operand.Value{first})
		operation.Op = map[bool]string{true: "replace", false: "no_op"}[operation.Get(window[a.at:]) == first]
	}
	for i := range near {
		item := window[a.at+far[i]:]
		old := operation.Get(item)
		if a.fetched.Type != nil {
			operation.Put(a.fetched.bytes[a.fetched.origin+near[i]:], old)
		}
		operation.Put(item, operation.Apply(old, operation.Get(source.bytes[source.origin+near[i]:])))
	}
	if len(near) > 0 {
		a.results = []Results{
			{operation, a.at + slices.Min(far), a.at + slices.Max(far) + 1},
			{operation, a.fetched.origin + slices.Min(near), a.fetched.origin + slices.Max(near) + 1},
		}
	}
}
