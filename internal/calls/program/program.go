// Package program holds a whole trace in memory as calls and operations, with
// requests resolved and each message paired as the trace has it. The tools that
// need to look back and ahead work on this; the checker, which streams, does not.
package program

import (
	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// OpID is an index into [Program.Ops].
type OpID int32

// NoOp stands for a null request, or for no operation.
const NoOp OpID = -1

// The peers that are not ranks.
const (
	AnyPeer traces.WorldRank = -1
	NoPeer  traces.WorldRank = -2 // MPI_PROC_NULL, or an invalid one
)

// Point names a call.
type Point struct {
	Rank  traces.WorldRank `json:"rank"`
	Index int32            `json:"index"`
}

// Program is a loaded trace.
type Program struct {
	Trace  *traces.Trace
	Names  calltext.Namer
	Calls  [][]Call // by rank
	Ops    []Op     // by rank, and then in the order of posting
	Rounds []Round
	Turns  []Turn // in the order of their operations
	// Threads has the thread of each call, for the ranks that have calls in several.
	Threads map[traces.WorldRank][]int32
	waits   []Wait
}

// Call is one event.
type Call struct {
	Start, Duration traces.Time
	Site            traces.SiteID
	firstOp         OpID
	ops             int32
	firstWait       int32
	waits           int32
	Procedure       calltext.Procedure
	Name            traces.Call
	Pending         bool
	Missed          bool  // a run of failed polls
	Tries           uint8 // how many, up to 255
	// Open says that the call's requests include one that the trace knows nothing of.
	Open bool
}

// End is when the call returned.
func (c *Call) End() traces.Time { return c.Start + c.Duration }

// Wait is an operation that a call waits for, or may.
type Wait struct {
	Op     OpID
	Slot   int32 // its place in the call's requests
	Chosen bool  // the call completed it
}

// Op is a send, a receive, a probe, or a rank's part in a collective.
type Op struct {
	calltext.Call
	Bytes int64 // of a message, or of a receive's buffer
	Addr  traces.Addr
	Index int32 // of the call that posts it
	// These are the calls that give a receive or a persistent collective its buffer, that complete it, and that free its request before that
	// or close the epoch that it opens; or -1.
	StartedAt, DoneAt, FreedAt int32
	// Target is Peer as a world rank. For a wildcard, Source and GotTag are
	// what its status says, if Decided; otherwise they repeat Target and Tag.
	Target, Source traces.WorldRank
	GotTag         int32
	Partner        OpID  // for a probe that leaves its message, the send that it saw
	Round          int32 // of a collective; -1 if there is none
	Mode           traces.SendMode
	Fate           traces.Fate
	Place          traces.Place
	Decided        bool
	Takes          bool // it is a receive or a matched probe
	CancelTried    bool
	CancelAt       int32 // the call that tried
	// Digest is that of a send's bytes, if HasDigest. Unseen marks a wildcard whose status the program ignored.
	Digest            uint32
	HasDigest, Unseen bool
	Persistent        bool
}

// Point is the call that posts the operation.
func (o *Op) Point() Point { return Point{o.Rank, o.Index} }

// Matches reports whether the operation takes part in matching.
func (o *Op) Matches() bool {
	return o.Side != calltext.Collective && o.Target != NoPeer && o.Fate != traces.Cancelled
}

// Fits reports whether a receive or probe would take a send's message.
func (o *Op) Fits(send *Op) bool {
	return o.Comm == send.Comm && o.Rank == send.Target &&
		(o.Target == AnyPeer || o.Target == send.Rank) && (o.Tag == traces.AnyTag || o.Tag == send.Tag)
}

// Round is one collective call of a communicator.
type Round struct {
	*comms.Comm
	Ops []OpID // of those that make the call, by rank
	// sources has the ranks that a rank receives from, where the flow does not say: among neighbors, or with empty blocks.
	sources map[traces.WorldRank][]traces.WorldRank

	last, root OpID // one more than the part that came last, and than the root's, once they have been looked for
}

// At returns a call.
func (p *Program) At(at Point) *Call { return &p.Calls[at.Rank][at.Index] }

// Posted returns the range of operations that a call posts.
func (c *Call) Posted() (first, end OpID) { return c.firstOp, c.firstOp + OpID(c.ops) }

// Waits returns what a call waits for.
func (p *Program) Waits(c *Call) []Wait { return p.waits[c.firstWait:][:c.waits] }

// OpsOf returns the operations that a call posts or waits for.
func (p *Program) OpsOf(c *Call) []OpID {
	var ids []OpID
	first, end := c.Posted()
	for id := first; id < end; id++ {
		ids = append(ids, id)
	}
	for _, w := range p.Waits(c) {
		if w.Op < first || w.Op >= end {
			ids = append(ids, w.Op)
		}
	}
	return ids
}

// Finalizes reports whether a rank makes no calls beyond those of the trace.
func (p *Program) Finalizes(rank traces.WorldRank) bool {
	calls := p.Calls[rank]
	if n := len(calls); n > 0 && mpi.Of(calls[n-1].Name).Class == mpi.Lifecycle && calls[n-1].Name != traces.Init &&
		calls[n-1].Name != traces.SessionInit {
		return calls[n-1].Name != traces.Abort
	}
	return p.Trace.Kind == traces.Scenario && !p.Trace.Partial()
}

// Event describes a call as findings do.
func (p *Program) Event(at Point) check.Event {
	c := p.At(at)
	k := calltext.Call{Name: c.Name}
	if ids := p.OpsOf(c); len(ids) > 0 && !c.Name.Completes() && c.Name != traces.Startall {
		k = p.Ops[ids[len(ids)-1]].Call
		if mpi.Of(c.Name).Object != "" {
			k = p.Ops[ids[0]].Call
		}
	}
	k.Name = c.Name
	return p.describe(at, k)
}

// OpEvent describes the call that posts an operation, with that operation's arguments.
func (p *Program) OpEvent(id OpID) check.Event { return p.describe(p.Ops[id].Point(), p.Ops[id].Call) }

func (p *Program) describe(at Point, k calltext.Call) check.Event {
	c := p.At(at)
	site, text := &p.Trace.Sites[c.Site], p.Names.TextAs(k, c.Procedure)
	return check.Event{Rank: at.Rank, Index: int64(at.Index), Call: c.Name.String(),
		Source: site.String(), File: site.File, Text: text}
}

// ProcedureName returns a call's name as text traces would have it, and MPIName as C has it.
func (p *Program) ProcedureName(c *Call) string { return p.Names.ProcedureName(c.Name, c.Procedure) }

// MPIName spells [Program.ProcedureName] as C does.
func (p *Program) MPIName(c *Call) string { return p.Names.Name(c.Name, c.Procedure) }
