package check

import (
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// attachedBuffer is a rank's buffer for buffered sends (3.6).
type attachedBuffer struct {
	size     int64 // negative if there never was one
	messages []bufferedMessage
	resumed  []*op // the sends that the rank had seen the last of, and that its detach waits for
}

// bufferedMessage has its send's order too, since operations are reused.
type bufferedMessage struct {
	send  *op
	owner *rank
	order int64
}

// gone reports whether the message's receive has started, after which every library has to send it.
func (m bufferedMessage) gone() bool {
	o := m.send
	return o.owner != m.owner || o.order != m.order || (!o.queued && (o.partner == nil || o.partner.started))
}

func (b *attachedBuffer) add(send *op) {
	if len(b.messages) == cap(b.messages) {
		b.messages = slices.DeleteFunc(b.messages, bufferedMessage.gone)
		b.messages = slices.Grow(b.messages, len(b.messages))
	}
	b.messages = append(b.messages, bufferedMessage{send, send.owner, send.order})
}

// detach waits for the messages in the buffer, as a standard send does for its own.
func (c *checker) detach(r *rank, e *traces.Event) {
	b := &r.buffer
	if e.Error != traces.Success {
		return
	}
	for _, m := range b.messages {
		if m.gone() {
			continue
		}
		if m.send.interest == retired {
			b.resumed = append(b.resumed, m.send)
		}
		m.send.interest, m.send.done = active, false
		r.await(m.send)
	}
	b.size, b.messages = 0, b.messages[:0]
}

func (c *checker) leaveDetach(r *rank) {
	for _, o := range r.waiting {
		o.interest = active
	}
	for _, o := range r.buffer.resumed {
		c.retire(o)
	}
	r.buffer.resumed = r.buffer.resumed[:0]
}

func noteDetach(e *entry) {
	if slices.ContainsFunc(e.Events, func(e Event) bool { return e.Call == traces.BufferDetach.String() }) {
		e.Notes = append(e.Notes, "MPI_Buffer_detach returns only once the buffered messages have gone, which may take their receives.")
		e.Help = "detach the buffer only after this rank's own receives"
	}
}
