package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// share is one side of a member's collective: how much goes to, or comes from, each peer.
type share struct {
	significant bool
	count       int64
	datatype    traces.TypeID
	counts      []int64
	types       []traces.TypeID
}

func (s *share) set(b *traces.Buffer, significant bool) {
	s.significant, s.count, s.datatype = significant, b.Count, b.Type
	s.counts, s.types = append(s.counts[:0], b.Counts...), append(s.types[:0], b.Types...)
}

func (s *share) at(peer int) (int64, traces.TypeID) {
	count, id := s.count, s.datatype
	if peer < len(s.counts) {
		count = s.counts[peer]
	}
	if peer < len(s.types) {
		id = s.types[peer]
	}
	return count, id
}

func (c *checker) shareSize(s *share, peer int) int64 { return c.size(s.at(peer)) }

// sameCollective compares a member's call with those that came before it.
func (c *checker) sameCollective(rd *round, p *part) bool {
	if rd.first == nil {
		rd.first = p
	}
	if rd.rooted == nil && p.root >= 0 {
		rd.rooted = p
	}
	switch first := rd.first; {
	case p.name != first.name:
		c.flagf(ruleCollectiveOrder, []call{first.call, p.call}, "rank %d calls %s where rank %d calls %s",
			first.call.rank, c.mpiName(first.call), p.call.rank, c.mpiName(p.call))
	case p.root >= 0 && p.root != rd.rooted.root:
		c.flagf(ruleCollectiveArguments, []call{rd.rooted.call, p.call}, "ranks %d and %d name different roots",
			rd.rooted.call.rank, p.call.rank)
	default:
		return true
	}
	return false
}

// judgeAgreement compares what each member that has arrived sends with what its peers expect.
func (c *checker) judgeAgreement(rd *round) bool {
	switch name := rd.first.name.Blocking(); {
	case mpi.Of(name).Flow == mpi.Neighbors || name == traces.DistGraphCreateAdjacent:
		return c.judgeEdges(rd)
	case !name.Collective():
		return c.sameSetting(rd)
	case name == traces.Barrier:
		return true
	}
	var firsts [2]*part // of each group
	groupOf := func(p *part) int { return int(min(p.member.Local.First, 1)) }
	for i := range rd.parts {
		if p := &rd.parts[i]; p.member != nil && firsts[groupOf(p)] == nil && (p.send.significant || p.recv.significant) {
			firsts[groupOf(p)] = p
		}
	}
	agreed := true
	for i := 0; i < len(rd.parts) && agreed; i++ {
		if p := &rd.parts[i]; p.member != nil {
			own, peer := firsts[groupOf(p)], firsts[groupOf(p)]
			if rd.comm.Inter() {
				peer = firsts[1-groupOf(p)]
			}
			agreed = c.judgePart(rd, p, own, peer)
		}
	}
	return agreed
}

// setting is an argument that must be the same on every rank.
type setting struct {
	what  string
	value int64
}

func settingOf(e *traces.Event) setting {
	if e.Extra == nil {
		return setting{}
	}
	switch x := e.Extra; e.Call {
	case traces.CartCreate:
		return setting{"dimensions", int64(traces.Digest(fmt.Append(nil, x.List)))}
	case traces.WinFence:
		return setting{"MPI_MODE_NOPRECEDE or MPI_MODE_NOSUCCEED", int64(x.Modes & (traces.NoPrecede | traces.NoSucceed))}
	case traces.FileOpen:
		return setting{"access modes", int64(x.Modes)}
	case traces.FileSetView:
		return setting{"data representations", int64(traces.Digest([]byte(strings.ToLower(cmp.Or(x.Path, "native")))))}
	case traces.FileSetSize, traces.FilePreallocate, traces.FileSeekShared:
		return setting{mpi.Of(e.Call).Value + "s", e.Value}
	case traces.FileSetAtomicity:
		return setting{"flags", min(max(e.Value, -e.Value), 1)}
	}
	return setting{}
}

func (c *checker) sameSetting(rd *round) bool {
	first := rd.first
	for i := 0; i < len(rd.parts) && first.what != ""; i++ {
		if p := &rd.parts[i]; p.member != nil && p.what != "" && p.setting != first.setting {
			c.flagf(ruleSameSetting, []call{first.call, p.call}, "ranks %d and %d differ in their %s",
				first.call.rank, p.call.rank, p.what)
			return false
		}
	}
	return true
}

// judgePart compares p with every peer where the counts may differ by peer, and otherwise with one.
func (c *checker) judgePart(rd *round, p, own, peer *part) bool {
	row, me := mpi.Of(p.name), int(p.member.me)
	var root *part
	if p.root >= 0 && rd.parts[p.root].member != nil {
		root = &rd.parts[p.root]
	}
	switch {
	case row.Scatters():
		if !slices.Equal(own.recv.counts, p.recv.counts) {
			c.flagf(ruleCollectiveArguments, []call{own.call, p.call}, "ranks %d and %d give different counts",
				own.call.rank, p.call.rank)
			return false
		}
		return c.sameOperator(own, p) && c.agree(own, &own.recv, 0, p, &p.recv, 0)
	case row.Takes(mpi.Op):
		return peer == nil || !p.outgoing().significant ||
			c.sameOperator(peer, p) && c.agree(peer, peer.outgoing(), 0, p, p.outgoing(), 0)
	case row.Flow == mpi.RootToAll:
		return root == nil || c.agree(root, &root.send, me, p, p.incoming(), 0)
	case row.Flow == mpi.AllToRoot:
		return root == nil || c.agree(p, &p.send, 0, root, &root.recv, me)
	case !row.Takes(mpi.Counts):
		return peer == nil || c.agree(p, p.outgoing(), 0, peer, &peer.recv, 0) &&
			c.agree(peer, peer.outgoing(), 0, p, &p.recv, 0)
	}
	for to := range p.member.peers {
		q, block := &rd.parts[int(p.member.Peers.First)+to], to
		if row.Blocks&mpi.Send == 0 {
			block = me // of the receive buffer, with MPI_IN_PLACE
		}
		if q.member != nil && !c.agree(p, p.outgoing(), block, q, &q.recv, me) {
			return false
		}
	}
	return true
}

// incoming is the receive side, or a broadcast's one buffer.
func (p *part) incoming() *share {
	if mpi.Of(p.name).On(mpi.Recv) == 0 {
		return &p.send
	}
	return &p.recv
}

// outgoing is the send side, or with MPI_IN_PLACE the receive side.
func (p *part) outgoing() *share {
	if p.send.significant {
		return &p.send
	}
	return &p.recv
}

func (c *checker) sameOperator(p, q *part) bool {
	if p.operator != q.operator {
		c.flagf(ruleCollectiveArguments, []call{p.call, q.call}, "rank %d reduces with %s, and rank %d with %s",
			p.call.rank, p.operator, q.call.rank, q.operator)
	}
	return p.operator == q.operator
}

// agree compares one block that is sent with the block that receives it. A collective takes no shorter message.
func (c *checker) agree(from *part, out *share, outBlock int, to *part, in *share, inBlock int) bool {
	if !out.significant || !in.significant {
		return true
	}
	sendCount, sendType := out.at(outBlock)
	recvCount, recvType := in.at(inBlock)
	if sendCount == recvCount && sendType == recvType {
		return true
	}
	send, recv := from.call, to.call
	send.count, send.datatype, recv.count, recv.datatype = sendCount, sendType, recvCount, recvType
	sent, expected := c.size(sendCount, sendType), c.size(recvCount, recvType)
	if sent > 0 && expected > 0 {
		if c.types.At(sendType).packed != c.types.At(recvType).packed {
			return true
		}
		if !c.judgeSignature(ruleCollectiveArguments, send, recv) {
			return false
		}
	}
	if sent != expected {
		c.flagf(ruleCollectiveArguments, []call{send, recv}, "rank %d gives %d bytes where rank %d expects %d",
			send.rank, sent, recv.rank, expected)
	}
	return sent == expected
}
