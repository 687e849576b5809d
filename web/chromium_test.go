package web_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
)

type chromium struct{ ctx context.Context }

func launchChromium(t testing.TB) engine {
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
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(width, height)); err != nil {
		t.Fatal(err)
	}
	return chromium{ctx}
}

func (c chromium) navigate(url string) error { return chromedp.Do(c.ctx, chromedp.Navigate(url)) }

func (c chromium) evaluate(script string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(c.ctx, *patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[[]byte](script, chromedp.EvalAwaitPromise))
}

func (c chromium) screenshot() ([]byte, error) {
	return chromedp.Run(c.ctx, chromedp.CaptureScreenshot())
}
