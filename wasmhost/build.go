//go:build !release

package wasmhost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rndv-project/rndv"
	"github.com/rndv-project/rndv/internal/host/cachedir"
)

// The core needs only the standard library, so building it downloads nothing.
const guestModule = "module github.com/rndv-project/rndv\n\ngo 1.26.0\n"

// Module returns the core as a Wasm module. On first use it builds the module
// into the user's cache, which takes a Go toolchain, and says so on notices.
func Module(ctx context.Context, notices io.Writer) ([]byte, error) {
	key, err := cachedir.Key(rndv.Sources())
	if err != nil {
		return nil, err
	}
	name := "core-" + key + ".wasm"
	path, err := cachedir.Build("wasm", name, rndv.Sources(), func(scratch string) error {
		tool, err := exec.LookPath("go")
		if err != nil {
			return errors.New("the Wasm module is built on first use, and there is no go command on PATH; install Go, or use a release build")
		}
		fmt.Fprintln(notices, "replay: building the Wasm module; this happens once")
		if err := os.WriteFile(filepath.Join(scratch, "go.mod"), []byte(guestModule), 0o644); err != nil {
			return err
		}
		build := exec.CommandContext(ctx, tool, "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w",
			"-pgo=cmd/replay/default.pgo", "-o", name, "./wasmhost/guest")
		build.Dir, build.Env = scratch, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GO111MODULE=on", "GOWORK=off", "GOFLAGS=-mod=mod")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building the Wasm module: %w\n%s", err, out)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}
