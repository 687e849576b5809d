package program

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/base/idmap"
	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// MaxCalls bounds the traces that are loaded whole, at about 150 bytes a call.
const MaxCalls = 50_000_000

// binding is what a request variable holds: a range of operations, and for a persistent one what a start posts.
type binding struct {
	first, end OpID
	template   *Op
	// A persistent collective has rounds of its own.
	collective           *traces.Event
	lane, starts, madeAt int32
}

type roundKey struct {
	comm    *comms.Comm
	ordinal int32
	start   int32 // of a persistent collective, counted from 1
}

type loader struct {
	*Program
	rounds map[roundKey]int32

	rank     traces.WorldRank
	index    int32
	requests idmap.Map[binding]
	messages idmap.Map[OpID] // one more than the probe's number
	ordinals map[traces.CommID]int32
	epochs   map[epochKey]epoch
	mutexes  map[Resource]OpID // the locks that it holds
}

// Load reads a whole trace.
func Load(t *traces.Trace) (*Program, error) {
	types, err := check.DefineTypes(&t.Tables)
	if err != nil {
		return nil, err
	}
	var total int64
	for rank := range traces.WorldRank(t.Ranks) {
		total += t.Len(rank)
	}
	if total > MaxCalls {
		return nil, fmt.Errorf("the trace has %d calls, and this holds at most %d in memory", total, MaxCalls)
	}
	p := &Program{Trace: t, Names: calltext.NewNamer(&t.Tables, types), Calls: make([][]Call, t.Ranks), Threads: map[traces.WorldRank][]int32{}}
	p.Ops, p.waits = make([]Op, 0, total), make([]Wait, 0, total)
	rounds := map[roundKey]int32{}
	for rank := range traces.WorldRank(t.Ranks) {
		l := loader{Program: p, rounds: rounds, rank: rank}
		if err := l.load(); err != nil {
			return nil, err
		}
	}
	p.pair()
	return p, nil
}

func (l *loader) load() error {
	if l.Trace.Len(l.rank) == 0 {
		return nil
	}
	calls := make([]Call, 0, l.Trace.Len(l.rank))
	l.mutexes = map[Resource]OpID{}
	cursor := l.Trace.Cursor(l.rank)
	for e := cursor.Next(); e != nil; e = cursor.Next() {
		c := Call{
			Start: e.Start, Duration: e.Duration, Site: e.Site, Name: e.Call,
			Procedure: l.Names.Procedure(e), Pending: e.Pending, Missed: e.Misses > 0, Tries: uint8(min(e.Misses, 255)),
			firstOp: OpID(len(l.Ops)), firstWait: int32(len(l.waits)), Open: slices.Contains(e.Requests, traces.UnknownRequest),
		}
		if e.Thread != 0 {
			if l.Threads[l.rank] == nil {
				l.Threads[l.rank] = make([]int32, cap(calls))
			}
			if threads := l.Threads[l.rank]; int(l.index) < len(threads) {
				threads[l.index] = e.Thread
			}
		}
		l.add(e)
		l.noteStatuses(e, c.firstWait)
		c.ops, c.waits = int32(len(l.Ops))-int32(c.firstOp), int32(len(l.waits))-c.firstWait
		calls, l.index = append(calls, c), l.index+1
	}
	l.Calls[l.rank] = calls
	return cursor.Err()
}

func (l *loader) add(e *traces.Event) {
	first := OpID(len(l.Ops))
	switch k := e.Call; {
	case k.Persistent() && k.Collective():
		l.requests.Set(int32(e.Request), binding{collective: new(e.Clone()), lane: l.ordinals[e.Comm], madeAt: l.index})
		l.collective(e)
	case mpi.Of(k).Object != "" && !mpi.Of(k).IsCollective():
		l.onObject(e)
		l.noteTurn(e, first)
	case mpi.Of(k).Class == mpi.OnPartitions:
		return
	case mpi.Of(k).Class == mpi.Partitioned:
		// It matches only its own kind, and only once, so it is given no target.
		l.requests.Set(int32(e.Request), binding{template: &Op{Call: calltext.Of(l.rank, e), Target: NoPeer, Persistent: true}})
		return
	case k.Persistent():
		template := l.side(e, calltext.Send, &e.Send)
		if k.Receives() {
			template = l.side(e, calltext.Recv, &e.Recv)
		}
		l.requests.Set(int32(e.Request), binding{template: &template})
		return
	case k == traces.Mrecv || k == traces.Imrecv:
		first = l.messages.Get(int32(e.Message)) - 1
		if first >= 0 {
			l.messages.Set(int32(e.Message), 0)
			o, buffer := &l.Ops[first], l.side(e, calltext.Recv, &e.Recv)
			o.Side, o.Count, o.Type, o.Bytes, o.Addr, o.Place, o.StartedAt = calltext.Recv, buffer.Count,
				buffer.Type, buffer.Bytes, buffer.Addr, buffer.Place, l.index
		}
		l.bindOrWait(e, max(first, 0), first+1)
		return
	case k.Probes():
		l.post(l.side(e, calltext.Probe, &e.Recv), e, 0)
		if o := &l.Ops[first]; e.Misses > 0 || (e.Pending && k.Polls()) {
			o.Fate = traces.Cancelled
		} else if o.Takes = k == traces.Mprobe || k == traces.Improbe; o.Takes {
			l.messages.Set(int32(e.Message), first+1)
		}
	case k.Sends() || k.Receives():
		if k.Receives() {
			l.post(l.side(e, calltext.Recv, &e.Recv), e, 0)
		}
		if k.Sends() {
			l.post(l.side(e, calltext.Send, &e.Send), e, 0)
		}
	case mpi.Of(k).IsCollective():
		l.collective(e)
	case e.Access != nil:
		// It matches nothing, so it has no target. A handle is not followed to its wait.
		l.post(Op{Call: calltext.Of(l.rank, e), Target: NoPeer, Bytes: max(e.Access.Bytes(), 0)}, e, 0)
		l.noteTurn(e, first)
	default:
		l.onRequests(e)
		return
	}
	l.bindOrWait(e, first, OpID(len(l.Ops)))
}

// noteStatuses marks the wildcards whose sender no call has told the program.
func (l *loader) noteStatuses(e *traces.Event, firstWait int32) {
	if !slices.ContainsFunc(e.Results, func(r traces.Result) bool { return r.Ignored }) {
		return
	}
	ignored := make([]bool, max(len(e.Requests), 1))
	for _, r := range e.Results {
		ignored[r.Index] = r.Ignored
	}
	for _, w := range l.waits[firstWait:] {
		if o := &l.Ops[w.Op]; o.DoneAt == l.index && !mpi.Of(e.Call).Peeks {
			o.Unseen = ignored[w.Slot]
		}
	}
}

func (l *loader) bindOrWait(e *traces.Event, first, end OpID) {
	if e.Call.Nonblocking() {
		l.requests.Set(int32(e.Request), binding{first: first, end: end})
		return
	}
	for id := first; id < end; id++ {
		l.wait(id, 0, !e.Pending && e.Misses == 0)
	}
}

func (l *loader) wait(id OpID, slot int, completed bool) {
	l.waits = append(l.waits, Wait{id, int32(slot), completed})
	if o := &l.Ops[id]; completed && o.DoneAt < 0 {
		o.DoneAt = l.index
	}
}

func (l *loader) worldRank(comm traces.CommID, peer traces.CommRank) traces.WorldRank {
	if peer == traces.AnySource && comm >= 0 {
		return AnyPeer
	}
	if peers := l.Names.Comms.Peers(l.rank, comm); uint(peer) < uint(len(peers)) {
		return peers[peer]
	}
	return NoPeer
}

func (l *loader) side(e *traces.Event, side calltext.Side, b *traces.Buffer) Op {
	o := Op{
		Call: calltext.Call{Count: b.Count, Rank: l.rank, Comm: e.Comm, Peer: b.Peer,
			Tag: b.Tag, Type: b.Type, Name: e.Call, Side: side},
		Addr: b.Addr, Place: b.Place, Target: l.worldRank(e.Comm, b.Peer), Mode: e.Call.Mode(), Takes: side == calltext.Recv,
		Persistent: e.Call.Persistent(),
	}
	if side == calltext.Send && o.Target == AnyPeer {
		o.Target = NoPeer
	}
	if b.Type != traces.NullType && b.Count > 0 {
		o.Bytes, _, _, _ = l.Names.Types[b.Type].Span(b.Count) // a size that overflows counts as none
	}
	return o
}

func (l *loader) post(o Op, e *traces.Event, slot int) {
	o.Name, o.Index, o.StartedAt, o.DoneAt, o.FreedAt, o.Partner, o.Round = e.Call, l.index, l.index, -1, -1, NoOp, -1
	if o.Side == calltext.Probe {
		o.StartedAt = -1
	}
	if sent := &e.Send.Payload; o.Side == calltext.Send {
		if slot < len(e.Started) {
			sent = &e.Started[slot]
		}
		o.Digest, o.HasDigest = sent.Digest, sent.HasDigest
	}
	o.Source, o.GotTag, o.Decided = o.Target, o.Tag, o.Side == calltext.Send ||
		(o.Target != AnyPeer && o.Tag != traces.AnyTag)
	outcome, known := e.OutcomeAt(slot)
	if !known && len(e.Results) > 0 && e.Results[0].HasStatus {
		outcome, known = traces.Outcome{Source: e.Results[0].Source, Tag: e.Results[0].Tag}, true
	}
	o.Fate = outcome.Fate
	if source := l.worldRank(o.Comm, outcome.Source); known && !o.Decided && o.Fate == traces.Matched && source >= 0 {
		o.Source, o.GotTag, o.Decided = source, outcome.Tag, true
	}
	if e.Error != traces.Success && e.Error != traces.ErrTruncate {
		o.Fate = traces.Undecided
	}
	l.Ops = append(l.Ops, o)
}

func (l *loader) collective(e *traces.Event) {
	o := l.partOf(e)
	l.post(o, e, 0)
	if l.ordinals == nil {
		l.ordinals = map[traces.CommID]int32{}
	}
	l.join(e, roundKey{ordinal: l.ordinals[o.Comm]})
	l.ordinals[o.Comm]++
}

func (l *loader) partOf(e *traces.Event) Op {
	o := Op{Call: calltext.Of(l.rank, e), Target: NoPeer}
	if e.Call.OverNewComm() {
		o.Comm = e.NewComm
		if e.Pending || e.NewComm <= traces.Self {
			o.Comm = traces.UnknownComm
		}
	}
	if e.Call.Rooted() {
		o.Target = l.worldRank(o.Comm, e.Root)
	}
	return o
}

// join makes the last operation a part of a round.
func (l *loader) join(e *traces.Event, key roundKey) {
	comm := l.Names.Comms.Comm(l.rank, l.Ops[len(l.Ops)-1].Comm)
	if comm == nil {
		return
	}
	key.comm = comm
	round, exists := l.rounds[key]
	if !exists {
		round, l.Rounds = int32(len(l.Rounds)), append(l.Rounds, Round{Comm: comm})
		l.rounds[key] = round
	}
	id := OpID(len(l.Ops) - 1)
	l.Ops[id].Round, l.Rounds[round].Ops = round, append(l.Rounds[round].Ops, id)
	if mpi.Of(e.Call).Class == mpi.Collective && mpi.Of(e.Call).Takes(mpi.Buffer) {
		l.listSources(&l.Ops[id], e)
	}
}

// listSources leaves out those who send a part nothing, since it need not wait for them (6.1).
func (l *loader) listSources(part *Op, e *traces.Event) {
	round, row, in := &l.Rounds[part.Round], mpi.Of(e.Call), &e.Recv
	if row.On(mpi.Recv) == 0 {
		in = &e.Send
	}
	counts, empty := in.Counts, len(in.Counts) == 0 && in.Count == 0
	if me, _ := round.Index(l.rank); row.Scatters() && len(counts) > 0 {
		own := int(round.At(me).Rank())
		counts, empty = nil, own < len(counts) && counts[own] == 0
	}
	if e.Neighbors == nil && !empty && !slices.Contains(counts, 0) || l.Trace.Lacking(traces.LacksCollectives) {
		return
	}
	peers := round.Ranks(l.sourceSpan(part))
	if e.Neighbors != nil {
		peers = nil
		for _, source := range e.Neighbors.Sources {
			peers = append(peers, l.worldRank(e.Comm, source))
		}
	}
	var sources []traces.WorldRank
	for i := 0; !empty && i < len(peers); i++ {
		if peers[i] >= 0 && (i >= len(counts) || counts[i] != 0) {
			sources = append(sources, peers[i])
		}
	}
	if round.sources == nil {
		round.sources = map[traces.WorldRank][]traces.WorldRank{}
	}
	round.sources[l.rank] = sources
}

func (l *loader) onRequests(e *traces.Event) {
	if !mpi.Of(e.Call).Takes(mpi.Request | mpi.Requests) {
		return
	}
	completed := make([]bool, 0, 16)
	for range e.Requests {
		completed = append(completed, !e.Pending && e.Misses == 0 && !e.Call.Chooses() && e.Error != traces.ErrInStatus)
	}
	for i := range e.Results {
		completed[e.Results[i].Index] = true
	}
	for slot, id := range e.Requests {
		b := l.requests.Get(int32(id))
		switch {
		case e.Call == traces.RequestFree:
			for op := b.first; op < b.end; op++ {
				l.Ops[op].FreedAt = l.index
			}
			b = binding{}
		case e.Call == traces.Cancel:
			for op := b.first; op < b.end; op++ {
				if o := &l.Ops[op]; !o.CancelTried && o.DoneAt < 0 {
					o.CancelTried, o.CancelAt = true, l.index
				}
			}
		case e.Call.Completes():
			for op := b.first; op < b.end; op++ {
				l.wait(op, slot, completed[slot])
			}
			if completed[slot] && !mpi.Of(e.Call).Peeks {
				b.first, b.end = 0, 0
			}
		case b.collective != nil:
			part := l.partOf(b.collective)
			l.post(part, e, slot)
			b.first, b.end, b.starts = OpID(len(l.Ops)-1), OpID(len(l.Ops)), b.starts+1
			l.Ops[b.first].Name, l.Ops[b.first].StartedAt = b.collective.Call, b.madeAt // the name says how its data flows
			l.join(b.collective, roundKey{ordinal: b.lane, start: b.starts})
		case b.template != nil:
			l.post(*b.template, e, slot)
			b.first, b.end = OpID(len(l.Ops)-1), OpID(len(l.Ops))
		}
		l.requests.Set(int32(id), b)
	}
}
