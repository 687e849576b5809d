package traces

import (
	"encoding/binary"
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
)

// scanner reads numbers from bytes. Past the end it reads zeros and notes that it failed.
type scanner struct {
	b      []byte
	at     int
	failed bool
}

func (s *scanner) byte() byte {
	if s.at >= len(s.b) {
		s.failed = true
		return 0
	}
	s.at++
	return s.b[s.at-1]
}

func (s *scanner) uint() (v uint64) {
	for at, shift := s.at, 0; uint(at) < uint(len(s.b)) && shift < 64; at, shift = at+1, shift+7 {
		c := s.b[at]
		if v |= uint64(c&0x7f) << (shift & 63); c < 0x80 {
			s.at = at + 1
			return v
		}
	}
	s.failed = true
	return 0
}

func (s *scanner) int() int64 { return signed(s.uint()) }

func signed(zigzag uint64) int64 { return int64(zigzag>>1) ^ -int64(zigzag&1) }

// length reads the length of a list, which cannot have more entries than there are bytes left.
func (s *scanner) length() int {
	n := s.int()
	if n < 0 || n > int64(len(s.b)-s.at) {
		s.failed = true
		return 0
	}
	return int(n)
}

func (s *scanner) bytes(n int) []byte {
	s.at += n
	return s.b[s.at-n : s.at : s.at]
}

func (s *scanner) uint32() uint32 {
	if b := s.b[s.at:]; len(b) >= 4 {
		s.at += 4
		return binary.LittleEndian.Uint32(b)
	}
	s.failed = true
	return 0
}

func (s *scanner) uint64() uint64 { return uint64(s.uint32()) | uint64(s.uint32())<<32 }

// scanInts reads a list onto the end of store, and returns that part.
func scanInts[T ~int32 | ~int64 | ~uint64](s *scanner, store *[]T) []T {
	n, from := s.length(), len(*store)
	if n == 0 {
		return nil
	}
	for range n {
		*store = append(*store, T(s.int()))
	}
	return (*store)[from : from+n : from+n]
}

// decoder reads the events of one chunk, reusing the storage of their lists.
type decoder struct {
	tables      *Tables
	undeclared  Features // consumers prepare for a rank's features, so a call must have none that its frames leave out
	shape, tail scanner
	clock       Time
	inLoop      bool // repeats are worth keeping
	repeats     repeats

	requests  []RequestID
	listed    []RequestID // the last long list
	results   []Result
	numbers   []int64
	types     []TypeID
	access    *accessStore
	neighbors *neighborStore
	extra     *Extra
	memory    *Memory
}

func (d *decoder) reset(events []byte, inLoop bool) {
	d.tail, d.clock, d.inLoop = scanner{b: events}, 0, inLoop
	d.listed = d.listed[:0]
	d.repeats.reset()
}

// next reports whether there was a whole and valid event.
func (d *decoder) next(e *Event) bool {
	s, back := &d.shape, d.tail.uint()
	*e = Event{}
	if back == 0 {
		s.b, s.at, s.failed = d.tail.bytes(d.tail.length()), 0, false
		return d.rest(e, d.common(e))
	}
	if back >= uint64(d.tail.at) {
		return false
	}
	if k := d.repeats.find(int(back)); k != nil {
		if d.repeat(e, k); k.mask < hasComm {
			return !d.tail.failed
		}
		s.b, s.at, s.failed = d.tail.b, int(k.rest), false
		d.numbers, d.types = d.numbers[:0], d.types[:0]
		return d.rest(e, uint64(k.mask))
	}
	s.b, s.at, s.failed = d.tail.b, int(back), false
	mask := d.common(e)
	rest := s.at
	valid := d.rest(e, mask)
	if valid && d.inLoop {
		d.repeats.add(e, mask, int(back), rest)
	}
	return valid
}

func (d *decoder) times(e *Event) {
	gap, duration := d.tail.uint(), d.tail.uint()
	e.Start, e.Duration = d.clock+Time(signed(gap)), Time(signed(duration))
	d.clock = e.Start + e.Duration
}

// common reads the fields that most calls have, and returns the shape's mask.
func (d *decoder) common(e *Event) uint64 {
	s := &d.shape
	e.Call = Call(s.byte())
	mask := s.uint()
	d.numbers, d.types = d.numbers[:0], d.types[:0]
	if mask&hasTimes != 0 {
		d.times(e)
	}
	if mask&hasSite != 0 {
		e.Site = SiteID(s.int())
		d.require(uint(e.Site) < uint(len(d.tables.Sites)))
	}
	if mask&hasSend != 0 {
		d.buffer(&e.Send)
	}
	if mask&hasRecv != 0 {
		d.buffer(&e.Recv)
	}
	if mask&hasRequest != 0 {
		e.Request = RequestID(s.int())
	}
	if mask&hasRequests != 0 {
		d.requests = d.requests[:0]
		e.Requests = scanInts(s, &d.requests)
	} else if mask&editsRequests != 0 {
		d.readLongList(e)
	}
	if mask&hasResults != 0 {
		d.readResults(e)
	}
	return mask
}

// rest reads the other fields, and reports whether the event is valid.
func (d *decoder) rest(e *Event, mask uint64) bool {
	if mask >= hasComm {
		d.uncommon(e, mask)
	}
	if e.Call.needsExtra() && e.Extra == nil {
		return false
	}
	return mpi.Of(e.Call).Exists() && e.Call.OneSided() == (e.Access != nil) &&
		e.features()&d.undeclared == 0 && !d.shape.failed && !d.tail.failed
}

func (d *decoder) require(ok bool) {
	if !ok {
		d.shape.failed = true
	}
}

func (d *decoder) comm() CommID {
	id := CommID(d.shape.int())
	d.require(id >= UnknownComm && int(id) < len(d.tables.Comms))
	return id
}

func (d *decoder) checkType(id TypeID) TypeID {
	d.require(id >= NullType && int(id) < len(d.tables.Types))
	return id
}

func (d *decoder) errorClass() ErrorClass {
	class := d.shape.byte()
	d.require(int(class) < len(errorNames))
	return ErrorClass(class)
}

func (d *decoder) buffer(b *Buffer) {
	s := &d.shape
	flags := s.byte()
	b.setFlags(flags)
	d.require(b.Place <= InPlace)
	b.Peer = CommRank(s.int())
	b.Tag = int32(s.int())
	b.Type = d.checkType(TypeID(s.int()))
	b.Count = s.int()
	if b.Place == At {
		b.Addr = Addr(s.uint64())
	}
	if flags&flagLists != 0 {
		b.Counts = scanInts(s, &d.numbers)
		b.Displs = scanInts(s, &d.numbers)
		b.Types = scanInts(s, &d.types)
		for _, id := range b.Types {
			d.checkType(id)
		}
	}
	d.payload(&b.Payload, flags)
}

func (b *Buffer) setFlags(flags byte) {
	b.Place, b.Uncommitted = Place(flags>>placeShift), flags&flagUncommitted != 0
}

func (r *Result) setFlags(flags byte) {
	r.HasStatus, r.Cancelled = flags&flagStatus != 0, flags&flagCancelled != 0
	r.Modified, r.Ignored = flags&flagModified != 0, flags&flagIgnored != 0
}

func (d *decoder) payload(p *Payload, flags byte) {
	if flags&(flagDigest|flagData) != 0 {
		d.readPayload(p, flags)
	}
}

func (d *decoder) readPayload(p *Payload, flags byte) {
	if flags&flagDigest != 0 {
		p.HasDigest, p.Digest = true, d.tail.uint32()
	}
	if flags&flagData != 0 {
		p.Data = d.tail.bytes(d.tail.length())
	}
}

func (d *decoder) emptyResults(n int) []Result {
	d.results = slices.Grow(d.results[:0], n)[:n]
	clear(d.results)
	return d.results
}

func (d *decoder) readResults(e *Event) {
	s := &d.shape
	e.Results = d.emptyResults(s.length())
	for i := range e.Results {
		r := &e.Results[i]
		flags := s.byte()
		r.setFlags(flags)
		r.Error = d.errorClass()
		r.Index = int32(s.int())
		d.require(uint(r.Index) < uint(len(e.Requests)) || (r.Index == 0 && !e.Call.has(takesRequests)))
		if r.HasStatus {
			r.Source = CommRank(s.int())
			r.Tag = int32(s.int())
			r.Bytes = s.int()
		}
		d.payload(&r.Payload, flags)
	}
}

func (d *decoder) uncommon(e *Event, mask uint64) {
	s := &d.shape
	d.require(mask < shapeBitsEnd)
	e.Pending, e.Guessed, e.Overtaking = mask&isPending != 0, mask&isGuessed != 0, mask&isOvertaking != 0
	if mask&hasComm != 0 {
		e.Comm = d.comm()
	}
	if mask&hasMisses != 0 {
		e.Misses = d.tail.int()
	}
	if mask&hasRoot != 0 {
		e.Root = CommRank(s.int())
	}
	if mask&hasOp != 0 {
		e.Op = Op(s.byte())
		d.require(int(e.Op) < len(opNames))
	}
	if mask&hasRare != 0 {
		d.rare(e)
	}
	if mask&hasAccess != 0 {
		d.readAccess(e)
	}
	if mask&hasNeighbors != 0 {
		d.readNeighbors(e)
	}
	if mask&hasExtra != 0 {
		d.readExtra(e)
	}
	if mask&hasCaller != 0 {
		e.Caller = FrameID(s.int())
		d.require(uint(e.Caller) < uint(len(d.tables.Frames)))
	}
	if mask&hasMemory != 0 {
		d.readMemory(e)
	}
	if mask&editsRequests != 0 {
		d.readEdits(e)
	}
}

func (d *decoder) rare(e *Event) {
	s := &d.shape
	e.Error = d.errorClass()
	e.Thread = int32(s.int())
	e.NewComm = d.comm()
	e.Type = d.checkType(TypeID(s.int()))
	e.Message = MessageID(s.int())
	e.Value = s.int()
	e.Name = string(s.bytes(s.length()))
	for _, site := range scanInts(s, &e.Stack) {
		d.require(uint(site) < uint(len(d.tables.Sites)))
	}
	if n := s.length(); n > 0 {
		d.require(n == len(e.Requests) || e.Call.Collective())
		e.Started = make([]Payload, n)
		for i := range e.Started {
			d.payload(&e.Started[i], s.byte())
		}
	}
}
