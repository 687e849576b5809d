package record_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/rndv-project/rndv/internal/testkit/mpitest"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

// race runs each way of starting a program in turn, once for each iteration, and keeps the time that the program prints.
type race struct {
	b       *testing.B
	mpi     mpitest.MPI
	pattern *regexp.Regexp
	times   map[string][]float64
}

func newRace(b *testing.B, pattern string) *race {
	return &race{b, mpitest.Library(b, "openmpi"), regexp.MustCompile(pattern), map[string][]float64{}}
}

func (r *race) note(way, output string) {
	match := r.pattern.FindStringSubmatch(output)
	if match == nil {
		r.b.Fatalf("%s printed no time:\n%s", way, output)
	}
	time, _ := strconv.ParseFloat(match[1], 64)
	r.times[way] = append(r.times[way], time)
}

func (r *race) unrecorded(way string, program ...string) {
	command := r.mpi.Launch(2, program...)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Dir = mpitest.Env(), r.b.TempDir()
	output, _ := cmd.CombinedOutput()
	r.note(way, string(output))
}

var modes = []traces.PayloadMode{traces.PayloadNone, traces.PayloadDigest}

func (r *race) recorded(program ...string) {
	for _, mode := range modes {
		result := run(r.b, r.mpi, record.Job{Command: r.mpi.Launch(2, program...), Payload: mode})
		r.note(string(mode), result.output)
		r.b.ReportMetric(float64(len(result.data))/float64(result.report.Calls), string(mode)+"-B/call")
	}
}

// median is used since a shared machine has fast moments as well as slow ones.
func (r *race) median(way string) float64 {
	return slices.Sorted(slices.Values(r.times[way]))[len(r.times[way])/2]
}

func BenchmarkPingPongBesideEZTrace(b *testing.B) {
	r := newRace(b, `one way ([\d.]+)`)
	program, eztrace := compile(b, r.mpi.CC, "testdata/pingpong.c", "-O2"), mpitest.Tool(b, "eztrace")
	for b.Loop() {
		r.unrecorded("plain", program)
		r.unrecorded("eztrace", eztrace, "-t", "openmpi", program)
		r.recorded(program)
	}
	b.ReportMetric(r.median("plain"), "plain-ns")
	for _, way := range []string{"eztrace", "none", "digest"} {
		b.ReportMetric(r.median(way)-r.median("plain"), way+"-added-ns")
	}
}

func BenchmarkLAMMPSMelt(b *testing.B) {
	r := newRace(b, `Loop time of ([\d.]+)`)
	program := []string{mpitest.Tool(b, "lmp"), "-log", "none", "-in", need(b, melt)}
	for b.Loop() {
		r.unrecorded("plain", program...)
		r.recorded(program...)
	}
	b.ReportMetric(1000*r.median("plain"), "plain-ms")
	for _, mode := range modes {
		b.ReportMetric(100*(r.median(string(mode))/r.median("plain")-1), string(mode)+"-added-%")
	}
}

func BenchmarkAllocations(b *testing.B) {
	for _, way := range []string{"containers", "bare"} {
		b.Run(way, func(b *testing.B) {
			r := newRace(b, `seconds ([\d.]+)`)
			program := []string{compile(b, r.mpi.CXX, "testdata/allocates.cc", "-O2")}
			if way == "bare" {
				program = append(program, way)
			}
			for b.Loop() {
				r.unrecorded("plain", program...)
				r.note("recorded", run(b, r.mpi, record.Job{Command: r.mpi.Launch(2, program...)}).output)
			}
			b.ReportMetric(1000*r.median("plain"), "plain-ms")
			b.ReportMetric(100*(r.median("recorded")/r.median("plain")-1), "added-%")
		})
	}
}

func BenchmarkJacobiBesideThreadSanitizer(b *testing.B) {
	const source = "testdata/jacobi.c"
	r := newRace(b, `seconds ([\d.]+)`)
	plain, sanitized := compile(b, r.mpi.CC, source, "-O2"), compile(b, r.mpi.CC, source, "-O2", "-fsanitize=thread")
	hooked := instrumented(b, r.mpi.CC, source, "-O2")
	for b.Loop() {
		r.unrecorded("plain", plain, "512", "100")
		r.unrecorded("sanitizer", sanitized, "512", "100")
		r.unrecorded("alone", hooked, "512", "100")
		r.note("recorded", run(b, r.mpi, record.Job{Command: r.mpi.Launch(2, hooked, "512", "100")}).output)
		inWindow := run(b, r.mpi, record.Job{Command: r.mpi.Launch(2, hooked, "512", "100", "window")})
		r.note("window", inWindow.output)
		b.ReportMetric(float64(len(inWindow.data))/float64(inWindow.report.Calls), "window-B/call")
	}
	for _, way := range []string{"plain", "sanitizer", "alone", "recorded", "window"} {
		b.ReportMetric(1000*r.median(way), way+"-ms")
	}
}
