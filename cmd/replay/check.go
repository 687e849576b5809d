package main

import (
	"fmt"
	"io"
	"os"

	"github.com/rndv-project/rndv/internal/textfile"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces/convert"
)

func init() {
	register(command{20, "check", "Judge a trace against the MPI standard.", &checkCommand{}})
}

type checkCommand struct {
	Trace  string `arg:"" help:"A trace, or - for standard input."`
	Strict bool   `help:"Count warnings as errors."`
	Known  string `placeholder:"FILE" help:"Set aside the findings that this file lists by kind, module or source line."`
	SARIF  string `name:"sarif" placeholder:"FILE" help:"Write the findings as SARIF too; - puts that on standard output instead of the report."`
	coreFlags
	inputFlags
}

func (c *checkCommand) Run() error {
	var r ref.CheckResponse
	request := ref.CheckRequest{Strict: c.Strict}
	if c.Known != "" {
		var err error
		if request.Known, err = textfile.Read(c.Known); err != nil {
			return err
		}
	}
	q := question{op: "check", params: request, inputs: []string{c.Trace}, reading: c.inputFlags}
	if err := c.ask(q, &r); err != nil {
		return err
	}
	warnOfDamage(c.Trace, r.Damage)
	if c.SARIF != "" {
		root, _ := os.Getwd() // without it, paths stay whole
		if err := fillOutput(c.SARIF, func(out io.Writer) error { return convert.WriteSARIF(out, r.Findings, root) }); err != nil {
			return err
		}
	}
	if !c.JSON && c.SARIF != "-" {
		printFindings(r.Findings, c.Trace)
		printPositions(r.Stopped)
		printGaps(r.Unmodelled, r.Undecided)
		for _, entry := range r.Known {
			if where := fmt.Sprintf("%s:%d (%s)", c.Known, entry.Line, entry.Text); entry.Findings == 0 {
				labelled(yellow, "matches nothing", where)
			} else {
				labelled(cyan, "set aside", counted(entry.Findings, "finding")+" by "+where)
			}
		}
		fmt.Printf("%s: %s, %s, %s, %s\n", tallyOf(r.Findings),
			counted(r.Ranks, "rank"), counted(r.Calls, "call"), counted(r.Messages, "message"), counted(r.Bytes, "byte"))
	}
	return statusOf(r.Verdict)
}
