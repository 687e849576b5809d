package sim

import (
	"math/bits"

	"github.com/rndv-project/rndv/ref/internal/operator"
)

// A part is some of a collective's packed bytes. Where only lengths move, it has no pieces.
type part struct {
	size   int64
	pieces [][]byte
	// What is received into it is combined with what it holds, if it has an operator, and goes into also too.
	operator *operator.Operator
	also     *part
}

func (p *part) read() []byte {
	data := make([]byte, 0, p.size)
	for _, piece := range p.pieces {
		data = append(data, piece...)
	}
	return data
}

func (p *part) write(data []byte) {
	if p.also != nil {
		p.also.write(data)
	}
	for _, piece := range p.pieces {
		n := min(len(piece), len(data))
		if p.operator != nil {
			p.operator.Apply(piece, data[:n])
		} else {
			copy(piece, data[:n])
		}
		data = data[n:]
	}
}

// set copies another part, of which the rank has the bytes already.
func (p part) set(from part) {
	if p.pieces != nil {
		p.write(from.read())
	}
}

// blocks is a buffer with a block for each peer, or a vector that is cut into chunks.
type blocks struct {
	n      int
	each   int64
	sizeOf func(i int) int64 // if they differ
	bytes  [][]byte          // nil where only lengths move
}

func (b *blocks) at(i int) part { return b.run(i, 1) }
func (b *blocks) all() part     { return b.run(0, b.n) }

// run returns count blocks from the first on, round the end.
func (b *blocks) run(first, count int) (p part) {
	if b.sizeOf == nil {
		p.size = saturatingProduct(b.each, count)
	}
	for i := 0; i < count && (b.sizeOf != nil || b.bytes != nil); i++ {
		at := (first + i + b.n) % b.n
		if b.sizeOf != nil {
			p.size = min(p.size+b.sizeOf(at), maxMessage)
		}
		if b.bytes != nil {
			p.pieces = append(p.pieces, b.bytes[at])
		}
	}
	return p
}

// withBit returns the equal blocks whose number has a bit set.
func (b *blocks) withBit(bit int) (p part) {
	for first := bit; first < b.n; first += 2 * bit {
		run := b.run(first, min(bit, b.n-first))
		p.size, p.pieces = min(p.size+run.size, maxMessage), append(p.pieces, run.pieces...)
	}
	return p
}

// lay puts the blocks over memory, one after another.
func (b *blocks) lay(memory []byte) {
	sizes := blocks{n: b.n, each: b.each, sizeOf: b.sizeOf}
	b.bytes = make([][]byte, b.n)
	for i := range b.bytes {
		size := sizes.at(i).size
		b.bytes[i], memory = memory[:size], memory[size:]
	}
}

// chunks cuts a part of one piece into n, between its elements.
func (p part) chunks(n int, element int64) *blocks {
	count := p.size / element
	b := &blocks{n: n, sizeOf: func(i int) int64 {
		return element * (count/int64(n) + int64(bit(int64(i) < count%int64(n))))
	}}
	if p.pieces != nil {
		b.lay(p.pieces[0])
	}
	return b
}

func saturatingProduct(size int64, n int) int64 {
	if high, low := bits.Mul64(uint64(size), uint64(n)); high == 0 && low <= maxMessage {
		return int64(low)
	}
	return maxMessage
}
