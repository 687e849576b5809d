package record

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// questions are what the C code asks of a call's row.
var questions = map[string]func(traces.Call) bool{
	"posts_send":       traces.Call.Sends,
	"is_persistent":    traces.Call.Persistent,
	"takes_handle":     traces.Call.TakesHandle,
	"chooses":          traces.Call.Chooses,
	"peeks":            func(c traces.Call) bool { return mpi.Of(c).Peeks },
	"is_poll":          traces.Call.Polls,
	"is_over_new_comm": traces.Call.OverNewComm,
	"is_over_comm": func(c traces.Call) bool {
		return mpi.Of(c).IsCollective() && !c.OverNewComm() && !c.OneSided()
	},
	"is_partitioned": func(c traces.Call) bool { return mpi.Of(c).Class == mpi.Partitioned },
	"makes_request":  func(c traces.Call) bool { return mpi.Of(c).Takes(mpi.NewRequest) },
	"takes_message": func(c traces.Call) bool {
		return (c.Receives() || c.Probes()) && mpi.Of(c).Takes(mpi.Message) == c.Probes()
	},
}

// generatedHeaders gives the C code the event model's own numbers and names.
func generatedHeaders() map[string]string {
	var numbers, predefined strings.Builder
	for row := range mpi.Calls {
		name := strings.TrimPrefix(row.C, "MPI_")
		if row.OneSided() {
			name = row.Text
		}
		fmt.Fprintf(&numbers, "#define CALL_%s %d\n", name, row.Code)
	}
	for _, name := range slices.Sorted(maps.Keys(questions)) {
		fmt.Fprintf(&numbers, "static inline bool %s(int call) {\n    switch (call) {\n", name)
		for row := range mpi.Calls {
			if questions[name](traces.Call(row.Code)) {
				fmt.Fprintf(&numbers, "    case %d:\n", row.Code)
			}
		}
		numbers.WriteString("        return true;\n    }\n    return false;\n}\n")
	}
	for class := traces.Success; class <= traces.ErrArg; class++ {
		fmt.Fprintf(&numbers, "#define ERR_%s %d\n", class, class)
	}
	for op := traces.OpSum; op <= traces.OpNoOp; op++ {
		fmt.Fprintf(&numbers, "#define OP_%s %d\n", op, op)
	}
	for mode := traces.NoCheck; mode <= traces.OtherMode; mode <<= 1 {
		fmt.Fprintf(&numbers, "#define MODE_%s %d\n", mode.Names()[0], mode)
	}
	for _, name := range datatype.Names() {
		macro := "MPI_" + strings.ToUpper(name)
		condition := "defined(" + macro + ")"
		if name == "lb" || name == "ub" { // Open MPI may define these as errors
			condition += " && (!defined(OPEN_MPI) || OMPI_ENABLE_MPI1_COMPAT)"
		}
		fmt.Fprintf(&predefined, "#if %s\npredefine(%s, %q);\n#endif\n", condition, macro, name)
	}
	return map[string]string{"numbers.h": numbers.String(), "predefined.h": predefined.String()}
}
