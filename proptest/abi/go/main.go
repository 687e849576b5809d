//go:build wasip1

// Command go is a datatype engine that writes each type map out in full.
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o engine.wasm .
//	replay conform --module engine.wasm
package main

import (
	"unsafe"

	"github.com/rndv-project/rndv/internal/gen/typegen"
)

// The codes of rndv.h.
var (
	constructors = []string{"contiguous", "vector", "hvector", "indexed", "hindexed", "indexed_block", "hindexed_block", "struct", "subarray", "darray", "resized", "dup"}
	basics       = []string{"byte", "char", "short", "int", "int", "float", "long", "double", "c_float_complex", "c_double_complex", "2int", "short_int", "double_int"}
)

const firstBasic = 100

type definition struct {
	spec    *typegen.Spec
	offsets []int64 // of each packed byte of one item
	extent  int64
}

var (
	types []definition
	space []byte
)

func main() {}

//go:wasmexport rndv_abi_version
func version() int32 { return 1 }

//go:wasmexport rndv_reset
func reset() { types = nil }

//go:wasmexport rndv_scratch
func scratch(size uint32) unsafe.Pointer {
	if int(size) >= len(space) {
		space = make([]byte, 2*size+64)
	}
	return unsafe.Pointer(&space[0])
}

//go:wasmexport rndv_define
func define(words unsafe.Pointer, bounds *[5]int64) int32 {
	next := func() int64 {
		word := *(*int64)(words)
		words = unsafe.Add(words, 8)
		return word
	}
	s := new(typegen.Spec)
	if code := next(); code < firstBasic {
		s.Name = constructors[code]
	} else {
		s.Name = basics[code-firstBasic]
	}
	s.Fortran = next() == 1
	for range next() {
		s.Old = append(s.Old, types[next()].spec)
	}
	for range next() {
		list := make([]int64, next())
		for i := range list {
			list[i] = next()
		}
		s.Args = append(s.Args, list)
	}
	m := s.Map()
	offsets := m.Offsets()
	lb, extent := m.Bounds()
	trueLB, trueExtent := m.TrueBounds()
	types, *bounds = append(types, definition{s, offsets, extent}), [5]int64{int64(len(offsets)), lb, extent, trueLB, trueExtent}
	return 0
}

// at returns the place of a packed byte. Buffers lie in the scratch space.
func (d *definition) at(buffer, position int64) *byte {
	size := int64(len(d.offsets))
	return &space[buffer-int64(uintptr(unsafe.Pointer(&space[0])))+position/size*d.extent+d.offsets[position%size]]
}

//go:wasmexport rndv_pack
func pack(typ int32, _, buffer, offset int64, fragment *byte, length uint32) {
	bytes := unsafe.Slice(fragment, length)
	for i := range bytes {
		bytes[i] = *types[typ].at(buffer, offset+int64(i))
	}
}

//go:wasmexport rndv_unpack
func unpack(typ int32, _, buffer, offset int64, fragment *byte, length uint32) {
	for i, b := range unsafe.Slice(fragment, length) {
		*types[typ].at(buffer, offset+int64(i)) = b
	}
}
