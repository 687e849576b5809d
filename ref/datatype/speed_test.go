//go:build unix

package datatype_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/internal/testkit/typepeer"
	"github.com/rndv-project/rndv/ref/datatype"
)

var rounds = flag.Int("rounds", 301, "rounds in BenchmarkAgainstMPI")

// coldBytes is what the buffers add up to out of cache: many times any last-level cache's share.
const coldBytes = 512 << 20

// BenchmarkAgainstMPI prints the table in docs/datatypes.md. The three contestants
// take turns in short rounds, on memory that is mapped and laid out alike. Run it under
// taskset, so that they share one core and whatever disturbs it.
func BenchmarkAgainstMPI(b *testing.B) {
	peers := []*typepeer.Peer{typepeer.Start(b, mpitest.Library(b, "mpich")), typepeer.Start(b, mpitest.Library(b, "openmpi"))}
	arena, err := syscall.Mmap(-1, 0, coldBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = syscall.Munmap(arena) }()
	for i := range arena {
		arena[i] = 1
	}
	worst, logSum, cases := math.Inf(1), 0.0, 0.0
	fmt.Println("| Layout | Pack, in cache | Unpack, in cache | Pack, out of cache | Unpack, out of cache |\n|---|---|---|---|---|")
	for _, l := range layouts() {
		typ := parse(b, l.spec.String())
		for _, peer := range peers {
			if _, err := peer.Define(l.spec); err != nil {
				b.Fatal(err)
			}
		}
		fmt.Printf("| %s |", l.name)
		for i := range 4 {
			rate := race(b, typ, plan(typ, l.count, i >= 2, i%2 == 1), arena, peers)
			ratio := rate[0] / max(rate[1], rate[2])
			fmt.Printf(" %.1f / %.1f / %.1f (%.2f×) |", rate[0], rate[1], rate[2], ratio)
			worst, logSum, cases = min(worst, ratio), logSum+math.Log(ratio), cases+1
		}
		fmt.Println()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(worst, "worst-ratio")
	b.ReportMetric(math.Exp(logSum/cases), "geomean-ratio")
}

func plan(typ *datatype.Type, count int64, cold, unpack bool) typepeer.Timing {
	size, _, hi, _ := typ.Span(count)
	t := typepeer.Timing{Unpack: unpack, Count: count, Buffers: 1, MemoryStep: (hi + 63) &^ 63, PackedStep: (size + 63) &^ 63}
	if cold {
		// A sparse layout touches so little of each buffer that a cache could hold it all. Shifting touches the rest.
		t.LapShift = 18 * 64
		t.Buffers = (coldBytes - typepeer.Laps*t.LapShift) / (t.MemoryStep + t.PackedStep)
	}
	t.Calls = 1<<20/size + 1
	return t
}

// race returns the median rate, in packed GB/s, of this package and then of each peer.
func race(b *testing.B, typ *datatype.Type, t typepeer.Timing, arena []byte, peers []*typepeer.Peer) (medians []float64) {
	size := t.Count * typ.Size()
	transfer := typ.Pack
	if t.Unpack {
		transfer = typ.Unpack
	}
	var turn, lap int64
	ours := func(typepeer.Timing) (time.Duration, error) {
		packed := arena[t.Buffers*t.MemoryStep+typepeer.Laps*t.LapShift:]
		start := time.Now()
		for range t.Calls {
			if turn++; turn >= t.Buffers {
				turn, lap = 0, (lap+1)%typepeer.Laps
			}
			if _, err := transfer(packed[turn*t.PackedStep:][:size], arena, turn*t.MemoryStep+lap*t.LapShift, t.Count); err != nil {
				return 0, err
			}
		}
		return time.Since(start), nil
	}
	contestants := []func(typepeer.Timing) (time.Duration, error){ours, peers[0].Time, peers[1].Time}
	rates := make([][]float64, len(contestants))
	for range *rounds {
		for i, contestant := range contestants {
			took, err := contestant(t)
			if err != nil {
				b.Fatal(err)
			}
			rates[i] = append(rates[i], float64(size*t.Calls)/float64(took))
		}
	}
	for _, r := range rates {
		slices.Sort(r)
		medians = append(medians, r[len(r)/2])
	}
	return medians
}
