package traces_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rndv-project/rndv/traces"
)

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parse(t testing.TB, data []byte) *traces.Trace {
	t.Helper()
	trace, err := traces.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func eventsOf(t testing.TB, trace *traces.Trace) [][]traces.Event {
	t.Helper()
	all := make([][]traces.Event, trace.Ranks)
	for rank := range all {
		c := trace.Cursor(traces.WorldRank(rank))
		for e := c.Next(); e != nil; e = c.Next() {
			all[rank] = append(all[rank], e.Clone())
		}
		if c.Err() != nil {
			t.Fatal(c.Err())
		}
	}
	return all
}

func encode(t testing.TB, events [][]traces.Event) []byte {
	t.Helper()
	var out bytes.Buffer
	w := traces.NewWriter(&out, traces.Header{Ranks: len(events), Kind: traces.Recording})
	w.AddType(traces.Type{Expr: "double"})
	for i := range events[0] {
		for rank := range events {
			w.Write(traces.WorldRank(rank), &events[rank][i])
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// exchange is a loop of blocking calls with times, and with digests if asked.
func exchange(calls int, digests bool) [][]traces.Event {
	rng := rand.New(rand.NewPCG(1, 2))
	events := make([][]traces.Event, 2)
	for rank := range events {
		var now traces.Time
		for i := range calls {
			side := traces.Buffer{Peer: traces.CommRank(1 - rank), Tag: int32(i % 4), Count: 512, Type: 1, Place: traces.At, Addr: 0x7ffc_1234_0000 + traces.Addr(i%4)<<12}
			e := traces.Event{Call: traces.Send, Send: side, Start: now + traces.Time(rng.IntN(5000)), Duration: traces.Time(1 + rng.IntN(5000))}
			if digests {
				e.Send.Payload = traces.Payload{Digest: rng.Uint32(), HasDigest: true}
			}
			if i%2 != rank {
				e.Call, e.Send, e.Recv = traces.Recv, traces.Buffer{}, side
				e.Results = []traces.Result{{HasStatus: true, Source: side.Peer, Tag: side.Tag, Bytes: 4096}}
			}
			events[rank], now = append(events[rank], e), e.Start+e.Duration
		}
	}
	return events
}

// Every release must read these samples of format version 1. Never change them.
func TestVersion1Samples(t *testing.T) {
	for _, name := range []string{"v1.rndv", "v1.jsonl"} {
		trace := parse(t, read(t, "testdata/"+name))
		events := eventsOf(t, trace)
		if trace.Damage != nil || len(events[0]) != 9 || len(events[1]) != 6 || len(events[2]) != 4 {
			t.Fatalf("%s: damage %v, events %v", name, trace.Damage, events)
		}
		wildcard := traces.Event{
			Call: traces.Irecv, Site: 1, Outcomes: []traces.Outcome{{Source: 2, Tag: 9}},
			Recv: traces.Buffer{Peer: traces.AnySource, Tag: traces.AnyTag, Count: 2, Type: 1, Place: traces.At, Addr: 0x7ffc00001000},
		}
		got := []any{
			events[0][3], events[0][5].Outcomes, events[0][5].Started, events[0][7].Misses, events[1][3].Send.Displs, events[1][4].Op,
			events[2][1].Duration, events[2][3].Call, events[2][3].Pending, trace.Comms[2], trace.Sites[1].String(), trace.Types[1].Library.Extent, *trace.Stop,
		}
		want := []any{
			wildcard, []traces.Outcome{{Fate: traces.Cancelled}}, []traces.Payload{{Digest: 0x0badf00d, HasDigest: true, Data: []byte{0xca, 0xfe}}},
			int64(4000000), []int64{0, 8, 16}, traces.OpMaxloc, traces.Time(5000), traces.Abort, true,
			traces.Comm{Name: "bridge", Group: []traces.WorldRank{0}, Remote: []traces.WorldRank{2, 1}, Overtaking: true},
			"halo.c:41", int64(20), traces.Stop{Reason: traces.TimedOut, Status: 124, At: 9000, Still: 5},
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
	if diff := cmp.Diff(eventsOf(t, parse(t, read(t, "testdata/v1.jsonl"))), eventsOf(t, parse(t, read(t, "testdata/v1.rndv")))); diff != "" {
		t.Error(diff)
	}
}

// Likewise for version 2, which adds how each process ended.
func TestVersion2Samples(t *testing.T) {
	for _, name := range []string{"v2.rndv", "v2.jsonl"} {
		trace := parse(t, read(t, "testdata/"+name))
		events := eventsOf(t, trace)
		got := []any{trace.Damage, trace.Processes[0].Early, trace.Processes[1].Exit, trace.Stop.Watched, trace.Lacks, events[0][2].Misses, events[1][1].MPIName()}
		want := []any{(*traces.Damage)(nil), true, &traces.Exit{
			Cause: traces.ByLibrary, At: 900, Error: "count", Message: "invalid count", Call: "MPI_Type_vector(count=-3)",
			Stack: []traces.Site{{File: "halo.c", Line: 12, Function: "main"}},
		}, true, []traces.Gap{traces.LacksProcesses}, int64(40), "MPI_Type_vector"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

// These are a run of record/testdata/surface.c, with windows, files, partitions and the digests of collectives.
func TestVersion2SamplesOfTheRestOfMPI(t *testing.T) {
	events := eventsOf(t, parse(t, read(t, "testdata/v2-surface.rndv")))
	if diff := cmp.Diff(eventsOf(t, parse(t, read(t, "testdata/v2-surface.jsonl"))), events); diff != "" {
		t.Error(diff)
	}
	if get := events[0][4]; get.Call != traces.Get || get.Extra.Target != 1 || get.Extra.Disp != 14 || get.Extra.Count != 2 {
		t.Errorf("rank 0's fifth call is %+v", get)
	}
}

func TestVersion2SamplesOfMemory(t *testing.T) {
	for _, name := range []string{"v2-memory.rndv", "v2-memory.jsonl"} {
		trace := parse(t, read(t, "testdata/"+name))
		events := eventsOf(t, trace)[0]
		caller := trace.Frames[trace.Frames[events[1].Caller].Caller]
		got := []any{
			trace.Sites[caller.Site].String(), trace.Objects[1].Layout.Members[1], trace.Objects[2].Caller, trace.Processes[0].Exception.Text,
			events[0].Memory.Segments, events[0].Memory.Separate, events[1].Memory.Recv, events[2].Memory.Send, events[2].Memory.Touches,
		}
		want := []any{
			"main.c:30", traces.Member{Name: "mass", Type: "double", Class: traces.Real, Offset: 8, Size: 8, Count: 1}, traces.FrameID(1), "ValueError: bad",
			[]traces.Addr{0x9000}, true, traces.Holder{Object: 2, Argument: 3, Size: 8}, traces.Holder{Object: 1, Offset: 8, Size: 32}, []traces.Touch{
				{Polls: true, Atomic: true, Site: 6, Addr: 0x9000, Length: 8, Count: 3, Stride: 16},
				{Kind: traces.Frees, Object: 2, Addr: 0x5000, Length: 8, Count: 1},
			},
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestLoopsTakeFewBytes(t *testing.T) {
	events := exchange(20000, false)
	data := encode(t, events)
	if !reflect.DeepEqual(eventsOf(t, parse(t, data)), events) {
		t.Error("the events changed")
	}
	if perCall := len(data) / 40000; perCall > 8 {
		t.Errorf("%d bytes a call", perCall)
	}
}

func TestAnOutcomeReachesItsCallAcrossChunks(t *testing.T) {
	events := exchange(20000, true)[:1]
	events[0][0] = traces.Event{Call: traces.Irecv, Request: 7, Recv: traces.Buffer{Peer: traces.AnySource}}
	events[0][19999] = traces.Event{Call: traces.Wait, Requests: []traces.RequestID{7}, Results: []traces.Result{{HasStatus: true, Source: 3}}}
	data := encode(t, events)
	if got, _ := eventsOf(t, parse(t, data))[0][0].OutcomeAt(0); got != (traces.Outcome{Source: 3}) {
		t.Errorf("the outcome is %+v", got)
	}
	if got, _ := eventsOf(t, parse(t, data[:len(data)/2]))[0][0].OutcomeAt(0); got.Fate != traces.Undecided {
		t.Errorf("with the wait cut off, the outcome is %+v", got)
	}
}

// prefixLength fails unless the trace is marked as damaged and holds only true events.
func prefixLength(t *testing.T, data []byte, whole [][]traces.Event) (events int, opened bool) {
	t.Helper()
	trace, err := traces.Parse(data)
	if err != nil {
		return 0, false
	}
	if trace.Damage == nil {
		t.Fatal("the damage is not reported")
	}
	for rank, got := range eventsOf(t, trace) {
		if len(got) > 0 && !reflect.DeepEqual(got, whole[rank][:len(got)]) {
			t.Fatalf("rank %d has events that were never written", rank)
		}
		events += len(got)
	}
	return events, true
}

func TestACutFileGivesEveryWholeEvent(t *testing.T) {
	whole := exchange(40, true)
	binary := encode(t, whole)
	var text bytes.Buffer
	if err := parse(t, binary).WriteText(&text); err != nil {
		t.Fatal(err)
	}
	for _, data := range [][]byte{binary, bytes.TrimSpace(text.Bytes())} {
		before := 0
		for size := range data {
			events, opened := prefixLength(t, data[:size], whole)
			if events != before && events != before+1 || (!opened && size > 100) {
				t.Fatalf("%d bytes give %d events, and one byte less %d", size, events, before)
			}
			before = events
		}
		if before != 80 {
			t.Errorf("all but the last byte gives %d of 80 events", before)
		}
	}
}

func TestADamagedFileGivesAPrefix(t *testing.T) {
	whole := exchange(4000, true)
	data := encode(t, whole)
	rng := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		at, damaged := rng.IntN(len(data)), bytes.Clone(data)
		damaged[at] ^= 1 << rng.IntN(8)
		events, opened := prefixLength(t, damaged, whole)
		if (!opened && at > 100) || events < (at-17000)*8000/len(data)*9/10 {
			t.Fatalf("damage at byte %d of %d leaves %d events", at, len(data), events)
		}
	}
}

func TestALaterVersionIsRefused(t *testing.T) {
	data := read(t, "testdata/v1.rndv")
	data[8] = 99
	if _, err := traces.Parse(data); err == nil || !strings.Contains(err.Error(), "version 99") {
		t.Errorf("got %v", err)
	}
}

func Example() {
	var file bytes.Buffer
	w := traces.NewWriter(&file, traces.Header{Ranks: 2})
	w.Write(0, &traces.Event{Call: traces.Send, Send: traces.Buffer{Peer: 1, Count: 64}})
	w.Write(1, &traces.Event{Call: traces.Recv, Recv: traces.Buffer{Peer: traces.AnySource, Count: 64}})
	if err := w.Close(); err != nil {
		panic(err)
	}
	trace, _ := traces.Parse(file.Bytes())
	_ = trace.WriteText(os.Stdout)
	fmt.Println(trace.Cursor(1).Next().MPIName())
	// Output:
	// {"format":"rndv-trace","version":2,"ranks":2,"kind":"scenario","sealed":true}
	// {"rank": 0, "call": "send", "peer": 1, "count": 64}
	// {"rank": 1, "call": "recv", "peer": "any", "count": 64}
	// {"end": true}
	// MPI_Recv
}

func TestATraceInMemoryIsTheFilesTrace(t *testing.T) {
	for _, data := range [][]byte{read(t, "testdata/v1.jsonl"), read(t, "testdata/v1-armci.jsonl"), encode(t, exchange(9000, true))} {
		stored := parse(t, data)
		w := traces.NewWriter(nil, stored.Header)
		w.CopyTables(&stored.Tables)
		for rank, events := range eventsOf(t, stored) {
			for i := range events {
				w.Write(traces.WorldRank(rank), &events[i])
			}
		}
		if w.Trace() != nil || w.Close() != nil {
			t.Fatal("the trace is there before Close, or that fails")
		}
		if kept := w.Trace(); !reflect.DeepEqual(eventsOf(t, kept), eventsOf(t, stored)) || kept.Features(0) != stored.Features(0) {
			t.Error("the trace in memory has other events")
		}
	}
}
