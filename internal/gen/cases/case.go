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
)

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
	Comms         = []string{"dup", "reversed", "subset", "inter", "overtaking"}
	Modes         = []string{"bsend", "ssend", "rsend"}
	SendStyles    = []string{"isend", "send-init", "request-free"}
	ReceiveStyles = []string{"irecv", "recv-init", "probe", "iprobe", "mprobe", "improbe"}
	Completions   = []string{"test", "get-status", "waitall", "testall", "waitany", "testany", "waitsome", "testsome"}
	Ops           = []string{"prod", "max", "min", "band", "bor", "bxor", "user"}
	Reductions    = []string{"reduce", "allreduce", "reduce_scatter", "reduce_scatter_block", "scan", "exscan"}
	Collectives   = append([]string{
		"barrier", "bcast", "gather", "gatherv", "scatter", "scatterv", "allgather",
		"allgatherv", "alltoall", "alltoallv", "alltoallw",
	}, Reductions...)
	calls = map[string][]string{Ring: {"sendrecv", "sendrecv_replace"},
		Cancel: {"unmatched", "receive", "send"}, Collective: Collectives}
)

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

// Members returns the world ranks of a communicator, in its order. An
// inter-communicator has the first of them on one side, and the rest on the other.
func Members(comm string, ranks int) []int {
	members := make([]int, ranks)
	for i := range members {
		members[i] = i
	}
	switch {
	case comm == "reversed":
		slices.Reverse(members)
	case comm == "subset" && ranks > 2:
		return members[1:]
	}
	return members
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
