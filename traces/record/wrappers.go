package record

import (
	_ "embed" // the templates
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

//go:embed wrappers.tmpl
var wrapperText string

// bodies names the template of each class whose wrappers come from the table.
var bodies = map[mpi.Class]string{
	mpi.Transfer: "transfer", mpi.Probe: "probe", mpi.Collective: "collective",
	mpi.Constructor: "constructor", mpi.Duplicator: "constructor", mpi.GroupConstructor: "constructor",
}

// tabled is a procedure that mpi.h declares and the table describes.
// Its parameters have mpi.h's types, and their roles as names.
type tabled struct {
	row   *mpi.Call
	large string // "_c" for a large-count twin
	names []string
}

// tabledAs reports whether a procedure's wrapper can come from the table.
func tabledAs(d declared) (*tabled, bool) {
	plain := strings.TrimSuffix(d.name, "_c")
	call, known := traces.CallNamed(plain)
	t := &tabled{row: mpi.Of(call), large: d.name[len(plain):]}
	for i, a := range t.row.Args {
		t.names = append(t.names, a.String())
		if a.Role == mpi.Other {
			t.names[i] += fmt.Sprint(i)
		}
	}
	return t, known && bodies[t.row.Class] != "" && len(t.names) == len(d.declarations)
}

func (t *tabled) write(out *strings.Builder, templates *template.Template, d declared) error {
	var parameters []string
	for i, declaration := range d.declarations {
		parameters = append(parameters, fmt.Sprintf(declaration, t.names[i]))
	}
	fmt.Fprintf(out, "WRAP(%s, (%s), (%s)) {", d.name, strings.Join(parameters, ", "), strings.Join(t.names, ", "))
	defer out.WriteString("}\n\n")
	return templates.ExecuteTemplate(out, bodies[t.row.Class], t)
}

func (t *tabled) Short() string        { return strings.TrimPrefix(t.row.C, "MPI_") }
func (t *tabled) Real() string         { return "real(" + strings.Join(t.names, ", ") + ")" }
func (t *tabled) Has(name string) bool { return slices.Contains(t.names, name) }
func (t *tabled) Persistent() bool     { return t.row.Form == mpi.Persistent }
func (t *tabled) Neighbors() bool      { return t.row.Flow == mpi.Neighbors }
func (t *tabled) Duplicates() bool     { return t.row.Class == mpi.Duplicator }

// Or returns the first of the names that is a parameter, or else the last.
func (t *tabled) Or(names ...string) string {
	if i := slices.IndexFunc(names, t.Has); i >= 0 {
		return names[i]
	}
	return names[len(names)-1]
}

// Kind is the enum request_kind of the request that the call makes.
func (t *tabled) Kind() string {
	switch {
	case t.Has("recv_peer"):
		return "RECEIVING"
	case t.Has("send_peer"):
		return "SENDING"
	}
	return "OTHER"
}

// Synchronous names the synchronous twin of a standard send, and is empty for other calls.
func (t *tabled) Synchronous() string {
	if t.row != mpi.SendIn(mpi.Standard, t.row.Form) {
		return ""
	}
	return strings.TrimPrefix(mpi.SendIn(mpi.Synchronous, t.row.Form).C, "MPI_") + t.large
}

// Data lists a side's buffer, count and type, which it may share with the other side.
func (t *tabled) Data(side string) string {
	return t.Or(side+"_buffer", "buffer") + ", " + t.Or(side+"_count", "count", "0") +
		", " + t.Or(side+"_type", "type", "MPI_BYTE")
}

// Side is a collective's side as a struct side.
func (t *tabled) Side(side string) string {
	list := func(name string) string {
		if t.Has(name) {
			return "LIST(" + name + ")"
		}
		return "NO_LIST"
	}
	return fmt.Sprintf("&(struct side){%s, %s, %s, %s}",
		t.Data(side), list(side+"_counts"), list(side+"_displs"), t.Or(side+"_types", "NULL"))
}

// Who says on which ranks a collective's side is significant.
func (t *tabled) Who(side string) string {
	if atRoot := t.row.Flow.AtRoot(); atRoot == mpi.Send && side == "send" || atRoot == mpi.Recv && side == "recv" {
		return "root"
	}
	return "leaf"
}
