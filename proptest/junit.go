package proptest

import (
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/ref/check"
)

type junitDetail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Failure *junitDetail `xml:"failure"`
	Skipped *junitDetail `xml:"skipped"`
}

// WriteJUnit writes the report as JUnit XML. It has a test for the run, a failed one for each error, and a skipped one for each
// other cause. Each feature has one too, which is skipped if the feature was not tested, or if a cause above needs it.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := struct {
		XMLName  xml.Name    `xml:"testsuite"`
		Name     string      `xml:"name,attr"`
		Total    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Skipped  int         `xml:"skipped,attr"`
		Seconds  float64     `xml:"time,attr"`
		Tests    []junitCase `xml:"testcase"`
	}{Name: r.Target, Seconds: r.Seconds, Tests: []junitCase{{Class: "conform", Name: "run"}}}
	notPassed := map[string]string{}
	maps.Copy(notPassed, r.Untested)
	for i, f := range slices.Concat(r.Failures, r.Known) {
		t := junitCase{Class: "conform", Name: f.ID}
		about := &junitDetail{f.Message, fmt.Sprintf("rule: %s\nseed %d, case %d\n%s\n\n%s", f.Rule, r.Seed, f.Index, f.Reproducer, f.Report)}
		if i < len(r.Failures) && f.Severity == check.Error {
			t.Failure = about
			suite.Failures++
		} else {
			t.Skipped = about
			suite.Skipped++
		}
		suite.Tests = append(suite.Tests, t)
		for _, feature := range f.Features {
			notPassed[feature] += "see " + f.ID + "; "
		}
	}
	for _, feature := range union(slices.Collect(maps.Keys(r.Coverage)), slices.Collect(maps.Keys(r.Untested))) {
		t := junitCase{Class: "conform.features", Name: feature}
		if reason := notPassed[feature]; reason != "" {
			t.Skipped = &junitDetail{Message: reason}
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
