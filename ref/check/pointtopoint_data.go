package check

import (
	"fmt"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// takeResult keeps the first report of an operation. After that the buffer is the program's again.
func (c *checker) takeResult(o *op, e *traces.Event, r *traces.Result) {
	if o.result.seen || r == nil || r.Cancelled || e.Guessed || o.owner.concurrent {
		return
	}
	got := &o.result
	got.seen, got.hasStatus, got.bytes, got.payload = true, r.HasStatus, -1, digestOf(&r.Payload)
	got.truncated = r.Error == traces.ErrTruncate || (e.Error == traces.ErrTruncate && len(e.Results) == 1)
	got.failed = r.Error != traces.Success || (e.Error != traces.Success && e.Error != traces.ErrInStatus)
	switch o.side {
	case sendSide:
		if before, after := o.payload, o.result.payload; before.known && after.known && before != after && !o.confused() {
			if !o.is(spoiled) {
				c.flagf(ruleBufferModified, []call{o.call, o.owner.here()},
					"rank %d changed a buffer while it was being sent", o.rank)
			}
			o.marks |= spoiled
		}
	case collectiveSide, objectSide:
		c.takeDelivery(o, r)
	case recvSide, probeSide:
		if r.HasStatus && !o.result.failed {
			o.result.bytes = r.Bytes
			c.judgeEnvelope(o, r)
		}
	}
}

// judgeEnvelope compares a status with the call's own arguments.
func (c *checker) judgeEnvelope(o *op, r *traces.Result) {
	got := envelope{r.Source, r.Tag}
	switch {
	case o.comm == traces.UnknownComm:
	case o.peer == traces.ProcNull:
		if got != (envelope{traces.ProcNull, traces.AnyTag}) || r.Bytes > 0 {
			c.flagf(ruleStatus, []call{o.call},
				"the status of a receive from MPI_PROC_NULL says %s, not that source, any tag and 0 bytes", statusText(r))
		}
	case o.home != nil && (!o.pattern().takes(got) || !o.home.isPeer(r.Source) || r.Tag < 0):
		o.marks |= spoiled
		c.flagf(ruleStatus, []call{o.call}, "the status says %s, which does not fit the call", statusText(r))
	}
}

func statusText(r *traces.Result) string {
	source := fmt.Sprintf("source %d", r.Source)
	switch r.Source {
	case traces.AnySource:
		source = "any source"
	case traces.ProcNull:
		source = "MPI_PROC_NULL"
	}
	return fmt.Sprintf("%s, %s, %d bytes", source, calltext.Tag(r.Tag), max(r.Bytes, 0))
}

func (c *checker) judgeProbe(probe, send *op) {
	if got := probe.result.bytes; probe.result.hasStatus && got >= 0 && got != send.bytes && !probe.is(spoiled) {
		c.noteAnomaly(send, probe, digest{})
	}
}

// judgePair judges a message, given either of its ends.
func (c *checker) judgePair(o *op) {
	send, recv := o, o.partner
	if o.side != sendSide {
		send, recv = recv, send
	}
	send.partner, recv.partner = nil, nil
	if recv.isPooled() {
		c.addToPool(send, recv)
		return
	}
	if send.mode == traces.Ready {
		c.judgeReadySend(send, recv)
	}
	if !recv.started || recv.bytes < 0 {
		return
	}
	if send.bytes != recv.bytes && recv.home.comm.partitioned {
		c.flagf(rulePartitionedSize, []call{send.call, recv.call}, "rank %d sends %d bytes, and rank %d receives %d",
			send.rank, send.bytes, recv.rank, recv.bytes)
		return
	}
	got := &recv.result
	if got.hasStatus && !got.failed && got.bytes >= 0 && got.bytes != send.bytes && send.bytes <= recv.bytes {
		// What arrived is not this message, so the program cannot be blamed for its type.
		if !recv.is(spoiled) && c.comparable(send, recv) {
			c.noteAnomaly(send, recv, got.payload)
		}
		return
	}
	typed := send.bytes == 0 || recv.bytes == 0 || send.datatype == recv.datatype ||
		c.judgeSignature(ruleTypeMismatch, send.call, recv.call)
	switch {
	case send.bytes > recv.bytes:
		c.flagTruncation(send, recv)
		if got.hasStatus && !got.failed {
			c.flagf(ruleTruncationStatus, []call{send.call, recv.call}, "the receive succeeded, though its message is too long")
		}
	case got.truncated && typed && c.comparable(send, recv):
		c.flagf(ruleTruncationStatus, []call{send.call, recv.call},
			"the receive failed with MPI_ERR_TRUNCATE, though its message fits")
	case typed && got.payload.known && send.payload.known && got.payload != send.payload && c.bytesMustSurvive(send, recv):
		c.noteAnomaly(send, recv, got.payload)
	}
}

func (c *checker) flagTruncation(send, recv *op) {
	if f := c.flag(ruleTruncation, send.call, recv.call); f != nil {
		f.Message = fmt.Sprintf("rank %d sends %d bytes, and rank %d has room for %d",
			send.rank, send.bytes, recv.rank, recv.bytes)
		if recv.pattern() != send.envelope {
			c.blameWildcard(f, send, recv)
		}
	}
}

// judgeSignature reports whether the receive's basic types are those that were sent, or as good.
func (c *checker) judgeSignature(broken rule, send, recv call) bool {
	if send.datatype == recv.datatype {
		return true
	}
	found := datatype.Compare(c.types.At(send.datatype).Type, send.count, c.types.At(recv.datatype).Type, recv.count)
	if found.Verdict == datatype.Match {
		return true
	}
	if found.Verdict == datatype.Untyped {
		broken = ruleUntyped
	}
	if f := c.flag(broken, send, recv); f != nil {
		f.Message = fmt.Sprintf("rank %d sends %s where rank %d expects %s", send.rank, found.Send, recv.rank, found.Receive)
		if found.Element > 0 {
			f.Message += fmt.Sprintf(", at element %d", found.Element)
		}
	}
	return found.Verdict == datatype.Untyped
}

// comparable reports whether both ends count the same bytes. The packed form is the library's own affair.
func (c *checker) comparable(send, recv *op) bool {
	return send.datatype == traces.NullType || recv.datatype == traces.NullType ||
		c.types.At(send.datatype).packed == c.types.At(recv.datatype).packed
}

// bytesMustSurvive reports whether only the library can be behind a digest that differs.
func (c *checker) bytesMustSurvive(send, recv *op) bool {
	if send.is(spoiled) || recv.is(spoiled) || recv.result.failed || send.bytes == 0 || !c.comparable(send, recv) {
		return false
	}
	if c.types.At(send.datatype).HasLongDouble() || c.types.At(recv.datatype).HasLongDouble() {
		return false
	}
	blocking := send.name.Sends() && !send.name.Nonblocking()
	return blocking || send.result.payload.known || c.trace.Kind == traces.Simulation
}

// anomaly is a receive that reports another size or digest than its message has.
// Whether it got a neighbour's message shows only once the neighbour is judged too.
type anomaly struct {
	send, recv call
	home       *member
	sent, got  content
}

type content struct {
	bytes   int64
	payload digest
}

const maxAnomalies = 1 << 16

func (c *checker) noteAnomaly(send, recv *op, got digest) {
	a := anomaly{send.call, recv.call, recv.home, content{send.bytes, send.payload}, content{recv.result.bytes, got}}
	if a.got.bytes < 0 {
		a.got.bytes = send.bytes
	}
	c.anomalies = append(c.anomalies, a)
	if len(c.anomalies) == maxAnomalies {
		c.judgeAnomalies()
	}
}

func (c *checker) judgeAnomalies() {
	type message struct {
		home   *member
		sender traces.WorldRank
		content
	}
	misplaced := map[message][]call{}
	for _, a := range c.anomalies {
		key := message{a.home, a.send.rank, a.sent}
		misplaced[key] = append(misplaced[key], a.send)
	}
	for _, a := range c.anomalies {
		others := misplaced[message{a.home, a.send.rank, a.got}]
		switch pair := []call{a.send, a.recv}; {
		case len(others) > 0 && others[len(others)-1].index > a.send.index:
			c.flagOvertaking(a.send, others[len(others)-1], a.recv)
		case len(others) > 0:
			// The message that was overtaken, arriving late.
		case a.got.bytes != a.sent.bytes:
			c.flagf(ruleStatus, pair, "the status says %d bytes, and the message has %d", a.got.bytes, a.sent.bytes)
		default:
			c.flagPayload(a)
		}
	}
	c.anomalies = c.anomalies[:0]
}

const writtenEarly = "A program that writes to the receive buffer before it has completed the receive leaves the same trace."

func (c *checker) flagPayload(a anomaly) {
	f := c.flag(rulePayload, a.send, a.recv)
	if f == nil {
		return
	}
	f.Message = fmt.Sprintf("rank %d did not get the bytes that rank %d sent", a.recv.rank, a.send.rank)
	f.Notes = []string{fmt.Sprintf("Their CRC-32C was %08x when sent, and %08x when received.",
		a.sent.payload.value, a.got.payload.value)}
	if !a.recv.name.Receives() || a.recv.name.Nonblocking() {
		f.Notes = append(f.Notes, writtenEarly)
	}
}
