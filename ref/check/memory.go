package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// A buffer is storage of the program's (3.2.2). Where a recording says which variable or heap block that is,
// the buffer is held to its size, and in memory_types.go to its type.

// lent is a buffer with the object that it lies in.
type lent struct {
	datatype.Buffer
	traces.Holder
}

// end returns the address past the object.
func (l *lent) end() int64 { return l.Address - l.Offset + l.Size }

// holderOf returns where the buffer of an operation lies. A persistent one's was found when its request was made.
func (r *rank) holderOf(o *op, writes bool) traces.Holder {
	m, name := r.event.Memory, o.name
	if r.starting != nil {
		m, name = r.starting.memory, r.starting.call.name
	}
	switch {
	case m == nil:
		return traces.Holder{}
	case writes && mpi.Of(name).On(mpi.Recv)&mpi.Buffer != 0:
		return m.Recv
	}
	return m.Send
}

func (c *checker) judgeHolder(o *op, l lent, t *typeInfo, writes bool) {
	seen := c.report.Memory
	if seen == nil {
		return
	}
	seen.Buffers++
	object, argument := &c.trace.Objects[l.Object], &c.trace.Objects[l.Argument]
	if object.Storage == traces.Freed && l.beginsInside() {
		o.marks |= spoiled
		c.flagAbout(ruleFreedBuffer, l.Holder, []call{o.call}, "rank %d passes memory that it has freed", o.rank)
		return
	}
	if l.Size > 0 {
		seen.Sized++
		c.judgeSize(o, l, t, writes)
	}
	if object.Type != "" || argument.Type != "" {
		seen.Typed++
		c.judgeTypes(o.call, l)
	}
}

// beginsInside is false of an address that is only a base for displacements, and lies in the object by chance.
func (l *lent) beginsInside() bool {
	_, low, _, err := l.Type.Span(l.Count)
	return err == nil && l.Offset+low >= 0 && l.Offset+low < l.Size
}

// overruns reports whether a buffer goes on past its object. Displacements in bytes may lead to other variables (5.1.12).
func (c *checker) overruns(l lent, t *typeInfo) bool {
	_, _, high, _ := l.Type.Span(l.Count)
	if l.Address+high <= l.end() || !l.beginsInside() {
		return false
	}
	_, _, firstEnd, _ := l.Type.Span(1)
	switch t.placing {
	case byAddresses:
		return l.Address+firstEnd <= l.end()
	case byBlocks:
		sharing, _ := datatype.Overlap(l.Buffer, c.bytesAt(l.end(), 1))
		return sharing == datatype.Overlapping
	}
	return true
}

// overrun is a buffer that is too long for its object, and may yet get a message that is not.
type overrun struct {
	lent
	call call
}

func (c *checker) judgeSize(o *op, l lent, t *typeInfo, writes bool) {
	if !c.overruns(l, t) {
		return
	}
	switch row, e := mpi.Of(o.name), o.owner.event; {
	case writes && o.side == recvSide:
		o.overrun = &overrun{l, o.call}
	case writes && row.Class == mpi.RMA:
		c.flagOverrun(overrun{l, o.call}, c.size(e.Extra.Count, e.Extra.Type))
	case writes && row.Object != "":
		c.flagOverrun(overrun{l, o.call}, 0) // the file may end first
	default:
		o.marks |= spoiled
		c.flagOverrun(overrun{l, o.call}, l.Count*l.Type.Size())
	}
}

// judgeOverrun runs when a receive has ended.
func (c *checker) judgeOverrun(o *op) {
	received := int64(0)
	if o.result.hasStatus && o.result.bytes >= 0 {
		received = o.result.bytes
	} else if o.partner != nil && !o.isPooled() {
		received = o.partner.bytes
	}
	if c.flagOverrun(*o.overrun, received) {
		o.marks |= spoiled
	}
	o.overrun = nil
}

// flagOverrun reports whether the bytes that were moved went past the object.
func (c *checker) flagOverrun(x overrun, moved int64) (touched bool) {
	size, _, high, _ := x.Type.Span(x.Count)
	for _, part := range c.stretch(x.Type, x.Address, 0, min(moved, size)) {
		_, _, end, _ := part.Type.Span(part.Count)
		touched = touched || part.Address+end > x.end()
	}
	broken, format := ruleBufferSize, "rank %d's buffer reaches over %d bytes, and its memory has %d"
	if !touched {
		broken, format = broken.asWarning(), format+"; no byte beyond those is known to have been touched"
	}
	c.flagAbout(broken, x.Holder, []call{x.call}, format, x.call.rank, high, x.Size-x.Offset)
	return touched
}

// overrunsMember reports a receive that reaches its call's send buffer only by running past the member that it begins with.
// That alone is no fault, since a struct is one storage (5.1.12).
func (c *checker) overrunsMember(u *use, shared int64) bool {
	layout := c.trace.Objects[u.holder.Object].Layout
	if !u.writes || layout == nil || layout.Class != traces.Record || u.holder.Offset >= layout.End() {
		return false
	}
	member := leafAt(layout, u.holder.Offset)
	room := member.end - u.holder.Offset
	if _, _, high, _ := u.buffer.Type.Span(u.buffer.Count); member.Member != nil && shared >= u.buffer.Address+room {
		c.flagAbout(ruleBufferSize, u.holder, []call{u.op.call}, "rank %d's receive buffer reaches over %d bytes, and the member %s has %d; "+
			"the rest covers the send buffer", u.op.rank, high, member.path[1:], room)
		return true
	}
	return false
}

// flagAbout is flagf, with a note on the memory in question.
func (c *checker) flagAbout(broken rule, h traces.Holder, calls []call, format string, args ...any) {
	if e, first := c.record(broken, uint64(traces.Digest([]byte(format))), calls); first {
		e.Message, e.Notes = fmt.Sprintf(format, args...), c.describeHolder(h)
	}
}

func (c *checker) describeHolder(h traces.Holder) (notes []string) {
	object, argument := &c.trace.Objects[h.Object], &c.trace.Objects[h.Argument]
	if h.Object != 0 {
		where := "is"
		if h.Offset > 0 {
			where = fmt.Sprintf("begins at byte %d of", h.Offset)
		}
		notes = append(notes, fmt.Sprintf("The memory %s %s.", where, c.describeObject(object, h.Size)))
	}
	if h.Argument != 0 && object.Type == "" {
		notes = append(notes, fmt.Sprintf("It is passed as %s, which points to %s%s.", argument.Name, argument.Type, c.madeAt(argument, "declared")))
	}
	return notes
}

func (c *checker) describeObject(o *traces.Object, size int64) string {
	switch o.Storage {
	case traces.OnHeap:
		return fmt.Sprintf("a heap block of %d bytes%s", size, c.madeAt(o, "allocated"))
	case traces.Freed:
		return fmt.Sprintf("a heap block of %d bytes%s", size, c.madeAt(o, "freed"))
	}
	return fmt.Sprintf("the variable %s, of type %s%s", o.Name, o.Type, c.madeAt(o, "declared"))
}

func (c *checker) madeAt(o *traces.Object, verb string) string {
	if o.Site == 0 {
		return ""
	}
	places := []string{c.trace.Sites[o.Site].String()}
	if user := c.firstWithSource(o.Site, o.Caller); user != o.Site {
		places = append(places, c.trace.Sites[user].String())
	}
	return ", " + verb + " at " + strings.Join(places, " from ")
}

// lendToWindow judges the memory of a window or an attachment. Only an access can show that it is too short.
func (c *checker) lendToWindow(o *op, e *traces.Event) *lent {
	if e.Memory == nil || e.Extra.Count <= 0 || c.report.Memory == nil {
		return nil
	}
	l := &lent{c.bytesAt(e.Extra.Disp, e.Extra.Count), e.Memory.Send}
	if c.trace.Objects[l.Object].Storage == traces.Freed {
		c.flagAbout(ruleFreedBuffer, l.Holder, []call{o.call}, "rank %d passes memory that it has freed", o.rank)
		return nil
	}
	if l.Size > 0 && c.overruns(*l, &typeInfo{}) {
		c.flagOverrun(overrun{*l, o.call}, 0)
	}
	return l
}

// judgeTarget holds an access to the object that its window was made of.
func (c *checker) judgeTarget(k call, w *windowPart, footprint datatype.Buffer) {
	memory := w.memory
	if _, _, high, _ := footprint.Type.Span(footprint.Count); memory.Size > 0 && footprint.Address+high > memory.end() {
		c.flagAbout(ruleBufferSize, memory.Holder, []call{k, w.made},
			"rank %d accesses a part of the window of rank %d that lies beyond its memory", k.rank, w.made.rank)
	}
}

// startMemory counts buffers only in a trace that says something of the program's memory.
func (c *checker) startMemory() {
	t := c.trace
	if len(t.Objects) <= 1 && len(t.Frames) <= 1 && !slices.ContainsFunc(t.Processes, func(p traces.Process) bool { return p.Heap || p.Instrumented }) {
		return
	}
	seen := &MemoryCoverage{Heap: len(t.Processes) > 0, LoadsAndStores: len(t.Processes) > 0}
	for _, p := range t.Processes {
		seen.Heap, seen.LoadsAndStores = seen.Heap && p.Heap, seen.LoadsAndStores && p.Instrumented
	}
	c.report.Memory, c.mismatches = seen, map[typeKey]*mismatch{}
}
