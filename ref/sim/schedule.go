package sim

import (
	"math/bits"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/traces"
)

const (
	// exchangeWidth is how many peers an all-to-all talks to in one round.
	exchangeWidth = 32
	// contextBytes is what each rank contributes to agreeing on a new communicator.
	contextBytes = 8
)

// A step is one send or receive of a schedule.
type step struct {
	size      int64
	peer      match.CommRank // among all the communicator's members
	receives  bool
	endsRound bool
}

// A planner lays out one rank's steps for a collective call.
type planner struct {
	machine *machine
	call    *traces.Event
	view    view
	steps   []step
	err     traces.ErrorClass
}

func (p *planner) send(peer int, size int64) {
	p.steps = append(p.steps, step{size: min(size, maxMessage), peer: match.CommRank(peer)})
}

func (p *planner) receive(peer int, size int64) {
	p.steps = append(p.steps, step{size: min(size, maxMessage), peer: match.CommRank(peer), receives: true})
}

func (p *planner) endRound() {
	if n := len(p.steps); n > 0 {
		p.steps[n-1].endsRound = true
	}
}

// block returns the size of the part of a buffer that goes with peer i.
func (p *planner) block(b *traces.Buffer, i int) int64 {
	count, id := b.Count, b.Type
	if len(b.Counts) > 0 {
		count = 0
		if i < len(b.Counts) {
			count = b.Counts[i]
		}
	}
	if i < len(b.Types) {
		id = b.Types[i]
	}
	size, ok := p.machine.sizeOf(id, count)
	if !ok {
		p.err = traces.ErrCount
		if count > 0 && id < 0 {
			p.err = traces.ErrType
		}
		return 0
	}
	return min(size, maxMessage)
}

// outgoing returns the buffer that a rank's data comes from.
func (p *planner) outgoing() *traces.Buffer {
	if p.call.Send.Place == traces.InPlace {
		return &p.call.Recv
	}
	return &p.call.Send
}

// build chooses the algorithm. Where there is no better one, each rank talks to each peer.
func (p *planner) build() {
	e, v, row := p.call, p.view, mpi.Of(p.call.Call)
	n, me := v.comm.all.Len(), int(v.index)
	in, out := &e.Recv, p.outgoing()
	switch call := e.Call.Blocking(); {
	case call.MakesComm():
		p.disseminate(n, me, func(int, int) int64 { return contextBytes })
	case call == traces.Barrier:
		p.disseminate(n, me, func(int, int) int64 { return 0 })
	case call.Rooted():
		p.rooted(call)
	case row.Flow == mpi.Neighbors:
		p.neighbors(e.Neighbors)
	case row.Scatters():
		mine := p.block(in, int(v.rank))
		p.exchange(func(i int) int64 { return p.block(in, i) }, func(int) int64 { return mine })
	case v.comm.Inter() || row.Blocks == mpi.Both:
		p.exchange(func(i int) int64 { return p.block(out, i) }, func(i int) int64 { return p.block(in, i) })
	case call == traces.Allgather:
		p.disseminate(n, me, func(_, blocks int) int64 { return saturatingProduct(p.block(in, 0), blocks) })
	case call == traces.Allgatherv:
		p.disseminate(n, me, func(from, blocks int) (size int64) {
			for i := range blocks {
				size = min(size+p.block(in, (from+n-i)%n), maxMessage)
			}
			return size
		})
	case call == traces.Allreduce:
		p.recursiveDoubling(n, me, p.block(out, 0))
	default:
		p.prefix(n, me, p.block(out, 0))
	}
}

func saturatingProduct(size int64, n int) int64 {
	if high, low := bits.Mul64(uint64(size), uint64(n)); high == 0 && low <= maxMessage {
		return int64(low)
	}
	return maxMessage
}

// disseminate is Bruck's pattern: in round k a rank passes all that it has to
// the rank 2^k on. size gives the bytes for so many blocks that end at a rank.
func (p *planner) disseminate(n, me int, size func(from, blocks int) int64) {
	for distance := 1; distance < n; distance *= 2 {
		from, blocks := (me+n-distance)%n, min(distance, n-distance)
		p.receive(from, size(from, blocks))
		p.send((me+distance)%n, size(me, blocks))
		p.endRound()
	}
}

// exchange sends one block to every peer and receives one from each.
func (p *planner) exchange(out, in func(peer int) int64) {
	v := p.view
	n, first, me := v.peers.Len(), int(v.peers.First), int(v.rank)
	if v.comm.Inter() { // the sides may differ in size, so they have no rounds in common
		for i := range n {
			p.receive(first+i, in(i))
			p.send(first+i, out(i))
		}
		return
	}
	for distance := 1; distance < n; distance++ {
		from, to := (me+n-distance)%n, (me+distance)%n
		p.receive(from, in(from))
		p.send(to, out(to))
		if distance%exchangeWidth == 0 {
			p.endRound()
		}
	}
}

// neighbors receives a block from each source and sends one to each destination, all at once (8.6).
func (p *planner) neighbors(n *traces.Neighborhood) {
	if n == nil || p.view.comm.Inter() {
		p.err = traces.ErrComm
		return
	}
	each := func(ranks []traces.CommRank, b *traces.Buffer, step func(peer int, size int64)) {
		for i, rank := range ranks {
			if p.view.peers.holds(rank) {
				step(int(rank), p.block(b, i))
			} else if rank != traces.ProcNull {
				p.err = traces.ErrRank
			}
		}
	}
	each(n.Sources, &p.call.Recv, p.receive)
	first := len(p.steps)
	each(n.Destinations, &p.call.Send, p.send)
	// Where both neighbors of a dimension are one rank, it receives first what is sent last.
	for i := first; n.Cartesian && i+1 < len(p.steps); i++ {
		if p.steps[i].peer == p.steps[i+1].peer {
			p.steps[i], p.steps[i+1], i = p.steps[i+1], p.steps[i], i+1
		}
	}
}

// recursiveDoubling pairs ranks across each bit. Those beyond the largest
// power of two hand their part in first, and get the result last.
func (p *planner) recursiveDoubling(n, me int, size int64) {
	core := 1 << (bits.Len(uint(n)) - 1)
	if me >= core {
		p.receive(me-core, size)
		p.send(me-core, size)
		return
	}
	if me+core < n {
		p.receive(me+core, size)
		p.endRound()
	}
	for bit := 1; bit < core; bit *= 2 {
		p.receive(me^bit, size)
		p.send(me^bit, size)
		p.endRound()
	}
	if me+core < n {
		p.send(me+core, size)
	}
}

// prefix is the scan in which round k takes the partial result from 2^k below.
func (p *planner) prefix(n, me int, size int64) {
	for distance := 1; distance < n; distance *= 2 {
		if me >= distance {
			p.receive(me-distance, size)
		}
		if me+distance < n {
			p.send(me+distance, size)
		}
		p.endRound()
	}
}

// rooted plans broadcast and reduce on a binomial tree, and the others, and
// all of them between two groups, as the root talking to each rank.
func (p *planner) rooted(call traces.Call) {
	e, v := p.call, p.view
	root, first := int(e.Root), int(v.peers.First)
	inward := mpi.Of(call).Flow == mpi.AllToRoot
	atRoot, atLeaf := &e.Send, &e.Recv
	rootDoes, leafDoes := p.send, p.receive
	if inward {
		atRoot, atLeaf, rootDoes, leafDoes = atLeaf, atRoot, leafDoes, rootDoes
	} else if call == traces.Bcast {
		atLeaf = atRoot
	}
	switch {
	case v.comm.Inter() && e.Root == traces.ProcNull:
	case !v.peers.holds(e.Root) && (!v.comm.Inter() || e.Root != traces.RootHere):
		p.err = traces.ErrRoot
	case !v.comm.Inter() && call == traces.Bcast:
		p.broadcast(root, p.block(&e.Send, 0))
	case !v.comm.Inter() && call == traces.Reduce:
		p.reduce(root, p.block(p.outgoing(), 0))
	case e.Root == traces.RootHere || !v.comm.Inter() && root == int(v.rank):
		for i := range v.peers.Len() {
			if first+i != int(v.index) {
				rootDoes(first+i, p.block(atRoot, i))
			}
		}
	default:
		leafDoes(first+root, p.block(atLeaf, 0))
	}
}

// tree calls child for each of the rank's children in a binomial tree, farthest
// first, and returns its parent, or -1 at the root.
func (p *planner) tree(root int, child func(int)) (parent int) {
	n := p.view.peers.Len()
	me := (int(p.view.rank) + n - root) % n
	reach := me & -me
	if me == 0 {
		reach = 1 << bits.Len(uint(n))
	}
	for distance := reach / 2; distance > 0 && child != nil; distance /= 2 {
		if me+distance < n {
			child((me + distance + root) % n)
		}
	}
	if me == 0 {
		return -1
	}
	return (me - reach + root) % n
}

func (p *planner) broadcast(root int, size int64) {
	if parent := p.tree(root, nil); parent >= 0 {
		p.receive(parent, size)
		p.endRound()
	}
	p.tree(root, func(child int) { p.send(child, size) })
}

func (p *planner) reduce(root int, size int64) {
	parent := p.tree(root, func(child int) { p.receive(child, size) })
	p.endRound()
	if parent >= 0 {
		p.send(parent, size)
	}
}
