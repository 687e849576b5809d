package datatype_test

import (
	"math/rand/v2"
	"slices"

	"github.com/rndv-project/rndv/internal/gen/typegen"
)

type layout struct {
	name  string
	spec  *typegen.Spec
	count int64
}

// layouts returns what real applications send.
func layouts() []layout {
	type list = []int64
	spec := typegen.New
	r := rand.New(rand.NewPCG(1, 1))
	choose := func(n, among int, scale int64) (picks list) {
		for _, i := range r.Perm(among)[:n] {
			picks = append(picks, int64(i)*scale)
		}
		return picks
	}
	rows := slices.Sorted(slices.Values(choose(1024, 2048, 12)))
	var lengths list
	for range rows {
		lengths = append(lengths, 1+r.Int64N(11))
	}
	grid := list{68, 68, 68}
	return []layout{
		{"Column of a 4,096 × 9 matrix", spec("vector", 4096, 1, 9, "double"), 1},
		{"Column of a 1,000 × 1,000 matrix", spec("vector", 1000, 1, 1000, "double"), 1},
		{"2D halo, 3 floats wide", spec("subarray", list{518, 518}, list{512, 3}, list{3, 3}, "float"), 1},
		{"3D face, blocks of 16 bytes", spec("subarray", grid, list{64, 64, 2}, list{2, 2, 2}, "double"), 1},
		{"3D face, blocks of 512 bytes", spec("subarray", grid, list{64, 2, 64}, list{2, 2, 2}, "double"), 1},
		{"Transposition, 200 × 200 doubles", spec("resized", spec("vector", 200, 1, 200, "double"), 0, 8), 200},
		{"Transposition, 128 × 128 complex", spec("resized", spec("vector", 128, 1, 128, "c_double_complex"), 0, 16), 128},
		{"Structs of int, 3 doubles, char", spec("struct", list{1, 3, 1}, list{0, 8, 32}, "int", "double", "char"), 2048},
		{"Particles of 24 bytes, ascending", spec("indexed_block", 3, slices.Sorted(slices.Values(choose(2048, 8192, 3))), "double"), 1},
		{"Particles of 24 bytes, shuffled", spec("indexed_block", 3, choose(2048, 8192, 3), "double"), 1},
		{"Mesh points of 4 bytes, shuffled", spec("indexed_block", 1, choose(4096, 32768, 1), "float"), 1},
		{"Ragged rows of 1 to 11 doubles", spec("indexed", lengths, rows, "double"), 1},
	}
}
