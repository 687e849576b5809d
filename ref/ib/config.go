// Package ib is MPI point-to-point messaging over InfiniBand verbs, after
// MVAPICH2: eager packets, and a rendezvous by RPUT, RGET or R3.
//
// It has two layers. The channel (conn.go, channel.go, datagram.go) carries
// packets to a peer in order, over any number of rails, within the credits that
// the peer has given. On it run the protocols (eager.go, rendezvous.go,
// rput.go, rget.go, r3.go), with one type for each role and one method for
// each transition.
package ib

import (
	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/internal/regcache"
	"github.com/rndv-project/rndv/ref/transport"
)

// MaxRails is the most adapters per node: a cookie has room for so many keys.
const MaxRails = regcache.MaxRails

// Transport says what connects ranks on different nodes.
type Transport uint8

// The transports.
const (
	RC     Transport = iota // reliable connections
	UD                      // datagrams, made reliable in software
	Hybrid                  // datagrams, then a connection for the busiest peers
)

// Config holds the protocol's settings. Sizes are bytes of payload.
type Config struct {
	EagerLimit     int64
	SMPEagerLimit  int64              // within a node
	Protocol       transport.Protocol // RPUT, RGET or R3
	R3Threshold    int64
	SMPR3Threshold int64 // within a node
	R3Window       int64 // most unacknowledged R3 bytes on a connection, with SRQ
	R3AckMark      int64 // R3 bytes after which the receiver acknowledges
	RGETLimit      int   // most messages that a rank reads at once

	FastPathBuffer    int64
	FastPathSlots     int // in each connection's ring; at most 255
	MediumBuffer      int64
	BufferSize        int64 // of a receive buffer
	StripingThreshold int64

	SRQ             bool // one shared receive queue per rail, in place of credits
	SRQFill, SRQLow int
	Credits         int // receive buffers per connection without SRQ; at most 65,535
	CQSize          int
	RNRRetry        int
	ConnectTime     hwmodel.Time

	Transport       Transport
	UDMTU           int64
	UDWindow        int
	UDTimeout       hwmodel.Time
	UDRetries       int
	HybridThreshold int // messages to a peer before it gets a connection; negative for never
	HybridMaxRC     int

	CacheEntries int   // of the registration cache
	PinLimit     int64 // on the program's registered memory; 0 for none
}

// DefaultConfig returns the model's own defaults. Many are MVAPICH2's; the simulator lists that library's true ones.
func DefaultConfig() Config {
	return Config{
		EagerLimit: 16 << 10, SMPEagerLimit: 32 << 10,
		Protocol: transport.RPUT, R3Threshold: 4096, SMPR3Threshold: 1,
		R3Window: 512 << 10, R3AckMark: 512 << 10, RGETLimit: 1024,
		FastPathBuffer: 4096, FastPathSlots: 16, MediumBuffer: 5120, BufferSize: 16 << 10, StripingThreshold: 8 << 10,
		SRQ: true, SRQFill: 256, SRQLow: 30, Credits: 64, CQSize: 1 << 22,
		RNRRetry: verbs.RetryForever, ConnectTime: 2 * hwmodel.Microsecond,
		UDMTU: 2048, UDWindow: 400, UDTimeout: 200 * hwmodel.Microsecond, UDRetries: 32,
		HybridThreshold: 16, HybridMaxRC: 64,
		CacheEntries: 8192,
	}
}

// path is what carries a connection's packets at present.
type path uint8

const (
	sharedMemory path = iota
	reliable
	datagrams
)

func (p path) String() string { return [...]string{"shm", "rc", "ud"}[p] }

// limits are the thresholds of one path.
type limits struct {
	eager  int64
	fast   int64 // the longest message that is one fast-path packet
	packet int64 // the longest payload of any other packet
	r3     int64
}

func (c *Config) limits(p path) limits {
	l := limits{eager: c.EagerLimit, packet: c.BufferSize, r3: c.R3Threshold}
	switch p {
	case sharedMemory:
		l.eager, l.fast, l.r3 = c.SMPEagerLimit, c.SMPEagerLimit, c.SMPR3Threshold
	case reliable:
		l.fast = min(c.MediumBuffer, c.FastPathBuffer)
	case datagrams:
		l.packet = c.UDMTU - verbs.GRHSize
		l.fast = l.packet
	}
	l.fast = min(l.fast, l.eager)
	return l
}

// The reasons for a protocol.
const (
	fitsFastPath     transport.Reason = "{size} fits the fast path"
	fitsSharedMemory transport.Reason = "{size} is within smp_eager_limit"
	fitsEagerLimit   transport.Reason = "{size} is within eager_limit, and goes through receive buffers"
	overEagerLimit   transport.Reason = "{size} is over eager_limit"
	overSMPLimit     transport.Reason = "{size} is over smp_eager_limit"
	synchronous      transport.Reason = "a synchronous send waits for its receive"
	askedForR3       transport.Reason = "the protocol setting asks for it"
	belowR3Threshold transport.Reason = "{size} is at or under r3_threshold"
	belowSMPR3       transport.Reason = "{size} is at or under smp_r3_threshold"
	noRDMA           transport.Reason = "datagrams cannot do RDMA"
	tooManyReads     transport.Reason = "the receiver is at rget_limit, so it sends a CTS"
	saidByCTS        transport.Reason = "the receiver's CTS says so"
	notRegisteredNow transport.Reason = "{size} could not be registered again after the CTS"
)
