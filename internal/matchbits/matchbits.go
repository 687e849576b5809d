// Package matchbits finds the oldest entry that matches under a mask, in time
// that does not depend on the length of the queue. MPI's queues, the Portals
// NIC and LLC all match this way, each with its own layout of the bits.
//
// A protocol uses only a few masks (MPI has four), so there is one hash table
// for each mask, and a search looks into each table once.
package matchbits

import (
	"cmp"
	"iter"
	"slices"
)

// A Key is what a message is matched by: 64 bits, and its sender.
type Key struct {
	Bits uint64
	ID   uint32
}

// AnyID in a pattern's Ignore accepts every sender.
const AnyID = ^uint32(0)

// A Pattern matches the keys that equal Key in every bit not set in Ignore.
type Pattern struct{ Key, Ignore Key }

// Matches reports whether the pattern accepts k.
func (p Pattern) Matches(k Key) bool {
	return (p.Key.Bits^k.Bits)&^p.Ignore.Bits == 0 && (p.Key.ID^k.ID)&^p.Ignore.ID == 0
}

// A Handle names an entry until it is removed.
type Handle int32

// None is the handle of no entry.
const None Handle = 0

// store holds a queue's entries and its table for each mask.
type store[T any] struct {
	entries []entry[T] // by Handle
	tables  []lists
	vacant  Handle
	count   int32
	serial  uint64
}

type entry[T any] struct {
	value  T
	serial uint64 // the order of appending; 0 when vacant
	bits   uint64
	id     uint32
	other  int32 // the table of a pattern; the next vacancy of a vacant entry
}

// Len returns the number of entries.
func (s *store[T]) Len() int { return int(s.count) }

// Value returns an entry's value, in place until the queue next changes.
func (s *store[T]) Value(h Handle) *T { return &s.entries[h].value }

// handles returns every entry, oldest first.
func (s *store[T]) handles() []Handle {
	var all []Handle
	for h := range s.entries {
		if s.entries[h].serial != 0 {
			all = append(all, Handle(h))
		}
	}
	slices.SortFunc(all, func(a, b Handle) int { return cmp.Compare(s.entries[a].serial, s.entries[b].serial) })
	return all
}

// Values yields every entry's value, oldest first.
func (s *store[T]) Values(yield func(T) bool) {
	for _, h := range s.handles() {
		if !yield(s.entries[h].value) {
			return
		}
	}
}

func (s *store[T]) add(k Key, table int, value T) Handle {
	h := s.vacant
	if h != None {
		s.vacant = Handle(s.entries[h].other)
	} else {
		h = Handle(max(1, len(s.entries)))
		s.entries = slices.Grow(s.entries, 2)[:h+1]
	}
	s.count++
	s.serial++
	s.entries[h] = entry[T]{value, s.serial, k.Bits, k.ID, int32(table)}
	return h
}

func (s *store[T]) take(h Handle) T {
	value := s.entries[h].value
	s.entries[h] = entry[T]{other: int32(s.vacant)}
	s.vacant = h
	s.count--
	return value
}

// table returns the number of a mask's table, and whether it is new.
func (s *store[T]) table(ignore Key) (int, bool) {
	for i := range s.tables {
		if s.tables[i].ignore == ignore {
			return i, false
		}
	}
	s.tables = append(s.tables, lists{ignore: ignore})
	return len(s.tables) - 1, true
}

// Patterns is a queue of patterns that is searched by key: posted receives.
// The zero value is empty.
type Patterns[T any] struct{ store[T] }

// Append adds a pattern at the end.
func (q *Patterns[T]) Append(p Pattern, value T) Handle {
	table, _ := q.table(p.Ignore)
	h := q.add(p.Key, table, value)
	q.tables[table].append(p.Key, h)
	return h
}

// First returns the oldest pattern that matches k, or None.
func (q *Patterns[T]) First(k Key) Handle {
	oldest := None
	for i := range q.tables {
		if h := q.tables[i].first(k); h != None && (oldest == None || q.entries[h].serial < q.entries[oldest].serial) {
			oldest = h
		}
	}
	return oldest
}

// Remove takes an entry out and returns its value.
func (q *Patterns[T]) Remove(h Handle) T {
	q.tables[q.entries[h].other].remove(h)
	return q.take(h)
}

// Keys is a queue of keys that is searched by pattern: unexpected messages.
// Each key is in every table. The zero value is empty.
type Keys[T any] struct{ store[T] }

// Append adds a key at the end.
func (q *Keys[T]) Append(k Key, value T) Handle {
	h := q.add(k, 0, value)
	for i := range q.tables {
		q.tables[i].append(k, h)
	}
	return h
}

// First returns the oldest key that p matches, or None.
func (q *Keys[T]) First(p Pattern) Handle {
	if q.count == 0 {
		return None
	}
	return q.index(p.Ignore).first(p.Key)
}

// Matching yields the keys that p matches, oldest first.
func (q *Keys[T]) Matching(p Pattern) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		first := q.First(p)
		for h := first; h != None && yield(h); {
			h = q.index(p.Ignore).links[h].next
			if h == first {
				return
			}
		}
	}
}

// index returns a mask's table, which is built when the mask is first used.
func (q *Keys[T]) index(ignore Key) *lists {
	i, isNew := q.table(ignore)
	if isNew {
		for _, h := range q.handles() {
			q.tables[i].append(Key{q.entries[h].bits, q.entries[h].id}, h)
		}
	}
	return &q.tables[i]
}

// Remove takes an entry out and returns its value.
func (q *Keys[T]) Remove(h Handle) T {
	for i := range q.tables {
		q.tables[i].remove(h)
	}
	return q.take(h)
}
