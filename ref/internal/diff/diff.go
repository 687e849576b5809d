// Package diff finds where two runs of a program part ways.
package diff

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// Divergence is the first call of one rank in which the runs differ.
type Divergence struct {
	Rank traces.WorldRank `json:"rank"`
	What string           `json:"what"` // "call", "arguments", "result", "data" or "end"
	Why  string           `json:"message"`
	// A and B are the call in each run, and nil where that run has no more.
	A *check.Event `json:"a"`
	B *check.Event `json:"b"`
	// Follows says that another rank's divergence comes before this one, and may be its cause.
	Follows bool `json:"follows"`

	at [2]int32
}

// run is one side of the comparison.
type run struct {
	*program.Program
	cursor *traces.Cursor
}

// next skips what depends on timing alone, and what a scenario need not say.
func (r *run) next() *traces.Event {
	for {
		e := r.cursor.Next()
		if e == nil {
			return nil
		}
		failedPoll := e.Misses > 0 || (e.Pending && e.Call.Polls())
		if !failedPoll && e.Call != traces.Compute && e.Call != traces.Init && e.Call != traces.Finalize {
			return e
		}
	}
}

type comparison struct {
	a, b      run
	sameTypes map[[2]traces.TypeID]bool
	sameComms map[[2]traces.CommID]bool
}

// First returns each rank's first divergence. Those that nothing else explains come first.
func First(a, b *program.Program) []Divergence {
	c := comparison{a: run{Program: a}, b: run{Program: b}, sameTypes: map[[2]traces.TypeID]bool{},
		sameComms: map[[2]traces.CommID]bool{}}
	list := []Divergence{}
	for rank := range traces.WorldRank(min(len(a.Calls), len(b.Calls))) {
		if len(a.Calls[rank])+len(b.Calls[rank]) == 0 {
			continue
		}
		if d, found := c.rank(rank); found {
			list = append(list, d)
		}
	}
	for side, p := range [...]*program.Program{a, b} {
		var causes []program.Point
		for _, d := range list {
			// A call with another result has posted the same operations; only what follows it may differ.
			if at := (program.Point{Rank: d.Rank, Index: d.at[side]}); d.What == "result" || d.What == "end" {
				causes = append(causes, program.Point{Rank: at.Rank, Index: at.Index + 1})
			} else {
				causes = append(causes, at)
			}
		}
		effects := p.Effects(causes)
		for i := range list {
			d := &list[i]
			entered := d.What == "call" || d.What == "arguments"
			d.Follows = d.Follows || effects[d.Rank] < d.at[side] || (effects[d.Rank] == d.at[side] && !entered)
		}
	}
	// A rank that merely stopped is more often held up by a cause than one itself.
	order := func(d Divergence) int {
		switch {
		case d.Follows:
			return 2
		case d.What == "end":
			return 1
		}
		return 0
	}
	slices.SortStableFunc(list, func(x, y Divergence) int { return order(x) - order(y) })
	return list
}

func (c *comparison) rank(rank traces.WorldRank) (Divergence, bool) {
	c.a.cursor, c.b.cursor = c.a.Trace.Cursor(rank), c.b.Trace.Cursor(rank)
	for {
		x, y := c.a.next(), c.b.next()
		d := Divergence{Rank: rank}
		switch {
		case x == nil && y == nil:
			return d, false
		case x == nil:
			d.What, d.Why = "end", "the first run makes no more calls"
		case y == nil:
			d.What, d.Why = "end", "the second run makes no more calls"
		default:
			d.What, d.Why = c.events(rank, x, y)
		}
		if d.What != "" {
			d.A, d.at[0] = c.a.describe(rank, x)
			d.B, d.at[1] = c.b.describe(rank, y)
			return d, true
		}
	}
}

func (r *run) name(e *traces.Event) string {
	if e.Call == traces.TypeCreate {
		return calltext.MPIName(calltext.ProcedureName(&r.Trace.Tables, e))
	}
	return e.MPIName()
}

func (r *run) describe(rank traces.WorldRank, e *traces.Event) (*check.Event, int32) {
	if e == nil {
		return nil, int32(len(r.Calls[rank]))
	}
	at := program.Point{Rank: rank, Index: int32(r.cursor.Index())}
	described := r.Event(at)
	return &described, at.Index
}

func (c *comparison) events(rank traces.WorldRank, x, y *traces.Event) (what, why string) {
	switch {
	case x.Call != y.Call || (x.Call == traces.Unmodelled || x.Extra != nil) && x.Name != y.Name:
		return "call", fmt.Sprintf("one run calls %s, and the other %s", c.a.name(x), c.b.name(y))
	case !c.sameComm(x.Comm, y.Comm) || (!x.Pending && !y.Pending && !c.sameComm(x.NewComm, y.NewComm)):
		return "arguments", "the communicators differ"
	case x.Root != y.Root || x.Op != y.Op || len(x.Requests) != len(y.Requests) || !c.sameType(x.Type, y.Type) ||
		!c.sameSide(&x.Send, &y.Send) || !c.sameSide(&x.Recv, &y.Recv) || !sameAccess(x, y) ||
		!x.Neighbors.Equal(y.Neighbors) || !c.sameExtra(x, y):
		return "arguments", "the arguments differ"
	case differ(x.Send.Payload, y.Send.Payload) ||
		(len(x.Started) == len(y.Started) && !slices.EqualFunc(x.Started, y.Started, agree)):
		return "data", "other bytes are sent"
	case c.a.Trace.Kind == traces.Scenario || c.b.Trace.Kind == traces.Scenario:
		return "", ""
	case x.Pending && !y.Pending:
		return "end", "the call returns only in the second run"
	case y.Pending && !x.Pending:
		return "end", "the call returns only in the first run"
	case x.Error != y.Error:
		return "result", fmt.Sprintf("the call ends with %s in one run, and with %s in the other", x.Error, y.Error)
	case x.Access != nil && x.Access.HasOld && y.Access.HasOld && x.Access.Old != y.Access.Old:
		return "result", fmt.Sprintf("the call returns %d in one run, and %d in the other", x.Access.Old, y.Access.Old)
	}
	return c.results(rank, x, y)
}

// sameAccess leaves out addresses, which differ from run to run.
func sameAccess(x, y *traces.Event) bool {
	a, b := x.Access, y.Access
	return a == nil || x.Value == y.Value && a.Peer == b.Peer && a.Element == b.Element && a.Notifies == b.Notifies &&
		slices.Equal(a.Counts, b.Counts) && slices.Equal(a.Remote.Strides, b.Remote.Strides) && slices.Equal(a.Scale, b.Scale)
}

// sameExtra leaves out addresses, the names of files, and which origin buffers had changed.
func (c *comparison) sameExtra(x, y *traces.Event) bool {
	a, b, row := x.Extra, y.Extra, mpi.Of(x.Call)
	if a == nil || b == nil {
		return true
	}
	const leastAddress = 1 << 32
	isAddress := row.Object == "win" && (row.Class != mpi.RMA || min(a.Disp, b.Disp) >= leastAddress)
	return x.Value == y.Value && a.Target == b.Target && a.Count == b.Count && a.Modes == b.Modes && c.sameType(a.Type, b.Type) &&
		(isAddress || a.Disp == b.Disp) && (!row.Takes(mpi.Group|mpi.Dims|mpi.Partitions) || slices.Equal(a.List, b.List))
}

func (c *comparison) results(rank traces.WorldRank, x, y *traces.Event) (what, why string) {
	sameIndex := func(r, s traces.Result) bool { return r.Index == s.Index }
	if !slices.EqualFunc(x.Results, y.Results, sameIndex) {
		if x.Call.Chooses() {
			return "result", "other requests complete"
		}
		return "", ""
	}
	for i, r := range x.Results {
		switch s := y.Results[i]; {
		case r.Cancelled != s.Cancelled:
			return "result", "a cancel succeeds in one run only"
		case !r.HasStatus && !s.HasStatus && x.Access == nil && differ(r.Payload, s.Payload):
			return "result", "other bytes are received"
		case !r.HasStatus || !s.HasStatus || r.Error != traces.Success:
		case r.Source != s.Source:
			return "result", fmt.Sprintf("the message comes from %s in one run, and from %s in the other",
				c.a.source(rank, r), c.b.source(rank, s))
		case r.Tag != s.Tag:
			return "result", fmt.Sprintf("the message has tag %d in one run, and tag %d in the other", r.Tag, s.Tag)
		case r.Bytes != s.Bytes && min(r.Bytes, s.Bytes) >= 0:
			return "result", fmt.Sprintf("the message has %d bytes in one run, and %d in the other", r.Bytes, s.Bytes)
		case differ(r.Payload, s.Payload):
			return "result", "other bytes are received"
		}
	}
	return "", ""
}

// source names a status's sender by its world rank.
func (r *run) source(rank traces.WorldRank, status traces.Result) string {
	k := calltext.Call{Rank: rank, Peer: status.Source}
	for _, w := range r.Waits(&r.Calls[rank][r.cursor.Index()]) {
		if w.Slot == status.Index {
			k.Comm = r.Ops[w.Op].Comm
		}
	}
	return r.Names.Peer(k)
}

func differ(x, y traces.Payload) bool { return x.HasDigest && y.HasDigest && x.Digest != y.Digest }
func agree(x, y traces.Payload) bool  { return !differ(x, y) }

func (c *comparison) sameSide(x, y *traces.Buffer) bool {
	return x.Peer == y.Peer && x.Tag == y.Tag && x.Count == y.Count &&
		(x.Place == traces.InPlace) == (y.Place == traces.InPlace) &&
		c.sameType(x.Type, y.Type) && slices.Equal(x.Counts, y.Counts) && slices.EqualFunc(x.Types, y.Types, c.sameType)
}

// sameType compares sizes and signatures. Displacements may be addresses, which differ in every run.
func (c *comparison) sameType(x, y traces.TypeID) bool {
	if x <= traces.Byte && y <= traces.Byte || x < 0 || y < 0 {
		return x == y
	}
	same, known := c.sameTypes[[2]traces.TypeID{x, y}]
	if !known {
		s, t := c.a.Names.Types[x], c.b.Names.Types[y]
		same = s.Size() == t.Size() && datatype.Compare(s, 1, t, 1).Verdict == datatype.Match
		c.sameTypes[[2]traces.TypeID{x, y}] = same
	}
	return same
}

func (c *comparison) sameComm(x, y traces.CommID) bool {
	if x <= traces.Self || y <= traces.Self {
		return x == y
	}
	same, known := c.sameComms[[2]traces.CommID{x, y}]
	if !known {
		k, l := &c.a.Trace.Comms[x], &c.b.Trace.Comms[y]
		same = (slices.Equal(k.Group, l.Group) && slices.Equal(k.Remote, l.Remote)) ||
			(slices.Equal(k.Group, l.Remote) && slices.Equal(k.Remote, l.Group))
		c.sameComms[[2]traces.CommID{x, y}] = same
	}
	return same
}
