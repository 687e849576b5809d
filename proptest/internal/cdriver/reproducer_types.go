package cdriver

import (
	"fmt"
	"os"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/typegen"
	"github.com/rndv-project/rndv/proptest/internal/plan"
	"github.com/rndv-project/rndv/ref/check"
)

func list[T any](element string, values []T) string {
	if len(values) == 0 {
		return "(" + element + "[1]){0}"
	}
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = fmt.Sprint(v)
	}
	return "(" + element + "[]){" + strings.Join(parts, ", ") + "}"
}

func (w *reproducer) typeName(index int) string {
	switch {
	case index == plan.None:
		return "MPI_BYTE"
	case w.Types[index].Spec.Predefined():
		return "MPI_" + strings.ToUpper(w.Types[index].Spec.Name)
	}
	return fmt.Sprint("type", index)
}

// types builds the program's first n types.
func (w *reproducer) types(n int) {
	for i, t := range w.Types[:n] {
		if t.Spec.Predefined() {
			continue
		}
		name := w.typeName(i)
		w.declare("MPI_Datatype", name)
		w.line("%s, MPI_Type_commit(&%s);", os.Expand(constructors[t.Spec.Name], func(arg string) string { return w.typeArgument(i, arg) }), name)
		switch f := w.fault; {
		case f.Kind != check.Datatype || f.Type != i:
			if defined, _ := t.Defined(); !defined {
				w.getBounds("", name)
				w.line("if (lb != %d || extent != %d) return MPI_Finalize(); /* allowed too, but needs another test */", t.LB(), t.Extent())
			}
		case f.Figure == "size":
			w.declare("int", "size")
			w.line("MPI_Type_size(%s, &size);", name)
			w.line("assert(size == %d);", f.Want)
		case f.Figure != "":
			w.getBounds(f.Figure[:strings.Index(f.Figure, "_")+1], name)
			w.line("assert(%s == %d);", f.Figure, f.Want)
		}
	}
}

func (w *reproducer) getBounds(prefix, typeName string) {
	w.declare("MPI_Aint", prefix+"lb")
	w.declare("MPI_Aint", prefix+"extent")
	w.line("MPI_Type_get_%[1]sextent(%[2]s, &%[1]slb, &%[1]sextent);", prefix, typeName)
}

func (w *reproducer) typeArgument(index int, arg string) string {
	t := w.Types[index]
	var names []string
	switch arg {
	case "new":
		return "&" + w.typeName(index)
	case "old":
		return w.typeName(t.Old[0])
	case "olds":
		for _, old := range t.Old {
			names = append(names, w.typeName(old))
		}
		return list("MPI_Datatype", names)
	case "order":
		return map[bool]string{false: "MPI_ORDER_C", true: "MPI_ORDER_FORTRAN"}[t.Spec.Fortran]
	}
	values := t.Spec.Args[arg[1]-'0']
	for _, v := range values {
		switch {
		case arg[0] == 'd':
			names = append(names, "MPI_DISTRIBUTE_"+[]string{"BLOCK", "CYCLIC", "NONE"}[v])
		case arg[0] == 'g' && v == typegen.DefaultArg:
			names = append(names, "MPI_DISTRIBUTE_DFLT_DARG")
		default:
			names = append(names, fmt.Sprint(v))
		}
	}
	switch arg[0] {
	case 'v':
		return names[0]
	case 'n':
		return fmt.Sprint(len(names))
	case 'a':
		return list("MPI_Aint", names)
	}
	return list("int", names)
}
