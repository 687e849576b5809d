package ptl

import "github.com/rndv-project/rndv/hwmodel"

// EventKind is a PTL_EVENT_* type.
type EventKind uint8

// The kinds of event. Ack and Reply come to the initiator, the others to the target.
const (
	Link        EventKind = iota // an entry is on the priority list
	Put                          // a put has landed
	PutOverflow                  // an entry has claimed a put that landed in overflow space
	Get                          // a get has been served
	Ack                          // the target has answered a put
	Reply                        // a get has finished
	AutoUnlink                   // an overflow entry is too full for more
	AutoFree                     // and all the messages in it have been claimed
	Disabled                     // a put found no room, so its initiator is turned away
	GetOverflow                  // an entry has claimed a get that overflow space served
)

// String returns the kind's name, without PTL_EVENT_.
func (k EventKind) String() string {
	return [...]string{"LINK", "PUT", "PUT_OVERFLOW", "GET", "ACK", "REPLY", "AUTO_UNLINK", "AUTO_FREE", "PT_DISABLED", "GET_OVERFLOW"}[k]
}

// Failure is an event's ni_fail_type.
type Failure uint8

// The failures.
const (
	OK             Failure = iota
	Undeliverable          // the link failed
	PortalDisabled         // flow control turned the operation away
	Dropped                // no entry matched a get
	Violation              // the entry does not allow the operation
)

// String returns the failure's name in the specification.
func (f Failure) String() string {
	return "PTL_NI_" + [...]string{"OK", "UNDELIVERABLE", "PT_DISABLED", "DROPPED", "OP_VIOLATION"}[f]
}

// An Event is an entry of the event queue.
type Event struct {
	Kind    EventKind
	Failure Failure
	List    List // on which the operation matched
	Hollow  bool
	User    any // the entry's, or the operation's

	Initiator  int // or the target, in an Ack or Reply
	MatchBits  uint64
	HeaderData uint64
	Offset     int64        // the remote offset that the initiator asked for
	Requested  int64        // rlength
	Length     int64        // mlength: what is left after truncation
	Start      hwmodel.Addr // where the data lies at the target
	Label      hwmodel.Label
}

func (ni *NI) push(e Event) {
	ni.events = append(ni.events, e)
	ni.host.Wake()
}

// Poll is PtlEQGet. A new event wakes the host.
func (ni *NI) Poll() (Event, bool) {
	if ni.polled == len(ni.events) {
		ni.events, ni.polled = ni.events[:0], 0
		return Event{}, false
	}
	ni.polled++
	ni.host.Spend(ni.host.Fabric.PollCost)
	return ni.events[ni.polled-1], true
}
