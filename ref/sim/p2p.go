package sim

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/seam/at"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// maxMessage is the longest message: Portals has 48 bits for a length.
const maxMessage = 1<<48 - 1

func (r *rank) beginPointToPoint(e *traces.Event) {
	c := e.Call
	var taken *claimed
	if c == traces.Mrecv || c == traces.Imrecv {
		taken = r.takeClaimed()
		if r.call != e {
			e, c = r.call, r.call.Call
		}
	}
	v, known := r.view(e.Comm)
	if class := r.checkArguments(e, v, known); class != traces.Success {
		r.reject(class)
		return
	}
	q := r.newRequest()
	switch {
	case c.Persistent():
		template := *e
		q.template = &template
		r.bind(e.Request, q)
		return
	case taken != nil:
		q.active = true
		r.receiveClaimed(q, taken, &e.Recv)
	case c == traces.Mrecv || c == traces.Imrecv:
		q.active, q.procNull = true, true
	case known:
		r.reply.sent = r.start(q, v, e, 0, &e.Send.Payload)
	default:
		q.active = true // on a communicator that the trace does not know, so it ends at once
	}
	if c.Nonblocking() {
		r.bind(e.Request, q)
		return
	}
	r.own, r.missing, r.waitingFor = q, 0, itsOwnWork
	q.await()
}

// checkArguments returns the error class with which a library refuses a call.
func (r *rank) checkArguments(e *traces.Event, v view, known bool) traces.ErrorClass {
	c := e.Call
	switch {
	case c == traces.Mrecv || c == traces.Imrecv:
		return r.checkData(&e.Recv)
	case e.Comm == traces.UnknownComm:
		return traces.Success
	case !known:
		return traces.ErrComm
	}
	class := traces.Success
	if c.Sends() {
		class = r.checkEnvelope(&e.Send, v, false)
		if class == traces.Success {
			class = r.checkData(&e.Send)
		}
	}
	if class == traces.Success && (c.Receives() || c.Probes()) {
		class = r.checkEnvelope(&e.Recv, v, true)
		if class == traces.Success && c.Receives() {
			class = r.checkData(&e.Recv)
		}
	}
	return class
}

func (r *rank) checkEnvelope(b *traces.Buffer, v view, wildcards bool) traces.ErrorClass {
	m := r.machine
	switch {
	case !v.peers.holds(b.Peer) && b.Peer != traces.ProcNull && (!wildcards || b.Peer != traces.AnySource):
		return traces.ErrRank
	case b.Tag < 0 && (!wildcards || b.Tag != traces.AnyTag), m.trace.TagUB > 0 && b.Tag > m.trace.TagUB:
		return traces.ErrTag
	case b.Tag > m.profile.maxTag && b.Peer != traces.ProcNull:
		m.refuse("call %d of rank %d has tag %d, and MPI_TAG_UB is %d on the %s profile", r.index, r.Rank, b.Tag, m.profile.maxTag, m.profile.name)
		return traces.ErrTag
	}
	return traces.Success
}

func (r *rank) checkData(b *traces.Buffer) traces.ErrorClass {
	switch {
	case b.Count < 0:
		return traces.ErrCount
	case b.Type < 0 && b.Count > 0:
		return traces.ErrType
	}
	if _, ok := r.machine.sizeOf(b.Type, b.Count); !ok {
		return traces.ErrCount
	}
	return traces.Success
}

// start begins the operations of a call, or of the persistent request that it
// made. slot is their place in the current call. It returns the send's digest.
func (r *rank) start(q *request, v view, e *traces.Event, slot int, given *traces.Payload) (sent traces.Payload) {
	q.active = true
	if e.Call.Receives() {
		q.procNull = e.Recv.Peer == traces.ProcNull
		if !q.procNull {
			q.recv = r.newReceive(v.comm, &e.Recv, slot).attach(q)
			q.recv.Envelope, q.recv.Group = r.wanted(v, &e.Recv), v.peers
			r.postPinned(q.recv, slot)
		}
	}
	if e.Call.Sends() && e.Send.Peer != traces.ProcNull {
		op := r.newSend(v, e, slot)
		q.send = op.attach(q)
		r.machine.payloads.fill(op, given)
		sent.Digest, sent.HasDigest = op.payload.digest, op.payload.hasDigest
		if seams := r.Job.Seams; seams != nil {
			at.Sending.Offer(seams, &op.Request, op.payload.datatype)
			at.SendingOn.Offer(seams, &op.Request, &r.machine.trace.Comms[e.Comm])
		}
		r.sendPinned(op, slot)
	}
	return sent
}

func (r *rank) label(slot int) hwmodel.Label {
	return hwmodel.Label{Rank: int32(r.Rank), Index: r.index, Slot: int32(slot)}
}

func (r *rank) wanted(v view, b *traces.Buffer) match.Envelope {
	want := match.Envelope{Context: r.machine.context(v.comm, v.index), Source: match.CommRank(b.Peer), Tag: b.Tag}
	if b.Peer == traces.AnySource {
		want.Source = match.AnySource
	}
	if b.Tag == traces.AnyTag {
		want.Tag = match.AnyTag
	}
	return want
}

func (r *rank) newReceive(c *comm, b *traces.Buffer, slot int) *operation {
	op := r.newOperation(c)
	op.receives, op.Label, op.pin.index = true, r.label(slot), r.index
	r.machine.place(op, b)
	return op
}

func (r *rank) newSend(v view, e *traces.Event, slot int) *operation {
	m, op, to := r.machine, r.newOperation(v.comm), match.CommRank(e.Send.Peer)
	op.Envelope = match.Envelope{Context: m.context(v.comm, v.peers.First+int32(to)), Source: v.rank, Tag: e.Send.Tag}
	op.Peer, op.Label, op.Counted, op.pin.index = v.peers.WorldRank(to), r.label(slot), true, r.index
	switch e.Call.Mode() {
	case traces.Synchronous:
		op.Mode = transport.Synchronous
	case traces.Ready:
		op.Mode = transport.Ready
	case traces.Buffered:
		op.buffered = true
		r.buffered++
	}
	m.place(op, &e.Send)
	if op.buffered {
		r.SpendCopying(op.Buffer.Size)
	}
	m.result.Messages++
	m.result.Bytes += op.Buffer.Size
	return op
}

// post hands a receive to the protocol. One that waits for a lost rank fails.
func (r *rank) post(op *operation) {
	op.pin.unposted = false
	if r.lost != nil && r.lost[op.peer(r.Rank)] {
		if _, arrived := r.endpoint.Probe(op.Envelope, op.Group); !arrived {
			op.Fail()
			return
		}
	}
	r.endpoint.Receive(&op.Request)
	if r.Watched() && op.inFlight && op.Ticket != 0 {
		op.note("posted")
	}
}

func (r *rank) startPersistent(e *traces.Event) {
	r.nameRequests(e)
	for slot, id := range e.Requests {
		var given, sent traces.Payload
		if slot < len(e.Started) {
			given = e.Started[slot]
		}
		if q := r.request(id); q != nil && q.template != nil && !q.active {
			if v, known := r.view(q.template.Comm); known && q.template.Call.Collective() {
				c, _ := r.plan(q.template, v, true) // it was accepted when the request was made
				q.starts++
				c.start(q, q.tag)
			} else if q.isPartitioned() {
				r.startPartitioned(q, v, slot)
			} else if known {
				sent = r.start(q, v, q.template, slot, &given)
			}
			q.active = true
		}
		if r.machine.payloads.moves {
			r.reply.started = append(r.reply.started, sent)
		}
	}
}
