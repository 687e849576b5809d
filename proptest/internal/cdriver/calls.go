package cdriver

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/cwriter"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// The C of each call is written once, with $names for its arguments. The driver
// reads those from a batch and a reproducer spells them out, so the two cannot differ.

// statements returns the C for each name that a plan.Op can have.
func statements() map[string]string {
	table := map[string]string{}
	for row := range mpi.Calls {
		switch {
		case !isDriven(row):
		case row.Takes(mpi.Requests):
			table[row.Text] = "complete(" + strings.ToUpper(row.Text) + ", $slots);"
		default:
			table[row.Text] = "keep($slot, " + cwriter.Call(row, func(a mpi.Arg) string { return placeholder(row, a) }) + ");"
			if row.Takes(mpi.Flag) {
				table[row.Text] = "for (int flag = 0; !flag && !err[$slot]; sched_yield()) " + table[row.Text]
			}
		}
	}
	maps.Copy(table, map[string]string{
		"request_free": "if (req[$slot] != MPI_REQUEST_NULL) " + table["request_free"],
		"startall":     "start_all($slots);",
		plan.Watch:     "watch($slot);",
		plan.Refill:    "fill($sbase, $scount, $stag);",
		plan.Repack:    "keep($slot, repack($sbuf, $scount, $stype, $rbuf, $rcount, $rtype));",
		plan.Leftover: "{ int flag = 0; keep($slot, MPI_Iprobe($source, $rtag, $comm, &flag, &st[$slot])); " +
			"misdeed[$slot] = flag ? 3 : 0; }",
	})
	return table
}

// isDriven leaves out what is newer than MPI 3, which is all that the driver needs, and what needs a topology.
func isDriven(row *mpi.Call) bool {
	call := traces.Call(row.Code)
	return slices.Contains([]mpi.Class{mpi.Transfer, mpi.Probe, mpi.Completion, mpi.OnRequests, mpi.Collective}, row.Class) &&
		call != traces.Isendrecv && call != traces.IsendrecvReplace && row.Flow != mpi.Neighbors &&
		(!call.Collective() || !call.Persistent()) && (!row.Peeks || !row.Takes(mpi.Requests))
}

func placeholder(row *mpi.Call, a mpi.Arg) string {
	// A plan has a broadcast's buffer, and a reduction's count and type, on the receive side.
	side := "r"
	if a.Side == mpi.Send && traces.Call(row.Code).Blocking() != traces.Bcast || a.Side == mpi.Both && row.Replaces() {
		side = "s"
	}
	switch peeks := traces.Call(row.Code) == traces.RequestGetStatus; {
	case peeks && a.Role == mpi.Request:
		return "req[$slot]"
	case peeks && a.Role == mpi.Status:
		return "MPI_STATUS_IGNORE"
	case a.Role == mpi.Message && row.Class == mpi.Transfer:
		return "&msg[$probe]"
	case a.Role == mpi.Peer && side == "s":
		return "$dest"
	}
	return strings.ReplaceAll(placeholders[a.Role], "#", side)
}

var placeholders = map[mpi.Role]string{
	mpi.Buffer: "$#buf", mpi.Count: "$#count", mpi.Counts: "$#counts", mpi.Displs: "$#displs", mpi.Type: "$#type", mpi.Types: "$#types",
	mpi.Peer: "$source", mpi.Tag: "$#tag", mpi.Root: "$root", mpi.Op: "$op", mpi.Comm: "$comm", mpi.Flag: "&flag",
	mpi.Message: "&msg[$slot]", mpi.Status: "&st[$slot]", mpi.Request: "&req[$slot]", mpi.NewRequest: "&req[$slot]",
}

// commMakers has the C that makes each communicator that cases.Members describes.
var commMakers = map[string]string{
	"dup":        "MPI_Comm_dup(MPI_COMM_WORLD, $new);",
	"reversed":   "MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, $new);",
	"subset":     "MPI_Comm_split(MPI_COMM_WORLD, rank == 0 && ranks > 2 ? MPI_UNDEFINED : 0, rank, $new);",
	"inter":      "make_inter(rank, $new);",
	"overtaking": "make_overtaking($new);",
}

// operatorName spells one of cases.Ops.
func operatorName(op string) string {
	if name, special := map[string]string{"": "MPI_SUM", "user": "user_op"}[op]; special {
		return name
	}
	return "MPI_" + strings.ToUpper(op)
}

// generatedHeader returns the driver's switches. Their codes are indices into the lists that wire.go uses too.
func generatedHeader() string {
	var b strings.Builder
	switchOn := func(head, tail string, names []string, body func(name string) string) {
		fmt.Fprintf(&b, "static %s {\n  switch (code) {\n", head)
		for code, name := range names {
			fmt.Fprintf(&b, "  case %d: %s break;\n", code, body(name))
		}
		fmt.Fprintf(&b, "  }\n  %s\n}\n\n", tail)
	}
	fmt.Fprintf(&b, "enum { CONSTRUCTORS = %d };\n\n", len(cases.Constructors))
	switchOn("int construct(int code, const struct list *args, int fortran, MPI_Datatype *old, MPI_Datatype *made)", "return MPI_SUCCESS;", typeNames(), func(name string) string {
		if cwriter.Constructors[name] == "" {
			return "*made = MPI_" + strings.ToUpper(name) + ";"
		}
		return "return " + os.Expand(cwriter.Constructors[name], func(arg string) string {
			if text := map[string]string{"old": "old[0]", "olds": "old", "new": "made", "order": "fortran ? MPI_ORDER_FORTRAN : MPI_ORDER_C"}[arg]; text != "" {
				return text
			}
			form := map[byte]string{'v': "%s.aints[0]", 'n': "%s.n", 'i': "%s.ints", 'a': "%s.aints", 'd': "distributions(%s)", 'g': "dargs(%s)"}[arg[0]]
			return fmt.Sprintf(form, "args["+arg[1:]+"]")
		}) + ";"
	})
	switchOn("void make_comm(int code, MPI_Comm *made)", "", append([]string{""}, cases.Comms...), func(name string) string {
		return strings.ReplaceAll(commMakers[name], "$new", "made")
	})
	switchOn("MPI_Op operator_of(int code)", "return MPI_OP_NULL;", append([]string{""}, cases.Ops...), func(name string) string {
		return "return " + operatorName(name) + ";"
	})
	table := statements()
	fields := map[string]string{
		"buf": "address", "base": "base", "count": "count", "type": "type", "types": "types", "tag": "tag", "counts": "counts.ints", "displs": "displs.ints",
	}
	head := "void call(int code, struct side *s, struct side *r, MPI_Comm comm, int root, MPI_Op op, int slot, int probe, struct list slots)"
	switchOn(head, "", slices.Sorted(maps.Keys(table)), func(name string) string {
		return os.Expand(table[name], func(arg string) string {
			if field := fields[arg[1:]]; field != "" {
				return arg[:1] + "->" + field
			}
			if text := map[string]string{"dest": "s->peer", "source": "r->peer", "slots": "slots.n, slots.ints"}[arg]; text != "" {
				return text
			}
			return arg
		})
	})
	return b.String()
}
