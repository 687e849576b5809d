package check_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// A clause is one rule of the checker: a program that keeps it, and one like it that does not.
// Both are Scripts with the ranks separated by "|".
type clause struct {
	section, name, header string
	legal, wrong          string
	kind                  check.Kind
	ranks                 []traces.WorldRank
	calls                 string // that the finding names, each as rank:index:call
}

type ranks = []traces.WorldRank

const (
	vector    = "type=vector(2,1,2,int)"
	simulated = `, "kind": "simulation", "direct_accesses": true`
	shared    = "armci_malloc address=4096 size=1024; "
	mutexes   = "armci_create_mutexes count=1; "
	win       = "win_allocate win=w size=64; "
	fence     = "win_fence win=w; "
	free      = "win_free win=w"
	open      = "file_open file=f path=data amode=rdwr; "
	closed    = "file_close file=f"
	parts     = "; start request=1; pready request=1 partitions=[0,1]; wait request=1; request_free request=1"
	putting   = " | win_create win=w size=8; " + fence + "put win=w target=0; " + fence + free
	declared  = "\n" + `{"define": "object", "id": 1, "storage": "stack", "name": "d", "type": "double[4]", "layout": {"class": "real", "size": 8, "count": 4}}`
	inD       = ` buffer=64 memory={"send":{"object":1,"size":32}}`
	misjudged = recorded + "\n" +
		`{"define": "type", "name": "v", "type": "vector(2, 1, 2, int)", "library": {"size": 8, "extent": 16, "true_extent": 12}}`
)

// inFence is a rank that makes some calls between two fences.
func inFence(calls string) string { return win + fence + calls + "; " + fence + free }

// touching is a call's field that says what was done to the byte at 64 before it.
func touching(kind string) string {
	return ` memory={"touches":[{"kind":"` + kind + `","address":64,"bytes":1}]}`
}

func level(name string) string { return recorded + `, "processes": [{"thread_level": "` + name + `"}]` }

var standard = []clause{
	{"2.3", "a buffer that is written is no other argument", scenario,
		"sendrecv peer=0 buffer=8 recv_buffer=9", "sendrecv peer=0 buffer=8 recv_buffer=8",
		check.BufferOverlap, ranks{0}, "0:0:sendrecv 0:0:sendrecv"},
	{"2.5.1", "an opaque object is freed", scenario,
		"type_create " + vector + "; type_free " + vector, "type_create " + vector,
		check.HandleLeak, ranks{0}, "0:0:type_create"},

	{"3.2.1", "a destination is a rank of the communicator", scenario,
		"send peer=1 | recv peer=0", "send peer=2 | ",
		check.InvalidArgument, ranks{0}, "0:0:send"},
	{"3.2.2", "a buffer lies within its variable", declared,
		"bcast type=double count=4" + inD, "bcast type=double count=5" + inD,
		check.BufferSize, ranks{0}, "0:0:bcast"},
	{"3.3.1", "a datatype is that of its variable", declared,
		"bcast type=double count=4" + inD, "bcast type=float count=4" + inD,
		check.BufferType, ranks{0}, "0:0:bcast"},
	{"3.7.2", "a buffer outlives its operation", scenario,
		"isend peer=1 buffer=64 request=1; wait request=1; compute time=1" + touching("free") + " | recv peer=0",
		"isend peer=1 buffer=64 request=1; wait request=1" + touching("free") + " | recv peer=0",
		check.BufferFreed, ranks{0}, "0:0:isend 0:1:free"},
	{"12.2.5", "memory outlives its window", scenario,
		"win_create win=w address=64 size=8; " + free + "; compute time=1" + touching("leave"),
		"win_create win=w address=64 size=8; " + free + touching("leave"),
		check.BufferFreed, ranks{0}, "0:0:win_create 0:1:leave"},
	{"12.7", "what is being put is not loaded", scenario,
		"win_create win=w address=64 size=8; " + fence + fence + free + touching("load") + putting,
		"win_create win=w address=64 size=8; " + fence + "win_fence win=w" + touching("load") + "; " + free + putting,
		check.RMARace, ranks{0, 1}, "1:2:put 0:2:load"},
	{"3.2.3", "tags up to 32767 are portable", scenario,
		"send peer=1 tag=32767 | recv peer=0 tag=any", "send peer=1 tag=32768 | recv peer=0 tag=any",
		check.Portability, ranks{0}, "0:0:send"},
	{"3.2.4", "a message fits its receive", scenario,
		"send peer=1 count=4 | recv peer=0 count=4", "send peer=1 count=5 | recv peer=0 count=4",
		check.Truncation, ranks{0, 1}, "0:0:send 1:0:recv"},
	{"3.2.4", "only an overflow is an overflow error", recorded,
		"send peer=1 | recv peer=0 got=0/0/1", "send peer=1 | recv peer=0 error=truncate got=0/0/1",
		check.Status, ranks{0, 1}, "0:0:send 1:0:recv"},
	{"3.2.4", "a receive gets the message's bytes", recorded,
		"send peer=1 digest=0000000a | recv peer=0 got=0/0/1/0000000a", "send peer=1 digest=0000000a | recv peer=0 got=0/0/1/0000000b",
		check.Payload, ranks{0, 1}, "0:0:send 1:0:recv"},
	{"3.2.5", "a status has the message's tag", recorded,
		"send peer=1 tag=3 | recv peer=0 tag=3 got=0/3/1", "send peer=1 tag=3 | recv peer=0 tag=3 got=0/4/1",
		check.Status, ranks{1}, "1:0:recv"},
	{"3.3.1", "basic types match", scenario,
		"send peer=1 " + vector + " | recv peer=0 count=2 type=int", "send peer=1 " + vector + " | recv peer=0 count=2 type=float",
		check.TypeMismatch, ranks{0, 1}, "0:0:send 1:0:recv"},
	{"3.3.1", "MPI_BYTE matches only itself", scenario,
		"send peer=1 count=8 | recv peer=0 count=8", "send peer=1 count=8 | recv peer=0 type=double",
		check.TypeMismatch, ranks{0, 1}, "0:0:send 1:0:recv"},
	{"3.4", "a ready send follows its receive", scenario,
		"barrier; rsend peer=1 | irecv peer=0 request=1; barrier; wait request=1",
		"barrier; rsend peer=1 | barrier; irecv peer=0 request=1; wait request=1",
		check.ReadySend, ranks{0, 1}, "0:1:rsend 1:1:irecv"},
	{"3.4", "a synchronous send waits for its receive", recorded,
		"ssend peer=1; barrier | recv peer=0; barrier", "ssend peer=1; barrier | barrier; recv peer=0",
		check.EarlyCompletion, ranks{0, 1}, "0:0:ssend 1:0:barrier"},
	{"3.5", "a receive waits for its message", scenario,
		"send peer=1; recv peer=1 | recv peer=0; send peer=0", "recv peer=1; send peer=1 | recv peer=0; send peer=0",
		check.Deadlock, ranks{0, 1}, "0:0:recv 1:0:recv"},
	{"3.5", "a safe program needs no buffering", scenario,
		"sendrecv peer=1 | sendrecv peer=0", "send peer=1; recv peer=1 | send peer=0; recv peer=0",
		check.UnsafeSend, ranks{0, 1}, "0:0:send 1:0:send"},
	{"3.5", "a job stands still only where a rank does not come", hung,
		"recv peer=1 got=1/0/1 | send peer=0", "recv peer=1 … | init",
		check.Stall, ranks{0, 1}, "1:0:init 0:0:recv"},
	{"3.5", "messages do not overtake", recorded,
		"bsend peer=1 tag=1; bsend peer=1 tag=2 | recv peer=0 tag=any got=0/1/1; recv peer=0 tag=any got=0/2/1",
		"bsend peer=1 tag=1; bsend peer=1 tag=2 | recv peer=0 tag=any got=0/2/1; recv peer=0 tag=any got=0/1/1",
		check.Overtaking, ranks{0, 1}, "0:0:bsend 0:1:bsend 1:0:recv"},
	{"3.5", "a matched pair makes progress", hung,
		"send peer=1 | recv peer=0 got=0/0/1", "send peer=1 … | recv peer=0 …",
		check.LostMessage, ranks{0, 1}, "0:0:send 1:0:recv"},
	{"3.7.2", "a send's buffer stays as it is", recorded,
		"isend peer=1 request=1 digest=00000001; wait request=1 got=///00000001 | recv peer=0",
		"isend peer=1 request=1 digest=00000001; wait request=1 got=///00000002 | recv peer=0",
		check.BufferModified, ranks{0}, "0:0:isend 0:1:wait"},
	{"3.7.2", "a receive's buffer is left alone", scenario,
		"irecv peer=1 request=1 buffer=8; recv peer=1 buffer=9; wait request=1 | send peer=0; send peer=0",
		"irecv peer=1 request=1 buffer=8; recv peer=1 buffer=8; wait request=1 | send peer=0; send peer=0",
		check.BufferOverlap, ranks{0}, "0:0:irecv 0:1:recv"},
	{"3.7.3", "a receive is completed, not freed", scenario,
		"irecv peer=1 request=1; wait request=1 | send peer=0", "irecv peer=1 request=1; request_free request=1 | send peer=0",
		check.RequestLeak, ranks{0}, "0:0:irecv 0:1:request_free"},
	{"3.7.4", "a poll ends only if its message is sent", hung,
		"iprobe peer=1 flag=false repeat=900; recv peer=1 got=1/0/1 | send peer=0", "iprobe peer=1 flag=false repeat=900 | recv peer=0 …",
		check.Deadlock, ranks{0}, "0:0:iprobe"},
	{"3.8.2", "a matched probe's message is received", scenario,
		"bsend peer=1 | mprobe peer=0; mrecv", "bsend peer=1 | mprobe peer=0",
		check.RequestLeak, ranks{1}, "1:0:mprobe"},

	{"4.2.1", "partitioned buffers have one size", scenario,
		"psend_init peer=1 partitions=2 count=4 request=1" + parts + "| precv_init peer=0 count=8 request=1; start request=1; wait request=1; request_free request=1",
		"psend_init peer=1 partitions=2 count=4 request=1" + parts + "| precv_init peer=0 count=9 request=1; start request=1; wait request=1; request_free request=1",
		check.Truncation, ranks{0, 1}, "0:1:start 1:1:start"},

	{"5.1.6", "a type's bounds follow from its type map", misjudged,
		"", "type_create type=v; type_free type=v",
		check.Datatype, ranks{0}, "0:0:type_create"},
	{"5.1.11", "a receive's entries do not overlap", scenario,
		"send peer=1 type=vector(2,2,1,int) | recv peer=0 count=4 type=int", "send peer=1 count=4 type=int | recv peer=0 type=vector(2,2,1,int)",
		check.BufferOverlap, ranks{1}, "1:0:recv"},

	{"6.1", "a collective's sizes match exactly", scenario,
		"bcast count=2 type=int | bcast type=contiguous(2,int)", "bcast count=1 type=int | bcast count=2 type=int",
		check.CollectiveMismatch, ranks{0, 1}, "0:0:bcast 1:0:bcast"},
	{"6.3", "no rank leaves a barrier before all have entered", recorded,
		"barrier; send peer=1 | barrier; recv peer=0", "barrier; send peer=1 | recv peer=0; barrier",
		check.EarlyCompletion, ranks{0, 1}, "0:0:barrier 1:0:recv"},
	{"6.4", "a broadcast delivers the root's bytes", recorded,
		"bcast digest=0000000a | bcast got=///0000000a", "bcast digest=0000000a | bcast got=///0000000b",
		check.Payload, ranks{0, 1}, "1:0:bcast 0:0:bcast"},
	{"6.9.2", "an operator suits its type", scenario,
		"allreduce op=band type=int", "allreduce op=band type=float", check.InvalidArgument, ranks{0}, "0:0:allreduce"},
	{"6.9.2", "characters are not numbers", scenario,
		"allreduce op=sum type=signed_char", "allreduce op=sum type=char", check.Portability, ranks{0}, "0:0:allreduce"},
	{"6.12", "a collective's request is not freed", scenario,
		"ibarrier request=1; wait request=1", "ibarrier request=1; request_free request=1",
		check.InvalidArgument, ranks{0}, "0:1:request_free 0:0:ibarrier"},
	{"6.14", "collectives come in the same order", scenario,
		"barrier; bcast | barrier; bcast", "barrier; bcast | bcast; barrier",
		check.CollectiveMismatch, ranks{0, 1}, "0:0:barrier 1:0:bcast"},
	{"6.14", "a collective may synchronize", scenario,
		"bcast root=0; send peer=1 | bcast root=0; recv peer=0", "bcast root=0; send peer=1 | recv peer=0; bcast root=0",
		check.UnsafeSend, ranks{0, 1}, "0:0:bcast 1:0:recv"},

	{"8.5.1", "a grid has the same sides on every rank", "\n" + `{"define": "comm", "name": "g", "ranks": [0, 1]}`,
		"cart_create dims=[2,1] newcomm=g; comm_free comm=g | cart_create dims=[2,1] newcomm=g; comm_free comm=g",
		"cart_create dims=[2,1] newcomm=g; comm_free comm=g | cart_create dims=[1,2] newcomm=g; comm_free comm=g",
		check.CollectiveMismatch, ranks{0, 1}, "0:0:cart_create 1:0:cart_create"},
	{"8.5.4", "both ends know an edge", scenario,
		"neighbor_allgather sources=[] destinations=[1] | neighbor_allgather sources=[0] destinations=[]",
		"neighbor_allgather sources=[] destinations=[1] | neighbor_allgather sources=[]",
		check.CollectiveMismatch, ranks{0, 1}, "0:0:neighbor_allgather 1:0:neighbor_allgather"},
	{"8.6.1", "neighbors' signatures match", scenario,
		"neighbor_allgather sources=[1] type=int | neighbor_allgather sources=[0] type=int",
		"neighbor_allgather sources=[1] type=int | neighbor_allgather sources=[0] type=int recv_count=2",
		check.CollectiveMismatch, ranks{0, 1}, "0:0:neighbor_allgather 1:0:neighbor_allgather"},

	{"11.2.1", "MPI_Init comes first", scenario,
		"init; barrier", "barrier; init", check.Lifecycle, ranks{0}, "0:0:barrier"},
	{"11.2.1", "MPI_Init comes once", scenario,
		"init", "init; init", check.Lifecycle, ranks{0}, "0:1:init"},
	{"11.2.1", "only the main thread calls a funneled library", level("funneled"),
		"init; barrier; finalize", "init; barrier thread=1; finalize", check.ThreadSafety, ranks{0}, "0:1:barrier"},
	{"11.2.1", "serialized threads take turns", level("serialized"),
		"barrier start_ns=10 duration_ns=10; barrier thread=1 start_ns=20", "barrier start_ns=10 duration_ns=10; barrier thread=1 start_ns=19",
		check.ThreadSafety, ranks{0}, "0:0:barrier 0:1:barrier"},
	{"11.2.2", "MPI_Finalize comes last", scenario,
		"barrier; finalize", "finalize; barrier", check.Lifecycle, ranks{0}, "0:1:barrier"},
	{"11.2.2", "a process finalizes before it exits", crashed + `, "processes": [{"exit": {"cause": "exit"}}]`,
		"init; finalize", "init; barrier", check.Lifecycle, ranks{0}, "0:1:barrier"},
	{"11.2.2", "a finalized rank sends nothing more", scenario,
		"recv peer=1 | send peer=0", "recv peer=1 | finalize", check.Deadlock, ranks{0, 1}, "0:0:recv"},
	{"11.2.2", "every operation is completed", scenario,
		"isend peer=1 request=1; wait request=1 | recv peer=0", "isend peer=1 request=1 | recv peer=0",
		check.RequestLeak, ranks{0}, "0:0:isend"},
	{"11.2.2", "every message is received", scenario,
		"bsend peer=1 | recv peer=0", "bsend peer=1 | finalize", check.UnmatchedSend, ranks{0}, "0:0:bsend"},
	{"11.4.2", "an abort ends the job", scenario,
		"finalize | finalize", "finalize | abort code=3", check.Aborted, ranks{1}, "1:0:abort"},
	{"11.6.2", "two threads do not complete one request", recorded,
		"ibarrier request=1; wait request=1 start_ns=10 duration_ns=10; wait request=1 thread=1 start_ns=20",
		"ibarrier request=1; wait request=1 start_ns=10 duration_ns=10; wait request=1 thread=1 start_ns=15",
		check.ThreadSafety, ranks{0}, "0:1:wait 0:2:wait"},
	{"11.6.2", "two threads are not in collectives on one communicator", recorded,
		"barrier start_ns=10 duration_ns=10; barrier comm=self thread=1 start_ns=15", "barrier start_ns=10 duration_ns=10; barrier thread=1 start_ns=15",
		check.ThreadSafety, ranks{0}, "0:0:barrier 0:1:barrier"},

	{"12.3", "an origin buffer stays as it is", recorded,
		inFence("put win=w target=0 buffer=8"), inFence("put win=w target=0 buffer=8; win_fence win=w modified=[0]"),
		check.BufferModified, ranks{0}, "0:2:put 0:3:win_fence"},
	{"12.3", "a get's buffer is left alone", scenario,
		inFence("get win=w target=0 buffer=8; put win=w target=0 disp=1 buffer=9"), inFence("get win=w target=0 buffer=8; put win=w target=0 disp=1 buffer=8"),
		check.RMARace, ranks{0}, "0:2:get 0:3:put"},
	{"12.3.1", "a target buffer fits its window", scenario,
		inFence("put win=w target=1 disp=60 type=int") + "|" + inFence(""), inFence("put win=w target=1 disp=61 type=int") + "|" + inFence(""),
		check.OutOfBounds, ranks{0, 1}, "0:2:put 1:0:win_allocate"},
	{"12.3.1", "origin and target have the same basic types", scenario,
		inFence("put win=w target=0 count=2 type=int target_count=1 target_" + vector), inFence("put win=w target=0 type=int target_type=float"),
		check.TypeMismatch, ranks{0}, "0:2:put"},
	{"12.3.1", "a transfer fits where it goes", scenario,
		inFence("get win=w target=0 count=3 target_count=2"), inFence("get win=w target=0 count=2 target_count=3"),
		check.Truncation, ranks{0}, "0:2:get"},
	{"12.5", "an access lies in an epoch", scenario,
		inFence("put win=w target=0"), win + "put win=w target=0; " + free, check.Epoch, ranks{0}, "0:1:put"},
	{"12.5", "an epoch is closed", scenario,
		win + "win_lock win=w target=0; win_unlock win=w target=0; " + free, win + "win_lock win=w target=0; " + free,
		check.Epoch, ranks{0}, "0:2:win_free 0:1:win_lock"},
	{"12.5.2", "a start may wait for its post", scenario,
		win + "win_post win=w group=[0]; win_start win=w group=[0]; win_complete win=w; win_wait win=w; " + free,
		win + "win_start win=w group=[0]; win_post win=w group=[0]; win_complete win=w; win_wait win=w; " + free,
		check.UnsafeSend, ranks{0}, "0:1:win_start"},
	{"12.5.3", "a window is not both locked and exposed", scenario,
		win + "win_post win=w group=[1]; win_wait win=w; barrier; " + free + "|" +
			win + "win_start win=w group=[0]; win_complete win=w; barrier; win_lock win=w target=0; win_unlock win=w target=0; " + free,
		win + "win_post win=w group=[1]; win_wait win=w; " + free + "|" +
			win + "win_start win=w group=[0]; win_complete win=w; win_lock win=w target=0; win_unlock win=w target=0; " + free,
		check.Epoch, ranks{0, 1}, "0:1:win_post 1:3:win_lock"},
	{"12.5.5", "an assertion is true", scenario,
		inFence("win_fence win=w assert=noput; get win=w target=0"), inFence("win_fence win=w assert=noput; put win=w target=0"),
		check.Epoch, ranks{0}, "0:3:put 0:2:win_fence"},
	{"12.7", "puts of one epoch do not overlap", scenario,
		inFence("put win=w target=0") + "|" + inFence("put win=w target=0 disp=1"), inFence("put win=w target=0") + "|" + inFence("put win=w target=0"),
		check.RMARace, ranks{0, 1}, "0:2:put 1:2:put"},
	{"12.7", "concurrent accumulates have one operator", scenario,
		inFence("accumulate win=w target=0 type=int") + "|" + inFence("fetch_and_op win=w target=0 type=int op=no_op"),
		inFence("accumulate win=w target=0 type=int") + "|" + inFence("fetch_and_op win=w target=0 type=int op=max"),
		check.RMARace, ranks{0, 1}, "0:2:accumulate 1:2:fetch_and_op"},
	{"12.7", "a message is not sent from memory that is being put to", scenario,
		"win_create win=w address=4096 size=8; " + fence + fence + "send peer=1 buffer=4096; " + free + "| win_create win=w size=0; " + fence + "put win=w target=0; " + fence + "recv peer=0; " + free,
		"win_create win=w address=4096 size=8; " + fence + "send peer=1 buffer=4096; " + fence + free + "| win_create win=w size=0; " + fence + "put win=w target=0; recv peer=0; " + fence + free,
		check.RMARace, ranks{0, 1}, "0:2:send 1:2:put"},

	{"12.3", "a put's source stays as it is", scenario,
		shared + "armci_nbput peer=0 remote=4096 local=64 bytes=8 handle=1; armci_wait handle=1; store address=64 bytes=8",
		shared + "armci_nbput peer=0 remote=4096 local=64 bytes=8 handle=1; store address=64 bytes=8; armci_wait handle=1",
		check.BufferModified, ranks{0}, "0:1:armci_nbput 0:2:store"},
	{"12.3", "a get's destination is left alone", scenario,
		shared + "armci_nbget peer=0 remote=4096 local=64 bytes=8 handle=1; armci_wait handle=1; load address=64 bytes=8",
		shared + "armci_nbget peer=0 remote=4096 local=64 bytes=8 handle=1; load address=64 bytes=8; armci_wait handle=1",
		check.BufferOverlap, ranks{0}, "0:1:armci_nbget 0:2:load"},
	{"12.3.1", "a put lies within its target's memory", scenario,
		shared + "armci_put peer=1 remote=5112 bytes=8 |" + shared, shared + "armci_put peer=1 remote=5113 bytes=8 |" + shared,
		check.OutOfBounds, ranks{0, 1}, "0:1:armci_put 1:0:armci_malloc"},
	{"12.5.3", "an unlock follows its lock", scenario,
		mutexes + "armci_lock peer=0 mutex=0; armci_unlock peer=0 mutex=0", mutexes + "armci_unlock peer=0 mutex=0",
		check.InvalidArgument, ranks{0}, "0:1:armci_unlock"},
	{"12.7", "conflicting accesses are ordered", scenario,
		shared + "armci_put peer=1 remote=4096 bytes=8; armci_barrier |" + shared + "armci_barrier; load address=4096 bytes=8",
		shared + "armci_put peer=1 remote=4096 bytes=8 |" + shared + "load address=4096 bytes=8",
		check.RMARace, ranks{0, 1}, "0:1:armci_put 1:1:load"},
	{"12.7", "a read sees the writes before it", simulated,
		shared + `store address=4096 data=07; load address=4096 bytes=1 status={"data":"07"}`,
		shared + `store address=4096 data=07; load address=4096 bytes=1 status={"data":"08"}`,
		check.Payload, ranks{0}, "0:2:load"},
	{"12.7.1", "atomics take effect one at a time", simulated,
		shared + "armci_fetch_add peer=0 remote=4096 value=1 old=0 |" + shared + "armci_fetch_add peer=0 remote=4096 value=1 old=1",
		shared + "armci_fetch_add peer=0 remote=4096 value=1 old=0 |" + shared + "armci_fetch_add peer=0 remote=4096 value=1 old=5",
		check.Payload, ranks{1}, "1:1:armci_fetch_add"},
	{"12.7.3", "a lock waits for its holder", scenario,
		mutexes + "armci_lock peer=0 mutex=0; armci_unlock peer=0 mutex=0; armci_lock peer=0 mutex=0; armci_unlock peer=0 mutex=0",
		mutexes + "armci_lock peer=0 mutex=0; armci_lock peer=0 mutex=0",
		check.Deadlock, ranks{0}, "0:2:armci_lock"},

	{"14.2.1", "a file is used as its mode allows", scenario,
		open + "file_write file=f; " + closed, "file_open file=f amode=rdonly; file_write file=f; " + closed,
		check.InvalidArgument, ranks{0}, "0:1:file_write_at 0:0:file_open"},
	{"14.4.5", "no collective access comes between a begin and its end", scenario,
		open + "file_read_all_begin file=f; file_read_all_end file=f; file_read_all file=f; " + closed,
		open + "file_read_all_begin file=f; file_read_all file=f; file_read_all_end file=f; " + closed,
		check.InvalidArgument, ranks{0}, "0:2:file_read_at_all 0:1:file_read_at_all_begin"},
	{"14.6.1", "conflicting accesses to a file are ordered", scenario,
		open + "file_write_at file=f offset=4; barrier; " + closed + "|" + open + "barrier; file_read file=f count=5; " + closed,
		open + "file_write_at file=f offset=4; " + closed + "|" + open + "file_read file=f count=5; " + closed,
		check.FileRace, ranks{0, 1}, "0:1:file_write_at 1:1:file_read_at"},
}

func TestTheStandard(t *testing.T) {
	var tried []string
	for _, c := range standard {
		t.Run(c.section+" "+c.name, func(t *testing.T) {
			header, legal := c.header, strings.Split(c.legal, "|")
			if header == misjudged {
				header, legal = strings.Replace(header, "16", "12", 1), []string{c.wrong}
			}
			for rank := range legal {
				if header == hung {
					legal[rank] += fin
				}
			}
			if found := judge(t, script(header, legal...)).Findings; len(found) > 0 {
				t.Errorf("the legal program has %+v", found)
			}
			found := judge(t, script(c.header, strings.Split(c.wrong, "|")...)).Findings
			if len(found) != 1 {
				t.Fatalf("the wrong program has %+v", found)
			}
			f, calls := found[0], []string{}
			for _, e := range f.Events {
				calls = append(calls, fmt.Sprintf("%d:%d:%s", e.Rank, e.Index, e.Call))
			}
			if f.Kind != c.kind || f.Section != c.section || !slices.Equal(f.Ranks, c.ranks) || strings.Join(calls, " ") != c.calls {
				t.Errorf("found %s of section %s, with ranks %v and calls %v", f.Kind, f.Section, f.Ranks, calls)
			}
			tried = append(tried, f.Rule)
		})
	}
	for _, rule := range declaredRules(t) {
		if !slices.Contains(tried, rule[2]) {
			t.Errorf("no clause breaks the rule %q", rule[2])
		}
	}
}

// declaredRules returns each rule's source, section and text.
func declaredRules(t *testing.T) [][]string {
	source, err := os.ReadFile("rules.go")
	rules := regexp.MustCompile(`= rule\{"([\d.]+)", \w+, \w+,\s*"([^"]+)"`).FindAllStringSubmatch(string(source), -1)
	if err != nil || len(rules) != strings.Count(string(source), "= rule{") {
		t.Fatalf("read only %d rules: %v", len(rules), err)
	}
	return rules
}

func TestEveryCitedSectionExists(t *testing.T) {
	sections := mpitest.Standard(t)
	for _, rule := range declaredRules(t) {
		if sections[rule[1]] == "" {
			t.Errorf("there is no section %s", rule[1])
		}
	}
}
