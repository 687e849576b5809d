// Package scenariogen makes random MPI programs that are legal and cannot
// deadlock, whatever the library buffers and however wildcards match.
//
// A program is a list of episodes, each a small exchange with tags of its own.
// Every rank makes its calls in the order of the episodes, and each episode can
// finish once those before it have, so the whole can. Ranks still run ahead of
// one another, and requests stay open across episodes.
package scenariogen

import (
	"bytes"
	"math/rand/v2"

	"github.com/rndv-project/rndv/traces"
)

// A Spec determines a program. Any sublist of its episodes is a program too,
// which is how a failure is shrunk.
type Spec struct {
	Ranks    int
	Episodes []uint64 // a seed for each
	// Thresholds are the sizes at which, and one byte to either side of
	// which, most messages lie.
	Thresholds []int64
}

// RandomSpec returns a small program's spec.
func RandomSpec(seed uint64, thresholds []int64) Spec {
	random := rand.New(rand.NewPCG(seed, 1))
	s := Spec{Ranks: 2 + random.IntN(5), Thresholds: thresholds, Episodes: make([]uint64, 1+random.IntN(10))}
	for i := range s.Episodes {
		s.Episodes[i] = random.Uint64()
	}
	return s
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
	Cancelled       int // operations whose cancel cannot fail in the model
	Truncates       bool
}

// Build makes the program.
func (s Spec) Build() (*Scenario, error) {
	var encoded bytes.Buffer
	b := &builder{
		spec: s, writer: traces.NewWriter(&encoded, traces.Header{Ranks: s.Ranks}),
		open: make([][]traces.RequestID, s.Ranks), types: map[string]traces.TypeID{},
	}
	b.scenario.Deliveries = make([][]Delivery, s.Ranks)
	world := communicator{id: traces.World}
	for rank := range traces.WorldRank(s.Ranks) {
		world.members = append(world.members, rank)
	}
	b.comms = []communicator{world}
	for _, seed := range s.Episodes {
		b.random = rand.New(rand.NewPCG(seed, 2))
		b.episode()
	}
	b.finish()
	if err := b.writer.Close(); err != nil {
		return nil, err
	}
	var err error
	b.scenario.Trace, err = traces.Parse(encoded.Bytes())
	return &b.scenario, err
}

type builder struct {
	spec     Spec
	random   *rand.Rand
	writer   *traces.Writer
	scenario Scenario
	comms    []communicator // the intra-communicators that are alive, world first
	types    map[string]traces.TypeID
	open     [][]traces.RequestID // by rank: started and not yet waited for
	names    int32                // requests, messages and tags given out
}

type communicator struct {
	id      traces.CommID
	members []traces.WorldRank
}

func (b *builder) chance(p float64) bool { return b.random.Float64() < p }

func pick[T any](b *builder, choices ...T) T { return choices[b.random.IntN(len(choices))] }

func (b *builder) fresh() int32 {
	b.names++
	return b.names
}

func (b *builder) call(rank traces.WorldRank, e traces.Event) { b.writer.Write(rank, &e) }

// post makes a call, and leaves its request open if it has one.
func (b *builder) post(rank traces.WorldRank, e traces.Event) traces.RequestID {
	if e.Call.Nonblocking() {
		e.Request = traces.RequestID(b.fresh())
		b.open[rank] = append(b.open[rank], e.Request)
	}
	b.call(rank, e)
	return e.Request
}

func (b *builder) on(rank traces.WorldRank, call traces.Call, requests ...traces.RequestID) {
	b.call(rank, traces.Event{Call: call, Requests: requests})
}

// drain completes a rank's open requests, by one of the wait and test families.
func (b *builder) drain(rank traces.WorldRank) {
	open := b.open[rank]
	if b.open[rank] = nil; len(open) == 0 {
		return
	}
	b.random.Shuffle(len(open), func(i, j int) { open[i], open[j] = open[j], open[i] })
	switch call := pick(b, traces.Waitall, traces.Testall, traces.Wait, traces.Test, traces.Waitany, traces.Testany, traces.Waitsome, traces.Testsome); {
	case call == traces.Wait || call == traces.Test:
		for _, id := range open {
			if b.chance(0.2) {
				b.on(rank, traces.RequestGetStatus, id)
			}
			b.on(rank, call, id)
		}
	case call.Chooses():
		for range open {
			b.on(rank, call, open...)
		}
	default:
		b.on(rank, call, open...)
	}
}

func (b *builder) episode() {
	rank := traces.WorldRank(b.random.IntN(b.spec.Ranks))
	if b.chance(0.4) {
		b.call(rank, traces.Event{Call: traces.Compute, Duration: pick[traces.Time](b, 3_000, 40_000, 1_000_000)})
	}
	pick(b,
		b.message, b.message, b.message, b.message, b.burst, b.burst, b.fanIn, b.fanIn, b.ring,
		b.persistent, b.probed, b.readySend, b.cancel, b.collective, b.collective, b.split, b.bridge,
	)(pick(b, b.comms...))
	for rank := range traces.WorldRank(b.spec.Ranks) {
		if b.chance(0.3) {
			b.drain(rank)
		}
	}
}

func (b *builder) finish() {
	b.random = rand.New(rand.NewPCG(uint64(b.names), 3))
	for rank := range traces.WorldRank(b.spec.Ranks) {
		b.drain(rank)
	}
	for _, c := range b.comms[1:] {
		b.free(c)
	}
}
