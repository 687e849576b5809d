package traces

import (
	"iter"
	"math/bits"
	"slices"
)

// MaxLevels is the most stride levels that an ARMCI transfer may have.
const MaxLevels = 8

// Access holds the arguments of an ARMCI call, or of a scenario's load or
// store. Of the rest of its [Event], Request is the handle (NullRequest for an
// implicit one), Send.Payload is the bytes that the call writes, and a Result's
// Payload is those that it read. Value is the size of an allocation, a number
// of mutexes, a mutex, the operand of an atomic, or the value of a flag.
type Access struct {
	Peer WorldRank
	// Counts is the shape. A contiguous transfer has its bytes here. A strided
	// one has the bytes of a run, then a repeat count for each level. A vector
	// has the bytes of each segment.
	Counts []int64
	Vector bool
	// Local is in the caller's memory, and Remote in Peer's. A transfer
	// without a local address uses a buffer that nothing else does.
	Local, Remote Layout
	Element       Element // of an accumulate or an atomic
	Scale         []byte  // of an accumulate: one Element, little-endian
	// Notifies says that a put sets the int at Flag in Peer's memory, after its data.
	Notifies bool
	Flag     Addr
	// Old is what an atomic returned, or the ticket that a lock was granted with.
	Old    int64
	HasOld bool
}

// Layout says where one side of a transfer lies.
type Layout struct {
	Addrs   []Addr  // one, or for a vector one for each segment
	Strides []int64 // in bytes, one for each level
}

// Base returns the first address, or 0 if there is none.
func (l *Layout) Base() Addr {
	if len(l.Addrs) == 0 {
		return 0
	}
	return l.Addrs[0]
}

// Element is the type that an accumulate or an atomic works on.
type Element uint8

// The elements. Their values are part of the binary format, and are ARMCI-MPI's.
const (
	Int Element = iota
	Long
	Float
	Double
	Complex
	DoubleComplex
)

var elementNames = [...]string{"int", "long", "float", "double", "complex", "double_complex"}

func (e Element) String() string { return nameOf(elementNames[:], int(e)) }

// Size returns the element's size in bytes, and 0 for an unknown one.
func (e Element) Size() int {
	if e > DoubleComplex {
		return 0
	}
	return [...]int{4, 8, 4, 8, 8, 16}[e]
}

// Bytes returns the size of a transfer, or -1 if a count is negative or the size overflows.
func (a *Access) Bytes() int64 {
	var total uint64
	for i, n := range a.Counts {
		var high uint64
		if a.Vector || i == 0 {
			total += uint64(n)
		} else {
			high, total = bits.Mul64(total, uint64(n))
		}
		if n < 0 || high != 0 || int64(total) < 0 {
			return -1
		}
	}
	return int64(total)
}

// Runs yields the address and length of each run of bytes on one side, in the
// order in which they are packed. A side without addresses has none.
func (a *Access) Runs(l *Layout) iter.Seq2[Addr, int64] {
	return func(yield func(Addr, int64) bool) {
		if len(l.Addrs) == 0 || a.Bytes() <= 0 {
			return
		}
		if a.Vector {
			for i, addr := range l.Addrs {
				if a.Counts[i] > 0 && !yield(addr, a.Counts[i]) {
					return
				}
			}
			return
		}
		at, addr := make([]int64, len(l.Strides)), l.Addrs[0]
		for yield(addr, a.Counts[0]) {
			level := 0
			for ; level < len(at) && at[level] == a.Counts[level+1]-1; level++ {
				addr, at[level] = addr-Addr(at[level]*l.Strides[level]), 0
			}
			if level == len(at) {
				return
			}
			addr, at[level] = addr+Addr(l.Strides[level]), at[level]+1
		}
	}
}

// misfit says how the lists of an access disagree with each other or with its call.
func (a *Access) misfit(c Call) string {
	addresses, levels := 1, max(len(a.Counts)-1, 0)
	if a.Vector {
		addresses, levels = len(a.Counts), 0
	}
	for _, l := range [...]*Layout{&a.Local, &a.Remote} {
		switch {
		case len(l.Addrs) == 0 && len(l.Strides) == 0 && (l == &a.Local || !c.Transfers()):
		case len(l.Addrs) != addresses:
			return "each side needs one address, or for a vector one for each of its lengths"
		case len(l.Strides) != levels:
			return "each side with an address needs one stride fewer than there are counts"
		}
	}
	switch {
	case a.Element > DoubleComplex || c.atomic() && a.Element > Long:
		return "an atomic works on an int or a long"
	case c.Blocking() == ArmciAcc && len(a.Scale) != a.Element.Size():
		return "the scale must be one element"
	}
	return ""
}

func (a *Access) clone() *Access {
	if a == nil {
		return nil
	}
	c := *a
	c.Counts, c.Scale = slices.Clone(c.Counts), slices.Clone(c.Scale)
	for _, l := range [...]*Layout{&c.Local, &c.Remote} {
		l.Addrs, l.Strides = slices.Clone(l.Addrs), slices.Clone(l.Strides)
	}
	return &c
}

// The flags of an encoded access.
const (
	accessVector = 1 << iota
	accessNotifies
	accessOld
)

func (c *encoder) access(a *Access) {
	flags := bit(a.Vector, accessVector) | bit(a.Notifies, accessNotifies) | bit(a.HasOld, accessOld)
	s := appendInts(appendInt(append(c.shape, byte(flags), byte(a.Element)), a.Peer), a.Counts)
	s = append(appendInt(s, len(a.Scale)), a.Scale...)
	for _, l := range [...]*Layout{&a.Local, &a.Remote} {
		s = appendInts(s, l.Strides)
		c.tail = appendInts(c.tail, l.Addrs)
	}
	if a.Notifies {
		s = appendInt(s, a.Flag)
	}
	if a.HasOld {
		c.tail = appendInt(c.tail, a.Old)
	}
	c.shape = s
}

func (d *decoder) readAccess(e *Event) {
	if d.access == nil {
		d.access = new(accessStore)
	}
	s, a := &d.shape, &d.access.Access
	flags := s.byte()
	*a = Access{Vector: flags&accessVector != 0, Notifies: flags&accessNotifies != 0, HasOld: flags&accessOld != 0}
	a.Element = Element(s.byte())
	a.Peer = WorldRank(s.int())
	a.Counts = scanInts(s, &d.numbers)
	if n := s.length(); n > 0 {
		a.Scale = s.bytes(n)
	}
	d.access.addrs = d.access.addrs[:0]
	for _, l := range [...]*Layout{&a.Local, &a.Remote} {
		l.Strides, l.Addrs = scanInts(s, &d.numbers), scanInts(&d.tail, &d.access.addrs)
	}
	if a.Notifies {
		a.Flag = Addr(s.int())
	}
	if a.HasOld {
		a.Old = d.tail.int()
	}
	d.require(a.misfit(e.Call) == "")
	e.Access = a
}

// accessStore is what a decoder reuses from one access to the next.
type accessStore struct {
	Access
	addrs []Addr
}
