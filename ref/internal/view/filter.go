package view

import (
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/traces"
)

// chosen returns the test of whether a rank is among the window's.
func (w Window) chosen() func(traces.WorldRank) bool {
	ranks := slices.Sorted(slices.Values(w.Ranks))
	return func(rank traces.WorldRank) bool {
		_, found := slices.BinarySearch(ranks, rank)
		return found || ranks == nil
	}
}

func (t *timeline) setFilter(f Filter) {
	if t.busy == nil || f != t.filter {
		t.filter, t.admitted = f, map[traces.SiteID]bool{}
		t.shown, t.busy = make([][]int32, len(t.Calls)), make([][]traces.Time, len(t.Calls))
	}
}

func (t *timeline) admitsOp(o *program.Op) bool {
	f, hasTag := t.filter, o.Side == calltext.Send || o.Side == calltext.Recv || o.Side == calltext.Probe
	return (f.Tag == "" || hasTag && calltext.Tag(o.GotTag) == "tag "+f.Tag) &&
		(f.Comm == "" || o.Comm >= 0 && t.Trace.Comms[o.Comm].Name == f.Comm)
}

func (t *timeline) admitsSite(site traces.SiteID) bool {
	if t.filter.Source == "" {
		return true
	}
	if _, known := t.admitted[site]; !known {
		t.admitted[site] = t.Trace.Sites[site].String() == t.filter.Source
	}
	return t.admitted[site]
}

func (t *timeline) admits(c *program.Call) bool {
	return t.admitsSite(c.Site) && (t.filter.Tag == "" && t.filter.Comm == "" ||
		slices.ContainsFunc(t.OpsOf(c), func(id program.OpID) bool { return t.admitsOp(&t.Ops[id]) }))
}

// admitsTransfer takes a message to belong to the lines of both its ends.
func (t *timeline) admitsTransfer(o *program.Op) bool {
	return t.admitsOp(o) && (t.admitsSite(t.At(o.Point()).Site) || o.Partner != program.NoOp && t.admitsSite(t.At(t.Ops[o.Partner].Point()).Site))
}

// admitsMessage judges a wire event by the call that sent its message.
func (t *timeline) admitsMessage(at program.Point) bool {
	return t.filter == Filter{} || t.has(at) && slices.ContainsFunc(t.OpsOf(t.At(at)), func(id program.OpID) bool {
		return t.Ops[id].Side != calltext.Recv && t.admitsTransfer(&t.Ops[id])
	})
}
