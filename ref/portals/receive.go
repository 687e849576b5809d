package portals

import (
	"math"

	"github.com/rndv-project/rndv/internal/seam/at"

	"github.com/rndv-project/rndv/hwmodel/ptl"
	"github.com/rndv-project/rndv/internal/seam"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
)

// A receive is an entry on the priority list, and then perhaps a get.
type receive struct {
	ep       *endpoint
	request  *transport.Request // nil once it is done
	delivery delivery
	have     int64 // bytes of the message that the put brought
	entry    ptl.Entry
	get      ptl.Operation
}

func (ep *endpoint) Receive(r *transport.Request) {
	rc := &receive{ep: ep, request: r, delivery: ep.prepare(r)}
	rc.entry = ptl.Entry{Match: wanted(r.Envelope), Region: rc.delivery.Region, Options: ptl.AcceptPut | ptl.UseOnce, User: rc}
	ep.ticket = ep.ticket%math.MaxInt32 + 1
	r.Ticket, ep.posted[ep.ticket] = ep.ticket, rc
	ep.ni.Append(messagePortal, ptl.Priority, &rc.entry)
}

// Cancel works for as long as the entry can be unlinked. LINK does not end that.
func (ep *endpoint) Cancel(r *transport.Request) bool {
	rc := ep.posted[r.Ticket]
	if rc == nil || !ep.ni.Unlink(&rc.entry) {
		return false
	}
	ep.Took("portals receive: unlinked by a cancel → done")
	ep.unprepare(&rc.delivery)
	delete(ep.posted, r.Ticket)
	r.Ticket, rc.request = 0, nil
	return true
}

func (rc *receive) onEvent(e *ptl.Event) {
	switch {
	case e.Kind == ptl.Link:
		rc.ep.Took("portals receive: LINK → posted")
	case e.Kind == ptl.Reply:
		rc.onReply(e)
	case e.Failure != ptl.OK:
		rc.ep.Took("portals receive: a failed PUT → failed")
		rc.bind(e)
		rc.fail(e.Initiator)
	case e.Kind == ptl.Put:
		rc.onPut(e)
	case e.MatchBits&shortBit != 0:
		rc.onShortOverflow(e)
	default:
		rc.onLongOverflow(e)
	}
}

func (rc *receive) bind(e *ptl.Event) {
	delete(rc.ep.posted, rc.request.Ticket)
	rc.request.Matched(statusOf(e), e.Label, e.Hollow)
	rc.have = min(e.Length, rc.request.Buffer.Size)
}

// onPut handles an expected message, which the adapter has put in place.
func (rc *receive) onPut(e *ptl.Event) {
	rc.bind(e)
	if e.Requested == rc.request.Status.Size {
		rc.ep.Took("portals receive: PUT of the whole message → done")
		rc.land(rc.have)
		return
	}
	rc.ep.Took("portals receive: PUT of a first part → getting the rest")
	rc.getRest(e)
}

// onShortOverflow copies a short message out of overflow space. Its sender saw
// only that it was unexpected, so a synchronous one still needs to be told.
func (rc *receive) onShortOverflow(e *ptl.Event) {
	ep := rc.ep
	rc.bind(e)
	ep.Took("portals receive: PUT_OVERFLOW of a short message → done")
	ep.Unpack(rc.request, e.Start, e.Length)
	if header := headerData(e.HeaderData); header.sync() {
		ep.issue("SYNC_ACK", &ptl.Operation{
			Target: e.Initiator, Portal: readPortal, MatchBits: readBits(e.MatchBits, header), Label: e.Label, User: notices{ep},
		})
	}
	rc.finish()
}

// onLongOverflow copies the first part, if overflow space kept one.
func (rc *receive) onLongOverflow(e *ptl.Event) {
	rc.bind(e)
	rc.ep.Took("portals receive: PUT_OVERFLOW of a long message → getting the rest")
	if rc.delivery.bounce {
		rc.ep.Copy(rc.delivery.Addr, e.Start, rc.have, e.Hollow)
	} else {
		rc.ep.Unpack(rc.request, e.Start, rc.have)
	}
	rc.getRest(e)
}

// getRest fetches what the buffer still has room for. That may be nothing, if
// the first part filled it; the get goes out anyway, since the sender waits for it.
func (rc *receive) getRest(e *ptl.Event) {
	rc.get = ptl.Operation{
		Target: e.Initiator, Portal: readPortal, MatchBits: readBits(e.MatchBits, headerData(e.HeaderData)),
		Local: rc.delivery.Region, LocalOffset: rc.have, RemoteOffset: rc.have, Length: rc.request.Fitting() - rc.have,
		Hollow: e.Hollow, Label: e.Label, User: rc,
	}
	rc.get.Length = rc.ep.Job.Seams.Value(seam.GetLength, rc.get.Length, e.Length-rc.have)
	rc.ep.submit(rc)
}

// launch implements slotted.
func (rc *receive) launch() (tookSlot bool) {
	rc.ep.issue("GET", &rc.get)
	return true
}

// onReply counts what the put really brought, which may be less than a first part.
func (rc *receive) onReply(e *ptl.Event) {
	defer rc.ep.returnSlot()
	if e.Failure != ptl.OK {
		rc.ep.Took("portals receive: a failed REPLY → failed")
		rc.fail(e.Initiator)
		return
	}
	rc.ep.Took("portals receive: REPLY → done")
	rc.land(rc.ep.Job.Seams.Value(seam.BytesLanded, rc.have+e.Length, e.Length))
}

func (rc *receive) land(length int64) {
	if rc.delivery.bounce {
		rc.ep.Unpack(rc.request, rc.delivery.Addr, length)
	}
	rc.request.Status.Received = length
	rc.finish()
}

func (rc *receive) fail(sender int) {
	rc.request.Status.Error = transport.Failed
	at.EventFailed.Offer(rc.ep.Job.Seams, rc.request, nil)
	rc.finish()
	rc.ep.lose(transport.WorldRank(sender))
}

func (rc *receive) finish() {
	r := rc.request
	rc.request = nil
	rc.ep.unprepare(&rc.delivery)
	r.Complete()
}

// A claimed message is out of matching. Its data is copied, because overflow
// space is reused as soon as no header refers to it.
type claimed struct {
	ep    *endpoint
	event ptl.Event
}

func (ep *endpoint) Claim(want match.Envelope, _ transport.Group) (transport.Message, transport.Status, bool) {
	e, ok := ep.ni.SearchDelete(messagePortal, wanted(want), nil)
	if !ok {
		return nil, transport.Status{}, false
	}
	ep.Took("portals message: unexpected, and a matched probe comes → claimed")
	e.Start = ep.Keep(e.Start, e.Length, e.Hollow)
	return &claimed{ep, e}, statusOf(&e), true
}

func (m *claimed) Receive(r *transport.Request) {
	rc := &receive{ep: m.ep, request: r, delivery: m.ep.prepare(r)}
	rc.onEvent(&m.event)
	m.ep.Memory.Free(m.event.Start, m.event.Length)
}
