package reruns

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/rndv-project/rndv/internal/calls/schedules"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

// trial is a run to make.
type trial struct {
	follow      *traces.Trace
	noBuffering bool
	pauses      bool // the first of the calls takes a second longer, which shows what of the output is a time

	// The rest says how it differs from an earlier run, as a schedules.Order does. It is empty for the first.
	what  string
	calls []check.Event
	place uint64
	from  int
}

// attempt is a run that has been made.
type attempt struct {
	trial
	*record.Result
	file   []byte
	trace  *traces.Trace
	report *check.Report
	output capped
}

// maxOutput bounds what is compared of a run's output.
const maxOutput = 16 << 20

type capped struct {
	text []byte
	cut  bool
}

func (c *capped) Write(b []byte) (int, error) {
	kept := min(len(b), maxOutput-len(c.text))
	c.text, c.cut = append(c.text, b[:kept]...), c.cut || kept < len(b)
	return len(b), nil
}

func (s *Search) run(ctx context.Context, t trial) (*attempt, error) {
	if s.answer.Runs >= s.Runs {
		return nil, errRunsSpent
	}
	a, job := &attempt{trial: t}, s.Job
	job.Follow, job.NoBuffering, job.Stdout = t.follow, t.noBuffering, &a.output
	if s.first == nil {
		job.Stdout, job.Stderr = io.MultiWriter(&a.output, s.FirstOutput), s.FirstOutput
	} else {
		job.Log = nil
	}
	if s.Input != nil {
		job.Stdin = io.NewSectionReader(s.Input, 0, s.Input.Size())
	}
	if t.pauses {
		job.Env = append(job.Env[:len(job.Env):len(job.Env)], fmt.Sprintf("RNDV_PAUSE=%d %d", t.calls[0].Rank, t.calls[0].Index))
	}
	var recording bytes.Buffer
	var err error
	before := s.modified()
	if a.Result, err = job.Run(ctx, &recording); err != nil || ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), err)
	}
	s.answer.Runs++
	s.Progress(s.answer.Runs)
	if s.File != "" {
		if err := s.readFile(a, before); err != nil {
			return nil, err
		}
	}
	if a.file, err = Pinned(recording.Bytes(), t.follow, a.Departures); err != nil {
		return nil, err
	}
	if a.trace, err = traces.ParseWithin(a.file, traces.Limits{Ranks: math.MaxInt32}); err != nil {
		return nil, err
	}
	a.report, err = check.Trace(a.trace)
	return a, err
}

// Pinned returns a rerun's recording with the senders of the forced wildcards that never returned.
func Pinned(recording []byte, followed *traces.Trace, departures []record.Departure) ([]byte, error) {
	left := map[traces.WorldRank]int64{}
	for _, d := range departures {
		left[d.Rank] = d.Index
	}
	return schedules.Pinned(recording, followed, left)
}

func (s *Search) modified() time.Time {
	if info, err := os.Stat(s.File); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// readFile takes a file that the run has not written to be empty, unless this is the first run.
func (s *Search) readFile(a *attempt, before time.Time) error {
	a.output = capped{}
	file, err := os.Open(s.File)
	if err == nil {
		defer file.Close()
	}
	switch unwritten := errors.Is(err, fs.ErrNotExist) || err == nil && s.modified().Equal(before); {
	case unwritten && s.first == nil:
		return fmt.Errorf("the program did not write %s, which is to be compared", s.File)
	case unwritten:
		return nil
	case err == nil:
		_, err = io.Copy(&a.output, file)
	}
	return err
}

func (a *attempt) ended() bool {
	return a.Stop.Reason == traces.Exited && !a.report.Unfinished
}

// longestPause bounds how long all ranks of a job that ran to its end made no call:
// it is the least, over the ranks, of each one's longest wait or gap.
func longestPause(t *traces.Trace) time.Duration {
	if t.Stop == nil || t.Stop.Reason != traces.Exited {
		return 0
	}
	least := traces.Time(math.MaxInt64)
	for rank := range traces.WorldRank(t.Ranks) {
		var longest, end traces.Time
		cursor := t.Cursor(rank)
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			longest, end = max(longest, e.Start-end, e.Duration), e.Start+e.Duration
		}
		least = min(least, longest)
	}
	return time.Duration(least)
}
