package view

import (
	"cmp"

	"github.com/rndv-project/rndv/ref/datatype"
)

// LayoutRequest names a buffer, and how many entries a receive's IOV holds at a time.
type LayoutRequest struct {
	Type    string `json:"type"`
	Count   int64  `json:"count"`
	Entries int    `json:"entries"`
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
	const mostEntries = 256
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
	iov := make([]datatype.Segment, max(1, min(cmp.Or(request.Entries, 16), mostEntries)))
	for listed := 0; cursor.Remaining() > 0 && listed < mostEntries; listed += len(iov) {
		var load [][2]int64
		for _, s := range cursor.Next(iov, cursor.Remaining()) {
			load = append(load, [2]int64{s.Offset, s.Length})
		}
		l.Loads = append(l.Loads, load)
	}
	l.Rest = cursor.Remaining()
	return l, nil
}
