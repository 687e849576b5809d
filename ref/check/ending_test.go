package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// exits is a header in which each rank's process has the given fields.
func exits(processes ...string) string {
	return recorded + `, "stop": {"reason": "exit", "status": 1, "at_ns": 100}, "processes": [{` + strings.Join(processes, "}, {") + "}]"
}

const (
	segv       = `"exit": {"cause": "signal", "signal": "SIGSEGV", "at_ns": 10}`
	plainExit  = `"exit": {"cause": "exit", "at_ns": 20}`
	truncation = `"exit": {"cause": "library", "error": "truncate", "call": "MPI_Recv()", "at_ns": 10}`
	gaveUp     = `"exit": {"cause": "library", "error": "other", "call": "MPI_Recv()", "at_ns": 10}`
)

func TestBadEnds(t *testing.T) {
	const watched = recorded + `, "stop": {"reason": "exit", "status": 9, "still_ns": 5000000000, "watched": true}`
	runCases(t,
		is("a crash", "aborted", exits(segv, ""), "init", "init; recv peer=0 …"),
		is("an exit after the crash is its effect", "aborted", exits(segv, plainExit), "init", "init"),
		is("an error after an exit is its effect", "lifecycle", exits(plainExit, strings.Replace(gaveUp, "10", "30", 1)), "init", "recv peer=0 …"),
		is("a crash after the job was stopped", "", exits(strings.Replace(segv, "10", "200", 1), ""), "init", "init"),
		is("MPI_Finalize on the way out", "", busy, "finalize start_ns=3000 …", "recv peer=0 …"),
		is("and before it", "deadlock", busy, "finalize start_ns=1000 …", "recv peer=0 …"),
		is("a rank told to stop", "", exits(`"exit": {"cause": "outside"}`, ""), "abort …", "recv peer=0 …"),
		is("an error that a peer on another node may have caused", "aborted?", exits(`"host": "a", `+gaveUp, `"host": "b"`), "recv peer=1 …", "init"),
		is("a rank that dies in a call waits for nobody", "aborted", exits(gaveUp, ""), "recv peer=1 …", "recv peer=0 …"),
		is("a watchdog hides no deadlock", "aborted deadlock",
			recorded+`, "processes": [{"exit": {"cause": "signal", "signal": "SIGABRT", "call": "MPI_Recv()", "at_ns": 9000000000}}, {}]`, "recv peer=1 …", "recv peer=0 …"),
		is("a failure after MPI_Finalize", "", exits(`"exit": {"cause": "exit", "status": 1}`), "init"+fin),
		is("MPI_Abort", "aborted", scenario, "abort code=3", "recv peer=0"),
		is("before MPI_Init", "lifecycle", scenario, "barrier comm=self; init"),
		is("after MPI_Finalize", "lifecycle", scenario, "finalize; send peer=1", ""),
		is("MPI_Init twice", "lifecycle", scenario, "init; init"),
		is("what is always allowed", "", recorded, "unmodelled name=initialized; compute time=1; init; finalize; unmodelled name=error_string"),
		is("a session", "", recorded, "unmodelled name=session_init; barrier comm=self; init; finalize; barrier comm=self"),
		is("killed after standing still", "stall?", watched, "unmodelled name=win_fence …", "barrier …"),
		is("still only since a rank was killed", "", crashed, "unmodelled name=win_fence …", "barrier …"),
		is("all computing", "", hung, "init", "init"),
		is("stuck in MPI_Finalize", "stall?", hung, "finalize …", "finalize …"),
	)
}

func TestARankThatHasEndedLosesNoMessage(t *testing.T) {
	stoppedAt := func(ns string) string {
		return recorded + `, "stop": {"reason": "timeout", "at_ns": 6000000000, "still_ns": 5000000000}, ` +
			`"processes": [{"exit": {"cause": "outside", "at_ns": ` + ns + `}}, {}]`
	}
	for name, c := range map[string]struct {
		header, sender string
		lost           bool
	}{
		"stopped with the job":     {stoppedAt("6000000001"), "send peer=1 …", true},
		"stopped as it fell still": {stoppedAt("1000000000"), "send peer=1 …", false},
		"in another call":          {hung, "isend peer=1 request=1; barrier …", true},
		"in MPI_Abort":             {hung, "isend peer=1 request=1; abort …", false},
	} {
		findings := judge(t, script(c.header, c.sender, "recv peer=0 …")).Findings
		if slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Kind == check.LostMessage }) != c.lost {
			t.Errorf("%s: %+v", name, findings)
		}
	}
}

func TestDetachAndTags(t *testing.T) {
	const attach = "buffer_attach size=1000; "
	runCases(t,
		is("both detach first", "unsafe-send?", scenario, attach+"bsend peer=1; buffer_detach; recv peer=1", attach+"bsend peer=0; buffer_detach; recv peer=0"),
		is("and hang", "deadlock", hung, attach+"bsend peer=1; buffer_detach …", attach+"bsend peer=0; buffer_detach …"),
		is("both receive first", "", scenario, attach+"bsend peer=1; recv peer=1; buffer_detach", attach+"bsend peer=0; recv peer=0; buffer_detach"),
		is("a request outlives the detach", "", scenario, attach+"ibsend peer=1 request=1; bsend peer=1; buffer_detach; wait request=1", "recv peer=0; recv peer=0"),
		is("the highest portable tag", "", scenario, "send peer=1 tag=32767", "recv peer=0 tag=32767"),
		is("one more", "portability?", scenario, "send peer=1 tag=32768", "recv peer=0 tag=any"),
		is("a tag taken from MPI_TAG_UB", "", `, "tag_ub": 8388607`, "send peer=1 tag=8388600", "recv peer=0 tag=8388600"),
	)
}

// Three messages with digests 1, 2 and 3 go to three receives of one MPI_Startall, in every order.
func TestStartallMayStartInAnyOrder(t *testing.T) {
	const receives = "recv_init peer=1 request=0; recv_init peer=1 request=1; recv_init peer=1 request=2; "
	const sends = "send peer=0 digest=00000001; send peer=0 digest=00000002; send peer=0 digest=00000003" + fin
	for _, order := range []string{"123", "132", "213", "231", "312", "321"} {
		var ends string
		for request, digest := range order {
			ends += fmt.Sprintf("wait request=%d got=1/0/1/0000000%c; request_free request=%[1]d; ", request, digest)
		}
		report := judge(t, script(recorded+`, "payload": "digest"`, receives+"startall requests=[0,1,2]; "+ends+fin, sends))
		if report.Verdict != check.Clean || report.Complete != (order == "123" || order == "321") {
			t.Errorf("order %s: %+v", order, report)
		}
		report = judge(t, script(recorded, receives+"start request=0; start request=1; start request=2; "+ends+fin, sends))
		if (kinds(report) == "overtaking") != (order != "123") {
			t.Errorf("order %s, started one by one: %+v", order, report.Findings)
		}
	}
	const two = "send_init peer=1 tag=1 request=1; send_init peer=1 tag=2 request=2; startall requests=[1,2]; waitall requests=[1,2]; request_free request=1; request_free request=2"
	runCases(t,
		is("sends with different tags", "", recorded, two+fin, "recv peer=0 tag=any got=0/2/1; recv peer=0 tag=any got=0/1/1"+fin),
		is("a fault beside them is still found", "status", recorded, two+fin, "recv peer=0 tag=1 got=0/1/0; recv peer=0 tag=2 got=0/2/1"+fin),
	)
}

func TestFindingsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		name, header string
		ranks        []string
		calls        string // RANK:INDEX of the first finding's events
		says, omits  string
	}{
		{"a wildcard took it", hung, []string{"recv peer=any got=1/0/1; recv peer=1 …", "send peer=0" + fin, "send peer=0" + fin}, "0:1 0:0", "could have taken that of rank 2", ""},
		{"the wildcard had no choice", hung, []string{"recv peer=any got=1/0/1; recv peer=1 …", "send peer=0" + fin, fin}, "0:1", "", "wildcard"},
		{"a send to -1", hung + `, "library": "MPICH Version: 4"`, []string{"send peer=proc_null tag=4" + fin, "recv peer=0 tag=4 …"}, "1:0 0:0", "a rank of -1", ""},
		{"another send to nobody", hung, []string{"send peer=proc_null tag=5" + fin, "recv peer=0 tag=4 …"}, "1:0", "", "MPI_PROC_NULL"},
		{"a receive from -1", scenario, []string{"send peer=1", "recv peer=proc_null"}, "0:0 1:0", "names MPI_PROC_NULL", ""},
		{"never started, and freed", scenario, []string{"send_init peer=1 request=1; wait request=1; request_free request=1", "recv peer=0"}, "1:0 0:0", "has not started it", ""},
		{"not started again", scenario, []string{"recv_init peer=1 request=1; start request=1; wait request=1; barrier", "ssend peer=0; ssend peer=0; barrier"}, "0:3 1:1 0:0", "has not started it", ""},
		{"a wildcard took the long one", exits(truncation, "", ""), []string{"recv peer=any …", "send peer=0 count=8 …", "send peer=0 …"}, "1:0 0:0", "Another message fits", "raise the"},
		{"no wildcard", scenario, []string{"recv peer=1", "send peer=0 count=8"}, "1:0 0:0", "raise the", "wildcard"},
		{"a constructor's name", scenario, []string{"type_create type=hvector(2,1,8,int)"}, "0:0", "MPI_Type_create_hvector", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := judge(t, script(c.header, c.ranks...)).Findings[0]
			var calls []string
			for _, e := range f.Events {
				calls = append(calls, fmt.Sprintf("%d:%d", e.Rank, e.Index))
			}
			if text := fmt.Sprint(f); strings.Join(calls, " ") != c.calls || !strings.Contains(text, c.says) || (c.omits != "" && strings.Contains(text, c.omits)) {
				t.Errorf("%+v", f)
			}
		})
	}
}

func TestAStallPutsTheOddRankFirstAndShowsWhatTheRestShare(t *testing.T) {
	f := judge(t, script(hung,
		"recv peer=3 tag=1 count=4 at=a.c:1 …", "recv peer=0 tag=1 count=4 at=a.c:1 …", "recv peer=1 tag=2 count=4 at=a.c:1 …", "unmodelled name=win_fence …")).Findings[0]
	if p := f.Positions; len(p) != 2 || p[0].Event.Text != "MPI_Win_fence" || p[1].Event.Text != "MPI_Recv(4 × byte)" || !slices.Equal(p[1].Ranks, []traces.WorldRank{0, 1, 2}) {
		t.Errorf("%+v", f)
	}
}

func TestAMovingJobSaysWhoHoldsWhomBack(t *testing.T) {
	report := judge(t, script(busy, strings.Repeat("send peer=1; ", 30)+"barrier …", "recv peer=0"))
	if report.Verdict != check.Unfinished || !slices.Equal(report.Notes, []string{"rank 1 holds back rank 0, with 29 messages yet to receive"}) {
		t.Errorf("%+v", report)
	}
}

func TestCoverage(t *testing.T) {
	const ended = recorded + `, "stop": {"reason": "exit"}`
	for _, c := range []struct {
		header  string
		ranks   []string
		verdict check.Verdict
		cause   check.Cause
	}{
		{scenario, []string{"send peer=1", "recv peer=0"}, check.Clean, ""},
		{ended, []string{"init" + fin, "init; finalize …"}, check.Clean, ""},
		{recorded, []string{"init" + fin, "init"}, check.Unfinished, check.JobStopped},
		{busy, []string{"init" + fin}, check.Unfinished, check.JobStopped},
		{live, []string{"init"}, check.Unfinished, check.JobStopped},
		{exits(""), []string{"init" + fin}, check.Unfinished, check.JobStopped},
		{`, "sealed": true`, []string{"barrier"}, check.Unfinished, check.FileCut},
		{ended, []string{"unmodelled name=put" + fin}, check.Clean, check.CallsUnmodelled},
		{ended, []string{"send peer=0 comm=unknown" + fin}, check.Clean, check.CallsMissing},
		{ended + `, "payload": "none"`, []string{"init" + fin}, check.Clean, check.DetailMissing},
		{scenario, []string{"recv peer=any; recv peer=any", "send peer=0", "send peer=0"}, check.Clean, check.WildcardsOpen},
	} {
		report := judge(t, script(c.header, c.ranks...))
		var cause check.Cause
		for _, o := range report.LeftOut {
			if cause += o.Cause; o.What == "" || o.Help == "" {
				t.Errorf("%+v does not say what is left out, and how to get it", o)
			}
		}
		if report.Verdict != c.verdict || cause != c.cause || report.Complete != (c.cause == "") {
			t.Errorf("%s %q: %+v", c.header, c.ranks, report)
		}
	}
}
