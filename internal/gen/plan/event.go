package plan

import (
	"fmt"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// notCalls has the name and the text of each operation that is not one MPI call.
var notCalls = map[string][2]string{
	Repack: {"unpack", "MPI_Pack, MPI_Unpack"}, Refill: {"compute", "new contents for the send buffer"},
	Clear: {"compute", "zeroes in a buffer"}, Restore: {"compute", "new contents for a buffer"}, Look: {"compute", "a look at the result"},
	FillWindow: {"compute", "stores to the window"}, ReadWindow: {"compute", "loads from the window"},
	ShareAddresses: {"allgather", "MPI_Allgather of the attached addresses"}, Promise: {"compute", "the test"},
}

// Event describes one operation for a finding.
func (p *Program) Event(rank, index int) check.Event {
	op := &p.Ranks[rank].Ops[index]
	call, row := op.Call(), op.Row()
	e := check.Event{Rank: traces.WorldRank(rank), Index: int64(index), Call: call.String(), Text: row.C}
	if names, is := notCalls[op.Name]; is {
		e.Call, e.Text = names[0], names[1]
	}
	if op.LargeCount {
		e.Text += "_c"
	}
	var args []string
	add := func(format string, values ...any) { args = append(args, fmt.Sprintf(format, values...)) }
	for i, s := range []Side{op.Send, op.Recv} {
		if s.Buffer >= 0 && s.Type >= 0 {
			add("%d × %s", s.Count, p.Types[s.Type].Spec)
		}
		if i == 0 && call.Sends() || i == 1 && (call.Receives() || call.Probes()) {
			add("%s %s, tag %s", []string{"to", "from"}[i], rankText(s.Peer), tagText(s.Tag))
		}
	}
	if row.Takes(mpi.TargetType) {
		add("as %s", p.Types[op.Extra.Target.Type].Spec)
	}
	if row.Takes(mpi.Target) {
		add("target %d", op.Extra.Target.Peer)
	}
	if row.Takes(mpi.Op) && op.Operator != "" {
		add("%s", op.Operator)
	}
	if op.Comm != "" && row.Takes(mpi.Comm) {
		add("on %s", op.Comm)
	}
	if len(args) > 0 {
		e.Text += "(" + strings.Join(args, ", ") + ")"
	}
	return e
}
