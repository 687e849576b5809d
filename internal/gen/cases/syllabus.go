package cases

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/promises"
	"github.com/rndv-project/rndv/internal/gen/typegen"
)

// The syllabus is what a run of the default length must try, whatever its seed: each promise, each operator on each
// type, and each combination of a call with its forms. It takes every other block of cases from the start of each term.
const (
	term  = 5000
	block = 10
)

var syllabus = sync.OnceValue(func() (entries [][]Episode) {
	var all []Episode
	add := func(e Episode, m Message) {
		m.Bytes, e.To = allOperands, len(all)
		e.Messages = []Message{m}
		all = append(all, e)
	}
	for _, t := range operand.Types {
		for _, op := range allowed(t, Ops[:len(Ops)-2]) {
			add(Episode{Kind: Collective, Call: "allreduce", Operand: t.Name, Op: op}, Message{})
		}
	}
	for _, call := range Collectives {
		comms := []string{"", "inter"}
		if slices.Contains(Neighborhoods, call) {
			comms = Topologies
		}
		for form := range 3 {
			e := Episode{Kind: Collective, Call: call, Nonblocking: form == 1, Persistent: form == 2, Again: true}
			for _, e.Comm = range comms {
				add(e, Message{})
			}
			e.Comm, e.LargeCount = "", true
			add(e, Message{})
		}
	}
	empty := &Type{typegen.New("contiguous", 0, "char")}
	for _, call := range append([]string{"bcast"}, redistributions...) {
		add(Episode{Kind: Collective, Call: call}, Message{SendType: empty})
		add(Episode{Kind: Collective, Call: call}, Message{RecvType: empty})
		add(Episode{Kind: Collective, Call: call, Comm: "inter"}, Message{SendType: gapped})
	}
	for _, call := range Reductions {
		add(Episode{Kind: Collective, Call: call, Op: "user"}, Message{SendType: Spaced})
		add(Episode{Kind: Collective, Call: call, InPlace: true}, Message{})
	}
	for _, t := range operand.Types {
		for _, op := range allowed(t, Ops) {
			if slices.Index(kin(t), t.Name) < 2 || t.Group == operand.Pair {
				add(Episode{Kind: Window, Call: calls[Window][0], Operand: t.Name, Op: op}, Message{Access: "get_accumulate"})
			}
		}
	}
	for _, comm := range Comms {
		for _, call := range calls[Isolation] {
			add(Episode{Kind: Isolation, Call: call, Comm: comm}, Message{})
		}
	}
	for _, call := range calls[Window] {
		for _, sync := range Syncs {
			for _, access := range Accesses {
				add(Episode{Kind: Window, Call: call, Again: true, Epoch: Epoch{Sync: sync, Reuse: true}}, Message{Access: access})
			}
		}
	}
	for _, kind := range []string{File, Partitioned} {
		for _, call := range calls[kind] {
			add(Episode{Kind: kind, Call: call, Interleaved: true, SendCuts: 3, RecvCuts: 1, Again: true}, Message{Tag: 1, RecvType: gapped})
		}
	}
	rand.New(rand.NewPCG(0, 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })

	// Promises come first, and together those that need a job with threads.
	var first []Episode
	for _, threads := range []bool{true, false} {
		for _, p := range promises.All() {
			if (p.Family == promises.Threads) == threads {
				first = append(first, Episode{Kind: Promise, Call: p.Name})
			}
		}
	}
	// A library that loses count of empty blocks leaves messages behind, for which an innocent case would be blamed.
	first = append(first, Episode{Kind: Collective, Call: "gather", Messages: []Message{{RecvType: empty}}},
		Episode{Kind: Collective, Call: "gather", Messages: []Message{{SendType: empty}}})
	for draw := range uint16(promises.Draws) {
		for _, p := range promises.All() {
			if p.Draws && p.Family != promises.Threads {
				all = append(all, Episode{Kind: Promise, Call: p.Name, Draw: 1 + draw})
			}
		}
	}
	for _, e := range first {
		entries = append(entries, []Episode{e})
	}
	// So does one that recycles the request of a receive from MPI_PROC_NULL, and does not clear it.
	null := func(completion string) Episode {
		return Episode{Kind: Null, Completion: completion, Messages: []Message{{Bytes: smallSize, Receive: "recv-init"}}}
	}
	entries = append(entries, []Episode{null("")}, []Episode{null("waitany")},
		[]Episode{null(""), {Kind: Collective, Call: "barrier", Persistent: true, Messages: []Message{{Bytes: smallSize}}}})
	for _, e := range all {
		entries = append(entries, []Episode{e})
	}
	return entries
})

// Required returns the case that the syllabus has at an index of a run, or nil. Its draws are the same
// in the first term of every run, so that a baseline holds from one seed to the next, and new in each later one.
func Required(p Profile, index int) *Case {
	at := index % term
	nth := at/(2*block)*block + at%block
	if !p.Whole || at/block%2 == 0 || nth >= len(syllabus()) {
		return nil
	}
	c := (&Case{Ranks: p.Ranks, Seed: uint64(index), Episodes: syllabus()[nth]}).Clone()
	c.EagerLimit = p.Thresholds(c.Seed)[0]
	c.Episodes[0].Draw += uint16(index / term * (promises.Draws + 1))
	if c.Legalize(); !p.Runs(c.Episodes[0].Kind) || !p.Accepts(c) {
		return nil
	}
	return c
}
