package explore_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/naive"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/explore"
	"github.com/rndv-project/rndv/traces"
)

var seeds = flag.Int("seeds", 500, "random programs to compare with brute force")

const recorded = `, "kind": "recording"`

// search returns the kinds that the checker and the search find between them.
func search(t testing.TB, text string, options explore.Options) (explore.Search, []explore.Race, map[check.Kind]bool) {
	t.Helper()
	trace, err := traces.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	report, err := check.Trace(trace)
	if err != nil {
		t.Fatal(err)
	}
	result, races, err := explore.Trace(trace, report.Findings, options)
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[check.Kind]bool{}
	for _, f := range report.Findings {
		kinds[f.Kind] = true
	}
	for _, race := range races {
		kinds[race.Consequence.Kind] = true
	}
	return result, races, kinds
}

func TestAgreesWithBruteForce(t *testing.T) {
	raced, clean := 0, 0
	for seed := range uint64(*seeds) {
		rng := rand.New(rand.NewPCG(seed, 2))
		m := naive.Random(rng, true)
		header := ""
		if seed%2 == 0 {
			m.Vary(rng)
		} else if m.Run(rng, 1<<20, 1) {
			header = recorded
		}
		text := m.Text(header, func(n int) int { return n })
		result, races, kinds := search(t, text, explore.Options{})
		// These programs never act on a choice, though a recording of one may look as if it did.
		if looksDependent := header != "" && (result.Followed > 0 || strings.Contains(text, "waitany")); looksDependent {
			continue
		}
		buffered, unbuffered := m.Enumerate(true), m.Enumerate(false)
		want := naive.Ends{Deadlock: buffered.Deadlock || unbuffered.Deadlock, Truncation: buffered.Truncation || unbuffered.Truncation}
		got := naive.Ends{Deadlock: kinds[check.Deadlock] || kinds[check.UnsafeSend], Truncation: kinds[check.Truncation]}
		// The checker may see a truncation that lies beyond a deadlock.
		if want.Deadlock && !slices.ContainsFunc(races, func(r explore.Race) bool { return r.Consequence.Kind == check.Truncation }) {
			got.Truncation = got.Truncation && want.Truncation
		}
		if got != want || !result.Complete && header == "" {
			t.Fatalf("seed %d: found %+v, want %+v; %+v\n%s", seed, got, want, result, text)
		}
		if len(races) > 0 {
			raced++
		} else if result.Choices > 0 && want == (naive.Ends{}) {
			clean++
		}
	}
	if raced < *seeds/30 || clean < *seeds/100 {
		t.Errorf("only %d programs had a race, and %d a harmless choice", raced, clean)
	}
}

// masterWorker records a server that answers whoever asks, in a random order.
func masterWorker(workers, tasks int, receive func(from, size int) string) string {
	rng := rand.New(rand.NewPCG(1, 1))
	calls := make([]strings.Builder, workers+1)
	for task := range tasks + workers {
		w, size := 1+rng.IntN(workers), 1+rng.IntN(100)
		if task >= tasks {
			w = task - tasks + 1
		}
		fmt.Fprintf(&calls[w], "send peer=0 count=%d at=worker.c:1;", size)
		calls[0].WriteString(receive(w, size))
		if task < tasks { // a farewell gets no answer
			fmt.Fprintf(&calls[0], "send peer=%d count=%d at=master.c:3;", w, size)
			fmt.Fprintf(&calls[w], "recv peer=0 count=%d at=worker.c:2;", size)
		}
	}
	var ranks []string
	for i := range calls {
		ranks = append(ranks, calls[i].String()+"finalize")
	}
	return naive.Script(recorded, ranks...)
}

func receiveAny(from, size int) string {
	return fmt.Sprintf("recv peer=any count=100 got=%d/0/%d at=master.c:1;", from, size)
}

func TestFollowsWhatTheProgramActsOn(t *testing.T) {
	for name, receive := range map[string]func(from, size int) string{
		"receive": receiveAny,
		"probe": func(from, size int) string {
			return fmt.Sprintf("probe peer=any got=%d/0/%d at=master.c:1; recv peer=%[1]d count=%[2]d at=master.c:2;", from, size)
		},
		"matched probe": func(from, size int) string {
			return fmt.Sprintf("mprobe peer=any got=%d/0/%d at=master.c:1; mrecv count=%[2]d at=master.c:2;", from, size)
		},
		"nonblocking": func(from, size int) string {
			return fmt.Sprintf("irecv peer=any count=100 request=0 at=master.c:1; wait request=0 got=%d/0/%d;", from, size)
		},
	} {
		result, _, kinds := search(t, masterWorker(15, 2000, receive), explore.Options{})
		if len(kinds) > 0 || result.Complete || result.Followed != 2015 {
			t.Errorf("%s: found %v; %+v", name, kinds, result)
		}
	}
}

// Rank 0 asks rank 3 for more only after a message with tag 1, which the trace cannot show.
func TestAnEventLoopRaisesNoRace(t *testing.T) {
	const event = "irecv peer=any tag=any request=0; test request=0 got="
	result, races, _ := search(t, naive.Script(recorded, event+"1/1/1; recv peer=3 tag=9;"+event+"2/2/1; finalize",
		"ssend peer=0 tag=1; send peer=3; finalize", "send peer=0 tag=2; finalize", "recv peer=1; send peer=0 tag=9; finalize"), explore.Options{})
	if len(races) > 0 || result.Complete {
		t.Errorf("%+v, races %v", result, races)
	}
}

func TestFindsALockThatIsHeldTooLong(t *testing.T) {
	const window = "\n" + `{"define": "comm", "name": "w", "ranks": "0-2", "object": "win"}`
	const create, lock, unlock, free = "win_create win=w;", "win_lock win=w target=0 lock=exclusive;", "win_unlock win=w target=0;", "win_free win=w"
	for holder, want := range map[string]int{lock + "recv peer=1;" + unlock: 1, lock + unlock + "recv peer=1;": 0} {
		result, _, kinds := search(t, naive.Script(window, create+free, create+lock+unlock+"send peer=2;"+free, create+holder+free), explore.Options{})
		if len(kinds) != want || kinds[check.Deadlock] != (want == 1) || !result.Complete {
			t.Errorf("%s: %v, %+v", holder, kinds, result)
		}
	}
}

func TestAnEmptyCollectiveOrdersNothing(t *testing.T) {
	for count, want := range []int{1, 0} {
		all := fmt.Sprintf("allreduce count=%d type=int;", count)
		_, races, _ := search(t, naive.Script("", "recv peer=any;"+all+"recv peer=2", "send peer=0;"+all, all+"send peer=0"), explore.Options{})
		if len(races) != want {
			t.Errorf("count %d: %v", count, races)
		}
	}
}

func TestManySendersCostLittle(t *testing.T) {
	const senders = 3000
	for _, tagged := range []int{0, 1} {
		calls := make([]string, 1+senders)
		for i := range senders {
			calls[0] += fmt.Sprintf("recv peer=any tag=%d;", i*tagged)
			calls[1+i] = fmt.Sprintf("send peer=0 tag=%d", i*tagged)
		}
		if result, _, _ := search(t, naive.Script("", calls...), explore.Options{Budget: 100 * senders}); !result.Complete {
			t.Errorf("%+v", result)
		}
	}
}

func TestFindsAStolenMessage(t *testing.T) {
	for name, first := range map[string]string{
		"receive":           "recv peer=any got=1/0/1",
		"receive and reply": "recv peer=any got=1/0/1; bsend peer=1 tag=5",
		"probe and receive": "probe peer=any got=1/0/1; recv peer=1",
	} {
		second := "send peer=0; finalize"
		if strings.Contains(first, "bsend") {
			second = "send peer=0; recv peer=0 tag=5; finalize"
		}
		_, races, _ := search(t, naive.Script(recorded, first+"; recv peer=2; finalize", second, "send peer=0; finalize"), explore.Options{})
		if len(races) == 0 || races[0].Consequence.Kind != check.Deadlock || races[0].Unbuffered || races[0].Events[1].Rank != 2 {
			t.Errorf("%s: %+v", name, races)
		}
	}
}

// gathers has rank 0 hear once from each other rank, in any order, in each of several steps.
func gathers(ranks, steps int, between string) string {
	calls := slices.Repeat([]string{strings.Repeat("send peer=0;"+between, steps)}, ranks)
	calls[0] = strings.Repeat(strings.Repeat("recv peer=any;", ranks-1)+between, steps)
	return naive.Script("", calls...)
}

func TestAGatherNeedsOneOrder(t *testing.T) {
	result, races, _ := search(t, gathers(40, 50, "barrier;"), explore.Options{})
	if !result.Complete || len(races) > 0 || result.Schedules != 2 {
		t.Errorf("%+v, races %v", result, races)
	}
}

func TestIndependentChoicesDoNotMultiply(t *testing.T) {
	var ranks []string
	for group := range 20 {
		send := fmt.Sprintf("send peer=%d", 3*group)
		ranks = append(ranks, "recv peer=any count=1; recv peer=any count=2", send, send)
	}
	if result, _, _ := search(t, naive.Script("", ranks...), explore.Options{}); !result.Complete || result.States > 1000 {
		t.Errorf("%+v", result)
	}
}

func TestABudgetBoundsTheSearch(t *testing.T) {
	text := strings.Replace(gathers(30, 3, "barrier;"), `"peer": "any"`, `"peer": "any", "count": 2`, 1)
	text = strings.ReplaceAll(text, "\"any\"}\n{\"rank\": 0, \"call\": \"recv\", \"peer\": \"any\"}", "\"any\"}\n{\"rank\": 0, \"call\": \"recv\", \"peer\": \"any\", \"count\": 3}")
	told := false
	result, _, _ := search(t, text, explore.Options{Budget: 500_000, Progress: func(int64, int64) { told = true }})
	if result.Complete || result.Steps > 510_000 || !told {
		t.Errorf("%+v, progress %v", result, told)
	}
}

func TestShardsCoverTheSearch(t *testing.T) {
	text := naive.Script("", "recv peer=any count=9; recv peer=any count=9; recv peer=any count=8; recv peer=any count=1",
		"send peer=0 count=3", "send peer=0 count=2", "send peer=0 count=9", "send peer=0")
	messages := func(options ...explore.Options) (all []string) {
		for _, o := range options {
			_, races, _ := search(t, text, o)
			for _, race := range races {
				all = append(all, race.Consequence.Message)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(all)))
	}
	whole := messages(explore.Options{})
	split := messages(explore.Options{Shard: 1, Shards: 3}, explore.Options{Shard: 2, Shards: 3}, explore.Options{Shard: 3, Shards: 3})
	if len(whole) != 4 || !slices.Equal(whole, split) {
		t.Errorf("whole %q, split %q", whole, split)
	}
}

func BenchmarkMasterWorker(b *testing.B) {
	text := masterWorker(15, 10000, receiveAny)
	for b.Loop() {
		search(b, text, explore.Options{})
	}
}

func Example() {
	trace, _ := traces.Parse([]byte(`{"format": "rndv-trace", "version": 1, "ranks": 3}
{"rank": 0, "call": "recv", "peer": "any"}
{"rank": 0, "call": "recv", "peer": 2}
{"rank": 1, "call": "send", "peer": 0}
{"rank": 2, "call": "send", "peer": 0}`))
	_, races, _ := explore.Trace(trace, nil, explore.Options{})
	fmt.Println(races[0].Consequence.Kind)
	// Output: deadlock
}

// Rank 0 needs nobody's data for a scan, so its send may come before rank 1's (6.11).
func TestARankMayLeaveAScanEarly(t *testing.T) {
	for collective, want := range map[string]int{"scan": 1, "exscan": 1, "allreduce": 0} {
		_, races, _ := search(t, naive.Script(recorded,
			collective+"; send peer=2; finalize",
			"send peer=2; "+collective+"; finalize",
			"recv peer=any got=1/0/1; "+collective+"; recv peer=0 got=0/0/1; finalize"), explore.Options{})
		if len(races) != want {
			t.Errorf("%s: %d races, want %d", collective, len(races), want)
		}
	}
}

func TestANeighborhoodOrdersOnlyNeighbors(t *testing.T) {
	for neighbors, want := range map[[3]string]int{{"[1]", "[0,2]", "[1]"}: 1, {"[1,2]", "[0,2]", "[0,1]"}: 0} {
		gather := func(rank int) string { return "neighbor_allgather sources=" + neighbors[rank] }
		_, races, _ := search(t, naive.Script(recorded,
			gather(0)+"; send peer=2; finalize",
			"send peer=2;"+gather(1)+"; finalize",
			"recv peer=any got=1/0/1;"+gather(2)+"; recv peer=0 got=0/0/1; finalize"), explore.Options{})
		if len(races) != want {
			t.Errorf("%v: %d races, want %d", neighbors, len(races), want)
		}
	}
}
