package record

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rndv-project/rndv/internal/host/cachedir"
	"github.com/rndv-project/rndv/internal/host/mpijob"
)

// The compiler proper is told to emit its thread sanitizer's hooks, and the linker to take c/hooks.c for their runtime.

// gccWishes are the flags that GCC gets if it knows them. The first two keep it from loading early what the program may never load.
var gccWishes = []string{
	"-fno-tree-loop-im", "-fno-hoist-adjacent-loads", "-Wno-tsan", "-mstringop-strategy=libcall",
	"--param=tsan-distinguish-volatile=1", "--param=tsan-instrument-func-entry-exit=0",
}

const clangFlags = "-fsanitize=thread -fno-sanitize-link-runtime -fno-sanitize-thread-func-entry-exit " +
	"-mllvm -tsan-distinguish-volatile -Qunused-arguments"

var wrappedByHooks = regexp.MustCompile(`(?m)^WRAP\w*\((\w+)`)

// CompileFlags returns what a program adds to its compiler's line, for compiling and linking alike, so that its loads
// and stores are recorded too. They suit the compiler behind mpicc, and those of its family for C++ and Fortran.
// An empty mpicc means $MPICC, then "mpicc".
func CompileFlags(ctx context.Context, mpicc string, log io.Writer) ([]string, error) {
	cc, err := findWrapper(ctx, mpijob.Compiler(mpicc, ""))
	if err != nil {
		return nil, err
	}
	macros, err := cc.run("", "", "-E", "-dM", "-x", "c", "-")
	if err != nil {
		return nil, cc.explain(err, "cannot compile C; name the program's MPI compiler wrapper with --mpicc")
	}
	files, _ := fs.Sub(sources, "c")
	key, err := cachedir.Key(files, fmt.Sprint(cc.path, cc.args, gccWishes), macros)
	if err != nil {
		return nil, err
	}
	building.Lock()
	defer building.Unlock()
	name := "hooks-" + key
	object, err := cachedir.Build("recorder", name+".o", files, func(scratch string) error {
		say(log, "building the hooks with %s, once", cc.name)
		_, err := cc.run(scratch, "", "-x", "c", "-std=gnu11", "-O2", "-fPIC", "-fno-builtin", "-c", "hooks.c", "-o", name+".o")
		return cc.explain(err, "cannot build the hooks")
	})
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(object, ", \t\n") {
		return nil, fmt.Errorf("a compiler's flag cannot name %s; set RNDV_CACHE to a folder without spaces or commas", object)
	}
	source, _ := sources.ReadFile("c/hooks.c") // it is embedded
	link := "-Wl," + object
	for _, match := range wrappedByHooks.FindAllSubmatch(source, -1) {
		link += ",--wrap=" + string(match[1])
	}
	if strings.Contains(macros, "__clang__") {
		return append(strings.Fields(clangFlags), link), nil
	}
	specs, err := cachedir.Build("recorder", name+".specs", files, func(scratch string) error {
		return os.WriteFile(filepath.Join(scratch, name+".specs"), []byte(gccSpecs(cc)), 0o644)
	})
	return []string{"-specs=" + specs, link}, err
}

// gccSpecs adds to the flags of the compilers proper, so that the driver does not link the sanitizer's runtime.
func gccSpecs(cc wrapper) string {
	flags := "-fsanitize=thread"
	for _, wish := range gccWishes {
		if _, err := cc.run("", "", wish, "-Werror", "-fsyntax-only", "-x", "c", "-"); err == nil {
			flags += " " + wish
		}
	}
	flags += " %{,c|,c++:-U__SANITIZE_THREAD__ -U_FORTIFY_SOURCE"
	for name := range strings.FieldsSeq("memcpy memmove mempcpy memset memcmp strcpy strncpy") {
		flags += " -fno-builtin-" + name
	}
	return "*cc1:\n+ " + flags + "}\n\n"
}
