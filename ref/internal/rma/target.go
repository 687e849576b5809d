package rma

import (
	"slices"

	"github.com/rndv-project/rndv/ref/internal/operator"
)

// serve carries out one chunk of the peer's access to this member's memory, and answers it.
func (p *peer) serve(m *message) {
	ep := p.window.ep
	answer := &message{header: header{Kind: kindAck, Access: m.Access, Last: m.Last}, label: m.label, hollow: m.hollow}
	fetches := m.Kind != kindPut && m.Kind != kindAccumulate
	if fetches {
		answer.Kind, answer.bytes = kindReply, m.Length
	}
	ep.SpendCopying(m.bytes + answer.bytes)
	if !m.hollow {
		if old := ep.apply(m); fetches {
			answer.data = old
		}
	}
	if fetches || m.Last {
		ep.Took("target: a chunk that fetches, or the last → applied and answered")
		p.send(answer)
	} else {
		ep.Took("target: a chunk of a put or an accumulate → applied")
	}
}

// apply updates the chunk's part of the target buffer, and returns what that held.
func (ep *Endpoint) apply(m *message) (old []byte) {
	target, operand := ep.lib.buffer(&m.header), make([]byte, m.bytes)
	ep.Memory.Read(m.addr, operand)
	old = make([]byte, m.Length)
	target.Gather(&ep.Memory, m.Offset, old)
	switch {
	case m.bytes == 0:
	case m.Kind == kindPut, m.Kind == kindCompareAndSwap && slices.Max(old) == 0:
		target.Scatter(&ep.Memory, m.Offset, operand)
	case m.Kind != kindCompareAndSwap:
		result := slices.Clone(old)
		operator.For(m.Op, ep.lib.types.At(m.Type)).Apply(result, operand)
		target.Scatter(&ep.Memory, m.Offset, result)
	}
	return old
}
