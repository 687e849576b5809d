package sim

import (
	"fmt"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/calls/comms"
	"github.com/rndv-project/rndv/internal/calls/typetable"
	"github.com/rndv-project/rndv/ref/armci"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/internal/rma"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// A machine is one run.
type machine struct {
	trace    *traces.Trace
	scenario bool
	free     bool
	settings *settings
	profile  *profile
	fabric   *hwmodel.Fabric
	job      *transport.Job
	writer   *traces.Writer
	armci    *armci.Library // nil until the first ARMCI call
	rma      *rma.Library   // nil until the first window

	ranks     []rank
	comms     []*comm
	directory *comms.Directory
	types     *typetable.Table[datatype.Type]
	payloads  payloads

	operations []*operation // every one that was made, in use or not
	spareOps   []*operation
	spareReqs  []*request

	lostSeen int          // how many of the job's lost pairs have been dealt with
	turn     int          // the rank at which the search for a pin to release begins
	output   traces.Event // scratch space
	planner  planner      // likewise
	result   Result
	err      error
}

func newMachine(trace *traces.Trace, options Options) (*machine, error) {
	m := &machine{trace: trace, scenario: trace.Kind == traces.Scenario, free: options.Free}
	var err error
	if m.profile, err = findProfile(options.Profile); err != nil {
		return nil, err
	}
	if m.settings, err = parseSettings(options.Settings); err != nil {
		return nil, err
	}
	if err := checkSilentRanks(trace, m.settings.fabric.MemoryLimit); err != nil {
		return nil, err
	}
	faults, err := parseFaults(options.Faults, trace)
	if err != nil {
		return nil, err
	}
	if m.types, err = typetable.Plain(trace.Types); err != nil {
		return nil, err
	}
	m.comms, m.directory = make([]*comm, len(trace.Comms)), comms.New(&trace.Tables)
	m.payloads = newPayloads(trace, options.Data, m.settings.fabric.MemoryLimit)

	config := m.settings.fabric
	config.Migrate = m.profile.migrates
	m.fabric = hwmodel.NewFabric(config, trace.Ranks, options.Seed, faults)
	m.job = transport.NewJob(m.fabric, trace.Ranks)
	m.job.IOVLimit, m.job.OnEvent, m.job.OnTransition = m.settings.iovLimit, options.OnWire, options.OnTransition
	m.job.Seams = options.Seams

	skew := hwmodel.Rand(^options.Seed)
	m.ranks = make([]rank, trace.Ranks)
	for i, endpoint := range m.profile.open(m.job, m.settings) {
		r := &m.ranks[i]
		r.Process, r.machine, r.endpoint = m.job.Process(transport.WorldRank(i)), m, endpoint
		r.cursor, r.thread = trace.Cursor(traces.WorldRank(i)), &r.first
		if r.hasThreads = trace.Features(traces.WorldRank(i))&traces.ManyThreads != 0; r.hasThreads {
			r.lastUsers = map[handle]*queuedCall{}
		}
		// Ranks that start together are visited in the order of their memory, which is much faster.
		if options.Seed != 0 {
			r.Now = hwmodel.Time(skew.Below(int64(m.settings.skew) + 1))
		}
		r.sleepUntil(r.Now)
	}
	if options.Trace != nil || options.OnTrace != nil {
		m.writer = traces.NewWriter(options.Trace, m.outputHeader())
		m.writer.CopyTables(&trace.Tables)
	}
	return m, nil
}

// checkSilentRanks keeps a few bytes that claim millions of ranks from building an adapter for each.
// A recording describes every process, so its size backs its claim.
func checkSilentRanks(trace *traces.Trace, memoryLimit int64) error {
	const bytesEach, alwaysAllowed = 16 << 10, 4096
	var silent int64
	for rank := range traces.WorldRank(trace.Ranks) {
		if trace.Len(rank) == 0 {
			silent++
		}
	}
	if limit := max(memoryLimit/bytesEach, alwaysAllowed); silent > limit && memoryLimit > 0 && len(trace.Processes) == 0 {
		return fmt.Errorf("%d ranks make no call, and the model has memory for %d such; --set memory_limit raises that", silent, limit)
	}
	return nil
}

func (m *machine) outputHeader() traces.Header {
	h := traces.Header{
		Lacks: m.trace.Lacks,
		Ranks: m.trace.Ranks, Kind: traces.Simulation, Payload: traces.PayloadNone,
		Library: "rndv model, profile " + m.profile.name, TagUB: m.trace.TagUB, Live: m.trace.Partial(),
	}
	if m.payloads.moves {
		h.Payload = traces.PayloadDigest
	}
	for rank := range traces.WorldRank(h.Ranks) {
		h.DirectAccesses = h.DirectAccesses || m.knowsMemory() && m.trace.Features(rank)&traces.OneSided != 0
	}
	return h
}

// run goes on until nothing can move, and nothing can be done about it.
func (m *machine) run() {
	for m.err == nil {
		if host := m.fabric.Next(); host != nil && host.IsHelper() {
			m.armci.Serve(host)
			m.checkLimits()
		} else if host != nil {
			m.ranks[host.ID].resume()
			m.checkLimits()
		} else if !m.unstall() {
			return
		}
	}
}

func (m *machine) checkLimits() {
	if m.fabric.OutOfMemory() {
		m.refuse("the messages in flight need over %s of modeled memory; --set memory_limit raises that",
			traces.FormatSize(m.fabric.MemoryLimit))
	}
	if size := m.job.LongestR3(); size > m.settings.r3Limit {
		m.refuse("a message of %s would be copied packet by packet, and the limit for that is %s; --set r3_limit raises it",
			traces.FormatSize(size), traces.FormatSize(m.settings.r3Limit))
	}
}

// refuse ends the run with an error.
func (m *machine) refuse(format string, args ...any) {
	if m.err == nil {
		m.err = fmt.Errorf(format, args...)
	}
}

// conclude gives the outcome, writes each rank's last call, and audits the library.
func (m *machine) conclude() {
	result := &m.result
	result.Outcome = Completed
	if lost := m.job.Lost(); len(lost) > 0 {
		result.Outcome = Failed
		result.Failure = fmt.Sprintf("rank %d lost its connection to rank %d", lost[0][0], lost[0][1])
	} else if m.deadlocked() {
		result.Outcome = Deadlock
	} else {
		result.Incomplete = m.whyIncomplete()
	}
	count := func(what string, n int) {
		if n != 0 {
			if result.Leftovers == nil {
				result.Leftovers = map[string]int{}
			}
			result.Leftovers[what] += n
		}
	}
	finalized := result.Outcome != Deadlock && result.Incomplete == ""
	for i := range m.ranks {
		r := &m.ranks[i]
		// A call that waits for another thread is left out, or it would pass for a deadlock.
		for range r.eachBlocked {
			if r.noteLockOrder(); !r.awaitsOtherThread() {
				r.recordLast(true)
			}
		}
		if r.state == finalizing {
			r.recordLast(!finalized)
		}
		r.writeUpTo(nil)
		if r.oneSided != nil {
			r.oneSided.client.Leftovers(count)
		}
		if r.windows != nil {
			r.windows.Leftovers(count)
		}
		r.endpoint.Leftovers(count)
		count("buffers", r.Memory.Blocks())
	}
	count("requests", len(m.operations)-len(m.spareOps))
	result.Protocols = m.job.Protocols()
	result.Digest = fmt.Sprintf("%016x", m.job.Digest())
}

func (r *rank) recordLast(pending bool) {
	r.Now = max(r.entered, hwmodel.Time(r.machine.result.Time))
	r.record(pending)
}

func (m *machine) whyIncomplete() string {
	for i := range m.ranks {
		if m.ranks[i].state == aborted {
			return fmt.Sprintf("rank %d called MPI_Abort", i)
		}
	}
	for i := range m.ranks {
		switch r := &m.ranks[i]; {
		case r.state == exhausted:
			return fmt.Sprintf("the trace has no more calls for rank %d, which had not reached MPI_Finalize", i)
		case r.awaitsOtherThread():
			return fmt.Sprintf("rank %d waits in call %d, which a later or an unrecorded call of another thread might end", i, r.index)
		}
	}
	return ""
}

// deadlocked reports whether some rank is blocked for good. A rank whose trace
// merely ran out may yet make any call, as may another thread, and so may
// whoever waits for such a rank.
func (m *machine) deadlocked() bool {
	const anyone = -1
	waiters := map[transport.WorldRank][]transport.WorldRank{}
	for _, op := range m.operations {
		if op.blocksItsRank() {
			peer := op.peer(anyone)
			waiters[peer] = append(waiters[peer], op.rank.Rank)
		}
	}
	var hopeful []transport.WorldRank
	for i := range m.ranks {
		switch r := &m.ranks[i]; {
		case r.state == exhausted || r.state == aborted || r.awaitsOtherThread():
			hopeful = append(hopeful, r.Rank)
		case r.state == blocked && r.waitingFor == itsClient && r.oneSided.phase == working:
			holder := transport.WorldRank(r.oneSided.client.WaitsFor()) // anyone may set a flag
			waiters[holder] = append(waiters[holder], r.Rank)
		case r.state == blocked && r.waitingFor == itsObject && r.object.work != nil:
			for _, peer := range r.object.work.WaitsFor() {
				waiters[transport.WorldRank(peer)] = append(waiters[transport.WorldRank(peer)], r.Rank)
			}
		case r.state == blocked && r.waitingFor == aMessage:
			peer := r.probe.peer(anyone)
			waiters[peer] = append(waiters[peer], r.Rank)
		}
	}
	if len(hopeful) > 0 {
		hopeful = append(hopeful, waiters[anyone]...)
	}
	mayMove := make([]bool, len(m.ranks))
	for len(hopeful) > 0 {
		rank := hopeful[0]
		hopeful = hopeful[1:]
		if !mayMove[rank] {
			mayMove[rank] = true
			hopeful = append(hopeful, waiters[rank]...)
		}
	}
	for i := range m.ranks {
		if m.ranks[i].state == blocked && !mayMove[i] {
			return true
		}
	}
	return false
}
