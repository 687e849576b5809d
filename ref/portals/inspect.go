package portals

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/hwmodel/ptl"
	"github.com/rndv-project/rndv/ref/transport"
)

func (ep *endpoint) Inspect() []transport.Table {
	var receives []*transport.Request
	for _, e := range ep.ni.Entries(messagePortal, ptl.Priority) {
		receives = append(receives, e.User.(*receive).request)
	}
	headers := transport.NewTable("Unexpected headers", "message", "context", "source", "tag", "bytes", "bytes kept")
	for _, e := range ep.ni.Unexpected(messagePortal) {
		envelope := envelopeOf(e.MatchBits)
		headers.Add(e.Label, envelope.Context, envelope.Source, envelope.Tag, headerData(e.HeaderData).length(), e.Length)
	}
	overflow, empty := transport.NewTable("Overflow list", "address", "bytes", "messages"), 0
	for _, e := range ep.ni.Entries(messagePortal, ptl.Overflow) {
		if e.Holds() > 0 {
			overflow.Add(e.Addr, e.Length, e.Holds())
		} else {
			empty++
		}
	}
	overflow.Add(fmt.Sprint(empty, " empty blocks"), "", 0)
	exposed := transport.NewTable("Exposed sends", "message", "peer", "match bits", "bytes")
	for _, e := range ep.ni.Entries(readPortal, ptl.Priority) {
		exposed.Add(e.User.(*send).request.Label, e.Source, fmt.Sprintf("%#016x", e.Bits), e.Length)
	}
	peers := transport.NewTable("Flow control", "peer", "unanswered", "stopped", "to send again")
	for _, rank := range slices.Sorted(maps.Keys(ep.flow.peers)) {
		p := ep.flow.peers[rank]
		peers.Add(rank, p.unanswered, p.stopped, len(p.turnedAway)+len(p.held))
	}
	return []transport.Table{transport.PostedTable("Priority list", slices.Values(receives)), headers, overflow, exposed, peers}
}
