// Package intervals holds ranges of addresses, and finds those that meet a given one.
package intervals

// Interval is the range from Low up to High, with what lies there. It is in at most one Set.
type Interval[T any] struct {
	Value     T
	Low, High int64

	listed      int32 // its place in its set's list, plus one; 0 in the tree
	left, right *Interval[T]
	reach       int64  // the highest bound in this subtree
	serial      uint64 // orders those with one lower bound
	priority    uint64 // distinct, and as good as random
}

// Set holds intervals. The usual few are in a list, which is quicker than the treap that takes the rest.
type Set[T any] struct {
	list    []listed[T]
	root    *Interval[T] // ordered by lower bound
	planted uint64
	// low and high bound all that has been inserted since the set was empty.
	low, high int64
}

type listed[T any] struct {
	low, high int64
	*Interval[T]
}

const longestList = 16

// Empty reports whether the set has no interval.
func (s *Set[T]) Empty() bool { return len(s.list) == 0 && s.root == nil }

// Insert adds an interval.
func (s *Set[T]) Insert(g *Interval[T]) {
	if s.Empty() {
		s.low, s.high = g.Low, g.High
	}
	s.low, s.high = min(s.low, g.Low), max(s.high, g.High)
	if len(s.list) == longestList {
		s.plant(g)
		return
	}
	s.list = append(s.list, listed[T]{g.Low, g.High, g})
	g.listed = int32(len(s.list))
}

// Remove takes out an interval that the set has.
func (s *Set[T]) Remove(g *Interval[T]) {
	if g.listed == 0 {
		s.root = s.root.without(g)
		g.left, g.right = nil, nil
		return
	}
	last := s.list[len(s.list)-1]
	s.list[g.listed-1], last.listed = last, g.listed
	s.list = s.list[:len(s.list)-1]
}

// MayMeet reports false for most ranges that no interval meets, and quickly.
func (s *Set[T]) MayMeet(low, high int64) bool { return s.low < high && s.high > low && !s.Empty() }

// Meeting appends the intervals that meet a range, until there are limit.
func (s *Set[T]) Meeting(found []*Interval[T], low, high int64, limit int) []*Interval[T] {
	for i := range s.list {
		if g := &s.list[i]; g.low < high && g.high > low && len(found) < limit {
			found = append(found, g.Interval)
		}
	}
	if s.root == nil {
		return found
	}
	return s.root.meeting(found, low, high, limit)
}

func (g *Interval[T]) meeting(found []*Interval[T], low, high int64, limit int) []*Interval[T] {
	for ; g != nil && g.reach > low; g = g.right {
		found = g.left.meeting(found, low, high, limit)
		if g.Low >= high || len(found) == limit {
			break
		}
		if g.High > low {
			found = append(found, g)
		}
	}
	return found
}

func (g *Interval[T]) before(other *Interval[T]) bool {
	return g.Low < other.Low || (g.Low == other.Low && g.serial < other.serial)
}

func (g *Interval[T]) refresh() *Interval[T] {
	g.reach = g.High
	if g.left != nil {
		g.reach = max(g.reach, g.left.reach)
	}
	if g.right != nil {
		g.reach = max(g.reach, g.right.reach)
	}
	return g
}

func (s *Set[T]) plant(g *Interval[T]) {
	s.planted++
	h := s.planted * 0x9e3779b97f4a7c15
	g.listed, g.serial, g.priority = 0, s.planted, (h^h>>32)*0xd6e8feb86659fd93
	link := &s.root
	for node := *link; node != nil && node.priority > g.priority; node = *link {
		node.reach = max(node.reach, g.High)
		link = &node.right
		if g.before(node) {
			link = &node.left
		}
	}
	g.left, g.right = (*link).split(g)
	*link = g.refresh()
}

func (g *Interval[T]) split(at *Interval[T]) (before, after *Interval[T]) {
	switch {
	case g == nil:
		return nil, nil
	case g.before(at):
		g.right, after = g.right.split(at)
		return g.refresh(), after
	}
	before, g.left = g.left.split(at)
	return before, g.refresh()
}

func (g *Interval[T]) without(gone *Interval[T]) *Interval[T] {
	switch {
	case g == gone:
		return g.left.join(g.right)
	case gone.before(g):
		g.left = g.left.without(gone)
	default:
		g.right = g.right.without(gone)
	}
	return g.refresh()
}

func (g *Interval[T]) join(after *Interval[T]) *Interval[T] {
	switch {
	case g == nil:
		return after
	case after == nil:
		return g
	case g.priority > after.priority:
		g.right = g.right.join(after)
		return g.refresh()
	}
	after.left = g.join(after.left)
	return after.refresh()
}
