package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
)

// scratch has the temporary files and folders that exist, for a process that is interrupted to remove.
var scratch = struct {
	sync.Mutex
	paths map[string]bool
}{paths: map[string]bool{}}

// Scratch runs create, which makes a temporary file or folder, and remembers that until [Remove].
func Scratch(create func() (path string, err error)) (string, error) {
	scratch.Lock()
	defer scratch.Unlock()
	path, err := create()
	if err == nil {
		scratch.paths[path] = true
	}
	return path, err
}

// Remove removes what [Scratch] made.
func Remove(path string) {
	scratch.Lock()
	defer scratch.Unlock()
	_ = os.RemoveAll(path) // it is only litter
	delete(scratch.paths, path)
}

// Abandon removes all that [Scratch] made, and lets it make no more. The process is to end.
func Abandon() {
	scratch.Lock()
	for path := range scratch.paths {
		_ = os.RemoveAll(path)
	}
}

// Blame words the failure to write a temporary file as one to write what it stands for.
func Blame(name string, err error) error {
	var onPath *fs.PathError
	var onLink *os.LinkError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &onPath):
		err = onPath.Err
	case errors.As(err, &onLink):
		err = onLink.Err
	}
	return fmt.Errorf("cannot write %s: %w", name, err)
}

// Named is a writer whose errors are under another name than its file's.
type Named struct {
	File *os.File
	Name string
}

func (w Named) Write(data []byte) (int, error) {
	n, err := w.File.Write(data)
	return n, Blame(w.Name, err)
}
