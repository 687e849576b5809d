package check

import (
	"fmt"
	"math"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/intervals"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// A load or a store in a window is an access like a put's, which is complete by the rank's next call (12.7).

// segment is where a process sees one member's part of a shared window.
type segment struct {
	own    *member
	target traces.CommRank
}

// reader is a place in a rank's program that reads one word of a window. If it does so again with nothing learnt between, it polls.
type reader struct {
	rank traces.WorldRank
	site traces.SiteID
}

type lastRead struct {
	clock *race.Clock
	at    int64
	index int64
	polls bool
}

// mapSegments waits for a rank's first touch, since only then has every member said how large its part is.
func (c *checker) mapSegments(r *rank) {
	for _, m := range r.unmapped {
		w := m.window
		for i, base := range w.segments {
			if w.freed || i >= len(m.peers) {
				break
			}
			if theirs := c.peer(m, traces.CommRank(i)).window; theirs != nil && theirs.size > 0 {
				g := &intervals.Interval[segment]{Value: segment{m, traces.CommRank(i)}, Low: int64(base), High: int64(base) + theirs.size}
				w.mapped = append(w.mapped, g)
				r.segments.Insert(g)
			}
		}
	}
	r.unmapped = nil
}

func (c *checker) touchWindows(r *rank, k call, t *traces.Touch, low, high int64) {
	c.mapSegments(r)
	for _, g := range r.segments.Meeting(nil, low, high, math.MaxInt) {
		m, target := g.Value.own, g.Value.target
		x := c.directAccess(r, k, t, m, target)
		c.signalInSharedMemory(r, m, t)
		if !t.Atomic {
			footprint := c.footprintOf(t)
			footprint.Address += c.peer(m, target).window.base - g.Low
			c.addDirect(r, x, footprint)
		}
	}
	windows := r.exposed.Meeting(nil, low, high, maxNeighbours)
	if len(windows) == 0 || t.Atomic {
		return
	}
	m := windows[0].Value
	if len(m.window.mapped) > 0 && len(windows) == 1 {
		return
	}
	x := c.directAccess(r, k, t, m, m.me)
	x.Local = true
	for _, other := range windows[1:] {
		x.Held = append(x.Held, heldOn(other.Value, other.Value.me)...)
	}
	if t.Kind == traces.Stores && m.window.isSeparate {
		// In the separate model a store excludes updates to any byte of the window.
		whole := *x
		whole.Kind, whole.isWholeWindow = race.Read, true
		c.addDirect(r, &whole, c.bytesAt(windows[0].Low, windows[0].High-windows[0].Low))
	}
	c.addDirect(r, x, c.footprintOf(t))
}

func (c *checker) directAccess(r *rank, k call, t *traces.Touch, m *member, target traces.CommRank) *touch {
	x := &touch{call: k, polls: t.Polls, isSeparate: m.window.isSeparate}
	x.call.comm, x.call.peer = m.comm.id, target
	x.Target, x.Direct, x.Held = m.peers[target], true, heldOn(m, target)
	if t.Kind == traces.Stores {
		x.Kind = race.Write
	} else if t.Count == 1 && t.Length <= signalSize {
		c.noteRead(r, t.Site, int64(t.Addr))
	}
	return x
}

func (c *checker) noteRead(r *rank, site traces.SiteID, at int64) {
	last, seen := c.objects.readers[reader{r.id, site}]
	polls := last.polls || seen && last.clock == r.clock && last.at == at && last.index != r.index
	c.objects.readers[reader{r.id, site}] = lastRead{r.clock, at, r.index, polls}
}

func (c *checker) mayPoll(x *touch) bool {
	return x.polls || x.Kind == race.Read && c.objects.readers[reader{x.Rank, x.call.site}].polls
}

// isPolling reports whether two accesses are a flag's setting and a look at it, which a passive target in the unified model allows.
func (c *checker) isPolling(first, second *race.Access) bool {
	read, write := first.Detail.(*touch), second.Detail.(*touch)
	if write.Kind == race.Read {
		read, write = write, read
	}
	switch {
	case read.Kind != race.Read || read.isSeparate || write.isSeparate || read.Rank == write.Rank:
		return false
	case read.Direct:
		return c.mayPoll(read) && (write.Direct || write.isPassive)
	}
	return write.Direct && read.isPassive && (write.polls || c.mayPoll(read))
}

// sharedWord stands for all the flags of a shared window.
func sharedWord(m *member) race.Word {
	return race.Word{Owner: -1, At: traces.Addr(m.comm.id), IsMutex: true, Generation: -1}
}

// signalInSharedMemory lets any store tell a rank that polls to go on. Touches between two calls have no order among themselves.
func (c *checker) signalInSharedMemory(r *rank, m *member, t *traces.Touch) {
	if r.clock == nil {
		return
	}
	s := race.Signal{Point: r.point(), Word: sharedWord(m)}
	if t.Kind == traces.Stores && m.window.released != r.index+1 {
		s.Clock, s.Releases, m.window.released = r.snapshot(), true, r.index+1
		c.objects.Signal(s)
	}
	polls := t.Atomic || t.Kind == traces.Loads && (t.Polls || c.objects.readers[reader{r.id, t.Site}].polls)
	if polls && m.window.acquired != r.index+1 {
		s.Clock, s.Releases, s.Acquires, m.window.acquired = r.clock.At(r.index-1), false, true, r.index+1
		c.objects.Signal(s)
	}
}

func (c *checker) addDirect(r *rank, x *touch, footprint datatype.Buffer) {
	c.addTouch(&op{call: x.call, clock: r.snapshot()}, x, footprint, new(r.point()))
}

// flagDirect reports a race of which one side, at least, is a load or a store.
func (c *checker) flagDirect(x, y *touch, at int64) {
	if !x.Direct {
		x, y = y, x
	}
	broken, isUnified := ruleWindowRace, !x.isSeparate && !y.isSeparate
	if isUnified && x.Rank != y.Rank && (x.Kind == race.Read || y.Kind == race.Read) {
		broken = ruleUncertainValue
	}
	f := c.flag(broken, y.call, x.call)
	if f == nil {
		return
	}
	verb := func(x *touch) string {
		if x.Direct {
			return touchVerbs[x.call.touchKind()]
		}
		return verbs[x.Kind]
	}
	f.Message = fmt.Sprintf("rank %d %s and rank %d %s the same memory of rank %d, in no order", y.Rank, verb(y), x.Rank, verb(x), x.Target)
	f.Notes = []string{"Both touch " + c.describeByte(x, y, at) + "."}
	f.Touched = touchedNear(at, &y.Access, &x.Access)
	if x.isWholeWindow {
		f.Touched = nil
		f.Message = fmt.Sprintf("rank %d updates the window of rank %d while that stores into it", y.Rank, x.Rank)
		f.Notes = []string{"The window's model is MPI_WIN_SEPARATE, in which they need not touch the same byte."}
	}
	if w := c.peer(c.member(c.rank(x.Rank), x.call.comm), x.call.peer).window; w.memory != nil {
		f.Notes = append(f.Notes, c.describeHolder(w.memory.Holder)...)
	}
}
