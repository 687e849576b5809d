package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// maxSteps bounds the wire events that can be stepped through, and maxKept those
// that are kept whole. The rest are had again by repeating the run, which is deterministic.
const (
	maxSteps = 400_000
	maxKept  = 60_000
)

// replay is what one run on the model put on the wire.
type replay struct {
	options   sim.Options
	protocols [][]transport.Protocol // by rank and call
	steps     []step                 // by time
	kept      []sim.WireEvent        // in the order of their making
	made      int
	batch     batch

	progress io.Writer
}

// step is a wire event, small enough to keep for a long run.
type step struct {
	time       traces.Time
	name       string
	serial     int32 // its place in the order of making
	rank, peer traces.WorldRank
	message    program.Point
	direction  int8 // 1 for a send, -1 for a receive
}

func newReplay(t *traces.Trace, options sim.Options, progress io.Writer) *replay {
	r := &replay{options: options, protocols: make([][]transport.Protocol, t.Ranks), progress: progress}
	for rank := range r.protocols {
		r.protocols[rank] = make([]transport.Protocol, t.Len(traces.WorldRank(rank)))
	}
	return r
}

func messageOf(e *sim.WireEvent) program.Point {
	if e.Message == nil {
		return program.Point{Rank: -1}
	}
	return program.Point{Rank: traces.WorldRank(e.Message.Rank), Index: e.Message.Index}
}

func (r *replay) has(at program.Point) bool {
	return r != nil && uint(at.Rank) < uint(len(r.protocols)) && uint(at.Index) < uint(len(r.protocols[at.Rank]))
}

func (r *replay) note(e sim.WireEvent) {
	at := messageOf(&e)
	if e.Kind == "protocol" && r.has(at) {
		r.protocols[at.Rank][at.Index] = e.Protocol
	}
	if r.made < maxKept {
		r.kept = append(r.kept, e)
	}
	if r.made < maxSteps {
		s := step{traces.Time(e.Time), e.Name, int32(r.made), traces.WorldRank(e.Rank), traces.WorldRank(e.Peer), at, 0}
		switch e.Kind {
		case "send":
			s.direction = 1
		case "receive":
			s.direction = -1
		}
		r.steps = append(r.steps, s)
	}
	r.made++
	if r.made%50_000 == 0 && r.has(at) {
		fmt.Fprintln(r.progress, at.Index, len(r.protocols[at.Rank]))
	}
}

func (r *replay) finish() {
	slices.SortFunc(r.steps, func(a, b step) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return int(a.serial - b.serial)
	})
}

func (r *replay) protocol(at program.Point) string {
	if !r.has(at) {
		return transport.Undecided.String()
	}
	return r.protocols[at.Rank][at.Index].String()
}

// eventsOf returns a message's wire events by time.
func (r *replay) eventsOf(t *traces.Trace, message program.Point) (events []sim.WireEvent, err error) {
	keep := func(e sim.WireEvent) {
		if messageOf(&e) == message && len(events) < maxKept {
			events = append(events, e)
		}
	}
	if r.made <= maxKept {
		for _, e := range r.kept {
			keep(e)
		}
	} else {
		options := r.options
		options.OnWire = keep
		_, err = sim.Run(t, options)
	}
	slices.SortStableFunc(events, func(a, b sim.WireEvent) int { return cmp.Compare(a.Time, b.Time) })
	return events, err
}

// Packet is something that crosses the wire. To equals From where the peer's processor never sees it, as with RDMA.
type Packet struct {
	Span
	Rank   traces.WorldRank `json:"rank"`
	Target traces.WorldRank `json:"target"`
	Name   string           `json:"name"`
}

func (r *replay) stepAt(moment float64) int {
	return sort.Search(len(r.steps), func(i int) bool { return float64(r.steps[i].time) > moment })
}

// packets returns the packets in a window, if it is narrow enough to tell them apart.
func (r *replay) packets(w Window, visible map[traces.WorldRank]bool, admits func(program.Point) bool) []Packet {
	type flight struct {
		name     string
		from, to traces.WorldRank
		message  program.Point
	}
	margin := w.To - w.From
	steps := r.steps[r.stepAt(w.From-margin):max(r.stepAt(w.To+margin), r.stepAt(w.From-margin))]
	packets, flying := []Packet{}, map[flight][]int{}
	for _, s := range steps {
		switch key := (flight{s.name, s.peer, s.rank, s.message}); {
		case !visible[s.rank] || !visible[s.peer] || !admits(s.message):
		case s.direction > 0 && len(packets) == maxPackets:
			return []Packet{}
		case s.direction > 0:
			key.from, key.to = s.rank, s.peer
			flying[key], packets = append(flying[key], len(packets)),
				append(packets, Packet{Span{s.time, s.time}, s.rank, s.peer, s.name})
		case s.direction < 0 && len(flying[key]) > 0:
			packets[flying[key][0]].To, flying[key] = s.time, flying[key][1:]
		}
	}
	return packets
}
