package proptest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/proptest/internal/cdriver"
	"github.com/rndv-project/rndv/ref/check"
)

// rules has what the standard says, by symptom or else by kind.
var rules = map[string]string{
	"truncation-unreported":       "a receive that is too short for its message fails with MPI_ERR_TRUNCATE",
	"overrun":                     "no byte outside a receive's type map is written, not even when the message is truncated",
	"error":                       "a legal call succeeds",
	"cancel":                      "either a cancel succeeds or its operation does, and not both",
	"refused":                     "a constructor accepts any old type, and counts of zero",
	string(check.Datatype):        "a type's size and bounds follow from its type map, and bounds that a resize sets are sticky",
	string(check.Status):          "a status has the source, tag and length of the message, and that of MPI_PROC_NULL has any tag and no data",
	string(check.Payload):         "a receive gets the bytes that were sent, in type-map order, and changes no others",
	string(check.Overtaking):      "a receive matches the first of a sender's messages that fits, and a message the first receive",
	string(check.EarlyCompletion): "a synchronous send completes only after its receive has started",
	string(check.LostMessage):     "once a send and its receive have both started, they complete",
	string(plan.Crash):            "a legal program runs to its end",
}

// conclude turns causes into failures, and writes and tries their reproducers.
func (s *session) conclude(ctx context.Context) error {
	s.regroupCrashes()
	slices.SortFunc(s.causes, func(a, b *cause) int { return strings.Compare(a.id, b.id) })
	var unknown []*cause
	for _, c := range s.causes {
		f, files := c.failure(), map[string][]byte{}
		if describer, ok := s.runner.(describer); ok {
			describer.annotate(&c.smallest, &f, files)
		}
		if p := c.smallest.program; p != nil && files[".c"] == nil {
			files[".c"] = []byte(cdriver.Reproducer(p, &c.smallest.fault, c.id))
			if scenario, err := p.Scenario(); err == nil && len(f.Calls) > 0 && c.smallest.fault.Symptom != "bounds" {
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
		if s.isKnown(c.id) {
			s.report.Known = append(s.report.Known, f)
			continue
		}
		s.report.Failures, unknown = append(s.report.Failures, f), append(unknown, c)
	}
	if library, real := s.runner.(confirmer); real && ctx.Err() == nil {
		s.runner.reset() // frees the launcher's slots
		return s.confirmAll(ctx, library, unknown)
	}
	return nil
}

// describer is a runner that has more to say of a failure, or other files for it, by their endings.
type describer interface {
	annotate(seen *sighting, f *Failure, files map[string][]byte)
}

func (c *cause) failure() Failure {
	fault := c.smallest.fault
	f := Failure{ID: c.id, Index: c.index, Calls: []check.Event{}, Finding: check.Finding{
		Kind: fault.Kind, Blame: check.Library, Severity: check.Error, Message: fault.Message, Count: c.count,
		Events: append([]check.Event{}, fault.Events...), Rule: cmp.Or(rules[fault.Symptom], rules[string(fault.Kind)]),
	}}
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
	for ending, field := range map[string]*string{".c": &f.Reproducer, ".jsonl": &f.Scenario, ".case.json": &f.CaseFile} {
		if files[ending] == nil {
			continue
		}
		*field = filepath.Join(s.Dir, fmt.Sprintf("%.200s%s", f.ID, ending))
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

// WriteJUnit writes the report as JUnit XML: a test for the run, a failed one for each error, and a skipped one for each other cause.
func (r *Report) WriteJUnit(w io.Writer) error {
	type detail struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
	type test struct {
		Class   string  `xml:"classname,attr"`
		Name    string  `xml:"name,attr"`
		Failure *detail `xml:"failure"`
		Skipped *detail `xml:"skipped"`
	}
	suite := struct {
		XMLName  xml.Name `xml:"testsuite"`
		Name     string   `xml:"name,attr"`
		Total    int      `xml:"tests,attr"`
		Failures int      `xml:"failures,attr"`
		Skipped  int      `xml:"skipped,attr"`
		Seconds  float64  `xml:"time,attr"`
		Tests    []test   `xml:"testcase"`
	}{Name: r.Target, Seconds: r.Seconds, Tests: []test{{Class: "conform", Name: "run"}}}
	for i, f := range slices.Concat(r.Failures, r.Known) {
		t, about := test{Class: "conform", Name: f.ID}, &detail{f.Message, fmt.Sprintf("rule: %s\nseed %d, case %d\n%s", f.Rule, r.Seed, f.Index, f.Reproducer)}
		if i < len(r.Failures) && f.Severity == check.Error {
			t.Failure = about
			suite.Failures++
		} else {
			t.Skipped = about
			suite.Skipped++
		}
		suite.Tests = append(suite.Tests, t)
	}
	suite.Total = len(suite.Tests)
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
