package check_test

import (
	"strings"
	"testing"
)

func inWindow(calls string) string { return win + calls + "; " + free }

func locked(kind, calls string) string {
	return "win_lock win=w target=0 lock=" + kind + "; " + calls + "; win_unlock win=w target=0"
}

const (
	put16 = "put win=w target=0 count=16"
	get16 = "get win=w target=0 count=16"
)

func TestEpochs(t *testing.T) {
	const expose, access = "win_post win=w group=[1]; win_wait win=w", "win_start win=w group=[0]; " + put16 + "; win_complete win=w"
	runCases(t,
		is("post, start, complete and wait", "", scenario, inWindow(expose), inWindow(access)),
		is("a test in place of the wait", "", scenario, inWindow("win_post win=w group=[1]; win_test win=w"), inWindow(access)),
		is("a target outside the start's group", "epoch", scenario, inWindow("win_start win=w group=[]; "+put16+"; win_complete win=w")),
		is("a post that nobody starts for", "deadlock", scenario, inWindow(expose), inWindow("")),
		is("a start that nobody posts for", "epoch unsafe-send?", scenario, inWindow(""), inWindow(access)),
		is("a wait before the own start", "deadlock", scenario,
			inWindow(expose+"; win_start win=w group=[1]; win_complete win=w"), inWindow("win_post win=w group=[0]; win_wait win=w; "+access)),
		is("a put to a target that asserted none", "epoch", scenario, inWindow("win_post win=w group=[1] assert=noput; win_wait win=w"), inWindow(access)),
		is("no check on one side only", "epoch", scenario, inWindow("win_post win=w group=[1] assert=nocheck; win_wait win=w"), inWindow(access)),
		is("a complete without a start", "epoch", scenario, inWindow("win_complete win=w")),
		is("a wait without a post", "epoch", scenario, inWindow("win_wait win=w")),
		is("an access that no fence completes", "epoch", scenario, inWindow(fence+put16)),
		is("an access after the last fence", "epoch", scenario, inFence("win_fence win=w assert=nosucceed; "+put16)),
		is("no preceding access, asserted falsely", "epoch", scenario, inFence(put16+"; win_fence win=w assert=noprecede")),
		is("an assertion of one rank", "collective-mismatch", scenario, inWindow("win_fence win=w assert=noprecede"), inWindow(fence)),
		is("a fence too few", "collective-mismatch", scenario, inFence(""), inWindow(fence)),
		is("a fence against a receive", "deadlock", hung, win+"win_fence win=w …", win+"recv peer=0 …"),
		is("a lock after an idle fence", "", scenario, inWindow(fence+locked("shared", put16))),
		is("a lock within a fence epoch", "epoch", scenario, inFence(put16+"; win_lock win=w target=0")),
		is("a fence within a lock", "epoch", scenario, inWindow(locked("shared", fence))),
		is("one rank locked twice", "epoch", scenario, inWindow(locked("shared", "win_lock win=w target=0"))),
		is("two ranks locked at once", "", scenario, inWindow(locked("shared", "win_lock win=w target=1; win_unlock win=w target=1")), inWindow("")),
		is("a target that is not locked", "epoch", scenario, inWindow(locked("shared", "put win=w target=1")), inWindow("")),
		is("an unlock of a lock of all", "epoch", scenario, inWindow("win_lock_all win=w; win_unlock win=w target=0; win_unlock_all win=w")),
		is("a flush without a lock", "epoch", scenario, inFence("win_flush_all win=w")),
		is("a request in a fence epoch", "epoch", scenario, inFence("rput win=w target=0 request=1; wait request=1")),
		is("nobody as the target", "", scenario, inWindow("put win=w target=proc_null; win_lock win=w target=proc_null; win_unlock win=w target=proc_null")),
		is("a freed window", "invalid-argument", scenario, inWindow("")+"; "+fence),
		is("a window that is never freed", "handle-leak?", scenario, win),
		is("locks in opposite orders", "deadlock", scenario,
			inWindow(locked("exclusive", "win_lock win=w target=1 lock=exclusive; win_unlock win=w target=1")),
			inWindow("win_lock win=w target=1 lock=exclusive; "+locked("exclusive", "")+"; win_unlock win=w target=1")),
		is("an exclusive lock across a barrier", "deadlock", scenario, inWindow(locked("exclusive", "barrier")), inWindow(locked("shared", "barrier"))),
		is("shared locks across a barrier", "", scenario, inWindow(locked("shared", "barrier")), inWindow(locked("shared", "barrier"))),
		is("a real lock that its holder keeps", "deadlock", hung, win+"win_lock win=w target=0 lock=exclusive; barrier …", win+"win_lock_all win=w …"),
		is("a real lock that nobody holds", "stall?", hung, win+"barrier …", win+"win_lock_all win=w …"),
	)
}

func TestAccessesToWindows(t *testing.T) {
	const dynamic, add = "win_create_dynamic win=w; ", "accumulate win=w target=0 type=int"
	runCases(t,
		is("an exclusive lock keeps apart", "", scenario, inWindow(locked("exclusive", put16)), inWindow(locked("shared", get16))),
		is("shared locks do not", "rma-race", scenario, inWindow(locked("shared", put16)), inWindow(locked("shared", get16))),
		is("nor does one within its own epoch", "rma-race", scenario, inWindow(locked("exclusive", put16+";"+get16))),
		is("a flush orders", "", scenario, inWindow(locked("shared", put16+"; win_flush win=w target=0;"+get16))),
		is("a local flush does not order a put", "rma-race", scenario, inWindow(locked("shared", put16+"; win_flush_local win=w target=0;"+get16))),
		is("but it completes a get", "", scenario, inWindow(locked("shared", get16+"; win_flush_local_all win=w;"+put16))),
		is("and so does its request", "", scenario, inWindow(locked("shared", "r"+get16+" request=1; wait request=1;"+put16))),
		is("a rank's accumulates keep their order", "", scenario, inFence(add+";"+add+" op=replace")),
		is("accumulates of two types", "rma-race", scenario, inFence(add), inFence("accumulate win=w target=0 type=float")),
		is("an accumulate and a get", "rma-race", scenario, inFence(add), inFence(get16)),
		is("a swap beside any operator", "", scenario, inFence(add), inFence("compare_and_swap win=w target=0 type=int")),
		is("columns that interleave", "", scenario, inFence("put win=w target=0 "+vector), inFence("put win=w target=0 disp=4 "+vector)),
		is("the unused end of a target buffer", "", scenario, inFence("put win=w target=0 count=4 target_count=8"), inFence("put win=w target=0 disp=4")),
		is("a displacement unit", "out-of-bounds", scenario, "win_allocate win=w size=64 disp_unit=8;"+fence+"get win=w target=0 disp=8;"+fence+free),
		is("a negative displacement", "out-of-bounds", scenario, inFence("get win=w target=0 disp=-1")),
		is("two windows on one memory", "rma-race", scenario, "win_create win=v address=4096 size=8; win_create win=w address=4100 size=8;"+
			"win_lock_all win=v;"+fence+"put win=v target=0 disp=4; put win=w target=0;"+fence+"win_unlock_all win=v; win_free win=v;"+free),
		is("a user's operator", "invalid-argument", scenario, inFence(add+" op=user")),
		is("a mixed datatype", "invalid-argument", scenario, inFence("accumulate win=w target=0 type=struct([1,1],[0,8],[int,double])")),
		is("pairs for a location", "", scenario, inFence("accumulate win=w target=0 op=maxloc type=contiguous(2,double_int)")),
		is("memory attached in two pieces", "", scenario,
			dynamic+"win_attach win=w address=4096 size=8; win_attach win=w address=4104 size=8;"+locked("shared", put16+" disp=4096")+";"+free),
		is("memory attached by a rank that runs late", "", scenario,
			dynamic+"recv peer=2; win_attach win=w address=4096 size=16;"+free, dynamic+locked("shared", put16+" disp=4096")+";"+free, dynamic+"send peer=0;"+free),
		is("memory attached too late", "out-of-bounds", scenario,
			dynamic+"barrier; win_attach win=w address=4096 size=16;"+free, dynamic+locked("shared", put16+" disp=4096")+"; barrier;"+free),
		is("memory that has been detached", "out-of-bounds", scenario,
			dynamic+"win_attach win=w address=4096 size=16; win_detach win=w address=4096; barrier;"+free, dynamic+"barrier;"+locked("shared", put16+" disp=4096")+";"+free),
	)
}

func TestAFlagMayOrderWhatFollowsIt(t *testing.T) {
	const flag = "; fetch_and_op win=w target=0 disp=32 type=int"
	report := judge(t, script(scenario,
		inWindow(locked("shared", put16+"; win_flush_all win=w"+flag)), inWindow(locked("shared", flag+"; win_flush_all win=w;"+get16))))
	if len(report.Findings) > 0 || report.Complete {
		t.Errorf("complete is %t, with %+v", report.Complete, report.Findings)
	}
	runCases(t, is("but not a put that is incomplete", "rma-race", scenario, inWindow(""),
		inWindow(locked("shared", put16+flag)), inWindow(locked("shared", flag+"; win_flush_all win=w;"+get16))))
}

func TestFiles(t *testing.T) {
	in := func(calls ...string) string { return open + strings.Join(calls, "; ") + "; " + closed }
	const write, view = "file_write_all file=f count=3 type=int", "file_set_view file=f etype=int filetype=resized(contiguous(2,int),0,16) disp="
	runCases(t,
		is("views that interleave", "", scenario, in(view+"0", write, write), in(view+"8", write, write)),
		is("views that overlap", "file-race?", scenario, in(view+"0", write), in(view+"4", write)),
		is("a pointer that moves on", "file-race?", scenario, in("file_write file=f count=4", "file_write file=f"), in("file_write_at file=f offset=4")),
		is("a collective write orders nothing", "file-race?", scenario,
			in("file_write_at_all file=f offset=0", "file_read_at file=f offset=1"), in("file_write_at_all file=f offset=1")),
		is("atomic mode", "", scenario, in("file_set_atomicity file=f", write), in("file_set_atomicity file=f", write)),
		is("the shared pointer", "", scenario, in("file_write_shared file=f"), in("file_write_shared file=f")),
		is("two opens of one path", "file-race?", scenario,
			"file_open comm=self file=f path=log; file_write file=f;"+closed, "file_open comm=self file=f path=log; file_write file=f;"+closed),
		is("two paths", "", scenario,
			"file_open comm=self file=f path=a; file_write file=f;"+closed, "file_open comm=self file=f path=b; file_write file=f;"+closed),
		is("a read before the write's wait", "file-race?", scenario, in("file_iwrite_at file=f request=1", "file_read_at file=f", "wait request=1")),
		is("a read after it", "", scenario, in("file_iwrite_at file=f request=1", "wait request=1", "file_read_at file=f")),
		is("a close before the wait", "invalid-argument", scenario, in("file_iwrite file=f request=1")+"; wait request=1"),
		is("another end than was begun", "invalid-argument", scenario, in("file_read_all_begin file=f", "file_read_ordered_end file=f")),
		is("a write that one rank skips", "collective-mismatch", scenario, in(write), in()),
		is("two access modes", "collective-mismatch", scenario, in(), "file_open file=f path=data amode=rdonly;"+closed),
		is("a mode that contradicts itself", "invalid-argument", scenario, `file_open file=f amode=["rdonly","create"];`+closed),
		is("an open that fails", "", recorded, "file_open file=null amode=rdonly error=other; barrier", "file_open file=null amode=rdonly error=other; barrier"),
		is("a file that is never closed", "handle-leak?", scenario, open),
	)
}
