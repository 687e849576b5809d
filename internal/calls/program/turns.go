package program

import (
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// Turn is a lock or an atomic: an operation whose effect depends on which of several ranks comes first.
type Turn struct {
	Op OpID
	At Resource
	// Exclusive is false for a shared lock, and for an atomic that only reads.
	Exclusive bool
	// Tells says of an atomic that its order shows: it fetches, or it replaces.
	Tells bool
	// Wide says that an atomic covers more than the one element at its place.
	Wide bool
	// Fenced says that an atomic is in no lock's epoch, and takes effect at any time until its own ends.
	Fenced bool
}

// Resource is what turns are taken at.
type Resource struct {
	Window traces.CommID    // NullComm for ARMCI
	Target traces.WorldRank // AnyPeer for a lock of all
	Place  int64            // an atomic's displacement or address, or an ARMCI mutex
	Atomic bool
}

// TakesTurn reports whether a call is a lock or an atomic.
func TakesTurn(c traces.Call) bool {
	switch c {
	case traces.WinLock, traces.WinLockAll, traces.CompareAndSwap, traces.ArmciLock, traces.ArmciFetchAdd, traces.ArmciSwap:
		return true
	}
	return mpi.Of(c).Class == mpi.RMA && mpi.Of(c).Takes(mpi.Op)
}

// noteTurn is given each call on a window, and each of ARMCI, after its operation is posted.
func (l *loader) noteTurn(e *traces.Event, id OpID) {
	if e.Call == traces.ArmciUnlock {
		mutex := Resource{traces.NullComm, e.Access.Peer, e.Value, false}
		if lock, held := l.mutexes[mutex]; held {
			l.Ops[lock].FreedAt = l.index
			delete(l.mutexes, mutex)
		}
	}
	if !TakesTurn(e.Call) || e.Error != traces.Success {
		return
	}
	t := Turn{Op: id, Exclusive: true, Tells: true}
	switch x := e.Extra; {
	case e.Call == traces.ArmciLock:
		t.At = Resource{traces.NullComm, e.Access.Peer, e.Value, false}
		l.mutexes[t.At] = id
	case x == nil:
		t.At = Resource{traces.NullComm, e.Access.Peer, int64(e.Access.Remote.Base()), true}
	case e.Call == traces.WinLockAll:
		t.At, t.Exclusive = Resource{Window: e.Comm, Target: AnyPeer}, false
	case e.Call == traces.WinLock:
		t.At, t.Exclusive = Resource{Window: e.Comm, Target: l.worldRank(e.Comm, x.Target)}, x.Modes&traces.Exclusive != 0
	default:
		row := mpi.Of(e.Call)
		_, locked := l.epochs[epochKey{e.Comm, traces.WinLock, x.Target}]
		_, allLocked := l.epochs[epochKey{e.Comm, traces.WinLockAll, 0}]
		t.At, t.Fenced = Resource{e.Comm, l.worldRank(e.Comm, x.Target), x.Disp, true}, !locked && !allLocked
		t.Exclusive = !row.Takes(mpi.Op) || e.Op != traces.OpNoOp
		t.Tells = row.On(mpi.Recv) != 0 || e.Op == traces.OpReplace
		t.Wide = x.Count != 1 || x.Type == traces.NullType || l.Trace.Types[x.Type].Library != nil
	}
	if t.At.Target != NoPeer {
		l.Turns = append(l.Turns, t)
	}
}
