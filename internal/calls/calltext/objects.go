package calltext

import (
	"fmt"
	"math"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// noDisp stands, in a Tag, for a displacement that is not shown.
const noDisp = math.MinInt32

// ofObject gives Tag an access's displacement, or a lock's modes, and Count a window's size.
func ofObject(rank traces.WorldRank, e *traces.Event) Call {
	row, x, b := mpi.Of(e.Call), e.Extra, &e.Send
	if row.On(mpi.Recv) != 0 {
		b = &e.Recv
	}
	k := Call{Count: b.Count, Rank: rank, Comm: e.Comm, Peer: x.Target, Tag: noDisp, Type: b.Type, Name: e.Call, Side: Object}
	switch {
	case row.Takes(mpi.LockType):
		k.Tag = int32(x.Modes)
	case !row.Takes(mpi.Buffer):
		k.Count = x.Count
	case x.Disp == int64(int32(x.Disp)) && (x.Disp >= 0 || row.Class == mpi.RMA):
		k.Tag = int32(x.Disp)
	}
	if row.IsCollective() {
		k.Side = Collective
	}
	return k
}

func (n Namer) objectArguments(k Call) string {
	if k.Side == None {
		return ""
	}
	var args []string
	add := func(shown bool, text string) {
		if shown && text != "" {
			args = append(args, text)
		}
	}
	row, at := mpi.Of(k.Name), ""
	if k.Tag != noDisp && k.shows(tag) {
		at = fmt.Sprintf(" at %d", k.Tag)
	}
	switch {
	case row.Class == mpi.RMA:
		k.Side = Send
		if k.Name == traces.Get || k.Name == traces.Rget {
			k.Side = Recv
		}
		add(true, strings.TrimSpace(n.transfer(k)+at))
	case row.Takes(mpi.Buffer):
		add(true, strings.TrimSpace(n.amount(k)+at))
	case row.Takes(mpi.TargetCount):
		add(k.shows(count), traces.FormatSize(k.Count))
	case row.Takes(mpi.LockType) && k.shows(tag):
		add(traces.Modes(k.Tag)&traces.Exclusive != 0, "exclusive")
		add(traces.Modes(k.Tag)&traces.Exclusive == 0, "shared")
	}
	add(row.Class == mpi.WindowSync && k.shows(peer) && (row.Takes(mpi.Target) || k.Side == Send || k.Side == Recv), n.Peer(k))
	add(k.Comm != traces.World && k.Comm >= 0 && k.shows(comm), n.Comm(k.Comm))
	if len(args) == 0 {
		return ""
	}
	return "(" + strings.Join(args, ", ") + ")"
}
