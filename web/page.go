// Package web is the visualizer: one page, in which the core runs as Wasm, and its server.
package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"text/template"

	"github.com/evanw/esbuild/pkg/api"
)

//go:embed page.html style.css src
var files embed.FS

// Content is what a page shows besides its gallery.
type Content struct {
	Core []byte // the Wasm module
	// Trace is the trace to open at once, if there is one, and Name what to call it.
	Trace *io.SectionReader
	Name  string
	// Sources has the text of the program's files, by their paths in the trace. The page shows no others.
	Sources map[string]string
}

// pageData is what the page is given in itself.
type pageData struct {
	Worker  string            `json:"worker"`
	Core    asset             `json:"core"`
	Trace   *asset            `json:"trace"`
	Sources map[string]string `json:"sources" ts:"Record<string, string> | null"`
	Gallery []example         `json:"gallery"`
}

// asset is where the page finds something: at a URL, or in itself.
type asset struct {
	Name string `json:"name,omitempty"`
	URL  string `json:"url,omitempty"`
	Gzip []byte `json:"gzip,omitempty"`
}

type example struct {
	ID      string            `json:"id"`
	Title   string            `json:"title"`
	Summary string            `json:"summary"`
	Data    []byte            `json:"data"`
	IsText  bool              `json:"is_text"`
	Sources map[string]string `json:"sources,omitempty"`
}

// WritePage writes the visualizer as one file that needs no server and no network.
func WritePage(out io.Writer, content Content) error {
	core, err := embedded("", bytes.NewReader(content.Core))
	if err != nil {
		return err
	}
	var trace *asset
	if content.Trace != nil {
		if trace, err = embedded(content.Name, io.NewSectionReader(content.Trace, 0, content.Trace.Size())); err != nil {
			return err
		}
	}
	return render(out, core, trace, content.Sources)
}

func embedded(name string, source io.Reader) (*asset, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	if _, err := io.Copy(zip, source); err != nil {
		return nil, err
	}
	err := zip.Close()
	return &asset{Name: name, Gzip: packed.Bytes()}, err
}

func render(out io.Writer, core, trace *asset, sources map[string]string) error {
	script, err := bundle("main.ts")
	if err != nil {
		return err
	}
	worker, err := bundle("worker.ts")
	if err != nil {
		return err
	}
	examples, err := gallery()
	if err != nil {
		return err
	}
	// Marshal escapes "<", so that no text of a trace can close the element that holds it.
	data, err := json.Marshal(pageData{worker, *core, trace, sources, examples})
	if err != nil {
		return err
	}
	style, err := files.ReadFile("style.css")
	if err != nil {
		return err
	}
	hash := sha256.Sum256([]byte(script))
	return template.Must(template.ParseFS(files, "page.html")).Execute(out, map[string]string{
		"Style": string(style), "Data": string(data), "Script": script, "ScriptHash": "sha256-" + base64.StdEncoding.EncodeToString(hash[:]),
	})
}

// bundle compiles the TypeScript when the page is made, so that installing rndv takes no npm step.
func bundle(entry string) (string, error) {
	fromEmbedded := api.Plugin{Name: "embedded", Setup: func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: "."}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			return api.OnResolveResult{Path: path.Base(args.Path), Namespace: "src"}, nil
		})
		build.OnLoad(api.OnLoadOptions{Filter: "."}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			text, err := files.ReadFile("src/" + args.Path)
			return api.OnLoadResult{Contents: new(string(text)), Loader: api.LoaderTS}, err
		})
	}}
	result := api.Build(api.BuildOptions{
		EntryPoints: []string{entry}, Bundle: true, Format: api.FormatIIFE, Target: api.ES2022, Plugins: []api.Plugin{fromEmbedded},
		// Fields must be set after the constructor's parameter properties, which they use.
		TsconfigRaw: `{"compilerOptions": {"useDefineForClassFields": false}}`,
	})
	if len(result.Errors) > 0 {
		return "", fmt.Errorf("building the page: %s", result.Errors[0].Text)
	}
	return string(result.OutputFiles[0].Contents), nil
}
