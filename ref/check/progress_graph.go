package check

import (
	"cmp"

	"github.com/rndv-project/rndv/traces"
)

// node is a vertex of the wait-for graph: a rank, the absent members of a
// round, or any member of a communicator. The last two keep the graph linear
// in the ranks when many wait for the same set.
type node struct {
	rank  *rank
	round *round
	comm  *comm
	any   bool // one of its edges is enough
	edges []edge

	waiters []*node
	lacking int
	// mayProceed says that it may get through with no buffering: by way of a rank that may
	// still make any call, or of a choice made otherwise.
	mayProceed bool
	// dead says that nothing will ever come from it.
	dead  bool
	cause *entry // the deadlock that its members are in

	index, low int
	component  int
	nextEdge   int
}

type edge struct {
	to *node
	op *op // for a rank, the operation that waits
	// escapes says that the operation could end otherwise than the trace has it.
	escapes bool
}

// waitGraph is the part of the graph that some ranks can reach. Its nodes are reused from stall to stall.
type waitGraph struct {
	nodes []*node
	used  int
}

func (g *waitGraph) reset() {
	for _, n := range g.nodes[:g.used] {
		switch {
		case n.rank != nil:
			n.rank.node = nil
		case n.round != nil:
			n.round.node = nil
		default:
			n.comm.node = nil
		}
	}
	g.used = 0
}

// nodeAt returns the node in slot, adding a copy of model if there is none.
func (g *waitGraph) nodeAt(slot **node, model node) *node {
	if *slot == nil {
		if g.used == len(g.nodes) {
			g.nodes = append(g.nodes, new(node))
		}
		n := g.nodes[g.used]
		g.used++
		model.edges, model.waiters = n.edges[:0], n.waiters[:0]
		*n, *slot = model, n
	}
	return *slot
}

func (g *waitGraph) ofRank(r *rank) *node {
	return g.nodeAt(&r.node, node{rank: r, any: r.waitsAny, dead: r.state == finalized || r.state == deadlocked})
}

func (c *checker) buildGraph(roots []*rank) {
	g := &c.stalls.graph
	g.reset()
	for _, r := range roots {
		if r.state == blocked {
			g.ofRank(r)
		}
	}
	for i := 0; i < g.used; i++ {
		switch n := g.nodes[i]; {
		case n.round != nil:
			c.addMembers(n, n.round.comm, n.round.parts)
		case n.comm != nil:
			c.addMembers(n, n.comm, nil)
		case n.rank.state == blocked:
			c.addWaits(n)
		}
	}
}

// addMembers makes n wait for the members that have no part yet. Ranks without calls
// are all alike, so where a header claims millions, some of them stand for the rest.
func (c *checker) addMembers(n *node, k *comm, parts []part) {
	const mostSilent = 1 << 16
	silent := 0
	for index, rank := range k.Members {
		if c.trace.Len(rank) == 0 {
			silent++
			if silent > mostSilent {
				continue
			}
		}
		if parts == nil || parts[index].member == nil {
			r, certain := c.actor(c.rank(rank), collectivesOf(k.members[index]))
			n.edges = append(n.edges, edge{to: c.stalls.graph.ofRank(r), escapes: !certain || parts == nil && r.thread != nil})
		}
	}
}

func (c *checker) addWaits(n *node) {
	r := n.rank
	for _, o := range r.waiting {
		if !o.done {
			to, certain := c.awaitedNode(o)
			n.edges = append(n.edges, edge{to, o, !certain || c.escapes(o)})
		}
	}
}

// awaitedNode returns who must act for o to complete as the trace has it. Among threads that may not be certain.
func (c *checker) awaitedNode(o *op) (n *node, certain bool) {
	g, m := &c.stalls.graph, o.home
	var r *rank
	on := stream{m, o.envelope, o.side != sendSide}
	switch {
	case o.side == threadSide:
		return g.ofRank(o.detail.(*rank)), false
	case o.side == remoteSide && c.holderOf(o) != nil:
		r = c.holderOf(o)
	case o.side == objectSide:
		r = cmp.Or(c.lockHolder(o), o.owner)
	case o.is(unready):
		r = o.owner
	case o.side == sendSide:
		r = m.rank
	case o.side == collectiveSide && o.round.lacks(o) >= 0:
		absent := c.memberAt(m.comm, int32(o.round.lacks(o)))
		r, on = absent.rank, collectivesOf(absent)
	case o.side == collectiveSide:
		return g.nodeAt(&o.round.node, node{round: o.round}), true
	case o.side == remoteSide || o.envelope.source == traces.AnySource:
		return c.anyMember(m.comm), true
	default:
		r = c.rank(m.peers[o.envelope.source])
	}
	r, certain = c.actor(r, on)
	return g.ofRank(r), certain
}

func (c *checker) anyMember(k *comm) *node {
	return c.stalls.graph.nodeAt(&k.node, node{comm: k, any: true})
}

// escapes reports whether o has another legal outcome right now.
// A stall that rests on one of the run's own choices is no finding.
func (c *checker) escapes(o *op) bool {
	switch {
	case o.side == remoteSide:
		return c.mayUnblock(o)
	case o.side == objectSide:
		return c.mayGetLock(o)
	case o.is(cancelTried) || o.side == threadSide || o.isPooled():
		return true
	case o.owner.event.Pending && c.trace.Live && !c.stoodStill(0) && o.bufferable():
		return true // it may have returned since its rank was read
	case o.side == sendSide:
		return o.partner == nil && o.home.wanted(o.envelope)
	}
	return o.side != collectiveSide && o.pattern() != o.envelope && o.home.offers(o.pattern())
}

// bufferable reports whether a library may complete o without waiting for anyone.
func (o *op) bufferable() bool {
	if o.side == collectiveSide {
		return o.round.supplies(o)
	}
	return o.side == sendSide && o.mode != traces.Synchronous && !o.is(unready)
}

// hasChoice reports whether a blocked rank's call could have ended otherwise, for
// another reason than its operations' own.
// A wait-any or a wildcard that the trace pins might also have been served by any rank that it could hear from.
func (c *checker) hasChoice(r *rank) bool {
	e := r.event
	if e.Call.Polls() || r.bypassed > 0 {
		return true
	}
	if e.Call.Chooses() && !r.waitsAny {
		for _, id := range e.Requests {
			if o := r.requests.Get(int32(id)).op; id == traces.UnknownRequest || (o != nil && (o.done || c.escapes(o))) {
				return true
			}
		}
	}
	return false
}

// markMayProceed marks the nodes that are not certain to be stuck.
func (c *checker) markMayProceed() {
	g := &c.stalls.graph
	proceeding := c.stalls.scratch[:0]
	for _, n := range g.nodes[:g.used] {
		for _, e := range n.edges {
			if !e.escapes {
				n.lacking++
				e.to.waiters = append(e.to.waiters, n)
			}
		}
		if n.any && n.lacking > 0 {
			n.lacking = min(1, n.lacking/len(n.edges))
		}
		r := n.rank
		if !n.dead && (n.lacking == 0 || (r != nil && c.hasChoice(r))) {
			n.mayProceed, proceeding = true, append(proceeding, n)
		}
	}
	for i := 0; i < len(proceeding); i++ {
		for _, n := range proceeding[i].waiters {
			n.lacking--
			if n.lacking == 0 && !n.mayProceed {
				n.mayProceed, proceeding = true, append(proceeding, n)
			}
		}
	}
	c.stalls.scratch = proceeding
}

// components visits the strongly connected components of the nodes and edges
// that follow admits, each after all that it waits for. It is Tarjan's search, without recursion.
func (g *waitGraph) components(admits func(*node) bool, follows func(edge) bool, visit func([]*node)) {
	var path, open []*node
	count := 0
	for _, n := range g.nodes[:g.used] {
		n.index, n.component, n.nextEdge = 0, 0, 0
	}
	push := func(n *node) {
		count++
		n.index, n.low = count, count
		path, open = append(path, n), append(open, n)
	}
	for _, root := range g.nodes[:g.used] {
		if root.index == 0 && admits(root) {
			push(root)
		}
		for len(path) > 0 {
			n := path[len(path)-1]
			if n.nextEdge < len(n.edges) {
				e := n.edges[n.nextEdge]
				n.nextEdge++
				switch {
				case !follows(e) || !admits(e.to):
				case e.to.index == 0:
					push(e.to)
				case e.to.component == 0:
					n.low = min(n.low, e.to.index)
				}
				continue
			}
			path = path[:len(path)-1]
			if len(path) > 0 {
				path[len(path)-1].low = min(path[len(path)-1].low, n.low)
			}
			if n.low == n.index {
				from := len(open)
				for n.component == 0 {
					from--
					open[from].component = n.index
				}
				visit(open[from:])
				open = open[:from]
			}
		}
	}
}
