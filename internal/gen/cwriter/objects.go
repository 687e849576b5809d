package cwriter

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

var objectTypes = map[string]string{"win": "MPI_Win", "file": "MPI_File"}

const groupOf = `static MPI_Group group_of(MPI_Win win, int size, const int *ranks) {
  MPI_Group all, some;
  MPI_Win_get_group(win, &all);
  MPI_Group_incl(all, size, ranks, &some);
  MPI_Group_free(&all);
  return some;
}

`

func (w *scenarioWriter) refuse(e *traces.Event) string {
	w.setup.err = fmt.Errorf("a finding with this use of %s cannot be written as a C program; write a .jsonl file", e.MPIName())
	return ""
}

// onObject writes a call on a window or a file. Every window is made of the program's own memory.
func (w *scenarioWriter) onObject(e *traces.Event) string {
	row := mpi.Of(e.Call).As(e.Name)
	switch {
	case e.Call == traces.WinCreateDynamic || e.Extra.Modes&traces.OtherMode != 0 || e.Comm < 0 ||
		e.Call == traces.FileOpen && e.Extra.Modes&traces.ReadOnly != 0:
		return w.refuse(e)
	case e.Call == traces.WinAllocate || e.Call == traces.WinAllocateShared:
		row = mpi.Of(traces.WinCreate)
	}
	call := Call(row, func(a mpi.Arg) string { return w.objectArgument(e, a) }) + ";"
	if e.Call.Polls() {
		return "for (int flag = 0; !flag;) " + call
	}
	return call
}

func (w *scenarioWriter) objectArgument(e *traces.Event, a mpi.Arg) string {
	switch x := e.Extra; a.Role {
	case mpi.Comm:
		if e.Call == traces.WinFree || e.Call == traces.FileClose {
			return "&" + w.comm(e.Comm)
		}
	case mpi.NewComm:
		return "&" + w.comm(e.NewComm)
	case mpi.Info:
		return "MPI_INFO_NULL"
	case mpi.Value:
		return fmt.Sprint(e.Value)
	case mpi.Target:
		return cRank(x.Target)
	case mpi.Disp:
		if e.Call.MakesComm() && x.Disp != 0 {
			return w.buffer(&traces.Buffer{Place: traces.At, Addr: traces.Addr(x.Disp), Count: x.Count}, 1)
		} else if e.Call.MakesComm() {
			return w.buffer(&traces.Buffer{Count: x.Count}, 1)
		}
		return fmt.Sprint(x.Disp)
	case mpi.TargetCount:
		return fmt.Sprint(x.Count)
	case mpi.TargetType:
		return w.datatype(x.Type)
	case mpi.Datatype:
		return w.datatype(e.Type)
	case mpi.Assert:
		return Modes(x.Modes &^ traces.Exclusive)
	case mpi.Amode:
		return Modes(cmp.Or(x.Modes&^traces.Excl, traces.ReadWrite) | traces.Create | traces.DeleteOnClose)
	case mpi.LockType:
		if x.Modes&traces.Exclusive != 0 {
			return "MPI_LOCK_EXCLUSIVE"
		}
		return "MPI_LOCK_SHARED"
	case mpi.Path:
		if e.Call == traces.FileOpen {
			return fmt.Sprintf(`"rndv-%08x.dat"`, traces.Digest([]byte(x.Path))) // never the program's own file
		}
		return `"native"`
	case mpi.Group:
		w.helpers = groupOf
		return fmt.Sprintf("group_of(%s, %d, %s)", w.comm(e.Comm), len(x.List), List("int", x.List))
	case mpi.Other:
		if e.Call == traces.FileSeekShared {
			return "MPI_SEEK_SET"
		}
		return "calloc(16, 1)"
	}
	return w.argument(e, a)
}

// Modes writes assertions, or the access modes of a file.
func Modes(set traces.Modes) string {
	var names []string
	for _, name := range set.Names() {
		names = append(names, Constant("mode_"+name))
	}
	return cmp.Or(strings.Join(names, " | "), "0")
}
