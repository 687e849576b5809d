package traces

// Version is the format version that this release writes, in both encodings.
const Version = 2

// Kind says where a trace came from.
type Kind string

// The kinds of trace.
const (
	// Scenario has no results. Its ranks finalize after their last call.
	Scenario Kind = "scenario"
	// Recording is a real run. A rank that has not entered finalize may still make any call.
	Recording Kind = "recording"
	// Simulation is a run of the model, and is judged as a recording is.
	Simulation Kind = "simulation"
)

// PayloadMode says how much of each message a trace holds.
type PayloadMode string

// The payload modes.
const (
	PayloadNone   PayloadMode = "none"
	PayloadDigest PayloadMode = "digest"
	PayloadFull   PayloadMode = "full"
)

// Header describes a whole trace.
type Header struct {
	Ranks   int         `json:"ranks"`
	Kind    Kind        `json:"kind,omitempty"`
	Payload PayloadMode `json:"payload,omitempty"`
	Library string      `json:"library,omitempty"` // its own version string
	Command []string    `json:"command,omitempty"` // the launcher line
	TagUB   int32       `json:"tag_ub,omitempty"`  // the library's MPI_TAG_UB; 0 if not known
	// Tuning lists the library's own environment variables, each NAME=VALUE.
	Tuning []string `json:"tuning,omitempty"`
	// Processes is empty, or has one entry for each rank.
	Processes []Process `json:"processes,omitempty"`
	// Stop says how the job ended, if that is known.
	Stop *Stop `json:"stop,omitempty"`
	// Live marks ranks that were read one after another while the job ran, so
	// that one rank may show the effect of a call that another does not show yet.
	Live bool `json:"live,omitempty"`
	// Relaxed marks an order that may take a library which buffers every send and synchronizes no collective. A rerun is then one.
	Relaxed bool `json:"relaxed,omitempty"`
	// Lacks lists what the trace's source could not say.
	Lacks []Gap `json:"lacks,omitempty"`
	// DirectAccesses says that memory starts as zeros, and that every load and
	// store that matters to ARMCI is an event. A scenario need not say so.
	DirectAccesses bool `json:"direct_accesses,omitempty"`
	// Guide is for the visualizer, and changes no verdict or replay.
	Guide *Guide `json:"guide,omitempty"`
}

// Guide is a scenario's own commentary, and the model that shows it best.
type Guide struct {
	Title    string    `json:"title,omitempty"`
	Text     string    `json:"text,omitempty"`
	Profile  string    `json:"profile,omitempty"`
	Set      []string  `json:"set,omitempty"`
	Faults   []string  `json:"faults,omitempty"`
	Captions []Caption `json:"captions,omitempty"`
}

// Caption is a remark on one call.
type Caption struct {
	Rank  WorldRank `json:"rank"`
	Index int64     `json:"index"`
	Text  string    `json:"text"`
}

// Process describes one rank of a recording.
type Process struct {
	Host string `json:"host,omitempty"`
	PID  int    `json:"pid,omitempty"`
	// ThreadMultiple says that the library granted MPI_THREAD_MULTIPLE.
	ThreadMultiple bool `json:"thread_multiple,omitempty"`
	// ThreadLevel is "single", "funneled" or "serialized", where the library is known to have granted only that.
	ThreadLevel string `json:"thread_level,omitempty"`
	// OwnThreads says that the program started threads, which might yet call MPI.
	OwnThreads bool `json:"own_threads,omitempty"`
	// Incomplete says that the rank went on after its recording had to end.
	Incomplete bool `json:"incomplete,omitempty"`
	// Early says that the rank's first call came before MPI_Init, which may never have followed.
	Early bool `json:"early,omitempty"`
	// Exit is nil for a process that exited with status 0 after MPI_Finalize, and may be for one that was killed.
	Exit *Exit `json:"exit,omitempty"`
	// Exception is the uncaught one that ended a Python program.
	Exception *Exception `json:"exception,omitempty"`
	// Heap says that the recorder saw the allocator's calls.
	Heap bool `json:"heap,omitempty"`
	// Instrumented says that it saw loads and stores, and TouchesCut that they were too scattered to keep them all.
	Instrumented bool `json:"instrumented,omitempty"`
	TouchesCut   bool `json:"touches_cut,omitempty"`
}

// Exception is one that nothing caught.
type Exception struct {
	Text  string `json:"text"`            // such as "RuntimeError: bad input"
	Stack []Site `json:"stack,omitempty"` // innermost first
}

// Exit is how a process ended.
type Exit struct {
	Cause ExitCause `json:"cause"`
	At    Time      `json:"at_ns,omitempty"`
	// Finalized says that MPI_Finalize had returned, which a trace that is cut may not show.
	Finalized bool   `json:"finalized,omitempty"`
	Status    int    `json:"status,omitempty"`
	Signal    string `json:"signal,omitempty"` // such as "SIGSEGV"
	// Error is the name of an [ErrorClass], and Message the library's own words for it.
	Error   string `json:"error,omitempty"`
	Message string `json:"message,omitempty"`
	// Call is the MPI call that the process ended in, with its arguments as C has them.
	Call  string `json:"call,omitempty"`
	Stack []Site `json:"stack,omitempty"` // the program's own frames, innermost first
}

// ExitCause says what ended a process.
type ExitCause string

// The causes.
const (
	ByExit      ExitCause = "exit"    // it called exit, or returned from main
	BySignal    ExitCause = "signal"  // that it raised itself
	ByLibrary   ExitCause = "library" // on a fatal error
	ByAbort     ExitCause = "abort"   // it called MPI_Abort, with Status as the code
	FromOutside ExitCause = "outside" // it was told to stop, or lost its launcher or a peer
)

// StopReason says what ended a job.
type StopReason string

// The reasons for a job's end.
const (
	Exited      StopReason = "exit" // by itself, or killed from outside
	TimedOut    StopReason = "timeout"
	Interrupted StopReason = "interrupt"
)

// Stop is how a job ended.
type Stop struct {
	Reason StopReason `json:"reason"`
	Status int        `json:"status,omitempty"` // the launcher's exit status
	// At is when the job was stopped, on the clock of the events; 0 if not known.
	At Time `json:"at_ns,omitempty"`
	// Still is how long before the stop no rank had entered or left a call.
	// Failed polls do not count as calls.
	Still Time `json:"still_ns,omitempty"`
	// Watched says, of a job that [Exited], that every rank was seen to be alive while the job stood still.
	Watched bool `json:"watched,omitempty"`
}
