package operand

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// Value is an item.
type Value struct{ first, second number }

func (v Value) isTrue() bool { return v.first.integer != 0 }

func (v Value) complex() complex128 { return complex(v.first.real, v.second.real) }

func complexValue(z complex128) Value { return Value{number{real: real(z)}, number{real: imag(z)}} }

// Operation is an operator on a type.
type Operation struct {
	*Type
	Op string
	// Inexact chooses operands whose results are rounded.
	Inexact bool
}

// Apply returns a combined with b.
func (o Operation) Apply(a, b Value) Value {
	order := o.first.compare(a.first, b.first)
	switch o.Op {
	case "min", "minloc":
		order = -order
		fallthrough
	case "max", "maxloc":
		if cmp.Or(order, o.second.compare(b.second, a.second)) < 0 { // of equal values the lower index wins
			return b
		}
		return a
	case "replace":
		return b
	case "no_op":
		return a
	}
	switch {
	case o.first.real && o.Op == "sum":
		return complexValue(a.complex() + b.complex())
	case o.first.real:
		return complexValue(a.complex() * b.complex())
	}
	return Value{first: o.first.whole(combineIntegers(o.Op, a.first.integer, b.first.integer))}
}

func combineIntegers(op string, a, b int64) int64 {
	switch op {
	case "sum":
		return a + b
	case "prod":
		return a * b
	case "band":
		return a & b
	case "bor":
		return a | b
	case "bxor":
		return a ^ b
	}
	if p, q := a != 0, b != 0; op == "land" && p && q || op == "lor" && (p || q) || op == "lxor" && p != q {
		return 1
	}
	return 0
}

// MaxTerms is how many operands from Draw a sum or a product may have, besides neutral ones.
// With so few, no integer overflows and no real number is rounded, in any order.
const MaxTerms = 6

// Draw returns an operand. The operators that only choose or mask get the extremes of the type.
func (o Operation) Draw(r *rand.Rand, neutral bool) Value {
	among := func(choices ...int64) number { return o.first.whole(choices[r.IntN(len(choices))]) }
	bits := 8 * o.first.size
	switch {
	case neutral && o.Op == "sum":
		return Value{}
	case neutral && o.Op == "prod":
		return Value{first: o.first.whole(1)}
	case o.Group == Pair:
		return Value{among(-70, -2, -2, 0, 3, 3, 300), o.second.whole(r.Int64N(200) - 50)}
	case o.Group == Logical:
		return Value{first: among(0, 1)}
	case o.Group == Complex:
		return complexValue(complex(o.drawReal(r), o.drawReal(r)))
	case o.first.real:
		return complexValue(complex(o.drawReal(r), 0))
	case o.isLogical():
		return Value{first: among(0, 0, 0, 1, 2, 4, -1, 1<<(bits-1))}
	case o.Op == "sum" && o.first.unsigned:
		return Value{first: among(r.Int64N(1 << (bits - 3)))}
	case o.Op == "sum":
		return Value{first: among(r.Int64N(1<<(bits-3)) - 1<<(bits-4))}
	case o.Op == "prod":
		factor := 1 + r.Int64N(map[int64]int64{8: 2, 16: 5, 32: 30, 64: 1000}[bits])
		if o.first.unsigned {
			return Value{first: among(factor)}
		}
		return Value{first: among(factor, -factor)}
	}
	return Value{first: among(int64(r.Uint64()), int64(r.Uint64()), r.Int64N(7)-3, 1<<(bits-1)-r.Int64N(2))}
}

func (o Operation) drawReal(r *rand.Rand) float64 {
	digits := map[bool]int{true: 24, false: 53}[o.first.size == 4]
	switch {
	case o.Inexact:
		return math.Ldexp(float64(r.Int64N(1<<digits)-1<<(digits-1)), 1-digits)
	case o.Op == "prod":
		return float64(r.IntN(9)-4) / 2
	}
	return float64(r.Int64N(1<<(digits-3))-1<<(digits-4)) / 4
}

func (o Operation) isLogical() bool { return o.Op == "land" || o.Op == "lor" || o.Op == "lxor" }

// tolerance bounds the error of MaxTerms operands within 1 of zero, in any order, twice over: this model rounds too.
func (o Operation) tolerance() float64 {
	switch {
	case !o.Inexact:
		return 0
	case o.first.size == 4:
		return 0x1p-15
	}
	return 0x1p-44
}

// Accepts reports whether a result is right. The standard does not say which integer stands for true.
func (o Operation) Accepts(got, want Value) bool {
	near := func(a, b number) bool { return a.integer == b.integer && math.Abs(a.real-b.real) <= o.tolerance() }
	if o.isLogical() {
		return got.isTrue() == want.isTrue()
	}
	return near(got.first, want.first) && near(got.second, want.second)
}

// Condition is Accepts in C, of the item at an address.
func (o Operation) Condition(address string, want Value) string {
	var parts []string
	test := func(s scalar, at string, n number) {
		item := fmt.Sprintf("*(%s *)(%s)", s.c, at)
		switch {
		case o.isLogical():
			parts = append(parts, item+map[bool]string{true: " != 0", false: " == 0"}[want.isTrue()])
		case o.Inexact:
			parts = append(parts, fmt.Sprintf("%s >= %v && %[1]s <= %[3]v", item, n.real-o.tolerance(), n.real+o.tolerance()))
		default:
			parts = append(parts, item+" == "+s.text(n))
		}
	}
	test(o.first, address, want.first)
	if o.second.size > 0 {
		test(o.second, fmt.Sprint(address, " + ", o.secondAt()), want.second)
	}
	return strings.Join(parts, " && ")
}
