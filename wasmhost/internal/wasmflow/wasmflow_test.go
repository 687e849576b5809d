package wasmflow

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

func TestARewrittenProgramComputesWhatItDoesNatively(t *testing.T) {
	want, err := exec.Command("go", "run", "./testdata/tangle").CombinedOutput()
	path := filepath.Join(t.TempDir(), "tangle.wasm")
	build := exec.Command("go", "build", "-o", path, "./testdata/tangle")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if out, buildErr := build.CombinedOutput(); err != nil || buildErr != nil {
		t.Fatalf("%s%s", want, out)
	}
	original, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	module, err := Rewrite(original)
	if err != nil {
		t.Fatal(err)
	}
	// If Go changed the shape of its functions, they would be left alone, and only be slow.
	goSwitch := []byte{opLocalGet, resumeLocal, opBrTable}
	if before, after := bytes.Count(original, goSwitch), bytes.Count(module, goSwitch); before < 500 || after > before/100 {
		t.Errorf("%d of %d functions keep Go's switch", after, before)
	}

	runtime := wazero.NewRuntime(t.Context())
	defer runtime.Close(t.Context())
	wasi_snapshot_preview1.MustInstantiate(t.Context(), runtime)
	var got strings.Builder
	if _, err := runtime.InstantiateWithConfig(t.Context(), module, wazero.NewModuleConfig().WithStderr(&got)); err != nil || got.String() != string(want) {
		t.Errorf("got %q, %v; want %q", got.String(), err, want)
	}

	for _, size := range []int{0, 7, 9, 200, len(original) / 2} {
		if _, err := Rewrite(original[:size]); err == nil {
			t.Errorf("no error for the first %d bytes", size)
		}
	}
}
