package sim_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/setup"
	"github.com/rndv-project/rndv/internal/gen/windowgen"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// carriesWindows holds one random program against its generator's model. One in ten meets a fault that may be fatal.
func carriesWindows(seed uint64, observe func(string)) error {
	program, s := windowgen.New(seed), setup.Random(seed).WithAlgorithms()
	if seed%10 == 9 {
		s = s.Fatal()
	}
	scenario, err := traces.Parse([]byte(program.Text))
	if err != nil {
		return err
	}
	options, fetched := trial{observe: observe}.options(s), map[[2]int]uint32{}
	options.Data = true
	options.OnWire = func(e sim.WireEvent) {
		if e.Name == "fetched" {
			var fields struct{ Digest uint32 }
			text, _ := json.Marshal(e.Fields)
			_ = json.Unmarshal(text, &fields)
			fetched[[2]int{int(e.Message.Rank), int(e.Message.Index)}] = fields.Digest
		}
	}
	result, output, err := simulate(scenario, options)
	if err != nil {
		return err
	}
	for call, got := range fetched {
		if got != program.Fetched[call] {
			return fmt.Errorf("call %v fetched other bytes under %+v", call, s)
		}
	}
	switch {
	case result.Mismatched > 0:
	case result.Outcome == sim.Failed && seed%10 == 9:
		return judge(output)
	case result.Outcome == sim.Completed && result.Incomplete == "" && len(result.Leftovers) == 0 &&
		len(fetched) == len(program.Fetched) && result.CollectivesVerified == program.Results:
		return judge(output)
	}
	return fmt.Errorf("%d of %d fetches, and %d results wanted: %+v under %+v", len(fetched), len(program.Fetched), program.Results, result, s)
}

func TestWindowsAndCollectives(t *testing.T) {
	taken, failures, count := map[string]int{}, 0, max(*soak, 1000)
	for seed := *soakFrom; seed < *soakFrom+count && failures < 5; seed++ {
		if err := carriesWindows(seed, func(transition string) { taken[transition]++ }); err != nil {
			failures++
			t.Errorf("-soak-from %d: %v", seed, err)
		}
	}
	for _, transition := range declaredTransitions(t, "../internal/rma") {
		if taken[transition] == 0 {
			t.Errorf("no run took the transition %q", transition)
		}
	}
}

// inWindow wraps each rank's calls in a window of 1 MiB. Calls are parted by semicolons, and lack their rank and window.
func inWindow(ranks ...string) (script string) {
	for rank, calls := range ranks {
		for call := range strings.SplitSeq("win_allocate size: 1048576;"+calls+";win_free", ";") {
			name, arguments, _ := strings.Cut(strings.TrimSpace(call), " ")
			if mpi.Named(name) != nil && mpi.Named(name).Object == "win" {
				arguments = strings.TrimSuffix(`win: "w", `+arguments, ", ")
			}
			if name != "" {
				script += fmt.Sprintln(rank, name, arguments)
			}
		}
	}
	return script
}

func (r *run) sentFor(rank, index int32) string {
	var names []string
	for _, e := range r.events("send", "") {
		if e.Message != nil && e.Message.Rank == rank && e.Message.Index == index {
			names = append(names, e.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestHowAnAccessTravels(t *testing.T) {
	for _, c := range []struct{ setup, call, want string }{
		{"", "put count: 100000", "RDMA_WRITE"},
		{"", "get count: 100000", "RDMA_READ"},
		{"", `put count: 30000, target_count: 1, target_type: "vector(3, 10000, 20000, byte)"`, "RDMA_WRITE RDMA_WRITE RDMA_WRITE"},
		{"", `put count: 1000, target_count: 1, target_type: "vector(1000, 1, 2, byte)"`, "PUT ACK"},
		{"", `get count: 1000, target_count: 1, target_type: "vector(1000, 1, 2, byte)"`, "GET REPLY"},
		{"reg-fail", "put count: 40000", "PUT PUT ACK"},
		{"", `fetch_and_op type: "long", op: "sum"`, "FETCH_ADD"},
		{"", `fetch_and_op type: "long", op: "no_op"`, "FETCH_ADD"},
		{"", `compare_and_swap type: "int64_t"`, "COMPARE_SWAP"},
		{"", `fetch_and_op type: "long", op: "sum", disp: 4`, "GET_ACCUMULATE REPLY"},
		{"", `fetch_and_op type: "long", op: "max"`, "GET_ACCUMULATE REPLY"},
		{"", `accumulate type: "double", op: "sum"`, "ACCUMULATE ACK"},
		{"", `compare_and_swap type: "int"`, "COMPARE_AND_SWAP REPLY"},
	} {
		onEveryProfile(t, func(t *testing.T, profile string) {
			r := play(t, 2, profile+" "+c.setup, inWindow("win_fence;"+c.call+", target: 1;win_fence", "win_fence;win_fence")).clean()
			equal(t, c.call, r.sentFor(0, 2), c.want)
			equal(t, "the checker", judge(r.output), nil)
		})
	}
}

func TestOnlyRDMAGoesOnWhileTheTargetComputes(t *testing.T) {
	for call, waits := range map[string]bool{`put type: "double"`: false, `accumulate type: "double", op: "sum"`: true} {
		r := play(t, 2, "", inWindow(`win_lock_all assert: "nocheck";`+call+", target: 1;win_unlock_all", `compute duration_ns: 1000000`)).clean()
		equal(t, call, r.call(0, 3).Duration > 900_000, waits)
	}
}

func TestWindowsThatStall(t *testing.T) {
	const locked = `win_lock target: 0, lock: "%s";barrier;win_unlock target: 0`
	shared, exclusive := fmt.Sprintf(locked, "shared"), fmt.Sprintf(locked, "exclusive")
	play(t, 2, "", inWindow(shared, shared)).clean()
	for _, ranks := range [][]string{{shared, exclusive}, {"win_start group: [1];win_complete", ""}, {"win_post group: [1];win_wait", ""}, {"win_fence", "barrier"}} {
		r := play(t, 2, "", inWindow(ranks...))
		report, err := check.Trace(r.output)
		if err != nil || r.Outcome != sim.Deadlock || report.Verdict != check.Errors || report.Findings[0].Blame != check.Program {
			t.Errorf("%q: %s, %v, %+v", ranks, r.Outcome, err, report)
		}
	}
}

func TestAWrongAccessMovesNothing(t *testing.T) {
	for _, call := range []string{"put target: 1, disp: 1048570, count: 8", "put target: 7", "get target: 1, disp: -1", "put target: 1, disp: 4611686018427387904"} {
		r := play(t, 2, "", inWindow("win_fence;"+call+";win_fence", "win_fence;win_fence")).clean()
		equal(t, call, r.sentFor(0, 2), "")
		equal(t, "the checker accepts it", judge(r.output) == nil, false)
	}
}

func TestFileCallsTakeTheirTimeAndMaySynchronize(t *testing.T) {
	const script = `0 file_open file: "f", path: "x"
		0 file_write_at_all file: "f", offset: 0, duration_ns: 5000000
		0 send peer: 1
		0 file_close file: "f"
		1 file_open file: "f", path: "x"
		1 recv peer: 0
		1 file_write_at_all file: "f", offset: 1
		1 file_close file: "f"`
	equal(t, "where they synchronize", play(t, 2, "", script).Outcome, sim.Deadlock)
	equal(t, "its time", play(t, 2, "files_synchronize=off", script).clean().call(0, 1).Duration, 5_000_000)
}

func TestPartitionedRequestsMatchInTheOrderOfTheirMaking(t *testing.T) {
	onEveryProfile(t, func(t *testing.T, profile string) {
		r := play(t, 2, profile, `0 psend_init peer: 1, tag: 3, partitions: 2, count: 10, request: 0
			0 psend_init peer: 1, tag: 3, partitions: 1, count: 30000, request: 1
			0 startall requests: [1, 0]
			0 pready request: 1, partitions: [0]
			0 pready request: 0, partitions: [1]
			0 send peer: 1, tag: 3, count: 7
			0 pready request: 0, partitions: [0]
			0 waitall requests: [0, 1]
			1 precv_init peer: 0, tag: 3, partitions: 4, count: 5, request: 0
			1 precv_init peer: 0, tag: 3, partitions: 3, count: 10000, request: 1
			1 startall requests: [0, 1]
			1 recv peer: "any", tag: "any", count: 7
			1 parrived request: 0, partitions: [2]
			1 waitall requests: [0, 1]`).clean()
		results := r.call(1, 5).Results
		equal(t, "sizes and tag", fmt.Sprint(results[0].Bytes, results[1].Bytes, results[0].Tag), "20 30000 3")
		equal(t, "compared", r.Verified, 3)
		equal(t, "the checker", judge(r.output, check.HandleLeak), nil)
	})
}
