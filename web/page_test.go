package web_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rndv-project/rndv"
	"github.com/rndv-project/rndv/internal/testkit/workload"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/web"
)

func example(t testing.TB, name string) []byte {
	data, err := fs.ReadFile(rndv.Examples(), name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func nativeDigest(t testing.TB, data []byte, set ...string) string {
	trace, err := traces.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	model := ref.Model{Set: set}
	if g := trace.Guide; g != nil {
		model = ref.Model{Profile: g.Profile, Set: append(g.Set, set...), Faults: g.Faults}
	}
	run, err := ref.Run(trace, ref.RunRequest{Model: model}, ref.RunOutputs{})
	if err != nil {
		t.Fatal(err)
	}
	return run.Digest
}

func halo(t testing.TB, h workload.Halo) []byte {
	var file bytes.Buffer
	if err := h.Write(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestGalleryRunsAsNatively(t *testing.T) { inBrowsers(t, testGalleryRunsAsNatively) }

func testGalleryRunsAsNatively(t *testing.T, b *browser) {
	b.open(serve(t, contentOf(t, "", nil)))
	names, _ := fs.Glob(rndv.Examples(), "*.jsonl")
	b.until("document.querySelectorAll('a.card canvas[data-shows]:not([data-shows^=\"0 \"])').length === %d + 2 && %[1]d >= 13", len(names))
	for i, name := range names {
		b.click("a", "Gallery")
		b.until("document.querySelector('a.card')")
		b.eval(nil, "document.querySelectorAll('a.card')[%d].click()", i)
		b.sees(".digest", nativeDigest(t, example(t, name)))
		b.draws("^[1-9].* calls")
		b.until("document.querySelector('.sequence .row') && !document.querySelector('.alert').textContent")
	}
}

func TestLibrariesAndSettingsFiles(t *testing.T) { inBrowsers(t, testLibrariesAndSettingsFiles) }

func testLibrariesAndSettingsFiles(t *testing.T, b *browser) {
	scenario := example(t, "02-rput-rget-r3.jsonl")
	b.open(serve(t, contentOf(t, "", nil)) + "#example=rput-rget-r3")
	seesRunUnder := func(set []string) { b.sees(".digest", nativeDigest(t, scenario, set...)) }
	choose := func(text string) {
		b.choose(".model input[type=file]", map[string][]byte{"site.settings": []byte(text)})
	}
	b.sees(".digest", nativeDigest(t, scenario))
	b.enter(".model select:not([name])", "openmpi")
	like, _ := sim.Like("openmpi")
	seesRunUnder(like)
	choose("rails = 2\nlatency = fast")
	b.until(`document.querySelector(".model input[type=file]").validationMessage.startsWith("site.settings: line 2")`)
	choose("# measured\r\ntransfer_time = 0:0, 4KiB:900, 1MiB:50us\r\n")
	seesRunUnder([]string{"transfer_time=0:0,4KiB:900,1MiB:50us"})
	b.enter(".model [name=rails]", "2")
	seesRunUnder([]string{"transfer_time=0:0,4KiB:900,1MiB:50us", "rails=2"})
}

func TestViews(t *testing.T) { inBrowsers(t, testViews) }

func testViews(t *testing.T, b *browser) {
	url := serve(t, contentOf(t, "", nil))
	b.open(url + "#example=rput-rget-r3")
	b.draws("2 calls|4 calls, 1 messages, 4 packets")
	b.click(".row", "CTS")
	b.sees("#fields", "cookie.rkeys[0]")
	b.sees(".reason", "RPUT: 65,536 bytes is over eager_limit")

	b.enter("aside [name=protocol]", "rget")
	b.sees(".sequence", "RDMA_READ")
	b.sees(".digest", nativeDigest(t, example(t, "02-rput-rget-r3.jsonl"), "protocol=rget"))
	b.enter("aside [name=rails]", "many")
	b.sees("#outcome .error", "rails")
	b.enter("aside [name=rails]", "")
	b.until("!document.querySelector('#outcome .error')")
	b.tab("Compare")
	b.enter(".compare [name=protocol]", "r3")
	b.sees(".compare h3", "protocol=r3")
	b.until("location.hash.includes('rget') && !location.hash.includes('many') && location.hash.includes('r3') && location.hash.includes('tab=Compare')")
	b.reload()
	b.sees(".compare .sequence", "RDMA_READ")
	b.sees(".compare h3", "protocol=r3")
	b.tab("Latency")
	b.sees(".latency svg", "eager, then rget")

	b.open(url + "#example=eager-and-rendezvous&tab=Steps")
	b.sees("#position", "Step")
	b.enter(".steps input", "0")
	b.click("button", "Forward")
	b.sees("#position", "Step 2 of")
	b.click("button", "Back")
	// The page itself presses Pause, or a slow machine would miss the moment.
	b.eval(nil, `new MutationObserver((_, observer) => {
		if (!document.querySelector(".event")?.textContent.includes("sends RTS")) return;
		observer.disconnect();
		[...document.querySelectorAll("button")].find(button => button.textContent.includes("Pause")).click();
	}).observe(document.body, {subtree: true, childList: true, characterData: true}) ?? true`)
	b.click("button", "Play")
	b.sees(".event", "sends RTS")
	b.sees("button", "Play")
	b.sees(".state h4", "Registered regions")
	b.tab("Traffic")
	b.sees(".traffic td", "65 KiB")

	b.open(url + "#example=strided-halo&tab=Datatype")
	b.sees(".layout h4", "IOV load 1 of 4")
	b.enter("[name=load]", "3")
	b.until("document.querySelectorAll('.filled').length === 48")
	b.enter("[name=type]", "vector(3, 2, -4, dubble)")
	b.sees(".layout .error", "double")
	b.enter("[name=type]", "vector(3, 2, -4, double)")
	b.sees(".layout td", "3 × 16 bytes every -32")
	saved := b.saved(".save", "")
	if !strings.HasPrefix(saved, `<svg xmlns="http://www.w3.org/2000/svg"`) || !strings.Contains(saved, "fill: rgb(") {
		t.Errorf("the saved diagram is %.200s", saved)
	}

	b.open(url + "#example=wildcard-race&tab=Findings")
	b.sees(".digest", "")
	b.click("button", "Search the other schedules")
	b.click("button", "Open its witness")
	b.until("document.body.innerText.includes(%q)", "A witness for")
	b.sees(".finding", "error: deadlock")
	b.click(".finding", "deadlock")
	b.sees(".why", "the wildcard receive of call 0:0 took it")

	b.open(url + "#example=deadlock&tab=Findings")
	b.until("document.querySelectorAll('.waits').length === 3")
	b.tab("Scenario")
	text := string(example(t, "09-deadlock.jsonl"))
	b.enter("textarea", strings.Replace(text, `"recv"`, `"recieve"`, 1)) //nolint:misspell // the typo is the input
	b.sees(".numbers .wrong", "3")
	b.enter("textarea", strings.ReplaceAll(text, "4096", "4"))
	b.sees("#outcome", "completed")
	b.click("button", "Light or dark")
	b.until("document.documentElement.dataset.theme === 'dark'")
}

func TestDroppedFiles(t *testing.T) { inBrowsers(t, testDroppedFiles) }

func testDroppedFiles(t *testing.T, b *browser) {
	b.open(serve(t, contentOf(t, "", nil)))
	recording := example(t, "halo.rndv")
	b.drop("halo.rndv", recording)
	b.sees(".digest", nativeDigest(t, recording))
	b.sees("[aria-pressed=true]", "Recorded")

	b.drop("notes.txt", []byte("no trace"))
	b.sees(".alert", "notes.txt: line 1: this is not an rndv trace")
	b.click("button", "Modeled")
	b.draws("[1-9]\\d* messages")

	b.drop("cut.rndv", recording[:len(recording)/2])
	b.sees(".story", "cut off at byte")
	b.tab("Findings")
	b.sees("#verdict", "Unfinished")

	b.drop("hung.jsonl", []byte(`{"format": "rndv-trace", "ranks": 3, "kind": "recording", "stop": {"reason": "timeout", "still_ns": 3000000000}}
		{"rank": 0, "call": "barrier", "returned": false, "at": "a.c:7"}
		{"rank": 1, "call": "unmodelled", "name": "win_fence", "returned": false, "at": "a.c:5"}
		{"rank": 2, "call": "barrier", "returned": false, "at": "a.c:7"}`))
	b.sees("header", "3 ranks")
	b.tab("Findings")
	b.sees(".finding", "warning: stall")
	b.sees("#verdict", "Incomplete. These findings are of the part that was judged")

	b.drop("wide.rndv", halo(t, workload.Halo{Side: 16, Steps: 10}))
	b.sees("header", "256 ranks")
	b.draws("density")
	b.enter("[name=ranks]", "0-1")
	b.draws("^182 calls, 20 messages")
	b.enter("[name=tag]", "0")
	b.draws("^60 calls, 10 messages")
	b.press("++++")
	b.draws("^\\d\\d? calls, [0-2] messages")
	b.until("location.hash.includes('window=')")

	b.drop("long.rndv", halo(t, workload.Halo{Side: 8, Steps: 1000}))
	b.click("button", "Run on the model")
	b.until("!document.querySelector('.working').hidden")
	b.click("#cancel", "")
	b.enter("[name=ranks]", "3")
	b.press("++++")
	b.draws("calls")
}

func TestExportedPageKeepsTextAsText(t *testing.T) { inBrowsers(t, testExportedPageKeepsTextAsText) }

func testExportedPageKeepsTextAsText(t *testing.T, b *browser) {
	const hostile = `</script><img src=x onerror=console.error(1)><!--`
	trace := fmt.Sprintf(`{"format": "rndv-trace", "ranks": 2, "library": %q, "guide": {"text": %[1]q}}
		{"rank": 0, "call": "ssend", "peer": 1, "at": "<b>x:3", "caption": %[1]q}`, hostile)
	var page bytes.Buffer
	if err := web.WritePage(&page, contentOf(t, hostile, []byte(trace))); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	b.open("file://" + path)
	b.sees(".digest", nativeDigest(t, []byte(trace)))
	for _, place := range []string{"header b", ".story", ".caption"} {
		b.sees(place, hostile)
	}
	b.sees(".why", "<b>x:3")
	b.until("!document.querySelector('img')")
}

func TestServerServesOnlyItsOwn(t *testing.T) {
	handler, err := web.Handler(web.Content{Trace: io.NewSectionReader(strings.NewReader("a trace"), 0, 7)})
	if err != nil {
		t.Fatal(err)
	}
	for request, want := range map[string]int{
		"GET 127.0.0.1:80/": 200, "GET localhost/trace": 200, "GET [::1]:80/core.wasm": 200, "POST localhost/trace": 405,
		"GET localhost/page.go": 404, "GET localhost/src/main.ts": 404, "GET rebound.example/trace": 403, "GET 127.0.0.1.example/": 403,
	} {
		method, target, _ := strings.Cut(request, " ")
		response := httptest.NewRecorder()
		if handler.ServeHTTP(response, httptest.NewRequest(method, "http://"+target, http.NoBody)); response.Code != want {
			t.Errorf("%s gives %d, want %d", request, response.Code, want)
		}
	}
	if _, err := web.Listen("0.0.0.0:0"); err == nil {
		t.Error("it listens beyond the loopback")
	}
}

func BenchmarkFirstPicture(b *testing.B) {
	url := serve(b, contentOf(b, "", nil))
	page := &browser{b, launchChromium(b)}
	for b.Loop() {
		page.open(url + "#example=eager-and-rendezvous")
		page.draws("^[1-9].* calls")
	}
}

// BenchmarkMillionCalls times the opening, and then the page's script in each frame of a zoom from the whole run to single calls.
func BenchmarkMillionCalls(b *testing.B) {
	url := serve(b, contentOf(b, "halo", halo(b, workload.Halo{Side: 8, Steps: 1737})))
	page := &browser{b, launchChromium(b)}
	for b.Loop() {
		page.open(url)
		page.draws("density")
	}
	page.sees("button", "Run on the model")
	var frames []float64
	page.eval(&frames, `(async () => {
		const canvas = document.querySelector("#timeline"), frame = requestAnimationFrame.bind(window), spent = [];
		let sum = 0;
		const timed = work => (...args) => { const start = performance.now(); work(...args); sum += performance.now() - start; };
		window.requestAnimationFrame = work => frame(timed(work));
		for (let i = 0; i < 400; i++) {
			timed(() => canvas.dispatchEvent(new WheelEvent("wheel", i %% 2 ? {deltaY: -15, clientX: 800} : {deltaX: 20})))();
			await new Promise(next => frame(() => setTimeout(next)));
			spent.push(sum);
			sum = 0;
		}
		return spent.sort((a, b) => a - b);
	})()`)
	page.draws("calls")
	b.ReportMetric(frames[len(frames)/2], "ms/frame-median")
	b.ReportMetric(frames[len(frames)*99/100], "ms/frame-p99")
}

func ExampleWritePage() {
	var page bytes.Buffer
	err := web.WritePage(&page, web.Content{Core: []byte("wasmhost.Module gives this")})
	fmt.Println(strings.HasPrefix(page.String(), "<!doctype html>"), err)
	// Output: true <nil>
}
