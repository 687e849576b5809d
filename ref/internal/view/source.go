package view

import (
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// Line is a line of source at which calls are made.
type Line struct {
	Number int    `json:"number"`
	Source string `json:"source"` // as a Filter names it
}

func (t *timeline) lines(file string) []Line {
	lines := []Line{}
	for i, isCall := range t.callSites() {
		if site := &t.Trace.Sites[i]; isCall && site.File == file && site.Line > 0 {
			lines = append(lines, Line{site.Line, site.String()})
		}
	}
	return lines
}

// callSites tells the sites of calls from those that are only callers'.
func (t *timeline) callSites() []bool {
	if t.isCallSite == nil {
		t.isCallSite = make([]bool, len(t.Trace.Sites))
		for _, calls := range t.Calls {
			for i := range calls {
				t.isCallSite[calls[i].Site] = true
			}
		}
	}
	return t.isCallSite
}

// LineCalls is the calls that a filter lets through.
type LineCalls struct {
	Count int           `json:"count"`
	First []check.Event `json:"first"`
}

func (t *timeline) callsAt(w Window) LineCalls {
	const listed = 20
	t.setFilter(w.Filter)
	found, chosen := LineCalls{First: []check.Event{}}, w.chosen()
	for rank := range traces.WorldRank(len(t.Calls)) {
		if !chosen(rank) {
			continue
		}
		t.index(rank)
		for _, index := range t.shown[rank][:min(len(t.shown[rank]), listed-len(found.First))] {
			found.First = append(found.First, t.Event(program.Point{Rank: rank, Index: index}))
		}
		found.Count += len(t.shown[rank])
	}
	return found
}

// callersOf reads the call again, so that a million others need not keep theirs.
func callersOf(t *traces.Trace, at program.Point) (frames []check.Frame) {
	const deepest = 64
	if len(t.Frames) < 2 {
		return nil
	}
	cursor := t.Cursor(at.Rank)
	e := cursor.Next()
	for skipped := int32(0); e != nil && skipped < at.Index; skipped++ {
		e = cursor.Next()
	}
	if e == nil {
		return nil
	}
	for id := e.Caller; id != 0 && len(frames) < deepest; id = t.Frames[id].Caller {
		site := &t.Sites[t.Frames[id].Site]
		frames = append(frames, check.Frame{Source: site.String(), File: site.File, Module: site.Module, Function: site.Function})
	}
	return frames
}
