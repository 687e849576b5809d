package cachedir

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/fstest"
)

func TestFirstUsesAtOnceEachGetAWholeFile(t *testing.T) {
	t.Setenv("RNDV_CACHE", t.TempDir())
	const users = 4
	var building, done sync.WaitGroup
	building.Add(users)
	for range users {
		done.Go(func() {
			path, err := Build("things", "built", fstest.MapFS{"source": {Data: []byte("whole")}}, func(scratch string) error {
				building.Done()
				building.Wait()
				return os.Rename(filepath.Join(scratch, "source"), filepath.Join(scratch, "built"))
			})
			if data, _ := os.ReadFile(path); err != nil || string(data) != "whole" {
				t.Errorf("got %q, %v", data, err)
			}
		})
	}
	done.Wait()
	if left, _ := filepath.Glob(os.Getenv("RNDV_CACHE") + "/things/*"); len(left) != 1 {
		t.Errorf("the cache holds %v", left)
	}
}
