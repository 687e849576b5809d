package record_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

// FuzzRankFile damages one rank's file of a real recording. Most of a header is padding, so only its numbers vary.
func FuzzRankFile(f *testing.F) {
	const ranksAt, usedAt, numbersEnd, turnsAt, turnsEnd, headerSize = 16, 40, 96, 1376, 1424, 4096
	mpi, dir := mpitest.Library(f, "mpich"), f.TempDir()
	program := compile(f, mpi.CC, "../examples/halo.c")
	run(f, mpi, record.Job{Command: mpi.Launch(2, program), Dir: dir})
	var path string
	var whole []byte
	for _, name := range []string{"rank-0", "rank-1"} {
		path = filepath.Join(dir, name)
		data, err := os.ReadFile(path)
		// Reading the program's symbols would take most of each try.
		whole = bytes.ReplaceAll(data, []byte(program), bytes.Repeat([]byte("x"), len(program)))
		if err = errors.Join(err, os.WriteFile(path, whole, 0o600)); err != nil {
			f.Fatal(err)
		}
	}
	f.Add(whole[ranksAt+4:numbersEnd], whole[turnsAt:turnsEnd], whole[headerSize:min(binary.NativeEndian.Uint64(whole[usedAt:]), 2*headerSize)])
	f.Fuzz(func(t *testing.T, numbers, turns, records []byte) {
		file := append(bytes.Clone(whole[:headerSize]), records...)
		copy(file[ranksAt+4:numbersEnd], numbers)
		copy(file[turnsAt:turnsEnd], turns)
		file[turnsAt] &^= 1 // an odd count makes the reader wait for the rank
		if err := os.WriteFile(path, file, 0o600); err != nil {
			t.Fatal(err)
		}
		var merged bytes.Buffer
		if record.Merge(dir, &merged) != nil {
			return
		}
		trace, err := traces.Parse(merged.Bytes())
		if err != nil {
			t.Fatalf("the merge wrote what cannot be opened: %v", err)
		}
		_, _ = check.Trace(trace) // it may refuse a damaged call or type
	})
}
