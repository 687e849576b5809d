// Package operand has the predefined types that reductions take, and a naive model of
// the predefined operators (6.9.2, 6.9.4). It shares no code with the simulator's arithmetic.
package operand

import (
	"slices"
	"strings"
)

// Group is one of the groups of basic types in 6.9.2, or the pairs of 6.9.4.
type Group int

// The groups. C's integers are two, since their faults differ.
const (
	SignedC Group = iota
	UnsignedC
	FortranInteger
	MultiLanguage
	Byte
	Logical
	FloatingPoint
	Complex
	Pair
)

// Type is a predefined datatype.
type Type struct {
	Name   string
	Group  Group
	Extent int64
	// An item is one scalar, or two: the parts of a complex number, or a value and its index.
	first, second scalar
}

// Types lists them, each group from its plainest.
var Types = slices.Concat(
	group(SignedC, "int=int32_t long=int64_t short=int16_t signed_char=int8_t long_long=int64_t "+
		"int8_t=int8_t int16_t=int16_t int32_t=int32_t int64_t=int64_t"),
	group(UnsignedC, "unsigned=uint32_t unsigned_long=uint64_t unsigned_short=uint16_t unsigned_char=uint8_t "+
		"unsigned_long_long=uint64_t uint8_t=uint8_t uint16_t=uint16_t uint32_t=uint32_t uint64_t=uint64_t"),
	group(FortranInteger, "integer=int32_t integer1=int8_t integer2=int16_t integer4=int32_t integer8=int64_t"),
	group(MultiLanguage, "aint=int64_t offset=int64_t count=int64_t"),
	group(Byte, "byte=uint8_t"),
	group(Logical, "c_bool=uint8_t cxx_bool=uint8_t logical=int32_t"),
	group(FloatingPoint, "double=double float=float long_double=long_double real=float double_precision=double real4=float real8=double"),
	group(Complex, "c_double_complex=double c_float_complex=float c_long_double_complex=long_double cxx_float_complex=float "+
		"cxx_double_complex=double cxx_long_double_complex=long_double complex=float double_complex=double complex8=float complex16=double"),
	group(Pair, "2int=int32_t double_int=double float_int=float long_int=int64_t short_int=int16_t long_double_int=long_double "+
		"2integer=int32_t 2real=float 2double_precision=double"),
)

func group(g Group, list string) (types []*Type) {
	for word := range strings.FieldsSeq(list) {
		name, first, _ := strings.Cut(word, "=")
		t := &Type{Name: name, Group: g, first: scalars[first]}
		switch {
		case g == Complex, g == Pair && name[0] == '2':
			t.second = t.first
		case g == Pair:
			t.second = scalars["int32_t"]
		}
		t.Extent = t.first.size
		if t.second.size > 0 {
			t.Extent = 2 * t.secondAt()
		}
		types = append(types, t)
	}
	return types
}

func (t *Type) secondAt() int64 { return max(t.first.size, t.second.size) }

// Size returns the bytes of an item without its padding.
func (t *Type) Size() int64 { return t.first.size + t.second.size }

// HasGap reports whether an item has padding.
func (t *Type) HasGap() bool { return t.Size() < t.Extent }

// Named returns one of Types, or nil.
func Named(name string) *Type {
	if i := slices.IndexFunc(Types, func(t *Type) bool { return t.Name == name }); i >= 0 {
		return Types[i]
	}
	return nil
}

// Names lists the names of Types.
func Names() (names []string) {
	for _, t := range Types {
		names = append(names, t.Name)
	}
	return names
}

// Allows reports whether an operator is defined on the type. It also knows "compare_and_swap" (12.3.4.4).
func (t *Type) Allows(op string) bool {
	among := func(groups ...Group) bool { return slices.Contains(groups, t.Group) }
	integer := among(SignedC, UnsignedC, FortranInteger, MultiLanguage)
	switch op {
	case "max", "min":
		return integer || among(FloatingPoint)
	case "sum", "prod":
		return integer || among(FloatingPoint, Complex)
	case "land", "lor", "lxor":
		return among(SignedC, UnsignedC, Logical)
	case "band", "bor", "bxor":
		return integer || among(Byte)
	case "maxloc", "minloc":
		return among(Pair)
	case "compare_and_swap":
		return integer || among(Logical, Byte)
	}
	return op == "replace" || op == "no_op"
}

// Rounds reports whether the result of an operator may depend on the order of its operands.
func (t *Type) Rounds(op string) bool {
	return (t.Group == FloatingPoint || t.Group == Complex) && (op == "sum" || op == "prod")
}

// Put writes an item as it lies in memory.
func (t *Type) Put(item []byte, v Value) {
	t.first.put(item, v.first)
	t.second.put(item[t.secondAt():], v.second)
}

// Get reads an item.
func (t *Type) Get(item []byte) Value {
	return Value{t.first.get(item), t.second.get(item[t.secondAt():])}
}

// Encode returns values as an array in memory.
func (t *Type) Encode(values []Value) []byte {
	memory := make([]byte, int64(len(values))*t.Extent)
	for i, v := range values {
		t.Put(memory[int64(i)*t.Extent:], v)
	}
	return memory
}

// C returns a C type with the layout of an item.
func (t *Type) C() string {
	if t.second.size == 0 {
		return t.first.c
	}
	return "struct { " + t.first.c + " a; " + t.second.c + " b; }"
}

// Text writes a value as C initializes an item.
func (t *Type) Text(v Value) string {
	if t.second.size == 0 {
		return t.first.text(v.first)
	}
	return "{" + t.first.text(v.first) + ", " + t.second.text(v.second) + "}"
}
