package sim

import (
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/internal/operator"
	"github.com/rndv-project/rndv/ref/internal/rma"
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
	part      *part          // nil where only lengths move
	peer      match.CommRank // among all the communicator's members
	receives  bool
	endsRound bool
}

// A planner lays out one rank's steps for a collective call.
type planner struct {
	machine *machine
	call    *traces.Event
	view    view
	n, me   int // among all the members
	steps   []step
	err     traces.ErrorClass

	// given is what the rank gives, and taken where its result goes. Each has one block, or one for each peer.
	given, taken blocks
	operator     operator.Operator
	moves        bool
	finish       func() // puts the result in its place, if the steps do not
	algorithm    algorithm
	reason       string
}

func (p *planner) add(peer int, data part, receives bool) {
	s := step{size: data.size, peer: match.CommRank(peer), receives: receives}
	if p.moves {
		s.part = new(data)
	}
	p.steps = append(p.steps, s)
}

func (p *planner) send(peer int, data part)    { p.add(peer, data, false) }
func (p *planner) receive(peer int, data part) { p.add(peer, data, true) }

// combine receives an operand of a reduction.
func (p *planner) combine(peer int, into part) { p.receive(peer, p.combining(into)) }

func (p *planner) combining(into part) part {
	if p.moves {
		into.operator = new(p.operator)
	}
	return into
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

func (p *planner) blocksOf(b *traces.Buffer, n int) blocks {
	switch {
	case n == 0:
		return blocks{}
	case len(b.Counts) == 0 && len(b.Types) == 0:
		return blocks{n: n, each: p.block(b, 0)}
	}
	sizes := make([]int64, n)
	for i := range sizes {
		sizes[i] = p.block(b, i)
	}
	return blocks{n: n, sizeOf: func(i int) int64 { return sizes[i] }}
}

// outgoing returns the buffer that a rank's data comes from.
func (p *planner) outgoing() *traces.Buffer {
	if p.call.Send.Place == traces.InPlace {
		return &p.call.Recv
	}
	return &p.call.Send
}

func (p *planner) isRoot() bool {
	return p.call.Root == traces.RootHere || !p.view.comm.Inter() && int(p.call.Root) == p.me
}

// measure finds the sizes of what the rank gives and takes.
func (p *planner) measure() {
	e, v, row := p.call, p.view, mpi.Of(p.call.Call)
	peers, own := v.peers.Len(), func(b *traces.Buffer) blocks { return blocks{n: 1, each: p.block(b, int(v.rank))} }
	switch atRoot := row.Takes(mpi.Root) && p.isRoot(); {
	case row.Class != mpi.Collective || !row.Takes(mpi.Buffer):
	case row.Flow == mpi.Neighbors:
		p.measureNeighbors(row)
	case !row.Takes(mpi.Root) && row.Scatters():
		p.given, p.taken = p.blocksOf(&e.Recv, peers), own(&e.Recv)
	case !row.Takes(mpi.Root) && row.Blocks == mpi.Both:
		p.given, p.taken = p.blocksOf(p.outgoing(), peers), p.blocksOf(&e.Recv, peers)
	case !row.Takes(mpi.Root) && row.Blocks == mpi.Recv:
		p.given, p.taken = own(p.outgoing()), p.blocksOf(&e.Recv, peers)
	case !row.Takes(mpi.Root):
		p.given, p.taken = own(p.outgoing()), own(p.outgoing())
	case v.comm.Inter() && e.Root == traces.ProcNull:
	case !v.peers.holds(e.Root) && (!v.comm.Inter() || e.Root != traces.RootHere):
		p.err = traces.ErrRoot
	case row.On(mpi.Recv) == 0: // a broadcast
		p.given, p.taken = own(&e.Send), own(&e.Send)
	case row.Flow == mpi.RootToAll && !atRoot:
		p.taken = own(&e.Recv)
	case row.Flow == mpi.RootToAll:
		p.given = p.blocksOf(&e.Send, peers)
	case !atRoot:
		p.given = own(p.outgoing())
	case row.Takes(mpi.Op) && v.comm.Inter():
		p.taken = own(&e.Recv)
	case row.Takes(mpi.Op):
		p.given, p.taken = own(p.outgoing()), own(p.outgoing())
	default:
		p.taken = p.blocksOf(&e.Recv, peers)
	}
}

func (p *planner) measureNeighbors(row *mpi.Call) {
	n := p.call.Neighbors
	if n == nil || p.view.comm.Inter() {
		p.err = traces.ErrComm
		return
	}
	p.given, p.taken = p.blocksOf(&p.call.Send, len(n.Destinations)), p.blocksOf(&p.call.Recv, len(n.Sources))
	if row.Blocks&mpi.Send == 0 {
		p.given.n = min(p.given.n, 1)
	}
}

// findOperator looks at the datatype only where bytes are combined, or a vector is cut.
func (p *planner) findOperator() {
	id := p.outgoing().Type
	if p.call.Root == traces.RootHere || mpi.Of(p.call.Call).Scatters() {
		id = p.call.Recv.Type
	}
	p.operator = operator.For(traces.OpUser, nil)
	if id >= 0 && p.call.Call.Reduces() {
		p.operator = operator.For(p.call.Op, p.machine.types.At(id))
	}
}

// build lays out the steps. Where there is no better algorithm, each rank talks to each peer.
func (p *planner) build() {
	e, row := p.call, mpi.Of(p.call.Call)
	switch call := e.Call.Blocking(); {
	case row.Object == "win" && call.MakesComm():
		p.disseminate(func(_, count int) part { return part{size: saturatingProduct(rma.CookieSize, count)} })
	case call.MakesComm():
		p.disseminate(func(int, int) part { return part{size: contextBytes} })
	case call == traces.Barrier || row.Object != "":
		p.disseminate(func(int, int) part { return part{} })
	case row.Flow == mpi.Neighbors:
		p.neighbors(e.Neighbors)
	case call.Rooted() && (p.view.comm.Inter() || row.Blocks != 0):
		p.linear(row)
	case call == traces.Bcast:
		p.broadcast()
	case call == traces.Reduce:
		p.reduce()
	case p.view.comm.Inter() || row.Scatters():
		p.exchange()
	case row.Blocks == mpi.Both:
		p.alltoall()
	case row.Blocks == mpi.Recv:
		p.allgather()
	case call == traces.Allreduce:
		p.allreduce()
	default:
		p.prefix(row.Flow == mpi.ExclusivePrefix)
	}
}
