package cases

import (
	"slices"

	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/typegen"
)

// widen makes the choices of a Profile with Whole. Legalize clears those that the episode has no use for.
func (g *generator) widen(e *Episode) {
	for feature, set := range e.switches() {
		*set = g.uses(feature) && g.IntN(2) == 0
	}
	e.Draw, e.SendCuts, e.RecvCuts = uint16(g.Uint32()), g.IntN(maxPartitions), g.IntN(maxPartitions)
	if g.uses("constructors") && g.IntN(3) == 0 || e.Kind == Isolation {
		e.Comm, e.Other = pick(g, Comms), g.choice(Comms)
	}
	switch {
	case e.Kind == Window:
		g.accesses(e)
	case e.Kind == File:
		m := &e.Messages[0]
		m.SendType, m.RecvType, e.Operand = g.layout(false), g.layout(true), g.choice([]string{"int", "double", "short"})
	case e.Kind != Collective:
	case g.IntN(5) == 0:
		e.Call, e.Comm = pick(g, Neighborhoods), pick(g, Topologies)
	case g.IntN(3) == 0:
		e.Call = pick(g, Reductions)
		g.operation(e, Ops[:len(Ops)-2])
	case g.IntN(5) == 0:
		e.Comm = "inter"
	}
}

// operation chooses a group of types, then one of them, and then an operator that it allows.
func (g *generator) operation(e *Episode, ops []string) {
	group := operand.Group(g.IntN(int(operand.Pair) + 1))
	t := pick(g, slices.DeleteFunc(slices.Clone(operand.Types), func(t *operand.Type) bool { return t.Group != group }))
	e.Operand, e.Op = t.Name, pick(g, allowed(t, ops))
}

// allowed returns those of the sum and some other operators that a type allows.
func allowed(t *operand.Type, ops []string) []string {
	ops = slices.DeleteFunc(slices.Clone(ops), func(op string) bool { return !t.Allows(op) })
	if t.Allows("sum") {
		return slices.Insert(ops, 0, "")
	}
	return ops
}

func (g *generator) accesses(e *Episode) {
	e.Sync, e.Messages = pick(g, Syncs), nil
	g.operation(e, Ops)
	for range 1 + g.IntN(4) {
		m := g.message(Window, 1)
		m.Access, m.Request = pick(g, Accesses), g.uses("request")
		if m.Accumulates() {
			m.SendType, m.RecvType, m.Bytes = g.layout(false), g.layout(false), m.Bytes%(40<<10)
		}
		e.Messages = append(e.Messages, m)
	}
}

// layout returns a type of chars, or nil. A rising one is fit for a file's view.
func (g *generator) layout(rising bool) *Type {
	for g.uses("derived") || g.on("derived") && rising {
		t := &Type{typegen.Random(g.Rand, typegen.Options{Depth: 1 + g.IntN(2), Basics: []string{"char"}, NoEmpty: true})}
		if offsets := t.Map().Offsets(); plainType(t, true) != nil && (!rising || Rises(offsets)) {
			return t
		}
	}
	return nil
}

// Rises reports whether offsets are not negative, and each is past the one before (14.3).
func Rises(offsets []int64) bool {
	return len(offsets) > 0 && offsets[0] >= 0 && slices.IsSorted(offsets) && len(slices.Compact(slices.Clone(offsets))) == len(offsets)
}
