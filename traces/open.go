package traces

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Open reads a trace in either encoding, compressed with gzip or not. The
// source must stay open while the trace is in use. A cut or damaged file is no
// error if its header is whole: the trace then has every whole event before
// the damage, and Damage says where that is.
func Open(source io.ReaderAt, size int64, limits Limits) (*Trace, error) {
	limits = limits.withDefaults()
	start := make([]byte, min(size, int64(len(magic))))
	if n, err := source.ReadAt(start, 0); n < len(start) {
		return nil, err
	}
	if bytes.HasPrefix(start, []byte{0x1f, 0x8b}) {
		return openCompressed(io.NewSectionReader(source, 0, size), limits)
	}
	return openPlain(source, size, start, limits)
}

// Parse is ParseWithin the default limits.
func Parse(data []byte) (*Trace, error) { return ParseWithin(data, Limits{}) }

// ParseWithin is Open for a trace in memory, which it reads without copying.
func ParseWithin(data []byte, limits Limits) (*Trace, error) {
	return Open(memory(data), int64(len(data)), limits)
}

// modest is how much memory a file may grow to before what it needs in all is measured.
const modest = 32 << 20

func openPlain(source io.ReaderAt, size int64, start []byte, limits Limits) (t *Trace, err error) {
	read := openText
	if bytes.HasPrefix(start, []byte(magic[:5])) {
		read = openBinary
	}
	fits := func(groups groupBudget) bool {
		t, err = read(source, size, limits, &groups)
		return !groups.exceeded
	}
	if !fits(groupBudget{bytes: min(limits.Expanded, modest)}) &&
		(!fits(groupBudget{bytes: limits.Expanded, measuring: true}) || !fits(groupBudget{bytes: limits.Expanded})) {
		return nil, cmp.Or(err, errLongGroups)
	}
	if err != nil {
		return nil, err
	}
	t.doubtLiveRequests()
	return t, nil
}

func openCompressed(source *io.SectionReader, limits Limits) (*Trace, error) {
	unzip, err := gzip.NewReader(source)
	if err != nil {
		return nil, fmt.Errorf("reading gzip: %w", err)
	}
	// The length in the file's last bytes is no use: it wraps round, and a cut file lacks it.
	bounded := io.LimitReader(unzip, limits.Expanded+1)
	data, unzipErr := io.ReadAll(io.LimitReader(bounded, modest))
	size := int64(len(data))
	if unzipErr == nil && size == modest {
		var rest int64
		rest, unzipErr = io.Copy(io.Discard, bounded)
		size += rest
	}
	if size > limits.Expanded {
		return nil, fmt.Errorf("it decompresses to over %s; --max-expanded raises the limit", FormatSize(limits.Expanded))
	}
	if size > modest {
		data = make([]byte, size)
		if err = unzip.Reset(io.NewSectionReader(source, 0, source.Size())); err == nil {
			_, err = io.ReadFull(unzip, data)
		}
		unzipErr = cmp.Or(err, unzipErr)
	}
	if unzipErr != nil && !errors.Is(unzipErr, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("reading gzip: %w", unzipErr)
	}
	t, err := openPlain(memory(data), int64(len(data)), data, limits)
	if err == nil && unzipErr != nil && t.Damage == nil {
		t.Damage = &Damage{Offset: int64(len(data)), Cause: "the compressed file is cut off"}
		t.doubtLiveRequests()
	}
	return t, err
}

// doubtLiveRequests marks the requests that are live where a rank's record
// breaks off: a cancel beyond that point may have taken any of them.
func (t *Trace) doubtLiveRequests() {
	for rank := range WorldRank(t.Ranks) {
		s := t.streams[rank]
		if s.events == 0 || (!t.Partial() && !t.Process(rank).Incomplete) {
			continue
		}
		var tracker outcomeTracker
		cursor, wentOn := t.Cursor(rank), true
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			tracker.observe(e, cursor.index)
			tracker.found = tracker.found[:0]
			wentOn = e.Call != Finalize
			if e.Pending && (e.Call == Wait || e.Call == Waitall) {
				// The rank is waiting for these, so it cannot cancel them any more.
				for _, id := range e.Requests {
					tracker.abandon(tracker.requests.Get(int32(id)))
					tracker.requests.Set(int32(id), posting{})
				}
			}
		}
		tracker.finish(wentOn)
		s.late = sortOutcomes(append(s.late, tracker.found...))
	}
}

// indexer reads a binary trace once from start to end, to verify and index its frames.
type indexer struct {
	in     *bufio.Reader
	size   int64
	offset int64
	body   []byte
	trace  *Trace
	groups *groupReader
	empty  *stream
}

var (
	errCut      = errors.New("the file is cut off")
	errChecksum = errors.New("the file is damaged: a checksum fails")
)

func openBinary(source io.ReaderAt, size int64, limits Limits, groups *groupBudget) (*Trace, error) {
	x := indexer{in: bufio.NewReaderSize(io.NewSectionReader(source, 0, size), int(min(size, 256<<10))),
		size: size, empty: new(stream)}
	if err := x.readHeader(source, limits, groups); err != nil {
		return nil, err
	}
	for done := false; !done; {
		at := x.offset
		head, err := x.readFrame()
		switch {
		case err == nil:
			err, done = x.apply(head), head.kind == endFrame
		case errors.Is(err, errCut):
			x.salvage(head)
			at = size
		case !errors.Is(err, errChecksum):
			return nil, err
		}
		if err != nil {
			x.trace.Damage, done = &Damage{Offset: at, Cause: err.Error()}, true
		}
	}
	for _, s := range x.trace.streams {
		s.late = sortOutcomes(s.late)
	}
	return x.trace, nil
}

func (x *indexer) readHeader(source io.ReaderAt, limits Limits, groups *groupBudget) error {
	if err := x.read(int64(preambleSize)); err != nil {
		return fmt.Errorf("%w before the end of its header", err)
	}
	if string(x.body[:len(magic)]) != magic {
		return errors.New("the file is damaged in its first bytes: was it copied as text?")
	}
	if err := checkVersion(int64(binary.LittleEndian.Uint32(x.body[len(magic):]))); err != nil {
		return err
	}
	head, err := x.readFrame()
	if err != nil {
		return fmt.Errorf("%w in its header", err)
	}
	t := &Trace{source: source}
	if err := json.Unmarshal(x.body, &t.Header); err != nil || head.kind != headerFrame {
		return errors.New("the header is malformed")
	}
	if err := limits.checkHeader(&t.Header); err != nil {
		return err
	}
	t.Tables, t.streams = newTables(t.Ranks), slices.Repeat([]*stream{x.empty}, t.Ranks)
	x.trace, x.groups = t, newGroupReader(t.Ranks, groups)
	return nil
}

func checkVersion(version int64) error {
	if version < 1 || version > Version {
		return fmt.Errorf("the trace has format version %d, and this release reads up to version %d", version, Version)
	}
	return nil
}

// read fills body with the next n bytes, or with as many as there are.
func (x *indexer) read(n int64) error {
	have := int(min(n, x.size-x.offset))
	x.body = slices.Grow(x.body[:0], have)[:have]
	if _, err := io.ReadFull(x.in, x.body); err != nil {
		return fmt.Errorf("reading at byte %d: %w", x.offset, err)
	}
	x.offset += int64(have)
	if int64(have) < n {
		return errCut
	}
	return nil
}

func (x *indexer) readFrame() (frameHead, error) {
	if err := x.read(frameHeadSize); err != nil {
		return frameHead{}, err
	}
	head, ok := parseFrameHead(x.body)
	if !ok {
		return frameHead{}, errChecksum
	}
	err := x.read(int64(head.size))
	if err == nil && Digest(x.body) != head.checksum {
		err = errChecksum
	}
	return head, err
}

func (x *indexer) apply(head frameHead) error {
	t := x.trace
	if int64(head.rank) >= int64(t.Ranks) || head.events > head.size {
		return errors.New("a frame is malformed")
	}
	if t.streams[head.rank] == x.empty {
		t.streams[head.rank] = new(stream)
	}
	s := t.streams[head.rank]
	switch head.kind {
	case chunkFrame:
		s.chunks = append(s.chunks, chunk{offset: x.offset - int64(head.size), size: head.size, events: head.events})
		s.events += int64(head.events)
		s.features |= head.features
	case outcomesFrame:
		s.late = scanOutcomes(&scanner{b: x.body}, s.late, 0)
	case definitionsFrame:
		var list []definition
		if json.Unmarshal(x.body, &list) != nil {
			return errors.New("a frame of definitions is malformed")
		}
		t.Comms, t.Types = withRoom(t.Comms, len(list), x), withRoom(t.Types, len(list), x)
		for i := range list {
			if err := t.define(&list[i], x.groups); err != nil {
				return err
			}
		}
	case endFrame:
		if json.Unmarshal(x.body, &t.Stop) != nil {
			return errors.New("the last frame is malformed")
		}
	default:
		return fmt.Errorf("a frame has the unknown kind %q", byte(head.kind))
	}
	return nil
}

// withRoom grows a long table at once to the length that the rest of the file suggests, since
// growing holds it twice. What stays unused of that is never touched.
func withRoom[T any](table []T, more int, x *indexer) []T {
	const long = 1 << 14
	if len(table) < long || len(table)+more <= cap(table) {
		return table
	}
	expected := 1.05 * float64(len(table)+more) * min(float64(x.size)/float64(x.offset), 100)
	return append(make([]T, 0, max(int(expected), 5*len(table)/4)), table...)
}

// salvage keeps the whole events of a chunk that the end of the file cuts.
func (x *indexer) salvage(head frameHead) {
	s := scanner{b: x.body}
	scanOutcomes(&s, nil, 0)
	if head.kind != chunkFrame || s.failed {
		return
	}
	d := decoder{tables: &x.trace.Tables}
	d.reset(x.body[s.at:], false)
	var e Event
	whole := uint32(0)
	for whole < head.events && d.next(&e) {
		whole++
	}
	head.events, head.size = whole, uint32(len(x.body))
	_ = x.apply(head) // the file is reported as cut either way
}
