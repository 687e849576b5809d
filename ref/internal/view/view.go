// Package view answers the visualizer's questions, so that the page only draws.
package view

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// Question is one of the page's requests. Ask says which, and so which other fields count.
type Question struct {
	Ask string `json:"ask"`
	// Side is the run that is meant: the trace as recorded, or one of two on the model.
	Side int `json:"side"`
	// Window's ranks and filter count for steps, traffic and the next call too. No ranks means all.
	Window Window          `json:"window"`
	Call   program.Point   `json:"call"`
	Calls  []program.Point `json:"calls"`
	Pick   *int            `json:"pick"` // which of the call's operations, in the order of their posting
	Step   *int            `json:"step"` // without one, the first of Call
	By     int             `json:"by"`   // the direction in which to look for a step or a call: 1 or -1
	File   string          `json:"file"`
	Layout LayoutRequest   `json:"layout"`
}

// The sides.
const (
	recorded = iota
	modeled
	compared
	sides
)

// Runner replays the trace, and returns the report that the page shows and the simulated run.
type Runner func(sim.Options) (report any, simulated *traces.Trace, err error)

// Viewer holds one trace and its runs on the model.
type Viewer struct {
	trace     *traces.Trace
	runner    Runner
	timelines [sides]*timeline
	replays   [sides]*replay
}

// New returns a viewer that has loaded nothing yet.
func New(t *traces.Trace, runner Runner) *Viewer { return &Viewer{trace: t, runner: runner} }

// Answer answers a question. The options count only where it starts a run.
func (v *Viewer) Answer(q Question, options sim.Options, progress io.Writer) (any, error) {
	if uint(q.Side) >= sides {
		return nil, fmt.Errorf("there is no side %d", q.Side)
	}
	switch q.Ask {
	case "open":
		return v.open()
	case "run":
		return v.run(max(q.Side, modeled), options, progress)
	case "layout":
		return layoutOf(q.Layout)
	case "latency":
		return latencies(options)
	case "findings":
		return check.Trace(v.trace)
	}
	line, model := v.timelines[q.Side], v.replays[max(q.Side, modeled)]
	switch {
	case line == nil:
		return nil, errors.New("that run has not been made")
	case q.Ask == "window":
		return line.window(q.Window, model, q.Side != recorded), nil
	case q.Ask == "call":
		return v.explain(line, model, q.Call, q.Pick)
	case q.Ask == "traffic":
		return line.traffic(q.Window), nil
	case q.Ask == "next":
		return line.next(q.Call, q.By, q.Window), nil
	case q.Ask == "extent":
		return line.extent(q.Calls), nil
	case q.Ask == "lines":
		return line.lines(q.File), nil
	case q.Ask == "line":
		return line.callsAt(q.Window), nil
	case q.Ask == "same place" && v.timelines[modeled-min(q.Side, modeled)] != nil:
		return line.samePlace(q.Window, v.timelines[modeled-min(q.Side, modeled)]), nil
	case q.Ask == "step" && model != nil:
		return model.step(v.trace, q, v.timelines[max(q.Side, modeled)])
	}
	return nil, fmt.Errorf("there is no question %q", q.Ask)
}

// Overview is what the page needs to set itself up.
type Overview struct {
	Kind    traces.Kind    `json:"kind"`
	Ranks   int            `json:"ranks"`
	Calls   int            `json:"calls"`
	Library string         `json:"library"`
	Guide   *traces.Guide  `json:"guide"`
	Damage  *traces.Damage `json:"damage"`
	Comms   []string       `json:"comms"`
	Sources []string       `json:"sources"`
	Span    Span           `json:"span"` // empty if the trace has no times
	// Present lists the ranks that have calls, if some have none.
	Present []traces.WorldRank `json:"present,omitempty"`
}

func (v *Viewer) open() (*Overview, error) {
	const listed = 500
	p, err := program.Load(v.trace)
	if err != nil {
		return nil, err
	}
	t := v.trace
	v.timelines[recorded] = newTimeline(p)
	o := &Overview{Kind: t.Kind, Ranks: t.Ranks, Guide: t.Guide, Damage: t.Damage, Comms: []string{}, Sources: []string{}}
	o.Library, _, _ = strings.Cut(t.Library, "\n")
	// A witness has only an order. Its times are no one's.
	if t.Kind != traces.Scenario && (t.Kind != traces.Simulation || strings.HasPrefix(t.Library, "rndv model")) {
		o.Span = v.timelines[recorded].span
	}
	for rank, calls := range p.Calls {
		if o.Calls += len(calls); len(calls) > 0 {
			o.Present = append(o.Present, traces.WorldRank(rank))
		}
	}
	if len(o.Present) == t.Ranks || !t.Partial() {
		o.Present = nil
	}
	for _, comm := range t.Comms[:min(len(t.Comms), listed)] {
		o.Comms = append(o.Comms, comm.Name)
	}
	for _, site := range t.Sites[1:] {
		o.Sources = append(o.Sources, site.String())
	}
	slices.Sort(o.Sources)
	o.Sources = slices.Compact(o.Sources)
	o.Sources = o.Sources[:min(len(o.Sources), listed)]
	return o, nil
}

// Run is a replay's report, and what the page needs to move through it.
type Run struct {
	Report any            `json:"report" ts:"RunReport"`
	Span   Span           `json:"span"`
	Steps  int            `json:"steps"`
	First  *program.Point `json:"first"` // a send that is worth a look
}

func (v *Viewer) run(side int, options sim.Options, progress io.Writer) (*Run, error) {
	r := newReplay(v.trace, options, progress)
	options.OnWire = r.note
	report, simulated, err := v.runner(options)
	if err != nil {
		return nil, err
	}
	p, err := program.Load(simulated)
	if err != nil {
		return nil, err
	}
	line := newTimeline(p)
	line.origin, line.span.To = 0, line.span.To+line.origin
	line.span.From = 0
	r.finish()
	if len(r.steps) > 0 {
		line.span.To = max(line.span.To, r.steps[len(r.steps)-1].time)
	}
	v.timelines[side], v.replays[side] = line, r
	return &Run{report, line.span, len(r.steps), line.largestSend()}, nil
}
