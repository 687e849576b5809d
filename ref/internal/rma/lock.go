package rma

import (
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/traces"
)

// Passive-target synchronization (12.5.3). An origin's lock on a target goes
//
//	unlocked → (LOCK) → requested → (GRANT) → held → (UNLOCK) → unlocked
//
// MPI_Win_lock_all takes only the member's own lock at once, and each other's with the first access to it.
type lockState uint8

const (
	unlocked lockState = iota
	requested
	held
)

type locks struct {
	locksOnAccess    bool     // within MPI_Win_lock_all
	holders, waiters []locker // of the member's own lock
}

type locker struct {
	rank  traces.CommRank
	kind  kind
	label hwmodel.Label
}

func (c *Call) lock(p *peer, k kind) {
	c.do(func() {
		if p.lock == unlocked {
			p.window.ep.Took("lock: LOCK is sent → requested")
			p.lock = requested
			p.notify(k, c.label)
		}
	})
	c.await(func() bool { return p.lock != requested }, p.lockHolders)
}

func (p *peer) onGrant() {
	p.window.ep.Took("lock: GRANT → held")
	p.lock = held
}

// unlock needs no answer: the flush before it has completed the accesses.
func (p *peer) unlock(label hwmodel.Label) {
	if p.lock == held {
		p.window.ep.Took("lock: flushed, and UNLOCK is sent → unlocked")
		p.lock = unlocked
		p.notify(kindUnlock, label)
	}
}

func (w *Window) onLock(l locker) {
	if !w.grant(l) {
		w.ep.Took("lock queue: LOCK, and a holder excludes it → waiting")
		w.waiters = append(w.waiters, l)
	}
}

// grant lets a shared lock pass an exclusive one that waits. A holder may be waiting for the rank that asks.
func (w *Window) grant(l locker) bool {
	if len(w.holders) > 0 && (l.kind == kindLockExclusive || w.holders[0].kind == kindLockExclusive) {
		return false
	}
	w.ep.Took("lock queue: no holder excludes it → granted")
	w.holders = append(w.holders, l)
	w.peer(l.rank).notify(kindGrant, l.label)
	return true
}

func (w *Window) onUnlock(rank traces.CommRank) {
	w.holders = slices.DeleteFunc(w.holders, func(l locker) bool { return l.rank == rank })
	if len(w.holders) == 0 {
		w.waiters = slices.DeleteFunc(w.waiters, w.grant)
	}
}

// lockHolders is no part of the protocol: it tells the simulator who is to blame for a stall.
func (p *peer) lockHolders() (ranks []traces.WorldRank) {
	if theirs := p.window.ep.lib.Endpoint(p.world).windows[p.window.serial]; theirs != nil {
		for _, l := range theirs.holders {
			ranks = append(ranks, p.window.members[l.rank])
		}
	}
	return ranks
}
