package check

import (
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// attachedBuffer is a rank's buffer for buffered sends (3.6).
type attachedBuffer struct {
	size     int64 // negative if there never was one
	messages []bufferedMessage
	// unsure says that a send may have used a session's buffer instead, or that a flush was not followed.
	unsure bool
}

// bufferedMessage has its send's order too, since operations are reused.
type bufferedMessage struct {
	send  *op
	owner *process
	order int64
}

// gone reports whether the message's receive has started, after which every library has to send it.
func (m bufferedMessage) gone() bool {
	o := m.send
	return o.owner.process != m.owner || o.order != m.order || (!o.queued && (o.partner == nil || o.partner.started))
}

func (b *attachedBuffer) add(send *op) {
	if b.unsure {
		return
	}
	if len(b.messages) == cap(b.messages) {
		b.messages = slices.DeleteFunc(b.messages, bufferedMessage.gone)
		b.messages = slices.Grow(b.messages, len(b.messages))
	}
	b.messages = append(b.messages, bufferedMessage{send, send.owner.process, send.order})
}

// bufferFor returns the buffer that a call on a communicator uses: its own if it has one, and else the process's.
func (r *rank) bufferFor(m *member) *attachedBuffer {
	if m != nil && m.buffer != nil {
		return m.buffer
	}
	return &r.buffer
}

func (c *checker) attach(r *rank, e *traces.Event) {
	switch m := c.member(r, e.Comm); {
	case e.Error != traces.Success:
	case e.Call == traces.BufferAttach:
		r.buffer.size = max(e.Value, 0)
	case c.validComm(r.here(), m) && m != nil:
		m.buffer = &attachedBuffer{size: max(e.Value, 0)}
	}
}

func flushesBuffer(k traces.Call) bool {
	return k == traces.BufferDetach || k == traces.CommDetachBuffer || k == traces.BufferFlush || k == traces.CommFlushBuffer
}

// flush waits for the messages in a buffer, as a standard send does for its own. A detach does so too.
func (c *checker) flush(r *rank, e *traces.Event) {
	b, m := &r.buffer, c.member(r, e.Comm)
	if mpi.Of(e.Call).Takes(mpi.Comm) {
		b = r.bufferFor(m)
	}
	if e.Error != traces.Success || mpi.Of(e.Call).Takes(mpi.Comm) == (b == &r.buffer) {
		return
	}
	for _, m := range b.messages {
		if m.gone() {
			continue
		}
		if m.send.interest == retired {
			m.send.marks |= resumed
		}
		m.send.interest, m.send.done = active, false
		r.await(m.send)
	}
	b.messages = b.messages[:0]
	switch e.Call {
	case traces.BufferDetach:
		b.size = 0
	case traces.CommDetachBuffer:
		m.buffer = nil
	}
}

func (c *checker) leaveFlush(r *rank) {
	for _, o := range r.waiting {
		o.interest = active
		if o.is(resumed) {
			c.retire(o)
		}
	}
}

func noteDetach(e *entry) {
	if slices.ContainsFunc(e.Events, func(e Event) bool { return e.Call == traces.BufferDetach.String() }) {
		e.Notes = append(e.Notes, "MPI_Buffer_detach returns only once the buffered messages have gone, which may take their receives.")
		e.Help = "detach the buffer only after this rank's own receives"
	}
}
