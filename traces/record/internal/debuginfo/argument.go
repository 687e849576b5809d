package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

// A buffer is passed as void *, so DWARF does not say from which expression it came. The source does.
// Only plain forms are followed: a name with subscripts and members, an address of one, and one plus an offset.
// A cast to another type ends the matter, since it says that the memory is used as something else.

// Argument is what the source passes as a buffer.
type Argument struct {
	Text, Type string
	Declared   Line
	// IsIndirect says that it is reached through a pointer or a dummy argument, whose type need not be the memory's.
	IsIndirect bool
	// Layout is that of the element at the buffer's address, with a count of 2 if more of its kind may follow.
	Layout *traces.Member

	section *dwarf.Entry // the variable, if this is a section of an array of Fortran
}

// IsCopy reports whether an address in the frame of the call is the compiler's copy of an array section, and not the array.
func (in *Instruction) IsCopy(a *Argument, frame Frame, address uint64) bool {
	if a.section == nil || address < frame.StackPointer || address >= frame.End || slices.ContainsFunc(in.scopes, isInlined) {
		return false
	}
	m := in.module
	if from, _ := m.locate(a.section, dwarf.AttrLocation); from == moduleBase || isParameter(a.section) || m.typeOf(a.section).isAllocated {
		return true
	}
	in.Local(frame, address)
	i := slices.IndexFunc(in.locals, func(v *Variable) bool { return v.id == a.section.Offset })
	return i >= 0 && address-frame.addressOf(in.locals[i]) >= uint64(in.locals[i].Size())
}

// Parameters says where a procedure has a buffer and its datatype.
type Parameters struct {
	Procedure               string
	Count, Buffer, Datatype int // the last is negative for a window
}

// Argument returns what the instruction, a call of MPI, passes as a buffer, or nil.
// wasPassed reports whether a word of the source names the datatype that the call had.
func (in *Instruction) Argument(p Parameters, wasPassed func(word string) bool) *Argument {
	if !in.hasScopes() {
		return nil
	}
	arguments := in.source().arguments(p.Procedure, in.Line.Line)
	if inFortran := in.unit.isIn(fortranLanguages); len(arguments) != p.Count && (!inFortran || len(arguments) != p.Count+1) {
		return nil
	}
	w := walk{Instruction: in, words: arguments[p.Buffer]}
	target, datatype := w.target(), []string{""}
	if p.Datatype >= 0 {
		datatype = arguments[p.Datatype]
	}
	if target == nil || len(datatype) == 0 {
		return nil
	}
	// An optimizer may merge the calls of two lines. A routine that is given both buffer and datatype may take any.
	if isLiteral := len(datatype) == 1 && wasPassed(datatype[0]); !isLiteral {
		given, _ := in.lookUp(datatype[0])
		isAnother := given == nil && strings.HasPrefix(strings.ToLower(datatype[0]), "mpi_") // the call is a macro's, on the same line
		if isAnother || in.isOptimized() || isParameter(w.root) && isParameter(given) {
			return nil
		}
	}
	m := in.module
	a := &Argument{Text: strings.Join(arguments[p.Buffer], ""), Type: target.name, IsIndirect: w.isIndirect, Layout: m.layout(target)}
	a.Declared = Line{File: m.fileOf(w.root, dwarf.AttrDeclFile), Line: int(valueOf[int64](m, w.root, dwarf.AttrDeclLine))}
	if w.isSection {
		a.section = w.root
	}
	if a.Layout != nil && a.Layout.Class == traces.Record && w.repeats {
		a.Layout.Count = 2
	}
	return a
}

func isParameter(e *dwarf.Entry) bool { return e != nil && e.Tag == dwarf.TagFormalParameter }

// lookUp returns the variable that a name means at the instruction, or for a member of C++ `this` and the member's type.
func (in *Instruction) lookUp(name string) (*dwarf.Entry, *dataType) {
	m := in.module
	for _, scope := range slices.Backward(in.scopes) {
		var this *dwarf.Entry
		for _, child := range scope.variables() {
			switch valueOf[string](m, child.Entry, dwarf.AttrName) {
			case name:
				if isParameter(child.Entry) || valueOf[int64](m, child.Entry, dwarf.AttrDeclLine) <= int64(in.Line.Line) || in.unit.isIn(fortranLanguages) {
					return child.Entry, m.typeOf(child.Entry)
				}
			case "this":
				this = child.Entry
			}
		}
		if this != nil {
			// A base class that is described elsewhere may have the name, so no global is tried.
			return this, m.typeAt(m.typeOf(this).target).field(name)
		}
		if isInlined(scope) {
			break
		}
	}
	globals := in.unit.globals[name]
	if len(globals) != 1 || globals[0].module != in.function.module {
		return nil, nil
	}
	return globals[0].entry, m.typeOf(globals[0].entry)
}

func (n *node) variables() (list []*node) {
	for _, child := range n.children {
		if isVariable(child.Entry) {
			list = append(list, child)
		} else if child.Tag == dwarf.TagCommonDwarfBlock {
			list = append(list, child.variables()...)
		}
	}
	return list
}

// field returns nil unless exactly one has the name.
func (t *dataType) field(name string) (found *dataType) {
	for _, f := range t.fields {
		if f.name == name && found != nil {
			return nil
		}
		if f.name == name {
			found = f.of
		}
	}
	return found
}

// walk follows an expression's type.
type walk struct {
	*Instruction
	words      []string
	root       *dwarf.Entry
	isIndirect bool
	isSection  bool
	repeats    bool // the value so far is an element of an array
}

func (w *walk) take(words ...string) bool {
	if len(w.words) < len(words) || !slices.Equal(w.words[:len(words)], words) {
		return false
	}
	w.words = w.words[len(words):]
	return true
}

// skipGroup takes the words up to the end of a group that has been opened, and returns them.
func (w *walk) skipGroup() (inside []string) {
	for depth := 1; len(w.words) > 0; {
		word := w.name()
		if depth += nesting(word); depth == 0 {
			break
		}
		inside = append(inside, word)
	}
	return inside
}

func (w *walk) name() (word string) {
	if len(w.words) > 0 {
		word, w.words = w.words[0], w.words[1:]
	}
	return word
}

// target returns the type of what lies at the buffer's address, or nil.
func (w *walk) target() (t *dataType) {
	if len(w.words) == 0 || strings.HasPrefix(strings.ToLower(w.words[0]), "mpi_") {
		return nil
	}
	if w.unit.isIn(fortranLanguages) {
		t = w.fortranObject()
	} else {
		t = w.pointee()
	}
	for t != nil && t.form == array {
		t, w.repeats = t.element, true
	}
	if t == nil || len(w.words) > 0 || t.size == 0 {
		return nil
	}
	return t
}

func (w *walk) fortranObject() (t *dataType) {
	w.root, t = w.lookUp(w.name())
	w.isIndirect = isParameter(w.root)
	isPointer := false // which may lead anywhere
	for t != nil {
		isPointer = isPointer || t.form == pointer || t.form == array && t.size == 0 && !t.isAllocated && !w.isIndirect
		switch {
		case t.form == pointer || t.form == reference:
			t = w.module.typeAt(t.target)
		case t.form == array:
			t, w.repeats = t.element, true
		case w.take("("):
			w.isSection = slices.Contains(w.skipGroup(), ":") && !isPointer || w.isSection
		case w.take("%"):
			t, w.repeats = t.field(w.name()), false
		default:
			return t
		}
	}
	return nil
}

// pointee reads an expression of C or C++ that has an address as its value.
func (w *walk) pointee() (t *dataType) {
	if w.take("(", "void", "*", ")") || w.take("(", "const", "void", "*", ")") {
		t = w.operand() // what is added now counts bytes
		if len(w.words) > 0 {
			return nil
		}
		return t
	}
	if t = w.operand(); len(w.words) > 0 && (w.words[0] == "+" || w.words[0] == "-") && !slices.Contains(w.words, "?") {
		w.words = nil
	}
	return t
}

func (w *walk) operand() *dataType {
	if w.take("(") {
		inside, after := w.skipGroup(), w.words
		w.words = inside
		t := w.pointee()
		if len(w.words) > 0 {
			return nil
		}
		w.words = after
		return t
	}
	if !w.take("&") {
		t := w.object()
		if t != nil && t.form == record && !w.take(".", "data", "(", ")") {
			return nil
		}
		return w.elementOf(t)
	}
	if !w.take("(") {
		return w.object()
	}
	if t := w.object(); w.take(")") {
		return t
	}
	return nil
}

// elementOf returns what an array, a pointer or a container has.
func (w *walk) elementOf(t *dataType) *dataType {
	w.repeats = true
	switch {
	case t != nil && t.form == array:
		return t.element
	case t != nil && t.target != 0:
		w.isIndirect = w.isIndirect || t.form == pointer
		return w.module.typeAt(t.target)
	}
	return nil
}

// object reads a name with its subscripts and members.
func (w *walk) object() (t *dataType) {
	w.root, t = w.lookUp(w.name())
	for t != nil {
		switch {
		case t.form == reference:
			t = w.module.typeAt(t.target)
		case w.take("["):
			w.skipGroup()
			t = w.elementOf(t)
		case t.form == pointer && w.take("->"):
			t, w.repeats = w.module.typeAt(t.target).field(w.name()), false
		case len(w.words) > 2 && w.words[2] == "(" && w.words[0] == ".":
			return t
		case w.take("."):
			t, w.repeats = t.field(w.name()), false
		default:
			return t
		}
	}
	return nil
}
