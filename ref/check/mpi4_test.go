package check_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/traces"
)

func TestWhatMPI4Added(t *testing.T) {
	const (
		two       = "barrier_init request=1; bcast_init request=2; "
		freeBoth  = "; waitall requests=[1,2]; request_free request=1; request_free request=2"
		receive   = "precv_init peer=0 count=2 request=1; start request=1; wait request=1; request_free request=1"
		partition = "psend_init peer=1 partitions=2 request=1; start request=1; pready request=1 partitions="
		end       = "; wait request=1; request_free request=1"
	)
	runCases(t,
		is("persistent collectives start in any order", "", scenario, two+"startall requests=[1,2]"+freeBoth, two+"start request=2; start request=1"+freeBoth),
		is("but are made in one", "collective-mismatch", scenario, two+freeBoth, "bcast_init request=2; barrier_init request=1"+freeBoth),
		is("and every rank starts them", "deadlock", scenario, two+"start request=1"+freeBoth, two+freeBoth),
		is("partitions in any order", "", scenario, partition+"[1,0]"+end, receive),
		is("a partition that is never ready", "deadlock", scenario, partition+"[0]"+end, receive),
		is("a partition that is ready twice", "invalid-argument", scenario, partition+"[0,0,1]"+end, receive),
		is("a partition too many", "invalid-argument", scenario, partition+"[0,1,2]"+end, receive),
		is("a plain receive takes no partitioned send", "deadlock", scenario, partition+"[0,1]"+end, "recv peer=0 count=2"),
		is("a communicator's own buffer", "", scenario, "buffer_attach size=1; comm_attach_buffer size=9; bsend peer=1 count=9", "recv peer=0 count=9"),
		is("which may be too small", "invalid-argument", scenario, "buffer_attach size=9; comm_attach_buffer size=1; bsend peer=1 count=9", "recv peer=0 count=9"),
		is("a flush waits for the receive", "unsafe-send?", scenario, "bsend peer=0; buffer_flush; recv peer=0"),
		is("a session outlives the world", "", scenario, "init; session_init; finalize; barrier; session_finalize"),
		is("but not its own end", "lifecycle", scenario, "init; session_init; finalize; session_finalize; barrier"),
		is("a status leaves its request", "request-leak", scenario, "ibarrier request=1; ibarrier request=2; request_get_status_all requests=[1]"),
		is("a negative color", "invalid-argument", scenario, "comm_split color=-7 newcomm=null"),
		is("a grid too large", "invalid-argument", scenario, "cart_create dims=[2] newcomm=null"),
		is("edges that one end lacks", "collective-mismatch", scenario,
			"dist_graph_create_adjacent sources=[] destinations=[1] newcomm=null", "dist_graph_create_adjacent sources=[] newcomm=null"),
		is("blocks that overlap", "buffer-overlap", scenario, "allgatherv count=2 counts=[2,2] displs=[0,1]", "allgatherv count=2 counts=[2,2] displs=[0,2]"),
		is("twin neighbors on a grid", "", scenario, "neighbor_alltoallv sources=[0,0] cartesian=true counts=[1,2] recv_counts=[2,1]"),
		is("twin neighbors in a graph", "collective-mismatch", scenario, "neighbor_alltoallv sources=[0,0] counts=[1,2] recv_counts=[2,1]"),
		is("the block of nobody", "", scenario, `neighbor_alltoallv sources=["proc_null",0] counts=[9,1] displs=[0,0]`),
		is("a buffer changed under a collective", "buffer-modified", recorded,
			`ibcast request=1 digest=00000001; wait request=1 status={"modified":true}`, "ibcast request=1; wait request=1 got=///00000002"),
	)
}

// The expected digests are those of the bytes themselves, which the checker never sees.
func TestCollectivesDeliverTheirBlocksInOrder(t *testing.T) {
	crc := func(text string) string { return fmt.Sprintf("%08x", traces.Digest([]byte(text))) }
	blocks := func(a, b string) string {
		return fmt.Sprintf(` blocks=[{"digest":"%s"},{"digest":"%s"}]`, crc(a), crc(b))
	}
	long := strings.Repeat("x", 1000)
	for _, c := range []struct{ first, second, right, wrong string }{
		{"gatherv count=3 counts=[3,1000] digest=" + crc("abc"), "gatherv count=1000 digest=" + crc(long), "abc" + long, long + "abc"},
		{"allgather buffer=in_place recv_count=2 digest=" + crc("ab"), "allgather buffer=in_place recv_count=2 digest=" + crc("cd"), "abcd", "cdab"},
		{"scatter root=1", "scatter root=1" + blocks("a", "b"), "a", "b"},
		{"alltoall" + blocks("a", "b"), "alltoall" + blocks("c", "d"), "ac", "ad"},
		{"neighbor_alltoall sources=[1,1] cartesian=true" + blocks("a", "b"), "neighbor_alltoall sources=[0,0] cartesian=true" + blocks("c", "d"), "dc", "cd"},
	} {
		runCases(t, is(c.first, "", recorded, c.first+" got=///"+crc(c.right), c.second),
			is(c.first, "payload", recorded, c.first+" got=///"+crc(c.wrong), c.second))
	}
}
