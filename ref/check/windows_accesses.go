package check

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// batch is a member's incomplete operations on one target. They complete together, so they share their ends.
type batch struct {
	target        traces.CommRank
	local, remote *race.Point
	transfers     []*transfer // those with buffers or requests
	listed        bool        // among its member's batches
}

func (w *windowPart) batchFor(r *rank, target traces.CommRank) *batch {
	b := w.batchOf[target]
	if b == nil {
		if w.batchOf == nil {
			w.batchOf = map[traces.CommRank]*batch{}
		}
		b = &batch{target: target}
		w.batchOf[target] = b
	}
	if !b.listed {
		b.listed, w.batches = true, append(w.batches, b)
	}
	if b.local == nil {
		b.local = race.Incomplete(r.id)
	}
	if b.remote == nil {
		b.remote = race.Incomplete(r.id)
	}
	return b
}

// completeLocally completes a batch at its origin, and judges the buffers that the call found changed.
func (c *checker) completeLocally(o *op, b *batch, changed []int64) {
	for _, number := range changed {
		i, found := slices.BinarySearchFunc(b.transfers, number, func(t *transfer, n int64) int { return cmp.Compare(t.number, n) })
		if found && b.transfers[i].origin != nil && !b.transfers[i].isSpoiled() {
			c.flagf(ruleOriginModified, []call{b.transfers[i].origin.call, o.call},
				"rank %d changed an origin buffer before its operation had completed", o.rank)
		}
	}
	for _, t := range b.transfers {
		c.finishTransfer(t, o.index)
	}
	if b.local != nil {
		b.local.Index = o.index
	}
	clear(b.transfers)
	b.local, b.transfers = nil, b.transfers[:0]
}

// completeAt completes a batch at its target too.
func (b *batch) completeAt(done race.Point) {
	if b.remote != nil {
		*b.remote, b.remote = done, nil
	}
}

func (c *checker) completeAll(o *op, m *member, done race.Point) {
	for _, b := range m.window.batches {
		c.completeLocally(o, b, o.owner.event.Extra.List)
		b.completeAt(done)
		b.listed = false
	}
	m.window.batches = m.window.batches[:0]
}

// access takes a put, a get or an accumulate.
func (c *checker) access(o *op, m *member, e *traces.Event) {
	w, x, row := m.window, e.Extra, mpi.Of(e.Call)
	w.issued++
	updates, fetches := row.On(mpi.Send) != 0 && (!row.Takes(mpi.Op) || e.Op != traces.OpNoOp), row.On(mpi.Recv) != 0
	if !c.validAccess(o, m, e, updates, fetches) || x.Target == traces.ProcNull || !c.inEpoch(o, m, e, updates) {
		return
	}
	target := c.peer(m, x.Target)
	if c.size(x.Count, x.Type) == 0 {
		return
	}
	if target.window == nil {
		c.undecided.failed++
		return
	}
	address, inBounds := c.locate(o, target, x)
	if e.Pending {
		c.awaitLock(o, m, w.lockOn(x.Target))
	}
	if !inBounds || e.Pending || e.Error != traces.Success {
		return
	}
	b := w.batchFor(o.owner, x.Target)
	done := c.startTransfer(o, b, w.issued-1, updates, fetches)
	moved := c.size(x.Count, x.Type)
	if !fetches {
		// An accumulate that fetches has been applied once its result is there. One that does not is done at the target.
		done, moved = b.remote, c.size(e.Send.Count, e.Send.Type)
	}
	for _, footprint := range c.stretch(c.types.At(x.Type).Type, address, 0, moved) {
		t := &touch{Access: race.Access{Target: target.rank.id, Mode: c.modeOf(e, updates), Held: heldOn(m, x.Target)}}
		t.isPassive, t.polls = w.lockOn(x.Target) != nil, !updates && t.Family != 0
		if c.addTouch(o, t, footprint, done) && t.isPassive {
			c.signalThrough(t, m, fetches)
		}
		if target.window.memory != nil {
			c.judgeTarget(o.call, target.window, footprint)
		}
		if target.window.gone != nil && o.clock != nil && m.comm.window.flavor == traces.WinCreate {
			c.judgeGoneTarget(o, t, target.window.gone)
		}
	}
	if target.window.memory != nil {
		c.judgeTargetType(o.call, target.window, datatype.Buffer{Type: c.types.At(x.Type).Type, Count: x.Count, Address: address})
	}
}

// startTransfer watches an operation's buffers, and returns its completion at the origin.
func (c *checker) startTransfer(o *op, b *batch, number int64, updates, fetches bool) *race.Point {
	r, e := o.owner, o.owner.event
	hasBuffer := updates && e.Send.Place == traces.At || fetches
	if !hasBuffer && !e.Call.Nonblocking() {
		return b.local
	}
	t := &transfer{number: number, done: b.local}
	if e.Call.Nonblocking() {
		t.done, o.detail = race.Incomplete(r.id), t
	}
	t.origin = c.newWholeOp(r)
	if updates {
		c.track(t.origin, 0, &e.Send, e.Send.Count, false)
	}
	if fetches {
		c.track(t.origin, 1, &e.Recv, e.Recv.Count, true)
	}
	if len(b.transfers) == cap(b.transfers) {
		b.transfers = slices.DeleteFunc(b.transfers, func(t *transfer) bool { return !t.isUnderWay() })
		b.transfers = slices.Grow(b.transfers, len(b.transfers))
	}
	b.transfers = append(b.transfers, t)
	return t.done
}

// modeOf makes accumulates of one predefined type atomic against each other (12.7.1).
func (c *checker) modeOf(e *traces.Event, updates bool) (mode race.Mode) {
	if updates {
		mode.Kind = race.Write
	}
	if !isAccumulate(e.Call) {
		return mode
	}
	if updates {
		mode.Kind = race.Accumulate
	}
	// The standard's own lock of 12.8 mixes a compare-and-swap with a replace.
	if updates && e.Call != traces.CompareAndSwap {
		mode.Operator = uint8(e.Op) + 1
	}
	element := c.operandOf(e.Extra.Type).element
	if c.objects.families[element] == 0 {
		c.objects.families[element] = c.objects.number()
	}
	mode.Family = c.objects.families[element]
	return mode
}

func isAccumulate(k traces.Call) bool { return k.Reduces() || k == traces.CompareAndSwap }

// signalThrough notes an access of a passive epoch by which one rank may tell another to go on.
func (c *checker) signalThrough(x *touch, m *member, fetches bool) {
	s := race.Signal{Point: x.Point, Clock: x.Issued, Releases: x.Kind != race.Read, Acquires: fetches}
	if x.High-x.Low <= signalSize {
		s.Word = race.Word{Owner: x.Target, At: x.Low &^ (signalSize - 1)}
		c.objects.Signal(s)
		if x.Kind == race.Read && c.trace.Features(x.Target)&traces.LoadsAndStores != 0 {
			c.noteRead(m.rank, x.call.site, int64(x.Low))
		}
	}
	if len(m.window.segments) > 0 {
		s.Word = sharedWord(m)
		c.objects.Signal(s)
	}
	if x.Family != 0 { // atomics of any size may meet
		s.Word = race.Word{Owner: x.Target, Generation: int64(x.Family)}
		c.objects.Signal(s)
	}
}

func (c *checker) validAccess(o *op, m *member, e *traces.Event, updates, fetches bool) bool {
	k, x := &o.call, e.Extra
	target := traces.Buffer{Count: x.Count, Type: x.Type, Uncommitted: x.Modes&traces.Uncommitted != 0}
	switch {
	case !m.isPeer(x.Target) && x.Target != traces.ProcNull:
		return c.invalid(*k, "the target is %s, and the window has ranks 0 to %d", c.peerText(*k), len(m.peers)-1)
	case updates && !c.validBuffer(k, &e.Send, e.Send.Count, e.Send.Type),
		fetches && !c.validBuffer(k, &e.Recv, e.Recv.Count, e.Recv.Type), !c.validBuffer(k, &target, x.Count, x.Type):
		return false
	case x.Target == traces.ProcNull:
		return true
	case isAccumulate(e.Call) && !c.validAccumulate(*k, e):
		return false
	case updates && !c.fits(*k, &e.Send, &target), fetches && !c.fits(*k, &target, &e.Recv):
		return false
	}
	if updates && x.Count > 0 && x.Count > c.types.At(x.Type).disjointTo {
		c.judgeSelfOverlap(o, c.types.At(x.Type), x.Count)
	}
	return true
}

// fits judges the two buffers of a transfer as a send and its receive.
func (c *checker) fits(k call, from, to *traces.Buffer) bool {
	sent, room := c.size(from.Count, from.Type), c.size(to.Count, to.Type)
	if sent > 0 && room > 0 && from.Type != to.Type {
		found := datatype.Compare(c.types.At(from.Type).Type, from.Count, c.types.At(to.Type).Type, to.Count)
		const format = "the call moves %s into %s"
		switch {
		case found.Verdict == datatype.Mismatch || found.Verdict == datatype.Untyped && isAccumulate(k.name):
			return c.refuse(ruleTargetType, []call{k}, format, found.Send, found.Receive)
		case found.Verdict == datatype.Untyped:
			c.flagf(ruleUntyped, []call{k}, format, found.Send, found.Receive)
		}
	}
	return sent <= room || c.refuse(ruleTargetSize, []call{k}, "the call moves %d bytes into a buffer of %d", sent, room)
}

func (c *checker) validAccumulate(k call, e *traces.Event) bool {
	id, op := e.Extra.Type, e.Op
	switch {
	case e.Call == traces.CompareAndSwap:
	case op == traces.OpUser || op == traces.OpNull:
		return c.invalid(k, "an accumulate needs a predefined operator")
	case op == traces.OpNoOp && mpi.Of(e.Call).On(mpi.Recv) == 0:
		return c.invalid(k, "MPI_NO_OP is only for the accumulates that fetch")
	}
	if !c.knowsOperand(id) {
		return true
	}
	switch x := c.operandOf(id); {
	case x.element == "":
		return c.invalid(k, "the datatype of an accumulate must be built from one predefined type")
	case x.derived && x.group != anyGroup && !mpi.Of(e.Call).Takes(mpi.TargetType):
		return c.invalid(k, "the datatype must be a predefined one")
	case e.Call == traces.CompareAndSwap && x.group&(integral|logical|untyped|character) == 0:
		return c.invalid(k, "a compare-and-swap needs an integer, a logical or a byte, not %s", x.element)
	}
	return e.Call == traces.CompareAndSwap || c.validOperand(k, op, id)
}
