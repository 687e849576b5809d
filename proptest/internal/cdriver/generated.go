package cdriver

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/cwriter"
	"github.com/rndv-project/rndv/internal/gen/promises"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// header is the driver's switches. Their codes are indices into the lists that wire.go uses too.
type header struct {
	strings.Builder
	has declared
}

// switchOn leaves out the cases that the library could not compile.
func (h *header) switchOn(head, tail string, names []string, body func(name string) string) {
	fmt.Fprintf(h, "static %s {\n  switch (code) {\n", head)
	for code, name := range names {
		if text := body(name); h.has.missing(text) == "" {
			fmt.Fprintf(h, "  case %d: %s break;\n", code, text)
		}
	}
	fmt.Fprintf(h, "  }\n  %s\n}\n\n", tail)
}

func generatedHeader(has declared, fortran bool) string {
	h := &header{has: has}
	fmt.Fprintf(h, "enum { CONSTRUCTORS = %d, TYPES = %d };\n\n", len(cases.Constructors), len(typeNames))
	h.switchOn("int construct(int code, const struct list *args, int fortran, MPI_Datatype *old, MPI_Datatype *made)", "return MPI_SUCCESS;", typeNames, construction)
	h.switchOn("void make_comm(int code, MPI_Comm *comm)", "", append([]string{""}, cases.Comms...), func(name string) string {
		return strings.ReplaceAll(commMakers[name], "$new", "comm")
	})
	h.switchOn("MPI_Op operator_of(int code)", "return MPI_OP_NULL;", append([]string{""}, cases.Ops...), func(name string) string {
		return "return " + operatorName(name) + ";"
	})
	h.WriteString("static int modes_of(int bits) {\n  return 0")
	for mode := traces.NoCheck; mode <= traces.Append; mode <<= 1 {
		if mode != traces.Exclusive {
			fmt.Fprintf(h, " | (bits & %d ? %s : 0)", mode, cwriter.Modes(mode))
		}
	}
	h.WriteString(";\n}\n\n")
	h.promises(fortran)
	table := statements()
	const parameters = "struct side *s, struct side *r, struct side *t, struct extra *x, MPI_Comm comm, int root, MPI_Op op, int slot, int probe, struct list slots"
	h.switchOn("void call(int code, "+parameters+")", "", callNames, func(name string) string {
		return os.Expand(table[name], driverArgument) + aftermath(mpi.Named(strings.TrimSuffix(name, "_c")))
	})
	return h.String()
}

func construction(name string) string {
	if cwriter.Constructors[name] == "" {
		return "*made = " + cwriter.Constant(name) + ";"
	}
	return "return " + os.Expand(cwriter.Constructors[name], func(arg string) string {
		if text := map[string]string{"old": "old[0]", "olds": "old", "new": "made", "order": "fortran ? MPI_ORDER_FORTRAN : MPI_ORDER_C"}[arg]; text != "" {
			return text
		}
		form := map[byte]string{'v': "%s.aints[0]", 'n': "%s.n", 'i': "%s.ints", 'a': "%s.aints", 'd': "distributions(%s)", 'g': "dargs(%s)"}[arg[0]]
		return fmt.Sprintf(form, "args["+arg[1:]+"]")
	}) + ";"
}

var (
	driverFields = map[string]string{
		"buf": "address", "base": "base", "count": "count", "type": "type", "types": "types", "tag": "tag",
		"counts": "counts.ints", "displs": "displs.ints", "bigcounts": "counts.counts", "bigdispls": "displs.aints",
	}
	driverArguments = map[string]string{
		"dest": "s->peer", "source": "r->peer", "slots": "slots.n, slots.ints", "sfresh": "initialize(s->memory)", "rlook": "look(r->memory);",
		"target": "t->peer", "disp": "x->disp", "where": "attached[t->peer] + x->disp", "value": "x->value", "promise": "x->promise",
		"modes": "modes_of(x->modes)", "lock": fmt.Sprintf("x->modes & %d ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED", traces.Exclusive),
		"list": "x->list.ints", "length": "x->list.n", "first": "x->list.ints[0]", "last": "x->list.ints[x->list.n - 1]",
	}
)

func driverArgument(arg string) string {
	if field := driverFields[arg[1:]]; field != "" {
		return arg[:1] + "->" + field
	}
	return cmp.Or(driverArguments[arg], arg)
}

// aftermath is what the driver does once it has made a window or a file.
func aftermath(row *mpi.Call) string {
	switch {
	case row == nil || !row.MakesComm():
		return ""
	case row.Object == "file":
		return " abandoned = err[slot];"
	}
	return " memset(attached, 0, sizeof attached); if (!(abandoned = err[slot])) MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);"
}

func (h *header) promises(fortran bool) {
	var code string
	for _, p := range promises.All() {
		if p.Family != promises.Fortran && h.has.missing(p.Code) == "" {
			code += "\n" + p.Code + "\n"
		}
	}
	h.WriteString(withHelpers(code, promises.Helpers("c")) + "\nvoid keep_promise_in_fortran(int code, int rank, int ranks, int seed);\n\n")
	h.switchOn("void keep_promise(int code)", "", promiseNames, func(name string) string {
		switch p := promises.Named(name); {
		case p.Family == promises.Fortran && fortran:
			return "keep_promise_in_fortran(code, rank, ranks, seed);"
		case p.Family == promises.Fortran || h.has.missing(p.Code) != "":
			return "lacks(1);"
		default:
			return p.Function + "();"
		}
	})
}
