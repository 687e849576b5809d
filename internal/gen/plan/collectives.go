package plan

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/typegen"
)

// part is one member's share of a collective.
type part struct {
	send, recv Side
	source     memory
	image      memory // of the buffer that receives; all of it is judged unless its bytes are cut short
}

func (c *compiler) collective(e *cases.Episode) {
	members := cases.Members(e.Comm, len(c.Ranks))
	root := e.To % len(members)
	parts := slices.Repeat([]part{{send: noSide, recv: noSide}}, len(members))
	switch {
	case e.Call == "barrier":
	case e.Call == "bcast":
		c.broadcast(e, members, root, parts)
	case slices.Contains(cases.Reductions, e.Call):
		c.reduction(e, members, root, parts)
	default:
		c.redistribution(e, members, root, parts)
	}
	name := e.Call
	if e.Nonblocking {
		name = "i" + name
	}
	for i, rank := range members {
		p := &parts[i]
		slot := c.call(rank, Op{Name: name, Comm: e.Comm, Send: p.send, Recv: p.recv, Root: root, Operator: e.Op})
		if p.image.Type != nil {
			c.expectBytes(rank, slot, p.recv, p.image.bytes)
		}
		if e.Nonblocking {
			c.open[rank] = append(c.open[rank], slot)
		}
	}
	c.complete(e, true)
}

// broadcast has its one buffer in recv, on the root too.
func (c *compiler) broadcast(e *cases.Episode, members []int, root int, parts []part) {
	send, recv, _, _ := c.equalSides(&e.Messages[0])
	c.requireMatch(send, recv)
	parts[root].recv = c.buffer(members[root], send.Type, send.Count, true, true)
	packed := c.memory(members[root], parts[root].recv).read(0, send.Count)
	for i, rank := range members {
		p := &parts[i]
		if i != root {
			p.recv = c.buffer(rank, recv.Type, recv.Count, false, true)
		}
		p.image = c.memory(rank, p.recv)
		p.image.write(0, p.recv.Count, packed)
	}
}

// blocks lays out one block for each peer. Those of a v or w form lie in reverse order, an item apart.
func blocks(counts []int64, varying bool) (displs []int64, total int64) {
	displs = make([]int64, len(counts))
	for i := range counts {
		if varying {
			i = len(counts) - 1 - i
			total++
		}
		displs[i], total = total, total+counts[i]
	}
	return displs, total
}

// redistribution builds the gathers, the scatters and the all-to-alls.
func (c *compiler) redistribution(e *cases.Episode, members []int, root int, parts []part) {
	send, recv, sendStep, recvStep := c.equalSides(&e.Messages[0])
	varying := strings.HasSuffix(e.Call, "v") || strings.HasSuffix(e.Call, "w")
	family := strings.TrimRight(e.Call, "vw")
	sendsBlocks, receivesBlocks := family == "scatter" || family == "alltoall", family != "scatter"
	// extra is how many steps longer than the rest the block from i to j is. For MPI_IN_PLACE it is symmetric.
	extra := func(i, j int) int64 {
		switch {
		case !varying:
			return 0
		case family == "alltoall":
			return int64((i + j) % 3)
		case family == "scatter":
			return int64(j % 3)
		}
		return int64(i % 3)
	}
	c.requireMatch(Side{Type: send.Type, Count: send.Count + 2*sendStep},
		Side{Type: recv.Type, Count: recv.Count + 2*recvStep})
	side := func(i int, s Side, step int64, several, receives, filled bool) Side {
		counts := []int64{s.Count + step*extra(i, i)}
		if several {
			counts = make([]int64, len(members))
			for j := range counts {
				counts[j] = s.Count + step*extra(i, j)
				if receives {
					counts[j] = s.Count + step*extra(j, i)
				}
			}
		}
		displs, total := blocks(counts, several && varying)
		c.requireDisjoint(s.Type, total) // the standard asks it of a scatter's source too
		s = c.buffer(members[i], s.Type, total, filled, receives)
		s.Count, s.Counts, s.Displs = counts[0], counts, displs
		return s
	}
	for i, rank := range members {
		p := &parts[i]
		inPlace := e.InPlace && (i == root || strings.HasPrefix(family, "all"))
		if family != "gather" || i == root {
			p.recv.Buffer = InPlace
			if !inPlace || family != "scatter" {
				p.recv = side(i, recv, recvStep, receivesBlocks, true, inPlace)
				p.image = c.memory(rank, p.recv)
			}
		}
		if inPlace && family != "scatter" {
			p.send.Buffer, p.source = InPlace, c.memory(rank, p.recv)
		} else if family != "scatter" || i == root {
			p.send = side(i, send, sendStep, sendsBlocks, false, true)
			p.source = c.memory(rank, p.send)
		}
	}
	for i := range parts {
		for j := range parts {
			from, to := &parts[i], &parts[j]
			if from.source.Type == nil || to.image.Type == nil {
				continue
			}
			layout, out, in := from.send, min(j, len(from.send.Counts)-1), min(i, len(to.recv.Counts)-1)
			if layout.Buffer == InPlace {
				layout, out = from.recv, i
				if sendsBlocks {
					out = j
				}
			}
			to.image.write(to.recv.Displs[in], to.recv.Counts[in], from.source.read(layout.Displs[out], layout.Counts[out]))
		}
	}
	for i := range parts {
		for _, s := range []*Side{&parts[i].send, &parts[i].recv} {
			if !varying || len(s.Counts) < 2 {
				s.Counts, s.Displs = nil, nil
			}
			for j := range s.Displs {
				if e.Call == "alltoallw" {
					s.Displs[j] *= c.Types[s.Type].Extent()
				}
			}
		}
	}
}

// operators are exact on unsigned integers, so that every order of association gives the same bits.
var operators = map[string]func(a, b uint32) uint32{
	"":     func(a, b uint32) uint32 { return a + b },
	"prod": func(a, b uint32) uint32 { return a * b },
	"max":  func(a, b uint32) uint32 { return max(a, b) },
	"min":  func(a, b uint32) uint32 { return min(a, b) },
	"band": func(a, b uint32) uint32 { return a & b },
	"bor":  func(a, b uint32) uint32 { return a | b },
	"bxor": func(a, b uint32) uint32 { return a ^ b },
	// Each value is a map x → high·x + low, modulo 2¹⁶. Composing them is associative, and not commutative.
	"user": func(a, b uint32) uint32 { return (a>>16)*(b>>16)<<16 | ((a>>16)*b+a)&0xffff },
}

func (c *compiler) reduction(e *cases.Episode, members []int, root int, parts []part) {
	m := &e.Messages[0]
	typ := c.define(typegen.New("unsigned"))
	if m.SendType != nil {
		typ = c.define(m.SendType.Spec)
	}
	counts := slices.Repeat([]int64{(m.Bytes + 3) / 4}, len(members))
	firsts, total := make([]int64, len(members)), counts[0]
	if strings.HasPrefix(e.Call, "reduce_scatter") {
		for i := range counts {
			if e.Call == "reduce_scatter" {
				counts[i] += int64(i % 3)
			}
		}
		firsts, total = blocks(counts, false)
	}
	prefixes := make([][]byte, len(members)) // each is the result over the members up to it
	for i, rank := range members {
		p := &parts[i]
		receives := e.Call != "reduce" || i == root
		if e.InPlace && receives {
			p.send.Buffer, p.recv = InPlace, c.buffer(rank, typ, total, true, true)
			prefixes[i] = c.memory(rank, p.recv).read(0, total)
		} else {
			p.send = c.buffer(rank, typ, total, true, false)
			prefixes[i] = c.memory(rank, p.send).read(0, total)
			if receives {
				p.recv = c.buffer(rank, typ, counts[i], false, true)
			}
		}
		p.recv.Type, p.recv.Count = typ, counts[i]
		if e.Call == "reduce_scatter" {
			p.recv.Counts = counts
		}
		for at, word := 0, binary.NativeEndian; i > 0 && at < len(prefixes[i]); at += 4 {
			word.PutUint32(prefixes[i][at:], operators[e.Op](word.Uint32(prefixes[i-1][at:]), word.Uint32(prefixes[i][at:])))
		}
	}
	for i, rank := range members {
		p, last := &parts[i], len(members)-1
		switch e.Call {
		case "scan":
			last = i
		case "exscan":
			last = i - 1 // rank 0's buffer is not defined
		}
		if p.recv.Buffer == None || last < 0 || c.dry || c.err != nil {
			continue
		}
		p.image = c.memory(rank, p.recv)
		p.image.write(0, counts[i], prefixes[last][4*firsts[i]:])
		if e.InPlace && total > counts[i] { // what becomes of the rest of the input is not defined
			p.image.bytes = p.image.bytes[:p.image.origin+counts[i]*p.image.Extent()]
		}
	}
}
