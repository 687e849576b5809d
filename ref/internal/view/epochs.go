package view

import (
	"fmt"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// Epoch is the time from the call that opens an epoch of a window to the one that closes it.
type Epoch struct {
	Span
	Rank traces.WorldRank `json:"rank"`
	Name string           `json:"name"`
	Kind string           `json:"kind"` // "access", "exposure" or "fence"
}

func (t *timeline) appendEpochs(shown []Epoch, rank traces.WorldRank, w Window) []Epoch {
	if _, listed := t.epochs[rank]; !listed {
		t.epochs[rank] = t.epochsOf(rank)
	}
	for _, e := range t.epochs[rank] {
		if float64(e.To) >= w.From && float64(e.From) <= w.To && len(shown) < maxBoxes {
			shown = append(shown, e)
		}
	}
	return shown
}

// epochsOf takes a fence to have opened an epoch only if another follows it, with no other synchronization between (12.5.1).
func (t *timeline) epochsOf(rank traces.WorldRank) (epochs []Epoch) {
	calls, opened := t.Calls[rank], map[traces.CommID]int32{} // one more than the index of the last fence
	add := func(kind, name string, first, last int32) {
		span := Span{calls[first].Start - t.origin, t.span.To}
		if last >= 0 {
			span.To = t.spanOf(&calls[last]).To
		}
		epochs = append(epochs, Epoch{span, rank, name, kind})
	}
	for i := range calls {
		first, end := calls[i].Posted()
		if mpi.Of(calls[i].Name).Object == "" || first == end {
			continue
		}
		switch o, index := &t.Ops[first], int32(i); {
		case o.Name == traces.WinFence:
			if opened[o.Comm] > 0 {
				add("fence", "fence epoch, "+t.Names.Comm(o.Comm), opened[o.Comm]-1, index)
			}
			opened[o.Comm] = index + 1
		case o.Side == calltext.Object && mpi.Of(o.Name).Takes(mpi.Assert):
			kind, name := "access", map[traces.Call]string{
				traces.WinLock: fmt.Sprint("lock of rank ", o.Peer), traces.WinLockAll: "lock of all", traces.WinStart: "access epoch",
			}[o.Name]
			if o.Name == traces.WinPost {
				kind, name = "exposure", "exposure epoch"
			}
			add(kind, name+", "+t.Names.Comm(o.Comm), index, o.FreedAt)
			delete(opened, o.Comm)
		}
	}
	return epochs
}
