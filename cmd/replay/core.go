package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/rndv-project/rndv/internal/base/safejson"
	"github.com/rndv-project/rndv/internal/host/tracefile"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/wasmhost"
)

// byteSize is a flag that takes a size with a suffix.
type byteSize int64

func (s *byteSize) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("size", &text); err != nil {
		return err
	}
	size, err := traces.ParseSize(text)
	*s = byteSize(size)
	return err
}

// coreFlags are the flags of every command that asks the core.
type coreFlags struct {
	JSON   bool   `help:"Print one JSON object."`
	Engine string `help:"Run the core natively, or as Wasm: native or wasm." enum:"native,wasm" default:"native"`
}

// question is one request to the core, with the files that it reads and writes.
type question struct {
	op      string
	params  any
	inputs  []string // the first is the request's trace
	reading inputFlags
	outputs map[ref.Stream]string    // an empty name is no output
	writers map[ref.Stream]io.Writer // outputs that are not files
}

// files is the core's host for one question.
type files struct {
	inputs  []*tracefile.File
	outputs map[ref.Stream]*outputFile
	writers map[ref.Stream]io.Writer
}

func (f *files) Input(number int) (io.ReaderAt, int64) {
	if number < 0 || number >= len(f.inputs) {
		return nil, -1
	}
	return f.inputs[number], f.inputs[number].Size
}

func (f *files) Output(stream ref.Stream) io.Writer {
	if out := f.writers[stream]; out != nil {
		return out
	}
	return io.Discard
}

func (f *files) open(q question) error {
	for _, path := range q.inputs {
		input, err := q.reading.open(path)
		if err != nil {
			return fmt.Errorf("%s: %w", inputName(path), err)
		}
		f.inputs = append(f.inputs, input)
	}
	for stream, path := range q.outputs {
		if path == "" {
			continue
		}
		out, err := createOutput(path)
		if err != nil {
			return err
		}
		f.outputs[stream], f.writers[stream] = out, out
	}
	return nil
}

func (f *files) close() {
	for _, input := range f.inputs {
		_ = input.Close()
	}
	for _, out := range f.outputs {
		out.file.Discard()
	}
}

// withDamage adds to a result what the core could not see in a copy.
func (f *files) withDamage(result []byte) []byte {
	if len(f.inputs) != 1 || f.inputs[0].Mended == nil {
		return result
	}
	damage, _ := json.Marshal(f.inputs[0].Mended) // it holds only numbers and a string
	return fmt.Appendf(nil, `%s,"damage":%s}`, bytes.TrimSuffix(result, []byte("}")), damage)
}

func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// ask puts a question to the core and decodes the answer into result. With --json it prints the answer too.
func (flags coreFlags) ask(q question, result any) error {
	host := &files{outputs: map[ref.Stream]*outputFile{}, writers: map[ref.Stream]io.Writer{}}
	maps.Copy(host.writers, q.writers)
	defer host.close()
	if err := host.open(q); err != nil {
		return err
	}
	params, err := json.Marshal(q.params)
	if err != nil {
		return err
	}
	request := ref.Request{Op: q.op, Other: max(len(q.inputs)-1, 0), Limits: q.reading.limits(), Params: params, Outputs: slices.Sorted(maps.Keys(host.writers))}
	response, err := flags.exchange(host, request)
	switch {
	case err != nil:
		return err
	case response.BadTrace:
		return fmt.Errorf("%s: %s", inputName(q.inputs[response.Input]), response.Error)
	case response.Error != "":
		return errors.New(response.Error)
	}
	for _, out := range host.outputs {
		if err := out.commit(); err != nil {
			return err
		}
	}
	if flags.JSON {
		if err := printJSON(host.withDamage(response.Result)); err != nil {
			return err
		}
	}
	return json.Unmarshal(response.Result, result)
}

func (flags coreFlags) exchange(host ref.Host, request ref.Request) (response ref.Response, err error) {
	text, err := json.Marshal(request)
	if err != nil {
		return response, err
	}
	if flags.Engine != "wasm" {
		err = json.Unmarshal((&ref.Session{Host: host}).Handle(text), &response)
		return response, err
	}
	ctx := context.Background()
	engine, err := wasmhost.Start(ctx, host, os.Stderr)
	if err != nil {
		return response, err
	}
	defer engine.Close(ctx)
	if text, err = engine.Handle(ctx, text); err == nil {
		err = json.Unmarshal(text, &response)
	}
	return response, err
}

func printJSON(text []byte) error {
	var indented bytes.Buffer
	if err := json.Indent(&indented, safejson.Escape(text), "", "  "); err != nil {
		return err
	}
	_, err := fmt.Fprintln(stdout, indented.String())
	return err
}

// openTrace is for the commands that need the trace itself, not only the core's answer.
func openTrace(path string, flags inputFlags) (*tracefile.File, *traces.Trace, error) {
	file, err := flags.open(path)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", inputName(path), err)
	}
	trace, err := file.Trace(flags.limits())
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s: %w", inputName(path), err), file.Close())
	}
	return file, trace, nil
}
