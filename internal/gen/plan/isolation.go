package plan

import "github.com/rndv-project/rndv/internal/gen/cases"

// isolation starts the same operation on two communicators, and has the other end take them in the other order.
func (c *compiler) isolation(e *cases.Episode) {
	both := [2]cases.Episode{*e, *e}
	both[1].Comm = e.Other
	if e.Call == "broadcasts" {
		for _, one := range both {
			one.Call, one.Nonblocking = "bcast", true
			c.startCollective(&one)
		}
		for rank := 1; rank < len(c.Ranks); rank += 2 {
			r := &c.Ranks[rank]
			a, b := &r.Ops[len(r.Ops)-2], &r.Ops[len(r.Ops)-1]
			*a, *b = *b, *a
			r.Slots[a.Slot].Op, r.Slots[b.Slot].Op = r.Slots[b.Slot].Op, r.Slots[a.Slot].Op
		}
		c.complete(e, true)
		return
	}
	m := e.Messages[0]
	m.Send = "isend"
	from, to := e.Ends(&m, len(c.Ranks))
	transfers := [2]*transfer{c.outgoing(&both[0], &m, from, to), c.outgoing(&both[1], &m, from, to)}
	for _, t := range transfers {
		c.incoming(t, t.size)
		t.options = []Delivery{c.delivery(t, t)}
		c.send(t)
	}
	c.receive(transfers[1], false)
	c.receive(transfers[0], false)
	if c.complete(e, true); e.Fenced() {
		c.barrier()
	}
}
