package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/traces"
)

// The states of a Position.
const (
	inside  = "inside"
	polling = "polling"
	after   = "after"
	absent  = "absent"
)

// standing is a group of ranks that end at one call and line.
type standing struct {
	Position
	finalized bool
	last      call
	// arguments and awaited have what all the ranks share: of the call, and of the operation that it waits for.
	arguments calltext.Call
	awaited   *calltext.Call
}

// positions groups the ranks of a recording by their last call, the odd ones first,
// and reports those that did not finalize.
func (c *checker) positions() (groups []*standing) {
	type place struct {
		state     string
		name      traces.Call
		procedure calltext.Procedure
		site      traces.SiteID
		stack     string
	}
	if c.scenario || (c.allFinalized() && !c.stalled()) {
		return nil
	}
	byPlace := map[place]*standing{}
	for r := range c.eachThread {
		at := place{state: r.position()}
		if r.thread != nil && r != c.ranks[r.id] && at.state != inside && at.state != polling {
			continue
		}
		if r.event != nil {
			at = place{at.state, r.event.Call, r.procedure, r.event.Site, fmt.Sprint(r.event.Stack)}
		}
		if byPlace[at] == nil {
			byPlace[at] = c.newStanding(r)
			groups = append(groups, byPlace[at])
		}
		c.join(byPlace[at], r)
	}
	// A rank outside MPI is likelier to be the cause than one that waits.
	states := []string{absent, after, polling, inside}
	slices.SortStableFunc(groups, func(a, b *standing) int {
		return cmp.Or(cmp.Compare(len(a.Ranks), len(b.Ranks)), slices.Index(states, a.State)-slices.Index(states, b.State))
	})
	for _, g := range groups {
		if g.State != absent {
			g.Event.Text = c.names.TextAs(g.arguments, g.last.procedure)
		}
		if g.awaited != nil {
			g.Event.Text += " for " + c.names.Text(*g.awaited)
		}
		if !g.finalized {
			c.report.Stopped = append(c.report.Stopped, g.Position)
		}
	}
	return groups
}

func (c *checker) allFinalized() bool {
	for r := range c.eachRank {
		if r.state != finalized {
			return false
		}
	}
	return true
}

func (r *rank) position() string {
	switch {
	case r.event == nil:
		return absent
	case r.polling():
		return polling
	case r.event.Pending:
		return inside
	}
	return after
}

func (c *checker) newStanding(r *rank) *standing {
	process := c.trace.Process(r.id)
	g := &standing{finalized: r.state == finalized}
	g.Position = Position{State: r.position(), Event: Event{Rank: r.id, Index: -1}, Host: process.Host, PID: process.PID}
	if r.event == nil {
		return g
	}
	g.last, g.awaited = r.withArguments(), r.awaitedCall()
	g.Event, g.arguments = c.event(g.last), g.last.arguments()
	var stack []traces.Site
	for _, id := range r.event.Stack {
		stack = append(stack, c.trace.Sites[id])
	}
	g.Stack = describeStack(stack)
	return g
}

func (c *checker) join(g *standing, r *rank) {
	if n := len(g.Ranks); n == 0 || g.Ranks[n-1] != r.id {
		g.Ranks = append(g.Ranks, r.id)
	}
	if r.event == nil {
		return
	}
	g.arguments = c.names.Shared(g.arguments, r.withArguments().arguments())
	if other := r.awaitedCall(); g.awaited != nil && other != nil &&
		other.Name == g.awaited.Name && other.Side == g.awaited.Side {
		*g.awaited = c.names.Shared(*g.awaited, *other)
	} else {
		g.awaited = nil
	}
}

// awaitedCall returns the operation that a wait or a poll is held up by, if that is plain.
func (r *rank) awaitedCall() *calltext.Call {
	if !r.event.Pending && !r.polling() {
		return nil
	}
	for _, id := range r.event.Requests {
		if o := r.requests.Get(int32(id)).op; o != nil && (o.queued || len(r.event.Requests) == 1) {
			return new(o.arguments())
		}
	}
	return nil
}

func describeStack(sites []traces.Site) (stack []string) {
	for _, site := range sites {
		if strings.HasPrefix(site.Function, "__libc_start") || site.Function == "_start" {
			break // what calls main tells nothing
		}
		stack = append(stack, site.String())
		if site.File != "" && site.Function != "" {
			stack[len(stack)-1] += " (" + site.Function + ")"
		}
	}
	return stack
}

// stalled reports whether no rank had moved for a while, though all were alive.
func (c *checker) stalled() bool {
	stop := c.trace.Stop
	return stop != nil && !c.trace.Partial() && stop.Still >= patience && (stop.Reason != traces.Exited || stop.Watched)
}

// judgeStall reports a job that stood still in MPI, unless another finding says why.
func (c *checker) judgeStall(groups []*standing, holders []string) {
	explained := slices.ContainsFunc(c.findings.list, func(e *entry) bool {
		return e.Kind == Deadlock || e.Kind == LostMessage
	})
	if explained || c.died {
		return
	}
	waits := slices.ContainsFunc(groups, func(g *standing) bool { return g.State == inside || g.State == polling })
	mismatched := slices.ContainsFunc(c.findings.list, func(e *entry) bool { return e.Kind == CollectiveMismatch })
	if !c.stalled() || !waits || mismatched {
		c.report.Notes = append(c.report.Notes, holders...)
		return
	}
	e, _ := c.record(ruleStall, 0, nil)
	var clauses []string
	for _, g := range groups {
		e.Positions = append(e.Positions, g.Position)
		if g.State != absent && len(e.Events) < maxEvents {
			e.Events = append(e.Events, g.Event)
		}
		for _, rank := range g.Ranks {
			e.times[rank] = 1
		}
		clauses = append(clauses, traces.FormatRanks(g.Ranks)+" "+c.whereabouts(g))
	}
	const most = 3
	if len(clauses) > most {
		clauses = append(clauses[:most-1], "the others in other places")
	}
	e.Message = "the job stood still with " + strings.Join(clauses, ", ")
	e.Notes = []string{fmt.Sprintf("No rank had moved for %s, and the calls prove no deadlock.", c.trace.Stop.Still)}
	if slices.ContainsFunc(groups, func(g *standing) bool { return g.State == after && !g.finalized }) {
		e.Notes = append(e.Notes, "A rank outside MPI may only have been computing.")
	}
	for _, note := range holders {
		e.Notes = append(e.Notes, strings.ToUpper(note[:1])+note[1:]+".")
	}
	if len(groups) == 1 {
		e.Help = "compare the call's arguments between the ranks"
	}
}

func (c *checker) whereabouts(g *standing) string {
	switch g.State {
	case inside:
		return "in " + c.mpiName(g.last)
	case polling:
		return "polling " + c.mpiName(g.last)
	case after:
		return "outside MPI"
	}
	return "not recorded"
}

// noteHolders notes, for a rank in its last call, the ranks at the end of their traces that it waits for.
func (n *node) noteHolders() {
	const most = 8
	if n.rank == nil || n.rank.state != blocked || !n.rank.event.Pending {
		return
	}
	for _, e := range n.edges {
		awaited := []edge{e}
		if e.to.round != nil {
			awaited = e.to.edges[:min(len(e.to.edges), most)]
		}
		for _, to := range awaited {
			if holder := to.to.rank; holder != nil && holder.state == openEnded && len(n.rank.heldBy) < most {
				n.rank.heldBy = append(n.rank.heldBy, holder.id)
			}
		}
	}
}

// describeHolders says who held whom back when the job was stopped.
func (c *checker) describeHolders() (notes []string) {
	const most, backlog = 4, 16
	if c.scenario || c.trace.Damage != nil || c.trace.Lacking(traces.LacksCalls) || len(c.report.Stopped) == 0 {
		return nil
	}
	held, unreceived := map[traces.WorldRank][]traces.WorldRank{}, map[traces.WorldRank]int{}
	for r := range c.eachRank {
		for _, holder := range r.heldBy {
			held[holder] = append(held[holder], r.id)
		}
	}
	c.eachMember(func(m *member) {
		sends := m.unmatched(true, everything)
		unreceived[m.rank.id] += len(sends)
		for i := 0; len(sends) >= backlog && m.rank.state == openEnded && i < len(sends); i++ {
			held[m.rank.id] = append(held[m.rank.id], sends[i].rank)
		}
	})
	holders := slices.Sorted(maps.Keys(held))
	// Those that wait for nobody are the cause.
	slices.SortStableFunc(holders, func(a, b traces.WorldRank) int {
		return cmp.Compare(len(c.ranks[a].heldBy), len(c.ranks[b].heldBy))
	})
	var effects []string
	causes := map[string][]traces.WorldRank{}
	for _, holder := range holders {
		effect := traces.FormatRanks(held[holder])
		if n := unreceived[holder]; n > 1 {
			effect += fmt.Sprintf(", with %d messages yet to receive", n)
		}
		causes[effect] = append(causes[effect], holder)
		if len(causes[effect]) == 1 {
			effects = append(effects, effect)
		}
	}
	for _, effect := range effects[:min(len(effects), most)] {
		verb := " hold back "
		if len(causes[effect]) == 1 {
			verb = " holds back "
		}
		notes = append(notes, traces.FormatRanks(causes[effect])+verb+effect)
	}
	return notes
}
