package rndv_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/rndv-project/rndv"

// floors gives each package its floor. A package imports only from lower ones.
var floors = map[string]int{
	".": 0, "hwmodel": 10, "hwmodel/verbs": 11, "hwmodel/ptl": 11, "traces": 10,
	"ref/datatype": 20, "ref/match": 20, "ref/transport": 21,
	"ref/ib": 30, "ref/portals": 30, "ref/llc": 30, "ref/armci": 30,
	"ref/sim": 40, "ref/check": 40, "ref/explore": 50, "ref": 60,
	"wasmhost": 70, "wasmhost/guest": 70, "traces/record": 70, "traces/convert": 70,
	"proptest": 80, "web": 80, "cmd/replay": 90,
}

type source struct {
	imports    map[string]bool
	goroutines bool
	clock      bool
}

func sources(t *testing.T) map[string]*source {
	packages := map[string]*source{}
	err := filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		if entry != nil && (entry.Name() == "testdata" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			return err
		}
		dir := path.Dir(filepath.ToSlash(name))
		if packages[dir] == nil {
			packages[dir] = &source{imports: map[string]bool{}}
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			packages[dir].imports[imported] = true
		}
		for node := range ast.Preorder(file) {
			if _, starts := node.(*ast.GoStmt); starts {
				packages[dir].goroutines = true
			}
			// The core may read and print durations, and nothing else of package time.
			if use, ok := node.(*ast.SelectorExpr); ok && types.ExprString(use.X) == "time" && packages[dir].imports["time"] {
				packages[dir].clock = packages[dir].clock || !strings.HasSuffix(use.Sel.Name, "Duration")
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return packages
}

// reach returns a package and those of this module that it needs.
func reach(packages map[string]*source, from string) []string {
	list := []string{from}
	for i := 0; i < len(list); i++ {
		for imported := range packages[list[i]].imports {
			if rest, ours := strings.CutPrefix(imported, module); ours && packages[path.Join(".", rest)] != nil && !slices.Contains(list, path.Join(".", rest)) {
				list = append(list, path.Join(".", rest))
			}
		}
	}
	return list
}

func TestPackagesImportOnlyFromLowerFloors(t *testing.T) {
	packages := sources(t)
	for name, floor := range floors {
		if packages[name] == nil {
			continue
		}
		for _, needed := range reach(packages, name)[1:] {
			if other, placed := floors[needed]; placed && other >= floor {
				t.Errorf("%s needs %s", name, needed)
			}
		}
	}
}

func TestCheckerAndSimulatorShareNoMatcher(t *testing.T) {
	packages := sources(t)
	allowed := []string{"ref/check", "traces", "ref/datatype", "internal/idmap", "internal/suggest", "internal/calltext", "internal/mpi", "internal/safejson"}
	for _, needed := range reach(packages, "ref/check") {
		if !slices.Contains(allowed, needed) {
			t.Errorf("ref/check needs %s", needed)
		}
	}
	if needs := reach(packages, "ref/datatype"); len(needs) > 1 {
		t.Errorf("ref/datatype cannot be imported alone: %v", needs)
	}
}

func TestCoreIsPure(t *testing.T) {
	packages := sources(t)
	impure := []string{"os", "net", "syscall", "sync", "runtime", "log", "context", "embed", "crypto/rand", "math/rand", "hash/maphash"}
	for _, name := range reach(packages, "ref") {
		if packages[name].goroutines || packages[name].clock {
			t.Errorf("%s starts a goroutine or reads the clock", name)
		}
		for imported := range packages[name].imports {
			first, _, _ := strings.Cut(imported, "/")
			outside := strings.Contains(first, ".") && !strings.HasPrefix(imported, module)
			if outside || slices.Contains(impure, first) || slices.Contains(impure, imported) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}
