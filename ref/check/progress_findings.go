package check

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// stall is an impasse as a finding will show it, kept until it is known to deserve one.
type stall struct {
	calls    []call
	ranks    []traces.WorldRank
	cycle    []traces.WorldRank
	culprit  call  // the first of the calls that were let through
	buffered int64 // the smallest of them
	allSend  bool
	unsafe   bool // buffering explains it
	reported bool
}

// cycleOf returns the waits along one cycle of an impasse, or if it has none its first wait.
func cycleOf(k impasse, start *rank) (waits []edge, closed bool) {
	type step struct {
		from *node
		via  edge
	}
	origin := start.node
	reached := map[*node]step{}
	for queue := []*node{origin}; len(queue) > 0 && !closed; queue = queue[1:] {
		for _, e := range queue[0].edges {
			// A wildcard can hear from its own rank, but that is not what anyone wants to be shown.
			toSelf := queue[0].comm != nil && e.to == reached[queue[0]].from
			if _, seen := reached[e.to]; !seen && !e.escapes && !toSelf && e.to.component == origin.component {
				reached[e.to] = step{queue[0], e}
				queue, closed = append(queue, e.to), closed || e.to == origin
			}
		}
	}
	if !closed {
		return k.waits[:1], false
	}
	for n := origin; len(waits) == 0 || n != origin; n = reached[n].from {
		waits = append(waits, reached[n].via)
	}
	slices.Reverse(waits)
	return slices.DeleteFunc(waits, func(e edge) bool { return e.op == nil }), true
}

// callsOf names a wait: the operation, and before it the call that waits, if that is another.
func callsOf(o *op) []call {
	if here := o.owner.here(); here.index != o.index {
		return []call{here, o.call}
	}
	return []call{o.call}
}

func (c *checker) describeStall(k impasse, released []*op, unsafe bool) *stall {
	s := &stall{culprit: released[0].call, buffered: released[0].bytes, unsafe: unsafe, allSend: true}
	waits, closed := cycleOf(k, released[0].owner)
	if !slices.ContainsFunc(waits, func(e edge) bool { return e.op == released[0] }) {
		s.calls = callsOf(released[0])
	}
	for _, e := range waits {
		s.calls = append(s.calls, callsOf(e.op)...)
		s.allSend = s.allSend && e.op.side == sendSide
		s.ranks = append(s.ranks, e.op.rank)
		if closed {
			s.cycle = s.ranks
		}
	}
	for _, o := range released {
		s.buffered = min(s.buffered, o.bytes)
	}
	return s
}

func (c *checker) reportStall(s *stall) {
	// Unless every rank of the cycle is sending, one of them may have had a wildcard that offered a way out.
	if s.reported || (s.unsafe && !s.allSend && c.trace.Lacking(traces.LacksWildcards)) {
		return
	}
	s.reported = true
	broken := ruleUnsafeSend
	if !s.unsafe {
		broken = ruleEarlyCompletion
	} else if s.culprit.side == collectiveSide {
		broken = ruleUnsafeCollective
	} else if s.culprit.name == traces.WinStart {
		broken = ruleUnsafeStart
	}
	e, first := c.record(broken, 0, s.calls)
	if broken == ruleUnsafeSend {
		e.Buffered = max(e.Buffered, s.buffered)
		e.HangsOn = librariesUnder(e.Buffered, e.HangsOn)
	}
	if !first {
		return
	}
	e.Cycle = s.cycle
	noteDetach(e)
	who, name := traces.FormatRanks(s.ranks), c.mpiName(s.culprit)
	switch {
	case !s.unsafe:
		e.Message = fmt.Sprintf("%s completed on rank %d before the call that it must wait for", name, s.culprit.rank)
		if len(s.cycle) > 1 {
			e.Notes = []string{"Each of these calls waits for one that comes after the next, so no library may complete them all."}
		}
	case broken == ruleUnsafeCollective:
		e.Message = fmt.Sprintf("%s get through only if %s does not synchronize", who, name)
	case broken == ruleUnsafeStart:
		e.Message = fmt.Sprintf("%s get through only if %s does not wait for its post", who, name)
	case len(s.ranks) == 1:
		e.Message = who + " sends to itself before it receives"
	case s.allSend && len(s.ranks) == 2:
		e.Message = who + " both send before either receives"
	case s.allSend:
		e.Message = who + " all send before any of them receives"
	default:
		e.Message = fmt.Sprintf("%s wait for each other unless rank %d's send is buffered", who, s.culprit.rank)
	}
}

// reportDeadlock ends the ranks of an impasse for good.
func (c *checker) reportDeadlock(k impasse) {
	if len(k.waits) == 0 {
		return
	}
	c.stalls.moved = true
	waits, closed := cycleOf(k, k.waits[0].op.owner)
	e := causeOf(k)
	if e == nil || closed {
		e = c.newDeadlock(k, waits, closed)
	}
	for _, w := range k.waits {
		r := w.op.owner
		w.op.marks |= inDeadlock
		if w.op.round != nil {
			w.op.round.inDeadlock = true
		}
		if _, named := e.times[r.id]; !named && r.state != deadlocked {
			e.Behind = append(e.Behind, r.id)
		}
		r.state, r.deadlock = deadlocked, e
	}
}

// causeOf returns the deadlock that an impasse merely waits behind, if there is one.
func causeOf(k impasse) *entry {
	for _, w := range k.waits {
		if w.to.rank != nil && w.to.rank.deadlock != nil {
			return w.to.rank.deadlock
		}
		for i := 0; w.to.rank == nil && w.to.cause == nil && i < len(w.to.edges); i++ {
			w.to.cause = w.to.edges[i].to.rank.deadlock
		}
		if w.to.cause != nil {
			return w.to.cause
		}
	}
	return nil
}

func (c *checker) newDeadlock(k impasse, waits []edge, closed bool) *entry {
	var calls []call
	var ranks []traces.WorldRank
	for _, w := range waits {
		calls, ranks = append(calls, callsOf(w.op)...), append(ranks, w.op.rank)
	}
	broken := ruleAbandoned
	if closed {
		broken = ruleDeadlock
	}
	if slices.ContainsFunc(waits, func(w edge) bool { return w.op.name == traces.ArmciLock || w.op.side == objectSide }) {
		broken = ruleLockCycle
	}
	excuse := c.excuse(k)
	if excuse != "" {
		broken = broken.asWarning()
	}
	e, first := c.record(broken, 0, calls)
	if !first {
		return e
	}
	switch o := waits[0].op; {
	case closed && len(ranks) > 1:
		e.Cycle, e.Message = ranks, traces.FormatRanks(ranks)+" wait for each other"
	case o.name == traces.ArmciWaitFlag:
		e.Message = fmt.Sprintf("rank %d waits for a flag that no rank is left to set", o.rank)
	case o.is(unready):
		e.Message = fmt.Sprintf("rank %d waits for a send whose partitions it has not all marked ready", o.rank)
		e.Help = "call MPI_Pready for every partition before the wait"
	case o.side == objectSide && !closed:
		e.Message = fmt.Sprintf("rank %d waits for a lock that %s never unlocks", o.rank, traces.FormatRanks(goneRanks(waits[0].to)))
	case closed:
		e.Cycle, e.Message = ranks, traces.FormatRanks(ranks)+" waits for itself"
	case waits[0].to.comm != nil:
		e.Message = fmt.Sprintf("rank %d waits for a message from any source, and no rank is left to send it", o.rank)
	default:
		gone := goneRanks(waits[0].to)
		e.Message = fmt.Sprintf("rank %d waits for %s, which reached MPI_Finalize without the matching call",
			o.rank, traces.FormatRanks(gone))
		for _, rank := range gone {
			e.times[rank] += 0
		}
	}
	if excuse != "" {
		e.Notes = append(e.Notes, excuse)
	}
	noteDetach(e)
	for _, w := range waits[:min(len(waits), 2)] {
		c.explainUnmatched(e, w.op)
	}
	return e
}

func goneRanks(n *node) []traces.WorldRank {
	if n.rank != nil {
		return []traces.WorldRank{n.rank.id}
	}
	var gone []traces.WorldRank
	for _, e := range n.edges {
		if e.to.dead {
			gone = append(gone, e.to.rank.id)
		}
	}
	return gone
}

// excuse says why ranks that wait for each other might yet have gone on.
func (c *checker) excuse(k impasse) string {
	// A buffered send is over in far less time, even on a rank that has to share its core.
	const glimpse traces.Time = 250e6
	for _, w := range k.waits {
		r, stop := w.op.owner, c.trace.Stop
		if p := c.trace.Process(r.id); p.ThreadMultiple && p.OwnThreads {
			return fmt.Sprintf("Rank %d has other threads, which may yet call MPI.", r.id)
		}
		justEntered := stop != nil && ((stop.At != 0 && stop.At-r.event.Start < glimpse) ||
			(stop.Watched && stop.Still < glimpse))
		if justEntered && w.op.bufferable() {
			return fmt.Sprintf("The job was stopped just after rank %d had entered its call, which the library may have been about to buffer.", r.id)
		}
	}
	return ""
}
