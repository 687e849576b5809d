package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

// An operation that finds no partner is a symptom. This file looks for the call that was meant to be its partner.

// idleCalls has a member's latest sends and receives that never took part in
// matching: those that name MPI_PROC_NULL, and persistent ones that were never started.
type idleCalls []call

func (list *idleCalls) add(k call) {
	const most = 16
	for i := range *list {
		if old := &(*list)[i]; old.site == k.site && old.name == k.name &&
			old.side == k.side && old.peer == k.peer && old.tag == k.tag {
			*old = k
			return
		}
	}
	*list = append((*list)[max(len(*list)+1-most, 0):], k)
}

func (m *member) noteIfToNobody(o *op) {
	if m != nil && o.peer == traces.ProcNull && o.side != probeSide {
		m.idle.add(o.call)
	}
}

func (c *checker) noteIfNeverStarted(req request) {
	if p := req.persistent; p != nil && !p.started && p.collective == nil {
		if m := c.member(c.rank(p.call.rank), p.call.comm); m != nil {
			m.idle.add(p.call)
		}
	}
}

func (ch *channel) noteWildcard(recv call) {
	if ch.stolenBy == nil {
		ch.stolenBy = new(call)
	}
	*ch.stolenBy = recv
}

// explainUnmatched adds the likeliest cause of a send, receive or probe that nothing matches.
func (c *checker) explainUnmatched(e *entry, o *op) {
	if o.side != sendSide && o.side != recvSide && o.side != probeSide || o.home.comm.window != nil {
		return
	}
	if k, found := c.idlePartner(o, func(k call) bool { return k.peer != traces.ProcNull }); found {
		c.include(e, k)
		e.Notes = append(e.Notes, fmt.Sprintf("Rank %d has made a persistent request that fits%s, and has not started it.",
			k.rank, c.at(k)))
		e.Help = "start the request with MPI_Start or MPI_Startall, each time that it is to take part"
		return
	}
	if o.side != sendSide && c.explainTheft(e, o) {
		return
	}
	if note := c.nearMiss(o); note != "" {
		e.Notes = append(e.Notes, note)
	} else if k, found := c.idlePartner(o, func(k call) bool { return k.peer == traces.ProcNull }); found {
		c.include(e, k)
		e.Notes = append(e.Notes, fmt.Sprintf("Rank %d's %s%s would fit, but names MPI_PROC_NULL, and so does nothing.%s",
			k.rank, c.mpiName(k), c.at(k), c.procNullValue()))
	}
}

// procNullValue warns that a rank which was computed wrongly may have been taken for MPI_PROC_NULL.
func (c *checker) procNullValue() string {
	for _, library := range [...]struct {
		name  string
		value int
	}{{"MPICH", -1}, {"MVAPICH", -1}, {"Intel", -1}, {"Open MPI", -2}} {
		if strings.Contains(c.trace.Library, library.name) {
			return fmt.Sprintf(" This library reads a rank of %d as MPI_PROC_NULL.", library.value)
		}
	}
	return ""
}

// idlePartner looks, at the ranks that o could meet, for an idle call of the other side that would have fitted.
func (c *checker) idlePartner(o *op, wanted func(call) bool) (call, bool) {
	own := c.member(o.owner, o.comm)
	if own == nil {
		return call{}, false
	}
	for _, m := range own.comm.members {
		if m == nil || !own.Peers.Has(m.Index) || (o.peer != m.me && o.peer != traces.AnySource) {
			continue
		}
		candidates := slices.Clone(m.idle)
		for _, req := range m.rank.requests.All {
			if req.persistent != nil && req.op == nil && req.persistent.call.comm == o.comm && req.persistent.collective == nil {
				candidates = append(candidates, req.persistent.call)
			}
		}
		for _, k := range slices.Backward(candidates) {
			namesOwner := k.peer == own.me || k.peer == traces.AnySource || k.peer == traces.ProcNull
			sameTag := k.tag == o.tag || k.tag == traces.AnyTag || o.tag == traces.AnyTag
			if (k.side == sendSide) != (o.side == sendSide) && namesOwner && sameTag && wanted(k) {
				return k, true
			}
		}
	}
	return call{}, false
}

// explainTheft names an earlier wildcard that took a message which fits a stuck
// receive, where it could have had another.
func (c *checker) explainTheft(e *entry, o *op) bool {
	var thief *call
	var stolen envelope
	for ch := range o.home.eachChannel {
		taken := envelope{traces.CommRank(ch.key >> 32), int32(ch.key)}
		if k := ch.stolenBy; k != nil && o.pattern().takes(taken) && o.pattern() != (envelope{k.peer, k.tag}) &&
			(thief == nil || k.index > thief.index) {
			thief, stolen = k, taken
		}
	}
	if thief == nil {
		return false
	}
	pattern := envelope{thief.peer, thief.tag}
	if !c.hasOtherMessage(o.home, pattern, o.pattern(), func(int64) bool { return true }) &&
		c.hasFinalizedAll(o.home.peers, o.rank) {
		return false // it had no choice, so a message is missing
	}
	c.include(e, *thief)
	note := fmt.Sprintf("The wildcard receive%s took the message of rank %d with tag %d, which fits here too.",
		c.at(*thief), o.home.peers[stolen.source], stolen.tag)
	if others := o.home.unmatched(true, pattern); len(others) > 0 {
		note += fmt.Sprintf(" It could have taken that of rank %d%s, which nothing receives.",
			others[0].rank, c.at(others[0].call))
	}
	e.Notes, e.Help = append(e.Notes, note),
		"name the source in the wildcard receive, or give the two messages different tags"
	return true
}

func (c *checker) hasFinalizedAll(ranks []traces.WorldRank, except traces.WorldRank) bool {
	return !slices.ContainsFunc(ranks, func(id traces.WorldRank) bool { return id != except && !c.hasFinalized(id) })
}

// hasOtherMessage reports whether the trace has a message of a wanted size that
// one pattern takes, and another does not.
func (c *checker) hasOtherMessage(m *member, pattern, other envelope, wanted func(bytes int64) bool) (found bool) {
	if c.smallest == nil {
		c.smallest = map[*member]map[envelope]int64{}
		c.eachSend(func(home *member, from envelope, b *traces.Buffer) {
			if c.smallest[home] == nil {
				c.smallest[home] = map[envelope]int64{}
			}
			if least, seen := c.smallest[home][from]; !seen || c.size(b.Count, b.Type) < least {
				c.smallest[home][from] = c.size(b.Count, b.Type)
			}
		})
	}
	for from, bytes := range c.smallest[m] {
		found = found || pattern.takes(from) && !other.takes(from) && wanted(bytes)
	}
	return found
}

// blameWildcard says that a truncated message may have been meant for another receive.
func (c *checker) blameWildcard(f *Finding, send, recv *op) {
	const narrow = "name the source and tag in the wildcard receive, or give the two kinds of message different tags"
	f.Message = fmt.Sprintf("rank %d's wildcard receive has room for %d bytes, and takes a message of %d from rank %d",
		recv.rank, recv.bytes, send.bytes, send.rank)
	if c.hasOtherMessage(recv.home, recv.pattern(), send.envelope, func(bytes int64) bool { return bytes <= recv.bytes }) {
		f.Notes, f.Help = append(f.Notes,
			"Another message fits the wildcard and its buffer. Which of them it takes is up to the library."), narrow
	} else if !c.scenario && c.trace.Process(recv.rank).Exit != nil {
		f.Help = "if it was waiting for a message that had yet to be sent, " +
			narrow + "; if not, find the size with MPI_Probe"
	}
}

// nearMiss points at an unreceived message that a stuck receive may have been meant for.
func (c *checker) nearMiss(o *op) string {
	if o.side != recvSide && o.side != probeSide {
		return ""
	}
	if sends := o.home.unmatched(true, envelope{o.envelope.source, traces.AnyTag}); len(sends) > 0 {
		return fmt.Sprintf("Rank %d has sent it a message with tag %d%s, which nothing receives.",
			sends[0].rank, sends[0].tag, c.at(sends[0].call))
	}
	note := ""
	c.eachMember(func(m *member) {
		if m.rank.id != o.rank || m == o.home || m.comm.window != nil || m.comm.id == o.comm || note != "" {
			return
		}
		for _, send := range m.unmatched(true, envelope{traces.AnySource, o.envelope.tag}) {
			if note == "" && (o.envelope.source == traces.AnySource || o.home.peers[o.envelope.source] == send.rank) {
				note = fmt.Sprintf("Rank %d has sent it a message with that tag%s, but on %s.",
					send.rank, c.at(send.call), c.names.Comm(send.comm))
			}
		}
	})
	return note
}

func (c *checker) at(k call) string {
	if k.site == 0 {
		return ""
	}
	return " at " + c.trace.Sites[k.site].String()
}
