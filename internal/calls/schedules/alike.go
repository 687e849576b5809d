package schedules

import (
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// alikeRuns spares the runs whose outcome is known. Runs are of one class if every rank makes the same calls in them, sends
// the same bytes, and prints the same. A rank does the same when it sees the same. So if each rank's wildcards take
// what they took in some run of a class, the whole run is of that class, and independent choices add up and do not multiply.
type alikeRuns struct {
	made  int
	seen  map[uint64]bool // each class's histories: what a rank's first so many wildcards took
	steps int64
}

func history(before uint64, o option) uint64 { return mix(before + uint64(o.op)<<32 + uint64(o.send)) }

func (a *alikeRuns) learn(r *run) {
	if r.class = r.classify(); r.class == 0 {
		return
	}
	if a.seen == nil {
		a.seen = map[uint64]bool{}
	}
	for _, chooser := range r.choosers {
		h := r.class
		for _, c := range r.choices[chooser] {
			h = history(h, option{choice: c, send: r.Ops[c.op].Partner})
			a.seen[h] = true
		}
	}
}

// classify returns 0 for a run that has choices other than wildcards, or whose verdict may rest on more than its matching.
func (r *run) classify() uint64 {
	class := uint64(1)
	for id := range rank(len(r.Calls)) {
		if !r.Finalizes(id) || slices.ContainsFunc(r.choices[id], func(c *choice) bool {
			return c.kind != receiveChoice || r.Ops[c.op].CancelTried || r.Ops[c.op].Partner == noOp
		}) {
			return 0
		}
		cursor := r.Trace.Cursor(id)
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			if row := mpi.Of(e.Call); row.Object != "" || row.OneSided() || e.Call == traces.Unmodelled {
				return 0
			}
			class = mix(class + r.siteName(e.Site) + uint64(e.Call) + uint64(e.Send.Payload.Digest)<<8)
			for _, sent := range e.Started {
				class = mix(class + uint64(sent.Digest))
			}
		}
	}
	for i := range r.Ops {
		o := &r.Ops[i]
		if o.Side == calltext.Send && (o.Mode == traces.Ready || !o.HasDigest && o.Bytes > 0 && o.Matches()) {
			return 0
		}
		for _, word := range [...]int64{int64(o.Rank), int64(o.Comm), int64(o.Target), int64(o.Tag), o.Count, o.Bytes, int64(o.DoneAt)} {
			class = mix(class + uint64(word))
		}
	}
	return class | 1
}

// workOut takes a candidate's option on its walker, and returns a run that goes on from there, if one is known.
func (a *alikeRuns) workOut(c *candidate) *run {
	w, class := c.from.walker, c.from.class
	if class == 0 || a.steps > DefaultBudget {
		return nil
	}
	// What follows, with the search of the new run, costs a few walks.
	defer func(before int64) { a.steps += 8 * (w.steps - before) }(w.steps - int64(len(w.Ops)))
	w.make(c.option)
	next, histories := make([]int, len(w.Calls)), slices.Repeat([]uint64{class}, len(w.Calls))
	for moved := true; moved; {
		moved = false
		for _, r := range w.choosers {
			for ; next[r] < len(w.choices[r]) && a.extend(w, w.choices[r][next[r]], &histories[r]); next[r]++ {
				moved = true
			}
		}
	}
	known := &run{walker: w, number: c.from.number, class: class, taken: map[opID]opID{}}
	for r := range rank(len(w.Calls)) {
		if !w.finished(r) || next[r] < len(w.choices[r]) {
			return nil
		}
	}
	for _, o := range w.path {
		known.taken[o.op] = o.send
	}
	if w.needsBuffering(known.taken) && !w.needsBuffering(nil) {
		return nil // only a real run can be the witness of that
	}
	return known
}

// extend makes a rank's next choice, unless it has been made, in a way that keeps its history a known one.
func (a *alikeRuns) extend(w *walker, c *choice, h *uint64) bool {
	if !w.hasReached(c) {
		return false
	}
	sends := []opID{w.partner(c.op)}
	if c.made == 0 {
		sends = w.candidates(c.op)
	}
	for _, send := range sends {
		if o := w.receiving(c, send); a.seen[history(*h, o)] {
			if *h = history(*h, o); c.made == 0 {
				w.make(o)
			}
			return true
		}
	}
	return false
}

// needsBuffering reports whether a matching deadlocks on a library that buffers nothing, with no other message to take.
func (w *walker) needsBuffering(taken map[opID]opID) bool {
	w.restart(nil) // the two share their choices
	strict := &walker{choices: w.choices, choosers: w.choosers, taken: taken}
	strict.begin(w.plan, false)
	defer strict.undo(strict.start)
	strict.advance(func(*choice) bool { return false })
	w.steps += strict.steps
	hasOthers := strict.pending(func(c *choice) bool { return len(strict.candidates(c.op)) > 0 })
	for r := range rank(len(w.Calls)) {
		if !strict.finished(r) {
			return !hasOthers
		}
	}
	return false
}
