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
	limit  int64
	line   int
	offset int64
	object []byte
	shared int // the last line that was found to hold more or less than one object
}

func newSplitter(source io.Reader, limits Limits) (*splitter, error) {
	in := bufio.NewReaderSize(source, 64<<10)
	start, _ := in.Peek(3) // a shorter file has no byte order mark
	switch {
	case bytes.HasPrefix(start, []byte("\xef\xbb\xbf")):
		_, _ = in.Discard(3)
	case len(start) == 3 && (start[0] >= 0xfe || (start[0] == 0) != (start[1] == 0)):
		text, err := fromUTF16(in, start[0] == 0xfe || start[0] == 0, limits.Expanded)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReader(bytes.NewReader(bytes.TrimPrefix(text, []byte("\xef\xbb\xbf"))))
	}
	return &splitter{in: in, limit: limits.LineBytes, line: 1}, nil
}

func fromUTF16(in io.Reader, bigEndian bool, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(in, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("UTF-16 text of over %s is refused; save it as UTF-8, or raise --max-expanded",
			FormatSize(limit))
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

func (s *splitter) readObject() error {
	s.object = append(s.object[:0], '{')
	inString, escaped, last := false, false, byte('{')
	for depth := 1; depth > 0; {
		c, err := s.readByte()
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case err != nil && s.object[len(s.object)-1] != '\n':
			return errCut
		case err != nil, c == '{' && !inString && last != ':' && last != '[' && last != ',':
			return syntaxError{cause: "the object has no closing brace"}
		case int64(len(s.object)) >= s.limit:
			return fmt.Errorf("the object is over the limit of %s; --max-line raises it", FormatSize(s.limit))
		case inString && c == '\n':
			return syntaxError{cause: "a string has no closing quote"}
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
		s.object = append(s.object, c)
	}
	return nil
}
