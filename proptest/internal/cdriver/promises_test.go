package cdriver

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/gen/promises"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
)

// MPICH has every call, so all the C and Fortran there is gets compiled.
func TestDriverAndPromisesCompileWithoutWarnings(t *testing.T) {
	mpi, dir := mpitest.Library(t, "mpich"), t.TempDir()
	header, err := (&Toolchain{Launcher: mpi.Launch(2), MPICC: mpi.CC}).Header(t.Context())
	own, _ := fs.Sub(sources, "c")
	if err != nil || os.CopyFS(dir, own) != nil {
		t.Fatal(err)
	}
	files := map[string]string{"generated.h": generatedHeader(declaredIn(header), true), "generated.f90": fortranOfDriver()}
	for _, promise := range promises.All() {
		p, err := plan.Compile(&cases.Case{Ranks: 2, Episodes: []cases.Episode{{Kind: cases.Promise, Call: promise.Name}}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if promise.Family != promises.Fortran {
			files[promise.Name+".c"] = Reproducer(p, &plan.Fault{Symptom: "hang"}, promise.Name)
		}
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	const flags = " -Wall -Wextra -Werror -fsyntax-only "
	cmd := exec.Command("sh", "-c", mpi.CC+flags+"*.c && "+mpi.Fortran+flags+"-std=f2018 *.f90")
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%.6000s", err, out)
	}
}

func TestPromisesCiteSectionsThatExist(t *testing.T) {
	sections, features := mpitest.Standard(t), map[string]int{}
	for _, name := range cases.AllFeatures() {
		features[name]++
	}
	for _, p := range promises.All() {
		if sections[p.Section] == "" || features[p.Name] != 1 {
			t.Errorf("%s cites %s, and %d features have its name", p.Name, p.Section, features[p.Name])
		}
	}
}
