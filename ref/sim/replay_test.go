package sim_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

func Example() {
	trace, _ := traces.Parse([]byte(`{"format": "rndv-trace", "version": 1, "ranks": 2}
		{"rank": 0, "call": "send", "peer": 1, "count": 65536}
		{"rank": 1, "call": "recv", "peer": 0, "count": 65536}`))
	result, _ := sim.Run(trace, sim.Options{Settings: []string{"protocol=rget"}, OnWire: func(e sim.WireEvent) {
		if e.Kind == "send" {
			fmt.Println(e.Rank, "→", e.Peer, e.Name)
		}
	}})
	fmt.Println(result.Outcome, result.Protocols)
	// Output:
	// 0 → 1 RTS
	// 1 → 0 RDMA_READ
	// 1 → 0 FIN
	// completed map[rget:1]
}

func finalized(ranks int) (script string) {
	for rank := range ranks {
		script += fmt.Sprintf("\n%d finalize", rank)
	}
	return script
}

func TestHeadToHead(t *testing.T) {
	const script = "0 send peer: 1, count: 9000\n0 recv peer: 1, count: 9000\n1 send peer: 0, count: 9000\n1 recv peer: 0, count: 9000"
	onEveryProfile(t, func(t *testing.T, profile string) {
		play(t, 2, profile+" eager_limit=9000", script).clean()
		r := play(t, 2, profile+" eager_limit=8999", script)
		equal(t, "outcome", r.Outcome, sim.Deadlock)
		equal(t, "the send never returns", r.call(0, 0).Pending, true)
	})
}

// Each recording here went through because its first message was buffered.
func TestPinsAreReleased(t *testing.T) {
	const relay = `
		1 send peer: 0, count: 8
		1 send peer: 2, count: 8
		2 recv peer: 1, count: 8
		2 send peer: 0, count: 8
	`
	const from1, from2 = `source: 1, tag: 0, bytes: 8`, `source: 2, tag: 0, bytes: 8`
	const testsTooSoon = `
		0 test request: 1, status: {}
		0 send peer: 1, tag: 2, count: 0
		1 recv peer: 0, tag: 2, count: 0
		1 recv peer: 0, count: 8
	`
	for name, c := range map[string]struct {
		script   string
		diverged int64
	}{
		"receive": {relay + `0 recv peer: "any", count: 8, status: {` + from2 + `}
			0 recv peer: "any", count: 8, status: {` + from1 + `}`, 2},
		"nonblocking receive": {relay + `0 irecv peer: "any", count: 8, request: 1
			0 irecv peer: "any", count: 8, request: 2
			0 waitall requests: [1, 2], results: [{index: 0, ` + from2 + `}, {index: 1, ` + from1 + `}]`, 2},
		"matched probe": {relay + `0 mprobe peer: "any", message: 1, status: {` + from2 + `}
			0 mrecv message: 1, count: 8
			0 mprobe peer: "any", message: 1, status: {` + from1 + `}
			0 mrecv message: 1, count: 8`, 2},
		"test": {"0 isend peer: 1, count: 8, request: 1" + testsTooSoon, 1},
		"persistent test": {"0 send_init peer: 1, count: 8, request: 1\n0 start request: 1" + testsTooSoon +
			"0 start request: 1\n0 wait request: 1\n0 request_free request: 1\n1 recv peer: 0, count: 8", 1},
		"wait-any": {`
			0 isend peer: 1, count: 8, request: 1, buffer: 4096
			0 isend peer: 2, count: 8, request: 2
			0 waitany requests: [1, 2], status: {index: 0}
			0 irecv peer: 2, count: 8, request: 1, buffer: 4096
			0 send peer: 1, tag: 2, count: 0
			0 waitall requests: [1, 2]
			1 recv peer: 0, tag: 2, count: 0
			1 recv peer: 0, count: 8
			2 recv peer: 0, count: 8
			2 send peer: 0, count: 8`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryProfile(t, func(t *testing.T, profile string) {
				equal(t, "buffered", play(t, 3, profile, c.script+finalized(3)).clean().Diverged, 0)
				r := play(t, 3, profile+" eager_limit=0", c.script+finalized(3)).clean()
				equal(t, fmt.Sprint("unbuffered: ", r.Divergences), r.Diverged, c.diverged)
				if err := judge(r.output); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func TestPinsHoldUnlessFree(t *testing.T) {
	script := `
		1 send peer: 0
		2 compute duration_ns: 1000000
		2 send peer: 0
		0 recv peer: "any", status: {source: 2, tag: 0, bytes: 1}
		0 recv peer: "any", status: {source: 1, tag: 0, bytes: 1}` + finalized(3)
	onEveryProfile(t, func(t *testing.T, profile string) {
		equal(t, "pinned", play(t, 3, profile, script).clean().call(0, 0).Results[0].Source, 2)
		equal(t, "free", play(t, 3, profile+" free", script).clean().call(0, 0).Results[0].Source, 1)
	})
}

func TestScenarioPollGivesUp(t *testing.T) {
	r := play(t, 2, "", "0 improbe peer: 1, message: 1\n0 send peer: 1\n0 mrecv message: 1\n1 recv peer: 0\n1 send peer: 0").clean()
	equal(t, "misses", r.call(0, 0).Misses, 1)
	equal(t, "the receive takes its place", r.call(0, 2).Call, traces.Recv)
}

func TestRunningOutOfCallsIsNoDeadlock(t *testing.T) {
	const waits = "%d recv peer: %d, returned: false\n"
	cut := play(t, 3, "", fmt.Sprintf(waits+waits, 0, 1, 1, 2)+"2 init")
	equal(t, "behind a rank that was stopped", cut.Outcome, sim.Completed)
	equal(t, "it says so", strings.Contains(cut.Incomplete, "rank 2"), true)
	equal(t, "a cycle beside it", play(t, 3, "", fmt.Sprintf(waits+waits, 0, 1, 1, 0)+"2 init").Outcome, sim.Deadlock)

}

func TestRecordedPayloadIsCompared(t *testing.T) {
	for got, mismatches := range map[string]int64{"0102": 0, "0103": 1} {
		trace := parse(t, 2, `0 send peer: 1, count: 2, data: "0102"
			1 recv peer: 0, count: 2, status: {source: 0, tag: 0, bytes: 2, data: "`+got+`"}`+finalized(2))
		trace.Payload = traces.PayloadFull
		result, err := sim.Run(trace, sim.Options{})
		equal(t, "error", err, nil)
		equal(t, got, result.Mismatched, mismatches)
	}
}

func TestContextsAreReused(t *testing.T) {
	const use = "%[1]d comm_dup newcomm: \"c\"\n%[1]d barrier comm: \"c\"\n%[1]d comm_free comm: \"c\"\n"
	play(t, 2, "portals4", strings.Repeat(fmt.Sprintf(use, 0)+fmt.Sprintf(use, 1), 4200)).clean()
}

func TestInvalidArgumentsAreReported(t *testing.T) {
	for line, class := range map[string]traces.ErrorClass{
		"send peer: 2": traces.ErrRank, "send peer: 1, tag: -5": traces.ErrTag, "recv peer: 1, count: -1": traces.ErrCount,
		`send peer: 1, comm: "null"`: traces.ErrComm, `send peer: 1, type: "null"`: traces.ErrType, "bcast root: 7": traces.ErrRoot,
	} {
		r := play(t, 2, "", "0 "+line).clean()
		equal(t, line, r.call(0, 0).Error, class)
		if judge(r.output) == nil || judge(r.output, check.InvalidArgument) != nil {
			t.Errorf("%s: %v", line, judge(r.output))
		}
	}
}

func TestRefusals(t *testing.T) {
	huge := parse(t, 2, "0 send peer: 1, tag: 9000000, count: 1099511627776\n1 recv peer: 0, tag: 9000000, count: 1099511627776")
	if result, err := sim.Run(huge, sim.Options{}); err != nil || result.Outcome != sim.Completed {
		t.Errorf("a terabyte by RDMA: %v, %v", result.Outcome, err)
	}
	set := func(s ...string) sim.Options { return sim.Options{Settings: s} }
	for want, options := range map[string]sim.Options{
		`did you mean "eager_limit"`: set("eager_limt=1"),
		"KEY=VALUE":                  set("rails"),
		"from 1 to 4":                set("rails=5"),
		"not a size":                 set("eager_limit=big"),
		"rput, rget, r3":             set("protocol=put"),
		"needs RDMA":                 set("transport=ud", "protocol=rget"),
		"over srq_size":              set("srq_size=4", "srq_limit=5"),
		"r3_limit":                   set("protocol=r3"),
		"MPI_TAG_UB":                 {Profile: "portals4"},
		`did you mean "portals4"`:    {Profile: "portals"},
		`did you mean "drop"`:        {Faults: []string{"drp"}},
		"from 0 to 1":                {Faults: []string{"drop:NaN"}},
		"no call 0:9":                {Faults: []string{"drop@0:9"}},
	} {
		if _, err := sim.Run(huge, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q in it", options, err, want)
		}
	}
}

// TestNonsenseNeverPanics runs calls drawn at random, with arguments and results to match.
func TestNonsenseNeverPanics(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		small := func() int32 { return random.Int32N(3) }
		odd := func(values ...int64) int64 {
			if random.IntN(6) > 0 {
				return int64(small())
			}
			return values[random.IntN(len(values))]
		}
		peer := func() traces.CommRank {
			return traces.CommRank(odd(int64(traces.AnySource), int64(traces.AnySource), int64(traces.ProcNull), int64(traces.RootHere), 9))
		}
		side := func() traces.Buffer {
			return traces.Buffer{
				Peer: peer(), Tag: int32(odd(int64(traces.AnyTag), -4)) / 2 * 2, Type: traces.TypeID(odd(-1)), Place: traces.Place(small()),
				Count: odd(-1, 20000, 20000, 1<<40, 1<<62), Counts: []int64{odd(-1), 1}[:small()],
			}
		}
		var encoded bytes.Buffer
		w := traces.NewWriter(&encoded, traces.Header{Ranks: 3, Kind: []traces.Kind{traces.Scenario, traces.Recording}[seed%2]})
		w.AddComm(traces.Comm{Group: []traces.WorldRank{2}, Remote: []traces.WorldRank{0}})
		w.AddType(traces.Type{Expr: "vector(2, 1, -3, int)"})
		w.AddType(traces.Type{Expr: "resized(int, 0, 2)"})
		for range 60 {
			e := traces.Event{
				Call: traces.Call(random.IntN(int(traces.TypeFree) + 1)), Comm: traces.CommID(odd(-1, -2) * odd(1) % 3), NewComm: traces.CommID(odd(-1)),
				Root: peer(), Request: traces.RequestID(odd(-1)), Message: traces.MessageID(odd(-1)), Send: side(), Recv: side(),
				Duration: traces.Time(odd(-5, 1<<62)),
			}
			if random.IntN(4) > 0 {
				e.Call, e.Comm = traces.Isend+traces.Call(random.IntN(int(traces.BufferDetach-traces.Isend)+1)), traces.World
			}
			for i := range small() {
				e.Requests = append(e.Requests, traces.RequestID(odd(-1, -2)))
				if seed%2 == 1 {
					e.Results = append(e.Results, traces.Result{Index: i, HasStatus: true, Source: peer(), Tag: small(), Cancelled: small() == 0})
				}
			}
			w.Write(traces.WorldRank(small()), &e)
		}
		equal(t, "writing", w.Close(), nil)
		trace, err := traces.Parse(encoded.Bytes())
		equal(t, "reading", err, nil)
		options := sim.Options{Profile: sim.Profiles()[seed%3], Free: seed%5 == 0, Data: seed%7 == 0}
		if seed%11 == 0 {
			options.Faults = []string{"nic-error:0.2"}
		}
		if result, _, err := simulate(trace, options); err == nil && result.Mismatched > 0 || err != nil && !strings.Contains(err.Error(), "limit") {
			t.Errorf("seed %d: %v %v", seed, result.Mismatches, err)
		}
	}
}

func TestInspectShowsAnEventsEffect(t *testing.T) {
	var inspect func(traces.WorldRank) []sim.Table
	rows := map[string]string{}
	_, err := sim.Run(parse(t, 2, "0 send peer: 1, tag: 7, count: 5\n1 recv peer: \"any\", tag: 9"), sim.Options{
		OnStart: func(f func(traces.WorldRank) []sim.Table) { inspect = f },
		OnWire: func(e sim.WireEvent) {
			for _, table := range inspect(1) {
				rows[e.Name+": "+table.Title] = fmt.Sprint(table.Rows)
			}
		},
	})
	equal(t, "error", err, nil)
	equal(t, "posted", rows["posted: Posted receives"], "[[1:0 0 any 9 1]]")
	equal(t, "unexpected", rows["unexpected: Unexpected messages"], "[[0:0 0 0 7 5 EAGER]]")
}

func TestAnyTagWaitsForAReceiveThatIsHeldBack(t *testing.T) {
	script := `
		0 irecv peer: "any", tag: 1, request: 1
		0 irecv peer: "any", tag: 1, request: 2
		0 irecv peer: 1, tag: "any", request: 3
		0 waitall requests: [1, 2, 3], results: [{index: 0, source: 2, tag: 1}, {index: 1, source: 1, tag: 1}, {index: 2, source: 1, tag: 7}]
		1 send peer: 0, tag: 1
		1 send peer: 0, tag: 7
		2 compute duration_ns: 1000000
		2 send peer: 0, tag: 1` + finalized(3)
	equal(t, "tag", play(t, 3, "", script).clean().call(0, 3).Results[2].Tag, 7)
}

func TestThreadsRunBesideEachOther(t *testing.T) {
	const echo = "\n1 recv peer: 0\n1 send peer: 0"
	r := play(t, 2, "", "0 recv peer: 1, status: {source: 1, tag: 0}\n0 send peer: 1, thread: 1"+echo+finalized(2)).clean()
	equal(t, "the calls keep their places", r.call(0, 0).Call, traces.Recv)
	equal(t, "the receive outlasts the send", r.call(0, 0).Duration > r.call(0, 1).Duration, true)
	equal(t, "the checker", judge(r.output), nil)

	// The send had returned before the other thread's receive began, so a mutex may have ordered them.
	const exchange = "%[1]d send peer: %[2]d, count: 5000, start_ns: 10, duration_ns: %[3]d\n%[1]d recv peer: %[2]d, count: 5000, thread: 1, start_ns: 50, status: {source: %[2]d, tag: 0, bytes: 5000}\n"
	for duration, stalls := range map[int]bool{20: true, 90: false} {
		r = play(t, 2, "eager_limit=0", fmt.Sprintf(exchange, 0, 1, duration)+fmt.Sprintf(exchange, 1, 0, duration)+finalized(2))
		equal(t, "never a deadlock", r.Outcome, sim.Completed)
		equal(t, "it says so", strings.Contains(r.Incomplete, "another thread"), stalls)
	}
}

// A trace has a call where it returned, which for one that waits long is far from where it began.
func TestACallThatReturnsLateBeginsInTime(t *testing.T) {
	const late = "0 ssend peer: 1, tag: 1, thread: 1, start_ns: 1, duration_ns: 9000\n"
	script := strings.Repeat("0 recv peer: 1, start_ns: 5, status: {source: 1, tag: 0}\n", 1000) + late +
		"1 probe peer: 0, tag: 1\n" + strings.Repeat("1 send peer: 0\n", 1000) + "1 recv peer: 0, tag: 1"
	r := play(t, 2, "", script+finalized(2)).clean()
	equal(t, "its place", r.call(0, 1000).Call, traces.Ssend)
	equal(t, "the checker", judge(r.output), nil)
}

func TestAThreadDoesNotTakeTheNameOfARequestThatAnotherWaitsFor(t *testing.T) {
	r := play(t, 2, "", `0 irecv peer: 1, tag: 1, request: 0
		0 wait request: 0, start_ns: 5, duration_ns: 90, status: {source: 1, tag: 1}
		0 irecv peer: 1, tag: 2, request: 0, thread: 1, start_ns: 50
		0 wait request: 0, thread: 1, start_ns: 100, status: {source: 1, tag: 2}
		1 send peer: 0, tag: 2
		1 send peer: 0, tag: 1`+finalized(2)).clean()
	equal(t, "the first wait", r.call(0, 1).Results[0].Tag, 1)
}
