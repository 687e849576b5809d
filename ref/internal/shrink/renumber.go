package shrink

import (
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// fill reads every event that an attempt may need.
func (s *shrinker) fill() {
	s.events = make([][]traces.Event, len(s.Calls))
	for rank := range s.Calls {
		cursor := s.Trace.Cursor(traces.WorldRank(rank))
		s.events[rank] = make([]traces.Event, 0, len(s.Calls[rank]))
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			s.events[rank] = append(s.events[rank], e.Clone())
		}
	}
}

func (s *shrinker) event(at program.Point) *traces.Event { return &s.events[at.Rank][at.Index] }

// renumber gives a call the draft's numbers.
func (d *draft) renumber(e *traces.Event) {
	peers := d.Names.Comms.Peers(d.rank, e.Comm)
	for _, b := range [...]*traces.Buffer{&e.Send, &e.Recv} {
		b.Counts, b.Displs, b.Types = keepPeers(d, peers, b.Counts),
			keepPeers(d, peers, b.Displs), keepPeers(d, peers, b.Types)
		b.Peer, b.Type = d.peer(peers, b.Peer), d.datatype(b.Type)
		for i := range b.Types {
			b.Types[i] = d.datatype(b.Types[i])
		}
	}
	if n := e.Neighbors; n != nil {
		n.Sources, n.Destinations = renumbered(d, peers, n.Sources), renumbered(d, peers, n.Destinations)
		n.Cartesian = n.Cartesian && len(d.ranks) == len(d.Calls)
	}
	if x := e.Extra; x != nil {
		x.Target, x.Type = d.peer(peers, x.Target), d.datatype(x.Type)
		if mpi.Of(e.Call).Takes(mpi.Group) {
			x.List = renumbered(d, peers, x.List)
		}
	}
	if e.Call.MakesComm() {
		e.NewComm = d.comm(e.NewComm)
	}
	if e.Access != nil {
		e.Access.Peer = traces.WorldRank(d.peer(d.Trace.Comms[traces.World].Group, traces.CommRank(e.Access.Peer)))
	}
	e.Root, e.Type, e.Comm = d.peer(peers, e.Root), d.datatype(e.Type), d.comm(e.Comm)
	e.Site, e.Caller = d.site(e.Site), d.frame(e.Caller)
	if m := e.Memory; m != nil {
		m.Segments = keepPeers(d, peers, m.Segments)
		for _, h := range [...]*traces.Holder{&m.Send, &m.Recv} {
			h.Object, h.Argument = d.object(h.Object), d.object(h.Argument)
		}
		for i := range m.Touches {
			t := &m.Touches[i]
			t.Site, t.Object = d.site(t.Site), d.object(t.Object)
		}
	}
}

func (d *draft) site(id traces.SiteID) traces.SiteID {
	if _, known := d.sites[id]; !known && id != 0 {
		d.sites[id] = d.out.AddSite(d.Trace.Sites[id])
	}
	return d.sites[id]
}

func (d *draft) frame(id traces.FrameID) traces.FrameID {
	if _, known := d.frames[id]; !known && id != 0 {
		f := d.Trace.Frames[id]
		d.frames[id] = d.out.AddFrame(traces.Frame{Site: d.site(f.Site), Caller: d.frame(f.Caller)})
	}
	return d.frames[id]
}

func (d *draft) object(id traces.ObjectID) traces.ObjectID {
	if _, known := d.objects[id]; !known && id != 0 {
		o := d.Trace.Objects[id]
		o.Site, o.Caller = d.site(o.Site), d.frame(o.Caller)
		d.objects[id] = d.out.AddObject(o)
	}
	return d.objects[id]
}

func (d *draft) renumberStatus(r *traces.Result, comm traces.CommID) *traces.Result {
	r.Source = d.peer(d.Names.Comms.Peers(d.rank, comm), r.Source)
	return r
}

// keepPeers drops a list's entries for the ranks that have gone.
func keepPeers[T any](d *draft, peers []traces.WorldRank, list []T) (kept []T) {
	if len(list) != len(peers) {
		return list
	}
	for i, rank := range peers {
		if _, stays := d.ranks[rank]; stays {
			kept = append(kept, list[i])
		}
	}
	return kept
}

// peer leaves a rank that is out of range as far out as it was.
func (d *draft) peer(peers []traces.WorldRank, peer traces.CommRank) traces.CommRank {
	if peer <= 0 || len(d.ranks) == len(d.Calls) {
		return peer
	}
	before := peers[:min(int(peer), len(peers))]
	return peer - traces.CommRank(len(before)-len(d.group(before)))
}

// renumbered gives a list the new ranks, and drops those that have gone.
func renumbered[R traces.CommRank | int64](d *draft, peers []traces.WorldRank, list []R) (kept []R) {
	for _, rank := range list {
		if uint(rank) >= uint(len(peers)) || len(d.group(peers[rank:][:1])) > 0 {
			kept = append(kept, R(d.peer(peers, traces.CommRank(rank))))
		}
	}
	return kept
}

func (d *draft) group(members []traces.WorldRank) (kept []traces.WorldRank) {
	for _, member := range members {
		if rank, stays := d.ranks[member]; stays {
			kept = append(kept, rank)
		}
	}
	return slices.Clip(kept)
}

func (d *draft) comm(id traces.CommID) traces.CommID {
	if id <= traces.Self {
		return id
	}
	if _, known := d.comms[id]; !known {
		c := d.Trace.Comms[id]
		c.Group, c.Remote = d.group(c.Group), d.group(c.Remote)
		if len(c.Group) == 0 {
			c.Group, c.Remote = c.Remote, nil
		}
		d.comms[id] = d.out.AddComm(c)
	}
	return d.comms[id]
}

// datatype spells a type out, so that it needs no other definition.
func (d *draft) datatype(id traces.TypeID) traces.TypeID {
	if id <= traces.Byte {
		return id
	}
	if _, known := d.types[id]; !known {
		t := traces.Type{Expr: d.Names.Types[id].String()}
		if !d.scenario {
			t.Library = d.Trace.Types[id].Library
		}
		d.types[id] = d.out.AddType(t)
	}
	return d.types[id]
}
