package ptl

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/matchbits"
)

// headerSize is what match bits, header data, offset and length take on the wire.
const headerSize = 32

// An Operation is a put or a get. It belongs to the interface until its Ack or
// Reply event, and so does its memory.
type Operation struct {
	Target, Portal int
	MatchBits      uint64
	HeaderData     uint64
	Local          Region
	LocalOffset    int64
	RemoteOffset   int64
	Length         int64
	Hollow         bool // it is matched and timed, but copies nothing
	Label          hwmodel.Label
	User           any

	initiator *NI
	frame     hwmodel.Frame
	isGet     bool
	answering bool   // it is on its way back
	answer    Event  // what the target found
	served    Region // by a get
}

// Put is PtlPut with an acknowledgement.
func (ni *NI) Put(op *Operation) { ni.start(op, false, op.Length) }

// Get is PtlGet.
func (ni *NI) Get(op *Operation) { ni.start(op, true, 0) }

func (ni *NI) start(op *Operation, isGet bool, payload int64) {
	ni.host.Spend(ni.host.Fabric.PostCost)
	op.initiator, op.isGet, op.answering = ni, isGet, false
	op.answer = Event{
		Initiator: ni.host.ID, MatchBits: op.MatchBits, HeaderData: op.HeaderData,
		Offset: op.RemoteOffset, Requested: op.Length, Hollow: op.Hollow, Label: op.Label,
	}
	op.frame = hwmodel.Frame{Cargo: (*transit)(op), Bytes: headerSize + payload, Header: headerSize, Label: op.Label}
	ni.link(op.Target).Send(&op.frame, ni.host.Now)
}

func (ni *NI) link(to int) *hwmodel.Link {
	if ni.links[to] == nil {
		link := hwmodel.NewLink(ni.host, ni.host.Fabric.Host(to), 0)
		ni.links[to] = &link
	}
	return ni.links[to]
}

// Disconnect fails everything that the interface is sending to a host, now and later.
func (ni *NI) Disconnect(host int) { ni.link(host).Break() }

// transit is an operation on the wire.
type transit Operation

func (t *transit) target() *NI { return &t.initiator.network.interfaces[t.Target] }

func (t *transit) key() matchbits.Key {
	return matchbits.Key{Bits: t.MatchBits, ID: uint32(t.initiator.host.ID)}
}

func (t *transit) Ready() bool { return true }

func (t *transit) Arrive() {
	if t.answering {
		t.conclude()
		return
	}
	target := t.target()
	t.answer.Failure = t.match(target, target.portal(t.Portal))
	t.answering, t.frame.Bytes = true, headerSize
	if t.isGet {
		t.frame.Bytes += t.answer.Length
	}
	target.link(t.initiator.host.ID).Send(&t.frame, target.host.Fabric.Clock.Now())
}

// Lost fails the operation at its initiator. A put that the adapter broke off
// has begun to land, so its entry hears of it too.
func (t *transit) Lost(cause hwmodel.Loss) {
	t.answer.Failure = Undeliverable
	if target := t.target(); cause == hwmodel.AdapterError && !t.answering && !t.isGet {
		if e := t.firstPriority(target.portal(t.Portal)); e != nil && t.isAllowedBy(e) {
			t.use(target, e)
			t.answer.Kind, t.answer.User = Put, e.User
			target.push(t.answer)
		}
	}
	t.conclude()
}

func (t *transit) firstPriority(p *portal) *Entry {
	h := p.priority.First(t.key())
	if h == matchbits.None || p.disabled[t.initiator.host.ID] {
		return nil
	}
	return *p.priority.Value(h)
}

func (t *transit) isAllowedBy(e *Entry) bool {
	return t.isGet && e.Options&AcceptGet != 0 || !t.isGet && e.Options&AcceptPut != 0
}

func (t *transit) use(target *NI, e *Entry) {
	if e.Options&UseOnce != 0 {
		target.Unlink(e)
	}
}

// match finds the operation's entry, and lands a put in it. One that is refused leaves the entry as it was.
func (t *transit) match(target *NI, p *portal) Failure {
	if p.disabled[t.initiator.host.ID] {
		return PortalDisabled
	}
	e := t.firstPriority(p)
	for i := 0; e == nil && i < len(p.overflow); i++ {
		if p.overflow[i].pattern().Matches(t.key()) {
			e, t.answer.List = p.overflow[i], Overflow
		}
	}
	switch {
	case e == nil && t.isGet:
		return Dropped
	case e == nil:
		t.disable(target, p)
		return PortalDisabled
	case !t.isAllowedBy(e):
		return Violation
	}
	t.use(target, e)
	offset := min(t.RemoteOffset, e.Length)
	if e.Options&ManageLocal != 0 {
		offset = e.used
	}
	t.answer.User, t.answer.Start, t.answer.Length = e.User, e.Addr.Plus(offset), min(t.Length, e.Length-offset)
	claimed := PutOverflow
	if t.isGet {
		t.answer.Kind, t.served, claimed = Get, e.Region, GetOverflow
	} else {
		t.copy(target, e.Region, offset, t.initiator, t.Local, t.LocalOffset)
		t.answer.Kind = Put
		target.push(t.answer)
	}
	t.account(target, p, e, claimed)
	return OK
}

// disable turns the initiator away until Enable. Its later puts must fail too,
// or they would overtake this one.
func (t *transit) disable(target *NI, p *portal) {
	if p.disabled == nil {
		p.disabled = map[int]bool{}
	}
	p.disabled[t.initiator.host.ID] = true
	target.push(Event{Kind: Disabled, Initiator: t.initiator.host.ID, Label: t.Label})
}

// account leaves an unexpected header for what met the overflow list, and moves a local offset on.
func (t *transit) account(target *NI, p *portal, e *Entry, claimed EventKind) {
	if t.answer.List == Overflow {
		kept := header{t.answer, e}
		kept.event.Kind = claimed
		p.unexpected.Append(t.key(), kept)
		e.headers++
	}
	if e.Options&ManageLocal == 0 {
		return
	}
	e.used += t.answer.Length
	if e.Length-e.used < e.MinFree && target.Unlink(e) {
		target.push(Event{Kind: AutoUnlink, User: e.User, Initiator: target.host.ID, Label: hwmodel.NoLabel})
	}
}

// conclude reports the end of the operation. The target of a get hears of it
// only now, when its memory has been read.
func (t *transit) conclude() {
	e := t.answer
	if e.Kind == Get {
		if e.Failure == OK {
			t.copy(t.initiator, t.Local, t.LocalOffset, t.target(), t.served, int64(e.Start-t.served.Addr))
		}
		t.target().push(e)
	}
	e.Kind, e.User, e.Initiator = Ack, t.User, t.Target
	if t.isGet {
		e.Kind = Reply
	}
	t.initiator.push(e)
}

func (t *transit) copy(to *NI, into Region, at int64, from *NI, source Region, offset int64) {
	for done := int64(0); done < t.answer.Length && !t.Hollow; done += hwmodel.PageSize {
		chunk := to.network.scratch[:min(hwmodel.PageSize, t.answer.Length-done)]
		if source.Layout != nil {
			source.Layout.Gather(&from.host.Memory, offset+done, chunk)
		} else {
			from.host.Memory.Read(source.Addr.Plus(offset+done), chunk)
		}
		if into.Layout != nil {
			into.Layout.Scatter(&to.host.Memory, at+done, chunk)
		} else {
			to.host.Memory.Write(into.Addr.Plus(at+done), chunk)
		}
	}
}
