package workload

import (
	"io"

	"github.com/rndv-project/rndv/traces"
)

// Puts is a run of two ranks, of which the first puts single ints all over the second's window, between fences.
type Puts struct{ Epochs, PerEpoch int }

// Write writes the run as the recorder would.
func (p Puts) Write(out io.Writer) error {
	w := traces.NewWriter(out, traces.Header{Ranks: 2, Kind: traces.Recording})
	integer := w.AddType(traces.Type{Expr: "int"})
	window := w.AddComm(traces.Comm{Name: "w", Group: []traces.WorldRank{0, 1}, Object: "win"})
	both := func(e traces.Event) {
		w.Write(0, &e)
		w.Write(1, &e)
	}
	slots := int64(p.PerEpoch)
	both(traces.Event{Call: traces.WinAllocate, NewComm: window, Value: 8, Extra: &traces.Extra{Disp: 1 << 40, Count: 8 * slots}})
	fence := traces.Event{Call: traces.WinFence, Comm: window, Extra: &traces.Extra{}}
	both(fence)
	for range p.Epochs {
		for i := range slots {
			const prime = 7919 // visits each slot once, and leaves no two puts adjacent
			w.Write(0, &traces.Event{Call: traces.Put, Comm: window,
				Send:  traces.Buffer{Count: 1, Type: integer, Place: traces.At, Addr: traces.Addr(1<<41 + 8*i)},
				Extra: &traces.Extra{Target: 1, Type: integer, Count: 1, Disp: i * prime % slots}})
		}
		both(fence)
	}
	both(traces.Event{Call: traces.WinFree, Comm: window})
	both(traces.Event{Call: traces.Finalize})
	return w.Close()
}
