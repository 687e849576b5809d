package mpi_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/traces"
)

// spellings says how the standard's C bindings declare an argument of each role.
var spellings = map[mpi.Role]string{
	mpi.Buffer: `void \*((send|recv)?buf(fer)?|(origin|result)_addr)`, mpi.Count: `(int|MPI_Count) \w*count`, mpi.Counts: `int \w+counts\[\]`, mpi.Displs: `\w+ \w*displs\[\]`,
	mpi.Type: `MPI_Datatype \w+`, mpi.Types: `MPI_Datatype \w+\[\]`, mpi.Datatype: `MPI_Datatype \*?\w+`,
	mpi.Peer: `int (dest|source)`, mpi.Tag: `int \w*tag`, mpi.Root: `int root`, mpi.Op: `MPI_Op op`,
	mpi.Comm: `MPI_(Comm|Win|File) \*?\w+`, mpi.NewComm: `MPI_(Comm|Win|File) \*\w+`, mpi.Info: `MPI_Info info`, mpi.Message: `MPI_Message \*message`,
	mpi.Status: `MPI_Status .*`, mpi.Request: `MPI_Request \*?request`, mpi.Requests: `MPI_Request \w+\[\]`,
	mpi.NewRequest: `MPI_Request \*request`, mpi.Index: `int (\*index|array_of_indices\[\])`, mpi.Flag: `int \*(flag|outcount)`,
	mpi.Color: `int color`, mpi.Target: `int (target_)?rank`, mpi.Disp: `(MPI_Aint target_disp|void \*base(ptr)?|MPI_Offset \w+)`,
	mpi.TargetCount: `(int target_count|MPI_Aint size)`, mpi.TargetType: `MPI_Datatype (target_datatype|filetype)`,
	mpi.Assert: `int assert`, mpi.LockType: `int lock_type`, mpi.Amode: `int amode`, mpi.Path: `char \*\w+`,
	mpi.Group: `MPI_Group group`, mpi.Dims: `int dims\[\]`, mpi.Partitions: `int \w*partition.*`,
	mpi.Value: `(int |MPI_Offset |MPI_(Op|Group) \*)\w+`, mpi.Other: `.*`,
}

func TestRowsAgreeWithTheStandardsBindings(t *testing.T) {
	sections := mpitest.Standard(t)
	whole := strings.Join(slices.Collect(maps.Values(sections)), "\n")
	for row := range mpi.Everything {
		if row.Section == "" {
			continue
		}
		text := whole
		if row.Form == mpi.Blocking {
			text = sections[row.Section]
		}
		_, binding, found := strings.Cut(text, "\nint "+row.C+"(")
		binding, _, _ = strings.Cut(binding, ")")
		parameters := slices.DeleteFunc(strings.Split(binding, ", "), func(p string) bool { return p == "void" })
		if !found || len(parameters) != len(row.Args) {
			t.Errorf("%s, section %s: the standard has (%s), and the row %v", row.C, row.Section, binding, row.Args)
			continue
		}
		for i, a := range row.Args {
			spelt := regexp.MustCompile(`^(const )?` + spellings[a.Role] + `$`).MatchString(parameters[i])
			otherSide := map[mpi.Side]string{mpi.Send: "recv|source", mpi.Recv: "send|dest", mpi.Both: "send"}[a.Side]
			if !spelt || otherSide != "" && regexp.MustCompile(otherSide).MatchString(parameters[i]) {
				t.Errorf("%s: %q is not %s", row.C, parameters[i], a)
			}
		}
	}
}

func TestEveryFormHasItsOwnCode(t *testing.T) {
	for row := range mpi.Calls {
		for form, code := range row.Codes {
			if other := mpi.Of(code); other.Form != mpi.Form(form) || !slices.Equal(other.Codes, row.Codes) {
				t.Errorf("%s and %s share the code %d", row.C, other.C, code)
			}
		}
	}
}

func TestWhoseDataReachesWhom(t *testing.T) {
	four := mpi.Span{End: 4}
	third := mpi.Place{Index: 2, Local: four, Peers: four}
	across := mpi.Place{Index: 2, Local: four, Peers: mpi.Span{First: 4, End: 6}}
	for _, c := range []struct {
		call        traces.Call
		me          mpi.Place
		root        int32
		first, end  int32
		significant mpi.Side
	}{
		{traces.Barrier, third, mpi.NoRoot, 0, 4, 0},
		{traces.Bcast, third, 1, 1, 2, mpi.Send},
		{traces.Scatter, third, 1, 1, 2, mpi.Recv},
		{traces.Gather, third, 1, 0, 0, mpi.Send},
		{traces.Gather, third, 2, 0, 4, mpi.Both},
		{traces.Scan, third, mpi.NoRoot, 0, 2, mpi.Both},
		{traces.Iexscan, third, mpi.NoRoot, 0, 2, mpi.Both},
		{traces.Allreduce, across, mpi.NoRoot, 4, 6, mpi.Both},
		{traces.Reduce, across, 2, 4, 6, mpi.Recv},
		{traces.Reduce, across, mpi.NoRoot, 0, 0, 0},
	} {
		row := mpi.Of(c.call)
		sources, sides := row.Flow.Sources(c.me, c.root), row.Significant(c.me, c.root)
		if sources != (mpi.Span{First: c.first, End: c.end}) || sides != c.significant {
			t.Errorf("%+v: sources %v, sides %d", c, sources, sides)
		}
	}
}
