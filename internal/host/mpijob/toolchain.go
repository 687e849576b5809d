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
	Env      []string // nil for this process's own
	// Dir is where the program's folder is made. Every rank must see it.
	Dir string
}

// Compile returns a command of the compiler wrapper.
func (t *Toolchain) Compile(ctx context.Context, args ...string) *exec.Cmd {
	compiler := Compiler(t.MPICC, t.Launcher[0])
	if path, err := exec.LookPath(compiler[0]); err == nil {
		compiler[0], _ = filepath.Abs(path) // the build runs in another folder
	}
	cmd := exec.CommandContext(ctx, compiler[0], slices.Concat(compiler[1:], args)...)
	cmd.Env = t.Env
	return cmd
}

// Build compiles a program unless a folder of the cache has it, and returns its path. The program may include "generated.h".
func (t *Toolchain) Build(ctx context.Context, folder string, files fs.FS, source, header string) (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("testing an MPI library needs Linux")
	}
	// A library may be upgraded in place, so its header is a part of the key.
	probe := t.Compile(ctx, "-E", "-dM", "-x", "c", "-")
	probe.Stdin = strings.NewReader("#include <mpi.h>\n")
	macros, err := probe.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s cannot compile with mpi.h (%w); name the library's compiler wrapper with --mpicc\n%.2000s", probe.Path, err, macros)
	}
	key, err := cachedir.Key(files, probe.String(), header, string(macros))
	if err != nil {
		return "", err
	}
	name := strings.TrimSuffix(source, ".c") + "-" + key
	return cachedir.Build(folder, name, files, func(scratch string) error {
		if err := os.WriteFile(filepath.Join(scratch, "generated.h"), []byte(header), 0o644); err != nil {
			return err
		}
		cmd := t.Compile(ctx, "-std=gnu11", "-O2", "-g1", source, "-o", name, "-lrt")
		cmd.Dir = scratch
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s cannot build the driver, which needs MPI 3.0 or later (%w):\n%.4000s", cmd.Path, err, out)
		}
		return nil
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
	if err := os.WriteFile(program+".c", []byte(source), 0o644); err != nil {
		return false, "", err
	}
	if out, err := t.Compile(ctx, append([]string{program + ".c", "-o", program}, flags...)...).CombinedOutput(); err != nil {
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
