package check

import (
	"math"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/traces"
)

// call is what a finding needs to name one call, or one side of it, after its event is gone.
type call struct {
	index     int64
	count     int64
	rank      traces.WorldRank
	site      traces.SiteID
	caller    traces.FrameID
	comm      traces.CommID
	peer      traces.CommRank // or the root
	tag       int32
	datatype  traces.TypeID
	procedure calltext.Procedure
	name      traces.Call
	side      calltext.Side
}

const (
	sendSide       = calltext.Send
	recvSide       = calltext.Recv
	probeSide      = calltext.Probe
	remoteSide     = calltext.Remote
	collectiveSide = calltext.Collective
	objectSide     = calltext.Object
	threadSide     = calltext.None                // of a thread that waits for its turn
	touchSide      = calltext.Side(math.MaxUint8) // of a touch, whose kind is its tag
)

// here is the rank's current call, without its arguments.
func (r *rank) here() call {
	return call{rank: r.id, index: r.index, name: r.event.Call,
		procedure: r.procedure, site: r.event.Site, caller: r.event.Caller, comm: r.event.Comm}
}

func (r *rank) sideOf(s calltext.Side, b *traces.Buffer) (k call) {
	k.describe(r, s, b)
	return k
}

// describe is sideOf in place, which spares every operation a copy.
func (k *call) describe(r *rank, s calltext.Side, b *traces.Buffer) {
	k.rank, k.index, k.name, k.site, k.comm = r.id, r.index, r.event.Call, r.event.Site, r.event.Comm
	k.caller, k.side, k.peer, k.tag, k.count, k.datatype = r.event.Caller, s, b.Peer, b.Tag, b.Count, b.Type
}

// withArguments is the rank's current call with the arguments that say most about it.
func (r *rank) withArguments() call {
	k := calltext.Of(r.id, r.event)
	described := r.sideOf(k.Side, &traces.Buffer{Peer: k.Peer, Tag: k.Tag, Count: k.Count, Type: k.Type})
	described.procedure = r.procedure
	return described
}

func (k call) arguments() calltext.Call {
	return calltext.Call{Count: k.count, Rank: k.rank, Comm: k.comm, Peer: k.peer,
		Tag: k.tag, Type: k.datatype, Name: k.name, Side: k.side}
}

func (c *checker) event(k call) Event {
	site := &c.trace.Sites[k.site]
	e := Event{Rank: k.rank, Index: k.index, Source: site.String(), File: site.File, Module: site.Module, Callers: callersOf(c.callers(k.caller))}
	if k.side == touchSide {
		e.Call, e.Text = k.touchKind().String(), k.touchText()
	} else {
		e.Call, e.Text = k.name.String(), c.text(k)
	}
	return e
}

func (c *checker) text(k call) string { return c.names.TextAs(k.arguments(), k.procedure) }

func (c *checker) mpiName(k call) string  { return c.names.Name(k.name, k.procedure) }
func (c *checker) peerText(k call) string { return c.names.Peer(k.arguments()) }
