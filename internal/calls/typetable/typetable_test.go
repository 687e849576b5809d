package typetable

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rndv-project/rndv/traces"
)

func TestALongTableGivesEachTypeItsSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var definitions []traces.Type
	var sizes []int64
	add := func(def traces.Type, size int64) { definitions, sizes = append(definitions, def), append(sizes, size) }
	for id, integer := 0, int64(4); id < 5*roomy; id++ {
		name, count := fmt.Sprint("t", id), random.Int64N(9)+1
		switch old := random.IntN(id + 1); {
		case id == 2*roomy:
			integer = 8
			add(traces.Type{Name: "integer", Expr: "integer", Library: &traces.Bounds{Size: 8, Extent: 8, TrueExtent: 8}}, 8)
		case old < id && id%10 == 0:
			add(traces.Type{Name: name, Expr: fmt.Sprintf("contiguous(2,%s)", definitions[old].Name)}, 2*sizes[old])
		default:
			add(traces.Type{Name: name, Expr: fmt.Sprintf("vector(%d, 1, %d, integer)", count, id)}, count*integer)
		}
	}
	table, err := Plain(definitions)
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range append(random.Perm(len(sizes)), random.Perm(len(sizes))...) {
		if got := table.At(traces.TypeID(id)).Size(); got != sizes[id] {
			t.Fatalf("type %d, %s, has %d bytes, not %d", id, definitions[id].Expr, got, sizes[id])
		}
	}
	built := 0
	for range table.Built {
		built++
	}
	if built > 4*roomy {
		t.Errorf("%d of %d types stay built", built, len(sizes))
	}
}
