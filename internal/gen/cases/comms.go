package cases

import "slices"

var (
	basicComms = []string{"dup", "reversed", "subset", "inter", "overtaking"}
	// otherComms have the world's group, each from another constructor. A twin is a second duplicate.
	otherComms = []string{"twin", "idup", "split", "created", "created-group", "merged"}
	// Topologies lists the communicators that have one, from the plainest. The graphs are rings, and a multigraph
	// has each edge twice and one to itself. The number in a grid's name is the size of its periodic dimension.
	Topologies = []string{"dist-graph", "graph", "cart", "cart-2", "cart-1", "cart-ring", "cart-torus", "multigraph"}
)

// Members returns the world ranks of a communicator, in its order. An
// inter-communicator has the first of them on one side, and the rest on the other.
func Members(comm string, ranks int) []int {
	if sides, _ := grid(comm, ranks); sides != nil {
		ranks = sides[0] * slices.Concat(sides, []int{1})[1]
	}
	members := make([]int, ranks)
	for i := range members {
		members[i] = i
	}
	switch {
	case comm == "reversed":
		slices.Reverse(members)
	case comm == "subset" && ranks > 2:
		return members[1:]
	}
	return members
}

// grid returns the one or two dimensions of a Cartesian topology, or nil.
func grid(comm string, ranks int) (sides []int, periodic []bool) {
	switch comm {
	case "cart", "cart-ring":
		return []int{ranks}, []bool{comm == "cart-ring"}
	case "cart-2":
		return []int{2}, []bool{true}
	case "cart-1":
		return []int{ranks, 1}, []bool{false, true}
	case "cart-torus":
		return []int{ranks / 2, 2}, []bool{true, true}
	}
	return nil, nil
}

// NoNeighbor lies beyond the edge of a grid.
const NoNeighbor = -1

// Neighbors returns a member's neighbors in one of Topologies, in the order of its blocks (8.6).
func Neighbors(comm string, ranks, member int) (sources, destinations []int, cartesian bool) {
	previous, next := (member+ranks-1)%ranks, (member+1)%ranks
	switch comm {
	case "dist-graph":
		return []int{previous}, []int{next}, false
	case "multigraph":
		return []int{previous, previous, member}, []int{next, member, next}, false
	case "graph":
		sources = slices.Compact([]int{previous, next})
		return sources, sources, false
	}
	sides, periodic := grid(comm, ranks)
	stride := len(Members(comm, ranks))
	for d, side := range sides {
		stride /= side
		at := member / stride % side
		for _, to := range []int{at - 1, at + 1} {
			if periodic[d] || to >= 0 && to < side {
				sources = append(sources, member+((to+side)%side-at)*stride)
			} else {
				sources = append(sources, NoNeighbor)
			}
		}
	}
	return sources, sources, true
}
