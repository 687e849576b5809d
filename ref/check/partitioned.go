package check

import (
	"math"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// A partitioned request is matched once, in the order of initialization (4.2.1). From then on
// each start is one message, which is sent when its last partition is ready.

type partitions struct {
	count int64
	ready map[int64]bool
	pick  choice
}

func (c *checker) makePartitioned(r *rank, e *traces.Event) {
	m, p := c.member(r, e.Comm), &persistent{partitions: &partitions{count: e.Value}, buffer: e.Recv}
	if e.Call == traces.PsendInit {
		p.buffer = e.Send
	}
	p.call = r.withArguments()
	o, b := c.newOp(r, p.call.side, &p.buffer), &p.buffer
	switch {
	case !c.validSide(o, m, b) || m == nil:
	case e.Value <= 0 || b.Count > math.MaxInt64/e.Value:
		c.invalid(p.call, "the number of partitions is %d", e.Value)
	case b.HasWildcard():
		c.invalid(p.call, "a partitioned receive cannot have a wildcard")
	default:
		if m.opened == nil {
			m.opened = map[stream]int64{}
		}
		s := stream{envelope: envelope{b.Peer, b.Tag}, sends: o.side == sendSide}
		m.opened[s]++
		if b.Place == traces.At && c.size(b.Count*e.Value, b.Type) > 0 && b.Peer != traces.ProcNull {
			whole := datatype.Buffer{Type: c.types.At(b.Type).Type, Count: b.Count * e.Value, Address: int64(b.Addr)}
			c.judgeHolder(o, lent{whole, r.holderOf(o, o.side == recvSide)}, c.types.At(b.Type), false) // the two ends have one size
		}
		// The program fills and drains the buffer a partition at a time, while the request is active.
		p.lane, b.Count, b.Place = c.lane(m, -m.opened[s]), b.Count*e.Value, traces.Fresh
	}
	c.retire(o)
	c.judgeRefusal(r, e)
	c.bind(r, e, request{persistent: p})
}

func (c *checker) startPartitioned(o *op, p *persistent, pick choice) {
	p.partitions.ready, p.partitions.pick = map[int64]bool{}, pick
	switch {
	case p.lane == nil:
		o.done = true
	case o.side == recvSide:
		c.startReceive(o, p.lane, &p.buffer, pick)
	case o.owner.thread != nil || o.owner.concurrent || p.buffer.Peer == traces.ProcNull:
		// The thread that marks the last partition may be listed after the one that waited for it.
		c.startSend(o, p.lane, &p.buffer, traces.Standard, pick)
	default:
		o.home, o.marks = p.lane, o.marks|unready
	}
}

// markPartitions takes MPI_Pready and MPI_Parrived.
func (c *checker) markPartitions(r *rank, e *traces.Event) {
	defer c.judgeRefusal(r, e)
	if len(e.Requests) == 0 || e.Requests[0] == traces.UnknownRequest || r.concurrent {
		return
	}
	req, k, side := c.lookUp(r, e.Requests[0]), r.here(), sendSide
	if e.Call == traces.Parrived {
		side = recvSide
		if e.Misses == 0 {
			r.doubtClock()
		}
	}
	p := req.persistent
	switch {
	case side == recvSide && p == nil && req.op == nil:
		return // a null request has arrived
	case p == nil || p.partitions == nil || p.call.side != side:
		c.invalid(k, "the request is not of the partitioned kind that the call needs")
		return
	case side == sendSide && req.op == nil && r.thread == nil:
		c.invalid(k, "the request has not been started")
		return
	}
	for _, partition := range e.Extra.List {
		switch {
		case partition < 0 || partition >= p.partitions.count:
			c.invalid(k, "there is no partition %d among the request's %d", partition, p.partitions.count)
		case side == recvSide || r.thread != nil:
		case p.partitions.ready[partition]:
			c.invalid(k, "partition %d has been marked ready already", partition)
		default:
			p.partitions.ready[partition] = true
		}
	}
	if o := req.op; o != nil && o.is(unready) && int64(len(p.partitions.ready)) == p.partitions.count {
		o.marks, o.clock = o.marks&^unready, r.snapshot()
		c.startSend(o, p.lane, &p.buffer, traces.Standard, p.partitions.pick)
	}
}
