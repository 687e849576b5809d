// Package transport is the interface between an MPI rank and its protocol:
// requests go down, completions come up, and wire events go out to an observer.
package transport

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/ref/match"
)

// WorldRank is a process's rank in the job, and its host's number on the fabric.
type WorldRank int32

// An Endpoint is one rank's side of a protocol. No method blocks, and nothing
// that needs the processor happens outside its methods.
type Endpoint interface {
	// Send and Receive start an operation. The protocol calls Complete on the
	// request once, perhaps before returning.
	Send(*Request)
	Receive(*Request)

	// Probe describes the message that a receive would match, and leaves it.
	Probe(want match.Envelope, group Group) (Status, bool)
	// Claim is a matched probe: it takes that message out of matching.
	Claim(want match.Envelope, group Group) (Message, Status, bool)

	// Cancel takes back a receive that has not been matched, and reports
	// whether it did. If so, the request is the caller's again, to complete.
	Cancel(*Request) bool
	// Withdraw asks the receiver to discard a send's message if it is still
	// unmatched. The answer comes through Process.Withdrawn.
	Withdraw(*Request)

	// Progress handles everything that the hardware has reported.
	Progress()
	// Abandon fails all transfers with a peer that the job has declared lost.
	Abandon(peer WorldRank)
	// Inspect describes the endpoint's state, at any event, and changes nothing.
	Inspect() []Table
	// Leftovers counts what a finished job should not still hold.
	Leftovers(count func(what string, n int))
}

// A Message is what a matched probe took.
type Message interface {
	// Receive starts to receive it. Only now may a synchronous send complete.
	Receive(*Request)
}

// A Group translates between a communicator's ranks and the job's.
type Group interface {
	WorldRank(match.CommRank) WorldRank
	CommRank(WorldRank) match.CommRank
}

// Mode is what a send promises. A buffered send is a standard one from a copy.
type Mode uint8

// The modes.
const (
	Standard    Mode = iota
	Synchronous      // completes only after its receive has started
	Ready            // the receive is already posted
)

// Error is why an operation failed.
type Error uint8

// The errors.
const (
	OK        Error = iota
	Truncated       // the message was longer than the receive buffer
	Failed          // the hardware failed
)

// Status describes a matched message, and how its operation ended.
type Status struct {
	Source    match.CommRank
	Tag       int32
	Size      int64 // as sent
	Received  int64 // placed in the buffer so far
	Error     Error
	Cancelled bool
}

// An Owner is told what becomes of its request.
type Owner interface {
	Completed()
	Withdrawn(cancelled bool)
	// Released says that nothing refers to the request any more.
	Released()
}

// A Request is a send or a receive. It is reference-counted, since the program
// may free its handle while the protocol still works, or keep it long after.
type Request struct {
	Owner    Owner
	Envelope match.Envelope // a send's Source is its own rank
	Peer     WorldRank      // a send's destination
	Group    Group          // a receive's possible senders
	Buffer   Buffer
	Status   Status

	// Label names the message; a receive takes its sender's on matching.
	// So it does with Hollow, which says that only lengths move.
	Label  hwmodel.Label
	Hollow bool

	Mode     Mode
	Counted  bool     // one of the program's own sends, for Job.Protocols
	Protocol Protocol // of a send

	// Serial is the protocol's name for a send on the wire, and Ticket its
	// name for a posted receive; zero when there is none.
	Serial uint32
	Ticket int32

	refs int32
	iov  *iov
}

// Hold adds a reference. A request is handed to an Endpoint with one for it.
func (r *Request) Hold() { r.refs++ }

// Release drops a reference.
func (r *Request) Release() {
	r.refs--
	if r.refs == 0 {
		r.Owner.Released()
	}
}

// Complete ends the operation and drops the protocol's reference.
func (r *Request) Complete() {
	r.Owner.Completed()
	r.Release()
}

// Fail completes the operation with a hardware error.
func (r *Request) Fail() {
	r.Status.Error = Failed
	r.Complete()
}

// Matched binds a receive to a message, and finds out whether it will fit.
func (r *Request) Matched(message Status, label hwmodel.Label, hollow bool) {
	r.Status, r.Label, r.Hollow, r.Ticket = message, label, hollow, 0
	if message.Size > r.Buffer.Size {
		r.Status.Error = Truncated
	}
}

// Fitting returns how many bytes of the matched message the buffer takes.
func (r *Request) Fitting() int64 { return min(r.Status.Size, r.Buffer.Size) }
