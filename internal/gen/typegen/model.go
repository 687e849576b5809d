package typegen

import "slices"

// Entry is one basic type at a displacement.
type Entry struct {
	Basic       string
	Size, Align int64
	At          int64
}

// Map is a type map, with its markers beside it.
type Map struct {
	Entries              []Entry
	LBMarkers, UBMarkers []int64
}

var leaves = map[string][]Entry{
	"byte": {{"byte", 1, 1, 0}}, "char": {{"char", 1, 1, 0}}, "short": {{"short", 2, 2, 0}},
	"int": {{"int", 4, 4, 0}}, "float": {{"float", 4, 4, 0}}, "long": {{"long", 8, 8, 0}},
	"double": {{"double", 8, 8, 0}}, "long_double": {{"long_double", 16, 16, 0}},
	"c_float_complex":  {{"c_float_complex", 8, 4, 0}},
	"c_double_complex": {{"c_double_complex", 16, 8, 0}},
	"2int":             {{"int", 4, 4, 0}, {"int", 4, 4, 4}},
	"short_int":        {{"short", 2, 2, 0}, {"int", 4, 4, 4}},
	"double_int":       {{"double", 8, 8, 0}, {"int", 4, 4, 8}},
}

// Map writes out the type map, by the standard's definition of each constructor.
func (s *Spec) Map() Map {
	if s.Predefined() {
		return Map{Entries: leaves[s.Name]}
	}
	var m Map
	a := s.Args
	if s.Name == "struct" {
		for i, old := range s.Old {
			m.place(old.Map(), a[1][i], a[0][i])
		}
		return m
	}
	old := s.Old[0].Map()
	_, extent := old.Bounds()
	unit := extent
	if s.Name[0] == 'h' {
		unit = 1
	}
	switch s.Name {
	case "dup":
		return old
	case "resized":
		return Map{old.Entries, a[0], []int64{a[0][0] + a[1][0]}}
	case "contiguous":
		m.place(old, 0, a[0][0])
	case "vector", "hvector":
		for i := range a[0][0] {
			m.place(old, i*a[2][0]*unit, a[1][0])
		}
	case "indexed", "hindexed":
		for i, at := range a[1] {
			m.place(old, at*unit, a[0][i])
		}
	case "indexed_block", "hindexed_block":
		for _, at := range a[1] {
			m.place(old, at*unit, a[0][0])
		}
	case "subarray":
		return s.array(old, a[0], func(d int, i int64) bool { return a[2][d] <= i && i < a[2][d]+a[1][d] })
	case "darray":
		return s.array(old, a[2], s.owns)
	}
	return m
}

func (m *Map) place(old Map, at, count int64) {
	_, extent := old.Bounds()
	for i := range count {
		for _, e := range old.Entries {
			e.At += at + i*extent
			m.Entries = append(m.Entries, e)
		}
		for _, marker := range old.LBMarkers {
			m.LBMarkers = append(m.LBMarkers, marker+at+i*extent)
		}
		for _, marker := range old.UBMarkers {
			m.UBMarkers = append(m.UBMarkers, marker+at+i*extent)
		}
	}
}

// array visits every element in storage order, and keeps those whose every index is taken.
func (s *Spec) array(old Map, sizes []int64, takes func(dimension int, index int64) bool) Map {
	_, extent := old.Bounds()
	total := product(sizes)
	var m Map
	for element := range total {
		keep, rest := true, element
		for d := range sizes {
			if !s.Fortran {
				d = len(sizes) - 1 - d
			}
			keep = keep && takes(d, rest%sizes[d])
			rest /= sizes[d]
		}
		if keep {
			m.place(old, element*extent, 1)
		}
	}
	return Map{m.Entries, []int64{0}, []int64{total * extent}}
}

// owns reports whether a darray deals an index to its rank.
func (s *Spec) owns(d int, index int64) bool {
	rank, size, distribution, length, grid := s.Args[1][0], s.Args[2][d], s.Args[3][d], s.Args[4][d], s.Args[5]
	switch {
	case distribution == None:
		length = size
	case length == DefaultArg && distribution == Block:
		length = (size + grid[d] - 1) / grid[d]
	case length == DefaultArg:
		length = 1
	}
	return index/length%grid[d] == rank/product(grid[d+1:])%grid[d]
}

func product(factors []int64) int64 {
	p := int64(1)
	for _, factor := range factors {
		p *= factor
	}
	return p
}

// Repeat returns the map of count items.
func (m Map) Repeat(count int64) Map {
	var r Map
	r.place(m, 0, count)
	return r
}

// Offsets returns the displacement of each packed byte.
func (m Map) Offsets() []int64 {
	var offsets []int64
	for _, e := range m.Entries {
		for i := range e.Size {
			offsets = append(offsets, e.At+i)
		}
	}
	return offsets
}

// TrueBounds returns the true lower bound and true extent, or zeros if there is no data.
func (m Map) TrueBounds() (lb, extent int64) {
	if len(m.Entries) == 0 {
		return 0, 0
	}
	lb, ub := m.Entries[0].At, m.Entries[0].At
	for _, e := range m.Entries {
		lb, ub = min(lb, e.At), max(ub, e.At+e.Size)
	}
	return lb, ub - lb
}

// Bounds returns the lower bound and the extent.
func (m Map) Bounds() (lb, extent int64) {
	if len(m.LBMarkers) > 0 {
		lb = slices.Min(m.LBMarkers)
		return lb, slices.Max(m.UBMarkers) - lb
	}
	lb, extent = m.TrueBounds()
	for _, e := range m.Entries {
		for extent%e.Align != 0 {
			extent++
		}
	}
	return lb, extent
}
