package check

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// Each entry of a buffer must have the type of the variable that it names (3.3.1). What is compared is the class and
// the size, so that long passes for int64_t, and two reals for a complex number.

// mostEntries bounds the stretches of one type that are compared. Both sides repeat, so a fault shows early.
const mostEntries = 1 << 12

// mismatch is the first entry of a buffer that is not what its memory holds.
type mismatch struct {
	entry      string // the datatype's basic type
	held, path string // the memory's type, and the members that lead there; no type is padding
	offset     int64  // within the layout
	cause      mismatchCause
}

type mismatchCause uint8

const (
	otherType mismatchCause = iota
	otherSign
	otherPlace // the entry begins within an element
	asCharacters
)

type typeKey struct {
	*datatype.Type
	count, offset int64
	object        traces.ObjectID
}

// classOf returns the class of a basic type, and into how many parts it falls.
func classOf(basic string) (class traces.Class, parts int64) {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(basic, word) })
	}
	switch {
	case has("byte", "packed", "opaque"):
		return "", 1
	case has("complex"):
		return traces.Real, 2
	case has("float", "double", "real"):
		return traces.Real, 1
	case has("unsigned", "uint"):
		return traces.Unsigned, 1
	case has("logical", "bool", "char", "aint", "integer"): // Fortran has no unsigned types to choose from
		return traces.Integer, 1
	}
	return traces.Signed, 1
}

// leaf is the innermost member at an offset of a layout.
type leaf struct {
	*traces.Member // nil in padding
	path           string
	start, end     int64
	arrays         []array // around it
}

type array struct {
	start, elements int64
}

func leafAt(m *traces.Member, offset int64) (l leaf) {
	for base := int64(0); ; {
		l.Member, l.start, l.end = m, base+m.Offset, base+m.End()
		if m.Count > 1 {
			l.arrays = append(l.arrays, array{l.start, m.Count})
		}
		if m.Class != traces.Record {
			return l
		}
		base = offset - (offset-l.start)%m.Size
		i := sort.Search(len(m.Members), func(i int) bool { return base+m.Members[i].End() > offset })
		if i == len(m.Members) || base+m.Members[i].Offset > offset {
			l.Member = nil
			return l
		}
		m = &m.Members[i]
		l.path += "." + m.Name
	}
}

// firstMismatch compares a buffer, whose address is an offset, with as much of a layout as lies below limit.
func firstMismatch(b datatype.Buffer, layout *traces.Member, limit int64) *mismatch {
	size, _, _, _ := b.Type.Span(b.Count)
	var position, compared int64
	for s := range segments(b.Type, b.Count, 0, size) {
		for at, end := b.Address+s.Offset, b.Address+s.Offset+s.Length; at < end; {
			if compared++; compared > mostEntries {
				return nil
			}
			step := end - at
			if at >= layout.Offset && at < limit {
				var found *mismatch
				if step, found = compareEntry(b, position, leafAt(layout, at), at); found != nil {
					return found
				}
			}
			step = min(step, end-at)
			at, position = at+step, position+step
		}
	}
	return nil
}

// compareEntry compares the entry at a packed position with the memory at an offset. It returns for how many bytes the answer holds.
func compareEntry(b datatype.Buffer, position int64, l leaf, at int64) (int64, *mismatch) {
	basic, size, stretch := b.Type.ElementAt(position)
	class, parts := classOf(basic)
	found := &mismatch{entry: basic, path: l.path, offset: at}
	switch {
	case class == "":
		return stretch, nil
	case size == 1 && l.Member != nil && l.Class != "" && l.start == b.Address && b.Count*b.Type.Size() == l.Count && l.Count%l.Size != 0:
		found.held, found.cause = l.Type, asCharacters
		return 0, found
	case size == 1: // characters stand for bytes in many a program
		return stretch, nil
	case l.Member == nil:
		return 0, found
	}
	switch found.held = l.Type; {
	case l.Class == "":
	case l.Size*parts != size || (l.Class == traces.Real) != (class == traces.Real):
		return 0, found
	case (at-l.start)%l.Size != 0:
		found.cause = otherPlace
		return 0, found
	case l.Class != class && l.Class != traces.Integer && class != traces.Integer:
		found.cause = otherSign
		return 0, found
	}
	return min(stretch, l.end-at), nil
}

// mismatchIn compares a buffer with an object, in which its address has an offset.
func (c *checker) mismatchIn(id traces.ObjectID, b datatype.Buffer, offset int64) *mismatch {
	object := &c.trace.Objects[id]
	layout := object.Layout
	if layout == nil {
		return nil
	}
	key := typeKey{b.Type, b.Count, offset, id}
	found, known := c.mismatches[key]
	if known {
		return found
	}
	limit := layout.End()
	if _, isUniform := b.Type.Basic(); isArgument(object) && (isUniform || b.Type.TrueLB()+b.Type.TrueExtent() > layout.Size) {
		limit = layout.Size // what follows the first element may be a message's body, or other members
	}
	b.Address = offset
	found = firstMismatch(b, layout, limit)
	if len(c.mismatches) == 1<<16 {
		clear(c.mismatches)
	}
	c.mismatches[key] = found
	return found
}

func isArgument(o *traces.Object) bool {
	return o.Storage == traces.Named || o.Storage == traces.Pointer
}

func (c *checker) judgeTypes(k call, l lent) {
	argument := &c.trace.Objects[l.Argument]
	inArgument, inObject := c.mismatchIn(l.Argument, l.Buffer, 0), c.mismatchIn(l.Object, l.Buffer, l.Offset)
	if inObject != nil && argument.Storage != traces.Named && inArgument == nil && c.mayBePool(l) {
		inObject = nil
	}
	switch {
	case inObject != nil:
		c.flagType(k, l, inObject, l.Object, c.copiesWhole(l, l.Object))
	case inArgument != nil && c.trace.Objects[l.Object].Layout == nil:
		c.flagType(k, l, inArgument, l.Argument, argument.Storage == traces.Pointer || c.copiesWhole(l, l.Argument))
	}
}

// mayBePool reports whether a buffer lies in an array from which the program may cut memory of any type.
// If the source does not say what is passed, a count that is the array's own shows that the array itself is meant.
func (c *checker) mayBePool(l lent) bool {
	layout := c.trace.Objects[l.Object].Layout
	if l.Offset >= layout.End() {
		return true
	}
	entries, _ := l.Type.Elements(l.Count * l.Type.Size())
	arrays := leafAt(layout, l.Offset).arrays
	isMeant := slices.Contains(arrays, array{l.Offset, l.Count}) || slices.Contains(arrays, array{l.Offset, entries})
	return len(arrays) > 0 && (l.Argument != 0 || !isMeant)
}

// copiesWhole reports whether a buffer of one basic type is whole structs, or all of a variable with elements of
// another size. Then every byte arrives between like machines, and the program may well mean just that.
func (c *checker) copiesWhole(l lent, id traces.ObjectID) bool {
	layout, size := c.trace.Objects[id].Layout, l.Count*l.Type.Size()
	_, isUniform := l.Type.Basic()
	if offset, isRun := l.Type.Run(l.Count); !isUniform || !isRun || offset != 0 {
		return false
	}
	if layout.Class == traces.Record {
		return size%layout.Size == 0
	}
	_, entry, _ := l.Type.ElementAt(0)
	return entry != layout.Size && size == l.Size-l.Offset && l.Offset == 0
}

func (c *checker) flagType(k call, l lent, found *mismatch, in traces.ObjectID, isDoubtful bool, others ...call) {
	broken, object := ruleBufferType, &c.trace.Objects[in]
	if isDoubtful || found.cause == otherSign || found.cause == asCharacters {
		broken = broken.asWarning()
	}
	f := c.flag(broken, append([]call{k}, others...)...)
	if f == nil {
		return
	}
	held := cmp.Or(found.held, "padding")
	if found.cause == otherPlace {
		held = "the middle of a " + held
	}
	f.Message = fmt.Sprintf("rank %d's datatype has MPI_%s where %s has %s", k.rank, strings.ToUpper(found.entry), object.Name, held)
	f.Notes = c.describeHolder(l.Holder)
	if found.path != "" && found.held != "" {
		f.Notes = append(f.Notes, fmt.Sprintf("That is at byte %d, in the member %s.", found.offset, found.path[1:]))
	} else if found.offset != l.Offset && !isArgument(object) || found.held == "" {
		f.Notes = append(f.Notes, fmt.Sprintf("That is at byte %d.", found.offset))
	}
}

// judgeTargetType holds a target's datatype to its window's memory. An array whose elements are not the window's unit may be a pool.
func (c *checker) judgeTargetType(k call, w *windowPart, target datatype.Buffer) {
	l, in := lent{target, w.memory.Holder}, w.memory.Object
	offset := target.Address - w.memory.Address + l.Offset
	if c.trace.Objects[in].Layout == nil {
		in = l.Argument
	}
	layout := c.trace.Objects[in].Layout
	if layout == nil {
		return
	}
	if in == l.Argument {
		offset = (target.Address - w.memory.Address) % layout.Size
	}
	found := c.mismatchIn(in, target, offset)
	if found != nil && (w.unit == layout.Size || in == l.Object && len(leafAt(layout, found.offset).arrays) == 0) {
		_, isUniform := target.Type.Basic()
		isRaw := isUniform && layout.Class == traces.Record && target.Count*target.Type.Size()%layout.Size == 0
		c.flagType(k, l, found, in, in == l.Argument || isRaw, w.made)
	}
}
