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
	"github.com/rndv-project/rndv/internal/calltext"
	"github.com/rndv-project/rndv/traces"
)

// turn is how many calls a rank makes before the others catch up, which bounds what is in flight.
const turn = 256

type checker struct {
	trace    *traces.Trace
	scenario bool
	types    []typeInfo
	names    calltext.Namer
	comms    []*comm
	groups   map[groupKey]map[traces.WorldRank]int32
	ranks    []*rank
	runnable []*rank
	spareOps []*op
	regions  regionPool
	near     [maxNeighbours]*region // scratch space

	stalls    stalls
	undecided undecided
	anomalies []anomaly
	causal    bool      // whether ranks keep vector clocks
	rma       *oneSided // nil for a trace without ARMCI calls

	findings findings
	report   Report
	err      error
}

// Trace judges t. The error is for a trace that cannot be read, never for what it shows.
func Trace(t *traces.Trace) (*Report, error) {
	c := &checker{trace: t, scenario: t.Kind == traces.Scenario, comms: make([]*comm, len(t.Comms))}
	c.report = Report{Ranks: t.Ranks, Unmodelled: map[string]int64{}, Damage: t.Damage}
	if err := c.defineTypes(); err != nil {
		return nil, err
	}
	c.startRanks()
	c.startOneSided()
	c.startClocks()
	for c.runUntilStall(); c.err == nil && c.resolveStall(); {
		c.runUntilStall()
	}
	if c.err == nil {
		c.judgeEnd()
	}
	if c.err != nil {
		return nil, c.err
	}
	c.report.Findings = c.findings.sorted()
	c.report.Verdict = VerdictOf(c.report.Findings)
	return &c.report, nil
}

func (c *checker) runUntilStall() {
	var round []*rank
	for len(c.runnable) > 0 {
		round, c.runnable = c.runnable, round[:0]
		for _, r := range round {
			c.step(r)
		}
	}
	c.runnable = round[:0]
}
