package traces

import (
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
)

// Extra holds the arguments that only windows, files, grids and partitions have. Event.Comm is the window or the file.
type Extra struct {
	// Target, Disp, Count and Type are the target of a one-sided call. A window or an attachment has
	// its address in Disp, 0 if not known, and its size in Count. A file access has its offset in Disp,
	// or -1 where that is the file pointer's; a view has its displacement and file type.
	Target CommRank
	Type   TypeID
	Disp   int64
	Count  int64
	Modes  Modes
	Path   string // of a file, or a view's data representation
	// List is a group as ranks of the window, a grid's sides, or partitions. For a call that completes
	// one-sided calls it has those whose origin buffers had changed, numbered from 0 for each rank and window.
	List []int64
}

// Modes is a set of assertions, access modes, and whether a lock is exclusive.
type Modes uint32

// The modes. Their values are part of the binary format.
const (
	NoCheck Modes = 1 << iota
	NoStore
	NoPut
	NoPrecede
	NoSucceed
	Exclusive
	ReadOnly
	ReadWrite
	WriteOnly
	Create
	Excl
	DeleteOnClose
	UniqueOpen
	Sequential
	Append
	Uncommitted // the target's or the view's type had not been committed
	OtherMode   // a bit, or a type of lock, that the standard does not define
)

var modeNames = strings.Fields(`nocheck nostore noput noprecede nosucceed exclusive
	rdonly rdwr wronly create excl delete_on_close unique_open sequential append uncommitted other`)

// Names lists the modes as text traces have them.
func (m Modes) Names() (names []string) {
	for i, name := range modeNames {
		if m&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (x *Extra) clone() *Extra {
	if x == nil {
		return nil
	}
	c := *x
	c.List = slices.Clone(x.List)
	return &c
}

func (c Call) hasExtra() bool { return c.has(extra) }

// needsExtra leaves out the calls that version 1 had without one, or that have one in only some of their forms.
func (c Call) needsExtra() bool { return c.hasExtra() && c != CartCreate && c != GroupCreate }

func (c *encoder) extra(x *Extra) {
	s := appendInt(appendInt(appendInt(appendInt(c.shape, x.Target), x.Type), x.Count), int64(x.Modes))
	c.shape = appendInts(append(appendInt(s, len(x.Path)), x.Path...), x.List)
	c.tail = appendInt(c.tail, x.Disp)
}

func (d *decoder) readExtra(e *Event) {
	if d.extra == nil {
		d.extra = new(Extra)
	}
	s, x := &d.shape, d.extra
	x.Target = CommRank(s.int())
	x.Type = d.checkType(TypeID(s.int()))
	x.Count = s.int()
	x.Modes = Modes(s.int())
	x.Path = string(s.bytes(s.length()))
	x.List = scanInts(s, &d.numbers)
	x.Disp, e.Extra = d.tail.int(), x
	d.require(e.Call.hasExtra() && x.Modes < OtherMode<<1)
}

func readModes(f field) (modes Modes) {
	for _, item := range f.list() {
		switch word := strings.TrimPrefix(strings.TrimPrefix(item.word(), "mode_"), "lock_"); {
		case slices.Contains(modeNames, word):
			modes |= 1 << slices.Index(modeNames, word)
		case word != "shared" && word != "0":
			item.fail(`a mode such as "nocheck", "exclusive" or "rdonly"`)
		}
	}
	return modes
}

// readExtra takes a target's count and type to be the origin's, unless they are given.
func (r *textReader) readExtra(o *object, e *Event) {
	row, x, origin := mpi.Of(e.Call), new(Extra), &e.Send
	if row.On(mpi.Recv) != 0 {
		origin = &e.Recv
	}
	if row.Class == mpi.RMA {
		x.Count, x.Type = origin.Count, origin.Type
	}
	number := func(f field) int64 { return f.int64(0) }
	if row.Takes(mpi.TargetType) && o.get("target_uncommitted").bool(false) {
		x.Modes = Uncommitted
	}
	if completesAccesses(row) {
		x.List = each(o.get("modified"), number)
	}
	for _, a := range row.Args {
		switch name := a.String(); a.Role {
		case mpi.Target:
			x.Target = readRank(o.need(name, "peer"))
		case mpi.Disp:
			x.Disp = readDisp(o.get(name), row.As(e.Name))
		case mpi.TargetCount:
			if f := o.get(name); f.present() && strings.HasPrefix(f.text(), "-") {
				x.Count = f.int64(0)
			} else if f.present() {
				x.Count = f.size()
			}
		case mpi.TargetType:
			if f := o.get(name); f.present() {
				x.Type = r.names.datatype(f, r.line)
			}
		case mpi.Assert, mpi.LockType, mpi.Amode:
			x.Modes |= readModes(o.get(name))
		case mpi.Path:
			x.Path = o.get(name).text()
		case mpi.Group, mpi.Dims, mpi.Partitions:
			x.List = each(o.get(name), number)
		}
	}
	e.Extra = x
}

func readDisp(f field, row *mpi.Call) int64 {
	switch {
	case !f.present() && row.Pointer != mpi.ExplicitOffset:
		return -1
	case strings.HasPrefix(f.word(), "0x"):
		return int64(readAddr(f))
	}
	return f.int64(0)
}

func completesAccesses(row *mpi.Call) bool {
	return row.Class == mpi.WindowSync && !row.Takes(mpi.Group) || Call(row.Code) == WinFence
}

func (w *textWriter) extra(l *line, e *Event) {
	row, x := mpi.Of(e.Call), e.Extra
	modes := func(name string, m Modes) {
		l.unless(name, listOf(m.Names(), func(s string) string { return `"` + s + `"` }), "[]")
	}
	for _, a := range row.Args {
		switch name := a.String(); a.Role {
		case mpi.Target:
			l.raw(name, rankJSON(x.Target))
		case mpi.Disp:
			l.raw(name, itoa(x.Disp))
		case mpi.TargetCount:
			l.raw(name, itoa(x.Count))
		case mpi.TargetType:
			l.raw(name, w.datatype(x.Type))
			l.flag("target_uncommitted", x.Modes&Uncommitted != 0)
		case mpi.LockType:
			modes(name, x.Modes&Exclusive)
		case mpi.Assert:
			modes(name, x.Modes&^Exclusive)
		case mpi.Amode:
			modes(name, x.Modes)
		case mpi.Path:
			l.raw(name, toJSON(x.Path))
		case mpi.Group, mpi.Dims, mpi.Partitions:
			l.unless(name, listOf(x.List, itoa), "[]")
		}
	}
	if completesAccesses(row) {
		l.unless("modified", listOf(x.List, itoa), "[]")
	}
}
