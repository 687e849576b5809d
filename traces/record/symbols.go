package record

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/rndv-project/rndv/traces"
)

// module is a program or a shared library, as it was when it ran.
type module struct{ path, buildID string }

// symbols is what a module's files say of its addresses. It is empty if they are gone or have been rebuilt.
type symbols struct {
	functions []elf.Symbol // by address
	dwarf     *dwarf.Data
}

// lines finds the source of sites, and reads each module once.
type lines struct{ modules map[module]*symbols }

func newLines() *lines { return &lines{map[module]*symbols{}} }

func (l *lines) resolve(site traces.Site) traces.Site {
	m := module{site.Module, site.BuildID}
	if l.modules[m] == nil {
		l.modules[m] = loadSymbols(m)
	}
	site.Function = l.modules[m].function(site.Offset)
	site.File, site.Line = l.modules[m].line(site.Offset)
	return site
}

func loadSymbols(m module) *symbols {
	s := new(symbols)
	s.add(m.path, m.buildID)
	if s.dwarf == nil {
		s.add(m.path+".debug", m.buildID)
	}
	if s.dwarf == nil && len(m.buildID) > 2 {
		s.add(filepath.Join("/usr/lib/debug/.build-id", m.buildID[:2], m.buildID[2:]+".debug"), m.buildID)
	}
	slices.SortStableFunc(s.functions, func(a, b elf.Symbol) int { return cmp.Compare(a.Value, b.Value) })
	return s
}

func (s *symbols) add(path, buildID string) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	file, err := elf.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	if buildID != "" && buildIDOf(file) != buildID {
		return
	}
	all, err := file.Symbols()
	if err != nil {
		all, _ = file.DynamicSymbols()
	}
	for _, symbol := range all {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && symbol.Size > 0 {
			s.functions = append(s.functions, symbol)
		}
	}
	if data, err := file.DWARF(); err == nil {
		s.dwarf = data
	}
}

func buildIDOf(file *elf.File) string {
	const noteHead = 16 // three words and "GNU"
	if section := file.Section(".note.gnu.build-id"); section != nil {
		if note, err := section.Data(); err == nil && len(note) > noteHead {
			return hex.EncodeToString(note[noteHead:])
		}
	}
	return ""
}

func (s *symbols) function(address uint64) string {
	after := sort.Search(len(s.functions), func(i int) bool { return s.functions[i].Value > address })
	if after > 0 && address-s.functions[after-1].Value < s.functions[after-1].Size {
		return readable(s.functions[after-1].Name)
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

func (s *symbols) line(address uint64) (file string, line int) {
	if s.dwarf == nil {
		return "", 0
	}
	unit, err := s.dwarf.Reader().SeekPC(address)
	if err != nil {
		return "", 0
	}
	rows, err := s.dwarf.LineReader(unit)
	if err != nil || rows == nil {
		return "", 0
	}
	// LineReader.SeekPC takes the sequences to be in order of address, and an optimizer's are not.
	before := dwarf.LineEntry{EndSequence: true}
	for row := (dwarf.LineEntry{}); rows.Next(&row) == nil; before = row {
		if !before.EndSequence && before.Address <= address && address < row.Address && before.File != nil {
			return before.File.Name, before.Line
		}
	}
	return "", 0
}
