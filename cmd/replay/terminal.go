package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"golang.org/x/term"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
)

// stdout keeps its first error, so that a report that could not be written fails the command.
var stdout = &firstError{Writer: atomicfile.Named{File: os.Stdout, Name: "standard output"}}

type firstError struct {
	io.Writer
	err error
}

func (w *firstError) Write(text []byte) (n int, _ error) {
	if w.err == nil {
		n, w.err = w.Writer.Write(text)
	}
	return n, w.err
}

// plain keeps text from a trace from acting on the terminal, or passing for a line of the report.
func plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

func plainLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "    "), "\n")
	for i := range lines {
		lines[i] = plain(lines[i])
	}
	return strings.Join(lines, "\n")
}

// say prints one line, in which nothing can be a control character.
func say(format string, args ...any) { fmt.Fprintln(stdout, plain(fmt.Sprintf(format, args...))) }

// warn is say for standard error.
func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "replay:", plain(fmt.Sprintf(format, args...)))
}

// The styles, as parameters of the terminal's SGR sequence.
const (
	bold   = "1"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
	cyan   = "1;36"
)

func styled(style, text string) string {
	if os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" || !term.IsTerminal(int(os.Stdout.Fd())) {
		return plain(text)
	}
	return "\x1b[" + style + "m" + plain(text) + "\x1b[0m"
}

// labelled prints a line that begins with a highlighted word.
func labelled(style, label, text string) { fmt.Fprintln(stdout, styled(style, label+":"), plain(text)) }

// printTable prints indented rows with their columns aligned.
func printTable(rows [][]string) {
	for _, line := range alignRows(rows) {
		fmt.Fprintln(stdout, line)
	}
}

func alignRows(rows [][]string) (lines []string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(w, "\t", plain(cell))
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // it writes to memory
	for line := range strings.Lines(aligned.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}

// grouped writes a number with commas: 8,448.
func grouped[T ~int | ~int64](n T) string {
	text := strconv.FormatInt(int64(n), 10)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

func counted[T ~int | ~int64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord quotes a word for a command that the user may paste.
func shellWord(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
