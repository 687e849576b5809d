package check

import (
	"cmp"
	"math"
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/intervals"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// window is what the members of a window share.
type window struct {
	flavor traces.Call // that made it
	// states is the space in which locks and exposures conflict, with a byte for each member.
	states     traces.WorldRank
	lockedAll  int // by MPI_Win_lock_all
	exclusives int

	strays  []stray
	checked int // how many strays were left when they were last gone through
}

// windowPart is one member's memory in a window, and its epochs there.
type windowPart struct {
	made             call
	base, size, unit int64
	freed            bool
	exposed          []*intervals.Interval[*member]
	attachments      intervals.Set[*attachment]
	memory           *lent // nil if its object is not known
	gone             *gone
	isSeparate       bool

	segments []traces.Addr // of a shared window
	mapped   []*intervals.Interval[segment]
	// One more than the index of the last call before which it has stored into a shared window, and polled there.
	released, acquired int64

	epochs
	locks
	issued  int64 // how many one-sided calls it has made
	batches []*batch
	batchOf map[traces.CommRank]*batch
}

// attachment is memory of a dynamic window. It is kept once detached, since another rank may be run less far.
type attachment struct {
	attached *race.Clock
	exposed  *intervals.Interval[*member] // nil once it has been detached
	detached call
}

// stray is an access to memory that had not been attached when it was looked at.
type stray struct {
	call
	target    *member
	footprint datatype.Buffer
	issued    *race.Clock
}

func (c *checker) enterWindow(o *op, m *member, e *traces.Event) {
	r, row := o.owner, mpi.Of(e.Call)
	switch {
	case row.MakesComm():
		c.createWindow(o, e)
		return
	case row.Class == mpi.RMA:
		c.access(o, m, e)
	case e.Call == traces.WinAttach || e.Call == traces.WinDetach:
		c.changeAttachments(o, m, e)
	case e.Call == traces.WinFree:
		c.freeWindow(o, m, e)
	case e.Call != traces.WinSetInfo:
		c.synchronize(o, m, e)
	}
	if e.Error != traces.Success && !e.Error.BlamesArgument() && r.invalidAt != r.index+1 {
		c.undecided.failed++
		r.doubtClock()
	}
}

func (c *checker) createWindow(o *op, e *traces.Event) {
	x, dynamic := e.Extra, e.Call == traces.WinCreateDynamic
	switch {
	case x.Count < 0:
		c.invalid(o.call, "the size is negative: %d", x.Count)
	case e.Value <= 0 && !dynamic:
		c.invalid(o.call, "the displacement unit is %d, and must be positive", e.Value)
	case e.Call == traces.WinCreate && x.Disp == 0 && x.Count > 0 && c.trace.Library != "" && c.callFailed(o.owner):
		c.invalid(o.call, "the window's memory is a null pointer")
	}
	m := c.member(o.owner, e.NewComm)
	if m == nil || e.NewComm <= traces.Self || e.Pending || e.Error != traces.Success {
		return
	}
	if m.comm.window == nil {
		m.comm.window = &window{flavor: e.Call, states: traces.WorldRank(-c.objects.number())}
		c.objects.windows = append(c.objects.windows, m.comm.window)
	}
	m.window = &windowPart{made: o.call, base: x.Disp, size: max(x.Count, 0), unit: max(e.Value, 1)}
	if e.Call == traces.WinCreate {
		m.window.memory = c.lendToWindow(o, e)
	}
	if e.Memory != nil {
		m.window.isSeparate, m.window.segments = e.Memory.Separate, slices.Clone(e.Memory.Segments)
	}
	if len(m.window.segments) > 0 {
		m.rank.unmapped = append(m.rank.unmapped, m)
	}
	if x.Disp == 0 && !dynamic {
		m.window.base = 1<<56 + int64(e.NewComm)<<40 // memory that nothing else uses
	} else if x.Count > 0 {
		m.window.exposed = append(m.window.exposed, expose(m, x.Disp, x.Count))
	}
}

func expose(m *member, address, size int64) *intervals.Interval[*member] {
	g := &intervals.Interval[*member]{Value: m, Low: address, High: address + size}
	m.rank.exposed.Insert(g)
	return g
}

func (c *checker) freeWindow(o *op, m *member, e *traces.Event) {
	w := m.window
	if open, isOpen := w.openEpoch(); isOpen {
		c.refuse(ruleSynchronization, []call{o.call, open}, "rank %d frees a window whose epoch it has not closed", o.rank)
	}
	if e.Error != traces.Success {
		return
	}
	c.completeAll(o, m, race.Point{Rank: o.rank, Index: o.index})
	for _, g := range w.exposed {
		m.rank.exposed.Remove(g)
	}
	for _, g := range w.mapped {
		m.rank.segments.Remove(g)
	}
	for _, g := range w.attachments.Meeting(nil, math.MinInt64, math.MaxInt64, math.MaxInt) {
		if g.Value.exposed != nil {
			m.rank.exposed.Remove(g.Value.exposed)
		}
	}
	w.freed, w.exposed, w.mapped, w.batchOf = true, nil, nil, nil
}

func (c *checker) changeAttachments(o *op, m *member, e *traces.Event) {
	w, x := m.window, e.Extra
	near := w.attachments.Meeting(nil, x.Disp, x.Disp+max(x.Count, 1), math.MaxInt)
	live := slices.IndexFunc(near, func(g *intervals.Interval[*attachment]) bool {
		return g.Value.exposed != nil && (e.Call == traces.WinAttach || g.Low == x.Disp)
	})
	switch {
	case m.comm.window.flavor != traces.WinCreateDynamic:
		c.invalid(o.call, "the window is not a dynamic one")
	case x.Count < 0:
		c.invalid(o.call, "the size is negative: %d", x.Count)
	case e.Error != traces.Success || e.Pending:
	case e.Call == traces.WinDetach && live >= 0:
		g := near[live].Value
		m.rank.exposed.Remove(g.exposed)
		g.exposed, g.detached = nil, o.call
	case e.Call == traces.WinDetach || x.Count == 0: // an empty attachment is not kept
	case live >= 0:
		c.invalid(o.call, "the memory overlaps some that is attached already")
		fallthrough
	default:
		g := &intervals.Interval[*attachment]{Value: &attachment{attached: o.clock}, Low: x.Disp, High: x.Disp + x.Count}
		same := slices.IndexFunc(near, func(old *intervals.Interval[*attachment]) bool {
			return old.Low == g.Low && old.High == g.High && old.Value.exposed == nil
		})
		if same >= 0 && len(m.comm.window.strays) == 0 {
			g = near[same]
		} else {
			w.attachments.Insert(g)
		}
		g.Value.exposed = expose(m, x.Disp, x.Count)
		c.lendToWindow(o, e)
	}
}

// locate returns the address of a target buffer, and reports whether it may lie in the window.
func (c *checker) locate(o *op, target *member, x *traces.Extra) (address int64, inBounds bool) {
	t, w, all, k := c.types.At(x.Type).Type, target.window, target.comm.window, o.call
	k.count, k.datatype = x.Count, x.Type
	if all.flavor == traces.WinCreateDynamic {
		if s := (stray{k, target, datatype.Buffer{Type: t, Count: x.Count, Address: x.Disp}, o.clock}); !s.isAttached() {
			all.strays = append(all.strays, s)
		}
		if len(all.strays) > 2*all.checked+64 {
			all.strays = slices.DeleteFunc(all.strays, stray.isAttached)
			all.checked = len(all.strays)
		}
		return x.Disp, true
	}
	_, low, high, err := t.Span(x.Count)
	offset := x.Disp * w.unit
	switch calls := []call{k, w.made}; {
	case err != nil || offset/w.unit != x.Disp || max(offset, -offset) >= 1<<62:
		return 0, c.refuse(ruleWindowBounds, calls, "rank %d names displacement %d, far outside the window of rank %d",
			o.rank, x.Disp, target.rank.id)
	case offset+low < 0 || high > w.size-offset:
		return 0, c.refuse(ruleWindowBounds, calls, "rank %d names bytes %d to %d of the window of rank %d, which has %d",
			o.rank, offset+low, offset+high-1, target.rank.id, w.size)
	}
	return w.base + offset, true
}

func (s stray) isAttached() bool {
	size, low, high, _ := s.footprint.Type.Span(s.footprint.Count)
	if s.holds(s.footprint.Address+low, s.footprint.Address+high) {
		return true
	}
	for run := range segments(s.footprint.Type, s.footprint.Count, 0, size) {
		if from := s.footprint.Address + run.Offset; !s.holds(from, from+run.Length) {
			return false
		}
	}
	return true
}

// holds reports whether attachments that the access may have met cover a range.
func (s stray) holds(low, high int64) bool {
	near := s.target.window.attachments.Meeting(nil, low, high, math.MaxInt)
	slices.SortFunc(near, func(a, b *intervals.Interval[*attachment]) int { return cmp.Compare(a.Low, b.Low) })
	for _, g := range near {
		a := g.Value
		missed := s.issued != nil && (a.exposed == nil && s.issued.Has(a.detached.point()) || a.attached.Has(s.point()))
		if !missed && g.Low <= low {
			low = max(low, g.High)
		}
	}
	return low >= high
}

// judgeStrays comes last, since nothing but the program's own atomics need order an attachment before its use.
func (c *checker) judgeStrays(w *window) {
	for _, s := range w.strays {
		isKnown := c.hasFinalized(s.target.rank.id) || s.target.window.freed || !c.incomplete()
		if isKnown && !s.isAttached() {
			c.flagf(ruleWindowBounds, []call{s.call}, "rank %d names memory at %#x, not all of which rank %d has attached",
				s.rank, uint64(s.footprint.Address), s.target.rank.id)
		}
	}
}

// touchExposed makes an access of a call's own buffer, if that lies in a window.
func (c *checker) touchExposed(g *region) {
	u := &g.Value
	r := u.op.owner
	if r.exposed.Empty() {
		return
	}
	windows := r.exposed.Meeting(nil, g.Low, g.High, maxNeighbours)
	if len(windows) == 0 {
		return
	}
	x := &touch{Access: race.Access{Target: r.id, Mode: race.Mode{Local: true}}}
	if u.writes {
		x.Kind = race.Write
	}
	for _, w := range windows {
		x.Held = append(x.Held, heldOn(w.Value, w.Value.me)...)
	}
	u.done = race.Incomplete(r.id)
	c.addTouch(u.op, x, u.buffer, u.done)
}
