package check

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// Where every store is an event, the checker keeps its own copy of memory. It
// applies an epoch's accesses in an order that causality allows, and forgets
// each byte that another such order might have left otherwise.

const (
	shadowPage = 4096
	// maxShadow bounds the bytes of one access, and of all memory, whose values are followed.
	maxShadow = 64 << 20
	unknown   = -1
)

// A cell is a byte, or unknown.
type cell = int16

type shadow map[race.Word]*[shadowPage]cell

// valueFlow is what an access needs for its bytes to be followed.
type valueFlow struct {
	event  *traces.Event
	side   *traces.Layout
	source *valueFlow // the side of the same call that its bytes come from
	cells  []cell     // what a read found
}

func followValues(e *traces.Event, sides []*access) {
	kept := e.Clone()
	var source *valueFlow
	for _, x := range sides {
		x.value = (&valueFlow{event: &kept, side: &kept.Access.Remote, source: source})
		if x.Local {
			x.value.side = &kept.Access.Local
		}
		source = x.value
	}
}

// each visits the cells of an access in the order of packing.
func (s shadow) each(x *access, visit func(i int, addr traces.Addr, c *cell)) {
	shape, side := x.value.event.Access, x.value.side
	if x.Kind == race.Atomic {
		shape, side = &traces.Access{Counts: []int64{int64(x.High - x.Low)}}, &traces.Layout{Addrs: []traces.Addr{x.Low}}
	}
	i := 0
	for addr, n := range shape.Runs(side) {
		var page *[shadowPage]cell
		for end := addr + traces.Addr(n); addr < end && len(s) <= maxShadow/shadowPage; addr, i = addr+1, i+1 {
			if page == nil || addr%shadowPage == 0 {
				name := race.Word{Owner: x.Target, At: addr / shadowPage}
				page = s[name]
				if page == nil {
					page = new([shadowPage]cell)
					s[name] = page
				}
			}
			visit(i, addr, &page[addr%shadowPage])
		}
	}
}

func (s shadow) read(x *access) (cells []cell) {
	s.each(x, func(_ int, _ traces.Addr, c *cell) { cells = append(cells, *c) })
	return cells
}

// write stores cells, and makes unknown whatever they do not reach.
func (s shadow) write(x *access, cells []cell) {
	s.each(x, func(i int, _ traces.Addr, c *cell) {
		*c = unknown
		if i < len(cells) && !x.Unsure {
			*c = cells[i]
		}
	})
}

func (c *checker) judgeValues(log []*access) {
	s := c.rma
	if !slices.ContainsFunc(log, func(x *access) bool {
		return x.value.event.Access.Bytes() > maxShadow || x.Issued.Doubtful
	}) {
		atomics := groupAtomics(log)
		for i := 0; i < len(log) && s.Exact; i++ {
			c.apply(log[i], atomics)
			s.Exact = s.Exact && len(s.shadow) <= maxShadow/shadowPage
		}
		return
	}
	s.Exact = false
}

func (c *checker) apply(x *access, atomics map[*access][]*access) {
	memory, flow := c.rma.shadow, x.value
	switch x.Kind {
	case race.Read:
		if !x.Unsure {
			flow.cells = memory.read(x)
			c.judgeRead(x)
		}
	case race.Write:
		memory.write(x, flow.incoming())
	case race.Accumulate:
		// The sum is taken of all runs at once, which would be wrong for runs that overlap.
		sharing, _ := x.Footprint.Type.SelfOverlap(1)
		x.Unsure = x.Unsure || sharing != datatype.Disjoint
		memory.write(x, sum(x.Element, memory.read(x), flow.event.Access.Scale, flow.incoming()))
	case race.Atomic:
		c.applyAtomic(x, atomics[x])
	}
}

// incoming returns the bytes that a write brings: its call's data, or what that read.
func (f *valueFlow) incoming() []cell {
	if data := f.event.Send.Payload.Data; len(data) > 0 {
		return cellsOf(data)
	}
	if f.source != nil {
		return f.source.cells
	}
	return nil
}

func cellsOf(data []byte) []cell {
	cells := make([]cell, len(data))
	for i, b := range data {
		cells[i] = cell(b)
	}
	return cells
}

func (c *checker) judgeRead(x *access) {
	result, want := firstResult(x.value.event), x.value.cells
	if result == nil || len(result.Payload.Data) != len(want) || len(c.rma.shadow) > maxShadow/shadowPage {
		return
	}
	c.rma.shadow.each(x, func(i int, addr traces.Addr, _ *cell) {
		if got := result.Payload.Data[i]; c.rma.Exact && want[i] != unknown && cell(got) != want[i] {
			c.rma.Exact = false // what follows from one wrong byte is no news
			c.flagf(ruleStaleValue, []call{x.call},
				"rank %d reads %#02x at %#x of rank %d, where the writes before it left %#02x",
				x.rank, got, addr, x.Target, want[i])
		}
	})
}

// number returns up to 8 cells as a little-endian number.
func number(cells []cell) (n uint64, known bool) {
	for i, c := range cells {
		n |= uint64(byte(c)) << (8 * i)
	}
	return n, !slices.Contains(cells, unknown)
}

// sum returns dst + scale × src. A library may round a floating-point product
// or fuse it with the sum, so only results that need no rounding are known.
func sum(element traces.Element, dst []cell, scale []byte, src []cell) []cell {
	if len(src) != len(dst) {
		return nil
	}
	size, factor := element.Size(), cellsOf(scale)
	for at := 0; at+size <= len(dst); at += size {
		d, x := dst[at:at+size], src[at:at+size]
		var result []byte
		switch {
		case slices.Contains(d, unknown) || slices.Contains(x, unknown):
		case element <= traces.Long:
			a, _ := number(factor)
			b, _ := number(x)
			n, _ := number(d)
			result = binary.LittleEndian.AppendUint64(nil, n+a*b)
		default:
			result = exactSum(element, d, factor, x)
		}
		for i := range d {
			d[i] = unknown
			if result != nil {
				d[i] = cell(result[i])
			}
		}
	}
	return dst
}

// exactSum works on whole numbers small enough for a float to hold every step. It returns nil for others.
func exactSum(element traces.Element, operands ...[]cell) (result []byte) {
	size := 4
	if element == traces.Double || element == traces.DoubleComplex {
		size = 8
	}
	var parts [3][2]int64 // real and imaginary
	for i, cells := range operands {
		for j := range len(cells) / size {
			word, _ := number(cells[j*size:][:size])
			x := math.Float64frombits(word)
			if size == 4 {
				x = float64(math.Float32frombits(uint32(word)))
			}
			if x != math.Trunc(x) || math.Abs(x) > 1<<11 {
				return nil
			}
			parts[i][j] = int64(x)
		}
	}
	d, s, x := parts[0], parts[1], parts[2]
	for _, n := range []int64{d[0] + s[0]*x[0] - s[1]*x[1], d[1] + s[0]*x[1] + s[1]*x[0]}[:element.Size()/size] {
		switch {
		case n == 0: // its sign is the library's to choose
			return nil
		case size == 4:
			result = binary.LittleEndian.AppendUint32(result, math.Float32bits(float32(n)))
		default:
			result = binary.LittleEndian.AppendUint64(result, math.Float64bits(float64(n)))
		}
	}
	return result
}

// groupAtomics gives the first atomic on each word the epoch's others. A word
// that anything else touches in the meantime is not judged.
func groupAtomics(log []*access) map[*access][]*access {
	const maxWords = 256
	groups := map[*access][]*access{}
	var firsts []*access
	for _, x := range log {
		grouped := false
		for _, first := range firsts {
			switch {
			case first.Target != x.Target || first.High <= x.Low || x.High <= first.Low:
			case x.Kind == race.Atomic && x.Low == first.Low && x.High == first.High:
				groups[first], grouped, first.Unsure = append(groups[first], x), true, first.Unsure || x.Unsure
			default:
				first.Unsure = true
				x.Unsure = x.Unsure || x.Kind == race.Atomic
			}
		}
		if x.Kind == race.Atomic && !grouped && len(firsts) < maxWords {
			firsts, groups[x] = append(firsts, x), []*access{x}
		} else if x.Kind == race.Atomic && !grouped {
			x.Unsure = true
		}
	}
	for _, first := range firsts {
		for _, x := range groups[first] {
			x.Unsure = first.Unsure
		}
	}
	return groups
}

// applyAtomic judges a word's atomics together, at the first of them. In a
// serial order each returns the first value or what another left, and no two the same one.
func (c *checker) applyAtomic(first *access, group []*access) {
	memory := c.rma.shadow
	if first.Unsure {
		memory.write(first, nil)
	}
	if first.Unsure || group == nil {
		return
	}
	start, known := number(memory.read(first))
	mask := uint64(math.MaxUint64) >> (64 - 8*first.Element.Size())
	left, end := map[uint64]int{start: 1}, start
	for _, x := range group {
		e := x.value.event
		old, next := uint64(e.Access.Old), uint64(e.Value)
		if e.Call == traces.ArmciFetchAdd {
			next += old
		}
		known = known && e.Access.HasOld
		left[next&mask]++
		end += next - old
	}
	for _, x := range group {
		old := x.value.event.Access.Old
		left[uint64(old)&mask]--
		if known && left[uint64(old)&mask] < 0 {
			if f := c.flag(ruleNoSerialOrder, x.call); f != nil {
				f.Message = fmt.Sprintf("an atomic of rank %d returns %d, which fits no serial order of the %d on %#x of rank %d",
					x.rank, old, len(group), x.Low, x.Target)
			}
			c.rma.Exact = false
			return
		}
	}
	first.Unsure = !known
	memory.write(first, cellsOf(binary.LittleEndian.AppendUint64(nil, end)))
}
