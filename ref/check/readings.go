package check

import (
	"slices"

	"github.com/rndv-project/rndv/internal/base/idmap"
	"github.com/rndv-project/rndv/traces"
)

// A trace may allow more than one matching, and not say so at any one call. Then it is judged in the likeliest
// way first, and in another only if that finds a fault which the other may not have.

// reading is what is assumed of the things that a trace leaves open.
type reading struct {
	starts startOrder
	// merged says that an envelope may stand for several, on different communicators.
	merged bool
}

// startOrder is the order in which MPI_Startall starts its requests, which is the library's choice (3.9).
type startOrder uint8

const (
	asListed startOrder = iota
	reversed
	anyOrder
)

// mayMisread reports whether a finding may be the reading's fault. What a legal order shows of the program is real.
func (c *checker) mayMisread() bool {
	return c.mayMisreadEnvelopes() || c.reading.starts != anyOrder && c.undecided.startalls > 0 && !c.scenario &&
		slices.ContainsFunc(c.findings.list, func(e *entry) bool { return e.Blame == Library && e.Kind != Datatype })
}

func (c *checker) mayMisreadEnvelopes() bool {
	return !c.reading.merged && c.trace.Lacking(traces.LacksCommunicators) && len(c.findings.list) > 0
}

func (c *checker) nextReading() reading {
	next := c.reading
	if c.mayMisreadEnvelopes() {
		next.merged = true
	} else {
		next.starts++
	}
	return next
}

// inStartOrder visits a start's requests, with their places.
func (c *checker) inStartOrder(r *rank, e *traces.Event) func(func(int, traces.RequestID) bool) {
	if len(e.Requests) > 1 {
		c.undecided.startalls++
	}
	switch c.reading.starts {
	case reversed:
		return slices.Backward(e.Requests)
	case anyOrder:
		c.unpairCompeting(r, e.Requests)
	}
	return slices.All(e.Requests)
}

// stream is the sends or the receives of one envelope, or pattern, at one mailbox.
type stream struct {
	home *member
	envelope
	sends bool
}

func (c *checker) streamOf(r *rank, id traces.CommID, b *traces.Buffer, sends bool) (s stream, valid bool) {
	switch m := c.member(r, id); {
	case m == nil || (!m.isPeer(b.Peer) && (sends || b.Peer != traces.AnySource)):
		return stream{}, false
	case sends:
		return stream{c.peer(m, b.Peer), envelope{m.me, b.Tag}, true}, true
	default:
		return stream{m, envelope{b.Peer, b.Tag}, false}, true
	}
}

// unpairCompeting gives up on pairing the requests of one start that the same message could serve, or the same receive.
func (c *checker) unpairCompeting(r *rank, ids []traces.RequestID) {
	var streams, wildcards []stream
	count := map[stream]int{}
	for _, id := range ids {
		p := r.requests.Get(int32(id)).persistent
		if p == nil || p.lane != nil || p.collective != nil {
			continue
		}
		if s, valid := c.streamOf(r, p.call.comm, &p.buffer, p.call.side == sendSide); valid {
			count[s]++
			if count[s] == 1 && !s.sends && p.buffer.HasWildcard() {
				wildcards = append(wildcards, s)
			}
			streams = append(streams, s)
		}
	}
	for _, s := range streams {
		competes := count[s] > 1
		for _, w := range wildcards {
			if w != s && w.home == s.home && !s.sends && w.meets(s.envelope) {
				competes = true
				c.stopPairing(w.home, w.envelope)
			}
		}
		if competes {
			c.undecided.competing++
			c.stopPairing(s.home, s.envelope)
		}
	}
}

// unpairMergedEnvelopes gives up on pairing where a communicator could change the outcome: where the messages
// of an envelope are not all alike, or a rank has two operations of one envelope under way.
func (c *checker) unpairMergedEnvelopes() {
	if !c.reading.merged {
		return
	}
	type shape struct {
		count    int64
		datatype traces.TypeID
	}
	shapes, underWay := map[stream]shape{}, map[stream]int{}
	requests := make([]idmap.Map[stream], len(c.ranks))
	post := func(r *rank, e *traces.Event, b *traces.Buffer, sends bool) {
		s, valid := c.streamOf(r, e.Comm, b, sends)
		if !valid {
			return
		}
		own := shape{b.Count, b.Type}
		if first, seen := shapes[s]; underWay[s] > 0 || (seen && first != own) {
			c.stopPairing(s.home, s.envelope)
		}
		shapes[s] = own
		if e.Call.Nonblocking() {
			underWay[s]++
			requests[r.id].Set(int32(e.Request), s)
		}
	}
	for r, e := range c.eachEvent {
		if e.Call.Sends() {
			post(r, e, &e.Send, true)
		}
		if e.Call.Receives() {
			post(r, e, &e.Recv, false)
		}
		for i := 0; i < len(e.Requests) && (e.Call == traces.Wait || e.Call == traces.Waitall); i++ {
			underWay[requests[r.id].Get(int32(e.Requests[i]))]--
			requests[r.id].Set(int32(e.Requests[i]), stream{})
		}
	}
}
