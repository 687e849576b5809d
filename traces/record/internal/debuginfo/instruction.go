package debuginfo

import (
	"debug/dwarf"
	"slices"
	"sort"
)

// Line is a place in the source.
type Line struct {
	File     string
	Line     int
	Function string
}

// Instruction is one that calls MPI or a hook, or that a call of MPI returns to.
type Instruction struct {
	Line
	module  *Module
	address uint64
	unit    *unit

	// These are read on first use.
	read     bool
	function *function
	scopes   []*node // outermost first
	own      int     // of those, the function whose frame it runs in
	locals   []*Variable
}

// At returns the instruction at an address, of which nothing may be known.
func (m *Module) At(address uint64) *Instruction {
	in := &Instruction{Line: Line{Function: m.Function(address)}, module: m, address: address, unit: m.unitAt(address)}
	if in.unit == nil {
		return in
	}
	rows := in.unit.rows
	if i := sort.Search(len(rows), func(i int) bool { return rows[i].low > address }) - 1; i >= 0 && rows[i].has(address) {
		in.File, in.Line.Line = rows[i].file.Name, rows[i].line
	}
	return in
}

// hasScopes reports whether the instruction's function is described.
func (in *Instruction) hasScopes() bool {
	if in.read || in.unit == nil {
		return in.scopes != nil
	}
	in.read = true
	i := slices.IndexFunc(in.unit.functions, func(f function) bool { return anyHas(f.code, in.address) })
	if i < 0 {
		return false
	}
	in.function = &in.unit.functions[i]
	if in.function.tree == nil {
		in.function.tree = in.module.treeAt(in.function.offset)
	}
	in.scopes = in.function.tree.pathTo(in.address)
	for i, scope := range in.scopes {
		if scope.Tag == dwarf.TagSubprogram {
			in.own = i
		}
	}
	return in.scopes != nil
}

func (in *Instruction) isOptimized() bool { return in.unit.isOptimized(in.scopes[in.own]) }

// Inliners lists the calls that the compiler has inlined around the instruction, innermost first.
func (in *Instruction) Inliners() (calls []Line) {
	if !in.hasScopes() {
		return nil
	}
	m, caller := in.module, in.Function
	for _, scope := range in.scopes[in.own:] {
		if scope.Tag == dwarf.TagInlinedSubroutine {
			line, _ := scope.Val(dwarf.AttrCallLine).(int64)
			calls = append(calls, Line{m.fileOf(scope.Entry, dwarf.AttrCallFile), int(line), caller})
			caller = valueOf[string](m, scope.Entry, dwarf.AttrName)
		}
	}
	slices.Reverse(calls)
	return calls
}
