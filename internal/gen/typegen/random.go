package typegen

import (
	"math/rand/v2"
	"slices"
)

// Options shape the types that Random makes. The zero value allows everything.
type Options struct {
	Depth   int      // of nested constructors; 4 if zero
	Basics  []string // the predefined types to build on, among those of the default
	NoEmpty bool     // leave out zero counts, lengths and shares, whose bounds the standard leaves open
}

// Every type keeps its data and bounds within Reach bytes of its origin, and has at most MaxEntries entries.
const (
	Reach      = 8 << 10
	MaxEntries = 256
)

var (
	defaultBasics = []string{
		"byte", "char", "char", "short", "short", "int", "int", "int", "float", "long", "double", "double", "double",
		"c_float_complex", "c_double_complex", "long_double", "2int", "short_int", "double_int",
	}
	constructors = []string{
		"contiguous", "vector", "vector", "hvector", "indexed", "hindexed", "indexed_block", "hindexed_block",
		"struct", "struct", "struct", "subarray", "darray", "resized", "resized", "dup",
	}
)

// Random returns a derived type. It favors what has broken real libraries: negative
// and zero strides, blocks that touch or overlap, nearly regular lists, and shrunken extents.
func Random(r *rand.Rand, options Options) *Spec {
	if options.Depth == 0 {
		options.Depth = 4
	}
	if options.Basics == nil {
		options.Basics = defaultBasics
	}
	g := generator{r, options}
	return g.spec(1 + r.IntN(options.Depth))
}

type generator struct {
	*rand.Rand
	Options
}

func (g generator) spec(depth int) *Spec {
	if depth == 0 {
		return &Spec{Name: g.Basics[g.IntN(len(g.Basics))]}
	}
	for {
		s := g.constructor(constructors[g.IntN(len(constructors))], depth)
		m := s.Map()
		lb, extent := m.Bounds()
		trueLB, trueExtent := m.TrueBounds()
		ends := []int64{lb, lb + extent, trueLB, trueLB + trueExtent}
		if len(m.Entries) <= MaxEntries && len(m.LBMarkers) <= MaxEntries && (len(m.Entries) > 0 || !g.NoEmpty) &&
			slices.Min(ends) >= -Reach && slices.Max(ends) <= Reach {
			return s
		}
	}
}

func (g generator) constructor(name string, depth int) *Spec {
	old := g.spec(depth - 1)
	_, extent := old.Map().Bounds()
	// distance is in the constructor's unit; a number of bytes is now and then misaligned.
	distance := func(items int64) int64 {
		if name[0] != 'h' && name != "resized" {
			return items
		}
		if g.oneIn(4) {
			return items*extent + g.between(-9, 9)
		}
		return items * extent
	}
	switch name {
	case "contiguous":
		return New(name, g.count(5), old)
	case "vector", "hvector":
		return New(name, g.count(12), g.count(3), distance(g.between(-4, 6)), old)
	case "indexed", "hindexed":
		displacements := g.displacements(distance)
		return New(name, fill(len(displacements), func(int) int64 { return g.count(3) }), displacements, old)
	case "indexed_block", "hindexed_block":
		return New(name, g.count(3), g.displacements(distance), old)
	case "struct":
		return g.structure(old, depth)
	case "subarray":
		return g.subarray(old)
	case "darray":
		return g.darray(old)
	case "resized":
		return New(name, old, distance(g.between(-1, 1)), distance(g.between(-1, 3))+g.between(0, 1)*g.between(1, 16))
	}
	return New(name, old)
}

func (g generator) displacements(distance func(int64) int64) []int64 {
	n := int(g.count(12))
	if g.oneIn(2) {
		return fill(n, func(int) int64 { return distance(g.between(-8, 24)) })
	}
	start, stride := distance(g.between(-4, 4)), distance(g.between(-3, 4))
	list := fill(n, func(i int) int64 { return start + int64(i)*stride })
	if n > 0 && g.oneIn(2) {
		list[g.IntN(n)] += distance(g.between(-1, 1))
	}
	return list
}

func (g generator) structure(first *Spec, depth int) *Spec {
	s := &Spec{Name: "struct", Args: make([][]int64, 2)}
	var next int64
	for i := range g.count(4) {
		member := first
		if i > 0 && !g.oneIn(6) {
			member = g.spec(g.IntN(depth))
		}
		length := g.count(3)
		switch g.IntN(4) {
		case 0:
			next = g.between(-40, 80)
		case 1:
			next = (next + 7) &^ 7
		}
		s.Args[0], s.Args[1], s.Old = append(s.Args[0], length), append(s.Args[1], next), append(s.Old, member)
		_, extent := member.Map().Bounds()
		next += length * extent
	}
	return s
}

func (g generator) subarray(old *Spec) *Spec {
	n := 1 + g.IntN(3)
	sizes := fill(n, func(int) int64 { return g.between(1, 6) })
	subsizes := fill(n, func(d int) int64 { return g.between(1, sizes[d]) })
	s := New("subarray", sizes, subsizes, fill(n, func(d int) int64 { return g.between(0, sizes[d]-subsizes[d]) }), old)
	s.Fortran = g.oneIn(2)
	return s
}

func (g generator) darray(old *Spec) *Spec {
	n := 1 + g.IntN(3)
	sizes := fill(n, func(int) int64 { return g.between(1, 12/int64(n)+1) })
	distributions := fill(n, func(int) int64 { return g.between(Block, None) })
	grid := fill(n, func(d int) int64 {
		if distributions[d] == None {
			return 1
		}
		return g.between(1, 3)
	})
	args := fill(n, func(d int) int64 {
		switch {
		case distributions[d] == None || g.oneIn(3):
			return DefaultArg
		case distributions[d] == Block:
			return (sizes[d]+grid[d]-1)/grid[d] + g.between(0, 1)
		}
		return g.between(1, 3)
	})
	s := New("darray", product(grid), g.Int64N(product(grid)), sizes, distributions, args, grid, old)
	s.Fortran = g.oneIn(2)
	return s
}

// count is mostly small, and rarely zero.
func (g generator) count(most int64) int64 {
	if !g.NoEmpty && g.oneIn(24) {
		return 0
	}
	return g.between(1, g.between(min(2, most), most))
}

func (g generator) between(lo, hi int64) int64 { return lo + g.Int64N(hi-lo+1) }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func fill(n int, item func(int) int64) []int64 {
	list := make([]int64, n)
	for i := range list {
		list[i] = item(i)
	}
	return list
}
