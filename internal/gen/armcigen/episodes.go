package armcigen

import (
	"math/rand/v2"
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// MaxRanks is the most ranks that a scenario has.
const MaxRanks = 4

// Shared memory has a zone for each element, so that no accumulate meets a
// NaN, and after those a few words. A zone has a lane for each rank.
const (
	laneSize   = 1024
	zoneSize   = MaxRanks * laneSize
	sharedBase = 0x1000
	wordsBase  = sharedBase + 6*zoneSize
	sharedSize = 6*zoneSize + 64
	localBase  = 0x8000
	localSize  = MaxRanks * laneSize
	mutexes    = 2
)

type builder struct {
	*Scenario
	random *rand.Rand
	memory model
	exact  bool // values are small whole numbers, whose sum is the same in any order
}

func at(addr traces.Addr) *traces.Access {
	return &traces.Access{Local: traces.Layout{Addrs: []traces.Addr{addr}}}
}

func (b *builder) ranks() traces.WorldRank   { return traces.WorldRank(len(b.Events)) }
func (b *builder) anyRank() traces.WorldRank { return traces.WorldRank(b.random.IntN(len(b.Events))) }

func (b *builder) otherRank(rank traces.WorldRank) traces.WorldRank {
	return (rank + 1 + traces.WorldRank(b.random.IntN(len(b.Events)-1))) % b.ranks()
}

// add appends a call, and has the model do it. Calls are added in an order that a run could have.
func (b *builder) add(rank traces.WorldRank, e traces.Event) {
	if e.Call.OneSided() && e.Access == nil {
		e.Access = &traces.Access{}
	}
	b.memory.do(rank, &e)
	b.Events[rank] = append(b.Events[rank], e)
}

func (b *builder) everyone(e traces.Event) {
	for rank := range b.ranks() {
		b.add(rank, e)
	}
}

func (b *builder) load(rank traces.WorldRank, addr traces.Addr, size int64) {
	b.Reads = append(b.Reads, Read{rank, len(b.Events[rank]), slices.Clone(b.memory[rank][addr:][:size])})
	a := at(addr)
	a.Counts = []int64{size}
	b.add(rank, traces.Event{Call: traces.Load, Access: a})
}

func (b *builder) store(rank traces.WorldRank, addr traces.Addr, data []byte) {
	a := at(addr)
	a.Counts = []int64{int64(len(data))}
	b.add(rank, traces.Event{Call: traces.Store, Access: a, Send: traces.Buffer{Payload: traces.Payload{Data: data}}})
}

func (b *builder) values(element traces.Element, size int) (data []byte) {
	number := func() float64 {
		if n := float64(1 + b.random.IntN(7)); b.exact || element <= traces.Long {
			return n
		}
		return b.random.Float64()*20 - 10
	}
	for len(data) < size {
		data = append(data, encode(element, number(), number())...)
	}
	return data
}

func lane(element traces.Element, rank traces.WorldRank) traces.Addr {
	return sharedBase + traces.Addr(int(element)*zoneSize+int(rank)*laneSize)
}

// shape returns a transfer between two lanes, neither side of which names a byte twice.
func (b *builder) shape(element traces.Element, peer traces.WorldRank, local,
	remote traces.Addr, mayScatter bool) *traces.Access {
	size := element.Size()
	for {
		a := &traces.Access{Peer: peer}
		a.Vector = mayScatter && b.random.IntN(3) == 0
		if a.Vector {
			b.scatter(a, size, local, remote)
			return a
		}
		levels := []int{0, 0, 1, 1, 2, 3, 5, traces.MaxLevels}[b.random.IntN(8)]
		a.Counts = []int64{int64(size * (1 + b.random.IntN(max(laneSize/size>>(2*levels), 2))))}
		for range levels {
			a.Counts = append(a.Counts, 1+b.random.Int64N(int64(max(6-levels, 2))))
		}
		if b.stride(a, &a.Local, size, local) && b.stride(a, &a.Remote, size, remote) {
			return a
		}
	}
}

func (b *builder) stride(a *traces.Access, side *traces.Layout, size int, base traces.Addr) (fits bool) {
	span := a.Counts[0]
	for _, count := range a.Counts[1:] {
		stride := span + int64(size*b.random.IntN(3))
		side.Strides, span = append(side.Strides, stride), stride*count
	}
	if span <= laneSize {
		side.Addrs = []traces.Addr{base + traces.Addr(size*b.random.IntN(int(laneSize-span)/size+1))}
	}
	return span <= laneSize
}

func (b *builder) scatter(a *traces.Access, size int, local, remote traces.Addr) {
	slot := 32 << b.random.IntN(4)
	from, to := b.random.Perm(laneSize/slot), b.random.Perm(laneSize/slot)
	var length int
	for i := range 1 + b.random.IntN(len(from)) {
		if i == 0 || b.random.IntN(4) == 0 {
			length = size * (1 + b.random.IntN(slot/size))
		}
		a.Counts = append(a.Counts, int64(length))
		a.Local.Addrs, a.Remote.Addrs = append(a.Local.Addrs, local+traces.Addr(from[i]*slot)),
			append(a.Remote.Addrs, remote+traces.Addr(to[i]*slot))
	}
}

// transfer adds one, after a store that gives it something to send.
func (b *builder) transfer(rank traces.WorldRank, call traces.Call, element traces.Element,
	peer traces.WorldRank, remote traces.Addr) {
	local := localBase + traces.Addr(peer)*laneSize
	e := traces.Event{Call: call, Access: b.shape(element, peer, local, remote, true)}
	if call.TakesHandle() {
		e.Request = traces.RequestID(peer)
	}
	if call.Blocking() != traces.ArmciGet {
		b.store(rank, local, b.values(element, laneSize))
	}
	if call.Blocking() == traces.ArmciAcc {
		e.Access.Element, e.Access.Scale = element, b.values(element, 1)
	}
	b.add(rank, e)
}

func (b *builder) episode() {
	element := traces.Element(b.random.IntN(6))
	b.exact = false
	[]func(traces.Element){b.ownLanes, b.ownLanes, b.sharedSum, b.counter, b.lockedDoubling,
		b.notify, b.handOver}[b.random.IntN(7)](element)
}

// ownLanes has each rank work on its own lane of every rank, with several handles outstanding.
func (b *builder) ownLanes(element traces.Element) {
	for rank := range b.ranks() {
		for range 1 + b.random.IntN(3) {
			var ends []traces.Event
			for peer := range b.ranks() {
				call := transfers[b.random.IntN(len(transfers))]
				b.transfer(rank, call, element, peer, lane(element, rank))
				if call.TakesHandle() {
					ends = append(ends, []traces.Event{
						{Call: traces.ArmciWait, Request: traces.RequestID(peer)},
						{Call: traces.ArmciTest, Request: traces.RequestID(peer)},
						{Call: traces.ArmciWaitProc, Access: &traces.Access{Peer: peer}}, {Call: traces.ArmciWaitAll},
					}[b.random.IntN(4)])
				}
			}
			for _, i := range b.random.Perm(len(ends)) {
				b.add(rank, ends[i])
			}
			b.load(rank, localBase, localSize)
		}
	}
}

// sharedSum has all ranks accumulate into one lane at once.
func (b *builder) sharedSum(element traces.Element) {
	b.exact = true
	owner := b.anyRank()
	b.store(owner, lane(element, 0), b.values(element, laneSize))
	b.everyone(traces.Event{Call: traces.ArmciBarrier})
	for rank := range b.ranks() {
		for range 1 + b.random.IntN(3) {
			b.transfer(rank, traces.ArmciAcc, element, owner, lane(element, 0))
		}
	}
}

func (b *builder) counter(element traces.Element) {
	element %= 2
	word := &traces.Access{Peer: b.anyRank(), Element: element, Remote: at(wordsBase + 8*traces.Addr(element)).Local}
	b.add(b.anyRank(), traces.Event{Call: traces.ArmciSwap, Access: word, Value: b.random.Int64N(200) - 100})
	b.everyone(traces.Event{Call: traces.ArmciBarrier})
	for range 1 + b.random.IntN(4) {
		b.everyone(traces.Event{Call: traces.ArmciFetchAdd, Access: word, Value: b.random.Int64N(9) - 2})
	}
}

// lockedDoubling reads a word and adds it to itself, which comes out right only under the mutex.
func (b *builder) lockedDoubling(traces.Element) {
	owner, mutex := b.anyRank(), traces.Event{Access: &traces.Access{Peer: b.anyRank()}, Value: b.random.Int64N(mutexes)}
	word := traces.Access{Peer: owner, Counts: []int64{8}, Local: at(localBase).Local, Remote: at(wordsBase + 16).Local}
	sum := word
	sum.Element, sum.Scale = traces.Long, encode(traces.Long, 1, 0)
	b.store(owner, word.Remote.Base(), b.values(traces.Long, 8))
	b.everyone(traces.Event{Call: traces.ArmciBarrier})
	for range 1 + b.random.IntN(2) {
		for rank := range b.ranks() {
			mutex.Call = traces.ArmciLock
			b.add(rank, mutex)
			b.add(rank, traces.Event{Call: traces.ArmciGet, Access: &word})
			b.add(rank, traces.Event{Call: traces.ArmciAcc, Access: &sum})
			b.add(rank, traces.Event{Call: traces.ArmciFence, Access: &traces.Access{Peer: owner}})
			mutex.Call = traces.ArmciUnlock
			b.add(rank, mutex)
		}
	}
	for rank := range b.ranks() { // what each read depends on the order of the grants
		b.store(rank, localBase, make([]byte, 8))
	}
}

// notify has a rank read what another has put, as soon as it sees the flag.
func (b *builder) notify(element traces.Element) {
	const flag = wordsBase + 24
	from := b.anyRank()
	to := b.otherRank(from)
	a, next := b.shape(element, to, localBase, lane(element, from), false), int64(value[int32](b.memory[to][flag:])+1)
	a.Notifies, a.Flag = true, flag
	b.store(from, localBase, b.values(element, laneSize))
	b.add(from, traces.Event{Call: traces.ArmciPut, Access: a, Value: next})
	b.add(to, traces.Event{Call: traces.ArmciWaitFlag, Access: at(flag), Value: next})
	b.load(to, lane(element, from), laneSize)
}

// handOver orders a put before another rank's get by a fence and an MPI message.
func (b *builder) handOver(element traces.Element) {
	from, owner := b.anyRank(), b.anyRank()
	to := b.otherRank(from)
	b.transfer(from, traces.ArmciPut, element, owner, lane(element, from))
	b.add(from, []traces.Event{{Call: traces.ArmciAllFence},
		{Call: traces.ArmciFence, Access: &traces.Access{Peer: owner}}}[b.random.IntN(2)])
	b.add(from, traces.Event{Call: traces.Send, Send: traces.Buffer{Peer: traces.CommRank(to)}})
	b.add(to, traces.Event{Call: traces.Recv, Recv: traces.Buffer{Peer: traces.CommRank(from)}})
	b.transfer(to, traces.ArmciGet, element, owner, lane(element, from))
	b.load(to, localBase, localSize)
}

var transfers = []traces.Call{
	traces.ArmciPut, traces.ArmciGet, traces.ArmciAcc, traces.ArmciNbPut, traces.ArmciNbGet, traces.ArmciNbAcc,
}
