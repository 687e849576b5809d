package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/internal/explain"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// Explanation is all that the page shows of one call.
type Explanation struct {
	Call       check.Event         `json:"call"`
	Span       Span                `json:"span"`
	Returned   bool                `json:"returned"`
	Caption    string              `json:"caption"`
	Operations []explain.Operation `json:"operations"`
	WaitedFor  []explain.Remark    `json:"waited_for"`
	Callers    []check.Frame       `json:"callers,omitempty"`
	// Picks has the number by which to ask for each of Operations. Picked is the place among them of the one that the rest is about.
	Picks    []int     `json:"picks"`
	Picked   int       `json:"picked"`
	Sequence *Sequence `json:"sequence"`
	Buffers  []Buffer  `json:"buffers"`
}

// The lifelines of a sequence diagram, from left to right.
const (
	leftApplication = iota
	leftLibrary
	leftAdapter
	rightAdapter
	rightLibrary
	rightApplication
)

// Sequence is one message's way between two ranks.
type Sequence struct {
	Left     traces.WorldRank `json:"left"`
	Right    traces.WorldRank `json:"right"`
	Protocol string           `json:"protocol"`
	Reasons  []string         `json:"reasons"`
	Rows     []Row            `json:"rows"`
	More     int              `json:"more"` // rows left out of the middle
}

// Row is an arrow between two lifelines, or a note on one.
type Row struct {
	Time   traces.Time      `json:"time"`
	Kind   string           `json:"kind"` // a wire event's, or "call" or "return"
	Name   string           `json:"name"`
	Detail string           `json:"detail"`
	Rank   traces.WorldRank `json:"rank"`
	Peer   traces.WorldRank `json:"peer"`
	From   int              `json:"from"`
	To     int              `json:"to"`
	Fields [][2]string      `json:"fields"`
}

func (t *timeline) has(at program.Point) bool {
	return uint(at.Rank) < uint(len(t.Calls)) && uint(at.Index) < uint(len(t.Calls[at.Rank]))
}

// operations explains the first few of a call's operations, and the one that is picked.
func (t *timeline) operations(at program.Point, pick *int) (list []explain.Operation, picked int) {
	list, ids := explain.Operations(t.Program, at), t.OpsOf(t.At(at))
	if pick == nil || uint(*pick) >= uint(len(ids)) {
		return list, 0
	}
	if i := slices.IndexFunc(list, func(op explain.Operation) bool { return op.ID == ids[*pick] }); i >= 0 {
		return list, i
	}
	return append(list, explain.One(t.Program, ids[*pick])), len(list)
}

func (v *Viewer) explain(line *timeline, model *replay, at program.Point, pick *int) (*Explanation, error) {
	if !line.has(at) {
		return nil, fmt.Errorf("this run does not get to call %d:%d", at.Rank, at.Index)
	}
	c := line.At(at)
	x := &Explanation{Call: line.Event(at), Span: line.spanOf(c), Returned: !c.Pending,
		WaitedFor: explain.Chain(line.Program, at), Callers: callersOf(v.trace, at), Picks: []int{}, Buffers: []Buffer{}}
	x.Operations, x.Picked = line.operations(at, pick)
	for _, op := range x.Operations {
		x.Picks = append(x.Picks, slices.Index(line.OpsOf(c), op.ID))
	}
	if guide := v.trace.Guide; guide != nil {
		for _, caption := range guide.Captions {
			if caption.Rank == at.Rank && caption.Index == int64(at.Index) {
				x.Caption = caption.Text
			}
		}
	}
	if len(x.Operations) == 0 {
		return x, nil
	}
	op := x.Operations[x.Picked]
	var events []sim.WireEvent
	var err error
	if op.Message != nil && model != nil {
		events, err = model.eventsOf(v.trace, *op.Message)
	}
	if x.Buffers = buffersOf(line.Program, &line.Ops[op.ID], events); err == nil && len(events) > 0 {
		x.Sequence = sequenceOf(v.timelines[slices.Index(v.replays[:], model)], *op.Message, line.Ops[op.ID], events)
		x.Sequence.Protocol = model.protocol(*op.Message)
	}
	return x, err
}

func sequenceOf(modeled *timeline, message program.Point, asked program.Op, events []sim.WireEvent) *Sequence {
	const ends = 30
	s := &Sequence{Left: message.Rank, Right: asked.Target, Reasons: []string{}}
	if asked.Side != calltext.Send {
		s.Right = asked.Rank
	}
	// A collective has many peers, of which this shows the first.
	if i := slices.IndexFunc(events, func(e sim.WireEvent) bool {
		return e.Rank != e.Peer
	}); i >= 0 && (asked.Side == calltext.Collective || asked.Side == calltext.Remote || asked.Side == calltext.Object) {
		s.Right = traces.WorldRank(events[i].Rank+events[i].Peer) - s.Left
	}
	s.addCalls(modeled, message)
	for _, e := range events {
		row := rowOf(e)
		if (row.Rank != s.Left && row.Rank != s.Right) || (row.Peer != s.Left && row.Peer != s.Right) {
			continue
		}
		if e.Reason != "" && !slices.Contains(s.Reasons, e.Reason) {
			s.Reasons = append(s.Reasons, e.Reason)
		}
		s.place(row)
	}
	slices.SortStableFunc(s.Rows, func(a, b Row) int {
		if a.Time != b.Time {
			return int(max(-1, min(1, a.Time-b.Time)))
		}
		return strings.Count(a.Kind, "return") - strings.Count(b.Kind, "return")
	})
	s.More = max(len(s.Rows)-2*ends, 0)
	if s.More > 0 {
		s.Rows = slices.Replace(s.Rows, ends, len(s.Rows)-ends,
			Row{Time: s.Rows[ends].Time, Kind: "gap", Name: fmt.Sprintf("%d more events", s.More), Fields: [][2]string{}})
	}
	return s
}

func (s *Sequence) addCalls(modeled *timeline, message program.Point) {
	if int(message.Index) >= len(modeled.Calls[message.Rank]) {
		return
	}
	for _, id := range modeled.OpsOf(modeled.At(message)) {
		o := &modeled.Ops[id]
		if o.Side != calltext.Collective && o.Side != calltext.Remote && o.Side != calltext.Object && (o.Side != calltext.Send || o.Target != s.Right) {
			continue
		}
		s.addOperation(modeled, id)
		if o.Partner != program.NoOp {
			s.addOperation(modeled, o.Partner)
		}
		return
	}
}

func (s *Sequence) addOperation(modeled *timeline, id program.OpID) {
	o := &modeled.Ops[id]
	add := func(kind string, index int32) {
		c := &modeled.Calls[o.Rank][index]
		row := Row{Time: c.Start, Kind: kind, Name: c.Name.MPIName(), Rank: o.Rank, Peer: o.Rank}
		if kind == "return" {
			row.Time, row.Name = c.End(), row.Name+" returns"
		}
		row.Fields = [][2]string{{"call", modeled.Event(program.Point{Rank: o.Rank, Index: index}).Text}}
		s.place(row)
	}
	add("call", o.Index)
	if o.StartedAt > o.Index {
		add("return", o.Index)
		add("call", o.StartedAt)
	}
	if o.DoneAt >= 0 {
		add("return", o.DoneAt)
	}
}

// place puts a row on the lifelines of the rank where it happened.
func (s *Sequence) place(row Row) {
	row.From, row.To = leftLibrary, leftLibrary
	switch row.Kind {
	case "call":
		row.From = leftApplication
	case "return":
		row.To = leftApplication
	case "send":
		row.To = rightAdapter
	case "receive":
		row.From = leftAdapter
	case "hardware":
		row.From, row.To = leftAdapter, leftAdapter
	}
	if row.Rank != s.Left {
		row.From, row.To = rightApplication-row.From, rightApplication-row.To
	}
	s.Rows = append(s.Rows, row)
}

func rowOf(e sim.WireEvent) Row {
	row := Row{Time: traces.Time(e.Time), Kind: e.Kind, Name: e.Name, Rank: traces.WorldRank(e.Rank),
		Peer: traces.WorldRank(e.Peer), Fields: [][2]string{}}
	if e.Bytes > 0 && e.Kind != "protocol" {
		row.Detail = traces.FormatSize(e.Bytes)
	}
	if e.Rail > 0 {
		row.Detail = strings.TrimSpace(fmt.Sprintf("%s rail %d", row.Detail, e.Rail))
	}
	e.Time, e.Message = 0, nil
	if text, err := json.Marshal(e); err == nil {
		d := json.NewDecoder(bytes.NewReader(text))
		d.UseNumber()
		row.Fields = slices.DeleteFunc(flatten(d, ""), func(f [2]string) bool {
			return slices.Contains([]string{"time_ns", "event", "name", "rank", "peer"}, f[0]) ||
				(f[1] == "0" && (f[0] == "bytes" || f[0] == "rail"))
		})
	}
	return row
}

// flatten lists the next JSON value's leaves in their order, as "cookie.rkeys[0]".
func flatten(d *json.Decoder, name string) (leaves [][2]string) {
	token, err := d.Token()
	if _, nested := token.(json.Delim); !nested || err != nil {
		return [][2]string{{strings.TrimPrefix(name[1:], "fields."), fmt.Sprint(token)}}
	}
	for i := 0; d.More(); i++ {
		part := fmt.Sprintf("[%d]", i)
		if token == json.Delim('{') {
			key, _ := d.Token() // the text has just been marshalled
			part = fmt.Sprint(".", key)
		}
		leaves = append(leaves, flatten(d, name+part)...)
	}
	_, _ = d.Token()
	return leaves
}
