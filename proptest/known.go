package proptest

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
)

// caseMark begins the comment that holds the case of the id before it.
const caseMark = "#case "

// ReadKnown reads a list of known causes, for Options.Known and Options.KnownCases.
func ReadKnown(text string) (ids []string, saved map[string][]byte) {
	saved = map[string][]byte{}
	for line := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if c, has := strings.CutPrefix(strings.TrimSpace(line), caseMark); has {
			if id, c, _ := strings.Cut(strings.TrimSpace(c), " "); strings.HasPrefix(strings.TrimSpace(c), "{") {
				saved[id] = []byte(c)
			}
		}
		line, _, _ = strings.Cut(line, "#")
		ids = append(ids, strings.Fields(line)...)
	}
	maps.DeleteFunc(saved, func(id string, _ []byte) bool { return !slices.Contains(ids, id) }) // its line has been deleted
	return ids, saved
}

// WriteKnown writes every cause that repeats, known or not, as ReadKnown reads it.
func (r *Report) WriteKnown(w io.Writer) error {
	var ids, saved strings.Builder
	oneLine := strings.NewReplacer("\n", " ", "\r", " ")
	all := slices.SortedFunc(slices.Values(slices.Concat(r.Failures, r.Known)), func(a, b Failure) int { return strings.Compare(a.ID, b.ID) })
	for _, f := range all {
		if f.saved != "" {
			fmt.Fprintf(&ids, "%s  # %s %s: %s\n", f.ID, f.Basis, f.Section, oneLine.Replace(f.Message))
			fmt.Fprintf(&saved, "%s%s %s\n", caseMark, f.ID, f.saved)
		}
	}
	_, err := fmt.Fprintf(w, "# Known failures of %s.\n%s\n# Each is tried again by its case.\n%s", oneLine.Replace(r.Target), &ids, &saved)
	return err
}

// matches reports whether a known id or pattern covers a cause. An id that names constructors, and was not written with a
// case, may be from a run that blamed them for a fault of any layout. It covers that fault if they have carried it here too.
func (s *session) matches(pattern string, c *cause) bool {
	if slices.ContainsFunc(append([]string{c.id}, c.aliases...), func(id string) bool {
		matched, _ := path.Match(pattern, id) // newSession has checked the pattern
		return matched
	}) {
		return true
	}
	needs := needsIn(pattern)
	return s.KnownCases[pattern] == nil && pattern == nameOf(c.smallest.fault, needs) && hasAll(c.carriers, needs) &&
		slices.ContainsFunc(needs, func(name string) bool { return slices.Contains(cases.Constructors, name) })
}

func needsIn(id string) []string {
	if parts := strings.SplitN(id, ".", 3); len(parts) == 3 {
		return strings.Split(parts[2], "+")
	}
	return nil
}

func (s *session) isKnown(c *cause) bool {
	return slices.ContainsFunc(s.Known, func(pattern string) bool { return s.matches(pattern, c) })
}

// retryKnown runs the saved cases of known causes. One that fails as it did keeps its id, and is not shrunk again.
func (s *session) retryKnown(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(s.KnownCases)) {
		c, _ := readCase(s.KnownCases[id]) // newSession has read it
		if s.unfit(c) != nil || s.leavesOut(c, s.Skip) {
			continue
		}
		outcomes, err := s.runner.run(ctx, slices.Repeat([]*cases.Case{c}, mostTries), s.CaseTimeout)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(outcomes, func(o outcome) bool { return len(o.faults) > 0 })
		if i < 0 {
			if needs := needsIn(id); !slices.Contains(needs, "aged") { // which a fresh job never shows
				s.retried = append(s.retried, id)
			}
			continue
		}
		seen, needs := sighting{c, outcomes[i].faults[0], outcomes[i].program}, needsIn(id)
		if nameOf(seen.fault, needs) != id {
			err = s.explain(ctx, seen, 0)
		} else {
			s.file(&cause{id: id, needs: needs, signs: [][]string{signOf(needs)}, smallest: seen, count: 1, repeats: true, strays: seen.fault.Stray})
		}
		if seen.fault.Stray {
			s.runner.reset()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) listMended() {
	for _, pattern := range union(s.Known) {
		switch {
		case slices.ContainsFunc(s.causes, func(c *cause) bool { return s.matches(pattern, c) }):
		case slices.Contains(s.retried, pattern):
			s.report.Mended = append(s.report.Mended, pattern)
		default:
			s.report.Unseen = append(s.report.Unseen, pattern)
		}
	}
}
