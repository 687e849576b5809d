package proptest

import (
	"maps"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
)

func TestCrashesThatRestOnEarlierEpisodesAreGrouped(t *testing.T) {
	scan, cancel := cases.Episode{Kind: cases.Collective, Call: "scan", Op: "user"}, cases.Episode{Kind: cases.Cancel, Call: "send"}
	s := new(session)
	crash := func(id, diedIn string, repeats bool, episodes ...cases.Episode) {
		fault := plan.Fault{Kind: plan.Crash, Symptom: "died", Fatal: true, DiedIn: diedIn}
		s.file(&cause{id: id, count: 1, repeats: repeats, smallest: sighting{Case: &cases.Case{Episodes: episodes}, fault: fault}})
	}
	s.file(&cause{id: "stray", needs: []string{"op-user", "scan"}, count: 1, repeats: true, strays: true, smallest: sighting{Case: new(cases.Case)}})
	crash("a", "cancel", true, cancel, scan)
	crash("b", "cancel", true, cancel, cancel)
	crash("c", "cancel", true, cancel, cancel, cancel)
	crash("alone", "cancel", true, cancel)
	for _, call := range []string{"wait", "cancel", "recv"} {
		crash("crash.died.once", call, false, cancel)
	}
	s.regroupCrashes()
	got := map[string]int64{}
	for _, c := range s.causes {
		got[c.id] = c.count
	}
	want := map[string]int64{"stray": 1, "crash.died.op-user+scan": 1, "crash.died.in-cancel": 3, "alone": 1, "crash.died.once": 2}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
