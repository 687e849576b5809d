// Package explain explains one call from the matching and the order of a trace.
package explain

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// most bounds each list of an explanation.
const most = 8

// Remark is another call, and what it has to do with the one being explained.
type Remark struct {
	check.Event
	Why string `json:"why"`
}

// Operation explains one send, receive, probe or collective that a call posts or waits for.
type Operation struct {
	ID      program.OpID `json:"-"`
	Posted  check.Event  `json:"posted"`
	Summary string       `json:"summary"`
	Matched *check.Event `json:"matched,omitempty"`
	// PassedOver lists what it could have matched, or might seem to, and why it did not.
	PassedOver []Remark `json:"passed_over,omitempty"`
	// NearMisses lists, for one that has no match, the calls that nearly are one.
	NearMisses []Remark `json:"near_misses,omitempty"`
	// Message is the call that sends its message, by which wire events name it.
	Message *program.Point `json:"message,omitempty"`
}

// Operations explains what a call posts or waits for, the unfinished first.
func Operations(p *program.Program, at program.Point) []Operation {
	ids := p.OpsOf(p.At(at))
	slices.SortStableFunc(ids, func(a, b program.OpID) int {
		if x, y := unmet(p, a), unmet(p, b); x != y {
			if x {
				return -1
			}
			return 1
		}
		return 0
	})
	list := []Operation{}
	for _, id := range ids[:min(len(ids), most)] {
		list = append(list, One(p, id))
	}
	return list
}

// unmet reports whether an operation lacks its other side.
func unmet(p *program.Program, id program.OpID) bool {
	o := &p.Ops[id]
	if o.Round >= 0 {
		return len(absent(p, o)) > 0
	}
	return o.Matches() && o.Partner == program.NoOp
}

func absent(p *program.Program, o *program.Op) []traces.WorldRank {
	round := &p.Rounds[o.Round]
	came := map[traces.WorldRank]bool{}
	for _, id := range round.Ops {
		came[p.Ops[id].Rank] = true
	}
	return slices.DeleteFunc(slices.Clone(round.Members), func(r traces.WorldRank) bool { return came[r] })
}

// One explains an operation.
func One(p *program.Program, id program.OpID) Operation {
	o := &p.Ops[id]
	op := Operation{ID: id, Posted: p.OpEvent(id)}
	if o.Side == calltext.Send || o.Side == calltext.Collective || o.Side == calltext.Remote || mpi.Of(o.Name).Object == "win" {
		at := o.Point()
		op.Message = &at
	}
	switch {
	case o.Round >= 0 && unmet(p, id):
		op.Summary = traces.FormatRanks(absent(p, o)) + " did not get to this collective"
	case o.Side == calltext.Collective:
		op.Summary = "every rank of " + p.Names.Comm(o.Comm) + " took part"
	case o.Side == calltext.Remote || mpi.Of(o.Name).Class == mpi.RMA:
		op.Summary = "it is one-sided: no call of another rank matches it"
	case o.Target == program.NoPeer && mpi.Of(o.Name).Object != "":
		op.Summary = "it acts on " + p.Names.Comm(o.Comm) + ", and no call of another rank matches it"
	case o.Target == program.NoPeer && o.Persistent && o.Peer >= 0:
		op.Summary = "it is partitioned, and was matched once for all of its starts"
	case o.Target == program.NoPeer:
		op.Summary = "it has no peer, and completes at once"
	case o.Fate == traces.Cancelled && o.Name.Polls():
		op.Summary = "the poll found no message, which a poll may do even when there is one"
	case o.Fate == traces.Cancelled:
		op.Summary = "it was cancelled before it matched"
	case o.Partner == program.NoOp:
		op.Summary, op.NearMisses = "nothing in the trace matches it", nearMisses(p, o)
		if o.Fate == traces.Undecided || !o.Decided {
			op.Summary = "the trace does not show a match for it"
		}
	default:
		matched, send, recv := p.OpEvent(o.Partner), o, &p.Ops[o.Partner]
		if o.Side != calltext.Send {
			send, recv = recv, send
		}
		at := send.Point()
		op.Matched, op.Message, op.PassedOver = &matched, &at, passedOver(p, send, recv)
		op.Summary = fmt.Sprintf("%s from rank %d to rank %d, with tag %d",
			traces.FormatSize(send.Bytes), send.Rank, recv.Rank, send.Tag)
	}
	return op
}

// passedOver lists the messages to a receive's mailbox that were still there to be had.
func passedOver(p *program.Program, send, recv *program.Op) (remarks []Remark) {
	effects := p.Effects([]program.Point{{Rank: recv.Rank, Index: max(recv.DoneAt, recv.Index) + 1}})
	effects[recv.Rank] = max(recv.DoneAt, recv.Index)
	offered := map[traces.WorldRank]bool{}
	for id := range p.Ops {
		o := &p.Ops[id]
		if o == send || o.Side != calltext.Send || !o.Matches() || o.Target != recv.Rank ||
			o.Comm != recv.Comm || o.Index > effects[o.Rank] {
			continue
		}
		why := ""
		switch taken := o.Partner != program.NoOp && p.Ops[o.Partner].Index <= recv.Index; {
		case taken && recv.Fits(o) && (p.Ops[o.Partner].DoneAt < 0 || p.Ops[o.Partner].DoneAt > recv.Index):
			why = fmt.Sprintf("it fits, but the receive of call %d:%d was posted earlier and took it",
				recv.Rank, p.Ops[o.Partner].Index)
		case taken:
		case o.Rank == send.Rank && o.Index < send.Index && !recv.Fits(o):
			why = "it was sent earlier, but with another tag"
		case !recv.Fits(o) || offered[o.Rank]:
		case o.Rank == send.Rank:
			why, offered[o.Rank] = "it fits, but was sent later, and messages do not overtake", true
		default:
			why, offered[o.Rank] = "it fits too, and the library was free to choose it", true
		}
		if why != "" && len(remarks) < most {
			remarks = append(remarks, Remark{p.OpEvent(program.OpID(id)), why})
		}
	}
	return remarks
}

// nearMisses lists the unmatched calls that differ from a match for o in one thing.
func nearMisses(p *program.Program, o *program.Op) (remarks []Remark) {
	var stolen *Remark
	for id := range p.Ops {
		other := &p.Ops[id]
		send, recv := o, other
		if o.Side != calltext.Send {
			send, recv = other, o
		}
		if !other.Matches() || send.Side != calltext.Send || recv.Side == calltext.Send ||
			(other.Side == calltext.Probe && other.DoneAt >= 0) {
			continue
		}
		if other.Partner != program.NoOp {
			if taker := &p.Ops[other.Partner]; recv == o && recv.Fits(send) {
				stolen = &Remark{p.OpEvent(program.OpID(id)),
					fmt.Sprintf("it fits, but %s of call %d:%d took it", receiveName(taker), taker.Rank, taker.Index)}
			}
		} else if why := difference(p, send, recv); why != "" && len(remarks) < most {
			remarks = append(remarks, Remark{p.OpEvent(program.OpID(id)), why})
		}
	}
	if stolen != nil {
		remarks = append(remarks, *stolen)
	}
	return remarks
}

func receiveName(o *program.Op) string {
	if o.Target == program.AnyPeer || o.Tag == traces.AnyTag {
		return "the wildcard receive"
	}
	return "the receive"
}

// difference names the one thing that keeps a send and a receive apart, or nothing if there is more than one.
func difference(p *program.Program, send, recv *program.Op) string {
	to, from := send.Target == recv.Rank, recv.Target == program.AnyPeer || recv.Target == send.Rank
	tag, comm := recv.Tag == traces.AnyTag || recv.Tag == send.Tag, recv.Comm == send.Comm
	switch {
	case to && from && tag && comm:
		return "it fits, and the trace ends before they meet"
	case to && from && tag && slices.Equal(p.Trace.Comms[send.Comm].Group, p.Trace.Comms[recv.Comm].Group):
		return "same source and tag, but on a duplicate of this communicator"
	case to && from && tag:
		return "same source and tag, but on another communicator"
	case to && from && comm:
		return fmt.Sprintf("same source and communicator, but tag %d is sent and tag %d expected", send.Tag, recv.Tag)
	case to && tag && comm:
		return fmt.Sprintf("same tag and communicator, but it comes from rank %d and rank %d is expected",
			send.Rank, recv.Target)
	case from && tag && comm:
		return fmt.Sprintf("same source, tag and communicator, but it is sent to rank %d and expected on rank %d",
			send.Target, recv.Rank)
	}
	return ""
}
