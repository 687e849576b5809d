package web_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/rndv-project/rndv/wasmhost"
	"github.com/rndv-project/rndv/web"
)

// An engine drives a real browser, in which an error on the page fails the test.
type engine interface {
	navigate(url string) error
	// evaluate returns the JSON of an expression, once that has settled. A script in braces has none.
	evaluate(script string) ([]byte, error)
	screenshot() ([]byte, error)
}

var patience = flag.Duration("patience", 90*time.Second, "how long to wait for the page")

const width, height = 1280, 720

type browser struct {
	t testing.TB
	engine
}

// inBrowsers runs a test in each browser.
func inBrowsers(t *testing.T, test func(*testing.T, *browser)) {
	t.Run("chromium", func(t *testing.T) { test(t, &browser{t, launchChromium(t)}) })
	t.Run("firefox", func(t *testing.T) { test(t, &browser{t, launchFirefox(t)}) })
}

func contentOf(t testing.TB, name string, trace []byte) web.Content {
	core, err := wasmhost.Module(t.Context(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	content := web.Content{Core: core, Name: name}
	if trace != nil {
		content.Trace = io.NewSectionReader(bytes.NewReader(trace), 0, int64(len(trace)))
	}
	return content
}

func serve(t testing.TB, content web.Content) string {
	handler, err := web.Handler(content)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/"
}

func (b *browser) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) eval(result any, script string, args ...any) {
	b.t.Helper()
	value, err := b.evaluate(fmt.Sprintf(script, args...))
	if b.must(err); result != nil {
		b.must(json.Unmarshal(value, result))
	}
}

func (b *browser) text(script string, args ...any) (text string) {
	b.t.Helper()
	b.eval(&text, script, args...)
	return text
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.must(b.navigate("about:blank"))
	b.must(b.navigate(url))
}

// settle waits until the page has nothing more to ask, draw or put in its address.
func (b *browser) settle() {
	b.t.Helper()
	b.eval(nil, `new Promise(done => {
		let quiet = 0, last = "";
		const timer = setInterval(() => {
			const now = location.hash + document.body.innerText + JSON.stringify(document.querySelector("#timeline")?.dataset);
			[quiet, last] = [document.body.ariaBusy !== "true" && now === last ? quiet + 1 : 0, now];
			if (quiet === 5) done(clearInterval(timer) ?? true);
		}, 80);
	})`)
}

func (b *browser) reload() {
	b.t.Helper()
	b.settle()
	b.open(b.text("location.href"))
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.eval(nil, `{ for (const key of %q) document.querySelector("#timeline").dispatchEvent(new KeyboardEvent("keydown", {key})); }`, keys)
}

// until waits for an expression to hold.
func (b *browser) until(script string, args ...any) {
	b.t.Helper()
	for deadline, holds := time.Now().Add(*patience), false; ; time.Sleep(10 * time.Millisecond) {
		if b.eval(&holds, "Boolean("+script+")", args...); holds {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\n%s", fmt.Sprintf(script, args...), b.text(`[location.hash, document.querySelector("#timeline")?.dataset.shows, document.body.innerText.replaceAll("\n", " | ")].join("\n")`))
		}
	}
}

func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.until("[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))", selector, text)
}

func (b *browser) draws(pattern string) {
	b.t.Helper()
	b.until("/%s/.test(document.querySelector('#timeline')?.dataset.shows)", pattern)
}

func (b *browser) click(selector, text string) {
	b.t.Helper()
	b.until("[...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q))?.dispatchEvent(new MouseEvent('click', {bubbles: true})) !== undefined", selector, text)
}

func (b *browser) enter(selector, value string) {
	b.t.Helper()
	b.until("document.querySelector(%q)", selector)
	b.eval(nil, "{ const e = document.querySelector(%q); e.value = %q; for (const kind of ['input', 'change']) e.dispatchEvent(new Event(kind, {bubbles: true})); }", selector, value)
}

func (b *browser) lacks(selector, text string) {
	b.t.Helper()
	b.until("![...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))", selector, text)
}

func (b *browser) tab(name string) {
	b.t.Helper()
	b.click("[role=tab]", name)
}

// choose gives files to an input, as its dialog does.
func (b *browser) choose(selector string, files map[string][]byte) {
	b.t.Helper()
	b.eval(nil, `{ %s const e = document.querySelector(%q); e.files = transfer.files; e.dispatchEvent(new Event("change")); }`, transferOf(files), selector)
}

func (b *browser) drop(name string, data []byte) {
	b.t.Helper()
	b.eval(nil, `{ %s document.body.dispatchEvent(Object.defineProperty(new Event("drop", {bubbles: true, cancelable: true}), "dataTransfer", {value: transfer})); }`,
		transferOf(map[string][]byte{name: data}))
}

func transferOf(files map[string][]byte) string {
	script := "const transfer = new DataTransfer();"
	for name, data := range files {
		script += fmt.Sprintf("transfer.items.add(new File([Uint8Array.from(atob(%q), c => c.charCodeAt(0))], %q));", base64.StdEncoding.EncodeToString(data), name)
	}
	return script
}

// saved returns the text of the file that a button saves.
func (b *browser) saved(selector, text string) string {
	b.t.Helper()
	b.sees(selector, text)
	return b.text(`new Promise(done => {
		const create = URL.createObjectURL;
		URL.createObjectURL = blob => { URL.createObjectURL = create; blob.text().then(done); return "#"; };
		HTMLAnchorElement.prototype.click = () => {};
		[...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q)).click();
	})`, selector, text)
}

// visit follows a link within the page.
func (b *browser) visit(fragment string) {
	b.t.Helper()
	b.eval(nil, "{ location.hash = %q; }", fragment)
	b.settle()
}
