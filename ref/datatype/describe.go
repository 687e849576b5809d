package datatype

import (
	"fmt"
	"math"
	"sort"
	"strings"
)

// summaryLength is about where a summary stops and says how much it left out.
const summaryLength = 160

// Signature returns a short text of the basic types in order, such as "3 × (int, 2 × double)".
func (t *Type) Signature() string {
	if t.signature == nil {
		return "empty"
	}
	var out summary
	out.signature(t.signature)
	return out.String()
}

// NormalForm returns a short text of the compiled layout, such as
// "3 × 16 bytes every -32" or "{4 bytes at 0, 25 bytes at 8}".
func (t *Type) NormalForm() string {
	if t.layout == nil {
		return "empty"
	}
	var out summary
	out.node(t.layout)
	if t.first != 0 {
		fmt.Fprintf(&out, " at %d", t.first)
	}
	return out.String()
}

type summary struct{ strings.Builder }

// each writes n items with commas between them, for as long as there is room.
func (s *summary) each(n int, write func(int)) {
	for i := range n {
		if i > 0 {
			s.WriteString(", ")
		}
		if s.Len() > summaryLength {
			fmt.Fprintf(s, "… %d more", n-i)
			return
		}
		write(i)
	}
}

func (s *summary) signature(sig *signature) {
	s.WriteString(sig.basic)
	s.each(len(sig.terms), func(i int) {
		t := sig.terms[i]
		if t.count > 1 {
			fmt.Fprintf(s, "%d × ", t.count)
		}
		if t.terms == nil {
			s.WriteString(t.basic)
			return
		}
		s.WriteByte('(')
		s.signature(t.signature)
		s.WriteByte(')')
	})
}

func (s *summary) node(n *node) {
	switch n.kind {
	case run:
		s.WriteString(byteCount(n.size))
	case loop:
		fmt.Fprintf(s, "%d × ", n.count)
		s.operand(n.body)
		fmt.Fprintf(s, " every %d", n.stride)
	case list:
		s.WriteByte('{')
		s.each(len(n.parts), func(i int) {
			s.operand(n.parts[i].node)
			fmt.Fprintf(s, " at %d", n.parts[i].offset)
		})
		s.WriteByte('}')
	}
}

func (s *summary) operand(n *node) {
	if n.kind != loop {
		s.node(n)
		return
	}
	s.WriteByte('(')
	s.node(n)
	s.WriteByte(')')
}

func byteCount(n int64) string {
	if n == 1 {
		return "1 byte"
	}
	return fmt.Sprintf("%d bytes", n)
}

const (
	pictureColumns = 64
	pictureRuns    = 8 // drawn each on a row of its own
)

// Picture draws one item, in lines of text with addresses growing to the right. The
// first rows show the data and the extent; then come the runs in type-map order, so
// that negative strides and overlaps can be seen. A large type is drawn to scale.
func (t *Type) Picture() string {
	if t.layout == nil {
		return "no data\n"
	}
	bounds := interval{t.LB(), t.LB(), true}
	ub := t.LB() + t.Extent()
	bounds.include(ub, ub)
	view := interval{t.TrueLB(), t.TrueLB() + t.TrueExtent(), true}
	// Bounds far from the data would squeeze it into one column.
	if both := (interval{min(view.lo, bounds.lo), max(view.hi, bounds.hi), true}); uint64(both.hi-both.lo)/16 <= uint64(t.TrueExtent()) {
		view = both
	}
	if view.lo < -maxAddress || view.hi > maxAddress {
		return "too large to draw\n"
	}
	c := canvas{view: view, scale: 1}
	for c.scale*pictureColumns < view.hi-view.lo {
		c.scale *= 2
	}

	left, right := fmt.Sprint(view.lo), fmt.Sprint(view.hi)
	gap := max(int((view.hi-view.lo-1)/c.scale)+1-len(left)-len(right), 1)
	fmt.Fprintf(&c, "%-8s%s%s%s\n", "offset", left, strings.Repeat(" ", gap), right)
	c.row("data", "", t.coverage)
	c.row("extent", fmt.Sprintf("%d to %d", t.LB(), ub), bar(bounds.lo, bounds.hi, '='))
	c.runs(t)
	fmt.Fprintf(&c, "one column is %s: # data, . gap", byteCount(c.scale))
	if c.scale > 1 {
		c.WriteString(", + both")
	}
	if sharing, offset := t.SelfOverlap(1); sharing == Overlapping {
		fmt.Fprintf(&c, "; runs overlap, first at %d", offset)
	}
	return c.String() + "\n"
}

type canvas struct {
	strings.Builder
	view  interval
	scale int64 // bytes in a column
}

func (c *canvas) row(label, note string, column func(lo, hi int64) byte) {
	line := fmt.Appendf(nil, "%-8s", label)
	for lo := c.view.lo; lo < c.view.hi; lo += c.scale {
		line = append(line, column(lo, min(lo+c.scale, c.view.hi)))
	}
	c.WriteString(strings.TrimRight(string(line)+"  "+note, " ") + "\n")
}

func (c *canvas) runs(t *Type) {
	cursor := Cursor{root: *t.layout, first: t.first}
	var iov [pictureRuns]Segment
	for i, s := range cursor.Next(iov[:], math.MaxInt64) {
		c.row(fmt.Sprint("run ", i+1), fmt.Sprintf("%s at %d", byteCount(s.Length), s.Offset), bar(s.Offset, s.Offset+s.Length, '#'))
	}
	if cursor.Remaining() > 0 {
		fmt.Fprintf(c, "%-8sand %s in further runs\n", "", byteCount(cursor.Remaining()))
	}
}

// bar draws the columns that meet [from, to).
func bar(from, to int64, ink byte) func(lo, hi int64) byte {
	return func(lo, hi int64) byte {
		if max(lo, from) < min(hi, to) {
			return ink
		}
		return ' '
	}
}

// coverage says whether [lo, hi) is all data, all gap, or some of each; '?' if that is too hard to tell.
func (t *Type) coverage(lo, hi int64) byte {
	// Hop from run to run while they are few, which is when a column can be seen to be full.
	const hops = 32
	data := whole(t.layout.sorted, t.TrueLB())
	lowestFrom := func(from int64) (Sharing, int64) {
		s := search{lowest: math.MaxInt64, steps: searchSteps / (hops * pictureColumns)}
		s.between(data, whole(newRun(hi-from), from))
		return s.result()
	}
	for at, hop := lo, 0; hop < hops; hop++ {
		sharing, next := lowestFrom(at)
		switch {
		case sharing == Unknown:
			return '?'
		case sharing == Disjoint && at == lo:
			return '.'
		case sharing == Disjoint || next > at:
			return '+'
		}
		at = max(at+1, t.layout.sorted.runEnd(at-t.TrueLB())+t.TrueLB())
		if at >= hi {
			return '#'
		}
	}
	return '+'
}

// runEnd returns the end of a run of a sorted node that starts at or shortly before an offset.
func (n *node) runEnd(offset int64) int64 {
	switch {
	case n.kind == run:
		return n.size
	case n.kind == loop && n.stride == 0:
		return n.body.runEnd(offset)
	case n.kind == loop:
		start := min(offset/n.stride, n.count-1) * n.stride
		return start + n.body.runEnd(offset-start)
	}
	last := n.parts[sort.Search(len(n.parts), func(i int) bool { return n.parts[i].offset > offset })-1]
	return last.offset + last.runEnd(offset-last.offset)
}
