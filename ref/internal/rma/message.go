package rma

import (
	"encoding/binary"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/traces"
)

type kind uint8

const (
	kindPut kind = iota
	kindGet
	kindAccumulate
	kindGetAccumulate
	kindCompareAndSwap
	kindReply // a chunk of what was fetched
	kindAck   // the last chunk of a put or an accumulate has been applied
	kindLockShared
	kindLockExclusive
	kindGrant
	kindUnlock
	kindPost
	kindComplete
	kindAttach
	kindDetach
)

func (k kind) String() string {
	return [...]string{
		"PUT", "GET", "ACCUMULATE", "GET_ACCUMULATE", "COMPARE_AND_SWAP", "REPLY", "ACK",
		"LOCK_SHARED", "LOCK_EXCLUSIVE", "GRANT", "UNLOCK", "POST", "COMPLETE", "ATTACH", "DETACH",
	}[k]
}

// A header leads an active message. The fields that its kind does not use are zero.
type header struct {
	Kind   kind            `json:"-"`
	Op     traces.Op       `json:"-"`
	Window uint32          `json:"window"`
	From   traces.CommRank `json:"-"`
	Access uint32          `json:"access,omitempty"` // the origin's serial number for it
	// The target buffer is Count items of Type at Addr. The message is about Length of its packed bytes, from Offset.
	Type   traces.TypeID `json:"type,omitempty"`
	Count  int64         `json:"count,omitempty"`
	Addr   hwmodel.Addr  `json:"address,omitempty"`
	Offset int64         `json:"offset,omitempty"`
	Length int64         `json:"length,omitempty"`
	Key    verbs.RKey    `json:"rkey,omitempty"` // of an attachment, which is Length bytes at Addr
	Last   bool          `json:"last,omitempty"`
}

// A message is one that has arrived, or is to be sent.
type message struct {
	header
	label  hwmodel.Label
	hollow bool
	bytes  int64
	data   []byte       // to send
	addr   hwmodel.Addr // of what has arrived
}

func (p *peer) send(m *message) {
	w, ep := p.window, p.window.ep
	m.Window, m.From = w.serial, w.me
	encoded, _ := binary.Append(make([]byte, 0, verbs.MaxHeader), binary.LittleEndian, &m.header) // its size is fixed
	ep.Post(ep.connTo(p.world), p.world, &verbs.Request{Header: encoded, Inline: m.data, InlineLength: m.bytes, Hollow: m.hollow, Label: m.label})
	if ep.Watched() {
		ep.Show("send", m.Kind.String(), p.world, m.bytes, m.header, m.label)
	}
}

func (p *peer) notify(k kind, label hwmodel.Label) {
	p.send(&message{header: header{Kind: k}, label: label})
}

func (ep *Endpoint) onMessage(done *verbs.Completion) {
	m := &message{label: done.Label, hollow: done.Hollow, bytes: done.Bytes, addr: done.Remote}
	_, _ = binary.Decode(done.Header, binary.LittleEndian, &m.header) // send encoded it
	if ep.Watched() {
		ep.Show("receive", m.Kind.String(), done.QP.Context.(traces.WorldRank), m.bytes, m.header, m.label)
	}
	w := ep.windows[m.Window]
	if w == nil {
		return // a notice that the barrier of MPI_Win_free overtook
	}
	switch p := w.peer(m.From); m.Kind {
	case kindReply:
		ep.accesses[m.Access].onReply(m)
	case kindAck:
		ep.accesses[m.Access].onAck()
	case kindLockShared, kindLockExclusive:
		w.onLock(locker{m.From, m.Kind, m.label})
	case kindGrant:
		p.onGrant()
	case kindUnlock:
		w.onUnlock(m.From)
	case kindPost:
		p.posts++
	case kindComplete:
		p.completes++
	case kindAttach, kindDetach:
		p.onAttachment(&m.header)
	default:
		p.serve(m)
	}
}
