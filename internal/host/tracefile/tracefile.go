// Package tracefile turns what a user names as a trace into bytes that the core can read.
package tracefile

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/convert"
	"github.com/rndv-project/rndv/traces/record"
)

// File is a trace in one of rndv's own encodings.
type File struct {
	*os.File
	Size int64
	// Mended is the damage of the file of which this one is a whole copy.
	Mended *traces.Damage
}

// Open opens a file. It reads a pipe, "-", a recorder's folder or another tool's trace into a temporary one.
func Open(path string, limits traces.Limits) (*File, error) {
	if path == "-" {
		return openStream(os.Stdin, limits)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	info, err := file.Stat()
	var imported []byte
	if err == nil && (info.Mode().IsRegular() || info.IsDir()) {
		imported, err = convert.Import(path, limits)
	}
	if err == nil && imported == nil && info.Mode().IsRegular() {
		return &File{File: file, Size: info.Size()}, nil
	}
	defer file.Close()
	switch {
	case err != nil:
		return nil, err
	case imported != nil:
		return Spool(copyFrom(bytes.NewReader(imported)))
	case info.IsDir():
		return Spool(func(out io.Writer) error { return record.Merge(path, out) })
	}
	return openStream(file, limits)
}

func openStream(source io.Reader, limits traces.Limits) (*File, error) {
	file, err := Spool(copyFrom(source))
	if err != nil {
		return nil, err
	}
	imported, err := convert.ImportStream(io.NewSectionReader(file, 0, file.Size), limits)
	if err == nil && imported == nil {
		return file, nil
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return Spool(copyFrom(bytes.NewReader(imported)))
}

func copyFrom(source io.Reader) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := io.Copy(out, source)
		return err
	}
}

// Trace reads the file's trace, which is good until the file is closed.
func (f *File) Trace(limits traces.Limits) (*traces.Trace, error) {
	return traces.Open(f, f.Size, limits)
}

// Spool keeps what fill writes in a file without a name, so that no exit can leave it behind.
func Spool(fill func(io.Writer) error) (*File, error) {
	name := "a working copy in $TMPDIR (" + os.TempDir() + ")"
	file, err := os.CreateTemp("", "rndv-")
	if err != nil {
		return nil, atomicfile.Blame(name, err)
	}
	_ = os.Remove(file.Name()) // where an open file cannot be removed, it is only litter
	size := int64(0)
	if err = fill(atomicfile.Named{File: file, Name: name}); err == nil {
		size, err = file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &File{File: file, Size: size}, nil
}
