// Package rndv holds the files that the replay command carries with it. The
// API is in package ref, and the event model in package traces.
package rndv

import (
	"embed"
	"io/fs"
)

//go:generate go run ./internal/cmd/generate

// Sources returns the source tree from which the core's Wasm module is built on first use.
func Sources() fs.FS { return sources }

//go:embed traces/examples
var examples embed.FS

// Examples returns the bundled recordings and scenarios.
func Examples() fs.FS {
	folder, _ := fs.Sub(examples, "traces/examples") // the path is valid
	return folder
}
