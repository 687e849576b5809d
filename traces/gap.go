package traces

import "slices"

// Gap is something that a trace does not say, because its source could not. It never becomes a finding.
type Gap string

// The gaps.
const (
	// LacksBeginning: only each rank's latest calls were kept. Those whose partners were not are on UnknownComm.
	LacksBeginning Gap = "beginning"
	// LacksCalls: messages or their ends are missing here and there, so no matching is certain.
	LacksCalls Gap = "calls"
	// LacksCollectives: their communicators or sizes are approximate.
	LacksCollectives Gap = "collectives"
	// LacksWildcards: a receive names the sender that it got, whatever the program wrote.
	LacksWildcards Gap = "wildcards"
	// LacksDatatypes: messages have only sizes, and are written as packed.
	LacksDatatypes Gap = "datatypes"
	// LacksBuffers: there are no addresses or payloads.
	LacksBuffers Gap = "buffers"
	// LacksCommunicators: messages of one envelope may belong to different communicators.
	LacksCommunicators Gap = "communicators"
	// LacksProcesses: the job had calls outside these ranks' MPI_COMM_WORLD: in
	// spawned processes, a second launch or a session.
	LacksProcesses Gap = "processes"
)

// Lacking reports whether the trace has a gap.
func (h *Header) Lacking(gap Gap) bool { return slices.Contains(h.Lacks, gap) }
