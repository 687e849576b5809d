package view

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// Step is one wire event, and the state that it leaves some ranks in.
type Step struct {
	Number  int            `json:"number"`
	Event   Row            `json:"event"`
	Message *program.Point `json:"message"`
	Ranks   []RankState    `json:"ranks"`
}

// RankState is a rank's queues and resources.
type RankState struct {
	Rank   traces.WorldRank `json:"rank"`
	Call   string           `json:"call"` // the one that it is in
	Tables []sim.Table      `json:"tables" ts:"Table[] | null"`
}

// batch holds the states for a stretch of steps, since each visit to the model means running it from the start.
type batch struct {
	from, to int
	events   map[int32]sim.WireEvent // by serial
	states   map[int32][]sim.Table   // of the event's rank, just after it
	before   map[traces.WorldRank]int32
}

// shownRanks is how many ranks a step shows when there are few enough to show them all.
const shownRanks = 3

// step returns nil if the filter lets no step through.
func (r *replay) step(t *traces.Trace, q Question, line *timeline) (*Step, error) {
	if len(r.steps) == 0 {
		return nil, errors.New("this run puts nothing on the wire")
	}
	number, found := r.find(q, line)
	if !found {
		return nil, nil
	}
	if number < r.batch.from || number >= r.batch.to {
		if err := r.fill(t, max(number-100, 0), min(number+400, len(r.steps))); err != nil {
			return nil, err
		}
	}
	s := r.steps[number]
	answer := &Step{Number: number, Event: rowOf(r.batch.events[s.serial])}
	if s.message.Rank >= 0 {
		answer.Message = &s.message
	}
	ranks := slices.Compact([]traces.WorldRank{min(s.rank, s.peer), max(s.rank, s.peer)})
	if t.Ranks <= shownRanks {
		ranks = []traces.WorldRank{0, 1, 2}[:t.Ranks]
	}
	for _, rank := range ranks {
		if rank >= 0 && int(rank) < t.Ranks {
			call := line.callAt(rank, s.time)
			if rank == s.rank && endsWork(r.batch.events[s.serial]) {
				call = cmp.Or(line.callAt(rank, s.time-1), call)
			}
			answer.Ranks = append(answer.Ranks, RankState{rank, call, r.stateAt(rank, number)})
		}
	}
	return answer, nil
}

// endsWork reports whether an event that falls between two calls belongs to the first.
func endsWork(e sim.WireEvent) bool {
	return e.Kind == "receive" || e.Kind == "send" || e.Name == "unexpected" || e.Name == "complete"
}

// find returns the nearest step that the filter lets through, looking first in the direction that is asked for.
func (r *replay) find(q Question, line *timeline) (number int, found bool) {
	switch {
	case q.Step != nil:
		number = max(0, min(*q.Step, len(r.steps)-1))
	case line.has(q.Call):
		number = r.firstOf(q.Call, q.Pick, line)
	}
	line.setFilter(q.Window.Filter)
	chosen, by := q.Window.chosen(), max(-1, min(cmp.Or(q.By, 1), 1))
	for _, by := range []int{by, -by} {
		for n := number; n >= 0 && n < len(r.steps); n += by {
			if chosen(r.steps[n].rank) && line.admitsMessage(r.steps[n].message) {
				return n, true
			}
		}
	}
	return 0, false
}

// firstOf returns the first step of a call's message or, if it has none, the last one before the call. A probe's is the state that it saw.
func (r *replay) firstOf(at program.Point, pick *int, line *timeline) int {
	if call := line.At(at); call.Name.Probes() {
		return max(r.stepAt(float64(call.End()))-1, 0)
	}
	if operations, picked := line.operations(at, pick); len(operations) > 0 && operations[picked].Message != nil {
		if i := slices.IndexFunc(r.steps, func(s step) bool { return s.message == *operations[picked].Message }); i >= 0 {
			return i
		}
	}
	return max(r.stepAt(float64(line.At(at).Start))-1, 0)
}

func (r *replay) stateAt(rank traces.WorldRank, number int) []sim.Table {
	for ; number >= r.batch.from; number-- {
		if r.steps[number].rank == rank {
			return r.batch.states[r.steps[number].serial]
		}
	}
	if serial, any := r.batch.before[rank]; any {
		return r.batch.states[serial]
	}
	return []sim.Table{}
}

// fill repeats the run, and looks at the ranks at each of some steps.
func (r *replay) fill(t *traces.Trace, from, to int) error {
	b := batch{from, to, map[int32]sim.WireEvent{}, map[int32][]sim.Table{}, map[traces.WorldRank]int32{}}
	involved := map[traces.WorldRank]bool{0: true, 1: true, 2: true}
	for _, s := range r.steps[from:to] {
		b.states[s.serial], involved[s.rank], involved[s.peer] = nil, true, true
	}
	for _, s := range slices.Backward(r.steps[:from]) {
		if involved[s.rank] {
			b.states[s.serial], b.before[s.rank], involved[s.rank] = nil, s.serial, false
		}
	}
	var inspect func(traces.WorldRank) []sim.Table
	serial := int32(0)
	options := r.options
	options.OnStart = func(f func(traces.WorldRank) []sim.Table) { inspect = f }
	options.OnWire = func(e sim.WireEvent) {
		if _, wanted := b.states[serial]; wanted {
			b.events[serial], b.states[serial] = e, inspect(traces.WorldRank(e.Rank))
		}
		serial++
	}
	_, err := sim.Run(t, options)
	if err == nil {
		r.batch = b
	}
	return err
}

// callAt words the call that a rank is in at a moment.
func (t *timeline) callAt(rank traces.WorldRank, moment traces.Time) string {
	calls := t.Calls[rank]
	index, _ := slices.BinarySearchFunc(calls, moment+1, func(c program.Call, at traces.Time) int {
		return int(max(-1, min(1, c.Start-at)))
	})
	if index == 0 || calls[index-1].Name == traces.Compute || (calls[index-1].End() < moment && !calls[index-1].Pending) {
		return ""
	}
	return t.Event(program.Point{Rank: rank, Index: int32(index - 1)}).Text
}
