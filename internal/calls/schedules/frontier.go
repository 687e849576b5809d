package schedules

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// Frontier is the search on a program: the orders that its runs so far point to, and that none of them has had.
//
// Each run gives, for each other option of each of its choices, a prefix: that option, and every choice of the run
// that does not depend on it. A prefix is run unless some run has had all of it. That reaches every run there is:
// take the known run that shares the most with it, and their first difference gives a prefix that shares more.
type Frontier struct {
	// Shard and Shards keep only the orders that begin with one part of the first run's other options.
	Shard, Shards int
	// Most bounds the orders that are kept of one kind from one run.
	Most int

	runs     int
	runsWith map[uint64][]uint64 // by fact, a bit for each run
	roots    map[uint64]bool     // see rootOf
	kinds    []*kind
	kindOf   map[uint64]*kind
	alike    alikeRuns
	retained int // operations, in the runs that are held

	dropped int
	gaps    []OpenChoice
}

// Order is a prefix to run.
type Order struct {
	Follow *traces.Trace
	// Calls are the choice, and the send of its message if it has one. What words the option, and Place is the same for all like it.
	Calls []check.Event
	What  string
	Place uint64
	// From is the number of the run that it differs from, counted from 0.
	From int

	*candidate
}

// run is one that was made, or one that was worked out from one that was.
type run struct {
	*walker
	number int // of the one that was made
	class  uint64
	taken  map[opID]opID
	path   []option
}

type candidate struct {
	from    *run
	branch  *branch
	option  option
	kind    *kind
	relaxed bool
}

// kind gathers the orders that differ only in rank or iteration. Each kind is tried once before any is tried twice.
type kind struct {
	waiting           []*candidate
	likelihood, tried int
}

const (
	maxRetained = 10_000_000
	walkBudget  = DefaultBudget / 2
)

// Add takes the recording of a run: of an order from Next, or of any other if that is nil. It reports whether the run had
// that order. usual says that the run ended and printed as the first did.
func (f *Frontier) Add(t *traces.Trace, order *Order, usual bool) (followed bool, err error) {
	if f.runsWith == nil {
		f.runsWith, f.roots, f.kindOf = map[uint64][]uint64{}, map[uint64]bool{}, map[uint64]*kind{}
	}
	p, err := program.Load(t)
	if err != nil {
		return false, err
	}
	r := &run{number: f.alike.made}
	f.alike.made++
	if reason := obstacle(p); reason != "" {
		f.noteGap(OpenChoice{What: reason})
		f.runs++
		f.assume(order)
		return false, nil
	}
	r.walker = newWalker(p)
	for _, gap := range r.unforcibleChoices() {
		f.noteGap(gap)
	}
	f.retained += len(p.Ops)
	f.expand(r)
	if usual {
		f.alike.learn(r)
	}
	if order == nil {
		return true, nil
	}
	// A rank that aborts cuts the others short, so only the option itself need show then.
	followed = f.isCovered(order.candidate) || !finishes(p) && f.lastRunHas(order.option.facts)
	switch {
	case followed:
	case !order.relaxed:
		order.relaxed = true
		f.PutBack(order)
		return false, nil
	default:
		what := order.from.describe(order.option, order.branch.own, "could")
		f.noteGap(OpenChoice{order.Calls[0], what + ", but the real program could not be made to"})
	}
	f.assume(order)
	return followed, nil
}

// PutBack takes an order from Next that was not run.
func (f *Frontier) PutBack(order *Order) {
	order.kind.tried--
	order.kind.waiting = slices.Insert(order.kind.waiting, 0, order.candidate)
}

func finishes(p *program.Program) bool {
	for r := range rank(len(p.Calls)) {
		if !p.Finalizes(r) {
			return false
		}
	}
	return true
}

func (f *Frontier) noteGap(gap OpenChoice) {
	if !slices.ContainsFunc(f.gaps, func(g OpenChoice) bool {
		return g.Source == gap.Source && g.Call == gap.Call && (g.Call != "" || g.What == gap.What)
	}) {
		f.gaps = append(f.gaps, gap)
	}
}

// assume keeps an order from being tried again.
func (f *Frontier) assume(order *Order) {
	if order != nil {
		order.eachFact(func(fact uint64) bool { f.note(fact); return true })
	}
}

// note adds a fact to the latest run.
func (f *Frontier) note(fact uint64) {
	bits, run := f.runsWith[fact], f.runs-1
	bits = append(bits, make([]uint64, max(run/64+1-len(bits), 0))...)
	bits[run/64] |= 1 << (run % 64)
	f.runsWith[fact] = bits
}

func (f *Frontier) lastRunHas(facts []uint64) bool {
	run := f.runs - 1
	return !slices.ContainsFunc(facts, func(fact uint64) bool {
		return len(f.runsWith[fact]) <= run/64 || f.runsWith[fact][run/64]>>(run%64)&1 == 0
	})
}

// eachFact goes from the last back, since runs differ most there.
func (c *candidate) eachFact(yield func(uint64) bool) {
	for _, options := range [...][]option{{c.option}, c.branch.beside, c.from.path[:c.branch.trunk]} {
		for _, o := range slices.Backward(options) {
			for _, fact := range o.facts {
				if !yield(fact) {
					return
				}
			}
		}
	}
}

// isCovered reports whether some run has had all of a prefix, or whether it is another shard's.
func (f *Frontier) isCovered(c *candidate) bool {
	var common []uint64
	if f.Shards > 1 && !f.isOurs(c) {
		return true
	}
	for fact := range c.eachFact {
		bits := f.runsWith[fact]
		if common == nil {
			common = append([]uint64{}, bits...)
		}
		common = common[:min(len(common), len(bits))]
		f.alike.steps += int64(1 + len(common)/8)
		for i := range common {
			common[i] &= bits[i]
		}
		if !slices.ContainsFunc(common, func(word uint64) bool { return word != 0 }) {
			return false
		}
	}
	return true
}

// rootOf names a way to leave the first run, which one shard owns. A lock's place in its order and what a gate returns
// are reached by degrees, so one shard has all the options of such a choice.
func rootOf(o option) uint64 {
	if o.kind != receiveChoice {
		return o.name
	}
	return o.facts[0]
}

func (f *Frontier) isOurs(c *candidate) bool {
	isNew := func(fact uint64) bool { return len(f.runsWith[fact]) == 0 || f.runsWith[fact][0]&1 == 0 }
	leaves := func(o option) bool { return f.roots[rootOf(o)] && slices.ContainsFunc(o.facts, isNew) }
	return leaves(c.option) || slices.ContainsFunc(c.branch.beside, leaves) || slices.ContainsFunc(c.from.path[:c.branch.trunk], leaves)
}

// expand notes a run's facts, and queues the orders that it points to.
func (f *Frontier) expand(r *run) {
	f.runs++
	r.restart(r.taken)
	var found []*candidate
	counts, looked, limit := map[*kind]int{}, map[uint64]bool{}, r.steps+walkBudget
	r.walk(func(c *choice) bool {
		// Once half of the budget has gone, the rest is kept for places that have not been looked at.
		if r.steps > limit || r.steps > limit-walkBudget/2 && looked[r.placeOf(c)] {
			f.dropped++
			return false
		}
		looked[r.placeOf(c)] = true
		return true
	}, func(b branch) {
		for _, o := range b.others {
			c := &candidate{from: r, branch: &b, option: o, kind: f.kindFor(r, &b, o)}
			if !r.isForcible(o) {
				f.noteGap(OpenChoice{r.eventOf(o), r.describe(o, b.own, "could") + ", which a rerun cannot force"})
				continue
			}
			if root := rootOf(o); f.runs == 1 && f.Shards > 1 && int(root%uint64(f.Shards)) == f.Shard%f.Shards {
				f.roots[root] = true
			}
			// Past the bound, ever fewer are kept, so that those that are spread over the whole run.
			counts[c.kind]++
			nth := uint64(counts[c.kind])
			if mix(nth)%nth >= uint64(f.Most) || f.retained > maxRetained && r.number > 0 {
				f.dropped++
				continue
			}
			found = append(found, c)
		}
	})
	r.path = r.walker.path
	for _, o := range r.path {
		for _, fact := range slices.Concat(o.facts, r.waitedFor(o.choice)) {
			f.note(fact)
		}
	}
	for _, c := range found {
		if !f.isCovered(c) {
			c.kind.waiting = append(c.kind.waiting, c)
		}
	}
}

// kindFor takes an order to be likelier to go wrong if the message was meant for another receive,
// is unlike the one taken, or is of a later round.
func (f *Frontier) kindFor(r *run, b *branch, o option) *kind {
	key, likelihood := r.placeOf(o.choice)+uint64(bit(o.fails)), 0
	if o.send != noOp && b.own.send != noOp {
		send, own := &r.Ops[o.send], &r.Ops[b.own.send]
		site := func(o *program.Op) traces.SiteID { return r.At(o.Point()).Site }
		key += 2 * r.siteName(site(send))
		wasMeantForAnother := send.Partner == noOp || site(&r.Ops[send.Partner]) != r.At(o.at).Site || !anySource(&r.Ops[send.Partner])
		likelihood = int(bit(r.roles[o.send].serial > r.roles[b.own.send].serial) +
			2*bit(send.Tag != own.Tag || send.Bytes != own.Bytes || send.Type != own.Type) +
			4*bit(wasMeantForAnother))
	}
	key = mix(key) + uint64(likelihood)
	if f.kindOf[key] == nil {
		f.kindOf[key] = &kind{likelihood: likelihood}
		f.kinds = append(f.kinds, f.kindOf[key])
	}
	return f.kindOf[key]
}

// Next returns the order to run next, or nil if there is none. With onlyNew, it must be of a kind that has not been tried.
func (f *Frontier) Next(onlyNew bool) (*Order, error) {
	for {
		c := f.pop(onlyNew)
		if c == nil {
			return nil, nil
		}
		if f.isCovered(c) {
			continue
		}
		c.replay()
		if known := f.alike.workOut(c); known != nil {
			f.expand(known)
			continue
		}
		c.replay()
		c.kind.tried++
		w := c.from.walker
		order := &Order{
			Calls: []check.Event{w.eventOf(c.option)}, What: w.describe(c.option, c.branch.own, "does"),
			Place: w.placeOf(c.option.choice), From: c.from.number, candidate: c,
		}
		if c.option.send != noOp && c.option.kind != turnChoice {
			order.Calls = append(order.Calls, w.OpEvent(c.option.send))
		}
		var err error
		if order.Follow, err = w.prefix(c.option, c.relaxed); err != nil {
			return nil, fmt.Errorf("writing an order: %w", err)
		}
		return order, nil
	}
}

// pop takes a kind's earliest order first, and then any, since neighbors are much alike.
func (f *Frontier) pop(onlyNew bool) *candidate {
	var best *kind
	for _, k := range f.kinds {
		if len(k.waiting) > 0 && (best == nil || k.tried < best.tried || k.tried == best.tried && k.likelihood > best.likelihood) {
			best = k
		}
	}
	if best == nil || onlyNew && best.tried > 0 {
		return nil
	}
	at, last := 0, len(best.waiting)-1
	if best.tried > 0 && !best.waiting[0].relaxed {
		at = int(mix(uint64(f.runs+last)) % uint64(last+1))
	}
	c := best.waiting[at]
	best.waiting[at], best.waiting = best.waiting[last], best.waiting[:last]
	return c
}

// replay brings its run's walker to where the option can be taken.
func (c *candidate) replay() {
	c.from.restart(c.from.taken)
	for _, o := range slices.Concat(c.from.path[:c.branch.trunk], c.branch.beside) {
		c.from.make(o)
	}
}

// Left says what the search has not covered.
type Left struct {
	// Orders counts those that the runs so far point to, each of which may lead to more.
	// Untried has places with a kind of them that no run has tried; without any, all repeat a tried one at another rank or iteration.
	Orders  int
	Untried []OpenChoice
	// Gaps are the choices that no more runs would settle.
	Gaps []OpenChoice
}

// Left drops the orders that later runs have covered, and counts the rest.
func (f *Frontier) Left() Left {
	left, listed := Left{Orders: f.dropped, Gaps: f.gaps}, map[uint64]bool{}
	for _, k := range f.kinds {
		k.waiting = slices.DeleteFunc(k.waiting, f.isCovered)
		if left.Orders += len(k.waiting); len(k.waiting) == 0 || k.tried > 0 {
			continue
		}
		c := k.waiting[0]
		if place := c.from.placeOf(c.option.choice); !listed[place] && len(listed) < maxOpenChoices {
			listed[place] = true
			left.Untried = append(left.Untried, OpenChoice{c.from.eventOf(c.option), c.from.describe(c.option, c.branch.own, "could")})
		}
	}
	return left
}
