package convert

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/host/textfile"
)

// eachLine visits a file's lines that have words, less their comments.
func eachLine(p piece, l *line, visit func() error) error {
	file, err := p.open()
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(textfile.AsUTF8(file))
	lines.Buffer(l.buffer[:], 64<<20)
	lines.Split(wholeLines)
	for number := 0; lines.Scan(); {
		for rest := lines.Bytes(); len(rest) > 0; {
			number++
			rest = l.split(rest)
			if len(l.words) == 0 {
				continue
			}
			if err := visit(); err != nil {
				return fmt.Errorf("%s: %w", strings.TrimPrefix(fmt.Sprintf("%s, line %d", p.name, number), ", "), err)
			}
		}
	}
	return lines.Err()
}

// wholeLines takes as many lines as there are. A last carriage return may yet be followed by its line feed.
func wholeLines(data []byte, atEOF bool) (int, []byte, error) {
	end := len(data)
	if !atEOF {
		end = bytes.LastIndexAny(bytes.TrimSuffix(data, []byte("\r")), "\r\n") + 1
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// line is one line in words. It keeps the first error in reading them as numbers.
type line struct {
	text   []byte
	words  []word
	err    error
	buffer [32 << 10]byte
}

type word struct {
	from, to int32
	value    int64 // negative unless the word is a short run of digits
}

var inWords = func() (all [256]bool) {
	for c := range all {
		all[c] = c > ' ' && c != '#'
	}
	return all
}()

// split reads the first line of text, and returns the rest.
func (l *line) split(text []byte) (rest []byte) {
	const mostDigits = 15
	words, at := l.words[:0], 0
	for uint(at) < uint(len(text)) {
		c := text[at]
		if !inWords[c] {
			if c == '\n' || c == '\r' || c == '#' {
				break
			}
			at++
			continue
		}
		from, value := at, int64(0)
		for ; uint(at) < uint(len(text)) && text[at]-'0' <= 9; at++ {
			value = value*10 + int64(text[at]-'0')
		}
		digits := at - from
		for uint(at) < uint(len(text)) && inWords[text[at]] {
			at++
		}
		if digits > mostDigits || digits < at-from {
			value = -1
		}
		words = append(words, word{int32(from), int32(at), value})
	}
	l.text, l.words = text, words
	for at < len(text) && text[at] != '\n' && text[at] != '\r' {
		at++
	}
	if at+1 < len(text) && text[at] == '\r' && text[at+1] == '\n' {
		at++
	}
	return text[min(at+1, len(text)):]
}

func (l *line) word(i int) []byte { return l.text[l.words[i].from:l.words[i].to] }

// whole returns the line from its first word to its last.
func (l *line) whole() string { return string(l.text[l.words[0].from:l.words[len(l.words)-1].to]) }

// required is the default of a number that must be there.
const required = math.MinInt64

func (l *line) number(i int, absent int64) int64 {
	switch {
	case i >= len(l.words) && absent != required:
		return absent
	case i >= len(l.words):
		l.err = cmp.Or(l.err, fmt.Errorf("%s needs more arguments", l.word(1)))
		return 0
	case l.words[i].value >= 0:
		return l.words[i].value
	}
	x, err := strconv.ParseFloat(string(l.word(i)), 64)
	if err != nil || !(math.Abs(x) < 1<<60) {
		l.err = cmp.Or(l.err, fmt.Errorf("%.40q is not a number", l.word(i)))
		return 0
	}
	return int64(math.Round(x))
}
