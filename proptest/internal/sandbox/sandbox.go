// Package sandbox runs other people's Wasm modules under wazero, with limits on
// memory and time. They get WASI without files, environment, sockets or a real clock.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// The limits on a module's file, and on its memory in pages of 64 KiB.
const (
	maxFile  = 64 << 20
	maxPages = 4096
)

// ErrTimeout means that a call ran out of time.
var ErrTimeout = errors.New("it ran out of time")

// Box holds one module. After a call fails, the next one meets a fresh instance.
type Box struct {
	runtime   wazero.Runtime
	compiled  wazero.CompiledModule
	instance  api.Module
	functions map[string]api.Function
}

// Load compiles a module.
func Load(ctx context.Context, wasm []byte) (*Box, error) {
	if len(wasm) > maxFile {
		return nil, fmt.Errorf("a module may be at most %d MiB", maxFile>>20)
	}
	config := wazero.NewRuntimeConfig().WithMemoryLimitPages(maxPages).WithCloseOnContextDone(true).WithDebugInfoEnabled(false)
	b := &Box{runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	_, err := wasi_snapshot_preview1.Instantiate(ctx, b.runtime)
	if err == nil {
		b.compiled, err = b.runtime.CompileModule(ctx, wasm)
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("it is not a Wasm module that fits in %d MiB of memory: %w", maxPages>>4, err)
	}
	return b, nil
}

// Exports reports whether the module exports a function.
func (b *Box) Exports(name string) bool { return b.compiled.ExportedFunctions()[name] != nil }

// Require checks exports against their signatures: parameters, a colon, and results, with i for i32 and I for i64.
func (b *Box) Require(signatures map[string]string) error {
	spell := func(types []api.ValueType) (text string) {
		for _, t := range types {
			text += map[api.ValueType]string{api.ValueTypeI32: "i", api.ValueTypeI64: "I", api.ValueTypeF32: "f", api.ValueTypeF64: "F"}[t]
		}
		return text
	}
	for _, name := range slices.Sorted(maps.Keys(signatures)) {
		f := b.compiled.ExportedFunctions()[name]
		if f == nil {
			return fmt.Errorf("it does not export %s", name)
		}
		if spell(f.ParamTypes())+":"+spell(f.ResultTypes()) != signatures[name] {
			return fmt.Errorf("its %s has other parameters or results than the ABI's", name)
		}
	}
	return nil
}

// Call calls an exported function, and returns its result if it has one.
func (b *Box) Call(ctx context.Context, limit time.Duration, name string, args ...int64) (result uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer func() {
		if err == nil {
			return
		}
		b.Reset()
		first, _, _ := strings.Cut(err.Error(), "\n") // the rest is a stack
		if err = errors.New(first); errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = ErrTimeout
		}
	}()
	if b.instance == nil {
		b.functions = map[string]api.Function{}
		if b.instance, err = b.runtime.InstantiateModule(ctx, b.compiled, wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize")); err != nil {
			b.instance = nil
			return 0, err
		}
	}
	if b.functions[name] == nil {
		b.functions[name] = b.instance.ExportedFunction(name)
	}
	f, params := b.functions[name], make([]uint64, len(args))
	for i, t := range f.Definition().ParamTypes() {
		params[i] = uint64(args[i])
		if t == api.ValueTypeI32 {
			params[i] = api.EncodeI32(int32(args[i]))
		}
	}
	results, err := f.Call(ctx, params...)
	if len(results) > 0 {
		result = results[0]
	}
	return result, err
}

// View returns a part of the module's memory, if it has that part.
func (b *Box) View(address, size uint32) ([]byte, bool) {
	if b.instance == nil || len(b.compiled.ExportedMemories()) == 0 {
		return nil, false
	}
	return b.instance.Memory().Read(address, size)
}

// Reset drops the instance.
func (b *Box) Reset() {
	if b.instance != nil {
		_ = b.instance.Close(context.Background()) // it holds nothing but memory
		b.instance = nil
	}
}

// Close frees the module.
func (b *Box) Close() { _ = b.runtime.Close(context.Background()) }
