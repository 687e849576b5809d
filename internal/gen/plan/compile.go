package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/typegen"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/ref/datatype"
)

// Learned holds, by expression, the bounds that a library chose where the standard lets it.
type Learned map[string]datatype.Bounds

// compiler builds a program. After its first error it builds nonsense, which Compile discards.
type compiler struct {
	*Program
	source  *cases.Case
	learned Learned
	dry     bool // nothing is expected: only legality is wanted
	scope   datatype.Scope
	defined map[string]int // this episode's types
	episode int
	seeds   int
	bytes   int64
	open    [][]int // each rank's requests in this episode
	atEnd   []func()
	err     error
}

// Compile returns a legalized case's program. An error means that its types do not fit each other, or reach too far.
func Compile(c *cases.Case, learned Learned) (*Program, error) { return compile(c, learned, false) }

// Outline is Compile without the expected bytes, which take most of the time.
func Outline(c *cases.Case) (*Program, error) { return compile(c, nil, true) }

func compile(source *cases.Case, learned Learned, dry bool) (*Program, error) {
	c := &compiler{Program: &Program{Ranks: make([]Rank, source.Ranks)}, source: source, learned: learned, dry: dry}
	builders := map[string]func(*cases.Episode){
		cases.Exchange: c.exchange, cases.Race: c.exchange, cases.Restart: c.restart, cases.Ring: c.ring,
		cases.Cancel: c.cancel, cases.Null: c.null, cases.Pack: c.pack, cases.Collective: c.collective,
		cases.Isolation: c.isolation, cases.Partitioned: c.partitioned, cases.Window: c.window, cases.File: c.file, cases.Promise: c.promise,
	}
	for i := range source.Episodes {
		e := &source.Episodes[i]
		c.episode, c.defined, c.open = i, map[string]int{}, make([][]int, source.Ranks)
		if builders[e.Kind] == nil {
			return nil, fmt.Errorf("an MPI library cannot run an episode of kind %s", e.Kind)
		}
		for _, comm := range []string{e.Comm, e.Other} {
			if comm != "" && !slices.Contains(c.Comms, comm) {
				c.Comms = append(c.Comms, comm)
			}
		}
		builders[e.Kind](e)
		if c.err != nil {
			return nil, fmt.Errorf("episode %d: %w", i, c.err)
		}
	}
	for _, finish := range c.atEnd {
		finish()
	}
	return c.Program, nil
}

func (c *compiler) refuse(reason string) { c.err = cmp.Or(c.err, errors.New(reason)) }

func typeName(index int) string { return "t" + strconv.Itoa(index) }

// Expr returns a type's constructor over the names of its parts.
func (t *Type) Expr() string {
	return t.Spec.Format(func(old *typegen.Spec) string { return typeName(t.Old[slices.Index(t.Spec.Old, old)]) })
}

func (c *compiler) define(s *typegen.Spec) int {
	key := s.String()
	if index, known := c.defined[key]; known {
		return index
	}
	t := Type{Spec: s, Episode: c.episode}
	for _, old := range s.Old {
		t.Old = append(t.Old, c.define(old))
	}
	var library *datatype.Bounds
	if bounds, known := c.learned[key]; known {
		library = &bounds
	}
	var err error
	if t.Type, err = c.scope.Define(typeName(len(c.Types)), t.Expr(), library); err != nil {
		c.err, t.Type = cmp.Or(c.err, err), datatype.Predefined("byte")
	}
	c.defined[key], c.Types = len(c.Types), append(c.Types, t)
	return len(c.Types) - 1
}

// typesOf defines both sides of a message.
func (c *compiler) typesOf(m *cases.Message) (send, recv int) {
	switch {
	case m.SendType == nil && m.RecvType == nil:
		send = c.define(typegen.New("byte"))
		return send, send
	case m.SendType == nil:
		recv = c.define(m.RecvType.Spec)
		return c.withoutGaps(recv), recv
	case m.RecvType == nil:
		send = c.define(m.SendType.Spec)
		return send, c.withoutGaps(send)
	}
	return c.define(m.SendType.Spec), c.define(m.RecvType.Spec)
}

// withoutGaps defines the plainest type that has the signature of another, with only the gaps that align its elements.
func (c *compiler) withoutGaps(index int) int {
	t := c.Types[index]
	if name, uniform := t.Basic(); uniform || t.Size() == 0 || c.err != nil {
		return c.define(typegen.New(cmp.Or(name, "byte")))
	}
	s, at := &typegen.Spec{Name: "struct", Args: make([][]int64, 2)}, int64(0)
	for _, e := range t.Spec.Map().Entries {
		at = roundUp(at, e.Align)
		if n := len(s.Old); n > 0 && s.Old[n-1].Name == e.Basic {
			s.Args[0][n-1]++
		} else {
			s.Args[0], s.Args[1], s.Old = append(s.Args[0], 1), append(s.Args[1], at), append(s.Old, typegen.New(e.Basic))
		}
		at += e.Size
	}
	return c.define(typegen.New("resized", s, 0, roundUp(at, s.Alignment())))
}

func roundUp(n, powerOfTwo int64) int64 { return (n + powerOfTwo - 1) &^ (powerOfTwo - 1) }

// The limits on memory: of a buffer with gaps, and of all a program's buffers.
const (
	maxSpan   = 1 << 20
	maxMemory = 256 << 20
)

// buffer gives a rank memory for count items. A buffer that receives is reported, and must not name a byte twice.
func (c *compiler) buffer(rank, typ int, count int64, filled, receives bool) Side {
	t := c.Types[typ]
	size, lo, hi, err := t.Span(count)
	c.bytes += hi - lo
	if err != nil || hi-lo > max(maxSpan, 2*size) || c.bytes > maxMemory || size > maxMemory {
		c.refuse("its buffers are too large")
	}
	if c.err != nil {
		lo, hi, count = 0, 0, 0
	}
	if receives {
		c.requireDisjoint(typ, count)
	}
	// The buffer's own address stays aligned, as a program's would be.
	origin := roundUp(GuardSize-lo, 16)
	b := Buffer{Size: origin + hi + GuardSize, Origin: origin, Reported: receives}
	if filled {
		c.seeds++
		b.Seed = c.seeds
	}
	r := &c.Ranks[rank]
	r.Buffers = append(r.Buffers, b)
	return Side{Buffer: len(r.Buffers) - 1, Type: typ, Count: count}
}

func (c *compiler) requireDisjoint(typ int, count int64) {
	if sharing, _ := c.Types[typ].SelfOverlap(count); sharing != datatype.Disjoint {
		c.refuse("a type that receives names a byte twice")
	}
}

func (c *compiler) requireMatch(send, recv Side) {
	if datatype.Compare(c.Types[send.Type].Type, send.Count, c.Types[recv.Type].Type,
		recv.Count).Verdict != datatype.Match {
		c.refuse("the signatures of its types differ")
	}
}

// memory is a buffer's contents, as the reference works them out. A dry run has none.
type memory struct {
	*datatype.Type
	bytes  []byte
	origin int64
}

func (c *compiler) memory(rank int, s Side) memory {
	if c.dry || c.err != nil {
		return memory{}
	}
	b := c.Ranks[rank].Buffers[s.Buffer]
	return memory{c.Types[s.Type].Type, b.Fill(), b.Origin}
}

// read packs count items, from the one at first on.
func (m memory) read(first, count int64) []byte {
	if m.Type == nil {
		return nil
	}
	packed := make([]byte, count*m.Size())
	must(m.Pack(packed, m.bytes, m.origin+first*m.Extent(), count))
	return packed
}

// write unpacks as much as count items take.
func (m memory) write(first, count int64, packed []byte) {
	if m.Type != nil {
		must(m.Unpack(packed[:min(int64(len(packed)), count*m.Size())], m.bytes, m.origin+first*m.Extent(), count))
	}
}

// must stops on what cannot happen: buffer has made room for every item.
func must(_ int, err error) {
	if err != nil {
		panic(err)
	}
}

var noSide = Side{Buffer: None, Type: None}

// call appends an operation with a slot of its own, and returns the slot's index.
func (c *compiler) call(rank int, op Op) int {
	r := &c.Ranks[rank]
	op.Slot = len(r.Slots)
	r.Slots = append(r.Slots, Slot{Op: len(r.Ops), Buffer: None, Type: None})
	op.Episode, op.Retries = c.episode, None
	op.LargeCount = c.source.Episodes[c.episode].LargeCount && HasLargeCount(op.Row())
	r.Ops = append(r.Ops, op)
	return op.Slot
}

// onRequests appends an operation on the requests of earlier calls.
func (c *compiler) onRequests(rank int, name string, slots ...int) {
	r := &c.Ranks[rank]
	r.Ops = append(r.Ops, Op{Name: name, Episode: c.episode, Send: noSide,
		Recv: noSide, Slot: slots[0], Slots: slots, Retries: None})
}

// onBuffer appends an operation that is no MPI call, on all of a buffer.
func (c *compiler) onBuffer(rank int, name string, buffer int) {
	c.call(rank, Op{Name: name, Send: Side{Buffer: buffer, Type: None, Count: c.Ranks[rank].Buffers[buffer].Size}, Recv: noSide})
}

// look has a buffer judged at this point of a rank's calls.
func (c *compiler) look(rank, buffer int, image []byte, what string) *Slot {
	side := Side{Buffer: buffer, Type: None}
	slot := c.expectBytes(rank, c.call(rank, Op{Name: Look, Send: noSide, Recv: side}), side, image)
	slot.What = what
	return slot
}

func (c *compiler) barrier() {
	for rank := range c.Ranks {
		c.call(rank, Op{Name: "barrier", Send: noSide, Recv: noSide})
	}
}

// complete ends the requests that the episode has opened, now or when the case ends.
func (c *compiler) complete(e *cases.Episode, free bool) {
	open, episode := c.open, c.episode
	c.open = make([][]int, len(open))
	finish := func() {
		c.episode = episode
		for rank, slots := range open {
			c.completeOn(rank, e.Completion, slots)
			for _, slot := range slots {
				if r := &c.Ranks[rank]; free && r.Ops[r.Slots[slot].Op].persists() {
					c.onRequests(rank, "request_free", slot)
				}
			}
		}
	}
	if e.Late {
		c.atEnd = append(c.atEnd, finish)
	} else {
		finish()
	}
}

func (op *Op) persists() bool { return op.Call().Persistent() || op.Row().Class == mpi.Partitioned }

func (c *compiler) completeOn(rank int, completion string, slots []int) {
	switch completion {
	case "", "test", "get-status":
		for _, slot := range slots {
			if completion == "get-status" && !c.Ranks[rank].Slots[slot].Truncates() {
				c.onRequests(rank, "request_get_status", slot)
			}
			c.onRequests(rank, map[bool]string{true: "test", false: "wait"}[completion == "test"], slot)
		}
	default:
		if len(slots) > 0 {
			c.onRequests(rank, completion, slots...)
		}
	}
}

// rankIn returns the number by which a communicator names a process.
func (c *compiler) rankIn(comm string, world int) int {
	if comm == "inter" {
		return max(world-1, 0)
	}
	return slices.Index(cases.Members(comm, len(c.Ranks)), world)
}
