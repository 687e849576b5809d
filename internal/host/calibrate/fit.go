package calibrate

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/pingpong"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// Settings returns the text of a settings file. The processor's costs come from the overheads, and the latency from the
// empty message. What the model then lacks of each size's time becomes that size's transfer time.
func (m *Measurement) Settings() (string, error) {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line("# Measured by replay calibrate: %s\n", m.Library)
	if m.Between == nil {
		line("# Only one node was measured, so all ranks share one.\nranks_per_node = %d", math.MaxInt32)
	} else {
		line("ranks_per_node = %d", m.RanksPerNode)
	}
	within, between := cmp.Or(m.Within, m.Between), cmp.Or(m.Between, m.Within)
	line("smp_eager_limit = %d\neager_limit = %d", within.EagerLimit, between.EagerLimit)
	line("buffer_size = %d", max(within.EagerLimit, between.EagerLimit, 16<<10))
	line("protocol = rget\nr3_threshold = 0\nsmp_r3_threshold = 0")
	line("\n# Computation and local calls take their recorded time. What registering and connecting cost is in the transfer times.")
	line("recorded_gaps = on\nrecorded_local_calls = on\nregister_cost = 0\npin_cost = 0\nconnect_time = 0")
	cost := min(within.Samples[0].Overhead, within.Samples[0].OneWay/3, between.Samples[0].OneWay/3)
	line("\npost_cost = %d\npoll_cost = %d\ncopy_bandwidth = %d", cost, cost, m.copyBandwidth())
	for _, p := range m.paths() {
		prefix, ranksPerNode := "", 1
		if p == m.Within {
			prefix, ranksPerNode = "smp_", 2
		}
		line("\n%slatency = %d", prefix, max(p.Samples[0].OneWay-2*cost, 1))
		set, err := sim.ReadSettings(text.String())
		if err != nil {
			return "", err
		}
		set = append(set, fmt.Sprint("ranks_per_node=", ranksPerNode), prefix+"transfer_time=1:0")
		points := []string{"0:0"}
		for _, s := range p.Samples[1:] {
			modeled, _, err := pingpong.OneWay(s.Size, sim.Options{Settings: set})
			if err != nil {
				return "", err
			}
			points = append(points, fmt.Sprintf("%d:%d", s.Size, max(s.OneWay-modeled, 0)))
		}
		line("%stransfer_time = %s", prefix, strings.Join(points, ", "))
	}
	return text.String(), nil
}

// copyBandwidth is from the growth of an eager send's overhead, but no slower than lets its two copies fit in its time.
func (m *Measurement) copyBandwidth() int64 {
	rate := func(size int64, took traces.Time) int64 { return min(1000*size/int64(max(took, 1)), math.MaxInt32) }
	var fromOverhead, least int64
	for i, p := range m.paths() {
		for _, s := range p.Samples {
			if s.Size > p.EagerLimit {
				break
			}
			if i == 0 {
				fromOverhead = rate(s.Size, s.Overhead-p.Samples[0].Overhead)
			}
			const slack = 10 // percent of the time, for noise
			least = max(least, rate(2*s.Size, s.OneWay+s.OneWay/slack-p.Samples[0].OneWay))
		}
	}
	return max(fromOverhead, min(least, 1_000_000), 1000)
}
