// Package exercise makes a conformance case into a scenario for the simulator's own tests.
// It adds what only a model can be held to: time outside the library, bytes in the trace,
// constructors as calls, nonblocking send-receives, and cancels whose outcome is certain.
package exercise

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/gen/setup"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// Case returns a small case, most of whose messages lie at the thresholds of setup.Random(seed).
func Case(seed uint64) *cases.Case {
	const longest = 40 << 10
	random, thresholds := rand.New(rand.NewPCG(seed, 1)), setup.Random(seed).Thresholds
	profile := cases.Profile{Ranks: 2 + random.IntN(5), Kinds: cases.MPIKinds, Thresholds: func(uint64) []int64 {
		return thresholds
	}}
	profile.Accepts = func(c *cases.Case) bool {
		for i := range c.Episodes[0].Messages {
			m := &c.Episodes[0].Messages[i]
			if m.Bytes > longest || m.Bytes > 0 && random.IntN(2) == 0 {
				m.Bytes = max(1, thresholds[random.IntN(len(thresholds))]+random.Int64N(3)-1)
			}
			if i >= 4 {
				m.Bytes = min(m.Bytes, 1+m.Bytes%600)
			}
		}
		return Fits(c)
	}
	return cases.Generate(profile, seed)
}

// Fits reports whether a case has a scenario. A send that names a byte twice cannot hold arbitrary bytes.
func Fits(c *cases.Case) bool {
	p, err := plan.Outline(c)
	return err == nil && !slices.ContainsFunc(p.Ranks, func(r plan.Rank) bool {
		return slices.ContainsFunc(r.Ops, func(op plan.Op) bool {
			if !op.Call().Sends() {
				return false
			}
			sharing, _ := p.Types[op.Send.Type].SelfOverlap(op.Send.Count)
			return sharing != datatype.Disjoint
		})
	})
}

// A Delivery is what one receive must report.
type Delivery struct {
	Source    traces.CommRank
	Tag       int32
	Bytes     int64  // 0 if truncated, since the standard leaves the count open
	Digest    uint32 // 0 if truncated
	Truncated bool
}

// A Scenario is a program and what every run of it must give.
type Scenario struct {
	Trace *traces.Trace
	// Deliveries has each rank's receives, in no particular order.
	Deliveries      [][]Delivery
	Messages, Bytes int64
	Cancelled       int
	Truncates       bool
}

type builder struct {
	Scenario
	*traces.Writer
	program    *plan.Program
	random     *rand.Rand
	persistent map[[2]int]*plan.Op // sends, by rank and slot
}

// ownRequest is clear of a program's slots.
const ownRequest = 1 << 20

// Of returns a case's scenario.
func Of(c *cases.Case) (*Scenario, error) {
	p, err := plan.Outline(c)
	if err != nil {
		return nil, err
	}
	b := &builder{Writer: traces.NewWriter(nil, traces.Header{Ranks: c.Ranks}), program: p}
	b.random, b.persistent, b.Deliveries = rand.New(rand.NewPCG(c.Seed, 2)),
		map[[2]int]*plan.Op{}, make([][]Delivery, c.Ranks)
	b.eachMember(func(rank traces.WorldRank, name string, id traces.CommID) {
		made := traces.Event{Call: cmp.Or(constructors[name], traces.CommSplit), NewComm: id}
		b.Write(rank, &made)
	})
	p.Events(b.Writer, b.call)
	if b.random.IntN(3) == 0 {
		b.cancelSend(b.AddComm(traces.Comm{Group: []traces.WorldRank{0, 1}}), c.EagerLimit*b.random.Int64N(3))
	}
	b.eachMember(func(rank traces.WorldRank, _ string, id traces.CommID) {
		b.Write(rank, &traces.Event{Call: traces.CommFree, Comm: id})
	})
	err = b.Close()
	b.Scenario.Trace = b.Writer.Trace()
	return &b.Scenario, err
}

var constructors = map[string]traces.Call{
	"dup": traces.CommDup, "overtaking": traces.CommDupWithInfo,
	"subset": traces.CommCreateGroup, "inter": traces.IntercommCreate,
}

func (b *builder) eachMember(visit func(rank traces.WorldRank, name string, id traces.CommID)) {
	for i, name := range b.program.Comms {
		for _, rank := range cases.Members(name, len(b.program.Ranks)) {
			visit(traces.WorldRank(rank), name, traces.Self+1+traces.CommID(i))
		}
	}
}

func (b *builder) call(rank traces.WorldRank, op *plan.Op, e traces.Event) {
	if b.random.IntN(12) == 0 {
		b.Write(rank, &traces.Event{Call: traces.Compute, Duration: []traces.Time{3e3, 40e3, 1e6}[b.random.IntN(3)]})
	}
	switch {
	case op.Name == plan.Watch:
		return
	case e.Call.Persistent() && e.Call.Sends():
		b.persistent[[2]int{int(rank), op.Slot}] = op
	case e.Call.Sends():
		e.Send.Payload = b.send(int(rank), op)
	case e.Call == traces.Start || e.Call == traces.Startall:
		e.Started = make([]traces.Payload, len(op.Slots))
		for i, slot := range op.Slots {
			if send := b.persistent[[2]int{int(rank), slot}]; send != nil {
				e.Started[i] = b.send(int(rank), send)
			}
		}
	case e.Call == traces.Cancel:
		b.Cancelled++
	}
	if e.Call.Sends() && e.Call.Receives() && b.random.IntN(3) == 0 {
		e.Call, e.Request = mpi.In(mpi.Nonblocking, e.Call), ownRequest
		defer b.on(rank, traces.Wait)
	}
	b.Write(rank, &e)
}

func (b *builder) on(rank traces.WorldRank, call traces.Call) {
	b.Write(rank, &traces.Event{Call: call, Requests: []traces.RequestID{ownRequest}})
}

// send gives a message its bytes, and notes what its receiver must get.
func (b *builder) send(rank int, op *plan.Op) traces.Payload {
	if op.Send.Peer == plan.ProcNull {
		return traces.Payload{}
	}
	members := cases.Members(op.Comm, len(b.program.Ranks))
	to, source := members[op.Send.Peer], slices.Index(members, rank)
	if op.Comm == "inter" {
		to, source = op.Send.Peer+1-min(rank, 1), max(rank-1, 0)
	}
	data := b.message(op.Send.Count * b.program.Types[op.Send.Type].Size())
	d := Delivery{Source: traces.CommRank(source), Tag: int32(op.Send.Tag), Truncated: op.Send.TooLong}
	if !d.Truncated {
		d.Bytes, d.Digest = int64(len(data)), traces.Digest(data)
	}
	b.Deliveries[to], b.Truncates = append(b.Deliveries[to], d), b.Truncates || d.Truncated
	return traces.Payload{Data: data}
}

func (b *builder) message(size int64) []byte {
	data := make([]byte, 0, size+8)
	for int64(len(data)) < size {
		data = binary.LittleEndian.AppendUint64(data, b.random.Uint64())
	}
	b.Messages++
	b.Bytes += size
	return data[:size]
}

// cancelSend has rank 0 cancel a send that rank 1 never receives, or one that it has received.
func (b *builder) cancelSend(comm traces.CommID, size int64) {
	data := b.message(size)
	send := traces.Event{Call: []traces.Call{traces.Isend, traces.Issend}[b.random.IntN(2)],
		Comm: comm, Request: ownRequest}
	send.Send = traces.Buffer{Peer: 1, Count: size, Payload: traces.Payload{Data: data}}
	b.Write(0, &send)
	if b.random.IntN(2) == 0 {
		b.Cancelled++
	} else {
		b.Write(1, &traces.Event{Call: traces.Recv, Comm: comm, Recv: traces.Buffer{Count: size}})
		b.Deliveries[1] = append(b.Deliveries[1], Delivery{Bytes: size, Digest: traces.Digest(data)})
		b.Write(1, &traces.Event{Call: traces.Barrier, Comm: comm})
		b.Write(0, &traces.Event{Call: traces.Barrier, Comm: comm})
	}
	b.on(0, traces.Cancel)
	b.on(0, traces.Wait)
}
