// Package naive is an MPI for tests, written from the standard alone: lists that
// are searched from the front, and one legal move at a time. Its programs are
// random, so most are wrong in some way.
package naive

import (
	"math/rand/v2"
	"slices"
	"strings"
)

const wild = -1

type instruction struct {
	call      string
	peer, tag int
	short     bool  // a receive with no room, or a send with nothing in it
	requests  []int // indexes of earlier instructions

	entered, returned, buffered, reported bool
	match                                 *instruction
	rank, index, chosen                   int
}

// Machine is a program and the state of its run.
type Machine [][]*instruction

func (i *instruction) sends() bool    { return strings.HasSuffix(i.call, "send") }
func (i *instruction) receives() bool { return strings.HasSuffix(i.call, "recv") }
func (i *instruction) takes(s *instruction) bool {
	return s.peer == i.rank && (i.peer == wild || i.peer == s.rank) && (i.tag == wild || i.tag == s.tag)
}

// Random returns a small program. With wildcards it also has wait-any calls.
func Random(rng *rand.Rand, wildcards bool) Machine {
	m := make(Machine, 2+rng.IntN(3))
	insert := func(rank int, i *instruction) {
		m[rank] = slices.Insert(m[rank], max(0, len(m[rank])-rng.IntN(3)*rng.IntN(2)), i)
	}
	for range 1 + rng.IntN(7) {
		from, to, tag := rng.IntN(len(m)), rng.IntN(len(m)), rng.IntN(2)
		if rng.IntN(7) == 0 {
			call := []string{"barrier", "bcast"}[tag]
			for rank := range m {
				m[rank] = append(m[rank], &instruction{call: call, peer: from})
			}
			continue
		}
		recv := &instruction{call: []string{"recv", "irecv"}[rng.IntN(2)], peer: from, tag: tag}
		if wildcards && rng.IntN(2) == 0 {
			recv.peer = wild
		}
		if wildcards && rng.IntN(3) == 0 {
			recv.tag = wild
		}
		insert(from, &instruction{call: []string{"send", "send", "isend", "isend", "ssend", "issend", "bsend"}[rng.IntN(7)],
			peer: to, tag: tag})
		insert(to, recv)
	}
	for rank, calls := range m {
		m[rank] = withWaits(rng, calls, wildcards)
		for index, i := range m[rank] {
			i.rank, i.index = rank, index
		}
	}
	return m
}

func withWaits(rng *rand.Rand, calls []*instruction, choices bool) (all []*instruction) {
	var open []int
	for n, i := range calls {
		all = append(all, i)
		if i.call[0] == 'i' {
			open = append(open, len(all)-1)
		}
		if len(open) > 0 && (n == len(calls)-1 || rng.IntN(3) == 0) {
			if choices && rng.IntN(2) == 0 {
				for range open {
					all = append(all, &instruction{call: "waitany", requests: open})
				}
			} else {
				all = append(all, &instruction{call: "waitall", requests: open})
			}
			open = nil
		}
	}
	return append(all, &instruction{call: "finalize"})
}

func (m Machine) unmatched(rank int, is func(*instruction) bool) *instruction {
	for _, i := range m[rank] {
		if i.entered && i.match == nil && is(i) {
			return i
		}
	}
	return nil
}

func (m Machine) collectivesEntered(rank, before int) (n int) {
	for _, i := range m[rank][:min(before, len(m[rank]))] {
		if i.entered && (i.call == "barrier" || i.call == "bcast") {
			n++
		}
	}
	return n
}

func (m Machine) complete(i *instruction) bool {
	if i.sends() || i.receives() {
		return i.match != nil || i.call == "bsend" || (i.buffered && (i.call == "send" || i.call == "isend"))
	}
	ordinal := m.collectivesEntered(i.rank, i.index+1)
	for rank := range m {
		needed := i.call == "barrier" || !i.buffered || rank == i.peer
		if needed && m.collectivesEntered(rank, 1<<20) < ordinal {
			return false
		}
	}
	return true
}

func (m Machine) returns(i *instruction) (moves []func()) {
	finish := func(requests ...int) func() {
		return func() {
			for _, r := range requests {
				m[i.rank][r].reported, i.chosen = true, r
			}
			i.returned = true
		}
	}
	ready := slices.DeleteFunc(slices.Clone(i.requests), func(r int) bool {
		return m[i.rank][r].reported || !m.complete(m[i.rank][r])
	})
	switch {
	case i.call == "waitany" && !slices.ContainsFunc(i.requests, func(r int) bool { return !m[i.rank][r].reported }):
		moves = append(moves, finish())
	case i.call == "waitany":
		for _, r := range ready {
			moves = append(moves, finish(r))
		}
	case i.call == "waitall" && len(ready) < len(i.requests):
	case i.call == "waitall" || i.call[0] == 'i' || i.call == "finalize" || m.complete(i):
		moves = append(moves, finish(ready...))
	}
	return moves
}

func (m Machine) moves(buffers func() bool) (moves []func()) {
	for rank := range m {
		if at := slices.IndexFunc(m[rank], func(i *instruction) bool { return !i.returned }); at >= 0 {
			if i := m[rank][at]; i.entered {
				moves = append(moves, m.returns(i)...)
			} else {
				moves = append(moves, func() { i.entered, i.buffered = true, buffers() })
			}
		}
		for _, s := range m[rank] {
			if !s.entered || !s.sends() || s.match != nil {
				continue
			}
			r := m.unmatched(s.peer, func(r *instruction) bool { return r.receives() && r.takes(s) })
			if r != nil && m.unmatched(rank, func(o *instruction) bool { return o.sends() && r.takes(o) }) == s {
				moves = append(moves, func() { s.match, r.match = r, s })
			}
		}
	}
	return moves
}

// Reset goes back to the start.
func (m Machine) Reset() {
	for _, i := range slices.Concat(m...) {
		i.entered, i.returned, i.buffered, i.reported, i.match = false, false, false, false, nil
	}
}

// Run makes up to that many moves, and reports whether every rank has finished.
func (m Machine) Run(rng *rand.Rand, steps int, buffering float64) bool {
	for ; steps > 0; steps-- {
		moves := m.moves(func() bool { return rng.Float64() < buffering })
		if len(moves) == 0 {
			break
		}
		moves[rng.IntN(len(moves))]()
	}
	return !slices.ContainsFunc(slices.Concat(m...), func(i *instruction) bool { return !i.returned })
}

// StopBuffering takes back the buffering of every operation that its rank has not yet seen complete.
func (m Machine) StopBuffering() {
	for _, i := range slices.Concat(m...) {
		i.buffered = i.buffered && i.returned && (i.call[0] != 'i' || i.reported)
	}
}
