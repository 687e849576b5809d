package view

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// Span is a stretch of time, counted from the run's beginning.
type Span struct {
	From traces.Time `json:"from"`
	To   traces.Time `json:"to"`
}

// Filter narrows a timeline. Its zero value lets everything through.
type Filter struct {
	Tag    string `json:"tag"`
	Comm   string `json:"comm"`
	Source string `json:"source"`
}

// Window is the part of a timeline that is on the screen.
type Window struct {
	From    float64            `json:"from"`
	To      float64            `json:"to"`
	Ranks   []traces.WorldRank `json:"ranks"` // one for each row
	Columns int                `json:"columns"`
	Filter  Filter             `json:"filter"`
	Density bool               `json:"density"` // even if the calls would fit
}

// Picture is what to draw in a window: its calls and messages or, if they are too many, their density.
type Picture struct {
	// Density has a byte for each row and column: the share of that time spent in MPI.
	Density []byte   `json:"density,omitempty"`
	Calls   []Box    `json:"calls"`
	Arrows  []Arrow  `json:"arrows"`
	Packets []Packet `json:"packets"`
	Epochs  []Epoch  `json:"epochs"`
}

// Lane is a thread's place among those of its rank.
type Lane struct {
	Thread int32 `json:"thread"`
	Nth    int   `json:"nth"`
	Of     int   `json:"of"`
}

// Box is one call.
type Box struct {
	program.Point
	Span
	Name    string `json:"name"`
	Class   string `json:"class"` // "send", "receive", "wait", "collective", "compute" or "other"
	Pending bool   `json:"pending,omitempty"`
	Lane    *Lane  `json:"lane,omitempty"`
}

// Arrow is a message, from the call that sends it to the end of the one that completes its receive.
type Arrow struct {
	program.Point
	Span
	Target     traces.WorldRank `json:"target"`
	Protocol   string           `json:"protocol"`
	Pick       int              `json:"pick"` // which of its call's operations
	Lane       *Lane            `json:"lane,omitempty"`
	TargetLane *Lane            `json:"target_lane,omitempty"`
}

// The most of each that one picture has.
const (
	maxBoxes   = 5000
	maxPackets = 300
	maxCells   = 1 << 21
)

// timeline is one run's calls, indexed by time.
type timeline struct {
	*program.Program
	origin traces.Time
	span   Span

	filter Filter
	shown  [][]int32       // by rank: the calls that the filter lets through; nil until asked for
	busy   [][]traces.Time // and the time in MPI before each of them

	admitted   map[traces.SiteID]bool // by the filter
	isCallSite []bool
	threads    map[traces.WorldRank][]int32 // of a rank that has several, in order
	epochs     map[traces.WorldRank][]Epoch
}

func newTimeline(p *program.Program) *timeline {
	t := &timeline{Program: p, origin: math.MaxInt64, threads: map[traces.WorldRank][]int32{}, epochs: map[traces.WorldRank][]Epoch{}}
	for rank := range traces.WorldRank(len(p.Calls)) {
		if threads := p.Threads[rank]; threads != nil {
			t.threads[rank] = slices.Compact(slices.Sorted(slices.Values(threads)))
		}
	}
	first, last := traces.Time(math.MaxInt64), traces.Time(0)
	for _, calls := range p.Calls {
		for i := range calls {
			// Starting and ending MPI take far longer than most programs' messages.
			c := &calls[i]
			t.origin = min(t.origin, c.Start)
			if c.Name != traces.Init {
				first = min(first, c.Start)
			}
			last = max(last, c.Start)
			if c.Name != traces.Finalize {
				last = max(last, c.End())
			}
		}
	}
	if first <= last {
		t.span = Span{first - t.origin, last - t.origin}
	} else {
		t.origin = 0
	}
	return t
}

// spanOf lets a call that never returned run off the end.
func (t *timeline) spanOf(c *program.Call) Span {
	if c.Pending && c.Name != traces.Finalize {
		return Span{c.Start - t.origin, t.span.To + (t.span.To-t.span.From)/20 + 1}
	}
	return Span{c.Start - t.origin, c.End() - t.origin}
}

func (t *timeline) index(rank traces.WorldRank) {
	if t.busy[rank] != nil {
		return
	}
	calls := t.Calls[rank]
	shown, busy := make([]int32, 0, len(calls)), make([]traces.Time, 1, len(calls)+1)
	for i := range calls {
		if t.admits(&calls[i]) {
			shown = append(shown, int32(i))
		}
	}
	if t.threads[rank] != nil {
		slices.SortStableFunc(shown, func(a, b int32) int { return cmp.Compare(calls[a].Start, calls[b].Start) })
	}
	for _, i := range shown {
		span := t.spanOf(&calls[i])
		if calls[i].Name == traces.Compute {
			span.To = span.From
		}
		busy = append(busy, busy[len(busy)-1]+span.To-span.From)
	}
	t.shown[rank], t.busy[rank] = shown, busy
}

func (t *timeline) laneOf(rank traces.WorldRank, index int32) *Lane {
	threads := t.threads[rank]
	if threads == nil {
		return nil
	}
	thread := t.Threads[rank][index]
	nth, _ := slices.BinarySearch(threads, thread)
	return &Lane{thread, nth, len(threads)}
}

// within returns a rank's shown calls that lie in a window, and each thread's last one before it.
func (t *timeline) within(rank traces.WorldRank, w Window) []int32 {
	shown, first := t.shown[rank], t.startedBy(rank, w.From)
	end := max(t.startedBy(rank, w.To), first)
	if t.threads[rank] == nil {
		return shown[max(first-1, 0):end]
	}
	calls, seen := slices.Clone(shown[first:end]), map[int32]bool{}
	for i := first - 1; i >= 0 && len(seen) < len(t.threads[rank]); i-- {
		if thread := t.Threads[rank][shown[i]]; !seen[thread] {
			seen[thread], calls = true, append(calls, shown[i])
		}
	}
	return calls
}

// startedBy counts a rank's shown calls that start no later than a moment.
func (t *timeline) startedBy(rank traces.WorldRank, moment float64) int {
	shown := t.shown[rank]
	return sort.Search(len(shown), func(i int) bool { return float64(t.Calls[rank][shown[i]].Start-t.origin) > moment })
}

func (t *timeline) busyBefore(rank traces.WorldRank, moment float64) float64 {
	n := t.startedBy(rank, moment)
	if n == 0 {
		return 0
	}
	before, through := t.busy[rank][n-1], t.busy[rank][n]
	return min(float64(through), float64(before)+moment-float64(t.Calls[rank][t.shown[rank][n-1]].Start-t.origin))
}

func (t *timeline) window(w Window, model *replay, withPackets bool) Picture {
	picture := Picture{Calls: []Box{}, Arrows: []Arrow{}, Packets: []Packet{}, Epochs: []Epoch{}}
	t.setFilter(w.Filter)
	visible, total := map[traces.WorldRank]bool{}, 0
	for _, rank := range w.Ranks {
		if uint(rank) >= uint(len(t.Calls)) || w.Columns < 1 || w.Columns*len(w.Ranks) > maxCells {
			return picture
		}
		t.index(rank)
		visible[rank], total = true, total+t.startedBy(rank, w.To)-t.startedBy(rank, w.From)+1
	}
	if total > maxBoxes || w.Density {
		picture.Density = t.density(w)
		return picture
	}
	drawn := map[program.OpID]bool{}
	for _, rank := range w.Ranks {
		picture.Epochs = t.appendEpochs(picture.Epochs, rank, w)
		for _, index := range t.within(rank, w) {
			c := &t.Calls[rank][index]
			picture.Calls = append(picture.Calls, Box{program.Point{Rank: rank, Index: index}, t.spanOf(c),
				t.ProcedureName(c), classOf(c.Name), c.Pending && c.Name != traces.Finalize, t.laneOf(rank, index)})
			picture.Arrows = t.appendArrows(picture.Arrows, c, model, visible, drawn)
		}
	}
	if withPackets && model != nil {
		picture.Packets = model.packets(w, visible, t.admitsMessage)
	}
	return picture
}

func (t *timeline) density(w Window) []byte {
	cells := make([]byte, 0, len(w.Ranks)*w.Columns)
	width := (w.To - w.From) / float64(w.Columns)
	for _, rank := range w.Ranks {
		before := t.busyBefore(rank, w.From)
		for column := range w.Columns {
			through := t.busyBefore(rank, w.From+float64(width*float64(column+1)))
			cells, before = append(cells, byte(math.Ceil(255*max(0, min(1, (through-before)/width))))), through
		}
	}
	return cells
}

func (t *timeline) appendArrows(arrows []Arrow, c *program.Call, model *replay,
	visible map[traces.WorldRank]bool, drawn map[program.OpID]bool) []Arrow {
	for _, id := range t.OpsOf(c) {
		if o := &t.Ops[id]; o.Side != calltext.Send {
			id = o.Partner
		}
		if id == program.NoOp || drawn[id] || len(arrows) >= maxBoxes {
			continue
		}
		drawn[id] = true
		send := &t.Ops[id]
		if send.Partner == program.NoOp || !visible[send.Rank] || !visible[send.Target] || !t.admitsOp(send) {
			continue
		}
		if recv := &t.Ops[send.Partner]; recv.DoneAt >= 0 {
			span := Span{t.At(send.Point()).Start - t.origin, t.Calls[recv.Rank][recv.DoneAt].End() - t.origin}
			arrows = append(arrows, Arrow{send.Point(), span, recv.Rank, model.protocol(send.Point()),
				slices.Index(t.OpsOf(t.At(send.Point())), id), t.laneOf(send.Rank, send.Index), t.laneOf(recv.Rank, recv.DoneAt)})
		}
	}
	return arrows
}

func classOf(k traces.Call) string {
	switch {
	case k == traces.Compute:
		return "compute"
	case mpi.Of(k).IsCollective():
		return "collective"
	case k.Blocking() == traces.ArmciGet || mpi.Of(k).Object != "" && mpi.Of(k).On(mpi.Recv) != 0:
		return "receive"
	case k.Transfers() || k.Sends() || k == traces.Start || k == traces.Startall || mpi.Of(k).Object != "" && mpi.Of(k).On(mpi.Send) != 0:
		return "send"
	case k.Receives() || k.Probes():
		return "receive"
	case k.Completes() || mpi.Of(k).Class == mpi.ArmciOrder || mpi.Of(k).Class == mpi.ArmciAtomic ||
		mpi.Of(k).Class == mpi.WindowSync:
		return "wait"
	}
	return "other"
}

// largestSend returns the call that moves the most, or else the first collective.
func (t *timeline) largestSend() *program.Point {
	weight := func(o *program.Op) int64 {
		if _, _, moves := t.flow(o); moves && (o.Side != calltext.Send || o.Matches()) {
			return 2 + o.Bytes
		} else if mpi.Of(o.Name).Class == mpi.Collective {
			return 1
		}
		return 0
	}
	var largest *program.Point
	for i, most := 0, int64(0); i < len(t.Ops); i++ {
		if w := weight(&t.Ops[i]); w > most {
			largest, most = new(t.Ops[i].Point()), w
		}
	}
	return largest
}
