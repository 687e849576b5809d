package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rndv-project/rndv/internal/host/cachedir"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
)

// TestRecordScripts runs the transcripts that need a real MPI.
func TestRecordScripts(t *testing.T) {
	mpi := mpitest.Library(t, "mpich")
	cache, err := cachedir.Path("")
	if err != nil {
		t.Fatal(err)
	}
	program := mpi.Compile(t, filepath.Join("..", "..", "traces", "examples", "head-to-head.c"))
	testscript.Run(t, testscript.Params{Dir: "testdata/record", Setup: func(env *testscript.Env) error {
		env.Vars = append(append(env.Vars, mpitest.Settings...), "RNDV_CACHE="+cache, "APP="+program)
		return nil
	}})
}
