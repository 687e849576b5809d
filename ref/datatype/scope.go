package datatype

import "fmt"

// Scope is a table of named types, such as a trace's. The zero Scope is empty and ready.
type Scope struct {
	types map[string]*Type
}

// Lookup returns the type defined under a name, else the predefined one, else nil.
func (s *Scope) Lookup(name string) *Type {
	if t := s.types[name]; t != nil {
		return t
	}
	t := Predefined(name)
	if t != nil && s.types[t.name] != nil { // redefined under another spelling
		return s.types[t.name]
	}
	return t
}

// Define parses an expression, which may name earlier definitions, and unless name
// is empty keeps the type under it. A name hides an earlier or predefined one.
//
// If library is not nil it is what a real library reported for this type. The result
// then has the library's LB and Extent, so that counts and later types step as they
// did in that library; see [Type.Standard] and [Type.Deviates]. A predefined type takes the
// library's size too: Define("integer", "integer", …) makes it 8 bytes for all that follows.
func (s *Scope) Define(name, expr string, library *Bounds) (*Type, error) {
	if name != "" && !isName(name) {
		return nil, fmt.Errorf("%.40q cannot name a type: use letters, digits and underscores, and not digits alone", name)
	}
	t, err := parse(expr, s)
	if err == nil && library != nil {
		t, err = t.asReported(*library)
	}
	if err != nil {
		return nil, err
	}
	if name != "" {
		s.set(name, t)
	}
	return t, nil
}

func (s *Scope) set(name string, t *Type) {
	if s.types == nil {
		s.types = map[string]*Type{}
	}
	s.types[name] = t
}

func (t *Type) asReported(library Bounds) (*Type, error) {
	var c checked
	c.add(library.LB, library.Extent)
	if c.overflow {
		return nil, fmt.Errorf("the library's upper bound: %w", ErrOverflow)
	}
	isPredefined := t.depth == 0
	if isPredefined {
		var err error
		if t, err = t.onPlatform(library); err != nil {
			return nil, err
		}
	}
	r := *t
	r.reported = true
	r.bounds.LB, r.bounds.Extent = library.LB, library.Extent
	sameBounds := library.LB == t.standard.LB && library.Extent == t.standard.Extent
	sameTrue := library.TrueLB == t.standard.TrueLB && library.TrueExtent == t.standard.TrueExtent
	r.adjusted = t.adjusted || !sameBounds
	if isPredefined { // whatever the platform says of these is so
		r.standard = r.bounds
		r.openTrue = r.openTrue || !sameTrue
		return &r, nil
	}
	r.deviates = library.Size != t.Size() || !sameBounds && !t.openExtent || !sameTrue && !t.openTrue
	return &r, nil
}

// onPlatform returns a predefined type with the size, and for a pair the gap, that a library gives it.
func (t *Type) onPlatform(library Bounds) (*Type, error) {
	members, isPair := pairs[t.name]
	switch {
	case library.Size == t.Size() && (!isPair || library.TrueExtent == t.TrueExtent()):
		return t, nil
	case isBasic(t.name):
		return sizedBasic(t.name, library.Size)
	case !isPair:
		return t, nil
	}
	indexSize := predefined[members[1]].Size()
	if members[0] == members[1] {
		indexSize = library.Size / 2
	}
	if indexSize <= 0 || library.Size <= indexSize {
		return nil, fmt.Errorf("%s cannot have a size of %d", t.name, library.Size)
	}
	value, _ := sizedBasic(members[0], library.Size-indexSize)
	index, _ := sizedBasic(members[1], indexSize)
	// An index is aligned to its size, so a true extent past that holds trailing padding.
	indexAt := min(max(library.TrueExtent, library.Size)-indexSize, max(value.Size(), indexSize))
	return newPair(value, index, indexAt)
}
