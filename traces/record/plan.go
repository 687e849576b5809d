package record

import (
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/traces"
)

// pin is one forced choice: a receive's envelope, a request that a wait or test reports, or a ticket.
type pin struct{ index, source, tag int64 }

// These are as in c/format.h.
const noCall, nobody = -1, -1

type callIndex struct {
	rank  traces.WorldRank
	index int64
}

func (j *Job) relaxed() bool { return j.Follow != nil && j.Follow.Relaxed && !j.NoBuffering }

func (r *run) writePlans() error {
	r.releasedAt, r.judgedAt = time.Time{}, time.Time{}
	if r.Follow == nil {
		return nil
	}
	r.issueTickets()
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

// issueTickets numbers the locks and atomics by when they returned. One without a time is free.
func (r *run) issueTickets() {
	var turns []callIndex
	r.tickets = map[callIndex]int64{}
	for rank := range traces.WorldRank(r.Follow.Ranks) {
		cut, isCut := r.cuts[rank]
		cursor := r.Follow.Cursor(rank)
		for e := cursor.Next(); e != nil && !r.concurrent(rank) && (!isCut || cursor.Index() < cut); e = cursor.Next() {
			if at := (callIndex{rank, cursor.Index()}); program.TakesTurn(e.Call) && !e.Pending && e.Start > 0 {
				turns, r.tickets[at] = append(turns, at), int64(e.Start+e.Duration)
			}
		}
	}
	slices.SortStableFunc(turns, func(a, b callIndex) int { return cmp.Compare(r.tickets[a], r.tickets[b]) })
	for ticket, at := range turns {
		r.tickets[at] = int64(ticket)
	}
}

// concurrent reports whether a rank's calls have no one order to follow.
func (r *run) concurrent(rank traces.WorldRank) bool {
	return r.Follow.Features(rank)&traces.ManyThreads != 0 && r.Follow.Process(rank).ThreadMultiple
}

// writePlan writes a rank's steps, as c/format.h lays them out. They are the calls that move messages, and locks and atomics.
func (r *run) writePlan(out io.Writer, rank traces.WorldRank) error {
	var misses, last int64
	var step []byte
	var pins []pin
	cut, isCut := r.cuts[rank]
	cursor := r.Follow.Cursor(rank)
	for e := cursor.Next(); e != nil && (!isCut || cursor.Index() < cut); e = cursor.Next() {
		c := e.Call
		if !isStep(c) {
			continue
		}
		if misses, last = misses+e.Misses, cursor.Index(); e.Misses > 0 || (e.Pending && c.Polls()) {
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
		if ticket, has := r.tickets[callIndex{rank, last}]; has {
			pins = append(pins, pin{source: ticket})
		}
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
	if misses > 0 {
		if _, err := out.Write(appendWords(nil, last, noCall, misses, 0, 0, 0, 0, 0, 0)); err != nil {
			return err
		}
	}
	return cursor.Err()
}

func isStep(c traces.Call) bool {
	return c.Sends() || c.Receives() || c.Probes() || c.Completes() || (c.Collective() && !c.OneSided()) ||
		c == traces.Start || c == traces.Startall || c == traces.Finalize || program.TakesTurn(c)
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
		switch {
		case o.Fate == traces.Cancelled && (starts || e.Call == traces.Irecv):
			pins = append(pins, pin{int64(o.Index), nobody, 0})
		case o.Fate == traces.Matched && e.Call == traces.Irecv && !e.Recv.HasWildcard() && e.Recv.Peer >= 0: // a cancel came too late
			pins = append(pins, pin{0, int64(e.Recv.Peer), int64(e.Recv.Tag)})
		case o.Fate == traces.Matched && o.Source >= 0 && o.Tag >= 0 && (starts || e.Call.Receives() && e.Recv.HasWildcard()):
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
