package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/rndv-project/rndv/internal/host/mpijob"
	"github.com/rndv-project/rndv/internal/host/sarif"
	"github.com/rndv-project/rndv/internal/host/textfile"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

func init() {
	register(command{20, "check", "Judge a trace against the MPI standard, or record a job and judge that.", &checkCommand{}})
}

type checkCommand struct {
	Subject []string `arg:"" name:"trace" help:"A trace, or - for standard input. Or, after --, the command that starts a job."`
	Strict  bool     `help:"Count warnings as errors, and fail a job that is unfinished."`
	completeFlags
	Known string `placeholder:"FILE" help:"Set aside the findings that this file lists by kind, module or source line."`
	SARIF string `name:"sarif" placeholder:"FILE" help:"Write the findings as SARIF too; - puts that on standard output instead of the report."`
	coreFlags
	inputFlags
	Recording recordFlags `embed:"" group:"With a launcher"`
}

func (c *checkCommand) Run(parsed *kong.Context) (err error) {
	request := ref.CheckRequest{Strict: c.Strict}
	if c.Known != "" {
		if request.Known, err = textfile.Read(c.Known); err != nil {
			return err
		}
	}
	if c.JSON && c.SARIF == "-" {
		return errors.New("--json and --sarif - would both use standard output")
	}
	if err := spare([]string{c.Subject[0], c.Known, c.Recording.Output}, c.SARIF); err != nil {
		return err
	}
	// A trace may follow -- too, so that its name can begin with a dash.
	dashes := slices.Index(parsed.Args, "--")
	switch launches := dashes >= 0 && len(parsed.Args)-dashes-1 == len(c.Subject); {
	case launches && (len(c.Subject) > 1 || mpijob.IsProgram(c.Subject[0])):
		return c.recordAndJudge(request)
	case len(c.Subject) > 1:
		return fmt.Errorf("unexpected argument %s: give one trace, or -- and the command that starts a job", c.Subject[1])
	case c.Recording != (recordFlags{jobFlags: jobFlags{Payload: string(traces.PayloadDigest)}}):
		return errors.New("the flags for recording need the command that starts the job, after --")
	}
	return c.judge(request, c.Subject[0], c.Subject[0], "")
}

func (c *checkCommand) recordAndJudge(request ref.CheckRequest) error {
	job, err := c.Recording.job(c.Subject)
	if err != nil {
		return err
	}
	if c.Recording.Output == "-" {
		return errors.New("the report uses standard output; give -o a file")
	}
	if c.Recording.StallStop {
		job.OnStall = nil // the report follows at once
	}
	if c.JSON || c.SARIF == "-" {
		job.Stdout = os.Stderr
	}
	r, err := c.Recording.record(job)
	if r == nil {
		return err
	}
	failure := r.failure()
	if err == nil {
		err = c.judge(request, r.trace, cmp.Or(c.Recording.Output, c.Recording.Dir), failure)
	}
	if errors.As(err, new(exitStatus)) {
		return cmp.Or(r.release(nil), err)
	}
	if err = r.release(err); failure == "" {
		return err
	}
	if err != nil {
		warn("%v", err)
	}
	return foundErrors
}

// judge prints the verdict on a trace. kept is the name under which the user has it, if any, and failure is how its job failed.
func (c *checkCommand) judge(request ref.CheckRequest, trace, kept, failure string) error {
	var r ref.CheckResponse
	if err := c.ask(question{op: "check", params: request, inputs: []string{trace}, reading: c.inputFlags}, &r); err != nil {
		return err
	}
	if c.SARIF != "" {
		root, _ := os.Getwd() // without it, paths stay whole
		writer := sarif.Writer{Root: root, Subject: cmp.Or(kept, c.Subject[len(c.Subject)-1])}
		if err := fillOutput(c.SARIF, func(out io.Writer) error { return writer.Write(out, &r.Report) }); err != nil {
			return err
		}
	}
	if !c.JSON && c.SARIF != "-" {
		c.print(&r, kept, failure)
	}
	return c.status(r.Verdict, r.Complete, c.Strict)
}

func (c *checkCommand) print(r *ref.CheckResponse, trace, failure string) {
	printFindings(r.Findings, trace)
	if !slices.ContainsFunc(r.Findings, func(f check.Finding) bool { return len(f.Positions) > 0 }) && len(r.Stopped) > 0 {
		say("Not every rank reached MPI_Finalize:")
		printPositions(r.Stopped, false)
		say("")
	}
	for _, note := range r.Notes {
		labelled(cyan, "note", note)
	}
	if r.Memory != nil {
		printMemoryCoverage(r.Memory)
	}
	printOmissions("not judged", r.LeftOut)
	for _, entry := range r.Known {
		if where := fmt.Sprintf("%s:%d (%s)", c.Known, entry.Line, entry.Text); entry.Findings == 0 {
			labelled(yellow, "matches nothing", where)
		} else {
			labelled(cyan, "set aside", counted(entry.Findings, "finding")+" by "+where)
		}
	}
	verdict := verdictText(r.Findings, r.Unfinished, r.Complete)
	if failure != "" && r.Complete && len(r.Findings) == 0 {
		verdict = "no finding"
	}
	if failure != "" {
		verdict = styled(red, failure) + "; " + verdict
	}
	fmt.Fprintf(stdout, "%s: %s, %s, %s, %s\n", verdict,
		counted(r.Ranks, "rank"), counted(r.Calls, "call"), counted(r.Messages, "message"), counted(r.Bytes, "byte"))
}
