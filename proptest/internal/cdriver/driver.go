package cdriver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/gen/promises"
	"github.com/rndv-project/rndv/internal/host/mpijob"
	"github.com/rndv-project/rndv/ref/check"
)

// launchTime is how long a job may take to start, perhaps behind a scheduler.
const launchTime = 10 * time.Minute

// Driver is a job that runs programs. After a crash or a hang it starts another.
type Driver struct {
	Ranks   int
	Library string // the first line of its version string
	// EagerLimit is the largest send that completes with no receive posted.
	EagerLimit int64
	// Lacks says, by feature, why the library or the job cannot be given it.
	Lacks map[string]string

	toolchain Toolchain
	program   string
	job       *mpijob.Process
	dir       string
	batch     int
	threads   bool            // the job has asked for them
	ending    []chan struct{} // jobs that are being stopped
}

// Result is what became of one program: what its ranks reported, or how it ended the job.
type Result struct {
	Ranks []plan.Observed
	Fatal *plan.Fault
}

// Start builds and launches the driver, and finds the library's eager limit.
func Start(ctx context.Context, t Toolchain, patience time.Duration) (_ *Driver, err error) {
	const usualLimit = 8 << 10 // for a library that does not survive the experiment
	d := &Driver{toolchain: t, EagerLimit: usualLimit}
	if d.program, d.Lacks, err = build(ctx, t); err != nil {
		return nil, err
	}
	var experiment words
	put(&experiment, 0, -1)
	outputs, _, err := d.exchange(ctx, experiment, func(int) int64 { return wordSize }, patience)
	if err != nil {
		d.Close()
		return nil, err
	}
	if len(outputs[0]) == wordSize {
		d.EagerLimit = outputs[0].next()
	} else {
		d.Restart()
	}
	return d, nil
}

func (d *Driver) path(format string, args ...any) string {
	return filepath.Join(d.dir, fmt.Sprintf(format, args...))
}

func (d *Driver) launch(ctx context.Context) (err error) {
	if d.dir, err = os.MkdirTemp(d.toolchain.Dir, "rndv-conform-"); err != nil {
		return err
	}
	if d.dir, err = filepath.Abs(d.dir); err != nil {
		return err
	}
	if err = os.WriteFile(d.path("open"), nil, 0o644); err == nil {
		d.job, err = d.toolchain.Launch(d.dir, []string{d.program, d.dir, "threads"}[:2+flag(d.threads)]...)
	}
	if err != nil {
		os.RemoveAll(d.dir)
		return err
	}
	d.batch = 0
	var hello []byte
	if !d.await(ctx, launchTime, func() (int64, bool) { hello, err = os.ReadFile(d.path("hello")); return 0, err == nil }) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("the launcher did not start the driver; its line must name no program, and every rank must see %s and %s\n%s", filepath.Dir(d.dir), d.program, d.job.Output())
	}
	figures, version, _ := strings.Cut(string(hello), "\n")
	version, _, _ = strings.Cut(version, "\n")
	version, _, _ = strings.Cut(version, ",")
	ranks := d.noteLacks(figures)
	if ranks < 2 || d.Ranks != 0 && ranks != d.Ranks {
		return fmt.Errorf("the job has %d rank(s), and needs the same number, at least 2, at each launch; if the launcher line asks for more, --mpicc names another library's wrapper", ranks)
	}
	d.Ranks, d.Library = ranks, strings.Join(strings.Fields(version), " ")
	return nil
}

// await polls until done. It gives up if the job ends, or if progress stays the same for longer than patience.
func (d *Driver) await(ctx context.Context, patience time.Duration, poll func() (progress int64, done bool)) bool {
	var last int64
	// Time is counted in pauses, so that a machine that stalls as a whole is not taken for a hang.
	for pause, still := 50*time.Microsecond, time.Duration(0); still < patience; pause = min(pause*5/4, 4*time.Millisecond) {
		progress, done := poll()
		if done {
			return true
		}
		if signal, _ := d.crash(); signal != 0 {
			return false
		}
		still += pause
		if progress != last {
			last, still = progress, 0
		}
		select {
		case <-ctx.Done():
			return false
		case <-d.job.Exited:
			_, done = poll()
			return done
		case <-time.After(pause):
		}
	}
	return false
}

// crash returns the signal that has ended a rank, or 0.
func (d *Driver) crash() (signal syscall.Signal, rank int) {
	digits, _ := os.ReadFile(d.path("crashed"))
	number, _ := strconv.Atoi(string(digits))
	return syscall.Signal(number % 100), number / 100
}

// exchange hands over a batch, and returns what each rank has written once all have finished, or cannot.
func (d *Driver) exchange(ctx context.Context, batch words, size func(rank int) int64, patience time.Duration) (outputs []words, whole bool, err error) {
	if d.job == nil {
		if err := d.launch(ctx); err != nil {
			return nil, false, err
		}
	}
	d.batch++
	name := d.path("batch-%d", d.batch)
	if err := os.WriteFile(name+".new", batch, 0o644); err != nil {
		return nil, false, err
	}
	if err := os.Rename(name+".new", name); err != nil {
		return nil, false, err
	}
	defer os.Remove(name)
	var total int64
	for rank := range d.Ranks {
		total += size(rank)
	}
	whole = d.await(ctx, patience, func() (written int64, done bool) {
		opened := 0
		for rank := range d.Ranks {
			if info, err := os.Stat(d.path("out-%d-%d", d.batch, rank)); err == nil {
				written, opened = written+info.Size(), opened+1
			}
		}
		return written, written == total && opened == d.Ranks
	})
	for rank := range d.Ranks {
		out, _ := os.ReadFile(d.path("out-%d-%d", d.batch, rank)) // what is missing shows in its length
		os.Remove(d.path("out-%d-%d", d.batch, rank))
		outputs = append(outputs, out)
	}
	return outputs, whole, ctx.Err()
}

// Run runs programs, up to and including the first that ends the job, and returns a result for each of those.
func (d *Driver) Run(ctx context.Context, programs []*plan.Program, patience time.Duration) (results []Result, err error) {
	for len(programs) > 0 {
		threads, slow := demands(programs[0])
		n := slices.IndexFunc(programs, func(p *plan.Program) bool { t, s := demands(p); return t != threads || s != slow })
		if n < 0 {
			n = len(programs)
		}
		if threads != d.threads { // a library may do everything else in another way once it has threads
			d.stop(2 * time.Second)
			d.threads = threads
		}
		const slowdown = 5
		some, err := d.runAlike(ctx, programs[:n], patience*time.Duration(1+(slowdown-1)*flag(slow)))
		if results, programs = append(results, some...), programs[n:]; err != nil || some[len(some)-1].Fatal != nil {
			return results, err
		}
	}
	return results, nil
}

func demands(p *plan.Program) (threads, slow bool) {
	for _, promise := range p.Promises {
		threads, slow = promise.Family == promises.Threads, promise.Slow
	}
	return threads, slow
}

func (d *Driver) runAlike(ctx context.Context, programs []*plan.Program, patience time.Duration) ([]Result, error) {
	var batch words
	put(&batch, int(10*patience.Seconds())+60, len(programs))
	for _, p := range programs {
		batch.program(p)
	}
	outputs, whole, err := d.exchange(ctx, batch, func(rank int) (size int64) {
		for _, p := range programs {
			size += recordSize(p, rank)
		}
		return size
	}, patience)
	if err != nil {
		return nil, err
	}
	var results []Result
	for i, p := range programs {
		var r Result
		for rank := range outputs {
			if int64(len(outputs[rank])) >= recordSize(p, rank) {
				r.Ranks = append(r.Ranks, outputs[rank].observed(p, rank))
			}
		}
		if len(r.Ranks) < d.Ranks {
			r = Result{Fatal: d.autopsy(p, i, patience)}
		}
		results = append(results, r)
		if r.Fatal != nil {
			break
		}
	}
	if !whole {
		d.Restart()
	}
	return results, nil
}

// autopsy says how a program ended the job. A barrier separates each program from the next, so it is the first unfinished one.
func (d *Driver) autopsy(p *plan.Program, index int, patience time.Duration) *plan.Fault {
	f := &plan.Fault{
		Kind: check.LostMessage, Symptom: "hang", Fatal: true, Episode: plan.None, Offset: plan.None,
		Message: fmt.Sprintf("a program that cannot deadlock made no progress for %v", patience),
	}
	exited := isClosed(d.job.Exited)
	signal, dead := d.crash()
	if exited || signal != 0 {
		how := signal.String()
		if signal == 0 {
			how = d.job.Cmd.ProcessState.String()
		}
		f.Kind, f.Symptom, f.Message = plan.Crash, "died", fmt.Sprintf("the job died on a legal program (%s)", how)
		for line := range strings.Lines(d.job.Output()) {
			line = strings.Trim(line, "=- \n")
			if line != "" && len(f.Output) < 3 {
				f.Output = append(f.Output, fmt.Sprintf("> %.200s", line))
			}
		}
	}
	for rank := range d.Ranks {
		data, _ := os.ReadFile(d.path("at-%d", rank))
		if at := words(data); len(at) == 3*wordSize && at.next() == int64(d.batch) && at.next() == int64(index) {
			if op := at.next(); op >= 0 && op < int64(len(p.Ranks[rank].Ops)) {
				f.Events = append(f.Events, p.Event(rank, int(op)))
				if signal != 0 && rank == dead {
					f.DiedIn = p.Ranks[rank].Ops[op].Name
				}
			}
		}
	}
	return f
}

// Restart ends the job without waiting for it, so that the next program meets a fresh library.
func (d *Driver) Restart() { d.stop(0) }

func (d *Driver) stop(within time.Duration) {
	if d.job == nil {
		return
	}
	job, dir, ended := d.job, d.dir, make(chan struct{})
	os.Remove(d.path("open"))
	d.job, d.ending = nil, append(slices.DeleteFunc(d.ending, isClosed), ended)
	go func() {
		job.Ends(context.Background(), within)
		os.RemoveAll(dir)
		close(ended)
	}()
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Close lets the job finalize, and returns once every job is gone.
func (d *Driver) Close() {
	d.stop(2 * time.Second)
	for _, ended := range d.ending {
		<-ended
	}
}
