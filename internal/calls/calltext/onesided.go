package calltext

import (
	"fmt"

	"github.com/rndv-project/rndv/traces"
)

// The Tag of a Remote side says which form of a transfer it is.
const (
	stridedForm = 1 << iota
	vectorForm
	flagForm
)

// ofOneSided gives Count the bytes that the call moves, or else its value.
func ofOneSided(rank traces.WorldRank, e *traces.Event) Call {
	a := e.Access
	k := Call{Count: e.Value, Rank: rank, Peer: traces.CommRank(a.Peer), Name: e.Call, Side: Remote}
	if e.Call.Transfers() || e.Call == traces.Load || e.Call == traces.Store {
		k.Count = a.Bytes()
	}
	if a.Vector {
		k.Tag = vectorForm
	} else if len(a.Counts) > 1 {
		k.Tag = stridedForm
	}
	if a.Notifies {
		k.Tag |= flagForm
	}
	return k
}

func oneSidedText(k Call) string {
	name := k.Name.MPIName()
	switch k.Name.Blocking() {
	case traces.ArmciPut, traces.ArmciGet, traces.ArmciAcc:
		arrow := "→"
		if k.Name.Blocking() == traces.ArmciGet {
			arrow = "←"
		}
		name += [...]string{"", "S", "V"}[k.Tag&^flagForm] + [...]string{"", "_flag"}[k.Tag/flagForm]
		return fmt.Sprintf("%s(%s %s rank %d)", name, traces.FormatSize(k.Count), arrow, k.Peer)
	case traces.Load, traces.Store:
		return fmt.Sprintf("%s(%s)", name, traces.FormatSize(k.Count))
	case traces.ArmciFetchAdd:
		return fmt.Sprintf("%s(fetch and add %d, rank %d)", name, k.Count, k.Peer)
	case traces.ArmciSwap:
		return fmt.Sprintf("%s(swap in %d, rank %d)", name, k.Count, k.Peer)
	case traces.ArmciLock, traces.ArmciUnlock:
		return fmt.Sprintf("%s(mutex %d, rank %d)", name, k.Count, k.Peer)
	case traces.ArmciFence, traces.ArmciWaitProc:
		return fmt.Sprintf("%s(rank %d)", name, k.Peer)
	case traces.ArmciWaitFlag:
		return fmt.Sprintf("%s(value %d)", name, k.Count)
	}
	return name
}
