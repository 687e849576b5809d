package scenariogen

import (
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// A pair is a sender and a receiver, which may be the same rank.
type pair struct {
	comm             traces.CommID
	from, to         traces.CommRank
	sender, receiver traces.WorldRank
}

func (b *builder) pair(c communicator) pair {
	n := len(c.members)
	from := b.random.IntN(n)
	to := from
	if n > 1 && b.chance(0.95) {
		to = (from + 1 + b.random.IntN(n-1)) % n
	}
	return pair{c.id, traces.CommRank(from), traces.CommRank(to), c.members[from], c.members[to]}
}

func (p pair) reversed() pair { return pair{p.comm, p.to, p.from, p.receiver, p.sender} }

func (b *builder) between(p pair, size int64) message {
	return b.newMessage(p.comm, p.from, p.to, b.fresh(), size)
}

// send posts a message in any mode but ready. Only if mayBlock does it wait for the receiver.
func (b *builder) send(rank traces.WorldRank, m message, mayBlock bool) {
	call := pick(b, traces.Isend, traces.Isend, traces.Issend, traces.Ibsend, traces.Bsend)
	if mayBlock && b.chance(0.5) {
		call = pick(b, traces.Send, traces.Send, traces.Ssend)
	}
	e := traces.Event{Call: call, Comm: m.comm, Send: b.sendSide(m)}
	if call == traces.Isend && b.chance(0.1) {
		e.Request = traces.RequestID(b.fresh())
		b.call(rank, e)
		b.on(rank, traces.RequestFree, e.Request)
		return
	}
	b.post(rank, e)
}

// receive posts the receive of a message. Any tag is safe: every earlier
// message of the pair has an earlier receive.
func (b *builder) receive(rank traces.WorldRank, m message, call traces.Call) {
	e := traces.Event{Call: call, Comm: m.comm, Recv: b.receiveSide(rank, m, b.room(m))}
	if b.chance(0.2) {
		e.Recv.Tag = traces.AnyTag
	} else if b.chance(0.2) {
		e.Recv.Peer = traces.AnySource // no one else sends this tag
	}
	b.post(rank, e)
}

func (b *builder) message(c communicator) {
	p := b.pair(c)
	if b.chance(0.05) {
		b.post(p.sender, traces.Event{Call: pick(b, traces.Send, traces.Isend), Comm: c.id, Send: traces.Buffer{Peer: traces.ProcNull}})
	}
	b.transfer(p)
}

func (b *builder) transfer(p pair) {
	m := b.between(p, b.size())
	b.send(p.sender, m, p.sender != p.receiver)
	b.receive(p.receiver, m, pick(b, traces.Recv, traces.Irecv))
}

// burst is many messages of one pair: on one tag and in order, or on many and in any order.
func (b *builder) burst(c communicator) {
	p, tag, oneTag := b.pair(c), b.fresh(), b.chance(0.5)
	messages := make([]message, 2+b.random.IntN(pick(b, 4, 4, 24)))
	for i := range messages {
		if !oneTag {
			tag = b.fresh()
		}
		size := b.size()
		if i >= 4 {
			size %= 600
		}
		messages[i] = b.newMessage(c.id, p.from, p.to, tag, size)
		b.send(p.sender, messages[i], false)
	}
	if !oneTag {
		b.random.Shuffle(len(messages), func(i, j int) { messages[i], messages[j] = messages[j], messages[i] })
	}
	for _, m := range messages {
		b.post(p.receiver, traces.Event{Call: pick(b, traces.Recv, traces.Irecv, traces.Irecv), Comm: c.id, Recv: b.receiveSide(p.receiver, m, b.room(m))})
	}
}

// fanIn is a race: every other rank sends, and each receive takes any of them.
// With any tag as well, it has a communicator to itself.
func (b *builder) fanIn(c communicator) {
	anyTag := b.chance(0.3)
	if anyTag {
		c = b.duplicate(c)
		defer b.free(c)
	}
	root, tag := b.random.IntN(len(c.members)), b.fresh()
	var messages []message
	var room int64
	for from, sender := range c.members {
		for i := b.random.IntN(3); i > 0 && from != root; i-- {
			m := b.newMessage(c.id, traces.CommRank(from), traces.CommRank(root), tag, b.size())
			b.send(sender, m, true)
			messages, room = append(messages, m), max(room, m.size())
		}
	}
	for _, m := range messages {
		side := b.receiveSide(c.members[root], m, room)
		if side.Peer = traces.AnySource; anyTag {
			side.Tag = traces.AnyTag
		}
		if b.chance(0.25) {
			b.matchedReceive(c.members[root], c.id, side)
		} else {
			b.post(c.members[root], traces.Event{Call: pick(b, traces.Recv, traces.Irecv), Comm: c.id, Recv: side})
		}
	}
}

func (b *builder) matchedReceive(rank traces.WorldRank, comm traces.CommID, side traces.Buffer) {
	id := traces.MessageID(b.fresh())
	b.call(rank, traces.Event{Call: pick(b, traces.Mprobe, traces.Improbe), Comm: comm, Message: id, Recv: traces.Buffer{Peer: side.Peer, Tag: side.Tag}})
	if b.chance(0.3) {
		b.call(rank, traces.Event{Call: traces.Compute, Duration: 50_000})
	}
	side.Peer, side.Tag = 0, 0
	b.post(rank, traces.Event{Call: pick(b, traces.Mrecv, traces.Imrecv), Comm: comm, Message: id, Recv: side})
}

func (b *builder) probed(c communicator) {
	p := b.pair(c)
	m := b.between(p, b.size())
	b.send(p.sender, m, p.sender != p.receiver)
	side := b.receiveSide(p.receiver, m, b.room(m))
	if b.chance(0.5) {
		b.matchedReceive(p.receiver, c.id, side)
		return
	}
	b.call(p.receiver, traces.Event{
		Call: pick(b, traces.Probe, traces.Iprobe), Comm: c.id, Recv: traces.Buffer{Peer: pick(b, m.from, traces.AnySource), Tag: m.tag},
	})
	b.call(p.receiver, traces.Event{Call: traces.Recv, Comm: c.id, Recv: side})
}

func (b *builder) ring(c communicator) {
	n, tag, size := len(c.members), b.fresh(), b.size()
	call := pick(b, traces.Sendrecv, traces.Sendrecv, traces.Isendrecv, traces.SendrecvReplace)
	messages := make([]message, n)
	for i := range messages {
		messages[i] = b.newMessage(c.id, traces.CommRank(i), traces.CommRank((i+1)%n), tag, size)
	}
	for i, rank := range c.members {
		e := traces.Event{Call: call, Comm: c.id, Send: b.sendSide(messages[i]), Recv: b.receiveSide(rank, messages[(i+n-1)%n], size)}
		if call == traces.SendrecvReplace {
			e.Recv.Type, e.Recv.Count = e.Send.Type, e.Send.Count
		}
		b.post(rank, e)
	}
}

func (b *builder) persistent(c communicator) {
	p, size, tag := b.pair(c), b.size(), b.fresh()
	out, in := traces.RequestID(b.fresh()), traces.RequestID(b.fresh())
	sendSide, receiveSide := b.buffer(size), b.buffer(size)
	sendSide.Peer, sendSide.Tag, receiveSide.Peer, receiveSide.Tag = p.to, tag, pick(b, p.from, traces.AnySource), tag
	b.call(p.sender, traces.Event{Call: pick(b, traces.SendInit, traces.SsendInit, traces.BsendInit), Comm: c.id, Request: out, Send: sendSide})
	b.call(p.receiver, traces.Event{Call: traces.RecvInit, Comm: c.id, Request: in, Recv: receiveSide})
	for range 1 + b.random.IntN(3) {
		m := b.newMessage(c.id, p.from, p.to, tag, size)
		b.expect(p.receiver, m, size)
		b.call(p.sender, traces.Event{Call: pick(b, traces.Start, traces.Startall), Requests: []traces.RequestID{out}, Started: []traces.Payload{{Data: m.data}}})
		b.on(p.receiver, traces.Start, in)
		b.on(p.sender, pick(b, traces.Wait, traces.Test), out)
		b.on(p.receiver, pick(b, traces.Wait, traces.Testany), in)
	}
	b.on(p.sender, traces.RequestFree, out)
	b.on(p.receiver, traces.RequestFree, in)
}

// signal is an empty message, which orders what its sender did before it
// against what its receiver does after it.
func (b *builder) signal(p pair) {
	m := b.between(p, 0)
	b.post(p.sender, traces.Event{Call: traces.Isend, Comm: p.comm, Send: b.sendSide(m)})
	b.call(p.receiver, traces.Event{Call: traces.Recv, Comm: p.comm, Recv: b.receiveSide(p.receiver, m, 0)})
}

func (b *builder) readySend(c communicator) {
	p := b.pair(c)
	m := b.between(p, b.size())
	b.post(p.receiver, traces.Event{Call: traces.Irecv, Comm: c.id, Recv: b.receiveSide(p.receiver, m, b.room(m))})
	b.signal(p.reversed())
	b.post(p.sender, traces.Event{Call: pick(b, traces.Rsend, traces.Irsend), Comm: c.id, Send: b.sendSide(m)})
}

// cancel takes back an operation that has no partner, or tries it on a pair that has matched.
func (b *builder) cancel(c communicator) {
	c = b.duplicate(c) // out of reach of later receives of any tag
	defer b.free(c)
	p := b.pair(c)
	rank, request := p.receiver, traces.RequestID(b.fresh())
	switch b.random.IntN(3) {
	case 0:
		side := b.buffer(b.size())
		side.Peer, side.Tag = pick(b, p.from, traces.AnySource), b.fresh()
		b.call(rank, traces.Event{Call: traces.Irecv, Comm: c.id, Request: request, Recv: side})
		b.scenario.Cancelled++
	case 1:
		rank = p.sender
		b.call(rank, traces.Event{Call: pick(b, traces.Isend, traces.Issend), Comm: c.id, Request: request, Send: b.sendSide(b.between(p, b.size()))})
		b.scenario.Cancelled++
	default:
		m, other := b.between(p, b.size()), traces.RequestID(b.fresh())
		b.call(p.sender, traces.Event{Call: traces.Issend, Comm: c.id, Request: other, Send: b.sendSide(m)})
		b.call(p.receiver, traces.Event{Call: traces.Irecv, Comm: c.id, Request: request, Recv: b.receiveSide(p.receiver, m, m.size())})
		if b.chance(0.5) {
			p, rank, request, other = p.reversed(), p.sender, other, request
		}
		b.on(p.sender, traces.Wait, other)
		b.signal(p)
	}
	b.on(rank, traces.Cancel, request)
	b.on(rank, traces.Wait, request)
}

func (b *builder) duplicate(c communicator) communicator {
	dup := communicator{b.writer.AddComm(traces.Comm{Group: c.members}), c.members}
	for _, rank := range c.members {
		b.call(rank, traces.Event{Call: traces.CommDup, Comm: c.id, NewComm: dup.id})
	}
	return dup
}

func (b *builder) free(c communicator) {
	for _, rank := range c.members {
		b.call(rank, traces.Event{Call: traces.CommFree, Comm: c.id})
	}
}

// halves splits a communicator of two or more in two, with the ranks shuffled.
func (b *builder) halves(c communicator) (parts [2]communicator) {
	members := slices.Clone(c.members)
	b.random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	cut := 1 + b.random.IntN(len(members)-1)
	for i, group := range [...][]traces.WorldRank{members[:cut], members[cut:]} {
		parts[i] = communicator{b.writer.AddComm(traces.Comm{Group: group}), group}
		for _, rank := range group {
			b.call(rank, traces.Event{Call: traces.CommSplit, Comm: c.id, NewComm: parts[i].id})
		}
	}
	return parts
}

func (b *builder) split(c communicator) {
	if len(c.members) > 1 {
		parts := b.halves(c)
		b.comms = append(b.comms, parts[:]...)
	}
}

// bridge joins two halves in an inter-communicator, and talks across it.
func (b *builder) bridge(c communicator) {
	if len(c.members) < 2 {
		return
	}
	parts := b.halves(c)
	b.comms = append(b.comms, parts[:]...)
	id := b.writer.AddComm(traces.Comm{Group: parts[0].members, Remote: parts[1].members})
	for _, part := range parts {
		for _, rank := range part.members {
			b.call(rank, traces.Event{Call: traces.IntercommCreate, Comm: part.id, NewComm: id})
		}
	}
	from, to := b.random.IntN(len(parts[0].members)), b.random.IntN(len(parts[1].members))
	p := pair{id, traces.CommRank(from), traces.CommRank(to), parts[0].members[from], parts[1].members[to]}
	b.transfer(p)
	b.transfer(p.reversed())
	b.collectiveAcross(id, parts, from)
	b.free(communicator{id, c.members})
}
