package check

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// objects is the checker's state of a trace with windows or files.
type objects struct {
	race.Engine
	// followed is false where calls are missing or have no order. Only the collectives are judged then.
	followed bool
	windows  []*window
	lockers  []*op                       // that wait for a lock, in a scenario
	spaces   map[string]traces.WorldRank // of the files, by host and path
	numbered int32
	families map[string]int32
	readers  map[reader]lastRead
}

// touch is an access to a window or a file, with its call.
type touch struct {
	race.Access
	call call
	path string

	isPassive     bool // a one-sided call under a lock
	polls         bool // it may be of a flag
	isSeparate    bool // a load or a store in a window of that model
	isWholeWindow bool // it stands for a store's effect on the rest of such a window
}

// transfer is an operation on a window or a file, until it has completed at its origin.
type transfer struct {
	origin *op // holds its buffers
	number int64
	done   *race.Point
	file   *filePart
}

func (t *transfer) isUnderWay() bool { return t.done.Index == race.Never }
func (t *transfer) isSpoiled() bool  { return t.origin != nil && t.origin.is(spoiled) }

func (c *checker) startObjects() {
	uses := func(r *rank) bool { return r != nil && c.trace.Features(r.id)&traces.WindowsOrFiles != 0 }
	if !slices.ContainsFunc(c.ranks, uses) {
		return
	}
	c.objects = &objects{spaces: map[string]traces.WorldRank{}, families: map[string]int32{}, readers: map[reader]lastRead{}}
	c.objects.Engine = race.Engine{OnRace: c.flagConflict, Excuses: c.isPolling, KnownToAll: c.knownToAll, Ranks: len(c.ranks), OwnRaces: true}
	c.objects.followed = !c.trace.Lacking(traces.LacksBeginning) &&
		!slices.ContainsFunc(c.ranks, func(r *rank) bool { return r != nil && r.concurrent })
}

// number returns one that nothing else has, for a family of atomic accesses or, negated, for a space.
func (all *objects) number() int32 {
	all.numbered++
	return all.numbered
}

func (c *checker) enterObject(r *rank, e *traces.Event) {
	row, o, m := mpi.Of(e.Call), c.newWholeOp(r), c.member(r, e.Comm)
	switch {
	case !c.objects.followed && !row.IsCollective():
		c.report.Unmodelled[calltext.ProcedureName(&c.trace.Tables, e)]++
		r.doubtClock()
	case !c.objects.followed:
	case e.Comm == traces.NullComm && !row.MakesComm():
		c.invalid(o.call, "the %s is null, or has been freed", objectNames[row.Object])
		m = nil
	case m == nil && !row.IsCollective():
		c.validComm(o.call, m)
		r.doubtClock()
	case m == nil:
	case row.MakesComm() && m.Inter():
		c.invalid(o.call, "the call needs an intra-communicator")
	case !row.MakesComm() && (row.Object == "win" && (m.window == nil || m.window.freed) || row.Object == "file" && m.file == nil):
		c.invalid(o.call, "rank %d has not made this %s, or has freed it", r.id, objectNames[row.Object])
		m = nil
	case row.Object == "win":
		c.enterWindow(o, m, e)
	default:
		c.enterFile(o, m, e)
	}
	if (e.Call == traces.WinFree || e.Call == traces.FileClose) && e.Error == traces.Success {
		r.release(commHandle(e, e.Comm))
	}
	if row.IsCollective() && (m != nil || r.invalidAt != r.index+1) {
		c.enterRound(o, e)
		return
	}
	c.judgeRefusal(r, e)
	o.done = true
	if e.Call.Nonblocking() {
		c.bind(r, e, request{op: o})
	} else {
		c.retire(o)
	}
}

var objectNames = map[string]string{"win": "window", "file": "file"}

// endTransfer completes at its origin the transfer that an operation stands for, if it stands for one.
func (c *checker) endTransfer(o *op) {
	if t, is := o.detail.(*transfer); is {
		c.finishTransfer(t, o.owner.latest)
	}
}

func (c *checker) finishTransfer(t *transfer, index int64) {
	if t.isUnderWay() {
		t.done.Index = index
	}
	if t.origin != nil {
		c.retire(t.origin)
	}
	if t.file != nil {
		t.file.underWay = slices.DeleteFunc(t.file.underWay, func(other fileRequest) bool { return other.transfer == t })
	}
	t.origin, t.file = nil, nil
}

// addTouch gives the engine an access to some bytes, which is complete at done.
func (c *checker) addTouch(o *op, x *touch, footprint datatype.Buffer, done *race.Point) bool {
	x.call, x.Point, x.Site, x.Issued, x.Detail = o.call, o.point(), c.placeOf(&o.call), o.clock, x
	x.LocalDone, x.Done = done, done
	if !c.causal || !x.Cover(footprint) {
		return false
	}
	c.objects.Add(&x.Access)
	return true
}

func (c *checker) bytesAt(address, length int64) datatype.Buffer {
	return datatype.Buffer{Type: c.types.At(traces.Byte).Type, Count: length, Address: address}
}

// stretch returns where some of the packed bytes of a datatype's items lie, the first item being at base.
func (c *checker) stretch(t *datatype.Type, base, from, length int64) (parts []datatype.Buffer) {
	size := t.Size()
	if size <= 0 || from < 0 || from+length <= 0 {
		return nil
	}
	if _, _, _, err := t.Span((from+length)/size + 1); err != nil {
		return nil
	}
	if offset, isRun := t.Run(2); isRun {
		return append(parts, c.bytesAt(base+offset+from, length))
	}
	for length > 0 {
		part := datatype.Buffer{Type: t, Count: length / size, Address: base + from/size*t.Extent()}
		taken := part.Count * size
		if from%size != 0 || taken == 0 {
			taken = min(size-from%size, length)
			part.Type, part.Count = c.partOfItem(t, from%size, taken), 1
		}
		parts, from, length = append(parts, part), from+taken, length-taken
	}
	return parts
}

func (c *checker) partOfItem(t *datatype.Type, from, length int64) *datatype.Type {
	var lengths, offsets []int64
	for s := range segments(t, 1, from, length) {
		lengths, offsets = append(lengths, s.Length), append(offsets, s.Offset)
	}
	part, _ := datatype.HIndexed(lengths, offsets, c.types.At(traces.Byte).Type) // it lies within a valid type
	return part
}

// segments yields the runs of some of the packed bytes of count items.
func segments(t *datatype.Type, count, from, length int64) iter.Seq[datatype.Segment] {
	return func(yield func(datatype.Segment) bool) {
		var cursor datatype.Cursor
		var iov [64]datatype.Segment
		if cursor.Reset(t, count) != nil || cursor.SeekTo(from) != nil {
			return
		}
		for cursor.Remaining() > 0 && cursor.Position() < from+length {
			for _, s := range cursor.Next(iov[:], from+length-cursor.Position()) {
				if !yield(s) {
					return
				}
			}
		}
	}
}

func (c *checker) flagConflict(first, second *race.Access, at traces.Addr) {
	x, y := first.Detail.(*touch), second.Detail.(*touch)
	if x.Direct || y.Direct {
		c.flagDirect(x, y, int64(at))
		return
	}
	isOrdered := y.Issued.Has(x.Point)
	if !isOrdered && x.Rank > y.Rank {
		x, y = y, x
	}
	broken, what := ruleWindowRace, fmt.Sprintf("memory of rank %d", x.Target)
	isMessage := func(x *touch) bool { return x.Local && mpi.Of(x.call.name).Class != mpi.RMA }
	switch {
	case x.call.name == traces.WinPost || y.call.name == traces.WinPost:
		c.flagf(ruleLockedAndExposed, []call{x.call, y.call}, "nothing keeps a lock of a window apart from its exposure")
		return
	case x.Target < 0:
		broken, what = ruleFileRace, "bytes of "+x.path
	case isMessage(x) || isMessage(y):
		broken = ruleMessageInWindow
	case x.Family != 0 && x.Family == y.Family:
		broken = ruleMixedOperators
	}
	f := c.flag(broken, x.call, y.call)
	if f == nil {
		return
	}
	f.Message = fmt.Sprintf("rank %d %s and rank %d %s the same %s, in no order", x.Rank, verbs[x.Kind], y.Rank, verbs[y.Kind], what)
	if x.Rank == y.Rank {
		f.Message = fmt.Sprintf("rank %d %s and then %s the same %s, before the first access has completed",
			x.Rank, verbs[x.Kind], verbs[y.Kind], what)
	} else if isOrdered {
		f.Notes = []string{"The first call begins before the second, but nothing has completed it by then."}
	}
	f.Notes = slices.Insert(f.Notes, 0, "Both touch "+c.describeByte(x, y, int64(at))+".")
	f.Touched = touchedNear(int64(at), &x.Access, &y.Access)
}

func touchedNear(at int64, accesses ...*race.Access) (all [][][2]int64) {
	const kept, walked = 32, 1 << 16
	for _, x := range accesses {
		var runs [][2]int64
		for s := range segments(x.Footprint.Type, x.Footprint.Count, 0, math.MaxInt64) {
			if runs = append(runs, [2]int64{x.Footprint.Address + s.Offset - at, s.Length}); len(runs) == walked {
				break
			}
		}
		distance := func(run [2]int64) int64 { return max(run[0], 1-run[0]-run[1], 0) }
		slices.SortStableFunc(runs, func(a, b [2]int64) int { return cmp.Compare(distance(a), distance(b)) })
		if len(runs) == 0 || distance(runs[0]) > 0 {
			return nil
		}
		all = append(all, slices.Clone(runs[:min(len(runs), kept)]))
	}
	return all
}

func (c *checker) describeByte(x, y *touch, at int64) string {
	if x.Target < 0 {
		return fmt.Sprintf("byte %d", at)
	}
	if x.Local && (!y.Local || y.Direct) {
		x = y
	}
	m := c.member(c.rank(x.Rank), x.call.comm)
	if m.comm.window.flavor == traces.WinCreateDynamic {
		return fmt.Sprintf("the byte at %#x", at)
	}
	return fmt.Sprintf("byte %d of the window", at-c.peer(m, x.call.peer).window.base)
}

func (c *checker) endObjects() {
	c.objects.Judge()
	for _, w := range c.objects.windows {
		c.judgeStrays(w)
	}
}

// listObjects says what the trace leaves open about its windows and files.
func (c *checker) listObjects() {
	const help = "order the accesses by a barrier or a message, which the trace shows"
	all := c.objects
	if all.Unproven > 0 {
		c.leaveUndecided(OrderUndecided, help, "accesses to windows or files that may conflict, and that a lock, an atomic, "+
			"a flag or a call outside the trace may have ordered, or whose bytes are not known (%d)", all.Unproven)
	}
	if all.GaveUp || !c.causal {
		c.leaveUndecided(OrderUndecided, help,
			"there are too many ranks, or too many accesses to windows or files between two barriers, to compare them all")
	}
	if c.rma != nil && len(all.windows) > 0 {
		c.leaveUndecided(OrderUndecided, "judge the two kinds of access in separate runs",
			"ARMCI's accesses, loads and stores are not compared with those through windows")
	}
	if c.undecided.failed > 0 {
		c.leaveUndecided(CallsMissing, "see why the library returned an error",
			"calls on windows that failed, or whose target's window was never made (%d): what they did is not known", c.undecided.failed)
	}
}
