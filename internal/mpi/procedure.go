// Package mpi holds what the standard says of each procedure, once, as a row of a table.
// The recorder's wrappers, the encodings, the checks of arguments and the C of reproducers come from the rows.
package mpi

import "slices"

// Procedure is a row of the table. It describes the blocking form, from which the others follow.
type Procedure struct {
	Name    string
	C       string // the function's name, where that is not Name
	Section string // of MPI 5.0
	Class   Class
	Codes   Codes
	Args    []Arg // in the order of the C binding
	Mode    Mode
	Value   string // what text traces call the argument whose role is Value

	// Flow says whose data reaches whom in a collective, and so on which ranks each side is significant.
	Flow Flow
	// Blocks names the sides whose buffer has a block for each peer.
	Blocks Side

	Alias   bool    // it shares the codes of the row before it, and an event has its name
	Peeks   bool    // it reports on requests, and leaves them as they are
	Object  string  // "win" or "file", for the calls that make or use one
	Pointer Pointer // where a file access begins
}

// Pointer is a way of positioning a file access (14.4.1).
type Pointer uint8

// The ways.
const (
	ExplicitOffset Pointer = iota
	Individual
	Shared
)

// Class is what a procedure does.
type Class uint8

// The classes.
const (
	Unjudged Class = iota
	Lifecycle
	Local // it changes an object, and waits for no other rank's call
	Transfer
	Probe
	Completion
	OnRequests // it starts, cancels or frees requests
	Collective
	Constructor      // of a communicator, collective over its parent
	Duplicator       // a constructor that keeps its parent's group
	GroupConstructor // collective over the members of the communicator that it makes
	Partitioned
	OnPartitions
	ObjectCollective // over a window or a file, without data
	RMA
	WindowSync
	FileAccess
	FileCollective
	SplitBegin
	SplitEnd
	ArmciCollective
	ArmciTransfer
	ArmciAtomic
	ArmciOrder // it completes or orders accesses
	Memory
)

// Form is one of the ways to call a procedure. A large-count twin is recorded as the procedure itself.
type Form uint8

// The forms.
const (
	Blocking Form = iota
	Nonblocking
	Persistent
)

// Codes has a code for each form that the procedure has.
type Codes []uint8

// Mode is a send's communication mode (3.4).
type Mode uint8

// The modes.
const (
	Standard Mode = iota
	Buffered
	Synchronous
	Ready
)

// Arg is one argument.
type Arg struct {
	Role Role
	Side Side
	Name string // in text traces, where that is not its role's
}

// Side says whether an argument describes what is sent or what is received.
type Side uint8

// The sides. A broadcast's one buffer counts as Send on every rank.
const (
	Send Side = 1 << iota
	Recv
	Both = Send | Recv
)

// Role is what an argument is for. Roles are bits, so that they make sets.
type Role uint64

// The roles.
const (
	Buffer Role = 1 << iota
	Count
	Counts
	Displs
	Type
	Types
	Peer
	Tag
	Root
	Op
	Comm
	NewComm
	Info
	Datatype // that the call makes, commits or frees
	Message
	Status
	Request
	Requests
	NewRequest
	Index // which of the requests completed
	Flag  // whether a poll succeeded
	Value
	Other // the trace does not keep it

	Color

	// An event's Extra has these.

	Target
	Disp
	TargetCount
	TargetType
	Assert
	LockType
	Amode
	Path
	Group
	Dims
	Partitions

	// Of ARMCI, with Target.

	Address
	Data
	Element
	Scale
	Handle
)

var roleNames = map[Role]string{
	Buffer: "buffer", Count: "count", Counts: "counts", Displs: "displs", Type: "type", Types: "types",
	Peer: "peer", Tag: "tag", Root: "root", Op: "op", Comm: "comm", NewComm: "new_comm", Info: "info",
	Datatype: "datatype", Message: "message", Status: "status", Request: "request", Requests: "requests",
	NewRequest: "new_request", Index: "index", Flag: "flag", Value: "value", Other: "other", Color: "color",
	Target: "target", Disp: "disp", TargetCount: "target_count", TargetType: "target_type", Assert: "assert",
	LockType: "lock", Amode: "amode", Path: "path", Group: "group", Dims: "dims", Partitions: "partitions",
}

// String names an argument of MPI's, as in "send_count" or "root".
func (a Arg) String() string {
	if a.Name != "" {
		return a.Name
	}
	return [...]string{Send: "send_", Recv: "recv_", Both: ""}[a.Side] + roleNames[a.Role]
}

// list is one argument or several.
type list interface{ appendTo([]Arg) []Arg }

type arguments []Arg

func (r Role) appendTo(all []Arg) []Arg      { return append(all, Arg{Role: r}) }
func (a arguments) appendTo(all []Arg) []Arg { return append(all, a...) }

func args(lists ...list) (all arguments) {
	for _, l := range lists {
		all = l.appendTo(all)
	}
	return all
}

func on(side Side, roles []Role) (all arguments) {
	for _, role := range roles {
		all = append(all, Arg{Role: role, Side: side})
	}
	return all
}

func send(roles ...Role) arguments           { return on(Send, roles) }
func recv(roles ...Role) arguments           { return on(Recv, roles) }
func both(roles ...Role) arguments           { return on(Both, roles) }
func named(name string, role Role) arguments { return arguments{{Role: role, Name: name}} }
func others(n int) arguments                 { return slices.Repeat(arguments{{Role: Other}}, n) }
