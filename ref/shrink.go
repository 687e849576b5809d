package ref

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/explore"
	"github.com/rndv-project/rndv/ref/internal/shrink"
	"github.com/rndv-project/rndv/traces"
)

// ShrinkRequest asks for the few calls that still show a finding.
type ShrinkRequest struct {
	// Finding is its place in the checker's findings, from 0. A trace that has none is searched for a race.
	Finding int    `json:"finding,omitempty"`
	Format  string `json:"format,omitempty"` // "jsonl", the default, or "rndv"
	Budget  int64  `json:"budget,omitempty"` // in steps; 0 for the default
}

// ShrinkResponse says what is left.
type ShrinkResponse struct {
	ConvertResponse
	CallsBefore int64         `json:"calls_before"`
	Finding     check.Finding `json:"finding"`             // as the small trace has it
	CutShort    bool          `json:"cut_short,omitempty"` // the budget ran out, so that more might go
}

// Shrink writes a small trace that still shows one of t's findings. It is a
// scenario, unless the finding rests on what the calls returned, or on the program's own memory.
func Shrink(t *traces.Trace, request ShrinkRequest, out io.Writer) (*ShrinkResponse, error) {
	return shrinkShowing(t, request, out, nil)
}

func shrinkShowing(t *traces.Trace, request ShrinkRequest, out, progress io.Writer) (*ShrinkResponse, error) {
	options := shrink.Options{Budget: request.Budget}
	if progress != nil {
		options.Progress = func(steps, budget int64) { fmt.Fprintln(progress, steps, budget) }
	}
	report, err := check.Trace(t)
	if err != nil {
		return nil, err
	}
	before := report.Calls
	if len(report.Findings) == 0 {
		if t, report, err = firstWitness(t); err != nil {
			return nil, err
		}
	}
	if uint(request.Finding) >= uint(len(report.Findings)) {
		return nil, fmt.Errorf("there is no finding %d: the trace has %d", request.Finding+1, len(report.Findings))
	}
	small, err := shrink.Trace(t, report.Findings, report.Findings[request.Finding], options)
	if err != nil {
		return nil, err
	}
	written, err := Convert(small.Trace, ConvertRequest{Format: cmp.Or(request.Format, "jsonl")}, out)
	if err != nil {
		return nil, err
	}
	return &ShrinkResponse{*written, before, small.Finding, small.CutShort}, nil
}

func firstWitness(t *traces.Trace) (*traces.Trace, *check.Report, error) {
	_, races, err := explore.Trace(t, nil, explore.Options{})
	if err != nil || len(races) == 0 {
		return nil, nil, cmp.Or(err, errors.New("the trace has no finding to shrink to"))
	}
	witness, err := traces.ParseWithin(races[0].Witness, traces.Limits{Ranks: t.Ranks})
	if err != nil {
		return nil, nil, err
	}
	report, err := check.Trace(witness)
	return witness, report, err
}
