// Package plan turns a case into the calls of each rank and what they must
// return, and judges what a library did return.
package plan

import (
	"encoding/json"

	"github.com/rndv-project/rndv/internal/gen/typegen"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// Program is a case as calls.
type Program struct {
	Ranks []Rank
	Types []Type   // each after its parts; every rank builds them all
	Comms []string // the derived communicators that it uses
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
}

// The operations that are not one MPI call.
const (
	Watch    = "watch"    // polls a synchronous send that must not complete yet
	Refill   = "refill"   // writes another pattern, Send.Tag, into Send.Buffer
	Repack   = "repack"   // MPI_Pack, then MPI_Unpack
	Leftover = "leftover" // probes for a message that must not be there
)

// Special values of indices and ranks.
const (
	None     = -1
	InPlace  = -2 // a buffer
	Any      = -1 // a source or a tag
	ProcNull = -2 // a peer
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
}

// Guard is the byte that must survive wherever nothing is received. No pattern has it.
const Guard = 0xee

// guardSize is how many guard bytes lie before and after a buffer's data.
const guardSize = 64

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
	return memory
}

// Call returns the MPI call that an operation makes.
func (op *Op) Call() traces.Call {
	name := map[string]string{Watch: "request_get_status", Leftover: "iprobe"}[op.Name]
	if name == "" {
		name = op.Name
	}
	call, _ := traces.CallNamed(name)
	return call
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
