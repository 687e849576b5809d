package armci_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/armcigen"
	"github.com/rndv-project/rndv/internal/gen/setup"
	"github.com/rndv-project/rndv/internal/seam"
	"github.com/rndv-project/rndv/internal/seam/at"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

var scenarios = flag.Uint64("scenarios", 300, "random one-sided scenarios to run")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func simulate(input *traces.Trace, options sim.Options) (sim.Result, *traces.Trace) {
	var file bytes.Buffer
	options.Trace = &file
	result := must(sim.Run(input, options))
	return result, must(traces.Parse(file.Bytes()))
}

func optionsOf(s setup.Setup) sim.Options {
	return sim.Options{Profile: s.Profile, Settings: slices.Concat(s.Settings, armcigen.Settings(s.Seed)), Faults: s.Faults, Seed: s.Seed}
}

func TestRandomScenariosLeaveTheNaiveModelsMemory(t *testing.T) {
	taken := map[string]bool{}
	for seed := range *scenarios {
		s, options := must(armcigen.RandomSpec(seed).Build()), optionsOf(setup.Random(seed))
		options.OnTransition = func(transition string) { taken[transition] = true }
		result, run := simulate(s.Trace, options)
		if err := s.Verify(run); err != nil || result.Outcome != sim.Completed || len(result.Leftovers) > 0 {
			t.Fatalf("seed %d, %v %v: %v, %+v", seed, options.Settings, options.Faults, err, result)
		}
		for _, trace := range []*traces.Trace{s.Trace, run} {
			if report := must(check.Trace(trace)); len(report.Findings)+len(report.Undecided) > 0 {
				t.Fatalf("seed %d, as a %s: %+v %v", seed, trace.Kind, report.Findings, report.Undecided)
			}
		}
	}
	for _, transition := range []string{
		"armci mutex: unlocked, with waiters → handed to the first", "armci transfer: every buffer is in use → waits for one",
		"armci server: an extended header → the flag is set after the data",
	} {
		if !taken[transition] {
			t.Errorf("no run took %q", transition)
		}
	}
}

func TestFatalFaultsFailTheRunAndBlameNobody(t *testing.T) {
	failed := 0
	for seed := range *scenarios / 2 {
		s := must(armcigen.RandomSpec(seed).Build())
		result, run := simulate(s.Trace, optionsOf(setup.Random(seed).Fatal()))
		if result.Outcome == sim.Failed {
			failed++
		} else if err := s.Verify(run); err != nil {
			t.Fatalf("seed %d: %s, and %v", seed, result.Outcome, err)
		}
		if report := must(check.Trace(run)); report.Verdict == check.Errors {
			t.Fatalf("seed %d: %+v", seed, report.Findings)
		}
	}
	if failed == 0 {
		t.Error("no run failed")
	}
}

// With calls left out a scenario may race, hang or read anything, but the model is never at fault.
func TestWrongProgramsAreNotBlamedOnTheLibrary(t *testing.T) {
	seen := map[check.Kind]int{}
	for seed := range *scenarios {
		s, random := must(armcigen.RandomSpec(seed).Build()), rand.New(rand.NewPCG(seed, 0))
		for rank, events := range s.Events {
			s.Events[rank] = slices.DeleteFunc(events, func(e traces.Event) bool {
				return e.Call == traces.ArmciBarrier && seed%2 == 0 || !e.Call.Collective() && random.IntN(25) == 0
			})
		}
		result, run := simulate(must(armcigen.Encode(traces.Header{}, s.Events)), optionsOf(setup.Random(seed)))
		findings := must(check.Trace(run)).Findings
		for _, f := range findings {
			if seen[f.Kind]++; f.Blame == check.Library {
				t.Fatalf("seed %d: %+v", seed, findings)
			}
		}
		if hangs := slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Kind == check.Deadlock }); hangs && result.Outcome != sim.Deadlock {
			t.Fatalf("seed %d is %s: %+v", seed, result.Outcome, findings)
		}
	}
	if seen[check.RMARace] == 0 || seen[check.Deadlock] == 0 || seen[check.BufferModified] == 0 {
		t.Errorf("the findings are only %v", seen)
	}
}

// Each variant must differ from the naive model, and the checker must see that from the trace alone.
func TestDefectsOfTheOriginalAreAbsentAndWouldBeCaught(t *testing.T) {
	for id, hooks := range map[string]*seam.Hooks{
		"armci-long-scale": at.Accumulating.With(func(a *traces.Access, _ *at.None) {
			if a.Vector && a.Element == traces.Long {
				a.Scale = []byte{1, 0, 0, 0, 0, 0, 0, 0}
			}
		}),
		"armci-early-flag": seam.Replacing(seam.FlagDelay, func(_, before int64) int64 { return before }),
	} {
		caught := 0
		for seed := range uint64(120) {
			s := must(armcigen.RandomSpec(seed).Build())
			_, run := simulate(s.Trace, sim.Options{Settings: armcigen.Settings(seed), Seams: hooks})
			findings := must(check.Trace(run)).Findings
			blamed := slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Blame == check.Library })
			if wrong := s.Verify(run) != nil; wrong != blamed {
				t.Errorf("%s, seed %d: the result is wrong: %v; findings: %+v", id, seed, wrong, findings)
			} else if wrong {
				caught++
			}
		}
		if caught == 0 {
			t.Errorf("%s is never caught", id)
		}
	}
}

func scenario(ranks int, lines ...string) *traces.Trace {
	text := fmt.Sprintf(`{"format": "rndv-trace", "ranks": %d}`, ranks)
	for rank := range ranks {
		text += fmt.Sprintf("\n"+`{"rank": %d, "call": "armci_malloc", "address": 4096, "size": 4096}`+"\n"+`{"rank": %[1]d, "call": "armci_create_mutexes", "count": 2}`, rank)
	}
	return must(traces.Parse([]byte(text + "\n" + strings.Join(lines, "\n"))))
}

func TestMutexesAreHandedOverInOrder(t *testing.T) {
	var lines []string
	for rank, delay := range []int{0, 300, 100, 200} {
		lines = append(lines, fmt.Sprintf(`{"rank": %d, "call": "compute", "time": "%dus"} {"rank": %[1]d, "call": "armci_lock", "peer": 1, "mutex": 0}
			{"rank": %[1]d, "call": "compute", "time": "1ms"} {"rank": %[1]d, "call": "armci_unlock", "peer": 1, "mutex": 0}`, rank, delay))
	}
	var inspect func(traces.WorldRank) []sim.Table
	var queue, granted []string
	simulate(scenario(4, lines...), sim.Options{
		OnStart: func(f func(traces.WorldRank) []sim.Table) { inspect = f },
		OnWire: func(e sim.WireEvent) {
			if tables := inspect(1); e.Name == "queued" {
				queue = nil
				for _, row := range tables[len(tables)-1].Rows {
					queue = append(queue, row[2]+" "+row[4])
				}
			} else if e.Name == "GRANT" && e.Kind == "receive" {
				granted = append(granted, fmt.Sprint(e.Rank))
			}
		},
	})
	if got := fmt.Sprint(queue, granted); got != "[0 holds 2 waits 3 waits 1 waits] [0 2 3 1]" {
		t.Errorf("the queue and the grants are %s", got)
	}
}

func TestBadRequestsAreRefusedAndTouchNothing(t *testing.T) {
	_, run := simulate(scenario(2,
		`{"rank": 0, "call": "armci_put", "peer": 1, "remote": [4096, 8191], "lengths": [1, 2], "data": "010203"}`,
		`{"rank": 0, "call": "armci_fence", "peer": 1}`,
		`{"rank": 0, "call": "armci_get", "peer": 1, "remote": 4095, "bytes": 2}`,
		`{"rank": 0, "call": "armci_fetch_add", "peer": 1, "remote": 8190, "value": 1}`,
		`{"rank": 0, "call": "armci_lock", "peer": 1, "mutex": 2}`,
		`{"rank": 0, "call": "armci_unlock", "peer": 1, "mutex": 0}`,
		`{"rank": 0, "call": "armci_put", "peer": 1, "remote": 4096, "bytes": 0, "flag": 4097, "value": 9}`,
		`{"rank": 0, "call": "armci_get", "peer": 1, "remote": 4096, "bytes": 2}`,
	), sim.Options{})
	var got []string
	cursor := run.Cursor(0)
	for e := cursor.Next(); e != nil; e = cursor.Next() {
		if got = append(got, e.Error.String()); len(e.Results) > 0 {
			got = append(got, fmt.Sprintf("%d", e.Results[0].Payload.Data))
		}
	}
	if want := "[success arg arg arg arg arg success success [0 9] success]"; fmt.Sprint(got[2:]) != want {
		t.Errorf("got %v, want %s", got[2:], want)
	}
}

// The original never frees the descriptors that it saves for a nonblocking vector get.
func TestSavedDescriptorsGoWithTheirBuffers(t *testing.T) {
	get := `{"rank": 0, "call": "armci_nbget", "peer": 1, "remote": [4096, 4200], "local": [0, 64], "lengths": [8, 16], "handle": 1}`
	result, _ := simulate(scenario(2, append(slices.Repeat([]string{get}, 50), `{"rank": 0, "call": "armci_wait", "handle": 1}`)...), sim.Options{Settings: []string{"armci_buffers=2"}})
	if result.Outcome != sim.Completed || len(result.Leftovers) > 0 {
		t.Errorf("%+v", result)
	}
}

func Example() {
	trace := scenario(2, `{"rank": 0, "call": "armci_put", "peer": 1, "remote": 4096, "bytes": 100, "flag": 8000}`)
	simulate(trace, sim.Options{Settings: []string{"armci_buffer_size=256"}, OnWire: func(e sim.WireEvent) {
		if e.Message != nil && e.Message.Index == 2 && e.Rank == 1 {
			fmt.Println(e.Kind, e.Name, e.Bytes)
		}
	}})
	// Output:
	// receive PUT 48
	// receive PUT 48
	// receive PUT 4
	// local flag 4
	// receive FENCE 0
	// send ACK 0
}
