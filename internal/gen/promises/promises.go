// Package promises holds tests, in C and Fortran, of what the standard promises beyond the movement of data.
// Each judges itself against a naive model of its own, and so is its own reproducer.
//
// A file is paragraphs. One that begins with a comment of a section and a rule is a promise, and any other is a helper.
package promises

import (
	"embed"
	"regexp"
	"slices"
	"strings"
	"sync"
)

//go:embed c fortran
var sources embed.FS

// The families of promises that need more than a plain job.
const (
	Threads = "threads"
	Fortran = "fortran"
)

// Draws is how many more times a run tries a promise that makes random choices.
const Draws = 2

// Promise is one test.
type Promise struct {
	Name, Function string
	Section, Rule  string
	Family         string
	Draws          bool // it makes random choices
	Slow           bool // it may take many seconds
	Disputed       bool // the standard implies it, and does not say it
	Code           string
}

var heading = regexp.MustCompile(`(?s)^(?:/\*|!) (\d[\d.]*)(?:, disputed)?: ([^\n]*?)\.(?: \*/)?\n(?:static void|subroutine) (\w+)`)

var parsed = sync.OnceValues(func() (all []Promise, helpers map[string][]string) {
	helpers = map[string][]string{}
	for _, folder := range []string{"c", Fortran} {
		files, _ := sources.ReadDir(folder) // they are embedded
		for _, file := range files {
			text, _ := sources.ReadFile(folder + "/" + file.Name())
			for _, paragraph := range strings.Split(strings.TrimSpace(string(text)), "\n\n")[1:] {
				m := heading.FindStringSubmatch(paragraph)
				if m == nil {
					helpers[folder] = append(helpers[folder], paragraph)
					continue
				}
				p := Promise{Name: strings.ReplaceAll(m[3], "_", "-"), Function: m[3], Section: m[1], Rule: m[2], Code: paragraph}
				p.Draws, p.Slow = strings.Contains(paragraph, "draw"), strings.Contains(paragraph, "takes seconds")
				p.Disputed = strings.Contains(m[0], ", disputed: ")
				if folder == Fortran {
					p.Family = Fortran
				} else if strings.Contains(file.Name(), Threads) {
					p.Family = Threads
				}
				all = append(all, p)
			}
		}
	}
	return all, helpers
})

// All lists the promises, by chapter.
func All() []Promise {
	all, _ := parsed()
	return all
}

// Helpers returns the other paragraphs of "c" or of Fortran, each after those that it needs.
func Helpers(language string) []string {
	_, helpers := parsed()
	return helpers[language]
}

// Names lists the names of All.
func Names() (names []string) {
	for _, p := range All() {
		names = append(names, p.Name)
	}
	return names
}

// Named returns a promise that exists.
func Named(name string) Promise {
	return All()[slices.IndexFunc(All(), func(p Promise) bool { return p.Name == name })]
}
