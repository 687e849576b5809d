package schedules

// cell is one number of the machine's state. Every change goes through set, so that it can be undone.
type cell = int32

type change struct {
	at  *cell
	was cell
}

// trail undoes changes, and keeps a hash of what makes two states differ.
type trail struct {
	changes []change
	hash    uint64
}

type mark struct {
	changes int
	hash    uint64
}

func (t *trail) set(at *cell, value cell) {
	t.changes = append(t.changes, change{at, *at})
	*at = value
}

func (t *trail) mark() mark { return mark{len(t.changes), t.hash} }

func (t *trail) undo(to mark) {
	for i := len(t.changes) - 1; i >= to.changes; i-- {
		*t.changes[i].at = t.changes[i].was
	}
	t.changes, t.hash = t.changes[:to.changes], to.hash
}

// fact is one kind of statement about a state.
type fact uint64

const (
	rankAt fact = iota + 1
	unmatched
	consumed
	redirected
	swapped
	awaitsBuffer
)

// toggle adds a fact to the hash, or takes it out again.
func (t *trail) toggle(kind fact, a, b int32) {
	t.hash ^= mix(mix(uint64(kind)<<32|uint64(uint32(a))) + uint64(uint32(b)))
}

func mix(h uint64) uint64 {
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}

// queue is a list of unmatched operations in the order of posting. Links hold one more than an operation's number.
type queue struct{ head, tail cell }

func (q *queue) first() opID { return opID(q.head - 1) }

// opState is what has happened to an operation.
type opState struct {
	next, previous cell
	partner        cell // one more than its number
	posted         cell
	started        cell // a receive has its buffer; of a turn, its place among those granted, from 1
	withdrawn      cell // a receive has been cancelled
	consumed       cell // a wait has returned it
	box            cell
	peer, tag      cell // as posted, which differs from the trace where it follows a wildcard
	// standIn is, plus one, the operation that waits for this one now mean, after a wait-any returned this in its place.
	standIn cell
}

func (m *machine) after(id opID) opID   { return opID(m.ops[id].next - 1) }
func (m *machine) partner(id opID) opID { return opID(m.ops[id].partner - 1) }

func (m *machine) push(q *queue, id opID) {
	m.set(&m.ops[id].previous, q.tail)
	if q.tail == 0 {
		m.set(&q.head, cell(id+1))
	} else {
		m.set(&m.ops[q.tail-1].next, cell(id+1))
	}
	m.set(&q.tail, cell(id+1))
	m.toggle(unmatched, int32(id), 0)
}

func (m *machine) remove(q *queue, id opID) {
	s := &m.ops[id]
	if s.previous == 0 {
		m.set(&q.head, s.next)
	} else {
		m.set(&m.ops[s.previous-1].next, s.next)
	}
	if s.next == 0 {
		m.set(&q.tail, s.previous)
	} else {
		m.set(&m.ops[s.next-1].previous, s.previous)
	}
	m.toggle(unmatched, int32(id), 0)
}
