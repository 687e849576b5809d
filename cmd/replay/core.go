package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"

	"github.com/alecthomas/kong"

	"github.com/rndv-project/rndv/internal/base/safejson"
	"github.com/rndv-project/rndv/internal/host/core"
	"github.com/rndv-project/rndv/internal/host/tracefile"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces"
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

func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// ask puts a question to the core and decodes the answer into result. With --json it prints the answer too.
func (flags coreFlags) ask(q question, result any) error {
	asked := core.Question{Op: q.op, Params: q.params, Limits: q.reading.limits(), Wasm: flags.Engine == "wasm"}
	for _, path := range q.inputs {
		input, err := q.reading.open(path)
		if err != nil {
			return fmt.Errorf("%s: %w", inputName(path), err)
		}
		defer input.Close()
		asked.Inputs = append(asked.Inputs, input)
	}
	asked.Outputs = maps.Collect(maps.All(q.writers))
	var files []*outputFile
	for stream, path := range q.outputs {
		if path == "" {
			continue
		}
		out, err := createOutput(path)
		if err != nil {
			return err
		}
		defer out.file.Discard()
		files, asked.Outputs[stream] = append(files, out), out
	}
	response, err := asked.Ask(context.Background(), os.Stderr)
	switch {
	case err != nil:
		return err
	case response.BadTrace:
		return fmt.Errorf("%s: %s", inputName(q.inputs[response.Input]), response.Error)
	case response.Error != "":
		return errors.New(response.Error)
	}
	for _, out := range files {
		if err := out.commit(); err != nil {
			return err
		}
	}
	var reported struct{ Damage *traces.Damage }
	if err := json.Unmarshal(response.Result, &reported); err != nil {
		return err
	}
	for i, input := range asked.Inputs {
		warnOfDamage(q.inputs[i], cmp.Or(input.Mended, reported.Damage))
	}
	if flags.JSON {
		if err := printJSON(response.Result); err != nil {
			return err
		}
	}
	return json.Unmarshal(response.Result, result)
}

func printValue(v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return printJSON(text)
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
	trace.Damage = cmp.Or(trace.Damage, file.Mended)
	return file, trace, nil
}
