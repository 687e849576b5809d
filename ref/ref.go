// Package ref is rndv's public API: one request and one response type for each
// operation, used alike by the command line, the Wasm module and tests.
//
// Every operation is a pure function of its trace and its request. A [Session]
// offers the same operations as JSON, for hosts in other languages.
package ref

import (
	"slices"

	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// CheckRequest asks for a trace to be judged against the standard.
type CheckRequest struct {
	Strict bool `json:"strict,omitempty"` // warnings count as errors in the verdict
	// Known is the text of a file of findings to set aside, one entry a line.
	Known string `json:"known,omitempty"`
}

// CheckResponse is the judgement.
type CheckResponse struct {
	check.Report
	// Known says what each entry set aside. One with no findings no longer matches.
	Known []KnownEntry `json:"known,omitempty"`
}

// Check judges a trace.
func Check(t *traces.Trace, request CheckRequest) (*CheckResponse, error) {
	known, err := parseKnown(request.Known)
	if err != nil {
		return nil, err
	}
	report, err := check.Trace(t)
	if err != nil {
		return nil, err
	}
	report.Findings = setAside(report.Findings, known)
	report.Verdict = verdictOf(report.Findings, report.Unfinished, request.Strict)
	return &CheckResponse{*report, known}, nil
}

func verdictOf(findings []check.Finding, unfinished, strict bool) check.Verdict {
	switch {
	case len(findings) == 0 && unfinished:
		return check.Unfinished
	case len(findings) > 0 && strict:
		return check.Errors
	}
	return check.VerdictOf(findings)
}

// omissionsFor returns those with one of the causes.
func omissionsFor(report *check.Report, causes ...check.Cause) []check.Omission {
	return slices.DeleteFunc(slices.Clone(report.LeftOut), func(o check.Omission) bool { return !slices.Contains(causes, o.Cause) })
}
