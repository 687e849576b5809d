package record

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// pin is one forced choice: a receive's envelope, or a request that a wait or test reports.
type pin struct{ index, source, tag int64 }

func (r *run) writePlans() error {
	r.releasedAt, r.judgedAt = time.Time{}, time.Time{}
	if r.Follow == nil {
		return nil
	}
	for rank := range traces.WorldRank(r.Follow.Ranks) {
		if r.concurrent(rank) {
			continue
		}
		if err := atomicfile.Write(r.folder.path("plan", int(rank)), func(out io.Writer) error { return r.writePlan(out, rank) }); err != nil {
			return err
		}
	}
	return nil
}

// concurrent reports whether a rank's calls have no one order to follow.
func (r *run) concurrent(rank traces.WorldRank) bool {
	return r.Follow.Features(rank)&traces.ManyThreads != 0 && r.Follow.Process(rank).ThreadMultiple
}

// writePlan writes a rank's steps, as c/format.h lays them out. They are the calls that move messages.
func (r *run) writePlan(out io.Writer, rank traces.WorldRank) error {
	var misses int64
	var step []byte
	var pins []pin
	cut, isCut := r.cuts[rank]
	cursor := r.Follow.Cursor(rank)
	for e := cursor.Next(); e != nil && (!isCut || cursor.Index() < cut); e = cursor.Next() {
		c := e.Call
		misses += e.Misses
		if e.Misses > 0 || (e.Pending && c.Polls()) || !isStep(c) {
			continue
		}
		var send, recv traces.Buffer
		if c.Sends() {
			send = e.Send
		}
		if c.Probes() || (c.Receives() && c != traces.Mrecv && c != traces.Imrecv) {
			recv = e.Recv
		}
		pins = appendPins(pins[:0], e)
		step = appendWords(step[:0], cursor.Index(), int64(c), misses,
			int64(send.Peer), int64(send.Tag), int64(recv.Peer), int64(recv.Tag), int64(len(e.Requests)), int64(len(pins)))
		for _, p := range pins {
			step = appendWords(step, p.index, p.source, p.tag)
		}
		if _, err := out.Write(step); err != nil {
			return err
		}
		misses = 0
	}
	return cursor.Err()
}

func isStep(c traces.Call) bool {
	return c.Sends() || c.Receives() || c.Probes() || c.Completes() || (c.Collective() && !c.OneSided()) || c == traces.Start || c == traces.Startall || c == traces.Finalize
}

func appendWords(b []byte, words ...int64) []byte {
	for _, word := range words {
		b = binary.NativeEndian.AppendUint64(b, uint64(word))
	}
	return b
}

func appendPins(pins []pin, e *traces.Event) []pin {
	for _, o := range e.Outcomes {
		starts := e.Call == traces.Start || e.Call == traces.Startall
		if o.Fate == traces.Matched && o.Source >= 0 && o.Tag >= 0 && (starts || (e.Call.Receives() && e.Recv.HasWildcard())) {
			pins = append(pins, pin{int64(o.Index), int64(o.Source), int64(o.Tag)})
		}
	}
	for _, result := range e.Results {
		switch {
		case e.Call.Completes() && (e.Call.Chooses() || e.Call.Polls()):
			pins = append(pins, pin{index: int64(result.Index)})
		case result.HasStatus && result.Source >= 0 && result.Tag >= 0 && !e.Call.Completes() && (e.Recv.HasWildcard() || e.Call.Polls()):
			pins = append(pins, pin{0, int64(result.Source), int64(result.Tag)})
		}
	}
	slices.SortFunc(pins, func(a, b pin) int { return cmp.Compare(a.index, b.index) })
	return pins
}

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
