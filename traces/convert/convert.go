// Package convert reads and writes other tools' formats: OTF2, SST DUMPI and
// SimGrid's time-independent traces in; Perfetto, SimGrid and SARIF out.
//
// What a format cannot say is listed in the trace's header, and never becomes a finding.
package convert

import (
	"bytes"
	"io"
	"os"

	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// Import returns another tool's trace as one of rndv's, in either encoding. It
// tells the format by the content, and returns nil if it is none of those. The
// path is a file of the trace, or its folder.
func Import(path string, limits traces.Limits) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return importFolder(path, limits)
	}
	start, err := readStart(path)
	switch {
	case err != nil:
		return nil, err
	case bytes.Contains(start[:min(len(start), 16)], []byte("OTF2\x00")):
		return importOTF2(path, limits)
	case bytes.HasPrefix(start, []byte(dumpiMagic)), bytes.Contains(start, []byte("\nfileprefix=")):
		return importDUMPI(path, limits)
	}
	return importSimGrid(path, start, limits)
}

// ImportStream is Import for a trace that is all in one piece, as a SimGrid trace may be.
func ImportStream(source *io.SectionReader, limits traces.Limits) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(source, 4096))
	if err != nil || !isActions(start) {
		return nil, err
	}
	return readSimGrid([]piece{{"", func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(source, 0, source.Size())), nil }}}, limits)
}

// piece is one file of a trace.
type piece struct {
	name string // for messages; empty if it is the trace itself
	open func() (io.ReadCloser, error)
}

// loadRun loads a trace, or for a scenario its run on the model, which has times and says what each wildcard took.
func loadRun(t *traces.Trace) (*program.Program, error) {
	if t.Kind == traces.Scenario {
		if _, err := sim.Run(t, sim.Options{OnTrace: func(run *traces.Trace) { t = run }}); err != nil {
			return nil, err
		}
	}
	return program.Load(t)
}
