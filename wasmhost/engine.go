// Package wasmhost runs the core's Wasm build under wazero.
package wasmhost

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/rndv-project/rndv/internal/host/cachedir"
	"github.com/rndv-project/rndv/ref"
)

// Engine is one instance of the core. It answers as a [ref.Session] does, byte for byte.
type Engine struct {
	host    ref.Host
	runtime wazero.Runtime
	module  api.Module
	stderr  bytes.Buffer
	hostErr error
}

// Start instantiates the core, with machine code from the user's cache if it has been compiled before.
func Start(ctx context.Context, host ref.Host, notices io.Writer) (*Engine, error) {
	code, err := Module(ctx, notices)
	if err != nil {
		return nil, err
	}
	dir, err := cachedir.Path("wazero")
	if err != nil {
		return start(ctx, host, code, "") // it only starts more slowly
	}
	if e, err := start(ctx, host, code, dir); err == nil {
		return e, nil
	}
	// wazero refuses a damaged entry, and never replaces it. The next start fills the cache again.
	_ = os.RemoveAll(dir)
	return start(ctx, host, code, "")
}

func start(ctx context.Context, host ref.Host, code []byte, cacheDir string) (*Engine, error) {
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false)
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(cache)
	}
	e := &Engine{host: host, runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	if err := e.instantiate(ctx, code); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the Wasm module: %w", err), e.Close(ctx))
	}
	return e, nil
}

func (e *Engine) instantiate(ctx context.Context, code []byte) error {
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, e.runtime); err != nil {
		return err
	}
	_, err := e.runtime.NewHostModuleBuilder("rndv").
		NewFunctionBuilder().WithFunc(e.inputSize).Export("input_size").
		NewFunctionBuilder().WithFunc(e.inputRead).Export("input_read").
		NewFunctionBuilder().WithFunc(e.outputWrite).Export("output_write").
		Instantiate(ctx)
	if err != nil {
		return err
	}
	config := wazero.NewModuleConfig().WithStartFunctions("_initialize").WithStderr(&e.stderr)
	// With one thread, collecting beside the program gains nothing, and its barriers slow every write meanwhile.
	config = config.WithEnv("GODEBUG", "gcstoptheworld=1")
	e.module, err = e.runtime.InstantiateWithConfig(ctx, code, config)
	return err
}

func (e *Engine) inputSize(input int32) int64 {
	_, size := e.host.Input(int(input))
	return size
}

func (e *Engine) inputRead(_ context.Context, m api.Module, input int32, offset int64, into, size uint32) int32 {
	source, _ := e.host.Input(int(input))
	view, ok := m.Memory().Read(into, size)
	if !ok {
		return -1
	}
	n, err := source.ReadAt(view, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		e.hostErr = err
		return -1
	}
	return int32(n)
}

func (e *Engine) outputWrite(_ context.Context, m api.Module, stream int32, from, size uint32) int32 {
	view, ok := m.Memory().Read(from, size)
	if !ok {
		return -1
	}
	if _, err := e.host.Output(ref.Stream(stream)).Write(view); err != nil {
		e.hostErr = err
		return -1
	}
	return 0
}

// Handle answers one [ref.Request]. The error is for a failure of the engine or the host, not of the request.
func (e *Engine) Handle(ctx context.Context, request []byte) ([]byte, error) {
	var err error
	call := func(name string, args ...uint64) uint32 {
		if err != nil {
			return 0
		}
		var results []uint64
		if results, err = e.module.ExportedFunction(name).Call(ctx, args...); err != nil {
			return 0
		}
		return uint32(results[0])
	}
	e.hostErr = nil
	e.module.Memory().Write(call("rndv_request", uint64(len(request))), request)
	size := call("rndv_call")
	response, _ := e.module.Memory().Read(call("rndv_response"), size)
	switch {
	case bytes.Contains(e.stderr.Bytes(), []byte("out of memory")):
		return nil, errors.New("the request needs more than a Wasm module's 4 GiB of memory; use the native engine")
	case err != nil:
		return nil, fmt.Errorf("the Wasm module failed: %w\n%s", err, &e.stderr)
	}
	return bytes.Clone(response), e.hostErr
}

// Close frees the instance.
func (e *Engine) Close(ctx context.Context) error { return e.runtime.Close(ctx) }
