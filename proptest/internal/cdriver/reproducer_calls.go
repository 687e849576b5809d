package cdriver

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cwriter"
	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/traces"
)

var keptCall = regexp.MustCompile(`keep\(\$slot, (\w+\([^;]*\))\);`)

// shortStatements returns the driver's statements as a person would write them for this fault.
// Those in adjacent need their requests side by side, from $slot on.
func (w *reproducer) shortStatements() (table, adjacent map[string]string) {
	table = statements()
	table[plan.Watch] = "for (double start = MPI_Wtime(); MPI_Wtime() - start < 0.01;) /* the receive has not been called */\n" +
		"  MPI_Request_get_status(req[$slot], &n, MPI_STATUS_IGNORE), assert(!n);"
	table[plan.Leftover] = "MPI_Iprobe($source, $rtag, $comm, &n, MPI_STATUS_IGNORE), assert(!n);"
	if !w.asks(wrongBytes) {
		table[plan.Refill], table[plan.Clear], table[plan.Restore] = "", "", ""
	}
	const waitany = "for (int left = $n, done[$n] = {0}, i; left > 0; left--) {\n  MPI_Status status;\n" +
		"  %sMPI_Waitany($n, &req[$slot], &i, &status);\n  assert(i >= 0 && i < $n && !done[i]);\n  done[i] = 1, st[$slot + i] = status%s;\n}"
	if w.truncates {
		return table, map[string]string{"waitany": fmt.Sprintf(waitany, "int code = ", ", keep($slot + i, code)")}
	}
	// No error is expected, so MPI's default handler ends the job on one.
	for name, text := range table {
		table[name] = strings.ReplaceAll(keptCall.ReplaceAllString(text, "$1;"), " && !err[$slot]", "")
	}
	return table, map[string]string{
		"startall": "MPI_Startall($n, &req[$slot]);",
		"waitall":  "MPI_Waitall($n, &req[$slot], &st[$slot]);",
		"testall":  "for (int flag = 0; !flag; sched_yield()) MPI_Testall($n, &req[$slot], &flag, &st[$slot]);",
		"waitany":  fmt.Sprintf(waitany, "", ""),
	}
}

// calls writes every rank's part, once if they are all alike.
func (w *reproducer) calls() {
	w.line("MPI_Comm_size(MPI_COMM_WORLD, &n), assert(n == %d);", len(w.Ranks))
	if w.asks(hang) {
		w.line("alarm(%d); /* ends a hang */", patience)
	}
	if w.truncates { // derived communicators inherit the handler
		w.line("MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);")
		w.line("MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);")
	}
	for _, name := range w.Comms {
		w.declare("MPI_Comm", commName(name))
		w.line("%s", strings.NewReplacer("$new", "&"+commName(name), "ranks", "n").Replace(commMakers[name]))
	}
	if w.someOp(func(op plan.Op) bool { return op.Name == "file_open" }) {
		w.line("MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);")
	}
	if w.someOp(func(op plan.Op) bool { return op.Operator == "user" }) {
		w.declare("MPI_Op", "user_op")
		w.line("MPI_Op_create(compose, 0, &user_op);")
	}
	var parts []string
	table, adjacent := w.shortStatements()
	for rank := range w.Ranks {
		parts = append(parts, w.part(rank, table, adjacent))
	}
	if len(slices.Compact(slices.Clone(parts))) == 1 {
		w.line("%s", parts[0])
		return
	}
	for rank, part := range parts {
		if part != "" {
			w.line("if (rank == %d) {\n%s\n}", rank, indented(part))
		}
	}
}

func commName(name string) string {
	if name == "" {
		return "MPI_COMM_WORLD"
	}
	return strings.ReplaceAll(name, "-", "_") + "_comm"
}

func (w *reproducer) someOp(holds func(plan.Op) bool) bool {
	return slices.ContainsFunc(w.Ranks, func(r plan.Rank) bool { return slices.ContainsFunc(r.Ops, holds) })
}

// rankWriter writes one rank's part.
type rankWriter struct {
	*reproducer
	*plan.Rank
	rank  int
	named []int // the slots that the text names, by their numbers in it
	lines []string
}

func (w *rankWriter) add(format string, args ...any) {
	w.lines = append(w.lines, fmt.Sprintf(format, args...))
}

func (w *rankWriter) number(slot int) int {
	if !slices.Contains(w.named, slot) {
		w.named = append(w.named, slot)
		w.slots = max(w.slots, len(w.named))
	}
	return slices.Index(w.named, slot)
}

func (w *rankWriter) numbers(slots []int) (numbers []int) {
	for _, slot := range slots {
		numbers = append(numbers, w.number(slot))
	}
	return numbers
}

func (w *rankWriter) areAdjacent(slots []int) bool {
	numbers := w.numbers(slots)
	return len(slots) > 0 && slices.IsSorted(numbers) && numbers[len(slots)-1]-numbers[0] == len(slots)-1
}

func (w *reproducer) part(rank int, table, adjacent map[string]string) string {
	r := &rankWriter{reproducer: w, Rank: &w.Ranks[rank], rank: rank}
	for _, op := range r.Ops {
		if len(op.Slots) > 1 {
			r.numbers(op.Slots)
		}
	}
	if r.Attached > 0 {
		r.add("MPI_Buffer_attach(malloc(%d), %[1]d);", r.Attached)
	}
	for i := range r.Ops {
		op := &r.Ops[i]
		text := table[statementName(op)]
		if short := adjacent[op.Name]; short != "" && r.areAdjacent(op.Slots) {
			text = short
		}
		if op.Retries != plan.None {
			text = fmt.Sprintf("if (cancelled(%d)) %s", r.number(op.Retries), text)
		}
		if text = os.Expand(text, func(arg string) string { return r.argument(op, arg) }); text != "" {
			r.add("%s", text)
		}
	}
	r.checks()
	return strings.Join(append(r.buffers(), r.lines...), "\n")
}

// buffers declares those that the lines name. Their contents matter only to a fault in the bytes.
func (w *rankWriter) buffers() []string {
	var names []string
	text := strings.Join(w.lines, "\n")
	for i, b := range w.Buffers {
		switch {
		case !regexp.MustCompile(fmt.Sprintf(`\bbuf%d\b`, i)).MatchString(text):
		case w.asks(wrongBytes):
			names = append(names, fmt.Sprintf("*buf%d = %s", i, initialized(fmt.Sprintf("malloc(%d)", b.Size), b)))
		default:
			names = append(names, fmt.Sprintf("*buf%d = calloc(%d, 1)", i, b.Size))
		}
	}
	var lines []string
	for pair := range slices.Chunk(names, 2) {
		lines = append(lines, "unsigned char "+strings.Join(pair, ", ")+";")
	}
	return lines
}

// initialized returns an expression that gives memory a buffer's first contents.
func initialized(memory string, b plan.Buffer) string {
	text := fmt.Sprintf("fill(%s, %d, %d)", memory, b.Size, b.Seed)
	if len(b.Values) == 0 {
		return text
	}
	t, items := operand.Named(b.Operand), []string{}
	for item := range slices.Chunk(b.Values, int(t.Extent)) {
		items = append(items, t.Text(t.Get(item)))
	}
	return fmt.Sprintf("tile(%s, %d, %d, %d, %s)", text, b.From, b.Size-plan.GuardSize, len(b.Values), cwriter.List(t.C(), items))
}

func peerName(peer int) string {
	if peer < 0 {
		return map[int]string{plan.Any: "MPI_ANY_SOURCE", plan.ProcNull: "MPI_PROC_NULL", plan.RootHere: "MPI_ROOT"}[peer]
	}
	return fmt.Sprint(peer)
}

func orName(n int64, name string) string {
	if n < 0 {
		return name
	}
	return fmt.Sprint(n)
}

func (w *rankWriter) argument(op *plan.Op, arg string) string {
	switch arg {
	case "slot":
		return fmt.Sprint(w.number(op.Slot))
	case "probe":
		return fmt.Sprint(w.number(op.Probe))
	case "slots":
		return fmt.Sprint(len(op.Slots), ", ", cwriter.List("int", w.numbers(op.Slots)))
	}
	if value, known := map[string]any{
		"dest": peerName(op.Send.Peer), "source": peerName(op.Recv.Peer), "root": peerName(op.Root), "op": operatorName(op.Operator),
		"n": len(op.Slots), "comm": commName(op.Comm),
	}[arg]; known {
		return fmt.Sprint(value)
	}
	if text := w.extraArgument(op, arg); text != "" {
		return text
	}
	s := &op.Send
	switch arg[0] {
	case 'r':
		s = &op.Recv
	case 't':
		s = &op.Extra.Target
	}
	arg = arg[1:]
	switch {
	case arg == "fresh":
		return initialized(fmt.Sprint("buf", s.Buffer), w.Buffers[s.Buffer])
	case arg == "look":
		return strings.Join(append(w.assertions(op.Slot, &w.Slots[op.Slot].Options[0]), ""), ";")
	case arg == "buf" && s.Buffer == plan.InPlace:
		return "MPI_IN_PLACE"
	case arg == "buf" && s.Buffer >= 0:
		return fmt.Sprintf("buf%d + %d", s.Buffer, w.Buffers[s.Buffer].Origin)
	case arg == "base":
		return fmt.Sprint("buf", s.Buffer)
	case arg == "count":
		return fmt.Sprint(s.Count)
	case arg == "type":
		return w.typeName(s.Type)
	case arg == "tag":
		return orName(int64(s.Tag), "MPI_ANY_TAG")
	case arg == "buf" || len(s.Counts) == 0:
		return "NULL"
	case arg == "types":
		return cwriter.List("MPI_Datatype", slices.Repeat([]string{w.typeName(s.Type)}, len(s.Counts)))
	case arg == "counts":
		return cwriter.List("int", s.Counts)
	case arg == "bigcounts":
		return cwriter.List("MPI_Count", s.Counts)
	case arg == "bigdispls":
		return cwriter.List("MPI_Aint", s.Displs)
	}
	return cwriter.List("int", s.Displs)
}

func (w *rankWriter) extraArgument(op *plan.Op, arg string) string {
	switch x := op.Extra; arg {
	case "where":
		if slices.ContainsFunc(w.Ops, func(o plan.Op) bool { return o.Episode == op.Episode && o.Name == plan.ShareAddresses }) {
			return fmt.Sprintf("attached[%d] + %d", x.Target.Peer, x.Disp)
		}
		return fmt.Sprint(x.Disp)
	case "disp", "value", "target", "length":
		return fmt.Sprint(map[string]any{"disp": x.Disp, "value": x.Value, "target": x.Target.Peer, "length": len(x.List)}[arg])
	case "first":
		return fmt.Sprint(x.List[0])
	case "last":
		return fmt.Sprint(x.List[len(x.List)-1])
	case "list":
		return cwriter.List("int", x.List)
	case "modes":
		return cwriter.Modes(x.Modes &^ traces.Exclusive)
	case "lock":
		return map[bool]string{true: "MPI_LOCK_EXCLUSIVE", false: "MPI_LOCK_SHARED"}[x.Modes&traces.Exclusive != 0]
	}
	return ""
}
