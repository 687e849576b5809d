package check

import (
	"github.com/rndv-project/rndv/traces"
)

// Where threads of a rank share an envelope, their calls have no order (3.5), and any of its messages may have
// gone to any of its receives. They are paired as they come, which is one legal matching and keeps the count.
// What they carry is judged only all together. If that or an impasse rests on the pairing, it is undecided.

// pool is the messages of such an envelope.
type pool struct {
	surplus    map[cargo]int64 // of sends over receives
	send, recv call            // the first of each
	varies     bool            // in count or datatype, on either side
	pairs      int64
}

type cargo struct {
	content
	datatype traces.TypeID
}

// contest notes that several threads use a stream.
func (c *checker) contest(s stream) {
	switch m := s.home; {
	case !s.isOfMessages():
	case s.hasWildcard():
		c.undecided.contested++
		c.stopPairing(m, s.envelope)
	case m.pools[s.envelope] == nil:
		if m.pools == nil {
			m.pools = map[envelope]*pool{}
		}
		m.pools[s.envelope] = &pool{surplus: map[cargo]int64{}}
		c.pools = append(c.pools, m.pools[s.envelope])
	}
}

func (o *op) isPooled() bool {
	return o.home != nil && o.home.pools != nil && o.side != collectiveSide && o.home.pools[o.envelope] != nil
}

// addToPool takes the place of judgePair.
func (c *checker) addToPool(send, recv *op) {
	p := recv.home.pools[recv.envelope]
	if !recv.started {
		return
	}
	if p.pairs == 0 {
		p.send, p.recv = send.call, recv.call
	}
	p.pairs++
	p.varies = p.varies || send.count != p.send.count || send.datatype != p.send.datatype ||
		recv.count != p.recv.count || recv.datatype != p.recv.datatype
	if send.mode == traces.Ready {
		c.undecided.readySends++
	}
	got := content{recv.bytes, recv.result.payload}
	if recv.result.hasStatus {
		got.bytes = recv.result.bytes
	}
	for i, carried := range [...]cargo{{content{send.bytes, send.payload}, send.datatype}, {got, recv.datatype}} {
		p.surplus[carried] += int64(1 - 2*i)
		if p.surplus[carried] == 0 {
			delete(p.surplus, carried)
		}
	}
}

func (c *checker) judgePools() {
	for _, p := range c.pools {
		sent, room := c.size(p.send.count, p.send.datatype), c.size(p.recv.count, p.recv.datatype)
		switch {
		case len(p.surplus) == 0:
		case p.varies:
			c.undecided.contested++
		case sent > 0 && room > 0 && !c.judgeSignature(ruleTypeMismatch, p.send, p.recv):
		case sent > room:
			c.flagf(ruleTruncation, []call{p.send, p.recv}, "rank %d sends %d bytes, and rank %d has room for %d",
				p.send.rank, sent, p.recv.rank, room)
		case c.trace.Kind != traces.Scenario && !p.differsOnlyInTypes():
			c.undecided.contested++
		}
	}
}

func (p *pool) differsOnlyInTypes() bool {
	surplus := map[content]int64{}
	for carried, n := range p.surplus {
		surplus[carried.content] += n
	}
	for _, n := range surplus {
		if n != 0 {
			return false
		}
	}
	return true
}
