package ref_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rndv-project/rndv"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// A lesson is a run of one. Each event is a line, such as "0>1 send RTS 0 B {fields} [state]", and claims are patterns of lines.
type lesson struct {
	*testing.T
	*ref.RunResponse
	text  string
	trace *traces.Trace
	lines []string
	times []int64
}

func runLesson(t *testing.T, text string, set ...string) lesson {
	trace, err := traces.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	g, l := trace.Guide, lesson{T: t, text: text, trace: trace}
	model := ref.Model{Profile: g.Profile, Set: append(g.Set, set...), Faults: g.Faults}
	if l.RunResponse, err = ref.Run(trace, ref.RunRequest{Model: model}, ref.RunOutputs{}); err != nil {
		t.Fatal(err)
	}
	var inspect func(traces.WorldRank) []sim.Table
	var events []sim.WireEvent
	_, err = sim.Run(trace, sim.Options{Profile: model.Profile, Settings: model.Set, Faults: model.Faults,
		OnStart: func(f func(traces.WorldRank) []sim.Table) { inspect = f },
		OnWire: func(e sim.WireEvent) {
			fields, _ := json.Marshal(e.Fields)
			e.Reason = fmt.Sprintf("%d>%d %s %s %d B rail %d %s", e.Rank, e.Peer, e.Kind, e.Name, e.Bytes, e.Rail, fields)
			for _, table := range inspect(traces.WorldRank(e.Rank)) {
				e.Reason += fmt.Sprintf(" [%s: %d]", table.Title, len(table.Rows))
			}
			events = append(events, e)
		}})
	if err != nil {
		t.Fatal(err)
	}
	slices.SortStableFunc(events, func(a, b sim.WireEvent) int { return cmp.Compare(a.Time, b.Time) })
	for _, e := range events {
		l.lines, l.times = append(l.lines, e.Reason), append(l.times, int64(e.Time))
	}
	return l
}

func (l lesson) with(set ...string) lesson { return runLesson(l.T, l.text, set...) }

func (l lesson) edited(old, replacement string) lesson {
	return runLesson(l.T, strings.ReplaceAll(l.text, old, replacement))
}

// says binds words of the lesson to a fact, so that neither changes alone.
func (l lesson) says(words string, holds bool) {
	l.Helper()
	if !strings.Contains(l.text, words) || !holds {
		l.Errorf("%q is not said, or does not hold:\n%s", words, strings.Join(l.lines, "\n"))
	}
}

func (l lesson) count(pattern string) (n int) {
	for _, line := range l.lines {
		if regexp.MustCompile(pattern).MatchString(line) {
			n++
		}
	}
	return n
}

// inOrder reports whether the first event of each pattern comes after that of the one before.
func (l lesson) inOrder(patterns ...string) bool {
	var places []int
	for _, pattern := range patterns {
		places = append(places, slices.IndexFunc(l.lines, regexp.MustCompile(pattern).MatchString))
	}
	return places[0] >= 0 && slices.IsSorted(places)
}

func (l lesson) nanosAt(pattern string) int64 {
	return l.times[slices.IndexFunc(l.lines, regexp.MustCompile(pattern).MatchString)]
}

func (l lesson) finds(want string) bool {
	var found []string
	for _, f := range l.Findings {
		found = append(found, fmt.Sprintf("%s %s", f.Severity, f.Kind))
	}
	return strings.Join(found, ", ") == want
}

var claims = map[string]func(l lesson){
	"01-eager-and-rendezvous": func(l lesson) {
		l.says("while rank 1 is still computing", l.nanosAt("0>1 send RTS") < 12000)
		l.says("The small one travels at once", l.inOrder("0>1 send EAGER 1024 B", "1>. "))
		l.says("the send returns before any receive exists", l.inOrder("0>0 local complete 1024 B", "1>. "))
		l.says("only a request to send goes out, and rank 0 waits", l.inOrder("send RTS 0 B", "1>0 send CTS", "0>0 local complete 65536 B"))
		l.says("the RTS carries a cookie, and the data moves only after the CTS", l.inOrder("send RTS .*cookie", "receive CTS", "send RDMA_WRITE"))
		l.says("both go to its unexpected queue", l.count(`^1>.*Unexpected messages: 2`) > 0)
		l.says("is copied out of the unexpected queue", l.inOrder("local unexpected 1024 B", "local match 1024 B"))
	},
	"02-rput-rget-r3": func(l lesson) {
		get, copied := l.with("protocol=rget"), l.with("protocol=r3")
		l.says("the receiver answers with its own cookie and the sender writes", l.inOrder("1>0 send CTS .*cookie", "0>1 send RDMA_WRITE 65536 B"))
		l.says("A cookie holds a protocol, an address and one key for each HCA", l.count(`send RTS .*"protocol":"rput","address":"\w+","rkeys":\[\d+\]`) == 1)
		l.says("the receiver reads with the sender's cookie, and no CTS is needed", get.inOrder("send RTS .*cookie", "1>0 send RDMA_READ 65536 B") && get.count("CTS") == 0)
		l.says("nothing is registered, and the data is copied through packets", copied.count("local register|RDMA") == 0 && copied.count("send R3_DATA 16384 B") == 4)
	},
	"03-registration-failure": func(l lesson) {
		sound := l.edited(`"reg-fail"`, "")
		l.says("no registration succeeds", l.count("local register ") == 0 && l.count("registration-refused") > 0)
		l.says("The sender says R3 in its RTS, and the same bytes arrive by copying", l.inOrder(`send RTS .*"r3"`, "receive R3_DATA") && l.Verified == 1)
		l.says("the RDMA write that it replaces", sound.count("send RDMA_WRITE 49152 B") == 1)
		l.says("changes the time, and never the result", sound.Time != l.Time && sound.Verified == l.Verified)
	},
	"04-two-rails": func(l lesson) {
		l.says("each cookie has two keys", l.count(`send (RTS|CTS) .*"rkeys":\[\d+,\d+\]`) == 2)
		l.says("One RDMA write and one FIN for each rail", l.count("send (RDMA_WRITE 524288|FIN 0) B rail 0") == 2 && l.count("send (RDMA_WRITE 524288|FIN 0) B rail 1") == 2)
		l.says("done only when a FIN has come on both", l.inOrder("receive FIN 0 B rail 0", "1>1 local complete") && l.inOrder("receive FIN 0 B rail 1", "1>1 local complete"))
		l.says("Set rails to 1 and compare the time", l.with("rails=1").Time > l.Time*3/2)
	},
	"05-portals-overflow": func(l lesson) {
		l.says("both unexpected headers here, and the two blocks of the overflow list", l.count(`^1>.*Unexpected headers: 2\] \[Overflow list: 3`) > 0) // and a row for the empty ones
		l.says("The short one is copied from there", l.count("local PUT_OVERFLOW 512 B") == 1)
		l.says("only the header is kept, and the receiver gets the data again", l.inOrder("receive PUT 0 B", "1>0 send GET 65536 B"))
		l.says("PUT_OVERFLOW, then a get, then REPLY", l.inOrder("PUT_OVERFLOW 0 B", "send GET", "receive REPLY 65536 B"))
	},
	"06-matched-probe": func(l lesson) {
		l.says("must go on waiting while rank 1 computes", l.nanosAt("0>0 local complete") > l.nanosAt("receive RTS")+10000)
	},
	"07-strided-halo": func(l lesson) {
		l.says("Each rank passes a column of its matrix to the next", l.count("(0>1|1>2|2>0) send EAGER 512 B") == 3)
		l.says("reloaded every 16 entries", l.count("1>0 iov (re)?load 128 B") == 4)
	},
	"08-armci-accumulate-and-locks": func(l lesson) {
		l.says("while rank 0 computes", l.nanosAt("0>2 send GRANT") < 20000)
		l.says("the client sends them two at a time", l.count("1>0 send ACC 256 B") == 3)
		l.says("the second rank to ask waits in the server's queue", l.inOrder("0>1 send GRANT", "local queued"))
		l.says("a ticket only when the mutex is this rank's", l.inOrder("2>0 send LOCK", "1>0 send UNLOCK", "0>2 send GRANT"))
		l.says("A fence goes first", l.inOrder("1>0 send PUT", "1>0 send FENCE", "1>0 send UNLOCK"))
	},
	"09-deadlock": func(l lesson) {
		raised := l.with("eager_limit=64KiB")
		l.says("each send waits for a receive that nobody gets to", l.finds("error deadlock") && l.count("send RTS") == 3 && l.count("local complete") == 0)
		l.says("the run completes, and the finding becomes a warning", raised.Outcome == sim.Completed && raised.finds("warning unsafe-send"))
	},
	"10-wildcard-race": func(l lesson) {
		search, err := ref.Explore(l.trace, ref.ExploreRequest{}, ref.ExploreOutputs{})
		l.says("It works because rank 2 is late", l.finds("") && l.edited(`{"rank": 1, `, `{"rank": 1, "call": "compute", "time": "20us"} {"rank": 1, `).finds("error deadlock"))
		l.says("the second receive waits for ever", err == nil && len(search.Races) == 1 && strings.Contains(search.Findings[search.Races[0].Finding].Message, "deadlock"))
	},
	"11-put-and-fence": func(l lesson) {
		l.says("exchange the addresses and keys", l.inOrder("1>1 local cookie", "1>0 send EAGER 24 B"))
		l.says("The put is one RDMA write, and rank 1 makes no call", l.count("RDMA_WRITE") == 1 && l.count("^1>.* 32768 B") == l.count("^1>1 local register"))
		l.says("which computes meanwhile", l.nanosAt("RDMA_WRITE") < l.nanosAt("1>1 local cookie")+12000)
		l.says("The call returns before the data has arrived", l.callEnd(0, 2) < l.nanosAt("RDMA_WRITE")+1000)
		l.says("waits until the write is complete, and then for every rank", l.callEnd(0, 3) > l.callEnd(1, 2) && l.edited(`"12us"`, `"0us"`).callEnd(1, 3) > l.nanosAt("RDMA_WRITE")+2500)
	},
	"12-window-lock": func(l lesson) {
		l.says("grants the lock to rank 1 and queues the request of rank 2", l.inOrder("0>1 send GRANT", "0>2 receive LOCK_EXCLUSIVE", "1>0 send UNLOCK"))
		l.says("The GRANT comes only after rank 1's UNLOCK", l.inOrder("0>1 receive UNLOCK", "0>2 send GRANT"))
		l.says("Make both locks shared, under Scenario, and they do", l.edited(`"exclusive"`, `"shared"`).finds("error rma-race"))
	},
	"13-allreduce": func(l lesson) {
		ring := l.with("allreduce_algorithm=ring")
		l.says("sends all of its data twice", l.count(" send ") == 8 && l.count("send EAGER 4096 B") == 8)
		l.says("at distance 1 and then to one at distance 2", l.inOrder("0>1 send", "0>2 send") && l.inOrder("3>2 send", "3>1 send"))
		l.says("a quarter six times, always to the next rank", ring.count(" send ") == 24 && ring.count("(0>1|1>2|2>3|3>0) send EAGER 1024 B") == 24)
	},
}

// callEnd returns when a call returns on the model.
func (l lesson) callEnd(rank traces.WorldRank, index int) (end int64) {
	_, err := sim.Run(l.trace, sim.Options{OnTrace: func(run *traces.Trace) {
		if p, err := program.Load(run); err == nil {
			end = int64(p.Calls[rank][index].End())
		}
	}})
	if err != nil {
		l.Fatal(err)
	}
	return end
}

func TestLessonsSayWhatTheirRunsDo(t *testing.T) {
	names, _ := fs.Glob(rndv.Examples(), "*.jsonl")
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			text, _ := fs.ReadFile(rndv.Examples(), name)
			l, check := runLesson(t, string(text)), claims[strings.TrimSuffix(name, ".jsonl")]
			if check == nil || !strings.Contains(name, "deadlock") && !l.finds("") {
				t.Fatalf("it has no tested claims, or has findings: %v", l.Findings)
			}
			check(l)
		})
	}
}
