// Package setup makes random settings and faults for the simulator.
package setup

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// A Setup is a way to run the simulator, in the terms of its options.
type Setup struct {
	Profile  string
	Settings []string
	Faults   []string
	Seed     uint64
	// Thresholds are the sizes at which these settings change the protocol.
	Thresholds []int64
}

// Random returns a profile with tight limits, and faults that it survives.
func Random(seed uint64) Setup {
	random := rand.New(rand.NewPCG(seed, 4))
	s := Setup{Profile: pick(random, "ib", "ib", "ib", "portals4", "llc"), Seed: seed}
	set := func(key string, value any) { s.Settings = append(s.Settings, fmt.Sprint(key, "=", value)) }
	maybe := func(p float64, key string, values ...any) {
		if random.Float64() < p {
			set(key, pick(random, values...))
		}
	}
	threshold := func(key string, standard int64, others ...int64) int64 {
		if random.Float64() < 0.9 {
			standard = pick(random, others...)
			set(key, standard)
		}
		s.Thresholds = append(s.Thresholds, standard)
		return standard
	}

	rails := pick(random, 1, 1, 2, 3, 4)
	set("rails", rails)
	maybe(0.3, "ranks_per_node", 2, 3)
	maybe(0.5, "iov_limit", 1, 3)
	maybe(0.3, "jitter", "3us")
	maybe(0.3, "skew", 0, "100us")
	if s.Profile == "portals4" {
		short := threshold("eager_limit", 2048, 0, 64, 500)
		set("long_protocol", pick(random, "eager", "rndv"))
		maybe(0.3, "send_slots", 1, 3)
		if random.Float64() < 0.6 {
			set("overflow_blocks", pick(random, 1, 2))
			set("overflow_block_size", max(1, short*pick[int64](random, 1, 3)))
		}
	} else {
		threshold("eager_limit", 16<<10, 0, 64, 500, 3000)
		threshold("buffer_size", 16<<10, 64, 300, 2000)
		maybe(0.3, "srq_size", 1, 4)
		maybe(0.3, "reg_cache_entries", 0, 1, 2)
		maybe(0.3, "pin_limit", "4KiB", "16KiB")
	}
	if s.Profile == "ib" {
		transport := pick(random, "rc", "rc", "ud", "hybrid")
		set("transport", transport)
		if transport != "ud" {
			set("protocol", pick(random, "rput", "rput", "rget", "rget", "r3"))
		}
		if transport != "rc" {
			s.Thresholds = append(s.Thresholds, threshold("ud_mtu", 2048, 256, 1024)-40)
			maybe(0.5, "ud_window", 1, 4)
			maybe(0.7, "hybrid_threshold", 0, 2)
			maybe(0.4, "hybrid_max_rc", 0, 1)
		}
		threshold("smp_eager_limit", 32<<10, 0, 100, 1500)
		threshold("r3_threshold", 4096, 0, 0, 200)
		threshold("fast_path_buffer", 4096, 0, 40, 256)
		threshold("striping_threshold", 8<<10, 0, 400)
		maybe(0.5, "fast_path_slots", 0, 1, 2)
		maybe(0.4, "srq", "off")
		maybe(0.7, "credits", 1, 2, 5)
		maybe(0.5, "r3_window", 100, 700)
		maybe(0.3, "r3_ack_mark", 1, 100)
		maybe(0.3, "rget_limit", 0, 1)
	}

	// A drop rate is survivable if eight in a row, which break a link, never happen.
	faults := []string{"reg-fail", "reg-fail:0.3", "alloc-fail", "alloc-fail:0.4",
		"drop:0.03", "reorder:0.4", "duplicate:0.3"}
	if rails > 1 {
		faults = append(faults, "rail-down", "rail-down:0.05", "rail-down:0.05")
	}
	for range random.IntN(4) {
		if fault := pick(random, faults...); !slices.Contains(s.Faults, fault) {
			s.Faults = append(s.Faults, fault)
		}
	}
	return s
}

// WithAlgorithms returns the setup with any algorithms for collectives, and perhaps a first part of its own for Portals.
func (s Setup) WithAlgorithms() Setup {
	random := rand.New(rand.NewPCG(s.Seed, 7))
	s.Settings = append(slices.Clone(s.Settings),
		"bcast_algorithm="+pick(random, "binomial", "ring", "by_size"),
		"reduce_algorithm="+pick(random, "binomial", "rabenseifner", "by_size"),
		"allreduce_algorithm="+pick(random, "recursive_doubling", "binomial", "ring", "rabenseifner", "by_size"),
		"allgather_algorithm="+pick(random, "bruck", "ring", "recursive_doubling", "by_size"),
		"alltoall_algorithm="+pick(random, "pairwise", "bruck", "by_size"))
	if random.IntN(2) == 0 {
		s.Settings = append(s.Settings, "overflow_block_size=8KiB", "first_part="+pick(random, "0", "100", "4KiB"))
	}
	return s
}

// Fatal returns the setup with a fault or a limit that it may not survive.
func (s Setup) Fatal() Setup {
	random := rand.New(rand.NewPCG(s.Seed, 5))
	s.Faults, s.Settings = slices.Clone(s.Faults), slices.Clone(s.Settings)
	switch random.IntN(6) {
	case 0:
		s.Faults, s.Settings = append(s.Faults, "rail-down:0.1"), append(s.Settings, "rails=1")
	case 1:
		s.Faults, s.Settings = append(s.Faults, "drop:0.3"), append(s.Settings, "retry_count=1", "ud_retries=2")
	case 2:
		s.Settings = append(s.Settings, pick(random, "cq_size=1", "rnr_retry=1"))
	default:
		s.Faults = append(s.Faults, pick(random, "nic-error:0.01", "nic-error:0.1"))
	}
	return s
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
