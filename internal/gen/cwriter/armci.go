package cwriter

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

// OneSided writes the call with an index of an ARMCI scenario. It uses the helpers of armcigen's prelude.
func OneSided(index int, e *traces.Event) string {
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
		op := map[traces.Call]string{traces.ArmciFetchAdd: "FETCH_AND_ADD", traces.ArmciSwap: "SWAP"}[e.Call] +
			[]string{"", "_LONG"}[a.Element]
		return fmt.Sprintf("atomic(%d, ARMCI_%s, at(%d, %#x), %d, %d)", index, op, a.Peer, a.Remote.Base(), e.Value, a.Peer)
	case traces.ArmciWaitFlag:
		return fmt.Sprintf("wait_flag(at(me, %#x), %d)", a.Local.Base(), e.Value)
	case traces.Store:
		return fmt.Sprintf(`unhex(at(me, %#x), "%x")`, a.Local.Base(), e.Send.Payload.Data)
	case traces.Load:
		return fmt.Sprintf("load(%d, at(me, %#x), %d)", index, a.Local.Base(), a.Bytes())
	}
	if e.Call.Transfers() {
		return name + "(" + strings.Join(transferArguments(e), ", ") + ")"
	}
	return name + "()"
}

func transferArguments(e *traces.Event) (args []string) {
	a := e.Access
	src, dst := &a.Local, &a.Remote
	srcAt, dstAt := "at(me, %#x)", fmt.Sprintf("at(%d, %%#x)", a.Peer)
	if e.Call.Blocking() == traces.ArmciGet {
		src, dst, srcAt, dstAt = dst, src, dstAt, srcAt
	}
	if e.Call.Blocking() == traces.ArmciAcc {
		args = []string{"ARMCI_ACC_" + []string{"INT", "LNG", "FLT", "DBL", "CPL", "DCP"}[a.Element],
			fmt.Sprintf(`unhex((double[2]){0}, "%x")`, a.Scale)}
	}
	switch {
	case a.Vector:
		var sets []string
		for first, end := 0, 0; first < len(a.Counts); first = end {
			for end < len(a.Counts) && a.Counts[end] == a.Counts[first] {
				end++
			}
			sets = append(sets, fmt.Sprintf("{.src_ptr_array = %s, .dst_ptr_array = %s, .bytes = %d, .ptr_array_len = %d}",
				listAs("void *", srcAt, src.Addrs[first:end]), listAs("void *", dstAt, dst.Addrs[first:end]),
				a.Counts[first], end-first))
		}
		args = append(args, List("armci_giov_t", sets), strconv.Itoa(len(sets)))
	case len(a.Counts) > 1:
		args = append(args, fmt.Sprintf(srcAt, src.Base()), List("int", src.Strides),
			fmt.Sprintf(dstAt, dst.Base()), List("int", dst.Strides),
			List("int", a.Counts), strconv.Itoa(len(a.Counts)-1))
	default:
		args = append(args, fmt.Sprintf(srcAt, src.Base()), fmt.Sprintf(dstAt, dst.Base()), fmt.Sprint(a.Counts[0]))
	}
	if a.Notifies {
		args = append(args, fmt.Sprintf(dstAt, a.Flag), fmt.Sprint(e.Value))
	}
	args = append(args, fmt.Sprint(a.Peer))
	if e.Call.TakesHandle() {
		args = append(args, fmt.Sprintf("handle(%d)", e.Request))
	}
	return args
}
