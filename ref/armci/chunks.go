package armci

import "github.com/rndv-project/rndv/traces"

const (
	// overhead is the most that a request needs besides its data and a vector's
	// segments: header, strided descriptor, scale, and a flag's extended header.
	overhead = headerSize + 8*(3+2*traces.MaxLevels) + 16 + 16
	// segmentCost is the most descriptor that one segment takes: a set of its own.
	segmentCost = 24
	// grain is a multiple of every element's size. A run is cut only there.
	grain = 16
)

// A chunker cuts a transfer into chunks that each fit one buffer. A chunk is a
// transfer itself, so the server keeps nothing from one to the next.
type chunker struct {
	whole      *traces.Access
	size, done int64 // in packed bytes
	segment    int   // of a vector: the next one
	within     int64 // and how much of it is done
}

func (c *chunker) finished() bool { return c.done == c.size }

func (c *chunker) next(bufferSize int64) traces.Access {
	chunk := traces.Access{Vector: c.whole.Vector, Element: c.whole.Element, Scale: c.whole.Scale}
	if room := bufferSize - overhead; chunk.Vector {
		c.cutVector(&chunk, room)
	} else {
		c.cutStrided(&chunk, room&^(grain-1))
	}
	c.done += chunk.Bytes()
	return chunk
}

// cutStrided takes as many items as fit of the highest level of which one does.
func (c *chunker) cutStrided(chunk *traces.Access, room int64) {
	counts := c.whole.Counts
	if c.size == 0 { // there is only a flag to deliver
		chunk.Counts, chunk.Remote.Addrs = []int64{0}, c.whole.Remote.Addrs
		return
	}
	level, item := 0, int64(1)
	for level < len(counts)-1 && item*counts[level] <= room {
		level, item = level+1, item*counts[level]
	}
	chunk.Counts = append(counts[:level:level], min(counts[level]-c.done/item%counts[level], room/item))
	chunk.Local, chunk.Remote = c.stridedSide(&c.whole.Local, level), c.stridedSide(&c.whole.Remote, level)
}

func (c *chunker) stridedSide(whole *traces.Layout, levels int) traces.Layout {
	if len(whole.Addrs) == 0 {
		return traces.Layout{}
	}
	counts := c.whole.Counts
	offset, rest := c.done%counts[0], c.done/counts[0]
	for i, stride := range whole.Strides {
		offset, rest = offset+rest%counts[i+1]*stride, rest/counts[i+1]
	}
	// The strides are copied, since a nonblocking get outlives its call's arguments.
	return traces.Layout{Addrs: []traces.Addr{whole.Base() + traces.Addr(offset)}, Strides: append([]int64(nil), whole.Strides[:levels]...)}
}

func (c *chunker) cutVector(chunk *traces.Access, room int64) {
	for w := c.whole; c.segment < len(w.Counts) && room >= segmentCost+grain; {
		n := min(w.Counts[c.segment]-c.within, (room-segmentCost)&^(grain-1))
		if n > 0 {
			room -= segmentCost + n
			chunk.Counts = append(chunk.Counts, n)
			chunk.Remote.Addrs = append(chunk.Remote.Addrs, w.Remote.Addrs[c.segment]+traces.Addr(c.within))
			if len(w.Local.Addrs) > 0 {
				chunk.Local.Addrs = append(chunk.Local.Addrs, w.Local.Addrs[c.segment]+traces.Addr(c.within))
			}
		}
		c.within += n
		if c.within == w.Counts[c.segment] {
			c.segment, c.within = c.segment+1, 0
		}
	}
}
