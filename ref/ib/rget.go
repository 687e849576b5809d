package ib

import (
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/internal/seam/at"
)

// A getReceive reads with the sender's cookie. It is done when every read has completed.
type getReceive struct{ transfer }

func (t *transfer) startGetReceive() {
	r := &getReceive{*t}
	r.become(r)
	r.conn.ep.reads++
	at.Reading.Offer(r.conn.ep.Job.Seams, r.request, nil)
	r.stripe(verbs.OpRead)
}

// onStripeDone sends one FIN after the last read: this side has seen every
// rail complete, so the sender has nothing to count.
func (r *getReceive) onStripeDone() {
	r.stripes--
	if r.stripes > 0 {
		r.took("RGET receive: a read completes, and others have not → reading")
		return
	}
	r.took("RGET receive: the last read completes → done")
	r.conn.control(header{kind: kindGetFin, sender: r.partner}, r.request.Label)
	r.conn.ep.cache.Land(&r.staging, r.request)
	r.finish()
}

func (r *getReceive) finish() {
	r.conn.ep.reads--
	r.transfer.finish()
}

// onFin ends an RGET send, whose buffer had to stay registered until now.
func (s *announcedSend) onFin() {
	s.took("RGET send: FIN → done")
	s.finish()
}
