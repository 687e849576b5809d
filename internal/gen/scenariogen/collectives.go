package scenariogen

import "github.com/rndv-project/rndv/traces"

func (b *builder) anyCollective(blocking traces.Call) traces.Call {
	if b.chance(0.3) {
		return blocking + (traces.Ibarrier - traces.Barrier)
	}
	return blocking
}

func (b *builder) collective(c communicator) {
	blocking := traces.Barrier + traces.Call(b.random.IntN(int(traces.Exscan-traces.Barrier)+1))
	call, n := b.anyCollective(blocking), len(c.members)
	root, ints, count := b.random.IntN(n), b.datatype("int"), b.size()/4
	one := traces.Buffer{Type: ints, Count: count}
	// share is how much rank i has for rank j in the v and w forms.
	share := func(i, j int) int64 { return count * int64((i+2*j)%3) / 2 }
	list := func(count func(int) int64) traces.Buffer {
		side := traces.Buffer{Type: ints}
		for i := range n {
			if side.Counts = append(side.Counts, count(i)); blocking == traces.Alltoallw {
				side.Type, side.Types = 0, append(side.Types, ints)
			}
		}
		return side
	}
	for me, rank := range c.members {
		e := traces.Event{Call: call, Comm: c.id, Send: one, Recv: one}
		mine, shares := traces.Buffer{Type: ints, Count: share(me, 0)}, list(func(i int) int64 { return share(i, 0) })
		switch blocking {
		case traces.Barrier:
			e.Send, e.Recv = traces.Buffer{}, traces.Buffer{}
		case traces.Bcast:
			e.Recv = traces.Buffer{}
		case traces.Gatherv, traces.Allgatherv:
			e.Send, e.Recv = mine, shares
		case traces.Scatterv:
			e.Send, e.Recv = shares, mine
		case traces.Alltoallv, traces.Alltoallw:
			e.Send, e.Recv = list(func(j int) int64 { return share(me, j) }), list(func(i int) int64 { return share(i, me) })
		case traces.ReduceScatter:
			e.Send, e.Recv = traces.Buffer{Type: ints}, shares
			for _, part := range shares.Counts {
				e.Send.Count += part
			}
		}
		if blocking.Rooted() {
			e.Root = traces.CommRank(root)
			rootsOnly := &e.Recv
			if blocking == traces.Scatter || blocking == traces.Scatterv {
				rootsOnly = &e.Send
			}
			if me != root {
				*rootsOnly = traces.Buffer{}
			}
		}
		b.post(rank, e)
	}
}

// collectiveAcross is a collective on an inter-communicator. Its root, if any, is in the first part.
func (b *builder) collectiveAcross(id traces.CommID, parts [2]communicator, root int) {
	blocking := pick(b, traces.Barrier, traces.Bcast, traces.Allgather, traces.Alltoall, traces.Allreduce)
	call, data := b.anyCollective(blocking), traces.Buffer{Type: b.datatype("int"), Count: b.size() / 4}
	for side, part := range parts {
		for me, rank := range part.members {
			e := traces.Event{Call: call, Comm: id}
			switch {
			case blocking == traces.Barrier:
			case blocking != traces.Bcast:
				e.Send, e.Recv = data, data
			case side == 1:
				e.Root, e.Send = traces.CommRank(root), data
			case me == root:
				e.Root, e.Send = traces.RootHere, data
			default:
				e.Root = traces.ProcNull
			}
			b.post(rank, e)
		}
	}
}
