// Package record runs an unmodified MPI program under rndv's recorder, and makes a trace of it.
//
// The recorder is a C library, which is built on first use with the program's own compiler
// wrapper and preloaded into the job. Each rank writes a file of its own; [Merge] joins them.
package record

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rndv-project/rndv/traces"
)

// Job is one run of a program. Only Command is required.
type Job struct {
	Command []string           // the launcher line, such as mpirun -np 4 ./app
	Payload traces.PayloadMode // digests by default
	// MPICC is the compiler wrapper of the program's MPI: by default $MPICC, then the one beside the launcher.
	MPICC string
	// Dir is the folder for the ranks' files, which every rank must reach. Without it they
	// go in a folder that is made in TempDir, or in the working directory, and removed.
	Dir, TempDir string

	Timeout time.Duration // stops the job this long after its start
	// Still stops the job once no rank has entered or left a call for this long. Failed polls do not count.
	Still time.Duration

	// OnStall, if set, decides on that instead. It is called once for each stall, with the ranks' folder.
	OnStall func(dir string) (stop bool)

	// Keep, if positive, bounds each rank's file to about this many bytes of its latest calls.
	Keep int64
	// Local is a folder on each node's own storage. Ranks write there, and copy to Dir every CopyEvery, 10 s by default.
	Local     string
	CopyEvery time.Duration

	// Follow makes the job a rerun, which is forced to make that trace's choices.
	Follow *traces.Trace
	// NoBuffering makes standard sends synchronous.
	NoBuffering bool

	Env            []string // the job's environment; this process's by default
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Log            io.Writer // for the recorder's own messages
}

// Result is how a job went.
type Result struct {
	// Stop has the launcher's exit status. A job that stood still has timed out.
	Stop traces.Stop
	// Departures lists the ranks of a rerun that left the trace, and ran free from there.
	Departures []Departure
}

// Departure is where a rank left the trace that it followed.
type Departure struct {
	Rank   traces.WorldRank
	Index  int64 // of the call in that trace
	Reason string
}

// Run runs the job and writes its binary trace to out. Cancelling ctx stops the job as
// an interrupt does, and the trace is still written. If nothing was recorded the error says
// why, and the result still says how the job ended; it is nil if the job never started.
// If the trace cannot be written the ranks' folder is kept, and the error names it. With a Dir, out may be nil.
func (j *Job) Run(ctx context.Context, out io.Writer) (*Result, error) {
	if len(j.Command) == 0 {
		return nil, errors.New("there is no command to record")
	}
	library, err := j.library(ctx, j.Command)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(library, " :") {
		return nil, fmt.Errorf("LD_PRELOAD cannot name %s; set RNDV_CACHE to a folder without spaces or colons", library)
	}
	f, err := j.folder()
	if err != nil {
		return nil, fmt.Errorf("making a folder for the ranks' files: %w", err)
	}
	kept := j.Dir != ""
	defer func() {
		if !kept {
			_ = os.RemoveAll(string(f)) // it is only litter
		}
	}()
	result, err := (&run{Job: j, folder: f, library: library, cuts: map[traces.WorldRank]int64{}}).untilDone(ctx)
	if result == nil {
		return nil, err
	}
	if err != nil {
		say(j.Log, "the folder will not say how the job ended: %v", err)
	}
	notes := f.notes()
	switch err = f.merge(jobInfo{j.Command, &result.Stop, j.relaxed()}, out); {
	case errors.Is(err, errNoRanks):
		return result, fmt.Errorf("nothing was recorded: %s", j.whyNothing(result.Stop, notes))
	case err != nil && !kept:
		kept, err = true, fmt.Errorf("%w; the ranks' files are kept in %s", err, f)
	}
	for _, note := range append(notes, unseenARMCI(j.Command)...) {
		say(j.Log, "%s", note)
	}
	return result, err
}

func (j *Job) folder() (folder, error) {
	dir, err := j.Dir, error(nil)
	if dir == "" {
		if dir, err = os.MkdirTemp(filepath.Clean(j.TempDir), ".rndv-job-"); err != nil {
			return "", err
		}
	}
	dir, err = filepath.Abs(dir)
	return folder(dir), err
}
