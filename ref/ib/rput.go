package ib

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/internal/seam"
	"github.com/rndv-project/rndv/ref/transport"
)

// A putSend has posted its writes and FINs. It is done when every write has completed.
type putSend struct{ transfer }

// startPutSend follows the writes with a FIN on every rail. The receiver does
// not know which rails carry data, and a FIN vouches only for its own.
func (t *transfer) startPutSend() {
	s := &putSend{*t}
	s.become(s)
	s.stripe(verbs.OpWrite)
	for rail := range s.conn.rails {
		s.conn.send(&packet{header: header{kind: kindPutFin, receiver: s.partner}, label: s.request.Label, rail: rail})
	}
}

func (s *putSend) onStripeDone() {
	s.stripes--
	if s.stripes > 0 {
		s.took("RPUT send: a write completes, and others have not → writing")
		return
	}
	s.took("RPUT send: the last write completes → done")
	s.finish()
}

// A putReceive has sent a CTS with its cookie. It is done when it has a FIN from every rail.
type putReceive struct {
	transfer
	fins int
}

func (t *transfer) startPutReceive() {
	r := &putReceive{transfer: *t}
	r.become(r)
	r.clearToSend(transport.RPUT)
}

// onFin counts one rail's FIN. Rails are not ordered against each other, so
// the data is complete only when every rail has reported.
func (r *putReceive) onFin() {
	rails := r.conn.ep.Job.Seams.Value(seam.FinsAwaited, int64(len(r.conn.rails)), 0)
	r.fins++
	if int64(r.fins) < rails {
		r.took("RPUT receive: a FIN, and others are to come → counting")
		return
	}
	r.took("RPUT receive: the last FIN → done")
	r.conn.ep.cache.Land(&r.staging, r.request)
	r.finish()
}

// onR3Data means that the sender could not write after all.
func (r *putReceive) onR3Data(payload hwmodel.Addr, length int64) {
	r.took("RPUT receive: R3 data arrives → receiving packets")
	r.conn.ep.cache.Unstage(&r.staging)
	next := &r3Receive{transfer: r.transfer}
	next.become(next)
	next.onR3Data(payload, length)
}
