package check_test

import (
	"strings"
	"testing"
)

func TestThreads(t *testing.T) {
	const otherThread = "iprobe peer=any tag=99 flag=false thread=1; "
	runCases(t,
		is("a send blocks only its thread", "", scenario, "ssend peer=1; recv peer=1 thread=1", "ssend peer=0; recv peer=0 thread=1"),
		is("a thread's own order counts", "unsafe-send?", scenario, otherThread+"send peer=1; recv peer=1", otherThread+"send peer=0; recv peer=0"),
		is("two threads in a cycle", "deadlock", scenario,
			"recv peer=1 thread=1; barrier; send peer=1 thread=1", "barrier; recv peer=0 thread=2; send peer=0 thread=2"),
		is("a truncation beside a thread", "truncation", scenario, otherThread+"recv peer=1", "send peer=0 count=2"),
		is("tags in any order", "", scenario, "send peer=1 tag=1; send peer=1 tag=2 count=2 thread=1", "recv peer=0 tag=2 count=2; recv peer=0 tag=1"),
		is("one tag for all, too small for any", "truncation", scenario, "send peer=1 count=2; send peer=1 count=2 thread=1", "recv peer=0; recv peer=0"),
		is("one tag for all, and a message too many", "unmatched-send", scenario, "bsend peer=1; bsend peer=1 thread=1", "recv peer=0"),
		is("a request handed over", "", scenario,
			"irecv peer=1 request=1 buffer=8; wait request=1 thread=1; recv peer=1 buffer=8", "send peer=0; send peer=0"),
		is("a request that no thread completes", "request-leak", scenario, "isend peer=1 request=1 thread=1", "recv peer=0"),
		is("a type freed by another thread", "", scenario, "recv peer=1; type_create "+vector+"; type_free thread=1 "+vector, "send peer=0"),
		is("collectives in turn", "", scenario, "recv peer=1 thread=1; barrier thread=1; bcast", "send peer=0; barrier; bcast"),
		is("a thread outside MPI may yet send", "stall?", hung, "barrier comm=self thread=1; recv peer=1 …", "recv peer=0 …"),
		is("a message that no thread receives", "unmatched-send", scenario, "bsend peer=1", otherThread),
		is("a thread that begins late", "", scenario, strings.Repeat("isend peer=1 request=1; request_free request=1; ", 2000)+"ssend peer=1 tag=1; recv peer=1 thread=1",
			"ssend peer=0; "+strings.Repeat("recv peer=0; ", 2000)+"recv peer=0 tag=1"),
		is("a window used in turn", "", scenario, win+"win_lock_all win=w;"+put16+" thread=1; win_flush_all win=w;"+get16+" thread=2; win_unlock_all win=w;"+free),
	)
}

func TestThreadsThatShareAnEnvelopeAreUndecidedWhereThePairingMatters(t *testing.T) {
	const sends = "send peer=1 digest=0000000a; send peer=1 digest=0000000b thread=1" + fin
	for _, c := range []struct {
		complete     bool
		header       string
		first, other string
	}{
		{true, recorded, sends, "recv peer=0 got=0/0/1/0000000b; recv peer=0 got=0/0/1/0000000a" + fin},
		{false, recorded, sends, "recv peer=0 got=0/0/1/0000000b; recv peer=0 got=0/0/1/0000000b" + fin},
		{false, scenario, "send peer=1 count=2; send peer=1 thread=1", "recv peer=0 count=2; recv peer=0 count=3"},
		{false, scenario, "send peer=1; recv peer=1; send peer=1 thread=1; recv peer=1 thread=1", "send peer=0; send peer=0; recv peer=0; recv peer=0"},
	} {
		if report := judge(t, script(c.header, c.first, c.other)); len(report.Findings) > 0 || report.Complete != c.complete {
			t.Errorf("%s: complete is %t, with %+v", c.other, report.Complete, report.Findings)
		}
	}
}
