package traces

import (
	"bytes"
	"fmt"
	"io"
	"slices"
)

// Trace is an open trace. It holds an index, and reads events when a Cursor asks for them.
type Trace struct {
	Header
	Tables
	// Damage says where a cut or damaged file stopped, and is nil for a whole one.
	Damage *Damage

	source  io.ReaderAt
	streams []*stream // ranks without calls share one
}

// Damage is the place at which reading had to stop.
type Damage struct {
	Offset int64  `json:"offset"`
	Line   int    `json:"line,omitempty"` // in a text trace
	Cause  string `json:"cause"`
}

func (d *Damage) String() string {
	if d.Line > 0 {
		return fmt.Sprintf("%s at line %d", d.Cause, d.Line)
	}
	return fmt.Sprintf("%s at byte %d", d.Cause, d.Offset)
}

// stream is the index of one rank's events.
type stream struct {
	chunks   []chunk
	late     []placedOutcome
	events   int64
	features Features
}

type chunk struct {
	offset int64
	size   uint32
	events uint32
	held   []byte // in a trace that has no file
}

// Len returns how many events a rank has.
func (t *Trace) Len(rank WorldRank) int64 { return t.streams[rank].events }

// Features returns the features of a rank's calls.
func (t *Trace) Features(rank WorldRank) Features { return t.streams[rank].features }

// Process returns what is known of a rank's process.
func (t *Trace) Process(rank WorldRank) Process {
	if len(t.Processes) == 0 {
		return Process{ThreadMultiple: t.Features(rank)&ManyThreads != 0}
	}
	return t.Processes[rank]
}

// Cursor walks one rank's events in order.
type Cursor struct {
	trace   *Trace
	rank    WorldRank
	chunks  []chunk
	left    uint32 // events of the current chunk
	index   int64
	err     error
	body    []byte
	near    []placedOutcome // of the current chunk
	nearAt  int
	late    []placedOutcome
	joined  []Outcome
	decoder decoder
	event   Event
}

// Cursor returns a cursor before a rank's first event.
func (t *Trace) Cursor(rank WorldRank) *Cursor {
	s := t.streams[rank]
	return &Cursor{trace: t, rank: rank, chunks: s.chunks,
		late: s.late, index: -1, decoder: decoder{tables: &t.Tables, undeclared: ^s.features}}
}

// Next returns the next event, or nil after the last or an error. The event
// and its lists are good until the next call. The numbers in it are within the
// trace's tables, and each result's Index is within Requests.
func (c *Cursor) Next() *Event {
	for c.left == 0 {
		if !c.load() {
			return nil
		}
	}
	if !c.decoder.next(&c.event) {
		c.event = Event{} // a reader may still hold it as the last call
		c.fail(fmt.Errorf("call %d of rank %d is malformed", c.index+1, c.rank))
		return nil
	}
	c.left--
	c.index++
	if (c.nearAt < len(c.near) && c.near[c.nearAt].event <= c.index) || (len(c.late) > 0 && c.late[0].event <= c.index) {
		c.joinOutcomes()
	}
	return &c.event
}

// Index returns the place of the event that Next returned last, counting from 0.
func (c *Cursor) Index() int64 { return c.index }

// Err returns the error that ended the walk, if one did.
func (c *Cursor) Err() error { return c.err }

func (c *Cursor) fail(err error) { c.err, c.chunks, c.left = err, nil, 0 }

func (c *Cursor) load() bool {
	if len(c.chunks) == 0 {
		return false
	}
	next := c.chunks[0]
	if next.held != nil {
		c.body = next.held
	} else if held, ok := c.trace.source.(memory); ok {
		c.body = held[next.offset:][:next.size]
	} else {
		c.body = slices.Grow(c.body[:0], int(next.size))[:next.size]
		if n, err := c.trace.source.ReadAt(c.body, next.offset); n < len(c.body) {
			c.fail(fmt.Errorf("reading at byte %d: %w", next.offset, err))
			return false
		}
	}
	s := scanner{b: c.body}
	c.near, c.nearAt = scanOutcomes(&s, c.near[:0], c.index+1), 0
	c.decoder.reset(c.body[s.at:], worthRepeats(int64(next.events), c.trace.Ranks))
	c.chunks, c.left = c.chunks[1:], next.events
	return true
}

func (c *Cursor) joinOutcomes() {
	c.joined = c.joined[:0]
	for ; c.nearAt < len(c.near) && c.near[c.nearAt].event <= c.index; c.nearAt++ {
		c.joined = append(c.joined, c.near[c.nearAt].Outcome)
	}
	if len(c.late) > 0 && c.late[0].event <= c.index {
		for ; len(c.late) > 0 && c.late[0].event <= c.index; c.late = c.late[1:] {
			c.joined = append(c.joined, c.late[0].Outcome)
		}
		slices.SortStableFunc(c.joined, func(a, b Outcome) int { return int(a.Index) - int(b.Index) })
		c.joined = slices.CompactFunc(c.joined, func(a, b Outcome) bool { return a.Index == b.Index })
	}
	c.event.Outcomes = c.joined
}

// memory is a trace held whole, whose chunks need no copying.
type memory []byte

func (m memory) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(m).ReadAt(p, offset)
}

// Clone returns a copy that shares no memory with e.
func (e *Event) Clone() Event {
	c := *e
	c.Access, c.Neighbors, c.Extra, c.Memory = e.Access.clone(), e.Neighbors.clone(), e.Extra.clone(), e.Memory.clone()
	for _, b := range [...]*Buffer{&c.Send, &c.Recv} {
		b.Counts, b.Displs, b.Types = slices.Clone(b.Counts), slices.Clone(b.Displs), slices.Clone(b.Types)
		b.Payload.Data = slices.Clone(b.Payload.Data)
	}
	c.Requests, c.Outcomes, c.Stack = slices.Clone(c.Requests), slices.Clone(c.Outcomes), slices.Clone(c.Stack)
	c.Started, c.Results = slices.Clone(c.Started), slices.Clone(c.Results)
	for i := range c.Started {
		c.Started[i].Data = slices.Clone(c.Started[i].Data)
	}
	for i := range c.Results {
		c.Results[i].Payload.Data = slices.Clone(c.Results[i].Payload.Data)
	}
	return c
}

// WriteBinary writes the trace in the binary form.
func (t *Trace) WriteBinary(out io.Writer) error {
	w := NewWriter(out, t.copiedHeader())
	w.CopyTables(&t.Tables)
	if err := t.interleave(w.Write); err != nil {
		return err
	}
	return w.Close()
}

// interleave visits every event. Ranks take turns, so that a copy cut short still has the beginning of each.
func (t *Trace) interleave(visit func(WorldRank, *Event)) error {
	const turn = 256
	var cursors []*Cursor
	for rank := range WorldRank(t.Ranks) {
		if t.Len(rank) > 0 {
			cursors = append(cursors, t.Cursor(rank))
		}
	}
	for len(cursors) > 0 {
		for _, c := range cursors {
			for range min(turn, c.remaining()) {
				e := c.Next()
				if e == nil {
					return c.err
				}
				visit(c.rank, e)
			}
		}
		cursors = slices.DeleteFunc(cursors, func(c *Cursor) bool { return c.remaining() == 0 })
	}
	return nil
}

func (c *Cursor) remaining() int64 { return c.trace.Len(c.rank) - c.index - 1 }

// copiedHeader is the header for a copy. The copy of a damaged trace is a
// whole file, yet must not pass for the whole run.
func (t *Trace) copiedHeader() Header {
	h := t.Header
	h.Live = t.Partial()
	return h
}

// Partial reports whether the ranks' calls may end at unrelated moments, as
// they do in a damaged file and in a job that is read while it runs.
func (t *Trace) Partial() bool { return t.Damage != nil || t.Live }
