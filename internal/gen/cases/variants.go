package cases

import (
	"slices"

	"github.com/leanovate/gopter"

	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/typegen"
)

// One fault shows in many minimal cases, which differ in choices that have no zero: one reduction or another, one
// topology or another. The cases here are experiments that lead from those to one, and find which choices matter.

// choice is a field, and the values that could stand in for its own, from the plainest.
type choice struct {
	prefix string // of its features
	field  func(*Case) *string
	values []string
}

func (c *Case) choices() (all []choice) {
	for i, e := range c.Episodes {
		add := func(prefix string, field func(*Episode) *string, lists ...[]string) {
			for _, values := range lists {
				if own := *field(&e); slices.Contains(values, own) {
					all = append(all, choice{prefix, func(c *Case) *string { return field(&c.Episodes[i]) }, values})
				}
			}
		}
		add("", func(e *Episode) *string { return &e.Call },
			Reductions, redistributions, Neighborhoods, calls[Window], calls[File], calls[Partitioned], calls[Isolation])
		add("", func(e *Episode) *string { return &e.Sync }, Syncs)
		if slices.Contains(Neighborhoods, e.Call) {
			add("comm-", func(e *Episode) *string { return &e.Comm }, Topologies)
		}
		for k := range e.Messages {
			add("", func(e *Episode) *string { return &e.Messages[k].Access }, Accesses)
		}
		if t := operand.Named(e.Operand); t != nil {
			add("op-", func(e *Episode) *string { return &e.Op }, allowed(t, Ops))
			types := kin(t)
			if e.Kind == Window && e.Messages[0].Access == "compare_and_swap" { // which knows only sizes
				types = slices.DeleteFunc(operand.Names(), func(name string) bool { return operand.Named(name).Extent != t.Extent })
			}
			add("type-", func(e *Episode) *string { return &e.Operand }, types)
		}
	}
	return all
}

// kin lists the types that a library is likely to reduce by the same code.
func kin(t *operand.Type) (names []string) {
	for _, other := range operand.Types {
		if other.Group == t.Group || other.C() == t.C() {
			names = append(names, other.Name)
		}
	}
	return names
}

// allOperands is enough bytes for a whole period of the longest operands.
const allOperands = 1024

func (e *Episode) asReduction() Episode {
	return Episode{Kind: Collective, Call: Reductions[0], Op: e.Op, Operand: e.Operand, Messages: []Message{{Bytes: allOperands}}}
}

// restoreOperands undoes some shrinking: the few operands that show a fault in one call may not in another.
func (c *Case) restoreOperands() {
	for _, e := range c.Episodes {
		if e.Operand != "" {
			e.Messages[0].Bytes = max(e.Messages[0].Bytes, allOperands)
		}
	}
}

// OtherOperations returns a case of one window with other operators on the plainest types of other groups, and the same as a reduction.
func (c *Case) OtherOperations() (pairs [][2]*Case) {
	own := operand.Named(c.Episodes[0].Operand)
	if len(c.Episodes) > 1 || c.Episodes[0].Kind != Window || own == nil {
		return nil
	}
	for _, t := range operand.Types {
		for _, op := range allowed(t, Ops) {
			if t.Group == own.Group || op == c.Episodes[0].Op || slices.Index(kin(t), t.Name) > 1 || t.HasGap() {
				continue
			}
			pair := [2]*Case{c.Clone(), c.Clone()}
			e := &pair[0].Episodes[0]
			e.Operand, e.Op = t.Name, op
			pair[1].Episodes[0] = e.asReduction()
			pair[0].Legalize()
			pair[1].Legalize()
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// Plainer is Shrinker, which first offers each plainer value of each choice.
func Plainer(value any) gopter.Shrink {
	s := &shrinker{from: value.(*Case)}
	for i, e := range s.from.Episodes {
		if e.Kind == Window && e.Operand != "" { // a fault of an operator is named after the reduction
			s.add(func(c *Case) { c.Episodes[i] = e.asReduction() })
		}
	}
	for _, ch := range s.from.choices() {
		for _, plainer := range ch.values[:slices.Index(ch.values, *ch.field(s.from))] {
			s.add(func(c *Case) { *ch.field(c) = plainer })
			s.add(func(c *Case) { *ch.field(c) = plainer; c.restoreOperands() })
		}
	}
	s.listEdits()
	return s.next
}

// HasPlainer reports whether Plainer offers more than Shrinker.
func (c *Case) HasPlainer() bool {
	return slices.ContainsFunc(c.choices(), func(ch choice) bool { return *ch.field(c) != ch.values[0] }) ||
		slices.ContainsFunc(c.Episodes, func(e Episode) bool { return e.Kind == Window })
}

// An Experiment shows, if all its cases fail too, that a fault needs any of Values, and not just Feature.
type Experiment struct {
	Feature string
	Values  []string
	Family  []string // the feature that all of Values imply, if the id does not have it already
	Cases   []*Case
}

// Experiments tries the second and the middle of the values, for each choice that has come down to its plainest.
func (c *Case) Experiments() (all []Experiment) {
	for _, ch := range c.choices() {
		if *ch.field(c) != ch.values[0] || len(ch.values) < 2 {
			continue
		}
		x := Experiment{Feature: ch.prefix + ch.values[0], Values: prefixed(ch.prefix, ch.values)}
		x.Family = map[string][]string{
			Reductions[0]: {"reduction"}, redistributions[0]: {Collective}, Neighborhoods[0]: {"neighbor"},
		}[ch.values[0]]
		if ch.prefix == "type-" { // of which there are many groups, and no feature for each
			continue
		}
		for _, sibling := range c.Siblings() {
			if i := slices.Index(x.Values, sibling.Feature); i == 1 || i == len(x.Values)/2 {
				x.Cases = append(x.Cases, sibling.Case)
			}
		}
		if len(x.Cases) == 0 {
			continue
		}
		all = append(all, x)
	}
	return all
}

func (c *Case) retyped(change func(*typegen.Spec) *typegen.Spec) *Case {
	d := c.Clone()
	for t := range d.types {
		*t = &Type{change((*t).Spec)}
	}
	d.Legalize()
	return d
}

// Flattened returns the case with the same type maps, from one constructor and from another.
func (c *Case) Flattened() (both []*Case) {
	for _, constructor := range []string{"hindexed", "struct"} {
		both = append(both, c.retyped(func(s *typegen.Spec) *typegen.Spec { return s.Flat(constructor) }))
	}
	return both
}

// InBytes returns the case with chars in place of each element, and the predefined types that it has lost.
func (c *Case) InBytes() (d *Case, lost []string) {
	d = c.retyped(func(s *typegen.Spec) *typegen.Spec {
		return s.Rewrite(func(name string) *typegen.Spec {
			if name == "char" {
				return typegen.New(name)
			}
			lost = append(lost, name)
			return typegen.New("contiguous", len(typegen.New(name).Map().Offsets()), "char")
		}, func(bytes int64) int64 { return bytes })
	})
	return d, lost
}

// Redrawn returns the case n times, with other operands each time if it has any.
func (c *Case) Redrawn(n int) (all []*Case) {
	for i := range n {
		d := c.Clone()
		if e := &d.Episodes[0]; e.Operand != "" && e.Kind != File {
			e.Draw += uint16(i)
		}
		all = append(all, d)
	}
	return all
}

// A Sibling is a case with another value for one choice.
type Sibling struct {
	Feature string
	*Case
}

// Siblings returns all that a case has.
func (c *Case) Siblings() (all []Sibling) {
	for _, ch := range c.choices() {
		for _, value := range ch.values {
			d := c.Clone()
			if *ch.field(d) = value; d.Episodes[0].Kind == Collective {
				d.restoreOperands()
			}
			if d.Legalize(); *ch.field(d) == value && value != *ch.field(c) {
				all = append(all, Sibling{ch.prefix + value, d})
			}
		}
	}
	return all
}
