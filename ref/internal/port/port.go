// Package port is a process's own place on an adapter, for the one-sided protocols. They run beside any profile.
package port

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// A Port has one completion queue and one pool of receive buffers for all of its connections.
type Port struct {
	*transport.Process
	PD   *verbs.PD
	CQ   *verbs.CQ
	pool *regcache.Pool
	path string // in wire events
}

// New returns a port with so many buffers of a size.
func New(subnet *verbs.Subnet, p *transport.Process, path string, buffers int, size int64) Port {
	const depth = 1 << 30 // more than a trace can have under way
	pd := subnet.NewPD(p.Host, 0)
	return Port{p, pd, subnet.NewCQ(p.Host, depth), regcache.NewPool(p.Host, pd, buffers, buffers, size), path}
}

// NewQP returns a queue pair that is not yet connected.
func (p *Port) NewQP(context any) *verbs.QP {
	qp := p.PD.NewRC(p.CQ, p.pool.Queue)
	qp.Context = context
	return qp
}

// Post hands a request to the adapter, and adds it to the run's digest.
func (p *Port) Post(qp *verbs.QP, to traces.WorldRank, r *verbs.Request) {
	if err := qp.Post(r); err != nil {
		panic(err) // a connected queue pair takes every request
	}
	p.Sent(transport.WorldRank(to), r.Header, r.InlineLength)
	p.Job.Mix(uint64(traces.Digest(r.Inline)), r.ID)
}

// HandBack posts the buffer of a received message again.
func (p *Port) HandBack(done *verbs.Completion) {
	p.Memory.Discard(done.Remote, done.Bytes)
	p.pool.HandBack()
}

// Show reports something that was sent or received. Callers test Watched first.
func (p *Port) Show(kind, name string, peer traces.WorldRank, bytes int64, fields any, label hwmodel.Label) {
	p.Emit(transport.Event{Kind: kind, Name: name, Peer: transport.WorldRank(peer), Bytes: bytes, Path: p.path, Fields: fields}, label)
}
