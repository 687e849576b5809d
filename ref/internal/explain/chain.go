package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// Chain lists the calls that a call waited for, each held up by the next.
func Chain(p *program.Program, at program.Point) []Remark {
	if c := p.At(at); c.Pending || (c.Missed && int(at.Index) == len(p.Calls[at.Rank])-1) {
		return stuckChain(p, at)
	}
	chain := []Remark{}
	// What was made before the call began to wait cannot have held it up.
	since := p.At(at).Start
	for cause := heldUpBy(p, at, since); cause != program.NoOp && len(chain) < most; {
		late := p.Ops[cause].Point()
		why := fmt.Sprintf("made %s after call %d:%d had begun to wait", p.At(late).Start-p.At(at).Start, at.Rank, at.Index)
		chain = append(chain, Remark{p.OpEvent(cause), why})
		if p.Threads[late.Rank] != nil {
			break // the call before it may be another thread's
		}
		for cause, at = program.NoOp, late; cause == program.NoOp && at.Index > 0 && p.Calls[at.Rank][at.Index-1].End() > since; {
			at.Index--
			cause = heldUpBy(p, at, since)
		}
	}
	return chain
}

func heldUpBy(p *program.Program, at program.Point, since traces.Time) program.OpID {
	cause := p.Cause(at)
	if cause == program.NoOp || p.At(p.Ops[cause].Point()).Start <= since {
		return program.NoOp
	}
	// A buffered send never waits for its receive, whenever that was posted.
	if o := &p.Ops[cause]; o.Side != calltext.Send && o.Partner != program.NoOp && p.Ops[o.Partner].Mode == traces.Buffered {
		return program.NoOp
	}
	return cause
}

// need returns the rank that an operation lacks something of, or AnyPeer. It is sure unless
// the library may have completed the operation alone, as it may a standard send.
func need(p *program.Program, id program.OpID) (rank traces.WorldRank, lacks, sure bool) {
	switch o := &p.Ops[id]; {
	case o.Round >= 0 && unmet(p, id):
		missing := absent(p, o)
		if i := slices.IndexFunc(missing, func(r traces.WorldRank) bool { return slices.Contains(p.Sources(o), r) }); i >= 0 {
			return missing[i], true, true
		}
		return missing[0], true, false
	case o.Round >= 0 || o.Target == program.NoPeer || o.Partner != program.NoOp || o.Mode == traces.Buffered,
		o.Fate == traces.Cancelled && !o.Name.Polls():
		return 0, false, false
	default:
		return o.Target, true, o.Side != calltext.Send || o.Mode == traces.Synchronous
	}
}

// awaited returns a rank without which a stuck call cannot return, if the trace shows one.
func awaited(p *program.Program, at program.Point) (traces.WorldRank, bool) {
	c := p.At(at)
	var surely, perhaps []traces.WorldRank
	for _, id := range p.OpsOf(c) {
		switch rank, lacks, sure := need(p, id); {
		case sure:
			surely = append(surely, rank)
		case lacks:
			perhaps = append(perhaps, rank)
		}
	}
	if i := slices.IndexFunc(surely, func(r traces.WorldRank) bool { return r >= 0 }); i >= 0 && !c.Name.Chooses() {
		return surely[i], true
	}
	// Any one request ends a wait-any, and any one send may be what holds a wait-all. So all must name one rank.
	ranks := slices.Compact(slices.Concat(surely, perhaps))
	if len(ranks) != 1 || ranks[0] < 0 || c.Open {
		return 0, false
	}
	return ranks[0], true
}

func stuckChain(p *program.Program, at program.Point) []Remark {
	chain := []Remark{}
	if p.Trace.Lacking(traces.LacksCalls) { // what seems to have no match may have had one
		return chain
	}
	seen := map[traces.WorldRank]bool{at.Rank: true}
	for next, waits := awaited(p, at); waits && len(chain) < 2*most; next, waits = awaited(p, at) {
		if len(p.Calls[next]) == 0 {
			return append(chain, Remark{check.Event{Rank: next, Index: -1}, "the trace has no call of this rank"})
		}
		at = program.Point{Rank: next, Index: int32(len(p.Calls[next]) - 1)}
		switch c := p.At(at); {
		case p.Threads[next] != nil:
			return append(chain, Remark{p.Event(at), "the last call of a rank with several threads, any of which may go on"})
		case seen[next]:
			return append(chain, Remark{p.Event(at), "which closes a cycle"})
		case c.Name == traces.Finalize:
			return append(chain, Remark{p.Event(at), "this rank has finished, and makes no more calls"})
		case !c.Pending && !c.Missed:
			return append(chain, Remark{p.Event(at), "this rank's last call, after which it was outside MPI"})
		}
		seen[next], chain = true, append(chain, Remark{p.Event(at), "where this rank stands"})
	}
	return chain
}

// Cost is time that falls to one place in the program.
type Cost struct {
	Call   string      `json:"call"`
	Source string      `json:"source"`
	Count  int64       `json:"count"`
	Time   traces.Time `json:"time_ns"`
}

type place struct {
	name      traces.Call
	procedure calltext.Procedure
	site      traces.SiteID
}

type costs map[place]Cost

func (c costs) add(call *program.Call, time traces.Time) {
	at := place{call.Name, call.Procedure, call.Site}
	c[at] = Cost{Count: c[at].Count + 1, Time: c[at].Time + time}
}

// largest returns the costliest places first.
func (c costs) largest(p *program.Program) []Cost {
	places := slices.SortedFunc(maps.Keys(c), func(a, b place) int {
		return cmp.Or(cmp.Compare(c[b].Time, c[a].Time), cmp.Compare(a.site, b.site),
			cmp.Compare(a.name, b.name), cmp.Compare(a.procedure, b.procedure))
	})
	list := []Cost{}
	for _, at := range places[:min(len(places), most)] {
		if c[at].Time > 0 {
			list = append(list, Cost{p.Names.ProcedureName(at.name, at.procedure),
				p.Trace.Sites[at.site].String(), c[at].Count, c[at].Time})
		}
	}
	return list
}

// LateSenders sums, by the place of the send, how long calls waited for a message that had not been sent yet.
func LateSenders(p *program.Program) []Cost {
	late := costs{}
	for rank, calls := range p.Calls {
		for index := range calls {
			cause := p.Cause(program.Point{Rank: traces.WorldRank(rank), Index: int32(index)})
			if cause != program.NoOp && p.Ops[cause].Side == calltext.Send {
				send := p.At(p.Ops[cause].Point())
				late.add(send, send.Start-calls[index].Start)
			}
		}
	}
	return late.largest(p)
}

// CriticalPath is the chain of work, from the first call to the last, in which nobody waited.
type CriticalPath struct {
	Inside  traces.Time `json:"inside_ns"`  // in MPI
	Outside traces.Time `json:"outside_ns"` // between calls, or computing
	Hops    int64       `json:"hops"`       // from one rank to another
	// Calls are the places with the most time in MPI, and Gaps those that end the most time outside it.
	Calls []Cost `json:"calls"`
	Gaps  []Cost `json:"gaps"`
}

// FindCriticalPath walks back from the call that ended last, crossing to another rank wherever a call waited for one.
func FindCriticalPath(p *program.Program) CriticalPath {
	var path CriticalPath
	inside, outside := costs{}, costs{}
	at, now := program.Point{Index: -1}, traces.Time(0)
	for rank, calls := range p.Calls {
		if n := len(calls); n > 0 && (at.Index < 0 || calls[n-1].Start > now) {
			at, now = program.Point{Rank: traces.WorldRank(rank), Index: int32(n - 1)}, calls[n-1].Start
		}
	}
	for at.Index > 0 {
		next := p.At(at)
		for i := at.Index; next.Name == traces.Compute && int(i) < len(p.Calls[at.Rank]); i++ {
			next = &p.Calls[at.Rank][i]
		}
		at.Index--
		c := p.At(at)
		if c.Name == traces.Compute && at.Index == 0 {
			path.Outside += now - c.Start
			outside.add(next, now-c.Start)
		}
		if c.Name == traces.Compute {
			continue
		}
		if c.End() > now { // another thread's call, or a run of polls that others interleave with
			continue
		}
		path.Outside += now - c.End()
		outside.add(next, now-c.End())
		now = c.Start
		if c.Name == traces.Init {
			break
		}
		if cause := p.Cause(at); cause != program.NoOp {
			at, now = p.Ops[cause].Point(), p.At(p.Ops[cause].Point()).Start
			path.Hops++
		}
		path.Inside += c.End() - now
		inside.add(c, c.End()-now)
		if path.Hops > int64(len(p.Ops)) {
			break // times that contradict the order of calls
		}
	}
	path.Calls, path.Gaps = inside.largest(p), outside.largest(p)
	return path
}

// QueueDepth is the most messages that had been sent to one rank before it posted their receives.
type QueueDepth struct {
	Rank     traces.WorldRank `json:"rank"`
	Messages int64            `json:"messages"`
	Bytes    int64            `json:"bytes"` // in them
	At       traces.Time      `json:"at_ns"`
}

// DeepestQueue finds the peak of the unexpected queues, by the trace's times.
func DeepestQueue(p *program.Program) (deepest QueueDepth) {
	type step struct {
		rank            traces.WorldRank
		at              traces.Time
		messages, bytes int64
	}
	var steps []step
	for i := range p.Ops {
		o := &p.Ops[i]
		if o.Side != calltext.Send || !o.Matches() {
			continue
		}
		sent := p.At(o.Point()).Start
		if o.Partner != program.NoOp {
			posted := p.At(p.Ops[o.Partner].Point()).Start
			if posted <= sent {
				continue
			}
			steps = append(steps, step{o.Target, posted, -1, -o.Bytes})
		}
		steps = append(steps, step{o.Target, sent, 1, o.Bytes})
	}
	slices.SortFunc(steps, func(a, b step) int {
		if a.rank != b.rank {
			return int(a.rank - b.rank)
		}
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.messages, b.messages), cmp.Compare(a.bytes, b.bytes))
	})
	var now QueueDepth
	for _, s := range steps {
		if s.rank != now.Rank {
			now = QueueDepth{Rank: s.rank}
		}
		now.Messages, now.Bytes, now.At = now.Messages+s.messages, now.Bytes+s.bytes, s.at
		if now.Messages > deepest.Messages {
			deepest = now
		}
	}
	return deepest
}
