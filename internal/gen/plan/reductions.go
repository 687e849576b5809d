package plan

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/typegen"
)

// period is after how many items a buffer's operands repeat: few enough for a reproducer to list, and a prime.
const period = 31

// operands returns those of one of the buffers that an operator combines. Of many buffers, only a few count in any one item.
func operands(e *cases.Episode, nth, of int) []operand.Value {
	random, values, operation := rand.New(rand.NewPCG(uint64(e.Draw), uint64(nth))), make([]operand.Value, period), e.Operation()
	for i := range values {
		values[i] = operation.Draw(random, (nth+i)%of >= operand.MaxTerms)
	}
	return values
}

// fillWith has a buffer of count items start with operands in place of a pattern.
func (c *compiler) fillWith(rank int, s Side, t *operand.Type, values []operand.Value) {
	b := &c.Ranks[rank].Buffers[s.Buffer]
	_, lo, hi, _ := c.Types[s.Type].Span(s.Count) // the buffer has been made for it
	b.Seed, b.Operand, b.From = 0, t.Name, b.Origin+lo
	b.Values = t.Encode(values[:min(int64(len(values)), (hi-lo+t.Extent-1)/t.Extent)])
}

// combineWords is the operators on unsigned bit patterns. They wrap, so every order of association gives the same bits.
func combineWords(op string, earlier, own []byte) {
	operation, word := operand.Operation{Type: operand.Named("unsigned"), Op: cmp.Or(op, "sum")}, binary.NativeEndian
	for at := 0; at < len(own); at += 4 {
		// Each value of the user's operator is a map x → high·x + low, modulo 2¹⁶. Composing them is associative, and not commutative.
		if a, b := word.Uint32(earlier[at:]), word.Uint32(own[at:]); op == "user" {
			word.PutUint32(own[at:], (a>>16)*(b>>16)<<16|((a>>16)*b+a)&0xffff)
		} else {
			operation.Put(own[at:], operation.Apply(operation.Get(earlier[at:]), operation.Get(own[at:])))
		}
	}
}

// shares returns how many items of a reduction each member gets and where those begin, and the length of the whole.
func (k *collective) shares(count int64) (counts, firsts []int64, total int64) {
	counts, firsts = slices.Repeat([]int64{count}, len(k.members)), make([]int64, len(k.members))
	if !strings.HasPrefix(k.Call, "reduce_scatter") {
		return counts, firsts, count
	}
	for _, i := range k.group(1) {
		if k.Call == "reduce_scatter" {
			counts[i] += int64(i % 3)
		}
		firsts[i], total = total, total+counts[i]
	}
	if k.Comm == "inter" { // both groups share out the same length (6.10)
		counts[0] = total
	}
	return counts, firsts, total
}

// prefix is the result over the members of a group up to one: whole in words, or one period of it in values.
type prefix struct {
	words  []byte
	values []operand.Value
}

func (c *compiler) reduction(k *collective) {
	m, typ := &k.Messages[0], c.define(typegen.New(cmp.Or(k.Operand, "unsigned")))
	item := c.Types[typ].Extent()
	if m.SendType != nil {
		typ = c.define(m.SendType.Spec)
	}
	counts, firsts, total := k.shares((m.Bytes + item - 1) / item)
	prefixes := make([]prefix, len(k.members))
	for i, rank := range k.members {
		p, root := &k.parts[i], k.rootArgument(i)
		receives, contributes := k.Call != "reduce" || i == k.root, k.Call != "reduce" || root >= 0
		input := &p.send
		if k.InPlace && receives {
			p.send.Buffer, input = InPlace, &p.recv
		}
		if contributes {
			*input = c.buffer(rank, typ, total, true, input == &p.recv)
			prefixes[i] = c.contribute(k, i, *input, prefixes)
		}
		if receives && !k.InPlace {
			p.recv = c.buffer(rank, typ, counts[i], false, true)
		}
		if p.recv.Type, p.recv.Count = typ, counts[i]; k.Call == "reduce_scatter" {
			p.recv.Counts = counts[k.group(i)[0]:][:len(k.group(i))]
		}
	}
	for i, rank := range k.members {
		p, last := &k.parts[i], slices.Max(k.peers(i))
		switch k.Call {
		case "scan":
			last = i
		case "exscan":
			last = i - 1 // rank 0's buffer is not defined
		}
		if p.recv.Buffer == None || last < 0 || c.dry || c.err != nil {
			continue
		}
		p.image = c.memory(rank, p.recv)
		p.takeShare(k, prefixes[last], firsts[i])
		if k.InPlace && total > counts[i] { // what becomes of the rest of the input is not defined
			p.image.bytes = p.image.bytes[:p.image.origin+counts[i]*p.image.Extent()]
		}
	}
}

// contribute returns a member's prefix, given its input and the prefixes of those before it.
func (c *compiler) contribute(k *collective, i int, input Side, prefixes []prefix) (own prefix) {
	if c.dry || c.err != nil {
		return own
	}
	rank, follows := k.members[i], i > k.group(i)[0]
	if k.Operand == "" {
		if own.words = c.memory(rank, input).read(0, input.Count); follows {
			combineWords(k.Op, prefixes[i-1].words, own.words)
		}
		return own
	}
	operation := k.Operation()
	own.values = operands(k.Episode, i, len(k.members))
	c.fillWith(rank, input, operation.Type, own.values)
	for at := 0; follows && at < period; at++ {
		own.values[at] = operation.Apply(prefixes[i-1].values[at], own.values[at])
	}
	return own
}

func (p *part) takeShare(k *collective, result prefix, first int64) {
	if k.Operand == "" {
		p.image.write(0, p.recv.Count, result.words[4*first:])
		return
	}
	operation := k.Operation()
	for i := range p.recv.Count {
		operation.Put(p.image.bytes[p.image.origin+i*operation.Extent:], result.values[(first+i)%period])
	}
	p.results = []Results{{operation, p.image.origin, p.image.origin + p.recv.Count*operation.Extent}}
}
