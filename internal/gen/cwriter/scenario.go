package cwriter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// scenarioWriter writes a scenario as a C program.
type scenarioWriter struct {
	trace    *traces.Trace
	comms    *comms.Directory
	types    []*datatype.Type
	setup    cTypes
	body     strings.Builder
	rank     traces.WorldRank
	base     traces.Addr // of the rank's lowest buffer, where buffers have addresses
	arena    int64
	requests traces.RequestID
	messages traces.MessageID
	buffered int64
	helpers  string // functions that main needs
	// topologies has, for each communicator with one, the neighborhoods of the ranks that show theirs.
	topologies map[traces.CommID]map[traces.WorldRank]*traces.Neighborhood
}

// Scenario returns a program that makes a scenario's calls.
func Scenario(t *traces.Trace, finding check.Finding) (string, error) {
	if t.Kind != traces.Scenario {
		return "", fmt.Errorf("a %s finding rests on what the calls returned, or on the program's own memory, which a C program "+
			"made from it cannot say; write a .jsonl file", finding.Kind)
	}
	for rank := range traces.WorldRank(t.Ranks) {
		if t.Features(rank)&traces.OneSided != 0 {
			return "", errors.New("a finding with ARMCI calls cannot be written as a C program; write a .jsonl file")
		}
		if t.Features(rank)&traces.ManyThreads != 0 {
			return "", errors.New("a finding with several threads cannot be written as a C program; write a .jsonl file")
		}
	}
	types, err := check.DefineTypes(&t.Tables)
	if err != nil {
		return "", err
	}
	w := &scenarioWriter{trace: t, comms: comms.New(&t.Tables), types: types, setup: cTypes{names: map[string]string{}}}
	for w.rank = range traces.WorldRank(t.Ranks) {
		w.writeRank()
	}
	var text strings.Builder
	fmt.Fprintf(&text, "/* %s: %s.\n * Run it on %d ranks. */\n", finding.Kind, CommentText(finding.Message), t.Ranks)
	text.WriteString("#include <mpi.h>\n#include <stdlib.h>\n\n" + w.helpers + "int main(int argc, char **argv) {\n  int rank;\n")
	text.WriteString("  MPI_Init(&argc, &argv);\n  MPI_Comm_rank(MPI_COMM_WORLD, &rank);\n")
	w.declare(&text)
	w.declareTopologies(&text)
	text.WriteString(w.body.String() + "  MPI_Finalize();\n  return 0;\n}\n")
	return text.String(), w.setup.err
}

func (w *scenarioWriter) declare(text *strings.Builder) {
	if w.requests > 0 {
		fmt.Fprintf(text, "  MPI_Request request[%d];\n", w.requests)
	}
	if w.messages > 0 {
		fmt.Fprintf(text, "  MPI_Message message[%d];\n", w.messages)
	}
	if w.arena > 0 {
		fmt.Fprintf(text, "  char *memory = calloc(%d, 1);\n", w.arena)
	}
	if w.buffered > 0 {
		fmt.Fprintf(text, "  MPI_Buffer_attach(malloc(%d), %[1]d);\n", w.buffered)
	}
	text.WriteString(w.setup.code.String())
	for id := 2; id < len(w.trace.Comms); id++ {
		c := &w.trace.Comms[id]
		if c.Object != "" {
			fmt.Fprintf(text, "  %s comm%d;\n", objectTypes[c.Object], id)
			continue
		}
		keys := slices.Repeat([]int64{-1}, w.trace.Ranks)
		for _, group := range [...][]traces.WorldRank{c.Group, c.Remote} {
			for key, rank := range group {
				keys[rank] = int64(key)
			}
		}
		color := "0"
		if len(c.Remote) > 0 {
			sides := make([]int64, w.trace.Ranks)
			for _, rank := range c.Remote {
				sides[rank] = 1
			}
			color = List("int", sides) + "[rank]"
		}
		fmt.Fprintf(text, "  MPI_Comm comm%d;\n  int key%[1]d = %s[rank];\n", id, List("int", keys))
		fmt.Fprintf(text, "  MPI_Comm_split(MPI_COMM_WORLD, key%d < 0 ? MPI_UNDEFINED : %s, key%[1]d, &comm%[1]d);\n", id, color)
		if len(c.Remote) > 0 {
			fmt.Fprintf(text, "  if (key%d >= 0) MPI_Intercomm_create(comm%[1]d, 0, MPI_COMM_WORLD, %s ? %d : %d, 0, &comm%[1]d);\n", id, color, c.Group[0], c.Remote[0])
		}
	}
}

func (w *scenarioWriter) writeRank() {
	w.base = ^traces.Addr(0)
	cursor := w.trace.Cursor(w.rank)
	for e := cursor.Next(); e != nil; e = cursor.Next() {
		for _, b := range [...]*traces.Buffer{&e.Send, &e.Recv} {
			if low, _ := w.span(b, 1); b.Place == traces.At && b.Addr != 0 {
				w.base = min(w.base, b.Addr+traces.Addr(low))
			}
		}
		if row := mpi.Of(e.Call); row.Object == "win" && row.MakesComm() && e.Extra.Disp != 0 {
			w.base = min(w.base, traces.Addr(e.Extra.Disp))
		}
	}
	if w.trace.Len(w.rank) == 0 {
		return
	}
	fmt.Fprintf(&w.body, "  if (rank == %d) {\n", w.rank)
	cursor = w.trace.Cursor(w.rank)
	for e := cursor.Next(); e != nil; e = cursor.Next() {
		line := w.statement(e)
		if source := w.trace.Sites[e.Site].String(); source != "" {
			line += " /* " + CommentText(source) + " */"
		}
		w.body.WriteString("    " + line + "\n")
	}
	w.body.WriteString("  }\n")
}

// span bounds the bytes that a side touches, generously, as offsets from its address.
func (w *scenarioWriter) span(b *traces.Buffer, blocks int) (low, high int64) {
	count := max(b.Count, 0) * int64(blocks)
	for i := range b.Counts {
		count += max(b.Counts[i], 0)
	}
	if len(b.Displs) > 0 && b.Place == traces.At {
		count += max(slices.Max(b.Displs), 0)
	}
	for _, id := range append(slices.Clone(b.Types), b.Type) {
		if id != traces.NullType {
			_, from, to, _ := w.types[id].Span(count)
			low, high = min(low, from), high+max(to, 0)
		}
	}
	return low, max(high, 1)
}

func (w *scenarioWriter) buffer(b *traces.Buffer, blocks int) string {
	const largestArena = 1 << 30
	low, high := w.span(b, blocks)
	switch offset := int64(b.Addr - w.base); {
	case b.Place == traces.InPlace:
		return "MPI_IN_PLACE"
	case b.Place == traces.At && b.Addr == 0 && b.Count > 0:
		return "NULL"
	case b.Place == traces.At && offset >= 0 && offset < largestArena:
		w.arena = max(w.arena, offset+high)
		return fmt.Sprintf("memory + %d", offset)
	case low < 0:
		return fmt.Sprintf("(char *)calloc(%d, 1) + %d", high-low, -low)
	}
	return fmt.Sprintf("calloc(%d, 1)", high)
}

func (w *scenarioWriter) datatype(id traces.TypeID) string {
	if id == traces.NullType {
		return "MPI_DATATYPE_NULL"
	}
	return w.setup.define(w.types[id].String())
}

func (w *scenarioWriter) comm(id traces.CommID) string {
	if id > traces.Self {
		return fmt.Sprintf("comm%d", id)
	}
	return calltext.Namer{}.Comm(max(id, traces.NullComm))
}

func cRank(rank traces.CommRank) string {
	special := map[traces.CommRank]string{traces.AnySource: "MPI_ANY_SOURCE",
		traces.ProcNull: "MPI_PROC_NULL", traces.RootHere: "MPI_ROOT"}
	return cmp.Or(special[rank], fmt.Sprint(rank))
}

// displacements lays the blocks back to back, where their places are no part of a finding.
func (w *scenarioWriter) displacements(b *traces.Buffer) []int64 {
	displs := make([]int64, len(b.Counts))
	for i := 1; i < len(displs); i++ {
		step := b.Counts[i-1]
		if i <= len(b.Types) {
			_, step = w.span(&traces.Buffer{Count: step, Type: b.Types[i-1]}, 1)
		}
		displs[i] = displs[i-1] + step
	}
	return displs
}

func displacementType(e *traces.Event) string {
	if e.Call.Blocking() == traces.NeighborAlltoallw {
		return "MPI_Aint"
	}
	return "int"
}

func (w *scenarioWriter) statement(e *traces.Event) string {
	row := mpi.Of(e.Call)
	switch {
	case row.Class == mpi.Completion || e.Call == traces.RequestFree:
		return w.onRequests(e)
	case row.Object != "":
		return w.onObject(e)
	case row.MakesComm() || e.Call == traces.GroupCreate || e.Call == traces.OpCreate || e.Call == traces.CommAttachBuffer:
		return w.refuse(e)
	case row.Class != mpi.Collective && row.Class != mpi.Transfer && row.Class != mpi.Probe:
		return "/* " + CommentText(e.MPIName()) + " */"
	case row.Mode == mpi.Buffered:
		_, size := w.span(&e.Send, 1)
		w.buffered += size + 1024
	}
	call := Call(row, func(a mpi.Arg) string { return w.argument(e, a) }) + ";"
	if e.Call.Polls() {
		return "for (int flag = 0; !flag;) " + call
	}
	return call
}

func (w *scenarioWriter) argument(e *traces.Event, a mpi.Arg) string {
	switch a.Role {
	case mpi.Comm:
		w.noteTopology(e)
		return w.comm(e.Comm)
	case mpi.Root:
		return cRank(e.Root)
	case mpi.Op:
		return cmp.Or(map[traces.Op]string{traces.OpUser: "MPI_MAX", traces.OpNull: "MPI_OP_NULL"}[e.Op],
			Constant(e.Op.String()))
	case mpi.Flag:
		return "&flag"
	case mpi.Status:
		return "MPI_STATUS_IGNORE"
	case mpi.Message:
		w.messages = max(w.messages, e.Message+1, 1)
		return fmt.Sprintf("&message[%d]", max(e.Message, 0))
	case mpi.NewRequest:
		w.requests = max(w.requests, e.Request+1)
		return fmt.Sprintf("&request[%d]", e.Request)
	}
	// What both sides of a reduction share is in the one that is significant.
	b := &e.Send
	if a.Side == mpi.Recv || a.Side == mpi.Both && e.Call.Reduces() && (e.Recv.Count != 0 || len(e.Recv.Counts) > 0) {
		b = &e.Recv
	}
	return w.sideArgument(e, b, a.Role)
}

func (w *scenarioWriter) sideArgument(e *traces.Event, b *traces.Buffer, role mpi.Role) string {
	switch {
	case role == mpi.Buffer && e.Neighbors != nil:
		return w.buffer(b, max(len(e.Neighbors.Sources), len(e.Neighbors.Destinations)))
	case role == mpi.Buffer && e.Call.Collective() && len(b.Counts) == 0:
		return w.buffer(b, len(w.comms.Peers(w.rank, e.Comm)))
	case role == mpi.Buffer:
		return w.buffer(b, 1)
	case role == mpi.Count:
		return fmt.Sprint(b.Count)
	case role == mpi.Type:
		return w.datatype(b.Type)
	case role == mpi.Peer:
		return cRank(b.Peer)
	case role == mpi.Tag && b.Tag == traces.AnyTag:
		return "MPI_ANY_TAG"
	case role == mpi.Tag:
		return fmt.Sprint(b.Tag)
	case len(b.Counts) == 0:
		return "NULL"
	case role == mpi.Counts:
		return List("int", b.Counts)
	case role == mpi.Displs:
		if len(b.Displs) == len(b.Counts) && b.Place == traces.At && e.Neighbors == nil {
			return List("int", b.Displs)
		}
		return List(displacementType(e), w.displacements(b))
	}
	types := slices.Repeat([]string{w.datatype(b.Type)}, len(b.Counts))
	for i, id := range b.Types[:min(len(b.Types), len(types))] {
		types[i] = w.datatype(id)
	}
	return List("MPI_Datatype", types)
}

func (w *scenarioWriter) onRequests(e *traces.Event) string {
	var names, statements []string
	for _, id := range e.Requests {
		names = append(names, fmt.Sprintf("request[%d]", id))
		statements = append(statements, fmt.Sprintf("MPI_Wait(&request[%d], MPI_STATUS_IGNORE);", id))
	}
	switch {
	case e.Call == traces.RequestFree:
		return "MPI_Request_free(&" + names[0] + ");"
	case e.Call.Chooses() && len(names) > 1:
		return fmt.Sprintf("MPI_Waitany(%d, (MPI_Request[]){%s}, &(int){0}, MPI_STATUS_IGNORE);",
			len(names), strings.Join(names, ", "))
	}
	return strings.Join(statements, " ")
}
