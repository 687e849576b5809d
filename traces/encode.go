package traces

import (
	"cmp"
	"encoding/binary"
)

// An encoded event has two parts. Its shape is all that a loop repeats: the
// call, its arguments and its statuses. A chunk stores each shape once and
// refers back to it. Its tail is what differs every time: times and payloads.

// The fields that a shape has, as bits of its leading mask. The common ones come first, to keep the mask short.
const (
	hasTimes = 1 << iota
	hasSite
	hasSend
	hasRecv
	hasRequest
	hasRequests
	hasResults
	hasComm
	hasMisses
	hasRoot
	hasOp
	hasRare // the fields of encoder.rare
	isPending
	isGuessed
	isOvertaking
	hasAccess
	hasNeighbors
	hasExtra
	hasCaller
	hasMemory
	editsRequests // in place of hasRequests
	shapeBitsEnd
)

// Flags of a buffer, a result or a payload. A buffer's place is in the two bits above them.
const (
	flagDigest = 1 << iota
	flagData
	flagLists       // buffer
	flagUncommitted // buffer
	placeShift      = iota

	flagStatus    = flagLists          // result
	flagCancelled = flagUncommitted    // result
	flagModified  = flagCancelled << 1 // result
	flagIgnored   = flagModified << 1  // result
)

func bit(set bool, b uint64) uint64 {
	if set {
		return b
	}
	return 0
}

func appendInt[T ~int | ~int32 | ~int64 | ~uint64](b []byte, v T) []byte {
	return binary.AppendUvarint(b, uint64(int64(v)<<1^int64(v)>>63))
}

func appendInts[T ~int32 | ~int64 | ~uint64](b []byte, list []T) []byte {
	b = appendInt(b, len(list))
	for _, v := range list {
		b = appendInt(b, v)
	}
	return b
}

func (b *Buffer) hasLists() bool { return len(b.Counts)|len(b.Displs)|len(b.Types) != 0 }

func (b *Buffer) isZero() bool {
	return b.Count == 0 && int32(b.Peer)|b.Tag|int32(b.Type) == 0 && b.Place == 0 && !b.Uncommitted && !b.hasLists() && b.Payload.isEmpty()
}

func (p *Payload) isEmpty() bool { return !p.HasDigest && len(p.Data) == 0 }

func (p *Payload) flags() uint64 {
	return bit(p.HasDigest, flagDigest) | bit(len(p.Data) > 0, flagData)
}

func (b *Buffer) flags() byte {
	return byte(b.Payload.flags() | bit(b.hasLists(), flagLists) | bit(b.Uncommitted, flagUncommitted) | uint64(b.Place)<<placeShift)
}

func (r *Result) flags() byte {
	return byte(r.Payload.flags() | bit(r.HasStatus, flagStatus) | bit(r.Cancelled, flagCancelled) |
		bit(r.Modified, flagModified) | bit(r.Ignored, flagIgnored))
}

func (e *Event) mask() (mask uint64) {
	set := func(field uint64, has bool) {
		if has {
			mask |= field
		}
	}
	set(hasTimes, e.Start|e.Duration != 0)
	set(hasSite, e.Site != 0)
	set(hasSend, !e.Send.isZero())
	set(hasRecv, !e.Recv.isZero())
	set(hasRequest, e.Request != 0)
	set(hasRequests, len(e.Requests) > 0)
	set(hasResults, len(e.Results) > 0)
	set(hasComm, e.Comm != 0)
	set(hasCaller, e.Caller != 0)
	rare := int64(e.Error)|int64(e.Thread|int32(e.NewComm)|int32(e.Type)|int32(e.Message))|e.Value|
		int64(len(e.Name)|len(e.Started)|len(e.Stack)) != 0
	if !rare && e.Misses|int64(e.Root)|int64(e.Op) == 0 && !e.Pending && !e.Guessed && !e.Overtaking &&
		e.Access == nil && e.Neighbors == nil && e.Memory == nil && !e.Call.hasExtra() {
		return mask
	}
	return mask | bit(e.Misses > 0, hasMisses) | bit(e.Root != 0, hasRoot) | bit(e.Op != 0, hasOp) |
		bit(rare, hasRare) | bit(e.Pending, isPending) | bit(e.Guessed, isGuessed) | bit(e.Overtaking, isOvertaking) |
		bit(e.Access != nil, hasAccess) | bit(e.Neighbors != nil, hasNeighbors) |
		bit(e.Call.hasExtra() && e.Extra != nil || e.Call.needsExtra(), hasExtra) | bit(e.Memory != nil, hasMemory)
}

// appendTail appends the tail of e's common fields. It counts e's start from the end of the chunk's previous event.
func appendTail(tail []byte, e *Event, mask uint64, clock *Time) []byte {
	if mask&hasTimes != 0 {
		tail = appendInt(appendInt(tail, e.Start-*clock), e.Duration)
		*clock = e.Start + e.Duration
	}
	if !e.Send.Payload.isEmpty() {
		tail = appendPayload(tail, &e.Send.Payload)
	}
	if !e.Recv.Payload.isEmpty() {
		tail = appendPayload(tail, &e.Recv.Payload)
	}
	for i := range e.Results {
		if p := &e.Results[i].Payload; !p.isEmpty() {
			tail = appendPayload(tail, p)
		}
	}
	return tail
}

func appendPayload(tail []byte, p *Payload) []byte {
	if p.HasDigest {
		tail = binary.LittleEndian.AppendUint32(tail, p.Digest)
	}
	if len(p.Data) > 0 {
		tail = append(appendInt(tail, len(p.Data)), p.Data...)
	}
	return tail
}

// encoder holds the shape of the event that it encoded last, and the tail of its uncommon fields.
type encoder struct{ shape, tail []byte }

func (c *encoder) encode(e *Event, mask uint64) {
	c.shape = binary.AppendUvarint(append(c.shape[:0], byte(e.Call)), mask)
	c.tail = c.tail[:0]
	if mask&hasSite != 0 {
		c.shape = appendInt(c.shape, e.Site)
	}
	if mask&hasSend != 0 {
		c.buffer(&e.Send)
	}
	if mask&hasRecv != 0 {
		c.buffer(&e.Recv)
	}
	if mask&hasRequest != 0 {
		c.shape = appendInt(c.shape, e.Request)
	}
	if mask&hasRequests != 0 {
		c.shape = appendInts(c.shape, e.Requests)
	} else if mask&editsRequests != 0 {
		c.shape = appendInt(c.shape, len(e.Requests))
	}
	if mask&hasResults != 0 {
		c.shape = appendInt(c.shape, len(e.Results))
		for i := range e.Results {
			c.result(&e.Results[i])
		}
	}
	if mask&hasComm != 0 {
		c.shape = appendInt(c.shape, e.Comm)
	}
	if mask&hasMisses != 0 {
		c.tail = appendInt(c.tail, e.Misses)
	}
	if mask&hasRoot != 0 {
		c.shape = appendInt(c.shape, e.Root)
	}
	if mask&hasOp != 0 {
		c.shape = append(c.shape, byte(e.Op))
	}
	if mask&hasRare != 0 {
		c.rare(e)
	}
	if mask&hasAccess != 0 {
		c.access(e.Access)
	}
	if mask&hasNeighbors != 0 {
		c.neighbors(e.Neighbors)
	}
	if mask&hasExtra != 0 {
		c.extra(cmp.Or(e.Extra, &Extra{}))
	}
	if mask&hasCaller != 0 {
		c.shape = appendInt(c.shape, e.Caller)
	}
	if mask&hasMemory != 0 {
		c.memory(e.Memory)
	}
}

func (c *encoder) buffer(b *Buffer) {
	s := append(c.shape, b.flags())
	s = appendInt(appendInt(appendInt(appendInt(s, b.Peer), b.Tag), b.Type), b.Count)
	if b.Place == At {
		s = binary.LittleEndian.AppendUint64(s, uint64(b.Addr))
	}
	if b.hasLists() {
		s = appendInts(appendInts(appendInts(s, b.Counts), b.Displs), b.Types)
	}
	c.shape = s
}

func (c *encoder) result(r *Result) {
	s := appendInt(append(c.shape, r.flags(), byte(r.Error)), r.Index)
	if r.HasStatus {
		s = appendInt(appendInt(appendInt(s, r.Source), r.Tag), r.Bytes)
	}
	c.shape = s
}

func (c *encoder) rare(e *Event) {
	s := append(c.shape, byte(e.Error))
	s = appendInt(appendInt(appendInt(appendInt(appendInt(s, e.Thread), e.NewComm), e.Type), e.Message), e.Value)
	s = append(appendInt(s, len(e.Name)), e.Name...)
	s = appendInt(appendInts(s, e.Stack), len(e.Started))
	for i := range e.Started {
		s = append(s, byte(e.Started[i].flags()))
		c.tail = appendPayload(c.tail, &e.Started[i])
	}
	c.shape = s
}
