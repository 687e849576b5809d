// Package armcigen makes random one-sided scenarios that have no race, and
// knows from a naive sequential model what every read in them must return.
package armcigen

import (
	"fmt"
	"math/rand/v2"

	"github.com/rndv-project/rndv/traces"
)

// A Spec determines a scenario. Any of its episodes may be left out, to shrink it.
type Spec struct {
	Ranks    int
	Episodes []uint64 // the seed of each
}

// RandomSpec returns a scenario of a few ranks and episodes.
func RandomSpec(seed uint64) Spec {
	random := rand.New(rand.NewPCG(seed, 11))
	s := Spec{Ranks: 2 + random.IntN(MaxRanks-1)}
	for range 1 + random.IntN(6) {
		s.Episodes = append(s.Episodes, random.Uint64())
	}
	return s
}

// Settings returns simulator settings, under most of which transfers are cut into many chunks.
func Settings(seed uint64) []string {
	random := rand.New(rand.NewPCG(seed, 12))
	return []string{fmt.Sprint("armci_buffers=", 1+random.IntN(4)),
		fmt.Sprint("armci_buffer_size=", []int{256, 256, 300, 512, 32768}[random.IntN(5)])}
}

// A Scenario is a program and what it must read. Its ranks end by loading all their shared memory.
type Scenario struct {
	Trace  *traces.Trace
	Events [][]traces.Event // by rank
	Reads  []Read
}

// A Read is what one load must return.
type Read struct {
	Rank  traces.WorldRank
	Index int
	Data  []byte
}

// Build makes the scenario.
func (s Spec) Build() (*Scenario, error) {
	if s.Ranks < 2 || s.Ranks > MaxRanks {
		return nil, fmt.Errorf("a one-sided scenario has 2 to %d ranks, not %d", MaxRanks, s.Ranks)
	}
	b := &builder{Scenario: &Scenario{Events: make([][]traces.Event, s.Ranks)}, memory: make(model, s.Ranks)}
	for rank := range b.memory {
		b.memory[rank] = make([]byte, localBase+localSize)
	}
	b.everyone(traces.Event{Call: traces.ArmciMalloc, Value: sharedSize, Access: at(sharedBase)})
	b.everyone(traces.Event{Call: traces.ArmciCreateMutexes, Value: mutexes})
	for _, seed := range s.Episodes {
		b.random = rand.New(rand.NewPCG(seed, 13))
		b.episode()
		b.everyone(traces.Event{Call: traces.ArmciBarrier})
	}
	for rank := range b.ranks() {
		b.load(rank, sharedBase, sharedSize)
	}
	b.everyone(traces.Event{Call: traces.ArmciDestroyMutexes})
	b.everyone(traces.Event{Call: traces.ArmciFree, Access: at(sharedBase)})
	var err error
	b.Trace, err = Encode(traces.Header{}, b.Events)
	return b.Scenario, err
}

// Encode makes a trace of each rank's events.
func Encode(header traces.Header, events [][]traces.Event) (*traces.Trace, error) {
	header.Ranks = len(events)
	w := traces.NewWriter(nil, header)
	for rank := range events {
		for i := range events[rank] {
			w.Write(traces.WorldRank(rank), &events[rank][i])
		}
	}
	err := w.Close()
	return w.Trace(), err
}

// A WrongByte is the first difference between a run and the naive model.
type WrongByte struct {
	Rank      traces.WorldRank
	Index     int // of the load
	Address   int64
	Got, Want byte
}

func (w *WrongByte) Error() string {
	return fmt.Sprintf("call %d:%d finds %#02x at %#x, and the naive model %#02x",
		w.Rank, w.Index, w.Got, w.Address, w.Want)
}

// Verify holds a run of the scenario, call for call and with results, against the naive model.
func (s *Scenario) Verify(run *traces.Trace) error {
	for _, want := range s.Reads {
		cursor := run.Cursor(want.Rank)
		e := cursor.Next()
		for e != nil && cursor.Index() < int64(want.Index) {
			e = cursor.Next()
		}
		if e == nil || len(e.Results) != 1 || len(e.Results[0].Payload.Data) != len(want.Data) {
			return fmt.Errorf("call %d:%d returned nothing", want.Rank, want.Index)
		}
		for i, got := range e.Results[0].Payload.Data {
			if got != want.Data[i] {
				return &WrongByte{want.Rank, want.Index, int64(e.Access.Local.Base()) + int64(i), got, want.Data[i]}
			}
		}
	}
	return nil
}
