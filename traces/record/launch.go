package record

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rndv-project/rndv/internal/host/mpijob"
	"github.com/rndv-project/rndv/traces"
)

// run is a job under way.
type run struct {
	*Job
	folder  folder
	library string
	stalled bool

	// The rest is for a rerun.
	cuts       map[traces.WorldRank]int64 // where each rank's plan ends early
	tickets    map[callIndex]int64        // of the locks and atomics, in the order that they are to take
	restarts   int
	verdict    pinVerdict
	releasedAt time.Time // when stalled ranks were told to give up their pins
	judgedAt   time.Time // when a stall was last judged
}

// restart is no reason that a trace has: the job is to start again, with fewer pins.
const restart traces.StopReason = "restart"

func (r *run) untilDone(ctx context.Context) (*Result, error) {
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Timeout)
		defer cancel()
	}
	for {
		if err := r.folder.reset(r.Command); err != nil {
			return nil, err
		}
		if err := r.writePlans(); err != nil {
			return nil, err
		}
		stop, err := r.launch(ctx)
		if err != nil {
			return nil, err
		}
		if stop.Reason != restart {
			return &Result{Stop: *stop, Departures: r.departures()}, r.folder.saveJob(jobInfo{r.Command, stop, r.relaxed()})
		}
	}
}

func (r *run) launch(ctx context.Context) (*traces.Stop, error) {
	cmd := r.command()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start the job: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the status is in ProcessState
		close(exited)
	}()
	reason := r.watch(ctx, exited)
	at := time.Now()
	headers, _ := r.folder.readRanks() // the merge reports what cannot be read
	stop := headers.stop(reason, at)
	if r.Follow != nil && r.verdict != pinsInnocent {
		stop.Still = 0 // a pin may be why nothing moved, and the library must not be blamed for that
	}
	if reason != traces.Exited {
		mpijob.Stop(cmd.Process, exited)
	}
	r.folder.killRanks()
	stop.Status = cmd.ProcessState.ExitCode()
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		stop.Status = 128 + int(status.Signal())
	}
	return stop, nil
}

// watch returns when the job has ended, or is to be stopped.
func (r *run) watch(ctx context.Context, exited <-chan struct{}) traces.StopReason {
	var look <-chan time.Time
	for pause := 50 * time.Millisecond; ; {
		if r.Still > 0 || r.Follow != nil {
			look = time.After(pause)
		}
		select {
		case <-exited:
			if ctx.Err() != context.Canceled { // Ctrl-C reaches the launcher too
				return traces.Exited
			}
			return traces.Interrupted
		case <-ctx.Done():
			if ctx.Err() == context.DeadlineExceeded {
				return traces.TimedOut
			}
			return traces.Interrupted
		case at := <-look:
			headers, _ := r.folder.readRanks()
			pause = max(pause, 10*time.Since(at))
			r.verdict = r.tendPins(headers, at)
			switch r.verdict {
			case pinsStall:
				return restart
			case pinsInnocent:
				stalled := r.Still > 0 && headers.still(at) >= r.Still
				if stalled && !r.stalled && (r.OnStall == nil || r.OnStall(string(r.folder))) {
					return traces.TimedOut
				}
				r.stalled, pause = stalled, max(pause, r.Still/100)
			}
		}
	}
}

func (r *run) command() *exec.Cmd {
	env := slices.Clone(r.Env)
	if env == nil {
		env = os.Environ()
	}
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "RNDV_NO_BUFFERING" || name == "RNDV_RELAXED" || name == "RNDV_TURNS"
	})
	lookup := func(name string) (value string) {
		for _, entry := range env {
			if rest, found := strings.CutPrefix(entry, name+"="); found {
				value = rest
			}
		}
		return value
	}
	var names []string
	set := func(name, value string) { env, names = append(env, name+"="+value), append(names, name) }
	set("LD_PRELOAD", strings.TrimSuffix(r.library+":"+lookup("LD_PRELOAD"), ":"))
	for _, setting := range r.settings(string(r.folder)) {
		name, value, _ := strings.Cut(setting, "=")
		set(name, value)
	}
	// A program built with AddressSanitizer otherwise refuses to start behind a preload.
	set("ASAN_OPTIONS", strings.TrimSuffix("verify_asan_link_order=0:"+lookup("ASAN_OPTIONS"), ":"))
	if r.NoBuffering {
		set("RNDV_NO_BUFFERING", "1")
	}
	if r.relaxed() {
		set("RNDV_RELAXED", "1")
	}
	if pause := lookup("RNDV_PAUSE"); pause != "" {
		set("RNDV_PAUSE", pause)
	}
	if r.Follow != nil {
		set("RNDV_TURNS", fmt.Sprint(len(r.tickets)))
	}
	// Open MPI passes to other nodes only the variables that it is told to, in one of two ways that do not mix.
	const envList = "OMPI_MCA_mca_base_env_list"
	var exports []string
	if list := lookup(envList); list != "" {
		env = append(env, envList+"="+list+";"+strings.Join(names, ";"))
	} else if isOpenMPILauncher(r.Command[0]) && !slices.Contains(r.Command, "mca_base_env_list") {
		for _, name := range names {
			exports = append(exports, "-x", name)
		}
	}
	cmd := exec.Command(r.Command[0], inEachProgram(exports, r.keepPreloaded(r.Command[1:]))...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, r.Stdin, r.Stdout, r.Stderr
	cmd.WaitDelay = time.Second // for a process that outlives the launcher and holds its output open
	return cmd
}

// inEachProgram puts options before each program of a launch such as "a : b", since they hold for one alone.
func inEachProgram(options, args []string) []string {
	all := slices.Clone(options)
	for _, arg := range args {
		all = append(all, arg)
		if arg == ":" {
			all = append(all, options...)
		}
	}
	return all
}

// keepPreloaded puts the recorder first where the launcher line sets LD_PRELOAD itself.
func (r *run) keepPreloaded(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if rest, found := strings.CutPrefix(arg, "LD_PRELOAD="); found {
			args[i] = "LD_PRELOAD=" + r.library + ":" + rest
		} else if i >= 2 && args[i-1] == "LD_PRELOAD" && (args[i-2] == "-genv" || args[i-2] == "-env") {
			args[i] = r.library + ":" + arg
		}
	}
	return args
}

func isOpenMPILauncher(name string) bool {
	path, _ := exec.LookPath(name)
	path, _ = filepath.EvalSymlinks(path)
	if base := filepath.Base(path); base != "mpirun" {
		return base == "orterun" || base == "prterun"
	}
	_, err := os.Stat(filepath.Join(filepath.Dir(path), "ompi_info"))
	return err == nil
}
