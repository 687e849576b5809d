package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rndv-project/rndv/internal/host/textfile"
	"github.com/rndv-project/rndv/proptest"
	"github.com/rndv-project/rndv/ref/check"
)

func init() {
	register(command{70, "conform", "Test an MPI library, or a part of one, against the standard.", &conformCommand{}})
}

type conformCommand struct {
	Launcher     []string      `arg:"" optional:"" help:"After --, the command that starts a job, without a program: mpirun -np 3."`
	Module       string        `placeholder:"X.wasm" help:"Test a matching or datatype engine that is a Wasm module."`
	Mutant       string        `placeholder:"ID" help:"Test a defective variant of the reference, or with none the reference itself."`
	Export       string        `placeholder:"DIR" help:"Test nothing: write the cases and their expected results as JSON Lines."`
	Cases        int           `placeholder:"N" help:"How many cases to run (5000)."`
	Seed         uint64        `default:"1" placeholder:"N" help:"Which cases."`
	Duration     time.Duration `placeholder:"10m" help:"Run for this long, or until --cases if that comes first."`
	Shard        shard         `placeholder:"i/n" help:"Run one of n parts."`
	Skip         []string      `placeholder:"FEATURE" help:"Leave a feature out of every case."`
	Known        string        `placeholder:"FILE" help:"Set aside the causes whose ids this file lists, one a line."`
	Case         string        `placeholder:"FILE" help:"Run one saved case."`
	CaseTimeout  time.Duration `default:"2s" help:"Take a case to hang after this long."`
	First        bool          `help:"Stop at the first failure."`
	ARMCI        bool          `name:"armci" help:"Test the library's ARMCI instead of its MPI."`
	ARMCIFlags   string        `name:"armci-flags" default:"-larmci" placeholder:"FLAGS" help:"What links ARMCI: --armci-flags=-larmci-mpich."`
	Output       string        `short:"o" default:"conform-failures" placeholder:"DIR" help:"Where reproducers go."`
	MPICC        string        `name:"mpicc" placeholder:"CC" help:"The library's compiler wrapper."`
	Dir          string        `placeholder:"DIR" help:"A folder that every rank can write, for a job on several nodes."`
	Ranks        int           `default:"3" placeholder:"N" help:"With --export: how many ranks the cases have."`
	JUnit        string        `name:"junit" placeholder:"FILE" help:"Also write the report as JUnit XML."`
	JSON         bool          `help:"Print the report as JSON."`
	ListMutants  bool          `help:"List the defective variants."`
	ListFeatures bool          `help:"List the features."`
}

func (c *conformCommand) Run() error {
	switch {
	case c.ListMutants:
		var rows [][]string
		for _, m := range proptest.Mutants() {
			rows = append(rows, []string{string(m), m.Defect()})
		}
		printTable(rows)
		return nil
	case c.ListFeatures:
		fmt.Fprintln(stdout, strings.Join(proptest.Features(), "\n"))
		return nil
	}
	if len(slices.DeleteFunc([]string{strings.Join(c.Launcher, " "), c.Module, c.Mutant, c.Export}, func(s string) bool { return s == "" })) != 1 {
		return errors.New("name one thing to test: -- LAUNCHER…, --module or --mutant; or --export the cases")
	}
	options, err := c.options()
	if err != nil {
		return err
	}
	if c.Export != "" {
		return proptest.Export(c.Export, c.Ranks, options)
	}
	target, err := c.target()
	if err != nil {
		return err
	}
	ctx, release := untilStopped()
	defer release()
	bar, start := &progress{title: "testing"}, time.Now()
	options.Progress = func(done, total int) {
		if c.Duration > 0 {
			bar.set(min(time.Since(start), c.Duration).Milliseconds(), c.Duration.Milliseconds())
		} else {
			bar.set(int64(done), int64(total))
		}
	}
	report, err := proptest.Run(ctx, target, options)
	bar.finish()
	if err != nil {
		return err
	}
	if err := c.write(report); err != nil {
		return err
	}
	if report.Failed() {
		return foundErrors
	}
	if ctx.Err() != nil {
		return exitStatus(128 + syscall.SIGINT) // a run that was cut short has not passed
	}
	return nil
}

func (c *conformCommand) options() (o proptest.Options, err error) {
	o = proptest.Options{
		Cases: c.Cases, Seed: c.Seed, Duration: c.Duration, CaseTimeout: c.CaseTimeout, Shard: c.Shard.number, Shards: c.Shard.of,
		Skip: c.Skip, First: c.First || c.Mutant != "", Dir: c.Output,
	}
	if c.Case != "" {
		text, err := textfile.Read(c.Case)
		if err != nil {
			return o, err
		}
		o.Case = []byte(strings.ToLower(text))
	}
	if c.Known != "" {
		text, err := textfile.Read(c.Known)
		if err != nil {
			return o, err
		}
		for line := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
			line, _, _ = strings.Cut(line, "#")
			o.Known = append(o.Known, strings.Fields(line)...)
		}
	}
	return o, nil
}

func (c *conformCommand) target() (proptest.Target, error) {
	library := proptest.Library{Launcher: c.Launcher, MPICC: c.MPICC, Shared: c.Dir}
	switch {
	case c.ARMCI && len(c.Launcher) == 0:
		return nil, errors.New("--armci needs a launcher")
	case c.ARMCI:
		library.ARMCI = strings.Fields(c.ARMCIFlags)
	case c.Mutant != "":
		return proptest.Mutant(c.Mutant), nil
	case c.Module != "":
		binary, err := os.ReadFile(c.Module)
		return proptest.Module{Name: c.Module, Wasm: binary}, err
	}
	return library, nil
}

func (c *conformCommand) write(r *proptest.Report) error {
	if c.JUnit != "" {
		var text bytes.Buffer
		if err := r.WriteJUnit(&text); err != nil {
			return err
		}
		if err := writeOutput(c.JUnit, text.Bytes()); err != nil {
			return err
		}
	}
	if !c.JSON {
		printConformance(r)
		return nil
	}
	return printValue(r)
}

func printConformance(r *proptest.Report) {
	var findings []check.Finding
	for i := range r.Failures {
		printFailure(&r.Failures[i], r.Seed)
		findings = append(findings, r.Failures[i].Finding)
	}
	const columns = 5
	var rows [][]string
	for names := range slices.Chunk(slices.Sorted(maps.Keys(r.Coverage)), columns) {
		var row []string
		for _, name := range names {
			row = append(row, name, grouped(r.Coverage[name]))
		}
		rows = append(rows, row)
	}
	say("Cases that used each feature:")
	printTable(rows)
	fmt.Fprintln(stdout)
	for _, f := range r.Known {
		labelled(cyan, "known", fmt.Sprintf("%s (%s)", f.ID, counted(f.Count, "time")))
	}
	if r.Avoided > 0 {
		labelled(cyan, "avoided", counted(r.Avoided, "exchange")+" that had all that a crash, hang or stray write needs")
	}
	if r.Stopped != "" {
		labelled(yellow, "stopped early", r.Stopped)
	}
	fmt.Fprintf(stdout, "%s: %s, %s in %.1f s, seed %d\n", tallyOf(findings), plain(r.Target), counted(r.Cases, "case"), r.Seconds, r.Seed)
}

func printFailure(f *proptest.Failure, seed uint64) {
	const longest = 16 // calls of a shrunk case that are worth reading
	shown := f.Finding
	shown.Count, shown.Blame, shown.Ranks = 0, "", nil
	if len(f.Calls) > 0 && len(f.Calls) <= longest {
		shown.Events = slices.Clone(f.Calls)
	}
	for i := range shown.Events {
		e := &shown.Events[i]
		e.Source = " "
		if slices.ContainsFunc(f.Events, func(at check.Event) bool { return at.Rank == e.Rank && at.Index == e.Index }) {
			e.Source = "← here"
		}
	}
	printFinding(&shown, "")
	labelled(cyan, "id", fmt.Sprintf("%s (%s, first in case %d of seed %d)", f.ID, counted(f.Count, "time"), f.Index, seed))
	if f.Confirmed {
		labelled(green, "reproducer", f.Reproducer+", which fails on this library")
	} else if f.Reproducer != "" {
		labelled(green, "reproducer", f.Reproducer)
	}
	labelled(green, "run it again", "--case "+shellWord(f.CaseFile))
	fmt.Fprintln(stdout)
}
