package ib

import (
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/transport"
)

// A datagramPort is a rank's UD queue pairs, one per rail, which serve all its peers.
type datagramPort struct {
	qps   []*verbs.QP
	pools []*regcache.Pool
	owing []*conn      // have received something that is not yet acknowledged
	timed []*conn      // may have packets that are not yet acknowledged
	alarm hwmodel.Time // the earliest of their deadlines, or 0
}

// A datagramFlow makes datagrams reliable. The sender keeps each packet until
// the peer's cumulative acknowledgement passes it, and sends all that it keeps
// again when the timer runs out.
type datagramFlow struct {
	unacked      []*packet
	deadline     hwmodel.Time
	timeouts     int // in a row; each doubles the wait
	strikes      int // those of them that the peer had no excuse for
	rail         int
	ackRail      int // where the peer's latest packet came in
	messages     int
	owing, timed bool // it is on the port's list of that name
}

func (c *conn) sendDatagram(p *packet) {
	c.ep.Took("datagram: the window is open → sent and kept")
	c.ud.unacked = append(c.ud.unacked, p)
	c.postDatagram(p, c.ud.rail)
	if len(c.ud.unacked) == 1 {
		c.startTimer()
	}
}

func (c *conn) postDatagram(p *packet, rail int) {
	r := c.requestFor(p)
	r.To = c.ep.net.endpoints[c.peer].ud.qps[rail] // the address, exchanged at start-up
	c.post(c.ep.ud.qps[rail], r)
}

func (c *conn) startTimer() {
	const mostDoublings = 24
	ep, flow := c.ep, c.ud
	flow.deadline = ep.Now + ep.net.UDTimeout<<min(flow.timeouts, mostDoublings)
	if !flow.timed {
		flow.timed, ep.ud.timed = true, append(ep.ud.timed, c)
	}
	ep.setAlarm(flow.deadline)
}

func (ep *endpoint) setAlarm(at hwmodel.Time) {
	if ep.ud.alarm == 0 || at < ep.ud.alarm {
		ep.ud.alarm = at
		ep.WakeAt(at)
	}
}

func (ep *endpoint) onDatagram(done *verbs.Completion) {
	if done.Op != verbs.OpReceive {
		return // flushed after an overrun, which Progress handles
	}
	c, rail := ep.conns[transport.WorldRank(done.Source)], done.QP.Rail()
	c.accept(done, done.Remote.Plus(verbs.GRHSize))
	ep.Memory.Discard(done.Remote, verbs.GRHSize+done.Bytes)
	ep.ud.pools[rail].HandBack()
	// A duplicate is acknowledged too: it means that an acknowledgement was lost.
	if kind(done.Header[0]) != kindAck {
		c.ud.ackRail = rail
		if !c.ud.owing {
			c.ud.owing, ep.ud.owing = true, append(ep.ud.owing, c)
		}
	}
	if c.path != datagrams {
		c.returnCredits()
	}
}

// onAck forgets the packets before the one that the peer expects next.
func (c *conn) onAck(next uint32) {
	flow, n := c.ud, 0
	for n < len(flow.unacked) && int32(next-flow.unacked[n].seq) > 0 {
		n++
	}
	if n == 0 {
		return
	}
	c.ep.Took("datagram: acknowledged → forgotten")
	clear(flow.unacked[:n])
	flow.unacked, flow.timeouts, flow.strikes = flow.unacked[n:], 0, 0
	if len(flow.unacked) > 0 {
		c.startTimer()
	}
}

// tendDatagrams sends the acknowledgements that are owed, and runs the timers.
func (ep *endpoint) tendDatagrams() {
	port := &ep.ud
	for _, c := range port.owing {
		c.ud.owing = false
		if !c.lost {
			c.postDatagram(&packet{header: header{kind: kindAck}, label: hwmodel.NoLabel}, c.ud.ackRail)
		}
	}
	port.owing = port.owing[:0]
	if port.alarm == 0 || ep.Now < port.alarm {
		return
	}
	port.alarm = 0
	port.timed = slices.DeleteFunc(port.timed, func(c *conn) bool {
		c.ud.timed = len(c.ud.unacked) > 0
		return !c.ud.timed
	})
	for _, c := range port.timed {
		if c.ud.deadline <= ep.Now {
			c.onTimeout()
		} else {
			ep.setAlarm(c.ud.deadline)
		}
	}
}

// onTimeout sends everything again, on the next rail in case this one is down.
// A peer that is computing cannot acknowledge, so that is not held against it.
func (c *conn) onTimeout() {
	ep, flow := c.ep, c.ud
	flow.timeouts++
	if !ep.Job.Process(c.peer).Away {
		flow.strikes++
	}
	if flow.strikes > ep.net.UDRetries {
		ep.Took("datagram: out of retries → connection lost")
		c.lose()
		return
	}
	ep.Took("datagram: the timer runs out → sent again")
	ep.Note("timeout", flow.unacked[0].label, 0)
	flow.rail = (flow.rail + 1) % len(ep.ud.qps)
	for _, p := range flow.unacked {
		c.postDatagram(p, flow.rail)
	}
	c.startTimer()
}
