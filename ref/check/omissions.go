package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/traces"
)

const recordIt = "record the program with replay record"

var gaps = map[traces.Gap]Omission{
	traces.LacksBeginning: {CallsMissing,
		"kept only each rank's latest calls: earlier ones, and later ones whose partners were among them, are not judged",
		"record without --keep, or read the whole trace"},
	traces.LacksCalls: {CallsMissing,
		"leaves out messages, or parts of them, so matching and progress are not judged", recordIt},
	traces.LacksProcesses: {CallsMissing,
		"leaves out spawned processes, a second job of the command, or what follows the end of MPI",
		"record each launch by itself, and without --keep if it spawns"},
	traces.LacksCollectives: {DetailMissing,
		"gives collectives only roughly, so they are not judged", recordIt},
	traces.LacksWildcards: {DetailMissing,
		"does not say which receives were wildcards, so races and most unsafe sends are not seen", recordIt},
	traces.LacksDatatypes: {DetailMissing,
		"has no datatypes, so type mismatches are not seen", recordIt},
	traces.LacksBuffers: {DetailMissing,
		"has no addresses or payloads, so overlapping, changed and wrong bytes are not seen", recordIt},
	traces.LacksCommunicators: {DetailMissing,
		"has no communicators, so a message that only they would tell from another is not judged", recordIt},
}

// listOmissions says what the verdict does not cover.
func (c *checker) listOmissions() {
	c.listEnd()
	if names := slices.Sorted(maps.Keys(c.report.Unmodelled)); len(names) > 0 {
		for i, name := range names {
			names[i] = fmt.Sprintf("%s (%d)", calltext.MPIName(name), c.report.Unmodelled[name])
		}
		c.leaveOut(CallsUnmodelled, "calls that are known only by name: "+strings.Join(names, ", "),
			"rndv cannot judge these; they need another tool")
	}
	var concurrent, incomplete, scattered []traces.WorldRank
	for r := range c.eachRank {
		if c.trace.Process(r.id).TouchesCut {
			scattered = append(scattered, r.id)
		}
		if r.concurrent {
			concurrent = append(concurrent, r.id)
		} else if p := c.trace.Process(r.id); (p.Incomplete && !p.Early) || (r.event == nil && !c.scenario) {
			incomplete = append(incomplete, r.id)
		}
	}
	if c.rma != nil {
		c.listOneSided()
	}
	if c.objects != nil {
		c.listObjects()
	}
	for _, gap := range c.trace.Lacks {
		known, isKnown := gaps[gap]
		if !isKnown {
			known = Omission{DetailMissing, "lacks " + string(gap), recordIt}
		}
		c.leaveUndecided(known.Cause, known.Help, "the trace's source %s", known.What)
	}
	t, u := c.trace, &c.undecided
	if len(concurrent) > 0 && !t.Lacking(traces.LacksCalls) {
		c.leaveUndecided(OrderUndecided, "record a run in which one thread of each rank calls MPI",
			"several threads call MPI and ARMCI on %s: their calls have no order, so their messages are not judged",
			traces.FormatRanks(concurrent))
	}
	if len(incomplete) > 0 {
		c.leaveUndecided(CallsMissing, "record again; the recorder's messages say why it stopped",
			"calls of %s are missing from the trace", traces.FormatRanks(incomplete))
	}
	if len(scattered) > 0 {
		c.leaveUndecided(DetailMissing, "record a smaller problem",
			"some loads and stores of %s, which were too scattered to keep", traces.FormatRanks(scattered))
	}
	if u.unknownComm > 0 && !t.Lacking(traces.LacksBeginning) {
		c.leaveUndecided(CallsMissing, "make the communicator with a constructor that rndv follows, and "+recordIt,
			"calls on communicators whose members the trace does not give (%d): their messages go nowhere", u.unknownComm)
	}
	if u.wildcards > 0 {
		c.leaveUndecided(WildcardsOpen, "replay explore tries every order",
			"wildcard receives whose message the trace does not name (%d): what they could take is not judged", u.wildcards)
	}
	if u.cancels > 0 {
		c.leaveUndecided(OrderUndecided, "complete each request, so that the trace has its fate",
			"requests that failed or may have been cancelled (%d): what they could match is not judged", u.cancels)
	}
	if u.overtaking {
		c.leaveUndecided(OrderUndecided, "record a run without mpi_assert_allow_overtaking",
			"a communicator allows overtaking, so its messages are not paired with their receives")
	}
	if u.competing > 0 {
		c.leaveUndecided(OrderUndecided, "give each request its own tag, or start them one by one",
			"requests that one MPI_Startall may have started in any order (%d): "+
				"their messages are not paired with their receives", u.competing)
	}
	if u.contested > 0 {
		c.leaveUndecided(OrderUndecided, "give each thread its own tags, or its own communicator",
			"messages with an envelope that several threads of a rank use, where it matters which receive took which")
	}
	if u.readySends > 0 {
		c.leaveUndecided(OrderUndecided, "order them by a message or a barrier, which the trace shows",
			"ready sends whose order against their receives the trace does not show (%d)", u.readySends)
	}
	if t.Kind == traces.Recording && t.Payload == traces.PayloadNone && !t.Lacking(traces.LacksBuffers) {
		c.leaveUndecided(DetailMissing, "record with --payload digest",
			"the trace has no payload digests, so changed and wrong bytes are not seen")
	}
	if c.outOfStep {
		c.leaveOut(OrderUndecided, "the collectives that follow a mismatched or failed one on its communicator",
			"mend that one, and check again")
	}
}

func (c *checker) leaveOut(cause Cause, what, help string) {
	c.report.LeftOut = append(c.report.LeftOut, Omission{cause, what, help})
}

func (c *checker) leaveUndecided(cause Cause, help, format string, args ...any) {
	what := fmt.Sprintf(format, args...)
	c.report.Undecided = append(c.report.Undecided, what)
	c.leaveOut(cause, what, help)
}

// listEnd says whether the trace has the job to its end.
func (c *checker) listEnd() {
	const again = "record it again, and let it run to its end"
	var open []traces.WorldRank
	var finalizing, diedEarly, toldToStop bool
	for r := range c.eachRank {
		if !r.reachesFinalize() && !c.scenario {
			open = append(open, r.id)
		}
		diedEarly = diedEarly || (c.trace.Process(r.id).Early && c.trace.Len(r.id) == 1)
		exit := c.trace.Process(r.id).Exit
		toldToStop = toldToStop || (exit != nil && exit.Cause == traces.FromOutside && !exit.Finalized)
		finalizing = finalizing || r.life.finalizing
	}
	before := " before " + traces.FormatRanks(open) + " reached MPI_Finalize"
	if len(open) == 0 {
		before = " after every rank had reached MPI_Finalize"
	}
	switch t, stop := c.trace, c.trace.Stop; {
	case t.Damage != nil:
		c.leaveOut(FileCut, "the rest of the trace: "+t.Damage.String(),
			"copy the file again, or read the ranks' folder if it was kept")
	case c.died || diedEarly:
		c.leaveOut(JobStopped, "the rest of the job, which died"+before, "mend that, and record it again")
	case c.stalled():
		c.leaveOut(JobStopped, "the rest of the job, which stood still"+before,
			"mend the hang; or, if it was only computing, record it for longer")
	case stop != nil && stop.Reason == traces.TimedOut:
		c.leaveOut(JobStopped, "the rest of the job, which was stopped at its time limit"+before,
			"if it was only slow, record it with a longer --timeout")
	case stop != nil && stop.Reason == traces.Interrupted:
		c.leaveOut(JobStopped, "the rest of the job, which was interrupted"+before, again)
	case t.Live:
		c.leaveOut(JobStopped, "the rest of the job: it was read while it ran, or this is a part of its trace",
			"check it again when it has ended, and whole")
	case toldToStop:
		c.leaveOut(JobStopped, "the rest of the job, which was stopped from outside"+before, again)
	case stop != nil && stop.Status != 0 && (len(open) > 0 || !c.failedAfterFinalize):
		c.leaveOut(JobStopped, fmt.Sprintf("the rest of the job, which ended with status %d%s", stop.Status, before),
			"if it was killed from outside, "+again)
	case len(open) == t.Ranks && stop == nil && t.Lacking(traces.LacksCalls):
		return // its source leaves out MPI_Finalize too
	case len(open) > 0 || (finalizing && (stop == nil || stop.Still >= patience)):
		c.leaveOut(JobStopped, "the rest of the job: the trace ends"+before, again)
	default:
		return
	}
	c.report.Unfinished = true
}
