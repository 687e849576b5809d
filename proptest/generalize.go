package proptest

import (
	"context"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/ref/check"
)

// The words that stand in an id for several features.
const (
	anyLayout    = "layout"   // for constructors, where others that build the same type map fail too
	manyOperands = "operands" // for the operator and the type of an accumulate, where unrelated ones fail too
)

// redraws is how many times an experiment is run before it is taken to pass.
const redraws = 4

// generalize names a shrunk cause by what experiments show it to need. The name that shrinking alone gives is kept as an alias.
func (s *session) generalize(ctx context.Context, c *cause) (err error) {
	first, firstNeeds := identify(c.smallest)
	if _, real := s.runner.(*libraryRunner); !real {
		c.id, c.needs, c.signs = first, firstNeeds, [][]string{firstNeeds}
		return nil
	}
	if c.smallest, err = s.plainest(ctx, c.smallest); err != nil {
		return err
	}
	_, needs := identify(c.smallest)
	for _, x := range c.smallest.Experiments() {
		if slices.Contains(needs, x.Feature) && s.allFail(ctx, c.smallest, x.Cases...) {
			needs, firstNeeds = append(without(needs, x.Feature), x.Family...), append(without(firstNeeds, x.Values...), x.Family...)
		}
	}
	if s.failsOnOtherOperands(ctx, c.smallest) {
		// Which operands go wrong is chance, and so is whether a smaller case still has one.
		needs = append(slices.DeleteFunc(without(needs, "several", "fence"), isOperation), manyOperands)
	}
	c.needs = cases.WithoutImplied(union(s.blameTypes(ctx, c.smallest, blameTruncation(needs))))
	if died := c.smallest.fault.DiedIn; slices.Contains(cases.Accesses, died) && !c.corrupts() {
		// Whether a wild pointer kills depends on addresses, and so no experiment on windows and types repeats.
		c.needs = []string{"in-" + died}
	}
	if slices.Contains(c.needs, cases.Misaligned) {
		firstNeeds = append(firstNeeds, cases.Misaligned)
	}
	c.id, c.aliases, c.signs = nameOf(c.smallest.fault, c.needs), []string{first}, append(c.smallest.precursors(), firstNeeds, signOf(c.needs))
	if !slices.ContainsFunc(s.causes, func(known *cause) bool { return known.id == c.id }) {
		c.saved = s.delimit(ctx, c)
	}
	return ctx.Err()
}

// precursors returns the features of a first episode that is needed only for what it leaves behind.
// Any later case could end the job of that.
func (seen sighting) precursors() [][]string {
	if !seen.fault.Fatal || len(seen.Episodes) != 2 || len(seen.Features(0)) < 2 {
		return nil
	}
	return [][]string{seen.Features(0)}
}

// signOf returns the features that an episode must have to meet some needs.
func signOf(needs []string) []string {
	sign := without(slices.Clone(needs), anyLayout, manyOperands)
	if slices.Contains(needs, anyLayout) {
		sign = append(sign, "derived")
	}
	return sign
}

// likeness is what a variant must show to count as the same fault. Whether a job dies, hangs or gets an error is often chance.
func likeness(f plan.Fault) plan.Fault {
	if f.Fatal {
		f.Symptom = ""
	}
	return f
}

// plainest moves a shrunk sighting to the plainest calls, types and topologies that still show its fault.
func (s *session) plainest(ctx context.Context, seen sighting) (sighting, error) {
	tries := mostTries / 2
	if seen.fault.Fatal {
		tries = 1
	}
	if len(seen.Episodes) > 1 || !seen.fault.Fatal && !seen.HasPlainer() {
		return seen, nil
	}
	plain, err := s.descend(ctx, seen, likeness(seen.fault), tries, cases.Plainer)
	if err != nil || plain.Case == seen.Case {
		return plain, err
	}
	if !plain.fault.Fatal {
		// A step may have led to another fault. Then the choice that it replaced does not fail in what is left.
		for _, sibling := range plain.Siblings() {
			if slices.Contains(seen.Used(), sibling.Feature) && !isOperation(sibling.Feature) && !s.allFail(ctx, plain, sibling.Case) {
				return seen, nil
			}
		}
		return plain, nil
	}
	if plain, repeats, err := s.inFreshJob(ctx, plain); repeats || err != nil {
		return plain, err
	}
	return seen, nil
}

// allFail reports whether each of some cases shows a sighting's symptom.
func (s *session) allFail(ctx context.Context, like sighting, variants ...*cases.Case) bool {
	for _, c := range variants {
		if s.leavesOut(c, nil) || builds(c) != nil {
			return false
		}
		// What stops the job from being launched stops the next batch too, and is reported there.
		if found, _, _ := s.again(ctx, c.Redrawn(redraws), likeness(like.fault), min(s.CaseTimeout, hastyTimeout)); found == nil {
			return false
		}
	}
	return true
}

func isOperation(feature string) bool {
	return strings.HasPrefix(feature, "op-") || strings.HasPrefix(feature, "type-")
}

// failsOnOtherOperands reports whether an accumulate goes wrong on some unrelated type, which a reduction gets right.
func (s *session) failsOnOtherOperands(ctx context.Context, seen sighting) bool {
	return !seen.fault.Fatal && !slices.Contains(seen.Used(), cases.PaddedPair) && slices.ContainsFunc(seen.OtherOperations(), func(pair [2]*cases.Case) bool {
		return !s.isDoomed(pair[0]) && s.allFail(ctx, seen, pair[0]) && !s.allFail(ctx, seen, pair[1])
	})
}

// blameTruncation keeps one more need of a fault in handling truncation. The rest mostly decide a race.
func blameTruncation(needs []string) []string {
	if !slices.Contains(needs, "truncation") {
		return needs
	}
	for _, decisive := range slices.Concat(cases.Traits, []string{"recv-init"}, cases.Completions, []string{"self"}) {
		if slices.Contains(needs, decisive) {
			return []string{decisive, "truncation"}
		}
	}
	return []string{"truncation"}
}

// blameTypes replaces the constructors among a fault's needs, if it is the type's alignment, its elements or its layout that matters.
func (s *session) blameTypes(ctx context.Context, seen sighting, needs []string) []string {
	isConstructor := func(name string) bool { return slices.Contains(cases.Constructors, name) }
	if seen.fault.Kind == check.Datatype && !cases.IsMisaligned(seen.faultyType()) {
		return needs
	} else if slices.Contains(seen.Used(), cases.Misaligned) {
		return []string{cases.Misaligned}
	}
	// A resize alone is the plainest way to any extent, so it says no more than that.
	if !slices.ContainsFunc(needs, func(name string) bool { return isConstructor(name) && name != "resized" }) {
		return needs
	}
	rest := slices.DeleteFunc(slices.Clone(needs), func(name string) bool { return isConstructor(name) || name == "large" })
	if !s.allFail(ctx, seen, seen.Flattened()...) {
		return needs
	}
	if inBytes, elements := seen.InBytes(); len(elements) > 0 && !s.allFail(ctx, seen, inBytes) {
		for _, name := range elements {
			rest = append(rest, strings.NewReplacer("c_float_", "", "c_double_", "").Replace(name))
		}
	}
	return append(rest, anyLayout)
}

// noteCarriers remembers by which constructors a sighting came to a fault that is none of theirs.
func (c *cause) noteCarriers(seen sighting) {
	if slices.Contains(c.needs, cases.Misaligned) || slices.Contains(c.needs, anyLayout) {
		c.carriers = union(c.carriers, seen.Used())
	}
}

// explains reports whether another cause is only a variant. A heap that is corrupted fails in any way.
// And a case with all that a narrow fault needs may shrink no further, since its data hides the fault in smaller ones.
func (c *cause) explains(other *cause) bool {
	own, theirs := c.smallest.fault, other.smallest.fault
	if theirs.Fatal && !own.Fatal && (c.strays || c.corrupts()) {
		return len(c.needs) > 0 && slices.Equal(c.needs, other.needs)
	}
	sign := signOf(c.needs)
	return c.repeats && own.Kind != check.Datatype && own.Symptom == theirs.Symptom && c.basis() == other.basis() &&
		(len(sign) > 1 || c.basis() == Advice) && hasAll(other.smallest.Used(), sign) &&
		(!other.repeats || !hasAll(c.smallest.Used(), signOf(other.needs)) || c.id < other.id)
}

func (s *session) joinVariants() {
	for _, variant := range slices.Clone(s.causes) {
		if i := slices.IndexFunc(s.causes, func(c *cause) bool { return c != variant && c.explains(variant) }); i >= 0 {
			s.causes[i].absorb(variant)
			s.causes = slices.DeleteFunc(s.causes, func(c *cause) bool { return c == variant })
		}
	}
}
