package traces

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf16"
)

// splitter cuts text into JSON objects. It takes one to a line or
// pretty-printed, alone or in an array, among blank lines and # or // comments.
type splitter struct {
	in     *bufio.Reader
	source io.ReaderAt // of what in reads, from offset 0
	limit  int64
	line   int
	offset int64
	object []byte
	shared int // the last line that was found to hold more or less than one object
}

func newSplitter(source *io.SectionReader, limits Limits) (*splitter, error) {
	const mark = "\xef\xbb\xbf"
	var start [len(mark)]byte
	n, _ := source.ReadAt(start[:], 0) // a shorter file has no byte order mark
	switch {
	case string(start[:]) == mark:
		source = io.NewSectionReader(source, int64(n), source.Size()-int64(n))
	case n == len(start) && (start[0] >= 0xfe || (start[0] == 0) != (start[1] == 0)):
		text, err := fromUTF16(source, start[0] == 0xfe || start[0] == 0, limits.Expanded)
		if err != nil {
			return nil, err
		}
		text = bytes.TrimPrefix(text, []byte(mark))
		source = io.NewSectionReader(memory(text), 0, int64(len(text)))
	}
	return &splitter{in: bufio.NewReaderSize(source, 64<<10), source: source, limit: limits.LineBytes, line: 1}, nil
}

func fromUTF16(in *io.SectionReader, bigEndian bool, limit int64) ([]byte, error) {
	if in.Size() > limit {
		return nil, fmt.Errorf("UTF-16 text of over %s is refused; save it as UTF-8, or raise --max-expanded",
			FormatSize(limit))
	}
	data, err := io.ReadAll(in)
	if err != nil {
		return nil, err
	}
	var order binary.ByteOrder = binary.LittleEndian
	if bigEndian {
		order = binary.BigEndian
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units))), nil
}

func (s *splitter) readByte() (byte, error) {
	c, err := s.in.ReadByte()
	if err == nil {
		s.offset++
		if c == '\n' {
			s.line++
		}
	}
	return c, err
}

// next returns the next object, which is valid JSON, and the line on which it starts. It returns
// io.EOF after the last one, and errCut for one that the file's end breaks off.
func (s *splitter) next() ([]byte, int, error) {
	for {
		c, err := s.readByte()
		if err != nil {
			return nil, s.line, err
		}
		switch c {
		case ' ', '\t', '\r', '\n', ',', '[', ']', 0x1a, 0x1e:
		case '#', '/':
			if err := s.skipComment(); err != nil {
				return nil, s.line, err
			}
		case '{':
			line := s.line
			if line != s.shared && s.readLine() {
				return s.object, line, nil
			}
			s.shared = line
			err := s.readObject()
			if err == nil && !json.Valid(s.object) {
				err = slipIn(s.object)
			}
			return s.object, line, err
		default:
			rest, _ := s.in.Peek(20)
			rest, _, _ = bytes.Cut(rest, []byte("\n"))
			return nil, s.line, syntaxError{cause: fmt.Sprintf("expected a JSON object, found %q", append([]byte{c}, rest...))}
		}
	}
}

func (s *splitter) skipComment() error {
	for {
		if c, err := s.readByte(); err != nil || c == '\n' || c == '\r' {
			return err
		}
	}
}

// readLine takes the rest of the line, if that is the rest of the object, as it is where a program wrote it.
func (s *splitter) readLine() bool {
	ahead, _ := s.in.Peek(s.in.Buffered())
	end := bytes.IndexByte(ahead, '\n')
	if end < 0 || int64(end) >= s.limit {
		return false
	}
	rest := bytes.TrimRight(ahead[:end], " \r")
	if !bytes.HasSuffix(rest, []byte("}")) {
		return false
	}
	if s.object = append(append(s.object[:0], '{'), rest...); !json.Valid(s.object) {
		return false
	}
	_, _ = s.in.Discard(len(rest)) // they are buffered
	s.offset += int64(len(rest))
	return true
}

// readObject keeps a long object only once it is known to be within the limit.
func (s *splitter) readObject() error {
	again := *s
	length, err := s.scanObject(modest)
	if err != nil || length <= modest {
		return err
	}
	again.in = bufio.NewReader(io.NewSectionReader(s.source, again.offset, s.offset-again.offset))
	again.object = make([]byte, 0, length)
	_, err = again.scanObject(length)
	s.object = again.object
	return err
}

// scanObject returns an object's length, and keeps no more of it than so many bytes.
func (s *splitter) scanObject(kept int64) (length int64, err error) {
	s.object, length = append(s.object[:0], '{'), 1
	inString, escaped, last, previous := false, false, byte('{'), byte('{')
	for depth := 1; depth > 0; {
		c, err := s.readByte()
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return 0, err
		case err != nil && previous != '\n':
			return 0, errCut
		case err != nil, c == '{' && !inString && last != ':' && last != '[' && last != ',':
			return 0, syntaxError{cause: "the object has no closing brace"}
		case length >= s.limit:
			return 0, fmt.Errorf("the object is over the limit of %s; --max-line raises it", FormatSize(s.limit))
		case inString && c == '\n':
			return 0, syntaxError{cause: "a string has no closing quote"}
		case inString:
			inString, escaped = escaped || c != '"', !escaped && c == '\\'
		case c == '#' || c == '/':
			_ = s.skipComment() // the next read meets the same error
			c = '\n'
		case c == '"':
			inString = true
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
		if c > ' ' {
			last = c
		}
		if length, previous = length+1, c; length <= kept {
			s.object = append(s.object, c)
		}
	}
	return length, nil
}
