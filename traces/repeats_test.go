package traces_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/rndv-project/rndv/traces"
)

// Each of these makes a call differ from its loop's in one field.
var deviations = []func(*traces.Event){
	func(e *traces.Event) { e.Call = traces.Isendrecv },
	func(e *traces.Event) { e.Site++ },
	func(e *traces.Event) { e.Caller++ },
	func(e *traces.Event) { e.Request++ },
	func(e *traces.Event) { e.Comm++ },
	func(e *traces.Event) { e.Root++ },
	func(e *traces.Event) { e.Op++ },
	func(e *traces.Event) { e.Value++ },
	func(e *traces.Event) { e.Misses++ },
	func(e *traces.Event) { e.Start, e.Duration = 0, 0 },
	func(e *traces.Event) { e.Send.Peer++ },
	func(e *traces.Event) { e.Send.Tag++ },
	func(e *traces.Event) { e.Send.Type-- },
	func(e *traces.Event) { e.Send.Count++ },
	func(e *traces.Event) { e.Send.Addr++ },
	func(e *traces.Event) { e.Send.Uncommitted = true },
	func(e *traces.Event) { e.Send.Payload = traces.Payload{Data: []byte{byte(e.Start)}} },
	func(e *traces.Event) { e.Recv.Place = traces.InPlace },
	func(e *traces.Event) { e.Recv.Counts = []int64{int64(e.Start % 3)} },
	func(e *traces.Event) { e.Requests[1]++ },
	func(e *traces.Event) { e.Requests = e.Requests[:1] },
	func(e *traces.Event) { e.Results = append(e.Results, traces.Result{Index: 1}) },
	func(e *traces.Event) { e.Results[0].Index++ },
	func(e *traces.Event) { e.Results[0].Source++ },
	func(e *traces.Event) { e.Results[0].Tag++ },
	func(e *traces.Event) { e.Results[0].Bytes++ },
	func(e *traces.Event) { e.Results[0].Error++ },
	func(e *traces.Event) { e.Results[0].Modified = true },
}

func TestACallThatLeavesItsLoopIsReadAsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	w := traces.NewWriter(nil, traces.Header{Ranks: 1})
	for range 3 {
		w.AddFrame(traces.Frame{Site: w.AddSite(traces.Site{Line: 1})})
	}
	var written []traces.Event
	for i := range 30_000 {
		digest := traces.Payload{HasDigest: true, Digest: random.Uint32()}
		e := traces.Event{Call: traces.Sendrecv, Start: traces.Time(1000 * i), Duration: 1 + traces.Time(random.IntN(900)),
			Site: 1, Caller: 1, Request: 1, Root: 1, Op: 1, Requests: []traces.RequestID{1, 2},
			Send:    traces.Buffer{Peer: traces.CommRank(i % 3), Count: 1, Place: traces.At, Addr: 8, Payload: digest},
			Recv:    traces.Buffer{Count: 2},
			Results: []traces.Result{{HasStatus: true, Payload: digest}}}
		if random.IntN(10) == 0 {
			deviations[random.IntN(len(deviations))](&e)
		}
		w.Write(0, &e)
		written = append(written, e)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	cursor := w.Trace().Cursor(0)
	for i := range written {
		got := cursor.Next()
		if got == nil || !reflect.DeepEqual(*got, written[i]) {
			t.Fatalf("call %d (%v):\n got %+v\nwant %+v", i, cursor.Err(), got, written[i])
		}
		got.Name, got.Requests[0], got.Results[0].Tag = "a reader may edit what it is given", 7, 7
	}
}

func TestLongListsOfRequestsTakeRoomOnlyForWhatChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	list, written := make([]traces.RequestID, 2000), [][]traces.Event{nil}
	for range 3000 {
		n := len(list) - random.IntN(3)*random.IntN(3)
		list[random.IntN(n)] = traces.RequestID(random.IntN(1 << 20))
		written[0] = append(written[0], traces.Event{Call: traces.Waitany, Requests: slices.Clone(list[:n]),
			Results: []traces.Result{{Index: int32(random.IntN(n))}}})
	}
	data := encode(t, written)
	if len(data) > 40*len(written[0]) {
		t.Errorf("%d bytes for %d calls", len(data), len(written[0]))
	}
	for i, got := range eventsOf(t, parse(t, data))[0] {
		if want := written[0][i]; !slices.Equal(got.Requests, want.Requests) || got.Results[0].Index != want.Results[0].Index {
			t.Fatalf("call %d differs", i)
		}
	}
}
