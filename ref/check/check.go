// Package check judges a trace against the MPI standard. It knows no protocol.
//
// Once each receive's source and tag are known, non-overtaking leaves one legal
// matching. The checker builds it by running the ranks' calls on the strictest
// library that the standard allows: one that buffers no send and synchronizes
// in every collective. When nothing can move it finds the ranks that wait for
// each other, and grants the least buffering that lets them go on. Needing some
// is an unsafe send; a cycle that no buffering breaks is a deadlock or, if the
// real run got through, the library's fault.
package check

import (
	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/typetable"
	"github.com/rndv-project/rndv/traces"
)

// turn is how many calls a rank makes before the others catch up, which bounds what is in flight.
const turn = 256

type checker struct {
	trace        *traces.Trace
	reading      reading
	scenario     bool
	types        *typetable.Table[typeInfo]
	names        calltext.Namer
	comms        []*comm
	ranks        []*rank
	runnable     []*rank
	current      *rank // the one that is being run
	spareOps     []*op
	spareRegions []*region
	near         [maxNeighbours]*region // scratch space
	alone        [1]*rank               // likewise

	withSource []traces.SiteID // by frame: the innermost site from there on that has a line
	mismatches map[typeKey]*mismatch

	stalls        stalls
	undecided     undecided
	anomalies     []anomaly
	causal        bool      // whether ranks keep vector clocks
	rma           *oneSided // nil for a trace without ARMCI calls
	objects       *objects  // nil for one without windows and files
	pools         []*pool
	threaded      []*threads
	misdeliveries []misdelivery

	// smallest has the least size that each envelope of the whole trace carries, once a finding has needed that.
	smallest map[*member]map[envelope]int64

	died                bool // a rank ended the job
	failedAfterFinalize bool
	outOfStep           bool // the collectives of some communicator are

	findings findings
	report   Report
	err      error
}

// Trace judges t. The error is for a trace that cannot be read, never for what it shows.
func Trace(t *traces.Trace) (*Report, error) {
	c, err := judge(t, reading{})
	for err == nil && c.mayMisread() {
		c, err = judge(t, c.nextReading())
	}
	if err != nil {
		return nil, err
	}
	c.report.Findings, c.report.Complete = c.findings.sorted(), len(c.report.LeftOut) == 0
	c.report.Verdict = VerdictOf(c.report.Findings)
	if c.report.Verdict == Clean && c.report.Unfinished {
		c.report.Verdict = Unfinished
	}
	return &c.report, nil
}

func judge(t *traces.Trace, as reading) (*checker, error) {
	c := &checker{trace: t, reading: as, scenario: t.Kind == traces.Scenario, comms: make([]*comm, len(t.Comms))}
	c.report = Report{Ranks: t.Ranks, Unmodelled: map[string]int64{}, Damage: t.Damage}
	if err := c.defineTypes(); err != nil {
		return nil, err
	}
	c.startMemory()
	c.startRanks()
	c.startOneSided()
	c.startClocks()
	c.startObjects()
	c.startThreads()
	c.unpairMergedEnvelopes()
	for c.runUntilStall(); c.err == nil && c.resolveStall(); {
		c.runUntilStall()
	}
	if c.err == nil {
		c.judgeEnd()
	}
	return c, c.err
}

func (c *checker) runUntilStall() {
	var round []*rank
	for len(c.runnable) > 0 {
		round, c.runnable = c.runnable, round[:0]
		for _, r := range round {
			c.current = r
			c.step(r)
		}
	}
	c.runnable = round[:0]
}
