package sim

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// A Table is a part of a rank's state, for people to look at.
type Table = transport.Table

// inspect returns a rank's state: its operations, then what its protocol holds.
func (m *machine) inspect(rank traces.WorldRank) []Table {
	if rank < 0 || int(rank) >= len(m.ranks) {
		return nil
	}
	r := &m.ranks[rank]
	var live []*operation
	for _, op := range m.operations {
		if op.rank == r && (op.inFlight || op.request != nil) {
			live = append(live, op)
		}
	}
	slices.SortStableFunc(live, func(a, b *operation) int { return cmp.Compare(a.pin.index, b.pin.index) })
	requests := transport.NewTable("Requests", "call", "operation", "peer", "bytes", "state")
	for _, op := range live {
		var peer any = op.peer(-1)
		if op.matched() {
			peer = op.Label.Rank
		} else if op.peer(-1) < 0 {
			peer = "any"
		}
		requests.Add(hwmodel.Label{Rank: int32(rank), Index: op.pin.index}, op.kind(), peer, op.Buffer.Size, op.describe())
	}
	tables := append([]Table{requests}, r.endpoint.Inspect()...)
	if r.oneSided != nil {
		tables = append(tables, r.oneSided.client.Inspect()...)
	}
	if r.windows != nil {
		tables = append(tables, r.windows.Inspect()...)
	}
	return tables
}

func (op *operation) matched() bool {
	return op.receives && op.Ticket == 0 && !op.pin.unposted && !op.Status.Cancelled && op.Status.Error != transport.Failed
}

func (op *operation) kind() string {
	kind := "send"
	if op.receives {
		kind = "receive"
	}
	if op.collective != nil {
		kind += " of a collective"
	}
	return kind
}

func (op *operation) describe() string {
	switch {
	case op.Status.Cancelled:
		return "cancelled"
	case op.Status.Error == transport.Failed:
		return "failed"
	case !op.inFlight:
		return "complete"
	case op.pin.unposted:
		return "held back by a pin"
	case op.matched():
		return "matched"
	case op.receives:
		return "posted"
	}
	return "under way: " + op.Protocol.String()
}

// operationFields names the call that an operation belongs to.
type operationFields struct {
	Index     int32  `json:"index"`
	Operation string `json:"operation"`
	Room      int64  `json:"room,omitempty"` // of a receive that has no message yet
}

// note reports a change in an operation's state. Callers test Watched first.
func (op *operation) note(name string) {
	label := op.Label
	if op.receives && !op.matched() {
		label = hwmodel.NoLabel
	}
	bytes, fields := op.Buffer.Size, operationFields{Index: op.pin.index, Operation: op.kind()}
	if op.receives {
		bytes = op.Status.Received
		if op.inFlight {
			fields.Room = op.Buffer.Size
		}
	}
	op.rank.Emit(transport.Event{Kind: "local", Name: name, Peer: op.rank.Rank, Bytes: bytes, Fields: fields}, label)
}
