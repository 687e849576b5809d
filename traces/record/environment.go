package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/internal/host/mpijob"
	"github.com/rndv-project/rndv/traces"
)

// minKeep leaves each half of a rank's file room for its summary and a few hundred calls.
const minKeep = 64 << 10

// library checks the job's settings, and returns the recorder for its MPI.
func (j *Job) library(ctx context.Context, command []string) (string, error) {
	switch {
	case j.Payload != "" && !slices.Contains(payloadModes, j.Payload):
		return "", fmt.Errorf("there is no payload mode %q", j.Payload)
	case j.Keep != 0 && j.Keep < minKeep:
		return "", fmt.Errorf("--keep must be at least %s", traces.FormatSize(minKeep))
	case j.Follow != nil && (j.Local != "" || j.Follow.Lacking(traces.LacksBeginning)):
		return "", errors.New("a rerun needs a trace from the program's start, and cannot use node-local files")
	}
	return build(ctx, mpijob.CompilerFor(j.MPICC, command), preloaded, j.Log)
}

// settings is the environment that the recorder reads.
func (j *Job) settings(dir string) []string {
	settings := []string{"RNDV_RECORD_DIR=" + dir, "RNDV_PAYLOAD=" + string(cmp.Or(j.Payload, traces.PayloadDigest))}
	if j.Keep > 0 {
		settings = append(settings, fmt.Sprint("RNDV_KEEP=", j.Keep))
	}
	if j.Local != "" {
		settings = append(settings, "RNDV_LOCAL_DIR="+j.Local, fmt.Sprint("RNDV_COPY_MS=", cmp.Or(j.CopyEvery, 10*time.Second).Milliseconds()))
	}
	return settings
}

// Build puts the recorder in dir, and returns the environment that turns it on
// under any launcher, each entry NAME=VALUE. The ranks' files go to the job's Dir, or to dir/trace.
func (j *Job) Build(ctx context.Context, dir string) ([]string, error) {
	built, err := j.library(ctx, []string{""})
	if err != nil {
		return nil, err
	}
	library, err := os.ReadFile(built)
	if err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	path, pathErr := filepath.Abs(filepath.Join(dir, "librndv.so"))
	folder, folderErr := filepath.Abs(cmp.Or(j.Dir, filepath.Join(dir, "trace")))
	if err = errors.Join(err, pathErr, folderErr); err != nil {
		return nil, err
	}
	return append([]string{"LD_PRELOAD=" + path}, j.settings(folder)...), atomicfile.Write(path, func(out io.Writer) error {
		_, err := out.Write(library)
		return err
	})
}
