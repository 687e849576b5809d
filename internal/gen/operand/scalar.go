package operand

import (
	"cmp"
	"encoding/binary"
	"math"
	"runtime"
	"strconv"
)

// scalar is an integer or a real number of C, on a little-endian machine.
type scalar struct {
	c              string
	size           int64
	real, unsigned bool
}

var scalars = map[string]scalar{
	"int8_t": {c: "int8_t", size: 1}, "uint8_t": {c: "uint8_t", size: 1, unsigned: true},
	"int16_t": {c: "int16_t", size: 2}, "uint16_t": {c: "uint16_t", size: 2, unsigned: true},
	"int32_t": {c: "int32_t", size: 4}, "uint32_t": {c: "uint32_t", size: 4, unsigned: true},
	"int64_t": {c: "int64_t", size: 8}, "uint64_t": {c: "uint64_t", size: 8, unsigned: true},
	"float": {c: "float", size: 4, real: true}, "double": {c: "double", size: 8, real: true},
	"long_double": {c: "long double", size: 16, real: true},
}

// number is the value of a scalar, in one of its fields.
type number struct {
	integer int64
	real    float64
}

var order = binary.LittleEndian

func (s scalar) put(memory []byte, n number) {
	word := uint64(n.integer)
	switch {
	case s.size == 16:
		putLongDouble(memory, n.real)
		return
	case s.real && s.size == 4:
		word = uint64(math.Float32bits(float32(n.real)))
	case s.real:
		word = math.Float64bits(n.real)
	}
	copy(memory, order.AppendUint64(nil, word)[:s.size])
}

func (s scalar) get(memory []byte) number {
	switch {
	case s.size == 0:
		return number{}
	case s.size == 16:
		return number{real: getLongDouble(memory)}
	case s.real && s.size == 4:
		return number{real: float64(math.Float32frombits(order.Uint32(memory)))}
	case s.real:
		return number{real: math.Float64frombits(order.Uint64(memory))}
	}
	var word [8]byte
	copy(word[:], memory[:s.size])
	return s.whole(int64(order.Uint64(word[:])))
}

// whole returns what a scalar holds of an integer.
func (s scalar) whole(n int64) number {
	switch unused := 64 - 8*s.size; {
	case s.real:
		return number{real: float64(n)}
	case s.unsigned:
		return number{integer: int64(uint64(n) << unused >> unused)}
	default:
		return number{integer: n << unused >> unused}
	}
}

func (s scalar) compare(a, b number) int {
	if s.unsigned {
		return cmp.Compare(uint64(a.integer), uint64(b.integer))
	}
	return cmp.Or(cmp.Compare(a.integer, b.integer), cmp.Compare(a.real, b.real))
}

func (s scalar) text(n number) string {
	switch {
	case s.real:
		return strconv.FormatFloat(n.real, 'g', -1, 64)
	case s.unsigned && n.integer < 0:
		return strconv.FormatUint(uint64(n.integer), 10) + "u"
	case n.integer == math.MinInt64:
		return "INT64_MIN"
	}
	return strconv.FormatInt(n.integer, 10)
}

// A long double is the x87's 80 bits on x86-64, and IEEE's 128 on the other
// machines that are tested. Operands have no more digits than a double.
const (
	isX87 = runtime.GOARCH == "amd64"
	bias  = 16383
)

// LongDoubleDigits is the LDBL_MANT_DIG that this package assumes.
func LongDoubleDigits() int { return map[bool]int{true: 64, false: 113}[isX87] }

func putLongDouble(memory []byte, x float64) {
	clear(memory[:16])
	if x == 0 {
		return
	}
	fraction, exponent := math.Frexp(math.Abs(x))
	digits, head := uint64(math.Ldexp(fraction, 64)), uint16(exponent-1+bias)|uint16(math.Float64bits(x)>>63)<<15
	if isX87 {
		order.PutUint64(memory, digits)
		order.PutUint16(memory[8:], head)
		return
	}
	order.PutUint64(memory[6:], digits<<1)
	order.PutUint16(memory[14:], head)
}

func getLongDouble(memory []byte) float64 {
	digits, head := order.Uint64(memory), order.Uint16(memory[8:])
	if !isX87 {
		digits, head = order.Uint64(memory[6:])>>1|1<<63, order.Uint16(memory[14:])
	}
	return math.Ldexp(float64(digits), int(head&0x7fff)-bias-63) * float64(1-2*int(head>>15))
}
