package view

import (
	"maps"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/pingpong"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// Curve is the modeled one-way latency against size, under some settings.
type Curve struct {
	Name   string  `json:"name"`
	Points []Point `json:"points"`
}

// Point is one size of a curve.
type Point struct {
	Bytes    int64       `json:"bytes"`
	Time     traces.Time `json:"time"`
	Protocol string      `json:"protocol"`
}

// latencies returns the curve of the given settings, and then those of each protocol
// forced at every size, which show where they cross.
func latencies(options sim.Options) ([]Curve, error) {
	own, err := curveOf("these settings", options)
	if err != nil {
		return nil, err
	}
	forced := [][]string{{"always eager", "eager_limit=4MiB"}, {"always rendezvous", "eager_limit=0"}}
	if options.Profile == "" || options.Profile == "ib" {
		forced = forced[:1]
		for _, protocol := range []string{"rput", "rget", "r3"} {
			forced = append(forced, []string{"always " + strings.ToUpper(protocol),
				"eager_limit=0", "r3_threshold=0", "protocol=" + protocol})
		}
	}
	curves := []Curve{own}
	for _, f := range forced {
		variant := options
		variant.Settings = slices.Concat(options.Settings, f[1:])
		// Some settings rule a protocol out.
		if curve, err := curveOf(f[0], variant); err == nil {
			curves = append(curves, curve)
		}
	}
	return curves, nil
}

func curveOf(name string, options sim.Options) (Curve, error) {
	curve := Curve{Name: name}
	options.Faults, options.Data = nil, false
	for size := int64(16); size <= 4<<20; size *= 2 {
		oneWay, result, err := pingpong.OneWay(size, options)
		if err != nil {
			return curve, err
		}
		protocols := slices.Sorted(maps.Keys(result.Protocols))
		curve.Points = append(curve.Points, Point{size, oneWay, strings.Join(protocols, ", ")})
	}
	return curve, nil
}
