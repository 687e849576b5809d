package convert

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/traces"
)

// write mends what can be mended of the gathered calls, and encodes them.
func (r *otf2Reader) write() ([]byte, error) {
	world := make([]traces.WorldRank, len(r.ranks))
	for i := range world {
		world[i] = traces.WorldRank(i)
	}
	tables := &traces.Tables{Comms: append([]traces.Comm{{Group: world}, {}}, r.comms...)}
	r.pairUnknownReceives(tables)
	r.sizeCollectives(tables)
	header := traces.Header{
		Ranks: len(r.ranks), Kind: traces.Recording, Payload: traces.PayloadNone,
		Lacks: []traces.Gap{traces.LacksCollectives, traces.LacksWildcards, traces.LacksDatatypes, traces.LacksBuffers},
	}
	if r.holes {
		header.Lacks = append(header.Lacks, traces.LacksCalls)
	}
	var file bytes.Buffer
	w := traces.NewWriter(&file, header)
	w.AddType(traces.Type{Expr: "packed"})
	for _, comm := range r.comms {
		w.AddComm(comm)
	}
	for rank := range r.ranks {
		for _, c := range r.ranks[rank].calls {
			if c.tidy(); c.Call == traces.Start || c.Call == traces.Startall || c.Call == traces.RequestFree {
				continue
			}
			if w.Write(traces.WorldRank(rank), &c.Event); c.Call.Nonblocking() && !c.completed {
				w.Write(traces.WorldRank(rank), &traces.Event{Call: traces.RequestFree, Requests: []traces.RequestID{c.Request}, Start: c.Start + c.Duration, Thread: c.Thread})
			}
		}
	}
	err := w.Close()
	return file.Bytes(), err
}

// tidy makes a call that its records left incomplete into one that claims no more than they say.
func (c *otf2Call) tidy() {
	k := c.Call
	switch {
	case k == traces.Init || k == traces.Finalize || k == traces.Unmodelled || k == traces.Start || k == traces.Startall || k == traces.RequestFree:
	case k.Completes() && len(c.Requests) == 0:
		if c.Requests = []traces.RequestID{traces.UnknownRequest}; k.Polls() {
			c.Misses = 1
		}
	case !c.described:
		c.Event = traces.Event{Name: strings.ToLower(k.String()), Start: c.Start, Duration: c.Duration, Thread: c.Thread, Pending: c.Pending}
	case !k.Collective():
		// A side without a record went to MPI_PROC_NULL, or was cancelled.
		if k.Sends() && c.Send.Type != otf2Packed {
			c.Send.Peer = traces.ProcNull
		}
		if k.Receives() && c.Recv.Type != otf2Packed {
			c.Recv.Peer = traces.ProcNull
		}
	}
}

// pairUnknownReceives gives the receives whose completions the tool left out the
// messages that nothing else receives, in the order in which their sends ended.
func (r *otf2Reader) pairUnknownReceives(tables *traces.Tables) {
	type channel struct {
		comm     traces.CommID
		from, to traces.WorldRank
		tag      int32
	}
	peerOf := func(rank int, c *otf2Call, b *traces.Buffer) (traces.WorldRank, bool) {
		peers := calltext.Peers(tables, traces.WorldRank(rank), c.Comm)
		if b.Type != otf2Packed || c.Call.Collective() || uint(b.Peer) >= uint(len(peers)) {
			return 0, false
		}
		return peers[b.Peer], true
	}
	received := map[channel]int{}
	for rank := range r.ranks {
		for _, c := range r.ranks[rank].calls {
			if from, ok := peerOf(rank, c, &c.Recv); ok {
				received[channel{c.Comm, from, traces.WorldRank(rank), c.Recv.Tag}]++
			}
			// Score-P writes no record for MPI_PROC_NULL, but a sendrecv seldom has that on both sides.
			r.holes = r.holes || (!c.described && (c.Call == traces.Sendrecv || c.Call == traces.SendrecvReplace))
		}
	}
	unclaimed := make([][]otf2Call, len(r.ranks))
	for rank := range r.ranks {
		for _, c := range r.ranks[rank].calls {
			to, ok := peerOf(rank, c, &c.Send)
			if key := (channel{c.Comm, traces.WorldRank(rank), to, c.Send.Tag}); ok && received[key] > 0 {
				received[key]--
			} else if ok {
				mirror := *c
				mirror.Send.Peer = traces.CommRank(slices.Index(calltext.Peers(tables, to, c.Comm), traces.WorldRank(rank)))
				unclaimed[to], r.holes = append(unclaimed[to], mirror), true
			}
		}
	}
	for _, left := range received {
		r.holes = r.holes || left > 0
	}
	for rank, sends := range unclaimed {
		slices.SortStableFunc(sends, func(a, b otf2Call) int { return cmp.Compare(a.Start+a.Duration, b.Start+b.Duration) })
		for _, c := range r.ranks[rank].calls {
			if c.Call == traces.Irecv && !c.described && len(sends) > 0 {
				c.Comm, c.Recv, c.described, sends = sends[0].Comm, sends[0].Send, true, sends[1:]
			}
		}
	}
}

// sizeCollectives gives every block of a collective one size: the least that any
// rank says it sent or received, since some tools count a block once for each peer.
func (r *otf2Reader) sizeCollectives(tables *traces.Tables) {
	type round struct {
		comm    traces.CommID
		ordinal int
	}
	sizes, rounds := map[round]int64{}, map[*otf2Call]round{}
	for rank := range r.ranks {
		ordinals := map[traces.CommID]int{}
		for _, c := range r.ranks[rank].calls {
			if !c.Call.Collective() || !c.described {
				continue
			}
			at := round{c.Comm, ordinals[c.Comm]}
			rounds[c], ordinals[c.Comm] = at, at.ordinal+1
			for _, size := range [...]int64{c.sent, c.received} {
				if size > 0 && (sizes[at] == 0 || size < sizes[at]) {
					sizes[at] = size
				}
			}
		}
	}
	for c, at := range rounds {
		block := traces.Buffer{Count: sizes[at], Type: otf2Packed}
		if name := c.Call.String(); strings.HasSuffix(name, "v") || strings.HasSuffix(name, "w") || c.Call == traces.ReduceScatter {
			block.Counts = slices.Repeat([]int64{block.Count}, len(calltext.Peers(tables, 0, c.Comm)))
		}
		c.Send, c.Recv = block, block
		switch c.Call {
		case traces.Gatherv, traces.Allgatherv, traces.ReduceScatter:
			c.Send.Counts = nil
		case traces.Scatterv:
			c.Recv.Counts = nil
		}
	}
}
