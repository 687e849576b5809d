package check

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/traces"
)

var everything = envelope{traces.AnySource, traces.AnyTag}

// judgeEnd judges what is still under way when no rank has anything left to do.
func (c *checker) judgeEnd() {
	c.chooseLastThreads()
	for r := range c.eachThread {
		c.judgeLostMessages(r)
	}
	if c.rma != nil {
		c.judgeEpoch()
	}
	if c.objects != nil {
		c.endObjects()
	}
	c.judgePolling()
	standing := c.positions()
	holders := c.describeHolders()
	for r := range c.eachThread {
		c.abandon(r)
	}
	c.eachMember(c.judgeMailbox)
	c.judgeAnomalies()
	c.judgeMisdeliveries()
	c.judgePools()
	for _, k := range c.comms {
		if k != nil {
			c.judgeOpenRounds(k)
		}
	}
	for id := range c.types.Built {
		c.judgeType(id)
	}
	c.judgeExits()
	c.judgeStall(standing, holders)
	c.explainExceptions()
	c.listOmissions()
}

// abandon retires a stopped rank's operations, so that their messages are judged,
// and counts the calls that it never reached.
func (c *checker) abandon(r *rank) {
	for _, o := range r.waiting {
		if !r.event.Call.Completes() {
			c.retire(o)
		}
	}
	for id, req := range r.requests.All {
		c.drop(req.op)
		r.requests.Set(id, request{persistent: req.persistent})
	}
	for id, o := range r.messages.All {
		c.retire(o)
		r.messages.Set(id, nil)
	}
	for r.state == deadlocked && c.advance(r) {
		switch e := r.event; {
		case e.Call.Persistent():
			r.requests.Set(int32(e.Request), request{persistent: &persistent{call: call{name: e.Call}, buffer: e.Send}})
		case e.Call.Sends():
			c.countSend(&e.Send)
		case e.Call == traces.Start || e.Call == traces.Startall:
			for _, id := range e.Requests {
				if p := r.requests.Get(int32(id)).persistent; p != nil && p.call.name.Sends() {
					c.countSend(&p.buffer)
				}
			}
		case e.Call == traces.Unmodelled:
			c.countUnmodelled(r, e)
		}
	}
}

// insideLibrary reports whether a rank was in a call when the job stopped, where the library makes progress.
func (r *rank) insideLibrary() bool {
	return r.event != nil && r.event.Pending && !r.concurrent && !r.event.Call.Polls() && r.event.Call != traces.Abort
}

// servesMessages reports whether a rank was inside the library, and alive for most of the time that the job stood still.
func (c *checker) servesMessages(r *rank) bool {
	exit, stop := c.trace.Process(r.id).Exit, c.trace.Stop
	return r.insideLibrary() && (exit == nil || exit.At > stop.At-stop.Still/2)
}

// judgeLostMessages looks for a receive that has all that it needs, and yet stayed blocked.
func (c *checker) judgeLostMessages(r *rank) {
	if r.state != openEnded || !c.stoodStill(0) || !c.servesMessages(r) {
		return
	}
	var lost *op
	var bytes int64
	for _, o := range r.waiting {
		switch p := o.partner; {
		case o.home == nil && !r.waitsAny:
		case o.home != nil && o.home.comm.window != nil || o.isPooled():
			return
		case p != nil && c.servesMessages(p.owner) && (p.started || o.side != sendSide):
			bytes += min(o.bytes, p.bytes, 1<<40)
			if o.side != sendSide && lost == nil && !o.result.seen {
				lost = o
			}
		case !r.waitsAny:
			return // it may be waiting for this one
		}
	}
	if lost == nil || slices.Contains(r.event.Requests, traces.UnknownRequest) || !c.stoodStill(bytes) {
		return
	}
	if f := c.flag(ruleLostMessage, append([]call{lost.partner.call}, callsOf(lost)...)...); f != nil {
		f.Message = fmt.Sprintf("rank %d's message matches rank %d's receive, and never arrives", lost.partner.rank, r.id)
		f.Notes = []string{fmt.Sprintf("Both ranks were inside the library, and no rank had moved for %s.",
			c.trace.Stop.Still)}
	}
}

func (r *rank) polling() bool {
	return r.state == openEnded && r.event != nil && (r.event.Misses > 0 || (r.event.Pending && r.event.Call.Polls()))
}

// judgePolling warns of ranks that kept polling in a job that had otherwise stopped moving.
func (c *checker) judgePolling() {
	if !c.stoodStill(0) || c.trace.Damage != nil {
		return
	}
	for r := range c.eachThread {
		if r.state == openEnded && !r.polling() && !r.insideLibrary() {
			return // it may be computing what the others wait for
		}
	}
	for r := range c.eachThread {
		if !r.polling() {
			continue
		}
		calls := []call{r.withArguments()}
		for _, id := range r.event.Requests {
			if o := r.requests.Get(int32(id)).op; o != nil && o.queued && len(calls) < 4 {
				calls = append(calls, o.call)
			}
		}
		if len(calls) > 1 || r.event.Call.Probes() {
			c.flagf(ruleEndlessPoll, calls, "rank %d polls for something that no rank has sent or posted", r.id)
		}
	}
}

func (c *checker) flagNoSuchMessage(o *op) {
	from := o.call
	from.peer = o.envelope.source
	c.flagf(ruleStatus, []call{o.call}, "the call returned a message from %s with %s that had not been sent",
		c.peerText(from), calltext.Tag(o.envelope.tag))
}

func (c *checker) judgeMailbox(m *member) {
	phantoms := false
	for _, recv := range m.unmatched(false, everything) {
		if recv.is(forced) && m.comm.window == nil {
			phantoms = true
			c.flagNoSuchMessage(recv)
		}
	}
	if c.rank(m.rank.id).state != finalized || phantoms {
		return // the library's wrong status may stand for the messages that are left
	}
	for _, send := range m.unmatched(true, everything) {
		if send.is(inDeadlock) || (m.doubts != nil && m.holdsBack(send)) {
			continue
		}
		if m.comm.window != nil {
			c.flagUnmatchedStart(send)
		} else if e, first := c.record(ruleUnmatchedSend, 0, []call{send.call}); first {
			e.Message = fmt.Sprintf("rank %d never receives a message from rank %d", m.rank.id, send.rank)
			c.explainUnmatched(e, send)
		}
	}
}

// judgeOpenRounds reports the first collective that some member finalized without.
func (c *checker) judgeOpenRounds(k *comm) {
	for _, rd := range k.openRounds() {
		var gone []traces.WorldRank
		for index, rank := range k.Members {
			if rd.parts[index].member == nil && c.hasFinalized(rank) {
				gone = append(gone, rank)
			}
		}
		c.judgeAgreement(rd)
		if len(gone) == 0 {
			continue
		}
		if first := rd.first.call; !rd.inDeadlock {
			c.flagf(ruleCollectiveOrder, []call{first}, "rank %d calls %s, and %s reached MPI_Finalize without it",
				first.rank, c.mpiName(first), traces.FormatRanks(gone))
		}
		return
	}
}

func (c *checker) hasFinalized(id traces.WorldRank) bool {
	if c.ranks[id] == nil {
		return c.finalizesAtEnd()
	}
	return c.ranks[id].state == finalized
}
