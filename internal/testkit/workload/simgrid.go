package workload

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// SimGrid returns the command that runs smpirun with these arguments in dir, on a
// cluster with a host for each rank and the links that rndv's model has by default.
func SimGrid(dir string, ranks int, args ...string) (*exec.Cmd, error) {
	platform := fmt.Sprintf(`<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1"><cluster id="c" prefix="n" suffix="" radical="0-%d" speed="1Gf" bw="12.5GBps" lat="1us"/></platform>
`, ranks-1)
	var hosts strings.Builder
	for rank := range ranks {
		fmt.Fprintf(&hosts, "n%d\n", rank)
	}
	for name, text := range map[string]string{"cluster.xml": platform, "hosts": hosts.String()} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return nil, err
		}
	}
	command := exec.Command("smpirun",
		append([]string{"-np", fmt.Sprint(ranks), "-platform", "cluster.xml", "-hostfile", "hosts"}, args...)...)
	command.Dir = dir
	return command, nil
}
