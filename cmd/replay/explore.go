package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rndv-project/rndv/internal/host/reruns"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces/record"
)

func init() {
	register(command{40, "explore", "Search the other legal schedules of a trace, or of the program itself.", &exploreCommand{}})
}

type exploreCommand struct {
	Trace    string   `arg:"" help:"A trace, or - for standard input."`
	Launcher []string `arg:"" optional:"" help:"After --, the command that starts the job: the real program is then run many times, in other orders."`
	Output   string   `short:"o" placeholder:"WITNESS" help:"Write the order in which a finding shows as a trace, for run, why, view and rerun."`
	Race     int      `default:"1" placeholder:"N" help:"Which of those -o writes."`
	Budget   int64    `placeholder:"STEPS" help:"Give up after this many steps (40000000, a few seconds)."`
	Shard    shard    `placeholder:"i/n" help:"Search one of n parts."`
	Strict   bool     `help:"Count warnings as errors, and fail a job that is unfinished."`
	completeFlags
	programFlags `group:"With a launcher"`
	coreFlags
	inputFlags
}

// programFlags are those of a search on the program.
type programFlags struct {
	Runs         int            `default:"100" placeholder:"N" help:"Run the program at most this often (100)."`
	Time         time.Duration  `default:"10m" help:"Give up after this long."`
	Stall        time.Duration  `placeholder:"3s" help:"Stop a run that has made no call for this long (3s, or twice the trace's longest pause)."`
	Timeout      time.Duration  `placeholder:"30s" help:"Stop a run after this long."`
	CompareLines *regexp.Regexp `placeholder:"REGEXP" help:"Compare only the lines of output that match, or with groups only those parts."`
	CompareFile  string         `placeholder:"FILE" help:"Compare this file, which the program writes, in place of its standard output."`
	MPICC        string         `name:"mpicc" placeholder:"CC" help:"The compiler wrapper of the program's MPI."`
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
	if c.Runs < 1 || c.Time <= 0 {
		return errors.New("--runs and --time must be more than 0")
	}
	if len(c.Launcher) == 0 && (c.CompareLines != nil || c.CompareFile != "") {
		return errors.New("outputs are compared only with a launcher: give the command that starts the job after --")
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
	if c.Output != "" && len(c.Launcher) == 0 {
		q.writers[ref.TraceStream] = &witness
	}
	var r ref.ExploreResponse
	err = coreFlags{Engine: c.Engine}.ask(q, &r)
	bar.finish()
	if err == nil && witness.Len() > 0 {
		err = writeOutput(c.Output, witness.Bytes())
	}
	var stopped error
	if err == nil && len(c.Launcher) > 0 {
		ctx, release := untilStopped()
		if err = c.searchProgram(ctx, &r); ctx.Err() != nil {
			stopped = interrupted
		}
		release()
	}
	if err != nil {
		return err
	}
	if c.nameCommands(&r); c.JSON {
		err = printValue(r)
	} else {
		c.print(&r)
	}
	return cmp.Or(err, stopped, c.status(r.Verdict, r.Complete, c.Strict))
}

func (c *exploreCommand) searchProgram(ctx context.Context, r *ref.ExploreResponse) error {
	file, trace, err := openTrace(c.Trace, c.inputFlags)
	if err != nil {
		return err
	}
	defer file.Close()
	bar := &progress{title: "running the program"}
	search := reruns.Search{
		Job:  record.Job{Command: c.Launcher, MPICC: c.MPICC, Timeout: c.Timeout, Still: c.Stall, Env: os.Environ(), Log: os.Stderr},
		Runs: c.Runs, Time: c.Time, Shard: c.Shard.number, Shards: c.Shard.of, Strict: c.Strict,
		File: c.CompareFile, Lines: c.CompareLines, FirstOutput: os.Stderr,
		Progress: func(runs int) { bar.set(int64(runs), int64(c.Runs)) },
	}
	// Only a file can be read again by each run.
	if info, err := os.Stdin.Stat(); err == nil && info.Mode().IsRegular() {
		search.Input = io.NewSectionReader(os.Stdin, 0, info.Size())
	}
	err = search.Continue(ctx, trace, r)
	if bar.finish(); err != nil {
		return err
	}
	var witness []byte
	for i := range r.Races {
		if i == c.Race-1 {
			witness = r.Races[i].Witness
		}
		r.Races[i].Witness = nil
	}
	switch {
	case c.Output == "" || len(r.Races) == 0:
		return nil
	case witness == nil:
		warn("there is no race %d, since the search found %d; no witness was written", c.Race, len(r.Races))
		c.Output = ""
		return nil
	}
	return writeTrace(c.Output, func(out io.Writer) error {
		_, err := out.Write(witness)
		return err
	})
}

// launcher words the command that starts the job, as far as it is known.
func (c *exploreCommand) launcher(r *ref.ExploreResponse) string {
	words := slices.Clone(c.Launcher)
	if len(words) == 0 {
		words = slices.Clone(r.Command)
	}
	for i := range words {
		words[i] = shellWord(words[i])
	}
	return cmp.Or(strings.Join(words, " "), "LAUNCHER…")
}

// nameCommands completes the core's advice, which knows neither the trace's name nor how to quote.
func (c *exploreCommand) nameCommands(r *ref.ExploreResponse) {
	for i := range r.LeftOut {
		r.LeftOut[i].Help = strings.Replace(r.LeftOut[i].Help, "TRACE -- LAUNCHER…", shellWord(c.Trace)+" -- "+c.launcher(r), 1)
	}
}

func (c *exploreCommand) print(r *ref.ExploreResponse) {
	printFindings(r.Findings, c.Trace)
	for _, note := range r.Notes {
		labelled(cyan, "note", note)
	}
	printOmissions("not searched", r.LeftOut)
	switch {
	case c.Output == "" && len(r.Races) == 0:
	case c.Output == "" && len(c.Launcher) > 0:
		labelled(green, "next", "add -o WITNESS to keep the recording of such a run")
	case c.Output == "":
		labelled(green, "next", "add -o WITNESS to keep the schedule, or -- LAUNCHER… to try it on the real program")
	case len(r.Races) > 0 && r.Races[c.Race-1].Unbuffered:
		labelled(green, "witness", fmt.Sprintf("replay run %s --set eager_limit=0, or replay rerun %[1]s --no-buffering -o forced.rndv -- %s",
			shellWord(c.Output), c.launcher(r)))
	case len(r.Races) > 0:
		labelled(green, "witness", fmt.Sprintf("replay run %s, or replay rerun %[1]s -o forced.rndv -- %s", shellWord(c.Output), c.launcher(r)))
	default:
		labelled(cyan, "witness", "there is no race, so none was written")
	}
	extent := "the search is complete"
	switch {
	case !r.Complete:
		extent = "the search is not complete: " + r.Reason
	case r.Choices == 0 && r.Runs <= 1:
		extent = "the trace has no choices, so one pass is the whole search"
	case c.Shard.of > 1:
		extent = "this shard is complete"
	}
	work := counted(r.States, "state")
	if len(c.Launcher) > 0 {
		work = counted(r.Runs, "run")
	}
	fmt.Fprintf(stdout, "%s: %s (%s, %s)\n", verdictText(r.Findings, r.Unfinished, r.Complete), extent, counted(r.Choices, "choice"), work)
}
