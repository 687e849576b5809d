package naive

import (
	"math/rand/v2"
	"slices"
)

// Vary empties some messages and their buffers, so that another matching may
// truncate, and leaves requests out of some wait-any calls, so that their choice matters.
func (m Machine) Vary(rng *rand.Rand) {
	empty := rng.IntN(len(m))
	for _, i := range slices.Concat(m...) {
		i.short = (i.sends() && i.rank == empty) ||
			(i.receives() && (i.peer == empty || (i.peer == wild && rng.IntN(6) == 0)))
		if i.call == "waitany" && len(i.requests) > 2 && rng.IntN(2) == 0 {
			i.requests = slices.Delete(slices.Clone(i.requests), 0, 1+rng.IntN(2))
		}
	}
}

// Ends says what some run of a program comes to.
type Ends struct{ Deadlock, Truncation bool }

// Enumerate tries every order of every move, with every send buffered or with none.
func (m Machine) Enumerate(buffering bool) (ends Ends) {
	all := slices.Concat(m...)
	seen := map[string]bool{}
	buffers := func() bool { return buffering }
	var visit func()
	visit = func() {
		state := m.key(all)
		if seen[state] {
			return
		}
		seen[state] = true
		saved := make([]instruction, len(all))
		for n, i := range all {
			saved[n] = *i
			ends.Truncation = ends.Truncation || (i.receives() && i.short && i.match != nil && !i.match.short)
		}
		moves := m.moves(buffers)
		ends.Deadlock = ends.Deadlock ||
			(len(moves) == 0 && slices.ContainsFunc(all, func(i *instruction) bool { return !i.returned }))
		for _, move := range moves {
			move()
			visit()
			for n, i := range all {
				*i = saved[n]
			}
		}
	}
	m.Reset()
	visit()
	return ends
}

func (m Machine) key(all []*instruction) string {
	var state []byte
	for _, i := range all {
		flags := byte(0)
		for _, set := range [...]bool{i.entered, i.returned, i.reported, i.match != nil} {
			flags <<= 1
			if set {
				flags++
			}
		}
		state = append(state, flags)
		if i.match != nil {
			state = append(state, byte(i.match.rank), byte(i.match.index))
		}
	}
	return string(state)
}
