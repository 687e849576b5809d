// Package onemessage drives two endpoints through a single message, for the
// examples of the protocol packages.
package onemessage

import (
	"fmt"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
)

// NewJob returns a job of two ranks that prints what they put on the wire.
func NewJob() *transport.Job {
	job := transport.NewJob(hwmodel.NewFabric(hwmodel.DefaultConfig(), 2, 0, nil), 2)
	job.OnEvent = func(e transport.Event) {
		if e.Kind == "send" {
			fmt.Println(e.Rank, "→", e.Peer, e.Name, e.Bytes)
		}
	}
	return job
}

// Send moves size bytes from rank 0 to rank 1, and prints the two completions.
func Send(job *transport.Job, endpoints []transport.Endpoint, size int64) {
	request := func(name owner) *transport.Request {
		r := &transport.Request{Owner: name, Peer: 1, Group: world{}, Buffer: transport.Buffer{Size: size}, Hollow: true}
		r.Hold()
		return r
	}
	endpoints[1].Receive(request("receive"))
	endpoints[0].Send(request("send"))
	for host := job.Fabric.Next(); host != nil; host = job.Fabric.Next() {
		host.CatchUp()
		endpoints[host.ID].Progress()
	}
}

type owner string

func (o owner) Completed()   { fmt.Println("the", o, "is complete") }
func (owner) Withdrawn(bool) {}
func (owner) Released()      {}

type world struct{}

func (world) WorldRank(r match.CommRank) transport.WorldRank { return transport.WorldRank(r) }
func (world) CommRank(r transport.WorldRank) match.CommRank  { return match.CommRank(r) }
