package datatype

import (
	"cmp"
	"slices"
	"strings"
)

// signature is a sequence of basic types: one of them, or repeats of shorter signatures.
type signature struct {
	basic string // if it is one element
	terms []term // otherwise

	size, elements int64
	widest         int64 // the strictest alignment that any platform could ask of an element
	packed         bool  // it holds MPI_PACKED
	longDouble     bool
	fingerprint    fingerprint
}

// term is count repeats of a signature, with the totals of the terms before it.
type term struct {
	*signature
	count                       int64
	bytesBefore, elementsBefore int64
	before                      fingerprint
}

func basicSignature(name string, size int64) *signature {
	return &signature{
		basic: name, size: size, elements: 1, widest: size & -size,
		packed: name == "packed", longDouble: strings.Contains(name, "long_double"),
		fingerprint: byteFingerprint(name).repeat(size),
	}
}

// same reports whether two signatures spell the same elements.
func (s *signature) same(other *signature) bool {
	return s == other || s.fingerprint == other.fingerprint && s.size == other.size && s.elements == other.elements
}

// unit returns the signature that s repeats, and how often.
func (s *signature) unit() (*signature, int64) {
	if len(s.terms) == 1 {
		return s.terms[0].signature, s.terms[0].count
	}
	return s, 1
}

// termAt returns the term that holds a byte.
func (s *signature) termAt(position int64) *term {
	i, exact := slices.BinarySearchFunc(s.terms, position, func(t term, at int64) int { return cmp.Compare(t.bytesBefore, at) })
	if !exact {
		i--
	}
	return &s.terms[i]
}

// element is a place in a signature.
type element struct {
	*signature
	index int64
	into  int64 // bytes of the element before the place
	ahead int64 // further elements that are known to be of the same basic type
}

// elementAt returns the element that holds a byte of s repeated without end.
func (s *signature) elementAt(position int64) element {
	var e element
	for {
		e.index += position / s.size * s.elements
		position %= s.size
		if s.terms == nil {
			e.signature, e.into = s, position
			return e
		}
		t := s.termAt(position)
		position -= t.bytesBefore
		e.index += t.elementsBefore
		e.ahead = t.count - 1 - position/t.size
		s = t.signature
	}
}

// sequenceBuilder concatenates signatures, merging equal neighbors.
type sequenceBuilder struct{ terms []term }

func (b *sequenceBuilder) add(s *signature, count int64) {
	s, repeats := s.unit()
	if n := len(b.terms); n > 0 && b.terms[n-1].same(s) {
		b.terms[n-1].count += count * repeats
		return
	}
	b.terms = append(b.terms, term{signature: s, count: count * repeats})
}

// finish returns the signature, or nil if nothing was added.
func (b *sequenceBuilder) finish() *signature {
	if len(b.terms) == 0 {
		return nil
	}
	if len(b.terms) == 1 && b.terms[0].count == 1 {
		return b.terms[0].signature
	}
	s := &signature{terms: b.terms, fingerprint: emptyFingerprint}
	for i := range s.terms {
		t := &s.terms[i]
		t.bytesBefore, t.elementsBefore, t.before = s.size, s.elements, s.fingerprint
		s.size += t.count * t.size
		s.elements += t.count * t.elements
		s.fingerprint = s.fingerprint.then(t.fingerprint.repeat(t.count))
		s.widest = max(s.widest, t.widest)
		s.packed = s.packed || t.packed
		s.longDouble = s.longDouble || t.longDouble
	}
	return s
}

// Basic returns the name of the basic type of every element, if there is data and it is all of one type.
func (t *Type) Basic() (name string, ok bool) {
	if t.signature == nil {
		return "", false
	}
	unit, _ := t.signature.unit()
	return unit.basic, unit.basic != ""
}

// ElementAt returns the basic type of the element that holds a packed byte of a message, its size, and for how
// many bytes from there the message is sure to hold that type. The type must have data.
func (t *Type) ElementAt(position int64) (name string, size, stretch int64) {
	unit, _ := t.signature.unit()
	e := unit.elementAt(position)
	return e.basic, e.size, e.stretch(unit)
}

// HasLongDouble reports whether an element is a C long double, or a complex
// number of them. Their padding bytes need not survive a transfer.
func (t *Type) HasLongDouble() bool { return t.signature != nil && t.signature.longDouble }

// Items is MPI_Get_count for a message of that many bytes. Where MPI gives
// MPI_UNDEFINED, because the message ends inside an item, whole is false and count is rounded down.
func (t *Type) Items(bytes int64) (count int64, whole bool) {
	if t.signature == nil || bytes < 0 {
		return 0, bytes == 0
	}
	return bytes / t.Size(), bytes%t.Size() == 0
}

// Elements is MPI_Get_elements_x for a message of that many bytes. If the
// message ends inside a basic element, whole is false and count is rounded down.
func (t *Type) Elements(bytes int64) (count int64, whole bool) {
	if t.signature == nil || bytes < 0 {
		return 0, bytes == 0
	}
	e := t.signature.elementAt(bytes)
	return e.index, e.into == 0
}
