package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/typegen"
)

// transfer is one message with its buffers.
type transfer struct {
	*cases.Message
	comm       string
	from, to   int
	send, recv Side
	size       int64
	packed     []byte
	options    []Delivery
	sendSlot   int
	probeSlot  int
}

// highestTag is the least MPI_TAG_UB that the standard allows.
const highestTag = 32767

// outgoing prepares a message's send.
func (c *compiler) outgoing(e *cases.Episode, m *cases.Message, from, to int) *transfer {
	t := &transfer{Message: m, comm: e.Comm, from: from, to: to, probeSlot: None}
	sendType, recvType := c.typesOf(m)
	count, item := min(m.Bytes, 2), c.Types[sendType].Size()
	if item > 0 && m.Bytes > 0 {
		unit := item
		if m.SendType == nil { // then the message is whole items of the side that has a type
			unit = max(item, c.Types[recvType].Size())
		}
		count = max(1, (m.Bytes+unit/2)/unit) * (unit / item)
	}
	t.send, t.size = c.buffer(from, sendType, count, true, false), count*item
	t.send.Peer, t.send.Tag = c.rankIn(e.Comm, to), c.episode*cases.TagsPerEpisode+m.Tag
	if e.HighTags {
		t.send.Tag = highestTag - t.send.Tag
	}
	t.recv.Type, t.packed = recvType, c.memory(from, t.send).read(0, count)
	return t
}

// incoming prepares a receive with room for size bytes, and the message's slack.
func (c *compiler) incoming(t *transfer, size int64) {
	count, item := int64(1), c.Types[t.recv.Type].Size()
	if item > 0 {
		count = max(0, (size+item-1)/item+t.Slack)
	} else if size > 0 {
		c.refuse("an empty type receives data")
	}
	// A truncating receive is followed by guard bytes for all of the message, so that an overrun harms nothing else.
	t.recv = c.buffer(t.to, t.recv.Type, max(count, (size+item-1)/max(item, 1)), false, true)
	t.recv.Count = min(count, t.recv.Count)
	c.requireMatch(t.send, t.recv)
	t.recv.Peer, t.recv.Tag = c.rankIn(t.comm, t.from), t.send.Tag
	if t.AnySource {
		t.recv.Peer = Any
	}
	if t.AnyTag {
		t.recv.Tag = Any
	}
}

func (c *compiler) single(e *cases.Episode) *transfer {
	from, to := e.Ends(&e.Messages[0], len(c.Ranks))
	t := c.outgoing(e, &e.Messages[0], from, to)
	c.incoming(t, t.size)
	t.options = []Delivery{c.delivery(t, t)}
	return t
}

// delivery works out what the receive of one transfer reports, if it gets the message of another.
func (c *compiler) delivery(receive, message *transfer) Delivery {
	typ, m := c.Types[receive.recv.Type], c.memory(receive.to, receive.recv)
	m.write(0, receive.recv.Count, message.packed)
	d := Delivery{
		Source: c.rankIn(message.comm, message.from), Tag: message.send.Tag,
		Truncated: message.size > receive.recv.Count*typ.Size(), Image: m.bytes, Count: Undefined,
	}
	if count, whole := typ.Items(message.size); whole {
		d.Count = count
	}
	// Libraries count a pair type as one element or as two, and the standard can be read both ways.
	d.Elements, _ = typ.Elements(message.size)
	if !receive.Elements || typ.Size() == 0 || slices.ContainsFunc(typ.Spec.Steps(), isPair) {
		d.Elements = Open
	}
	return d
}

func isPair(s *typegen.Spec) bool { return s.Name == "2int" || strings.HasSuffix(s.Name, "_int") }

func (c *compiler) exchange(e *cases.Episode) {
	transfers, posting := c.match(e), e.Posting()
	receiveAll := func() {
		for _, i := range posting {
			c.receive(transfers[i], e.Kind == cases.Race)
		}
	}
	if e.Arrival == "expected" {
		receiveAll()
		c.barrier()
	}
	for _, t := range transfers {
		c.send(t)
	}
	if e.Arrival == "unexpected" {
		if first := transfers[posting[0]]; strings.HasSuffix(first.Receive, "mprobe") {
			c.probe(first, e.Kind == cases.Race)
		}
		for _, t := range transfers {
			if t.Mode == "ssend" && t.Send != "request-free" {
				c.onRequests(t.from, Watch, t.sendSlot)
			}
		}
		c.barrier()
	}
	if e.Arrival != "expected" {
		receiveAll()
	}
	c.complete(e, true)
	if e.Fenced() && c.episode < len(c.source.Episodes)-1 {
		c.barrier()
	}
}

// match gives each receive of an exchange the messages that it may get.
func (c *compiler) match(e *cases.Episode) (transfers []*transfer) {
	var longest int64
	for i := range e.Messages {
		from, to := e.Ends(&e.Messages[i], len(c.Ranks))
		transfers = append(transfers, c.outgoing(e, &e.Messages[i], from, to))
		longest = max(longest, transfers[i].size)
	}
	if n := int64(len(transfers)); e.Kind == cases.Race && n*n*longest > maxMemory/16 {
		c.refuse("its buffers are too large")
	}
	for i, t := range transfers {
		if e.Kind != cases.Race {
			c.incoming(t, t.size)
			t.options = []Delivery{c.delivery(t, t)}
		} else {
			c.incoming(t, longest)
			sent := map[int]int{}
			// Each earlier receive takes one message, so this one gets one of a sender's first i+1.
			for _, message := range transfers {
				if nth := sent[message.from]; nth <= i {
					t.options = append(t.options, c.delivery(t, message))
					t.options[len(t.options)-1].Nth = nth
				}
				sent[message.from]++
			}
		}
	}
	for _, t := range transfers {
		for i := range t.options {
			d := &t.options[i]
			for _, other := range transfers {
				if c.rankIn(e.Comm, other.from) == d.Source && len(other.packed) >= 4 {
					d.Others = append(d.Others, other.packed[:4])
				}
			}
		}
	}
	return transfers
}

func (c *compiler) send(t *transfer) {
	name := cmp.Or(t.Mode, "send")
	switch t.Send {
	case "isend", "request-free":
		name = "i" + name
	case "send-init":
		name += "_init"
	}
	if t.Mode == "bsend" {
		const overhead = 1024 // above any library's MPI_BSEND_OVERHEAD
		c.Ranks[t.from].Attached += 2 * (t.size + overhead)
	}
	t.send.TooLong = t.options[0].Truncated
	t.sendSlot = c.call(t.from, Op{Name: name, Comm: t.comm, Send: t.send, Recv: noSide})
	if t.Send == "send-init" {
		c.onRequests(t.from, "start", t.sendSlot)
	}
	if t.Send == "request-free" {
		c.onRequests(t.from, "request_free", t.sendSlot)
	} else if t.Send != "" {
		c.open[t.from] = append(c.open[t.from], t.sendSlot)
	}
}

func (c *compiler) expect(rank, slot int, recv Side, options []Delivery) *Slot {
	s := &c.Ranks[rank].Slots[slot]
	s.Buffer, s.Type, s.Options = recv.Buffer, recv.Type, options
	return s
}

// probe looks for a transfer's message. What a racing probe found is judged by its receive.
func (c *compiler) probe(t *transfer, racing bool) {
	envelope := Side{Buffer: None, Type: t.recv.Type, Peer: t.recv.Peer, Tag: t.recv.Tag}
	t.probeSlot = c.call(t.to, Op{Name: t.Receive, Comm: t.comm, Send: noSide, Recv: envelope})
	if d := t.options[0]; !racing {
		d.Truncated, d.Image = false, nil
		c.expect(t.to, t.probeSlot, envelope, []Delivery{d})
	}
}

func (c *compiler) receive(t *transfer, racing bool) int {
	if strings.HasSuffix(t.Receive, "probe") && t.probeSlot == None {
		c.probe(t, racing)
	}
	name := cmp.Or(map[string]string{"irecv": "irecv", "recv-init": "recv_init",
		"mprobe": "mrecv", "improbe": "imrecv"}[t.Receive], "recv")
	op := Op{Name: name, Comm: t.comm, Send: noSide, Recv: t.recv, Probe: t.probeSlot}
	slot := c.call(t.to, op)
	c.expect(t.to, slot, t.recv, t.options).Racing = racing
	if op.Call().Persistent() {
		c.onRequests(t.to, "start", slot)
	}
	if op.Call().Persistent() || op.Call().Nonblocking() {
		c.open[t.to] = append(c.open[t.to], slot)
	}
	return slot
}

// restart sends other bytes the second time, which a library that kept the first would get wrong.
func (c *compiler) restart(e *cases.Episode) {
	t := c.single(e)
	message := *t.Message
	message.Send, message.Receive, t.Message = "send-init", "recv-init", &message
	c.send(t)
	slot := c.receive(t, false)
	c.complete(e, false)

	c.seeds++
	again := c.Ranks[t.from].Buffers[t.send.Buffer]
	again.Seed = c.seeds
	c.call(t.from, Op{Name: Refill, Send: Side{Buffer: t.send.Buffer, Type: None, Count: again.Size, Tag: again.Seed},
		Recv: noSide})
	if m := c.memory(t.from, t.send); m.Type != nil {
		m.bytes = again.Fill()
		t.packed = m.read(0, t.send.Count)
	}
	c.expect(t.to, slot, t.recv, []Delivery{c.delivery(t, t)})
	c.open[t.from] = []int{t.sendSlot}
	c.open[t.to] = append(c.open[t.to], slot)
	for rank, slots := range c.open {
		if len(slots) > 0 {
			c.onRequests(rank, "startall", slots...)
		}
	}
	c.complete(e, true)
}

func (c *compiler) ring(e *cases.Episode) {
	members := cases.Members(e.Comm, len(c.Ranks))
	var transfers []*transfer
	for i, from := range members {
		transfers = append(transfers, c.outgoing(e, &e.Messages[0], from, members[(i+1)%len(members)]))
	}
	for i, in := range transfers {
		out := transfers[(i+1)%len(members)]
		if e.Call == "sendrecv" {
			c.incoming(in, in.size)
		} else {
			c.requireDisjoint(out.send.Type, out.send.Count)
			in.recv, c.Ranks[in.to].Buffers[out.send.Buffer].Reported = out.send, true
			in.recv.Peer = c.rankIn(e.Comm, in.from)
		}
		slot := c.call(in.to, Op{Name: e.Call, Comm: e.Comm, Send: out.send, Recv: in.recv})
		c.expect(in.to, slot, in.recv, []Delivery{c.delivery(in, in)})
	}
}

// cancel repeats an operation if its cancel succeeded, so exactly one message arrives either way.
func (c *compiler) cancel(e *cases.Episode) {
	t := c.single(e)
	message := *t.Message
	t.Message = &message
	rank, slot, again := t.to, 0, Op{Name: "recv", Comm: t.comm, Send: noSide, Recv: t.recv}
	if e.Call == "send" {
		message.Send = "isend"
		c.receive(t, false)
		c.send(t)
		rank, slot, again = t.from, t.sendSlot, Op{Name: "send", Comm: t.comm, Send: t.send, Recv: noSide}
	} else {
		message.Receive = "irecv"
		slot = c.receive(t, false)
	}
	if e.Call == "receive" {
		c.send(t)
	}
	c.onRequests(rank, "cancel", slot)
	c.complete(e, true)
	r := &c.Ranks[rank]
	if e.Call == "unmatched" {
		c.expect(rank, slot, t.recv, []Delivery{{Image: c.memory(rank, t.recv).bytes}}).Cancel = MustCancel
		return
	}
	retry := c.call(rank, again)
	r.Ops[len(r.Ops)-1].Retries, r.Slots[slot].Cancel = slot, MayCancel
	if e.Call == "receive" {
		c.expect(rank, retry, t.recv, t.options)
	}
	c.barrier()
	c.call(t.to, Op{Name: Leftover, Comm: t.comm, Send: noSide,
		Recv: Side{Buffer: None, Type: None, Peer: t.recv.Peer, Tag: t.recv.Tag}})
}

func (c *compiler) null(e *cases.Episode) {
	_, rank := e.Ends(&e.Messages[0], len(c.Ranks))
	t := c.outgoing(e, &e.Messages[0], rank, rank)
	c.incoming(t, t.size)
	t.send.Peer, t.recv.Peer = ProcNull, ProcNull
	t.options = []Delivery{{Source: ProcNull, Tag: Any, Elements: Open, Image: c.memory(rank, t.recv).bytes}}
	c.send(t)
	c.receive(t, false)
	c.complete(e, true)
}

// pack never looks at the packed bytes, which the standard leaves opaque.
func (c *compiler) pack(e *cases.Episode) {
	m := e.Messages[0]
	send, recv, _, _ := c.equalSides(&m)
	source, target := c.buffer(0, send.Type, send.Count, true, false), c.buffer(0, recv.Type, recv.Count, false, true)
	c.requireMatch(source, target)
	image := c.memory(0, target)
	image.write(0, target.Count, c.memory(0, source).read(0, source.Count))
	c.expectBytes(0, c.call(0, Op{Name: Repack, Send: source, Recv: target}), target, image.bytes)
}

func (c *compiler) expectBytes(rank, slot int, recv Side, image []byte) *Slot {
	s := c.expect(rank, slot, recv, []Delivery{{Image: image}})
	s.Type = None
	return s
}

// equalSides returns counts that give both of a message's types the same size,
// and the least counts that do, by which those may grow.
func (c *compiler) equalSides(m *cases.Message) (send, recv Side, sendStep, recvStep int64) {
	send.Type, recv.Type = c.typesOf(m)
	a, b := c.Types[send.Type].Size(), c.Types[recv.Type].Size()
	if a == 0 || b == 0 {
		sendStep, recvStep = 1-min(a, 1), 1-min(b, 1)
		send.Count, recv.Count = 2*sendStep, 2*recvStep
		return send, recv, sendStep, recvStep
	}
	divisor := a
	for rest := b; rest > 0; {
		divisor, rest = rest, divisor%rest
	}
	sendStep, recvStep = b/divisor, a/divisor
	units := max(min(m.Bytes, 1), m.Bytes/(a*sendStep))
	send.Count, recv.Count = units*sendStep, units*recvStep
	return send, recv, sendStep, recvStep
}
