package plan

import (
	"slices"

	"github.com/rndv-project/rndv/internal/gen/cases"
)

// partitioned gives the send buffer its contents only after the start, since no partition is to leave before it is ready (4.2.1).
func (c *compiler) partitioned(e *cases.Episode) {
	m, sends, receives := e.Messages[0], int64(e.SendCuts+1), int64(e.RecvCuts+1)
	m.Bytes = (m.Bytes + sends*receives - 1) / (sends * receives)
	from, to := e.Ends(&m, len(c.Ranks))
	send, recv, _, _ := c.equalSides(&m)
	send, recv = c.buffer(from, send.Type, send.Count*sends*receives, true, false), c.buffer(to, recv.Type, recv.Count*sends*receives, false, true)
	c.requireMatch(send, recv)
	c.requireDisjoint(send.Type, send.Count)
	image := c.memory(to, recv)
	image.write(0, recv.Count, c.memory(from, send).read(0, send.Count))
	send.Count, send.Peer, send.Tag = send.Count/sends, c.rankIn(e.Comm, to), c.episode*cases.TagsPerEpisode
	recv.Count, recv.Peer, recv.Tag = recv.Count/receives, c.rankIn(e.Comm, from), send.Tag

	c.onBuffer(from, Clear, send.Buffer)
	sendSlot := c.call(from, Op{Name: "psend_init", Comm: e.Comm, Send: send, Recv: noSide, Extra: &Extra{Target: noSide, Value: sends}})
	recvSlot := c.call(to, Op{Name: "precv_init", Comm: e.Comm, Send: noSide, Recv: recv, Extra: &Extra{Target: noSide, Value: receives}})
	for round := range 2 {
		if round == 0 && !e.Again {
			continue
		}
		c.onRequests(to, "start", recvSlot)
		if c.onRequests(from, "start", sendSlot); round == 1 {
			for range 3 { // the turns that a library which sends too soon may need to do so
				c.barrier()
			}
			c.onBuffer(from, Restore, send.Buffer)
		}
		for _, list := range readyLists(e.Call, sends) {
			c.onPartitions(from, e.Call, sendSlot, list...)
		}
		for partition := int64(0); e.Parrived && partition < receives; partition++ {
			c.onPartitions(to, "parrived", recvSlot, partition)
		}
		if round == 1 && e.Parrived {
			c.look(to, recv.Buffer, image.bytes, "")
		} else if round == 1 {
			c.expectBytes(to, recvSlot, recv, image.bytes)
		}
		c.open[from], c.open[to] = []int{sendSlot}, []int{recvSlot}
		c.complete(e, round == 1)
	}
}

func (c *compiler) onPartitions(rank int, name string, slot int, partitions ...int64) {
	c.onRequests(rank, name, slot)
	ops := c.Ranks[rank].Ops
	ops[len(ops)-1].Extra = &Extra{Target: noSide, List: partitions}
}

// readyLists returns the partitions of each call that marks some ready, the last ones first.
func readyLists(call string, partitions int64) (lists [][]int64) {
	all := make([]int64, partitions)
	for i := range all {
		all[i] = int64(i)
	}
	for list := range slices.Chunk(all, map[bool]int{true: 1, false: 3}[call == "pready"]) {
		if lists = slices.Insert(lists, 0, list); call == "pready_list" {
			slices.Reverse(list)
		}
	}
	return lists
}
