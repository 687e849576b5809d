package armcigen

import (
	_ "embed" // the C prelude
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

//go:embed prelude.c.txt
var prelude string

// Program returns C that runs scenarios of equal ranks one after another on a
// real ARMCI. Its argument is a folder, in which ReadRun finds the results.
func Program(scenarios ...*Scenario) string {
	return program(scenarios, func(_, index int, e *traces.Event) string { return statement(index, e) })
}

// Reproducer returns C that runs a scenario by itself, and fails if it dies or has the wrong byte, which may be nil.
func Reproducer(s *Scenario, wrong *WrongByte) string {
	return program([]*Scenario{s}, func(rank, index int, e *traces.Event) string {
		switch {
		case e.Call != traces.Load:
			return statement(index, e)
		case wrong != nil && int(wrong.Rank) == rank && wrong.Index == index:
			return fmt.Sprintf("assert(*(unsigned char *)at(me, %#x) == %#02x)", wrong.Address, wrong.Want)
		}
		return ""
	})
}

func program(scenarios []*Scenario, say func(rank, index int, e *traces.Event) string) string {
	var c strings.Builder
	fmt.Fprintf(&c, "enum { SHARED_BASE = %d, LOCAL_BASE = %d, LOCAL_SIZE = %d, MAX_RANKS = %d };\n%s", sharedBase, localBase, localSize, MaxRanks, prelude)
	c.WriteString("\nstatic void run(void) {\n")
	for number, s := range scenarios {
		for rank, events := range s.Events {
			fmt.Fprintf(&c, "    if (me == %d) {\n        begin(%d);\n", rank, number)
			for i := range events {
				if text := say(rank, i, &events[i]); text != "" {
					fmt.Fprintf(&c, "        %s;\n", text)
				}
			}
			c.WriteString("    }\n")
		}
	}
	return c.String() + "}\n"
}

func statement(index int, e *traces.Event) string {
	a, name := e.Access, e.MPIName()
	switch e.Call {
	case traces.Send:
		return fmt.Sprintf("MPI_Send(NULL, 0, MPI_BYTE, %d, 0, MPI_COMM_WORLD)", e.Send.Peer)
	case traces.Recv:
		return fmt.Sprintf("MPI_Recv(NULL, 0, MPI_BYTE, %d, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)", e.Recv.Peer)
	case traces.ArmciMalloc:
		return fmt.Sprintf("allocate(%d)", e.Value)
	case traces.ArmciFree:
		return "ARMCI_Free(shared[me])"
	case traces.ArmciCreateMutexes:
		return fmt.Sprintf("%s(%d)", name, e.Value)
	case traces.ArmciWait:
		return fmt.Sprintf("%s(&handles[%d])", name, e.Request)
	case traces.ArmciTest:
		return fmt.Sprintf("while (%s(&handles[%d])) {}", name, e.Request)
	case traces.ArmciWaitProc, traces.ArmciFence:
		return fmt.Sprintf("%s(%d)", name, a.Peer)
	case traces.ArmciLock, traces.ArmciUnlock:
		return fmt.Sprintf("%s(%d, %d)", name, e.Value, a.Peer)
	case traces.ArmciFetchAdd, traces.ArmciSwap:
		op := map[traces.Call]string{traces.ArmciFetchAdd: "FETCH_AND_ADD", traces.ArmciSwap: "SWAP"}[e.Call] + []string{"", "_LONG"}[a.Element]
		return fmt.Sprintf("atomic(%d, ARMCI_%s, at(%d, %#x), %d, %d)", index, op, a.Peer, a.Remote.Base(), e.Value, a.Peer)
	case traces.ArmciWaitFlag:
		return fmt.Sprintf("wait_flag(at(me, %#x), %d)", a.Local.Base(), e.Value)
	case traces.Store:
		return fmt.Sprintf(`unhex(at(me, %#x), "%x")`, a.Local.Base(), e.Send.Payload.Data)
	case traces.Load:
		return fmt.Sprintf("load(%d, at(me, %#x), %d)", index, a.Local.Base(), a.Bytes())
	}
	if e.Call.Transfers() {
		return name + "(" + strings.Join(arguments(e), ", ") + ")"
	}
	return name + "()"
}

func array[T any](of, format string, items []T) string {
	var parts []string
	for _, item := range items {
		parts = append(parts, fmt.Sprintf(format, item))
	}
	return "(" + of + "[]){" + strings.Join(parts, ", ") + "}"
}

func arguments(e *traces.Event) (args []string) {
	a := e.Access
	src, dst := &a.Local, &a.Remote
	srcAt, dstAt := "at(me, %#x)", fmt.Sprintf("at(%d, %%#x)", a.Peer)
	if e.Call.Blocking() == traces.ArmciGet {
		src, dst, srcAt, dstAt = dst, src, dstAt, srcAt
	}
	if e.Call.Blocking() == traces.ArmciAcc {
		args = []string{"ARMCI_ACC_" + []string{"INT", "LNG", "FLT", "DBL", "CPL", "DCP"}[a.Element], fmt.Sprintf(`unhex((double[2]){0}, "%x")`, a.Scale)}
	}
	switch {
	case a.Vector:
		var sets []string
		for first, end := 0, 0; first < len(a.Counts); first = end {
			for end < len(a.Counts) && a.Counts[end] == a.Counts[first] {
				end++
			}
			sets = append(sets, fmt.Sprintf("{.src_ptr_array = %s, .dst_ptr_array = %s, .bytes = %d, .ptr_array_len = %d}",
				array("void *", srcAt, src.Addrs[first:end]), array("void *", dstAt, dst.Addrs[first:end]), a.Counts[first], end-first))
		}
		args = append(args, array("armci_giov_t", "%s", sets), strconv.Itoa(len(sets)))
	case len(a.Counts) > 1:
		args = append(args, fmt.Sprintf(srcAt, src.Base()), array("int", "%d", src.Strides), fmt.Sprintf(dstAt, dst.Base()), array("int", "%d", dst.Strides),
			array("int", "%d", a.Counts), strconv.Itoa(len(a.Counts)-1))
	default:
		args = append(args, fmt.Sprintf(srcAt, src.Base()), fmt.Sprintf(dstAt, dst.Base()), fmt.Sprint(a.Counts[0]))
	}
	if a.Notifies {
		args = append(args, fmt.Sprintf(dstAt, a.Flag), fmt.Sprint(e.Value))
	}
	if args = append(args, fmt.Sprint(a.Peer)); e.Call.TakesHandle() {
		args = append(args, fmt.Sprintf("handle(%d)", e.Request))
	}
	return args
}

// ReadRun returns the scenario, which was the given one of its Program, with the results that that left in dir.
func (s *Scenario) ReadRun(dir string, number int) (*traces.Trace, error) {
	run := make([][]traces.Event, len(s.Events))
	for rank := range run {
		path := filepath.Join(dir, fmt.Sprintf("%d.%d", number, rank))
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		run[rank] = slices.Clone(s.Events[rank])
		for line := range strings.Lines(string(text)) {
			var index uint
			var result string
			if _, err = fmt.Sscan(line, &index, &result); err != nil || index >= uint(len(run[rank])) || run[rank][index].Access == nil {
				return nil, fmt.Errorf("%s: %.40q is no result", path, line)
			}
			e := run[rank][index].Clone()
			if e.Call == traces.Load {
				e.Results = make([]traces.Result, 1)
				e.Results[0].Payload.Data, err = hex.DecodeString(result)
			} else {
				e.Access.HasOld = true
				e.Access.Old, err = strconv.ParseInt(result, 10, 64)
			}
			if run[rank][index] = e; err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
		run[rank] = append(run[rank], traces.Event{Call: traces.Finalize})
	}
	return Encode(traces.Header{Kind: traces.Recording, DirectAccesses: true}, run)
}
