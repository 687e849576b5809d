package traces

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
)

const formatName = "rndv-trace"

// textReader turns a text trace into a binary one in memory.
type textReader struct {
	limits  Limits
	groups  *groupBudget
	line    int
	err     error
	encoded bytes.Buffer
	writer  *Writer
	names   *textNames
	object  object // the current line, whose storage the next reuses
	event   Event

	kindGiven  bool
	hasResults bool
	sealed     bool // the header promises an end line
	ended      bool
}

func openText(source io.ReaderAt, size int64, limits Limits, groups *groupBudget) (*Trace, error) {
	s, err := newSplitter(io.NewSectionReader(source, 0, size), limits)
	if err != nil {
		return nil, err
	}
	r := &textReader{limits: limits, groups: groups}
	for {
		text, line, err := s.next()
		if err == nil {
			r.line = line
			err = r.readObject(text)
		}
		var syntax syntaxError
		if errors.As(err, &syntax) {
			line += syntax.below
		}
		switch {
		case err == nil:
		case r.writer == nil && errors.Is(err, io.EOF):
			return nil, errors.New("the file is empty")
		case r.writer == nil && errors.As(err, &syntax):
			return nil, fmt.Errorf("line %d: this is not an rndv trace: %w", line, err)
		case errors.Is(err, io.EOF) && r.sealed && !r.ended:
			return r.finish(&Damage{Offset: s.offset, Line: line, Cause: errCut.Error()})
		case errors.Is(err, io.EOF):
			return r.finish(nil)
		case r.writer != nil && errors.Is(err, errCut):
			return r.finish(&Damage{Offset: s.offset, Line: line, Cause: err.Error()})
		case r.sealed && errors.As(err, &syntax):
			// A program wrote this file, so what is not JSON is damage rather than a slip of the hand.
			return r.finish(&Damage{Offset: s.offset, Line: line, Cause: "the file is damaged: " + err.Error()})
		default:
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func (r *textReader) readObject(text []byte) error {
	o := &r.object
	o.parse(text, &r.err)
	switch {
	case r.writer == nil:
		r.readHeader(o)
	case o.has("format"):
		o.fail("a second header: a file holds one trace")
	case o.has("define"):
		r.names.define(o, r.line)
	case o.has("end"):
		r.ended = o.get("end").bool(true)
		o.get("stop").decode(&r.writer.header.Stop)
		o.finish("the end line")
	default:
		r.readEvent(o)
	}
	return r.err
}

func (r *textReader) readHeader(o *object) {
	if o.get("format").word() != formatName {
		o.fail(`a trace begins with a header such as {"format": %q, "version": 1, "ranks": 2}`, formatName)
		return
	}
	if err := checkVersion(o.get("version").int64(1)); err != nil {
		o.fail("%w", err)
	}
	h := Header{
		Ranks:   int(o.need("ranks").int(1, 0, math.MaxInt32)),
		Kind:    Kind(o.get("kind").word()),
		Payload: PayloadMode(o.get("payload").word()),
		Library: o.get("library").text(),
		Command: each(o.get("command"), field.text),
		Tuning:  each(o.get("tuning"), field.text),
		TagUB:   o.get("tag_ub").number(),
		Live:    o.get("live").bool(false),
		Relaxed: o.get("relaxed").bool(false),
	}
	h.DirectAccesses = o.get("direct_accesses").bool(false)
	o.get("processes").decode(&h.Processes)
	o.get("stop").decode(&h.Stop)
	o.get("lacks").decode(&h.Lacks)
	o.get("guide").decode(&h.Guide)
	r.kindGiven, r.sealed = h.Kind != "", o.get("sealed").bool(false)
	o.finish("the header")
	if err := r.limits.checkHeader(&h); err != nil {
		o.fail("%w", err)
	}
	if r.err == nil {
		r.writer = NewWriter(&r.encoded, h)
		r.names = newTextNames(r.writer, r.groups)
	}
}

func (r *textReader) finish(damage *Damage) (*Trace, error) {
	if err := r.names.deriveGroups(); err != nil {
		return nil, err
	}
	if err := r.writer.Close(); err != nil {
		return nil, err
	}
	t, err := openBinary(memory(r.encoded.Bytes()), int64(r.encoded.Len()), r.limits, r.groups)
	if err != nil {
		return nil, err
	}
	t.Tables, t.Guide = r.writer.tables, r.writer.header.Guide
	if damage != nil {
		t.Damage = damage
	}
	if r.hasResults && !r.kindGiven {
		t.Kind = Recording
	}
	return t, nil
}
