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

// floors gives each folder its floor. A package stands on that of the nearest folder above it,
// and imports only from lower floors, or from within that folder.
var floors = map[string]int{
	".": 0, "internal/base": 0, "internal/mpi": 0, "internal/matchbits": 0,
	"internal/seam": 21, "internal/seam/at": 23,
	"hwmodel": 10, "traces": 10,
	"ref/datatype": 20, "ref/match": 20, "ref/transport": 22, "ref/internal/regcache": 23, "ref/internal/race": 22,
	"ref/internal/intervals": 20, "ref/internal/operator": 22, "ref/internal/port": 24, "ref/internal/rma": 30,
	"ref/ib": 30, "ref/portals": 30, "ref/llc": 30, "ref/armci": 30, "internal/calls/comms": 20, "internal/calls/calltext": 30, "internal/calls/typetable": 21,
	"ref/sim": 40, "ref/check": 40, "internal/calls/program": 41, "internal/calls/pingpong": 41,
	"internal/calls/schedules": 42, "ref/explore": 50, "ref/internal": 51, "internal/excerpt": 50,
	"ref":           60,
	"internal/host": 70, "wasmhost": 71, "traces/record": 71, "traces/convert": 71,
	"internal/host/tracefile": 72, "internal/host/calibrate": 72, "internal/host/reruns": 73, "internal/host/core": 73,
	"internal/gen": 80, "internal/testkit": 81, "proptest": 82, "web": 82,
	"cmd/replay": 90, "internal/cmd": 90,
}

func placeOf(name string) string {
	for ; ; name = path.Dir(name) {
		if _, placed := floors[name]; placed {
			return name
		}
	}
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
	for name := range packages {
		place := placeOf(name)
		if place == "." && name != "." {
			t.Errorf("%s has no floor", name)
		}
		for _, needed := range reach(packages, name) {
			if other := placeOf(needed); other != place && floors[other] >= floors[place] {
				t.Errorf("%s needs %s", name, needed)
			}
		}
	}
	if folders := must(filepath.Glob("internal/*")); len(folders) > 10 {
		t.Errorf("internal/ has more than ten folders: %v", folders)
	}
}

func TestCheckerAndSimulatorShareNoMatcher(t *testing.T) {
	packages := sources(t)
	allowed := []string{"ref/check", "traces", "ref/datatype", "internal/base/idmap", "internal/base/suggest", "internal/calls/calltext", "internal/calls/comms", "internal/calls/typetable", "ref/internal/race", "ref/internal/intervals", "internal/mpi", "internal/base/safejson"}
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
