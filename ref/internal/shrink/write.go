package shrink

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// draft is one attempt's trace. It has its own numbers for ranks, requests and the tables' entries.
type draft struct {
	*shrinker
	out      *traces.Writer
	ranks    map[traces.WorldRank]traces.WorldRank
	kept     map[program.OpID]bool
	requests map[program.OpID]traces.RequestID
	freed    map[program.Point]traces.RequestID // by the call that frees it
	comms    map[traces.CommID]traces.CommID
	types    map[traces.TypeID]traces.TypeID
	sites    map[traces.SiteID]traces.SiteID
	frames   map[traces.FrameID]traces.FrameID
	objects  map[traces.ObjectID]traces.ObjectID
	rank     traces.WorldRank // being written, as the original has it
	next     traces.RequestID
}

func (s *shrinker) write(units []unit, ranks []traces.WorldRank) (*traces.Trace, error) {
	d := &draft{
		shrinker: s, ranks: map[traces.WorldRank]traces.WorldRank{}, kept: map[program.OpID]bool{},
		requests: map[program.OpID]traces.RequestID{},
		freed:    map[program.Point]traces.RequestID{},
		comms:    map[traces.CommID]traces.CommID{}, types: map[traces.TypeID]traces.TypeID{},
		sites: map[traces.SiteID]traces.SiteID{}, frames: map[traces.FrameID]traces.FrameID{},
		objects: map[traces.ObjectID]traces.ObjectID{},
	}
	header := traces.Header{Ranks: len(ranks), TagUB: s.Trace.TagUB}
	if !s.scenario {
		header.Kind, header.Stop, header.Library = s.Trace.Kind, s.Trace.Stop, s.Trace.Library
		header.DirectAccesses = s.Trace.DirectAccesses
	}
	for i, rank := range ranks {
		d.ranks[rank] = traces.WorldRank(i)
	}
	points := d.points(units, ranks)
	if len(points) == 0 {
		return nil, errors.New("nothing is left")
	}
	d.out = traces.NewWriter(nil, header)
	for _, at := range points {
		if at.Rank != d.rank {
			d.rank, d.next = at.Rank, 0
		}
		d.writeCall(at, s.event(at))
	}
	err := d.out.Close()
	return d.out.Trace(), err
}

// points lists the calls that post or complete the operations that stay.
func (d *draft) points(units []unit, ranks []traces.WorldRank) (points []program.Point) {
	add := func(rank traces.WorldRank, indexes ...int32) {
		for _, index := range indexes {
			if _, stays := d.ranks[rank]; stays && index >= 0 {
				points = append(points, program.Point{Rank: rank, Index: index})
			}
		}
	}
	for _, u := range units {
		if len(u.ops) == 0 {
			add(u.call.Rank, u.call.Index)
		}
		for _, id := range u.ops {
			o := &d.Ops[id]
			_, peerStays := d.ranks[o.Source]
			if o.Side == calltext.Remote {
				_, peerStays = d.ranks[traces.WorldRank(o.Peer)]
				peerStays = peerStays || uint(o.Peer) >= uint(len(d.Calls))
			}
			if row := mpi.Of(o.Name); o.Side == calltext.Object && row.Takes(mpi.Target) {
				peers := d.Names.Comms.Peers(o.Rank, o.Comm)
				if uint(o.Peer) < uint(len(peers)) && len(d.group(peers[o.Peer:][:1])) == 0 {
					continue
				}
			}
			if _, stays := d.ranks[o.Rank]; stays && (peerStays || o.Source < 0 && o.Side != calltext.Remote) {
				d.kept[id] = true
				add(o.Rank, o.Index, o.StartedAt, o.DoneAt, o.FreedAt)
			}
		}
	}
	for _, rank := range ranks {
		if n := len(d.Calls[rank]); n > 0 && (d.Calls[rank][n-1].Name.Completes() ||
			(!d.scenario && d.Calls[rank][n-1].Name == traces.Finalize)) {
			add(rank, int32(n-1))
		}
	}
	slices.SortFunc(points, func(a, b program.Point) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Index, b.Index))
	})
	return slices.Compact(points)
}

func (d *draft) writeCall(at program.Point, original *traces.Event) {
	c := d.At(at)
	e := original.Clone()
	e.Start, e.Duration, e.Stack, e.Outcomes = 0, 0, nil, nil
	if d.scenario || !e.Call.Collective() {
		e.Started = nil
	}
	if !d.Trace.Process(at.Rank).ThreadMultiple {
		e.Thread = 0
	}
	ids := slices.DeleteFunc(d.OpsOf(c), func(id program.OpID) bool { return !d.kept[id] })
	switch k := e.Call; {
	case k == traces.Start || k == traces.Startall:
		for _, id := range ids {
			d.writeStart(id, &e)
		}
		return
	case k == traces.RequestFree:
		e.Requests = []traces.RequestID{d.freed[at]}
	case k.Completes():
		if !d.keepRequests(c, &e) {
			return
		}
	case k.Sends() && k.Receives() && len(ids) == 1:
		program.KeepHalf(&e, d.Ops[ids[0]].Side)
	case k.Collective() && k.Persistent():
		return // its starts are written as nonblocking calls
	case k.MakesComm() && len(ids) > 0 && e.Extra == nil && e.Neighbors == nil && e.Value == 0:
		e = traces.Event{Call: traces.Barrier, Comm: d.Ops[ids[0]].Comm, Site: e.Site, Pending: e.Pending}
		if k.Nonblocking() {
			e.Call = traces.Ibarrier
		}
	}
	d.emit(&e, ids)
}

// writeStart writes what a persistent request posts as the nonblocking call that does the same.
func (d *draft) writeStart(id program.OpID, start *traces.Event) {
	o := &d.Ops[id]
	b := traces.Buffer{Peer: o.Peer, Tag: o.Tag, Count: o.Count, Type: o.Type, Place: o.Place, Addr: o.Addr}
	e := traces.Event{Call: traces.Irecv, Comm: o.Comm, Site: start.Site, Recv: b}
	if o.Round >= 0 {
		e = d.event(program.Point{Rank: o.Rank, Index: o.StartedAt}).Clone()
		e.Call, e.Site = mpi.In(mpi.Nonblocking, e.Call), start.Site
	}
	e.Thread = start.Thread
	if o.Side == calltext.Send {
		e.Call, e.Send, e.Recv = traces.Call(mpi.SendIn(mpi.Mode(o.Mode), mpi.Nonblocking).Code), b, traces.Buffer{}
	}
	d.emit(&e, []program.OpID{id})
}

// keepRequests narrows a wait or test to the requests that stay.
// In a scenario it becomes a wait for those that it completed.
func (d *draft) keepRequests(c *program.Call, e *traces.Event) bool {
	results := e.Results
	e.Requests, e.Results = nil, nil
	for _, w := range d.Waits(c) {
		request, stays := d.requests[w.Op]
		if !stays || slices.Contains(e.Requests, request) || (!w.Chosen && !c.Pending && d.Trace.Kind != traces.Scenario) {
			continue
		}
		if i := slices.IndexFunc(results, func(r traces.Result) bool { return r.Index == w.Slot }); i >= 0 {
			e.Results = append(e.Results, results[i])
			d.renumberStatus(&e.Results[len(e.Results)-1], d.Ops[w.Op].Comm).Index = int32(len(e.Requests))
		}
		e.Requests = append(e.Requests, request)
	}
	if len(e.Requests) == 1 && !e.Call.Polls() {
		e.Call = traces.Wait
	}
	return len(e.Requests) > 0
}

func (d *draft) emit(e *traces.Event, ids []program.OpID) {
	if e.Call.Nonblocking() {
		e.Request = d.next
		d.next++
		for _, id := range ids {
			d.requests[id], d.freed[program.Point{Rank: d.rank, Index: d.Ops[id].FreedAt}] = e.Request, e.Request
		}
	}
	if len(e.Results) > 0 && !e.Call.Completes() && len(ids) > 0 {
		d.renumberStatus(&e.Results[0], d.Ops[ids[0]].Comm)
	}
	if d.scenario {
		d.dropResults(e, ids)
	}
	d.renumber(e)
	d.out.Write(d.ranks[d.rank], e)
}

// dropResults makes a call a scenario's. Without its status a wildcard would be
// free to match otherwise, so it is narrowed.
func (d *draft) dropResults(e *traces.Event, ids []program.OpID) {
	e.Pending, e.Error, e.Results, e.Send.Payload, e.Guessed = false, traces.Success, nil, traces.Payload{}, false
	e.Memory = nil
	if !slices.Contains([]check.Kind{check.BufferOverlap, check.InvalidArgument, check.RMARace}, d.goal.Kind) {
		for _, b := range [...]*traces.Buffer{&e.Send, &e.Recv} {
			if b.Place == traces.At {
				b.Place, b.Addr = traces.Fresh, 0
			}
		}
	}
	for _, id := range ids {
		if o := &d.Ops[id]; o.Side != calltext.Send && o.Matches() && o.Decided && e.Recv.HasWildcard() {
			e.Recv.Peer, e.Recv.Tag = d.Names.Comms.Rank(o.Source, o.Comm), o.GotTag
		}
	}
}
