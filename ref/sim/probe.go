package sim

import (
	"github.com/rndv-project/rndv/internal/seam/at"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// A probe is the search of a rank's current call.
type probe struct {
	view     view
	source   match.CommRank // what it looks for: the call's, or the pinned one
	recorded match.CommRank // what the trace says that a wildcard found, or AnySource
}

func (p *probe) peer(anyone transport.WorldRank) transport.WorldRank {
	if p.source == match.AnySource {
		return anyone
	}
	return p.view.peers.WorldRank(p.source)
}

// claimed is a message between its matched probe and its receive.
type claimed struct {
	message transport.Message // nil if the probe had to give up
	comm    *comm
	group   *group
	// What the probe asked for, if it had to give up.
	commID traces.CommID
	peer   traces.CommRank
	tag    int32
}

func isMatchedProbe(c traces.Call) bool { return c == traces.Mprobe || c == traces.Improbe }

func (r *rank) beginProbe(e *traces.Event) {
	v, known := r.view(e.Comm)
	if class := r.checkArguments(e, v, known); class != traces.Success {
		r.reject(class)
		return
	}
	switch {
	case e.Misses > 0:
		r.miss(e.Misses)
	case !known:
	case e.Recv.Peer == traces.ProcNull:
		r.reply.results = append(r.reply.results, traces.Result{HasStatus: true, Source: traces.ProcNull, Tag: traces.AnyTag})
	default:
		r.waitingFor = aMessage
		r.probe = probe{view: v, source: r.wanted(v, &e.Recv).Source, recorded: match.AnySource}
		if len(e.Results) > 0 && e.Recv.Peer == traces.AnySource && e.Results[0].HasStatus && v.peers.holds(e.Results[0].Source) {
			r.probe.recorded = match.CommRank(e.Results[0].Source)
			if !r.machine.free {
				r.probe.source = r.repaid(v.comm, r.wanted(v, &e.Recv).Tag, r.probe.recorded, false)
			}
		}
	}
}

// miss is a run of failed polls. They may always fail, and they drive progress.
func (r *rank) miss(n int64) {
	r.progress()
	r.Spend(r.Fabric.PollCost)
	r.reply.misses = n
}

func (r *rank) tryProbe() bool {
	e, p := r.call, &r.probe
	want := r.wanted(p.view, &e.Recv)
	if len(r.pins.tags) > 0 && r.blockerOf(r.pins.newest, p.view.comm, want, r.expectedTag(want.Tag, e.Results)) != nil {
		return false
	}
	want.Source = p.source
	var status transport.Status
	var message transport.Message
	var found bool
	if isMatchedProbe(e.Call) {
		message, status, found = r.endpoint.Claim(want, p.view.peers)
	} else {
		status, found = r.endpoint.Probe(want, p.view.peers)
	}
	if !found {
		return false
	}
	if message != nil {
		taken := &claimed{message: message, comm: p.view.comm, group: p.view.peers}
		at.Claimed.Offer(r.Job.Seams, &taken.message, r.Process)
		r.messages.Set(int32(e.Message), taken)
	}
	if p.recorded != match.AnySource && status.Source != p.recorded {
		r.diverge(r.index, "the probe found a message from rank %d; in the trace, from rank %d", status.Source, p.recorded)
	}
	if message != nil && p.recorded != match.AnySource && !r.machine.free {
		r.owe(p.view.comm, want.Tag, status.Source, r.repaid(p.view.comm, want.Tag, p.recorded, true))
	}
	r.reply.results = append(r.reply.results, traces.Result{HasStatus: true, Source: traces.CommRank(status.Source), Tag: status.Tag, Bytes: status.Size})
	return true
}

// giveUpProbe makes a polling probe fail after all.
func (r *rank) giveUpProbe() {
	e := r.call
	if e.Call == traces.Improbe {
		r.messages.Set(int32(e.Message), &claimed{commID: e.Comm, peer: e.Recv.Peer, tag: e.Recv.Tag})
	}
	r.reply.misses = 1
}

// takeClaimed returns the message of the current matched receive. If its probe
// gave up, the call becomes the ordinary receive that has the same effect.
func (r *rank) takeClaimed() *claimed {
	taken := r.messages.Get(int32(r.call.Message))
	r.messages.Set(int32(r.call.Message), nil)
	if taken == nil || taken.message != nil {
		return taken
	}
	e := r.call.Clone()
	e.Call, e.Comm, e.Recv.Peer, e.Recv.Tag, e.Message = traces.Recv, taken.commID, taken.peer, taken.tag, 0
	if r.call.Call == traces.Imrecv {
		e.Call = traces.Irecv
	}
	r.call, r.reply.call = &e, e.Call
	return nil
}

func (r *rank) receiveClaimed(q *request, taken *claimed, b *traces.Buffer) {
	q.recv = r.newReceive(taken.comm, b, 0).attach(q)
	q.recv.Group, q.recv.Envelope.Source = taken.group, match.AnySource
	taken.message.Receive(&q.recv.Request)
}
