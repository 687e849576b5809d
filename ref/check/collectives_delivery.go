package check

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// A collective that only moves data must deliver its senders' blocks, one after another.
// Their CRCs give that of the whole. What a reduction computes is not judged.

// delivery is what the parts of one round share.
type delivery struct {
	source      call // one of the senders
	spoiled     bool // a mistake of the program explains wrong bytes
	unconfirmed int  // nonblocking senders that are not known to have left their buffers alone
}

type misdelivery struct {
	*delivery
	recv call
}

func (p *part) setDigests(e *traces.Event) {
	p.sent, p.blocks = digestOf(&e.Send.Payload), p.blocks[:0]
	for i := range e.Started {
		p.blocks = append(p.blocks, digestOf(&e.Started[i]))
	}
}

// expectDeliveries gives each operation of a round the digest that it must receive.
func (c *checker) expectDeliveries(rd *round) {
	row := mpi.Of(rd.first.name)
	if row.Class != mpi.Collective || row.Takes(mpi.Op) || c.trace.Kind == traces.Scenario {
		return
	}
	var d *delivery
	for i := range rd.parts {
		p := &rd.parts[i]
		if d == nil && (p.sent.known || len(p.blocks) > 0) {
			d = &delivery{source: p.call}
		}
	}
	if d == nil {
		return
	}
	var last *part
	for i := range rd.parts {
		p := &rd.parts[i]
		d.spoiled = d.spoiled || p.op == nil || p.op.is(spoiled) || !c.keepsBytes(&p.send) || !c.keepsBytes(&p.recv)
		if p.op == nil {
			continue
		}
		if row.Form != mpi.Blocking {
			d.unconfirmed++
		}
		// In an allgather a whole group receives the same.
		if last != nil && row.Flow == mpi.AllToAll && row.Blocks == mpi.Recv && last.member.Peers == p.member.Peers {
			p.op.payload = last.op.payload
		} else {
			p.op.payload = c.expectedBy(rd, p)
		}
		p.op.detail, last = d, p
	}
}

func (c *checker) keepsBytes(s *share) bool {
	changes := func(id traces.TypeID) bool {
		return id >= 0 && (c.types.At(id).packed || c.types.At(id).HasLongDouble())
	}
	return !s.significant || !changes(s.datatype) && !slices.ContainsFunc(s.types, changes)
}

func (c *checker) expectedBy(rd *round, p *part) digest {
	row, whole := mpi.Of(p.name), concatenation{digest: digest{known: true}}
	add := func(from *part, block int) {
		sent := from.sent
		if row.Blocks&mpi.Send == 0 {
			block = int(from.member.me) // of the receive buffer, with MPI_IN_PLACE
		} else if sent = (digest{}); block < len(from.blocks) {
			sent = from.blocks[block]
		}
		whole.add(sent, c.shareSize(from.outgoing(), block))
	}
	if row.Flow == mpi.Neighbors {
		for i, source := range p.sources {
			if p.sentIn[i] >= 0 {
				add(&rd.parts[source], p.sentIn[i])
			}
		}
		return whole.digest
	}
	sources := row.Flow.Sources(p.member.Place, p.root)
	for i := sources.First; i < sources.End && whole.known; i++ {
		add(&rd.parts[i], int(p.member.me))
	}
	whole.known = whole.known && sources.Len() > 0
	return whole.digest
}

// concatenation is the CRC of blocks that are given by theirs.
type concatenation struct {
	digest
	length int64  // of the last block
	shift  uint32 // x to the power of its bits
}

func (w *concatenation) add(block digest, length int64) {
	if length == 0 {
		return
	}
	if length != w.length {
		const one, xToTheEighth = 1 << 31, 1 << 23
		w.length, w.shift = length, one
		for power := uint32(xToTheEighth); length > 0; power, length = multiply(power, power), length>>1 {
			if length&1 != 0 {
				w.shift = multiply(w.shift, power)
			}
		}
	}
	w.digest = digest{multiply(w.value, w.shift) ^ block.value, w.known && block.known}
}

// multiply multiplies two polynomials modulo that of CRC-32C. The highest bit is the constant term.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a, b = a<<1, b>>1^crc32.Castagnoli&-(b&1) {
		product ^= b & -(a >> 31)
	}
	return product
}

// takeDelivery takes the result of a collective, or of a window's or a file's request.
func (c *checker) takeDelivery(o *op, r *traces.Result) {
	t, isTransfer := o.detail.(*transfer)
	if r.Modified && !o.is(spoiled) && (!isTransfer || t.isUnderWay() && !t.isSpoiled()) {
		c.flagf(ruleBufferModified, []call{o.call, o.owner.here()}, "rank %d changed a buffer while it was being sent", o.rank)
	}
	d, delivers := o.detail.(*delivery)
	if !delivers {
		return
	}
	d.unconfirmed--
	d.spoiled = d.spoiled || r.Modified || o.is(spoiled) || o.result.failed
	if got := o.result.payload; got.known && o.payload.known && got != o.payload && len(c.misdeliveries) < maxAnomalies {
		c.misdeliveries = append(c.misdeliveries, misdelivery{d, o.call})
	}
}

// judgeMisdeliveries comes last, since a sender's own mistake shows only when it completes.
func (c *checker) judgeMisdeliveries() {
	for _, m := range c.misdeliveries {
		if m.spoiled || m.unconfirmed > 0 {
			continue
		}
		if f := c.flag(ruleMisdelivery, slices.Compact([]call{m.recv, m.source})...); f != nil {
			f.Message = fmt.Sprintf("rank %d did not get the bytes that were sent to it, in their order", m.recv.rank)
			if !m.recv.name.Collective() || m.recv.name.Nonblocking() {
				f.Notes = []string{writtenEarly}
			}
		}
	}
}
