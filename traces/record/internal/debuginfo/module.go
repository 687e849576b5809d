// Package debuginfo reads what a program's symbols, DWARF and source say of its addresses:
// their lines, and the variables that lie there. Where it is not certain, it says nothing.
package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/ianlancetaylor/demangle"
)

// Module is a program or a shared library. It is empty if its files are gone or have been rebuilt.
// Its addresses are those of its file.
type Module struct {
	functions []elf.Symbol // by address
	data      []span       // the sections that variables may lie in
	built     time.Time
	machine   elf.Machine
	order     binary.ByteOrder

	dwarf     *dwarf.Data
	addresses []byte // .debug_addr
	units     []*unit
	code      []unitSpan
	statics   []*Variable // by address; nil until they are needed
	types     map[dwarf.Offset]*dataType
	sources   map[string]*source
}

type span struct{ low, high uint64 }

func (s span) has(address uint64) bool { return s.low <= address && address < s.high }

func anyHas(spans []span, address uint64) bool {
	return slices.ContainsFunc(spans, func(s span) bool { return s.has(address) })
}

// Load reads a module, and its debug file if it has a separate one.
func Load(path, buildID string) *Module {
	m := &Module{types: map[dwarf.Offset]*dataType{}, sources: map[string]*source{}}
	m.add(path, buildID)
	if m.dwarf == nil {
		m.add(path+".debug", buildID)
	}
	if m.dwarf == nil && len(buildID) > 2 {
		m.add(filepath.Join("/usr/lib/debug/.build-id", buildID[:2], buildID[2:]+".debug"), buildID)
	}
	slices.SortStableFunc(m.functions, func(a, b elf.Symbol) int { return cmp.Compare(a.Value, b.Value) })
	m.listUnits()
	return m
}

// HasLines reports whether the module has DWARF.
func (m *Module) HasLines() bool { return m.dwarf != nil }

func (m *Module) add(path, buildID string) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	file, err := elf.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	if buildID != "" && BuildID(file) != buildID {
		return
	}
	all, err := file.Symbols()
	if err != nil {
		all, _ = file.DynamicSymbols()
	}
	for _, symbol := range all {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && symbol.Size > 0 {
			m.functions = append(m.functions, symbol)
		}
	}
	data, err := file.DWARF()
	if err != nil {
		return
	}
	m.dwarf, m.built, m.machine, m.order = data, info.ModTime(), file.Machine, file.ByteOrder
	for _, section := range file.Sections {
		if section.Flags&(elf.SHF_ALLOC|elf.SHF_EXECINSTR|elf.SHF_TLS) == elf.SHF_ALLOC {
			m.data = append(m.data, span{section.Addr, section.Addr + section.Size})
		}
		if section.Name == ".debug_addr" {
			m.addresses, _ = section.Data() // without it, static variables have no place
		}
	}
}

// BuildID returns a file's build id in hexadecimal, or nothing.
func BuildID(file *elf.File) string {
	const noteHead = 16 // three words and "GNU"
	if section := file.Section(".note.gnu.build-id"); section != nil {
		if note, err := section.Data(); err == nil && len(note) > noteHead {
			return hex.EncodeToString(note[noteHead:])
		}
	}
	return ""
}

// Function returns the name of the symbol that holds an instruction.
func (m *Module) Function(address uint64) string {
	after := sort.Search(len(m.functions), func(i int) bool { return m.functions[i].Value > address })
	if after > 0 && address-m.functions[after-1].Value < m.functions[after-1].Size {
		return readable(m.functions[after-1].Name)
	}
	return ""
}

// readable undoes the name mangling of C++ and of gfortran's modules.
func readable(symbol string) string {
	if module, name, found := strings.Cut(symbol, "_MOD_"); found && strings.HasPrefix(module, "__") {
		return module[2:] + "::" + name
	}
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoClones)
}
