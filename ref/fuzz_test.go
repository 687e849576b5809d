package ref_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces"
)

// exercise puts any bytes through the operations, none of which may panic or hang.
func exercise(t *testing.T, data []byte) {
	trace, err := traces.Open(bytes.NewReader(data), int64(len(data)), traces.Limits{Ranks: 64, Expanded: 1 << 20})
	if err != nil {
		return
	}
	report, checkErr := ref.Check(trace, ref.CheckRequest{})
	stats, statsErr := ref.Stats(trace, ref.StatsRequest{})
	if (checkErr == nil) != (statsErr == nil) {
		t.Errorf("check says %v, and stats %v", checkErr, statsErr)
	}
	if checkErr != nil {
		return
	}
	if report.Ranks != stats.Ranks {
		t.Errorf("%d ranks against %d", report.Ranks, stats.Ranks)
	}
	for _, profile := range []string{"ib", "portals4", "llc"} {
		// The model may refuse a trace for its own limits.
		_, _ = ref.Run(trace, ref.RunRequest{Model: ref.Model{Profile: profile}}, ref.RunOutputs{})
	}
	if diff, err := ref.Diff(trace, trace, ref.DiffRequest{}); err != nil || !diff.Same {
		t.Errorf("a trace differs from itself: %+v, %v", diff, err)
	}
	if _, err := ref.Explore(trace, ref.ExploreRequest{Budget: 20000}, ref.ExploreOutputs{Witness: io.Discard}); err != nil {
		t.Error(err)
	}
	_, _ = ref.Why(trace, ref.WhyRequest{})                   // rank 0 may have no call
	_, _ = ref.Shrink(trace, ref.ShrinkRequest{}, io.Discard) // there may be no finding
	if _, err := ref.Convert(trace, ref.ConvertRequest{Format: "jsonl"}, io.Discard); err != nil {
		t.Error(err)
	}
}

func addSamples(f *testing.F, format string) {
	paths, _ := filepath.Glob("../traces/*/*.jsonl")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		if format == "rndv" {
			trace, err := traces.Parse(data)
			if err != nil {
				f.Fatal(err)
			}
			var out bytes.Buffer
			if err := trace.WriteBinary(&out); err != nil {
				f.Fatal(err)
			}
			data = out.Bytes()
		}
		f.Add(data)
	}
}

func FuzzTextTrace(f *testing.F) {
	addSamples(f, "jsonl")
	f.Fuzz(exercise)
}

// FuzzBinaryTrace mends the checksums, or no mutation would get past them.
func FuzzBinaryTrace(f *testing.F) {
	addSamples(f, "rndv")
	f.Fuzz(func(t *testing.T, data []byte) {
		data = bytes.Clone(data)
		const preamble, head = 12, 22
		for at := preamble; at+head <= len(data); {
			end := min(len(data), at+head+int(binary.LittleEndian.Uint32(data[at+10:])))
			binary.LittleEndian.PutUint32(data[at+14:], traces.Digest(data[at+head:end]))
			binary.LittleEndian.PutUint32(data[at+18:], traces.Digest(data[at:at+18]))
			at = end
		}
		exercise(t, data)
	})
}

// FuzzOptions tries any text as known findings, as a setting, as a fault and as a size.
func FuzzOptions(f *testing.F) {
	data, err := os.ReadFile("../traces/examples/01-eager-and-rendezvous.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	trace, err := traces.Parse(data)
	if err != nil {
		f.Fatal(err)
	}
	f.Add("kind=unsafe-send source='halo.c:*' # why\r\nMODULE = lib[a-z]*", "eager_limit=1.5KiB", "drop:0.25@0:1+2", uint8(0))
	settings, _ := ref.Settings(ref.SettingsRequest{})
	for i, setting := range settings.Settings {
		f.Add("", setting.Name+"=1", settings.Faults[i%len(settings.Faults)]+":0.1", uint8(i))
	}
	f.Fuzz(func(t *testing.T, known, setting, fault string, profile uint8) {
		if report, err := ref.Check(trace, ref.CheckRequest{Known: known}); err == nil && len(report.Findings) > 0 {
			t.Errorf("a clean trace has %v", report.Findings)
		}
		if size, err := traces.ParseSize(setting); err == nil && size < 0 {
			t.Errorf("a size of %d", size)
		}
		for _, faults := range [][]string{nil, {fault}} {
			model := ref.Model{Profile: settings.Profiles[int(profile)%len(settings.Profiles)], Set: []string{setting}, Faults: faults}
			if run, err := ref.Run(trace, ref.RunRequest{Model: model}, ref.RunOutputs{}); err == nil && run.Mismatched > 0 {
				t.Errorf("the bytes differ: %v", run.Mismatches)
			}
		}
	})
}
