package proptest

import (
	"slices"

	"github.com/rndv-project/rndv/internal/gen/cases"
)

// corrupts reports whether one collective or accumulate writes where it must not, in a corner narrow enough to stay out of.
// It may overrun its own scratch buffers too, and an innocent case would die of that later.
func (c *cause) corrupts() bool {
	return slices.Contains(c.needs, cases.PaddedPair) || c.strays && len(c.needs) > 1 && slices.ContainsFunc(c.needs, func(name string) bool { return slices.Contains(cases.Collectives, name) })
}

// dooms reports whether an episode has all that some crash, hang or stray write needs.
func (s *session) dooms(c *cases.Case, episode int) bool {
	return slices.ContainsFunc(s.causes, func(known *cause) bool {
		// A cause that needs nothing would rule out everything, so it must first prove to be common.
		const common = 8
		fatal := known.smallest.fault.Fatal && (len(known.needs) > 0 || known.count >= common)
		return (fatal || known.corrupts()) && known.fits(c.Features(episode))
	})
}

func (s *session) isDoomed(c *cases.Case) bool {
	for i := range c.Episodes {
		if s.dooms(c, i) {
			return true
		}
	}
	return false
}

// avoid drops the episodes that would end the job, and reports whether any is left.
func (s *session) avoid(c *cases.Case) bool {
	for i := len(c.Episodes) - 1; i >= 0; i-- {
		if s.dooms(c, i) {
			c.Episodes = slices.Delete(c.Episodes, i, i+1)
			s.report.Avoided++
		}
	}
	return len(c.Episodes) > 0
}

// regroupCrashes renames the crashes that rest on what earlier episodes left behind, which shrinking cannot take away.
// One that has a corrupting episode is named after that, and any other after the call that died.
func (s *session) regroupCrashes() {
	all := s.causes
	s.causes, s.ended = nil, true
	for _, c := range all {
		f := c.smallest.fault
		if f.DiedIn != "" && c.repeats && len(c.smallest.Episodes) > 1 {
			c.id = nameOf(f, []string{"in-" + f.DiedIn})
		}
		for _, culprit := range all {
			if f.Fatal && c.repeats && culprit.corrupts() && hasEpisode(c.smallest.Case, culprit.needs) {
				c.id = nameOf(f, culprit.needs)
			}
		}
		if c.repeats {
			s.file(c)
		}
	}
	for _, c := range all {
		if c.repeats {
			continue
		}
		id := nameOf(c.smallest.fault, []string{"in-" + c.smallest.fault.DiedIn})
		if i := slices.IndexFunc(s.causes, func(known *cause) bool { return known.id == id }); i >= 0 {
			s.causes[i].count += c.count
		} else {
			s.file(c)
		}
	}
}

func hasEpisode(c *cases.Case, needs []string) bool {
	for i := range c.Episodes {
		if hasAll(c.Features(i), needs) {
			return true
		}
	}
	return false
}
