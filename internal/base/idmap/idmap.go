// Package idmap maps request and message numbers to values. Recorders use
// small numbers, which index a slice; people may type any, which go to a map.
package idmap

import (
	"maps"
	"slices"
)

// Map holds the zero value for every number that was not set.
type Map[V comparable] struct {
	dense  []V
	sparse map[int32]V
}

// Get returns the value for id.
func (m *Map[V]) Get(id int32) V {
	if uint(id) < uint(len(m.dense)) {
		return m.dense[id]
	}
	return m.sparse[id]
}

// Set stores v for id; the zero value removes it.
func (m *Map[V]) Set(id int32, v V) {
	if uint(id) < uint(len(m.dense)) {
		m.dense[id] = v
	} else {
		m.setBeyond(id, v)
	}
}

func (m *Map[V]) setBeyond(id int32, v V) {
	var zero V
	switch {
	case v == zero:
		delete(m.sparse, id)
	case id >= 0 && int(id) < len(m.dense)+8:
		for next := int32(len(m.dense)); next <= id; next++ {
			m.dense = append(m.dense, m.sparse[next])
			delete(m.sparse, next)
		}
		m.dense[id] = v
	default:
		if m.sparse == nil {
			m.sparse = map[int32]V{}
		}
		m.sparse[id] = v
	}
}

// All yields the values that are set, in an order that depends only on the calls of Set.
func (m *Map[V]) All(yield func(int32, V) bool) {
	var zero V
	for id, v := range m.dense {
		if v != zero && !yield(int32(id), v) {
			return
		}
	}
	if len(m.sparse) == 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(m.sparse)) {
		if !yield(id, m.sparse[id]) {
			return
		}
	}
}
