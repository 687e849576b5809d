package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"path"
	"regexp"
	"slices"
	"sort"
	"strings"
)

// unit is a compilation unit. All but its entry is read on first use, since a large program has thousands.
type unit struct {
	entry *dwarf.Entry
	read  bool

	files     []*dwarf.LineFile
	rows      []row // by address
	functions []function
	globals   map[string][]global
}

type unitSpan struct {
	span
	*unit
}

type row struct {
	span
	file *dwarf.LineFile
	line int
}

// function is one with code, and with those that it contains.
type function struct {
	code   []span
	offset dwarf.Offset
	module dwarf.Offset // Fortran's, or a namespace
	tree   *node
}

type global struct {
	entry  *dwarf.Entry
	module dwarf.Offset
}

// node is an entry with its children.
type node struct {
	*dwarf.Entry
	children []*node
	code     []span
}

// The languages of DWARF 5, table 7.17.
var (
	fortranLanguages = []int64{0x07, 0x08, 0x0e, 0x22, 0x23, 0x2d}
	cLanguages       = []int64{0x01, 0x02, 0x0c, 0x1d, 0x2c}
)

func (u *unit) isIn(languages []int64) bool {
	language, _ := u.entry.Val(dwarf.AttrLanguage).(int64)
	return slices.Contains(languages, language)
}

var optimizationLevel = regexp.MustCompile(` -O\S*`)

// isOptimized errs on the side of yes. GCC lists its flags; clang marks the functions that it has optimized.
func (u *unit) isOptimized(f *node) bool {
	const gnuAllCallSites = 0x2117
	switch producer, _ := u.entry.Val(dwarf.AttrProducer).(string); {
	case strings.HasPrefix(producer, "GNU") && strings.Contains(producer, " -g"):
		levels := optimizationLevel.FindAllString(producer, -1)
		return len(levels) > 0 && levels[len(levels)-1] != " -O0"
	case strings.Contains(producer, "clang"):
		return f.Val(dwarf.AttrCallAllCalls) != nil || f.Val(gnuAllCallSites) != nil
	}
	return true
}

func (m *Module) spansOf(e *dwarf.Entry) (spans []span) {
	ranges, _ := m.dwarf.Ranges(e)
	for _, r := range ranges {
		if r[0] > 1 && r[0] < r[1] { // the linker moves code that it has discarded to 0 or 1
			spans = append(spans, span{r[0], r[1]})
		}
	}
	return spans
}

func (m *Module) listUnits() {
	if m.dwarf == nil {
		return
	}
	r := m.dwarf.Reader()
	for e, _ := r.Next(); e != nil; e, _ = r.Next() {
		u := &unit{entry: e}
		m.units = append(m.units, u)
		for _, s := range m.spansOf(e) {
			m.code = append(m.code, unitSpan{s, u})
		}
		r.SkipChildren()
	}
	slices.SortStableFunc(m.code, func(a, b unitSpan) int { return cmp.Compare(a.low, b.low) })
}

func (m *Module) unitAt(address uint64) *unit {
	i := sort.Search(len(m.code), func(i int) bool { return m.code[i].low > address }) - 1
	if i < 0 || !m.code[i].has(address) {
		return nil
	}
	return m.open(m.code[i].unit)
}

func (m *Module) unitOf(offset dwarf.Offset) *unit {
	return m.units[max(sort.Search(len(m.units), func(i int) bool { return m.units[i].entry.Offset > offset })-1, 0)]
}

func (m *Module) open(u *unit) *unit {
	if !u.read {
		u.read, u.globals = true, map[string][]global{}
		m.readLines(u)
		r := m.dwarf.Reader()
		r.Seek(u.entry.Offset)
		if e, _ := r.Next(); e != nil && e.Children {
			m.listMembers(u, r, 0)
		}
	}
	return u
}

func (m *Module) readLines(u *unit) {
	rows, err := m.dwarf.LineReader(u.entry)
	if err != nil || rows == nil {
		return
	}
	before, discarded := dwarf.LineEntry{EndSequence: true}, false
	for next := (dwarf.LineEntry{}); rows.Next(&next) == nil; before = next {
		if before.EndSequence {
			discarded = next.Address <= 1
		} else if !discarded && before.Address < next.Address && before.File != nil {
			u.rows = append(u.rows, row{span{before.Address, next.Address}, before.File, before.Line})
		}
	}
	u.files = rows.Files()
	directory, _ := u.entry.Val(dwarf.AttrCompDir).(string)
	for _, file := range u.files {
		if file != nil && !path.IsAbs(file.Name) && path.IsAbs(directory) {
			file.Name = path.Join(directory, file.Name)
		}
	}
	slices.SortStableFunc(u.rows, func(a, b row) int { return cmp.Compare(a.low, b.low) })
}

func (m *Module) listMembers(u *unit, r *dwarf.Reader, module dwarf.Offset) {
	for e, _ := r.Next(); e != nil && e.Tag != 0; e, _ = r.Next() {
		name, _ := e.Val(dwarf.AttrName).(string)
		switch {
		case e.Tag == dwarf.TagVariable && name != "":
			u.globals[name] = append(u.globals[name], global{e, module})
		case (e.Tag == dwarf.TagNamespace || e.Tag == dwarf.TagModule) && e.Children:
			m.listMembers(u, r, e.Offset)
			continue
		case e.Tag == dwarf.TagSubprogram && e.Val(dwarf.AttrDeclaration) == nil:
			if code := m.readTree(r, e).allCode(); len(code) > 0 {
				u.functions = append(u.functions, function{code: code, offset: e.Offset, module: module})
			}
			continue
		}
		r.SkipChildren()
	}
}

// readTree reads the children of the entry that r has just read.
func (m *Module) readTree(r *dwarf.Reader, e *dwarf.Entry) *node {
	n := &node{Entry: e}
	if e.Tag == dwarf.TagSubprogram || e.Tag == dwarf.TagLexDwarfBlock || e.Tag == dwarf.TagInlinedSubroutine {
		n.code = m.spansOf(e)
	}
	for e.Children {
		child, _ := r.Next()
		if child == nil || child.Tag == 0 {
			break
		}
		n.children = append(n.children, m.readTree(r, child))
	}
	return n
}

func (m *Module) treeAt(offset dwarf.Offset) *node {
	r := m.dwarf.Reader()
	r.Seek(offset)
	if e, _ := r.Next(); e != nil {
		return m.readTree(r, e)
	}
	return &node{Entry: &dwarf.Entry{}}
}

func (n *node) allCode() (code []span) {
	if n.Tag == dwarf.TagSubprogram {
		code = slices.Clone(n.code)
	}
	for _, child := range n.children {
		code = append(code, child.allCode()...)
	}
	return code
}

// pathTo lists the entries around an instruction, outermost first. A contained function's code lies outside its host's.
func (n *node) pathTo(address uint64) []*node {
	for _, child := range n.children {
		if path := child.pathTo(address); path != nil {
			return append([]*node{n}, path...)
		}
	}
	if anyHas(n.code, address) {
		return []*node{n}
	}
	return nil
}

// value returns an attribute, which an inlined or defined entry may take from the one that it stands for.
func (m *Module) value(e *dwarf.Entry, attribute dwarf.Attr) (any, *dwarf.Entry) {
	const longestChain = 8
	for range longestChain {
		if v := e.Val(attribute); v != nil {
			return v, e
		}
		origin, refers := cmp.Or(e.Val(dwarf.AttrAbstractOrigin), e.Val(dwarf.AttrSpecification)).(dwarf.Offset)
		if !refers {
			break
		}
		r := m.dwarf.Reader()
		r.Seek(origin)
		if e, _ = r.Next(); e == nil {
			break
		}
	}
	return nil, nil
}

func valueOf[T any](m *Module, e *dwarf.Entry, attribute dwarf.Attr) T {
	v, _ := m.value(e, attribute)
	typed, _ := v.(T)
	return typed
}

// fileOf returns the file that an attribute numbers.
func (m *Module) fileOf(e *dwarf.Entry, attribute dwarf.Attr) string {
	v, owner := m.value(e, attribute)
	index, given := v.(int64)
	if !given {
		return ""
	}
	if files := m.open(m.unitOf(owner.Offset)).files; uint64(index) < uint64(len(files)) && files[index] != nil {
		return files[index].Name
	}
	return ""
}
