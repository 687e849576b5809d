// Package workload makes the traces that benchmarks run on.
package workload

import (
	"io"

	"github.com/rndv-project/rndv/traces"
)

// Halo is a periodic two-dimensional halo exchange: in each step a rank posts
// four receives and four sends of 2 KiB, and waits for them all. It computes between steps.
type Halo struct {
	Side      int // the grid has Side × Side ranks
	Steps     int
	Allreduce bool // after each step
}

// HaloBytes is the size of each message.
const HaloBytes = 2048

// Ranks returns how many ranks the grid has.
func (h Halo) Ranks() int { return h.Side * h.Side }

// Messages returns how many point-to-point messages the whole run sends.
func (h Halo) Messages() int { return 4 * h.Ranks() * h.Steps }

// Neighbours returns a rank's four neighbours. Direction d is opposite to d^1.
func (h Halo) Neighbours(rank int) [4]int {
	n, x, y := h.Side, rank%h.Side, rank/h.Side
	return [4]int{y*n + (x+1)%n, y*n + (x+n-1)%n, (y+1)%n*n + x, (y+n-1)%n*n + x}
}

// Write writes the run as the recorder would, with addresses, times, statuses and digests.
func (h Halo) Write(out io.Writer) error {
	w := traces.NewWriter(out, traces.Header{Ranks: h.Ranks(), Kind: traces.Recording, Payload: traces.PayloadDigest})
	double := w.AddType(traces.Type{Expr: "double"})
	site := w.AddSite(traces.Site{File: "halo.c", Line: 1})
	wait := traces.Event{Call: traces.Waitall, Requests: []traces.RequestID{0, 1, 2, 3, 4, 5, 6, 7},
		Results: make([]traces.Result, 8)}
	for step := range h.Steps {
		payload := traces.Payload{HasDigest: true, Digest: uint32(step)}
		for rank := range h.Ranks() {
			now := traces.Time(step) * 5000
			write := func(e *traces.Event) {
				now += 300
				e.Site, e.Start, e.Duration = site, now, 300
				w.Write(traces.WorldRank(rank), e)
			}
			for i, id := range wait.Requests {
				d := i % 4
				b := traces.Buffer{Peer: traces.CommRank(h.Neighbours(rank)[d]), Tag: int32(d), Count: HaloBytes / 8,
					Type: double, Place: traces.At, Addr: traces.Addr(1<<40 + i<<12)}
				wait.Results[i] = traces.Result{Index: int32(i), Payload: payload}
				if r := &wait.Results[i]; i < 4 {
					b.Tag ^= 1
					r.HasStatus, r.Source, r.Tag, r.Bytes = true, b.Peer, b.Tag, HaloBytes
					write(&traces.Event{Call: traces.Irecv, Recv: b, Request: id})
				} else {
					b.Payload = payload
					write(&traces.Event{Call: traces.Isend, Send: b, Request: id})
				}
			}
			write(&wait)
			if one := (traces.Buffer{Count: 1, Type: double}); h.Allreduce {
				write(&traces.Event{Call: traces.Allreduce, Send: one, Recv: one})
			}
		}
	}
	for rank := range h.Ranks() {
		w.Write(traces.WorldRank(rank), &traces.Event{Call: traces.Finalize})
	}
	return w.Close()
}
