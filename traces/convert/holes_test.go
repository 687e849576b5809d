package convert_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/internal/testkit/workload"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/convert"
)

func TestWhatSimGridLosesIsNoFinding(t *testing.T) {
	dir := t.TempDir()
	succeeds(t, exec.Command(mpitest.Tool(t, "smpicc"), "testdata/lossy.c", "-o", filepath.Join(dir, "lossy")))
	for _, way := range []string{"sendrecv", "communicators", "reply", "cancel", "window", "persistent"} {
		succeeds(t, must(workload.SimGrid(dir, 2, "-trace-ti", "--cfg=tracing/filename:"+way+".txt", "./lossy", way)))
		for _, name := range []string{way + ".txt", way + ".txt_files"} {
			trace := must(traces.Parse(must(convert.Import(filepath.Join(dir, name), traces.Limits{}))))
			report, run := must(ref.Check(trace, ref.CheckRequest{})), must(ref.Run(trace, ref.RunRequest{}, ref.RunOutputs{}))
			if report.Verdict != check.Clean || report.Complete || run.Outcome != "completed" || len(run.Findings) > 0 || (way == "sendrecv" && !run.Complete) {
				t.Errorf("%s: %+v\n%+v", name, report, run)
			}
		}
	}
	if _, err := convert.Import(dir, traces.Limits{}); err == nil || !strings.Contains(err.Error(), "name one of: "+dir+"/cancel.txt,") {
		t.Errorf("a folder of several traces gives %v", err)
	}
}

func TestWhatSimGridKeepsIsJudged(t *testing.T) {
	for text, want := range map[string]check.Kind{
		"0 send 1 0 8\n1 recv 0 0 4\n":                                                check.Truncation,
		"0 send 1 0 4\n0 send 1 0 4\n" + strings.Repeat("1 recv 0 0 4\n", 3):          check.Deadlock,
		strings.Repeat("0 send 1 0 4\n0 recv 1 0 4\n1 send 0 0 4\n1 recv 0 0 4\n", 3): check.UnsafeSend,
	} {
		if found := must(ref.Check(must(traces.Parse(must(actions(text)))), ref.CheckRequest{})).Findings; len(found) != 1 || found[0].Kind != want {
			t.Errorf("%q gives %+v", text, found)
		}
	}
}

func TestReductionsKeepTheirWork(t *testing.T) {
	for _, action := range []string{"reduce 4 5e6 0", "allreduce 4 5e6", "scan 4 5e6", "exscan 4 5e6", "reducescatter 4 4 5e6"} {
		trace := must(traces.Parse(must(actions("0 " + action + "\n1 " + action + "\n"))))
		if took := must(ref.Run(trace, ref.RunRequest{}, ref.RunOutputs{})).Time; took < 5e6 || took > 6e6 {
			t.Errorf("%s takes %s, on hosts of a gigaflop a second", action, took)
		}
	}
}

// dumpiRank writes a rank's file. A record is a label and its arguments: int16 for a handle, int32 for a number.
func dumpiRank(records ...[]any) []byte {
	const magic, wallTime, end = "\xff\xaa\xddDUMPI", 1 << 3, 293
	file := append([]byte(magic), make([]byte, 8)...)
	put := func(values ...any) (at int64) {
		at = int64(len(file))
		for _, v := range values {
			file = must(binary.Append(file, binary.BigEndian, v))
		}
		return at
	}
	counts := make([]int32, 290)
	for i, r := range records {
		counts[r[0].(int)]++
		put(int16(r[0].(int)), int8(wallTime), int16(i), int32(0), int16(i), int32(9))
		put(r[1:]...)
	}
	put(int16(end))
	footer := put(int64(0), counts)
	sizes := put([]int32{1, 4})
	put([]byte(magic), sizes, int64(0), int64(0), footer, int64(len(magic)), footer, int64(0))
	return file
}

func TestDUMPIFollowsGroups(t *testing.T) {
	const null, world, made = int16(1), int16(2), int16(4)
	const all, picked, rest, joined = int16(3), int16(4), int16(5), int16(6)
	// Ranks 2 and 0 by a range, less what another group has, and then rank 1: so the order is 2, 0, 1, without rank 3.
	groups := [][]any{
		{72, world, all},
		{78, all, []int32{1, 1, 3, 2, 0, -2}, picked},
		{77, all, []int32{1, 1, 3}, rest},
		{73, picked, rest, joined},
	}
	message := func(label int, peer int32) []any { return []any{label, int32(5), int16(0), peer, int32(7), made} }
	for _, followed := range []bool{true, false} {
		dir := t.TempDir()
		for rank, calls := range [][][]any{
			{{85, world, joined, made}, message(0, 2), {87, made}, {125}},
			{{85, world, joined, made}, message(1, 1), {87, made}, {125}},
			{{85, world, joined, made}, {87, made}, {125}},
			{{85, world, joined, null}, {125}},
		} {
			if followed {
				calls = append(groups[:len(groups):len(groups)], calls...)
			}
			if os.WriteFile(fmt.Sprintf("%s/t-%04d.bin", dir, rank), dumpiRank(calls...), 0o600) != nil {
				t.Fatal("cannot write")
			}
		}
		if _, err := convert.Import(dir, traces.Limits{}); err == nil || !strings.Contains(err.Error(), "t.meta") {
			t.Errorf("without its meta file the folder gives %v", err)
		}
		if os.WriteFile(dir+"/t.meta", []byte("numprocs=4\nfileprefix=t\n"), 0o600) != nil {
			t.Fatal("cannot write")
		}
		trace := must(traces.Parse(must(convert.Import(dir, traces.Limits{}))))
		run, stats := must(ref.Run(trace, ref.RunRequest{}, ref.RunOutputs{})), must(ref.Stats(trace, ref.StatsRequest{}))
		if run.Complete != followed || len(run.Findings) > 0 || (followed && (run.Bytes != 20 || fmt.Sprint(stats.Matrix) != "[{0 1 {1 20}}]")) {
			t.Errorf("followed %t: %+v\n%+v", followed, run, stats.Matrix)
		}
	}
}
