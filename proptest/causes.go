package proptest

import (
	"context"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/gen/typegen"
	"github.com/rndv-project/rndv/ref/check"
)

// sighting is a fault with the case that showed it.
type sighting struct {
	*cases.Case
	fault   plan.Fault
	program *plan.Program
}

// cause is the sightings that shrink to the same symptom and needs.
type cause struct {
	id      string
	needs   []string // features, or words that stand for several
	aliases []string
	// signs has lists of features. An episode with all those of one list is likely to show it.
	signs [][]string
	// carriers has, for a fault of a layout, the constructors in the cases that showed it.
	carriers []string
	saved    *knownCase
	smallest sighting
	index    int
	count    int64
	// repeats says that it showed again when its case was run again.
	repeats bool
	// reproducer is C for the smallest, once the run has ended.
	reproducer string
	strays     bool // some sighting wrote where it must not
}

// alwaysShrunk is how many sightings of a cause are shrunk. Of the later ones that
// look alike, a share that keeps falling is, in case another fault hides among them.
const alwaysShrunk = 4

func hasAll(features, needs []string) bool {
	return !slices.ContainsFunc(needs, func(need string) bool { return !slices.Contains(features, need) })
}

// fits reports whether an episode with some features is likely to show the cause.
func (c *cause) fits(features []string) bool {
	return slices.ContainsFunc(c.signs, func(sign []string) bool { return hasAll(features, sign) })
}

// explain files a fault under its cause.
func (s *session) explain(ctx context.Context, seen sighting, index int) error {
	if known := s.lookalike(seen); known != nil {
		known.count++
		known.noteCarriers(seen)
		return nil
	}
	smallest, repeats, err := s.shrink(ctx, seen)
	if err != nil {
		return err
	}
	if repeats && s.extendsAnother(smallest) {
		// A fault that depends on timing keeps needless features when a smaller case passes by luck.
		if smallest, err = s.descend(ctx, smallest, seen.fault, mostTries, cases.Shrinker); err != nil {
			return err
		}
	}
	if repeats {
		if smallest.fault.Aged, err = s.needsAge(ctx, smallest); err != nil {
			return err
		}
		s.wasAged = s.wasAged || smallest.fault.Aged
	} else if s.wasAged && !seen.fault.Fatal {
		smallest.fault.Aged, repeats = true, true // the job that showed it is gone
	}
	found := &cause{smallest: smallest, index: index, count: 1, repeats: repeats, strays: seen.fault.Stray || smallest.fault.Stray}
	if !repeats || smallest.fault.Aged {
		found.needs = []string{map[bool]string{false: "once", true: "aged"}[repeats]}
		found.id = nameOf(seen.fault, found.needs)
	} else if err := s.generalize(ctx, found); err != nil {
		return err
	}
	found.noteCarriers(seen)
	s.file(found)
	if found.corrupts() || seen.fault.Fatal { // the candidates that did not end the job may have harmed it
		s.runner.reset()
	}
	return nil
}

// file adds a cause, or joins it to the one with its id.
func (s *session) file(c *cause) {
	i := slices.IndexFunc(s.causes, func(known *cause) bool {
		// Crashes that did not repeat stay apart by their calls until the run ends.
		return known.id == c.id && (c.repeats || s.ended || known.smallest.fault.DiedIn == c.smallest.fault.DiedIn)
	})
	if i < 0 {
		s.causes = append(s.causes, c)
		return
	}
	s.causes[i].absorb(c)
}

func (c *cause) absorb(other *cause) {
	if other.id == c.id && len(encode(other.smallest.Case)) < len(encode(c.smallest.Case)) {
		c.smallest = other.smallest
	}
	c.count, c.index, c.strays = c.count+other.count, min(c.index, other.index), c.strays || other.strays
	c.aliases, c.carriers = union(c.aliases, other.aliases), union(c.carriers, other.carriers)
	if other.repeats {
		c.aliases = union(c.aliases, []string{other.id})
	}
	for _, sign := range other.signs {
		if !c.fits(sign) {
			c.signs = append(c.signs, sign)
		}
	}
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

func (c *cause) isNamed(id string) bool { return c.id == id || slices.Contains(c.aliases, id) }

// isNew reports whether a shrunk sighting is a wrong result of a call, and of no cause so far.
func (s *session) isNew(seen sighting) bool {
	id, _ := identify(seen)
	return !seen.fault.Fatal && seen.fault.Kind != check.Datatype && !slices.ContainsFunc(s.causes, func(c *cause) bool { return c.isNamed(id) })
}

// needsAge reports whether a fresh job passes what the running one fails. What a library
// leaks adds up, so late in a run one fault of its tables would pass for a fault of every feature.
func (s *session) needsAge(ctx context.Context, seen sighting) (bool, error) {
	if _, real := s.runner.(confirmer); !real || s.report.Cases <= DefaultCases || !s.isNew(seen) {
		return false, nil
	}
	s.runner.reset()
	found, _, err := s.again(ctx, slices.Repeat([]*cases.Case{seen.Case}, 4*mostTries), seen.fault, s.CaseTimeout)
	return found == nil, err
}

// extendsAnother reports whether a shrunk sighting is new, and differs from a cause only in needing more, or another way to wait.
func (s *session) extendsAnother(seen sighting) bool {
	_, needs := identify(seen)
	return s.isNew(seen) && slices.ContainsFunc(s.causes, func(known *cause) bool {
		return known.smallest.fault.Symptom == seen.fault.Symptom && hasAll(needs, without(slices.Clone(known.needs), cases.Completions...))
	})
}

// lookalike returns a well-known cause that explains a sighting without shrinking, if there is one.
func (s *session) lookalike(seen sighting) *cause {
	for _, known := range s.causes {
		f := known.smallest.fault
		if f.Kind != seen.fault.Kind || f.Symptom != seen.fault.Symptom {
			continue
		}
		if f.Kind == check.Datatype {
			if id, _ := identify(seen); known.isNamed(id) && cases.IsMisaligned(seen.faultyType()) == slices.Contains(known.needs, cases.Misaligned) {
				return known
			}
			continue
		}
		if n := known.count; !f.Fatal && (n < alwaysShrunk || n&(n-1) == 0) {
			continue
		}
		for i := range seen.Episodes {
			if (seen.fault.Episode == i || seen.fault.Episode == plan.None) && known.fits(seen.Features(i)) {
				return known
			}
		}
	}
	return nil
}

func (seen sighting) faultyType() *typegen.Spec { return seen.program.Types[seen.fault.Type].Spec }

// identify names a shrunk sighting's cause: its kind, its symptom, and the features that it could not lose.
func identify(seen sighting) (id string, needs []string) {
	f := seen.fault
	if f.Kind == check.Datatype {
		spec := seen.faultyType()
		needs = append(without(cases.TraitsOf(spec), cases.Mixed), spec.Name)
		if slices.Contains(needs, "sticky-bounds") && f.Symptom == "bounds" {
			needs = without(needs, "empty-part", "negative-extent", "zero-extent") // a resize is only one way to carry them
		}
	} else {
		for i, e := range seen.Episodes {
			features := seen.Features(i)
			// The type that stands for any layout with gaps is no evidence against its constructor.
			if !slices.ContainsFunc(e.Messages, cases.Message.HasOwnType) {
				features = without(features, "vector")
			}
			if e.Kind == cases.Promise {
				features = []string{e.Call}
			}
			needs = append(needs, without(features, cases.Misaligned, "reduction", "neighbor")...)
		}
	}
	if slices.Contains(needs, cases.PaddedPair) { // what takes the size of an item for its extent goes wrong in any accumulate
		needs = []string{cases.PaddedPair}
	}
	trait := slices.IndexFunc(cases.Traits, func(name string) bool { return slices.Contains(needs, name) })
	if slices.Contains(needs, "truncation") && f.Kind != check.LostMessage && (trait < 0 || f.Symptom == "overrun") {
		// Error paths race, and what only shifts their timing survives shrinking by chance. The receive's side decides.
		decisive := slices.Concat([]string{"truncation", "self", "recv-init", "probe", "mprobe"}, cases.Completions)
		needs = slices.DeleteFunc(needs, func(name string) bool { return !slices.Contains(decisive, name) })
	} else if trait >= 0 {
		// Many constructors and calls can carry an odd type to the one place that mishandles it.
		needs = append(slices.DeleteFunc(needs, func(name string) bool {
			return (name != "get-elements" || f.Kind == check.LostMessage) && (name != cases.Collective || f.Symptom == "error")
		}), cases.Traits[trait])
	} else if slices.ContainsFunc(needs, func(name string) bool { return slices.Contains(cases.Constructors, name) }) {
		needs = without(needs, "derived")
	}
	// Kinds that shrinking can change, or that another feature implies, say nothing.
	if slices.ContainsFunc(needs, func(name string) bool { return slices.Contains(cases.Collectives, name) }) {
		needs = without(needs, cases.Collective)
	}
	needs = without(needs, cases.Exchange, cases.Pack, cases.Cancel, cases.Ring, cases.Queues, cases.OneSided)
	slices.Sort(needs)
	needs = slices.Compact(needs)
	return nameOf(f, needs), needs
}

func nameOf(f plan.Fault, needs []string) string {
	return strings.TrimSuffix(strings.Join([]string{string(f.Kind), f.Symptom, strings.Join(needs, "+")}, "."), ".")
}

func without(names []string, unwanted ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(unwanted, name) })
}
