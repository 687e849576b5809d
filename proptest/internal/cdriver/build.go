// Package cdriver runs programs against a real MPI library, through a C driver
// that serves many in one launch, and writes each as a standalone C file.
package cdriver

import (
	"context"
	"embed"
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
	"github.com/rndv-project/rndv/internal/host/mpijob"
)

//go:embed c
var sources embed.FS

// Toolchain is how to build and start a program of the library under test.
type Toolchain struct {
	Launcher []string // without a program
	MPICC    string   // found beside the launcher if empty
	Env      []string // nil for this process's own
	// Dir is where the driver's folder is made. Every rank must see it.
	Dir string
}

func (t *Toolchain) compile(ctx context.Context, args ...string) *exec.Cmd {
	compiler := mpijob.Compiler(t.MPICC, t.Launcher[0])
	if path, err := exec.LookPath(compiler[0]); err == nil {
		compiler[0], _ = filepath.Abs(path) // the build runs in another folder
	}
	cmd := exec.CommandContext(ctx, compiler[0], slices.Concat(compiler[1:], args)...)
	cmd.Env = t.Env
	return cmd
}

// build compiles the driver unless the cache has it, and returns its path.
func (t *Toolchain) build(ctx context.Context) (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("testing an MPI library needs Linux")
	}
	// A library may be upgraded in place, so its header is a part of the key.
	probe := t.compile(ctx, "-E", "-dM", "-x", "c", "-")
	probe.Stdin = strings.NewReader("#include <mpi.h>\n")
	macros, err := probe.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s cannot compile with mpi.h (%w); name the library's compiler wrapper with --mpicc\n%.2000s", probe.Path, err, macros)
	}
	files, _ := fs.Sub(sources, "c")
	header := generatedHeader()
	key, err := cachedir.Key(files, probe.String(), header, string(macros))
	if err != nil {
		return "", err
	}
	name := "driver-" + key
	return cachedir.Build("conform", name, files, func(scratch string) error {
		if err := os.WriteFile(filepath.Join(scratch, "generated.h"), []byte(header), 0o644); err != nil {
			return err
		}
		cmd := t.compile(ctx, "-std=gnu11", "-O2", "-g1", "driver.c", "-o", name, "-lrt")
		cmd.Dir = scratch
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s cannot build the driver, which needs MPI 3.0 or later (%w):\n%.4000s", cmd.Path, err, out)
		}
		return nil
	})
}

// process is a launcher that has been started.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	log    string // the path of its output
}

// launch starts a program, with its output in a file of dir.
func (t *Toolchain) launch(dir string, program ...string) (*process, error) {
	p := &process{exited: make(chan struct{}), log: filepath.Join(dir, "log")}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.cmd = exec.Command(t.Launcher[0], slices.Concat(t.Launcher[1:], program)...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = t.Env, log, log
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start the launcher: %w", err)
	}
	go func() {
		_ = p.cmd.Wait() // its state is read once exited is closed
		close(p.exited)
	}()
	return p, nil
}

// ends reports whether the launcher exits within a time. If not, it is stopped.
func (p *process) ends(ctx context.Context, within time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-ctx.Done():
	case <-time.After(within):
	}
	mpijob.Stop(p.cmd.Process, p.exited)
	return false
}

// output returns the start of what the job has printed.
func (p *process) output() string {
	text, _ := os.ReadFile(p.log)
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
	if out, err := t.compile(ctx, append([]string{program + ".c", "-o", program}, flags...)...).CombinedOutput(); err != nil {
		return false, "", fmt.Errorf("cannot build a test program (%w):\n%.2000s", err, out)
	}
	p, err := t.launch(dir, program, dir)
	if err != nil {
		return false, "", err
	}
	passed = p.ends(ctx, limit) && p.cmd.ProcessState.Success()
	if inspect != nil {
		inspect(dir)
	}
	return passed, p.output(), ctx.Err()
}
