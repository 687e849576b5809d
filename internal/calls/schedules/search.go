package schedules

import (
	"cmp"
	"math"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// search walks the tree of choices depth first, once for each library and for
// each of a few bounds on how often it strays from the first choice. A budget
// that runs out has then been spent on the schedules nearest to the recorded one.
type search struct {
	Search
	plan    *plan
	options Options
	known   []check.Finding
	races   []Race
	err     error

	m        *machine
	closure  *closure
	path     []move
	seen     map[uint64]int32 // by state: how much straying was left when it was searched
	bounded  bool             // the bound has cut something off
	stopped  bool
	branches int // met so far on the path that never strays
	untried  map[opID]bool
	suspects []suspect
	reported map[uint64]bool
	progress int64
}

// suspect is a path on which something went wrong, kept until the machine is at rest.
type suspect struct {
	kind       check.Kind
	send, recv opID
}

func (s *search) run() {
	done := map[bool]bool{}
	for _, strays := range [...]int32{1, 3, math.MaxInt32} {
		for _, buffering := range [...]bool{true, false} {
			if !done[buffering] && !s.stopped {
				s.pass(buffering, strays)
				done[buffering] = !s.bounded
			}
		}
	}
}

func (s *search) pass(buffering bool, strays int32) {
	s.m = newMachine(s.plan, buffering)
	s.m.steps, s.m.onMatch = s.Steps, s.judgeMatch
	s.closure, s.seen, s.untried, s.bounded, s.branches = newClosure(s.m), map[uint64]int32{}, map[opID]bool{}, false, 0
	s.path = s.path[:0]
	s.m.settle()
	s.visit(strays, true)
	s.Steps = s.m.steps
}

func (s *search) stop(reason string) {
	s.stopped, s.Reason = true, cmp.Or(s.Reason, reason)
}

func (s *search) make(mv move) {
	s.path = append(s.path, mv)
	s.m.apply(mv)
}

// visit searches from the machine's state, and leaves the machine wherever it ends. trunk says that the path has not strayed yet.
func (s *search) visit(strays int32, trunk bool) {
	for m := s.m; !s.stopped; s.spent() {
		s.reportSuspects()
		moves := s.closure.smallest()
		if len(moves) == 0 {
			if !m.giveUpPoll() {
				s.Schedules++
				s.judgeEnd()
				return
			}
			continue
		}
		if len(moves) > 1 {
			if before, ok := s.seen[m.hash]; ok && before >= strays && !trunk {
				return
			}
			s.seen[m.hash] = strays
			s.States++
			if s.takeRun(moves) {
				continue
			}
		}
		for i := 1; i < len(moves) && !s.stopped; i++ {
			s.stray(moves[i], strays, trunk)
		}
		s.make(moves[0])
	}
}

func (s *search) stray(mv move, strays int32, trunk bool) {
	if trunk {
		s.branches++
		if n := s.options.Shards; n > 1 && s.branches%n != s.options.Shard%n {
			return
		}
	}
	if strays == 0 {
		s.bounded = true
		return
	}
	if strays < math.MaxInt32 {
		strays--
	}
	before, length := s.m.mark(), len(s.path)
	s.make(mv)
	s.visit(strays, false)
	s.m.undo(before)
	s.path, s.suspects = s.path[:length], nil
	s.spent()
}

func (s *search) spent() {
	const reportEvery = 200_000
	if s.m.steps >= s.options.Budget {
		s.stop(BudgetSpent)
	}
	if s.options.Progress != nil && s.m.steps >= s.progress+reportEvery {
		s.progress = s.m.steps
		s.options.Progress(min(s.progress, s.options.Budget), s.options.Budget)
	}
}

// takeRun handles a row of wildcards that are alike, as in a gather written by
// hand. If they take every message that can reach them, all orders end in the
// same state, and one will do. It reports whether that was so.
func (s *search) takeRun(moves []move) bool {
	m, first := s.m, moves[0].recv
	if first == noOp || len(m.turns) > 0 || m.roles[first].run < 2 || slices.ContainsFunc(moves, func(mv move) bool { return mv.recv != first }) {
		return false
	}
	last := first + opID(m.roles[first].run) - 1
	o, r := &m.Ops[last], &m.ranks[m.Ops[last].Rank]
	if s.untried[last] || (o.Name == traces.Irecv && r.at != o.DoneAt) {
		return false
	}
	before, length, limit := m.mark(), len(s.path), r.limit
	r.limit = max(o.Index, o.DoneAt) + 1
	recv := first
	for lane := 0; recv <= last && m.steps < s.options.Budget; recv++ {
		send := m.anyCandidate(recv, &lane)
		if send == noOp {
			break
		}
		s.make(move{o.Rank, recv, send, 0, send == m.Ops[recv].Partner})
	}
	exhausted := recv > last && r.wildcards == 0 && s.nothingMoreFor(last)
	r.limit = limit
	if exhausted {
		m.wake(o.Rank)
		m.settle()
		return true
	}
	m.undo(before)
	s.path, s.suspects, s.untried[last] = s.path[:length], nil, true
	return false
}

// anyCandidate returns a message for a wildcard: the trace's, or else the first from a given lane on, and round again.
func (m *machine) anyCandidate(recv opID, lane *int) opID {
	box := m.ops[recv].box
	if own := m.Ops[recv].Partner; own != noOp && m.candidate(recv, m.lane(box, m.Ops[own].Rank)) == own {
		return own
	}
	lanes := m.mailbox(box).lanes
	for range lanes {
		if m.steps++; m.candidate(recv, lanes[*lane]) != noOp {
			return m.candidate(recv, lanes[*lane])
		}
		*lane = (*lane + 1) % len(lanes)
	}
	return noOp
}

// nothingMoreFor reports whether no further message can fit a receive while its rank stands still.
func (s *search) nothingMoreFor(recv opID) bool {
	m, c := s.m, s.closure
	c.reset()
	for from, lane := range m.lanesFor(recv) {
		for send := lane.first(); send != noOp; send = m.after(send) {
			m.steps++
			if m.fits(recv, send) {
				return false
			}
		}
		c.holdSender(from, m.ops[recv].tag)
	}
	c.finish()
	return len(c.moves) == 0
}

// giveUpPoll lets one of a scenario's polls fail, as it does when nothing else can move.
func (m *machine) giveUpPoll() bool {
	for r := rank(0); m.scenario && int(r) < len(m.ranks); r++ {
		if m.finished(r) || !m.At(m.point(r)).Name.Polls() {
			continue
		}
		if first, end := m.At(m.point(r)).Posted(); first < end {
			m.unpost(first)
			m.set(&m.ops[first].consumed, 1)
		}
		m.skip(r)
		m.set(&m.ranks[r].waited, 0)
		m.wake(r)
		m.settle()
		return true
	}
	return false
}

func (s *search) judgeMatch(send, recv opID) {
	m := s.m
	x, y := &m.Ops[send], &m.Ops[recv]
	if (x.Partner == recv && !m.scenario) || y.StartedAt < 0 || m.roles[recv].sized || m.redirected(send) || m.redirected(recv) {
		return
	}
	if x.Bytes > y.Bytes {
		s.suspects = append(s.suspects, suspect{check.Truncation, send, recv})
	} else if x.Type != y.Type && x.Bytes > 0 &&
		datatype.Compare(m.Names.Types[x.Type], x.Count, m.Names.Types[y.Type], y.Count).Verdict == datatype.Mismatch {
		s.suspects = append(s.suspects, suspect{check.TypeMismatch, send, recv})
	}
}

// place identifies a call's place in the program, so that a loop's race is reported once.
func (s *search) place(at program.Point) uint64 {
	if site := s.plan.At(at).Site; site != 0 {
		return mix(uint64(site))
	}
	return mix(uint64(at.Rank+1)<<32 | uint64(at.Index))
}

func (s *search) reportSuspects() {
	for _, sus := range s.suspects {
		s.report(s.place(s.plan.Ops[sus.send].Point())+3*s.place(s.plan.Ops[sus.recv].Point()), sus)
	}
	s.suspects = s.suspects[:0]
}

// judgeEnd looks at a state in which no choice is left.
func (s *search) judgeEnd() {
	m := s.m
	var places []uint64
	for r := range rank(len(m.ranks)) {
		m.steps++
		switch {
		case !m.finished(r) && m.heldByTrace(r):
			return
		case !m.finished(r):
			places = append(places, s.place(m.point(r)))
		case !m.Finalizes(r):
			return // it may yet make any call
		}
	}
	if len(places) == 0 || s.closure.passed {
		return
	}
	slices.Sort(places)
	var key uint64
	for _, place := range slices.Compact(places) {
		key = mix(key + place)
	}
	s.report(key, suspect{check.Deadlock, noOp, noOp})
}

// heldByTrace reports whether a rank is stuck only on an outcome that the search took from the trace.
func (m *machine) heldByTrace(r rank) bool {
	at := m.point(r)
	c := m.At(at)
	if t := m.awaitedTurn(r); t != nil {
		return !t.free
	}
	return c.Name.Polls() || slices.ContainsFunc(m.Waits(c), func(w program.Wait) bool {
		id := m.meant(w.Op)
		return m.Ops[id].CancelTried || (c.Name.Chooses() && m.ops[w.Op].consumed == 0 && (c.Open || m.complete(id)))
	})
}
