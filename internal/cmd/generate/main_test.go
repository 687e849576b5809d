package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	const root = "../../.."
	for _, file := range files {
		want, err := file.text(root)
		if got, _ := os.ReadFile(filepath.Join(root, file.path)); err != nil || string(got) != want {
			t.Errorf("%s is out of date; run go generate in the module's root (%v)", file.path, err)
		}
	}
}
