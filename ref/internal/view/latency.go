package view

import (
	"maps"
	"slices"
	"strings"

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

// curveOf times a ping-pong. Its first round, which connects and registers, does not count.
func curveOf(name string, options sim.Options) (Curve, error) {
	const rounds = 4
	curve := Curve{Name: name}
	options.Faults, options.Data = nil, false
	for size := int64(16); size <= 4<<20; size *= 2 {
		warm, err := pingPong(size, 1, options)
		if err != nil {
			return curve, err
		}
		result, err := pingPong(size, 1+rounds, options)
		if err != nil {
			return curve, err
		}
		protocols := slices.Sorted(maps.Keys(result.Protocols))
		curve.Points = append(curve.Points,
			Point{size, (result.Time - warm.Time) / (2 * rounds), strings.Join(protocols, ", ")})
	}
	return curve, nil
}

func pingPong(size int64, rounds int, options sim.Options) (sim.Result, error) {
	w := traces.NewWriter(nil, traces.Header{Ranks: 2, Payload: traces.PayloadNone})
	for turn := range 2 * rounds {
		from := traces.WorldRank(turn % 2)
		b := traces.Buffer{Peer: traces.CommRank(1 - from), Count: size, Place: traces.At, Addr: 1 << 30}
		w.Write(from, &traces.Event{Call: traces.Send, Send: b})
		b.Peer = traces.CommRank(from)
		w.Write(1-from, &traces.Event{Call: traces.Recv, Recv: b})
	}
	if err := w.Close(); err != nil {
		return sim.Result{}, err
	}
	return sim.Run(w.Trace(), options)
}
