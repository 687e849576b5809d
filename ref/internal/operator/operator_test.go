package operator_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/operator"
	"github.com/rndv-project/rndv/traces"
)

func TestOperatorsFollowTheStandard(t *testing.T) {
	type located struct {
		Value float64
		Index int32
	}
	for _, c := range []struct {
		op         traces.Op
		datatype   string
		a, b, want any
	}{
		{traces.OpSum, "int", []int32{-5, 1 << 30}, []int32{3, 1}, []int32{-2, 1<<30 + 1}},
		{traces.OpProd, "short", int16(-7), int16(6), int16(-42)},
		{traces.OpMax, "signed_char", int8(-1), int8(1), int8(1)},
		{traces.OpMax, "unsigned_char", uint8(255), uint8(1), uint8(255)},
		{traces.OpMin, "float", float32(-0.5), float32(-2), float32(-2)},
		{traces.OpSum, "double_precision", 0.25, 1.5, 1.75},
		{traces.OpProd, "complex", complex64(1 + 2i), complex64(3 - 1i), complex64(5 + 5i)},
		{traces.OpSum, "c_double_complex", 1 + 2i, 3 - 1i, 4 + 1i},
		{traces.OpLand, "int", []int32{2, 2}, []int32{4, 0}, []int32{1, 0}},
		{traces.OpLor, "int", []int32{0, 0}, []int32{4, 0}, []int32{1, 0}},
		{traces.OpLxor, "long", []int64{2, 2}, []int64{4, 0}, []int64{0, 1}},
		{traces.OpBand, "byte", uint8(6), uint8(3), uint8(2)},
		{traces.OpBor, "byte", uint8(6), uint8(3), uint8(7)},
		{traces.OpBxor, "byte", uint8(6), uint8(3), uint8(5)},
		{traces.OpMaxloc, "double_int", []located{{1, 7}, {2, 7}, {3, 2}}, []located{{2, 9}, {2, 3}, {3, 4}}, []located{{2, 9}, {2, 3}, {3, 2}}},
		{traces.OpMinloc, "2int", []int32{1, 7, 2, 7}, []int32{2, 0, 2, 3}, []int32{1, 7, 2, 3}},
		{traces.OpReplace, "double_int", located{1, 2}, located{3, 4}, located{3, 4}},
		{traces.OpNoOp, "int", int32(1), int32(2), int32(1)},
	} {
		packed := func(v any) []byte {
			data, _ := binary.Append(nil, binary.LittleEndian, v)
			return data
		}
		got := packed(c.a)
		if operator.For(c.op, datatype.Predefined(c.datatype)).Apply(got, packed(c.b)); len(got) == 0 || !bytes.Equal(got, packed(c.want)) {
			t.Errorf("%s of %v and %v as %s: got %x, want %v", c.op, c.a, c.b, c.datatype, got, c.want)
		}
	}
}
