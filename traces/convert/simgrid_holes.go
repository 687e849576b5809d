package convert

import (
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

// SimGrid writes nothing of a cancel, and a sendrecv without its tags. A mailbox has what it takes to notice both.
type simgridMailbox struct {
	// surplus is the messages less the receives, and envelopes the same for a hash of each one's source and tag.
	surplus     int64
	envelopes   uint64
	wildcards   bool
	nonblocking bool // something that could be cancelled comes here
	sendrecv    bool
	tagged      bool
}

// count notes one side of a call at the mailbox where it is matched.
func (r *simgridReader) count(me int64, b *traces.Buffer, sends bool) {
	to, from, sign := me, int64(b.Peer), int64(-1)
	if sends {
		to, from, sign = from, me, 1
	}
	if uint64(to) >= uint64(len(r.ranks)) || b.Peer == traces.ProcNull {
		return
	}
	m := &r.ranks[to].mailbox
	if r.untagged[to] && b.Tag != traces.AnyTag {
		b.Tag = 0
	}
	hash := (uint64(from)<<32 | uint64(uint32(b.Tag))) * 0x9e3779b97f4a7c15
	m.surplus, m.envelopes = m.surplus+sign, m.envelopes+uint64(sign)*(hash^hash>>29)
	m.wildcards = m.wildcards || b.HasWildcard()
	m.nonblocking = m.nonblocking || r.event.Call.Nonblocking()
	m.sendrecv = m.sendrecv || r.event.Call == traces.Sendrecv
	m.tagged = m.tagged || b.Tag > 0
}

// noteHoles is for the end of a reading.
func (r *simgridReader) noteHoles() {
	// Where a sendrecv may meet a call with a tag, all tags are dropped, and so stand for each other as communicators do.
	for rank := range r.ranks {
		if m := &r.ranks[rank].mailbox; m.sendrecv && m.tagged {
			r.untagged[rank], r.stale = true, true
		}
	}
	for rank := 0; rank < len(r.ranks) && !r.stale; rank++ {
		if m := &r.ranks[rank].mailbox; m.nonblocking && (m.surplus != 0 || (m.envelopes != 0 && !m.wildcards)) {
			r.lacks(traces.LacksCalls)
		}
	}
}

// isSimGridCall reports whether an action that is no call of the event model is an MPI procedure all the same.
func isSimGridCall(name string) bool {
	oneSided := []string{"put", "get", "accumulate", "get_accumulate", "compare_and_swap", "fetch_and_op"}
	return slices.Contains(oneSided, name) || slices.Contains(oneSided, strings.TrimPrefix(name, "r")) ||
		strings.HasPrefix(name, "test") || strings.HasPrefix(name, "win") || name == "io" || name == "ireducescatter"
}
