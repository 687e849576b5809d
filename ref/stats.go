package ref

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/rndv-project/rndv/internal/base/idmap"
	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/explain"
	"github.com/rndv-project/rndv/traces"
)

// StatsRequest asks for a summary of a trace's traffic.
type StatsRequest struct{}

// StatsResponse is the summary. Its traffic is the program's point-to-point sends, without those to MPI_PROC_NULL.
type StatsResponse struct {
	Kind    traces.Kind `json:"kind"`
	Library string      `json:"library,omitempty"`
	Ranks   int         `json:"ranks"`
	Calls   int64       `json:"calls"` // a run of failed polls counts each poll
	Traffic
	// OneSided is the puts, gets and accumulates of windows and of ARMCI, and OneSidedMatrix that by where the data goes.
	OneSided       Traffic          `json:"one_sided,omitzero"`
	OneSidedMatrix []PairTraffic    `json:"one_sided_matrix,omitempty"`
	Duration       traces.Time      `json:"duration_ns"`
	ByCall         []CallStats      `json:"by_call"` // most time first
	Matrix         []PairTraffic    `json:"matrix"`  // only the pairs that have any
	Sizes          []SizeTraffic    `json:"sizes"`
	Unmodelled     map[string]int64 `json:"unmodelled"`
	// These rest on the trace's times, and are absent without them or in a trace too long to hold in memory.
	DeepestQueue *explain.QueueDepth   `json:"unexpected_queue,omitempty"`
	LateSenders  []explain.Cost        `json:"late_senders,omitempty"`
	CriticalPath *explain.CriticalPath `json:"critical_path,omitempty"`
	Damage       *traces.Damage        `json:"damage,omitempty"`
}

// Traffic is a number of messages and their size.
type Traffic struct {
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
}

func (t *Traffic) add(bytes int64) {
	t.Messages++
	t.Bytes += min(bytes, math.MaxInt64-t.Bytes)
}

// CallStats is how often one call was made, and the time spent in it over all ranks.
type CallStats struct {
	Call  string      `json:"call"`
	Count int64       `json:"count"`
	Time  traces.Time `json:"time_ns"`
}

// PairTraffic is what one rank sent to another.
type PairTraffic struct {
	From traces.WorldRank `json:"from"`
	To   traces.WorldRank `json:"to"`
	Traffic
}

// SizeTraffic is the messages of at most UpTo bytes and over half of that.
type SizeTraffic struct {
	UpTo uint64 `json:"up_to"`
	Traffic
}

// tally gathers the statistics, one rank after another.
type tally struct {
	StatsResponse
	trace       *traces.Trace
	types       []*datatype.Type
	calls       [256]CallStats
	comms       *comms.Directory
	remote      map[[2]traces.WorldRank]Traffic
	named       map[string]*CallStats // the procedures that share a call
	sizes       [66]Traffic
	first, last traces.Time
	events      int64
}

// outgoing is a send's destination and size. A persistent request keeps one.
type outgoing struct {
	counts bool
	to     traces.WorldRank // negative if not known
	bytes  int64
}

// Stats sums up a trace.
func Stats(t *traces.Trace, _ StatsRequest) (*StatsResponse, error) {
	types, err := check.DefineTypes(&t.Tables)
	if err != nil {
		return nil, err
	}
	s := tally{trace: t, comms: comms.New(&t.Tables), types: types, named: map[string]*CallStats{}, first: math.MaxInt64}
	s.remote = map[[2]traces.WorldRank]Traffic{}
	s.StatsResponse = StatsResponse{
		Kind: t.Kind, Library: t.Library, Ranks: t.Ranks, Damage: t.Damage,
		ByCall: []CallStats{}, Matrix: []PairTraffic{}, Sizes: []SizeTraffic{}, Unmodelled: map[string]int64{},
	}
	for rank := range traces.WorldRank(t.Ranks) {
		if err := s.addRank(rank); err != nil {
			return nil, err
		}
	}
	for pair, traffic := range s.remote {
		s.OneSidedMatrix = append(s.OneSidedMatrix, PairTraffic{pair[0], pair[1], traffic})
	}
	slices.SortFunc(s.OneSidedMatrix, func(a, b PairTraffic) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	s.Duration = max(s.last-s.first, 0)
	for call, stats := range s.calls {
		stats.Call = traces.Call(call).String()
		if stats.Count > 0 {
			s.ByCall, s.Calls = append(s.ByCall, stats), s.Calls+stats.Count
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.named)) {
		s.ByCall, s.Calls = append(s.ByCall, *s.named[name]), s.Calls+s.named[name].Count
	}
	slices.SortStableFunc(s.ByCall, func(a, b CallStats) int { return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.Count, a.Count)) })
	for class, traffic := range s.sizes {
		if traffic.Messages > 0 {
			s.Sizes = append(s.Sizes, SizeTraffic{uint64(1) << class >> 1, traffic})
		}
	}
	return &s.StatsResponse, s.addWaiting()
}

func (s *tally) addWaiting() error {
	if s.Duration == 0 || s.events > program.MaxCalls/5 {
		return nil
	}
	p, err := program.Load(s.trace)
	if err != nil {
		return err
	}
	queue, path := explain.DeepestQueue(p), explain.FindCriticalPath(p)
	s.DeepestQueue, s.LateSenders, s.CriticalPath = &queue, explain.LateSenders(p), &path
	return nil
}

func (s *tally) addRank(rank traces.WorldRank) error {
	if s.trace.Len(rank) == 0 {
		return nil
	}
	var persistent idmap.Map[outgoing]
	row := map[traces.WorldRank]Traffic{}
	cursor := s.trace.Cursor(rank)
	for e := cursor.Next(); e != nil; e = cursor.Next() {
		s.addCall(e)
		switch {
		case e.Access != nil || mpi.Of(e.Call).Class == mpi.RMA:
			s.addOneSided(rank, e)
		case e.Call.Persistent():
			persistent.Set(int32(e.Request), s.outgoing(rank, e))
		case e.Call == traces.Start || e.Call == traces.Startall:
			for _, id := range e.Requests {
				s.addSend(row, persistent.Get(int32(id)))
			}
		default:
			s.addSend(row, s.outgoing(rank, e))
		}
	}
	for _, to := range slices.Sorted(maps.Keys(row)) {
		s.Matrix = append(s.Matrix, PairTraffic{rank, to, row[to]})
	}
	return cursor.Err()
}

func (s *tally) addCall(e *traces.Event) {
	s.events++
	stats := &s.calls[e.Call]
	if e.Call == traces.Unmodelled || e.Call == traces.TypeCreate || e.Name != "" && (e.Extra != nil || e.Call == traces.GroupCreate) {
		name := calltext.ProcedureName(&s.trace.Tables, e)
		if s.named[name] == nil {
			s.named[name] = &CallStats{Call: name}
		}
		stats = s.named[name]
	}
	stats.Count += max(e.Misses, 1)
	stats.Time += e.Duration
	if e.Start != 0 {
		s.first, s.last = min(s.first, e.Start), max(s.last, e.Start+e.Duration)
	}
	if e.Call == traces.Unmodelled {
		s.Unmodelled[e.Name]++
	}
}

func (s *tally) addOneSided(rank traces.WorldRank, e *traces.Event) {
	move := func(from, to traces.WorldRank, bytes int64) {
		if bytes >= 0 && min(from, to) >= 0 && int(max(from, to)) < s.Ranks {
			traffic := s.remote[[2]traces.WorldRank{from, to}]
			traffic.add(bytes)
			s.remote[[2]traces.WorldRank{from, to}] = traffic
			s.OneSided.add(bytes)
		}
	}
	size := func(b *traces.Buffer) int64 {
		if b.Type == traces.NullType || b.Count <= 0 {
			return -1
		}
		bytes, _, _, _ := s.types[b.Type].Span(b.Count) // a size that overflows counts as none
		return bytes
	}
	switch a := e.Access; {
	case a == nil:
		if peers := s.comms.Peers(rank, e.Comm); uint(e.Extra.Target) < uint(len(peers)) {
			move(rank, peers[e.Extra.Target], size(&e.Send))
			move(peers[e.Extra.Target], rank, min(size(&e.Recv), size(&traces.Buffer{Count: e.Extra.Count, Type: e.Extra.Type})))
		}
	case e.Call.Blocking() == traces.ArmciGet:
		move(a.Peer, rank, a.Bytes())
	case e.Call.Transfers():
		move(rank, a.Peer, a.Bytes())
	case mpi.Of(e.Call).Class == mpi.ArmciAtomic:
		move(rank, a.Peer, int64(a.Element.Size()))
		move(a.Peer, rank, int64(a.Element.Size()))
	}
}

func (s *tally) addSend(row map[traces.WorldRank]Traffic, send outgoing) {
	if !send.counts {
		return
	}
	s.add(send.bytes)
	class := 0
	if send.bytes > 0 {
		class = bits.Len64(uint64(send.bytes-1)) + 1
	}
	s.sizes[class].add(send.bytes)
	if send.to >= 0 {
		pair := row[send.to]
		pair.add(send.bytes)
		row[send.to] = pair
	}
}

func (s *tally) outgoing(rank traces.WorldRank, e *traces.Event) outgoing {
	b := &e.Send
	if e.Call == traces.PsendInit {
		b = &traces.Buffer{Peer: b.Peer, Type: b.Type, Count: b.Count * e.Value}
	}
	if !e.Call.Sends() && e.Call != traces.PsendInit || b.Peer < 0 || b.Count < 0 || (b.Type == traces.NullType && b.Count > 0) {
		return outgoing{}
	}
	send := outgoing{counts: true, to: -1}
	if b.Count > 0 {
		size, _, _, err := s.types[b.Type].Span(b.Count)
		send.counts, send.bytes = err == nil, size
	}
	if peers := s.comms.Peers(rank, e.Comm); int(b.Peer) < len(peers) {
		send.to = peers[b.Peer]
	}
	return send
}
