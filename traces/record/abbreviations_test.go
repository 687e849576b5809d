package record_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

func TestLoopsAreRecordedAsTheProgramMadeThem(t *testing.T) {
	mpi := mpitest.Library(t, "mpich")
	r := run(t, mpi, record.Job{Command: mpi.Launch(1, compile(t, mpi.CC, "testdata/loops.c"))})
	r.wantSuccess(t)
	var got []string
	tags, listed := map[traces.RequestID]int32{traces.NullRequest: -1}, 0
	for e := range events(r.trace, 0) {
		switch b := &e.Send; e.Call {
		case traces.Isend:
			got = append(got, fmt.Sprintf("isend %#x %d %s %d %d", b.Addr, b.Count, r.trace.Types[b.Type].Expr, b.Tag, e.Comm))
		case traces.Irecv:
			tags[e.Request] = e.Recv.Tag
		case traces.Waitany:
			line := []string{"waitany"}
			for _, id := range e.Requests {
				line = append(line, fmt.Sprint(tags[id]))
			}
			got, listed = append(got, strings.Join(line, " ")), listed+len(e.Requests)
		}
	}
	want := strings.Split(strings.TrimSpace(r.output), "\n")
	if len(got) != len(want) {
		t.Fatalf("%d calls, and the program made %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("call %d:\n got %s\nwant %s", i, got[i], want[i])
		}
	}
	if len(r.data) > 2*listed {
		t.Errorf("%d bytes, for %d listed requests", len(r.data), listed)
	}
}
