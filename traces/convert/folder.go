package convert

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

var recorderFile = regexp.MustCompile(`^(job\.json|(rank|early)-\d+)$`)

// importFolder reads the one trace that a folder holds. It returns nil for a folder of rndv's own recorder, or one with no trace.
func importFolder(dir string, limits traces.Limits) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return recorderFile.MatchString(e.Name()) }) {
		return nil, err
	}
	var anchors, dumpiRanks []string
	var actions []piece
	ranks := map[string]bool{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		start, _ := readStart(path) // a file that cannot be read is no part of the trace
		switch extension := filepath.Ext(path); {
		case extension == ".otf2" || extension == ".meta" || isIndex(path, start):
			anchors = append(anchors, path)
		case strings.HasPrefix(string(start), dumpiMagic):
			dumpiRanks = append(dumpiRanks, path)
		case isActions(start):
			actions, ranks[strings.Fields(firstLine(start))[0]] = append(actions, fileAt(entry.Name(), path)), true
		}
	}
	switch {
	case len(anchors) == 1:
		return Import(anchors[0], limits)
	case len(anchors) > 1:
		return nil, severalTraces(anchors)
	case len(dumpiRanks) > 0:
		return importDUMPI(dumpiRanks[0], limits)
	case len(ranks) < len(actions): // two files begin with one rank
		var paths []string
		for _, p := range actions {
			paths = append(paths, filepath.Join(dir, p.name))
		}
		return nil, severalTraces(paths)
	case len(actions) > 0:
		return readSimGrid(actions, limits)
	}
	return nil, nil
}

func severalTraces(paths []string) error {
	const shown = 6
	if len(paths) > shown {
		paths = append(paths[:shown], "…")
	}
	return fmt.Errorf("the folder holds several traces; name one of: %s", strings.Join(paths, ", "))
}

// isIndex reports whether a file's first line names a file of SimGrid's actions.
func isIndex(path string, start []byte) bool {
	first, found := listed(path, firstLine(start))
	if !found {
		return false
	}
	start, _ = readStart(first)
	return isActions(start)
}

// readStart returns enough of a file to tell its format.
func readStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 4096))
}

func fileAt(name, path string) piece {
	return piece{name, func() (io.ReadCloser, error) { return os.Open(path) }}
}
