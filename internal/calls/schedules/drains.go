package schedules

import (
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/traces"
)

// findDrains marks each row of wait-anys that goes on until all of its first call's requests are done.
// The rank does nothing else meanwhile, so to the other ranks the row is a wait-all, whatever its order.
func (pl *plan) findDrains(r rank) {
	calls := pl.Calls[r]
	for start := 0; start < len(calls); start++ {
		var row []int32
		for ; start < len(calls) && (calls[start].Name == traces.Waitany || calls[start].Name == traces.Compute); start++ {
			if calls[start].Name == traces.Waitany {
				row = append(row, int32(start))
			}
		}
		for len(row) > 0 {
			length := pl.drainLength(r, row)
			for _, index := range row[:length] {
				pl.drains[program.Point{Rank: r, Index: index}] = true
			}
			row = row[max(length, 1):]
		}
	}
}

// drainLength returns how many calls at the start of a row are a drain, or 0.
func (pl *plan) drainLength(r rank, row []int32) int {
	first := pl.Waits(&pl.Calls[r][row[0]])
	requests := countSlots(first)
	if requests > len(row) {
		return 0
	}
	asked := map[opID]bool{}
	for _, w := range first {
		asked[w.Op] = true
	}
	for done, index := range row[:requests] {
		c := &pl.Calls[r][index]
		isNew := func(w program.Wait) bool { return !asked[w.Op] }
		if c.Open || countSlots(pl.Waits(c)) < requests-done || slices.ContainsFunc(pl.Waits(c), isNew) {
			return 0
		}
	}
	return requests
}

func countSlots(waits []program.Wait) (n int) {
	for i, w := range waits {
		if i == 0 || waits[i-1].Slot != w.Slot {
			n++
		}
	}
	return n
}

// drainsOneSender reports whether a wait-any is part of a drain of receives that one rank's messages fill in their order.
func (pl *plan) drainsOneSender(at program.Point) bool {
	waits := pl.Waits(pl.At(at))
	return pl.drains[at] && !slices.ContainsFunc(waits, func(w program.Wait) bool {
		o, first := &pl.Ops[w.Op], &pl.Ops[waits[0].Op]
		return !o.Takes || o.Comm != first.Comm || o.Source != first.Source || o.Target == program.AnyPeer && pl.hasRivals(w.Op)
	})
}

// readySlots visits the requests of a call that are complete and that no call has returned, and says of each whether the trace chose it.
func (m *machine) readySlots(waits []program.Wait, visit func(slot int32, chosen bool)) {
	for i := 0; i < len(waits); {
		slot, ready := waits[i].Slot, m.ops[waits[i].Op].consumed == 0
		for ; i < len(waits) && waits[i].Slot == slot; i++ {
			m.steps++
			ready = ready && m.complete(m.meant(waits[i].Op))
		}
		if ready {
			visit(slot, waits[i-1].Chosen)
		}
	}
}

// drainOne has a wait-any of a drain return whichever request it can, and reports whether there was one.
func (m *machine) drainOne(at program.Point, waits []program.Wait) bool {
	taken := int32(-1)
	m.readySlots(waits, func(slot int32, chosen bool) {
		if taken < 0 || chosen {
			taken = slot
		}
	})
	if taken >= 0 {
		m.takeRequest(at, taken)
	}
	return taken >= 0
}
