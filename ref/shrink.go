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
}

// ShrinkResponse says what is left.
type ShrinkResponse struct {
	ConvertResponse
	CallsBefore int64         `json:"calls_before"`
	Finding     check.Finding `json:"finding"` // as the small trace has it
}

// Shrink writes a small trace that still shows one of t's findings. It is a
// scenario, unless the finding rests on what the calls returned, or on the program's own memory.
func Shrink(t *traces.Trace, request ShrinkRequest, out io.Writer) (*ShrinkResponse, error) {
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
	small, finding, err := shrink.Trace(t, report.Findings, report.Findings[request.Finding])
	if err != nil {
		return nil, err
	}
	written, err := Convert(small, ConvertRequest{Format: cmp.Or(request.Format, "jsonl")}, out)
	if err != nil {
		return nil, err
	}
	return &ShrinkResponse{*written, before, finding}, nil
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
