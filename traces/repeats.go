package traces

import (
	"math"
	"slices"
)

// A loop repeats a few shapes, mostly in one order. So a chunk's reader keeps those that come again
// decoded, and its writer compares each event with the shape that followed last time, before it encodes any.

// repeat is the common fields of a shape.
type repeat struct {
	at, rest uint16 // where in the chunk the shape lies, and its uncommon fields
	mask     uint32
	call     Call
	op       Op
	follower uint8
	site     SiteID
	request  RequestID
	comm     CommID
	root     CommRank
	caller   FrameID

	requests, results span
	send, recv        repeatedBuffer
}

type span struct{ from, to uint16 }

// comparedFields are those of which a repeat has all that the shape has.
const comparedFields = hasTimes | hasSite | hasSend | hasRecv | hasRequest | hasRequests | hasResults |
	hasComm | hasRoot | hasOp | hasCaller

type repeatedBuffer struct {
	count int64
	addr  Addr
	peer  CommRank
	tag   int32
	typ   TypeID
	flags byte
}

type repeatedResult struct {
	bytes  int64
	index  int32
	source CommRank
	tag    int32
	flags  byte
	err    ErrorClass
}

// repeats holds those of one chunk.
type repeats struct {
	list     []repeat
	last     uint8
	requests []RequestID
	results  []repeatedResult
	byPlace  *[256]uint8
}

// worthRepeats reports whether a rank has enough events for repeats to pay. Each rank has its own, so
// where many take turns they fall out of the processor's cache, and cost more than decoding does.
func worthRepeats(events int64, ranks int) bool { return events >= 64 && ranks <= 256 }

func (s *repeats) reset() {
	s.list, s.requests, s.results, s.last = s.list[:0], s.requests[:0], s.results[:0], 0
}

// expected returns the repeat that followed the last one before, if there are any.
func (s *repeats) expected() *repeat {
	if len(s.list) == 0 {
		return nil
	}
	return &s.list[s.list[s.last].follower]
}

func (s *repeats) cameAsExpected() { s.last = s.list[s.last].follower }

func (s *repeats) follow(i uint8) { s.list[s.last].follower, s.last = i, i }

func (s *repeats) slot(at int) *uint8 { return &s.byPlace[uint32(at)*0x9e3779b1>>24] }

// find returns the repeat of the shape at a place, if there is one, and takes it as the last.
func (s *repeats) find(at int) *repeat {
	k := s.expected()
	if k == nil {
		return nil
	}
	if int(k.at) == at {
		s.cameAsExpected()
		return k
	}
	if i := *s.slot(at); int(i) < len(s.list) && int(s.list[i].at) == at {
		s.follow(i)
		return &s.list[i]
	}
	return nil
}

// add keeps e's shape, if there is room.
func (s *repeats) add(e *Event, mask uint64, at, rest int) {
	const mostListed = 4096
	if len(s.list) > math.MaxUint8 || max(at, rest) > math.MaxUint16 || e.Send.hasLists() || e.Recv.hasLists() ||
		mask&editsRequests != 0 || max(len(s.requests)+len(e.Requests), len(s.results)+len(e.Results)) > mostListed {
		return
	}
	if s.byPlace == nil {
		s.byPlace = new([256]uint8)
	}
	s.list = append(s.list, repeat{
		at: uint16(at), rest: uint16(rest), mask: uint32(mask), call: e.Call, op: e.Op, site: e.Site, request: e.Request,
		comm: e.Comm, root: e.Root, caller: e.Caller, send: repeatedBufferOf(&e.Send), recv: repeatedBufferOf(&e.Recv),
		requests: span{uint16(len(s.requests)), uint16(len(s.requests) + len(e.Requests))},
		results:  span{uint16(len(s.results)), uint16(len(s.results) + len(e.Results))},
	})
	s.requests = append(s.requests, e.Requests...)
	for i := range e.Results {
		r := &e.Results[i]
		s.results = append(s.results, repeatedResult{r.Bytes, r.Index, r.Source, r.Tag, r.flags(), r.Error})
	}
	*s.slot(at) = uint8(len(s.list) - 1)
	s.follow(uint8(len(s.list) - 1))
}

func repeatedBufferOf(b *Buffer) repeatedBuffer {
	return repeatedBuffer{b.Count, b.Addr, b.Peer, b.Tag, b.Type, b.flags()}
}

// fits reports whether e, whose mask is given, has k's shape.
func (s *repeats) fits(k *repeat, e *Event, mask uint64) bool {
	if mask != uint64(k.mask) || mask&^comparedFields != 0 || e.Call != k.call || e.Site != k.site || e.Request != k.request ||
		e.Comm != k.comm || e.Root != k.root || e.Op != k.op || e.Caller != k.caller ||
		mask&hasSend != 0 && !k.send.fits(&e.Send) || mask&hasRecv != 0 && !k.recv.fits(&e.Recv) {
		return false
	}
	if mask&(hasRequests|hasResults) == 0 {
		return true
	}
	results := s.results[k.results.from:k.results.to]
	if len(results) != len(e.Results) || !slices.Equal(e.Requests, s.requests[k.requests.from:k.requests.to]) {
		return false
	}
	for i := range results {
		if k, r := &results[i], &e.Results[i]; r.Bytes != k.bytes || r.Index != k.index || r.Source != k.source ||
			r.Tag != k.tag || r.Error != k.err || r.flags() != k.flags {
			return false
		}
	}
	return true
}

func (k *repeatedBuffer) fits(b *Buffer) bool {
	return b.Count == k.count && b.Addr == k.addr && b.Peer == k.peer && b.Tag == k.tag && b.Type == k.typ && b.flags() == k.flags
}

// repeat is common for a shape that has been decoded before.
func (d *decoder) repeat(e *Event, k *repeat) {
	e.Call, e.Site, e.Request = k.call, k.site, k.request
	if k.mask&hasTimes != 0 {
		d.times(e)
	}
	if k.mask&hasSend != 0 {
		d.repeatBuffer(&e.Send, &k.send)
	}
	if k.mask&hasRecv != 0 {
		d.repeatBuffer(&e.Recv, &k.recv)
	}
	if k.mask&hasRequests != 0 && k.requests.from < k.requests.to {
		d.requests = append(d.requests[:0], d.repeats.requests[k.requests.from:k.requests.to]...)
		e.Requests = slices.Clip(d.requests)
	}
	if k.mask&hasResults == 0 {
		return
	}
	kept := d.repeats.results[k.results.from:k.results.to]
	e.Results = d.emptyResults(len(kept))
	for i := range kept {
		k, r := &kept[i], &e.Results[i]
		r.Bytes, r.Index, r.Source, r.Tag, r.Error = k.bytes, k.index, k.source, k.tag, k.err
		r.setFlags(k.flags)
		if k.flags&(flagDigest|flagData) == flagDigest {
			r.Payload.HasDigest, r.Payload.Digest = true, d.tail.uint32()
		} else {
			d.payload(&r.Payload, k.flags)
		}
	}
}

func (d *decoder) repeatBuffer(b *Buffer, k *repeatedBuffer) {
	b.Count, b.Addr, b.Peer, b.Tag, b.Type = k.count, k.addr, k.peer, k.tag, k.typ
	b.setFlags(k.flags)
	d.payload(&b.Payload, k.flags)
}
