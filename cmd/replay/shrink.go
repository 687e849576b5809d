package main

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cwriter"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces"
)

func init() {
	register(command{55, "shrink", "Cut a trace to the few calls that still show a finding.", &shrinkCommand{}})
}

type shrinkCommand struct {
	Trace   string `arg:"" help:"A trace, or - for standard input."`
	Output  string `short:"o" default:"-" placeholder:"OUT" help:"A scenario (.jsonl, .rndv) or a C program (.c). The default is text on standard output."`
	Finding int    `default:"1" placeholder:"N" help:"Which of the findings that check prints."`
	Budget  int64  `placeholder:"STEPS" help:"Stop with what is left after this many steps (60000000, a few minutes)."`
	coreFlags
	inputFlags
}

func (c *shrinkCommand) Run() error {
	if c.JSON && c.Output == "-" {
		return errors.New("--json needs -o FILE")
	}
	if err := spare([]string{c.Trace}, c.Output); err != nil {
		return err
	}
	request := ref.ShrinkRequest{Finding: c.Finding - 1, Budget: c.Budget}
	bar := &progress{title: "shrinking"}
	q := question{op: "shrink", params: &request, inputs: []string{c.Trace}, reading: c.inputFlags,
		writers: map[ref.Stream]io.Writer{ref.ProgressStream: bar}}
	var small bytes.Buffer
	var err error
	wantsC := strings.EqualFold(filepath.Ext(c.Output), ".c")
	if wantsC {
		q.writers[ref.TraceStream] = &small
	} else {
		q.outputs = map[ref.Stream]string{ref.TraceStream: c.Output}
		request.Format, err = formatOf(c.Output)
	}
	var r ref.ShrinkResponse
	if err == nil {
		err = c.ask(q, &r)
		bar.finish()
	}
	if err == nil && wantsC {
		err = writeC(c.Output, small.Bytes(), &r)
	}
	if err == nil {
		warn("%s on %s, out of %s, still show the %s", counted(r.Calls, "call"), counted(r.Ranks, "rank"), grouped(r.CallsBefore), r.Finding.Kind)
	}
	if err == nil && r.CutShort {
		warn("the budget ran out; a larger --budget may leave fewer")
	}
	return err
}

func writeC(path string, scenario []byte, r *ref.ShrinkResponse) error {
	t, err := traces.Parse(scenario)
	if err != nil {
		return err
	}
	text, err := cwriter.Scenario(t, r.Finding)
	if err == nil {
		err = writeOutput(path, []byte(text))
	}
	return err
}
