// Package cprogram writes a shrunk scenario as a C program.
package cprogram

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// cWriter writes a scenario as a C program.
type cWriter struct {
	trace    *traces.Trace
	types    []*datatype.Type
	setup    cTypes
	body     strings.Builder
	rank     traces.WorldRank
	base     traces.Addr // of the rank's lowest buffer, where buffers have addresses
	arena    int64
	requests traces.RequestID
	messages traces.MessageID
	buffered int64
}

// Of returns a program that makes a scenario's calls.
func Of(t *traces.Trace, finding check.Finding) (string, error) {
	if t.Kind != traces.Scenario {
		return "", fmt.Errorf("a %s finding rests on what the calls returned, which a C program cannot say; write a .jsonl file", finding.Kind)
	}
	types, err := check.DefineTypes(&t.Tables)
	if err != nil {
		return "", err
	}
	w := &cWriter{trace: t, types: types, setup: cTypes{names: map[string]string{}}}
	for w.rank = range traces.WorldRank(t.Ranks) {
		w.writeRank()
	}
	var text strings.Builder
	fmt.Fprintf(&text, "/* %s: %s.\n * Run it on %d ranks. */\n", finding.Kind, commentText(finding.Message), t.Ranks)
	text.WriteString("#include <mpi.h>\n#include <stdlib.h>\n\nint main(int argc, char **argv) {\n  int rank;\n")
	text.WriteString("  MPI_Init(&argc, &argv);\n  MPI_Comm_rank(MPI_COMM_WORLD, &rank);\n")
	w.declare(&text)
	text.WriteString(w.body.String() + "  MPI_Finalize();\n  return 0;\n}\n")
	return text.String(), w.setup.err
}

// commentText keeps only what cannot end a comment or continue a line.
func commentText(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || strings.ContainsRune(`*\?`, r) {
			return '_'
		}
		return r
	}, text)
}

func (w *cWriter) declare(text *strings.Builder) {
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
			color = cList("int", sides) + "[rank]"
		}
		fmt.Fprintf(text, "  MPI_Comm comm%d;\n  int key%[1]d = %s[rank];\n", id, cList("int", keys))
		fmt.Fprintf(text, "  MPI_Comm_split(MPI_COMM_WORLD, key%d < 0 ? MPI_UNDEFINED : %s, key%[1]d, &comm%[1]d);\n", id, color)
		if len(c.Remote) > 0 {
			fmt.Fprintf(text, "  if (key%d >= 0) MPI_Intercomm_create(comm%[1]d, 0, MPI_COMM_WORLD, %s ? %d : %d, 0, &comm%[1]d);\n", id, color, c.Group[0], c.Remote[0])
		}
	}
}

func cList(element string, values []int64) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = strconv.FormatInt(v, 10)
	}
	return "(" + element + "[]){" + strings.Join(parts, ", ") + "}"
}

func (w *cWriter) writeRank() {
	w.base = ^traces.Addr(0)
	cursor := w.trace.Cursor(w.rank)
	for e := cursor.Next(); e != nil; e = cursor.Next() {
		for _, b := range [...]*traces.Buffer{&e.Send, &e.Recv} {
			if low, _ := w.span(b, 1); b.Place == traces.At && b.Addr != 0 {
				w.base = min(w.base, b.Addr+traces.Addr(low))
			}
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
			line += " /* " + commentText(source) + " */"
		}
		w.body.WriteString("    " + line + "\n")
	}
	w.body.WriteString("  }\n")
}

// span bounds the bytes that a side touches, generously, as offsets from its address.
func (w *cWriter) span(b *traces.Buffer, blocks int) (low, high int64) {
	count := max(b.Count, 0) * int64(blocks)
	for i := range b.Counts {
		count += max(b.Counts[i], 0)
	}
	for _, id := range append(slices.Clone(b.Types), b.Type) {
		if id != traces.NullType {
			_, from, to, _ := w.types[id].Span(count)
			low, high = min(low, from), high+max(to, 0)
		}
	}
	return low, max(high, 1)
}

func (w *cWriter) buffer(b *traces.Buffer, blocks int) string {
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

func (w *cWriter) datatype(id traces.TypeID) string {
	if id == traces.NullType {
		return "MPI_DATATYPE_NULL"
	}
	return w.setup.define(w.types[id].String())
}

func (w *cWriter) comm(id traces.CommID) string {
	if id > traces.Self {
		return fmt.Sprintf("comm%d", id)
	}
	return calltext.Namer{}.Comm(max(id, traces.NullComm))
}

func cRank(rank traces.CommRank) string {
	special := map[traces.CommRank]string{traces.AnySource: "MPI_ANY_SOURCE", traces.ProcNull: "MPI_PROC_NULL", traces.RootHere: "MPI_ROOT"}
	return cmp.Or(special[rank], fmt.Sprint(rank))
}

func cEnvelope(b *traces.Buffer) []string {
	if b.Tag == traces.AnyTag {
		return []string{cRank(b.Peer), "MPI_ANY_TAG"}
	}
	return []string{cRank(b.Peer), fmt.Sprint(b.Tag)}
}

// data is a side's buffer, count and type. Blocks lie back to back, since where they lie is no part of a finding.
func (w *cWriter) data(b *traces.Buffer, blocks int) []string {
	if len(b.Counts) == 0 {
		return []string{w.buffer(b, blocks), fmt.Sprint(b.Count), w.datatype(b.Type)}
	}
	displs, types := make([]int64, len(b.Counts)), make([]string, len(b.Types))
	for i := range b.Counts {
		step := b.Counts[i]
		if i < len(types) {
			types[i] = w.datatype(b.Types[i])
			_, step = w.span(&traces.Buffer{Count: step, Type: b.Types[i]}, 1)
		}
		if i+1 < len(displs) {
			displs[i+1] = displs[i] + step
		}
	}
	args := []string{w.buffer(b, 1), cList("int", b.Counts), cList("int", displs), w.datatype(b.Type)}
	if len(types) > 0 {
		args[3] = "(MPI_Datatype[]){" + strings.Join(types, ", ") + "}"
	}
	return args
}

func (w *cWriter) statement(e *traces.Event) string {
	var args []string
	switch k := e.Call; {
	case k.Collective():
		args = w.collective(e)
	case k.Completes() || k == traces.RequestFree:
		return w.onRequests(e)
	case k.Sends() || k.Receives() || k.Probes():
		args = w.pointToPoint(e)
	default:
		return "/* " + commentText(e.MPIName()) + " */"
	}
	if e.Call.Nonblocking() {
		w.requests, args = max(w.requests, e.Request+1), append(args, fmt.Sprintf("&request[%d]", e.Request))
	} else if e.Call.Receives() || e.Call.Probes() {
		args = append(args, "MPI_STATUS_IGNORE")
	}
	call := e.MPIName() + "(" + strings.Join(args, ", ") + ");"
	if e.Call.Polls() {
		return "for (int flag = 0; !flag;) " + call
	}
	return call
}

func (w *cWriter) pointToPoint(e *traces.Event) (args []string) {
	k, message := e.Call, fmt.Sprintf("&message[%d]", max(e.Message, 0))
	if k == traces.Mprobe || k == traces.Improbe || k == traces.Mrecv || k == traces.Imrecv {
		w.messages = max(w.messages, e.Message+1, 1)
	}
	if k.Sends() {
		args = append(w.data(&e.Send, 1), cEnvelope(&e.Send)...)
	}
	if _, size := w.span(&e.Send, 1); k.Mode() == traces.Buffered {
		w.buffered += size + 1024
	}
	if k.Receives() && k != traces.SendrecvReplace && k != traces.IsendrecvReplace {
		args = append(args, w.data(&e.Recv, 1)...)
	}
	if k == traces.Mrecv || k == traces.Imrecv {
		return append(args, message)
	}
	if k.Receives() || k.Probes() {
		args = append(args, cEnvelope(&e.Recv)...)
	}
	if args = append(args, w.comm(e.Comm)); k.Polls() {
		args = append(args, "&flag")
	}
	if k == traces.Mprobe || k == traces.Improbe {
		args = append(args, message)
	}
	return args
}

func (w *cWriter) collective(e *traces.Event) (args []string) {
	k, peers := e.Call.Blocking(), len(calltext.Peers(&w.trace.Tables, w.rank, e.Comm))
	send, recv := w.data(&e.Send, peers), w.data(&e.Recv, peers)
	both, unused := k == traces.Alltoallv || k == traces.Alltoallw, []string{"NULL", "NULL", "NULL", "MPI_BYTE"}
	if len(send) == 3 && (both || k == traces.Scatterv) {
		send = append(send[:1], unused[1:]...)
	}
	if len(recv) == 3 && (k == traces.Gatherv || k == traces.Allgatherv) {
		recv = append(recv[:1], unused[1:]...)
	}
	switch {
	case k == traces.Barrier:
	case k == traces.Bcast:
		args = send
	case k.Reduces():
		described := recv
		if e.Recv.Count == 0 && len(e.Recv.Counts) == 0 {
			described = send
		}
		op := "MPI_" + strings.ToUpper(e.Op.String())
		if e.Op >= traces.OpUser {
			op = map[traces.Op]string{traces.OpUser: "MPI_MAX", traces.OpNull: "MPI_OP_NULL"}[e.Op]
		}
		args = []string{send[0], recv[0], described[1], described[len(described)-1], op}
	default:
		args = append(send, recv...)
	}
	if k.Rooted() {
		args = append(args, cRank(e.Root))
	}
	return append(args, w.comm(e.Comm))
}

func (w *cWriter) onRequests(e *traces.Event) string {
	var names, statements []string
	for _, id := range e.Requests {
		names = append(names, fmt.Sprintf("request[%d]", id))
		statements = append(statements, fmt.Sprintf("MPI_Wait(&request[%d], MPI_STATUS_IGNORE);", id))
	}
	switch {
	case e.Call == traces.RequestFree:
		return "MPI_Request_free(&" + names[0] + ");"
	case e.Call.Chooses() && len(names) > 1:
		return fmt.Sprintf("MPI_Waitany(%d, (MPI_Request[]){%s}, &(int){0}, MPI_STATUS_IGNORE);", len(names), strings.Join(names, ", "))
	}
	return strings.Join(statements, " ")
}
