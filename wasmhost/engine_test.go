package wasmhost_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"

	"github.com/rndv-project/rndv/internal/gen/armcigen"
	"github.com/rndv-project/rndv/internal/gen/setup"
	"github.com/rndv-project/rndv/internal/gen/windowgen"
	"github.com/rndv-project/rndv/internal/testkit/exercise"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/wasmhost"
)

// memoryHost has the inputs so far, and what the last request wrote.
type memoryHost struct {
	inputs  [][]byte
	written bytes.Buffer
}

func (h *memoryHost) Input(number int) (io.ReaderAt, int64) {
	if number >= len(h.inputs) {
		return nil, -1
	}
	return bytes.NewReader(h.inputs[number]), int64(len(h.inputs[number]))
}

func (h *memoryHost) Output(ref.Stream) io.Writer { return &h.written }

// engines asks both builds the same.
type engines struct {
	t      *testing.T
	host   *memoryHost
	native ref.Session
	wasm   *wasmhost.Engine
}

func start(t *testing.T) *engines {
	host := &memoryHost{}
	wasm, err := wasmhost.Start(t.Context(), host, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = wasm.Close(context.Background()) })
	return &engines{t, host, ref.Session{Host: host}, wasm}
}

// ask returns the response, having failed the test if the engines differ in a byte of it or of their output.
func (e *engines) ask(op string, params any) (response ref.Response) {
	e.t.Helper()
	encoded, _ := json.Marshal(params)
	outputs := []ref.Stream{ref.TraceStream, ref.WireStream}
	request, _ := json.Marshal(ref.Request{Op: op, Trace: len(e.host.inputs) - 1, Params: encoded, Outputs: outputs})
	e.host.written.Reset()
	native, nativeOutput := e.native.Handle(request), e.host.written.String()
	e.host.written.Reset()
	wasm, err := e.wasm.Handle(e.t.Context(), request)
	if err != nil || !bytes.Equal(native, wasm) || bytes.Contains(native, []byte("a bug in rndv")) || nativeOutput != e.host.written.String() {
		e.t.Errorf("%s: %v\nnative: %.600s\nwasm:   %.600s", request, err, native, wasm)
	}
	if err := json.Unmarshal(wasm, &response); err != nil {
		e.t.Error(err)
	}
	return response
}

func TestRandomRunsAgree(t *testing.T) {
	e := start(t)
	parameters := gopter.DefaultTestParametersWithSeed(1)
	parameters.MinSuccessfulTests = 120
	properties := gopter.NewProperties(parameters)
	properties.Property("native equals Wasm, and the run passes check", prop.ForAll(func(seed uint64) string {
		chosen := setup.Random(seed)
		scenario, err := exercise.Of(exercise.Case(seed))
		var file bytes.Buffer
		if err != nil || scenario.Trace.WriteBinary(&file) != nil {
			return "no scenario"
		}
		e.host.inputs = append(e.host.inputs, file.Bytes())
		response := e.ask("run", ref.Model{Profile: chosen.Profile, Set: chosen.Settings, Faults: chosen.Faults, Seed: chosen.Seed})
		var run ref.RunResponse
		if err := json.Unmarshal(response.Result, &run); err != nil || run.Outcome != "completed" || t.Failed() {
			return fmt.Sprint(response.Error, run.Outcome, err)
		}
		for _, f := range run.Findings {
			if f.Severity == "error" && (f.Kind != "truncation" || !scenario.Truncates) {
				return f.Message
			}
		}
		return ""
	}, gen.UInt64()))
	properties.TestingRun(t)
}

// The simulated trace holds every byte that was read, floating-point sums included.
func TestOneSidedRunsAgree(t *testing.T) {
	e := start(t)
	for seed := range uint64(30) {
		scenario, err := armcigen.RandomSpec(seed).Build()
		var file bytes.Buffer
		if err != nil || scenario.Trace.WriteBinary(&file) != nil {
			t.Fatal("no scenario", err)
		}
		e.host.inputs = append(e.host.inputs, file.Bytes())
		chosen := setup.Random(seed)
		response := e.ask("run", ref.Model{Profile: chosen.Profile, Set: append(chosen.Settings, armcigen.Settings(seed)...), Faults: chosen.Faults, Seed: seed})
		var run ref.RunResponse
		if err := json.Unmarshal(response.Result, &run); err != nil || run.Outcome != "completed" || run.Verdict != "clean" {
			t.Fatalf("seed %d: %v %s %+v", seed, err, response.Error, run)
		}
	}
}

func TestWindowsAndReductionsAgree(t *testing.T) {
	e := start(t)
	for seed := range uint64(40) {
		e.host.inputs = append(e.host.inputs, []byte(windowgen.New(seed).Text))
		chosen := setup.Random(seed).WithAlgorithms()
		response := e.ask("run", ref.Model{Profile: chosen.Profile, Set: chosen.Settings, Faults: chosen.Faults, Seed: seed, Data: true})
		var run ref.RunResponse
		if err := json.Unmarshal(response.Result, &run); err != nil || !run.Complete || run.Verdict != "clean" || run.Mismatched > 0 {
			t.Fatalf("seed %d: %v %s %+v", seed, err, response.Error, run)
		}
	}
}

func TestEveryOperationAgrees(t *testing.T) {
	e := start(t)
	examples, _ := filepath.Glob("../traces/examples/*.rndv")
	samples, _ := filepath.Glob("../traces/testdata/v*")
	answered := 0
	for _, path := range append(examples, samples...) {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, input := range [][]byte{data, data[:len(data)*2/3], data[:5]} {
			e.host.inputs = append(e.host.inputs, input)
			for op, params := range map[string]any{
				"check": nil, "stats": nil, "run": nil, "explore": nil, "why": nil, "diff": nil, "shrink": nil, "settings": nil, "none": nil,
				"convert": ref.ConvertRequest{Format: "jsonl"}, "type": ref.TypeRequest{Expr: "vector(3, 2, -4, double)"},
			} {
				if e.ask(op, params).Error == "" {
					answered++
				}
			}
		}
	}
	if answered < 30 {
		t.Errorf("only %d requests were answered", answered)
	}
}

func Example() {
	ctx := context.Background()
	engine, err := wasmhost.Start(ctx, &memoryHost{}, io.Discard)
	if err != nil {
		panic(err)
	}
	defer engine.Close(ctx)
	response, _ := engine.Handle(ctx, []byte(`{"op": "type", "params": {"expr": "vector(3, 2, 4, int)"}}`))
	fmt.Println(strings.Contains(string(response), `"extent":40`))
	// Output: true
}
