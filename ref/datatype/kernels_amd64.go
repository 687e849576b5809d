//go:build !purego

package datatype

import "unsafe"

const (
	shortBlock = 64 // the longest that is copied without a loop
	cacheLine  = 64
	partsAhead = 16   // how far to prefetch in a list
	bytesAhead = 2048 // how far to prefetch in a stream
)

var hasAVX = detectAVX()

func detectAVX() bool

func (d direction) strided(memory, packed unsafe.Pointer, memoryStride, packedStride, count, size int64) {
	to, from, toStride, fromStride := d.orient(memory, packed, memoryStride, packedStride)
	switch {
	case size <= shortBlock:
		// What is prefetched past the last block is wasted, so a short loop looks less far ahead.
		ahead := uintptr(memory) + uintptr(min(count/4, 32)*memoryStride)
		spread := d == unpacking && abs(memoryStride) >= cacheLine // each store is to a line of its own
		stridedShort(to, from, toStride, fromStride, count, size, ahead, memoryStride, spread)
	case size <= longRun && hasAVX:
		stridedLong(to, from, toStride, fromStride, count, size, min(count/4, bytesAhead/size+1))
	default:
		d.portableStrided(memory, packed, memoryStride, packedStride, count, size)
	}
}

func (d direction) indexed(memory, packed unsafe.Pointer, offsets []int32, size int64) {
	switch {
	case size > shortBlock:
		d.portableIndexed(memory, packed, offsets, size)
	case d == packing:
		gather(memory, packed, offsets, size)
	default:
		scatter(memory, packed, offsets, size)
	}
}

func (d direction) ragged(memory, packed unsafe.Pointer, parts []part) {
	to, from, toField, fromField := d.orient(memory, packed, int64(unsafe.Offsetof(part{}.offset)), int64(unsafe.Offsetof(part{}.packed)))
	raggedRuns(to, from, toField, fromField, parts)
}

// None of these takes a count of zero.

//go:noescape
func stridedShort(to, from unsafe.Pointer, toStride, fromStride, count, size int64, ahead uintptr, aheadStride int64, spread bool)

//go:noescape
func stridedLong(to, from unsafe.Pointer, toStride, fromStride, count, size, blocksAhead int64)

//go:noescape
func gather(memory, packed unsafe.Pointer, offsets []int32, size int64)

//go:noescape
func scatter(memory, packed unsafe.Pointer, offsets []int32, size int64)

// raggedRuns finds each part's offset on either side in the field at that position in it.
//
//go:noescape
func raggedRuns(to, from unsafe.Pointer, toField, fromField int64, parts []part)

//go:noescape
func transposeStrip(to, from unsafe.Pointer, toStride, fromStride, rows, size int64)
