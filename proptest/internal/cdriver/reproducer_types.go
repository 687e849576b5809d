package cdriver

import (
	"fmt"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cwriter"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/ref/check"
)

func (w *reproducer) typeName(index int) string {
	switch {
	case index == plan.None:
		return "MPI_BYTE"
	case w.Types[index].Spec.Predefined():
		return cwriter.Constant(w.Types[index].Spec.Name)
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
		w.line("%s, MPI_Type_commit(&%s);", cwriter.Construct(t.Spec.Name, w.typeArguments(i)), name)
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

func (w *reproducer) typeArguments(index int) cwriter.TypeArgs {
	t := w.Types[index]
	args := cwriter.TypeArgs{New: w.typeName(index), Order: "c"}
	if t.Spec.Fortran {
		args.Order = "fortran"
	}
	for _, old := range t.Old {
		args.Old = append(args.Old, w.typeName(old))
	}
	for i := range t.Spec.Args {
		args.Numbers = append(args.Numbers, t.Spec.Words(i))
	}
	return args
}
