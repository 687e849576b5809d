// Package pingpong times a message on the model.
package pingpong

import (
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// OneWay returns half of a round trip, after a first one that connects and registers, and the result of the longer run.
func OneWay(size int64, options sim.Options) (traces.Time, sim.Result, error) {
	const rounds = 4
	warm, err := run(size, 1, options)
	if err != nil {
		return 0, warm, err
	}
	result, err := run(size, 1+rounds, options)
	return (result.Time - warm.Time) / (2 * rounds), result, err
}

func run(size int64, rounds int, options sim.Options) (sim.Result, error) {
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
