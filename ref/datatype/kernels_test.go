package datatype

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

// The model's tests reach the kernels of the machine that runs them. This holds the portable twins to those.
func TestPortableKernelsAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	original := make([]byte, 32<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(original)
	type kernel func(memory, packed unsafe.Pointer)
	agree := func(name string, size int64, native, portable kernel) {
		a, b := bytes.Clone(original), bytes.Clone(original)
		native(unsafe.Pointer(&a[8<<10]), unsafe.Pointer(&a[20<<10]))
		portable(unsafe.Pointer(&b[8<<10]), unsafe.Pointer(&b[20<<10]))
		if !bytes.Equal(a, b) || bytes.Equal(a, original) && size > 4 {
			t.Fatalf("the %s kernels differ, or do nothing, on blocks of %d bytes", name, size)
		}
	}
	for size := int64(1); size <= 200; size++ {
		for _, d := range slices.Repeat([]direction{packing, unpacking}, 10) {
			count, stride := 1+r.Int64N(20), r.Int64N(600)-300
			agree("strided", size,
				func(m, p unsafe.Pointer) { d.strided(m, p, stride, size, count, size) },
				func(m, p unsafe.Pointer) { d.portableStrided(m, p, stride, size, count, size) })
			offsets, parts := make([]int32, count, count+cellsAhead), make([]part, count)
			for i := range offsets {
				offsets[i] = r.Int32N(4000)
				parts[i] = part{int64(offsets[i]), 7 + int64(i)*size, newRun(1 + r.Int64N(size))}
			}
			parts[0].node = newRun(size)
			agree("indexed", size,
				func(m, p unsafe.Pointer) { d.indexed(m, p, offsets, size) },
				func(m, p unsafe.Pointer) { d.portableIndexed(m, p, offsets, size) })
			agree("ragged", size,
				func(m, p unsafe.Pointer) { d.ragged(m, p, parts) },
				func(m, p unsafe.Pointer) { d.portableRagged(m, p, parts) })
			if isWord(size) {
				agree("transposing", size,
					func(m, p unsafe.Pointer) { transposeStrip(p, m, 400, stride, count, size) },
					func(m, p unsafe.Pointer) { portableStrip(p, m, 400, stride, count, size) })
			}
		}
	}
}
