package mpijob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/rndv-project/rndv/internal/host/cachedir"
)

// Toolchain is how to build and start a program of the library under test.
type Toolchain struct {
	Launcher []string // without a program
	MPICC    string   // found beside the launcher if empty
	MPIFort  string   // found beside MPICC if empty
	Env      []string // nil for this process's own
	// Dir is where the program's folder is made. Every rank must see it.
	Dir string
}

// Compile returns a command of the compiler wrapper.
func (t *Toolchain) Compile(ctx context.Context, args ...string) *exec.Cmd {
	return t.command(ctx, Compiler(t.MPICC, t.Launcher[0]), args)
}

func (t *Toolchain) command(ctx context.Context, compiler, args []string) *exec.Cmd {
	if path, err := exec.LookPath(compiler[0]); err == nil {
		compiler[0], _ = filepath.Abs(path) // the build runs in another folder
	}
	cmd := exec.CommandContext(ctx, compiler[0], slices.Concat(compiler[1:], args)...)
	cmd.Env = t.Env
	return cmd
}

// ErrNoFortran says that no wrapper for Fortran is known.
var ErrNoFortran = errors.New("there is no mpifort beside the compiler wrapper")

func (t *Toolchain) compileFortran(ctx context.Context, args ...string) (*exec.Cmd, error) {
	compiler := FortranCompiler(t.MPIFort, Compiler(t.MPICC, t.Launcher[0]))
	if compiler == nil {
		return nil, ErrNoFortran
	}
	return t.command(ctx, compiler, args), nil
}

// Header returns mpi.h as the compiler sees it, with its macros.
func (t *Toolchain) Header(ctx context.Context) (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("testing an MPI library needs Linux")
	}
	probe := t.Compile(ctx, "-E", "-dD", "-x", "c", "-")
	probe.Stdin = strings.NewReader("#include <mpi.h>\n")
	text, err := probe.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s cannot compile with mpi.h (%w); name the library's compiler wrapper with --mpicc\n%.2000s", probe.Path, err, text)
	}
	return string(text), nil
}

// Program is what to build.
type Program struct {
	Folder string // of the cache
	Files  fs.FS
	Source string // among Files
	// Generated is the text of "generated.h". Fortran, if there is any, is linked in.
	Generated, Fortran string
}

// Build compiles a program unless the cache has it, and returns its path.
func (t *Toolchain) Build(ctx context.Context, p Program) (string, error) {
	header, err := t.Header(ctx) // a library may be upgraded in place, so this is a part of the key
	if err != nil {
		return "", err
	}
	steps := []*exec.Cmd{t.Compile(ctx, "-std=gnu11", "-O1", "-g1", p.Source, "-o", "program", "-pthread", "-lrt")}
	if p.Fortran != "" {
		compile, err := t.compileFortran(ctx, "-c", "generated.f90")
		if err != nil {
			return "", err
		}
		link, _ := t.compileFortran(ctx, "main.o", "generated.o", "-o", "program", "-pthread", "-lrt")
		steps = []*exec.Cmd{compile, t.Compile(ctx, "-std=gnu11", "-O1", "-g1", "-c", p.Source, "-o", "main.o"), link}
	}
	key, err := cachedir.Key(p.Files, fmt.Sprint(steps), p.Generated, p.Fortran, header)
	if err != nil {
		return "", err
	}
	name := strings.TrimSuffix(p.Source, ".c") + "-" + key
	return cachedir.Build(p.Folder, name, p.Files, func(scratch string) error {
		for file, text := range map[string]string{"generated.h": p.Generated, "generated.f90": p.Fortran} {
			if err := os.WriteFile(filepath.Join(scratch, file), []byte(text), 0o644); err != nil {
				return err
			}
		}
		for _, cmd := range steps {
			cmd.Dir = scratch
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s cannot build the driver, which needs MPI 3.0 or later (%w):\n%.4000s", cmd.Path, err, out)
			}
		}
		return os.Rename(filepath.Join(scratch, "program"), filepath.Join(scratch, name))
	})
}

// Process is a launcher that has been started.
type Process struct {
	Cmd    *exec.Cmd
	Exited chan struct{}
	Log    string // the path of its output
}

// Launch starts a program, with its output in a file of dir.
func (t *Toolchain) Launch(dir string, program ...string) (*Process, error) {
	p := &Process{Exited: make(chan struct{}), Log: filepath.Join(dir, "log")}
	log, err := os.Create(p.Log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.Cmd = exec.Command(t.Launcher[0], slices.Concat(t.Launcher[1:], program)...)
	p.Cmd.Env, p.Cmd.Stdout, p.Cmd.Stderr = t.Env, log, log
	if err := p.Cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start the launcher: %w", err)
	}
	go func() {
		_ = p.Cmd.Wait() // its state is read once Exited is closed
		close(p.Exited)
	}()
	return p, nil
}

// Ends reports whether the launcher exits within a time. If not, it is stopped.
func (p *Process) Ends(ctx context.Context, within time.Duration) bool {
	select {
	case <-p.Exited:
		return true
	case <-ctx.Done():
	case <-time.After(within):
	}
	Stop(p.Cmd.Process, p.Exited)
	return false
}

// Output returns the start of what the job has printed.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.Log)
	return fmt.Sprintf("%.2000s", strings.TrimSpace(string(text)))
}

// IsFortran tells a standalone program in Fortran from one in C, by the comment that it begins with.
func IsFortran(source string) bool { return strings.HasPrefix(source, "!") }

// Try builds a standalone program and runs it. It reports whether the job exited with status 0, and what it printed.
// The program's argument is a folder, which inspect, if set, may read afterward.
func (t *Toolchain) Try(ctx context.Context, source string, limit time.Duration, flags []string, inspect func(dir string)) (passed bool, output string, err error) {
	dir, err := os.MkdirTemp(t.Dir, "rndv-conform-")
	if err != nil {
		return false, "", err
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.Abs(dir); err != nil {
		return false, "", err
	}
	program := filepath.Join(dir, "program")
	file, build := program+".c", t.Compile(ctx, append([]string{program + ".c", "-o", program, "-pthread"}, flags...)...)
	if IsFortran(source) {
		file = program + ".f90"
		if build, err = t.compileFortran(ctx, append([]string{file, "-o", program}, flags...)...); err != nil {
			return false, "", err
		}
		build.Dir = dir // for its module's file
	}
	if err := os.WriteFile(file, []byte(source), 0o644); err != nil {
		return false, "", err
	}
	if out, err := build.CombinedOutput(); err != nil {
		return false, "", fmt.Errorf("cannot build a test program (%w):\n%.2000s", err, out)
	}
	p, err := t.Launch(dir, program, dir)
	if err != nil {
		return false, "", err
	}
	passed = p.Ends(ctx, limit) && p.Cmd.ProcessState.Success()
	if inspect != nil {
		inspect(dir)
	}
	return passed, p.Output(), ctx.Err()
}
