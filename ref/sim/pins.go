package sim

import (
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// A replay pins the choices that the real library made. A wildcard receive is
// posted for its recorded source alone, and an operation that was cancelled is
// not posted at all. A pin may have to be released later, and the receive must
// then still be first in line for every message that it fits. So while it is
// pinned, the later receives that could take such a message are held back.

// A pin is what the trace says of one operation.
type pin struct {
	index     int32 // of the call that posted it
	source    pinnedSource
	recorded  match.CommRank // with any pinnedSource but notPinned
	aimed     match.CommRank // the source that it is posted for
	tag       int32          // the tag that it is expected to match, or AnyTag
	cancelled bool           // it was cancelled, so it is withheld
	completes bool           // a cancel failed to take it
	asked     bool           // and the program has made that cancel
	unposted  bool           // the protocol does not have it

	held         bool // it is in the rank's list
	older, newer *operation
	waiters      []*operation // held back until it leaves the list
}

type pinnedSource uint8

const (
	notPinned pinnedSource = iota
	pinned                 // posted for one source
	released               // a wildcard again, whose source is compared with the recorded one
)

// pins holds a rank's receives that are pinned or held back, in posting order.
type pins struct {
	oldest, newest *operation
	tags           map[commTag]int // how many there are, to spare most searches
	ready          []*operation    // whose blocker has left
	unhonored      []*operation    // cancels that were not carried out
}

type commTag struct {
	comm *comm
	tag  int32
}

// readPin notes the fate that the trace gives the current call's operation.
func (r *rank) readPin(op *operation, slot int) {
	e, p := r.call, &op.pin
	outcome, known := e.OutcomeAt(slot)
	if len(e.Results) > 0 && e.Results[0].HasStatus && op.receives {
		outcome, known = traces.Outcome{Source: e.Results[0].Source, Tag: e.Results[0].Tag}, true
	}
	if !known || outcome.Fate == traces.Undecided {
		return
	}
	free := r.machine.free
	p.cancelled, p.completes = outcome.Fate == traces.Cancelled && !free, outcome.Fate == traces.Matched && !free
	if !op.receives || outcome.Fate != traces.Matched {
		return
	}
	if op.Envelope.Tag == match.AnyTag && r.machine.result.Diverged == 0 && outcome.Tag >= 0 {
		p.tag = outcome.Tag
	}
	if op.Envelope.Source == match.AnySource && op.Group.(*group).holds(outcome.Source) {
		p.recorded, p.source = match.CommRank(outcome.Source), pinned
		if free {
			p.source = released
		}
	}
}

func (r *rank) expectedTag(tag int32, results []traces.Result) int32 {
	if tag == match.AnyTag && len(results) > 0 && results[0].HasStatus && results[0].Tag >= 0 && r.machine.result.Diverged == 0 {
		return results[0].Tag
	}
	return tag
}

func (r *rank) sendPinned(op *operation, slot int) {
	if len(r.call.Outcomes) > 0 && !r.call.Call.Receives() {
		r.readPin(op, slot)
	}
	op.pin.unposted = op.pin.cancelled
	if !op.pin.unposted {
		r.endpoint.Send(&op.Request)
	}
}

func (r *rank) postPinned(op *operation, slot int) {
	p := &op.pin
	p.tag, p.unposted = op.Envelope.Tag, true
	if len(r.call.Outcomes) > 0 || op.Envelope.Source == match.AnySource || op.Envelope.Tag == match.AnyTag {
		r.readPin(op, slot)
	}
	if r.pins.oldest == nil && p.source != pinned && !p.cancelled {
		r.post(op)
		return
	}
	blocker := r.blockerOf(r.pins.newest, op.comm, op.Envelope, p.tag)
	r.hold(op)
	r.proceed(op, blocker)
}

// blockerOf returns the newest held receive, from the given one back, that
// competes with a receive or probe of this envelope.
//
// Under any tag, the tag that it is expected to match narrows that down, but not
// against a receive that is itself held back: it would take that one's message.
func (r *rank) blockerOf(from *operation, c *comm, want match.Envelope, expected int32) *operation {
	source := want.Source
	if want.Tag != match.AnyTag && r.pins.tags[commTag{c, want.Tag}]+r.pins.tags[commTag{c, match.AnyTag}] == 0 {
		return nil
	}
	for op := from; op != nil; op = op.pin.older {
		theirs, tag := op.Envelope, expected
		if op.pin.unposted && !op.pin.cancelled {
			tag = want.Tag
		}
		if op.comm == c && (tag == theirs.Tag || tag == match.AnyTag || theirs.Tag == match.AnyTag) &&
			(source == theirs.Source || source == match.AnySource || theirs.Source == match.AnySource || op.pin.source != notPinned) {
			return op
		}
	}
	return nil
}

// proceed takes a held receive as far as it may go.
func (r *rank) proceed(op, blocker *operation) {
	p := &op.pin
	switch {
	case blocker != nil:
		op.Hold()
		blocker.pin.waiters = append(blocker.pin.waiters, op)
	case p.cancelled:
	case p.source == pinned:
		p.aimed = r.repaid(op.comm, op.Envelope.Tag, p.recorded, true)
		op.Envelope.Source = p.aimed
		r.post(op)
	default:
		r.unhold(op)
		r.post(op)
	}
}

func (r *rank) hold(op *operation) {
	list := &r.pins
	op.pin.held, op.pin.older = true, list.newest
	if list.newest == nil {
		list.oldest = op
	} else {
		list.newest.pin.newer = op
	}
	list.newest = op
	if list.tags == nil {
		list.tags = map[commTag]int{}
	}
	list.tags[commTag{op.comm, op.Envelope.Tag}]++
}

func (r *rank) unhold(op *operation) {
	list, p := &r.pins, &op.pin
	if p.older == nil {
		list.oldest = p.newer
	} else {
		p.older.pin.newer = p.newer
	}
	if p.newer == nil {
		list.newest = p.older
	} else {
		p.newer.pin.older = p.older
	}
	key := commTag{op.comm, op.Envelope.Tag}
	list.tags[key]--
	if list.tags[key] == 0 {
		delete(list.tags, key)
	}
	list.ready = append(list.ready, p.waiters...)
	p.held, p.older, p.newer, p.waiters = false, nil, nil, nil
}

// postUnblocked goes on with the receives whose blocker has left. It is not
// done on the spot, because the protocol is then in the middle of a completion.
func (r *rank) postUnblocked() {
	for i := 0; i < len(r.pins.ready); i++ {
		op := r.pins.ready[i]
		if op.pin.held && op.pin.unposted {
			r.proceed(op, r.blockerOf(op.pin.older, op.comm, op.Envelope, op.pin.tag))
		}
		op.Release()
	}
	r.pins.ready = r.pins.ready[:0]
}

func (r *rank) onPinnedDone(op *operation) {
	p := &op.pin
	if p.source != notPinned && !op.Status.Cancelled && op.Status.Error != transport.Failed {
		if op.Status.Source != p.recorded {
			r.diverge(p.index, "the receive matched a message from rank %d; in the trace, from rank %d", op.Status.Source, p.recorded)
		}
		if p.held {
			r.owe(op.comm, op.Envelope.Tag, op.Status.Source, p.aimed)
		}
	}
	p.unposted = false
	if p.held {
		r.unhold(op)
	}
}

// askToCancel is MPI_Cancel. One that failed in the trace is not even tried.
func (r *rank) askToCancel(op *operation) {
	if !op.pin.completes {
		r.cancel(op)
	} else if op.inFlight && !op.pin.asked {
		op.pin.asked = true
		r.pins.unhonored = append(r.pins.unhonored, op)
	}
}

// arrived reports whether a message is there that a receive, as the program wrote it, fits.
func (r *rank) arrived(op *operation) bool {
	want := op.Envelope
	if op.pin.source != notPinned {
		want.Source = match.AnySource
	}
	_, found := r.endpoint.Probe(want, op.Group)
	return found
}

// unpin posts a receive as the program wrote it, unless it has been matched.
func (r *rank) unpin(op *operation) {
	p := &op.pin
	if !p.unposted && !r.endpoint.Cancel(&op.Request) {
		return
	}
	if p.source == pinned {
		p.source, op.Envelope.Source = released, match.AnySource
	}
	p.cancelled = false
	r.post(op)
}

// releaseReceive releases the oldest pinned receive that has a message to take.
func (r *rank) releaseReceive() bool {
	for op := r.pins.oldest; op != nil; op = op.pin.newer {
		p := &op.pin
		if p.source == released && !p.unposted || !r.arrived(op) {
			continue
		}
		// No older held receive fits that message, yet this one may be held
		// back by one. Those give up their pins, to keep their place in line.
		if p.unposted && r.blockerOf(p.older, op.comm, op.Envelope, op.Envelope.Tag) != nil {
			r.openUpTo(op)
		}
		if p.cancelled {
			r.diverge(p.index, "the receive matched a message; in the trace it was cancelled first")
		}
		if p.source != pinned || p.unposted {
			r.unhold(op)
		}
		r.unpin(op)
		return true
	}
	return false
}

// openUpTo posts as written every held receive before the given one, or all for nil.
func (r *rank) openUpTo(end *operation) {
	for r.pins.oldest != end {
		op := r.pins.oldest
		r.unhold(op)
		r.unpin(op)
	}
}

// releaseProbe lets a blocked probe see a message that pins keep from it.
func (r *rank) releaseProbe() bool {
	if r.state != blocked || r.waitingFor != aMessage {
		return false
	}
	want := r.wanted(r.probe.view, &r.call.Recv)
	if _, found := r.endpoint.Probe(want, r.probe.view.peers); !found {
		return false
	}
	if r.blockerOf(r.pins.newest, r.probe.view.comm, want, want.Tag) != nil {
		r.openUpTo(nil)
	} else {
		r.probe.source = want.Source
	}
	return true
}

// releaseCancel carries out a cancel that failed in the trace.
func (r *rank) releaseCancel() bool {
	for len(r.pins.unhonored) > 0 {
		op := r.pins.unhonored[0]
		r.pins.unhonored = r.pins.unhonored[1:]
		if op.rank == r && op.inFlight && op.pin.asked { // otherwise it has ended, and may have been reused
			op.pin.asked = false
			r.diverge(op.pin.index, "the operation was cancelled; in the trace the cancel came too late")
			r.cancel(op)
			return true
		}
	}
	return false
}

// releaseChoice lets a wait-any or wait-some return what is complete.
func (r *rank) releaseChoice() bool {
	if r.state != blocked || !r.hasAlternative() {
		return false
	}
	r.collect()
	r.leave()
	return true
}

// releasePoll makes a poll give up. In a scenario that is what it means.
func (r *rank) releasePoll() bool {
	e := r.call
	if r.state != blocked || !e.Call.Polls() {
		return false
	}
	if !r.machine.scenario && !e.Pending {
		r.diverge(r.index, "%s failed; in the trace it succeeded", e.MPIName())
	}
	if r.waitingFor == aMessage {
		r.giveUpProbe()
	} else {
		r.giveUpTest()
	}
	r.leave()
	return true
}
