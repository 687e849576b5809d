package web_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
)

// firefox speaks Marionette, which is built in, so that no driver has to match its version.
type firefox struct {
	connection net.Conn
	replies    *bufio.Reader
}

type object = map[string]any

// Any host but the loopback goes to a proxy that is none, so that the browser calls nobody.
const preferences = `user_pref("marionette.port", 0);
user_pref("network.proxy.type", 2);
user_pref("network.proxy.autoconfig_url", "data:,function FindProxyForURL() { return 'PROXY 127.0.0.1:0'; }");
user_pref("network.proxy.failover_direct", false);
user_pref("fission.autostart", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);`

func launchFirefox(t testing.TB) engine {
	must, profile := (&browser{t: t}).must, t.TempDir()
	must(os.WriteFile(filepath.Join(profile, "user.js"), []byte(preferences), 0o600))
	process := exec.Command(mpitest.Tool(t, "firefox-esr"), "--headless", "--marionette", "--no-remote", "--profile", profile)
	process.Env = append(os.Environ(), "HOME="+profile)
	must(process.Start())
	f := &firefox{}
	t.Cleanup(func() {
		if f.connection == nil || f.call("Marionette:Quit", object{}, nil) != nil {
			_ = process.Process.Kill()
		}
		_ = process.Wait()
	})
	for deadline := time.Now().Add(time.Minute); f.connection == nil; time.Sleep(50 * time.Millisecond) {
		port, err := os.ReadFile(filepath.Join(profile, "MarionetteActivePort"))
		if len(port) > 0 {
			f.connection, err = net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
		}
		if time.Now().After(deadline) {
			t.Fatalf("Firefox does not listen: %v", err)
		}
	}
	f.replies = bufio.NewReader(f.connection)
	must(f.read(new(object)))
	must(f.call("WebDriver:NewSession", object{"timeouts": object{"script": patience.Milliseconds()}}, nil))
	var frame int
	must(f.call("WebDriver:ExecuteScript", object{"script": "return outerHeight - innerHeight"}, &frame))
	must(f.call("WebDriver:SetWindowRect", object{"width": width, "height": height + frame}, nil))
	return f
}

func (f *firefox) read(message any) error {
	var length int
	if _, err := fmt.Fscanf(f.replies, "%d:", &length); err != nil {
		return err
	}
	data := make([]byte, length)
	_, err := io.ReadFull(f.replies, data)
	return errors.Join(err, json.Unmarshal(data, message))
}

func (f *firefox) call(command string, parameters object, result any) error {
	request, _ := json.Marshal([]any{0, 1, command, parameters})
	if _, err := fmt.Fprintf(f.connection, "%d:%s", len(request), request); err != nil {
		return err
	}
	var failure struct{ Message string }
	if err := f.read(&[]any{nil, nil, &failure, &struct{ Value any }{result}}); err != nil || failure.Message == "" {
		return err
	}
	return fmt.Errorf("%s: %s", command, failure.Message)
}

func (f *firefox) navigate(url string) error {
	const listen = `{ for (const kind of ["error", "unhandledrejection"]) window.addEventListener(kind, e => (window.thrown = e.message ?? String(e.reason))); }`
	if err := f.call("WebDriver:Navigate", object{"url": url}, nil); err != nil {
		return err
	}
	_, err := f.evaluate(listen)
	return err
}

func (f *firefox) evaluate(script string) ([]byte, error) {
	if !strings.HasPrefix(script, "{") {
		script = "return " + script
	}
	var value json.RawMessage
	err := f.call("WebDriver:ExecuteScript", object{"script": "if (window.thrown) throw new Error(window.thrown);\n" + script}, &value)
	return value, err
}

func (f *firefox) screenshot() (picture []byte, err error) {
	err = f.call("WebDriver:TakeScreenshot", object{"full": false}, &picture)
	return picture, err
}
