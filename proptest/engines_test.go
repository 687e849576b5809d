package proptest_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/proptest"
	"github.com/rndv-project/rndv/ref/match"
)

func ExampleNewMatcher() {
	reference := proptest.NewMatcher()
	reference.Arrive(0, match.Envelope{Source: 1, Tag: 7})
	reference.Arrive(1, match.Envelope{Source: 1, Tag: 8})
	fmt.Println(reference.Post(2, match.Envelope{Source: 1, Tag: match.AnyTag}))
	fmt.Println(reference.Post(3, match.Envelope{Source: 1, Tag: 7}))
	// Output:
	// 0
	// -1
}

type complaints []string

func (*complaints) Helper() {}

func (c *complaints) Errorf(format string, args ...any) {
	*c = append(*c, fmt.Sprintf(format, args...))
}

// forgetful never cancels.
type forgetful struct{ proptest.Matcher }

func (forgetful) Cancel(int32) bool { return false }

func TestAGoMatcherTestsItself(t *testing.T) {
	proptest.CheckMatcher(t, proptest.NewMatcher, proptest.Options{Cases: 200})
	var got complaints
	proptest.CheckMatcher(&got, func() proptest.Matcher { return forgetful{proptest.NewMatcher()} }, proptest.Options{Cases: 200})
	if len(got) != 1 || !strings.Contains(got[0], "0: post(context 0, source 0, tag 0)\n  1: cancel(0)\nrule") {
		t.Errorf("%q", got)
	}
}

// cModule builds the example in C, with some of its text replaced.
func cModule(t *testing.T, oldNew ...string) proptest.Module {
	t.Helper()
	mpitest.Tool(t, "wasm-ld")
	cmd := exec.Command(mpitest.Tool(t, "clang"), "--target=wasm32", "-O2", "-nostdlib", "-ffreestanding", "-Wl,--no-entry",
		"-Wall", "-Wextra", "-Werror", "-Iabi/c", "-x", "c", "-", "-o", filepath.Join(t.TempDir(), "m.wasm"))
	cmd.Stdin = strings.NewReader(strings.NewReplacer(oldNew...).Replace(read(t, "abi/c/matcher.c")))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return proptest.Module{Name: "m.wasm", Wasm: []byte(read(t, cmd.Args[len(cmd.Args)-1]))}
}

func ids(failures []proptest.Failure) (list []string) {
	for _, f := range failures {
		list = append(list, f.ID)
	}
	return list
}

func TestModulesInC(t *testing.T) {
	const lifo = "for (int i = q->length - 1; i >= 0; i--)\n    if (fits"
	for want, edit := range map[string][]string{
		"":                  nil,
		"overtaking.order":  {"for (int i = 0; i < q->length; i++)\n    if (fits", lifo},
		"status.mismatched": {"a.context == b.context", "(uint8_t)a.context == (uint8_t)b.context"},
		"crash.died":        {"  return 0;", "  __builtin_trap();"},
		"lost-message.hang": {"  return 0;", "  for (volatile int forever = 1;;) (void)forever;"},
	} {
		report := run(t, cModule(t, edit...), proptest.Options{Cases: 300, First: true, CaseTimeout: 500 * time.Millisecond})
		if got := strings.Join(ids(report.Failures), " "); !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestModuleInGo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "engine.wasm")
	cmd := exec.Command(mpitest.Tool(t, "go"), "build", "-buildmode=c-shared", "-o", path, "./abi/go")
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	report := run(t, proptest.Module{Wasm: []byte(read(t, path))}, proptest.Options{Cases: 150, CaseTimeout: time.Minute})
	if len(report.Failures) > 0 || report.Coverage["darray"] == 0 || report.Coverage["fragments"] == 0 {
		t.Errorf("%+v", report)
	}
}

func TestBadModulesAndOptionsAreRefused(t *testing.T) {
	none := proptest.Mutant("none")
	saved := func(episode string) proptest.Options {
		return proptest.Options{Case: []byte(`{"ranks": 3, "episodes": [` + episode + `]}`)}
	}
	for want, c := range map[string]struct {
		proptest.Target
		proptest.Options
	}{
		"not a Wasm module":           {Target: proptest.Module{Wasm: []byte("text")}},
		"version 2":                   {Target: cModule(t, "return RNDV_ABI_VERSION", "return 2")},
		"does not export rndv_cancel": {Target: cModule(t, "int32_t rndv_cancel", "int32_t other")},
		"256 MiB":                     {Target: cModule(t, "entries[RNDV_MAX_STEPS]", "entries[1 << 24]")},
		`"ib-first-fin"?`:             {Target: proptest.Mutant("ib-first-fun")},
		`"truncation"?`:               {none, proptest.Options{Skip: []string{"truncate"}}},
		"almost nothing":              {none, proptest.Options{Skip: proptest.Features()}},
		"no message":                  {none, saved(`{"kind": "exchange"}`)},
		"signatures":                  {none, saved(`{"kind": "exchange", "messages": [{"bytes": 8, "send_type": "int", "recv_type": "float"}]}`)},
	} {
		if _, err := proptest.Run(t.Context(), c.Target, c.Options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOneFaultHidesNoOtherAndKeepsItsID(t *testing.T) {
	twoFaults := cModule(t, "  return 0;", "  return 1;", "0, source, tag, context}, matched)", "0, source, tag, context}, matched * 0)")
	first := run(t, twoFaults, proptest.Options{Cases: 200, Seed: 1, Dir: t.TempDir()})
	want := []string{"status.mismatched.queue-arrive+queue-cancel+queue-post", "status.mismatched.queue-arrive+queue-claim"}
	for _, report := range []*proptest.Report{first, run(t, twoFaults, proptest.Options{Cases: 200, Seed: 2})} {
		if got := ids(report.Failures); !slices.Contains(got, want[0]) || !slices.Contains(got, want[1]) {
			t.Errorf("seed %d: %q", report.Seed, got)
		}
	}
	again := run(t, twoFaults, proptest.Options{Case: []byte(read(t, first.Failures[0].CaseFile)), Known: []string{"*.queue-*", "*+queue-*"}})
	if again.Failed() || !slices.Equal(ids(again.Known), ids(first.Failures[:1])) {
		t.Errorf("%+v", again)
	}
	var text bytes.Buffer
	var suite struct {
		Failures int `xml:"failures,attr"`
	}
	if first.WriteJUnit(&text) != nil || xml.Unmarshal(text.Bytes(), &suite) != nil || suite.Failures != len(first.Failures) {
		t.Errorf("%s", &text)
	}
}

func TestShardsAddUpToTheWhole(t *testing.T) {
	module, sum := cModule(t), map[string]int{}
	for shard := range 3 {
		for name, n := range run(t, module, proptest.Options{Cases: 50, Shard: shard + 1, Shards: 3}).Coverage {
			sum[name] += n
		}
	}
	if whole := run(t, module, proptest.Options{Cases: 50}).Coverage; !maps.Equal(sum, whole) {
		t.Errorf("%v, and the whole is %v", sum, whole)
	}
}

func TestExportedMatchingAgreesWithANaiveList(t *testing.T) {
	dir := t.TempDir()
	if err := proptest.Export(dir, 3, proptest.Options{Cases: 40}); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"matching", "datatypes", "programs"} {
		if lines := strings.Count(read(t, filepath.Join(dir, name+".jsonl")), "\n"); lines != 40 {
			t.Errorf("%s has %d lines", name, lines)
		}
	}
	type step struct {
		Call                                 string
		Context, Source, Tag, Target, Expect int
	}
	for line := range strings.Lines(read(t, filepath.Join(dir, "matching.jsonl"))) {
		var c struct{ Steps []step }
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		var queued []int
		for i, s := range c.Steps {
			at := slices.IndexFunc(queued, func(j int) bool {
				q := c.Steps[j]
				if s.Call == "cancel" {
					return j == s.Target && q.Call == "post"
				}
				return (q.Call == "arrive") != (s.Call == "arrive") && q.Context == s.Context &&
					(q.Source == s.Source || min(q.Source, s.Source) < 0) && (q.Tag == s.Tag || min(q.Tag, s.Tag) < 0)
			})
			want := -1
			if at >= 0 {
				if want = queued[at]; s.Call != "probe" {
					queued = slices.Delete(queued, at, at+1)
				}
			} else if s.Call == "post" || s.Call == "arrive" {
				queued = append(queued, i)
			}
			if s.Expect != want {
				t.Fatalf("step %d expects %d, and a plain list gives %d: %s", i, s.Expect, want, line)
			}
		}
	}
}
