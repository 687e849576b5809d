package traces

import (
	"errors"
	"fmt"
	"slices"
)

// Memory is what a recording knows of the program's own memory at a call.
type Memory struct {
	// Send and Recv say where the call's buffers lie. The memory of a window or an attachment is in Send.
	Send, Recv Holder
	// Touches is what the process has done, since its last call, to memory that MPI may have been using.
	Touches []Touch
	// Segments has, for a new shared window, where this process sees each member's memory.
	Segments []Addr
	// Separate says that a new window has the model MPI_WIN_SEPARATE.
	Separate bool
}

// Holder is the variable or heap block that a buffer's address points into.
type Holder struct {
	Object ObjectID // 0 if not known
	// Argument is what the source passes as the buffer, if that is known. Its layout begins at the buffer's address.
	Argument ObjectID
	Offset   int64 // of the address within Object
	Size     int64 // of Object; 0 where more may belong to it, as in a common block
}

// ObjectID is an index into [Tables.Objects]. Zero is the unknown object.
type ObjectID int32

// Object is a variable, the heap blocks that one place allocates, or an argument of a call.
type Object struct {
	Storage Storage
	Name    string
	Type    string // as the source has it
	Site    SiteID // where it is declared or allocated
	Caller  FrameID
	Layout  *Member // nil where it may carry anything
}

// Storage is a kind of [Object].
type Storage string

// The kinds of object.
const (
	OnStack Storage = "stack"
	Static  Storage = "static"
	OnHeap  Storage = "heap"
	Freed   Storage = "freed" // a heap block, whose site is where it was freed
	// Named is an argument that names a variable or a part of one, and Pointer one that points somewhere.
	Named   Storage = "named"
	Pointer Storage = "pointer"
)

// Member is Count elements of one type, each of Size bytes, at Offset within its parent's element.
type Member struct {
	Name    string   `json:"name,omitempty"`
	Type    string   `json:"type,omitempty"` // of an element
	Class   Class    `json:"class,omitempty"`
	Offset  int64    `json:"offset,omitempty"`
	Size    int64    `json:"size"`
	Count   int64    `json:"count"`
	Members []Member `json:"members,omitempty"` // of a Record, by offset
}

// Class is what a [Member] holds. The empty class is anything, as in an array of bytes or a union.
type Class string

// The classes.
const (
	Signed   Class = "signed"
	Unsigned Class = "unsigned"
	Integer  Class = "integer" // whose sign means nothing: a logical, an enumeration, an address
	Real     Class = "real"    // a complex number is two
	Record   Class = "record"
)

// Touch is Count runs, one or more, of Length bytes, Stride apart, and what one place in the program did to them.
type Touch struct {
	Kind TouchKind
	// Polls says that the access may be to a flag: it is volatile or atomic, repeats itself, or is a loop's condition.
	Polls  bool
	Atomic bool
	Site   SiteID
	Object ObjectID // that has ended
	Addr   Addr

	Length, Count, Stride int64
}

// TouchKind is what a [Touch] does.
type TouchKind uint8

// The kinds of touch. Their values are part of the binary format.
const (
	Loads TouchKind = iota
	Stores
	Frees
	Leaves // a variable's scope
)

var touchNames = [...]string{"load", "store", "free", "leave"}

func (k TouchKind) String() string { return nameOf(touchNames[:], int(k)) }

// maxBytes bounds objects and touches, so that sums of them cannot overflow.
const maxBytes = 1 << 56

func isSpan(count, size int64) bool { return count > 0 && size > 0 && count <= maxBytes/size }

func (t *Touch) isValid() bool {
	return t.Kind <= Leaves && isSpan(1, t.Length) && (t.Count == 1 || isSpan(t.Count, t.Stride)) && t.Addr < 1<<62
}

func (h *Holder) isValid() bool { return uint64(h.Offset) <= maxBytes && uint64(h.Size) <= maxBytes }

func (o *Object) validate() error {
	if !slices.Contains([]Storage{OnStack, Static, OnHeap, Freed, Named, Pointer}, o.Storage) {
		return fmt.Errorf("the storage is %.40q, and must be stack, static, heap, freed, named or pointer", o.Storage)
	}
	if o.Layout == nil {
		return nil
	}
	return o.Layout.validate(maxBytes)
}

func (m *Member) validate(room int64) error {
	switch {
	case !slices.Contains([]Class{"", Signed, Unsigned, Integer, Real, Record}, m.Class):
		return fmt.Errorf("a member's class is %.40q, and must be signed, unsigned, integer, real or record", m.Class)
	case !isSpan(m.Count, m.Size) || m.Offset < 0 || m.Offset > room-m.Count*m.Size:
		return errors.New("a member needs a positive size and count, and must lie within its parent")
	}
	for i := range m.Members {
		if err := m.Members[i].validate(m.Size); err != nil {
			return err
		}
		if i > 0 && m.Members[i].Offset < m.Members[i-1].End() {
			return errors.New("members must be in order, and must not overlap")
		}
	}
	return nil
}

// End returns the offset past the member's last element.
func (m *Member) End() int64 { return m.Offset + m.Count*m.Size }

func (m *Memory) clone() *Memory {
	if m == nil {
		return nil
	}
	c := *m
	c.Touches, c.Segments = slices.Clone(m.Touches), slices.Clone(m.Segments)
	return &c
}

func (m *Memory) features() Features {
	return Features(bit(slices.ContainsFunc(m.Touches, func(t Touch) bool { return t.Kind <= Stores }), uint64(LoadsAndStores)))
}

// The flags of an encoded Memory, and of a touch, whose kind is in the two bits below them.
const (
	memorySend = 1 << iota
	memoryRecv
	memoryLists
	memorySeparate

	touchPolls  = 1 << 2
	touchAtomic = 1 << 3
)

func (c *encoder) memory(m *Memory) {
	flags := bit(m.Send != Holder{}, memorySend) | bit(m.Recv != Holder{}, memoryRecv) |
		bit(len(m.Touches)+len(m.Segments) > 0, memoryLists) | bit(m.Separate, memorySeparate)
	s := append(c.shape, byte(flags))
	for _, h := range [...]*Holder{&m.Send, &m.Recv} {
		if *h != (Holder{}) {
			s = appendInt(appendInt(appendInt(appendInt(s, h.Object), h.Argument), h.Offset), h.Size)
		}
	}
	if flags&memoryLists != 0 {
		s = appendInt(appendInts(s, m.Segments), len(m.Touches))
	}
	var last Addr
	for _, t := range m.Touches {
		s = append(s, byte(uint64(t.Kind)|bit(t.Polls, touchPolls)|bit(t.Atomic, touchAtomic)))
		s = appendInt(appendInt(appendInt(s, t.Site), t.Object), t.Addr-last)
		s, last = appendInt(appendInt(appendInt(s, t.Length), t.Count), t.Stride), t.Addr
	}
	c.shape = s
}

func (d *decoder) object() ObjectID {
	id := ObjectID(d.shape.int())
	d.require(uint(id) < uint(len(d.tables.Objects)))
	return id
}

func (d *decoder) holder() Holder {
	h := Holder{Object: d.object(), Argument: d.object(), Offset: d.shape.int(), Size: d.shape.int()}
	d.require(h.isValid())
	return h
}

func (d *decoder) readMemory(e *Event) {
	if d.memory == nil {
		d.memory = new(Memory)
	}
	s, m := &d.shape, d.memory
	flags := s.byte()
	*m = Memory{Touches: m.Touches[:0], Separate: flags&memorySeparate != 0}
	e.Memory = m
	if flags&memorySend != 0 {
		m.Send = d.holder()
	}
	if flags&memoryRecv != 0 {
		m.Recv = d.holder()
	}
	if flags&memoryLists == 0 {
		return
	}
	scanInts(s, &m.Segments)
	var last Addr
	for n := s.length(); n > 0 && !s.failed; n-- {
		kind := s.byte()
		t := Touch{
			Kind: TouchKind(kind & 3), Polls: kind&touchPolls != 0, Atomic: kind&touchAtomic != 0,
			Site: SiteID(s.int()), Object: d.object(), Addr: last + Addr(s.int()),
			Length: s.int(), Count: s.int(), Stride: s.int(),
		}
		d.require(t.isValid() && uint(t.Site) < uint(len(d.tables.Sites)))
		m.Touches, last = append(m.Touches, t), t.Addr
	}
}
