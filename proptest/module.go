package proptest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/proptest/internal/sandbox"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/match"
)

// Module is a matching engine, a datatype engine or both, as a Wasm module with the exports of abi/rndv.h.
type Module struct {
	Name string
	Wasm []byte
}

const abiVersion = 1

// The exports, with their parameters and results: i is 32 bits and I is 64.
var (
	commonExports   = map[string]string{"rndv_abi_version": ":i", "rndv_reset": ":"}
	matcherExports  = map[string]string{"rndv_post": "iiii:i", "rndv_arrive": "iiii:i", "rndv_probe": "iiii:i", "rndv_cancel": "i:i"}
	datatypeExports = map[string]string{"rndv_scratch": "i:i", "rndv_define": "ii:i", "rndv_pack": "iIIIii:", "rndv_unpack": "iIIIii:"}
)

func (m Module) open(ctx context.Context, _ time.Duration) (runner, error) {
	box, err := sandbox.Load(ctx, m.Wasm)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.Name, err)
	}
	r := &moduleRunner{box: box, ctx: ctx, patience: 10 * time.Second}
	r.name = m.Name
	if err := r.bind(); err != nil {
		box.Close()
		return nil, fmt.Errorf("%s: %w", m.Name, err)
	}
	return r, nil
}

// moduleRunner is the module as a Matcher and as Datatypes. A trap becomes a panic, as in a Go engine.
type moduleRunner struct {
	engines
	box      *sandbox.Box
	ctx      context.Context
	patience time.Duration
}

func (r *moduleRunner) bind() error {
	if err := r.box.Require(commonExports); err != nil {
		return err
	}
	if version, err := r.box.Call(r.ctx, r.patience, "rndv_abi_version"); err != nil {
		return fmt.Errorf("it does not start: %w", err)
	} else if int32(version) != abiVersion {
		return fmt.Errorf("it is written for version %d of the ABI, and this is version %d", int32(version), abiVersion)
	}
	var problems []error
	if r.box.Exports("rndv_post") {
		problems = append(problems, r.box.Require(matcherExports))
		r.matcher = func() Matcher { r.call("rndv_reset"); return r }
	}
	if r.box.Exports("rndv_define") {
		problems = append(problems, r.box.Require(datatypeExports))
		r.datatypes = func() Datatypes { r.call("rndv_reset"); return r }
	}
	if len(problems) == 0 {
		return errors.New("it exports neither rndv_post nor rndv_define, so it is no engine")
	}
	return errors.Join(problems...)
}

func (r *moduleRunner) run(ctx context.Context, batch []*cases.Case, patience time.Duration) ([]outcome, error) {
	r.ctx, r.patience = ctx, patience
	return r.engines.run(ctx, batch, patience)
}

func (r *moduleRunner) reset() { r.box.Reset() }

func (r *moduleRunner) close() { r.box.Close() }

func (r *moduleRunner) call(name string, args ...int64) int32 {
	result, err := r.box.Call(r.ctx, r.patience, name, args...)
	if errors.Is(err, sandbox.ErrTimeout) {
		panic(hung{fmt.Errorf("%s did not return within %v", name, r.patience)})
	} else if err != nil {
		panic(err)
	}
	return int32(result)
}

func (r *moduleRunner) withEnvelope(name string, first int32, e match.Envelope) int32 {
	return r.call(name, int64(first), int64(e.Context), int64(e.Source), int64(e.Tag))
}

func (r *moduleRunner) Post(receive int32, want match.Envelope) int32 {
	return r.withEnvelope("rndv_post", receive, want)
}

func (r *moduleRunner) Arrive(message int32, e match.Envelope) int32 {
	return r.withEnvelope("rndv_arrive", message, e)
}

func (r *moduleRunner) Probe(want match.Envelope, matched bool) int32 {
	if matched {
		return r.withEnvelope("rndv_probe", 1, want)
	}
	return r.withEnvelope("rndv_probe", 0, want)
}

func (r *moduleRunner) Cancel(receive int32) bool { return r.call("rndv_cancel", int64(receive)) != 0 }

// view returns a part of the module's memory. It is good until the next call.
func (r *moduleRunner) view(address int64, size int) []byte {
	bytes, inside := r.box.View(uint32(address), uint32(size))
	if !inside {
		panic("rndv_scratch returned an address outside the module's memory")
	}
	return bytes
}

func (r *moduleRunner) scratch(size int) int64 {
	return int64(uint32(r.call("rndv_scratch", int64(size))))
}

func (r *moduleRunner) Define(c Constructor) (bounds datatype.Bounds, err error) {
	const firstBasic = 100
	code := slices.Index(cases.Constructors, c.Name)
	if code < 0 {
		code = firstBasic + slices.Index(cases.Basics, c.Name)
	}
	words := []int64{int64(code), 0, int64(len(c.Old))}
	if c.Fortran {
		words[1] = 1
	}
	for _, old := range c.Old {
		words = append(words, int64(old))
	}
	words = append(words, int64(len(c.Args)))
	for _, list := range c.Args {
		words = append(append(words, int64(len(list))), list...)
	}
	encoded, _ := binary.Append(nil, binary.LittleEndian, words) // numbers always encode
	answer := binary.Size(bounds)
	at := r.scratch(answer + len(encoded))
	copy(r.view(at+int64(answer), len(encoded)), encoded)
	if r.call("rndv_define", at+int64(answer), at) != 0 {
		return bounds, errors.New("refused")
	}
	_, err = binary.Decode(r.view(at, answer), binary.LittleEndian, &bounds)
	return bounds, err
}

func (r *moduleRunner) move(name string, typ int, count int64, memory []byte, origin, offset int64, fragment []byte) {
	size := len(memory) + len(fragment)
	at := r.scratch(size)
	inside := r.view(at, size)
	copy(inside[copy(inside, memory):], fragment)
	r.call(name, int64(typ), count, at+origin, offset, at+int64(len(memory)), int64(len(fragment)))
	inside = r.view(at, size)
	copy(fragment, inside[copy(memory, inside):])
}

func (r *moduleRunner) Pack(typ int, count int64, memory []byte, origin, offset int64, fragment []byte) {
	r.move("rndv_pack", typ, count, memory, origin, offset, fragment)
}

func (r *moduleRunner) Unpack(typ int, count int64, memory []byte, origin, offset int64, fragment []byte) {
	r.move("rndv_unpack", typ, count, memory, origin, offset, fragment)
}
