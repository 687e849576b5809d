package main

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rndv-project/rndv/internal/host/cachedir"
)

var update = flag.Bool("update", false, "rewrite the scripts' expected output")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"replay": main}) }

// TestScripts runs the transcripts in testdata.
func TestScripts(t *testing.T) {
	cache, err := cachedir.Path("")
	if err != nil {
		t.Fatal(err)
	}
	examples, err := filepath.Abs("../../traces/examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", UpdateScripts: *update, Setup: func(env *testscript.Env) error {
		env.Setenv("RNDV_CACHE", cache)
		env.Setenv("HOME", os.Getenv("HOME"))
		env.Setenv("EXAMPLES", examples)
		return nil
	}})
}
