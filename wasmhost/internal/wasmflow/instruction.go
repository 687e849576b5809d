package wasmflow

import "encoding/binary"

// The opcodes that matter here, from the Wasm specification's binary format.
const (
	opUnreachable  = 0x00
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opCall         = 0x10
	opCallIndirect = 0x11
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opGlobalSet    = 0x24
	opFirstLoad    = 0x28
	opI64Load      = 0x29
	opI64Store     = 0x37
	opLastStore    = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opI32Sub       = 0x6b
	opLastNumeric  = 0xc4
	opPrefix       = 0xfc

	lastTruncation = 7 // after opPrefix, as the next two are
	memoryCopy     = 10
	memoryFill     = 11

	noResult = 0x40
	typeI32  = 0x7f
)

type instruction struct {
	op        byte
	immediate []byte
}

func (i instruction) append(out []byte) []byte { return append(append(out, i.op), i.immediate...) }

// number returns the first immediate. That of a constant is right only if it is not negative.
func (i instruction) number() int {
	n, _ := binary.Uvarint(i.immediate)
	return int(n)
}

func (i instruction) is(op byte, number int) bool { return i.op == op && i.number() == number }

func (i instruction) opens() bool { return i.op == opBlock || i.op == opLoop || i.op == opIf }

func with(op byte, numbers ...int) instruction {
	i := instruction{op: op}
	for _, n := range numbers {
		i.immediate = binary.AppendUvarint(i.immediate, uint64(n))
	}
	return i
}

// constant takes a number that is not negative. Its encoding is signed.
func constant(n int) instruction {
	i := with(opI32Const, n)
	if last := &i.immediate[len(i.immediate)-1]; *last&0x40 != 0 {
		*last |= 0x80
		i.immediate = append(i.immediate, 0)
	}
	return i
}

// reader gives zeros past the end of its bytes, and notes that it failed.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.failed = nil, true
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := r.byte()
		n |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
}

// length reads the length of a list, which cannot have more entries than there are bytes left.
func (r *reader) length() int { return int(min(r.uint(), uint64(len(r.rest)))) }

func (r *reader) sized() []byte { return r.bytes(r.uint()) }

// instructions reads to the end. It fails on an opcode that Go is not known to emit.
func (r *reader) instructions() (code []instruction) {
	for len(r.rest) > 0 && !r.failed {
		op := r.byte()
		from := r.rest
		r.skipImmediate(op)
		code = append(code, instruction{op, from[:len(from)-len(r.rest)]})
	}
	return code
}

func (r *reader) skipImmediate(op byte) {
	const nop, elseOp, returnOp, drop, selectOp = 0x01, 0x05, 0x0f, 0x1a, 0x1b
	switch {
	case op == opBrTable:
		for range r.length() + 1 {
			r.uint()
		}
	case op == opCallIndirect, op >= opFirstLoad && op <= opLastStore:
		r.uint()
		r.uint()
	case op >= opBlock && op <= opIf, op == opBr, op == opBrIf, op == opCall, op >= opLocalGet &&
		op <= opGlobalSet, op >= opMemorySize && op <= opI64Const:
		r.uint()
	case op == opF32Const:
		r.bytes(4)
	case op == opF64Const:
		r.bytes(8)
	case op == opPrefix:
		switch sub := r.uint(); {
		case sub == memoryCopy:
			r.bytes(2)
		case sub == memoryFill:
			r.bytes(1)
		case sub > lastTruncation:
			r.failed = true
		}
	case op > opF64Const && op <= opLastNumeric, op == opUnreachable, op == nop, op == elseOp,
		op == opEnd, op == returnOp, op == drop, op == selectOp:
	default:
		r.failed = true
	}
}
