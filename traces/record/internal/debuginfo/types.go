package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

// dataType is a type of C, C++ or Fortran. Package dwarf has one too, but without Fortran's arrays or base classes.
type dataType struct {
	form        form
	name        string
	size        int64 // 0 if it is not fixed
	class       traces.Class
	isOpen      bool // it ends in an array without a size
	isAllocated bool // it is an allocatable array

	element *dataType    // of an array, with one level for each dimension; of a complex number
	target  dwarf.Offset // of a pointer or a container; 0 for void
	fields  []field
	hasGaps bool // that are not padding: bit fields, or virtual bases
}

type form uint8

const (
	anything form = iota
	scalar
	pair // a complex number
	array
	record
	pointer
	reference
)

type field struct {
	name   string
	offset int64 // negative if it has no bytes of its own
	of     *dataType
}

// The encodings of DWARF 5, table 7.11.
const (
	encodingBoolean      = 0x02
	encodingComplexFloat = 0x03
	encodingFloat        = 0x04
	encodingSigned       = 0x05
	encodingUnsigned     = 0x07
)

const largest = 1 << 48

func (m *Module) typeOf(e *dwarf.Entry) *dataType {
	return m.typeAt(valueOf[dwarf.Offset](m, e, dwarf.AttrType))
}

func (m *Module) typeAt(offset dwarf.Offset) *dataType {
	if offset == 0 {
		return &dataType{name: "void"}
	}
	if m.types[offset] == nil {
		m.types[offset] = &dataType{} // for a type that contains itself
		t := m.readType(m.treeAt(offset))
		if t.size < 0 || t.size > largest {
			t.size = 0
		}
		m.types[offset] = &t
	}
	return m.types[offset]
}

func (m *Module) readType(n *node) dataType {
	t := dataType{name: valueOf[string](m, n.Entry, dwarf.AttrName), size: valueOf[int64](m, n.Entry, dwarf.AttrByteSize)}
	target := valueOf[dwarf.Offset](m, n.Entry, dwarf.AttrType)
	switch n.Tag {
	case dwarf.TagBaseType:
		return baseType(t, valueOf[int64](m, n.Entry, dwarf.AttrEncoding))
	case dwarf.TagEnumerationType:
		t.name = cmp.Or(t.name, "enum")
		return baseType(t, 0)
	case dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType, dwarf.TagTypedef:
		named := *m.typeAt(target)
		named.name = cmp.Or(t.name, named.name)
		return named
	case dwarf.TagPointerType:
		return dataType{form: pointer, name: "pointer", size: 8, class: traces.Integer, target: target}
	case dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		return dataType{form: reference, name: "reference", size: 8, class: traces.Integer, target: target}
	case dwarf.TagArrayType:
		return m.readArray(n, m.typeAt(target))
	case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
		return m.readRecord(n, t)
	case dwarf.TagStringType:
		t.name = "character"
	}
	return t
}

func baseType(t dataType, encoding int64) dataType {
	t.form, t.class = scalar, traces.Integer
	switch {
	case encoding == encodingComplexFloat:
		t.form, t.element = pair, &dataType{form: scalar, name: t.name, size: t.size / 2, class: traces.Real}
	case encoding == encodingFloat:
		t.class = traces.Real
	case t.size == 1 && encoding != encodingBoolean:
		t.form = anything
	case t.name == "wchar_t":
	case encoding == encodingSigned:
		t.class = traces.Signed
	case encoding == encodingUnsigned:
		t.class = traces.Unsigned
	}
	return t
}

// readArray gives a size only to an array whose bounds are constant, and which no descriptor stands for.
func (m *Module) readArray(n *node, element *dataType) dataType {
	inFortran := m.unitOf(n.Offset).isIn(fortranLanguages)
	stem, bounds := element.name, ""
	t := dataType{form: array, name: stem + "(..)", element: element}
	for _, dimension := range slices.Backward(n.children) {
		count, text := extentOf(dimension.Entry, inFortran), ""
		if count > 0 {
			text = fmt.Sprint(count)
		}
		t = dataType{form: array, element: element, isOpen: count == 0, isAllocated: n.Val(dwarf.AttrAllocated) != nil}
		if count > 0 && element.size <= largest/count && n.Val(dwarf.AttrDataLocation) == nil {
			t.size = count * element.size
		}
		if inFortran {
			bounds = strings.TrimSuffix(cmp.Or(text, ":")+","+bounds, ",")
			t.name, t.isOpen = stem+"("+bounds+")", false
		} else {
			before, after, _ := strings.Cut(element.name, "[")
			t.name = strings.TrimSuffix(before+"["+text+"]["+after, "[")
		}
		element = new(t)
	}
	return t
}

// extentOf returns 0 for a dimension that varies.
func extentOf(e *dwarf.Entry, inFortran bool) int64 {
	if count, given := e.Val(dwarf.AttrCount).(int64); given {
		return max(count, 0)
	}
	lower, isFixed := e.Val(dwarf.AttrLowerBound).(int64)
	if e.Val(dwarf.AttrLowerBound) == nil {
		if isFixed = true; inFortran {
			lower = 1
		}
	}
	upper, given := e.Val(dwarf.AttrUpperBound).(int64)
	if !given || !isFixed {
		return 0
	}
	return max(upper-lower+1, 0)
}

// container matches the classes of C++'s library whose first parameter is the type of their elements.
var container = regexp.MustCompile(`^(vector|array|valarray|span)<`)

func (m *Module) readRecord(n *node, t dataType) dataType {
	if n.Tag != dwarf.TagUnionType && n.Val(dwarf.AttrDeclaration) == nil {
		t.form, t.class = record, traces.Record
	}
	isContainer := container.MatchString(t.name) && strings.Contains(m.fileOf(n.Entry, dwarf.AttrDeclFile), "/c++/")
	if m.unitOf(n.Offset).isIn(cLanguages) || t.name == "" {
		t.name = strings.TrimSpace(map[bool]string{false: "struct ", true: "union "}[n.Tag == dwarf.TagUnionType] + t.name)
	}
	for _, child := range n.children {
		offset, isPlaced := child.Val(dwarf.AttrDataMemberLoc).(int64)
		name, _ := child.Val(dwarf.AttrName).(string)
		switch isStatic := child.Val(dwarf.AttrDeclaration) != nil; {
		case child.Tag == dwarf.TagTemplateTypeParameter && isContainer && t.target == 0:
			t.target, _ = child.Val(dwarf.AttrType).(dwarf.Offset)
		case child.Tag != dwarf.TagMember && child.Tag != dwarf.TagInheritance && child.Tag != dwarf.TagVariable:
		case isStatic || !isPlaced || child.Val(dwarf.AttrBitSize) != nil:
			t.fields, t.hasGaps = append(t.fields, field{name, -1, &dataType{}}), t.hasGaps || !isStatic
		default:
			t.addField(field{name, offset, m.typeOf(child.Entry)})
		}
	}
	return t
}

// addField takes in the members of a base class or an anonymous struct.
func (t *dataType) addField(f field) {
	t.isOpen = f.of.isOpen
	if f.name != "" || f.of.form != record {
		t.fields, t.hasGaps = append(t.fields, f), t.hasGaps || f.of.size == 0
		return
	}
	for _, inner := range f.of.fields {
		if inner.offset >= 0 {
			inner.offset += f.offset
		}
		t.fields = append(t.fields, inner)
	}
	t.hasGaps = t.hasGaps || f.of.hasGaps
}

// mostMembers bounds a layout. Those beyond it may hold anything.
const mostMembers = 512

func (m *Module) layout(t *dataType) *traces.Member {
	left := mostMembers
	if whole := memberOf(t, &left); t.size > 0 && whole.Class != "" {
		return &whole
	}
	return nil
}

func memberOf(t *dataType, left *int) traces.Member {
	element := t
	for element.form == array || element.form == pair {
		element = element.element
	}
	*left--
	whole := traces.Member{Type: t.name, Size: t.size, Count: 1}
	if element.form == anything || element.size == 0 || t.size%element.size != 0 || *left < 0 {
		return whole
	}
	made := traces.Member{Type: element.name, Class: element.class, Size: element.size, Count: t.size / element.size}
	var end int64
	fillTo := func(offset int64) {
		if element.hasGaps && offset > end {
			made.Members = append(made.Members, traces.Member{Offset: end, Size: offset - end, Count: 1})
		}
	}
	for _, f := range slices.SortedStableFunc(slices.Values(element.fields), func(a, b field) int { return cmp.Compare(a.offset, b.offset) }) {
		if f.offset < 0 || f.of.size == 0 {
			continue
		}
		if f.offset < end || f.offset+f.of.size > element.size {
			return whole
		}
		fillTo(f.offset)
		member := memberOf(f.of, left)
		member.Name, member.Offset, end = f.name, f.offset, f.offset+f.of.size
		made.Members = append(made.Members, member)
	}
	if fillTo(element.size); made.Class == traces.Record && len(made.Members) == 0 {
		return whole
	}
	return made
}
