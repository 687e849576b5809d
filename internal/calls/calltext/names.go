package calltext

import (
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

// Procedure numbers the names of the procedures that share a [traces.Call]. Zero is the call's own name.
type Procedure uint32

type procedures struct {
	numbers map[string]Procedure
	names   []string
}

// ProcedureName returns an event's procedure as text traces would name it: "isend", "win_fence", "type_vector".
func ProcedureName(tables *traces.Tables, e *traces.Event) string {
	switch {
	case e.Name != "":
		return e.Name
	case e.Call != traces.TypeCreate || e.Type == traces.NullType:
		return e.Call.String()
	}
	constructor, _, made := strings.Cut(strings.ToLower(tables.Types[e.Type].Expr), "(")
	constructor = strings.TrimSpace(constructor)
	for _, prefix := range []string{"mpi_", "type_", "create_"} {
		constructor = strings.TrimPrefix(constructor, prefix)
	}
	switch {
	case !made || constructor == "opaque":
		return e.Call.String()
	case slices.Contains([]string{"contiguous", "vector", "indexed", "dup"}, constructor):
		return "type_" + constructor
	}
	return "type_create_" + constructor
}

// MPIName spells a procedure's name as C does.
func MPIName(procedure string) string { return (&traces.Event{Name: procedure}).MPIName() }

// Procedure returns the number of an event's name.
func (n *Namer) Procedure(e *traces.Event) Procedure {
	if e.Name == "" && e.Call != traces.TypeCreate {
		return 0
	}
	p, name := n.procedures, ProcedureName(n.Tables, e)
	if p.numbers[name] == 0 {
		p.names = append(p.names, name)
		p.numbers[name] = Procedure(len(p.names))
	}
	return p.numbers[name]
}

// ProcedureName is the function of that name, for a call whose event is gone.
func (n Namer) ProcedureName(call traces.Call, p Procedure) string {
	if p == 0 {
		return call.String()
	}
	return n.procedures.names[p-1]
}

// Name spells a call as C does.
func (n Namer) Name(call traces.Call, p Procedure) string { return MPIName(n.ProcedureName(call, p)) }
