package traces

import "strings"

// SendMode is one of MPI's four send modes.
type SendMode uint8

// The send modes.
const (
	Standard SendMode = iota
	Buffered
	Synchronous
	Ready
)

type callInfo struct {
	name   string
	traits trait
	mode   SendMode
}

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
	rooted
	reduces
	makesComm
)

// traitsOf has a place for any Call, so that the question that every consumer asks most needs no test.
var traitsOf = func() (all [1 << 8]trait) {
	for c := range calls {
		all[c] = calls[c].traits
	}
	return all
}()

func (c Call) has(t trait) bool { return traitsOf[c]&t != 0 }

// String returns the call's name in text traces, such as "isend".
func (c Call) String() string {
	if c >= callCount {
		return "unknown"
	}
	return calls[c].name
}

// MPIName returns the name as C spells it, such as "MPI_Isend".
func (c Call) MPIName() string {
	if c == Compute || c >= ArmciWaitFlag {
		return c.String()
	}
	if c.OneSided() {
		return "ARMCI_" + armciNames[c-ArmciInit]
	}
	return mpiName(c.String())
}

// MPIName is [Call.MPIName], with the procedure's own name and an ARMCI transfer's suffix.
func (e *Event) MPIName() string {
	call, known := e.Call, e.Name == ""
	if !known {
		call, known = callsByName[e.Name]
	}
	switch {
	case !known:
		return mpiName(e.Name)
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

var armciNames = [...]string{
	"Init", "Finalize", "Malloc", "Free", "Create_mutexes", "Destroy_mutexes", "Barrier", "Put", "Get", "Acc", "NbPut", "NbGet", "NbAcc",
	"Wait", "Test", "WaitProc", "Fence", "Rmw", "Rmw", "Lock", "Unlock", "WaitAll", "AllFence",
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
func (c Call) Chooses() bool { return c == Waitany || c == Waitsome || c == Testany || c == Testsome }

// Collective reports whether the call is a barrier, or a collective that moves data.
func (c Call) Collective() bool { return c.has(collective) }

// Rooted reports whether the collective has a root.
func (c Call) Rooted() bool { return c.has(rooted) }

// Reduces reports whether the collective has an operator.
func (c Call) Reduces() bool { return c.has(reduces) }

// MakesComm reports whether the call is a communicator constructor.
func (c Call) MakesComm() bool { return c.has(makesComm) }

// OverNewComm reports whether the constructor is collective over the members
// of the communicator that it makes, rather than over Comm.
func (c Call) OverNewComm() bool {
	return c == CommCreateGroup || c == CommCreateFromGroup || c == IntercommCreate || c == IntercommCreateFromGroups
}

// Mode returns a send's mode.
func (c Call) Mode() SendMode {
	if c >= callCount {
		return Standard
	}
	return calls[c].mode
}

// Blocking returns the blocking twin of a nonblocking collective or ARMCI
// transfer, Barrier for ARMCI's collective calls, and any other call as it is.
func (c Call) Blocking() Call {
	if c >= ArmciInit && c <= ArmciBarrier {
		return Barrier
	}
	if c >= ArmciNbPut && c <= ArmciNbAcc {
		return c - (ArmciNbPut - ArmciPut)
	}
	if c >= Ibarrier && c <= Iexscan {
		return c - (Ibarrier - Barrier)
	}
	return c
}

// CallNamed finds a call by its name, in any letter case, with or without "MPI_".
func CallNamed(name string) (Call, bool) {
	c, known := callsByName[name]
	if !known {
		c, known = callsByName[plainName(name)]
	}
	return c, known
}

var callsByName = func() map[string]Call {
	all := map[string]Call{}
	for c := range calls {
		all[calls[c].name] = Call(c)
	}
	return all
}()

func plainName(name string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "mpi_")
}
