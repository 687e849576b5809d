package debuginfo

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/host/textfile"
)

// source is a file of the program, cut into tokens. Fortran's are in lower case.
type source struct {
	tokens []token
	calls  map[string][]int // where each name of MPI's stands, in lower case
	loops  map[int]bool     // the lines of loops that do not count: while, for (;;) and a bare do
}

type token struct {
	text string
	line int
}

var (
	cToken       = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|->|\n|\S`)
	fortranToken = regexp.MustCompile(`![^\n]*|"[^"\n]*"|'[^'\n]*'|\w+|\n|[^\s&]`)
	// In fixed form: a comment line, or the label and the continuation mark.
	fixedMargin = regexp.MustCompile(`(?m)^(?:[c*].*|[ \d]{5}[^\t\n])`)
)

// source returns an empty one for a file that is gone, or that has changed since the module was built.
func (in *Instruction) source() *source {
	m := in.module
	if m.sources[in.File] == nil {
		var text string
		if info, err := os.Stat(in.File); err == nil && info.Mode().IsRegular() && !info.ModTime().After(m.built) {
			text, _ = textfile.Read(in.File)
		}
		m.sources[in.File] = tokenize(text, in.unit.isIn(fortranLanguages), strings.ToLower(path.Ext(in.File)))
	}
	return m.sources[in.File]
}

func tokenize(text string, inFortran bool, extension string) *source {
	pattern := cToken
	if inFortran {
		pattern, text = fortranToken, strings.ToLower(text)
	}
	if inFortran && slices.Contains([]string{".f", ".for", ".ftn", ".f77"}, extension) {
		text = fixedMargin.ReplaceAllString(text, "")
	}
	s, line := &source{calls: map[string][]int{}, loops: map[int]bool{}}, 1
	for _, word := range pattern.FindAllString(text, -1) {
		isComment := strings.HasPrefix(word, "//") || strings.HasPrefix(word, "/*") || inFortran && word[0] == '!'
		if name := strings.ToLower(word); strings.HasPrefix(name, "mpi_") {
			name = strings.TrimSuffix(name, "_c")
			s.calls[name] = append(s.calls[name], len(s.tokens))
		}
		if n := len(s.tokens); word == "while" || n > 1 && word == ";" && s.tokens[n-1].text == ";" && s.tokens[n-2].text == "(" ||
			n > 0 && word == "\n" && s.tokens[n-1] == (token{"do", line}) && (!inFortran || n < 2 || s.tokens[n-2].text != "end") {
			s.loops[line] = true
		}
		if !isComment && word != "\n" {
			s.tokens = append(s.tokens, token{word, line})
		}
		line += strings.Count(word, "\n")
	}
	return s
}

// MayWait reports whether the instruction is near the head or the foot of a loop that may wait for something, and whether its source is there to tell.
func (in *Instruction) MayWait() (may, known bool) {
	const near = 3
	if in.unit == nil {
		return false, false
	}
	s := in.source()
	for line := in.Line.Line - near; line <= in.Line.Line+near; line++ {
		may = may || s.loops[line]
	}
	return may, len(s.tokens) > 0
}

// arguments returns those of the one call of a procedure that reaches over a line, or nil.
func (s *source) arguments(procedure string, line int) (found [][]string) {
	for _, at := range s.calls[strings.ToLower(procedure)] {
		if s.tokens[at].line > line {
			break
		}
		arguments, last := listAt(s.tokens[at+1:])
		if last >= line && found != nil {
			return nil
		}
		if last >= line {
			found = arguments
		}
	}
	return found
}

// listAt splits the list in parentheses that the tokens begin with, and returns its last line.
func listAt(tokens []token) (items [][]string, lastLine int) {
	const longest = 1024
	if len(tokens) == 0 || tokens[0].text != "(" {
		return nil, 0
	}
	var item []string
	depth := 0
	for _, t := range tokens[1:min(len(tokens), longest)] {
		if depth == 0 && (t.text == "," || t.text == ")") {
			if items, item = append(items, item), nil; t.text == ")" {
				return items, t.line
			}
			continue
		}
		item, depth = append(item, t.text), depth+nesting(t.text)
	}
	return nil, 0
}

func nesting(word string) int {
	switch word {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	}
	return 0
}
