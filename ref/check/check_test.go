package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

const (
	scenario = ""
	recorded = `, "kind": "recording"`
	hung     = recorded + `, "stop": {"reason": "timeout", "still_ns": 5000000000}`
	busy     = recorded + `, "stop": {"reason": "timeout", "still_ns": 1000, "at_ns": 2000}`
	crashed  = recorded + `, "stop": {"reason": "exit", "still_ns": 5000000000}`
	live     = recorded + `, "live": true`
	inter    = "\n" + `{"define": "comm", "name": "x", "ranks": [0], "remote": [1, 2]}`
	fin      = "; finalize"
)

type verdictCase struct {
	name, want, header string
	ranks              []string
}

func is(name, want, header string, ranks ...string) verdictCase {
	return verdictCase{name, want, header, ranks}
}

func runCases(t *testing.T, cases ...verdictCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			report := judge(t, script(c.header, c.ranks...))
			if got := kinds(report); got != c.want {
				t.Errorf("found %q, want %q\n%+v", got, c.want, report.Findings)
			}
		})
	}
}

func TestProgress(t *testing.T) {
	runCases(t,
		is("both receive first", "deadlock", scenario, "recv peer=1; send peer=1", "recv peer=0; send peer=0"),
		is("one sends first", "", scenario, "send peer=1; recv peer=1", "recv peer=0; send peer=0"),
		is("both send first", "unsafe-send?", scenario, "send peer=1; recv peer=1", "send peer=0; recv peer=0"),
		is("both ssend first", "deadlock", scenario, "ssend peer=1; recv peer=1", "ssend peer=0; recv peer=0"),
		is("both bsend first", "", scenario, "bsend peer=1; recv peer=1", "bsend peer=0; recv peer=0"),
		is("sendrecv", "", scenario, "sendrecv peer=1", "sendrecv peer=0"),
		is("isendrecv", "", scenario, "isendrecv peer=1 request=0; wait request=0", "sendrecv peer=0"),
		is("send to self", "unsafe-send?", scenario, "send peer=0 comm=self; recv peer=0 comm=self"),
		is("tags out of order", "unsafe-send?", scenario, "send peer=1 tag=1; send peer=1 tag=2", "recv peer=0 tag=2; recv peer=0 tag=1"),
		is("a third rank settles the wildcard", "deadlock", recorded, "ssend peer=1 …",
			`irecv peer=any request=1 outcomes=[{"source":2}]; bcast root=1; bcast root=0 …`, "bcast root=1; isend peer=1 request=1; bcast root=0 …"),
		is("wrong tag", "deadlock", hung, "send peer=1 tag=1; finalize …", "recv peer=0 tag=2 …"),
		is("sends that never returned", "deadlock", recorded, "send peer=1 …", "send peer=0 …"),
		is("sends just entered", "deadlock?", busy, "send peer=1 start_ns=1500 …", "send peer=0 start_ns=1500 …"),
		is("sends read while the job runs", "", live, "send peer=1 …", "send peer=0 …"),
		is("both die of a bad argument", "invalid-argument", recorded, "recv peer=1 count=-1 …", "recv peer=0 count=-1 …"),
		is("peer still computing", "stall?", hung, "recv peer=1 …", "init"),
		is("peer missing", "stall?", hung, "recv peer=1 …", ""),
		is("peer in an unmodelled call", "stall?", hung, "recv peer=1 …", "unmodelled name=win_fence …"),
		is("peer finalized", "deadlock", recorded, "recv peer=1 …", "finalize …"),
		is("any source, one rank still free", "stall?", hung, "recv peer=any …", "recv peer=0 …", "init"),
		is("any source, no rank free", "deadlock", hung, "recv peer=any …", "recv peer=0 …", "finalize"),
		is("waitall needs the cycle too", "deadlock", hung, "irecv peer=1 request=1; irecv peer=2 request=2; waitall requests=[1,2] …", "recv peer=0 …", "init"),
		is("waitany has a way out", "stall?", hung, "irecv peer=1 request=1; irecv peer=2 request=2; waitany requests=[1,2] …", "recv peer=0 …", "init"),
		is("waitany on an unmodelled request", "stall?", hung, `irecv peer=1 request=1; waitany requests=[1,"unknown"] …`, "recv peer=0 …"),
		is("endless polls", "deadlock?", hung, "iprobe peer=1 flag=false repeat=900", "recv peer=0 …"),
		is("polls in a moving job", "", busy, "iprobe peer=1 flag=false repeat=900", "recv peer=0 …"),
		is("a scenario's poll gives up", "", scenario, "iprobe peer=1; improbe peer=1 message=1; mrecv message=1", ""),
		is("a matched probe is not the receive", "deadlock", scenario, "ssend peer=1; send peer=1 tag=1", "mprobe peer=0; recv peer=0 tag=1; mrecv"),
		is("probe then receive", "", scenario, "ssend peer=1", "probe peer=any tag=any; recv peer=0"),
		is("an idle listener hides nothing", "deadlock", hung, "irecv peer=any tag=9 request=1; recv peer=1 …", "recv peer=0 …"),
		is("threads may yet send", "deadlock?", hung+`, "processes": [{"thread_multiple": true, "own_threads": true}, {}]`, "recv peer=1 …", "recv peer=0 …"),
		is("asking for threads is not using them", "deadlock", hung+`, "processes": [{"thread_multiple": true}, {}]`, "recv peer=1 …", "recv peer=0 …"),
		is("threads have no order", "", recorded, "recv peer=1 got=1/0/1; send peer=1 thread=1"+fin, "recv peer=0 got=0/0/1; send peer=0"+fin),
	)
}

func TestChoicesAreNoFindings(t *testing.T) {
	runCases(t,
		is("a wildcard order that only buffering gives", "", recorded,
			"recv peer=any got=2/0/1; recv peer=any got=1/0/1"+fin, "send peer=0; send peer=2"+fin, "recv peer=1; send peer=0"+fin),
		is("a test that succeeded by buffering", "", recorded,
			"isend peer=1 request=1; test request=1; recv peer=1"+fin, "isend peer=0 request=1; test request=1; recv peer=0"+fin),
		is("a waitany that could have taken another", "", recorded,
			"isend peer=1 request=1; irecv peer=1 tag=5 request=2; waitany requests=[1,2] got=////0; send peer=1 tag=6; wait request=2"+fin,
			"send peer=0 tag=5; recv peer=0 tag=6; recv peer=0"+fin),
		is("a cancel that lost", "", recorded,
			"isend peer=1 request=1; cancel request=1; wait request=1 status={}; barrier"+fin, "barrier; recv peer=0"+fin),
		is("a cancel that won", "", recorded,
			`irecv peer=1 request=1; cancel request=1; wait request=1 status={"cancelled":true}; recv peer=1 count=8 got=1/0/8`+fin, "send peer=0 count=8"+fin),
		is("a cancel without its outcome", "", recorded,
			"irecv peer=1 request=1; cancel request=1; request_free request=1; recv peer=1 count=8 got=1/0/8"+fin, "send peer=0 count=8"+fin),
		is("a cancel beyond the cut", "", live, "irecv peer=1 request=1", "send peer=0 count=8"+fin),
		is("a freed wildcard", "request-leak?", recorded,
			"irecv peer=any request=1 count=8; request_free request=1; recv peer=1 got=1/0/1"+fin, "send peer=0 count=8; send peer=0"+fin, "finalize"),
		is("a scenario's race", "", scenario, "recv peer=any count=8; recv peer=any", "send peer=0 count=8", "send peer=0"),
		is("overtaking allowed", "", recorded,
			"comm_set_info allow_overtaking=true; send peer=1 count=1; send peer=1 count=2"+fin,
			"comm_set_info allow_overtaking=true; recv peer=0 count=2 got=0/0/2; recv peer=0 got=0/0/1"+fin),
		is("requests that share a handle", "", recorded,
			"isend peer=1 request=1 buffer=64; isend peer=1 tag=1 request=2 buffer=128; wait request=1 guessed=true; recv peer=1 buffer=128; wait request=2"+fin,
			"recv peer=0 tag=1; send peer=0; recv peer=0"+fin),
	)
}

func TestMessages(t *testing.T) {
	runCases(t,
		is("too long", "truncation", scenario, "send peer=1 count=5 type=int", "recv peer=0 count=4 type=int"),
		is("too long for the only sender's wildcard", "truncation", scenario, "send peer=1 count=5", "recv peer=any count=4", ""),
		is("an abort before the status", "truncation", crashed, "send peer=1; send peer=1 count=5", "recv peer=any got=0/0/1; recv peer=any got=2/0/1; recv peer=any …", "send peer=1"),
		is("shorter", "", scenario, "send peer=1 count=3 type=int", "recv peer=0 count=4 type=int"),
		is("other type", "type-mismatch", scenario, "send peer=1 type=float", "recv peer=0 type=int"),
		is("empty and of another type", "", scenario, "send peer=1 count=0 type=float", "recv peer=0 type=int"),
		is("same signature", "", scenario, "send peer=1 type=vector(3,2,4,int)", "recv peer=0 count=6 type=int"),
		is("packed", "", scenario, "send peer=1 count=8 type=packed", "recv peer=0 type=double"),
		is("bytes against doubles", "type-mismatch?", scenario, "send peer=1 count=8", "recv peer=0 type=double"),
		is("never received", "unmatched-send", scenario, "send peer=1", ""),
		is("not received yet", "", recorded, "send peer=1"+fin, "init"),
		is("to no process", "", scenario, "send peer=proc_null; recv peer=proc_null"),
		is("ready before the barrier", "ready-send unsafe-send?", scenario, "rsend peer=1; barrier", "barrier; recv peer=0"),
		is("ready after the barrier", "", scenario, "barrier; rsend peer=1", "irecv peer=0 request=1; barrier; wait request=1"),
		is("ready by way of a third rank", "", scenario, "recv peer=2; rsend peer=1", "irecv peer=0 request=1; send peer=2; wait request=1", "recv peer=1; send peer=0"),
		is("ready after an ssend", "", scenario, "ssend peer=1 tag=1; rsend peer=1", "irecv peer=0 request=1; recv peer=0 tag=1; wait request=1"),
		is("ready after its own broadcast", "ready-send", scenario, "bcast root=0; rsend peer=1", "irecv peer=0 request=1; bcast root=0; wait request=1"),
		is("ready after the receiver's broadcast", "", scenario, "bcast root=1; rsend peer=1", "irecv peer=0 request=1; bcast root=1; wait request=1"),
		is("ready by luck", "ready-send?", recorded, "rsend peer=1 start_ns=900"+fin, "recv peer=0 start_ns=5"+fin),
		is("ready after an unmodelled fence", "", recorded, "unmodelled name=win_fence; rsend peer=1"+fin, "irecv peer=0 request=1; unmodelled name=win_fence; wait request=1"+fin),
		is("across an inter-communicator", "", scenario+inter, "send peer=1 comm=x; bcast root=root comm=x", "bcast root=0 comm=x", "recv peer=0 comm=x; bcast root=0 comm=x"),
		is("after a split", "", scenario,
			"comm_split newcomm=h key=2; send peer=0 comm=h; comm_free comm=h", "comm_split newcomm=h color=undefined", "comm_split newcomm=h key=1; recv peer=1 comm=h; comm_free comm=h"),
		is("on a duplicate", "deadlock handle-leak?", scenario, "comm_dup newcomm=d; send peer=1 comm=d", "comm_dup newcomm=d; recv peer=0"),
	)
}

func TestBuffersAndHandles(t *testing.T) {
	const column = "type=vector(4,1,4,int)"
	twoSends := "send peer=0 count=4 type=int; send peer=0 count=4 type=int"
	runCases(t,
		is("two receives", "buffer-overlap", scenario, "irecv peer=1 request=1 buffer=0 count=4 type=int; recv peer=1 buffer=12 count=4 type=int; wait request=1", twoSends),
		is("adjacent", "", scenario, "irecv peer=1 request=1 buffer=0 count=4 type=int; recv peer=1 buffer=16 count=4 type=int; wait request=1", twoSends),
		is("columns", "", scenario, "irecv peer=1 request=1 buffer=0 "+column+"; recv peer=1 buffer=4 "+column+"; wait request=1", twoSends),
		is("one column, a row lower", "buffer-overlap", scenario, "irecv peer=1 request=1 buffer=0 "+column+"; recv peer=1 buffer=16 "+column+"; wait request=1", twoSends),
		is("two sends", "", scenario, "isend peer=1 request=1 buffer=8; send peer=1 buffer=8; wait request=1", "recv peer=0; recv peer=0"),
		is("aliased sendrecv", "buffer-overlap", scenario, "sendrecv peer=0 buffer=8 recv_buffer=8"),
		is("sendrecv_replace", "", scenario, "sendrecv_replace peer=0 buffer=8"),
		is("aliased allreduce", "buffer-overlap", scenario, "allreduce buffer=8 recv_buffer=8"),
		is("in place", "", scenario, "allreduce buffer=in_place recv_buffer=8"),
		is("a type that overlaps itself", "buffer-overlap", scenario, "recv peer=1 type=vector(2,2,1,int)", "send peer=0 type=vector(2,2,1,int)"),
		is("changed in flight", "buffer-modified", recorded, "isend peer=1 request=1 digest=00000001; wait request=1 got=///00000002"+fin, "recv peer=0 got=0/0/1/00000002"+fin),
		is("changed after get_status", "handle-leak?", recorded,
			"send_init peer=1 request=1; start request=1 started=[{\"digest\":\"00000001\"}]; request_get_status request=1 got=///00000001; wait request=1 got=///00000002"+fin, "recv peer=0"+fin),
		is("never waited for", "request-leak", scenario, "isend peer=1 request=1", "recv peer=0"),
		is("overwritten", "request-leak", scenario, "isend peer=1 request=1; isend peer=1 request=1; wait request=1", "recv peer=0; recv peer=0"),
		is("freed", "", scenario, "isend peer=1 request=1; request_free request=1", "recv peer=0"),
		is("job stopped first", "", recorded, "isend peer=1 request=1", "recv peer=0"+fin),
		is("probed and dropped", "request-leak", scenario, "bsend peer=1", "mprobe peer=0"),
		is("persistent", "", scenario, "send_init peer=1 request=0; start request=0; wait request=0; start request=0; wait request=0; request_free request=0", "recv peer=0; recv peer=0"),
		is("a type never freed", "handle-leak?", scenario, "type_create "+column+"; type_create "+column+"; type_free "+column),
		is("a type freed", "", scenario, "type_create "+column+"; type_free "+column),
	)
}

func TestArguments(t *testing.T) {
	for _, call := range []string{
		"send peer=1", "send peer=-1", "send peer=any", "send peer=0 tag=-3", "send peer=0 tag=any", "recv peer=0 count=-1",
		"send peer=0 type=null", "send peer=0 comm=null", "send peer=0 uncommitted=true", "bcast root=1", "allreduce op=null",
		"gatherv counts=[1,1]", "wait request=4", "start request=null", "buffer_attach size=4; bsend peer=0 count=8",
		"send peer=0 count=4611686018427387904 type=double", "type_commit type=int error=type", "send peer=0 buffer=0 error=other",
		"group_create name=group_incl id=0 group=[0,0]; group_free id=0",
	} {
		runCases(t, is(call, "invalid-argument", scenario, call))
	}
	runCases(t,
		is("over the tag bound", "invalid-argument", `, "tag_ub": 32767`, "send peer=proc_null tag=32768"),
		is("at the tag bound", "", `, "tag_ub": 32767`, "send peer=proc_null tag=32767"),
		is("not significant off the root", "", scenario, "gather root=0", "gather root=0 recv_count=-1 recv_type=null"),
	)
}

func TestCollectives(t *testing.T) {
	runCases(t,
		is("other call", "collective-mismatch", scenario, "barrier", "bcast"),
		is("blocking against nonblocking", "collective-mismatch", scenario, "barrier", "ibarrier request=1; wait request=1"),
		is("other root", "collective-mismatch", scenario, "bcast root=0", "bcast root=1"),
		is("other operator", "collective-mismatch", scenario, "allreduce op=sum", "allreduce op=max"),
		is("longer buffer", "collective-mismatch", scenario, "bcast count=1 type=int", "bcast count=2 type=int"),
		is("other type", "collective-mismatch", scenario, "allgather type=int", "allgather type=float"),
		is("same signature", "", scenario, "bcast count=2 type=int", "bcast type=contiguous(2,int)"),
		is("gatherv", "", scenario, "gatherv count=1 counts=[1,3]", "gatherv count=3"),
		is("gatherv off by one", "collective-mismatch", scenario, "gatherv count=1 counts=[1,3]", "gatherv count=2"),
		is("alltoallv", "", scenario, "alltoallv counts=[1,2] recv_counts=[1,3]", "alltoallv counts=[3,4] recv_counts=[2,4]"),
		is("alltoallv not transposed", "collective-mismatch", scenario, "alltoallv counts=[1,2]", "alltoallv counts=[3,4]"),
		is("allgatherv in place", "", scenario, "allgatherv buffer=in_place count=0 counts=[1,2]", "allgatherv count=2 counts=[1,2]"),
		is("scatter in place", "", scenario, "scatter count=2 recv_buffer=in_place recv_count=0", "scatter count=0 recv_count=2"),
		is("reduce_scatter", "collective-mismatch", scenario, "reduce_scatter counts=[1,2]", "reduce_scatter counts=[2,1]"),
		is("only the root broadcasts", "collective-mismatch", scenario, "bcast root=0", ""),
		is("one rank skips the barrier", "deadlock", scenario, "barrier", "barrier", ""),
		is("relies on an early broadcast", "unsafe-send?", scenario, "bcast root=0; send peer=1", "recv peer=0; bcast root=0"),
		is("relies on an early barrier", "deadlock", scenario, "barrier; send peer=1", "recv peer=0; barrier"),
		is("nonblocking barrier", "", scenario, "ibarrier request=1; send peer=1; wait request=1", "recv peer=0; ibarrier request=1; wait request=1"),
		is("an empty allreduce need not synchronize", "unsafe-send?", recorded, "allreduce count=0; send peer=1"+fin, "recv peer=0; allreduce count=0"+fin),
		is("inter-communicator reduce", "", scenario+inter, "reduce root=0 comm=x count=2", "reduce root=root comm=x count=2", "reduce root=proc_null comm=x count=0"),
	)
}

func TestNeighborhoods(t *testing.T) {
	// A line of three ranks.
	const left, middle, right = `neighbor_allgather sources=["null",1]`, "neighbor_allgather sources=[0,2]", "neighbor_allgather sources=[1]"
	const posted = "irecv peer=0 request=1;"
	runCases(t,
		is("a line", "", scenario, left, middle, right),
		is("no topology", "invalid-argument", scenario, "neighbor_allgather"),
		is("no such neighbor", "invalid-argument", scenario, "neighbor_allgather sources=[1]"),
		is("an edge twice, at one end", "collective-mismatch", scenario, "neighbor_allgather sources=[1,1]", "neighbor_allgather sources=[0]"),
		is("waits for a rank that is no neighbor", "unsafe-send?", scenario, left+"; send peer=2", middle, "recv peer=0;"+right),
		is("waits for its second neighbor", "deadlock", scenario, left, middle+"; send peer=2", "recv peer=1;"+right),
		is("left before that came", "early-completion", recorded, left+fin, middle+"; send peer=2"+fin, "recv peer=1;"+right+fin),
		is("a neighbor has posted", "", scenario, left+"; rsend peer=1", posted+middle+"; wait request=1", right),
		is("another rank need not have", "ready-send", scenario, left+"; rsend peer=2", middle, posted+right+"; wait request=1"),
		is("the second block is the send buffer", "buffer-overlap", scenario, left, middle+" buffer=9 recv_buffer=8", right),
		is("the block of no process is", "", scenario, left+" buffer=8 recv_buffer=8", middle, right),
	)
}

func TestLibraryFaults(t *testing.T) {
	const wrongExtent = "\n" + `{"define": "type", "name": "v", "type": "vector(2, 1, 2, int)", "library": {"size": 8, "extent": 16, "true_extent": 12}}`
	twoSends := "send peer=1 digest=0000000a; send peer=1 digest=0000000b" + fin
	runCases(t,
		is("in order", "", recorded, twoSends, "recv peer=0 got=0/0/1/0000000a; recv peer=0 got=0/0/1/0000000b"+fin),
		is("swapped", "overtaking", recorded, twoSends, "recv peer=0 got=0/0/1/0000000b; recv peer=0 got=0/0/1/0000000a"+fin),
		is("corrupted", "payload", recorded, twoSends, "recv peer=0 got=0/0/1/0000000a; recv peer=0 got=0/0/1/0000000c"+fin),
		is("padding of long double", "", recorded, "send peer=1 type=long_double digest=0000000a"+fin, "recv peer=0 type=long_double got=0/0/16/0000000b"+fin),
		is("any tag skips one", "overtaking", recorded,
			"bsend peer=1 tag=1; bsend peer=1 tag=2"+fin, "recv peer=0 tag=any got=0/2/1; recv peer=0 tag=any got=0/1/1"+fin),
		is("the later receive goes first", "overtaking", recorded, "barrier; send peer=1 tag=1; send peer=1 tag=2"+fin,
			"irecv peer=0 tag=any request=1; irecv peer=0 tag=1 request=2; barrier; wait request=1 got=0/2/1; wait request=2 got=0/1/1"+fin),
		is("an earlier receive took the first", "", recorded, "barrier; send peer=1 tag=1; send peer=1 tag=2"+fin,
			"irecv peer=0 tag=1 request=2; irecv peer=0 tag=any request=1; barrier; wait request=1 got=0/2/1; wait request=2 got=0/1/1"+fin),
		is("wrong count", "status", recorded, "send peer=1 count=4"+fin, "recv peer=0 count=8 got=0/0/8"+fin),
		is("wrong count from a probe", "status", recorded, "send peer=1 count=4"+fin, "probe peer=0 got=0/0/3; recv peer=0 count=8"+fin),
		is("wrong tag", "status", recorded, "send peer=1 tag=3"+fin, "recv peer=0 tag=3 got=0/4/1"+fin),
		is("wrong source of a wildcard", "status", recorded, "send peer=1"+fin, "recv peer=any got=2/0/1"+fin, "finalize"),
		is("no process", "status", recorded, "recv peer=proc_null got=0/0/0"+fin),
		is("truncation reported", "truncation", recorded, "send peer=1 count=4"+fin, "recv peer=0 error=truncate got=0/0/77"+fin),
		is("truncation passed over", "status truncation", recorded, "send peer=1 count=4"+fin, "recv peer=0 got=0/0/1"+fin),
		is("ssend ends early", "early-completion", recorded, "ssend peer=1; barrier"+fin, "barrier; recv peer=0"+fin),
		is("issend tests true early", "early-completion", recorded, "issend peer=1 request=1; test request=1; barrier"+fin, "barrier; recv peer=0"+fin),
		is("barrier ends early", "early-completion", recorded, "barrier; send peer=1"+fin, "recv peer=0; barrier"+fin),
		is("both stay blocked", "lost-message", hung, "send peer=1 …", "recv peer=0 …"),
		is("dropped after buffering", "lost-message", hung, "send peer=1; finalize …", "recv peer=any …"),
		is("merely stopped", "", busy, "send peer=1 …", "recv peer=0 …"),
		is("killed", "", crashed, "send peer=1 …", "recv peer=0 …"),
		is("a huge message takes time", "stall?", hung, "send peer=1 count=8000000000 …", "recv peer=0 count=8000000000 …"),
		is("the sender is outside the library", "stall?", hung, "isend peer=1 request=1", "recv peer=0 …"),
		is("other bounds", "datatype?", recorded+wrongExtent, "type_create type=v; type_free type=v"+fin),
		is("judged with the library's extent", "buffer-overlap datatype?", recorded+wrongExtent,
			"irecv peer=1 request=1 type=v count=2 buffer=100; irecv peer=1 request=2 buffer=124", ""),
	)
}

func TestDeadlockShowsItsCycleAndFoldsTheRest(t *testing.T) {
	ranks := []string{"recv peer=2 …", "recv peer=0 …", "recv peer=1 …", "recv peer=0 …", "recv peer=3 …", "barrier …", "barrier …"}
	report := judge(t, script(hung, ranks...))
	if len(report.Findings) != 1 {
		t.Fatalf("want one finding, got %+v", report.Findings)
	}
	f := report.Findings[0]
	if !slices.Equal(f.Cycle, []traces.WorldRank{0, 2, 1}) || !slices.Equal(f.Behind, []traces.WorldRank{3, 4, 5, 6}) {
		t.Errorf("cycle %v and behind %v, want 0 2 1 and 3 to 6", f.Cycle, f.Behind)
	}
}

func TestALoopIsOneFinding(t *testing.T) {
	loop := func(peer int) string {
		return strings.Repeat(fmt.Sprintf("send peer=%d count=512 at=halo.c:41; recv peer=%[1]d count=512 at=halo.c:42;", peer), 250)
	}
	report := judge(t, script(scenario, loop(1), loop(0), loop(3), loop(2)))
	if len(report.Findings) != 1 {
		t.Fatalf("want one finding, got %+v", report.Findings)
	}
	f := report.Findings[0]
	if f.Kind != check.UnsafeSend || f.Count != 250 || len(f.Ranks) != 4 || f.Buffered != 512 || f.Events[0].Source != "halo.c:41" {
		t.Errorf("got %+v", f)
	}
	if report.Messages != 1000 || report.Bytes != 512000 {
		t.Errorf("counted %d messages of %d bytes", report.Messages, report.Bytes)
	}
}

func Example() {
	trace, _ := traces.Parse([]byte(`{"format": "rndv-trace", "version": 1, "ranks": 2}
{"rank": 0, "call": "recv", "peer": 1}
{"rank": 1, "call": "recv", "peer": 0}`))
	report, _ := check.Trace(trace)
	fmt.Println(report.Findings[0].Kind, "-", report.Findings[0].Message)
	// Output: deadlock - ranks 0 and 1 wait for each other
}

func TestAFreedCommunicatorIsJudgedToTheEnd(t *testing.T) {
	const dup, free = "comm_dup newcomm=d; ", "comm_free comm=d"
	runCases(t,
		is("a message is left", "unmatched-send", scenario, dup+"bsend peer=1 comm=d; "+free, dup+free),
		is("a collective is left", "deadlock", scenario, dup+"ibarrier comm=d request=0; "+free+"; barrier; wait request=0", dup+free+"; barrier"),
		is("a transfer outlives it", "truncation", scenario, dup+"isend peer=1 comm=d count=8 request=0; "+free+"; wait request=0",
			dup+"irecv peer=0 comm=d count=4 request=0; "+free+"; wait request=0"),
		is("persistent requests outlive it", "", scenario,
			dup+"send_init peer=1 comm=d request=0; "+free+"; barrier; start request=0; wait request=0; request_free request=0",
			dup+"recv_init peer=0 comm=d request=0; "+free+"; barrier; start request=0; wait request=0; request_free request=0"),
	)
}
