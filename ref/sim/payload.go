package sim

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// guardSize is how many bytes past a contiguous message must stay untouched.
const guardSize = 8

// A payload is an operation's memory, and what was found in it.
type payload struct {
	block     hwmodel.Addr // 0 where the recorded address is used
	blockSize int64
	datatype  *datatype.Type
	count     int64
	digest    uint32
	hasDigest bool
	received  []byte   // kept for comparison with a full-payload recording
	arrival   *arrival // of a collective's step
}

func (p *payload) free(r *rank) {
	if p.block != 0 {
		r.Memory.Free(p.block, p.blockSize)
	}
}

// payloads puts bytes into send buffers and checks what arrives. Every
// operation has memory of its own, so that a wrong program's overlapping
// buffers are not mistaken for a fault of the protocol.
type payloads struct {
	moves   bool // some messages carry bytes
	pattern bool // those for which the trace has none get a pattern
	// inCollectives says that those move a pattern too, and rounds has the ones under way.
	inCollectives bool
	rounds        map[roundName]*round
	// budget is how many more bytes may be in flight. Past it, messages move
	// as lengths only, which leaves room for every copy that a protocol makes.
	budget int64
	// expected holds the messages in flight that are not their own pattern.
	expected  map[hwmodel.Label]expectation
	got, want []byte
}

type expectation struct {
	data     []byte
	recorded bool // the bytes are the trace's
}

func newPayloads(trace *traces.Trace, data bool, memoryLimit int64) payloads {
	pattern := data || trace.Kind == traces.Scenario && trace.Payload != traces.PayloadNone
	return payloads{
		moves: pattern || trace.Payload == traces.PayloadFull, pattern: pattern, inCollectives: data, rounds: map[roundName]*round{},
		budget: memoryLimit / 8, expected: map[hwmodel.Label]expectation{},
	}
}

// sizeOf returns the packed size of count items, unless it overflows.
func (m *machine) sizeOf(id traces.TypeID, count int64) (int64, bool) {
	if id < 0 || count < 0 {
		return 0, count == 0
	}
	high, size := bits.Mul64(uint64(m.types.At(id).Size()), uint64(count))
	return int64(size), high == 0 && int64(size) >= 0
}

// place gives an operation its buffer.
func (m *machine) place(op *operation, b *traces.Buffer) {
	size, _ := m.sizeOf(b.Type, b.Count)
	if size > maxMessage && !op.receives {
		m.refuse("call %d of rank %d sends %s, and the model's limit is %s",
			op.rank.index, op.rank.Rank, traces.FormatSize(size), traces.FormatSize(maxMessage+1))
		size = 0
	}
	op.Buffer = op.rank.locate(&op.payload, b, min(size, maxMessage))
}

// locate finds or makes the memory for the first size bytes of a buffer.
func (r *rank) locate(p *payload, b *traces.Buffer, size int64) transport.Buffer {
	m, buffer := r.machine, transport.Buffer{Size: size}
	start, span := int64(0), size
	if size > 0 {
		p.datatype, p.count = m.types.At(b.Type), b.Count
		var contiguous bool
		start, contiguous = p.datatype.Run(b.Count)
		if !contiguous {
			// A layout that spans more than a real address space is taken as packed.
			layout := new(datatype.Cursor)
			if _, lo, hi, err := p.datatype.Span(b.Count); err == nil && uint64(hi-lo) <= maxMessage && layout.Reset(p.datatype, b.Count) == nil {
				buffer.Layout, start, span = layout, lo, hi-lo
			}
		}
	}
	if b.Place == traces.At && !m.payloads.moves {
		const userSpace = 1<<56 - 1
		buffer.Addr = hwmodel.Addr(b.Addr).Plus(start) & userSpace
		return buffer
	}
	p.blockSize = span + guardSize
	p.block = r.Memory.Alloc(p.blockSize)
	buffer.Addr = p.block
	if buffer.Layout != nil {
		buffer.Addr = p.block.Plus(-start)
	}
	return buffer
}

// fill writes a send's bytes into its buffer, or makes it hollow.
func (s *payloads) fill(op *operation, given *traces.Payload) {
	size := op.Buffer.Size
	recorded := int64(len(given.Data)) == size
	op.Hollow = !s.moves || !recorded && !s.pattern || hwmodel.WholePages(size) > s.budget
	if op.Hollow {
		return
	}
	s.budget -= hwmodel.WholePages(size)
	want, memory := expectation{}, &op.rank.Memory
	if recorded {
		want = expectation{given.Data, true}
	}
	digest := uint32(0)
	for at := int64(0); at < size; at += chunkSize {
		if op.rank.Fabric.OutOfMemory() {
			op.Hollow = true // and the run ends
			return
		}
		chunk := s.chunkOf(want, op.Label, at, size)
		op.Buffer.Scatter(memory, at, chunk)
		digest = extendDigest(digest, chunk)
	}
	differs := false
	if !op.Buffer.Contiguous() { // read back, since a send's type may name a byte twice
		var first int64
		digest, first = s.compare(op, want, size, size)
		differs = first >= 0
	}
	if size > 0 && (recorded || differs) {
		want.data = make([]byte, size)
		op.Buffer.Gather(memory, 0, want.data)
		s.expected[op.Label] = want
	}
	op.payload.digest, op.payload.hasDigest = digest, true
}

// chunkSize is how much of a message is made or compared at a time.
const chunkSize = 64 << 10

func extendDigest(digest uint32, data []byte) uint32 {
	return crc32.Update(digest, crc32.MakeTable(crc32.Castagnoli), data)
}

// chunkOf returns the chunk at an offset of a message's first size bytes.
func (s *payloads) chunkOf(want expectation, label hwmodel.Label, at, size int64) []byte {
	n := min(chunkSize, size-at)
	switch {
	case n <= 0:
		return nil
	case want.data != nil:
		return want.data[at:][:n]
	}
	s.want = patternFrom(s.want, label, at, n)
	return s.want
}

// compare returns the digest of a buffer's first n bytes, and where they first
// differ from the first size bytes of what is expected; -1 if they do not.
func (s *payloads) compare(op *operation, want expectation, n, size int64) (digest uint32, first int64) {
	first = -1
	for at := int64(0); at < max(n, size); at += chunkSize {
		length := int(min(max(n-at, 0), chunkSize))
		s.got = slices.Grow(s.got[:0], length)[:length]
		op.Buffer.Gather(&op.rank.Memory, at, s.got)
		digest = extendDigest(digest, s.got)
		if wanted := s.chunkOf(want, op.Label, at, size); first < 0 && !bytes.Equal(s.got, wanted) {
			first = at + commonLength(s.got, wanted)
		}
	}
	return digest, first
}

// fillPattern makes size bytes that differ from message to message and from word to word.
func fillPattern(label hwmodel.Label, size int64) []byte { return patternFrom(nil, label, 0, size) }

// patternFrom makes those from an offset on, which is a multiple of 8.
func patternFrom(storage []byte, label hwmodel.Label, at, size int64) []byte {
	storage = slices.Grow(storage[:0], int(size)+8)[:size+8]
	seed := hwmodel.Rand(uint64(label.Rank)<<40 ^ uint64(label.Slot)<<24 ^ uint64(label.Index))
	word, step := seed.Uint64(), seed.Uint64()|1
	word += uint64(at/8) * step
	for rest := storage; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, word)
		word += step
	}
	return storage[:size]
}

// forget ends a message's flight.
func (s *payloads) forget(label hwmodel.Label, hollow bool, size int64) {
	if !hollow {
		s.budget += hwmodel.WholePages(size)
		delete(s.expected, label)
	}
}

// onCompleted checks a receive, and frees the operation's memory. Freed memory
// reads as zero, so a protocol that completes a send too early is found out.
func (s *payloads) onCompleted(op *operation) {
	if op.receives && !op.Hollow && !op.Status.Cancelled && op.Status.Error != transport.Failed {
		s.verify(op)
		s.forget(op.Label, false, op.Status.Size)
	}
	op.payload.free(op.rank)
}

func (s *payloads) verify(op *operation) {
	r, p, n := op.rank, &op.payload, op.Status.Received
	want, size := s.expected[op.Label], op.Fitting()
	if want.data != nil {
		size = min(size, int64(len(want.data)))
	}
	digest, first := s.compare(op, want, n, size)
	if first >= 0 {
		if p.datatype != nil {
			if sharing, _ := p.datatype.SelfOverlap(p.count); sharing != datatype.Disjoint {
				return // the program's fault: its type names a byte twice
			}
		}
		r.mismatchAt(op.pin.index, n, size, first, "what was sent")
	}
	r.machine.result.Verified++
	if op.Status.Error == transport.OK {
		p.digest, p.hasDigest = digest, true
		if want.recorded && !p.datatype.HasLongDouble() {
			p.received = make([]byte, n)
			op.Buffer.Gather(&r.Memory, 0, p.received)
		}
	}
	if op.Buffer.Contiguous() {
		var guard [guardSize]byte
		r.Memory.Read(op.Buffer.Addr.Plus(op.Fitting()), guard[:])
		if guard != [guardSize]byte{} {
			r.noteMismatch(op.pin.index, "the receive wrote past the end of its message or buffer")
		}
	}
}

// compareWithRecording holds a receive, which the current call returns at the
// given place, against the bytes that the real one got.
func (r *rank) compareWithRecording(q *request, place int) {
	op := q.recv
	if op == nil || op.payload.received == nil || r.machine.result.Diverged > 0 {
		return
	}
	results := r.call.Results
	i := place
	if i >= len(results) || int(results[i].Index) != place {
		i = slices.IndexFunc(results, func(s traces.Result) bool { return int(s.Index) == place })
	}
	if i >= 0 && len(results[i].Payload.Data) > 0 && !bytes.Equal(op.payload.received, results[i].Payload.Data) {
		r.mismatch(op.pin.index, op.payload.received, results[i].Payload.Data, "what the recorded receive got")
	}
}

func commonLength(a, b []byte) (n int64) {
	for n < int64(min(len(a), len(b))) && a[n] == b[n] {
		n++
	}
	return n
}

func (r *rank) mismatch(index int32, got, want []byte, what string) {
	r.mismatchAt(index, int64(len(got)), int64(len(want)), commonLength(got, want), what)
}

func (r *rank) mismatchAt(index int32, got, want, at int64, what string) {
	r.noteMismatch(index, fmt.Sprintf("the %d bytes received differ from %s (%d bytes), first at byte %d", got, what, want, at))
}

func (r *rank) noteMismatch(index int32, message string) {
	result := &r.machine.result
	result.Mismatched++
	if len(result.Mismatches) < maxNotes {
		result.Mismatches = append(result.Mismatches, Note{traces.WorldRank(r.Rank), int64(index), message})
	}
}
