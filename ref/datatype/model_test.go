package datatype_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/typegen"
	"github.com/rndv-project/rndv/ref/datatype"
)

func parse(t testing.TB, expr string) *datatype.Type {
	t.Helper()
	typ, err := datatype.Parse(expr)
	if err != nil {
		t.Fatalf("%.300s: %v", expr, err)
	}
	return typ
}

// sample is count items of a random type, and the naive model of them.
type sample struct {
	*datatype.Type
	spec    *typegen.Spec
	count   int64
	model   typegen.Map
	offsets []int64
}

func newSample(t *testing.T, spec *typegen.Spec, count int64) sample {
	model := spec.Map().Repeat(count)
	return sample{parse(t, spec.String()), spec, count, model, model.Offsets()}
}

func randomSample(t *testing.T, r *rand.Rand, options typegen.Options) sample {
	return newSample(t, typegen.Random(r, options), []int64{0, 1, 1, 1, 2, 2, 3, 5, 17}[r.IntN(9)])
}

func eachSample(t *testing.T, n int, check func(*rand.Rand, sample)) {
	r := rand.New(rand.NewPCG(*seed, 1))
	for range n {
		check(r, randomSample(t, r, typegen.Options{}))
	}
}

func modelBounds(m typegen.Map) (b datatype.Bounds) {
	b.Size = int64(len(m.Offsets()))
	b.LB, b.Extent = m.Bounds()
	b.TrueLB, b.TrueExtent = m.TrueBounds()
	return b
}

func TestBoundsMatchTheModel(t *testing.T) {
	eachSample(t, 20000, func(_ *rand.Rand, s sample) {
		if want := modelBounds(s.spec.Map()); s.Bounds() != want {
			t.Fatalf("%s: %+v, want %+v", s.spec, s.Bounds(), want)
		}
		if s.String() != s.spec.String() && parse(t, s.String()).NormalForm() != s.NormalForm() {
			t.Fatalf("%s prints as %s", s.spec, s)
		}
		lb, extent := s.model.TrueBounds()
		if size, lo, hi, err := s.Span(s.count); err != nil || size != int64(len(s.offsets)) || lo != lb || hi != lb+extent {
			t.Fatalf("%d × %s: Span is %d, %d, %d, %v", s.count, s, size, lo, hi, err)
		}
		runs := segments(s.offsets)
		if offset, ok := s.Run(s.count); ok != (len(runs) <= 1) || len(runs) == 1 && offset != runs[0].Offset {
			t.Fatalf("%d × %s: Run is %d, %v; the runs are %v", s.count, s, offset, ok, runs)
		}
	})
}

func segments(offsets []int64) (runs []datatype.Segment) {
	for i, offset := range offsets {
		if i == 0 || offset != offsets[i-1]+1 {
			runs = append(runs, datatype.Segment{Offset: offset})
		}
		runs[len(runs)-1].Length++
	}
	return runs
}

func TestCursorMatchesTheModel(t *testing.T) {
	var cursor datatype.Cursor
	eachSample(t, 5000, func(r *rand.Rand, s sample) {
		if err := cursor.Reset(s.Type, s.count); err != nil {
			t.Fatal(err)
		}
		for range 12 {
			if r.IntN(3) == 0 {
				if err := cursor.SeekTo(r.Int64N(cursor.Size() + 1)); err != nil {
					t.Fatal(err)
				}
			}
			at, entries, limit := cursor.Position(), r.IntN(1<<r.IntN(8)+1), r.Int64N(2<<r.IntN(12))
			want := segments(s.offsets[at:min(at+limit, cursor.Size())])
			want = want[:min(entries, len(want))]
			end := at
			for _, segment := range want {
				end += segment.Length
			}
			if got := cursor.Next(make([]datatype.Segment, entries), limit); !slices.Equal(got, want) || cursor.Position() != end {
				t.Fatalf("%d × %s from %d, %d entries, %d bytes:\n got %v\nwant %v", s.count, s, at, entries, limit, got, want)
			}
		}
	})
}

func noise(r *rand.Rand, n int64) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(r.Uint32()), byte(r.Uint32())}).Read(b)
	return b
}

// checkTransfers packs and unpacks, whole and in shuffled fragments, and compares all
// of memory and a margin around both buffers with the model.
func checkTransfers(t *testing.T, r *rand.Rand, s sample) {
	t.Helper()
	const margin = 80
	must := func(n int, err error) int64 {
		if err != nil {
			t.Fatalf("%d × %s: %v", s.count, s, err)
		}
		return int64(n)
	}
	lb, extent := s.model.TrueBounds()
	size := int64(len(s.offsets))
	memory, packed := noise(r, extent+2*margin), noise(r, size+2*margin)
	wantPacked, wantMemory := bytes.Clone(packed), bytes.Clone(memory)
	for i, offset := range s.offsets {
		wantPacked[margin+i], wantMemory[margin+offset-lb] = memory[margin+offset-lb], packed[margin+i]
	}
	inner := func(b []byte) []byte { return b[margin : len(b)-margin] }

	gotPacked, gotMemory := bytes.Clone(packed), bytes.Clone(memory)
	if must(s.Pack(inner(gotPacked), inner(memory), -lb, s.count)) != size || !bytes.Equal(gotPacked, wantPacked) {
		t.Fatalf("%d × %s: Pack differs from the model", s.count, s)
	}
	if must(s.Unpack(inner(packed), inner(gotMemory), -lb, s.count)) != size || !bytes.Equal(gotMemory, wantMemory) {
		t.Fatalf("%d × %s: Unpack differs from the model", s.count, s)
	}

	var fragments [][2]int64
	for at, longest := int64(0), 1+r.Int64N(size+1); at < size; at = fragments[len(fragments)-1][1] {
		fragments = append(fragments, [2]int64{at, min(at+1+r.Int64N(longest), size)})
	}
	if _, overlaps := lowestRepeat(s.offsets); !overlaps {
		r.Shuffle(len(fragments), func(i, j int) { fragments[i], fragments[j] = fragments[j], fragments[i] })
	}
	gotPacked, gotMemory = bytes.Clone(packed), bytes.Clone(memory)
	var cursor datatype.Cursor
	must(0, cursor.Reset(s.Type, s.count))
	for _, f := range fragments {
		must(0, cursor.SeekTo(f[0]))
		twin := cursor
		must(cursor.Pack(inner(gotPacked)[f[0]:f[1]], inner(memory), -lb))
		must(twin.Unpack(inner(packed)[f[0]:f[1]], inner(gotMemory), -lb))
		if cursor.Position() != f[1] || twin.Position() != f[1] {
			t.Fatalf("%d × %s: fragment %v ends at %d and %d", s.count, s, f, cursor.Position(), twin.Position())
		}
	}
	if !bytes.Equal(gotPacked, wantPacked) || !bytes.Equal(gotMemory, wantMemory) {
		t.Fatalf("%d × %s: fragments %v differ from the model", s.count, s, fragments)
	}
}

func TestTransfersMatchTheModel(t *testing.T) {
	eachSample(t, 8000, func(r *rand.Rand, s sample) { checkTransfers(t, r, s) })
}

// Random types are small. These reach every kernel, with every remainder of its unrolling and tiling.
func TestKernelsMatchTheModel(t *testing.T) {
	r := rand.New(rand.NewPCG(*seed, 2))
	sizes := []int64{255, 256, 257, 511, 512, 513, 1000, 2048, 2049, 5000}
	for size := range int64(140) {
		sizes = append(sizes, size+1)
	}
	for _, size := range sizes {
		for count := int64(1); count < 20; count += 1 + size/64 {
			for _, stride := range []int64{size + 3, -size - 1, size / 2, 4096} {
				checkTransfers(t, r, newSample(t, typegen.New("hvector", count, size, stride, "byte"), 1))
			}
			var scattered []int64
			for _, i := range r.Perm(int(count)) {
				scattered = append(scattered, int64(i)*(size+1))
			}
			checkTransfers(t, r, newSample(t, typegen.New("hindexed_block", size, scattered, "byte"), 2))
			lengths := make([]int64, count)
			for i := range lengths {
				lengths[i] = max(1, size-r.Int64N(4))
			}
			checkTransfers(t, r, newSample(t, typegen.New("hindexed", append(lengths, 101), append(scattered, -200), "byte"), 1))
		}
	}
	for _, element := range []string{"char", "int", "double", "c_double_complex"} {
		for _, stride := range []int64{-5, -1, 0, 2, 3} {
			checkTransfers(t, r, newSample(t, typegen.New("vector", 9000+r.Int64N(4), 1, stride, element), 1))
		}
		for range 60 {
			rows, columns, pitch := 1+r.Int64N(70), 1+r.Int64N(70), 1+r.Int64N(70)
			size := datatype.Predefined(element).Size()
			step := size * []int64{1, 1, 1, 2, -1}[r.IntN(5)]
			checkTransfers(t, r, newSample(t, typegen.New("resized", typegen.New("vector", rows, 1, pitch, element), 0, step), columns))
		}
	}
	for _, layout := range layouts() {
		checkTransfers(t, r, newSample(t, layout.spec, layout.count))
	}
}

func lowestRepeat(offsets []int64) (int64, bool) {
	sorted := slices.Sorted(slices.Values(offsets))
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-1] {
			return sorted[i], true
		}
	}
	return 0, false
}

func TestOverlapMatchesTheModel(t *testing.T) {
	sharing := map[bool]datatype.Sharing{false: datatype.Disjoint, true: datatype.Overlapping}
	distinct := func(offsets []int64) []int64 { return slices.Compact(slices.Sorted(slices.Values(offsets))) }
	var interleaved int
	eachSample(t, 6000, func(r *rand.Rand, a sample) {
		want, shared := lowestRepeat(a.offsets)
		if got, at := a.SelfOverlap(a.count); got != sharing[shared] || at != want {
			t.Fatalf("%d × %s: %v at %d, want %v at %d", a.count, a, got, at, sharing[shared], want)
		}
		b := a
		if r.IntN(3) > 0 {
			b = randomSample(t, r, typegen.Options{Depth: 2, Basics: []string{"char", "short"}})
		}
		aBytes, bBytes := distinct(a.offsets), distinct(b.offsets)
		for range 4 {
			shift := r.Int64N(1+a.TrueExtent()) - r.Int64N(1+b.TrueExtent())
			both := slices.Clone(aBytes)
			for _, offset := range bBytes {
				both = append(both, offset+shift)
			}
			want, shared := lowestRepeat(both)
			got, at := datatype.Overlap(datatype.Buffer{Type: a.Type, Count: a.count}, datatype.Buffer{Type: b.Type, Count: b.count, Address: shift})
			if got != sharing[shared] || at != want {
				t.Fatalf("%d × %s and %d × %s at %d: %v at %d, want %v at %d", a.count, a, b.count, b, shift, got, at, sharing[shared], want)
			}
			if n := len(aBytes); !shared && n > 0 && n < len(both) && max(both[0], both[n]) < min(both[n-1], both[len(both)-1]) {
				interleaved++
			}
		}
	})
	if interleaved < 500 {
		t.Errorf("only %d pairs interleaved without sharing a byte", interleaved)
	}
}

// modelCompare walks two signatures byte by byte.
func modelCompare(send, receive []typegen.Entry) (c datatype.Comparison) {
	var names []string
	for _, e := range receive {
		names = append(names, slices.Repeat([]string{e.Basic}, int(e.Size))...)
	}
	for i, e := range send {
		n := min(int(e.Size), len(names))
		for _, name := range names[:n] {
			here := datatype.Comparison{Verdict: datatype.Untyped, Element: int64(i), Send: e.Basic, Receive: name}
			switch {
			case name == e.Basic:
			case name != "byte" && e.Basic != "byte":
				here.Verdict = datatype.Mismatch
				return here
			case c.Verdict == datatype.Match:
				c = here
			}
		}
		names = names[n:]
	}
	return c
}

// respell describes a prefix of a signature in another way, with one element changed half the time.
func respell(r *rand.Rand, entries []typegen.Entry, basics []string) *typegen.Spec {
	entries = entries[:min(r.IntN(len(entries)+1), 300)]
	s := typegen.New("struct", slices.Repeat([]int64{1}, len(entries)), make([]int64, len(entries)))
	for _, e := range entries {
		s.Old = append(s.Old, typegen.New(e.Basic))
	}
	if len(entries) > 0 && r.IntN(2) == 0 {
		s.Old[r.IntN(len(entries))] = typegen.New(basics[r.IntN(len(basics))])
	}
	return s
}

func TestCompareMatchesTheModel(t *testing.T) {
	r := rand.New(rand.NewPCG(*seed, 3))
	verdicts := map[datatype.Verdict]int{}
	for i := range 9000 {
		options := typegen.Options{Depth: 3, Basics: [][]string{{"int", "float", "2int"}, {"byte", "int", "short_int"}, {"byte", "byte", "double"}}[i%3]}
		a, b := randomSample(t, r, options), randomSample(t, r, options)
		if i%2 == 0 {
			b = newSample(t, respell(r, a.model.Entries, options.Basics), 1+r.Int64N(2))
		}
		for range 2 {
			want := modelCompare(a.model.Entries, b.model.Entries)
			if got := datatype.Compare(a.Type, a.count, b.Type, b.count); got != want {
				t.Fatalf("%d × %s into %d × %s: %+v, want %+v", a.count, a, b.count, b, got, want)
			}
			verdicts[want.Verdict]++
			a, b = b, a
		}
	}
	if min(verdicts[datatype.Match], verdicts[datatype.Untyped], verdicts[datatype.Mismatch]) < 1000 {
		t.Errorf("some verdict is hardly tested: %v", verdicts)
	}
}

func TestCountsMatchTheModel(t *testing.T) {
	eachSample(t, 3000, func(_ *rand.Rand, s sample) {
		var at int64
		names := map[string]bool{}
		perItem := len(s.spec.Map().Entries)
		for i, e := range s.model.Entries {
			for into := range e.Size {
				elements, wholeElements := s.Elements(at)
				items, wholeItems := s.Items(at)
				if elements != int64(i) || wholeElements != (into == 0) || items != int64(i/perItem) || wholeItems != (into == 0 && i%perItem == 0) {
					t.Fatalf("%d bytes of %s: %d elements (%v), %d items (%v)", at, s, elements, wholeElements, items, wholeItems)
				}
				at++
			}
			names[e.Basic] = true
		}
		if name, ok := s.Basic(); s.count > 0 && (ok != (len(names) == 1) || ok && !names[name] || s.HasLongDouble() != names["long_double"]) {
			t.Fatalf("%s: Basic is %q, %v; HasLongDouble is %v", s, name, ok, s.HasLongDouble())
		}
	})
}
