package ref_test

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/rndv-project/rndv/traces"
)

var chaosSeeds = flag.Int("chaos", 1500, "senseless traces to put through every operation")

// chaos is a trace that is well formed and makes no sense: any call, with
// arguments and results drawn from so few values that they often meet.
func chaos(t testing.TB, seed uint64) []byte {
	rng := rand.New(rand.NewPCG(seed, 7))
	rarely := func() bool { return rng.IntN(12) == 0 }
	pick := func(values ...int32) int32 { return values[rng.IntN(len(values))] }
	peer := func() traces.CommRank {
		return traces.CommRank(pick(0, 0, 1, 1, 2, int32(traces.AnySource), int32(traces.AnySource), int32(traces.ProcNull), int32(traces.RootHere)))
	}
	side := func() traces.Buffer {
		b := traces.Buffer{
			Peer: peer(), Tag: pick(0, 0, 0, 1, traces.AnyTag), Count: int64(pick(0, 1, 1, 2, 20000)), Type: traces.TypeID(rng.IntN(3)),
			Place: traces.Place(rng.IntN(3)), Addr: traces.Addr(4096 + rng.IntN(8)), Payload: traces.Payload{HasDigest: rarely(), Digest: rng.Uint32N(2)},
		}
		for range pick(0, 3, 3, 2) {
			b.Counts = append(b.Counts, rng.Int64N(2))
		}
		if once := rarely(); once && rarely() {
			b.Count, b.Type = int64(pick(-1, 1, 1<<30))<<pick(0, 32), traces.TypeID(pick(-1, 2))
		}
		return b
	}
	var calls []traces.Call
	for range 2 + rng.IntN(8) {
		call := traces.Call(rng.IntN(int(traces.Barrier) + 2))
		if rng.IntN(4) == 0 {
			call = traces.Call(rng.IntN(int(traces.TypeFree) + 1))
		} else if rarely() {
			call = traces.NeighborAllgather + traces.Call(rng.IntN(2))
		}
		calls = append(calls, call, traces.Call(pick(int32(traces.Isend), int32(traces.Irecv), int32(traces.Wait))))
	}
	oneSided := rng.IntN(3) == 0
	for i := 0; oneSided && i < 12; i++ {
		calls = append(calls, traces.ArmciInit+traces.Call(rng.IntN(int(traces.Load-traces.ArmciInit)+1)))
	}
	header := traces.Header{Ranks: 3, DirectAccesses: rng.IntN(2) == 0, Kind: []traces.Kind{traces.Scenario, traces.Recording}[rng.IntN(2)], Live: rarely()}
	if rng.IntN(2) == 0 {
		header.Stop = &traces.Stop{Reason: traces.TimedOut, Still: 1e10}
	}
	var out bytes.Buffer
	w := traces.NewWriter(&out, header)
	w.AddType(traces.Type{Expr: "int"})
	w.AddType(traces.Type{Expr: "vector(2, 1, -3, short)"})
	w.AddComm(traces.Comm{Group: []traces.WorldRank{2, 0}})
	w.AddComm(traces.Comm{Group: []traces.WorldRank{1}, Remote: []traces.WorldRank{0, 2}})
	for rank := range traces.WorldRank(3) {
		if oneSided && !rarely() {
			w.Write(rank, &traces.Event{Call: traces.ArmciMalloc, Value: 64, Access: &traces.Access{}})
			w.Write(rank, &traces.Event{Call: traces.ArmciCreateMutexes, Value: 2, Access: &traces.Access{}})
		}
		for left := rng.IntN(14); left > 0; left-- {
			e := traces.Event{
				Call: calls[rng.IntN(len(calls))], Send: side(), Recv: side(), Root: peer(), Request: traces.RequestID(rng.IntN(3)),
				Message: traces.MessageID(pick(0, 0, -1)), NewComm: traces.CommID(pick(-1, 2, 3)), Pending: left == 1 && rng.IntN(2) == 0,
			}
			if rarely() {
				e.Comm, e.Misses, e.Guessed, e.Overtaking = traces.CommID(rng.IntN(6)-2), rng.Int64N(2), rarely(), rarely()
				e.Error, e.Thread, e.Pending = traces.ErrorClass(pick(0, 0, 0, 1, 2, 3, 5)), pick(0, 0, 0, 1), e.Pending || rarely()
			}
			if e.Call.Blocking() == traces.NeighborAllgather && !rarely() {
				e.Neighbors = &traces.Neighborhood{Sources: []traces.CommRank{peer(), peer()}, Destinations: []traces.CommRank{peer()}}
			}
			for i := range pick(1, 1, 2, 3) {
				e.Requests = append(e.Requests, traces.RequestID(pick(0, 0, 1, 1, 2, -1, -2)))
				if header.Kind == traces.Recording && rng.IntN(3) > 0 {
					e.Results = append(e.Results, traces.Result{Index: i, HasStatus: !rarely(), Source: peer(), Tag: pick(0, 0, 1), Bytes: rng.Int64N(3), Cancelled: rarely()})
				}
			}
			if e.Call.OneSided() {
				e.Value, e.Access = rng.Int64N(2), chaoticAccess(rng, e.Call)
			}
			w.Write(rank, &e)
		}
		if rng.IntN(2) == 0 {
			w.Write(rank, &traces.Event{Call: traces.Finalize})
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func chaoticAccess(rng *rand.Rand, call traces.Call) *traces.Access {
	number := func() int64 { return []int64{0, 1, 2, 4, 4, 4, 8, 8, 8, 8, 16, 16, 60, -1, 1 << 62}[rng.IntN(15)] }
	a := &traces.Access{
		Peer: traces.WorldRank(rng.IntN(25) / 8), Counts: []int64{number()}, Element: traces.Element(rng.IntN(2)), Old: rng.Int64N(2), HasOld: rng.IntN(2) == 0,
		Local: traces.Layout{Addrs: []traces.Addr{traces.Addr(number())}}, Remote: traces.Layout{Addrs: []traces.Addr{traces.Addr(number())}},
		Notifies: call == traces.ArmciPut && rng.IntN(2) == 0, Flag: traces.Addr(number()), Vector: call.Transfers() && rng.IntN(3) == 0,
	}
	if call.Transfers() && !a.Vector && rng.IntN(2) == 0 {
		a.Counts, a.Local.Strides, a.Remote.Strides = append(a.Counts, number()), []int64{number()}, []int64{number()}
	}
	if call.Blocking() == traces.ArmciAcc {
		a.Element = traces.Element(rng.IntN(6))
		a.Scale = make([]byte, a.Element.Size())
	}
	return a
}

func TestSenselessTracesNeitherPanicNorHang(t *testing.T) {
	var seed uint64
	defer func() {
		if seed < uint64(*chaosSeeds) {
			t.Logf("at seed %d", seed)
		}
	}()
	for ; seed < uint64(*chaosSeeds) && !t.Failed(); seed++ {
		exercise(t, chaos(t, seed))
	}
}
