package proptest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/internal/host/mpijob"
	"github.com/rndv-project/rndv/proptest/internal/cdriver"
	"github.com/rndv-project/rndv/ref/check"
)

// conclude turns causes into failures, and writes and tries their reproducers.
func (s *session) conclude(ctx context.Context) error {
	s.regroupCrashes()
	if _, real := s.runner.(*libraryRunner); real {
		s.joinVariants()
	}
	s.listMended()
	slices.SortFunc(s.causes, func(a, b *cause) int { return strings.Compare(a.id, b.id) })
	var unknown []*cause
	for _, c := range s.causes {
		f, files := c.failure(s.Strict), map[string][]byte{}
		if describer, ok := s.runner.(describer); ok {
			describer.annotate(&c.smallest, &f, files)
		}
		if p := c.smallest.program; p != nil && files[".c"] == nil {
			files[".c"] = []byte(cdriver.Reproducer(p, &c.smallest.fault, c.id))
			if scenario, err := p.Scenario(); err == nil && len(f.Calls) > 0 && len(p.Promises) == 0 && c.smallest.fault.Symptom != "bounds" {
				var text bytes.Buffer
				if scenario.WriteText(&text) == nil {
					files[".jsonl"] = text.Bytes()
				}
			}
		}
		c.reproducer = string(files[".c"])
		files[".case.json"], _ = json.MarshalIndent(c.smallest.Case, "", "  ") // it holds only numbers and strings
		if err := s.save(&f, files); err != nil {
			return err
		}
		if s.isKnown(c) {
			f.Report = s.reportText(&f)
			s.report.Known = append(s.report.Known, f)
			continue
		}
		s.report.Failures, unknown = append(s.report.Failures, f), append(unknown, c)
	}
	if library, real := s.runner.(confirmer); real && ctx.Err() == nil {
		s.runner.reset() // frees the launcher's slots
		if err := s.confirmAll(ctx, library, unknown); err != nil {
			return err
		}
	}
	for i, c := range unknown {
		f := &s.report.Failures[i]
		f.Report = s.reportText(f)
		if err := s.save(f, map[string][]byte{".md": []byte(f.Report + listing(c.reproducer))}); err != nil {
			return err
		}
	}
	slices.SortStableFunc(s.report.Failures, func(a, b Failure) int { return cmp.Compare(a.gravity(), b.gravity()) })
	return nil
}

// gravity is 0 for the failures that matter most.
func (f *Failure) gravity() int {
	if f.Severity == check.Error && f.Basis == Standard {
		return 0
	}
	return 1 + slices.Index([]Basis{Standard, Advice, Disputed}, f.Basis)
}

// reportText is what a maintainer needs to know of a failure, as Markdown.
func (s *session) reportText(f *Failure) string {
	var b strings.Builder
	fmt.Fprintf(&b, "# %s: %s\n\n- Library: %s, on %d ranks\n- Rule: %s", s.report.Target, f.Message, s.report.Target, s.report.Ranks, f.Rule)
	if f.Section != "" {
		fmt.Fprintf(&b, " (MPI 5.0, section %s)", f.Section)
	}
	fmt.Fprintf(&b, "\n- Basis: %s\n- Needs: %s\n- Expected: %s\n- Got: %s\n",
		basisTexts[f.Basis], cmp.Or(strings.Join(f.Features, ", "), "nothing special"), f.Expected, f.Got)
	if f.Reproducer != "" {
		fmt.Fprintf(&b, "- Reproducer: `%s`, which exits with 0 on a right library%s\n",
			filepath.Base(f.Reproducer), map[bool]string{true: " and fails on this one"}[f.Confirmed])
	}
	return b.String()
}

func listing(source string) string {
	if source == "" {
		return ""
	}
	return "\n```" + map[bool]string{true: "fortran", false: "c"}[mpijob.IsFortran(source)] + "\n" + source + "```\n"
}

// describer is a runner that has more to say of a failure, or other files for it, by their endings.
type describer interface {
	annotate(seen *sighting, f *Failure, files map[string][]byte)
}

func (c *cause) failure(strict bool) Failure {
	fault := c.smallest.fault
	f := Failure{ID: c.id, Index: c.index, Calls: []check.Event{}, Finding: check.Finding{
		Kind: fault.Kind, Blame: check.Library, Severity: check.Error, Message: fault.Message, Count: c.count,
		Events: append([]check.Event{}, fault.Events...),
	}}
	broken := ruleOf(c.smallest)
	f.Rule, f.Section, f.Basis = broken.text, broken.section, c.basis()
	f.Expected, f.Got = cmp.Or(fault.Expected, broken.text), cmp.Or(fault.Got, fault.Message)
	f.Aliases, f.Features = without(slices.Clone(c.aliases), c.id), append([]string{}, c.needs...)
	if f.Basis != Standard && !strict {
		f.Severity = check.Warning
	}
	if c.repeats {
		f.saved = cmp.Or(c.saved, &knownCase{Case: c.smallest.Case})
	}
	for _, e := range f.Events {
		f.Ranks = append(f.Ranks, e.Rank)
	}
	slices.Sort(f.Ranks)
	if len(f.Ranks) == 0 {
		f.Ranks = append(f.Ranks, 0)
	}
	f.Ranks = slices.Compact(f.Ranks)
	f.Notes = fault.Output
	if fault.Aged {
		f.Notes = append(f.Notes, "It shows in a job that has run many cases, and not in a fresh one. The reproducer first makes many datatypes, as a leak would.")
	}
	if !c.repeats {
		f.Notes = append(f.Notes, "It did not happen again when the case was run again. It may depend on timing, or on damage that an earlier case did.")
		if fault.Fatal {
			f.Severity = check.Warning
		}
	}
	if p := c.smallest.program; p != nil && fault.Kind != check.Datatype {
		for rank := range p.Ranks {
			for i := range p.Ranks[rank].Ops {
				f.Calls = append(f.Calls, p.Event(rank, i))
			}
		}
	}
	return f
}

func (s *session) save(f *Failure, files map[string][]byte) error {
	if s.Dir == "" {
		return nil
	}
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return err
	}
	for ending, field := range map[string]*string{".c": &f.Reproducer, ".jsonl": &f.Scenario, ".case.json": &f.CaseFile, ".md": &f.ReportFile} {
		if files[ending] == nil {
			continue
		}
		name := fmt.Sprintf("%.200s%s", f.ID, ending)
		if mpijob.IsFortran(string(files[ending])) {
			name = strings.TrimSuffix(name, ".c") + ".f90"
		}
		*field = filepath.Join(s.Dir, name)
		if err := atomicfile.Write(*field, func(w io.Writer) error { _, err := w.Write(files[ending]); return err }); err != nil {
			return err
		}
	}
	return nil
}

// Failed reports whether any failure is an error.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Failures, func(f Failure) bool { return f.Severity == check.Error })
}
