package portals

import (
	"github.com/rndv-project/rndv/hwmodel/ptl"
	"github.com/rndv-project/rndv/ref/transport"
)

// The reasons for a protocol.
const (
	isShort     transport.Reason = "{size} is within eager_limit"
	longIsEager transport.Reason = "{size} is over eager_limit, and long_protocol is eager"
	longIsRndv  transport.Reason = "{size} is over eager_limit, and long_protocol is rndv"
	longIsReady transport.Reason = "{size} is over eager_limit, but a ready send is expected"
)

type sendState uint8

const (
	// awaitingAck: the put is queued or on its way. The target's adapter ends
	// the wait, and says on which list the message matched.
	awaitingAck sendState = iota
	// awaitingReceiver: the put was not enough. The receiver's library ends the
	// wait, by a get for a long message and by a put for a synchronous short one.
	awaitingReceiver
	sendDone
)

// A send is a put, and for a long or synchronous message an entry on the read portal.
type send struct {
	ep       *endpoint
	request  *transport.Request
	state    sendState
	exposed  bool // the receiver may have to use entry
	withdraw bool // as soon as the message is known to have arrived
	delivery delivery
	put      ptl.Operation
	entry    ptl.Entry
}

func (ep *endpoint) Send(r *transport.Request) {
	r.Serial = ep.NextSerial()
	s := &send{ep: ep, request: r, delivery: ep.prepare(r)}
	if s.delivery.bounce {
		ep.PackInto(s.delivery.Addr, r)
	}
	ep.sends[r.Serial] = s
	bit, length := s.choose()
	header := newHeaderData(r)
	s.put = ptl.Operation{
		Target: int(r.Peer), Portal: messagePortal, MatchBits: bit | matchBits(r.Envelope), HeaderData: uint64(header),
		Local: s.delivery.Region, Length: length, Hollow: r.Hollow, Label: r.Label, User: s,
	}
	s.exposed = bit != shortBit || header.sync()
	if s.exposed {
		s.entry = ptl.Entry{
			Match: ptl.Match{Bits: readBits(s.put.MatchBits, header), Source: int(r.Peer)}, Region: s.delivery.Region,
			Options: ptl.AcceptGet | ptl.AcceptPut | ptl.UseOnce, User: s,
		}
		ep.ni.Append(readPortal, ptl.Priority, &s.entry)
	}
	ep.submit(s)
}

// choose returns the protocol bit, and how much of the message to put.
func (s *send) choose() (bit uint64, length int64) {
	ep, r := s.ep, s.request
	switch size := r.Buffer.Size; {
	case size <= ep.config.ShortLimit:
		ep.Choose(r, transport.Eager, isShort)
		return shortBit, size
	case r.Mode == transport.Ready:
		ep.Took("portals send: long and ready → put whole")
		ep.Choose(r, transport.LongEager, longIsReady)
		return readyBit, size
	case ep.config.LongProtocol == transport.LongEager:
		ep.Choose(r, transport.LongEager, longIsEager)
		return longBit, size
	}
	ep.Choose(r, transport.LongRndv, longIsRndv)
	return longBit, min(r.Buffer.Size, ep.config.firstPart())
}

// launch implements slotted.
func (s *send) launch() (tookSlot bool) {
	p := s.ep.flow.peer(s.request.Peer)
	if p.stopped {
		s.ep.Took("flow: a send to a stopped peer → held")
		p.held = append(p.held, s)
		return false
	}
	p.unanswered++
	s.ep.issue("PUT", &s.put)
	return true
}

func (s *send) onEvent(e *ptl.Event) {
	switch {
	case e.Kind == ptl.Ack:
		s.onAck(e)
	case e.Kind == ptl.Link || s.state == sendDone:
	case e.Failure != ptl.OK:
		s.onFailure()
	case e.Kind == ptl.Get:
		s.ep.Took("portals send: GET, the receiver has fetched the rest → done")
		s.finish()
	default:
		s.ep.Took("portals send: PUT, the receiver acknowledges a synchronous message → done")
		s.finish()
	}
}

func (s *send) onAck(e *ptl.Event) {
	ep, r := s.ep, s.request
	peer := r.Peer
	defer ep.onAnswered(peer)
	if e.Failure == ptl.PortalDisabled {
		ep.onTurnedAway(s)
		return
	}
	if s.withdraw {
		ep.sendWithdraw(r)
	}
	switch {
	case e.Failure != ptl.OK || ep.flow.peer(peer).lost:
		s.onFailure()
	case !s.exposed:
		ep.Took("portals send: ACK of a short message → done")
		s.finish()
	case e.List == ptl.Priority && e.Requested == r.Buffer.Size:
		ep.Took("portals send: ACK, it was expected and put whole → done")
		s.finish()
	default:
		ep.Took("portals send: ACK, it was unexpected or put in part → awaiting the receiver")
		s.state = awaitingReceiver
	}
}

func (s *send) onFailure() {
	s.ep.Took("portals send: a failed event → failed")
	peer := s.request.Peer
	s.fail()
	s.ep.lose(peer)
}

func (s *send) fail() {
	s.request.Status.Error = transport.Failed
	s.finish()
}

func (s *send) finish() {
	s.state = sendDone
	s.ep.ni.Unlink(&s.entry)
	s.ep.unprepare(&s.delivery)
	delete(s.ep.sends, s.request.Serial)
	s.request.Complete()
}

// Withdraw waits for the put's acknowledgement, since flow control could
// otherwise let the notice overtake the message.
func (ep *endpoint) Withdraw(r *transport.Request) {
	ep.Withdrawing(r)
	if s := ep.sends[r.Serial]; s != nil && s.state == awaitingAck {
		s.withdraw = true
		return
	}
	ep.sendWithdraw(r)
}

func (ep *endpoint) sendWithdraw(r *transport.Request) {
	ep.notify("WITHDRAW", int(r.Peer), withdraw|matchBits(r.Envelope), uint64(newHeaderData(r)), r.Serial, r.Label)
}

func (ep *endpoint) onWithdraw(e *ptl.Event) {
	m, header := wanted(envelopeOf(e.MatchBits)), e.HeaderData
	if _, ok := ep.ni.SearchDelete(messagePortal, m, func(h uint64) bool { return h == header }); ok {
		ep.Took("portals message: unexpected, and its sender cancels → withdrawn")
		ep.notify("WITHDRAWN", e.Initiator, withdrawn, 0, uint32(e.Offset), e.Label)
		return
	}
	ep.Took("portals message: matched, and its sender cancels → kept")
	ep.notify("KEPT", e.Initiator, kept, 0, uint32(e.Offset), e.Label)
}

func (ep *endpoint) onWithdrawAnswer(serial uint32, cancelled bool) {
	ep.Withdrawn(serial, cancelled)
	if s := ep.sends[serial]; s != nil && cancelled {
		ep.Took("portals send: withdrawn → done")
		s.finish()
	}
}
