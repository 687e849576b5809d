package mutant

import (
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
)

// drained is a message that its matched probe has already started to receive, into a buffer of its own.
type drained struct {
	early   transport.Request
	process *transport.Process
	arrived bool
	receive *transport.Request
}

// roomForAny is more than any case sends. Modeled memory is sparse.
const roomForAny = 32 << 20

func drain(message *transport.Message, process *transport.Process) {
	d := &drained{process: process}
	d.early = transport.Request{Owner: d, Group: d, Buffer: transport.Buffer{Addr: d.process.Memory.Alloc(roomForAny), Size: roomForAny}}
	d.early.Hold()
	(*message).Receive(&d.early)
	*message = d
}

// Receive implements transport.Message.
func (d *drained) Receive(r *transport.Request) {
	d.receive = r
	d.handOver()
}

// Completed implements transport.Owner.
func (d *drained) Completed() {
	d.arrived = true
	d.handOver()
}

func (d *drained) handOver() {
	if !d.arrived || d.receive == nil {
		return
	}
	status := d.early.Status
	status.Source, status.Received = d.receive.Group.CommRank(transport.WorldRank(status.Source)), 0
	d.receive.Matched(status, d.early.Label, d.early.Hollow)
	d.process.Unpack(d.receive, d.early.Buffer.Addr, status.Size)
	d.receive.Complete()
}

func (*drained) Withdrawn(bool) {}
func (*drained) Released()      {}

// As a transport.Group it leaves world ranks as they are, until the real receive brings its own.
func (*drained) WorldRank(r match.CommRank) transport.WorldRank { return transport.WorldRank(r) }
func (*drained) CommRank(r transport.WorldRank) match.CommRank  { return match.CommRank(r) }
