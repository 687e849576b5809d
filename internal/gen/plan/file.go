package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/typegen"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// A view is what an episode's ranks see of its file, and how much each writes.
type view struct {
	etype, filetype int
	memory          Side    // a type and a count
	places          []int64 // of the view's etypes in the file, from its displacement
	apart           int64   // the bytes between one rank's displacement and the next's
	elements        int64   // that each rank writes
	offset          int64   // in etypes
}

const fileHeader = 24 // bytes before the first view

func (c *compiler) view(e *cases.Episode, members int64) (v view) {
	m, etype, pointer := &e.Messages[0], operand.Named(cmp.Or(e.Operand, "byte")), mpi.Named(e.Call).Pointer
	layout := cmp.Or(m.RecvType, &cases.Type{Spec: typegen.New("char")})
	tile := layout.Map()
	if !cases.Rises(tile.Offsets()) {
		c.refuse("its file type does not rise")
		return v
	}
	span := slices.Max(tile.Offsets()) + 1
	interleaved := e.Interleaved && pointer != mpi.Shared // which needs one view for all (14.4.4)
	if lb, extent := tile.Bounds(); interleaved {
		layout = &cases.Type{Spec: typegen.New("resized", layout.Spec, 0, span*members)}
	} else if lb != 0 || extent < span {
		layout = &cases.Type{Spec: typegen.New("resized", layout.Spec, 0, span)}
	}
	v.etype, v.filetype, v.memory.Type = c.layout(nil, etype), c.layout(layout, etype), c.layout(m.SendType, etype)
	item := max(c.Types[v.memory.Type].Size(), 1)
	v.memory.Count = (min(m.Bytes, maxSpan/8) + item - 1) / item
	v.elements = v.memory.Count * item / etype.Extent
	visible := v.elements
	switch pointer {
	case mpi.ExplicitOffset:
		v.offset = int64(m.Tag)
		visible += v.offset
	case mpi.Shared:
		visible *= members
	}
	tiles := visible/int64(len(tile.Entries)) + 1
	if tiles*c.Types[v.filetype].Extent()*members > 8*maxSpan {
		c.refuse("its file is too large")
		return v
	}
	if v.places = offsets(layout, tiles, etype.Extent); interleaved {
		v.apart = span * etype.Extent
	} else if pointer != mpi.Shared {
		v.apart = tiles * c.Types[v.filetype].Extent()
	}
	return v
}

// file has the first rank fill the file, all write through their views and read that back, and the first read the whole.
func (c *compiler) file(e *cases.Episode) {
	members, bytes := cases.Members(e.Comm, len(c.Ranks)), c.define(typegen.New("byte"))
	v := c.view(e, int64(len(members)))
	if c.err != nil {
		return
	}
	item, row := c.Types[v.etype].Size(), mpi.Named(e.Call)
	size := fileHeader + v.apart*int64(len(members)-1) + slices.Max(v.places) + item
	before, after := c.buffer(members[0], bytes, size, true, false), c.buffer(members[0], bytes, size, false, true)
	contents := c.memory(members[0], before).read(0, size)
	for i, rank := range members {
		on := func(name string, send, recv Side, x Extra) int {
			if x.Target.Buffer != Remote {
				x.Target = noSide
			}
			return c.call(rank, Op{Name: name, Comm: e.Comm, Send: send, Recv: recv, Extra: &x})
		}
		setView := func(disp int64, etype, filetype int) {
			on("file_set_view", Side{Buffer: Remote, Type: etype}, noSide, Extra{Disp: disp, Target: Side{Buffer: Remote, Type: filetype}})
		}
		makeConsistent := func() { // 14.6.1
			on("file_sync", noSide, noSide, Extra{})
			c.call(rank, Op{Name: "barrier", Comm: e.Comm, Send: noSide, Recv: noSide})
			on("file_sync", noSide, noSide, Extra{})
		}
		transfer := func(name string, send, recv Side, image []byte) {
			slot := on(name, send, recv, Extra{Disp: v.offset})
			if row.Class == mpi.SplitBegin {
				slot = on(strings.TrimSuffix(name, "begin")+"end", send, recv, Extra{})
			} else if row.Form == mpi.Nonblocking {
				c.onRequests(rank, "wait", slot)
			}
			c.expect(rank, slot, Side{Buffer: recv.Buffer, Type: v.memory.Type},
				[]Delivery{{Source: Unset, Count: v.memory.Count, Elements: Open, Image: image}}).What = "what was read back"
		}
		// Only one rank uses a shared pointer on its own, so that there is one order.
		takesPart, first := row.Pointer != mpi.Shared || row.IsCollective() || i == e.To%len(members), v.offset
		if row.Pointer == mpi.Shared && row.IsCollective() {
			first = int64(i) * v.elements
		}
		out, in := c.buffer(rank, v.memory.Type, v.memory.Count, true, false), c.buffer(rank, v.memory.Type, v.memory.Count, false, true)
		packed, image, disp := c.memory(rank, out).read(0, out.Count), c.memory(rank, in), fileHeader+int64(i)*v.apart
		image.write(0, in.Count, packed)
		for k := int64(0); takesPart && packed != nil && k < v.elements; k++ {
			copy(contents[disp+v.places[first+k]:], packed[k*item:][:item])
		}

		if on("file_open", noSide, noSide, Extra{Modes: traces.Create | traces.ReadWrite | traces.DeleteOnClose}); i == 0 {
			on("file_write_at", before, noSide, Extra{})
		}
		makeConsistent()
		if setView(disp, v.etype, v.filetype); takesPart {
			transfer(e.Call, out, noSide, nil)
		}
		makeConsistent()
		if setView(disp, v.etype, v.filetype); takesPart { // which also resets the pointers
			transfer(strings.Replace(e.Call, "write", "read", 1), noSide, in, image.bytes)
		}
		if setView(0, bytes, bytes); i == 0 {
			slot := on("file_read_at", noSide, after, Extra{})
			defer func() { // once every rank's writes are known
				whole := c.memory(rank, after)
				whole.write(0, size, contents)
				c.expectBytes(rank, slot, after, whole.bytes).What = "the file"
			}()
		}
		on("file_close", noSide, noSide, Extra{})
	}
}
