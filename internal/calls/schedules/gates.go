package schedules

import (
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// A gate's facts are that a poll fails, and that a call succeeds with some result. How often a poll failed is none of them.

func (w *walker) callOf(c *choice, index int32) *program.Call { return &w.Calls[c.at.Rank][index] }

// nameOf tells the calls of a gate apart, by their place in the program and what they ask about.
func (w *walker) nameOf(c *choice, index int32) uint64 {
	call := w.callOf(c, index)
	name := mix(c.name + w.siteName(call.Site) + uint64(call.Name))
	if waits := w.Waits(call); len(waits) > 0 && call.Name.Probes() {
		o := &w.Ops[waits[0].Op]
		name += uint64(uint32(o.Target))<<32 + uint64(uint32(o.Tag))
	} else if len(waits) > 0 {
		name += uint64(w.roles[waits[0].Op].ordinal)
	}
	return mix(name)
}

// failures lists the polls of a gate that fail before an index, but for the one named.
func (w *walker) failures(c *choice, before int32, but uint64) (facts []uint64) {
	for index := c.at.Index; index < min(before, c.end); index++ {
		w.steps++
		if name := w.nameOf(c, index); name != but && w.callOf(c, index).Missed {
			facts = append(facts, name)
		}
	}
	return facts
}

func (w *walker) succeeding(c *choice, index int32, send opID, slots []int32) option {
	name := w.nameOf(c, index)
	result := name + 1
	if send != noOp {
		result += 1 + uint64(w.Ops[send].Rank)
	}
	for _, slot := range slots {
		result = mix(result) + uint64(slot)
	}
	return option{choice: c, send: send, call: index, slots: slots, facts: append(w.failures(c, index, name), mix(result))}
}

// probed returns the messages that a probe which has not been posted could see.
func (w *walker) probed(call *program.Call) []opID {
	probe, _ := call.Posted()
	o, s := &w.Ops[probe], &w.ops[probe]
	s.box, s.peer, s.tag = w.box(o.Comm, o.Rank), cell(o.Target), o.Tag
	return w.candidates(probe)
}

func (w *walker) gateAsRecorded(c *choice) (option, bool) {
	if !c.succeeds {
		return option{choice: c, send: noOp, call: c.end, facts: w.failures(c, c.end, 0)}, true
	}
	call := w.callOf(c, c.end)
	if probe, _ := call.Posted(); call.Name.Probes() {
		send := w.Ops[probe].Partner
		return w.succeeding(c, c.end, send, nil), !w.Ops[probe].Matches() || slices.Contains(w.probed(call), send)
	}
	var slots []int32
	for _, wait := range w.Waits(call) {
		w.steps++
		switch {
		case !wait.Chosen || !call.Name.Completes():
		case !w.complete(wait.Op):
			return option{}, false
		case call.Name.Chooses():
			slots = append(slots, wait.Slot)
		}
	}
	return w.succeeding(c, c.end, noOp, slices.Compact(slots)), !call.Pending
}

// waitedFor returns the fact that a gate's successful poll can fail, if it did so often that the program must be waiting for it.
func (w *walker) waitedFor(c *choice) (facts []uint64) {
	if c.kind != gateChoice || !c.succeeds {
		return nil
	}
	name, tries := w.nameOf(c, c.end), 0
	for index := c.at.Index; index < c.end; index++ {
		if w.nameOf(c, index) == name {
			tries += int(w.callOf(c, index).Tries)
		}
	}
	if tries >= patience {
		facts = append(facts, name)
	}
	return facts
}

func (w *walker) gateOptions(c *choice, own option) (options []option) {
	seen := map[uint64]bool{}
	for index := c.at.Index; index < c.end+bit(c.succeeds); index++ {
		call, name := w.callOf(c, index), w.nameOf(c, index)
		if seen[name] {
			continue
		}
		seen[name] = true
		var chosen []int32
		if c.succeeds && name == w.nameOf(c, c.end) {
			chosen = own.slots
		}
		if call.Name.Probes() {
			for _, send := range w.probed(call) {
				options = append(options, w.succeeding(c, index, send, nil))
			}
			continue
		}
		for _, slots := range w.results(call, chosen) {
			options = append(options, w.succeeding(c, index, noOp, slots))
		}
	}
	if c.succeeds && w.callOf(c, c.end).Name.Polls() && w.waitedFor(c) == nil && w.mayFail(program.Point{Rank: c.at.Rank, Index: c.end}) {
		name := w.nameOf(c, c.end)
		options = append(options, option{choice: c, send: noOp, call: c.end, fails: true, facts: append(w.failures(c, c.end, name), name)})
	}
	return options
}

// results lists the sets of requests that a call could return now. Those of a wait-some
// differ from the chosen set by one request, and runs that try them lead on to the rest.
func (w *walker) results(call *program.Call, chosen []int32) (sets [][]int32) {
	if !call.Name.Completes() {
		return [][]int32{nil}
	}
	var ready []int32
	w.readySlots(w.Waits(call), func(slot int32, _ bool) { ready = append(ready, slot) })
	if !call.Name.Chooses() && len(ready) == countSlots(w.Waits(call)) {
		return [][]int32{nil}
	}
	for i := 0; call.Name.Chooses() && i < len(ready); i++ {
		set := []int32{ready[i]}
		if at, has := slices.BinarySearch(chosen, ready[i]); returnsSome(call.Name) && has {
			set = slices.Delete(slices.Clone(chosen), at, at+1)
		} else if returnsSome(call.Name) {
			set = slices.Insert(slices.Clone(chosen), at, ready[i])
		}
		if w.steps += int64(len(set)); len(set) > 0 {
			sets = append(sets, set)
		}
	}
	return sets
}

func returnsSome(name traces.Call) bool {
	return name == traces.Waitsome || name == traces.Testsome || name == traces.RequestGetStatusSome
}

// isForcible reports whether a rerun can make an option happen.
func (w *walker) isForcible(o option) bool {
	return o.kind != gateChoice || isSteered(w.callOf(o.choice, o.call).Name)
}

// isSteered reports whether a rerun decides what a poll or a wait returns.
func isSteered(name traces.Call) bool {
	return (name.Completes() || name.Probes()) && mpi.Of(name).Object == ""
}
