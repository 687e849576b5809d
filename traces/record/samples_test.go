package record_test

import (
	"archive/zip"
	"io/fs"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rndv-project/rndv/traces"
)

// Every release must read these folders, of tour.c and loops.c. Each has the trace
// that the build which recorded it made of it. Never change them.
func TestStoredFoldersOpenWhole(t *testing.T) {
	for sample, calls := range map[string]int64{"folder-v1.zip": 697, "folder-v2.zip": 4468} {
		archive, err := zip.OpenReader("testdata/" + sample)
		if err != nil {
			t.Fatal(err)
		}
		defer archive.Close()
		dir := t.TempDir()
		merged, err := fs.ReadFile(archive, "merged.rndv")
		if err != nil || os.CopyFS(dir, archive) != nil {
			t.Fatal("cannot unpack", sample, err)
		}
		stored, _ := judge(t, merged)
		trace, report := readFolder(t, dir)
		if report.Calls != calls || len(report.Findings) > 0 {
			t.Errorf("%s: %d calls, and %+v", sample, report.Calls, report.Findings)
		}
		all := func(trace *traces.Trace) (list []traces.Event) {
			for rank := range traces.WorldRank(trace.Ranks) {
				for e := range events(trace, rank) {
					c := e.Clone()
					c.Site, c.Caller = 0, 0 // their numbers depend on which symbols are at hand
					list = append(list, c)
				}
			}
			return list
		}
		if diff := cmp.Diff(all(stored), all(trace)); diff != "" {
			t.Errorf("%s:\n%s", sample, diff)
		}
	}
}
