package traces

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
)

// Writer writes a binary trace as a stream. Ranks may be interleaved in any
// way, but the nearer to the order of time, the more a cut file still tells.
// It keeps the first error, which Close returns.
type Writer struct {
	out       io.Writer
	err       error
	header    Header
	tables    Tables
	written   struct{ comms, types, sites, frames, objects int }
	changed   []CommID
	ranks     []*rankWriter // nil until the first call
	chunkSize int
	encoder   encoder
	frame     []byte
	kept      *Trace // in place of out
}

// rankWriter is one rank's unfinished chunk.
type rankWriter struct {
	events   []byte
	shapes   []uint16 // by hash: where in events a shape lies
	stored   int      // how many shapes have been put in it
	first    int64    // the index of the chunk's first event
	count    int64
	clock    Time
	features Features
	listed   []RequestID // the last long list
	repeats  repeats
	outcomes outcomeTracker
}

// NewWriter starts a trace on out. An empty Kind means Scenario.
// With a nil out it makes no file, and keeps the calls for [Writer.Trace].
func NewWriter(out io.Writer, header Header) *Writer {
	if header.Kind == "" {
		header.Kind = Scenario
	}
	w := &Writer{out: out, header: header}
	w.err = (Limits{Ranks: math.MaxInt32}).checkHeader(&header)
	if w.err != nil {
		w.tables = newTables(0)
		return w
	}
	w.tables, w.ranks = newTables(header.Ranks), make([]*rankWriter, header.Ranks)
	w.written.comms, w.written.types, w.written.sites = len(w.tables.Comms), len(w.tables.Types), len(w.tables.Sites)
	w.written.frames, w.written.objects = len(w.tables.Frames), len(w.tables.Objects)
	// Readers hold one chunk for each rank, so chunks shrink as ranks grow.
	w.chunkSize = min(max((16<<20)/header.Ranks, 1<<10), 16<<10)
	if out == nil {
		w.kept = &Trace{streams: slices.Repeat([]*stream{new(stream)}, header.Ranks)}
		return w
	}
	_, w.err = out.Write(binary.LittleEndian.AppendUint32([]byte(magic), Version))
	w.writeJSON(headerFrame, header)
	return w
}

// Trace returns what a closed Writer without an output was given, and nil for any other.
func (w *Writer) Trace() *Trace {
	if w.ranks != nil {
		return nil
	}
	return w.kept
}

// AddComm defines a communicator. One without a name gets "c" and its number.
func (w *Writer) AddComm(c Comm) CommID {
	if c.Name == "" {
		c.Name = fmt.Sprintf("c%d", len(w.tables.Comms))
	}
	w.tables.Comms = append(w.tables.Comms, c)
	return CommID(len(w.tables.Comms) - 1)
}

// AddType defines a datatype.
func (w *Writer) AddType(t Type) TypeID {
	w.tables.Types = append(w.tables.Types, t)
	return TypeID(len(w.tables.Types) - 1)
}

// AddSite defines a place in the program.
func (w *Writer) AddSite(s Site) SiteID {
	w.tables.Sites = append(w.tables.Sites, s)
	return SiteID(len(w.tables.Sites) - 1)
}

// AddFrame defines a frame, whose site and caller have been defined.
func (w *Writer) AddFrame(f Frame) FrameID {
	w.tables.Frames = append(w.tables.Frames, f)
	return FrameID(len(w.tables.Frames) - 1)
}

// AddObject defines an object of the program's memory.
func (w *Writer) AddObject(o Object) ObjectID {
	w.tables.Objects = append(w.tables.Objects, o)
	return ObjectID(len(w.tables.Objects) - 1)
}

// CopyTables gives a new Writer another trace's definitions, under the same numbers.
func (w *Writer) CopyTables(t *Tables) {
	w.tables.Comms, w.tables.Types, w.tables.Sites = slices.Clone(t.Comms), slices.Clone(t.Types), slices.Clone(t.Sites)
	if len(t.Frames) > 0 { // tables that a program has made itself may lack these
		w.tables.Frames = slices.Clone(t.Frames)
	}
	if len(t.Objects) > 0 {
		w.tables.Objects = slices.Clone(t.Objects)
	}
	for _, id := range [...]CommID{World, Self} {
		if t.Comms[id].Overtaking {
			w.changed = append(w.changed, id)
		}
	}
}

// Write appends e to a rank's calls. It keeps no reference to e.
func (w *Writer) Write(rank WorldRank, e *Event) {
	if w.err != nil {
		return
	}
	if uint(rank) >= uint(len(w.ranks)) {
		w.err = fmt.Errorf("rank %d is outside a trace of %d ranks", rank, len(w.ranks))
		return
	}
	r := w.rank(rank)
	index := r.first + r.count
	for _, o := range e.Outcomes {
		r.outcomes.found = append(r.outcomes.found, placedOutcome{index, o})
	}
	r.outcomes.observe(e, index)
	mask := e.mask()
	if k := r.repeats.expected(); k != nil && r.repeats.fits(k, e, mask) {
		r.repeats.cameAsExpected()
		r.events = appendTail(binary.AppendUvarint(r.events, uint64(k.at)), e, mask, &r.clock)
	} else {
		w.encode(r, e, mask)
	}
	r.count++
	// A chunk begins with a long list in full, and then has to be worth that.
	if len(r.events) >= w.chunkSize+16*len(r.listed) {
		w.flush(rank)
	}
}

func (w *Writer) encode(r *rankWriter, e *Event, mask uint64) {
	if e.Overtaking {
		w.allowOvertaking(e)
	}
	if e.Call.has(windowOrFile) && e.Call.MakesComm() {
		w.markObject(e)
	}
	r.features |= e.features()
	if e.hasLongList() {
		mask = mask&^hasRequests | editsRequests
	}
	w.encoder.encode(e, mask)
	at := r.appendShape(w.encoder.shape, w.chunkSize/32)
	if at != 0 && worthRepeats(r.first+r.count, len(w.ranks)) && r.repeats.find(at) == nil {
		r.repeats.add(e, mask, at, 0)
	}
	r.events = append(appendTail(r.events, e, mask, &r.clock), w.encoder.tail...)
	if mask&editsRequests != 0 {
		r.events = appendEdits(r.events, r.listed, e.Requests)
		r.listed = append(r.listed[:0], e.Requests...)
	}
}

func (w *Writer) rank(rank WorldRank) *rankWriter {
	if w.ranks[rank] == nil {
		w.ranks[rank] = new(rankWriter)
		if w.kept != nil {
			w.kept.streams[rank] = new(stream)
		}
	}
	return w.ranks[rank]
}

func (w *Writer) allowOvertaking(e *Event) {
	id := e.Comm
	if e.Call.MakesComm() {
		id = e.NewComm
	}
	if uint(id) < uint(len(w.tables.Comms)) && !w.tables.Comms[id].Overtaking {
		w.tables.Comms[id].Overtaking = true
		w.changed = append(w.changed, id)
	}
}

func (w *Writer) markObject(e *Event) {
	if id := e.NewComm; id > Self && int(id) < len(w.tables.Comms) && w.tables.Comms[id].Object == "" {
		w.tables.Comms[id].Object = mpi.Of(e.Call).Object
		w.changed = append(w.changed, id)
	}
}

// appendShape refers back to an equal shape of this chunk, and returns its place; or stores the shape, and returns 0.
// A shape says where it ends, so bytes that begin alike decode alike.
func (r *rankWriter) appendShape(shape []byte, mostSlots int) int {
	// A small table stays in the processor's cache while many ranks take turns.
	if 3*r.stored >= len(r.shapes) && len(r.shapes) < mostSlots {
		r.shapes, r.stored = make([]uint16, min(max(2*len(r.shapes), 32), mostSlots)), 0
	}
	slot := &r.shapes[uint64(hashShape(shape))*uint64(len(r.shapes))>>32]
	if *slot != 0 && bytes.HasPrefix(r.events[*slot:], shape) {
		r.events = binary.AppendUvarint(r.events, uint64(*slot))
		return int(*slot)
	}
	r.events = appendInt(append(r.events, 0), len(shape))
	if len(r.events) <= math.MaxUint16 {
		*slot, r.stored = uint16(len(r.events)), r.stored+1
	}
	r.events = append(r.events, shape...)
	return 0
}

func hashShape(shape []byte) uint32 {
	const multiplier = 0x9e3779b97f4a7c15
	var h uint64
	for ; len(shape) >= 8; shape = shape[8:] {
		h = (h ^ binary.LittleEndian.Uint64(shape)) * multiplier
		h ^= h >> 29
	}
	var rest uint64
	for _, c := range shape {
		rest = rest<<8 | uint64(c)
	}
	return uint32((h ^ rest) * multiplier >> 32)
}

func (w *Writer) flush(rank WorldRank) {
	w.writeDefinitions()
	r := w.ranks[rank]
	outcomes := sortOutcomes(r.outcomes.found)
	late := 0
	for late < len(outcomes) && outcomes[late].event < r.first {
		late++
	}
	w.encoder.tail = appendOutcomes(w.encoder.tail[:0], outcomes[late:], r.first)
	if w.kept != nil {
		w.keepChunk(w.kept.streams[rank], r, outcomes[:late])
	} else {
		w.writeChunk(rank, r, outcomes[:late])
	}
	clear(r.shapes)
	r.repeats.reset()
	r.events, r.listed, r.outcomes.found = r.events[:0], r.listed[:0], outcomes[:0]
	r.first, r.count, r.clock, r.features, r.stored = r.first+r.count, 0, 0, 0, 0
}

func (w *Writer) writeChunk(rank WorldRank, r *rankWriter, late []placedOutcome) {
	if len(late) > 0 {
		w.writeFrame(frameHead{kind: outcomesFrame, rank: uint32(rank)}, appendOutcomes(nil, late, 0), nil)
	}
	if r.count > 0 {
		head := frameHead{kind: chunkFrame, features: r.features, rank: uint32(rank), events: uint32(r.count)}
		w.writeFrame(head, w.encoder.tail, r.events)
	}
}

func (w *Writer) keepChunk(s *stream, r *rankWriter, late []placedOutcome) {
	// Chunks share ever larger blocks, which costs the collector less than one allocation each.
	if size := len(w.encoder.tail) + len(r.events); size > cap(w.frame)-len(w.frame) {
		w.frame = make([]byte, 0, max(size, min(8*cap(w.frame), 8<<20)))
	}
	from := len(w.frame)
	w.frame = append(append(w.frame, w.encoder.tail...), r.events...)
	s.chunks = append(s.chunks, chunk{held: w.frame[from:], events: uint32(r.count)})
	s.late, s.events, s.features = append(s.late, late...), s.events+r.count, s.features|r.features
}

func (w *Writer) writeDefinitions() {
	if w.kept != nil {
		return
	}
	var list []definition
	for ; w.written.comms < len(w.tables.Comms); w.written.comms++ {
		list = append(list, w.tables.commDefinition(w.written.comms))
	}
	for _, id := range w.changed {
		list = append(list, w.tables.commDefinition(int(id)))
	}
	w.changed = nil
	for ; w.written.types < len(w.tables.Types); w.written.types++ {
		list = append(list, w.tables.typeDefinition(w.written.types))
	}
	for ; w.written.sites < len(w.tables.Sites); w.written.sites++ {
		list = append(list, w.tables.siteDefinition(w.written.sites))
	}
	for ; w.written.frames < len(w.tables.Frames); w.written.frames++ {
		list = append(list, w.tables.frameDefinition(w.written.frames))
	}
	for ; w.written.objects < len(w.tables.Objects); w.written.objects++ {
		list = append(list, w.tables.objectDefinition(w.written.objects))
	}
	if len(list) > 0 {
		w.writeJSON(definitionsFrame, list)
	}
}

func (w *Writer) writeJSON(kind frameKind, v any) {
	body, err := json.Marshal(v)
	if err != nil && w.err == nil {
		w.err = err
	}
	w.writeFrame(frameHead{kind: kind}, body, nil)
}

func (w *Writer) writeFrame(head frameHead, front, back []byte) {
	size := int64(len(front)) + int64(len(back))
	if w.err == nil && size > math.MaxUint32 {
		w.err = fmt.Errorf("a call of rank %d holds %s, over the format's limit of 4 GiB", head.rank, FormatSize(size))
	}
	if w.err != nil {
		return
	}
	head.size = uint32(size)
	head.checksum = crc32.Update(Digest(front), crc32.MakeTable(crc32.Castagnoli), back)
	w.frame = append(append(head.append(w.frame[:0]), front...), back...)
	_, w.err = w.out.Write(w.frame)
}

// SetStop says how the job ended, where that was not known at the start.
func (w *Writer) SetStop(stop *Stop) { w.header.Stop = stop }

// Close ends the trace. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.err == nil {
		w.writeDefinitions()
	}
	for rank, r := range w.ranks {
		if r != nil {
			r.outcomes.finish(false)
			w.flush(WorldRank(rank))
		}
	}
	w.ranks = nil
	if w.kept == nil {
		w.writeJSON(endFrame, w.header.Stop)
		return w.err
	}
	w.kept.Header, w.kept.Tables = w.header, w.tables
	for _, s := range w.kept.streams {
		s.late = sortOutcomes(s.late)
	}
	w.kept.doubtLiveRequests()
	return w.err
}
