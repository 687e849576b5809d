package scenariogen

import (
	"encoding/binary"
	"fmt"

	"github.com/rndv-project/rndv/traces"
)

// size is mostly at a threshold or one byte to either side.
func (b *builder) size() int64 {
	if len(b.spec.Thresholds) == 0 || b.chance(0.25) {
		return pick[int64](b, 0, 1, 8, 24, 100, 1000)
	}
	threshold := pick(b, b.spec.Thresholds...)
	if b.chance(0.15) {
		return b.random.Int64N(3*threshold + 1)
	}
	return max(0, threshold+pick[int64](b, -1, 0, 1))
}

func (b *builder) datatype(expr string) traces.TypeID {
	id, ok := b.types[expr]
	if !ok {
		id = b.writer.AddType(traces.Type{Expr: expr})
		b.types[expr] = id
	}
	return id
}

// buffer lays out exactly size chars, contiguous or not. No byte is named twice.
func (b *builder) buffer(size int64) traces.Buffer {
	if size < 4 || b.chance(0.6) {
		return traces.Buffer{Type: b.datatype("char"), Count: size}
	}
	block := 1 + size/pick[int64](b, 2, 5, 19, 70)
	blocks, rest, stride := size/block, size%block, block+1+b.random.Int64N(9)
	if rest == 0 && b.chance(0.7) {
		return traces.Buffer{Type: b.datatype(fmt.Sprintf("resized(contiguous(%d, char), -3, %d)", block, stride)), Count: blocks}
	}
	expr := fmt.Sprintf("struct([1, %d], [0, %d], [vector(%d, %d, %d, char), char])", rest, blocks*stride+5, blocks, block, pick(b, stride, -stride))
	return traces.Buffer{Type: b.datatype(expr), Count: 1}
}

// A message is a send's arguments, and the bytes that it carries.
type message struct {
	comm     traces.CommID
	from, to traces.CommRank
	tag      int32
	data     []byte
}

func (b *builder) newMessage(comm traces.CommID, from, to traces.CommRank, tag int32, size int64) message {
	data := make([]byte, 0, size+8)
	for int64(len(data)) < size {
		data = binary.LittleEndian.AppendUint64(data, b.random.Uint64())
	}
	b.scenario.Messages++
	b.scenario.Bytes += size
	return message{comm, from, to, tag, data[:size]}
}

func (m message) size() int64 { return int64(len(m.data)) }

func (b *builder) sendSide(m message) traces.Buffer {
	side := b.buffer(m.size())
	side.Peer, side.Tag, side.Payload.Data = m.to, m.tag, m.data
	return side
}

// receiveSide returns a buffer for the message, and notes what rank will get.
func (b *builder) receiveSide(rank traces.WorldRank, m message, room int64) traces.Buffer {
	side := b.buffer(room)
	side.Peer, side.Tag = m.from, m.tag
	b.expect(rank, m, room)
	return side
}

func (b *builder) expect(rank traces.WorldRank, m message, room int64) {
	d := Delivery{Source: m.from, Tag: m.tag, Truncated: m.size() > room}
	if d.Truncated {
		b.scenario.Truncates = true
	} else {
		d.Bytes, d.Digest = m.size(), traces.Digest(m.data)
	}
	b.scenario.Deliveries[rank] = append(b.scenario.Deliveries[rank], d)
}

// room is a receive's size: mostly just enough, sometimes more, now and then too little.
func (b *builder) room(m message) int64 {
	switch size := m.size(); {
	case b.chance(0.25):
		return size + 1 + b.random.Int64N(size+9)
	case size > 0 && b.chance(0.06):
		return pick(b, 0, size-1, b.random.Int64N(size))
	default:
		return size
	}
}
