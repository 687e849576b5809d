package schedules_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/testkit/naive"
	"github.com/rndv-project/rndv/traces"
)

// This is a naive MPI for programs that branch on what they learn. It shares nothing with the search.

const anyone, computed = -1, -2

// instruction runs only if the rank's register is, or is not, some value.
type instruction struct {
	call           string
	onlyIf, unless int // 0 for always; otherwise the value plus 2
	peer, tag      int // computed is the register's value
	slot           int
	blind          bool // a receive learns the payload and not the source; a send's payload is its register
}

type message struct{ from, to, tag, payload, number int }

type receive struct {
	peer, tag int
	got       *message
	cancelled bool
}

type process struct {
	at, x    int
	entered  bool
	posted   []receive
	slots    [2]int // one more than a place in posted
	holds    string
	learned  string
	failures string
	calls    []string

	plan   []step
	misses int64
}

// step is a call of a trace to follow, and the polls that fail before it.
type step struct {
	*traces.Event
	misses int64
}

type world struct {
	code    [][]instruction
	ranks   []process
	flying  []message
	counter int
	time    int
	pins    map[[2]int]int // the source that a rank's nth receive must take; anyone for none
	tickets []traces.Time
}

func (w *world) clone() *world {
	c := *w
	c.ranks, c.flying, c.pins = slices.Clone(w.ranks), slices.Clone(w.flying), maps.Clone(w.pins)
	for r := range c.ranks {
		c.ranks[r].posted, c.ranks[r].calls = slices.Clone(c.ranks[r].posted), slices.Clip(c.ranks[r].calls)
	}
	return &c
}

// key leaves out the order among different senders' messages, which nothing can see.
func (w *world) key() string {
	var key strings.Builder
	for r, p := range w.ranks {
		fmt.Fprint(&key, p.at, p.x, p.entered, p.slots, p.holds, p.learned, "|")
		for _, recv := range p.posted {
			fmt.Fprint(&key, recv.got, recv.cancelled)
		}
		for _, m := range w.flying {
			if m.from == r {
				fmt.Fprint(&key, m)
			}
		}
	}
	return fmt.Sprint(key.String(), w.counter)
}

func (recv *receive) fits(m message) bool {
	return (recv.peer == anyone || recv.peer == m.from) && (recv.tag == anyone || recv.tag == m.tag)
}

// offers returns the messages that a receive may take, given those posted before it.
func (w *world) offers(r int, recv receive, earlier []receive) (places []int) {
	seen := map[int]bool{}
	for i, m := range w.flying {
		if m.to != r || !recv.fits(m) || seen[m.from] {
			continue
		}
		seen[m.from] = true
		if !slices.ContainsFunc(earlier, func(e receive) bool { return e.got == nil && !e.cancelled && e.fits(m) }) {
			places = append(places, i)
		}
	}
	return places
}

// next returns every world that one step leads to.
func (w *world) next() (worlds []*world) {
	for r, p := range w.ranks {
		for i, recv := range p.posted {
			if recv.got != nil || recv.cancelled {
				continue
			}
			for _, place := range w.offers(r, recv, p.posted[:i]) {
				if source, pinned := w.pins[[2]int{r, i}]; !pinned || source == w.flying[place].from {
					c := w.clone()
					c.ranks[r].posted[i].got, c.flying = &w.flying[place], slices.Delete(c.flying, place, place+1)
					worlds = append(worlds, c)
				}
			}
		}
		if p.at < len(w.code[r]) {
			worlds = append(worlds, w.execute(r)...)
		}
	}
	return worlds
}

func word(n int) string { return strings.Replace(fmt.Sprint(n), "-1", "any", 1) }

func (m *message) status(blind bool, index int) string {
	return fmt.Sprintf(`{"index":%d,"source":%d,"tag":%d,"bytes":1,"ignored":%t}`, index, m.from, m.tag, blind)
}

func (w *world) execute(r int) (worlds []*world) {
	p, in := &w.ranks[r], w.code[r][w.ranks[r].at]
	if in.peer == computed {
		in.peer = max(p.x, 0) % len(w.ranks)
	}
	var plan *traces.Event
	if len(p.plan) > 0 {
		plan = p.plan[0].Event
	}
	// then adds a world in which the call has returned, or with text "" has only been passed over.
	then := func(x int, text string, args ...any) (*world, *process) {
		c := w.clone()
		q := &c.ranks[r]
		c.time++
		q.at, q.entered, q.x, q.learned = q.at+1, false, x, fmt.Sprint(q.learned, " ", x)
		if text != "" {
			q.calls = append(q.calls, fmt.Sprintf(text, args...)+fmt.Sprintf(" start_ns=%d at=rank%d.c:%d", c.time, r, p.at+1))
		}
		if missed := strings.Contains(text, "flag=false"); missed {
			q.misses++
		} else if text != "" && len(q.plan) > 0 {
			q.plan, q.misses = q.plan[1:], 0
		}
		worlds = append(worlds, c)
		return c, q
	}
	post := func(c *world) {
		q := &c.ranks[r]
		for _, o := range outcomesOf(plan) {
			c.pins[[2]int{r, len(q.posted)}] = o
		}
		q.posted = append(q.posted, receive{peer: in.peer, tag: in.tag})
	}
	learn := func(m *message) int {
		if in.blind {
			return m.payload
		}
		return m.from
	}
	mustFail := len(p.plan) > 0 && (p.misses < p.plan[0].misses || plan != nil && plan.Call.String() != in.call)
	mayFail := mustFail || plan == nil
	slot := func(i int) *receive { return &p.posted[p.slots[i]-1] }
	switch {
	case in.onlyIf != 0 && p.x != in.onlyIf-2, in.unless != 0 && p.x == in.unless-2:
		then(p.x, "")
	case in.call == "fail":
		_, q := then(p.x, "")
		q.failures += fmt.Sprintf("%d:%d ", r, p.at)
	case in.call == "send" || in.call == "ssend":
		m := message{r, in.peer, in.tag, 0, p.at}
		if in.blind {
			m.payload = p.x + 1
		}
		text := fmt.Sprintf("%s peer=%d tag=%d digest=%08x", in.call, in.peer, in.tag, m.payload)
		if in.call == "send" {
			c, _ := then(p.x, "%s", text)
			c.flying = append(c.flying, m)
		} else if !p.entered {
			c := w.clone()
			c.flying, c.ranks[r].entered = append(c.flying, m), true
			worlds = append(worlds, c)
		} else if !slices.Contains(w.flying, m) {
			then(p.x, "%s", text)
		}
	case in.call == "recv" && !p.entered:
		c := w.clone()
		c.ranks[r].entered = true
		post(c)
		worlds = append(worlds, c)
	case in.call == "recv":
		if m := p.posted[len(p.posted)-1].got; m != nil {
			then(learn(m), "recv peer=%s tag=%s status=%s", word(in.peer), word(in.tag), m.status(in.blind, 0))
		}
	case in.call == "irecv":
		c, q := then(p.x, "irecv peer=%s tag=%s request=%d", word(in.peer), word(in.tag), in.slot)
		post(c)
		q.slots[in.slot] = len(q.posted)
	case in.call == "iprobe":
		text := fmt.Sprintf("iprobe peer=any tag=%d ", in.tag)
		if mayFail {
			then(-1, "%sflag=false", text)
		}
		for _, place := range w.offers(r, receive{peer: anyone, tag: in.tag}, p.posted) {
			if m := &w.flying[place]; !mustFail && (plan == nil || int(plan.Results[0].Source) == m.from) {
				then(m.from, "%sstatus=%s", text, m.status(false, 0))
			}
		}
	case in.call == "waitany":
		for i := range p.slots {
			if slot(i).got != nil && (plan == nil || int(plan.Results[0].Index) == i) {
				_, q := then(i, "waitany requests=[0,1] results=[%s]", slot(i).got.status(false, i))
				q.slots[i] = 0
			}
		}
	case (in.call == "wait" || in.call == "test" || in.call == "cancel") && p.slots[in.slot] == 0:
		then(p.x, "")
	case in.call == "cancel":
		source, pinned := w.pins[[2]int{r, p.slots[in.slot] - 1}]
		if recv := slot(in.slot); recv.got != nil || !pinned || source == anyone {
			_, q := then(p.x, "cancel request=%d", in.slot)
			q.posted[p.slots[in.slot]-1].cancelled = recv.got == nil
		}
	case in.call == "wait" || in.call == "test":
		if in.call == "test" && mayFail {
			then(-1, "test request=%d flag=false", in.slot)
		}
		if recv := slot(in.slot); recv.cancelled {
			_, q := then(-1, `wait request=%d status={"cancelled":true}`, in.slot)
			q.slots[in.slot] = 0
		} else if recv.got != nil && (in.call == "wait" || !mustFail) {
			_, q := then(learn(recv.got), "%s request=%d status=%s", in.call, in.slot, recv.got.status(in.blind, 0))
			q.slots[in.slot] = 0
		}
	case in.call == "unlock":
		_, q := then(p.x, "win_unlock win=w target=0")
		q.holds = ""
	default: // a lock, whose holder reads a counter, and if it is exclusive writes it
		blocked := slices.ContainsFunc(w.ranks, func(q process) bool { return q.holds == "exclusive" || q.holds != "" && in.call == "exclusive" })
		if waits := len(w.tickets) > 0 && (plan == nil || plan.Start > 0 && plan.Start != w.tickets[0]); blocked || waits {
			break
		}
		c, q := then(w.counter, "win_lock win=w target=0 lock=%s", in.call)
		if q.holds = in.call; in.call == "exclusive" {
			c.counter = (2*c.counter + r + 1) % 3
		}
		if plan != nil && plan.Start > 0 {
			c.tickets = c.tickets[1:]
		}
	}
	return worlds
}

func outcomesOf(e *traces.Event) (sources []int) {
	if e == nil {
		return nil
	}
	for _, r := range e.Results {
		if r.HasStatus {
			sources = append(sources, int(r.Source))
		}
	}
	for _, o := range e.Outcomes[:min(len(e.Outcomes), 1)] {
		switch o.Fate {
		case traces.Cancelled:
			sources = append(sources, anyone)
		case traces.Matched:
			sources = append(sources, int(o.Source))
		}
	}
	return sources
}

// ending is how a run ends: what each rank has learned, and what went wrong.
type ending struct{ learned, failures, stuck string }

func (w *world) ending() (e ending) {
	for r, p := range w.ranks {
		e.learned, e.failures = e.learned+p.learned+";", e.failures+p.failures
		if p.at < len(w.code[r]) {
			e.stuck += fmt.Sprintf("%d:%d ", r, p.at)
		}
	}
	return e
}

func start(code [][]instruction) *world {
	return &world{code: code, ranks: make([]process, len(code)), pins: map[[2]int]int{}}
}

func everyEnding(code [][]instruction) map[ending]bool {
	endings, seen := map[ending]bool{}, map[string]bool{}
	for work := []*world{start(code)}; len(work) > 0; {
		w := work[len(work)-1]
		next := w.next()
		if work = work[:len(work)-1]; len(next) == 0 {
			endings[w.ending()] = true
		}
		for _, c := range next {
			if key := c.key(); !seen[key] {
				seen[key], work = true, append(work, c)
			}
		}
	}
	return endings
}

// rerun follows a trace, if there is one, and then chooses at random. It returns a recording.
func rerun(code [][]instruction, follow *traces.Trace, rng *rand.Rand) (string, ending) {
	w := start(code)
	for r := 0; follow != nil && r < len(code); r++ {
		var misses int64
		cursor := follow.Cursor(traces.WorldRank(r))
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			if misses += e.Misses; e.Misses == 0 {
				w.ranks[r].plan, misses = append(w.ranks[r].plan, step{new(e.Clone()), misses}), 0
			}
			if e.Call == traces.WinLock && e.Start > 0 {
				w.tickets = append(w.tickets, e.Start)
			}
		}
		if misses > 0 {
			w.ranks[r].plan = append(w.ranks[r].plan, step{nil, misses})
		}
	}
	slices.Sort(w.tickets)
	for next := w.next(); len(next) > 0; next = w.next() {
		w = next[rng.IntN(len(next))]
	}
	var ranks []string
	for r, p := range w.ranks {
		ranks = append(ranks, strings.Join(append(p.calls, w.lastCall(r)), ";"))
	}
	header := `, "kind": "recording"`
	if slices.ContainsFunc(slices.Concat(code...), func(in instruction) bool { return in.call == "unlock" }) {
		header += fmt.Sprintf("\n"+`{"define": "comm", "name": "w", "ranks": "0-%d", "object": "win"}`, len(code)-1)
	}
	return naive.Script(header, ranks...), w.ending()
}

func (w *world) lastCall(r int) string {
	p := &w.ranks[r]
	if p.at == len(w.code[r]) {
		return "finalize"
	}
	in := w.code[r][p.at]
	if in.peer == computed {
		in.peer = max(p.x, 0) % len(w.ranks)
	}
	text := map[string]string{
		"recv": fmt.Sprintf("recv peer=%s tag=%s", word(in.peer), word(in.tag)), "waitany": "waitany requests=[0,1]",
		"ssend": fmt.Sprintf("ssend peer=%d tag=%d", in.peer, in.tag), "wait": fmt.Sprint("wait request=", in.slot),
		"shared": "win_lock win=w target=0", "exclusive": "win_lock win=w target=0 lock=exclusive",
	}[in.call]
	return fmt.Sprintf("%s … at=rank%d.c:%d", text, r, p.at+1)
}

// randomProgram balances its messages, but for the calls that depend on what a rank has learned.
func randomProgram(rng *rand.Rand) [][]instruction {
	code := make([][]instruction, 3+rng.IntN(2))
	maybe := func(percent int) bool { return rng.IntN(100) < percent }
	add := func(r int, in ...instruction) { code[r] = append(code[r], in...) }
	guarded := func(in instruction) instruction {
		if maybe(50) {
			in.onlyIf = 1 + rng.IntN(4)
		} else {
			in.unless = 1 + rng.IntN(4)
		}
		return in
	}
	plain := maybe(35)
	for budget := 3 + rng.IntN(3); budget > 0; budget-- {
		to, tag := rng.IntN(2), rng.IntN(2)*rng.IntN(2)
		send := func() instruction {
			from := (to + 1 + rng.IntN(len(code)-1)) % len(code)
			in := instruction{call: "send", peer: to, tag: tag, blind: maybe(20)}
			switch {
			case maybe(15):
				in.call = "ssend"
			case maybe(8):
				in.peer = computed
			case maybe(8):
				in = guarded(in)
			}
			add(from, in)
			recv := instruction{call: "irecv", peer: anyone, tag: tag, blind: maybe(30)}
			if maybe(20) {
				recv.peer = from
			} else if maybe(15) {
				recv.tag = anyone
			}
			return recv
		}
		switch kind := rng.IntN(10); {
		case kind < 4 || plain && kind > 4:
			recv := send()
			recv.call = "recv"
			add(to, recv)
		case kind == 4:
			first, second := send(), send()
			second.slot, budget = 1, budget-1
			if add(to, first, second); !plain {
				add(to, instruction{call: "waitany"}, guarded(instruction{call: "fail"}))
			}
			add(to, instruction{call: "wait", slot: 1, blind: second.blind}, instruction{call: "wait", blind: first.blind})
		case kind == 5:
			add(to, send(), instruction{call: "test"}, guarded(instruction{call: "fail"}), instruction{call: "wait"})
		case kind == 6:
			add(to, send(), instruction{call: "cancel"}, instruction{call: "wait"})
		case kind == 7:
			add(to, instruction{call: "iprobe", tag: tag})
		default:
			for _, r := range rng.Perm(len(code))[:2] {
				if add(r, instruction{call: []string{"shared", "exclusive"}[rng.IntN(2)]}); r == to && maybe(30) {
					recv := send()
					recv.call = "recv"
					add(to, recv)
				}
				add(r, instruction{call: "unlock"})
			}
		}
		if maybe(35) {
			add(to, guarded(instruction{call: "fail"}))
		}
	}
	return code
}

func (in instruction) String() string {
	return fmt.Sprintf("%s(if %d unless %d peer %d tag %d slot %d %t)", in.call, in.onlyIf-2, in.unless-2, in.peer, in.tag, in.slot, in.blind)
}
