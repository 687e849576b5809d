package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/rndv-project/rndv/internal/tracefile"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

func init() { register(command{10, "record", "Record a run of an MPI program.", &recordCommand{}}) }

// The exit statuses of a job that was stopped, as timeout(1) and shells give them.
const (
	timedOut    exitStatus = 124
	interrupted exitStatus = 130
)

// jobFlags are the flags of every command that runs a program under the recorder.
type jobFlags struct {
	Output  string        `short:"o" placeholder:"FILE" help:"The trace to write: .rndv, or .jsonl for text."`
	Payload string        `enum:"none,digest,full" default:"digest" help:"What to keep of each message's bytes: none, digest or full."`
	Timeout time.Duration `placeholder:"30s" help:"Stop the job after this long, and still write the trace."`
	MPICC   string        `name:"mpicc" placeholder:"CC" help:"The compiler wrapper of the program's MPI ($$MPICC, then the one beside the launcher)."`
	Dir     string        `placeholder:"DIR" help:"Keep the ranks' files here. The folder is a trace too, even while the job runs."`
}

type recordCommand struct {
	jobFlags
	Keep      byteSize      `placeholder:"SIZE" help:"Keep only this much of each rank's latest calls."`
	Stall     time.Duration `placeholder:"10m" help:"Print the diagnosis when no rank has progressed for this long."`
	StallStop bool          `help:"Then stop the job."`
	Local     string        `placeholder:"DIR" help:"A folder on each node's own storage. Ranks write there, and copy to --dir."`
	CopyEvery time.Duration `placeholder:"10s" help:"How often they copy."`
	Build     string        `placeholder:"DIR" help:"Build the recorder into this folder, and print the environment that turns it on."`
	LinkFlags bool          `help:"Print what a statically linked program adds to its link line, ahead of its libraries."`
	Launcher  []string      `arg:"" optional:"" help:"The command that starts the job, after --."`
}

func (c *recordCommand) Run() error {
	job := record.Job{Command: c.Launcher, Keep: int64(c.Keep), Local: c.Local, CopyEvery: c.CopyEvery, Still: c.Stall}
	switch {
	case c.Stall < 0 || c.CopyEvery < 0:
		return errors.New("--stall and --copy-every cannot be negative")
	case c.StallStop && c.Stall == 0:
		return errors.New("--stall-stop needs --stall")
	case c.LinkFlags:
		return c.printLinkFlags()
	case c.Build != "":
		return c.build(job)
	case c.Stall > 0:
		job.OnStall = c.diagnose
	}
	_, err := c.record(job)
	return err
}

func (c *recordCommand) diagnose(dir string) (stop bool) {
	warn("no rank has progressed for %s", c.Stall)
	// In a process of its own, its report goes to standard error, and its memory is given back to the job.
	self, err := os.Executable()
	if err == nil {
		check := &exec.Cmd{Path: self, Args: []string{os.Args[0], "check", "--", dir}, Stdout: os.Stderr, Stderr: os.Stderr}
		err = check.Run()
	}
	if exited := new(exec.ExitError); err != nil && !errors.As(err, &exited) {
		warn("%v", err)
	}
	return c.StallStop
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
		fmt.Printf("export %s=%s\n", name, shellWord(value))
	}
	return nil
}

func (c *recordCommand) printLinkFlags() error {
	flags, err := record.LinkFlags(context.Background(), c.MPICC, os.Stderr)
	if err == nil {
		fmt.Println(strings.Join(flags, " "))
	}
	return err
}

// record runs a job and writes its trace. The error carries the job's exit status.
func (f jobFlags) record(job record.Job) (*record.Result, error) {
	switch {
	case len(job.Command) == 0:
		return nil, errors.New("give the command that starts the job after --, as in: -o run.rndv -- mpirun -np 4 ./app")
	case f.Output == "" && f.Dir == "":
		return nil, errors.New("name the trace to write with -o, or a folder for it with --dir")
	case f.Timeout < 0:
		return nil, errors.New("--timeout cannot be negative")
	}
	job.Payload, job.Timeout, job.MPICC, job.Dir = traces.PayloadMode(f.Payload), f.Timeout, f.MPICC, f.Dir
	job.Stdin, job.Stdout, job.Stderr, job.Log = os.Stdin, os.Stdout, os.Stderr, os.Stderr
	if f.Output == "-" {
		job.Stdout = os.Stderr
	} else if info, err := os.Stat(f.Output); err != nil || info.Mode().IsRegular() {
		job.TempDir = filepath.Dir(f.Output) // the likeliest place that other nodes reach too
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var result *record.Result
	err := writeTrace(f.Output, func(out io.Writer) (err error) {
		result, err = job.Run(ctx, out)
		return err
	})
	if result == nil {
		return nil, err
	}
	status := exitStatus(result.Stop.Status)
	switch result.Stop.Reason {
	case traces.TimedOut:
		status = timedOut
		warn("stopped the job after %s", time.Duration(result.Stop.At).Round(time.Second/10))
	case traces.Interrupted:
		status = interrupted
	}
	switch {
	case status == 0:
		return result, err
	case err != nil:
		warn("%v", err)
	case f.Output != "" && f.Output != "-":
		warn("to see where each rank stood: replay check %s", shellWord(f.Output))
	}
	return result, status
}

// writeTrace makes a file from the binary trace that fill writes. It fails before fill if the file cannot be made.
func writeTrace(path string, fill func(io.Writer) error) error {
	if path == "" {
		return fill(io.Discard)
	}
	if format, _ := formatOf(path); format == "jsonl" {
		return fillOutput(path, func(out io.Writer) error { return writeAsText(out, fill) })
	}
	return fillOutput(path, fill)
}

func writeAsText(out io.Writer, fill func(io.Writer) error) error {
	file, err := tracefile.Spool(fill)
	if err != nil {
		return err
	}
	defer file.Close()
	trace, err := file.Trace(traces.Limits{Ranks: math.MaxInt32})
	if err != nil {
		return err
	}
	return trace.WriteText(out)
}
