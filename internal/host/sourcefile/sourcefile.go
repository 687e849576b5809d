// Package sourcefile finds the program's files that a trace names. A trace may come from anyone, and name any path.
package sourcefile

import (
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/host/textfile"
	"github.com/rndv-project/rndv/traces"
)

var ending = regexp.MustCompile(`(?i)\.(c|cc|cpp|cxx|c\+\+|cu|h|hh|hpp|hxx|inc|inl|ipp|tcc|f|for|ftn|fpp|f\d\d|py|pyx)$`)

// IsNamed reports whether a path ends as one of C, C++, Fortran or Python does.
func IsNamed(path string) bool { return ending.MatchString(path) }

// The limits, in bytes, of one file and of all.
const (
	largest = 2 << 20
	most    = 32 << 20
)

// Find returns the text of the files that some folders have, by their paths in the trace. A program may have been
// built elsewhere, so each is looked for under the longest end of its path. No hidden file or folder is looked in.
func Find(sites []traces.Site, folders ...fs.FS) map[string]string {
	found, tried, total := map[string]string{}, map[string]bool{}, 0
	for _, site := range sites {
		if !tried[site.File] && IsNamed(site.File) && total < most {
			if text, exists := look(site.File, folders); exists {
				found[site.File], total = text, total+len(text)
			}
		}
		tried[site.File] = true
	}
	return found
}

func look(path string, folders []fs.FS) (text string, exists bool) {
	const deepest = 32
	parts := strings.Split(path, "/")
	for parts = parts[max(len(parts)-deepest, 0):]; len(parts) > 0; parts = parts[1:] {
		if slices.ContainsFunc(parts, func(part string) bool { return part == "" || part[0] == '.' }) {
			continue
		}
		for _, folder := range folders {
			if text, exists = read(folder, parts); exists {
				return text, true
			}
		}
	}
	return "", false
}

// read follows no link, which could lead from a harmless name to any file.
func read(folder fs.FS, parts []string) (text string, exists bool) {
	name := ""
	for i := range parts {
		name = strings.Join(parts[:i+1], "/")
		info, err := fs.Lstat(folder, name)
		if isLast := i == len(parts)-1; err != nil || !isLast && !info.IsDir() || isLast && (!info.Mode().IsRegular() || info.Size() > largest) {
			return "", false
		}
	}
	file, err := folder.Open(name)
	if err != nil {
		return "", false
	}
	defer file.Close()
	data, err := io.ReadAll(textfile.AsUTF8(io.LimitReader(file, largest)))
	return string(data), err == nil
}
