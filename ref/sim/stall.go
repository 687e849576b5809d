package sim

import (
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// unstall is called when nothing can move, and reports whether it changed that.
// A stall that a pin causes is no deadlock, so one pin is released: of the kind
// that departs least from the trace.
func (m *machine) unstall() bool {
	if len(m.job.Lost()) > 0 {
		return m.spreadLosses() || m.abortBlocked()
	}
	for _, release := range [...]func(*rank) bool{
		(*rank).readFurther, (*rank).releaseReceive, (*rank).releaseProbe, (*rank).releaseChoice, (*rank).releaseCancel, (*rank).releasePoll,
		(*rank).releaseLock, (*rank).releaseWindowLock,
	} {
		for range m.ranks {
			r := &m.ranks[m.turn]
			if r.mayRelease() && r.releaseNow(release) {
				return true
			}
			m.turn = (m.turn + 1) % len(m.ranks)
		}
	}
	return false
}

func (r *rank) mayRelease() bool {
	return r.state == blocked || r.pins.oldest != nil || len(r.pins.unhonored) > 0
}

func (r *rank) releaseNow(release func(*rank) bool) bool {
	r.CatchUp()
	if !r.anyThread(release) {
		return false
	}
	r.Wake()
	return true
}

// spreadLosses is the process manager telling both ends of each lost connection.
// Whatever one still expects of the other ends with an error.
func (m *machine) spreadLosses() bool {
	news := m.job.Lost()[m.lostSeen:]
	if len(news) == 0 {
		return false
	}
	m.lostSeen += len(news)
	for _, pair := range news {
		m.ranks[pair[0]].abandon(pair[1])
		m.ranks[pair[1]].abandon(pair[0])
	}
	for _, op := range m.operations {
		r := op.rank
		if !op.inFlight && !op.withdrawing || !r.lost[op.peer(r.Rank)] {
			continue
		}
		if op.withdrawing {
			op.Status.Error = transport.Failed
			r.Withdrawn(op.Serial, false)
		} else if op.receives && !op.pin.unposted && r.endpoint.Cancel(&op.Request) {
			op.Fail()
		}
	}
	return true
}

func (r *rank) abandon(peer transport.WorldRank) {
	if r.lost[peer] {
		return
	}
	if r.lost == nil {
		r.lost = map[transport.WorldRank]bool{}
	}
	r.lost[peer] = true
	r.CatchUp()
	r.endpoint.Abandon(peer)
	r.Wake()
}

// abortBlocked ends a failed job: a call that still waits returns an error, and is its rank's last.
func (m *machine) abortBlocked() bool {
	for i := range m.ranks {
		for r := &m.ranks[i]; r.state == blocked; {
			r.CatchUp()
			r.state = aborted
			if r.waitingFor == itsOwnWork || r.waitingFor == itsRequests {
				r.collect()
			} else {
				r.reply.err = traces.ErrOther
			}
			r.waitingFor = nothing
			if r.record(false); len(r.parked) > 0 {
				r.unpark()
			}
		}
	}
	return false
}
