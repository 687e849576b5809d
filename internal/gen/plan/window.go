package plan

import (
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/typegen"
	"github.com/rndv-project/rndv/traces"
)

// An epoch writes one member's calls on an episode's window. They are legal under the separate memory model too.
type epoch struct {
	*compiler
	*cases.Episode
	members  []int
	me, rank int
	all, own []*access
	buffer   Side // the window's first contents, and then its last
	size     int64
	image    memory
}

func (c *compiler) window(e *cases.Episode) {
	members := cases.Members(e.Comm, len(c.Ranks))
	accesses, size := c.listAccesses(e, members)
	if e.OddSize {
		size -= 8
	}
	epochs := make([]*epoch, len(members))
	for i, rank := range members {
		p := &epoch{compiler: c, Episode: e, members: members, me: i, rank: rank, all: accesses, size: size}
		p.buffer = c.buffer(rank, c.define(typegen.New("byte")), size, true, true)
		if e.Operand != "" {
			c.fillWith(rank, p.buffer, e.Operation().Type, operands(e, 0, 1))
		}
		if p.image = c.memory(rank, p.buffer); p.image.Type != nil {
			p.image.bytes = p.image.bytes[p.image.origin:]
		}
		epochs[i] = p
	}
	for nth, a := range accesses {
		c.perform(e, a, members[a.origin], 1+nth, &epochs[a.target].image)
		epochs[a.origin].own = append(epochs[a.origin].own, a)
	}
	for _, p := range epochs {
		p.create()
		switch {
		case e.Sync == "fence":
			p.fences()
		case !e.Passive():
			p.postAndStart()
		default:
			p.locks()
		}
		if e.Call == "win_create_dynamic" {
			p.groupBarrier()
			p.on("win_detach", Extra{})
		}
		p.on("win_free", Extra{})
	}
}

func (p *epoch) on(name string, x Extra) {
	x.Target.Buffer, x.Target.Type = None, None
	memory := noSide
	if x.Target.Count > 0 || slices.Contains([]string{FillWindow, ReadWindow, ShareAddresses, "win_detach"}, name) {
		memory = Side{Buffer: p.buffer.Buffer, Type: None, Count: p.size}
	}
	p.call(p.rank, Op{Name: name, Comm: p.Comm, Send: memory, Recv: noSide, Extra: &x})
}

func (p *epoch) onTarget(name string, target int, modes traces.Modes) {
	p.on(name, Extra{Target: Side{Peer: target}, Modes: modes})
}

func (p *epoch) groupBarrier() {
	p.call(p.rank, Op{Name: "barrier", Comm: p.Comm, Send: noSide, Recv: noSide})
}

// asserting returns assertions, if the episode makes any.
func (p *epoch) asserting(modes traces.Modes) traces.Modes {
	if !p.Asserts {
		return 0
	}
	return modes
}

func (p *epoch) unit(member int) int64 {
	if !p.Units {
		return 1
	}
	return 4 << (2 * (member % 2))
}

func (p *epoch) create() {
	memory := Extra{Target: Side{Count: p.size}, Value: p.unit(p.me)}
	switch p.Call {
	case "win_create":
		p.on(p.Call, memory)
	case "win_create_dynamic":
		p.on(p.Call, Extra{})
		p.on("win_attach", Extra{Target: memory.Target})
		p.on(ShareAddresses, Extra{})
	default:
		p.on(p.Call, memory)
		if p.locally(func() { p.on(FillWindow, Extra{}) }); p.Passive() {
			p.groupBarrier()
		}
	}
}

// locally makes loads or stores, which need a lock of their own if the target takes no other part.
func (p *epoch) locally(touch func()) {
	if p.Passive() {
		p.onTarget("win_lock", p.me, 0)
		defer p.onTarget("win_unlock", p.me, 0)
	}
	touch()
}

func (p *epoch) issue(accesses ...*access) {
	for _, a := range accesses {
		name, target := a.Access, a.region
		if a.Request {
			name = "r" + name
		}
		target.Buffer, target.Peer = Remote, a.target
		if a.compare != None {
			target.Buffer = a.compare
		}
		x := &Extra{Target: target, Disp: a.at / p.unit(a.target)}
		if slot := p.call(p.rank, Op{Name: name, Comm: p.Comm, Send: a.send, Recv: a.recv, Operator: p.Op, Extra: x}); a.Request {
			p.onRequests(p.rank, "wait", slot)
			p.completed(a, true)
		}
	}
}

// completed uses the buffers of an access as soon as it is complete at its origin.
func (p *epoch) completed(a *access, byRequest bool) {
	if a.Request != byRequest {
		return
	}
	if p.Reuse && a.send.Buffer != None {
		p.onBuffer(p.rank, Clear, a.send.Buffer)
	}
	if a.recv.Buffer != None {
		p.look(p.rank, a.recv.Buffer, a.fetched.bytes, "what was fetched").Results = a.results[min(1, len(a.results)):]
	}
}

func (p *epoch) allCompleted() {
	for _, a := range p.own {
		p.completed(a, false)
	}
}

// inspect has the window judged.
func (p *epoch) inspect() {
	if p.Call == "win_allocate" || p.Call == "win_allocate_shared" {
		p.on(ReadWindow, Extra{})
	}
	first := p.memory(p.rank, p.buffer)
	copy(first.bytes[first.origin:], p.image.bytes)
	slot := p.look(p.rank, p.buffer.Buffer, first.bytes, "the window")
	for _, a := range p.all {
		if a.target == p.me && a.results != nil {
			r := a.results[0]
			slot.Results = append(slot.Results, Results{r.Operation, first.origin + r.From, first.origin + r.To})
		}
	}
}

func (p *epoch) fences() {
	p.on("win_fence", Extra{Modes: p.asserting(traces.NoPrecede)})
	p.issue(p.own...)
	p.on("win_fence", Extra{Modes: p.asserting(traces.NoStore | traces.NoPut | traces.NoSucceed)})
	p.allCompleted()
	p.inspect()
}

// ends lists the ranks that access this one, and those that it accesses.
func (p *epoch) ends() (origins, targets []int64) {
	for _, a := range p.all {
		if a.target == p.me && !slices.Contains(origins, int64(a.origin)) {
			origins = append(origins, int64(a.origin))
		}
		if a.origin == p.me && !slices.Contains(targets, int64(a.target)) {
			targets = append(targets, int64(a.target))
		}
	}
	return origins, targets
}

func (p *epoch) postAndStart() {
	origins, targets := p.ends()
	if origins != nil {
		p.on("win_post", Extra{List: origins, Modes: p.asserting(traces.NoCheck)})
	}
	if p.Asserts {
		p.groupBarrier()
	}
	if targets != nil {
		p.on("win_start", Extra{List: targets, Modes: p.asserting(traces.NoCheck)})
		p.issue(p.own...)
		p.on("win_complete", Extra{})
		p.allCompleted()
	}
	if origins != nil {
		p.on(map[string]string{"pscw": "win_wait", "pscw-test": "win_test"}[p.Sync], Extra{})
	}
	p.inspect()
}

func (p *epoch) locks() {
	modes := p.asserting(traces.NoCheck)
	if p.Sync == "lock-exclusive" {
		modes = traces.Exclusive
	}
	_, targets := p.ends()
	if p.Sync == "lock" || p.Sync == "lock-exclusive" {
		for _, target := range targets {
			p.onTarget("win_lock", int(target), modes)
			p.issue(slices.DeleteFunc(slices.Clone(p.own), func(a *access) bool { return a.target != int(target) })...)
			p.onTarget("win_unlock", int(target), 0)
		}
		p.allCompleted()
		p.groupBarrier()
		p.locally(p.inspect)
		return
	}
	p.on("win_lock_all", Extra{Modes: modes})
	p.issue(p.own...)
	switch flush := "win_" + strings.ReplaceAll(p.Sync, "-", "_"); p.Sync {
	case "lock-all":
		p.on("win_unlock_all", Extra{})
	case "flush", "flush-local":
		for _, target := range targets {
			p.onTarget(flush, int(target), 0)
		}
	default:
		p.on(flush, Extra{})
	}
	if p.allCompleted(); strings.HasPrefix(p.Sync, "flush-local") {
		p.on("win_unlock_all", Extra{})
	}
	if p.groupBarrier(); p.Sync != "flush" && p.Sync != "flush-all" {
		p.locally(p.inspect)
		return
	}
	p.on("win_sync", Extra{})
	p.inspect()
	p.on("win_unlock_all", Extra{})
}
