package sourcefile_test

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rndv-project/rndv/internal/host/sourcefile"
	"github.com/rndv-project/rndv/traces"
)

func TestOnlyPlainSourceFilesInTheFolderAreFound(t *testing.T) {
	folder := fstest.MapFS{
		"main.c": {Data: []byte("top")}, "src/main.c": {Data: []byte("\ufeffinner")}, "SOLVE.F90": {Data: []byte("upper")},
		"notes.txt": {Data: []byte("private")}, ".hidden/key.py": {Data: []byte("private")}, ".env.py": {Data: []byte("private")},
		"link.c": {Data: []byte("notes.txt"), Mode: fs.ModeSymlink}, "linked": {Data: []byte(".hidden"), Mode: fs.ModeSymlink},
		"huge.c": {Data: []byte(strings.Repeat("x", 3<<20))}, "folder.c/main.h": {},
	}
	for path, want := range map[string]string{
		"main.c": "top", "/built/elsewhere/src/main.c": "inner", "../../main.c": "top", "SOLVE.F90": "upper",
		"notes.txt": "", ".hidden/key.py": "", ".env.py": "", "link.c": "", "linked/key.py": "", "huge.c": "", "folder.c": "", "absent.c": "",
	} {
		if got, found := sourcefile.Find([]traces.Site{{File: path}}, folder)[path]; got != want || found != (want != "") {
			t.Errorf("%s gives %.20q, want %q", path, got, want)
		}
	}
}
