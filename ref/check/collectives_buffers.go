package check

import (
	"slices"

	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// blockLayout is a buffer's blocks as one datatype. A process keeps its last, since loops repeat it.
type blockLayout struct {
	traces.Buffer
	layout typeInfo
}

// trackCollective watches the buffers of a collective.
func (c *checker) trackCollective(o *op, m *member, e *traces.Event, sends, receives bool) {
	row := mpi.Of(e.Call)
	switch {
	case row.Object != "":
		return
	case row.Scatters():
		c.trackScattered(o, m, e)
		return
	case row.Flow == mpi.Neighbors:
		c.trackNeighborhood(o, e)
		return
	}
	track := func(slot int, side mpi.Side, b *traces.Buffer, writes bool) {
		switch {
		case row.Varies(side):
			c.trackBlocks(o, slot, b, writes)
		case row.Blocks&side == 0:
			c.track(o, slot, b, b.Count, writes)
		case b.Count < 1<<40:
			c.track(o, slot, b, b.Count*int64(m.Peers.Len()), writes)
		}
	}
	if sends {
		track(0, mpi.Send, &e.Send, row.Flow == mpi.RootToAll && comms.Root(e, m.Place) != m.Index)
	}
	if receives && (row.Flow != mpi.ExclusivePrefix || m.me > 0) {
		track(1, mpi.Recv, &e.Recv, true)
	}
}

// trackScattered watches a reduction whose result is dealt out. In place, the receive buffer has all the operands.
func (c *checker) trackScattered(o *op, m *member, e *traces.Event) {
	counts := e.Recv.Counts
	if len(counts) == 0 {
		counts = []int64{e.Recv.Count}
	}
	if m.Inter() || slices.Max(counts) >= 1<<40 {
		return
	}
	own, all := counts[int(m.me)%len(counts)], int64(0)
	for i := range m.Peers.Len() {
		all += counts[i%len(counts)]
	}
	if e.Send.Place == traces.InPlace {
		own = all
	}
	c.track(o, 0, &traces.Buffer{Type: e.Recv.Type, Place: e.Send.Place, Addr: e.Send.Addr}, all, false)
	c.track(o, 1, &e.Recv, own, true)
}

// trackNeighborhood leaves out the blocks of MPI_PROC_NULL, which are not touched.
func (c *checker) trackNeighborhood(o *op, e *traces.Event) {
	n := e.Neighbors
	if mpi.Of(e.Call).Blocks&mpi.Send != 0 {
		c.trackBlocks(o, 0, usedBlocks(e.Send, n.Destinations), false)
	} else if slices.ContainsFunc(n.Destinations, func(r traces.CommRank) bool { return !isProcNull(r) }) {
		c.track(o, 0, &e.Send, e.Send.Count, false)
	}
	c.trackBlocks(o, 1, usedBlocks(e.Recv, n.Sources), true)
}

func usedBlocks(b traces.Buffer, neighbors []traces.CommRank) *traces.Buffer {
	if len(b.Counts) == 0 {
		b.Counts = slices.Repeat([]int64{b.Count}, len(neighbors))
	}
	if len(b.Displs) == 0 && len(b.Types) == 0 {
		b.Displs = backToBack(b.Counts)
	}
	b.Counts = slices.Clone(b.Counts)
	for i, rank := range neighbors {
		if isProcNull(rank) {
			b.Counts[i] = 0
		}
	}
	return &b
}

func backToBack(counts []int64) []int64 {
	displs := make([]int64, len(counts))
	for i := 1; i < len(counts); i++ {
		displs[i] = displs[i-1] + counts[i-1]
	}
	return displs
}

// trackBlocks watches a buffer that has a count and a displacement for each peer.
func (c *checker) trackBlocks(o *op, slot int, b *traces.Buffer, writes bool) {
	if b.Place == traces.InPlace || !writes && b.Place != traces.At {
		return
	}
	last := &o.owner.layouts[slot]
	if last.Type != b.Type || !slices.Equal(last.Counts, b.Counts) || !slices.Equal(last.Displs, b.Displs) ||
		!slices.Equal(last.Types, b.Types) {
		last.Type, last.Counts = b.Type, append(last.Counts[:0], b.Counts...)
		last.Displs, last.Types = append(last.Displs[:0], b.Displs...), append(last.Types[:0], b.Types...)
		last.layout = typeInfo{Type: c.layoutOf(b), placing: byBlocks}
		if len(b.Types) > 0 || b.Type != traces.NullType && c.types.At(b.Type).placing == byAddresses {
			last.layout.placing = byAddresses
		}
	}
	if last.layout.Type != nil {
		c.trackAs(o, slot, b, &last.layout, 1, writes)
	}
}

// layoutOf returns nil for blocks that are all empty, or whose places are not given.
func (c *checker) layoutOf(b *traces.Buffer) *datatype.Type {
	given := b.Displs
	if len(given) == 0 && len(b.Types) == 0 {
		given = backToBack(b.Counts)
	}
	var counts, displs []int64
	var types []*datatype.Type
	for i, count := range b.Counts {
		if count > 0 && i < len(given) {
			counts, displs = append(counts, count), append(displs, given[i])
			if len(b.Types) > 0 {
				types = append(types, c.types.At(b.Types[i]).Type)
			}
		}
	}
	var layout *datatype.Type
	if len(types) > 0 {
		layout, _ = datatype.Struct(counts, displs, types) // one that overflows is nil
	} else if len(counts) > 0 {
		layout, _ = datatype.Indexed(counts, displs, c.types.At(b.Type).Type)
	}
	return layout
}
