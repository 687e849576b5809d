package schedules

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
)

// turn is a lock or an atomic that another rank's could come before.
type turn struct {
	program.Turn
	resources []int32 // one; or for a lock of all, each of the window's that is contended
	// before has, for each resource, how many conflicting turns came first in the trace.
	before []int32
	// free says that the search chooses when it is granted. Otherwise it keeps the trace's order.
	free bool
}

// resource is a contended lock, or the place of some atomics.
type resource struct {
	turns []*turn
	ranks []rank
}

// resourceState counts the turns granted so far, and those still held.
type resourceState struct{ granted, exclusives, holders, heldExclusively cell }

// conflicts is how many granted turns a turn comes after. The order among shared ones means nothing.
func (s *resourceState) conflicts(t *turn) int32 {
	if t.Exclusive {
		return s.granted
	}
	return s.exclusives
}

func (pl *plan) findTurns() {
	pl.turns, pl.releases = map[opID]*turn{}, map[program.Point]*turn{}
	var blocking [][]int32
	for _, turns := range pl.turnsByResource() {
		if !pl.isContended(turns) {
			continue
		}
		if blocking == nil {
			blocking = pl.countBlockingCalls()
		}
		// A lock that is never held while its rank waits can be part of no deadlock.
		free := pl.everyChoice || slices.ContainsFunc(turns, func(t *turn) bool {
			o := &pl.Ops[t.Op]
			return !t.At.Atomic && (o.FreedAt < 0 || blocking[o.Rank][o.FreedAt] > blocking[o.Rank][o.Index+1])
		})
		if slices.ContainsFunc(turns, func(t *turn) bool { return t.Fenced }) {
			pl.unforcible = append(pl.unforcible, pl.Ops[turns[0].Op].Point())
		} else if free || !pl.scenario {
			pl.addResource(turns, free)
		}
	}
}

// turnsByResource takes all of a target's atomics together if one of them is wide.
func (pl *plan) turnsByResource() (groups [][]*turn) {
	wide, place := map[program.Resource]bool{}, map[program.Resource]int{}
	whole := func(r program.Resource) program.Resource { r.Place = 0; return r }
	for _, t := range pl.Turns {
		wide[whole(t.At)] = wide[whole(t.At)] || t.Wide
	}
	ofAll := map[program.Resource][]*turn{}
	for _, t := range pl.Turns {
		if wide[whole(t.At)] {
			t.At = whole(t.At)
		}
		if t.At.Target == program.AnyPeer {
			ofAll[t.At] = append(ofAll[t.At], &turn{Turn: t})
			continue
		}
		if _, known := place[t.At]; !known {
			place[t.At], groups = len(groups), append(groups, nil)
		}
		groups[place[t.At]] = append(groups[place[t.At]], &turn{Turn: t})
	}
	for i, turns := range groups {
		if at := turns[0].At; !at.Atomic {
			groups[i] = append(turns, ofAll[program.Resource{Window: at.Window, Target: program.AnyPeer}]...)
		}
	}
	return groups
}

func (pl *plan) isContended(turns []*turn) bool {
	return slices.ContainsFunc(turns, func(t *turn) bool { return t.Exclusive }) &&
		slices.ContainsFunc(turns, func(t *turn) bool { return t.Tells }) &&
		slices.ContainsFunc(turns, func(t *turn) bool { return pl.Ops[t.Op].Rank != pl.Ops[turns[0].Op].Rank })
}

// countBlockingCalls returns, for each rank and index, how many of its calls before that one may wait for another rank.
func (pl *plan) countBlockingCalls() [][]int32 {
	locks := map[opID]bool{}
	for _, t := range pl.Turns {
		locks[t.Op] = !t.At.Atomic
	}
	blocks := func(w program.Wait) bool { return pl.Ops[w.Op].Matches() || pl.Ops[w.Op].Round >= 0 || locks[w.Op] }
	counts := make([][]int32, len(pl.Calls))
	for r, calls := range pl.Calls {
		counts[r] = make([]int32, len(calls)+1)
		for i := range calls {
			if counts[r][i+1] = counts[r][i]; slices.ContainsFunc(pl.Waits(&calls[i]), blocks) {
				counts[r][i+1]++
			}
		}
	}
	return counts
}

// addResource reads the trace's order from the times at which the calls returned.
func (pl *plan) addResource(turns []*turn, free bool) {
	end := func(t *turn) int64 {
		if c := pl.At(pl.Ops[t.Op].Point()); !c.Pending {
			return int64(c.End())
		}
		return 1 << 62
	}
	slices.SortStableFunc(turns, func(a, b *turn) int { return cmp.Compare(end(a), end(b)) })
	var ranks []rank
	var state resourceState
	for _, t := range turns {
		o := &pl.Ops[t.Op]
		t.resources, t.before, t.free = append(t.resources, int32(len(pl.resources))), append(t.before, state.conflicts(t)), t.free || free
		state.granted, state.exclusives = state.granted+1, state.exclusives+bit(t.Exclusive)
		pl.turns[t.Op], ranks = t, append(ranks, o.Rank)
		if o.FreedAt >= 0 && !t.At.Atomic {
			pl.releases[program.Point{Rank: o.Rank, Index: o.FreedAt}] = t
		}
	}
	pl.resources = append(pl.resources, resource{turns, slices.Compact(slices.Sorted(slices.Values(ranks)))})
}

func bit(set bool) cell {
	if set {
		return 1
	}
	return 0
}

// awaitedTurn returns the turn that a rank stands at and has not been granted, or nil.
func (m *machine) awaitedTurn(r rank) *turn {
	if len(m.turns) == 0 || m.ranks[r].entered == 0 {
		return nil
	}
	if first, end := m.At(m.point(r)).Posted(); first < end && m.ops[first].started == 0 {
		return m.turns[first]
	}
	return nil
}

func (m *machine) isAvailable(t *turn) bool {
	return !slices.ContainsFunc(t.resources, func(id int32) bool {
		return m.resourceStates[id].heldExclusively != 0 || t.Exclusive && m.resourceStates[id].holders != 0
	})
}

// isDue reports whether a turn would be granted now as it was in the trace.
func (m *machine) isDue(t *turn) bool {
	for i, id := range t.resources {
		if m.resourceStates[id].conflicts(t) != t.before[i] {
			return false
		}
	}
	return m.isAvailable(t) && !m.At(m.Ops[t.Op].Point()).Pending
}

func (m *machine) grant(t *turn) {
	m.set(&m.grants, m.grants+1)
	m.set(&m.ops[t.Op].started, m.grants)
	for _, id := range t.resources {
		s := &m.resourceStates[id]
		m.set(&s.granted, s.granted+1)
		m.set(&s.exclusives, s.exclusives+bit(t.Exclusive))
	}
	m.addHolders(t, bit(!t.At.Atomic))
}

func (m *machine) addHolders(t *turn, n cell) {
	for _, id := range t.resources {
		s := &m.resourceStates[id]
		m.set(&s.holders, s.holders+n)
		m.set(&s.heldExclusively, s.heldExclusively+n*bit(t.Exclusive))
		for _, r := range m.resources[id].ranks {
			m.steps++
			m.wake(r)
		}
	}
}
