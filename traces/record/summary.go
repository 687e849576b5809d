package record

import (
	"github.com/rndv-project/rndv/internal/excerpt"
	"github.com/rndv-project/rndv/traces"
)

// readComm reads what a rank's summary says of one communicator.
func (r *rankReader) readComm() {
	var c call
	var on excerpt.Channel
	var slot, collectives int64
	sent, received := map[excerpt.Channel]int64{}, map[excerpt.Channel]int64{}
	for key, value := r.field(); key != fEnd; key, value = r.field() {
		switch key {
		case fSlot:
			slot = value
		case fIdentity:
			c.identity = value
		case fCollectives:
			collectives = value
		case fPeer:
			on.Peer = traces.CommRank(value)
		case fTag:
			on.Tag = int32(value)
		case fSent:
			sent[on] = value
		case fReceived:
			received[on] = value
		default:
			r.setCallField(&c, key, value)
		}
	}
	if r.err != nil {
		return
	}
	if slot > int64(traces.Self) {
		r.comms[slot] = r.shared.comm(r, &c)
	}
	p, id := &r.past, r.comms[slot]
	if p.Collectives == nil {
		*p = *excerpt.NewPast()
	}
	p.Collectives[id] = collectives
	if c.Overtaking {
		p.Overtaking = append(p.Overtaking, id)
	}
	for on := range sent {
		named := excerpt.Channel{Comm: id, Peer: on.Peer, Tag: on.Tag}
		p.Sent[named], p.Received[named] = sent[on], received[on]
	}
}

func (r *rankReader) endSummary() {
	for key, value := r.field(); key != fEnd; key, value = r.field() {
		r.past.Doubtful = value != 0
	}
	r.summarizing = false
}
