package record

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rndv-project/rndv/internal/host/cachedir"
	"github.com/rndv-project/rndv/internal/host/mpijob"
)

//go:embed c
var sources embed.FS

// building keeps jobs that start together from each compiling the recorder.
var building sync.Mutex

// product is one way to compile the recorder.
type product struct {
	extension      string
	defines, flags []string
}

var (
	// The preloaded library must not need libmpi, and has no undefined MPI name to need it for.
	preloaded = product{".so", nil, []string{"-shared", "-Wl,--as-needed", "-ldl", "-lpthread", "-lrt"}}
	linked    = product{".o", []string{"-DRNDV_LINKED"}, []string{"-c"}}

	commonFlags = []string{"-std=gnu11", "-g1", "-fPIC", "-U_FORTIFY_SOURCE", "recorder.c"}
)

// LinkFlags builds the recorder as an object file, and returns what a statically linked
// program adds to its link line, ahead of its libraries. An empty mpicc means $MPICC, then "mpicc".
func LinkFlags(ctx context.Context, mpicc string, log io.Writer) ([]string, error) {
	object, err := build(ctx, mpijob.Compiler(mpicc, ""), linked, log)
	return []string{object, armciLinkFlag(), "-lpthread", "-lrt"}, err
}

// build compiles the recorder unless the cache has it, and returns its path.
func build(ctx context.Context, compiler []string, p product, log io.Writer) (string, error) {
	cc, err := findWrapper(ctx, compiler)
	if err != nil {
		return "", err
	}
	// One wrapper may stand for several libraries, and a library may be upgraded in place, so its header is the key.
	header, err := cc.run("", "#include <mpi.h>\n", "-E", "-dD", "-P", "-x", "c", "-")
	if err != nil {
		return "", cc.explain(err, "cannot compile with mpi.h; name the program's MPI compiler wrapper with --mpicc")
	}
	header = macroDefinition.ReplaceAllStringFunc(header, func(line string) string { return strings.ReplaceAll(line, "(", " ") })
	files, _ := fs.Sub(sources, "c")
	generated := generatedHeaders()
	declared, err := procedureHeaders(header, "")
	if err != nil {
		return "", err
	}
	maps.Copy(generated, declared)
	if !slices.ContainsFunc(cc.args, func(arg string) bool { return strings.HasPrefix(arg, "-O") }) {
		cc.args = append(slices.Clip(cc.args), "-O2")
	}
	key, err := cachedir.Key(files, fmt.Sprint(cc.path, cc.args, commonFlags, p, generated), header)
	if err != nil {
		return "", err
	}
	name := "rndv-" + key + p.extension
	building.Lock()
	defer building.Unlock()
	return cachedir.Build("recorder", name, files, func(scratch string) error {
		say(log, "building the recorder with %s, once", cc.name)
		compile := func(flags ...string) (string, error) {
			for file, text := range generated {
				if err := os.WriteFile(filepath.Join(scratch, file), []byte(text), 0o644); err != nil {
					return "", err
				}
			}
			return cc.run(scratch, "", slices.Concat(commonFlags, p.defines, flags)...)
		}
		// The first pass only finds out which procedures are wrapped by hand.
		generated["wrappers.h"], generated["others.h"] = "", ""
		recorder, err := compile("-E", "-P")
		if err == nil {
			declared, err = procedureHeaders(header, recorder)
		}
		if err == nil {
			maps.Copy(generated, declared)
			_, err = compile(append(slices.Clip(p.flags), "-o", name)...)
		}
		return cc.explain(err, "cannot build the recorder, which needs MPI 3.1 or later")
	})
}

// macroDefinition is a line that must not pass for a prototype.
var macroDefinition = regexp.MustCompile(`(?m)^#define.*$`)

// wrapper is the compiler wrapper of the program's MPI.
type wrapper struct {
	ctx        context.Context
	name, path string
	args       []string
}

func findWrapper(ctx context.Context, compiler []string) (wrapper, error) {
	if runtime.GOOS != "linux" {
		return wrapper{}, errors.New("recording needs Linux; traces recorded there can be read here")
	}
	path, err := exec.LookPath(compiler[0])
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return wrapper{}, fmt.Errorf("the recorder is built with the program's MPI compiler wrapper, and %s was not found; name it with --mpicc", compiler[0])
	}
	return wrapper{ctx: ctx, name: compiler[0], path: path, args: compiler[1:]}, nil
}

func (w wrapper) run(dir, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(w.ctx, w.path, slices.Concat(w.args, args)...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = dir, strings.NewReader(input), time.Second
	out, err := cmd.Output()
	return string(out), err
}

// explain words a failure of the compiler. Ctrl-C reaches it too, and may end it before the context hears of that.
func (w wrapper) explain(err error, problem string) error {
	var exited *exec.ExitError
	if err == nil {
		return nil
	}
	select {
	case <-w.ctx.Done():
		return fmt.Errorf("the recorder's build was interrupted: %w", w.ctx.Err())
	case <-time.After(200 * time.Millisecond):
	}
	switch {
	case !errors.As(err, &exited):
		return fmt.Errorf("building the recorder: %w", err)
	case !exited.Exited():
		return fmt.Errorf("the recorder's build was interrupted: %s ended with %w", w.name, err)
	}
	return fmt.Errorf("%s %s (%w)\n%.4000s", w.name, problem, err, exited.Stderr)
}

func say(log io.Writer, format string, args ...any) {
	if log != nil {
		fmt.Fprintf(log, "replay: "+format+"\n", args...)
	}
}
