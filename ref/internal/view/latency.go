package view

import (
	"maps"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/pingpong"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// Latencies is the curve of some settings, and then that of each protocol, at the sizes at which it can be forced.
type Latencies struct {
	Curves []Curve `json:"curves"`
	// Crossing is the first size at which another protocol is faster than the eager one, if there is such a size.
	Crossing *Point `json:"crossing"`
}

// Curve is the modeled one-way latency against size.
type Curve struct {
	Protocol string  `json:"protocol"` // empty for the settings as they are
	Points   []Point `json:"points"`

	options sim.Options
}

// Point is one size of a curve.
type Point struct {
	Bytes    int64       `json:"bytes"`
	Time     traces.Time `json:"time"`
	Protocol string      `json:"protocol"`
}

const rendezvous = "eager_limit=0 smp_eager_limit=0 r3_threshold=0 smp_r3_threshold=0 "

// forcings has the settings that ask for each protocol, the eager one first. A profile has only some of them.
var forcings = [][2]string{
	{"eager", "eager_limit=4MiB smp_eager_limit=4MiB"},
	{"rput", rendezvous + "protocol=rput"}, {"rget", rendezvous + "protocol=rget"}, {"r3", rendezvous + "protocol=r3"},
	{"long-eager", rendezvous + "long_protocol=eager"}, {"long-rndv", rendezvous + "long_protocol=rndv"},
}

func latencies(options sim.Options) (*Latencies, error) {
	options.Faults, options.Data = nil, false
	own := Curve{options: options}
	if err := own.measure(); err != nil {
		return nil, err
	}
	l := &Latencies{Curves: []Curve{own}}
	for _, f := range forcings {
		curve := Curve{Protocol: f[0], options: options}
		curve.options.Settings = slices.Concat(options.Settings, strings.Fields(f[1]))
		// Some settings rule a protocol out.
		if probe, _ := curve.at(64 << 10); probe != nil && curve.measure() == nil {
			l.Curves = append(l.Curves, curve)
		}
	}
	if len(l.Curves) > 2 && l.Curves[1].Protocol == forcings[0][0] {
		l.cross()
	}
	return l, nil
}

// at returns nil if the message went by another protocol than the curve's.
func (c *Curve) at(size int64) (*Point, error) {
	oneWay, result, err := pingpong.OneWay(size, c.options)
	protocol := strings.Join(slices.Sorted(maps.Keys(result.Protocols)), ", ")
	if err != nil || result.Outcome != sim.Completed || c.Protocol != "" && protocol != c.Protocol {
		return nil, err
	}
	return &Point{size, oneWay, protocol}, nil
}

func (c *Curve) measure() error {
	c.Points = []Point{}
	for size := int64(16); size <= 4<<20; size *= 2 {
		point, err := c.at(size)
		if err != nil {
			return err
		} else if point != nil {
			c.Points = append(c.Points, *point)
		}
	}
	return nil
}

// beatsEager returns the fastest protocol at a size, if that is not the eager one.
func (l *Latencies) beatsEager(size int64) (best *Point) {
	eager, _ := l.Curves[1].at(size)
	for i := 2; eager != nil && i < len(l.Curves); i++ {
		if other, _ := l.Curves[i].at(size); other != nil && other.Time < eager.Time && (best == nil || other.Time < best.Time) {
			best = other
		}
	}
	return best
}

// cross bisects between the two sizes of the plot where the eager curve is first beaten.
func (l *Latencies) cross() {
	var low int64
	for _, p := range l.Curves[1].Points {
		if l.Crossing = l.beatsEager(p.Bytes); l.Crossing != nil {
			break
		}
		low = p.Bytes
	}
	for l.Crossing != nil && l.Crossing.Bytes-low > 1 {
		middle := (low + l.Crossing.Bytes) / 2
		if better := l.beatsEager(middle); better != nil {
			l.Crossing = better
		} else {
			low = middle
		}
	}
}
