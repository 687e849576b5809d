package rndv_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"

	"github.com/rndv-project/rndv/wasmhost"
)

// What a release promises is kept in two files, so that a clone needs no history to be held to it.
const (
	releasedAPI     = "testdata/released-api.zip"
	releasedSurface = "testdata/released-surface.txt"
)

var release = flag.Bool("release", false, "take the present surface as the released one")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func publicPackages() (public []*types.Package) {
	config := packages.Config{Mode: packages.NeedName | packages.NeedTypes | packages.NeedImports}
	for _, p := range must(packages.Load(&config, "./...")) {
		if p.Name != "main" && !strings.Contains(p.PkgPath, "/internal/") {
			public = append(public, p.Types)
		}
	}
	return public
}

var internalType = regexp.MustCompile(`[\w./-]*internal/[\w/]+\.`)

// isNoBreak knows the two things that apidiff reports and that no program can notice.
// The fields of an internal type that has moved are held by the other test.
func isNoBreak(message string) bool {
	_, change, _ := strings.Cut(internalType.ReplaceAllString(message, ""), ": changed from ")
	before, after, changed := strings.Cut(change, " to ")
	return changed && before == after || strings.HasPrefix(message, "./traces.Version: value changed")
}

func TestGoAPIKeepsTheRelease(t *testing.T) {
	present := publicPackages()
	if *release {
		var file bytes.Buffer
		archive := zip.NewWriter(&file)
		for _, p := range present {
			must(0, gcexportdata.Write(must(archive.Create(p.Path())), nil, p))
		}
		must(0, archive.Close())
		must(0, os.WriteFile(releasedAPI, file.Bytes(), 0o644))
	}
	var released []*types.Package
	archive, imported := must(zip.OpenReader(releasedAPI)), map[string]*types.Package{}
	defer archive.Close()
	for _, file := range archive.File {
		released = append(released, must(gcexportdata.Read(must(file.Open()), token.NewFileSet(), imported, file.Name)))
	}
	report := apidiff.ModuleChanges(&apidiff.Module{Path: module, Packages: released}, &apidiff.Module{Path: module, Packages: present})
	for _, change := range report.Changes {
		if !change.Compatible && !isNoBreak(change.Message) {
			t.Error(change.Message)
		}
	}
}

// surface has a line for each thing that a script or a host may rely on.
type surface []string

func (s *surface) add(words ...string) { *s = append(*s, strings.Join(words, " ")) }

func (s *surface) addCommands(replay string) {
	help := func(args ...string) string {
		return string(must(exec.Command(replay, append(args, "--help")...).Output()))
	}
	_, list, _ := strings.Cut(help(), "Commands:")
	for _, command := range regexp.MustCompile(`(?m)^  (\w+)`).FindAllStringSubmatch(list, -1) {
		s.add("command", command[1])
		for _, flag := range regexp.MustCompile(`(?m)^  (?:(-\w), |    )?(--[\w-]+=?)`).FindAllStringSubmatch(help(command[1]), -1) {
			s.add("flag", command[1], flag[2])
			if flag[1] != "" {
				s.add("flag", command[1], flag[1])
			}
		}
	}
}

// addFields lists a type's JSON, down through the internal types that it exposes.
func (s *surface) addFields(path string, of types.Type, outer []types.Type) {
	named, _ := types.Unalias(of).(*types.Named)
	if named != nil && len(outer) > 0 && (slices.Contains(outer, of) || !strings.Contains(named.String(), "/internal/")) {
		return
	}
	switch t := of.Underlying().(type) {
	case interface{ Elem() types.Type }:
		s.addFields(path, t.Elem(), outer)
	case *types.Struct:
		for i := range t.NumFields() {
			field := t.Field(i)
			name, _, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ",")
			if field.Exported() && (name != "" || len(outer) > 0) {
				s.add("field", path+"."+field.Name(), name, types.TypeString(field.Type(), func(*types.Package) string { return "" }))
			}
			if field.Exported() {
				s.addFields(path+"."+field.Name(), field.Type(), append(outer, of))
			}
		}
	}
}

// addKeys lists the keys of a JSON text. With only, it lists those right under a key of that name.
func (s *surface) addKeys(path, only string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			s.addKeys(path, only, item)
		}
	case map[string]any:
		for key, item := range value {
			if strings.HasSuffix(path, only) {
				s.add("json", path+"."+key)
			}
			s.addKeys(path+"."+key, only, item)
		}
	}
}

func (s *surface) addFile(name, only, path string) {
	for decoder := json.NewDecoder(bytes.NewReader(must(os.ReadFile(path)))); decoder.More(); {
		var value any
		must(0, decoder.Decode(&value))
		s.addKeys(name, only, value)
	}
}

func (s *surface) addWasm(t *testing.T) {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(t.Context())
	core := must(runtime.CompileModule(t.Context(), must(wasmhost.Module(t.Context(), io.Discard))))
	for name, f := range core.ExportedFunctions() {
		s.add("export", name, fmt.Sprintf("%x→%x", f.ParamTypes(), f.ResultTypes()))
	}
	for name := range core.ExportedMemories() {
		s.add("export", name)
	}
	for _, f := range core.ImportedFunctions() {
		from, name, _ := f.Import()
		s.add("import", from+"."+name, fmt.Sprintf("%x→%x", f.ParamTypes(), f.ResultTypes()))
	}
}

func presentSurface(t *testing.T) (s surface) {
	dir := t.TempDir()
	replay := filepath.Join(dir, "replay")
	must(exec.Command("go", "build", "-o", replay, "./cmd/replay").Output())
	s.addCommands(replay)
	for _, p := range publicPackages() {
		for _, name := range p.Scope().Names() {
			if named, isType := p.Scope().Lookup(name).(*types.TypeName); isType && named.Exported() {
				s.addFields(p.Name()+"."+name, named.Type(), nil)
			}
		}
	}
	must(exec.Command(replay, "conform", "--export", dir, "--cases", "400").Output())
	for _, path := range must(filepath.Glob(dir + "/*.jsonl")) {
		s.addFile("exported/"+filepath.Base(path), "", path)
	}
	s.addFile("trace", ".properties", "traces/schema.json")
	s.addWasm(t)
	slices.Sort(s)
	return slices.Compact(s)
}

func TestCommandsJSONAndWasmKeepTheRelease(t *testing.T) {
	present := presentSurface(t)
	if *release {
		must(0, os.WriteFile(releasedSurface, []byte(strings.Join(present, "\n")+"\n"), 0o644))
	}
	released := strings.Split(strings.TrimSpace(string(must(os.ReadFile(releasedSurface)))), "\n")
	for _, line := range released {
		if !slices.Contains(present, line) && !strings.HasPrefix(line, "import ") {
			t.Errorf("gone since the release: %s", line)
		}
	}
	// A host supplies the imports, so there it is a new one that breaks.
	for _, line := range present {
		if !slices.Contains(released, line) && strings.HasPrefix(line, "import ") {
			t.Errorf("new since the release: %s", line)
		}
	}
}
