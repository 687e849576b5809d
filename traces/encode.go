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
	if zigzag := uint64(int64(v)<<1 ^ int64(v)>>63); zigzag < 0x80 {
		return append(b, byte(zigzag))
	}
	return binary.AppendVarint(b, int64(v))
}

func appendInts[T ~int32 | ~int64 | ~uint64](b []byte, list []T) []byte {
	b = appendInt(b, len(list))
	for _, v := range list {
		b = appendInt(b, v)
	}
	return b
}

func (b *Buffer) hasLists() bool { return len(b.Counts)+len(b.Displs)+len(b.Types) > 0 }

func (b *Buffer) isZero() bool {
	return b.Count|int64(b.Peer)|int64(b.Tag)|int64(b.Type)|int64(b.Place) == 0 &&
		!b.Uncommitted && !b.hasLists() && b.Payload.isEmpty()
}

func (p *Payload) isEmpty() bool { return !p.HasDigest && len(p.Data) == 0 }

func (p *Payload) flags() uint64 {
	return bit(p.HasDigest, flagDigest) | bit(len(p.Data) > 0, flagData)
}

func (e *Event) mask() uint64 {
	rare := e.Error != 0 || e.Thread != 0 || e.NewComm != 0 || e.Type != 0 || e.Message != 0 || e.Value != 0 ||
		len(e.Name)+len(e.Started)+len(e.Stack) > 0
	return bit(e.Start != 0 || e.Duration != 0, hasTimes) | bit(e.Site != 0, hasSite) |
		bit(!e.Send.isZero(), hasSend) | bit(!e.Recv.isZero(), hasRecv) |
		bit(e.Request != 0, hasRequest) | bit(len(e.Requests) > 0, hasRequests) | bit(len(e.Results) > 0, hasResults) |
		bit(e.Comm != 0, hasComm) | bit(e.Misses > 0, hasMisses) | bit(e.Root != 0, hasRoot) | bit(e.Op != 0, hasOp) |
		bit(rare, hasRare) | bit(e.Pending, isPending) | bit(e.Guessed, isGuessed) | bit(e.Overtaking, isOvertaking) |
		bit(e.Access != nil, hasAccess) | bit(e.Neighbors != nil, hasNeighbors) |
		bit(e.Call.hasExtra() && e.Extra != nil || e.Call.needsExtra(), hasExtra) |
		bit(e.Caller != 0, hasCaller) | bit(e.Memory != nil, hasMemory)
}

// encoder holds the two parts of the event that it encoded last.
type encoder struct{ shape, tail []byte }

// encode takes the end of the chunk's previous event, from which e's start is counted, and returns e's end.
func (c *encoder) encode(e *Event, clock Time) Time {
	mask := e.mask()
	c.shape = binary.AppendUvarint(append(c.shape[:0], byte(e.Call)), mask)
	c.tail = c.tail[:0]
	if mask&hasTimes != 0 {
		c.tail = appendInt(appendInt(c.tail, e.Start-clock), e.Duration)
		clock = e.Start + e.Duration
	}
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
	return clock
}

func (c *encoder) buffer(b *Buffer) {
	flags := b.Payload.flags() | bit(b.hasLists(), flagLists) | bit(b.Uncommitted,
		flagUncommitted) | uint64(b.Place)<<placeShift
	s := append(c.shape, byte(flags))
	s = appendInt(appendInt(appendInt(appendInt(s, b.Peer), b.Tag), b.Type), b.Count)
	if b.Place == At {
		s = binary.LittleEndian.AppendUint64(s, uint64(b.Addr))
	}
	if b.hasLists() {
		s = appendInts(appendInts(appendInts(s, b.Counts), b.Displs), b.Types)
	}
	c.shape = s
	if !b.Payload.isEmpty() {
		c.payload(&b.Payload)
	}
}

func (c *encoder) result(r *Result) {
	flags := r.Payload.flags() | bit(r.HasStatus, flagStatus) | bit(r.Cancelled, flagCancelled) |
		bit(r.Modified, flagModified) | bit(r.Ignored, flagIgnored)
	s := appendInt(append(c.shape, byte(flags), byte(r.Error)), r.Index)
	if r.HasStatus {
		s = appendInt(appendInt(appendInt(s, r.Source), r.Tag), r.Bytes)
	}
	c.shape = s
	if !r.Payload.isEmpty() {
		c.payload(&r.Payload)
	}
}

func (c *encoder) payload(p *Payload) {
	if p.HasDigest {
		c.tail = binary.LittleEndian.AppendUint32(c.tail, p.Digest)
	}
	if len(p.Data) > 0 {
		c.tail = append(appendInt(c.tail, len(p.Data)), p.Data...)
	}
}

func (c *encoder) rare(e *Event) {
	s := append(c.shape, byte(e.Error))
	s = appendInt(appendInt(appendInt(appendInt(appendInt(s, e.Thread), e.NewComm), e.Type), e.Message), e.Value)
	s = append(appendInt(s, len(e.Name)), e.Name...)
	s = appendInt(appendInts(s, e.Stack), len(e.Started))
	for i := range e.Started {
		s = append(s, byte(e.Started[i].flags()))
		c.payload(&e.Started[i])
	}
	c.shape = s
}
