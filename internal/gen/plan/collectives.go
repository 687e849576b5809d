package plan

import (
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
)

// A collective is one call of one episode, as all its members make it.
type collective struct {
	*cases.Episode
	members []int // world ranks
	root    int   // among members
	parts   []part
}

// part is one member's share of a collective.
type part struct {
	send, recv Side
	source     memory
	image      memory // of the buffer that receives; all of it is judged unless its bytes are cut short
	results    []Results
}

// group returns the members on one's own side of an inter-communicator, or all.
func (k *collective) group(i int) (members []int) {
	for j := range k.members {
		if k.Comm != "inter" || (i == 0) == (j == 0) {
			members = append(members, j)
		}
	}
	return members
}

// peers returns the members whom one's calls name.
func (k *collective) peers(i int) []int { return k.group(max(1-i, 0)) }

// rootArgument returns what a member passes as the root (6.2.3).
func (k *collective) rootArgument(i int) int {
	switch at := slices.Index(k.peers(i), k.root); {
	case at >= 0:
		return at
	case i == k.root:
		return RootHere
	}
	return ProcNull
}

func (c *compiler) collective(e *cases.Episode) {
	var pending []*transfer
	if e.Wildcard {
		pending = c.postWildcards(e)
	}
	wildcards := c.open
	c.open = make([][]int, len(c.Ranks))
	c.startCollective(e)
	if c.complete(e, true); !e.Wildcard {
		return
	}
	c.open = wildcards
	for _, t := range pending {
		c.send(t)
	}
	c.complete(new(cases.Episode), true)
	c.barrier()
}

// postWildcards has each member wait for any message, which is to come from the one before it.
func (c *compiler) postWildcards(e *cases.Episode) (transfers []*transfer) {
	members := cases.Members(e.Comm, len(c.Ranks))
	for i, from := range members {
		m := &cases.Message{Bytes: 8, Send: "isend", Receive: "irecv", AnySource: true, AnyTag: true}
		t := c.outgoing(e, m, from, members[(i+1)%len(members)])
		c.incoming(t, t.size)
		t.options = []Delivery{c.delivery(t, t)}
		c.receive(t, false)
		transfers = append(transfers, t)
	}
	return transfers
}

// startCollective makes the call, and leaves its request open if it has one.
func (c *compiler) startCollective(e *cases.Episode) {
	k := &collective{Episode: e, members: cases.Members(e.Comm, len(c.Ranks))}
	k.root, k.parts = e.To%len(k.members), slices.Repeat([]part{{send: noSide, recv: noSide}}, len(k.members))
	switch {
	case e.Call == "barrier":
	case e.Call == "bcast":
		c.broadcast(k)
	case slices.Contains(cases.Reductions, e.Call):
		c.reduction(k)
	default:
		c.redistribution(k)
	}
	name := e.Call
	if e.Nonblocking {
		name = "i" + name
	} else if e.Persistent {
		name += "_init"
	}
	for i, rank := range k.members {
		p := &k.parts[i]
		slot := c.startTwice(e, rank, Op{Name: name, Comm: e.Comm, Send: p.send, Recv: p.recv, Root: k.rootArgument(i), Operator: e.Op})
		if p.image.Type != nil {
			c.expectBytes(rank, slot, p.recv, p.image.bytes).Results = p.results
		}
	}
}

// startTwice makes a call and opens its request, if it has one. A persistent one that is to be started
// again first runs on zeroes, which a library that kept what it saw then would deliver the second time too.
func (c *compiler) startTwice(e *cases.Episode, rank int, op Op) (slot int) {
	onBuffers := func(name string) {
		for _, s := range []Side{op.Send, op.Recv} {
			if e.Again && s.Buffer >= 0 {
				c.onBuffer(rank, name, s.Buffer)
			}
		}
	}
	onBuffers(Clear)
	if slot = c.call(rank, op); e.Again {
		c.onRequests(rank, "start", slot)
		c.onRequests(rank, "wait", slot)
	}
	if onBuffers(Restore); e.Persistent {
		c.onRequests(rank, "start", slot)
	}
	if e.Nonblocking || e.Persistent {
		c.open[rank] = append(c.open[rank], slot)
	}
	return slot
}

// broadcast has its one buffer in recv, on the root too.
func (c *compiler) broadcast(k *collective) {
	send, recv, _, _ := c.equalSides(&k.Messages[0])
	c.requireMatch(send, recv)
	k.parts[k.root].recv = c.buffer(k.members[k.root], send.Type, send.Count, true, true)
	packed := c.memory(k.members[k.root], k.parts[k.root].recv).read(0, send.Count)
	for i, rank := range k.members {
		p := &k.parts[i]
		if k.rootArgument(i) == ProcNull {
			continue
		}
		if i != k.root {
			p.recv = c.buffer(rank, recv.Type, recv.Count, false, true)
		}
		p.image = c.memory(rank, p.recv)
		p.image.write(0, p.recv.Count, packed)
	}
}

// blocks lays out one block for each peer. Those of a v or w form lie in reverse order, an item apart.
func blocks(counts []int64, varying bool) (displs []int64, total int64) {
	displs = make([]int64, len(counts))
	for i := range counts {
		if varying {
			i = len(counts) - 1 - i
			total++
		}
		displs[i], total = total, total+counts[i]
	}
	return displs, total
}

// A route is whom a member's blocks come from and go to, in their order. A side without blocks is not significant.
type route struct {
	sources, destinations []int
	cartesian             bool
}

func (k *collective) route(family string, ranks, i int) (r route) {
	near, far := &r.sources, &r.destinations
	switch {
	case slices.Contains(cases.Neighborhoods, k.Call):
		r.sources, r.destinations, r.cartesian = cases.Neighbors(k.Comm, ranks, i)
		return r
	case family == "scatter":
		near, far = far, near
	case family != "gather":
		return route{sources: k.peers(i), destinations: k.peers(i)}
	}
	if i == k.root {
		*near = k.peers(i)
	}
	if k.rootArgument(i) >= 0 {
		*far = []int{k.root}
	}
	return r
}

// feeder returns which of a source's blocks fills one of a receiver's. In a grid it is the one that was
// sent in the opposite direction, and elsewhere edges between the same two ranks pair off in order (8.6.2).
func (r route) feeder(block, receiver int, source route) int {
	if r.cartesian {
		return block ^ 1
	}
	out := -1
	for _, earlier := range r.sources[:block+1] {
		if earlier == r.sources[block] {
			out += 1 + slices.Index(source.destinations[out+1:], receiver)
		}
	}
	return out
}

// redistribution builds the gathers, the scatters and the all-to-alls, among all or among neighbors.
func (c *compiler) redistribution(k *collective) {
	family := strings.TrimPrefix(strings.TrimRight(k.Call, "vw"), "neighbor_")
	sendsBlocks := family == "scatter" || family == "alltoall"
	routes := make([]route, len(k.members))
	for i := range routes {
		routes[i] = k.route(family, len(c.Ranks), i)
	}
	c.allocateBlocks(k, family, routes)
	for j, r := range routes {
		for in, i := range r.sources {
			if i == cases.NoNeighbor || k.parts[i].source.Type == nil || k.parts[j].image.Type == nil {
				continue
			}
			from, to := &k.parts[i], &k.parts[j]
			layout, out := from.send, 0
			if layout.Buffer == InPlace {
				layout, out = from.recv, i
			}
			if sendsBlocks {
				out = r.feeder(in, j, routes[i])
			}
			to.image.write(to.recv.Displs[in], to.recv.Counts[in], from.source.read(layout.Displs[out], layout.Counts[out]))
		}
	}
	for i := range k.parts {
		for s, hasBlocks := range map[*Side]bool{&k.parts[i].send: sendsBlocks, &k.parts[i].recv: family != "scatter"} {
			if !k.varies() || !hasBlocks {
				s.Counts, s.Displs = nil, nil
			}
			for j := range s.Displs {
				if strings.HasSuffix(k.Call, "w") {
					s.Displs[j] *= c.Types[s.Type].Extent()
				}
			}
		}
	}
}

func (k *collective) varies() bool {
	return strings.HasSuffix(k.Call, "v") || strings.HasSuffix(k.Call, "w")
}

// extra is how many steps longer than the rest the block from i to j is. For MPI_IN_PLACE it is symmetric.
func (k *collective) extra(family string, i, j int) int64 {
	switch i, j = max(i, 0), max(j, 0); {
	case !k.varies():
		return 0
	case family == "alltoall":
		return int64((i + j) % 3)
	case family == "scatter":
		return int64(j % 3)
	}
	return int64(i % 3)
}

func (c *compiler) allocateBlocks(k *collective, family string, routes []route) {
	send, recv, sendStep, recvStep := c.equalSides(&k.Messages[0])
	c.requireMatch(Side{Type: send.Type, Count: send.Count + 2*sendStep}, Side{Type: recv.Type, Count: recv.Count + 2*recvStep})
	allocate := func(rank, typ int, counts []int64, several, receives, filled bool) Side {
		displs, total := blocks(counts, several && k.varies())
		c.requireDisjoint(typ, total) // the standard asks it of a scatter's source too
		s := c.buffer(rank, typ, total, filled, receives)
		s.Count, s.Counts, s.Displs = counts[0], counts, displs
		return s
	}
	for i, rank := range k.members {
		var sendCounts, recvCounts []int64
		for _, j := range routes[i].sources {
			recvCounts = append(recvCounts, recv.Count+recvStep*k.extra(family, j, i))
		}
		for _, j := range routes[i].destinations {
			sendCounts = append(sendCounts, send.Count+sendStep*k.extra(family, i, j))
		}
		p, inPlace := &k.parts[i], k.InPlace && (i == k.root || strings.HasPrefix(family, "all"))
		if inPlace && family == "scatter" {
			p.recv.Buffer = InPlace
		} else if recvCounts != nil {
			p.recv = allocate(rank, recv.Type, recvCounts, family != "scatter", true, inPlace)
			p.image = c.memory(rank, p.recv)
		}
		if inPlace && family != "scatter" {
			p.send.Buffer, p.source = InPlace, c.memory(rank, p.recv)
		} else if several := family == "scatter" || family == "alltoall"; sendCounts != nil {
			if !several {
				sendCounts = sendCounts[:1]
			}
			p.send = allocate(rank, send.Type, sendCounts, several, false, true)
			p.source = c.memory(rank, p.send)
		}
	}
}
