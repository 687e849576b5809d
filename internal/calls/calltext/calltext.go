// Package calltext words calls for people, alike in every report:
// "MPI_Send(4096 × double → rank 1, tag 7)".
package calltext

import (
	"fmt"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// Side says which of a call's arguments are meant.
type Side uint8

// The sides.
const (
	None Side = iota
	Send
	Recv
	Probe
	Collective
	Remote // an ARMCI call that is not collective, a load or a store
	Object // a call on a window or a file that is not collective
)

// Call is a call, or one side of it.
type Call struct {
	Count int64
	Rank  traces.WorldRank
	Comm  traces.CommID
	Peer  traces.CommRank // or the root
	Tag   int32
	Type  traces.TypeID
	Name  traces.Call
	Side  Side
	// omitted are the arguments in which the calls that this one stands for differ.
	omitted argument
}

type argument uint8

const (
	count argument = 1 << iota
	dataType
	peer
	tag
	comm
)

func (k Call) shows(a argument) bool { return k.omitted&a == 0 }

// Of returns an event with the arguments that say most about it.
func Of(rank traces.WorldRank, e *traces.Event) Call {
	side, b := None, &e.Recv
	switch {
	case e.Access != nil && !e.Call.Collective():
		return ofOneSided(rank, e)
	case e.Extra != nil && mpi.Of(e.Call).Object != "":
		return ofObject(rank, e)
	case e.Call.Sends() || e.Call == traces.PsendInit:
		side, b = Send, &e.Send
	case e.Call.Probes():
		side = Probe
	case e.Call.Receives() && !mpi.Of(e.Call).Takes(mpi.Message) || e.Call == traces.PrecvInit:
		side = Recv
	case e.Call.Collective() || e.Call.MakesComm():
		if e.Send.Count != 0 {
			b = &e.Send
		}
		return Call{Count: b.Count, Rank: rank, Comm: e.Comm, Peer: e.Root, Type: b.Type, Name: e.Call, Side: Collective}
	}
	return Call{Count: b.Count, Rank: rank, Comm: e.Comm, Peer: b.Peer, Tag: b.Tag, Type: b.Type, Name: e.Call, Side: side}
}

// Namer knows a trace's communicators and types.
type Namer struct {
	Tables *traces.Tables
	Types  []*datatype.Type
	TypeAt func(traces.TypeID) *datatype.Type // to be set by a user who has no list of them all
	Comms  *comms.Directory

	procedures *procedures
}

// NewNamer returns the Namer of a trace, given its types.
func NewNamer(tables *traces.Tables, types []*datatype.Type) Namer {
	typeAt := func(id traces.TypeID) *datatype.Type { return types[id] }
	return Namer{tables, types, typeAt, comms.New(tables), &procedures{numbers: map[string]Procedure{}}}
}

// Shared returns a call that stands for two, and shows only the arguments that they share.
func (n Namer) Shared(k, other Call) Call {
	omit := func(a argument, differs bool) {
		if differs {
			k.omitted |= a
		}
	}
	omit(count, k.Count != other.Count)
	omit(dataType, k.Type != other.Type)
	omit(peer, k.shows(peer) && n.Peer(k) != n.Peer(other))
	omit(tag, k.Tag != other.Tag)
	omit(comm, k.Comm != other.Comm)
	return k
}

// TextAs is Text for a call that may be of another procedure than its name says.
func (n Namer) TextAs(k Call, p Procedure) string {
	switch {
	case p == 0:
		return n.Text(k)
	case mpi.Of(k.Name).Object != "":
		return n.Name(k.Name, p) + n.objectArguments(k)
	}
	return n.Name(k.Name, p)
}

// Text words a call.
func (n Namer) Text(k Call) string {
	switch {
	case mpi.Of(k.Name).Object != "":
		return k.Name.MPIName() + n.objectArguments(k)
	case k.Side == None || (k.Side == Remote && k.omitted != 0):
		return n.Name(k.Name, 0)
	case k.Side == Remote:
		return oneSidedText(k)
	}
	var args []string
	add := func(shown bool, text string) {
		if shown && text != "" {
			args = append(args, text)
		}
	}
	if k.Side == Collective {
		add(k.Count != 0, n.amount(k))
		add(k.Name.Rooted() && k.shows(peer), "root: "+n.Peer(k))
	} else {
		add(true, n.transfer(k))
		add(k.shows(tag), Tag(k.Tag))
	}
	add(k.Comm != traces.World && k.shows(comm), n.Comm(k.Comm))
	if len(args) == 0 {
		return k.Name.MPIName()
	}
	return k.Name.MPIName() + "(" + strings.Join(args, ", ") + ")"
}

// transfer words what a send, a receive or a probe moves, and with whom.
func (n Namer) transfer(k Call) string {
	switch {
	case k.Side == Probe && k.shows(peer):
		return n.Peer(k)
	case k.Side == Probe:
		return ""
	case !k.shows(peer):
		return n.amount(k)
	case k.Side == Send:
		return strings.TrimSpace(n.amount(k) + " → " + n.Peer(k))
	}
	return strings.TrimSpace(n.amount(k) + " ← " + n.Peer(k))
}

func (n Namer) amount(k Call) string {
	switch {
	case !k.shows(dataType):
		return ""
	case !k.shows(count):
		return n.Type(k.Type)
	}
	return fmt.Sprintf("%d × %s", k.Count, n.Type(k.Type))
}

// Type names a datatype, cut short if it is long.
func (n Namer) Type(id traces.TypeID) string {
	if id == traces.NullType {
		return "MPI_DATATYPE_NULL"
	}
	const room = 48
	text := n.TypeAt(id).String()
	if len(text) <= room {
		return text
	}
	if name := n.Tables.Types[id].Name; name != "" {
		return name + " = " + text[:room] + "…"
	}
	return text[:room] + "…"
}

// Comm names a communicator.
func (n Namer) Comm(id traces.CommID) string {
	switch id {
	case traces.World:
		return "MPI_COMM_WORLD"
	case traces.Self:
		return "MPI_COMM_SELF"
	case traces.NullComm:
		return "MPI_COMM_NULL"
	case traces.UnknownComm:
		return "an unknown communicator"
	}
	switch c := &n.Tables.Comms[id]; c.Object {
	case "win":
		return "window " + c.Name
	case "file":
		return "file " + c.Name
	default:
		return "communicator " + c.Name
	}
}

// Peer names a call's peer by its world rank, as the rest of a report does.
func (n Namer) Peer(k Call) string {
	switch k.Peer {
	case traces.AnySource:
		return "any source"
	case traces.ProcNull:
		return "MPI_PROC_NULL"
	case traces.RootHere:
		return "MPI_ROOT"
	}
	if peers := n.Comms.Peers(k.Rank, k.Comm); uint(k.Peer) < uint(len(peers)) {
		return fmt.Sprintf("rank %d", peers[k.Peer])
	}
	return fmt.Sprintf("rank %d", k.Peer)
}

// Tag words a tag.
func Tag(tag int32) string {
	if tag == traces.AnyTag {
		return "any tag"
	}
	return fmt.Sprintf("tag %d", tag)
}
