package convert

import (
	"errors"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// otf2Reader gathers the MPI calls of an OTF2 trace. A call is a region, and the records inside it give its arguments.
type otf2Reader struct {
	ticksPerSecond, firstTick uint64
	processOf                 map[uint64]uint64           // by location
	rankOf                    map[uint64]traces.WorldRank // by process
	groups                    map[uint64][]uint64
	selfGroups                map[uint64]bool
	commIDs                   map[uint64]traces.CommID
	comms                     []traces.Comm

	ranks   []otf2Rank
	threads map[uint64]*otf2Thread
	holes   bool
}

type otf2Rank struct {
	calls    []*otf2Call
	requests map[uint64]*otf2Call
	threads  int32
	next     traces.RequestID
}

type otf2Thread struct {
	rank   *otf2Rank
	number int32
	call   *otf2Call // the one that it is in
	depth  int
}

type otf2Call struct {
	traces.Event
	described bool // its records have given its arguments
	completed bool
	// A collective's bytes, which tools count in different ways.
	sent, received int64
}

func importOTF2(anchor string, limits traces.Limits) ([]byte, error) {
	return readOTF2(func(definitions bool, visit func(otf2Record)) error { return otf2Print(anchor, definitions, visit) }, limits)
}

// readOTF2 takes a function that visits either the definitions or the events.
func readOTF2(list func(definitions bool, visit func(otf2Record)) error, limits traces.Limits) ([]byte, error) {
	r := &otf2Reader{
		processOf: map[uint64]uint64{}, rankOf: map[uint64]traces.WorldRank{}, groups: map[uint64][]uint64{}, selfGroups: map[uint64]bool{},
		commIDs: map[uint64]traces.CommID{}, threads: map[uint64]*otf2Thread{},
	}
	var comms []otf2Record
	err := list(true, func(d otf2Record) {
		r.define(d)
		if d.name == "COMM" {
			comms = append(comms, d)
		}
	})
	if err == nil && (len(r.rankOf) == 0 || r.ticksPerSecond == 0) {
		err = errors.New("this OTF2 trace has no MPI ranks")
	}
	if err == nil {
		err = limits.CheckRanks(len(r.rankOf))
	}
	if err != nil {
		return nil, err
	}
	for _, d := range comms {
		r.defineComm(d)
	}
	r.ranks = make([]otf2Rank, len(r.rankOf))
	if err := list(false, r.event); err != nil {
		return nil, err
	}
	return r.write()
}

func (r *otf2Reader) define(d otf2Record) {
	isMPI := strings.HasPrefix(strings.TrimPrefix(d.value("Paradigm"), `"`), "MPI")
	switch kind := d.value("Type"); {
	case d.name == "CLOCK_PROPERTIES":
		r.ticksPerSecond, _ = d.number("Ticks per Seconds")
		r.firstTick, _ = d.number("Global Offset")
	case d.name == "LOCATION":
		_, r.processOf[d.id] = d.reference("Group")
	case d.name != "GROUP" || !isMPI:
	case strings.HasPrefix(kind, "COMM_LOCATIONS"):
		for _, location := range d.members() {
			if _, seen := r.rankOf[r.processOf[location]]; !seen {
				r.rankOf[r.processOf[location]] = traces.WorldRank(len(r.rankOf))
			}
		}
	case strings.HasPrefix(kind, "COMM_SELF"):
		r.selfGroups[d.id] = true
	default:
		r.groups[d.id] = d.members()
	}
}

func (r *otf2Reader) defineComm(d otf2Record) {
	name, _ := d.reference("Name")
	_, group := d.reference("Group")
	var comm traces.Comm
	for _, location := range r.groups[group] {
		comm.Group = append(comm.Group, r.rankOf[r.processOf[location]])
	}
	switch {
	case r.selfGroups[group]:
		r.commIDs[d.id] = traces.Self
	case name == "MPI_COMM_WORLD" && len(comm.Group) == len(r.rankOf) && slices.IsSorted(comm.Group):
		r.commIDs[d.id] = traces.World
	case len(comm.Group) > 0:
		r.commIDs[d.id], r.comms = traces.Self+1+traces.CommID(len(r.comms)), append(r.comms, comm)
	}
}

func (r *otf2Reader) thread(location uint64) *otf2Thread {
	t := r.threads[location]
	if rank, isRank := r.rankOf[r.processOf[location]]; t == nil && isRank {
		t = &otf2Thread{rank: &r.ranks[rank], number: -1}
		r.threads[location] = t
	}
	return t
}

func (r *otf2Reader) event(e otf2Record) {
	t := r.thread(e.id)
	if t == nil || (e.name != "ENTER" && t.call == nil) {
		return
	}
	now := traces.Time(float64(e.ticks-r.firstTick)/float64(r.ticksPerSecond)*1e9) + 1
	switch e.name {
	case "ENTER":
		if region, _ := e.reference("Region"); t.call != nil {
			t.depth++
		} else if strings.HasPrefix(strings.ToLower(region), "mpi_") {
			t.enter(strings.TrimSuffix(strings.ToLower(region[4:]), "_"), now)
		}
	case "LEAVE":
		t.depth--
		if t.depth == 0 {
			t.call.Duration, t.call.Pending, t.call = now-t.call.Start, false, nil
		}
	default:
		r.record(t.rank, t.call, e)
	}
}

func (t *otf2Thread) enter(name string, now traces.Time) {
	call, known := traces.CallNamed(strings.TrimSuffix(name, "_thread"))
	if known && (mpi.Of(call).Object != "" || mpi.Of(call).Class == mpi.OnPartitions) {
		call, known = traces.Unmodelled, false
	}
	t.call, t.depth = &otf2Call{Event: traces.Event{Call: call, Start: now, Pending: true}}, 1
	if !known {
		t.call.Name = name
	}
	local := mpi.Of(call).Class == mpi.Local || call.OneSided() || call.Persistent() || call == traces.Cancel
	if communicates := strings.HasPrefix(name, "win_") || strings.HasPrefix(name, "file_") || strings.Contains(name, "neighbor_all"); local || (!known && !communicates) {
		return
	}
	if t.number < 0 {
		t.number, t.rank.threads = t.rank.threads, t.rank.threads+1
	}
	t.call.Thread, t.rank.calls = t.number, append(t.rank.calls, t.call)
}

func (r *otf2Reader) comm(e otf2Record) traces.CommID {
	_, id := e.reference("Communicator")
	if comm, known := r.commIDs[id]; known {
		return comm
	}
	return traces.UnknownComm
}

// otf2Packed is the one datatype of an imported trace.
const otf2Packed traces.TypeID = 1

func otf2Side(e otf2Record, peer string) traces.Buffer {
	return traces.Buffer{Peer: traces.CommRank(e.int(peer)), Tag: int32(e.int("Tag")), Count: e.int("Length"), Type: otf2Packed}
}

func (r *otf2Reader) record(rank *otf2Rank, c *otf2Call, e otf2Record) {
	id, _ := e.number("Request")
	switch posted := rank.requests[id]; e.name {
	case "MPI_SEND":
		c.Comm, c.Send, c.described = r.comm(e), otf2Side(e, "Receiver"), true
	case "MPI_RECV":
		c.Comm, c.Recv, c.described = r.comm(e), otf2Side(e, "Sender"), true
		if c.Call == traces.Mrecv {
			c.Call = traces.Recv
		}
	case "MPI_ISEND":
		c = rank.post(c, id, traces.Isend)
		c.Comm, c.Send, c.described = r.comm(e), otf2Side(e, "Receiver"), true
	case "MPI_IRECV_REQUEST":
		rank.post(c, id, traces.Irecv)
	case "MPI_IRECV", "MPI_ISEND_COMPLETE", "MPI_REQUEST_CANCELLED":
		if posted == nil || !c.Call.Completes() {
			return
		}
		result := traces.Result{Index: int32(len(c.Requests)), Cancelled: e.name == "MPI_REQUEST_CANCELLED"}
		if e.name == "MPI_IRECV" {
			posted.Comm, posted.Recv = r.comm(e), otf2Side(e, "Sender")
		}
		posted.described, posted.completed, c.described = true, true, true
		c.Requests, c.Results = append(c.Requests, posted.Request), append(c.Results, result)
		delete(rank.requests, id)
	case "MPI_COLLECTIVE_END":
		c.Comm, c.Root, c.sent, c.received = r.comm(e), traces.CommRank(e.int("Root")), e.int("Sent"), e.int("Received")
		c.described = c.Call.Collective() && !c.Call.Nonblocking() && mpi.Of(c.Call).Flow != mpi.Neighbors
	}
}

// post gives a request to a call. A start may post several, each of which becomes a call of its own.
func (rank *otf2Rank) post(c *otf2Call, id uint64, kind traces.Call) *otf2Call {
	if !c.Call.Nonblocking() || c.Call == traces.Imrecv {
		c = &otf2Call{Event: traces.Event{Call: kind, Start: c.Start, Thread: c.Thread}}
		rank.calls = append(rank.calls, c)
	}
	if rank.requests == nil {
		rank.requests = map[uint64]*otf2Call{}
	}
	c.Request, rank.requests[id] = rank.next, c
	rank.next++
	return c
}
