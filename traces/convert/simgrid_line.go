package convert

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/host/textfile"
)

// eachLine visits the files' lines that have words, less their comments. Another goroutine reads ahead, and finds the words.
func eachLine(pieces []piece, l *line, visit func() error) error {
	const ahead = 4
	spare, ready := make(chan *block, ahead), make(chan *block, ahead)
	for range ahead {
		spare <- new(block)
	}
	var failure error
	go func() {
		defer close(ready)
		buffer := make([]byte, 32<<10)
		for i := 0; i < len(pieces) && failure == nil; i++ {
			failure = readBlocks(pieces[i], buffer, spare, ready)
		}
	}()
	defer close(spare)
	for b := range ready {
		first := 0
		for _, end := range b.lines {
			l.text, l.words, first = b.text, b.words[first:end.words], end.words
			if err := visit(); err != nil {
				return fmt.Errorf("%s: %w", strings.TrimPrefix(fmt.Sprintf("%s, line %d", b.file, end.number), ", "), err)
			}
		}
		spare <- b
	}
	return failure
}

// A block is some whole lines of a file, in words.
type block struct {
	file  string
	text  []byte
	words []word
	lines []lineEnd
}

type lineEnd struct{ number, words int }

// readBlocks stops early, with an error, when no more blocks are wanted.
func readBlocks(p piece, buffer []byte, spare <-chan *block, ready chan<- *block) error {
	file, err := p.open()
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(textfile.AsUTF8(file))
	lines.Buffer(buffer, 64<<20)
	lines.Split(wholeLines)
	for number := 0; lines.Scan(); {
		b, isWanted := <-spare
		if !isWanted {
			return io.ErrClosedPipe
		}
		b.file, b.text, b.words, b.lines = p.name, append(b.text[:0], lines.Bytes()...), b.words[:0], b.lines[:0]
		for at := 0; at < len(b.text); {
			before := len(b.words)
			number++
			if at = b.split(at); len(b.words) > before {
				b.lines = append(b.lines, lineEnd{number, len(b.words)})
			}
		}
		ready <- b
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
	text  []byte
	words []word
	err   error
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

// split adds the words of the line that begins at a place, and returns where the next begins.
func (b *block) split(at int) int {
	const mostDigits = 15
	text, words := b.text, b.words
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
	b.words = words
	for at < len(text) && text[at] != '\n' && text[at] != '\r' {
		at++
	}
	if at+1 < len(text) && text[at] == '\r' && text[at+1] == '\n' {
		at++
	}
	return at + 1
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
