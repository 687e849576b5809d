package view

import (
	"math"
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
}

// Box is one call.
type Box struct {
	program.Point
	Span
	Name    string `json:"name"`
	Class   string `json:"class"` // "send", "receive", "wait", "collective", "compute" or "other"
	Pending bool   `json:"pending,omitempty"`
}

// Arrow is a message, from the call that sends it to the end of the one that completes its receive.
type Arrow struct {
	program.Point
	Span
	Target   traces.WorldRank `json:"target"`
	Protocol string           `json:"protocol"`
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
}

func newTimeline(p *program.Program) *timeline {
	t := &timeline{Program: p, origin: math.MaxInt64}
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

func (t *timeline) admitsOp(o *program.Op) bool {
	f := t.filter
	return (f.Tag == "" || (o.Side != calltext.Collective && calltext.Tag(o.GotTag) == "tag "+f.Tag)) &&
		(f.Comm == "" || (o.Comm >= 0 && t.Trace.Comms[o.Comm].Name == f.Comm))
}

func (t *timeline) admits(c *program.Call, sites map[traces.SiteID]bool) bool {
	if t.filter.Source != "" {
		if _, known := sites[c.Site]; !known {
			sites[c.Site] = t.Trace.Sites[c.Site].String() == t.filter.Source
		}
		if !sites[c.Site] {
			return false
		}
	}
	if t.filter.Tag == "" && t.filter.Comm == "" {
		return true
	}
	for _, id := range t.OpsOf(c) {
		if t.admitsOp(&t.Ops[id]) {
			return true
		}
	}
	return false
}

func (t *timeline) index(rank traces.WorldRank, sites map[traces.SiteID]bool) {
	if t.busy[rank] != nil {
		return
	}
	calls := t.Calls[rank]
	shown, busy := make([]int32, 0, len(calls)), make([]traces.Time, 1, len(calls)+1)
	for i := range calls {
		if c := &calls[i]; t.admits(c, sites) {
			span := t.spanOf(c)
			if c.Name == traces.Compute {
				span.To = span.From
			}
			shown, busy = append(shown, int32(i)), append(busy, busy[len(busy)-1]+span.To-span.From)
		}
	}
	t.shown[rank], t.busy[rank] = shown, busy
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
	picture := Picture{Calls: []Box{}, Arrows: []Arrow{}, Packets: []Packet{}}
	if t.busy == nil || w.Filter != t.filter {
		t.filter, t.shown, t.busy = w.Filter, make([][]int32, len(t.Calls)), make([][]traces.Time, len(t.Calls))
	}
	sites, visible, total := map[traces.SiteID]bool{}, map[traces.WorldRank]bool{}, 0
	for _, rank := range w.Ranks {
		if uint(rank) >= uint(len(t.Calls)) || w.Columns < 1 || w.Columns*len(w.Ranks) > maxCells {
			return picture
		}
		t.index(rank, sites)
		visible[rank], total = true, total+t.startedBy(rank, w.To)-t.startedBy(rank, w.From)+1
	}
	if total > maxBoxes || w.Density {
		picture.Density = t.density(w)
		return picture
	}
	drawn := map[program.OpID]bool{}
	for _, rank := range w.Ranks {
		for _, index := range t.shown[rank][max(t.startedBy(rank, w.From)-1,
			0):max(t.startedBy(rank, w.To), t.startedBy(rank, w.From))] {
			c := &t.Calls[rank][index]
			picture.Calls = append(picture.Calls, Box{program.Point{Rank: rank, Index: index}, t.spanOf(c),
				t.ProcedureName(c), classOf(c.Name), c.Pending && c.Name != traces.Finalize})
			picture.Arrows = t.appendArrows(picture.Arrows, c, model, visible, drawn)
		}
	}
	if withPackets && model != nil && w.Filter == (Filter{}) {
		picture.Packets = model.packets(w, visible)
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
			arrows = append(arrows, Arrow{send.Point(), span, recv.Rank, model.protocol(send.Point())})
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

func (t *timeline) largestSend() *program.Point {
	var largest *program.Op
	for i := range t.Ops {
		if o := &t.Ops[i]; (o.Side == calltext.Send && o.Matches() ||
			o.Name.Transfers()) && (largest == nil || o.Bytes > largest.Bytes) {
			largest = o
		}
	}
	if largest == nil {
		return nil
	}
	at := largest.Point()
	return &at
}

// Traffic is the matrix of who sends to whom. Each cell stands for Group ranks each way.
type Traffic struct {
	Size     int     `json:"size"`
	Group    int     `json:"group"`
	Messages []int64 `json:"messages"` // by sender, then by receiver
	Bytes    []int64 `json:"bytes"`
}

func (t *timeline) traffic() Traffic {
	const most = 256
	group := (len(t.Calls) + most - 1) / most
	size := (len(t.Calls) + group - 1) / group
	matrix := Traffic{size, group, make([]int64, size*size), make([]int64, size*size)}
	for i := range t.Ops {
		if o := &t.Ops[i]; o.Side == calltext.Send && o.Target >= 0 {
			cell := int(o.Rank)/group*size + int(o.Target)/group
			matrix.Messages[cell]++
			matrix.Bytes[cell] += o.Bytes
		}
	}
	return matrix
}
