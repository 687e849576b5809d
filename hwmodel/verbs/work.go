package verbs

import (
	"encoding/binary"

	"github.com/rndv-project/rndv/hwmodel"
)

const (
	atomicSize = 8
	// GRHSize is the routing header that leads every datagram in its receive buffer.
	GRHSize = 40
)

// work is a request from its posting to the polling of its completion. One
// object serves as queue entry, frame and completion, and is then reused.
type work struct {
	Completion
	next       *work
	frame      hwmodel.Frame
	rnrRetries int
	responding bool   // a read or atomic on its way back
	queued     bool   // in its queue pair's list
	finished   bool   // and waiting there for older requests
	original   uint64 // what an atomic found
	header     [MaxHeader]byte
}

func (s *Subnet) newWork(qp *QP, r *Request) *work {
	w := s.free
	if w == nil {
		w = new(work)
		w.frame.Cargo = w
	} else {
		s.free = w.next
	}
	// Field by field, so that the slices keep their own storage.
	w.Op, w.Signaled, w.Hollow, w.RKey, w.Remote = r.Op, r.Signaled, r.Hollow, r.RKey, r.Remote
	w.ID, w.Label, w.Operand, w.Compare, w.To = r.ID, r.Label, r.Operand, r.Compare, r.To
	w.Header = w.header[:copy(w.header[:], r.Header)]
	w.Inline, w.InlineLength = append(w.Inline[:0], r.Inline...), r.InlineLength
	w.Local = append(w.Local[:0], r.Local...)
	w.QP, w.Status, w.Source, w.rnrRetries, w.responding = qp, Success, qp.pd.host.ID, 0, false
	w.Bytes = r.InlineLength + totalLength(r.Local)
	w.queued, w.finished = false, false
	w.frame.Label, w.frame.Bytes, w.frame.Header = r.Label, int64(len(r.Header)), int32(len(r.Header))
	if r.Op <= OpWrite {
		w.frame.Bytes += w.Bytes
	}
	return w
}

func (s *Subnet) recycle(w *work) { w.next, s.free = s.free, w }

func totalLength(list []SGE) (n int64) {
	for _, e := range list {
		n += e.Length
	}
	return n
}

// enqueue gives the request its place in the order of completions.
func (w *work) enqueue() {
	qp := w.QP
	switch {
	case w.queued:
		return
	case qp.oldest == nil:
		qp.oldest = w
	default:
		qp.newest.next = w
	}
	qp.newest, w.next, w.queued = w, nil, true
}

// finish completes the request at its sender, once those before it have completed.
// Any failure is the end of the queue pair, and the requests behind this one are flushed after it.
func (w *work) finish(status Status) {
	qp := w.QP
	w.enqueue()
	w.Status, w.finished = status, true
	for qp.oldest != nil && qp.oldest.finished {
		done := qp.oldest
		qp.oldest = done.next
		if done.Status == Success && !done.Signaled {
			qp.pd.subnet.recycle(done)
		} else {
			qp.cq.push(done)
		}
	}
	if status != Success {
		qp.Fail()
	}
}

// reject fails a request that the responder refuses, and both queue pairs.
func (w *work) reject(status Status) {
	responder := w.QP.peer
	w.finish(status)
	responder.Fail()
}

// Lost implements hwmodel.Cargo.
func (w *work) Lost(cause hwmodel.Loss) {
	switch {
	case w.responding:
		// The response was queued on the responder's link, which is now broken.
		w.reject(RetryExceeded)
	case cause == hwmodel.Unreachable:
		w.finish(RetryExceeded)
	case cause == hwmodel.AdapterError:
		w.finish(Fatal)
	case w.rnrRetries > w.QP.pd.subnet.RNRRetry:
		w.finish(RNRRetryExceeded)
	default:
		w.finish(Flushed)
	}
}

// Ready implements hwmodel.Cargo: a send waits for a receive buffer.
func (w *work) Ready() bool {
	qp := w.QP
	if w.Op != OpSend || qp.peer.receives.buffers > 0 || !qp.peer.answers() {
		return true
	}
	qp.report("rnr", w.Label)
	subnet := qp.pd.subnet
	if subnet.RNRRetry == RetryForever {
		// The repeats are not played out one by one, or a receiver that
		// never posts again would keep the clock running for ever.
		qp.peer.receives.waiting = append(qp.peer.receives.waiting, qp)
	} else if w.rnrRetries++; w.rnrRetries > subnet.RNRRetry {
		qp.Fail()
	} else {
		qp.link.Resume(subnet.fabric.Clock.Now() + subnet.RNRTimer)
	}
	return false
}

// Arrive implements hwmodel.Cargo: the responder carries out the request.
func (w *work) Arrive() {
	switch {
	case w.responding:
		w.onResponse()
	case w.Op <= OpWrite && !w.QP.pd.permits(w.Local, 0):
		w.finish(LocalProtection)
	case !w.QP.peer.answers():
		w.finish(RetryExceeded)
	case w.Op == OpSend:
		w.onSend()
	case w.Op == OpWrite:
		w.onWrite()
	case w.Op == OpRead:
		w.onRead()
	default:
		w.onAtomic()
	}
}

func (w *work) onSend() {
	responder := w.QP.peer
	addr, status := w.consumeBuffer(responder, 0)
	if status == Success {
		w.acknowledge(OpReceive, addr)
		return
	}
	w.notice(responder, OpReceive, addr, status)
	if status == LocalLength {
		w.reject(RemoteInvalid)
	} else {
		w.reject(RemoteOperation)
	}
}

// consumeBuffer places the payload in the responder's next receive buffer,
// skip bytes in. It returns the buffer's address and the receive's status.
func (w *work) consumeBuffer(responder *QP, skip int64) (hwmodel.Addr, Status) {
	var storage [1]SGE
	buffer := responder.receives.take(storage[:0])
	switch {
	case !responder.receives.pd.permits(buffer, LocalWrite):
		return buffer[0].Addr, LocalProtection
	case skip+w.Bytes > totalLength(buffer):
		return buffer[0].Addr, LocalLength
	}
	w.place(scatter{memory: &responder.pd.host.Memory, list: buffer, offset: skip})
	return buffer[0].Addr, Success
}

func (w *work) onWrite() {
	responder := w.QP.peer
	region := responder.pd.find(uint32(w.RKey), w.Remote, w.Bytes, RemoteWrite)
	switch {
	case region == nil && w.frame.Bytes == 0: // no key is checked for no bytes
		w.awaitAck()
		return
	case region == nil:
		w.reject(RemoteAccess)
		return
	}
	w.place(scatter{memory: &responder.pd.host.Memory, list: []SGE{{Addr: w.Remote, Length: w.Bytes}}})
	if region.access&Polled != 0 {
		w.acknowledge(OpWritten, w.Remote)
	} else {
		w.awaitAck()
	}
}

// place copies the payload of a send or write.
func (w *work) place(to scatter) {
	if w.Hollow {
		return
	}
	to.write(w.Inline)
	for _, e := range w.Local {
		to.copyFrom(&w.QP.pd.host.Memory, e.Addr, e.Length)
	}
}

// acknowledge completes a delivered request on both sides.
func (w *work) acknowledge(op Opcode, addr hwmodel.Addr) {
	responder := w.QP.peer
	if w.Signaled {
		w.notice(responder, op, addr, Success)
		w.awaitAck()
		return
	}
	w.Op, w.QP, w.Remote = op, responder, addr // the sender has no more use for it
	responder.cq.push(w)
}

// notice gives the responder a completion of its own.
func (w *work) notice(responder *QP, op Opcode, addr hwmodel.Addr, status Status) {
	n := responder.pd.subnet.newWork(responder, &Request{Op: op, Remote: addr, Header: w.Header, Label: w.Label, Hollow: w.Hollow})
	n.Source, n.Bytes, n.Status = w.Source, w.Bytes, status
	responder.cq.push(n)
}

func (w *work) awaitAck() {
	if !w.Signaled {
		w.finish(Success)
		return
	}
	w.enqueue()
	clock := &w.QP.pd.subnet.fabric.Clock
	clock.At(clock.Now()+w.QP.link.Latency(), w)
}

// Fire implements hwmodel.Handler: the acknowledgement is back.
func (w *work) Fire() { w.finish(Success) }

func (w *work) onRead() {
	if w.Bytes > 0 && w.QP.peer.pd.find(uint32(w.RKey), w.Remote, w.Bytes, RemoteRead) == nil {
		w.reject(RemoteAccess)
		return
	}
	w.respond()
}

func (w *work) onAtomic() {
	responder := w.QP.peer
	switch {
	case w.Bytes != atomicSize:
		w.finish(LocalLength)
	case w.Remote%atomicSize != 0:
		w.reject(RemoteInvalid)
	case responder.pd.find(uint32(w.RKey), w.Remote, atomicSize, RemoteAtomic) == nil:
		w.reject(RemoteAccess)
	case w.Hollow:
		w.respond()
	default:
		var word [atomicSize]byte
		memory := &responder.pd.host.Memory
		memory.Read(w.Remote, word[:])
		w.original = binary.LittleEndian.Uint64(word[:])
		if w.Op == OpFetchAdd {
			binary.LittleEndian.PutUint64(word[:], w.original+w.Operand)
		} else if w.original == w.Compare {
			binary.LittleEndian.PutUint64(word[:], w.Operand)
		}
		memory.Write(w.Remote, word[:])
		w.respond()
	}
}

func (w *work) respond() {
	w.enqueue()
	w.responding, w.frame.Bytes, w.frame.Header = true, w.Bytes, 0
	w.QP.peer.link.Send(&w.frame, w.QP.pd.subnet.fabric.Clock.Now())
}

// onResponse scatters what a read or an atomic brought back.
func (w *work) onResponse() {
	qp := w.QP
	to := scatter{memory: &qp.pd.host.Memory, list: w.Local}
	switch {
	case qp.state == Error:
		w.finish(Flushed)
		return
	case !qp.pd.permits(w.Local, LocalWrite):
		w.finish(LocalProtection)
		return
	case w.Hollow:
	case w.Op != OpRead:
		to.write(binary.LittleEndian.AppendUint64(nil, w.original))
	default:
		to.copyFrom(&qp.peer.pd.host.Memory, w.Remote, w.Bytes)
	}
	w.finish(Success)
}

// sendDatagram completes the request at once: nothing acknowledges a datagram.
func (w *work) sendDatagram() {
	qp := w.QP
	switch {
	case !qp.pd.permits(w.Local, 0):
		w.finish(LocalProtection)
		return
	case w.frame.Bytes > qp.pd.subnet.fabric.MTU:
		w.finish(LocalLength)
		return
	}
	d := &datagram{}
	d.Request = Request{To: w.To, Label: w.Label, Hollow: w.Hollow, Header: d.header[:copy(d.header[:], w.Header)]}
	d.Source, d.Bytes = w.Source, w.Bytes
	if !w.Hollow {
		d.Inline = make([]byte, w.Bytes)
		rest := d.Inline[copy(d.Inline, w.Inline):]
		for _, e := range w.Local {
			qp.pd.host.Memory.Read(e.Addr, rest[:e.Length])
			rest = rest[e.Length:]
		}
	}
	d.wire.Frame = hwmodel.Frame{Cargo: d, Bytes: w.frame.Bytes, Header: w.frame.Header, Label: w.Label}
	d.wire.Send(qp.pd.host, w.To.pd.host, qp.pd.rail)
	w.finish(Success)
}

// A datagram is a copy of a send, which may be delivered any number of times.
type datagram struct {
	work
	wire hwmodel.Datagram
}

func (d *datagram) Ready() bool { return d.To.answers() && d.To.receives.buffers > 0 }

func (d *datagram) Arrive() {
	addr, status := d.consumeBuffer(d.To, GRHSize)
	d.notice(d.To, OpReceive, addr, status)
}

// scatter fills a scatter list from its start, or from offset bytes in.
type scatter struct {
	memory *hwmodel.Memory
	list   []SGE
	offset int64
}

// next returns the place of up to n more bytes.
func (s *scatter) next(n int64) (hwmodel.Addr, int64) {
	for s.offset >= s.list[0].Length {
		s.offset -= s.list[0].Length
		s.list = s.list[1:]
	}
	addr, n := s.list[0].Addr.Plus(s.offset), min(n, s.list[0].Length-s.offset)
	s.offset += n
	return addr, n
}

func (s *scatter) write(p []byte) {
	for len(p) > 0 {
		addr, n := s.next(int64(len(p)))
		s.memory.Write(addr, p[:n])
		p = p[n:]
	}
}

func (s *scatter) copyFrom(source *hwmodel.Memory, from hwmodel.Addr, length int64) {
	for length > 0 {
		addr, n := s.next(length)
		s.memory.CopyFrom(addr, source, from, n)
		from, length = from.Plus(n), length-n
	}
}
