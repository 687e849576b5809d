package main

import (
	"io"
	"testing"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/internal/testkit/workload"
)

// BenchmarkEverydayWork is the work whose profile, as default.pgo, guides the compiler.
func BenchmarkEverydayWork(b *testing.B) {
	b.Chdir(b.TempDir())
	for name, halo := range map[string]workload.Halo{
		"long.rndv": {Side: 8, Steps: 1000}, "wide.rndv": {Side: 32, Steps: 10, Allreduce: true},
	} {
		if err := atomicfile.Write(name, halo.Write); err != nil {
			b.Fatal(err)
		}
	}
	replay := func(args ...string) {
		if status := run(args); status != 0 {
			b.Fatal(args, status)
		}
	}
	defer func(terminal io.Writer) { stdout.Writer = terminal }(stdout.Writer)
	stdout.Writer = io.Discard
	replay("convert", "long.rndv", "-o", "index.txt")
	replay("convert", "wide.rndv", "-o", "wide.jsonl")
	for b.Loop() {
		replay("run", "index.txt")
		replay("run", "long.rndv")
		replay("run", "wide.jsonl")
		for range 5 {
			replay("check", "long.rndv")
		}
	}
}
