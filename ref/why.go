package ref

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/internal/explain"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// maxWireEvents bounds the wire events in one explanation.
const maxWireEvents = 400

// WhyRequest asks for one call to be explained.
type WhyRequest struct {
	Model
	Rank traces.WorldRank `json:"rank"`
	// Index counts the rank's calls from 0. Without it the call is the one that
	// the rank stopped in, or else its last that communicates.
	Index *int64 `json:"index,omitempty"`
}

// WhyResponse explains a call. Its matching and times are the trace's, or for
// a scenario the model's; its protocols and wire events are the model's.
type WhyResponse struct {
	Call       check.Event         `json:"call"`
	Returned   bool                `json:"returned"`
	Duration   traces.Time         `json:"duration_ns"`
	Operations []explain.Operation `json:"operations"`
	WaitedFor  []explain.Remark    `json:"waited_for"`
	Wire       []sim.WireEvent     `json:"wire"` // of its operations' messages, by time
	WireTotal  int64               `json:"wire_total"`
	Findings   []check.Finding     `json:"findings"` // that name this call or its place
	Note       string              `json:"note,omitempty"`
}

// Why explains one call.
func Why(t *traces.Trace, request WhyRequest) (*WhyResponse, error) {
	if request.Rank < 0 || int(request.Rank) >= t.Ranks {
		return nil, fmt.Errorf("there is no rank %d: the trace has ranks 0 to %d", request.Rank, t.Ranks-1)
	}
	run := t
	if t.Kind == traces.Scenario {
		var err error
		if _, run, err = simulate(t, request.options()); err != nil {
			return nil, err
		}
	}
	p, err := program.Load(run)
	if err != nil {
		return nil, err
	}
	at, err := request.locate(p, t.Len(request.Rank))
	if err != nil {
		return nil, err
	}
	report, err := check.Trace(run)
	if err != nil {
		return nil, err
	}
	response := explainCall(p, at, report.Findings)
	return response, response.addWire(t, request.Model)
}

func explainCall(p *program.Program, at program.Point, findings []check.Finding) *WhyResponse {
	r := &WhyResponse{
		Call: p.Event(at), Returned: !p.At(at).Pending, Duration: p.At(at).Duration,
		Operations: explain.Operations(p, at), WaitedFor: explain.Chain(p, at), Wire: []sim.WireEvent{}, Findings: []check.Finding{},
	}
	for _, f := range findings {
		if here := (check.Finding{Events: []check.Event{r.Call}}); here.Within(f) && slices.Contains(f.Ranks, at.Rank) {
			r.Findings = append(r.Findings, f)
		}
	}
	return r
}

func (request WhyRequest) locate(p *program.Program, written int64) (program.Point, error) {
	calls := p.Calls[request.Rank]
	switch index := request.Index; {
	case len(calls) == 0 || written == 0:
		return program.Point{}, fmt.Errorf("rank %d has no calls", request.Rank)
	case index == nil:
		last := len(calls) - 1
		for i := last; i >= 0 && (!calls[last].Pending || calls[last].Name == traces.Finalize); i-- {
			if len(p.OpsOf(&calls[i])) > 0 {
				last = i
				break
			}
		}
		return program.Point{Rank: request.Rank, Index: int32(last)}, nil
	case *index < 0 || *index >= max(written, int64(len(calls))):
		return program.Point{}, fmt.Errorf("rank %d has calls 0 to %d, and no call %d", request.Rank, written-1, *index)
	case *index >= int64(len(calls)):
		return program.Point{}, fmt.Errorf("rank %d never gets to call %d: it stops in call %d", request.Rank, *index, len(calls)-1)
	}
	return program.Point{Rank: request.Rank, Index: int32(*request.Index)}, nil
}

// addWire replays the trace, and keeps the wire events of the call's messages.
func (r *WhyResponse) addWire(t *traces.Trace, model Model) error {
	var messages []program.Point
	for _, op := range r.Operations {
		if op.Message != nil {
			messages = append(messages, *op.Message)
		}
	}
	options := model.options()
	options.OnWire = func(e sim.WireEvent) {
		if e.Message != nil && slices.Contains(messages, program.Point{Rank: traces.WorldRank(e.Message.Rank), Index: e.Message.Index}) {
			r.WireTotal++
			if len(r.Wire) < maxWireEvents {
				r.Wire = append(r.Wire, e)
			}
		}
	}
	result, err := sim.Run(t, options)
	slices.SortStableFunc(r.Wire, func(a, b sim.WireEvent) int { return cmp.Compare(a.Time, b.Time) })
	if len(messages) > 0 && len(r.Wire) == 0 && result.Outcome != sim.Completed {
		r.Note = fmt.Sprintf("on the model the run ends (%s) before this message is sent; try other settings", result.Outcome)
	}
	return err
}

// The parts of an explanation.
type (
	// Operation explains one send, receive, probe or collective that a call posts or waits for.
	Operation = explain.Operation
	// Remark is another call, and what it has to do with the one being explained.
	Remark = explain.Remark
	// Cost is the time that one call site accounts for.
	Cost = explain.Cost
)
