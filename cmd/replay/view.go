package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/pkg/browser"
	"golang.org/x/term"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/internal/host/sourcefile"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/wasmhost"
	"github.com/rndv-project/rndv/web"
)

func init() {
	register(command{35, "view", "Open the visualizer, or write it as one file.", &viewCommand{}})
}

type viewCommand struct {
	Trace  string   `arg:"" optional:"" help:"A trace, or - for standard input. Without one the page opens on its gallery."`
	Listen string   `default:"127.0.0.1:0" placeholder:"ADDR" help:"The loopback address to serve on; port 0 takes a free one."`
	Output string   `short:"o" placeholder:"PAGE.html" help:"Write the page, with the trace in it, instead of serving it."`
	Source []string `placeholder:"DIR" help:"Show the source files that the trace names, from this folder. A served page takes the present folder unless told; a written one carries none."`
	rangeFlags
	inputFlags
}

func (c *viewCommand) Run() (err error) {
	if err := c.narrow(&c.inputFlags); err != nil {
		return err
	}
	if c.part != nil {
		c.part.WithPeers = true
	}
	if err := spare([]string{c.Trace}, c.Output); err != nil {
		return err
	}
	content := web.Content{Name: filepath.Base(inputName(c.Trace))}
	if c.Trace != "" {
		// It is opened here too, so that a bad one is an error on the terminal.
		file, trace, err := openTrace(c.Trace, c.inputFlags)
		if err != nil {
			return err
		}
		defer file.Close()
		warnOfDamage(c.Trace, trace.Damage)
		content.Trace = io.NewSectionReader(file, 0, file.Size)
		if content.Sources, err = c.sourcesOf(trace); err != nil {
			return err
		}
	}
	if content.Core, err = wasmhost.Module(context.Background(), os.Stderr); err != nil {
		return err
	}
	if c.Output != "" {
		return atomicfile.Write(c.Output, func(out io.Writer) error { return web.WritePage(out, content) })
	}
	handler, err := web.Handler(content)
	if err != nil {
		return err
	}
	listener, err := web.Listen(c.Listen)
	if err != nil {
		return err
	}
	url := "http://" + listener.Addr().String() + "/"
	say("The visualizer is at %s until you press Ctrl-C.", url)
	if hasDesktop() && term.IsTerminal(int(os.Stdout.Fd())) {
		browser.Stdout, browser.Stderr = io.Discard, io.Discard
		go func() { _ = browser.OpenURL(url) }() // the address is on the screen either way
	}
	return (&http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}

func (c *viewCommand) sourcesOf(trace *traces.Trace) (map[string]string, error) {
	dirs := c.Source
	if len(dirs) == 0 && c.Output == "" && isProject() {
		dirs = []string{"."}
	}
	var folders []fs.FS
	for _, dir := range dirs {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return nil, fmt.Errorf("--source: %w", err)
		}
		defer root.Close()
		folders = append(folders, root.FS())
	}
	sources := sourcefile.Find(trace.Sites, folders...)
	if len(sources) > 0 || len(c.Source) > 0 {
		fmt.Fprintf(os.Stderr, "The page has %s.\n", counted(len(sources), "source file"))
	}
	return sources, nil
}

// isProject reports whether the present folder is neither the user's home nor above it, where all of their files lie.
func isProject() bool {
	home, unknown := os.UserHomeDir()
	home, err := filepath.EvalSymlinks(home)
	here, hereErr := os.Stat(".")
	if cmp.Or(unknown, err, hereErr) != nil {
		return false
	}
	for last := ""; home != last; home, last = filepath.Dir(home), home {
		if above, err := os.Stat(home); err == nil && os.SameFile(here, above) {
			return false
		}
	}
	return true
}

func hasDesktop() bool {
	return runtime.GOOS == "darwin" || os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
}
