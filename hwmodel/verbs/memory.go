// Package verbs models an InfiniBand host channel adapter (HCA) as libibverbs
// presents it: protection domains, memory regions, queue pairs, shared receive
// queues and completion queues, with the error completions of real hardware.
//
// Two things differ, both so that a large job fits in memory. The first bytes
// of a message, its header, are delivered in the completion, as adapters that
// scatter to the completion entry do. And a request may be hollow: it is
// checked and timed like any other, but copies no payload.
package verbs

import "github.com/rndv-project/rndv/hwmodel"

// LKey lets the local adapter use a region.
type LKey uint32

// RKey lets a remote adapter use a region.
type RKey uint32

// Access is a set of rights to a region. Local reads need none.
type Access uint8

// The access rights.
const (
	LocalWrite Access = 1 << iota
	RemoteWrite
	RemoteRead
	RemoteAtomic
	// Polled stands for a process that spins on the region's memory: each
	// remote write to it is reported on the queue pair's completion queue as
	// OpWritten, without taking a receive buffer or a place in that queue.
	Polled
)

// A Subnet is the adapters of one fabric.
type Subnet struct {
	// RNRRetry is how often a send is repeated when the receiver has no
	// buffer. As in verbs, RetryForever means without end.
	RNRRetry int
	// RNRTimer is the wait before each repeat.
	RNRTimer hwmodel.Time
	// Migrate gives every connection an alternate path, whatever the fabric's Migrate says.
	Migrate bool

	fabric *hwmodel.Fabric
	free   *work
}

// RetryForever is the value of RNRRetry that never gives up.
const RetryForever = 7

// NewSubnet returns the adapters of a fabric.
func NewSubnet(fabric *hwmodel.Fabric) *Subnet {
	return &Subnet{fabric: fabric, RNRRetry: RetryForever, RNRTimer: 10 * hwmodel.Microsecond}
}

// A PD is a protection domain on one adapter. A key works only with the queue
// pairs of the domain that issued it.
type PD struct {
	subnet  *Subnet
	host    *hwmodel.Host
	rail    int
	regions []registration
	vacant  []uint32 // the last keys of empty places in regions
	salt    uint32
}

// NewPD allocates a protection domain on one of a host's adapters.
func (s *Subnet) NewPD(host *hwmodel.Host, rail int) *PD {
	return &PD{subnet: s, host: host, rail: rail, salt: uint32(host.ID*s.fabric.Rails+rail) * 37}
}

// A Region is a handle on registered memory.
type Region struct {
	pd  *PD
	key uint32 // its place in the domain, then a byte that changes on reuse
}

type registration struct {
	addr   hwmodel.Addr
	length int64
	key    uint32 // 0 in an empty place
	access Access
}

// Register makes length bytes at addr usable by the adapter. It costs no time
// here, since one pinning serves all of a host's adapters; see PinTime.
// Like ibv_reg_mr it refuses to let others write what its own adapter may not; see Region.Err.
func (pd *PD) Register(addr hwmodel.Addr, length int64, access Access) Region {
	if access&(RemoteWrite|RemoteAtomic) != 0 && access&LocalWrite == 0 {
		return Region{}
	}
	var key uint32
	if n := len(pd.vacant); n > 0 {
		last := pd.vacant[n-1]
		pd.vacant = pd.vacant[:n-1]
		key = last&^0xff | (last+1)&0xff
	} else {
		pd.regions = append(pd.regions, registration{})
		key = uint32(len(pd.regions))<<8 | pd.salt&0xff
	}
	pd.regions[key>>8-1] = registration{addr, length, key, access}
	return Region{pd, key}
}

// PinTime returns the processor time that registering length bytes takes.
func PinTime(fabric *hwmodel.Fabric, length int64) hwmodel.Time {
	return fabric.RegisterCost + fabric.PinCost*hwmodel.Time(hwmodel.WholePages(length)/hwmodel.PageSize)
}

// Err returns ErrAccess for a registration that was refused, whose keys open nothing.
func (r Region) Err() error {
	if r.pd == nil {
		return ErrAccess
	}
	return nil
}

// Deregister makes the region's keys invalid.
func (r Region) Deregister() {
	if r.pd == nil {
		return
	}
	if place := &r.pd.regions[r.key>>8-1]; place.key == r.key {
		*place = registration{}
		r.pd.vacant = append(r.pd.vacant, r.key)
	}
}

// LKey returns the region's local key.
func (r Region) LKey() LKey { return LKey(r.key) }

// RKey returns the region's remote key.
func (r Region) RKey() RKey { return RKey(r.key) }

// find returns the region that key names, if it holds the range and grants the rights.
func (pd *PD) find(key uint32, addr hwmodel.Addr, length int64, need Access) *registration {
	place := key>>8 - 1
	if place >= uint32(len(pd.regions)) {
		return nil
	}
	r := &pd.regions[place]
	if r.key != key || r.access&need != need {
		return nil
	}
	if length < 0 || length > r.length || addr-r.addr > hwmodel.Addr(r.length-length) {
		return nil
	}
	return r
}

// An SGE is one entry of a scatter/gather list.
type SGE struct {
	Addr   hwmodel.Addr
	Length int64
	Key    LKey
}

func (pd *PD) permits(list []SGE, need Access) bool {
	for _, e := range list {
		if pd.find(uint32(e.Key), e.Addr, e.Length, need) == nil {
			return false
		}
	}
	return true
}
