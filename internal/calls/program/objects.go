package program

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// epochKey names an epoch of a window, or a file's split access, by the call that opens it.
type epochKey struct {
	object traces.CommID
	opener traces.Call
	target traces.CommRank
}

type epoch struct {
	opened OpID
	group  []int64
}

var openers = map[traces.Call]traces.Call{
	traces.WinUnlock: traces.WinLock, traces.WinUnlockAll: traces.WinLockAll,
	traces.WinComplete: traces.WinStart, traces.WinWait: traces.WinPost, traces.WinTest: traces.WinPost,
}

// onObject takes a call on a window or a file that is not collective. It matches nothing, so it has no target.
// But a post tells its origins' starts, and a complete its targets' waits, as by an empty message (12.5.2).
func (l *loader) onObject(e *traces.Event) {
	if e.Misses > 0 {
		return
	}
	o, key := Op{Call: calltext.Of(l.rank, e), Target: NoPeer}, epochKey{e.Comm, e.Call, e.Extra.Target}
	if mpi.Of(e.Call).Takes(mpi.Buffer) && o.Type != traces.NullType && o.Count > 0 {
		o.Bytes, _, _, _ = l.Names.Types[o.Type].Span(o.Count) // a size that overflows counts as none
	}
	if l.epochs == nil {
		l.epochs = map[epochKey]epoch{}
	}
	opener, closes := openers[e.Call]
	key.opener = cmp.Or(opener, e.Call)
	current, isOpen := l.epochs[key]
	switch {
	case closes && isOpen:
		l.Ops[current.opened].FreedAt = l.index
		delete(l.epochs, key)
	case mpi.Of(e.Call).Takes(mpi.Assert):
		current = epoch{OpID(len(l.Ops)), slices.Clone(e.Extra.List)}
		l.epochs[key] = current
		fallthrough
	default:
		l.post(o, e, 0)
	}
	side, tag := calltext.Recv, int32(0)
	if e.Call == traces.WinPost || e.Call == traces.WinComplete {
		side = calltext.Send
	}
	if closes {
		tag = 1
	}
	for _, peer := range current.group {
		message := l.side(e, side, &traces.Buffer{Peer: traces.CommRank(max(peer, -1)), Tag: tag})
		message.Mode = traces.Buffered
		l.post(message, e, 0)
	}
}
