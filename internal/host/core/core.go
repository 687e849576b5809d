// Package core puts a request to the core, natively or as Wasm, with files as its inputs.
package core

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/internal/host/tracefile"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/wasmhost"
)

// Question is one request, with what it reads and writes.
type Question struct {
	Op      string
	Params  any
	Inputs  []*tracefile.File // the first is the request's trace
	Limits  traces.Limits
	Outputs map[ref.Stream]io.Writer
	Wasm    bool
}

// Input implements ref.Host.
func (q *Question) Input(number int) (io.ReaderAt, int64) {
	if number < 0 || number >= len(q.Inputs) {
		return nil, -1
	}
	return q.Inputs[number], q.Inputs[number].Size
}

// Output implements ref.Host.
func (q *Question) Output(stream ref.Stream) io.Writer { return cmp.Or(q.Outputs[stream], io.Discard) }

// Ask returns the core's response. Building the Wasm module is announced on notices.
func (q *Question) Ask(ctx context.Context, notices io.Writer) (response ref.Response, err error) {
	request := ref.Request{Op: q.Op, Other: max(len(q.Inputs)-1, 0), Limits: q.Limits,
		Outputs: slices.Sorted(maps.Keys(q.Outputs))}
	if len(q.Inputs) == 1 {
		request.Damage = q.Inputs[0].Mended
	}
	if request.Params, err = json.Marshal(q.Params); err != nil {
		return response, err
	}
	text, err := json.Marshal(request)
	if err == nil {
		text, err = q.exchange(ctx, text, notices)
	}
	if err == nil {
		err = json.Unmarshal(text, &response)
	}
	return response, err
}

func (q *Question) exchange(ctx context.Context, request []byte, notices io.Writer) ([]byte, error) {
	if !q.Wasm {
		return (&ref.Session{Host: q}).Handle(request), nil
	}
	engine, err := wasmhost.Start(ctx, q, notices)
	if err != nil {
		return nil, err
	}
	defer engine.Close(ctx)
	return engine.Handle(ctx, request)
}
