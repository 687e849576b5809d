package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

func init() { register(command{10, "record", "Record a run of an MPI program.", &recordCommand{}}) }

// recordFlags are the flags of every command that records a job afresh.
type recordFlags struct {
	jobFlags
	Keep      byteSize      `placeholder:"SIZE" help:"Keep only this much of each rank's latest calls."`
	Stall     time.Duration `placeholder:"10m" help:"Print the diagnosis when no rank has progressed for this long."`
	StallStop bool          `help:"Then stop the job."`
	Local     string        `placeholder:"DIR" help:"A folder on each node's own storage. Ranks write there, and copy to --dir."`
	CopyEvery time.Duration `placeholder:"10s" help:"How often they copy."`
}

func (f recordFlags) job(launcher []string) (record.Job, error) {
	job := record.Job{Command: launcher, Keep: int64(f.Keep), Local: f.Local, CopyEvery: f.CopyEvery, Still: f.Stall}
	if f.Stall > 0 {
		job.OnStall = f.diagnose
	} else if f.StallStop {
		return job, errors.New("--stall-stop needs --stall")
	}
	return job, nil
}

func (f recordFlags) diagnose(dir string) (stop bool) {
	warn("no rank has progressed for %s", f.Stall)
	// In a process of its own, its report goes to standard error, and its memory is given back to the job.
	self, err := os.Executable()
	if err == nil {
		check := &exec.Cmd{Path: self, Args: []string{os.Args[0], "check", "--", dir}, Stdout: os.Stderr, Stderr: os.Stderr}
		err = check.Run()
	}
	if exited := new(exec.ExitError); err != nil && !errors.As(err, &exited) {
		warn("%v", err)
	}
	return f.StallStop
}

type recordCommand struct {
	recordFlags
	Build        string   `placeholder:"DIR" help:"Build the recorder into this folder, and print the environment that turns it on."`
	LinkFlags    bool     `help:"Print what a statically linked program adds to its link line, ahead of its libraries."`
	CompileFlags bool     `help:"Print what a program adds to its compiler's line, for compiling and linking alike, so that its loads and stores are judged too."`
	Launcher     []string `arg:"" optional:"" help:"The command that starts the job, after --."`
}

func (c *recordCommand) Run() error {
	job, err := c.job(c.Launcher)
	switch {
	case err != nil:
		return err
	case c.LinkFlags || c.CompileFlags:
		return c.printFlags()
	case c.Build != "":
		return c.build(job)
	}
	_, err = c.recordOnly(job)
	return err
}

func (c *recordCommand) build(job record.Job) error {
	if len(c.Launcher) > 0 || c.Output != "" || c.Stall > 0 || c.Timeout > 0 {
		return errors.New("--build starts no job, so it takes no command, -o, --stall or --timeout")
	}
	job.Payload, job.MPICC, job.Dir, job.Log = traces.PayloadMode(c.Payload), c.MPICC, c.Dir, os.Stderr
	settings, err := job.Build(context.Background(), c.Build)
	if err != nil {
		return err
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		fmt.Fprintf(stdout, "export %s=%s\n", name, shellWord(value))
	}
	return nil
}

func (c *recordCommand) printFlags() (err error) {
	var compiling, linking []string
	if c.CompileFlags {
		compiling, err = record.CompileFlags(context.Background(), c.MPICC, os.Stderr)
	}
	if c.LinkFlags && err == nil {
		linking, err = record.LinkFlags(context.Background(), c.MPICC, os.Stderr)
	}
	if err == nil {
		fmt.Fprintln(stdout, strings.Join(append(compiling, linking...), " "))
	}
	return err
}
