package cdriver

import (
	"cmp"
	"maps"
	"strings"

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
	for row := range mpi.Everything {
		switch {
		case !isDriven(row):
		case row.Takes(mpi.Requests):
			table[row.Text] = "complete(" + strings.ToUpper(row.Text) + ", $slots);"
		default:
			table[row.Text] = "keep($slot, " + cwriter.Call(row, func(a mpi.Arg) string { return placeholder(row, a) }) + ");"
			if plan.HasLargeCount(row) {
				table[row.Text+"_c"] = largeCount.Replace(strings.Replace(table[row.Text], row.C, row.C+"_c", 1))
			}
			if row.Takes(mpi.Flag) {
				table[row.Text] = "for (int flag = 0; !flag && !err[$slot]; sched_yield()) " + table[row.Text]
			}
		}
	}
	maps.Copy(table, map[string]string{
		"request_free":      "if (req[$slot] != MPI_REQUEST_NULL) " + table["request_free"],
		"startall":          "start_all($slots);",
		plan.Watch:          "watch($slot);",
		plan.Refill:         "fill($sbase, $scount, $stag);",
		plan.Clear:          "memset($sbase, 0, $scount);",
		plan.Restore:        "$sfresh;",
		plan.Look:           "$rlook",
		plan.FillWindow:     "memcpy(window_memory, $sbuf, $scount);",
		plan.ReadWindow:     "memcpy($sbuf, window_memory, $scount);",
		plan.ShareAddresses: "share_addresses($sbuf, attached, $comm);",
		plan.Promise:        "test_promise($promise, $value, $rbase);",
		plan.Repack:         "keep($slot, repack($sbuf, $scount, $stype, $rbuf, $rcount, $rtype));",
		plan.Leftover: "{ int flag = 0; keep($slot, MPI_Iprobe($source, $rtag, $comm, &flag, &st[$slot])); " +
			"misdeed[$slot] = flag ? 3 : 0; }",
	})
	return table
}

var largeCount = strings.NewReplacer("counts", "bigcounts", "$sdispls", "$sbigdispls", "$rdispls", "$rbigdispls")

func statementName(op *plan.Op) string {
	if op.LargeCount {
		return op.Name + "_c"
	}
	return op.Name
}

// isDriven leaves out the calls that no episode makes.
func isDriven(row *mpi.Call) bool {
	switch call := traces.Call(row.Code); row.Class {
	case mpi.Transfer:
		return call != traces.Isendrecv && call != traces.IsendrecvReplace
	case mpi.Completion:
		return !row.Peeks || !row.Takes(mpi.Requests)
	case mpi.Probe, mpi.OnRequests, mpi.Collective, mpi.Partitioned, mpi.OnPartitions:
		return true
	}
	return row.Object != "" && (row.Value == "" || row.MakesComm())
}

// objectPlaceholder returns what differs in the calls on a window, a file or partitions, or "".
func objectPlaceholder(row *mpi.Call, a mpi.Arg) string {
	switch call := traces.Call(row.Code); {
	case row.Class == mpi.OnPartitions:
		first := map[string]string{"pready_range": "$first", "pready_list": "$length"}[row.Text]
		second := cmp.Or(map[string]string{"pready_range": "$last", "pready_list": "$list"}[row.Text], "$first")
		return map[mpi.Role]string{mpi.Request: "req[$slot]", mpi.Other: first, mpi.Partitions: second}[a.Role]
	case row.Object == "":
	case a.Role == mpi.NewComm, a.Role == mpi.Comm && (call == traces.WinFree || call == traces.FileClose):
		return "&" + row.Object
	case a.Role == mpi.Comm && !row.MakesComm():
		return row.Object
	case a.Name == "address" && (call == traces.WinAllocate || call == traces.WinAllocateShared):
		return "&window_memory"
	case a.Name == "address", a.Role == mpi.Other && strings.Contains(row.Text, "write"):
		return "$sbuf"
	case a.Role == mpi.Other && row.Class == mpi.SplitEnd:
		return "$rbuf"
	case a.Role == mpi.Disp && row.Class == mpi.RMA:
		return "$where"
	case a.Role == mpi.Path && call == traces.FileOpen:
		return `"rndv-data"`
	}
	return ""
}

func placeholder(row *mpi.Call, a mpi.Arg) string {
	if text := objectPlaceholder(row, a); text != "" {
		return text
	}
	if a.Role == mpi.Displs && row.Flow == mpi.Neighbors && row.Takes(mpi.Types) {
		return map[mpi.Side]string{mpi.Send: "$sbigdispls", mpi.Recv: "$rbigdispls"}[a.Side]
	}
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
	mpi.Info: "MPI_INFO_NULL", mpi.Value: "$value", mpi.Target: "$target", mpi.Disp: "$disp", mpi.TargetCount: "$tcount", mpi.TargetType: "$ttype",
	mpi.Other: "$tbuf", mpi.Assert: "$modes", mpi.Amode: "$modes", mpi.LockType: "$lock", mpi.Group: "window_group(win, $length, $list)",
	mpi.Datatype: "$stype", mpi.Path: `"native"`,
}

// commMakers has the C that makes each communicator that cases.Members describes.
var commMakers = map[string]string{
	"dup":        "MPI_Comm_dup(MPI_COMM_WORLD, $new);",
	"reversed":   "MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, $new);",
	"subset":     "MPI_Comm_split(MPI_COMM_WORLD, rank == 0 && ranks > 2 ? MPI_UNDEFINED : 0, rank, $new);",
	"inter":      "make_inter(rank, $new);",
	"overtaking": "make_overtaking($new);",

	"twin":          "MPI_Comm_dup(MPI_COMM_WORLD, $new);",
	"idup":          "{ MPI_Request made; MPI_Comm_idup(MPI_COMM_WORLD, $new, &made), MPI_Wait(&made, MPI_STATUS_IGNORE); }",
	"split":         "MPI_Comm_split(MPI_COMM_WORLD, 0, rank, $new);",
	"created":       "make_from_group(0, $new);",
	"created-group": "make_from_group(1, $new);",
	"merged":        "make_merged(rank, $new);",

	"graph":      "make_graph(ranks, $new);",
	"dist-graph": "make_dist_graph(rank, ranks, 1, $new);",
	"multigraph": "make_dist_graph(rank, ranks, 3, $new);",
	"cart":       "MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){ranks}, (int[]){0}, 0, $new);",
	"cart-ring":  "MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){ranks}, (int[]){1}, 0, $new);",
	"cart-2":     "MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){2}, (int[]){1}, 0, $new);",
	"cart-1":     "MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){ranks, 1}, (int[]){0, 1}, 0, $new);",
	"cart-torus": "MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){ranks / 2, 2}, (int[]){1, 1}, 0, $new);",
}

// operatorName spells one of cases.Ops.
func operatorName(op string) string {
	if name, special := map[string]string{"": "MPI_SUM", "user": "user_op"}[op]; special {
		return name
	}
	return "MPI_" + strings.ToUpper(op)
}
