package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

// death is a rank's end by its own doing: a crash, an abort, or an exit without MPI_Finalize.
type death struct {
	*rank
	traces.Exit
}

func (d death) afterFinalize() bool { return d.Finalized || d.reachesFinalize() }

func (d death) isPlainExit() bool { return d.Cause == traces.ByExit && d.Call == "" }

// deaths lists them in order of time. What follows the job's stop is that stop's doing.
func (c *checker) deaths() (list []death) {
	for r := range c.eachRank {
		exit := c.trace.Process(r.id).Exit
		d := death{rank: r}
		switch {
		case r.event == nil || (exit != nil && exit.Cause == traces.FromOutside):
			continue
		case exit != nil:
			d.Exit = *exit
		case r.event.Call == traces.Abort && r.state != deadlocked && !r.life.skipsCall(r):
			d.Exit = traces.Exit{Cause: traces.ByAbort, At: r.event.Start, Status: int(r.event.Value)}
		default:
			continue
		}
		if stop := c.trace.Stop; stop == nil || stop.At == 0 || d.At <= stop.At {
			list = append(list, d)
		}
	}
	slices.SortStableFunc(list, func(a, b death) int { return cmp.Compare(a.At, b.At) })
	return list
}

// judgeExits blames the first rank that ended badly. The launcher then stops the rest, in any way it likes.
func (c *checker) judgeExits() {
	var failed []traces.WorldRank // after MPI_Finalize, which is the program's own affair
	deaths := slices.DeleteFunc(c.deaths(), func(d death) bool {
		if !d.isPlainExit() || !d.afterFinalize() {
			return false
		}
		failed = append(failed, d.id)
		return true
	})
	if len(failed) > 0 {
		c.failedAfterFinalize = true
		status := c.trace.Process(failed[0]).Exit.Status
		c.report.Notes = append(c.report.Notes,
			fmt.Sprintf("%s exited with status %d after MPI_Finalize", traces.FormatRanks(failed[:1]), status))
	}
	c.died = len(deaths) > 0
	if !c.died {
		return
	}
	if !deaths[0].isPlainExit() {
		c.flagDeath(deaths[0], deaths[1:])
		return
	}
	for _, d := range deaths {
		if d.isPlainExit() {
			c.flagNoFinalize(d)
		}
	}
}

// reachesFinalize also holds of a rank that the checker left in a deadlock, if its trace goes on to there.
func (r *rank) reachesFinalize() bool {
	return r.life.isOver() || (r.event != nil && r.event.Call == traces.Finalize && r.life.sessions == 0)
}

func (c *checker) flagNoFinalize(d death) {
	e := c.recordDeath(ruleNoFinalize, d)
	who := traces.FormatRanks(e.ranks())
	e.Message = who + " exits without MPI_Finalize"
	if len(e.times) > 1 {
		e.Message = who + " exit without MPI_Finalize"
	}
	if d.Status != 0 {
		e.Message += fmt.Sprintf(", with status %d", d.Status)
	}
}

func (c *checker) flagDeath(d death, later []death) {
	how := d.how()
	// The fault may be known already, as a truncation is.
	if e := c.errorAt(d.rank); e != nil && d.Call != "" {
		e.Notes = append(e.Notes, fmt.Sprintf("Rank %d %s%s.", d.id, how, d.reason()))
		return
	}
	broken := ruleAborted
	refused := d.refusal().BlamesArgument() && c.endsInCall(d) && d.event.Call != traces.Unmodelled
	doubtful := !refused && c.mayBeVictim(d)
	if refused {
		broken = ruleInvalidArgument
	} else if doubtful {
		broken = broken.asWarning()
	}
	e := c.recordDeath(broken, d)
	e.Message = fmt.Sprintf("rank %d %s%s", d.id, how, d.reason())
	if doubtful {
		e.Notes = append(e.Notes, "A rank that was killed on another node can have this effect, and leaves no sign of it.")
	}
	var alike []traces.WorldRank
	for _, other := range later {
		if other.how() == how {
			alike = append(alike, other.id)
		}
	}
	if len(alike) > 0 {
		e.Notes = append(e.Notes, "It then happened to "+traces.FormatRanks(alike)+" too.")
	}
}

func (d death) how() string {
	procedure, _, _ := strings.Cut(d.Call, "(")
	switch {
	case d.Cause == traces.ByAbort && (procedure == "" || procedure == traces.Abort.MPIName()):
		return fmt.Sprintf("calls MPI_Abort with code %d", d.Status)
	case d.Cause == traces.ByAbort:
		return fmt.Sprintf("calls MPI_Abort with code %d, from a handler within %s", d.Status, procedure)
	case d.Cause == traces.ByLibrary:
		return "is aborted by the library in " + cmp.Or(procedure, "a call")
	case d.Cause == traces.BySignal:
		return fmt.Sprintf("dies of %s in %s", d.Signal, cmp.Or(procedure, "its own code"))
	}
	return fmt.Sprintf("exits with status %d in %s", d.Status, procedure)
}

func (d death) reason() string {
	if d.Message == "" {
		return ""
	}
	return ": " + strings.TrimSuffix(d.Message, ".")
}

// refusal returns the class of the library's fatal error.
func (d death) refusal() traces.ErrorClass {
	for class := traces.ErrTruncate; class <= traces.ErrArg; class++ {
		if d.Error == class.String() {
			return class
		}
	}
	return traces.ErrOther
}

// mayBeVictim reports whether the library may have given up on a peer that was killed out of the rank's sight.
func (c *checker) mayBeVictim(d death) bool {
	host := c.trace.Process(d.id).Host
	elsewhere := slices.ContainsFunc(c.trace.Processes, func(p traces.Process) bool {
		return p.Host != host && p.Host != ""
	})
	givesUp := d.Signal == "SIGABRT" || (d.Cause == traces.ByLibrary && d.refusal() == traces.ErrOther) ||
		d.Cause == traces.ByExit
	return elsewhere && d.Call != "" && givesUp && (d.event.Call != traces.Unmodelled ||
		c.report.Unmodelled[d.event.Name] > 0)
}

// endsInCall reports whether the rank's last event is the call that it died in.
func (c *checker) endsInCall(d death) bool {
	return d.event.Call == traces.Abort || (d.Call != "" && d.event.Pending)
}

// errorAt returns an error that names the call in which a rank stopped, or an operation that it waited for there.
func (c *checker) errorAt(r *rank) *entry {
	indexes := append([]int64{r.index}, r.polled...)
	for _, o := range r.waiting {
		indexes = append(indexes, o.index)
	}
	for _, e := range c.findings.list {
		last, named := e.latest[r.id]
		endsJobs := e.Kind == Truncation || e.Kind == InvalidArgument || e.Kind == CollectiveMismatch ||
			e.Kind == Lifecycle || e.Kind == BufferOverlap || e.Kind == Epoch || e.Kind == OutOfBounds ||
			e.Kind == ThreadSafety || e.Kind == BufferSize || e.Kind == BufferFreed
		if endsJobs && e.Severity == Error && named && slices.Contains(indexes, last) {
			return e
		}
	}
	return nil
}

// recordDeath makes a finding that shows where the rank was: in which call, and at which lines of the program.
func (c *checker) recordDeath(broken rule, d death) *entry {
	last, stack := d.withArguments(), d.Stack
	var place traces.Site
	if len(stack) > 0 {
		place = stack[0]
	}
	e, first := c.record(broken, uint64(traces.Digest([]byte(place.String()))), []call{last})
	if !first {
		return e
	}
	inCall := c.endsInCall(d)
	if !inCall {
		e.Events[0].Text = "last recorded call: " + e.Events[0].Text
	}
	if len(stack) > 0 && (!inCall || place.String() != e.Events[0].Source) {
		// It is no call, so it has the index of the last.
		own := Event{Rank: d.id, Index: last.index, Source: place.String(), File: place.File,
			Module: place.Module, Text: "in " + cmp.Or(place.Function, "its own code")}
		e.Events = slices.Insert(e.Events, 0, own)
	}
	if d.Call != "" && d.event.Call != traces.Abort {
		e.Notes = append(e.Notes, "The call was "+d.Call+".")
	}
	if len(stack) > 1 && e.Events[0].Callers == (Callers{}) {
		e.Notes = append(e.Notes, "Called from "+strings.Join(describeStack(stack[1:]), ", from ")+".")
	}
	return e
}
