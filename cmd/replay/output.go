package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
)

// outputFile is a file that appears once it is whole, compressed if its name ends in .gz.
type outputFile struct {
	io.Writer
	file *atomicfile.File
}

func createOutput(path string) (*outputFile, error) {
	file, err := atomicfile.Create(path)
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(filepath.Ext(path), ".gz") {
		return &outputFile{gzip.NewWriter(file), file}, nil
	}
	return &outputFile{file, file}, nil
}

func (o *outputFile) commit() error {
	if zip, ok := o.Writer.(*gzip.Writer); ok {
		if err := zip.Close(); err != nil {
			return err
		}
	}
	return o.file.Commit()
}

// spare refuses an output that would replace an input. Empty names are none.
func spare(inputs []string, outputs ...string) error {
	for _, input := range inputs {
		read, err := os.Stat(input)
		if input == "-" {
			read, err = os.Stdin.Stat()
		}
		for _, output := range outputs {
			if output == "" || output == "-" {
				continue
			}
			written, _ := os.Stat(output)
			stored := err == nil && (read.Mode().IsRegular() || read.IsDir())
			if (stored && os.SameFile(read, written)) || (err != nil && input == output) {
				return fmt.Errorf("writing %s would replace %s; name another output", output, inputName(input))
			}
		}
	}
	return nil
}

// formatOf returns the encoding that a trace's name asks for. Standard output gets text.
func formatOf(path string) (string, error) {
	switch extensionOf(path) {
	case ".rndv":
		return "rndv", nil
	case ".jsonl", ".ndjson":
		return "jsonl", nil
	}
	if path == "-" || path == "" {
		return "jsonl", nil
	}
	return "", fmt.Errorf("the name %s does not say which format to write: end it in .rndv or .jsonl", path)
}

func extensionOf(path string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
}

func writeOutput(path string, data []byte) error {
	return fillOutput(path, func(out io.Writer) error {
		_, err := out.Write(data)
		return err
	})
}

func fillOutput(path string, fill func(io.Writer) error) error {
	out, err := createOutput(path)
	if err != nil {
		return err
	}
	defer out.file.Discard()
	if err := fill(out); err != nil {
		return err
	}
	return out.commit()
}
