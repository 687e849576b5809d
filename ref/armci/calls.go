package armci

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/internal/seam/at"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/seam"
	"github.com/rndv-project/rndv/traces"
)

// A call goes through a row of states, which plan lays out.
type state uint8

const (
	idle      state = iota // no call is under way
	cutting                // sends a chunk whenever a buffer is free; left after the last
	asking                 // sends the call's one request, once a buffer is free
	fencing                // sends FENCE to each server in scope that has unfenced requests
	answering              // left when no request in scope awaits its reply
	spinning               // left when the flag in the rank's own memory has its value
)

// blockingCall is the handle of the requests that the current call itself waits for.
const blockingCall = traces.UnknownRequest - 1

// Begin starts an ARMCI call, a load or a store. The event must stay as it is
// until the call is done. Of a collective call this is the part before the
// ranks meet, which is the caller's to arrange; Leave is the part after.
func (c *Client) Begin(e *traces.Event, label hwmodel.Label) {
	c.call, c.label, c.result = e, label, Result{}
	if !c.valid(e) {
		c.result.Error = traces.ErrArg
		return
	}
	c.start(c.plan(e)...)
}

// Leave ends a collective call. What is given up goes only now, when no rank can still be using it.
func (c *Client) Leave() {
	if c.call.Call == traces.ArmciFree || c.call.Call == traces.ArmciDestroyMutexes {
		c.start(asking, answering)
	}
}

// Done reports whether the call may return.
func (c *Client) Done() bool { return c.state == idle }

// Result returns what the call that is done returns.
func (c *Client) Result() Result { return c.result }

func (c *Client) valid(e *traces.Event) bool {
	a := e.Access
	if uint(a.Peer) >= uint(len(c.lib.clients)) || a.Bytes() < 0 || len(a.Remote.Strides) > traces.MaxLevels {
		return false
	}
	for addr, n := range a.Runs(&a.Local) {
		if !inUserSpace(addr, n) {
			return false
		}
	}
	if e.Call == traces.ArmciUnlock {
		_, held := c.tickets[mutexName{a.Peer, e.Value}]
		return held
	}
	return e.Call.Blocking() != traces.ArmciAcc || wholeElements(a)
}

func (c *Client) plan(e *traces.Event) []state {
	switch e.Call {
	case traces.ArmciPut, traces.ArmciAcc, traces.ArmciNbPut, traces.ArmciNbAcc, traces.ArmciGet, traces.ArmciNbGet:
		return c.planTransfer(e)
	case traces.ArmciFetchAdd, traces.ArmciSwap, traces.ArmciLock:
		return []state{asking, answering}
	case traces.ArmciUnlock: // the next holder must find what this one wrote
		return []state{fencing, answering, asking}
	case traces.ArmciMalloc, traces.ArmciCreateMutexes:
		return []state{fencing, answering, asking, answering}
	case traces.ArmciWait, traces.ArmciTest, traces.ArmciWaitProc, traces.ArmciWaitAll:
		return []state{answering}
	case traces.ArmciWaitFlag:
		return []state{spinning}
	case traces.Store, traces.Load:
		c.touch(e)
		return nil
	}
	return []state{fencing, answering}
}

func (c *Client) planTransfer(e *traces.Event) []state {
	a := e.Access
	c.chunks = (chunker{whole: a, size: a.Bytes()})
	if c.chunks.size == 0 && !a.Notifies {
		return nil
	}
	switch {
	case e.Call == traces.ArmciGet:
		if !c.lib.config.Hollow {
			c.result.Data = make([]byte, c.chunks.size)
		}
		return []state{cutting, answering}
	case e.Call != traces.ArmciNbGet && (a.Notifies || a.Peer == c.self()):
		// A rank sees its own writes at once, and may tell others that it has set a flag.
		return []state{cutting, fencing, answering}
	}
	return []state{cutting}
}

func (c *Client) touch(e *traces.Event) {
	if c.lib.config.Hollow {
		return
	}
	data := make([]byte, e.Access.Bytes())
	if e.Call == traces.Store {
		copy(data, e.Send.Payload.Data)
		scatter(&c.Memory, e.Access, &e.Access.Local, data)
		return
	}
	gather(&c.Memory, e.Access, &e.Access.Local, data)
	c.result.Data = data
}

func (c *Client) start(states ...state) {
	c.then = states
	c.nextState()
	c.advance()
}

func (c *Client) nextState() {
	c.state = idle
	if len(c.then) > 0 {
		c.state, c.then = c.then[0], c.then[1:]
	}
}

func (c *Client) advance() {
	for c.state != idle && c.step() {
		c.nextState()
	}
}

// step does what the state can do now, and reports whether it is over.
func (c *Client) step() bool {
	switch c.state {
	case cutting:
		return c.sendChunks()
	case asking:
		return c.ask()
	case fencing:
		return c.sendFences()
	case spinning:
		return readInteger(&c.Memory, hwmodel.Addr(c.call.Access.Local.Base()), 4) == int64(int32(c.call.Value))
	}
	if slices.ContainsFunc(c.buffers, c.awaits) {
		return false
	}
	if k := c.call.Call; c.refused && (k == traces.ArmciFence || k == traces.ArmciAllFence) {
		c.refused, c.result.Error = false, traces.ErrArg
	}
	return true
}

func (c *Client) sendChunks() bool {
	for c.freeBuffer() >= 0 {
		c.sendChunk()
		if c.chunks.finished() {
			return true
		}
	}
	c.Took("armci transfer: every buffer is in use → waits for one")
	return false
}

func (c *Client) sendChunk() {
	e, offset := c.call, c.chunks.done
	r := request{to: e.Access.Peer, op: operationOf(e.Call), shape: c.chunks.next(c.lib.config.BufferSize)}
	if r.op == opGet {
		b := c.send(&r)
		b.saved, b.offset, b.handle = r.shape, offset, e.Request
		if e.Call == traces.ArmciGet {
			b.handle = blockingCall
		}
		return
	}
	c.lib.packed = resize(c.lib.packed, c.chunks.done-offset)
	r.data = c.lib.packed
	clear(r.data)
	if int64(len(e.Send.Payload.Data)) == c.chunks.size {
		copy(r.data, e.Send.Payload.Data[offset:])
	} else if !c.lib.config.Hollow {
		gather(&c.Memory, &r.shape, &r.shape.Local, r.data)
	}
	if r.op == opAcc {
		at.Accumulating.Offer(c.Job.Seams, &r.shape, nil)
	}
	if e.Access.Notifies && c.Job.Seams.Value(seam.FlagDelay, c.chunks.size-c.chunks.done, offset) == 0 {
		c.Took("armci put: the last chunk → carries the flag")
		r.flagAddr, r.flag = e.Access.Flag, binary.LittleEndian.AppendUint32(nil, uint32(e.Value))
	}
	c.send(&r)
}

func (c *Client) ask() bool {
	if c.freeBuffer() < 0 {
		return false
	}
	e, a := c.call, c.call.Access
	r := request{to: a.Peer, shape: traces.Access{Element: a.Element}, words: [2]int64{int64(a.Remote.Base()), e.Value}}
	switch e.Call {
	case traces.ArmciFetchAdd:
		r.op = opFetchAdd
	case traces.ArmciSwap:
		r.op = opSwap
	case traces.ArmciLock:
		r.op, r.words = opLock, [2]int64{e.Value}
	case traces.ArmciUnlock:
		name := mutexName{a.Peer, e.Value}
		r.op, r.words = opUnlock, [2]int64{e.Value, c.tickets[name]}
		delete(c.tickets, name)
	case traces.ArmciMalloc:
		r.op, r.to, r.words[0] = opAttach, c.self(), int64(a.Local.Base())
	case traces.ArmciFree:
		r.op, r.to, r.words[0] = opDetach, c.self(), int64(a.Local.Base())
	default: // the mutexes are created or destroyed
		r.op, r.to, r.words = opMutexes, c.self(), [2]int64{e.Value}
		clear(c.tickets)
	}
	c.send(&r).handle = blockingCall
	return true
}

func (c *Client) sendFences() bool {
	nodes := []int{c.lib.node(c.call.Access.Peer)}
	if !c.hasOnePeer() {
		nodes = slices.Sorted(maps.Keys(c.conns))
	}
	for _, node := range nodes {
		k := c.conns[node]
		if k == nil || !k.unfenced {
			continue
		}
		if c.freeBuffer() < 0 {
			return false
		}
		c.Took("armci fence: a server has unfenced requests → FENCE is sent")
		r := request{op: opFence, to: k.rank}
		if c.hasOnePeer() {
			r.to = c.call.Access.Peer
		}
		c.send(&r).handle = blockingCall
	}
	return true
}

func (c *Client) hasOnePeer() bool {
	return c.call.Call.Transfers() || c.call.Call == traces.ArmciFence
}

// awaits reports whether the current call waits for the reply to a buffer's request.
func (c *Client) awaits(b buffer) bool {
	switch e := c.call; {
	case !b.busy || !b.op.awaitsReply():
		return false
	case b.handle == blockingCall:
		return true
	case e.Call == traces.ArmciWait || e.Call == traces.ArmciTest:
		return b.handle == e.Request || e.Request == traces.UnknownRequest
	case e.Call == traces.ArmciWaitProc || c.hasOnePeer():
		return c.lib.node(b.peer) == c.lib.node(e.Access.Peer)
	}
	return true
}
