package portals

import (
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/ptl"
	"github.com/rndv-project/rndv/ref/transport"
)

// flowControl bounds what a rank has unanswered, and recovers when a receiver
// runs out of overflow space:
//
//  1. The receiver's adapter turns away one put, and all that follow it.
//  2. The sender stops, waits until each of its puts is answered, and says RESUME.
//  3. The receiver makes room, enables the portal, and says RESUMED.
//  4. The sender puts again what was turned away, then what it held meanwhile.
type flowControl struct {
	slots   int
	waiting []slotted
	peers   map[transport.WorldRank]*peer
}

// A slotted operation needs a send slot. It may turn out not to take it.
type slotted interface{ launch() (tookSlot bool) }

type peer struct {
	unanswered       int
	stopped, lost    bool
	turnedAway, held []slotted
}

func (f *flowControl) peer(rank transport.WorldRank) *peer {
	if f.peers == nil {
		f.peers = map[transport.WorldRank]*peer{}
	}
	if f.peers[rank] == nil {
		f.peers[rank] = new(peer)
	}
	return f.peers[rank]
}

func (ep *endpoint) submit(op slotted) {
	f := &ep.flow
	if f.slots == 0 || len(f.waiting) > 0 {
		ep.Took("flow: no send slot → waiting")
		f.waiting = append(f.waiting, op)
	} else if op.launch() {
		f.slots--
	}
}

func (ep *endpoint) returnSlot() {
	ep.flow.slots++
	ep.launchWaiting()
}

func (ep *endpoint) launchWaiting() {
	for f := &ep.flow; f.slots > 0 && len(f.waiting) > 0; f.waiting = f.waiting[1:] {
		if f.waiting[0].launch() {
			f.slots--
		}
	}
}

func (ep *endpoint) onTurnedAway(s *send) {
	ep.Took("flow: ACK says that the portal is disabled → stopped")
	p := ep.flow.peer(s.request.Peer)
	p.stopped, p.turnedAway = true, append(p.turnedAway, s)
}

// onAnswered follows every put's acknowledgement.
func (ep *endpoint) onAnswered(rank transport.WorldRank) {
	p := ep.flow.peer(rank)
	p.unanswered--
	switch {
	case p.stopped && p.lost:
		ep.restart(rank)
	case p.stopped && p.unanswered == 0:
		ep.Took("flow: stopped, and every put is answered → asking to resume")
		ep.notify("RESUME", int(rank), resume, 0, 0, hwmodel.NoLabel)
	}
	ep.returnSlot()
}

// onResume makes room if there is none. The receives that would free some may
// come only after the very message that was turned away.
func (ep *endpoint) onResume(sender int) {
	if ep.overflow.linked == 0 {
		ep.Took("overflow: asked to resume with every block full → one more block")
		ep.addBlock()
	}
	ep.ni.Enable(messagePortal, sender)
	ep.notify("RESUMED", sender, resumed, 0, 0, hwmodel.NoLabel)
}

// restart puts a stopped peer's sends at the head of the line, oldest first.
func (ep *endpoint) restart(rank transport.WorldRank) {
	f := &ep.flow
	p := f.peer(rank)
	f.waiting = slices.Concat(p.turnedAway, p.held, f.waiting)
	p.stopped, p.turnedAway, p.held = false, nil, nil
	ep.launchWaiting()
}

// overflowSpace is where unexpected messages land.
type overflowSpace struct {
	blocks, linked int
	latest         *block // in which a message has landed since the last trim
}

// A block takes short messages and first parts, one after another, until the
// next might not fit. It is linked again once they have all been claimed.
type block struct {
	ep    *endpoint
	entry ptl.Entry
}

// headersOnly is the user pointer of the entry that keeps no data.
type headersOnly struct{}

func (headersOnly) onEvent(*ptl.Event) {}

// wholeLong returns the protocol bits of long messages that are put whole.
// Overflow space keeps only their headers.
func (ep *endpoint) wholeLong() uint64 {
	if ep.config.LongProtocol == transport.LongEager {
		return readyBit | longBit
	}
	return readyBit
}

func (ep *endpoint) openOverflow() {
	for _, bit := range [...]uint64{longBit, readyBit} {
		if ep.wholeLong()&bit != 0 {
			ep.ni.Append(messagePortal, ptl.Overflow, &ptl.Entry{
				Match: ptl.Match{Bits: bit, Ignore: ^bit, Source: ptl.AnySource}, Options: ptl.AcceptPut, User: headersOnly{},
			})
		}
	}
	for range ep.config.OverflowBlocks {
		ep.addBlock()
	}
}

func (ep *endpoint) addBlock() {
	size := ep.config.OverflowBlockSize
	b := &block{ep: ep}
	b.entry = ptl.Entry{
		Match: ptl.Match{Ignore: ^ep.wholeLong(), Source: ptl.AnySource}, Region: ptl.Region{Addr: ep.Memory.Reserve(size), Length: size},
		Options: ptl.AcceptPut | ptl.ManageLocal, MinFree: max(ep.config.ShortLimit, ep.config.firstPart()), User: b,
	}
	ep.overflow.blocks++
	b.link()
}

func (b *block) link() {
	b.ep.overflow.linked++
	b.ep.ni.Append(messagePortal, ptl.Overflow, &b.entry)
}

func (b *block) onEvent(e *ptl.Event) {
	ep := b.ep
	switch e.Kind {
	case ptl.Put:
		ep.overflow.latest = b
	case ptl.AutoUnlink:
		ep.Took("overflow: AUTO_UNLINK, a block is full → unlinked")
		ep.overflow.linked--
	case ptl.AutoFree:
		ep.Took("overflow: AUTO_FREE, its messages are all claimed → linked again")
		ep.Memory.Discard(b.entry.Addr, b.entry.Length)
		b.link()
	}
}

// trim is no part of the protocol: it lets the model forget bytes that have been claimed.
func (o *overflowSpace) trim(memory *hwmodel.Memory) {
	if b := o.latest; b != nil && b.entry.Holds() == 0 {
		memory.Discard(b.entry.Addr, b.entry.Length)
		o.latest = nil
	}
}
