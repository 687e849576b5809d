package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/host/sourcefile"
	"github.com/rndv-project/rndv/internal/host/textfile"
	"github.com/rndv-project/rndv/ref/check"
)

// surroundings returns the lines that go below a finding's call: its source, and its callers up to the user's code.
func surroundings(e check.Event) []string {
	const pastProgram = 3 // a wrapper or two may be the program's too
	lines, callers := quote(e.File, e.Source), e.Callers.Frames()
	if len(callers) == 0 {
		return lines
	}
	program := callers[len(callers)-1].Module
	isProgram := func(f check.Frame) bool { return f.Module == program }
	own := -1
	if e.Module != program && (program != "" || e.File == "") {
		own = slices.IndexFunc(callers, isProgram)
	}
	for i, f := range callers[:min(own+1+pastProgram, len(callers))] {
		if f.File != "" && f.Function != "" {
			lines = append(lines, fmt.Sprintf("called from %s (%s)", f.Source, f.Function))
		} else {
			lines = append(lines, "called from "+f.Source)
		}
		if i == own {
			lines = append(lines, quote(f.File, f.Source)...)
		}
	}
	return lines
}

var sourceFiles = map[string][]string{}

// quote returns the line that a place such as "halo.c:41" names, if its file is here.
func quote(file, place string) []string {
	const widest = 160
	lines, known := sourceFiles[file]
	if info, err := os.Stat(file); !known && err == nil && info.Mode().IsRegular() && sourcefile.IsNamed(file) {
		text, _ := textfile.Read(file) // one that cannot be read is not quoted
		lines = strings.Split(text, "\n")
		sourceFiles[file] = lines
	}
	number, _ := strconv.Atoi(place[strings.LastIndexByte(place, ':')+1:])
	if number < 1 || number > len(lines) {
		return nil
	}
	text := []rune(strings.Join(strings.Fields(lines[number-1]), " "))
	if len(text) > widest {
		text = append(text[:widest], '…')
	}
	return []string{fmt.Sprintf("%d | %s", number, string(text))}
}
