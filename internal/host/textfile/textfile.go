// Package textfile reads text as editors save it.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// AsUTF8 follows a byte order mark, if there is one.
func AsUTF8(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}

// limit is far above any list of settings or findings, and keeps a wrong path from filling memory.
const limit = 16 << 20

// Read returns a small file's text as UTF-8.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(AsUTF8(file), limit+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", path, err)
	case len(text) > limit:
		return "", fmt.Errorf("%s is over the limit of %d MiB for such a file", path, limit>>20)
	}
	return string(text), nil
}
