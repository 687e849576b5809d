package check_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/armcigen"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

func TestOneSided(t *testing.T) {
	const (
		recorded, simulated = `, "kind": "recording"`, `, "kind": "simulation", "direct_accesses": true`

		put, get  = "armci_put peer=2 remote=4096 bytes=64;", "armci_get peer=2 remote=4096 bytes=64;"
		acc       = "armci_acc peer=2 remote=4096 bytes=64 type=double;"
		fence     = "armci_fence peer=2;"
		lockA     = "armci_lock peer=0 mutex=0;"
		unlockA   = "armci_unlock peer=0 mutex=0;"
		lockB     = "armci_lock peer=1 mutex=1;"
		unlockB   = "armci_unlock peer=1 mutex=1;"
		count     = "armci_fetch_add peer=2 remote=5000 value=1"
		column    = "armci_put peer=2 counts=[8,16] remote_strides=[64] remote="
		nbput     = "armci_nbput peer=2 remote=4096 local=64 bytes=64 handle=1"
		nbget     = "armci_nbget peer=2 remote=4096 local=64 bytes=64 handle=1;"
		putFlag   = "armci_put peer=2 remote=4096 data=0707 flag=5000 value=1;"
		awaitFlag = "armci_wait_flag address=5000 value=1;"
	)
	for _, c := range []struct{ name, header, rank0, rank1, rank2, want string }{
		{"put and get", "", put, get, "", "rma-race"},
		{"put and put", recorded, put, put, "", "rma-race"},
		{"get and get", "", get, get, "", ""},
		{"accumulates", "", acc, acc, "", ""},
		{"accumulates of two types", "", acc, strings.Replace(acc, "double", "int", 1), "", "rma-race"},
		{"accumulate and get", "", acc, get, "", "rma-race"},
		{"interleaved columns", "", column + "4096", column + "4104", "", ""},
		{"columns that share one byte", "", column + "4096", column + "5063", "", "rma-race"},
		{"one rank's blocking calls", "", put + get + acc, "", "", ""},
		{"a nonblocking put and its rank's get", "", nbput + ";" + get, "", "", "rma-race"},
		{"the same after a wait", "", nbput + "; armci_wait handle=1;" + get, "", "", ""},
		{"ARMCI's barrier", "", put + "armci_barrier", "armci_barrier;" + get, "armci_barrier", ""},
		{"MPI's barrier alone", "", put + "barrier", "barrier;" + get, "barrier", "rma-race"},
		{"MPI's barrier after a fence", "", put + fence + "barrier", "barrier;" + get, "barrier", ""},
		{"a fence of another rank", "", put + "armci_fence peer=1; send peer=1", "recv peer=0;" + get, "", "rma-race"},
		{"two messages", "", put + fence + "send peer=2", "recv peer=2;" + get, "recv peer=0; send peer=1", ""},
		{"a probe", "", put + fence + "send peer=1", "probe peer=0;" + get + "recv peer=0", "", ""},
		{"a message the wrong way", "", put + fence + "recv peer=1", "send peer=0;" + get, "", "rma-race"},
		{"a broadcast", "", put + fence + "bcast", "bcast;" + get, "bcast", ""},
		{"an unmodelled call", recorded, put + fence + "unmodelled name=file_sync", "unmodelled name=file_sync;" + get, "", ""},
		{"one mutex", recorded, lockA + put + unlockA, lockA + put + unlockA, "", ""},
		{"one mutex in a scenario", "", lockA + put + unlockA, lockA + put + unlockA, "", ""},
		{"two mutexes", recorded, lockA + put + unlockA, lockB + put + unlockB, "", "rma-race"},
		{"a hand-over through a mutex", recorded, lockA + unlockA + get, put + lockA + unlockA, "", ""},
		{"tickets that show the other order", simulated, put + "armci_lock peer=0 mutex=0 ticket=1;" + unlockA, "armci_lock peer=0 mutex=0 ticket=0;" + unlockA + get, "", "rma-race"},
		{"a hand-over through a counter", recorded, count + ";" + get, put + fence + count, "", ""},
		{"a counter that comes too late", recorded, get + count, put + fence + count, "", "rma-race"},
		{"a flag", "", putFlag, "", awaitFlag + "load address=4096 bytes=2", ""},
		{"a flag that is not awaited", "", putFlag, "", "load address=4096 bytes=2", "rma-race"},
		{"a flag that the recorder cannot see awaited", recorded, putFlag, "", get, ""},
		{"a plain put as a flag", recorded, put + "armci_put peer=2 remote=5000 bytes=4", "", get, ""},
		{"a flag that nobody sets", "", "", "", awaitFlag, "deadlock"},
		{"a flag that a plain put sets", "", "armci_put peer=2 remote=5000 data=01000000", "", awaitFlag, ""},
		{"the last byte", "", "armci_put peer=2 remote=8191 bytes=1", "", "", ""},
		{"one byte more", "", "armci_put peer=2 remote=8191 bytes=2", "", "", "out-of-bounds"},
		{"a last row past the end", recorded, column + "7232", "", "", "out-of-bounds"},
		{"one segment of a vector", "", "armci_get peer=2 remote=[4096,9000] lengths=[8,8]", "", "", "out-of-bounds"},
		{"freed memory", "", "armci_free address=4096;" + put, "armci_free address=4096", "armci_free address=4096", "out-of-bounds"},
		{"memory about to be freed", "", put + "armci_free address=4096", "armci_free address=4096", "armci_free address=4096", ""},
		{"a store before the wait", "", nbput + "; store address=127 data=01; armci_wait handle=1", "", "", "buffer-modified"},
		{"a store after it", "", nbput + "; armci_wait handle=1; store address=127 data=01", "", "", ""},
		{"another digest at the wait", recorded, nbput + " digest=00000001; armci_wait handle=1 got=///00000002", "", "", "buffer-modified"},
		{"a load before the wait", "", nbget + "load address=64 bytes=1", "", "", "buffer-overlap"},
		{"locks in two orders", "", lockA + lockB + unlockB + unlockA, lockB + lockA + unlockA + unlockB, "", "deadlock"},
		{"the same, recorded", recorded, lockA + "armci_lock peer=1 mutex=1 …", lockB + "armci_lock peer=0 mutex=0 …", "", "deadlock"},
		{"the same, if it got through", recorded, lockA + lockB + unlockB + unlockA, lockB + lockA + unlockA + unlockB, "", ""},
		{"a holder that may go on", recorded, lockA, "armci_lock peer=0 mutex=0 …", "", ""},
		{"a lock and a message", "", lockA + "send peer=1; recv peer=1;" + unlockA, "recv peer=0;" + lockA + "send peer=0;" + unlockA, "", "deadlock"},
		{"locking twice", "", lockA + lockA, "", "", "deadlock"},
		{"unlocking another's", "", lockA + unlockA, unlockA, "", "invalid-argument"},
		{"no such mutex", "", "armci_lock peer=0 mutex=2", "", "", "invalid-argument"},
		{"a right value", simulated, putFlag, "", awaitFlag + `load address=4096 bytes=2 status={"data":"0707"}`, ""},
		{"a stale value", simulated, putFlag, "", awaitFlag + `load address=4096 bytes=2 status={"data":"0700"}`, "payload"},
		{"a value that an unseen store may explain", recorded, `armci_get peer=2 remote=4096 bytes=1 status={"data":"07"}`, "", "", ""},
		{"atomics in some order", simulated, count + " old=2", count + " old=0", count + " old=1", ""},
		{"a lost update", simulated, count + " old=1", count + " old=0", count + " old=1", "payload"},
	} {
		const setUp = "armci_malloc address=4096 size=4096; armci_create_mutexes count=2;"
		report := judge(t, script(c.header, setUp+c.rank0, setUp+c.rank1, setUp+c.rank2))
		if got := kinds(report); got != c.want {
			t.Errorf("%s: got %q, want %q: %+v", c.name, got, c.want, report.Findings)
		}
		if noted := strings.Contains(strings.Join(report.Undecided, ""), "direct loads and stores"); noted != (c.header == recorded) {
			t.Errorf("%s: the notes are %q", c.name, report.Undecided)
		}
	}
}

// A generated scenario has no race, so neither has any view of it that shows less.
func TestLessOfALegalOneSidedRunIsNoError(t *testing.T) {
	for seed := range uint64(300) {
		s, err := armcigen.RandomSpec(seed).Build()
		if err != nil {
			t.Fatal(err)
		}
		random := rand.New(rand.NewPCG(seed, 0))
		for rank, events := range s.Events {
			events = slices.DeleteFunc(events, func(e traces.Event) bool { return e.Call >= traces.ArmciWaitFlag })
			if s.Events[rank] = events; seed%2 == 0 {
				s.Events[rank] = events[:random.IntN(len(events)+1)]
			}
		}
		recording, err := armcigen.Encode(traces.Header{Kind: traces.Recording, Live: seed%2 == 0}, s.Events)
		if err != nil {
			t.Fatal(err)
		}
		if report, err := check.Trace(recording); err != nil || len(report.Findings) > 0 {
			t.Fatalf("seed %d: %v %+v", seed, err, report)
		}
	}
}
