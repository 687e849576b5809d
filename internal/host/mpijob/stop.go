package mpijob

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// grace is how long a launcher has to end its job, on other nodes too, before the rest is killed.
const grace = 3 * time.Second

// Stop ends a launcher and all that it started. Launchers put ranks in
// process groups and sessions of their own, so they are found by descent.
func Stop(launcher *os.Process, exited <-chan struct{}) {
	tree := descendants(launcher.Pid)
	_ = launcher.Signal(syscall.SIGTERM)
	select {
	case <-exited:
	case <-time.After(grace):
		tree = append(tree, descendants(launcher.Pid)...)
		_ = launcher.Kill()
	}
	// A shell dies without telling its children, and a launcher among them needs its chance too.
	signalAll(tree, syscall.SIGTERM, grace/2)
	signalAll(tree, syscall.SIGKILL, grace)
	<-exited
}

// signalAll signals processes, and waits for at most patience until they are gone.
func signalAll(processes []*os.Process, signal syscall.Signal, patience time.Duration) {
	for _, p := range processes {
		_ = p.Signal(signal)
	}
	deadline := time.Now().Add(patience)
	for _, p := range processes {
		for p.Signal(syscall.Signal(0)) == nil && time.Now().Before(deadline) {
			if _, running := parentOf(p.Pid); !running {
				break
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func parentOf(pid int) (parent int, running bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])) // past the name, which may hold anything
	if len(fields) < 2 {
		return 0, false
	}
	parent, _ = strconv.Atoi(fields[1])
	return parent, fields[0] != "Z"
}

// descendants returns handles, which stay true to their processes even if the numbers are reused.
func descendants(root int) []*os.Process {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent, _ := parentOf(pid)
			children[parent] = append(children[parent], pid)
		}
	}
	var found []*os.Process
	for queue := children[root]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		if p, err := os.FindProcess(queue[0]); err == nil {
			found = append(found, p)
		}
	}
	return found
}

// Kill ends processes at once, and waits until they are gone.
func Kill(processes []*os.Process) { signalAll(processes, syscall.SIGKILL, grace) }
