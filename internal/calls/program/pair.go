package program

import (
	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/traces"
)

type channel struct {
	comm     traces.CommID
	from, to traces.WorldRank
	tag      int32
}

// pair applies non-overtaking: the nth message of an envelope goes to the nth receive whose status has that envelope.
func (p *Program) pair() {
	type queue struct{ head, tail OpID }
	queues := map[channel]*queue{}
	next := make([]OpID, len(p.Ops))
	for i := range p.Ops {
		o, id := &p.Ops[i], OpID(i)
		if o.Side != calltext.Send || !o.Matches() || o.Fate != traces.Matched {
			continue
		}
		key := channel{o.Comm, o.Rank, o.Target, o.Tag}
		if q := queues[key]; q == nil {
			queues[key] = &queue{id, id}
		} else {
			next[q.tail], q.tail = id, id
		}
		next[id] = NoOp
	}
	for i := range p.Ops {
		o := &p.Ops[i]
		if o.Side == calltext.Send || !o.Matches() || !o.Decided || o.Fate != traces.Matched {
			continue
		}
		if q := queues[channel{o.Comm, o.Source, o.Rank, o.GotTag}]; q != nil && q.head != NoOp {
			if o.Partner = q.head; o.Takes {
				p.Ops[q.head].Partner, q.head = OpID(i), next[q.head]
			}
		}
	}
}
