package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/rndv-project/rndv/traces"
)

// Variable is one that has a fixed place in a frame, or in its module.
type Variable struct {
	Name     string
	Declared Line
	// IsOpen says that what follows it may be addressed through it, as in a common block.
	IsOpen bool

	module  *Module
	id      dwarf.Offset
	entry   *dwarf.Entry // until its file has been read
	of      *dataType
	base    base
	offset  int64
	inScope bool
	block   []span // its scope, where that is narrower than its function and can be trusted
	reach   uint64 // of a static one: the highest end of it and those before it
}

// Size returns its size in bytes.
func (v *Variable) Size() int64 { return v.of.size }

// Type returns its type as the source has it.
func (v *Variable) Type() string { return v.of.name }

// Layout returns what its bytes hold, or nil if they may hold anything.
func (v *Variable) Layout() *traces.Member { return v.module.layout(v.of) }

// IsVisibleAt reports whether an instruction of the variable's own function may lie within its scope.
func (v *Variable) IsVisibleAt(in *Instruction) bool {
	return v.block == nil || in.module != v.module || anyHas(v.block, in.address)
}

// base is what a location counts from.
type base uint8

const (
	unknownBase base = iota
	moduleBase
	frameBase
	stackPointer
	framePointer
	frameEnd
)

// The operations of DWARF 5, section 7.7.1, that a fixed location is made of.
const (
	opAddr         = 0x03
	opReg0         = 0x50
	opBreg0        = 0x70
	opFbreg        = 0x91
	opCallFrameCFA = 0x9c
	opAddrx        = 0xa1
)

var registers = map[elf.Machine]map[byte]base{
	elf.EM_X86_64:  {6: framePointer, 7: stackPointer},
	elf.EM_AARCH64: {29: framePointer, 31: stackPointer},
}

// signedLEB128 reads a number that fills b.
func signedLEB128(b []byte) (int64, bool) {
	value, n := binary.Uvarint(b)
	unused := max(64-7*n, 0)
	return int64(value) << unused >> unused, n > 0 && n == len(b)
}

// locate reads an expression of a single operation.
func (m *Module) locate(e *dwarf.Entry, attribute dwarf.Attr) (base, int64) {
	expression, _ := e.Val(attribute).([]byte)
	if len(expression) == 0 {
		return unknownBase, 0
	}
	op, operand := expression[0], expression[1:]
	offset, hasOffset := signedLEB128(operand)
	switch {
	case op == opAddr && len(operand) == 8:
		return moduleBase, int64(m.order.Uint64(operand))
	case op == opAddrx && hasOffset:
		index, _ := binary.Uvarint(operand)
		first, _ := m.unitOf(e.Offset).entry.Val(dwarf.AttrAddrBase).(int64)
		if at := uint64(first) + 8*index; at < uint64(max(len(m.addresses)-7, 0)) {
			return moduleBase, int64(m.order.Uint64(m.addresses[at:]))
		}
	case op == opFbreg && hasOffset:
		return frameBase, offset
	case op-opBreg0 < 32 && hasOffset:
		return registers[m.machine][op-opBreg0], offset
	case attribute != dwarf.AttrFrameBase || len(operand) > 0:
	case op == opCallFrameCFA:
		return frameEnd, 0
	case op-opReg0 < 32:
		return registers[m.machine][op-opReg0], 0
	}
	return unknownBase, 0
}

func isVariable(e *dwarf.Entry) bool {
	return e.Tag == dwarf.TagVariable || e.Tag == dwarf.TagFormalParameter
}

// variable returns nil for an entry that is none of the program's, or that has no fixed place and size.
func (m *Module) variable(e *dwarf.Entry) *Variable {
	from, offset := m.locate(e, dwarf.AttrLocation)
	if !isVariable(e) || from == unknownBase || valueOf[bool](m, e, dwarf.AttrArtificial) {
		return nil
	}
	v := &Variable{Name: valueOf[string](m, e, dwarf.AttrName), module: m, of: m.typeOf(e), base: from, offset: offset}
	if v.of.size <= 0 || v.Name == "" {
		return nil
	}
	v.Declared.Line, v.IsOpen = int(valueOf[int64](m, e, dwarf.AttrDeclLine)), v.of.isOpen
	v.id, v.entry = e.Offset, e
	return v
}

// found completes a variable that a buffer lies in.
func (v *Variable) found() *Variable {
	if v.entry != nil {
		v.Declared.File, v.entry = v.module.fileOf(v.entry, dwarf.AttrDeclFile), nil
	}
	return v
}

// Frame is where an instruction's function has its frame.
type Frame struct {
	StackPointer, FramePointer uint64
	End                        uint64 // the canonical frame address
}

func (f Frame) addressOf(v *Variable) uint64 {
	return [...]uint64{stackPointer: f.StackPointer, framePointer: f.FramePointer, frameEnd: f.End}[v.base] + uint64(v.offset)
}

// Local returns the variable of a frame that holds an address, and where it begins.
// An optimizer gives one place to several variables and may then merge their code, so a place that is shared is left alone.
func (in *Instruction) Local(frame Frame, address uint64) (holder *Variable, start uint64) {
	if !in.hasScopes() {
		return nil, 0
	}
	if in.locals == nil {
		in.locals = []*Variable{}
		in.listLocals(in.scopes[in.own])
	}
	var first *Variable
	for _, v := range in.locals {
		at := frame.addressOf(v)
		if address-at >= uint64(v.Size()) {
			continue
		}
		if first != nil && (at != start || v.of.name != first.of.name || v.Size() != first.Size()) || v.inScope && holder != nil {
			return nil, 0
		}
		if first, start = v, at; v.inScope {
			holder = v.found()
		}
	}
	return holder, start
}

func (in *Instruction) listLocals(scope *node) {
	m, function, optimized := in.module, in.scopes[in.own], in.isOptimized()
	from, offset := m.locate(function.Entry, dwarf.AttrFrameBase)
	inScope, isInnermost := slices.Contains(in.scopes, scope), !slices.ContainsFunc(in.scopes, isInlined)
	for _, child := range scope.children {
		if child.Tag == dwarf.TagLexDwarfBlock || isInlined(child) {
			in.listLocals(child)
		}
		v := m.variable(child.Entry)
		if v != nil && v.base == frameBase {
			v.base, v.offset = from, v.offset+offset
		}
		// Without an optimizer each variable has a place of its own, but GCC may still reuse a large one's.
		if v == nil || v.base < stackPointer || !inScope && !optimized {
			continue
		}
		v.inScope = inScope && (!optimized || !isInnermost || v.Declared.Line <= in.Line.Line)
		if scope != function && !optimized && in.unit.isIn(cLanguages) { // a destructor may run at the edge of a scope
			v.block = scope.code
		}
		in.locals = append(in.locals, v)
	}
}

func isInlined(n *node) bool { return n.Tag == dwarf.TagInlinedSubroutine }

// Static returns the variable of the instruction's module that holds an address, and where it begins.
// Variables that share bytes, by EQUIVALENCE or by the linker's merging, are left alone.
func (in *Instruction) Static(address uint64) (holder *Variable, start uint64) {
	m := in.module
	if !anyHas(m.data, address) {
		return nil, 0
	}
	if m.statics == nil {
		m.listStatics()
	}
	i := sort.Search(len(m.statics), func(i int) bool { return uint64(m.statics[i].offset) > address }) - 1
	for ; i >= 0 && m.statics[i].reach > address; i-- {
		switch v := m.statics[i]; {
		case address-uint64(v.offset) >= uint64(v.Size()):
		case holder == nil:
			holder = v
		case v.offset != holder.offset || v.of.name != holder.of.name || v.Size() != holder.Size():
			return nil, 0
		}
	}
	if holder == nil {
		return nil, 0
	}
	return holder.found(), uint64(holder.offset)
}

func (m *Module) listStatics() {
	m.statics = []*Variable{}
	r, inCommon := m.dwarf.Reader(), false
	for e, _ := r.Next(); e != nil; e, _ = r.Next() {
		inCommon = e.Tag == dwarf.TagCommonDwarfBlock || inCommon && e.Tag == dwarf.TagVariable
		if from, address := m.locate(e, dwarf.AttrLocation); from != moduleBase || !anyHas(m.data, uint64(address)) {
			continue
		}
		if v := m.variable(e); v != nil {
			v.IsOpen = v.IsOpen || inCommon
			m.statics = append(m.statics, v)
		}
	}
	slices.SortStableFunc(m.statics, func(a, b *Variable) int { return cmp.Compare(a.offset, b.offset) })
	var reach uint64
	for i, v := range m.statics {
		// Storage that is equivalenced goes on for as far as the longest of its variables.
		end := uint64(v.offset + v.Size())
		shares := reach > uint64(v.offset) || i+1 < len(m.statics) && uint64(m.statics[i+1].offset) < end
		reach = max(reach, end)
		v.reach, v.IsOpen = reach, v.IsOpen || shares && m.unitOf(v.entry.Offset).isIn(fortranLanguages)
	}
}
