package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/internal/host/tracefile"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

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

// recording is a job that has ended.
type recording struct {
	*record.Result
	trace   string // the file or the folder that holds it
	scratch string // the ranks' folder, unless the user named one
}

// record runs a job and writes its trace. The recording is nil if the job never started.
func (f jobFlags) record(job record.Job) (*recording, error) {
	if extension := extensionOf(f.Output); isExport(extension) {
		return nil, fmt.Errorf("a trace is written as .rndv or .jsonl, not %s; replay convert makes other formats of it", extension)
	}
	job.Payload, job.Timeout, job.MPICC, job.Dir = traces.PayloadMode(f.Payload), f.Timeout, f.MPICC, f.Dir
	job.Stdin, job.Stderr, job.Log = os.Stdin, os.Stderr, os.Stderr
	if f.Output == "-" {
		job.Stdout = os.Stderr
	} else if job.Stdout == nil {
		job.Stdout = os.Stdout
	}
	ctx, release := untilStopped()
	defer release()
	r := new(recording)
	err := writeTrace(f.Output, func(out io.Writer) (err error) {
		if job.Dir == "" {
			if job.Dir, err = f.makeScratch(); err != nil {
				return err
			}
			r.scratch = job.Dir
		}
		r.Result, err = job.Run(ctx, out)
		return err
	})
	r.trace = job.Dir
	if isFile(f.Output) {
		r.trace = f.Output
	}
	if r.Result != nil {
		return r, err
	}
	if err = r.release(err); errors.Is(err, context.Canceled) {
		warn("%v", err)
		err = interrupted
	}
	return nil, err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && path != "-"
}

// makeScratch makes the ranks' folder beside the output, which is the likeliest place that other nodes reach too.
// A signal does not remove it, since it may be the only copy of the recording.
func (f jobFlags) makeScratch() (string, error) {
	dir, name := ".", "replay"
	if _, err := os.Stat(f.Output); f.Output != "" && f.Output != "-" && (err != nil || isFile(f.Output)) {
		dir, name = filepath.Split(f.Output)
	}
	dir = cmp.Or(dir, ".")
	scratch, err := os.MkdirTemp(dir, fmt.Sprintf("%.100s.ranks-", name))
	if err != nil {
		return "", fmt.Errorf("%w; name another place with --dir", atomicfile.Blame("the ranks' files in "+dir, err))
	}
	return scratch, nil
}

// release removes the ranks' files, unless an error has left them the only copy. It returns that error.
func (r *recording) release(err error) error {
	dir := cmp.Or(r.scratch, r.trace)
	if files, _ := fs.Glob(os.DirFS(dir), "rank-*"); err != nil && len(files) > 0 {
		return fmt.Errorf("%w; the recording is kept in %s, which every command reads as a trace", err, dir)
	}
	if r.scratch != "" {
		_ = os.RemoveAll(r.scratch) // it is only litter
	}
	return err
}

// failure says how the job failed, if it did.
func (r *recording) failure() string {
	switch {
	case r.Stop.Reason == traces.TimedOut:
		return "the job was stopped after " + time.Duration(r.Stop.At).Round(time.Second/10).String()
	case r.Stop.Reason == traces.Interrupted:
		return "the job was interrupted"
	case r.Stop.Status != 0:
		return fmt.Sprintf("the job failed with status %d", r.Stop.Status)
	}
	return ""
}

// recordOnly is record for a command that passes on the job's exit status.
func (f jobFlags) recordOnly(job record.Job) (*record.Result, error) {
	switch {
	case len(job.Command) == 0:
		return nil, errors.New("give the command that starts the job after --, as in: -o run.rndv -- mpirun -np 4 ./app")
	case f.Output == "" && f.Dir == "":
		return nil, errors.New("name the trace to write with -o, or a folder for it with --dir")
	}
	r, err := f.record(job)
	if r == nil {
		return nil, err
	}
	status := exitStatus(r.Stop.Status)
	switch r.Stop.Reason {
	case traces.TimedOut:
		status = timedOut
		warn("stopped the job after %s", time.Duration(r.Stop.At).Round(time.Second/10))
	case traces.Interrupted:
		status = interrupted
	}
	switch err = r.release(err); {
	case status == 0:
		return r.Result, err
	case err != nil:
		warn("%v", err)
	case isFile(f.Output):
		if job.Follow != nil && r.Stop.Reason != traces.Interrupted {
			if err := pin(f.Output, job.Follow, r.Departures); err != nil {
				warn("%s does not name the senders that were forced: %v", f.Output, err)
			}
		}
		warn("to see where each rank stood: replay check %s", shellWord(f.Output))
	}
	return r.Result, status
}

// writeTrace makes a file from the binary trace that fill writes. It fails before fill if the file cannot be made.
func writeTrace(path string, fill func(io.Writer) error) error {
	if path == "" {
		return fill(nil)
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
