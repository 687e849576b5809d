package convert

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/traces"
)

// perfettoEvent is an event of the Trace Event Format, which Perfetto and chrome://tracing read.
type perfettoEvent struct {
	Phase    string            `json:"ph"`
	Name     string            `json:"name"`
	Category string            `json:"cat,omitempty"`
	Process  traces.WorldRank  `json:"pid"`
	Thread   traces.WorldRank  `json:"tid"`
	Time     json.Number       `json:"ts,omitempty"`
	Duration json.Number       `json:"dur,omitempty"`
	ID       int64             `json:"id,omitempty"`
	Binding  string            `json:"bp,omitempty"`
	Args     map[string]string `json:"args,omitempty"`
}

func microseconds(t traces.Time) json.Number {
	return json.Number(fmt.Sprintf("%d.%03d", t/1000, t%1000))
}

// WritePerfetto writes a track for each rank, with an arrow for each message. A scenario is given the model's times.
func WritePerfetto(out io.Writer, t *traces.Trace) error {
	p, err := loadRun(t)
	if err != nil {
		return err
	}
	spaceOut(p)
	w, separator := bufio.NewWriter(out), `{"displayTimeUnit": "ns", "traceEvents": [`
	write := func(e perfettoEvent, rank traces.WorldRank) {
		e.Process, e.Thread = rank+1, rank+1 // process 0 is the kernel's
		text, _ := json.Marshal(e)           // it is strings and numbers
		fmt.Fprintf(w, "%s\n%s", separator, text)
		separator = ","
	}
	for i, calls := range p.Calls {
		rank := traces.WorldRank(i)
		write(perfettoEvent{Phase: "M", Name: "process_name", Args: map[string]string{"name": fmt.Sprintf("rank %d", rank)}}, rank)
		for index, c := range calls {
			described := p.Event(program.Point{Rank: rank, Index: int32(index)})
			args := map[string]string{"call": described.Text, "source": described.Source, "id": fmt.Sprintf("%d:%d", rank, index)}
			write(perfettoEvent{Phase: "X", Name: p.MPIName(&c), Category: "mpi", Time: microseconds(c.Start), Duration: microseconds(c.Duration), Args: args}, rank)
		}
	}
	for id := range p.Ops {
		send := &p.Ops[id]
		if send.Side != calltext.Send || send.Partner == program.NoOp || p.Ops[send.Partner].DoneAt < 0 {
			continue
		}
		flow := perfettoEvent{Phase: "s", Name: "message", Category: "message", ID: int64(id) + 1, Time: microseconds(p.At(send.Point()).Start)}
		// A flow's end belongs to the slice around it, and may not come before its start, as it can where clocks differ.
		if arrival := p.Calls[send.Target][p.Ops[send.Partner].DoneAt].End() - 1; arrival >= p.At(send.Point()).Start {
			write(flow, send.Rank)
			flow.Phase, flow.Binding, flow.Time = "f", "e", microseconds(arrival)
			write(flow, send.Target)
		}
	}
	fmt.Fprintln(w, "\n]}")
	return w.Flush()
}

// spaceOut counts time from the first call, and makes each rank's calls follow
// one another with some length, as the slices of a track must. A pending call lasts to the end.
func spaceOut(p *program.Program) {
	first, last := traces.Time(1<<63-1), traces.Time(0)
	for _, calls := range p.Calls {
		for i := range calls {
			first, last = min(first, calls[i].Start), max(last, calls[i].End())
		}
	}
	for _, calls := range p.Calls {
		var free traces.Time
		for i := range calls {
			c := &calls[i]
			end := c.End() - first
			if c.Pending && i == len(calls)-1 {
				end = last - first
			}
			c.Start = max(c.Start-first, free)
			c.Duration = max(end-c.Start, 2)
			free = c.End()
		}
	}
}
