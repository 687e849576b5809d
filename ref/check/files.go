package check

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// file is what the handles of one collective open share.
type file struct {
	path   string
	space  traces.WorldRank
	atomic int32           // the family of its accesses in atomic mode
	shared map[int64]int32 // the family of those through the shared pointer, by how often that has been moved
}

// filePart is one rank's handle.
type filePart struct {
	opened assertion
	atomic bool

	// The view. Where the data representation is not the memory's, offsets in the file are not known.
	displacement int64
	etype        int64 // its size
	filetype     *datatype.Type
	isPlain      bool
	position     int64 // of the individual pointer, in bytes of the view; negative if not known
	seeks        int64

	underWay []fileRequest
}

type fileRequest struct {
	call
	*transfer
}

func (c *checker) enterFile(o *op, m *member, e *traces.Event) {
	f, row := m.file, mpi.Of(e.Call).As(e.Name)
	switch {
	case e.Call == traces.FileOpen:
		c.openFile(o, e)
	case row.Class == mpi.SplitEnd:
		c.endSplit(o, f, row)
	case !c.mayUse(o, f, row):
	case row.Takes(mpi.Buffer):
		c.accessFile(o, m, e, row)
	case e.Error != traces.Success:
	case e.Call == traces.FileSetView:
		c.setView(o, f, e)
	case e.Call == traces.FileSetAtomicity:
		f.atomic = e.Value != 0
	case e.Call == traces.FileSeekShared:
		f.seeks++
	case e.Call == traces.FileClose:
		m.file = nil
	}
}

func (c *checker) openFile(o *op, e *traces.Event) {
	modes := e.Extra.Modes
	if modes == 0 && c.trace.Library == "" {
		modes = traces.ReadWrite // a scenario need not say
	}
	switch k := []call{o.call}; {
	case bits.OnesCount32(uint32(modes&(traces.ReadOnly|traces.ReadWrite|traces.WriteOnly))) != 1:
		c.refuse(ruleAccessMode, k, "the mode must have exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY")
	case modes&traces.ReadOnly != 0 && modes&(traces.Create|traces.Excl) != 0:
		c.refuse(ruleAccessMode, k, "a file that is only read cannot be created")
	case modes&traces.ReadWrite != 0 && modes&traces.Sequential != 0:
		c.refuse(ruleAccessMode, k, "a sequential file cannot be both read and written")
	}
	m, all := c.member(o.owner, e.NewComm), c.objects
	if m == nil || e.NewComm <= traces.Self || e.Pending || e.Error != traces.Success {
		return
	}
	if m.comm.file == nil {
		// On another host the same path may be another file.
		path := cmp.Or(e.Extra.Path, c.names.Comm(e.NewComm))
		name := c.trace.Process(m.comm.Members[0]).Host + ":" + path
		if all.spaces[name] == 0 {
			all.spaces[name] = traces.WorldRank(-all.number())
		}
		m.comm.file = &file{path, all.spaces[name], all.number(), map[int64]int32{}}
	}
	m.file = &filePart{opened: assertion{o.call, modes}, etype: 1, filetype: c.types.At(traces.Byte).Type, isPlain: true}
	if modes&traces.Append != 0 {
		m.file.position = -1
	}
}

// mayUse judges a call against the file's access mode, and against the accesses under way.
func (c *checker) mayUse(o *op, f *filePart, row *mpi.Call) bool {
	k, modes := traces.Call(row.Code), f.opened.modes
	resizes := k == traces.FileSetSize || k == traces.FilePreallocate
	switch calls := []call{o.call, f.opened.call}; {
	case modes&traces.ReadOnly != 0 && (row.On(mpi.Send) != 0 || resizes):
		return c.refuse(ruleAccessMode, calls, "rank %d writes a file that it opened with MPI_MODE_RDONLY", o.rank)
	case modes&traces.WriteOnly != 0 && row.On(mpi.Recv) != 0:
		return c.refuse(ruleAccessMode, calls, "rank %d reads a file that it opened with MPI_MODE_WRONLY", o.rank)
	case modes&traces.Sequential != 0 && (row.Takes(mpi.Buffer) && row.Pointer != mpi.Shared || resizes || k == traces.FileSeekShared):
		return c.refuse(ruleAccessMode, calls, "a file opened with MPI_MODE_SEQUENTIAL is accessed only through its shared pointer")
	}
	needsRest := resizes || k == traces.FileClose || k == traces.FileSetView || k == traces.FileSync
	busy := slices.IndexFunc(f.underWay, func(u fileRequest) bool {
		return needsRest || row.IsCollective() && row.Takes(mpi.Buffer) && mpi.Of(u.name).Class == mpi.SplitBegin
	})
	if busy >= 0 {
		c.refuse(ruleFileBusy, []call{o.call, f.underWay[busy].call}, "rank %d calls %s while an access to the file is under way",
			o.rank, c.mpiName(o.call))
	}
	return busy < 0 || needsRest
}

func (c *checker) setView(o *op, f *filePart, e *traces.Event) {
	x := e.Extra
	f.seeks, f.position, f.isPlain = f.seeks+1, 0, false
	switch {
	case e.Type == traces.NullType || x.Type == traces.NullType:
		c.invalid(o.call, "a datatype of the view is MPI_DATATYPE_NULL, or has been freed")
	case x.Modes&traces.Uncommitted != 0:
		c.invalid(o.call, "a datatype of the view has not been committed")
	case c.types.At(e.Type).Size() > 0 && c.types.At(x.Type).Size()%c.types.At(e.Type).Size() != 0:
		c.invalid(o.call, "the file type is not made of whole elementary types")
	default:
		f.displacement, f.etype, f.filetype = x.Disp, c.types.At(e.Type).Size(), c.types.At(x.Type).Type
		f.isPlain = x.Disp >= 0 && slices.Contains([]string{"", "native", "internal"}, strings.ToLower(x.Path))
	}
}

func (c *checker) accessFile(o *op, m *member, e *traces.Event, row *mpi.Call) {
	f, b, x := m.file, &e.Send, touch{path: m.comm.file.path}
	x.Target, x.Kind = m.comm.file.space, race.Write
	if row.On(mpi.Recv) != 0 {
		b, x.Kind = &e.Recv, race.Read
	}
	offset := e.Extra.Disp
	switch {
	case !c.validBuffer(&o.call, b, b.Count, b.Type):
		return
	case offset < 0 && row.Pointer == mpi.ExplicitOffset:
		c.invalid(o.call, "the offset is negative: %d", offset)
		return
	case e.Error != traces.Success:
		return
	}
	size, from := c.size(b.Count, b.Type), f.position
	if offset >= 0 {
		from = min(offset, math.MaxInt64/2/max(f.etype, 1)) * f.etype
	}
	if row.Pointer == mpi.Individual && from >= 0 {
		f.position = from + size
	}
	// Its end is its next call's beginning, so that a collective access does not order itself.
	t := &transfer{origin: c.newWholeOp(o.owner), done: &race.Point{Rank: o.rank, Index: o.index + 1}}
	c.track(t.origin, 0, b, b.Count, x.Kind == race.Read)
	if e.Call.Nonblocking() || row.Class == mpi.SplitBegin {
		t.done.Index, t.file, f.underWay = race.Never, f, append(f.underWay, fileRequest{o.call, t})
	}
	if e.Call.Nonblocking() {
		o.detail = t
	} else if row.Class != mpi.SplitBegin {
		c.finishTransfer(t, o.index)
	}
	footprints := []datatype.Buffer{c.bytesAt(0, min(size, 1)<<62)}
	x.Vague = !f.isPlain || from < 0 || row.Pointer == mpi.Shared
	if !x.Vague {
		footprints = c.stretch(f.filetype, f.displacement, from, size)
	}
	x.Family = c.familyOf(m, row)
	for _, footprint := range footprints {
		c.addTouch(o, new(x), footprint, t.done)
	}
}

// familyOf says which accesses one cannot race with: those in atomic mode, or those that share its pointer.
func (c *checker) familyOf(m *member, row *mpi.Call) int32 {
	switch all, f := m.comm.file, m.file; {
	case f.atomic:
		return all.atomic
	case row.Pointer != mpi.Shared:
		return 0
	case all.shared[f.seeks] == 0:
		all.shared[f.seeks] = c.objects.number()
	}
	return m.comm.file.shared[m.file.seeks]
}

func (c *checker) endSplit(o *op, f *filePart, row *mpi.Call) {
	begun := slices.IndexFunc(f.underWay, func(u fileRequest) bool { return mpi.Of(u.name).Class == mpi.SplitBegin })
	if begun < 0 {
		c.refuse(ruleFileBusy, []call{o.call}, "rank %d ends a split collective access that it has not begun", o.rank)
		return
	}
	u := f.underWay[begun]
	if strings.TrimSuffix(c.mpiName(u.call), "begin") != strings.TrimSuffix(row.C, "end") {
		c.refuse(ruleFileBusy, []call{o.call, u.call}, "rank %d ends another split collective access than it has begun", o.rank)
	}
	c.finishTransfer(u.transfer, o.index)
}
