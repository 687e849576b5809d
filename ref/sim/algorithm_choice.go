package sim

import (
	"fmt"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// An algorithm is a schedule's name in settings.
type algorithm string

const (
	binomial          algorithm = "binomial"
	ring              algorithm = "ring"
	recursiveDoubling algorithm = "recursive_doubling"
	bruck             algorithm = "bruck"
	rabenseifner      algorithm = "rabenseifner"
	pairwise          algorithm = "pairwise"
	linear            algorithm = "linear"
	bySize            algorithm = "by_size"
)

// A preference is one collective's setting. by_size follows MPICH's rule: few rounds for little data, few bytes for much.
type preference struct {
	name    string
	choices []algorithm
	chosen  uint8

	short, long  algorithm
	longestShort int64
	fewestRanks  int // with fewer, the first choice is taken
}

type algorithms struct{ bcast, reduce, allreduce, allgather, alltoall preference }

func defaultAlgorithms() algorithms {
	return algorithms{
		bcast:     preference{"bcast_algorithm", []algorithm{binomial, ring, bySize}, 0, binomial, ring, 12<<10 - 1, 8},
		reduce:    preference{"reduce_algorithm", []algorithm{binomial, rabenseifner, bySize}, 0, binomial, rabenseifner, 2 << 10, 0},
		allreduce: preference{"allreduce_algorithm", []algorithm{recursiveDoubling, binomial, ring, rabenseifner, bySize}, 0, recursiveDoubling, rabenseifner, 2 << 10, 0},
		allgather: preference{"allgather_algorithm", []algorithm{bruck, ring, recursiveDoubling, bySize}, 0, bruck, ring, 80<<10 - 1, 0},
		alltoall:  preference{"alltoall_algorithm", []algorithm{pairwise, bruck, bySize}, 0, bruck, pairwise, 256, 8},
	}
}

func (f *preference) knob(help string) knob {
	var names []string
	for _, a := range f.choices {
		names = append(names, string(a))
	}
	return knob{name: f.name, profiles: "ib portals4 llc", value: choice(&f.chosen, 0, strings.Join(names, "|")), help: help}
}

// choose picks the algorithm for so many bytes. The reason is worked out only for a run that is watched.
func (p *planner) choose(f *preference, size int64) algorithm {
	because := func(a algorithm, format string, args ...any) {
		if p.algorithm = a; p.machine.job.OnEvent != nil {
			p.reason = fmt.Sprintf(format, args...)
		}
	}
	switch set := f.choices[f.chosen]; {
	case set != bySize && p.machine.job.OnEvent == nil:
		p.algorithm = set
	case set != bySize:
		because(set, "%s says so", f.name)
	case p.n < f.fewestRanks:
		because(f.choices[0], "%s is by_size, and there are fewer than %d ranks", f.name, f.fewestRanks)
	case size <= f.longestShort:
		because(f.short, "%s is by_size, and %s is at most %d bytes", f.name, traces.FormatSize(size), f.longestShort)
	default:
		because(f.long, "%s is by_size, and %s is over %d bytes", f.name, traces.FormatSize(size), f.longestShort)
	}
	switch isAllgather := f == &p.machine.settings.algorithms.allgather; {
	case isAllgather && p.algorithm == recursiveDoubling && p.n&(p.n-1) != 0:
		because(bruck, "recursive doubling needs a power of two, and there are %d ranks", p.n)
	case !isAllgather && p.algorithm == bruck && mpi.Of(p.call.Call).Takes(mpi.Counts):
		because(pairwise, "Bruck's algorithm needs blocks of one size")
	}
	return p.algorithm
}
