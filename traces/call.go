package traces

import (
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
)

// Call is an MPI or ARMCI function, or Compute, or Unmodelled for a function known only by name.
type Call uint8

// SendMode is one of MPI's four send modes.
type SendMode uint8

// The send modes.
const (
	Standard SendMode = iota
	Buffered
	Synchronous
	Ready
)

// trait is an answer of the table that consumers ask for at every event.
type trait uint16

const (
	sends trait = 1 << iota
	receives
	probes
	polls
	nonblocking
	persistent
	takesRequests
	completes
	collective
	makesComm
	oneSided
	extra
	windowOrFile
)

var traitsOf = func() (all [1 << 8]trait) {
	for row := range mpi.Calls {
		for t, has := range map[trait]bool{
			sends:         row.Class == mpi.Transfer && row.On(mpi.Send) != 0,
			receives:      row.Class == mpi.Transfer && row.On(mpi.Recv) != 0,
			probes:        row.Class == mpi.Probe,
			polls:         row.Takes(mpi.Flag),
			nonblocking:   row.Takes(mpi.NewRequest) && row.Form == mpi.Nonblocking,
			persistent:    row.Form == mpi.Persistent || row.Class == mpi.Partitioned,
			takesRequests: row.Takes(mpi.Request | mpi.Requests),
			completes:     row.Class == mpi.Completion,
			collective:    row.Class == mpi.Collective || row.Class == mpi.ArmciCollective,
			makesComm:     row.MakesComm(),
			extra:         row.Object != "" || row.Takes(mpi.Partitions|mpi.Dims|mpi.Group),
			windowOrFile:  row.Object != "",
			oneSided:      row.OneSided(),
		} {
			if has {
				all[row.Code] |= t
			}
		}
	}
	return all
}()

func (c Call) has(t trait) bool          { return traitsOf[c]&t != 0 }
func (c Call) takes(roles mpi.Role) bool { return mpi.Of(c).Takes(roles) }

// String returns the call's name in text traces, such as "isend".
func (c Call) String() string { return mpi.Of(c).Text }

// MPIName returns the name as C spells it, such as "MPI_Isend".
func (c Call) MPIName() string { return mpi.Of(c).C }

// MPIName is [Call.MPIName], with the procedure's own name and an ARMCI transfer's suffix.
func (e *Event) MPIName() string {
	call, named := e.Call, mpi.Named(e.Name)
	if named != nil {
		call = Call(named.Code)
	}
	switch {
	case e.Name != "" && (named == nil || named.Alias):
		return mpiName(e.Name)
	case call == GroupCreate:
		return "a group constructor"
	case call == Unmodelled:
		return "an unnamed MPI call"
	case call == TypeCreate:
		return "a datatype constructor"
	}
	name := call.MPIName()
	if a := e.Access; a != nil && e.Call.Transfers() {
		if a.Vector {
			name += "V"
		} else if len(a.Counts) > 1 {
			name += "S"
		}
		if a.Notifies {
			name += "_flag"
		}
	}
	return name
}

func mpiName(name string) string { return "MPI_" + strings.ToUpper(name[:1]) + name[1:] }

// Sends reports whether the call has a point-to-point send side.
func (c Call) Sends() bool { return c.has(sends) }

// Receives reports whether the call has a point-to-point receive side.
func (c Call) Receives() bool { return c.has(receives) }

// Probes reports whether the call is one of the four probes.
func (c Call) Probes() bool { return c.has(probes) }

// Polls reports whether the call may return without success.
func (c Call) Polls() bool { return c.has(polls) }

// Nonblocking reports whether the call starts an operation and returns a request for it.
func (c Call) Nonblocking() bool { return c.has(nonblocking) }

// Persistent reports whether the call makes a request that a later start activates.
func (c Call) Persistent() bool { return c.has(persistent) }

// Completes reports whether the call is of the wait or test family, or RequestGetStatus.
func (c Call) Completes() bool { return c.has(completes) }

// Chooses reports whether the call may return with only some of its requests complete.
func (c Call) Chooses() bool { return c.takes(mpi.Index) }

// Collective reports whether the call is a barrier, or a collective that moves data.
func (c Call) Collective() bool { return c.has(collective) }

// Rooted reports whether the collective has a root.
func (c Call) Rooted() bool { return c.takes(mpi.Root) }

// Reduces reports whether the collective has an operator.
func (c Call) Reduces() bool { return c.takes(mpi.Op) }

// MakesComm reports whether the call is a communicator constructor.
func (c Call) MakesComm() bool { return c.has(makesComm) }

// OverNewComm reports whether the constructor is collective over the members
// of the communicator that it makes, rather than over Comm.
func (c Call) OverNewComm() bool { return mpi.Of(c).Class == mpi.GroupConstructor }

// OneSided reports whether the call is ARMCI's, or a load or store. Its event has an Access.
func (c Call) OneSided() bool { return c.has(oneSided) }

// Transfers reports whether the call is one of ARMCI's puts, gets and accumulates.
func (c Call) Transfers() bool { return mpi.Of(c).Class == mpi.ArmciTransfer }

// TakesHandle reports whether the call starts, or asks for the end of, a nonblocking ARMCI transfer.
func (c Call) TakesHandle() bool { return c.takes(mpi.Handle) }

// Mode returns a send's mode.
func (c Call) Mode() SendMode { return SendMode(mpi.Of(c).Mode) }

// Blocking returns the blocking twin of a nonblocking collective or ARMCI
// transfer, Barrier for ARMCI's collective calls, and any other call as it is.
func (c Call) Blocking() Call {
	switch mpi.Of(c).Class {
	case mpi.ArmciCollective:
		return Barrier
	case mpi.Collective, mpi.ArmciTransfer:
		return mpi.In(mpi.Blocking, c)
	}
	return c
}

// CallNamed finds a call by its name, in any letter case, with or without "MPI_".
func CallNamed(name string) (Call, bool) {
	row := mpi.Named(name)
	if row == nil {
		row = mpi.Named(plainName(name))
	}
	if row == nil {
		return Unmodelled, false
	}
	return Call(row.Code), true
}

func plainName(name string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "mpi_")
}
