package program

import (
	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/traces"
)

// pair matches each rank's messages, with every wildcard narrowed to the source and tag of its status.
// Once no receive has a choice, the order of arrival changes nothing, so all of a rank's messages arrive first.
func (p *Program) pair() {
	incoming := make([][]OpID, len(p.Calls))
	for i := range p.Ops {
		if o := &p.Ops[i]; o.Side == calltext.Send && o.Matches() && o.Fate == traces.Matched {
			incoming[o.Target] = append(incoming[o.Target], OpID(i))
		}
	}
	var inbox match.Queues[struct{}, OpID]
	for i := range p.Ops {
		o := &p.Ops[i]
		if i == 0 || o.Rank != p.Ops[i-1].Rank {
			if _, left := inbox.Len(); left > 0 {
				inbox = match.Queues[struct{}, OpID]{}
			}
			for _, id := range incoming[o.Rank] {
				send := &p.Ops[id]
				inbox.Keep(Envelope(send.Comm, traces.CommRank(send.Rank), send.Tag), id)
			}
		}
		if o.Side == calltext.Send || !o.Matches() || !o.Decided || o.Fate != traces.Matched {
			continue
		}
		find := inbox.Probe
		if o.Takes {
			find = inbox.Claim
		}
		send, found := find(Envelope(o.Comm, traces.CommRank(o.Source), o.GotTag))
		if found {
			o.Partner = send
		}
		if found && o.Takes {
			p.Ops[send].Partner = OpID(i)
		}
	}
}

// Envelope words a trace's envelope for the matcher, whose wildcards are numbers that a wrong program may pass.
func Envelope(comm traces.CommID, source traces.CommRank, tag int32) match.Envelope {
	e := match.Envelope{Context: uint32(comm), Source: match.CommRank(source), Tag: tag}
	switch source {
	case traces.AnySource:
		e.Source = match.AnySource
	case traces.CommRank(match.AnySource):
		e.Source = match.CommRank(traces.AnySource)
	}
	switch tag {
	case traces.AnyTag:
		e.Tag = match.AnyTag
	case match.AnyTag:
		e.Tag = traces.AnyTag
	}
	return e
}

// KeepHalf makes a send-receive into its send or its receive.
func KeepHalf(e *traces.Event, side calltext.Side) {
	form := mpi.Of(e.Call).Form
	if side == calltext.Send {
		e.Call, e.Recv, e.Results, e.Outcomes = mpi.In(form, traces.Send), traces.Buffer{}, nil, nil
	} else {
		e.Call, e.Send = mpi.In(form, traces.Recv), traces.Buffer{}
	}
}
