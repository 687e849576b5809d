package proptest_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/promises"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/proptest"
)

var thorough = flag.Bool("thorough", false, "preload every fault, and not a few of each family")

// A breach is a fault of testdata/broken.c, and a pattern for the id of a failure that it causes. CI tries those with a star.
var breaches = strings.Fields(`
	null-status=null-requests null-index=null-requests detach-size=buffer-detach no-proc-message=message-handles replace-early=isendrecv
	tag-bits=tag-upper-bound
	*ready-at-start=\.partitioned$ open-range=pready_range arrived-early=parrived
	contents=type-contents address-bits=absolute-addresses pack-position=packed-messages native-pack=pack-external type-free=freed-types
	size-bits=large-types count-bits=large-message status-bits=large-message displacement-width=gatherv\+large-count
	bitwise-and=op-land\+type-short saturation=type-int8_t complex-as-pairs=op-prod\+type-c_float_complex tie=op-maxloc\+type-2int
	own-group=allreduce\+comm-inter single-precision=type-double no-negatives=op-min\+type-long last-digit=identical-results
	*op-free=freed-operator open-barrier=barrier-holds operand-order=reduce-local shared-context=bcast\+wildcard-pending
	inter-root=comm-inter\+gather *exclusive-scan=persistent\+scan
	*dup-is-same=comm-dup idup-is-same=comm-idup comm-free=freed-comm *union-order=group-algebra falling-range=group-selections
	similar-groups=group-comparisons congruent=comm-comparisons key-ties=split-order node-key=comm-split-type group-order=comm-create
	merge-order=intercomm no-delete-callback=comm-attributes no-copy-callback=type-attributes leading-blank=object-names
	rising-dims=dims-create shift-sign=cart-coordinates sub-order=cart-sub repeated-edges=graph-neighbors weights=dist-graph-edges
	*twins-swapped=comm-cart-2\+neighbor_alltoall$ edge-cleared=comm-cart\+neighbor_allgather$
	name-length=inquiries odd-memory=alloc-mem handler-lost=error-handlers error-string=error-codes milliseconds=timer-units key-case=info-objects
	finalized=inquiries self-set=sessions *every-thread-is-main=concurrent-messages global-lock=blocked-thread shared-status=concurrent-probes
	*one-unit=units scattered-segments=shared-segments flavor=window-attributes flat-target=put null-target=null-and-freed-targets
	accumulate-replaces=accumulate\+op-bxor fetches-after=get_accumulate *two-steps=atomic-s always-swaps=again\+compare_and_swap
	compares-first=atomic-compares shared-lock=lock-excludes no-local-flush=flush-local start-early=exposure-epochs
	no-cancel-callback=generalized-requests never-cancelled=status-fields
	not-exclusive=access-modes preallocate-cuts=file-sizes native-file=external32-files *view-without-gaps=bytes.*file offset-lost=file_iwrite_at
	read-count=status.count.file_write_all seek-forward=file-pointers own-pointer=shared-pointer never-atomic=atomic-mode
	*logical-array=fortran-logicals terminated-name=fortran-strings narrow-attribute=fortran-attributes unit-lost=fortran-windows`)

// ownFaults has the features in which MPICH 4.0 has faults of its own. mpichKnown names those that are not worth a feature.
var (
	ownFaults = slices.Concat(cases.Traits, []string{
		"null", "in-place", "get-elements", "op-user", "darray", "truncation", "odd-size", "request", "comm-multigraph", "resized",
		"indexed", "hindexed", "indexed_block", "hindexed_block", "struct", "subarray", "hvector",
		"isendrecv-status", "fortran-sections", "fortran-reduced-sections", "fortran-requests", "neighbor_alltoallv", "neighbor_alltoallw",
	})
	mpichKnown = []string{"*op-m[ai][xn]+*type-u*", "*.again+*gather*+persistent", "*comm-inter+reduce", "*.flush-local*several*", "*.once"}
)

func TestEachBrokenPromiseIsCaught(t *testing.T) {
	mpi := mpitest.Library(t, "mpich")
	layer := mpi.Compile(t, "testdata/broken.c", "-shared", "-fPIC")
	for _, breach := range breaches {
		fault, pattern, _ := strings.Cut(strings.TrimPrefix(breach, "*"), "=")
		if !*thorough && breach[0] != '*' {
			continue
		}
		t.Run(fault, func(t *testing.T) {
			options := proptest.Options{Seed: 1, First: true, Skip: ownFaults, Known: mpichKnown, Dir: t.TempDir()}
			// A test that judges itself may meet the fault first, and that would say nothing of the episodes.
			if !slices.ContainsFunc(promises.Names(), regexp.MustCompile("^"+pattern).MatchString) {
				options.Skip = slices.Concat(ownFaults, []string{"promise"})
			} else if !*thorough {
				options.Skip = slices.Concat(ownFaults, []string{"large-message"})
			}
			report := run(t, library(mpi, 2, "LD_PRELOAD="+layer, "RNDV_FAULT="+fault), options)
			if len(report.Failures) == 0 {
				t.Fatal("it survives the default run")
			}
			f := report.Failures[0]
			if t.Logf("%s, in case %d", f.ID, f.Index); !regexp.MustCompile(pattern).MatchString(f.ID) || !f.Confirmed || f.Basis != proptest.Standard {
				t.Errorf("want %s; confirmed: %v; %s", pattern, f.Confirmed, f.Report)
			}
			mustPass(t, mpi, 2, read(t, f.Reproducer))
		})
	}
}

func TestEveryFaultOfTheLayerIsListed(t *testing.T) {
	for _, m := range regexp.MustCompile(`has\("(.*?)"\)`).FindAllStringSubmatch(read(t, "testdata/broken.c"), -1) {
		if m[1] != "copied-at-init" && !slices.ContainsFunc(breaches, func(b string) bool { return strings.HasPrefix(strings.TrimPrefix(b, "*"), m[1]+"=") }) {
			t.Errorf("nothing tries %s", m[1])
		}
	}
}

func TestZeroedReductionsAreCaught(t *testing.T) {
	source := filepath.Join("..", "..", "shared", "cases", "oracle", "zero-reductions-layer.c")
	if _, err := os.Stat(source); err != nil {
		t.Skip("the shared cases are not beside the checkout")
	}
	mpi := mpitest.Library(t, "mpich")
	options := proptest.Options{Seed: 1, First: true, Skip: append([]string{"promise", "comm-inter"}, ownFaults...), Known: mpichKnown}
	report := run(t, library(mpi, 2, "LD_PRELOAD="+mpi.Compile(t, source, "-shared", "-fPIC", "-w"), "BUG=fp"), options)
	if len(report.Failures) == 0 || !strings.HasPrefix(report.Failures[0].ID, "payload.bytes.allreduce+") || !report.Failures[0].Confirmed {
		t.Errorf("%+v", report.Failures)
	}
}

// MPICH 4.0's persistent gather fails when it is started again, and so does the layer's all-to-all.
func TestAKnownFaultHidesNoNewOneBesideIt(t *testing.T) {
	mpi := mpitest.Library(t, "mpich")
	const gather = `{"ranks": 2, "episodes": [{"kind": "collective", "call": "gather", "persistent": true, "again": true, "messages": [{"bytes": 80}]}]}`
	first := run(t, library(mpi, 2), proptest.Options{Case: []byte(gather)})
	if len(first.Failures) == 0 && !strings.Contains(first.Target, "4.0.2") {
		t.Skipf("%s has mended it", first.Target)
	}
	var file strings.Builder
	if err := first.WriteKnown(&file); err != nil {
		t.Fatal(err)
	}
	options := proptest.Options{Cases: 1, Skip: []string{"derived", "window", "file"}}
	options.Known, options.KnownCases = proptest.ReadKnown(file.String())
	layer := mpi.Compile(t, "testdata/broken.c", "-shared", "-fPIC")
	for fault, want := range map[string][]string{"none": nil, "copied-at-init": {"payload.bytes.again+alltoall+persistent"}} {
		report := run(t, library(mpi, 2, "LD_PRELOAD="+layer, "RNDV_FAULT="+fault), options)
		if !slices.Equal(ids(report.Failures), want) || !slices.Equal(ids(report.Known), []string{"payload.bytes.again+gather+persistent"}) {
			t.Errorf("%s: failures %v, known %v", fault, ids(report.Failures), ids(report.Known))
		}
	}
	if report := run(t, proptest.Mutant("none"), options); len(report.Known)+len(report.Mended) > 0 || len(report.Unseen) != 1 {
		t.Errorf("a case of two ranks was tried on three: %+v", report)
	}
}
