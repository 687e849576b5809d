// Package cases describes, generates and shrinks conformance cases.
//
// A case is a list of episodes: small exchanges with tags and buffers of their
// own. Every rank makes its calls in the order of the episodes, and each can
// finish once those before it have, so the whole cannot deadlock. In every field
// the zero value is the simplest choice, which is where shrinking heads.
package cases

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/promises"
	"github.com/rndv-project/rndv/internal/mpi"
)

// Case is one test program.
type Case struct {
	Ranks int `json:"ranks"`
	// Seed chooses the settings and faults under which the model runs it.
	Seed uint64 `json:"seed,string"`
	// Luck varies the model's timing, and when its faults strike.
	Luck uint64 `json:"luck,omitempty"`
	// EagerLimit is the size above which a message counts as large.
	EagerLimit int64     `json:"eager_limit"`
	Episodes   []Episode `json:"episodes"`
}

// The kinds of episode.
const (
	Exchange   = "exchange"   // messages to one rank, with one legal matching
	Race       = "race"       // messages to one rank that takes them from any source
	Restart    = "restart"    // a persistent pair, started twice
	Ring       = "ring"       // every rank sends to the next, in one call
	Cancel     = "cancel"     // Call is "unmatched", "receive" or "send"
	Null       = "null"       // MPI_PROC_NULL
	Pack       = "pack"       // a datatype alone
	Collective = "collective" // Call names it
	Queues     = "queues"     // steps for a matching engine
	OneSided   = "armci"      // ARMCI operations

	Isolation   = "isolation"   // the same call on Comm and on Other; Call is "envelopes" or "broadcasts"
	Partitioned = "partitioned" // Call marks the partitions ready
	Window      = "window"      // Call makes it, and each message is an access
	File        = "file"        // Call writes through a view, and its twin reads back
	Promise     = "promise"     // Call names a test of package promises
)

var kinds = []string{
	Exchange, Race, Restart, Ring, Cancel, Null, Pack, Collective, Queues, OneSided, Isolation, Partitioned, Window, File, Promise,
}

// Episode is one self-contained part of a case.
type Episode struct {
	Kind string `json:"kind"`
	Call string `json:"call,omitempty"`
	Comm string `json:"comm,omitempty"` // one of Comms; "" is the world
	// To is the receiver or the root, counted within the communicator and modulo its size.
	To       int       `json:"to,omitempty"`
	Messages []Message `json:"messages,omitempty"`
	// Arrival is "expected" or "unexpected" if a barrier orders the sends and receives.
	Arrival    string `json:"arrival,omitempty"`
	Completion string `json:"completion,omitempty"` // one of Completions; "" is a wait for each
	// Late leaves the requests open until the case ends.
	Late        bool   `json:"late,omitempty"`
	HighTags    bool   `json:"high_tags,omitempty"`
	Nonblocking bool   `json:"nonblocking,omitempty"` // of a collective
	InPlace     bool   `json:"in_place,omitempty"`
	Op          string `json:"op,omitempty"`       // one of Ops; "" is a sum
	Fragment    int64  `json:"fragment,omitempty"` // how many bytes a datatype engine moves at a time
	Steps       []Step `json:"steps,omitempty"`
	// Accesses holds a seed for each part of an ARMCI episode.
	Accesses []uint32 `json:"accesses,omitempty"`

	// Operand is the type of a reduction, an accumulate or a file's view. A reduction without one is of unsigned bit patterns.
	Operand string `json:"operand,omitempty"`
	Inexact bool   `json:"inexact,omitempty"` // the operands' results are rounded
	Draw    uint16 `json:"draw,omitempty"`    // seeds the operands, or a promise's choices
	Other   string `json:"other,omitempty"`   // one of Comms
	// Again starts a persistent or partitioned request twice, or makes each atomic access twice.
	Again      bool `json:"again,omitempty"`
	Persistent bool `json:"persistent,omitempty"`
	LargeCount bool `json:"large_count,omitempty"` // calls are in that form, where they have one
	// Wildcard has a receive from any source with any tag pending across a collective.
	Wildcard bool `json:"wildcard,omitempty"`
	// SendCuts and RecvCuts are one less than the numbers of partitions.
	SendCuts int  `json:"send_cuts,omitempty"`
	RecvCuts int  `json:"recv_cuts,omitempty"`
	Parrived bool `json:"parrived,omitempty"`
	// Interleaved has the ranks' views of a file take turns.
	Interleaved bool `json:"interleaved,omitempty"`
	Epoch
}

// Epoch is how a window is used.
type Epoch struct {
	Sync     string `json:"sync,omitempty"` // one of Syncs
	Asserts  bool   `json:"asserts,omitempty"`
	Everyone bool   `json:"everyone,omitempty"` // each rank makes each access
	Reuse    bool   `json:"reuse,omitempty"`    // origin buffers are overwritten as soon as they may be
	Units    bool   `json:"units,omitempty"`    // displacement units are over 1, and differ between ranks
	OddSize  bool   `json:"odd_size,omitempty"` // the window's size is no multiple of 16
}

// Message is a send, and the receive that must get it.
type Message struct {
	From      int    `json:"from,omitempty"` // how many ranks past the receiver's neighbor
	Tag       int    `json:"tag,omitempty"`
	Mode      string `json:"mode,omitempty"`    // one of Modes; "" is standard
	Send      string `json:"send,omitempty"`    // one of SendStyles; "" blocks
	Receive   string `json:"receive,omitempty"` // one of ReceiveStyles; "" blocks
	AnySource bool   `json:"any_source,omitempty"`
	AnyTag    bool   `json:"any_tag,omitempty"`
	Order     int    `json:"order,omitempty"`    // receives are posted by rising Order
	Elements  bool   `json:"elements,omitempty"` // MPI_Get_elements is called on the status
	// Bytes is rounded to whole items of SendType.
	Bytes int64 `json:"bytes"`
	// Slack is how many items the receive has to spare. Below zero it truncates.
	Slack int64 `json:"slack,omitempty"`
	// A missing type is the other side's signature without gaps, or else bytes.
	SendType *Type `json:"send_type,omitempty"`
	RecvType *Type `json:"recv_type,omitempty"`
	// Access is one of Accesses. Its origin has SendType and its target RecvType. Those
	// of an accumulate or a file are layouts of chars, each of which stands for an Operand.
	Access  string `json:"access,omitempty"`
	Request bool   `json:"request,omitempty"` // the access is request-based
}

// Step is one call of a matching engine. A cancel's Target is the index of a post.
type Step struct {
	Call    string `json:"call"` // "post", "arrive", "probe", "claim" or "cancel"
	Context uint32 `json:"context"`
	Source  int32  `json:"source"`
	Tag     int32  `json:"tag"`
	Target  int    `json:"target,omitempty"`
}

// The choices that fields have, besides "".
var (
	Comms         = slices.Concat(basicComms, otherComms, Topologies)
	Modes         = []string{"bsend", "ssend", "rsend"}
	SendStyles    = []string{"isend", "send-init", "request-free"}
	ReceiveStyles = []string{"irecv", "recv-init", "probe", "iprobe", "mprobe", "improbe"}
	Completions   = []string{"test", "get-status", "waitall", "testall", "waitany", "testany", "waitsome", "testsome"}
	Ops           = []string{"prod", "max", "min", "band", "bor", "bxor", "user", "land", "lor", "lxor", "maxloc", "minloc", "replace", "no_op"}
	basicOps      = Ops[:7:7]
)

// The choices of fields that must have one, each from its plainest.
var (
	Reductions      = []string{"reduce", "allreduce", "reduce_scatter", "reduce_scatter_block", "scan", "exscan"}
	redistributions = []string{"gather", "gatherv", "scatter", "scatterv", "allgather", "allgatherv", "alltoall", "alltoallv", "alltoallw"}
	Neighborhoods   = []string{"neighbor_allgather", "neighbor_allgatherv", "neighbor_alltoall", "neighbor_alltoallv", "neighbor_alltoallw"}
	Collectives     = slices.Concat([]string{"barrier", "bcast"}, redistributions, Reductions, Neighborhoods)
	Accesses        = []string{"put", "get", "accumulate", "get_accumulate", "fetch_and_op", "compare_and_swap"}
	// Syncs has the active ones first. A flush is made under MPI_Win_lock_all.
	Syncs = []string{"fence", "pscw", "pscw-test", "lock", "lock-exclusive", "lock-all", "flush", "flush-all", "flush-local", "flush-local-all"}
	calls = map[string][]string{
		Ring: {"sendrecv", "sendrecv_replace"}, Cancel: {"unmatched", "receive", "send"}, Collective: Collectives,
		Isolation: {"envelopes", "broadcasts"}, Partitioned: {"pready", "pready_range", "pready_list"},
		Window: {"win_create", "win_allocate", "win_allocate_shared", "win_create_dynamic"},
		File:   fileWrites(), Promise: promises.Names(),
	}
)

func fileWrites() (names []string) {
	for row := range mpi.Everything {
		if row.Object == "file" && row.On(mpi.Send)&mpi.Buffer != 0 {
			names = append(names, row.Text)
		}
	}
	return names
}

// Passive reports whether the target takes no part in the synchronization.
func (e Epoch) Passive() bool { return slices.Index(Syncs, e.Sync) >= slices.Index(Syncs, "lock") }

// Accumulates reports whether an access is one of 12.3.4.
func (m Message) Accumulates() bool { return slices.Contains(Accesses[2:], m.Access) }

// Operation returns the episode's operator on its Operand, which it must have.
func (e *Episode) Operation() operand.Operation {
	return operand.Operation{Type: operand.Named(e.Operand), Op: cmp.Or(e.Op, "sum"), Inexact: e.Inexact}
}

// Clone returns a copy that shares only types, which are never changed.
func (c *Case) Clone() *Case {
	d := *c
	d.Episodes = slices.Clone(c.Episodes)
	for i := range d.Episodes {
		e := &d.Episodes[i]
		e.Messages, e.Steps, e.Accesses = slices.Clone(e.Messages), slices.Clone(e.Steps), slices.Clone(e.Accesses)
	}
	return &d
}

// Ends returns the world ranks of a message's sender and receiver. They are one if From is -1.
func (e *Episode) Ends(m *Message, ranks int) (from, to int) {
	members := Members(e.Comm, ranks)
	n := len(members)
	at := e.To % n
	switch {
	case e.Comm == "inter" && at > 0:
		return 0, at
	case m.From < 0:
		return members[at], members[at]
	}
	return members[(at+1+m.From%(n-1))%n], members[at]
}

// Posting returns the indices of the messages, in the order in which their receives are posted.
func (e *Episode) Posting() []int {
	order := make([]int, len(e.Messages))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(e.Messages[a].Order, e.Messages[b].Order) })
	return order
}

// Fenced reports whether a receive could take a later episode's message, so that a barrier must follow.
func (e *Episode) Fenced() bool {
	return slices.ContainsFunc(e.Messages, func(m Message) bool { return m.AnySource && m.AnyTag })
}
