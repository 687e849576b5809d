// Package cachedir keeps what rndv builds on first use.
package cachedir

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
)

// Path returns a folder of the user's cache, or of $RNDV_CACHE, and makes it if need be.
func Path(name string) (string, error) {
	root := os.Getenv("RNDV_CACHE")
	if root == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("there is no cache folder (%w); set RNDV_CACHE to one", err)
		}
		root = filepath.Join(base, "rndv")
	}
	dir, err := filepath.Abs(filepath.Join(root, name))
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return "", fmt.Errorf("cannot make the cache folder (%w); set RNDV_CACHE to another", err)
	}
	return dir, nil
}

// Build returns the path of a file in a cache folder. If it is not there yet, or
// is damaged, build makes it under that name in a scratch folder that holds a copy of
// sources. The file is renamed into place, so two first uses at once are safe.
func Build(folder, name string, sources fs.FS, build func(scratch string) error) (string, error) {
	dir, err := Path(folder)
	if err != nil {
		return "", err
	}
	stored, _ := fs.Glob(os.DirFS(dir), "????????-"+name) // the names have no pattern in them
	for _, file := range stored {
		if sealed, err := sealedName(filepath.Join(dir, file), name); err == nil && sealed == file {
			return filepath.Join(dir, file), nil
		}
		_ = os.Remove(filepath.Join(dir, file))
	}
	scratch, err := atomicfile.Scratch(func() (string, error) { return os.MkdirTemp(dir, "build-") })
	if err == nil {
		defer atomicfile.Remove(scratch)
		err = os.CopyFS(scratch, sources)
	}
	if err != nil {
		return "", fmt.Errorf("%w; set RNDV_CACHE to another folder", atomicfile.Blame("to the cache in "+dir, err))
	}
	if err := build(scratch); err != nil {
		return "", err
	}
	sealed, err := sealedName(filepath.Join(scratch, name), name)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, sealed), os.Rename(filepath.Join(scratch, name), filepath.Join(dir, sealed))
}

// sealedName puts a file's checksum before its name, so that one which a crash has cut is not taken for whole.
func sealedName(path, name string) (string, error) {
	data, err := os.ReadFile(path)
	return fmt.Sprintf("%08x-%s", crc32.ChecksumIEEE(data), name), err
}

// Key returns a short hash of a source tree and of whatever else decides what is built from it. Go tests do not count.
func Key(sources fs.FS, more ...string) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", more)
	err := fs.WalkDir(sources, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata/") {
			return err
		}
		data, err := fs.ReadFile(sources, path)
		fmt.Fprintf(hash, "%q %d %s", path, len(data), data)
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)[:10]), err
}
