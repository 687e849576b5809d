package record

import (
	_ "embed" // the templates
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/rndv-project/rndv/internal/calls/program"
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
	t := &tabled{row: mpi.Named(strings.ToLower(plain)), large: d.name[len(plain):]}
	if t.row == nil {
		return nil, false
	}
	for i, a := range t.row.Args {
		t.names = append(t.names, a.String())
		if a.Role == mpi.Other {
			t.names[i] += fmt.Sprint(i)
		}
	}
	return t, t.body() != "" && len(t.names) > 0 && len(t.names) == len(d.declarations)
}

func (t *tabled) body() string {
	isBuffering := t.row.Class == mpi.Local && t.row.Section == "3.6"
	if t.row.Object != "" || t.row.Class == mpi.Partitioned || isBuffering {
		return "plain"
	}
	return bodies[t.row.Class]
}

func (t *tabled) write(out *strings.Builder, templates *template.Template, d declared) error {
	macro := "WRAP"
	if slices.Contains([]string{"Send", "Recv", "Isend", "Irecv"}, d.name) {
		macro = "WRAP_BUSY"
	}
	fmt.Fprintf(out, "%s(%s, (%s), (%s)) {", macro, d.name, d.signature(t.names), strings.Join(t.names, ", "))
	defer out.WriteString("}\n\n")
	return templates.ExecuteTemplate(out, t.body(), t)
}

func (t *tabled) Short() string        { return strings.TrimPrefix(mpi.Of(t.row.Code).C, "MPI_") }
func (t *tabled) Has(name string) bool { return slices.Contains(t.names, name) }
func (t *tabled) Persistent() bool     { return traces.Call(t.row.Code).Persistent() }
func (t *tabled) Neighbors() bool      { return t.row.Flow == mpi.Neighbors }
func (t *tabled) Duplicates() bool     { return t.row.Class == mpi.Duplicator }

// Real passes the call on: to the library, or to what c/relaxed.c has in its place.
func (t *tabled) Real() string {
	arguments, relaxes := "("+strings.Join(t.names, ", ")+")", "relaxes_send(c)"
	switch {
	case t.Is("bcast", "reduce", "scan", "exscan"):
		relaxes = fmt.Sprintf("relaxes_collective(c, %s, %s)", t.Or("send_count", "count"), t.Or("send_type", "type"))
	case !t.Is("send", "isend"):
		return "real" + arguments
	}
	return fmt.Sprintf("(%s ? relaxed_%s%s : real%[3]s)", relaxes, t.Short(), arguments)
}

// Turn is the enum turn of a lock, an unlock or an atomic, and is empty for other calls.
func (t *tabled) Turn() string {
	switch {
	case t.Is("win_lock"):
		return t.names[0] + " == MPI_LOCK_EXCLUSIVE ? TURN_EXCLUSIVE : TURN_SHARED"
	case t.Is("win_lock_all"):
		return "TURN_SHARED"
	case t.Is("win_unlock", "win_unlock_all"):
		return "TURN_UNLOCK"
	case program.TakesTurn(traces.Call(t.row.Code)):
		return "TURN_ATOMIC"
	}
	return ""
}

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
	case t.row.Class == mpi.Partitioned:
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
	implied := "0"
	if t.row.Class == mpi.RMA {
		implied = "1"
	}
	return t.Or(side+"_buffer", "buffer") + ", " + t.Or(side+"_count", "count", implied) +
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

// Layout is a collective's struct layout.
func (t *tabled) Layout() string {
	return fmt.Sprintf("(struct layout){%t, %t, %t, %t}",
		t.row.Blocks&mpi.Send != 0, t.row.Blocks&mpi.Recv != 0, t.row.Scatters(), t.row.Flow == mpi.ExclusivePrefix)
}

// Row and Is let a template ask the table.
func (t *tabled) Row() *mpi.Call          { return t.row }
func (t *tabled) Is(names ...string) bool { return slices.Contains(names, t.row.Text) }

// puts has the statement that records an argument, by its role.
var puts = map[mpi.Role]string{
	mpi.Value: "put(c->draft, F_VALUE, #)", mpi.Op: "put_op(c, #)", mpi.Datatype: "put_type(c, F_DATATYPE, #)",
	mpi.Target: "put(c->draft, F_EXTRA_TARGET, trace_rank(#))", mpi.Disp: "put(c->draft, F_DISP, (int64_t)(intptr_t)#)",
	mpi.TargetCount: "put(c->draft, F_EXTRA_COUNT, #)", mpi.TargetType: "put_type(c, F_EXTRA_TYPE, #)",
	mpi.Assert: "put_modes(c, #, assertions)", mpi.Amode: "put_modes(c, #, access_modes)", mpi.Path: "put_path(c, #)",
	mpi.LockType: "put(c->draft, F_MODES, # == MPI_LOCK_EXCLUSIVE ? MODE_exclusive : # == MPI_LOCK_SHARED ? 0 : MODE_other)",
	mpi.Group:    "put_group(c, #, comm)", mpi.Dims: "put_each(c->draft, F_ITEM, LIST(#), other1)",
	mpi.Color: "if (# < 0 && # != MPI_UNDEFINED) put(c->draft, F_VALUE, #)",
}

// Puts records the arguments that belong to no side.
func (t *tabled) Puts() (statements []string) {
	for i, a := range t.row.Args {
		if put := puts[a.Role]; put != "" && (a.Role != mpi.Disp || !t.Is("win_allocate", "win_allocate_shared")) {
			statements = append(statements, strings.ReplaceAll(put, "#", t.names[i]))
		}
	}
	return statements
}

func (t *tabled) Accesses() bool { return t.row.Class == mpi.RMA }
func (t *tabled) Individual() bool {
	return t.row.Pointer == mpi.Individual && t.row.Class != mpi.SplitEnd
}
func (t *tabled) Shared() bool { return t.row.Pointer == mpi.Shared }
func (t *tabled) Begins() bool { return t.row.Class == mpi.SplitBegin }

// Completes reports whether the call completes, at their origin, operations of its window or file that have no request.
func (t *tabled) Completes() bool {
	return t.row.Class == mpi.SplitEnd || t.Is("win_unlock", "win_flush", "win_flush_local",
		"win_fence", "win_complete", "win_unlock_all", "win_flush_all", "win_flush_local_all")
}
