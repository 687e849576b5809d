package verbs_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"testing"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
)

const (
	base      hwmodel.Addr = 0x10000
	length                 = 1 << 20
	allRights              = verbs.LocalWrite | verbs.RemoteWrite | verbs.RemoteRead | verbs.RemoteAtomic
)

// A side is one host with a queue pair and a region that grants every right.
type side struct {
	*hwmodel.Host
	subnet   *verbs.Subnet
	pd       *verbs.PD
	cq       *verbs.CQ
	receives *verbs.ReceiveQueue
	qp       *verbs.QP
	region   verbs.Region
}

func connected(faults ...hwmodel.Fault) (a, b *side) {
	fabric := hwmodel.NewFabric(hwmodel.DefaultConfig(), 2, 0, faults)
	subnet := verbs.NewSubnet(fabric)
	open := func(host *hwmodel.Host) *side {
		s := &side{Host: host, subnet: subnet, pd: subnet.NewPD(host, 0), cq: subnet.NewCQ(host, 4)}
		s.receives, s.region = s.pd.NewReceiveQueue(), s.pd.Register(base, length, allRights)
		s.qp = s.pd.NewRC(s.cq, s.receives)
		return s
	}
	a, b = open(fabric.Host(0)), open(fabric.Host(1))
	if err := verbs.Connect(a.qp, b.qp); err != nil {
		panic(err)
	}
	return a, b
}

func (s *side) at(offset, n int64) verbs.SGE {
	return verbs.SGE{Addr: base.Plus(offset), Length: n, Key: s.region.LKey()}
}

// request is a signaled operation on the first n bytes of both sides.
func (s *side) request(op verbs.Opcode, peer *side, n int64) verbs.Request {
	return verbs.Request{Op: op, Signaled: true, Local: []verbs.SGE{s.at(0, n)}, Remote: base, RKey: peer.region.RKey()}
}

// do posts requests, lets the hardware run, and returns the statuses of the completions.
func (s *side) do(requests ...verbs.Request) string {
	for i := range requests {
		if err := s.qp.Post(&requests[i]); err != nil {
			return err.Error()
		}
	}
	for s.Fabric.Next() != nil {
	}
	var statuses []string
	for c := s.cq.Poll(); c != nil; c = s.cq.Poll() {
		statuses = append(statuses, c.Status.String())
	}
	return fmt.Sprint(statuses)
}

func (s *side) text(n int) string {
	p := make([]byte, n)
	s.Memory.Read(base, p)
	return string(p)
}

func Example() {
	a, b := connected()
	a.Memory.Write(base, []byte("hello"))
	write := a.request(verbs.OpWrite, b, 5)
	fmt.Println(a.do(write), b.text(5))

	b.region.Deregister()
	fmt.Println(a.do(write, write), a.qp.State())
	// Output:
	// [IBV_WC_SUCCESS] hello
	// [IBV_WC_REM_ACCESS_ERR IBV_WC_WR_FLUSH_ERR] ERR
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestErrorCompletions(t *testing.T) {
	type spoil func(a, b *side, r *verbs.Request)
	without := func(right verbs.Access) spoil {
		return func(_, b *side, r *verbs.Request) { r.RKey = b.pd.Register(base, length, allRights&^right).RKey() }
	}
	for name, c := range map[string]struct {
		op    verbs.Opcode
		spoil spoil
		want  verbs.Status
	}{
		"wrong lkey":     {verbs.OpWrite, func(_, _ *side, r *verbs.Request) { r.Local[0].Key++ }, verbs.LocalProtection},
		"local bound":    {verbs.OpWrite, func(_, _ *side, r *verbs.Request) { r.Local[0].Addr-- }, verbs.LocalProtection},
		"wrong rkey":     {verbs.OpWrite, func(_, _ *side, r *verbs.Request) { r.RKey++ }, verbs.RemoteAccess},
		"remote bound":   {verbs.OpRead, func(_, _ *side, r *verbs.Request) { r.Remote += length - 7 }, verbs.RemoteAccess},
		"no write right": {verbs.OpWrite, without(verbs.RemoteWrite), verbs.RemoteAccess},
		"no read right":  {verbs.OpRead, without(verbs.RemoteRead), verbs.RemoteAccess},
		"no atomics":     {verbs.OpFetchAdd, without(verbs.RemoteAtomic), verbs.RemoteAccess},
		"misaligned":     {verbs.OpFetchAdd, func(_, _ *side, r *verbs.Request) { r.Remote += 4 }, verbs.RemoteInvalid},
		"peer in error":  {verbs.OpWrite, func(_, b *side, _ *verbs.Request) { b.qp.Fail() }, verbs.RetryExceeded},
		"no buffer":      {verbs.OpSend, func(a, _ *side, _ *verbs.Request) { a.subnet.RNRRetry = 2 }, verbs.RNRRetryExceeded},
		"short buffer":   {verbs.OpSend, func(_, b *side, _ *verbs.Request) { b.receives.Post(b.at(0, 7), 1) }, verbs.RemoteInvalid},
		"bad buffer":     {verbs.OpSend, func(_, b *side, _ *verbs.Request) { b.receives.Post(b.at(-1, 8), 1) }, verbs.RemoteOperation},
		"read-only target": {verbs.OpRead, func(a, _ *side, r *verbs.Request) {
			r.Local[0].Key = a.pd.Register(base, length, 0).LKey()
		}, verbs.LocalProtection},
		"stale rkey": {verbs.OpWrite, func(_, b *side, _ *verbs.Request) {
			b.region.Deregister()
			b.pd.Register(base, length, allRights)
		}, verbs.RemoteAccess},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := connected()
			a.Memory.Write(base, []byte("12345678"))
			r := a.request(c.op, b, 8)
			r.Signaled = false // a failure is reported all the same
			c.spoil(a, b, &r)
			expect(t, a.do(r), "["+c.want.String()+"]")
			expect(t, a.do(a.request(verbs.OpWrite, b, 8)), "[IBV_WC_WR_FLUSH_ERR]")
			expect(t, b.text(8), string(make([]byte, 8)))
		})
	}
}

func TestGatherAndScatterAfterReceiverNotReady(t *testing.T) {
	a, b := connected()
	a.Memory.Write(base, []byte("abcdef"))
	b.Memory.Write(base, []byte("........"))
	expect(t, a.do(verbs.Request{Op: verbs.OpSend, Signaled: true, Local: []verbs.SGE{a.at(4, 2), a.at(0, 3)}}), "[]")
	b.receives.PostScatter(b.at(5, 3), b.at(0, 4))
	expect(t, a.do(), "[IBV_WC_SUCCESS]")
	expect(t, b.text(8), "bc...efa")
	expect(t, b.cq.Poll().Bytes, int64(5))
}

func TestAtomics(t *testing.T) {
	a, b := connected()
	word := func(s *side) uint64 { return binary.LittleEndian.Uint64([]byte(s.text(8))) }
	for _, c := range []struct {
		op                           verbs.Opcode
		operand, compare, old, after uint64
	}{{verbs.OpFetchAdd, 5, 0, 0, 5}, {verbs.OpCompareSwap, 9, 4, 5, 5}, {verbs.OpCompareSwap, 9, 5, 5, 9}} {
		r := a.request(c.op, b, 8)
		r.Operand, r.Compare = c.operand, c.compare
		a.do(r)
		expect(t, [2]uint64{word(a), word(b)}, [2]uint64{c.old, c.after})
	}
}

func TestRetryCount(t *testing.T) {
	for drops, want := range map[int]string{7: "[IBV_WC_SUCCESS]", 8: "[IBV_WC_RETRY_EXC_ERR]"} {
		var faults []hwmodel.Fault
		for range drops {
			faults = append(faults, hwmodel.Fault{Kind: hwmodel.Drop, Rate: 1, Once: true})
		}
		a, b := connected(faults...)
		expect(t, a.do(a.request(verbs.OpWrite, b, 8)), want)
	}
}

func TestCompletionQueueOverrun(t *testing.T) {
	a, b := connected()
	r := a.request(verbs.OpWrite, b, 8)
	a.do(r, r, r, r)
	expect(t, a.cq.Overrun(), false)
	a.do(r, r, r, r, r)
	expect(t, a.cq.Overrun(), true)
	expect(t, a.qp.State(), verbs.Error)
}

func TestStatesAreClimbedInOrder(t *testing.T) {
	a, b := connected()
	qp := a.pd.NewRC(a.cq, a.receives)
	expect(t, errors.Is(qp.Modify(verbs.ReadyToReceive, b.qp), verbs.ErrState), true)
	expect(t, errors.Is(qp.Post(&verbs.Request{}), verbs.ErrState), true)
}

func TestTimeOfAWrite(t *testing.T) {
	a, b := connected()
	a.do(a.request(verbs.OpWrite, b, length))
	// Posting, 256 packets with 26 bytes of headers each at 12.5 bytes a nanosecond, and there and back.
	expect(t, a.Fabric.Clock.Now(), hwmodel.Time(80+((length+256*26)*2+24)/25+2*900))
}

func TestCompletionsKeepTheOrderOfPosting(t *testing.T) {
	a, b := connected()
	write, bad := a.request(verbs.OpWrite, b, 8), a.request(verbs.OpWrite, b, 8)
	bad.RKey++
	expect(t, a.do(write, bad, write), "[IBV_WC_SUCCESS IBV_WC_REM_ACCESS_ERR IBV_WC_WR_FLUSH_ERR]")

	a, b = connected()
	for _, r := range []verbs.Request{a.request(verbs.OpRead, b, length), a.request(verbs.OpWrite, b, 8)} {
		expect(t, a.qp.Post(&r), nil)
	}
	for a.Fabric.Next() != nil {
	}
	expect(t, a.cq.Poll().Op, verbs.OpRead)
	expect(t, a.cq.Poll().Op, verbs.OpWrite)
}

func TestNoKeyIsCheckedForNoBytes(t *testing.T) {
	a, _ := connected()
	for _, op := range []verbs.Opcode{verbs.OpWrite, verbs.OpRead} {
		expect(t, a.do(verbs.Request{Op: op, Signaled: true, RKey: 12345, Remote: 1}), "[IBV_WC_SUCCESS]")
	}
}

func TestRemoteChangesNeedLocalWrite(t *testing.T) {
	a, b := connected()
	expect(t, b.pd.Register(base, length, verbs.RemoteRead).Err(), nil)
	expect(t, b.pd.Register(base, length, verbs.RemoteAtomic).Err(), verbs.ErrAccess)
	b.region = b.pd.Register(base, length, verbs.RemoteWrite)
	expect(t, b.region.Err(), verbs.ErrAccess)
	expect(t, a.do(a.request(verbs.OpWrite, b, 8)), "[IBV_WC_REM_ACCESS_ERR]")
	b.region.Deregister()
}
