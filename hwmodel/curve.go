package hwmodel

import (
	"cmp"
	"math/bits"
	"slices"
)

// A Curve is a measured time by size. It runs straight from the origin through
// its points, whose sizes rise, and past the last in proportion to the size.
type Curve []Point

// A Point is the time of one size. Both are under 2^40.
type Point struct {
	Size int64
	Time Time
}

// Duration returns the time of n bytes.
func (c Curve) Duration(n int64) Time {
	i, found := slices.BinarySearchFunc(c, n, func(p Point, n int64) int { return cmp.Compare(p.Size, n) })
	switch {
	case found:
		return c[i].Time
	case len(c) == 0 || n <= 0:
		return 0
	case i == len(c):
		return scale(c[i-1].Time, n, max(c[i-1].Size, 1))
	}
	var below Point
	if i > 0 {
		below = c[i-1]
	}
	width := c[i].Size - below.Size
	return scale(below.Time, c[i].Size-n, width) + scale(c[i].Time, n-below.Size, width)
}

// scale returns t × a / b, or a time that no run reaches.
func scale(t Time, a, b int64) Time {
	const longest = 1 << 56
	high, low := bits.Mul64(uint64(t), uint64(a))
	if high >= uint64(b) {
		return longest
	}
	quotient, _ := bits.Div64(high, low, uint64(b))
	return Time(min(quotient, longest))
}
