// Package cdriver runs programs against a real MPI library, through a C driver
// that serves many in one launch, and writes each as a standalone file.
package cdriver

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/operand"
	"github.com/rndv-project/rndv/internal/gen/promises"
	"github.com/rndv-project/rndv/internal/host/mpijob"
)

//go:embed c
var sources embed.FS

// Toolchain says how to build and start a program.
type Toolchain = mpijob.Toolchain

// declared is the names that a library's mpi.h has. Its MPI_VERSION says less: Open MPI 5 has much of MPI 4, and calls itself 3.1.
type declared map[string]bool

var mpiName, comment = regexp.MustCompile(`\bMPI_\w+`), regexp.MustCompile(`(?s)/\*.*?\*/`)

func declaredIn(header string) declared {
	names := declared{}
	for _, name := range mpiName.FindAllString(header, -1) {
		names[name] = true
	}
	return names
}

// missing returns the first name in some C that the library does not have, or "".
func (d declared) missing(code string) string {
	for _, name := range mpiName.FindAllString(comment.ReplaceAllString(code, ""), -1) {
		if !d[name] {
			return name
		}
	}
	return ""
}

// build returns the driver's path, and why it leaves out some features.
func build(ctx context.Context, t Toolchain) (path string, lacks map[string]string, err error) {
	header, err := t.Header(ctx)
	if err != nil {
		return "", nil, err
	}
	has, lacks := declaredIn(header), map[string]string{}
	needs := map[string]string{"persistent": "MPI_Bcast_init", cases.Partitioned: "MPI_Psend_init", "large-count": "MPI_Send_c"}
	for _, p := range promises.All() {
		if p.Family != promises.Fortran {
			needs[p.Name] = p.Code
		}
	}
	for feature, code := range needs {
		if name := has.missing(code); name != "" {
			lacks[feature] = "mpi.h has no " + name
		}
	}
	files, _ := fs.Sub(sources, "c")
	program := mpijob.Program{Folder: "conform", Files: files, Source: "driver.c", Generated: generatedHeader(has, true), Fortran: fortranOfDriver()}
	if path, err = t.Build(ctx, program); err == nil || ctx.Err() != nil {
		return path, lacks, err
	}
	reason := cmp.Or(regexp.MustCompile(`(?im)error: .*|.*not found`).FindString(err.Error()), err.Error())
	lacks[promises.Fortran] = fmt.Sprintf("a program with mpi_f08 cannot be built; name a wrapper with --mpifort (%.200s)", strings.Join(strings.Fields(reason), " "))
	program.Generated, program.Fortran = generatedHeader(has, false), ""
	path, err = t.Build(ctx, program)
	return path, lacks, err
}

// noteLacks reads the figures of a job's hello, and returns its size.
func (d *Driver) noteLacks(line string) (ranks int) {
	figures := make([]int, 3+len(typeNames))
	for i, word := range strings.Fields(line) {
		figures[min(i, len(figures)-1)], _ = strconv.Atoi(word)
	}
	if figures[1] < figures[0] {
		d.Lacks["win_allocate_shared"] = "the ranks are on several nodes"
	}
	for _, t := range operand.Types {
		switch extent := figures[3+slices.Index(typeNames, t.Name)-len(cases.Constructors)]; {
		case extent == 0:
			d.Lacks["type-"+t.Name] = "the library has no such type"
		case int64(extent) != t.Extent || strings.Contains(t.Name, "long_double") && figures[2] != operand.LongDoubleDigits():
			d.Lacks["type-"+t.Name] = "the type has another form here than the model knows"
		}
	}
	return figures[0]
}
