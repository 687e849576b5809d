package schedules_test

import (
	"flag"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/calls/schedules"
	"github.com/rndv-project/rndv/internal/testkit/naive"
	"github.com/rndv-project/rndv/traces"
)

var programs = flag.Int("programs", 300, "random programs to compare with brute force")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// searchProgram returns the endings of the runs that a frontier asks for. With shortcuts, it may work runs out.
func searchProgram(t *testing.T, code [][]instruction, f *schedules.Frontier, seed uint64, shortcuts bool) (map[ending]bool, int) {
	t.Helper()
	rng := rand.New(rand.NewPCG(seed, 7))
	text, first := rerun(code, nil, rng)
	must(f.Add(must(traces.Parse([]byte(text))), nil, shortcuts))
	endings, runs := map[ending]bool{first: true}, 1
	for order := must(f.Next(false)); order != nil; order = must(f.Next(false)) {
		text, end := rerun(code, order.Follow, rng)
		recording := must(traces.Parse(must(schedules.Pinned([]byte(text), order.Follow, nil))))
		if !must(f.Add(recording, order, shortcuts && end.failures == first.failures)) {
			t.Fatalf("seed %d: no run in which %s\n%+v\n%s", seed, order.What, code, text)
		}
		endings[end], runs = true, runs+1
	}
	if left := f.Left(); left.Orders > 0 || len(left.Gaps) > 0 {
		t.Fatalf("seed %d leaves %+v", seed, left)
	}
	return endings, runs
}

// faults lists each place where a rank fails, and each deadlock.
func faults(endings map[ending]bool) []string {
	var all []string
	for e := range endings {
		if all = append(all, strings.Fields(e.failures)...); e.stuck != "" {
			all = append(all, "stuck at "+e.stuck)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestAgreesWithBruteForceOnProgramsThatBranch(t *testing.T) {
	hidden, proved, runs, wanted := 0, 0, 0, 0
	for seed := range uint64(*programs) {
		code := randomProgram(rand.New(rand.NewPCG(seed, 1)))
		want := everyEnding(code)
		got, n := searchProgram(t, code, &schedules.Frontier{Most: 1000}, seed, false)
		if runs, wanted = runs+n, wanted+len(want); !maps.Equal(got, want) {
			t.Fatalf("seed %d: the runs end as\n%v, not\n%v\n%+v", seed, got, want, code)
		}
		if got, _ := searchProgram(t, code, &schedules.Frontier{Most: 1000}, seed, true); !slices.Equal(faults(got), faults(want)) {
			t.Fatalf("seed %d: with shortcuts the runs show %q, not %q\n%+v", seed, faults(got), faults(want), code)
		}
		shards := map[ending]bool{}
		for shard := range 3 {
			part, _ := searchProgram(t, code, &schedules.Frontier{Most: 1000, Shard: shard, Shards: 3}, seed, false)
			maps.Copy(shards, part)
		}
		if !maps.Equal(shards, want) {
			t.Fatalf("seed %d: the shards have %d of %d endings", seed, len(shards), len(want))
		}

		text, first := rerun(code, nil, rand.New(rand.NewPCG(seed, 7)))
		result := must(schedules.OfTrace(must(traces.Parse([]byte(text))), nil, schedules.Options{}))
		remains := !slices.Equal(faults(map[ending]bool{first: true}), faults(want))
		if result.Complete && len(result.Races) == 0 && first.stuck == "" && remains {
			t.Fatalf("seed %d: the search of one trace is complete, and %q remain\n%s", seed, faults(want), text)
		}
		if remains {
			hidden++
		} else if result.Complete {
			proved++
		}
	}
	t.Logf("%d programs hide a fault from one run, and %d are proved from it; %d runs for %d endings", hidden, proved, runs, wanted)
	if hidden < *programs/4 || proved < *programs/50 {
		t.Error("that is too few")
	}
}

// halo has each rank of a ring hear from both neighbors in each step, in either order.
func halo(ranks, steps int) [][]instruction {
	code := make([][]instruction, ranks)
	for r := range code {
		for step := range steps {
			recv := instruction{call: "recv", peer: anyone, tag: step}
			code[r] = append(code[r], instruction{call: "send", peer: (r + 1) % ranks, tag: step},
				instruction{call: "send", peer: (r + ranks - 1) % ranks, tag: step}, recv, recv)
		}
	}
	return code
}

func TestIndependentChoicesAddUp(t *testing.T) {
	// Of the 4,096 orders, a rank can tell 8 apart.
	if _, runs := searchProgram(t, halo(4, 3), &schedules.Frontier{Most: 100}, 1, true); runs > 4*8 {
		t.Errorf("%d runs", runs)
	}
}

func TestALaterRoundIsTriedFirst(t *testing.T) {
	lucky, _ := rerun(halo(4, 3), nil, rand.New(rand.NewPCG(1, 1)))
	withOneTag := regexp.MustCompile(`"tag": ?"?\d"?`).ReplaceAllString(lucky, `"tag": 0`)
	f := schedules.Frontier{Most: 100}
	must(f.Add(must(traces.Parse([]byte(withOneTag))), nil, true))
	if calls := must(f.Next(false)).Calls; calls[1].Index/4 <= calls[0].Index/4 {
		t.Errorf("the first order has %+v", calls)
	}
}

func TestWhatARerunCannotForceIsNamed(t *testing.T) {
	const window = "\n" + `{"define": "comm", "name": "w", "ranks": "0-1", "object": "win"}`
	const fetch = "fetch_and_op win=w target=0 type=int op=sum;"
	for calls, want := range map[string]string{
		"isend peer=0 request=0; cancel request=0; wait request=0":                       "MPI_Cancel",
		"irecv peer=0 request=0; cancel request=0; wait request=0":                       "",
		"win_create win=w; win_fence win=w;" + fetch + "win_fence win=w":                 "MPI_Fetch_and_op",
		"win_create win=w; win_lock_all win=w;" + fetch + "win_unlock_all win=w":         "",
		"win_create win=w; win_post win=w group=[]; win_test win=w; iprobe peer=0 tag=1": "MPI_Win_test",
	} {
		got := must(schedules.Unforcible(must(traces.Parse([]byte(naive.Script(window, calls, calls))))))
		if len(got) != min(len(want), 1) || want != "" && !strings.Contains(got[0].What, want) {
			t.Errorf("%s: %v", calls, got)
		}
	}
}
