package record

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record/internal/debuginfo"
)

// The rank's file has addresses, frames and heap blocks. With the program's DWARF they become the facts of traces.Memory.

// scope is a frame, or a variable in one, that a buffer has been lent from.
type scope struct {
	outermost, end uint64 // of its thread's stack, and of its frame
	caller         *place
	variable       *debuginfo.Variable // nil if it is not known
	touch          traces.Touch        // that its end is
}

type objectKey struct {
	traces.Object
	layout string
}

type argument struct {
	*debuginfo.Argument
	id traces.ObjectID
}

type argumentKey struct {
	*place
	row      *mpi.Call
	side     mpi.Side
	datatype traces.TypeID
}

func (r *rankReader) setMemoryField(c *call, key field, value int64) {
	holder := &c.memory.Send
	if c.side == &c.Recv {
		holder = &c.memory.Recv
	}
	switch key {
	case fFrames:
		c.stack = r.stacks[value]
	case fScript:
		r.noteScript(c, r.sites[value])
	case fBlock:
		holder.Object = r.shared.block(traces.OnHeap, r.stacks[value])
	case fFreedBlock:
		holder.Object = r.shared.block(traces.Freed, r.stacks[value])
	case fBlockOffset:
		holder.Offset = r.size(value)
	case fBlockSize:
		holder.Size = r.size(value)
	case fSegment:
		c.memory.Segments = append(c.memory.Segments, traces.Addr(value))
	case fSeparate:
		c.memory.Separate = true
	default:
		r.fail()
	}
}

func (r *rankReader) size(value int64) int64 {
	if value < 0 || value > 1<<56 {
		r.fail()
	}
	return value
}

func (r *rankReader) readTouches() {
	t, site := new(traces.Touch), rankSite{}
	for key, value := r.field(); key != fEnd; key, value = r.field() {
		switch key {
		case fTouch:
			r.touches = append(r.touches, traces.Touch{
				Kind: traces.TouchKind(value & 3), Polls: value&touchPolls != 0, Atomic: value&touchAtomic != 0, Count: 1, Length: 1,
			})
			t = &r.touches[len(r.touches)-1]
		case fSite:
			if site = r.sites[value]; site.place != nil {
				t.Site = r.shared.statement(site.place)
			}
		case fBlock:
			t.Object = r.shared.block(traces.OnHeap, r.stacks[value])
		case fAddress:
			t.Addr = traces.Addr(value)
		case fBytes:
			if t.Length = r.size(value); t.Kind == traces.Loads && t.Length <= 8 && site.place != nil && site.instruction != nil {
				r.noteIfPolling(site.instruction)
			}
		case fCount:
			t.Count = r.size(value)
		case fLocalStride:
			t.Stride = r.size(value)
		default:
			r.fail()
		}
	}
}

// noteIfPolling looks at the source of the last touch, a load of one word: a poll that succeeds at once is like any other load.
// Without the source, it is taken for one beside MPI_Win_sync.
func (r *rankReader) noteIfPolling(in *debuginfo.Instruction) {
	may, known := in.MayWait()
	if t := &r.touches[len(r.touches)-1]; may {
		t.Polls = true
	} else if !known {
		r.sourceless = append(r.sourceless, len(r.touches)-1)
	}
}

// firstOwn passes over the lines of C++'s library, and of the C library's inline functions.
func (t *tables) firstOwn(sites []traces.SiteID) int {
	return max(slices.IndexFunc(sites, func(id traces.SiteID) bool { return !systemHeader.MatchString(t.siteList[id].File) }), 0)
}

var systemHeader = regexp.MustCompile(`/include/(.*/)?(c\+\+|bits)/`)

// statement returns one site for all the instructions of a line.
func (t *tables) statement(p *place) traces.SiteID {
	if p.statement == 0 {
		lines := t.linesOf(p)
		site := t.siteList[lines[t.firstOwn(lines)]]
		if site.File != "" {
			site.Offset, site.BuildID = 0, ""
		}
		p.statement = t.line(site)
	}
	return p.statement
}

// block returns the object for the heap blocks that some frames have allocated or freed.
func (t *tables) block(storage traces.Storage, by *stack) traces.ObjectID {
	if by == nil {
		by = new(stack)
	}
	if by.blocks[storage] == 0 {
		sites := t.shown(by.frames)
		first := t.firstOwn(sites)
		made := traces.Object{Storage: storage}
		if len(sites) > 0 {
			made.Site, made.Caller = sites[first], t.chain(sites[first+1:], 0)
		}
		if by.blocks == nil {
			by.blocks = map[traces.Storage]traces.ObjectID{}
		}
		by.blocks[storage] = t.object(made, nil)
	}
	return by.blocks[storage]
}

func (t *tables) variable(v *debuginfo.Variable, storage traces.Storage) traces.ObjectID {
	if t.variables[v] == 0 {
		made := traces.Object{Storage: storage, Name: v.Name, Type: v.Type(), Site: t.line(withLine(traces.Site{}, v.Declared))}
		t.variables[v] = t.object(made, v.Layout())
	}
	return t.variables[v]
}

// object numbers alike the copies of a variable that several calls, or several modules, have.
func (t *tables) object(made traces.Object, layout *traces.Member) traces.ObjectID {
	key := objectKey{made, fmt.Sprint(layout)} // a template's instances may differ in no more
	if t.objects[key] == 0 {
		made.Layout = layout
		t.objects[key] = t.w.AddObject(made)
	}
	return t.objects[key]
}

// locateBuffers finds the variables of a call that has been entered.
func (r *rankReader) locateBuffers(c *call) {
	row := mpi.Of(c.Call)
	if c.stack == nil || c.stack.outermost == 0 {
		r.scopes = r.scopes[:0] // what it lends may lie where one of them was
	}
	if c.stack == nil || len(c.stack.frames) == 0 || row.OneSided() {
		return
	}
	r.leaveScopes(c.stack, &c.memory)
	lends := row.Takes(mpi.NewRequest) || row.Class == mpi.RMA || row.Class == mpi.SplitBegin
	side := func(which mpi.Side, h *traces.Holder, address traces.Addr, of traces.TypeID, lends bool) {
		own := &c.stack.frames[0]
		a := r.shared.argument(argumentKey{own.place, row.As(c.Name), which, of})
		if h.Argument = a.id; lends && a.id != 0 && own.instruction.IsCopy(a.Argument, own.Frame, uint64(address)) {
			c.ended = append(c.ended, traces.Touch{Kind: traces.Leaves, Object: a.id, Addr: address, Length: 1, Count: 1})
			return
		}
		r.locate(c.stack, h, uint64(address), lends)
	}
	if c.Send.Place == traces.At {
		side(mpi.Send, &c.memory.Send, c.Send.Addr, c.Send.Type, lends)
	}
	if c.Recv.Place == traces.At {
		side(mpi.Recv, &c.memory.Recv, c.Recv.Addr, c.Recv.Type, lends)
	}
	if (c.Call == traces.WinCreate || c.Call == traces.WinAttach) && c.Extra != nil && c.Extra.Count > 0 {
		side(mpi.Send, &c.memory.Send, traces.Addr(c.Extra.Disp), traces.Byte, true)
	}
}

func (r *rankReader) locate(s *stack, h *traces.Holder, address uint64, lends bool) {
	if h.Object != 0 || address == 0 {
		return
	}
	t := r.shared
	hold := func(v *debuginfo.Variable, storage traces.Storage, offset uint64) {
		if h.Object, h.Offset = t.variable(v, storage), int64(offset); !v.IsOpen {
			h.Size = v.Size()
		}
	}
	i := slices.IndexFunc(s.frames, func(f frame) bool { return f.StackPointer <= address && address < f.End })
	if i >= 0 && t.resolved(s.frames[i].place).instruction != nil {
		f := &s.frames[i]
		lent := scope{touch: traces.Touch{Addr: traces.Addr(f.StackPointer), Length: int64(f.End - f.StackPointer)}}
		if v, start := f.instruction.Local(f.Frame, address); v != nil {
			hold(v, traces.OnStack, address-start)
			lent = scope{variable: v, touch: traces.Touch{Object: h.Object, Addr: traces.Addr(start), Length: v.Size()}}
		}
		if lends && s.outermost != 0 && i+1 < len(s.frames) {
			lent.outermost, lent.end, lent.caller = s.outermost, f.End, s.frames[i+1].place
			r.lend(lent)
		}
		return
	}
	// Another thread's stack may have been used anew since it was last seen.
	r.scopes = slices.DeleteFunc(r.scopes, func(lent scope) bool { return address-uint64(lent.touch.Addr) < uint64(lent.touch.Length) })
	for _, f := range s.modules(t) {
		offset := address - (f.address - f.Offset)
		if v, start := f.instruction.Static(offset); v != nil {
			hold(v, traces.Static, offset-start)
			return
		}
	}
}

// modules returns a frame of each module that has DWARF.
func (s *stack) modules(t *tables) []frame {
	if s.described == nil {
		s.described = []frame{}
		for _, f := range s.frames {
			isNew := !slices.ContainsFunc(s.described, func(other frame) bool { return other.Module == f.Module })
			if isNew && !within(systemModule, f.Site) && t.resolved(f.place).File != "" && f.instruction != nil {
				s.described = append(s.described, f)
			}
		}
	}
	return s.described
}

func (r *rankReader) lend(lent scope) {
	const mostScopes = 1 << 10 // threads that have ended leave theirs behind
	lent.touch.Kind, lent.touch.Count = traces.Leaves, 1
	isKnown := slices.ContainsFunc(r.scopes, func(s scope) bool { return s.touch.Addr == lent.touch.Addr && s.touch.Object == lent.touch.Object })
	if !isKnown {
		r.scopes = append(r.scopes[max(len(r.scopes)-mostScopes, 0):], lent)
	}
}

// leaveScopes notes the ends of those that a thread's stack no longer has.
func (r *rankReader) leaveScopes(s *stack, m *traces.Memory) {
	if s == r.lastStack {
		return
	}
	r.lastStack = s
	r.scopes = slices.DeleteFunc(r.scopes, func(lent scope) bool {
		if lent.outermost != s.outermost {
			return false
		}
		for i, f := range s.frames[:len(s.frames)-1] {
			if f.End == lent.end && s.frames[i+1].place == lent.caller {
				if in := r.shared.resolved(f.place).instruction; lent.variable == nil || in == nil || lent.variable.IsVisibleAt(in) {
					return false
				}
			}
		}
		m.Touches = append(m.Touches, lent.touch)
		return true
	})
}

// attachMemory ends a call's facts. The touches so far came before it returned, and after every call that has.
func (r *rankReader) attachMemory(c *call) {
	m := &c.memory
	for _, i := range r.sourceless {
		r.touches[i].Polls = r.touches[i].Polls || c.Call == traces.WinSync || r.lastCall == traces.WinSync
	}
	m.Touches = append(m.Touches, r.touches...)
	r.touches, r.sourceless, r.lastCall = append(r.touches[:0], c.ended...), r.sourceless[:0], c.Call
	if m.Send != (traces.Holder{}) || m.Recv != (traces.Holder{}) || len(m.Touches)+len(m.Segments) > 0 || m.Separate {
		c.Memory = m
	}
}

func (t *tables) argument(key argumentKey) argument {
	if t.resolved(key.place).File == "" || key.instruction == nil || key.datatype < 0 {
		return argument{}
	}
	passed := datatype.Predefined(t.typeList[key.datatype].name)
	if passed == nil {
		key.datatype = traces.NullType // no derived type is told from another by its argument's text
	}
	found, known := t.arguments[key]
	if known {
		return found
	}
	find := func(role mpi.Role) int {
		return slices.IndexFunc(key.row.Args, func(a mpi.Arg) bool { return a.Role == role && (a.Side == 0 || a.Side&key.side != 0) })
	}
	p := debuginfo.Parameters{Procedure: "mpi_" + key.row.Text, Count: len(key.row.Args), Buffer: find(mpi.Buffer), Datatype: find(mpi.Type)}
	if key.row.Takes(mpi.Buffer) == (p.Datatype < 0) {
		p.Buffer = -1 // its datatypes are a list
	} else if p.Buffer < 0 {
		p.Buffer = find(mpi.Disp) // a window's memory
	}
	wasPassed := func(word string) bool {
		return passed != nil && strings.HasPrefix(strings.ToLower(word), "mpi_") && datatype.Predefined(word) == passed
	}
	if p.Buffer >= 0 {
		if a := key.instruction.Argument(p, wasPassed); a != nil {
			made := traces.Object{Storage: traces.Named, Name: a.Text, Type: a.Type, Site: t.line(withLine(traces.Site{}, a.Declared))}
			if a.IsIndirect {
				made.Storage = traces.Pointer
			}
			found = argument{a, t.object(made, a.Layout)}
		}
	}
	t.arguments[key] = found
	return found
}
