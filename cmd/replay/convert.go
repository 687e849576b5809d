package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/convert"
)

func init() { register(command{80, "convert", "Write a trace in another format.", &convertCommand{}}) }

type convertCommand struct {
	In     string `arg:"" help:"A trace, or - for standard input. Its content tells its format."`
	Output string `short:"o" required:"" placeholder:"OUT" help:"Its name tells the format: .rndv, .jsonl, .json for Perfetto, or .txt or .ti for SimGrid. With .gz it is compressed; - is text on standard output."`
	coreFlags
	rangeFlags
	inputFlags
}

func (c *convertCommand) Run() error {
	if err := c.narrow(&c.inputFlags); err != nil {
		return err
	}
	if c.JSON && c.Output == "-" {
		return errors.New("--json and -o - would both use standard output")
	}
	if err := spare([]string{c.In}, c.Output); err != nil && !c.losesNothing() {
		return err
	}
	if extension := extensionOf(c.Output); isExport(extension) {
		return c.export(extension == ".json")
	}
	format, err := formatOf(c.Output)
	if err != nil {
		return fmt.Errorf("%w; or in .json for Perfetto, or .txt for SimGrid", err)
	}
	var r ref.ConvertResponse
	err = c.ask(question{
		op: "convert", params: ref.ConvertRequest{Format: format}, inputs: []string{c.In}, reading: c.inputFlags,
		outputs: map[ref.Stream]string{ref.TraceStream: c.Output},
	}, &r)
	return err
}

// isExport reports whether an extension stands for another tool's format.
func isExport(extension string) bool {
	return extension == ".json" || extension == ".txt" || extension == ".ti"
}

// losesNothing reports whether the output will have all of the input, and so may replace it.
func (c *convertCommand) losesNothing() bool {
	file, trace, err := openTrace(c.In, c.withoutSymbols())
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Name() == c.In && c.part == nil && trace.Damage == nil && !isExport(extensionOf(c.Output))
}

func (c *convertCommand) export(perfetto bool) error {
	file, trace, err := openTrace(c.In, c.inputFlags)
	if err != nil {
		return err
	}
	defer file.Close()
	warnOfDamage(c.In, trace.Damage)
	if n := onUnknownComms(trace); n > 0 {
		warn("left out the messages of %s on communicators whose members the trace does not give", counted(n, "call"))
	}
	if perfetto {
		return fillOutput(c.Output, func(out io.Writer) error { return convert.WritePerfetto(out, trace) })
	}
	leftOut, err := convert.WriteSimGrid(c.Output, trace)
	if leftOut > 0 {
		warn("left out %s that SimGrid's format cannot say: unmodelled ones, and collectives that are nonblocking, of neighbors, or not of all ranks", counted(leftOut, "call"))
	}
	return err
}

func onUnknownComms(t *traces.Trace) (calls int) {
	for rank := range traces.WorldRank(t.Ranks) {
		cursor := t.Cursor(rank)
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			if e.Comm == traces.UnknownComm && (e.Call.Sends() || e.Call.Receives()) {
				calls++
			}
		}
	}
	return calls
}
