// Package excerpt makes a trace of a part of a run, in which no call is paired with the wrong partner.
package excerpt

import (
	"io"

	"github.com/rndv-project/rndv/internal/base/idmap"
	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/traces"
)

// Past sums up the calls before a rank's excerpt.
type Past struct {
	Doubtful       bool // the counts may be wrong
	Collectives    map[traces.CommID]int64
	Sent, Received map[Channel]int64
	Overtaking     []traces.CommID
}

// NewPast returns a past without calls.
func NewPast() *Past {
	return &Past{Collectives: map[traces.CommID]int64{}, Sent: map[Channel]int64{}, Received: map[Channel]int64{}}
}

// Channel is a rank's messages of one envelope, to or from one peer.
type Channel struct {
	Comm traces.CommID
	Peer traces.CommRank
	Tag  int32
}

func (on Channel) envelope() match.Envelope { return program.Envelope(on.Comm, on.Peer, on.Tag) }

// backlog holds one rank's dropped receives and dropped messages whose other ends were kept.
// An entry counts those of one channel.
type backlog = match.Queues[int64, *int64]

// aligner makes one trace of excerpts that begin at different points on each
// rank. A call that matches what another rank has dropped is put on the
// unknown communicator, where nothing is held against it.
type aligner struct {
	trace *traces.Trace
	pasts []*Past
	// begins gives each communicator's first collective that every member still has.
	// Some member has forgotten one that is absent.
	begins   map[traces.CommID]int64
	comms    *comms.Directory
	backlogs []backlog // by receiver

	rank       traces.WorldRank
	counts     *Past
	bound      idmap.Map[bool]
	persistent idmap.Map[*traces.Event]
}

// Align writes t, which holds each rank's latest calls, as a trace that can be judged.
func Align(t *traces.Trace, pasts []*Past, out io.Writer) error {
	header := t.Header
	header.Lacks = append([]traces.Gap{traces.LacksBeginning}, t.Lacks...)
	for rank, p := range pasts {
		if (p.Doubtful || t.Process(traces.WorldRank(rank)).Incomplete) && !header.Lacking(traces.LacksCalls) {
			header.Lacks = append(header.Lacks, traces.LacksCalls)
		}
		for _, id := range p.Overtaking {
			t.Comms[id].Overtaking = true
		}
	}
	a := newAligner(t, pasts)
	a.findBeginnings()
	return a.write(header, out, func(*traces.Event) bool { return true })
}

func newAligner(t *traces.Trace, pasts []*Past) *aligner {
	return &aligner{trace: t, pasts: pasts, begins: map[traces.CommID]int64{},
		comms: comms.New(&t.Tables), backlogs: make([]backlog, t.Ranks)}
}

// eachRank visits the ranks' calls, with the counts starting anew for each.
func (a *aligner) eachRank(yield func(*traces.Cursor) bool) {
	for a.rank = range traces.WorldRank(a.trace.Ranks) {
		a.counts, a.bound, a.persistent = NewPast(), idmap.Map[bool]{}, idmap.Map[*traces.Event]{}
		if !yield(a.trace.Cursor(a.rank)) {
			return
		}
	}
}

func (a *aligner) write(header traces.Header, out io.Writer, keep func(*traces.Event) bool) error {
	a.fillBacklogs()
	w := traces.NewWriter(out, header)
	w.CopyTables(&a.trace.Tables)
	for cursor := range a.eachRank {
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			if keep(e) {
				a.hide(e)
				w.Write(a.rank, e)
			}
		}
	}
	return w.Close()
}

func (a *aligner) findBeginnings() {
	knownTo := map[traces.CommID]int{}
	for rank, p := range a.pasts {
		for id, count := range p.Collectives {
			a.begins[id] = max(a.begins[id], count)
			knownTo[id]++
		}
		cursor := a.trace.Cursor(traces.WorldRank(rank))
		for e := cursor.Next(); e != nil; e = cursor.Next() {
			if e.Call.MakesComm() {
				knownTo[e.NewComm]++
			}
		}
	}
	for i, comm := range a.trace.Comms {
		id := traces.CommID(i)
		a.begins[id] += 0
		if id > traces.Self && knownTo[id] < len(comm.Group)+len(comm.Remote) {
			delete(a.begins, id)
		}
	}
}

// otherEnd returns a rank's peer on a channel, and the channel as that names it.
func (a *aligner) otherEnd(rank traces.WorldRank, on Channel) (peer traces.WorldRank, there Channel, exists bool) {
	peers := a.comms.Peers(rank, on.Comm)
	if uint(on.Peer) >= uint(len(peers)) {
		return 0, on, false
	}
	return peers[on.Peer], Channel{on.Comm, a.comms.Rank(rank, on.Comm), on.Tag}, true
}

func (a *aligner) fillBacklogs() {
	for rank := range traces.WorldRank(len(a.pasts)) {
		for on, sent := range a.pasts[rank].Sent {
			to, there, exists := a.otherEnd(rank, on)
			if left := sent - a.pasts[to].Received[there]; exists && left > 0 {
				a.backlogs[to].Keep(there.envelope(), &left)
			}
		}
		for on, received := range a.pasts[rank].Received {
			from, there, exists := a.otherEnd(rank, on)
			if left := received - a.pasts[from].Sent[there]; exists && left > 0 {
				a.backlogs[rank].Post(on.envelope(), left)
			}
		}
	}
}

// sendHidden counts a send, and reports whether its receive has been dropped.
func (a *aligner) sendHidden(e, posting *traces.Event, slot int) bool {
	if outcome, _ := posting.OutcomeAt(slot); outcome.Fate == traces.Cancelled {
		return false
	}
	on := Channel{e.Comm, e.Send.Peer, e.Send.Tag}
	a.counts.Sent[on]++
	to, there, exists := a.otherEnd(a.rank, on)
	if !exists {
		return false
	}
	left, dropped := a.backlogs[to].Match(there.envelope())
	if left > 1 {
		a.backlogs[to].Post(there.envelope(), left-1)
	}
	return dropped
}

// receiveHidden counts a receive, and reports whether its send, or for an open
// wildcard any that it might get, has been dropped.
func (a *aligner) receiveHidden(e, posting *traces.Event, slot int) bool {
	on := Channel{e.Comm, e.Recv.Peer, e.Recv.Tag}
	outcome, known := posting.OutcomeAt(slot)
	if !known && len(posting.Results) > 0 && posting.Results[0].HasStatus {
		outcome, known = traces.Outcome{Source: posting.Results[0].Source, Tag: posting.Results[0].Tag}, true
	}
	takes := e.Call != traces.Probe && e.Call != traces.Iprobe
	switch {
	case outcome.Fate == traces.Cancelled || posting.Misses > 0:
		return false
	case e.Recv.HasWildcard() && (!known || outcome.Fate == traces.Undecided):
		takes = false
	case e.Recv.HasWildcard():
		on.Peer, on.Tag = outcome.Source, outcome.Tag
	}
	left, dropped := a.backlogs[a.rank].Probe(on.envelope())
	if takes {
		a.counts.Received[on]++
	}
	if takes && dropped {
		*left--
		if *left == 0 {
			a.backlogs[a.rank].Claim(on.envelope())
		}
	}
	return dropped
}

// roundHidden counts a collective, and reports whether some member has dropped its part.
func (a *aligner) roundHidden(id traces.CommID) bool {
	begins, remembered := a.begins[id]
	a.counts.Collectives[id]++
	return id != traces.Self && (!remembered || a.pasts[a.rank].Collectives[id]+a.counts.Collectives[id] <= begins)
}

func (a *aligner) hide(e *traces.Event) {
	k := e.Call
	if _, remembered := a.begins[e.Comm]; e.Comm >= 0 && !remembered {
		e.Comm = traces.UnknownComm
	}
	for i, id := range e.Requests {
		if id >= 0 && !a.bound.Get(int32(id)) {
			e.Requests[i] = traces.UnknownRequest
		}
	}
	if k.Nonblocking() || k.Persistent() {
		a.bound.Set(int32(e.Request), true)
		a.persistent.Set(int32(e.Request), nil)
	}
	switch {
	case k.OneSided(): // what was allocated and locked is not summarized
		*e = traces.Event{
			Name: k.String(), Site: e.Site, Thread: e.Thread, Start: e.Start,
			Duration: e.Duration, Pending: e.Pending, Stack: e.Stack,
		}
	case k.OverNewComm():
		if e.NewComm > traces.Self && a.roundHidden(e.NewComm) {
			e.NewComm = traces.UnknownComm
		}
	case e.Comm < 0 || k == traces.Mrecv || k == traces.Imrecv:
	case mpi.Of(k).IsCollective():
		if a.roundHidden(e.Comm) {
			e.Comm = traces.UnknownComm
		}
	case mpi.Of(k).Class == mpi.Partitioned: // which request it pairs with depends on all that came before
		e.Comm = traces.UnknownComm
	case k.Persistent():
		a.persistent.Set(int32(e.Request), new(e.Clone()))
	case k == traces.Start || k == traces.Startall:
		for i, id := range e.Requests {
			made := a.persistent.Get(int32(id))
			if made != nil && (made.Call.Sends() && a.sendHidden(made, e, i) ||
				made.Call.Receives() && a.receiveHidden(made, e, i)) {
				e.Requests[i] = traces.UnknownRequest
			}
		}
	default:
		a.hideTransfer(e)
	}
}

func (a *aligner) hideTransfer(e *traces.Event) {
	k := e.Call
	send, receive := k.Sends() && a.sendHidden(e, e, 0), (k.Receives() || k.Probes()) && a.receiveHidden(e, e, 0)
	switch both := k.Sends() && k.Receives(); {
	case both && send && !receive:
		program.KeepHalf(e, calltext.Recv)
	case both && receive && !send:
		program.KeepHalf(e, calltext.Send)
		e.Send.Place, e.Send.Payload = traces.Fresh, traces.Payload{} // the digest at its completion is the receive's
	case send || receive:
		e.Comm = traces.UnknownComm
	}
}
