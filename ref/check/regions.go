package check

import "github.com/rndv-project/rndv/ref/datatype"

// region is a buffer in use, and a node of an interval tree over its bounds.
type region struct {
	buffer    datatype.Buffer
	op        *op
	writes    bool
	low, high int64

	listed      int32 // its place in its set's list, plus one; 0 in the tree
	left, right *region
	reach       int64  // the highest bound in this subtree
	priority    uint64 // distinct, and as good as random
}

type regionPool struct {
	spare *region
	made  uint64
}

func (p *regionPool) take() *region {
	if g := p.spare; g != nil {
		p.spare, g.left, g.right = g.right, nil, nil
		return g
	}
	p.made++
	h := p.made * 0x9e3779b97f4a7c15
	return &region{priority: (h ^ h>>32) * 0xd6e8feb86659fd93}
}

func (p *regionPool) give(g *region) { g.right, p.spare = p.spare, g }

// regionSet holds buffers in use. The usual few are in a list, which is quicker than the tree that takes the rest.
type regionSet struct {
	list []listedRegion
	tree regionTree
}

type listedRegion struct {
	low, high int64
	*region
}

const longestList = 16

func (s *regionSet) insert(g *region) {
	g.listed = 0
	if len(s.list) == longestList {
		s.tree.insert(g)
		return
	}
	s.list = append(s.list, listedRegion{g.low, g.high, g})
	g.listed = int32(len(s.list))
}

func (s *regionSet) remove(g *region) {
	if g.listed == 0 {
		s.tree.remove(g)
		return
	}
	last := s.list[len(s.list)-1]
	s.list[g.listed-1], last.listed = last, g.listed
	s.list = s.list[:len(s.list)-1]
}

// meeting appends the regions whose bounds meet the given ones, until there are limit.
func (s *regionSet) meeting(found []*region, low, high int64, limit int) []*region {
	for i := range s.list {
		if g := &s.list[i]; g.low < high && g.high > low && len(found) < limit {
			found = append(found, g.region)
		}
	}
	if s.tree.root == nil {
		return found
	}
	return s.tree.root.meeting(found, low, high, limit)
}

func (g *region) meeting(found []*region, low, high int64, limit int) []*region {
	for ; g != nil && g.reach > low; g = g.right {
		found = g.left.meeting(found, low, high, limit)
		if g.low >= high || len(found) == limit {
			break
		}
		if g.high > low {
			found = append(found, g)
		}
	}
	return found
}

// regionTree is a treap ordered by lower bound.
type regionTree struct{ root *region }

func (g *region) before(other *region) bool {
	return g.low < other.low || (g.low == other.low && g.priority < other.priority)
}

func (g *region) refresh() *region {
	g.reach = g.high
	if g.left != nil {
		g.reach = max(g.reach, g.left.reach)
	}
	if g.right != nil {
		g.reach = max(g.reach, g.right.reach)
	}
	return g
}

func (t *regionTree) insert(g *region) {
	link := &t.root
	for node := *link; node != nil && node.priority > g.priority; node = *link {
		node.reach = max(node.reach, g.high)
		link = &node.right
		if g.before(node) {
			link = &node.left
		}
	}
	g.left, g.right = splitRegions(*link, g)
	*link = g.refresh()
}

func (t *regionTree) remove(g *region) { t.root = removeRegion(t.root, g) }

func splitRegions(node, at *region) (before, after *region) {
	switch {
	case node == nil:
		return nil, nil
	case node.before(at):
		node.right, after = splitRegions(node.right, at)
		return node.refresh(), after
	}
	before, node.left = splitRegions(node.left, at)
	return before, node.refresh()
}

func removeRegion(node, g *region) *region {
	switch {
	case node == g:
		return joinRegions(g.left, g.right)
	case g.before(node):
		node.left = removeRegion(node.left, g)
	default:
		node.right = removeRegion(node.right, g)
	}
	return node.refresh()
}

func joinRegions(before, after *region) *region {
	switch {
	case before == nil:
		return after
	case after == nil:
		return before
	case before.priority > after.priority:
		before.right = joinRegions(before.right, after)
		return before.refresh()
	}
	after.left = joinRegions(before, after.left)
	return after.refresh()
}
