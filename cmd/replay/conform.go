package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rndv-project/rndv/internal/host/textfile"
	"github.com/rndv-project/rndv/proptest"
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
	WriteKnown   string        `placeholder:"FILE" help:"Write the causes found, for --known."`
	Strict       bool          `help:"Make an error of what breaks only advice, or is disputed."`
	Case         string        `placeholder:"FILE" help:"Run one saved case."`
	CaseTimeout  time.Duration `default:"2s" help:"Take a case to hang after this long."`
	First        bool          `help:"Stop at the first failure."`
	ARMCI        bool          `name:"armci" help:"Test the library's ARMCI instead of its MPI."`
	ARMCIFlags   string        `name:"armci-flags" default:"-larmci" placeholder:"FLAGS" help:"What links ARMCI: --armci-flags=-larmci-mpich."`
	Output       string        `short:"o" default:"conform-failures" placeholder:"DIR" help:"Where reproducers go."`
	MPICC        string        `name:"mpicc" placeholder:"CC" help:"The library's compiler wrapper."`
	MPIFort      string        `name:"mpifort" placeholder:"FC" help:"Its wrapper for Fortran (the one beside --mpicc)."`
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
		Skip: c.Skip, Strict: c.Strict, First: c.First || c.Mutant != "", Dir: c.Output,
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
		o.Known, o.KnownCases = proptest.ReadKnown(text)
	}
	return o, nil
}

func (c *conformCommand) target() (proptest.Target, error) {
	library := proptest.Library{Launcher: c.Launcher, MPICC: c.MPICC, MPIFort: c.MPIFort, Shared: c.Dir}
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
	for _, out := range []struct {
		path  string
		write func(io.Writer) error
	}{{c.JUnit, r.WriteJUnit}, {c.WriteKnown, r.WriteKnown}} {
		var text bytes.Buffer
		if out.path == "" {
			continue
		}
		if err := out.write(&text); err != nil {
			return err
		}
		if err := writeOutput(out.path, text.Bytes()); err != nil {
			return err
		}
	}
	if !c.JSON {
		printConformance(r)
		return nil
	}
	return printValue(r)
}
