package operator

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/rndv-project/rndv/traces"
)

type class uint8

const (
	unknown class = iota
	signed
	unsigned
	realNumber
	complexNumber
)

// A number is a way to read so many bytes.
type number struct {
	class class
	size  int64
}

func (n number) isInteger() bool { return n.class == signed || n.class == unsigned }
func (n number) isOrdered() bool { return n.isInteger() || n.class == realNumber }

func (n number) allows(op traces.Op) bool {
	switch op {
	case traces.OpUser, traces.OpNull:
		return false
	case traces.OpSum, traces.OpProd, traces.OpReplace, traces.OpNoOp:
		return n.class != unknown
	case traces.OpMax, traces.OpMin, traces.OpMaxloc, traces.OpMinloc:
		return n.isOrdered()
	}
	return n.isInteger()
}

func (n number) compare(a, b []byte) int {
	switch spare := 64 - 8*n.size; n.class {
	case signed:
		return cmp.Compare(int64(word(a)<<spare), int64(word(b)<<spare))
	case unsigned:
		return cmp.Compare(word(a), word(b))
	}
	return cmp.Compare(realOf(a), realOf(b))
}

// set stores a small whole number, which in a complex one may be the imaginary part.
func (n number) set(b []byte, value int64, imaginary bool) {
	switch {
	case n.isInteger():
		setWord(b, uint64(value))
	case n.class == realNumber:
		setReal(b, float64(value))
	case imaginary:
		clear(b)
		setReal(b[n.size/2:], float64(value))
	default:
		clear(b)
		setReal(b[:n.size/2], float64(value))
	}
}

func word(b []byte) uint64 {
	var whole [8]byte
	copy(whole[:], b)
	return binary.LittleEndian.Uint64(whole[:])
}

func setWord(b []byte, w uint64) {
	var whole [8]byte
	binary.LittleEndian.PutUint64(whole[:], w)
	copy(b, whole[:])
}

func realOf(b []byte) float64 {
	if len(b) == 4 {
		return float64(math.Float32frombits(uint32(word(b))))
	}
	return math.Float64frombits(word(b))
}

func setReal(b []byte, x float64) {
	const floatNaN, doubleNaN = 0x7fc0_0000, 0x7ff8_0000_0000_0000
	switch isFloat := len(b) == 4; {
	case math.IsNaN(x) && isFloat:
		setWord(b, floatNaN)
	case math.IsNaN(x):
		setWord(b, doubleNaN)
	case isFloat:
		setWord(b, uint64(math.Float32bits(float32(x))))
	default:
		setWord(b, math.Float64bits(x))
	}
}

// product is rounded to its factors' size. The conversions keep a compiler from fusing it with a sum.
func product(a, b []byte) float64 {
	if len(a) == 4 {
		return float64(float32(realOf(a) * realOf(b)))
	}
	return float64(realOf(a) * realOf(b))
}
