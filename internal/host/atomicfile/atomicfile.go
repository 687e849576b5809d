// Package atomicfile writes files so that a failure never harms what was there before.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// File is an output that appears under its name only when it is committed.
type File struct {
	*bufio.Writer
	file   *os.File
	name   string // as the user gave it
	target string // empty where there is nothing to rename
}

// Create starts a file. A device or a pipe, and "-" for standard output, are written directly.
func Create(path string) (*File, error) {
	if path == "-" {
		return &File{Writer: bufio.NewWriter(Named{os.Stdout, "standard output"})}, nil
	}
	f := &File{name: path}
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		f.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	} else {
		err = f.createBeside(info)
	}
	if err != nil {
		return nil, Blame(path, err)
	}
	f.Writer = bufio.NewWriterSize(Named{f.file, path}, 256<<10)
	return f, nil
}

// createBeside makes the temporary file. One that replaces another has its mode, and leaves a link to it a link.
func (f *File) createBeside(old fs.FileInfo) error {
	mode := fs.FileMode(0o666)
	f.target = f.name
	if resolved, err := filepath.EvalSymlinks(f.name); err == nil && old != nil {
		f.target, mode = resolved, old.Mode().Perm()
	}
	_, err := Scratch(func() (name string, err error) {
		name = filepath.Join(filepath.Dir(f.target), ".rndv-"+rand.Text()[:12]+".tmp")
		f.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		return name, err
	})
	return err
}

// Commit puts the file in place.
func (f *File) Commit() error {
	defer f.Discard()
	if err := f.Flush(); err != nil || f.file == nil {
		return err
	}
	err := f.file.Close()
	if err == nil && f.target != "" {
		err = os.Rename(f.file.Name(), f.target)
	}
	return Blame(f.name, err)
}

// Discard removes a file that has not been committed.
func (f *File) Discard() {
	if f.file != nil && f.target != "" {
		_ = f.file.Close()
		Remove(f.file.Name())
	}
}

// Write makes a file from what fill writes, unless that fails.
func Write(path string, fill func(io.Writer) error) error {
	f, err := Create(path)
	if err != nil {
		return err
	}
	defer f.Discard()
	if err := fill(f); err != nil {
		return err
	}
	return f.Commit()
}
