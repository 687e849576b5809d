package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/rndv-project/rndv/internal/host/confirm"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces/record"
)

func init() {
	register(command{40, "explore", "Search the other legal schedules of a trace.", &exploreCommand{}})
}

type exploreCommand struct {
	Trace    string   `arg:"" help:"A trace, or - for standard input."`
	Launcher []string `arg:"" optional:"" help:"After --, the command that starts the job: each possible finding is then tried on the real program."`
	Output   string   `short:"o" placeholder:"WITNESS" help:"Write a race's schedule as a trace, for run, why, view and rerun."`
	Race     int      `default:"1" placeholder:"N" help:"Which race -o writes."`
	Budget   int64    `placeholder:"STEPS" help:"Give up after this many steps (40000000, a few seconds)."`
	Shard    shard    `placeholder:"i/n" help:"Search one of n parts."`
	Strict   bool     `help:"Count warnings as errors, and fail a job that is unfinished."`
	completeFlags
	Stall   time.Duration `default:"3s" help:"With a launcher: stop a rerun that has made no call for this long."`
	Timeout time.Duration `placeholder:"30s" help:"With a launcher: stop a rerun after this long."`
	MPICC   string        `name:"mpicc" placeholder:"CC" help:"With a launcher: the compiler wrapper of the program's MPI."`
	coreFlags
	inputFlags
}

func (c *exploreCommand) Run() error {
	format, err := formatOf(c.Output)
	if err != nil {
		return err
	}
	if c.Output == "-" {
		return errors.New("the report uses standard output; give -o a file")
	}
	if c.Trace == "-" && len(c.Launcher) > 0 {
		return errors.New("with a launcher the trace is read twice, so it must be a file")
	}
	if err := spare([]string{c.Trace}, c.Output); err != nil {
		return err
	}
	bar := &progress{title: "exploring"}
	var witness bytes.Buffer
	q := question{
		op: "explore", inputs: []string{c.Trace}, reading: c.inputFlags,
		writers: map[ref.Stream]io.Writer{ref.ProgressStream: bar},
		params: ref.ExploreRequest{
			Budget: c.Budget, Shard: c.Shard.number, Shards: c.Shard.of,
			Strict: c.Strict, Witness: c.Race - 1, Format: format, Inline: len(c.Launcher) > 0,
		},
	}
	if c.Output != "" {
		q.writers[ref.TraceStream] = &witness
	}
	var r ref.ExploreResponse
	err = coreFlags{Engine: c.Engine}.ask(q, &r)
	bar.finish()
	if err == nil && witness.Len() > 0 {
		err = writeOutput(c.Output, witness.Bytes())
	}
	if err == nil && len(c.Launcher) > 0 {
		err = c.confirm(&r)
	}
	if err != nil {
		return err
	}
	if c.JSON {
		err = printValue(r)
	} else {
		c.print(&r)
	}
	return cmp.Or(err, c.status(r.Verdict, r.Complete, c.Strict))
}

func (c *exploreCommand) confirm(r *ref.ExploreResponse) error {
	file, trace, err := openTrace(c.Trace, c.inputFlags)
	if err != nil {
		return err
	}
	defer file.Close()
	ctx, release := untilStopped()
	defer release()
	job := record.Job{Command: c.Launcher, MPICC: c.MPICC, Timeout: c.Timeout, Still: c.Stall,
		Stdout: os.Stderr, Stderr: os.Stderr, Log: os.Stderr}
	return confirm.Findings(ctx, job, trace, r,
		func(f check.Finding) { warn("trying on the real program: %s", f.Message) })
}

func (c *exploreCommand) print(r *ref.ExploreResponse) {
	printFindings(r.Findings, c.Trace)
	printOmissions("not searched", r.LeftOut)
	if r.Followed > 0 {
		labelled(cyan, "followed", counted(r.Followed, "wildcard")+
			" whose sender the program acts on; it is taken to serve those senders alike in any order")
	}
	switch {
	case c.Output == "" && (len(c.Launcher) > 0 || len(r.Races) == 0):
	case c.Output == "":
		labelled(green, "next", "add -o WITNESS to keep the schedule, or -- LAUNCHER… to try it on the real program")
	case len(r.Races) > 0 && r.Races[c.Race-1].Unbuffered:
		labelled(green, "witness", fmt.Sprintf("replay run %s --set eager_limit=0, or replay rerun %[1]s --no-buffering",
			shellWord(c.Output)))
	case len(r.Races) > 0:
		labelled(green, "witness", fmt.Sprintf("replay run %s, or replay rerun %[1]s", shellWord(c.Output)))
	default:
		labelled(cyan, "witness", "there is no race, so none was written")
	}
	extent := "the search is complete"
	switch {
	case !r.Complete:
		extent = "the search is not complete: " + r.Reason
	case r.Choices == 0:
		extent = "the trace has no choices, so one pass is the whole search"
	case c.Shard.of > 1:
		extent = "this shard is complete"
	}
	fmt.Fprintf(stdout, "%s: %s (%s, %s)\n", verdictText(r.Findings, r.Unfinished, r.Complete),
		extent, counted(r.Choices, "choice"), counted(r.States, "state"))
}
