package wasmhost_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/internal/testkit/workload"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/wasmhost"
)

type oneTrace []byte

func (t oneTrace) Input(int) (io.ReaderAt, int64) { return bytes.NewReader(t), int64(len(t)) }
func (oneTrace) Output(ref.Stream) io.Writer      { return io.Discard }

// inNode times the third of three requests, by when V8 has optimized the module.
const inNode = `
import { readFileSync } from "node:fs";
const [host, module, trace, op] = process.argv.slice(1);
const core = await (await import(host)).Core.start(await WebAssembly.compile(readFileSync(module)));
core.inputs.set(0, readFileSync(trace));
const timed = () => { const start = performance.now(); core.call({ op, trace: 0 }).result.calls; return performance.now() - start; };
console.log([timed(), timed(), timed()][2]);
`

// BenchmarkEngines reports the least milliseconds of a request: natively, in wazero and in V8.
func BenchmarkEngines(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	dir, node := b.TempDir(), mpitest.Tool(b, "node")
	host, err := filepath.Abs("../web/src/rndv.mjs")
	must(err)
	var trace bytes.Buffer
	must(workload.Halo{Side: 8, Steps: 500}.Write(&trace))
	must(os.WriteFile(filepath.Join(dir, "trace"), trace.Bytes(), 0o644))
	module, err := wasmhost.Module(b.Context(), io.Discard)
	must(err)
	must(os.WriteFile(filepath.Join(dir, "module"), module, 0o644))
	engine, err := wasmhost.Start(b.Context(), oneTrace(trace.Bytes()), io.Discard)
	must(err)
	defer engine.Close(b.Context())

	timed := func(handle func()) float64 {
		start := time.Now()
		handle()
		return time.Since(start).Seconds() * 1000
	}
	request := func(op string) []byte { return fmt.Appendf(nil, `{"op": %q}`, op) }
	ways := map[string]func(op string) float64{
		"native": func(op string) float64 {
			return timed(func() { (&ref.Session{Host: oneTrace(trace.Bytes())}).Handle(request(op)) })
		},
		"wazero": func(op string) float64 {
			return timed(func() { _, err := engine.Handle(b.Context(), request(op)); must(err) })
		},
		"v8": func(op string) float64 {
			out, err := exec.Command(node, "--input-type=module", "-e", inNode, host, filepath.Join(dir, "module"), filepath.Join(dir, "trace"), op).Output()
			must(err)
			took, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
			must(err)
			return took
		},
	}
	least := map[string]float64{}
	for b.Loop() {
		for _, op := range []string{"check", "run"} {
			for way, measure := range ways {
				if unit, took := op+"-"+way+"-ms", measure(op); least[unit] == 0 || took < least[unit] {
					least[unit] = took
				}
			}
		}
	}
	for unit, took := range least {
		b.ReportMetric(took, unit)
	}
}
