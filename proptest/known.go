package proptest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
)

// caseMark begins the comment that holds the case of the id before it.
const caseMark = "#case "

// A knownCase is a cause's smallest case, and the features of its siblings that did not fail.
// Shrinking would take a later fault in one of those for the known one.
type knownCase struct {
	*cases.Case
	Passing []string `json:"passing,omitempty"`
}

// delimit tries a cause's siblings, unless each might cost a launch. What ends a job is avoided, and so hides nothing.
func (s *session) delimit(ctx context.Context, c *cause) *knownCase {
	saved := &knownCase{Case: c.smallest.Case}
	for _, sibling := range c.smallest.Siblings() {
		byChance := len(sibling.Episodes[0].Messages) > 1 || slices.Contains(c.needs, manyOperands) && isOperation(sibling.Feature)
		if !c.smallest.fault.Fatal && !c.corrupts() && !byChance && s.mayTry(sibling.Case) && !s.allFail(ctx, c.smallest, sibling.Case) {
			saved.Passing = append(saved.Passing, sibling.Feature)
		}
	}
	return saved
}

func (s *session) mayTry(c *cases.Case) bool { return s.accepts(c) && !s.isDoomed(c) }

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
		if f.saved != nil {
			text, _ := json.Marshal(f.saved) // it holds only numbers and strings
			fmt.Fprintf(&ids, "%s  # %s %s: %s\n", f.ID, f.Basis, f.Section, oneLine.Replace(f.Message))
			fmt.Fprintf(&saved, "%s%s %s\n", caseMark, f.ID, text)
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

// endsJob reports whether an id is of a crash or a hang. One fault may show as either.
func endsJob(id string) bool {
	return strings.HasPrefix(id, "crash.") || strings.HasPrefix(id, "lost-message.")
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

// retryKnown runs the saved cases of known causes, and then their siblings.
func (s *session) retryKnown(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(s.KnownCases)) {
		saved, _ := readCase(s.KnownCases[id]) // newSession has read it
		if s.unfit(saved.Case) != nil || s.leavesOut(saved.Case, s.Skip) {
			continue
		}
		if err := s.retry(ctx, id, saved); err != nil {
			return err
		}
	}
	for _, known := range slices.Clone(s.causes) {
		for _, sibling := range known.smallest.Siblings() {
			if known.saved == nil || !slices.Contains(known.saved.Passing, sibling.Feature) || !s.mayTry(sibling.Case) {
				continue
			}
			if err := s.retrySibling(ctx, sibling.Case, known.smallest.fault); err != nil {
				return err
			}
		}
	}
	if len(s.causes) > 0 {
		s.runner.reset()
	}
	return nil
}

// retrySibling files a new cause if a case fails every time. One that fails now and then may have passed by luck before.
func (s *session) retrySibling(ctx context.Context, c *cases.Case, like plan.Fault) (err error) {
	var seen *sighting
	for range mostTries / 2 {
		if seen, _, err = s.again(ctx, []*cases.Case{c}, like, s.CaseTimeout); seen == nil || err != nil {
			return err
		}
	}
	_, needs := identify(*seen)
	needs = cases.WithoutImplied(needs)
	s.file(&cause{id: nameOf(like, needs), needs: needs, signs: [][]string{needs}, smallest: *seen, count: 1, repeats: true})
	return nil
}

// retry keeps the id of a case that fails as it did, and does not shrink it again.
func (s *session) retry(ctx context.Context, id string, saved *knownCase) error {
	outcomes, err := s.runner.run(ctx, slices.Repeat([]*cases.Case{saved.Case}, mostTries), s.CaseTimeout)
	i, needs := slices.IndexFunc(outcomes, func(o outcome) bool { return len(o.faults) > 0 }), needsIn(id)
	if err != nil || i < 0 {
		if !slices.Contains(needs, "aged") { // which a fresh job never shows
			s.retried = append(s.retried, id)
		}
		return err
	}
	seen := sighting{saved.Case, outcomes[i].faults[0], outcomes[i].program}
	c := &cause{id: id, needs: needs, signs: append(seen.precursors(), signOf(needs)), smallest: seen, saved: saved, count: 1, repeats: true, strays: seen.fault.Stray}
	if same := nameOf(seen.fault, needs) == id || c.corrupts() || seen.fault.Fatal && endsJob(id); !same {
		return s.explain(ctx, seen, 0)
	}
	if s.file(c); c.corrupts() {
		s.runner.reset()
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
