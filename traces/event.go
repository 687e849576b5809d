// Package traces is rndv's event model and its two encodings.
//
// A trace is, for each rank, the calls it made and what they returned. A
// scenario is a trace without results. [Open] reads either encoding, a
// [Cursor] walks one rank's calls, and a [Writer] makes a new trace.
package traces

import "math"

// WorldRank is a process's rank in MPI_COMM_WORLD.
type WorldRank int32

// CommRank is a rank as a call names it: within the call's communicator, or
// within the remote group of an inter-communicator.
type CommRank int32

// MPI's special ranks and tag. Libraries disagree on their values, so these
// lie far from any number that a wrong program might pass.
const (
	AnySource CommRank = math.MinInt32 + iota
	ProcNull
	RootHere // MPI_ROOT

	AnyTag int32 = math.MinInt32
)

// Time is a moment or a span, in nanoseconds.
type Time int64

// Addr is an address in one rank's memory.
type Addr uint64

// RequestID names a request within its rank. It acts as the program's
// variable does: a call that makes a request binds it, and once that request
// has completed or been freed it is null until it is bound again.
type RequestID int32

// Requests that no call of the trace made.
const (
	NullRequest    RequestID = -1
	UnknownRequest RequestID = -2 // made by an unmodelled call
)

// MessageID names, within its rank, a message that a matched probe took.
type MessageID int32

// NoMessage is MPI_MESSAGE_NO_PROC, or a handle that the trace does not know.
const NoMessage MessageID = -1

// Event is one call. Fields that the call does not have are zero.
type Event struct {
	Call Call
	// Pending marks a call that never returned. It has no results.
	Pending bool
	// Guessed marks Requests that could not be told from other live requests with the same handle.
	Guessed bool
	// Overtaking says that the call sets mpi_assert_allow_overtaking: on
	// NewComm if it makes one, otherwise on Comm.
	Overtaking bool
	Error      ErrorClass
	Op         Op
	Thread     int32 // 0 is the thread that initialized MPI
	Site       SiteID
	Caller     FrameID // the innermost frame above Site
	Comm       CommID
	NewComm    CommID // NullComm where a constructor gave this rank none
	Type       TypeID // what a datatype call makes, commits or frees
	Root       CommRank
	Request    RequestID // what a nonblocking or persistent call makes
	Message    MessageID // what a matched probe makes, or a matched receive takes

	Start    Time
	Duration Time // for Compute, how long the rank stays outside the library
	// Misses, if positive, makes this event a run of that many failed polls.
	// Otherwise the poll succeeded; in a scenario, it is repeated until it does.
	Misses int64
	// Value is the size that BufferAttach gives, Abort's error code, or the like.
	Value int64

	// Send and Recv are the call's two sides. Probes use Recv's peer and tag.
	// A broadcast has its one buffer in Send on every rank. A side that is not
	// significant on this rank is zero.
	Send, Recv Buffer

	// Name is the procedure's own, where Call stands for several: "win_fence" for
	// Unmodelled, "type_vector" for TypeCreate.
	Name     string
	Requests []RequestID // what the wait and test families, start, cancel and free are given
	// Started is empty, or has what each request of a start sends, or each block of a collective.
	Started []Payload
	// Results has one entry for a receive or probe, and one for each request
	// that a wait or test reported complete. In a scenario it is empty, and a
	// wait-any or wait-some may return whichever it likes.
	Results []Result
	// Outcomes tells a call that posts an operation what only a later call
	// found out. A Writer derives it, so producers may leave it empty.
	Outcomes []Outcome
	Stack    []SiteID // the callers of a pending call, innermost first
	// Access is set exactly for the calls that are [Call.OneSided].
	Access *Access
	// Neighbors is set for a neighborhood collective, if its communicator has a topology,
	// and may be for DistGraphCreateAdjacent.
	Neighbors *Neighborhood
	// Extra is set for the calls of windows, files and partitions, and may be for CartCreate.
	Extra *Extra
	// Memory may be set for any call of a recording.
	Memory *Memory
}

// Place says where a buffer lies.
type Place uint8

// The places of a buffer.
const (
	Fresh   Place = iota // memory that nothing else uses, or an address that is not known
	At                   // at Addr
	InPlace              // MPI_IN_PLACE
)

// Buffer is one side of a call: where its data lies and, for a point-to-point
// call, the envelope. A collective's Count is MPI's own argument, so it is for
// one peer; the v and w forms have Counts and Displs instead, and
// ReduceScatter has Recv.Counts.
type Buffer struct {
	Peer        CommRank
	Tag         int32
	Type        TypeID
	Place       Place
	Uncommitted bool // the type had not been committed
	Count       int64
	Addr        Addr
	Counts      []int64
	Displs      []int64 // in extents of Type, or in bytes beside Types; empty means back to back
	Types       []TypeID
	Payload     Payload // what a send held when it was called
}

// Payload is what is known of a message's bytes, taken in type-map order.
type Payload struct {
	Digest    uint32 // CRC-32C
	HasDigest bool
	Data      []byte // the bytes themselves, where the trace has full payloads
}

// Result is what the library said of one completed operation.
type Result struct {
	Index     int32 // the request's place in Requests; 0 for a call without them
	HasStatus bool  // Source, Tag and Bytes are set, as they are for a receive or a probe
	Cancelled bool
	Modified  bool // the buffer that a collective or a file write sends had changed by then
	Ignored   bool // the program passed MPI_STATUS_IGNORE for a wildcard, and so did not learn the sender
	Error     ErrorClass
	Source    CommRank
	Tag       int32
	Bytes     int64 // negative if not known
	// Payload is what a receive got, or what a send's buffer held on completion.
	Payload Payload
}

// Fate is how a posted operation ended.
type Fate uint8

// The fates of an operation.
const (
	Matched   Fate = iota // with the Source and Tag of its Outcome, if it is a receive
	Cancelled             // it took no part in matching
	Undecided             // it failed, or the trace ends without saying whether a cancel took it
)

// Outcome is the fate of a nonblocking operation that had a choice: it has a
// wildcard, it was the target of a cancel, or it failed. A wildcard receive
// that was never completed has none.
type Outcome struct {
	Index  int32 // for a start, the request's place in Requests
	Fate   Fate
	Source CommRank
	Tag    int32
}

// OutcomeAt returns the outcome of the operation that e posts for Requests[i],
// or for its only operation if i is 0.
func (e *Event) OutcomeAt(i int) (Outcome, bool) {
	low, high := 0, len(e.Outcomes)
	for low < high {
		if mid := (low + high) / 2; int(e.Outcomes[mid].Index) < i {
			low = mid + 1
		} else {
			high = mid
		}
	}
	if low < len(e.Outcomes) && int(e.Outcomes[low].Index) == i {
		return e.Outcomes[low], true
	}
	return Outcome{}, false
}

// HasWildcard reports whether a receive side takes any source or any tag.
func (b *Buffer) HasWildcard() bool {
	return b.Peer == AnySource || (b.Tag == AnyTag && b.Peer != ProcNull)
}

// ErrorClass is an MPI error class.
type ErrorClass uint8

// The error classes that rndv tells apart. Their values are part of the binary format.
const (
	Success ErrorClass = iota
	ErrTruncate
	ErrInStatus
	ErrOther
	ErrBuffer
	ErrCount
	ErrType
	ErrTag
	ErrComm
	ErrRank
	ErrRequest
	ErrRoot
	ErrOp
	ErrArg
)

var errorNames = [...]string{
	"success", "truncate", "in_status", "other", "buffer", "count", "type", "tag",
	"comm", "rank", "request", "root", "op", "arg",
}

func (c ErrorClass) String() string { return nameOf(errorNames[:], int(c)) }

// BlamesArgument reports whether the library refused the call for one of its arguments.
func (c ErrorClass) BlamesArgument() bool { return c >= ErrBuffer }

// Op is a reduction operator.
type Op uint8

// The reduction operators. Their values are part of the binary format.
const (
	OpSum Op = iota
	OpProd
	OpMax
	OpMin
	OpLand
	OpLor
	OpLxor
	OpBand
	OpBor
	OpBxor
	OpMaxloc
	OpMinloc
	OpUser // any operator that the program made
	OpNull
	OpReplace
	OpNoOp
)

var opNames = [...]string{
	"sum", "prod", "max", "min", "land", "lor", "lxor", "band", "bor", "bxor", "maxloc", "minloc", "user", "null",
	"replace", "no_op",
}

func (o Op) String() string { return nameOf(opNames[:], int(o)) }

func nameOf(names []string, i int) string {
	if i >= len(names) {
		return "unknown"
	}
	return names[i]
}
