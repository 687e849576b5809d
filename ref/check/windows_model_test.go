package check_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/ref/check"
)

// A windowProgram is a random legal use of one window, with a naive account of it:
// for each rank the set of all the moments that it has heard of, and for each access its bytes.
type windowProgram struct {
	*rand.Rand
	calls    [][]string
	heard    []map[int]bool
	moments  int
	accesses []*naiveAccess
	// mayExcuse says that a lock or an atomic might pass order on, which leaves the checker in doubt.
	mayExcuse bool
}

type naiveAccess struct {
	rank, target int
	site, call   string
	element      string
	bytes        map[int]bool
	lock         string
	after        map[int]bool // the moments that come before it
	done         int          // the moment of its completion, 0 until then
}

func (p *windowProgram) call(rank int, format string, args ...any) {
	p.calls[rank] = append(p.calls[rank], fmt.Sprintf(format, args...))
}

func (p *windowProgram) tell(from, to int) { maps.Copy(p.heard[to], p.heard[from]) }

func (p *windowProgram) tellAll() {
	for range 2 {
		for rank := range p.calls {
			p.tell(rank, (rank+1)%len(p.calls))
		}
	}
}

// complete has one rank learn that some accesses are complete.
func (p *windowProgram) complete(knower int, chosen func(*naiveAccess) bool) {
	p.moments++
	p.heard[knower][p.moments] = true
	for _, x := range p.accesses {
		if x.done == 0 && chosen(x) {
			x.done = p.moments
		}
	}
}

func (p *windowProgram) access(rank, target int, lock string) {
	x := &naiveAccess{rank: rank, target: target, lock: lock, after: maps.Clone(p.heard[rank]), bytes: map[int]bool{}}
	x.call, x.element = []string{"put", "get", "get", "accumulate"}[p.IntN(4)], []string{"int", "int", "float"}[p.IntN(3)]
	disp, stride := 3*p.IntN(12), 1+p.IntN(2)
	for i := range 12 {
		x.bytes[4*(disp+i/4*stride)+i%4] = true
	}
	x.site = fmt.Sprintf("%s.%s.%d:%d", x.call, x.element, disp, stride)
	p.mayExcuse = p.mayExcuse || lock != "" && x.call == "accumulate"
	p.accesses = append(p.accesses, x)
	p.call(rank, "%s win=w target=%d disp=%d count=3 type=%s target_count=1 target_type=vector(3,1,%d,%[4]s) at=%[6]s",
		x.call, target, disp, x.element, stride, x.site)
}

func (p *windowProgram) anyRank() int { return p.IntN(len(p.calls)) }

func (p *windowProgram) message() {
	if from, to := p.anyRank(), p.anyRank(); from != to {
		p.call(from, "send peer=%d", to)
		p.call(to, "recv peer=%d", from)
		p.tell(from, to)
	}
}

func (p *windowProgram) all(call string) {
	for rank := range p.calls {
		p.call(rank, "%s", call)
	}
	p.tellAll()
}

func (p *windowProgram) fenced() {
	p.all("win_fence win=w")
	for range p.IntN(5) {
		p.access(p.anyRank(), p.anyRank(), "")
		p.message()
	}
	p.complete(0, func(*naiveAccess) bool { return true })
	p.all("win_fence win=w")
}

func (p *windowProgram) exposed() {
	target, origins := p.anyRank(), p.Perm(len(p.calls))[:2]
	p.call(target, "win_post win=w group=[%d,%d]", origins[0], origins[1])
	posted := maps.Clone(p.heard[target])
	var completed []map[int]bool
	for _, origin := range origins {
		p.call(origin, "win_start win=w group=[%d]", target)
		maps.Copy(p.heard[origin], posted)
		p.access(origin, target, "")
		p.call(origin, "win_complete win=w")
		p.complete(origin, func(x *naiveAccess) bool { return x.rank == origin && x.call == "get" })
		completed = append(completed, maps.Clone(p.heard[origin]))
		p.message()
	}
	p.call(target, "win_wait win=w")
	for _, heard := range completed {
		maps.Copy(p.heard[target], heard)
	}
	p.complete(target, func(*naiveAccess) bool { return true })
}

func (p *windowProgram) lockedOnce(kinds []string) {
	rank, target, lock := p.anyRank(), p.anyRank(), kinds[p.IntN(len(kinds))]
	p.mayExcuse = p.mayExcuse || lock == "exclusive"
	p.call(rank, "win_lock win=w target=%d lock=%s", target, lock)
	for range 1 + p.IntN(2) {
		p.access(rank, target, lock)
		if flush := []string{"win_flush", "win_flush_local", ""}[p.IntN(3)]; flush != "" {
			p.call(rank, "%s win=w target=%d", flush, target)
			p.complete(rank, func(x *naiveAccess) bool { return flush == "win_flush" || x.call == "get" })
		}
	}
	p.call(rank, "win_unlock win=w target=%d", target)
	p.complete(rank, func(*naiveAccess) bool { return true })
}

func newWindowProgram(seed uint64) *windowProgram {
	p := &windowProgram{Rand: rand.New(rand.NewPCG(seed, 12))}
	for range 2 + p.IntN(3) {
		p.calls, p.heard = append(p.calls, []string{"win_allocate win=w size=256 disp_unit=4"}), append(p.heard, map[int]bool{})
	}
	for range 1 + p.IntN(3) {
		kind, locks := p.IntN(3), []string{"shared", "exclusive"}[:1+p.IntN(2)]
		for range 1 + p.IntN(4) {
			[]func(){p.fenced, p.exposed, func() { p.lockedOnce(locks) }}[kind]()
			p.message()
		}
		p.all("barrier")
	}
	p.all(free)
	return p
}

func (x *naiveAccess) racesWith(y *naiveAccess) bool {
	switch {
	case x.target != y.target || y.after[x.done] || x.call == "get" && y.call == "get",
		x.call == "accumulate" && y.call == "accumulate" && (x.element == y.element || x.rank == y.rank),
		x.rank != y.rank && x.lock != "" && y.lock != "" && (x.lock == "exclusive" || y.lock == "exclusive"):
		return false
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(x.bytes)), func(at int) bool { return y.bytes[at] })
}

func TestWindowRacesAreThoseOfANaiveModel(t *testing.T) {
	racy, exact := 0, 0
	for seed := range uint64(3000) {
		p, want, got := newWindowProgram(seed), map[[2]string]bool{}, map[[2]string]bool{}
		for i, y := range p.accesses {
			for _, x := range p.accesses[:i] {
				if x.racesWith(y) {
					want[[2]string{min(x.site, y.site), max(x.site, y.site)}] = true
				}
			}
		}
		var ranks []string
		for _, calls := range p.calls {
			ranks = append(ranks, strings.Join(calls, "; "))
		}
		report := judge(t, script(scenario, ranks...))
		for _, f := range report.Findings {
			a, b := f.Events[0].Source, f.Events[len(f.Events)-1].Source
			if got[[2]string{min(a, b), max(a, b)}] = true; f.Kind != check.RMARace || !want[[2]string{min(a, b), max(a, b)}] {
				t.Fatalf("seed %d: a false %s: %s, %s and %s\n%s", seed, f.Kind, f.Message, a, b, strings.Join(ranks, "\n"))
			}
		}
		if report.Complete && !maps.Equal(got, want) || !report.Complete && (!p.mayExcuse || len(want) == 0) {
			t.Fatalf("seed %d: found %v, want %v, and left out %v\n%s", seed, got, want, report.LeftOut, strings.Join(ranks, "\n"))
		}
		racy += min(len(want), 1)
		if report.Complete {
			exact++
		}
	}
	if t.Logf("%d programs race, and %d are judged whole", racy, exact); racy < 600 || racy > 2400 || exact < 2900 {
		t.Error("the programs test too little")
	}
}
