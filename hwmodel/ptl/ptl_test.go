package ptl_test

import (
	"fmt"
	"testing"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/ptl"
)

type pair struct {
	fabric            *hwmodel.Fabric
	initiator, target *ptl.NI
}

func newPair() pair {
	fabric := hwmodel.NewFabric(hwmodel.DefaultConfig(), 2, 0, nil)
	nis := ptl.New(fabric, 2)
	return pair{fabric, nis[0], nis[1]}
}

func (p pair) put(bits uint64, length int64) {
	p.initiator.Put(&ptl.Operation{Target: 1, MatchBits: bits, Local: ptl.Region{Length: length}, Length: length})
}

func (p pair) receive(bits, ignore uint64, name string) *ptl.Entry {
	e := &ptl.Entry{Match: ptl.Match{Bits: bits, Ignore: ignore}, Region: ptl.Region{Length: 10}, Options: ptl.AcceptPut | ptl.UseOnce, User: name}
	p.target.Append(0, ptl.Priority, e)
	return e
}

// events lets the hardware run, and lists an interface's events.
func (p pair) events(ni *ptl.NI) (list []string) {
	for p.fabric.Next() != nil {
	}
	for e, ok := ni.Poll(); ok; e, ok = ni.Poll() {
		if ni == p.initiator {
			list = append(list, e.Failure.String())
		} else {
			list = append(list, fmt.Sprintf("%v(%v %d@%d)", e.Kind, e.User, e.Length, e.Start))
		}
	}
	return list
}

func Example() {
	p := newPair()
	p.receive(0x10, 0x0f, "wide")
	p.receive(0x17, 0, "exact")
	p.put(0x17, 25) // the older entry takes it, and truncates it
	fmt.Println(p.events(p.target))
	// Output: [LINK(wide 0@0) LINK(exact 0@0) PUT(wide 10@0)]
}

func TestOverflowAndFlowControl(t *testing.T) {
	p := newPair()
	expect := func(ni *ptl.NI, want string) {
		t.Helper()
		if got := fmt.Sprint(p.events(ni)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	p.target.Append(0, ptl.Overflow, &ptl.Entry{
		Match: ptl.Match{Ignore: ^uint64(0)}, Region: ptl.Region{Addr: 100, Length: 20}, Options: ptl.AcceptPut | ptl.ManageLocal, MinFree: 8, User: "block",
	})
	expected := p.receive(4, 0, "d")
	for bits := range uint64(4) {
		p.put(1+bits, 7)
	}
	expect(p.target, "[LINK(d 0@0) PUT(block 7@100) PUT(block 7@107) AUTO_UNLINK(block 0@0) PT_DISABLED(<nil> 0@0)]")
	expect(p.initiator, "[PTL_NI_OK PTL_NI_OK PTL_NI_PT_DISABLED PTL_NI_PT_DISABLED]")

	late := p.receive(2, 0, "b")
	p.receive(0, 0xff, "any")
	expect(p.target, "[PUT_OVERFLOW(b 7@107) PUT_OVERFLOW(any 7@100) AUTO_FREE(block 0@0)]")

	p.target.Enable(0, 0)
	p.put(4, 7)
	expect(p.target, "[PUT(d 7@0)]")
	if p.target.Unlink(expected) || p.target.Unlink(late) || !p.target.Unlink(p.receive(9, 0, "unused")) {
		t.Error("only an entry that is not used up can be unlinked")
	}
}

func TestARefusedOperationLeavesItsEntry(t *testing.T) {
	p := newPair()
	e := p.receive(1, 0, "once")
	p.initiator.Get(&ptl.Operation{Target: 1, MatchBits: 1, Local: ptl.Region{Length: 4}, Length: 4})
	if got := fmt.Sprint(p.events(p.initiator), e.Linked()); got != "[PTL_NI_OP_VIOLATION] true" {
		t.Errorf("after the get: %s", got)
	}
	p.put(1, 4)
	if got := fmt.Sprint(p.events(p.initiator), e.Linked()); got != "[PTL_NI_OK] false" {
		t.Errorf("after the put: %s", got)
	}
}

func TestAGetMatchesTheOverflowList(t *testing.T) {
	p := newPair()
	p.fabric.Host(1).Memory.Write(100, []byte("data"))
	p.target.Append(0, ptl.Overflow, &ptl.Entry{
		Match: ptl.Match{Bits: 1}, Region: ptl.Region{Addr: 100, Length: 20}, Options: ptl.AcceptGet | ptl.UseOnce, User: "block",
	})
	p.initiator.Get(&ptl.Operation{Target: 1, MatchBits: 1, Local: ptl.Region{Length: 4}, Length: 4})
	answers, fetched := p.events(p.initiator), make([]byte, 4)
	p.fabric.Host(0).Memory.Read(0, fetched)
	p.receive(1, 0, "late")
	const want = "[PTL_NI_OK] data [GET(block 4@100) GET_OVERFLOW(late 4@100) AUTO_FREE(block 0@0)]"
	if got := fmt.Sprintf("%s %s %s", answers, fetched, p.events(p.target)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
