package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rndv-project/rndv"
	"github.com/rndv-project/rndv/internal/testkit/mpitest"
)

// desk is a folder with the examples, in which mpicc and mpirun are one library's.
type desk struct {
	t   *testing.T
	dir string
}

func newDesk(t *testing.T, mpi mpitest.MPI) desk {
	d := desk{t, t.TempDir()}
	err := os.CopyFS(d.dir, rndv.Examples())
	for name, tool := range map[string]string{"mpicc": mpi.CC, "mpirun": mpi.Run} {
		err = errors.Join(err, os.WriteFile(filepath.Join(d.dir, name), []byte("#!/bin/sh\nexec "+tool+` "$@"`+"\n"), 0o700))
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// shell returns a command line's standard output and exit status.
func (d desk) shell(line string, mpi mpitest.MPI) (string, int) {
	d.t.Helper()
	command := exec.Command("sh", "-c", line)
	command.Dir, command.Env = d.dir, append(mpitest.Env(), "PATH="+d.dir+":"+os.Getenv("PATH"), "MPICC="+mpi.CC)
	var complaints strings.Builder
	command.Stderr = &complaints
	out, err := command.Output()
	if status := command.ProcessState.ExitCode(); status == 2 || status == 127 || status < 0 {
		d.t.Fatalf("%s: %v\n%s", line, err, &complaints)
	}
	return string(out), command.ProcessState.ExitCode()
}

var (
	transcript = regexp.MustCompile("(?s)```console\n(.*?)```")
	// Times and digests change from run to run.
	varying = regexp.MustCompile(`[0-9.]+(ns|µs|ms|s)\b|[0-9a-f]{16}`)
)

// TestWalkthrough keeps the transcripts of docs/debugging.md true on both libraries.
func TestWalkthrough(t *testing.T) {
	page, err := os.ReadFile("../../docs/debugging.md")
	if err != nil {
		t.Fatal(err)
	}
	mpitest.Each(t, func(t *testing.T, mpi mpitest.MPI) {
		if !*update {
			t.Parallel()
		}
		d, rewritten := newDesk(t, mpi), string(page)
		for _, block := range transcript.FindAllStringSubmatch(string(page), -1) {
			var got string
			for line := range strings.Lines(block[1]) {
				if command, ok := strings.CutPrefix(line, "$ "); ok {
					out, _ := d.shell(command, mpi)
					got += line + out
				}
			}
			if rewritten = strings.Replace(rewritten, block[1], got, 1); !*update && varying.ReplaceAllString(got, "") != varying.ReplaceAllString(block[1], "") {
				t.Errorf("the page has\n%s\nand the commands print\n%s", block[1], got)
			}
		}
		if *update && os.WriteFile("../../docs/debugging.md", []byte(rewritten), 0o644) != nil {
			t.Error("cannot rewrite the page")
		}
	})
}

func TestRealServersRaiseNoRace(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, mpi mpitest.MPI) {
		d, server := newDesk(t, mpi), mpi.Compile(t, "testdata/server.c")
		for _, way := range []string{"", " probe"} {
			out, status := d.shell("replay record -o s.rndv -- mpirun -np 3 "+server+way+" && replay explore s.rndv --strict", mpi)
			if status != 0 || !strings.Contains(out, "replay explore s.rndv -- mpirun -np 3") || !strings.Contains(out, "incomplete, with no finding") {
				t.Errorf("server%s:\n%s", way, out)
			}
		}
	})
}

func TestShrunkProgramsShowTheirFinding(t *testing.T) {
	const scenario = `{"format": "rndv-trace", "ranks": 4}
{"rank": 3, "call": "compute", "time": 5}
{"define": "comm", "name": "odd", "ranks": [3, 1]}
{"rank": 0, "call": "sendrecv", "peer": 2}
{"rank": 2, "call": "sendrecv", "peer": 0}
{"rank": 1, "call": "issend", "comm": "odd", "peer": 0, "request": 1, "type": "struct([1, 2], [0, 8], [float, subarray([4], [2], [1], c, int)])", "at": "*/ x.c:1"}
{"rank": 1, "call": "wait", "request": 1}
{"rank": 3, "call": "recv", "comm": "odd", "peer": 1, "count": 5, "type": "int"}
`
	mpi := mpitest.Library(t, "openmpi")
	d := newDesk(t, mpi)
	if err := os.WriteFile(filepath.Join(d.dir, "big.jsonl"), []byte(scenario), 0o600); err != nil {
		t.Fatal(err)
	}
	out, _ := d.shell("replay shrink big.jsonl -o small.c && mpicc -Wall -Wextra -Werror small.c -o small && replay record -o small.rndv -- mpirun -np 2 ./small; replay check small.rndv", mpi)
	if !strings.Contains(out, "error[type-mismatch]: rank 0 sends float where rank 1 expects int") {
		t.Error(out)
	}
}
