package record

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// pinVerdict says whether pins are why a job does not move.
type pinVerdict int

const (
	pinsUnjudged pinVerdict = iota
	pinsInnocent
	pinsStall
)

const (
	stallTime   = 500 * time.Millisecond // of a job whose ranks all wait in the library
	longStall   = 30 * time.Second       // of a job with a rank outside it, which is most likely computing
	maxRestarts = 3
)

// tendPins keeps a pin from making a hang. Calls that wait for their pins give them up when told
// to. A receive that was posted with a forced envelope cannot be widened without losing its place in
// the queue, so unless the stall is a deadlock whatever it takes, the job must start again without that pin.
func (r *run) tendPins(headers ranks, at time.Time) pinVerdict {
	if r.Follow == nil {
		return pinsInnocent
	}
	still := headers.still(at)
	waiting := headers.all(func(h *rankHeader) bool {
		return h.Inside > 0 || h.Flags&finalized != 0 || at.UnixNano()-h.Epoch-h.Polled < int64(stallTime)
	})
	ended := slices.ContainsFunc(headers, func(h *rankHeader) bool { return h != nil && h.Flags&incomplete != 0 })
	switch {
	case !ended && (still < stallTime || (!waiting && still < min(longStall, cmp.Or(r.Still, longStall)))):
		if !r.releasedAt.IsZero() && os.Remove(r.folder.path("stall", 0)) == nil {
			r.releasedAt = time.Time{}
		}
		return pinsUnjudged
	case r.releasedAt.IsZero():
		if os.WriteFile(r.folder.path("stall", 0), nil, 0o666) == nil {
			r.releasedAt = at
		}
		return pinsUnjudged
	case ended || at.Sub(r.releasedAt) < stallTime:
		return pinsUnjudged
	case r.judgedAt.After(r.releasedAt) || headers.all(func(h *rankHeader) bool { return h.PinsPosted == 0 }):
		return pinsInnocent
	}
	r.judgedAt = at
	if r.deadlocked(headers.stop(traces.TimedOut, at)) {
		return pinsInnocent
	}
	r.restarts++
	for h := range headers.present {
		if r.restarts >= maxRestarts {
			r.cuts[traces.WorldRank(h.Rank)] = 0
		} else if h.PinsPosted > 0 {
			r.cuts[traces.WorldRank(h.Rank)] = h.FirstPin
		}
	}
	say(r.Log, "the job has stalled on a receive that was forced to the trace's sender; starting it again with that receive free")
	return pinsStall
}

func (r *run) deadlocked(stop *traces.Stop) bool {
	file, err := os.CreateTemp(string(r.folder), "stalled-")
	if err != nil {
		return false
	}
	defer os.Remove(file.Name())
	defer file.Close()
	out := bufio.NewWriter(file)
	if errors.Join(r.folder.merge(jobInfo{Stop: stop}, out), out.Flush()) != nil {
		return false
	}
	size, _ := file.Seek(0, io.SeekCurrent)
	trace, err := traces.Open(file, size, traces.Limits{})
	if err != nil {
		return false
	}
	report, err := check.Trace(trace)
	return err == nil && slices.ContainsFunc(report.Findings, func(f check.Finding) bool { return f.Kind == check.Deadlock && f.Severity == check.Error })
}

func (r *run) departures() []Departure {
	if r.Follow == nil {
		return nil
	}
	const stalled = "the trace's choice could not be made, and the job stalled on it"
	var list []Departure
	headers, _ := r.folder.readRanks()
	for h := range headers.present {
		d := Departure{Rank: traces.WorldRank(h.Rank), Index: h.LeftAt}
		switch cut, isCut := r.cuts[d.Rank]; {
		case int(d.Rank) >= r.Follow.Ranks:
			d.Reason = "the trace has no such rank"
		case r.concurrent(d.Rank):
			d.Reason = "several threads call MPI, so its calls have no order to follow"
		case h.Left == leftForOtherCall:
			d.Reason = "the program made another call"
		case h.Left == leftAtStall:
			d.Reason = stalled
		case isCut:
			d.Index, d.Reason = cut, stalled
		case h.Left == leftAtEnd:
			d.Reason = "the program went on past the trace's last call"
		default:
			continue
		}
		list = append(list, d)
	}
	return list
}
