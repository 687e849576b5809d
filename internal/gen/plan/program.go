// Package plan turns a case into the calls of each rank and what they must
// return, and judges what a library did return.
package plan

import (
	"cmp"
	"encoding/json"

	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/promises"
	"github.com/rndv-project/rndv/internal/gen/typegen"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// Program is a case as calls.
type Program struct {
	Ranks []Rank
	Types []Type   // each after its parts; every rank builds them all
	Comms []string // the derived communicators that it uses
	// Promises lists those that it tests.
	Promises []promises.Promise
}

// Rank is one process's part.
type Rank struct {
	Ops      []Op     `json:"ops,omitempty"`
	Buffers  []Buffer `json:"buffers,omitempty"`
	Slots    []Slot   `json:"slots,omitempty"`
	Attached int64    `json:"attached"` // bytes for buffered sends
}

// Type is one constructor call, or a predefined type.
type Type struct {
	*datatype.Type
	Spec    *typegen.Spec
	Old     []int
	Episode int
}

// Op is one call, or one loop around a call.
type Op struct {
	// Name is a call as traces name it, or one of the names below.
	Name     string `json:"name,omitempty"`
	Episode  int    `json:"episode"`
	Comm     string `json:"comm,omitempty"`
	Send     Side   `json:"send"`
	Recv     Side   `json:"recv"`
	Root     int    `json:"root"`
	Operator string `json:"operator,omitempty"`
	// Slot holds the call's error, status and request, or the request that it acts on.
	Slot int `json:"slot"`
	// Slots lists the requests of a call that takes several.
	Slots []int `json:"slots,omitempty"`
	// Probe is the slot of a matched receive's probe.
	Probe int `json:"probe"`
	// Retries, unless None, is the slot of a request. The call is made only if that was cancelled.
	Retries int `json:"retries"`

	LargeCount bool   `json:"large_count,omitempty"`
	Extra      *Extra `json:"extra,omitempty"`
}

// Extra holds the arguments that only windows, files, partitions and promises have. An episode has one window or file.
type Extra struct {
	// Target has a one-sided call's rank, count and type, and its compare buffer; a window's size; or a view's file type.
	Target Side         `json:"target"`
	Disp   int64        `json:"disp"`  // or an offset
	Value  int64        `json:"value"` // a displacement unit, a number of partitions, or a promise's seed
	Modes  traces.Modes `json:"modes"`
	List   []int64      `json:"list,omitempty"` // a group, or partitions
	Name   string       `json:"name,omitempty"` // of a promise
}

// The operations that are not one MPI call.
const (
	Watch    = "watch"    // polls a synchronous send that must not complete yet
	Refill   = "refill"   // writes another pattern, Send.Tag, into Send.Buffer
	Repack   = "repack"   // MPI_Pack, then MPI_Unpack
	Leftover = "leftover" // probes for a message that must not be there
	Clear    = "clear"    // zeroes Send.Buffer
	Restore  = "restore"  // gives Send.Buffer its first contents again
	Look     = "look"     // has Recv.Buffer judged as it is now, and not at the end

	FillWindow     = "fill-window"     // copies Send.Buffer to the window's memory
	ReadWindow     = "read-window"     // copies that back
	ShareAddresses = "share-addresses" // tells every rank where the others' memory is attached
	Promise        = "promise"         // leaves in Recv.Buffer what it found wrong
)

// Special values of indices and ranks.
const (
	None     = -1
	InPlace  = -2 // a buffer
	Remote   = -3 // the buffer of a side that has only a type and a count
	Any      = -1 // a source or a tag
	ProcNull = -2 // a peer, or a root
	RootHere = -3 // MPI_ROOT
)

// Side is a call's buffer and envelope.
type Side struct {
	Buffer int     `json:"buffer"`
	Type   int     `json:"type"`
	Count  int64   `json:"count"`
	Peer   int     `json:"peer"`
	Tag    int     `json:"tag"`
	Counts []int64 `json:"counts,omitempty"`
	Displs []int64 `json:"displs,omitempty"`
	// TooLong says that a send's receive truncates it.
	TooLong bool `json:"-"`
}

// Buffer is memory with guard bytes on both sides of its data.
type Buffer struct {
	Size     int64 `json:"size"` // a call is given the address of byte Origin, which may lie outside
	Origin   int64 `json:"origin"`
	Seed     int   `json:"seed"` // of the pattern that it starts with; 0 for guard bytes
	Reported bool  `json:"reported,omitempty"`
	// Values, if there are any, are items of Operand. They repeat from byte From up to the last guard bytes.
	Values  []byte `json:"values,omitempty"`
	Operand string `json:"operand,omitempty"`
	From    int64  `json:"from,omitempty"`
}

// Guard is the byte that must survive wherever nothing is received. No pattern has it.
const Guard = 0xee

// GuardSize is how many guard bytes lie before and after a buffer's data.
const GuardSize = 64

// Slot is what one call must report. Without options, that is only success.
type Slot struct {
	Op      int        `json:"op"`     // the call that it belongs to
	Buffer  int        `json:"buffer"` // whose bytes the options' images describe, or None
	Type    int        `json:"type"`   // by which its status is counted, or None if it has no status
	Options []Delivery `json:"options,omitempty"`
	// Racing says that the options are every message of a race. The right one is
	// the first from the reported source that no earlier receive has taken.
	Racing bool         `json:"racing,omitempty"`
	Cancel Cancellation `json:"cancel"`
	// Results are the parts of the buffer that are judged as numbers, and not as bytes.
	Results []Results `json:"-"`
	// What names the buffer, if it is not that of a receive.
	What string `json:"-"`
}

// Results is a run of bytes that holds items which an operator has made.
type Results struct {
	operand.Operation
	From, To int64
}

// Truncates reports whether the call's message is longer than its receive.
func (s Slot) Truncates() bool { return len(s.Options) > 0 && s.Options[0].Truncated }

// Cancellation says what MPI_Test_cancelled may report.
type Cancellation int

// The cancellations.
const (
	NotCancelled Cancellation = iota
	MayCancel                 // if so, the call is made again with the same buffer
	MustCancel                // nothing could match it
)

// Delivery is what a receive reports if it gets a certain message.
type Delivery struct {
	Source    int   `json:"source"`
	Tag       int   `json:"tag"`
	Nth       int   `json:"nth"`   // among the source's messages
	Count     int64 `json:"count"` // Undefined, or Open where the standard does not say
	Elements  int64 `json:"elements"`
	Truncated bool  `json:"truncated,omitempty"`
	// Image is the start of the buffer afterward. After truncation, only its guard bytes count.
	Image []byte `json:"-"`
	// Others has the first bytes of the messages that must not overtake this one.
	Others [][]byte `json:"-"`
}

// Counts that are not numbers.
const (
	Undefined = -1
	Open      = -2
)

// Fill returns a buffer's first contents. No four or eight bytes of a pattern are a NaN, which a copy might alter.
func (b Buffer) Fill() []byte {
	memory := make([]byte, b.Size)
	const period = 10007 // a prime, far from any size that a protocol likes
	filled := min(len(memory), period)
	for i := range filled {
		if x := uint32(i+b.Seed*7919) * 2654435761; b.Seed != 0 {
			memory[i] = byte((x ^ x>>15) * 2246822519 >> 25)
		} else {
			memory[i] = Guard
		}
	}
	for ; filled < len(memory); filled *= 2 {
		copy(memory[filled:], memory[:filled])
	}
	for at := b.From; len(b.Values) > 0 && at < b.Size-GuardSize; at += int64(len(b.Values)) {
		copy(memory[at:b.Size-GuardSize], b.Values)
	}
	return memory
}

// Row returns the procedure that an operation calls.
func (op *Op) Row() *mpi.Call {
	name := op.Name
	switch name {
	case Watch:
		name = "request_get_status"
	case Leftover:
		name = "iprobe"
	}
	return cmp.Or(mpi.Named(name), mpi.Of(traces.Unmodelled))
}

// Call returns the code of Row.
func (op *Op) Call() traces.Call { return traces.Call(op.Row().Code) }

// HasLargeCount reports whether a procedure that moves data or makes a window has a large-count form.
func HasLargeCount(row *mpi.Call) bool {
	return row.Takes(mpi.Buffer) && row.Takes(mpi.Count|mpi.Counts) && row.Class != mpi.Partitioned ||
		row.MakesComm() && row.Takes(mpi.TargetCount)
}

// Calls counts the operations of all ranks.
func (p *Program) Calls() (n int) {
	for i := range p.Ranks {
		n += len(p.Ranks[i].Ops)
	}
	return n
}

// MarshalJSON stands for the image by its length and CRC-32C.
func (d Delivery) MarshalJSON() ([]byte, error) {
	type fields Delivery
	return json.Marshal(struct {
		fields
		Length int    `json:"image_length"`
		Digest uint32 `json:"image_crc32c"`
	}{fields(d), len(d.Image), traces.Digest(d.Image)})
}
