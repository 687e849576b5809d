package web_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/wasmhost"
	"github.com/rndv-project/rndv/web"
)

// browser is a real Chromium, in which any error on the console fails the test.
type browser struct {
	t   testing.TB
	ctx context.Context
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

func launch(t testing.TB) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(mpitest.Tool(t, "chromium")),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type == "error" || m.Type == chromedp.ConsoleException {
				t.Errorf("on the console: %s", m.Text)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		stop()
		<-heard
	})
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1366, 768))
	return b
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) eval(result any, script string, args ...any) {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]byte](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
	if err == nil && result != nil {
		err = json.Unmarshal(value, result)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// until waits for an expression to hold.
func (b *browser) until(script string, args ...any) {
	b.t.Helper()
	for deadline, holds := time.Now().Add(90*time.Second), false; ; time.Sleep(10 * time.Millisecond) {
		if b.eval(&holds, "Boolean("+script+")", args...); holds {
			return
		}
		if time.Now().After(deadline) {
			var text string
			b.eval(&text, "document.body.innerText")
			b.t.Fatalf("never true: %s\n%s", fmt.Sprintf(script, args...), text)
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

func (b *browser) drop(name string, data []byte) {
	b.t.Helper()
	b.eval(nil, `{ const dataTransfer = new DataTransfer();
		dataTransfer.items.add(new File([Uint8Array.from(atob(%q), c => c.charCodeAt(0))], %q));
		document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true})); }`, base64.StdEncoding.EncodeToString(data), name)
}
