package main

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/rndv-project/rndv/internal/calls/schedules"
	"github.com/rndv-project/rndv/internal/host/reruns"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

func init() {
	register(command{50, "rerun", "Run the real program again, with a trace's choices forced.", &rerunCommand{}})
}

type rerunCommand struct {
	Trace string `arg:"" help:"The recording or witness to follow."`
	jobFlags
	NoBuffering bool     `help:"Make standard sends synchronous."`
	Launcher    []string `arg:"" optional:"" help:"The command that starts the job, after --."`
	inputFlags
}

func (c *rerunCommand) Run() error {
	if err := spare([]string{c.Trace}, c.Output, c.Dir); err != nil {
		return err
	}
	file, trace, err := openTrace(c.Trace, c.inputFlags)
	if err != nil {
		return err
	}
	defer file.Close()
	warnOfDamage(c.Trace, trace.Damage)
	unforced, err := schedules.Unforcible(trace)
	if err != nil {
		warn("cannot list the choices that are not forced: %v", err)
	}
	for _, choice := range unforced {
		warn("%s", choice)
	}
	result, err := c.recordOnly(record.Job{Command: c.Launcher, Follow: trace, NoBuffering: c.NoBuffering})
	if result != nil {
		printDepartures(trace, result.Departures)
	}
	return err
}

// pin lets the recording of a job that died say which message each forced wildcard had taken.
func pin(path string, followed *traces.Trace, departures []record.Departure) error {
	recording, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	pinned, err := reruns.Pinned(recording, followed, departures)
	if err != nil || bytes.Equal(pinned, recording) {
		return err
	}
	return writeTrace(path, func(out io.Writer) error {
		_, err := out.Write(pinned)
		return err
	})
}

func printDepartures(trace *traces.Trace, departures []record.Departure) {
	const most = 8
	for _, d := range departures[:min(len(departures), most)] {
		warn("rank %d left the trace at call %d%s and ran free: %s", d.Rank, d.Index, callAt(trace, d), d.Reason)
	}
	if len(departures) > most {
		warn("and so did %s", counted(len(departures)-most, "other rank"))
	}
}

func callAt(trace *traces.Trace, d record.Departure) string {
	if int(d.Rank) >= trace.Ranks {
		return ""
	}
	cursor := trace.Cursor(d.Rank)
	for e := cursor.Next(); e != nil; e = cursor.Next() {
		if cursor.Index() < d.Index {
			continue
		}
		if source := trace.Sites[e.Site].String(); source != "" {
			return fmt.Sprintf(" (%s, %s)", e.MPIName(), source)
		}
		return fmt.Sprintf(" (%s)", e.MPIName())
	}
	return ""
}
