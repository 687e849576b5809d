package armci

import (
	"encoding/binary"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/verbs"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// serverBuffers is how many requests may wait for a server. Further senders retry.
const serverBuffers = 64

// A server carries out the requests for the ranks of one node.
type server struct {
	endpoint
	first   traces.WorldRank
	tenants []tenant
	message []byte
	run     []byte
}

// A tenant is what a server knows of one rank of its node.
type tenant struct {
	regions    []region // which the rank has attached
	mutexCount int64
	mutexes    map[int64]*mutex // those that have been asked for
}

type region struct {
	addr traces.Addr
	size int64
}

// An asker is where the reply to a request goes.
type asker struct {
	qp     *verbs.QP
	rank   traces.WorldRank
	buffer uint16
	label  hwmodel.Label
}

// A mutex is a queue, whose head holds it with the ticket being served.
type mutex struct {
	queue   []asker
	serving int64
}

func newServer(l *Library, node int) *server {
	perNode := l.job.Fabric.HostsPerNode
	first := node * perNode
	process := &transport.Process{Host: l.job.Fabric.Host(first).NewHelper(), Job: l.job, Rank: transport.WorldRank(first)}
	return &server{endpoint: l.newEndpoint(process, serverBuffers), first: traces.WorldRank(first), tenants: make([]tenant, min(perNode, l.job.Ranks()-first))}
}

func (s *server) progress() {
	s.CatchUp()
	for done := s.CQ.Poll(); done != nil; done = s.CQ.Poll() {
		from := asker{qp: done.QP, rank: done.QP.Context.(traces.WorldRank), label: done.Label}
		switch {
		case done.Status == verbs.Success:
			s.message = s.take(done, s.message)
			s.onMessage(from, s.message)
		case done.Status != verbs.Flushed:
			s.Took("armci server: an error completion → the client is lost")
			s.Lose(transport.WorldRank(from.rank))
		}
	}
}

func (s *server) onMessage(from asker, message []byte) {
	var r request
	err := r.decode(message, s.lib.config.BufferSize)
	from.buffer = r.buffer
	if err == nil && (r.from != from.rank || uint(r.to-s.first) >= uint(len(s.tenants))) {
		err = errMalformed
	}
	if err == nil {
		// Events show the server under the rank that it acts for.
		s.Rank = transport.WorldRank(r.to)
		if s.Watched() {
			s.Show("receive", r.op.String(), from.rank, int64(len(r.data)), r.fields(), from.label)
		}
		err = s.carryOut(from, &r, &s.tenants[r.to-s.first])
	}
	if err != nil {
		s.Took("armci server: a bad request → refused, memory untouched")
		s.answer(from, reply{op: r.op, refusal: uint8(slices.Index(refusals(), err) + 1)}, nil)
	}
}

func (s *server) answer(to asker, y reply, data []byte) {
	y.buffer = to.buffer
	s.post(to.qp, to.rank, &verbs.Request{Header: y.encode(), Inline: data, Label: to.label})
	if s.Watched() {
		s.Show("send", y.name(), to.rank, int64(len(data)), y.fields(), to.label)
	}
}

func (s *server) carryOut(from asker, r *request, t *tenant) error {
	switch r.op {
	case opPut, opGet, opAcc:
		return s.onTransfer(from, r, t)
	case opFetchAdd, opSwap:
		return s.onAtomic(from, r, t)
	case opLock:
		return s.onLock(from, r.words[0], t)
	case opUnlock:
		return s.onUnlock(from, r.words[0], r.words[1], t)
	case opAttach:
		if r.from != r.to || !inUserSpace(traces.Addr(r.words[0]), r.words[1]) {
			return errOutOfBounds
		}
		t.regions = append(t.regions, region{traces.Addr(r.words[0]), r.words[1]})
	case opDetach:
		t.regions = slices.DeleteFunc(t.regions, func(g region) bool { return g.addr == traces.Addr(r.words[0]) })
	case opMutexes:
		t.mutexCount, t.mutexes = r.words[0], map[int64]*mutex{}
	}
	// A fence needs no work: all that its sender sent before has been applied.
	if r.op.awaitsReply() {
		s.answer(from, reply{op: r.op}, nil)
	}
	return nil
}

// inUserSpace keeps the program away from the model's own buffers, which lie above it.
func inUserSpace(addr traces.Addr, n int64) bool {
	const end = 1 << 56
	return n >= 0 && addr < end && n <= int64(end-addr)
}

func (t *tenant) holds(addr traces.Addr, n int64) bool {
	return slices.ContainsFunc(t.regions, func(g region) bool {
		return addr >= g.addr && n <= g.size && uint64(addr-g.addr) <= uint64(g.size-n)
	})
}

// onTransfer checks every address before it touches any, so a refused request does nothing.
func (s *server) onTransfer(from asker, r *request, t *tenant) error {
	a, target := &r.shape, s.Fabric.Host(int(r.to))
	for addr, n := range a.Runs(&a.Remote) {
		if !t.holds(addr, n) {
			return errOutOfBounds
		}
	}
	if len(r.flag) > 0 && !t.holds(r.flagAddr, int64(len(r.flag))) {
		return errOutOfBounds
	}
	s.SpendCopying(a.Bytes())
	if r.op == opGet {
		s.Took("armci server: a get → packed and sent back")
		s.run = resize(s.run, a.Bytes())
		gather(&target.Memory, a, &a.Remote, s.run)
		s.answer(from, reply{op: opGet}, s.run)
		return nil
	}
	switch {
	case s.lib.config.Hollow:
	case r.op == opPut:
		s.Took("armci server: a put → unpacked")
		scatter(&target.Memory, a, &a.Remote, r.data)
	default:
		s.Took("armci server: an accumulate → scaled and added")
		s.addInto(&target.Memory, a, r.data)
	}
	if len(r.flag) > 0 {
		s.Took("armci server: an extended header → the flag is set after the data")
		target.Memory.Write(hwmodel.Addr(r.flagAddr), r.flag)
		s.Note("flag", from.label, int64(len(r.flag)))
	}
	s.wrote(r.to)
	return nil
}

func (s *server) addInto(memory *hwmodel.Memory, a *traces.Access, packed []byte) {
	for addr, n := range a.Runs(&a.Remote) {
		s.run = resize(s.run, n)
		memory.Read(hwmodel.Addr(addr), s.run)
		accumulate(a.Element, s.run, a.Scale, packed)
		memory.Write(hwmodel.Addr(addr), s.run)
		packed = packed[n:]
	}
}

// wrote lets a rank that spins on its own memory look again.
func (s *server) wrote(rank traces.WorldRank) {
	if c := s.lib.clients[rank]; c != nil && c.state == spinning {
		c.WakeAt(s.Now)
	}
}

func (s *server) onAtomic(from asker, r *request, t *tenant) error {
	addr, size, memory := hwmodel.Addr(r.words[0]), r.shape.Element.Size(), &s.Fabric.Host(int(r.to)).Memory
	if !t.holds(traces.Addr(addr), int64(size)) {
		return errOutOfBounds
	}
	s.Took("armci server: an atomic → the old value is sent back")
	old, next := readInteger(memory, addr, size), r.words[1]
	if r.op == opFetchAdd {
		next += old
	}
	memory.Write(addr, appendWords(nil, next)[:size])
	s.wrote(r.to)
	s.answer(from, reply{op: r.op, value: old}, nil)
	return nil
}

func readInteger(memory *hwmodel.Memory, addr hwmodel.Addr, size int) int64 {
	var word [8]byte
	memory.Read(addr, word[8-size:])
	return int64(binary.LittleEndian.Uint64(word[:])) >> (64 - 8*size)
}

// onLock answers only once the mutex is granted, so a waiter sends nothing more.
func (s *server) onLock(from asker, number int64, t *tenant) error {
	if number < 0 || number >= t.mutexCount {
		return errNoMutex
	}
	if t.mutexes[number] == nil {
		t.mutexes[number] = &mutex{}
	}
	m := t.mutexes[number]
	m.queue = append(m.queue, from)
	if len(m.queue) > 1 {
		s.Took("armci mutex: held, and asked for → queued")
		s.Note("queued", from.label, 0)
		return nil
	}
	s.Took("armci mutex: free, and asked for → granted")
	s.answer(from, reply{op: opLock, value: m.serving}, nil)
	return nil
}

func (s *server) onUnlock(from asker, number, ticket int64, t *tenant) error {
	m := t.mutexes[number]
	if m == nil || len(m.queue) == 0 || m.queue[0].rank != from.rank || ticket != m.serving {
		return errNotHeld
	}
	m.queue, m.serving = m.queue[1:], m.serving+1
	if len(m.queue) > 0 {
		s.Took("armci mutex: unlocked, with waiters → handed to the first")
		s.answer(m.queue[0], reply{op: opLock, value: m.serving}, nil)
	}
	return nil
}
