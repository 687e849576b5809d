// Package cdriver runs programs against a real MPI library, through a C driver
// that serves many in one launch, and writes each as a standalone C file.
package cdriver

import (
	"context"
	"embed"
	"io/fs"

	"github.com/rndv-project/rndv/internal/host/mpijob"
)

//go:embed c
var sources embed.FS

// Toolchain says how to build and start a program.
type Toolchain = mpijob.Toolchain

func build(ctx context.Context, t Toolchain) (string, error) {
	files, _ := fs.Sub(sources, "c")
	return t.Build(ctx, "conform", files, "driver.c", generatedHeader())
}
