package record

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rndv-project/rndv/internal/host/mpijob"
)

// killRanks ends the ranks that outlived their launcher. A process is one of them only if it has a rank's file mapped.
func (f folder) killRanks() {
	headers, _ := f.readRanks()
	var left []*os.Process
	for h := range headers.present {
		path, err := filepath.EvalSymlinks(f.path("rank", int(h.Rank)))
		maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", h.PID))
		if err != nil || !bytes.Contains(maps, []byte(" "+path+"\n")) {
			continue
		}
		if p, err := os.FindProcess(int(h.PID)); err == nil {
			left = append(left, p)
		}
	}
	mpijob.Kill(left)
}
