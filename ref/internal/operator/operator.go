// Package operator is the arithmetic of reductions (6.9.2) and accumulates, on packed little-endian elements.
// Every processor gives the same bits: products are rounded before they are added, and there is one NaN.
package operator

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// An Operator is an operation on one type of element.
type Operator struct {
	op    traces.Op
	value number
	index number // of the pairs of MPI_MAXLOC and MPI_MINLOC
}

// For returns the operator for a datatype's elements. Where the model cannot compute it, as for the program's
// own operators and for long doubles, a sum of bytes stands in: it too shows a byte that is lost or counted twice.
func For(op traces.Op, t *datatype.Type) Operator {
	standIn := Operator{op: traces.OpSum, value: number{unsigned, 1}}
	if op == traces.OpReplace || op == traces.OpNoOp {
		standIn.op = op
	}
	if t == nil || t.Size() == 0 {
		return standIn
	}
	o := Operator{op: op, value: numberAt(t, 0)}
	_, fits := t.Basic()
	if op == traces.OpMaxloc || op == traces.OpMinloc {
		o.index = numberAt(t, o.value.size)
		fits = o.index.isOrdered() && t.Size()%o.Size() == 0
	}
	if !fits || !o.value.allows(op) {
		return standIn
	}
	return o
}

func numberAt(t *datatype.Type, position int64) number {
	name, size, _ := t.ElementAt(position)
	has := func(part string) bool { return strings.Contains(name, part) }
	switch {
	case has("complex") && (size == 8 || size == 16):
		return number{complexNumber, size}
	case has("complex"), name == "opaque", size > 8, size&(size-1) != 0, name == "real2":
		return number{unknown, size}
	case has("float"), has("double"), has("real"):
		return number{realNumber, size}
	case has("unsigned"), has("uint"), name == "byte":
		return number{unsigned, size}
	}
	return number{signed, size}
}

// Size returns the bytes of one element.
func (o Operator) Size() int64 { return o.value.size + o.index.size }

// IsWord reports whether an element is a 64-bit integer, which is all that an adapter's atomics take.
func (o Operator) IsWord() bool { return o.value.isInteger() && o.Size() == 8 && o.index.size == 0 }

// Apply combines each whole element of operand into the one at its place in result.
func (o Operator) Apply(result, operand []byte) {
	size := int(o.Size())
	for at := 0; at+size <= min(len(result), len(operand)); at += size {
		o.combine(result[at:at+size], operand[at:at+size])
	}
}

func (o Operator) combine(a, b []byte) {
	switch n, split := o.value, o.value.size; {
	case o.op == traces.OpNoOp:
	case o.op == traces.OpReplace:
		copy(a, b)
	case o.op == traces.OpMax, o.op == traces.OpMin, o.index.size > 0:
		order := n.compare(b[:split], a[:split])
		if o.op == traces.OpMin || o.op == traces.OpMinloc {
			order = -order
		}
		if o.index.size > 0 { // of equal values the lower index wins (6.9.4)
			order = cmp.Or(order, o.index.compare(a[split:], b[split:]))
		}
		if order > 0 {
			copy(a, b)
		}
	case n.isInteger():
		setWord(a, combineWords(o.op, word(a), word(b)))
	case n.class == realNumber && o.op == traces.OpSum:
		setReal(a, realOf(a)+realOf(b))
	case n.class == realNumber:
		setReal(a, product(a, b))
	default:
		combineComplex(o.op, a[:split/2], a[split/2:], b[:split/2], b[split/2:])
	}
}

func combineWords(op traces.Op, a, b uint64) uint64 {
	switch op {
	case traces.OpSum:
		return a + b
	case traces.OpProd:
		return a * b
	case traces.OpLand:
		return min(a, b, 1)
	case traces.OpLor:
		return min(a|b, 1)
	case traces.OpLxor:
		return min(a, 1) ^ min(b, 1)
	case traces.OpBand:
		return a & b
	case traces.OpBor:
		return a | b
	}
	return a ^ b
}

// combineComplex combines c + di into a + bi.
func combineComplex(op traces.Op, a, b, c, d []byte) {
	re, im := realOf(a)+realOf(c), realOf(b)+realOf(d)
	if op == traces.OpProd {
		re, im = product(a, c)-product(b, d), product(a, d)+product(b, c)
	}
	setReal(a, re)
	setReal(b, im)
}

// MakeExact turns arbitrary bytes into one of many operands whose reduction is the same in any order.
// Only the first few of those may be large, or a product would overflow.
func (o Operator) MakeExact(operand []byte, large bool) {
	if o.index.size == 0 && o.value.isInteger() && (o.op < traces.OpLand || o.op > traces.OpLxor) {
		return
	}
	values := []int64{-3, -2, -1, 0, 0, 1, 2, 5}
	switch {
	case o.op == traces.OpProd && large:
		values = []int64{-2, -1, 1, 2}
	case o.op == traces.OpProd:
		values = []int64{-1, 1}
	case o.op >= traces.OpLand && o.op <= traces.OpLxor:
		values = []int64{0, 1}
	}
	for size := int(o.Size()); len(operand) >= size; operand = operand[size:] {
		choice := int(operand[0])
		o.value.set(operand[:o.value.size], values[choice%len(values)], choice&16 != 0)
		if o.index.size > 0 {
			o.index.set(operand[o.value.size:size], int64(choice/32), false)
		}
	}
}

// Same reports whether two results are equal. The sign of a zero in a complex product depends on the order.
func (o Operator) Same(a, b []byte) bool {
	if o.value.class != complexNumber || len(a) != len(b) {
		return bytes.Equal(a, b)
	}
	for half := int(o.value.size / 2); len(a) >= half; a, b = a[half:], b[half:] {
		if realOf(a[:half]) != realOf(b[:half]) {
			return false
		}
	}
	return true
}
