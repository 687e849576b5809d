package convert_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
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

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func public(t testing.TB, name string) string {
	path := filepath.Join("../../../shared/traces", name)
	if _, err := os.Stat(path); err != nil {
		t.Skip("the public sample traces are not beside this checkout")
	}
	return path
}

// imports holds a trace to the totals of its own tool, and to raising and stalling on nothing.
func imports(t *testing.T, path string, ranks int, messages, bytes int64) *traces.Trace {
	t.Helper()
	trace := must(traces.Parse(must(convert.Import(path, traces.Limits{}))))
	report := must(ref.Check(trace, ref.CheckRequest{}))
	if report.Verdict != check.Clean || report.Ranks != ranks || report.Messages != messages || report.Bytes != bytes || len(report.Undecided) == 0 {
		t.Errorf("%s: %+v", path, report.Report)
	}
	if run := must(ref.Run(trace, ref.RunRequest{}, ref.RunOutputs{})); run.Outcome != "completed" || run.Messages != messages || len(run.Findings) > 0 {
		t.Errorf("%s: %+v", path, run)
	}
	return trace
}

func succeeds(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	command.Env = mpitest.Env()
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

func TestPublicSamples(t *testing.T) {
	imports(t, public(t, "simgrid/actions_allreduce.txt"), 3, 0, 0)
	imports(t, public(t, "simgrid/actions_alltoallv.txt"), 3, 0, 0)
	imports(t, public(t, "simgrid/actions_bcast_reduce_datatypes.txt"), 3, 0, 0)
	imports(t, public(t, "simgrid/actions_waitall.txt"), 3, 3, 8000)
	imports(t, public(t, "simgrid/actions_with_isend.txt"), 3, 3, 3e6)
	imports(t, public(t, "dumpi/testtrace-0002.bin"), 4, 4, 16)

	// DUMPI's own dump of rank 0 has this send as its fifth call, after two that only ask about a communicator.
	cursor := imports(t, public(t, "dumpi"), 4, 4, 16).Cursor(0)
	cursor.Next()
	cursor.Next()
	if e := cursor.Next(); e.Call != traces.Isend || e.Send.Peer != 1 || e.Send.Tag != 1337 || e.Start != 1296777956_739674000 || e.Duration != 15000 {
		t.Errorf("got %+v", e)
	}
	mpitest.Tool(t, "otf2-print")
	imports(t, public(t, "otf2-ping-pong/traces.otf2"), 2, 16, 8355840)
}

func TestEZTraceHolesAreNoFindings(t *testing.T) {
	mpi, dir := mpitest.Library(t, "openmpi"), t.TempDir()
	mpitest.Tool(t, "otf2-print")
	command := exec.Command(mpi.Run, "-np", "3", mpitest.Tool(t, "eztrace"), "-t", "openmpi", mpi.Compile(t, "testdata/mixed.c"))
	command.Dir = dir
	succeeds(t, command)
	// It records neither the sendrecv's messages nor any completion.
	if trace := imports(t, filepath.Join(dir, "program_trace"), 3, 6, 180); !trace.Lacking(traces.LacksCalls) {
		t.Error("the holes are not stated")
	}
}

func TestSimGridBothWays(t *testing.T) {
	dir := t.TempDir()
	succeeds(t, exec.Command(mpitest.Tool(t, "smpicc"), "testdata/mixed.c", "-o", filepath.Join(dir, "mixed")))
	succeeds(t, must(workload.SimGrid(dir, 3, "-trace-ti", "--cfg=tracing/filename:index.txt", "./mixed")))
	mixed := imports(t, filepath.Join(dir, "index.txt"), 3, 9, 252)
	halo := must(traces.Parse(must(os.ReadFile("../examples/halo.rndv"))))
	for _, trace := range []*traces.Trace{mixed, halo} {
		path, want := filepath.Join(dir, fmt.Sprint("ours", trace.Ranks)), must(ref.Stats(trace, ref.StatsRequest{}))
		must(convert.WriteSimGrid(path, trace))
		imports(t, path, trace.Ranks, want.Messages, want.Bytes)
		if out := succeeds(t, must(workload.SimGrid(dir, trace.Ranks, "-replay", path))); !strings.Contains(out, "Simulation time") {
			t.Errorf("SimGrid does not finish it:\n%s", out)
		}
	}
}

func actions(text string) ([]byte, error) {
	return convert.ImportStream(io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), traces.Limits{Ranks: 64})
}

func TestSimGridText(t *testing.T) {
	const clean = "0 send 1 0 1e3\n1 recv 0 0 1000\n"
	for _, text := range []string{"\ufeff" + clean, "# two ranks\r\n\r\n" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ToUpper(clean), strings.ReplaceAll(clean, " ", "\t")} {
		if !bytes.Equal(must(actions(text)), must(actions(clean))) {
			t.Errorf("%q reads otherwise", text)
		}
	}
	for text, want := range map[string]string{
		"0 init\n0 send 1\n": "line 2: send needs more", "0 init\n\n0 sned 1 0 4\n": `line 3: "sned"`, "0 send 0 0 1,5\n": `"1,5" is not a number`, "99 init\n": "--max-ranks",
	} {
		if _, err := actions(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
	if report := must(ref.Check(must(traces.Parse(must(actions("0 recv 1 0 4\n1 recv 0 0 4\n")))), ref.CheckRequest{})); report.Verdict != check.Errors {
		t.Error("a deadlock that the file does show is missed")
	}
}

// The rules are the Trace Event Format's: slices of a track do not overlap, and
// a flow has one start and one later end, each inside a slice.
func TestPerfettoFollowsTheFormat(t *testing.T) {
	for _, name := range []string{"halo.rndv", "07-strided-halo.jsonl"} {
		trace := must(traces.Parse(must(os.ReadFile("../examples/" + name))))
		var out bytes.Buffer
		var file struct {
			TraceEvents []struct {
				Ph, Bp, Name string
				Pid, ID      int
				Ts, Dur      float64
			}
		}
		if err := convert.WritePerfetto(&out, trace); err != nil || json.Unmarshal(out.Bytes(), &file) != nil {
			t.Fatal(err, out.String())
		}
		tracks, starts, flows := map[int][][2]int64{}, map[int]int64{}, int64(0)
		for _, e := range file.TraceEvents {
			at, inside := int64(e.Ts*1000+0.5), false
			for _, slice := range tracks[e.Pid] {
				inside = inside || (slice[0] <= at && at < slice[1])
			}
			start, started := starts[e.ID]
			switch {
			case e.Ph == "M":
			case e.Ph == "X" && !inside && e.Dur > 0 && e.Name != "":
				tracks[e.Pid] = append(tracks[e.Pid], [2]int64{at, at + int64(e.Dur*1000+0.5)})
			case e.Ph == "s" && inside && !started:
				starts[e.ID] = at
			case e.Ph == "f" && inside && started && start <= at && e.Bp == "e":
				flows++
			default:
				t.Fatalf("%s: %+v breaks the rules", name, e)
			}
		}
		if want := must(ref.Stats(trace, ref.StatsRequest{})).Messages; flows != want || len(starts) != int(want) {
			t.Errorf("%s: %d arrows for %d messages", name, flows, want)
		}
	}
}

func FuzzSimGrid(f *testing.F) {
	f.Add("0 init\n0 irecv 1 0 4 1\n1 isend 0 0 4\n0 waitAny 1\n1 wait 1 0 0\n0 alltoallv 2 1 1 2 1 1\n1 sendRecv 1 0 1 -333\n0 finalize\n")
	f.Fuzz(func(t *testing.T, text string) {
		if data, err := actions(text); err == nil && data != nil {
			must(ref.Check(must(traces.Parse(data)), ref.CheckRequest{}))
		}
	})
}

func FuzzDUMPI(f *testing.F) {
	f.Add(must(os.ReadFile(public(f, "dumpi/testtrace-0000.bin"))))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		if os.WriteFile(dir+"/t.meta", []byte("numprocs=1\nfileprefix=t\n"), 0o600) != nil || os.WriteFile(dir+"/t-0000.bin", data, 0o600) != nil {
			t.Fatal("cannot write")
		}
		if text, err := convert.Import(dir+"/t.meta", traces.Limits{}); err == nil && !bytes.HasPrefix(text, []byte("{")) {
			t.Errorf("got %.40q", text)
		}
	})
}

func ExampleWriteSARIF() {
	finding := check.Finding{Kind: check.Truncation, Severity: check.Error, Events: []check.Event{{Source: "my halo.c:41", File: "/src/app/my halo.c"}}}
	var out bytes.Buffer
	_ = convert.WriteSARIF(&out, []check.Finding{finding}, "/src")
	for line := range strings.Lines(out.String()) {
		if strings.Contains(line, "uri") || strings.Contains(line, "startLine") || strings.Contains(line, "ruleId") {
			fmt.Println(strings.Trim(line, " ,\n"))
		}
	}
	// Output:
	// "uri": "app/my%20halo.c"
	// "startLine": 41
	// "ruleId": "truncation"
}
