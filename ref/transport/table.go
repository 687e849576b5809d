package transport

import (
	"fmt"
	"iter"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/ref/match"
)

// maxRows bounds a Table.
const maxRows = 32

// A Table is a part of a rank's state, for people to look at.
type Table struct {
	Title   string     `json:"title"`
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows" ts:"string[][] | null"`
	More    int        `json:"more,omitempty"` // rows left out
}

// NewTable returns a table without rows.
func NewTable(title string, columns ...string) Table {
	return Table{Title: title, Columns: columns, Rows: [][]string{}}
}

// Add appends a row, or counts it if the table is full.
func (t *Table) Add(cells ...any) {
	if len(t.Rows) == maxRows {
		t.More++
		return
	}
	row := make([]string, len(cells))
	for i, cell := range cells {
		switch cell := cell.(type) {
		case hwmodel.Label:
			row[i] = fmt.Sprintf("%d:%d", cell.Rank, cell.Index)
		case hwmodel.Addr:
			row[i] = fmt.Sprintf("%#x", uint64(cell))
		default:
			row[i] = fmt.Sprint(cell)
		}
	}
	t.Rows = append(t.Rows, row)
}

// PostedTable shows receives that wait for a message.
func PostedTable(title string, receives iter.Seq[*Request]) Table {
	t := NewTable(title, "call", "context", "source", "tag", "room")
	for r := range receives {
		var source, tag any = r.Envelope.Source, r.Envelope.Tag
		if r.Envelope.Source == match.AnySource {
			source = "any"
		}
		if r.Envelope.Tag == match.AnyTag {
			tag = "any"
		}
		t.Add(r.Label, r.Envelope.Context, source, tag, r.Buffer.Size)
	}
	return t
}
