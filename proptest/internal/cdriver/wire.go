package cdriver

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/gen/promises"
	"github.com/rndv-project/rndv/ref/datatype"
)

// The words of a batch and of its results, in the order in which driver.c reads and writes them.

const (
	wordSize     = 8
	wordsPerType = 6
	wordsPerSlot = 7
)

var typeNames = slices.Concat(cases.Constructors, cases.Basics, operand.Names())

var callNames, promiseNames = slices.Sorted(maps.Keys(statements())), promises.Names()

type words []byte

func put[T int | int64](w *words, values ...T) {
	for _, v := range values {
		*w = binary.NativeEndian.AppendUint64(*w, uint64(v))
	}
}

func putList[T int | int64](w *words, values ...T) {
	put(w, len(values))
	put(w, values...)
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

func commCode(name string) int { return 1 + slices.Index(cases.Comms, name) }

func (w *words) program(p *plan.Program) {
	put(w, len(p.Comms))
	for _, name := range p.Comms {
		put(w, commCode(name))
	}
	put(w, len(p.Types))
	for _, t := range p.Types {
		put(w, slices.Index(typeNames, t.Spec.Name), t.Episode, flag(t.Spec.Fortran))
		putList(w, t.Size(), t.LB(), t.Extent())
		putList(w, t.Old...)
		put(w, len(t.Spec.Args))
		for _, list := range t.Spec.Args {
			putList(w, list...)
		}
	}
	for i := range p.Ranks {
		var part words
		part.rank(&p.Ranks[i])
		put(w, len(part)/wordSize)
		*w = append(*w, part...)
	}
}

func (w *words) rank(r *plan.Rank) {
	put(w, r.Attached, int64(len(r.Buffers)))
	for _, b := range r.Buffers {
		put(w, b.Size, b.Origin, int64(flag(b.Reported)), int64(b.Seed), b.From, int64(len(b.Values)))
		*w = append(append(*w, b.Values...), make([]byte, -len(b.Values)&(wordSize-1))...)
	}
	var types, episodes, elements []int
	for _, s := range r.Slots {
		types, episodes = append(types, s.Type), append(episodes, r.Ops[s.Op].Episode)
		elements = append(elements, flag(len(s.Options) > 0 && s.Options[0].Elements != plan.Open))
	}
	putList(w, types...)
	putList(w, episodes...)
	putList(w, elements...)
	put(w, len(r.Ops))
	for i := range r.Ops {
		op := &r.Ops[i]
		code, _ := slices.BinarySearch(callNames, statementName(op))
		put(w, code, op.Episode, commCode(op.Comm), op.Root, 1+slices.Index(cases.Ops, op.Operator), op.Slot, op.Probe, op.Retries)
		putList(w, op.Slots...)
		w.side(&op.Send)
		w.side(&op.Recv)
		if put(w, flag(op.Extra != nil)); op.Extra != nil {
			w.side(&op.Extra.Target)
			put(w, op.Extra.Disp, op.Extra.Value, int64(op.Extra.Modes), int64(slices.Index(promiseNames, op.Extra.Name)))
			putList(w, op.Extra.List...)
		}
	}
}

func (w *words) side(s *plan.Side) {
	put(w, s.Buffer, s.Type, int(s.Count), s.Peer, s.Tag)
	putList(w, s.Counts...)
	putList(w, s.Displs...)
}

// recordSize returns how many bytes a rank reports for a program.
func recordSize(p *plan.Program, rank int) int64 {
	size := int64(wordSize * (wordsPerType*len(p.Types) + wordsPerSlot*len(p.Ranks[rank].Slots)))
	for _, b := range p.Ranks[rank].Buffers {
		size += b.Size * int64(flag(b.Reported))
	}
	return size
}

func (w *words) next() int64 {
	v := binary.NativeEndian.Uint64(*w)
	*w = (*w)[wordSize:]
	return int64(v)
}

// observed takes one record, which must be whole.
func (w *words) observed(p *plan.Program, rank int) (o plan.Observed) {
	for range p.Types {
		o.Types = append(o.Types, plan.Built{
			Refused: w.next() != 0, Bounds: datatype.Bounds{Size: w.next(), LB: w.next(), Extent: w.next(), TrueLB: w.next(), TrueExtent: w.next()},
		})
	}
	for range p.Ranks[rank].Slots {
		o.Slots = append(o.Slots, plan.Status{
			Error: int(w.next()), Source: int(w.next()), Tag: int(w.next()), Count: w.next(), Elements: w.next(), Cancelled: w.next() != 0, Misdeed: int(w.next()),
		})
	}
	for _, b := range p.Ranks[rank].Buffers {
		size := b.Size * int64(flag(b.Reported))
		o.Buffers, *w = append(o.Buffers, (*w)[:size]), (*w)[size:]
	}
	return o
}
