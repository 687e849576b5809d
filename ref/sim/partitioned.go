package sim

import (
	"math"

	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/traces"
)

// The requests of a partitioned transfer match once, in the order of their making (4.2.1), and from then on have a
// tag of the library's own. Each start is one message, which leaves when its last partition is ready, as in MPICH.

// partitionTags is how many pairs of requests in a row get tags of their own.
const partitionTags = 1 << 21

// A stream is the partitioned requests that one member makes for another, with one tag.
type stream struct {
	from, to int32
	tag      int32
}

// A pairing has the tags that one side of a stream has chosen, and the other has not yet taken.
type pairing struct {
	bySender bool
	tags     []int32
}

func (c *comm) pair(s stream, sends bool) (tag int32) {
	p := c.pairings[s]
	if len(p.tags) > 0 && p.bySender != sends {
		tag, p.tags = p.tags[0], p.tags[1:]
	} else {
		tag = match.AnyTag - 1 - collectiveTags - c.paired%partitionTags
		c.paired, p = c.paired+1, pairing{sends, append(p.tags, tag)}
	}
	if c.pairings == nil {
		c.pairings = map[stream]pairing{}
	}
	c.pairings[s] = p
	return tag
}

func (r *rank) makePartitioned(e *traces.Event) {
	t, sends := new(e.Clone()), e.Call == traces.PsendInit
	b := &t.Recv
	if t.Call = traces.RecvInit; sends {
		t.Call, b = traces.SendInit, &t.Send
	}
	v, known := r.view(e.Comm)
	class := traces.ErrArg
	if e.Value > 0 && b.Count <= math.MaxInt64/e.Value && !b.HasWildcard() {
		b.Count, b.Place = max(b.Count, -1)*e.Value, traces.Fresh
		class = r.checkArguments(t, v, known)
	}
	if class != traces.Success {
		r.reject(class)
		return
	}
	q := r.newRequest()
	q.template = t
	if known && b.Peer != traces.ProcNull {
		s := stream{v.peers.First + int32(b.Peer), v.index, b.Tag}
		if sends {
			s.from, s.to = s.to, s.from
		}
		q.tag, q.ready = v.comm.pair(s, sends), map[int64]bool{}
	}
	r.bind(e.Request, q)
}

func (q *request) isPartitioned() bool { return q.ready != nil }

func (r *rank) startPartitioned(q *request, v view, slot int) {
	if q.template.Call.Sends() {
		clear(q.ready)
		q.unfinished++ // until its partitions are ready
		return
	}
	q.recv = r.newReceive(v.comm, &q.template.Recv, slot).attach(q)
	q.recv.Envelope, q.recv.Group = r.wanted(v, &q.template.Recv), v.peers
	q.recv.Envelope.Tag = q.tag
	r.post(q.recv)
}

// onPartitions takes MPI_Pready and MPI_Parrived. Every partition arrives with the last.
func (r *rank) onPartitions(e *traces.Event) {
	r.nameRequests(e)
	var q *request
	if len(e.Requests) > 0 {
		q = r.activeRequest(e.Requests[0])
	}
	switch {
	case e.Misses > 0:
		r.miss(e.Misses)
	case q == nil || !q.isPartitioned() || q.template.Call.Sends() != (e.Call == traces.Pready):
	case e.Call == traces.Parrived:
		r.own, r.waitingFor = q, aPartition
	case q.send == nil:
		for _, partition := range e.Extra.List {
			if partition >= 0 && partition < q.template.Value {
				q.ready[partition] = true
			}
		}
		if int64(len(q.ready)) == q.template.Value {
			r.sendPartitions(q)
		}
	}
}

func (r *rank) sendPartitions(q *request) {
	v, _ := r.view(q.template.Comm)
	op := r.newSend(v, q.template, 0)
	op.Envelope.Tag, q.send = q.tag, op.attach(q)
	q.unfinished--
	r.machine.payloads.fill(op, &traces.Payload{})
	r.endpoint.Send(&op.Request)
}
