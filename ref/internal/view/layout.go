package view

import (
	"cmp"
	"strconv"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// LayoutRequest names a buffer, and how many entries a receive's IOV holds at a time.
type LayoutRequest struct {
	Type    string `json:"type"`
	Count   int64  `json:"count"`
	Entries int    `json:"entries"`
	Bytes   *int64 `json:"bytes,omitempty"` // how many of the buffer's are moved, if not all
}

// Buffer is one end of a message, and what the run on the model did with it.
type Buffer struct {
	LayoutRequest
	End        string           `json:"end"` // "sender", "receiver" or "origin"
	Rank       traces.WorldRank `json:"rank"`
	Contiguous bool             `json:"contiguous"`
	// Loads counts how often the receiver loaded its IOV. It is absent if the message was not replayed.
	Loads *int `json:"loads,omitempty"`
}

const mostEntries = 256

func buffersOf(p *program.Program, o *program.Op, events []sim.WireEvent) []Buffer {
	ends := []*program.Op{o}
	if o.Partner != program.NoOp && o.Side == calltext.Send {
		ends = append(ends, &p.Ops[o.Partner])
	} else if o.Partner != program.NoOp {
		ends = []*program.Op{&p.Ops[o.Partner], o}
	}
	buffers := []Buffer{}
	for i, end := range ends {
		name := map[calltext.Side]string{calltext.Send: "sender", calltext.Recv: "receiver", calltext.Object: "origin"}[end.Side]
		if name == "" || end.Type == traces.NullType || end.Bytes <= 0 {
			continue
		}
		t := p.Names.Types[end.Type]
		b := Buffer{LayoutRequest: LayoutRequest{Type: t.String(), Count: end.Count, Entries: mostEntries}, End: name, Rank: end.Rank}
		if _, b.Contiguous = t.Run(end.Count); i > 0 && ends[0].Bytes < end.Bytes {
			b.Bytes = &ends[0].Bytes
		}
		if end.Side == calltext.Recv && len(events) > 0 {
			b.noteLoads(events)
		}
		buffers = append(buffers, b)
	}
	return buffers
}

// noteLoads takes the IOV's size from its first load, which is full if there is a second.
func (b *Buffer) noteLoads(events []sim.WireEvent) {
	b.Loads = new(0)
	for _, e := range events {
		if e.Kind != "iov" || traces.WorldRank(e.Rank) != b.Rank {
			continue
		}
		for _, field := range rowOf(e).Fields {
			if *b.Loads == 0 && field[0] == "entries" {
				b.Entries, _ = strconv.Atoi(field[1]) // the model wrote it
			}
		}
		*b.Loads++
	}
}

// Layout is how a buffer's bytes lie in memory, and the IOVs through which they arrive.
type Layout struct {
	Size       int64        `json:"size"`
	Extent     int64        `json:"extent"`
	LB         int64        `json:"lb"`
	Signature  string       `json:"signature"`
	NormalForm string       `json:"normal_form"`
	Loads      [][][2]int64 `json:"loads"` // each entry is an offset and a length
	Rest       int64        `json:"rest"`  // packed bytes after the last load that is listed
}

func layoutOf(request LayoutRequest) (*Layout, error) {
	t, err := datatype.Parse(request.Type)
	if err != nil {
		return nil, err
	}
	var cursor datatype.Cursor
	if err := cursor.Reset(t, request.Count); err != nil {
		return nil, err
	}
	l := &Layout{Size: cursor.Size(), Extent: t.Extent(), LB: t.LB(), Signature: t.Signature(),
		NormalForm: t.NormalForm(), Loads: [][][2]int64{}}
	if request.Bytes != nil {
		l.Size = max(0, min(l.Size, *request.Bytes))
	}
	iov := make([]datatype.Segment, max(1, min(cmp.Or(request.Entries, 16), 1<<16)))
	for listed := 0; cursor.Position() < l.Size && listed < mostEntries; listed += len(iov) {
		var load [][2]int64
		for _, s := range cursor.Next(iov[:min(len(iov), mostEntries)], l.Size-cursor.Position()) {
			load = append(load, [2]int64{s.Offset, s.Length})
		}
		l.Loads = append(l.Loads, load)
	}
	l.Rest = l.Size - cursor.Position()
	return l, nil
}
