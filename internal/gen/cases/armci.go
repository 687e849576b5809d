package cases

import (
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/armcigen"
	"github.com/rndv-project/rndv/traces"
)

var transfers = []string{"put", "get", "acc", "fetch_add", "swap"}

// TransferOf names the ARMCI operation by which a call moves data, blocking or not, or returns "".
func TransferOf(call traces.Call) string {
	name := strings.TrimPrefix(strings.TrimPrefix(call.String(), "armci_"), "nb")
	if !call.OneSided() || !slices.Contains(transfers, name) {
		return ""
	}
	return name
}

// ARMCI builds the scenario of a case's ARMCI episodes.
func (c *Case) ARMCI() (*armcigen.Scenario, error) {
	spec := armcigen.Spec{Ranks: c.Ranks}
	for _, e := range c.Episodes {
		for _, seed := range e.Accesses {
			spec.Episodes = append(spec.Episodes, uint64(seed))
		}
	}
	return spec.Build()
}

func accessFeatures(ranks int, e Episode) (names []string) {
	s, err := (&Case{Ranks: ranks, Episodes: []Episode{e}}).ARMCI()
	if err != nil {
		return nil // whoever runs it reports that
	}
	for _, event := range slices.Concat(s.Events...) {
		name := TransferOf(event.Call)
		if name == "" {
			continue
		}
		names = append(names, "armci-"+name)
		if event.Access.Vector {
			names = append(names, "armci-vector")
		} else if len(event.Access.Counts) > 1 {
			names = append(names, "armci-strided")
		}
	}
	return names
}

// plainerAccesses returns the seeds of parts with fewer transfers.
// A part cannot be taken apart, but a shorter one may show the same fault.
func plainerAccesses(ranks int, seed uint32) (seeds []uint32) {
	const candidates = 256
	length := func(seed uint32) (n int) {
		for _, name := range accessFeatures(ranks, Episode{Accesses: []uint32{seed}}) {
			if slices.Contains(transfers, strings.TrimPrefix(name, "armci-")) {
				n++
			}
		}
		return n
	}
	lengths, own := map[uint32]int{}, length(seed)
	for other := range uint32(candidates) {
		lengths[other] = length(other)
		if lengths[other] < own {
			seeds = append(seeds, other)
		}
	}
	slices.SortStableFunc(seeds, func(a, b uint32) int { return lengths[a] - lengths[b] })
	return seeds
}
