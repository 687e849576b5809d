package datatype_test

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/typegen"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/internal/testkit/typepeer"
	"github.com/rndv-project/rndv/ref/datatype"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of the random types")
	typeCount = flag.Int("types", 1500, "random types to compare with each real library")
)

func TestPredefinedTypesMatchTheLibraries(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, mpi mpitest.MPI) {
		peer, compared := typepeer.Start(t, mpi), 0
		for _, name := range datatype.Names() {
			bounds, err := peer.Define(typegen.New(name))
			if errors.Is(err, typepeer.ErrRefused) {
				continue // optional, and absent
			}
			if ours := datatype.Predefined(name).Bounds(); err != nil || bounds[0] != ours {
				t.Errorf("%s: %+v, but the library has %+v (%v)", name, ours, bounds[0], err)
			}
			compared++
		}
		if compared < 60 {
			t.Errorf("only %d types were compared", compared)
		}
	})
}

// step is one constructor of a type, over parts that have the library's bounds.
type step struct {
	*datatype.Type
	spec    *typegen.Spec
	library datatype.Bounds
	old     []*step
}

// follow defines a type in the library, and here as a recorded trace would.
func follow(t *testing.T, peer *typepeer.Peer, spec *typegen.Spec) ([]*step, error) {
	bounds, err := peer.Define(spec)
	if err != nil {
		return nil, err
	}
	var scope datatype.Scope
	specs := spec.Steps()
	steps := make([]*step, len(specs))
	name := func(s *typegen.Spec) string { return fmt.Sprint("t", slices.Index(specs, s)) }
	for i, s := range specs {
		steps[i] = &step{spec: s, library: bounds[i]}
		if steps[i].Type, err = scope.Define(name(s), s.Format(name), &bounds[i]); err != nil {
			t.Fatalf("%s: %v", s, err)
		}
		for _, old := range s.Old {
			steps[i].old = append(steps[i].old, steps[slices.Index(specs, old)])
		}
	}
	return steps, nil
}

// anyStep reports whether a step, or one that it is built on, has a property.
func (s *step) anyStep(has func(*step) bool) bool {
	return has(s) || slices.ContainsFunc(s.old, func(old *step) bool { return old.anyStep(has) })
}

func (s *step) hasEmptyPart() bool {
	return s.Size() == 0 || slices.ContainsFunc(s.old, func(old *step) bool { return old.Size() == 0 }) ||
		slices.Contains([]string{"struct", "indexed", "hindexed"}, s.spec.Name) && slices.Contains(s.spec.Args[0], 0)
}

func (s *step) stridesBackOneByte() bool {
	return s.spec.Name == "hvector" && s.spec.Args[2][0] == -1 || s.spec.Name == "vector" && s.spec.Args[2][0]*s.old[0].Extent() == -1
}

func (s *step) stepsBackward() bool {
	return slices.ContainsFunc(s.old, func(old *step) bool { return old.Extent() < 0 })
}

func (s *step) isRunWithAGap() bool {
	_, run := s.Run(1)
	return run && s.Extent() != s.Size()
}

func (s *step) sticky() bool { return len(s.spec.Map().LBMarkers) > 0 }

// The settled disagreements, under their names in docs/datatypes.md and docs/faults.md.
const (
	emptyPart      = "open: empty part"
	padding        = "open: padding"
	longDouble     = "open: long double"
	stickyIgnored  = "fault: sticky bounds"
	darrayTrue     = "fault: true bounds of a darray"
	negativeExtent = "fault: negative extent"
	emptyCrash     = "fault: crash on an empty part"
	minusOne       = "fault: stride of -1 byte"
	earlyPadding   = "fault: padding after every block"
	emptyDarray    = "fault: darray of an empty type"
	extentIgnored  = "fault: extent ignored"
	unexplained    = "unexplained"
)

// explainBounds names the reason why a library's bounds differ from the standard's,
// for a step whose parts do not differ. Each test is as narrow as the fault allows.
func explainBounds(library string, s *step) string {
	standard := s.Standard()
	sameTrue := s.library.TrueLB == standard.TrueLB && s.library.TrueExtent == standard.TrueExtent
	_, trueDefined := s.Defined()
	sameBounds := s.library.LB == standard.LB && s.library.Extent == standard.Extent
	onlyExtent := sameTrue && s.library.LB == standard.LB
	switch {
	case s.library.Size != standard.Size:
	case library == "openmpi" && s.stridesBackOneByte():
		return minusOne
	case !s.Deviates() && s.anyStep((*step).hasEmptyPart):
		return emptyPart
	case library == "mpich" && s.spec.Name == "struct" && (sameTrue || !trueDefined) && s.sticky():
		return stickyIgnored
	case library == "mpich" && s.spec.Name == "darray" && sameBounds:
		return darrayTrue
	case !onlyExtent || s.sticky():
	case !s.Deviates():
		return padding
	case library == "openmpi" && s.library.Extent > standard.Extent:
		return earlyPadding
	}
	return unexplained
}

// explainBytes names the reason why a library moves other bytes than its own extents call for.
func explainBytes(library string, s *step, err error) string {
	switch {
	case library == "mpich" && errors.Is(err, typepeer.ErrCrashed) && s.anyStep((*step).hasEmptyPart):
		return emptyCrash
	case library == "mpich" && errors.Is(err, errPaddingLost):
		return longDouble
	case !errors.Is(err, errOtherBytes):
	case library == "mpich" && s.anyStep((*step).stepsBackward):
		return negativeExtent
	case library == "openmpi" && s.anyStep((*step).stridesBackOneByte):
		return minusOne
	case library == "openmpi" && s.anyStep((*step).hasEmptyPart) && s.isRunWithAGap():
		return extentIgnored
	}
	return unexplained
}

var (
	errOutOfReach  = errors.New("the message does not fit in the peer's memory")
	errPaddingLost = errors.New("the padding of a long double differs")
	errOtherBytes  = errors.New("the bytes differ")
)

// referee holds one library to the standard.
type referee struct {
	*testing.T
	*typepeer.Peer
	library string
	pattern []byte // the peer's memory
}

func newReferee(t *testing.T, mpi mpitest.MPI) referee {
	pattern := make([]byte, 2*typepeer.Window)
	for i := range pattern {
		pattern[i] = typepeer.Pattern(int64(i) - typepeer.Window)
	}
	return referee{t, typepeer.Start(t, mpi), mpi.Name, pattern}
}

// compareBytes packs, and unpacks unless the type overlaps itself, here and in the library.
func (r referee) compareBytes(s *step, count int64) error {
	size, lo, hi, err := s.Span(count)
	if err != nil || lo < -typepeer.Window || hi > typepeer.Window {
		return errOutOfReach
	}
	packed, written, err := r.Pack(count)
	if err != nil {
		return err
	}
	want, incoming := make([]byte, size), r.pattern[typepeer.Window:][:size]
	if _, err := s.Pack(want, r.pattern, typepeer.Window, count); err != nil {
		r.Fatal(err)
	}
	// Put what the library unpacked back in type-map order, to compare it in the same way.
	unpacked := bytes.Clone(incoming)
	if sharing, _ := s.SelfOverlap(count); sharing == datatype.Disjoint {
		memory := make([]byte, hi-lo)
		for offset, value := range written {
			if offset < lo || offset >= hi {
				return errOtherBytes
			}
			memory[offset-lo] = value
		}
		if _, err := s.Pack(unpacked, memory, -lo, count); err != nil {
			r.Fatal(err)
		}
		if len(written) != len(unpacked)-bytes.Count(unpacked, []byte{0}) {
			return errOtherBytes // it wrote into a gap
		}
	}
	if bytes.Equal(packed, want) && bytes.Equal(unpacked, incoming) {
		return nil
	}
	if len(packed) != len(want) {
		return errOtherBytes
	}
	var at int64
	for _, e := range s.spec.Map().Repeat(count).Entries {
		end := at + e.Size
		if e.Basic == "long_double" {
			end = at + 10 // x87's significant bytes
		}
		if !bytes.Equal(packed[at:end], want[at:end]) || !bytes.Equal(unpacked[at:end], incoming[at:end]) {
			return errOtherBytes
		}
		at += e.Size
	}
	return errPaddingLost
}

// judge returns the reasons for a type's first disagreement in bounds and for that
// in bytes; "" where there is none. Bytes are judged with the library's own extents.
func (r referee) judge(spec *typegen.Spec, count int64) (bounds, transfer string) {
	steps, err := follow(r.T, r.Peer, spec)
	if err != nil {
		overEmpty := func(s *typegen.Spec) bool { return s.Name == "darray" && len(s.Old[0].Map().Entries) == 0 }
		if r.library == "openmpi" && errors.Is(err, typepeer.ErrRefused) && slices.ContainsFunc(spec.Steps(), overEmpty) {
			return emptyDarray, ""
		}
		return unexplained, ""
	}
	if i := slices.IndexFunc(steps, func(s *step) bool { return s.library != s.Standard() }); i >= 0 {
		bounds = explainBounds(r.library, steps[i])
	}
	// However the parts differ, a deviation must be one of the faults: anything else is a false alarm.
	for _, s := range steps {
		if s.Deviates() && !strings.HasPrefix(explainBounds(r.library, s), "fault") {
			bounds = unexplained
		}
	}
	last := steps[len(steps)-1]
	if err := r.compareBytes(last, count); errors.Is(err, errOutOfReach) {
		transfer = "not compared"
	} else if err != nil {
		transfer = explainBytes(r.library, last, err)
	}
	return bounds, transfer
}

func TestRandomTypesMatchTheLibraries(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, mpi mpitest.MPI) {
		referee := newReferee(t, mpi)
		r := rand.New(rand.NewPCG(*seed, 4))
		tally := map[string]int{}
		for range *typeCount {
			spec, count := typegen.Random(r, typegen.Options{}), 1+r.Int64N(3)
			bounds, transfer := referee.judge(spec, count)
			if bounds == unexplained || transfer == unexplained {
				t.Errorf("%d × %s: bounds %q, bytes %q", count, spec, bounds, transfer)
			}
			tally["bounds, "+cmp.Or(bounds, "equal")]++
			if bounds != emptyDarray {
				tally["bytes, "+cmp.Or(transfer, "equal")]++
			}
		}
		for _, reason := range slices.Sorted(maps.Keys(tally)) {
			t.Logf("%7d %s", tally[reason], reason)
		}
		if min(tally["bounds, equal"], tally["bytes, equal"]) < *typeCount*3/4 {
			t.Error("too few types agree for the exceptions to be exceptions")
		}
	})
}

// A newer library may have mended a fault, so each minimal case must show its own disagreement or none.
func TestMinimalCasesOfDisagreement(t *testing.T) {
	type list = []int64
	spec := typegen.New
	cases := []struct {
		library, reason string
		count           int64
		spec            *typegen.Spec
	}{
		{"mpich", emptyPart, 1, spec("vector", 2, 0, 3, "int")},
		{"mpich", emptyPart, 1, spec("struct", list{1, 1}, list{0, 8}, "char", spec("contiguous", 0, "int"))},
		{"openmpi", emptyPart, 1, spec("struct", list{1, 1}, list{0, 8}, "char", spec("contiguous", 0, "int"))},
		{"mpich", padding, 1, spec("hvector", 2, 1, 5, "int")},
		{"openmpi", padding, 1, spec("struct", list{1, 1}, list{0, 4}, "int", "double_int")},
		{"mpich", padding, 1, spec("struct", list{1, 1}, list{0, 4}, "int", "double_int")},
		{"mpich", longDouble, 1, spec("vector", 2, 1, 2, "long_double")},
		{"mpich", stickyIgnored, 1, spec("struct", list{1, 1}, list{0, 4}, spec("resized", "int", 0, 4), "int")},
		{"mpich", darrayTrue, 1, spec("darray", 2, 0, list{1}, list{typegen.Cyclic}, list{2}, list{2}, spec("hindexed_block", 1, list{4}, "int"))},
		{"mpich", negativeExtent, 2, spec("contiguous", 2, spec("resized", "2int", 0, -8))},
		{"mpich", emptyCrash, 1, spec("struct", list{1, 2}, list{0, 0}, spec("hindexed_block", 0, list{0}, spec("vector", 2, 1, 2, "int")), "double")},
		{"openmpi", minusOne, 1, spec("vector", 2, 1, -1, "char")},
		{"openmpi", earlyPadding, 1, spec("hindexed_block", 1, list{0, -5, -10}, "short")},
		{"openmpi", extentIgnored, 2, spec("struct", list{1, 1}, list{0, 8}, "char", spec("contiguous", 0, "int"))},
		{"openmpi", emptyDarray, 1, spec("darray", 1, 0, list{1}, list{typegen.Block}, list{1}, list{1}, spec("contiguous", 0, "int"))},
	}
	mpitest.Each(t, func(t *testing.T, mpi mpitest.MPI) {
		referee := newReferee(t, mpi)
		for _, c := range cases {
			if c.library != mpi.Name {
				continue
			}
			bounds, transfer := referee.judge(c.spec, c.count)
			if bounds+transfer != "" && bounds != c.reason && transfer != c.reason {
				t.Errorf("%s: bounds %q, bytes %q, want %q", c.spec, bounds, transfer, c.reason)
			}
			reported, _ := referee.Define(c.spec)
			t.Logf("%s: bounds %q, bytes %q; standard %v, library %v", c.spec, bounds, transfer, parse(t, c.spec.String()).Bounds(), reported)
		}
	})
}
