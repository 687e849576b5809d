package view

import (
	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// Traffic is the matrix of whose data goes to whom. Each cell stands for Group ranks each way.
type Traffic struct {
	Size     int     `json:"size"`
	Group    int     `json:"group"`
	Messages []int64 `json:"messages"` // by sender, then by receiver
	Bytes    []int64 `json:"bytes"`
	OneSided int64   `json:"one_sided"` // how many of the messages are accesses
}

// flow returns which way a send's or an access's data goes. That of a get comes from its target.
func (t *timeline) flow(o *program.Op) (from, to traces.WorldRank, moves bool) {
	row := mpi.Of(o.Name)
	switch from, to = o.Rank, program.NoPeer; {
	case o.Side == calltext.Send && row.Object == "":
		to = o.Target
	case row.Class == mpi.ArmciTransfer || row.Class == mpi.ArmciAtomic:
		to = traces.WorldRank(o.Peer)
	case row.Class == mpi.RMA && o.Comm >= 0:
		if peers := t.Names.Comms.Peers(o.Rank, o.Comm); uint(o.Peer) < uint(len(peers)) {
			to = peers[o.Peer]
		}
	}
	moves = uint(to) < uint(len(t.Calls))
	if o.Name.Blocking() == traces.Get || o.Name.Blocking() == traces.ArmciGet {
		return to, from, moves
	}
	return from, to, moves
}

func (t *timeline) traffic(w Window) Traffic {
	const most = 256
	t.setFilter(w.Filter)
	chosen, group := w.chosen(), (len(t.Calls)+most-1)/most
	size := (len(t.Calls) + group - 1) / group
	matrix := Traffic{Size: size, Group: group, Messages: make([]int64, size*size), Bytes: make([]int64, size*size)}
	for i := range t.Ops {
		o := &t.Ops[i]
		if from, to, moves := t.flow(o); moves && (chosen(from) || chosen(to)) && t.admitsTransfer(o) {
			cell := int(from)/group*size + int(to)/group
			matrix.Messages[cell]++
			if matrix.Bytes[cell] += o.Bytes; o.Side != calltext.Send {
				matrix.OneSided++
			}
		}
	}
	return matrix
}
