package convert

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/traces"
)

// write mends what can be mended of the gathered calls, and encodes them.
func (r *otf2Reader) write() ([]byte, error) {
	world := make([]traces.WorldRank, len(r.ranks))
	for i := range world {
		world[i] = traces.WorldRank(i)
	}
	directory := comms.New(&traces.Tables{Comms: append([]traces.Comm{{Group: world}, {}}, r.comms...)})
	r.pairUnknownReceives(directory)
	r.sizeCollectives(directory)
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
			c.tidy()
			if mpi.Of(c.Call).Class == mpi.OnRequests {
				continue
			}
			w.Write(traces.WorldRank(rank), &c.Event)
			if c.Call.Nonblocking() && !c.completed {
				free := traces.Event{Call: traces.RequestFree, Requests: []traces.RequestID{c.Request}, Start: c.Start + c.Duration, Thread: c.Thread}
				w.Write(traces.WorldRank(rank), &free)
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
	case k == traces.Init || k == traces.Finalize || k == traces.Unmodelled || mpi.Of(k).Class == mpi.OnRequests:
	case k.Completes() && len(c.Requests) == 0:
		c.Requests = []traces.RequestID{traces.UnknownRequest}
		if k.Polls() {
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

type otf2Message struct {
	*otf2Call // that sent it
	source    traces.CommRank
}

// pairUnknownReceives gives the receives whose completions the tool left out the
// messages that nothing else receives, in the order in which their sends ended.
func (r *otf2Reader) pairUnknownReceives(directory *comms.Directory) {
	hasPeer := func(rank traces.WorldRank, c *otf2Call, b *traces.Buffer) bool {
		return b.Type == otf2Packed && !c.Call.Collective() && uint(b.Peer) < uint(len(directory.Peers(rank, c.Comm)))
	}
	inboxes := make([]match.Queues[struct{}, otf2Message], len(r.ranks))
	for rank := range traces.WorldRank(len(r.ranks)) {
		for _, c := range r.ranks[rank].calls {
			if hasPeer(rank, c, &c.Send) {
				to, m := directory.Peers(rank, c.Comm)[c.Send.Peer], otf2Message{c, directory.Rank(rank, c.Comm)}
				inboxes[to].Keep(program.Envelope(c.Comm, m.source, c.Send.Tag), m)
			}
		}
	}
	for rank := range traces.WorldRank(len(r.ranks)) {
		for _, c := range r.ranks[rank].calls {
			if hasPeer(rank, c, &c.Recv) {
				_, found := inboxes[rank].Claim(program.Envelope(c.Comm, c.Recv.Peer, c.Recv.Tag))
				r.holes = r.holes || !found
			}
			// Score-P writes no record for MPI_PROC_NULL, but a sendrecv seldom has that on both sides.
			r.holes = r.holes || (!c.described && (c.Call == traces.Sendrecv || c.Call == traces.SendrecvReplace))
		}
		sends := slices.Collect(inboxes[rank].Unexpected())
		r.holes = r.holes || len(sends) > 0
		slices.SortStableFunc(sends, func(a, b otf2Message) int { return cmp.Compare(a.Start+a.Duration, b.Start+b.Duration) })
		for _, c := range r.ranks[rank].calls {
			if c.Call == traces.Irecv && !c.described && len(sends) > 0 {
				c.Comm, c.Recv, c.described = sends[0].Comm, sends[0].Send, true
				c.Recv.Peer, sends = sends[0].source, sends[1:]
			}
		}
	}
}

// sizeCollectives gives every block of a collective one size: the least that any
// rank says it sent or received, since some tools count a block once for each peer.
func (r *otf2Reader) sizeCollectives(directory *comms.Directory) {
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
		c.Send, c.Recv = block, block
		for side, b := range map[mpi.Side]*traces.Buffer{mpi.Send: &c.Send, mpi.Recv: &c.Recv} {
			if mpi.Of(c.Call).Varies(side) {
				b.Counts = slices.Repeat([]int64{block.Count}, len(directory.Peers(0, c.Comm)))
			}
		}
	}
}
