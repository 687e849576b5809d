package check_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/naive"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

var script = naive.Script

func judge(t testing.TB, text string) *check.Report {
	t.Helper()
	trace, err := traces.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	report, err := check.Trace(trace)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return report
}

// kinds lists a report's kinds in order of name, each warning with a question mark.
func kinds(report *check.Report) string {
	var names []string
	for _, f := range report.Findings {
		if f.Severity == check.Warning {
			f.Kind += "?"
		}
		names = append(names, string(f.Kind))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}
