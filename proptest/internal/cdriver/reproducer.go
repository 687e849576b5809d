package cdriver

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cwriter"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/ref/check"
)

// patience is how many seconds a reproducer runs before it takes itself to hang.
const patience = 4

// reproducer gathers the body of main.
type reproducer struct {
	*plan.Program
	fault     *plan.Fault
	truncates bool // so some calls must fail
	body      strings.Builder
	variables map[string][]string // by type
	slots     int                 // the most that a rank names
}

func (w *reproducer) line(format string, args ...any) {
	w.body.WriteString(indented(fmt.Sprintf(format, args...)) + "\n")
}

func indented(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

func (w *reproducer) declare(cType, name string) {
	if !slices.Contains(w.variables[cType], name) {
		w.variables[cType] = append(w.variables[cType], name)
	}
}

// Heading returns the comment that a reproducer begins with.
func Heading(id, message string, ranks int) string {
	return fmt.Sprintf("/* %s: %s.\n * Run it on %d ranks. It exits with 0 on a library that keeps the standard. */\n",
		cwriter.CommentText(id), cwriter.CommentText(message), ranks)
}

// Reproducer returns a C program that fails on a library with the fault, and passes on a right one.
func Reproducer(p *plan.Program, f *plan.Fault, id string) string {
	if len(p.Promises) > 0 {
		return promiseReproducer(p, f, id)
	}
	w := &reproducer{Program: p, fault: f, variables: map[string][]string{}, slots: 1}
	w.truncates = slices.ContainsFunc(p.Ranks, func(r plan.Rank) bool { return slices.ContainsFunc(r.Slots, plan.Slot.Truncates) })
	if f.Kind == check.Datatype {
		w.types(f.Type + 1)
	} else {
		w.declare("int", "n")
		if f.Aged {
			w.declare("MPI_Datatype", "spare")
			w.line("for (n = 0; n < 4096; n++) MPI_Type_contiguous(1, MPI_INT, &spare);")
		}
		w.types(len(p.Types))
		w.calls()
	}
	code := withHelpers(w.main(), ownHelpers())
	var b strings.Builder
	b.WriteString(Heading(id, f.Message, len(p.Ranks)) + includes(code))
	for _, array := range []string{"MPI_Request req", "MPI_Status st", "MPI_Message msg", "int err", "int misdeed"} {
		if regexp.MustCompile(`\b` + strings.Fields(array)[1] + `\[`).MatchString(code) {
			fmt.Fprintf(&b, "static %s[%d];\n", array, w.slots)
		}
	}
	return b.String() + code
}

// includes returns the lines for the headers that some code needs.
func includes(code string) (text string) {
	if strings.Contains(code, "memfd_create") {
		text = "#define _GNU_SOURCE\n"
	}
	for _, header := range [][2]string{
		{"assert", `assert\(`}, {"mpi", ""}, {"pthread", "pthread_"}, {"sched", "sched_yield"}, {"stdint", `int\d+_t|INT64_MIN`}, {"stdio", "printf"},
		{"stdlib", `alloc\(|exit\(`}, {"string", `\b(mem(cpy|set|cmp)|str(cmp|len|cat))\(`}, {"sys/mman", "mmap"}, {"time", "clock_gettime"},
		{"unistd", `(alarm|usleep|ftruncate)\(`},
	} {
		if regexp.MustCompile(header[1]).MatchString(code) {
			text += "#include <" + header[0] + ".h>\n"
		}
	}
	return text
}

func (w *reproducer) main() string {
	body := w.body.String()
	if regexp.MustCompile(`\brank\b`).MatchString(body) {
		w.declare("int", "rank")
		body = "  MPI_Comm_rank(MPI_COMM_WORLD, &rank);\n" + body
	}
	for name, cType := range map[string]string{"win": "MPI_Win", "file": "MPI_File", "window_memory": "void *"} {
		if regexp.MustCompile(`&` + name + `\b`).MatchString(body) {
			w.declare(cType, name)
		}
	}
	if strings.Contains(body, "share_addresses") {
		w.declare("MPI_Aint", fmt.Sprintf("attached[%d]", len(w.Ranks)))
	}
	text := "\nint main(int argc, char **argv) {\n"
	for _, cType := range slices.Sorted(maps.Keys(w.variables)) {
		text += fmt.Sprintf("  %s %s;\n", cType, strings.Join(w.variables[cType], ", "))
	}
	return text + "  MPI_Init(&argc, &argv);\n" + body + "  return MPI_Finalize();\n}\n"
}

func ownHelpers() (paragraphs []string) {
	for _, file := range []string{"c/reproducer.h", "c/helpers.h"} {
		text, _ := sources.ReadFile(file) // it is embedded
		paragraphs = append(paragraphs, strings.Split(strings.TrimSpace(string(text)), "\n\n")...)
	}
	return paragraphs
}

var helperName = regexp.MustCompile(`(?m)^(?:static inline .*?|subroutine |integer function )(\w+)\(`)

// withHelpers puts before some code the helpers that it needs.
func withHelpers(code string, helpers []string) string {
	for _, paragraph := range slices.Backward(helpers) {
		if name := helperName.FindStringSubmatch(paragraph); name != nil && regexp.MustCompile(`\b`+name[1]+`[(,)]`).MatchString(code) {
			code = "\n" + paragraph + "\n" + code
		}
	}
	return code
}
