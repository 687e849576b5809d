package check

import (
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// Report is the judgement of one trace.
type Report struct {
	Verdict Verdict `json:"verdict"`
	Coverage
	Ranks int   `json:"ranks"`
	Calls int64 `json:"calls"`
	// Messages and Bytes count the program's point-to-point sends, without those to MPI_PROC_NULL.
	Messages   int64            `json:"messages"`
	Bytes      int64            `json:"bytes"`
	Unmodelled map[string]int64 `json:"unmodelled"`
	Findings   []Finding        `json:"findings"`
	// Undecided says what the trace cannot decide. Nothing that depends on it is called an error.
	Undecided []string `json:"undecided,omitempty"`
	// Stopped says where the ranks stand that did not reach MPI_Finalize.
	Stopped []Position     `json:"stopped,omitempty"`
	Damage  *traces.Damage `json:"damage,omitempty"`
	// Memory is nil for a trace that says nothing of it.
	Memory *MemoryCoverage `json:"memory,omitempty"`
	// Notes says who held whom back when the job was stopped, and what else there is to know of its end.
	Notes []string `json:"notes,omitempty"`
}

// MemoryCoverage says which checks of the program's own memory a trace allowed. An answer is complete without them.
type MemoryCoverage struct {
	// Of all the buffers that were used, Sized were held to the size of their variable or heap block, and Typed to a type.
	Buffers        int64 `json:"buffers"`
	Sized          int64 `json:"sized"`
	Typed          int64 `json:"typed"`
	Heap           bool  `json:"heap"` // the allocator's calls were seen on every rank
	LoadsAndStores bool  `json:"loads_and_stores"`
}

// Coverage says how much of a job an answer covers.
type Coverage struct {
	// Complete says that nothing is left out.
	Complete bool       `json:"complete"`
	LeftOut  []Omission `json:"left_out,omitempty"`
	// Unfinished says that the job was stopped or died, or that its file is cut, whatever the findings.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Omission is a part of a job that an answer does not cover.
type Omission struct {
	Cause Cause  `json:"cause"`
	What  string `json:"what"`
	Help  string `json:"help,omitempty"` // how to get the rest
}

// Cause is why a part is left out.
type Cause string

// The causes.
const (
	JobStopped      Cause = "stopped"
	FileCut         Cause = "cut"
	CallsUnmodelled Cause = "unmodelled"
	CallsMissing    Cause = "missing"   // from the trace, or their communicator is
	DetailMissing   Cause = "detail"    // the calls are there, without their payloads, say
	WildcardsOpen   Cause = "wildcards" // the trace does not say what they took
	OrderUndecided  Cause = "undecided"
	WorkCutShort    Cause = "short"   // a replay or a search ended early
	ChoicesOpen     Cause = "choices" // what the program does in another order, which its trace cannot say
)

// Verdict sums up a list of findings.
type Verdict string

// The verdicts.
const (
	Clean    Verdict = "clean"
	Warnings Verdict = "warnings"
	Errors   Verdict = "errors"
	// Unfinished stands in place of Clean where the job was stopped, or its file is cut.
	Unfinished Verdict = "unfinished"
)

// VerdictOf returns the verdict that the gravest of the findings earns.
func VerdictOf(findings []Finding) Verdict {
	verdict := Clean
	for i := range findings {
		if findings[i].Severity == Error {
			return Errors
		}
		verdict = Warnings
	}
	return verdict
}

// Finding is one mistake, however often it was made.
type Finding struct {
	Kind     Kind               `json:"kind"`
	Blame    Blame              `json:"blame"`
	Severity Severity           `json:"severity"`
	Ranks    []traces.WorldRank `json:"ranks"`
	Message  string             `json:"message"`
	// Events are the calls of the first occurrence. For a cycle they follow its order.
	Events []Event `json:"events"`
	// Count is the most times that any one rank made the mistake.
	Count int64 `json:"count"`
	// Cycle lists ranks of which each waits for the next, and the last for the first.
	Cycle []traces.WorldRank `json:"cycle,omitempty"`
	// Behind lists ranks that only wait for the deadlocked ones.
	Behind []traces.WorldRank `json:"behind,omitempty"`
	// Buffered is, for an unsafe send, the size of the smallest message whose buffering breaks the cycle.
	Buffered int64 `json:"buffered,omitempty"`
	// HangsOn lists the libraries whose default eager limit is under Buffered.
	HangsOn []string `json:"hangs_on,omitempty"`
	// Positions says, for a stall, where all the ranks stand. The odd ones come first.
	Positions []Position `json:"positions,omitempty"`
	// Touched has, for a race, runs of the bytes that each of its two Events touches near one that they share.
	// A run is an offset from that byte, and a length.
	Touched [][][2]int64 `json:"touched,omitempty"`
	Notes   []string     `json:"notes,omitempty"`
	Rule    string       `json:"rule,omitempty"`
	// Section is that of MPI 5.0 on which the rule rests, such as "3.5".
	Section string `json:"section,omitempty"`
	Help    string `json:"help,omitempty"`
	// OtherCallers has, for each occurrence that was reached in another way than the first, the callers of all its calls.
	// Where there are too many, the last is empty.
	OtherCallers [][]Frame `json:"-"`
}

// SameAs reports whether two findings, perhaps of different runs, are the same
// kind of mistake at the same places. A place is a source line or, without one, a call.
func (f *Finding) SameAs(other Finding) bool { return f.Kind == other.Kind && f.Within(other) }

// Within reports whether every call of f is at a place that other names too.
func (f *Finding) Within(other Finding) bool {
	return !slices.ContainsFunc(f.Events, func(e Event) bool {
		return !slices.ContainsFunc(other.Events, func(o Event) bool {
			return e.Call == o.Call && e.Source == o.Source && (e.Source != "" || (e.Rank == o.Rank && e.Index == o.Index))
		})
	})
}

// Event is a call that a finding points at.
type Event struct {
	Rank    traces.WorldRank `json:"rank"`
	Index   int64            `json:"index"`
	Call    string           `json:"call"`             // as text traces name it
	Source  string           `json:"source"`           // "file:line"; empty if not known
	File    string           `json:"file,omitempty"`   // the whole path, as the compiler had it
	Module  string           `json:"module,omitempty"` // the program or library that made the call
	Text    string           `json:"text"`             // the call with its arguments, for people
	Callers Callers          `json:"callers,omitzero" ts:"Frame[]"`
}

// Frame is a call that an [Event] was made within.
type Frame struct {
	Source   string `json:"source"`
	File     string `json:"file,omitempty"`
	Module   string `json:"module,omitempty"`
	Function string `json:"function,omitempty"`
}

// Position is where a group of ranks stands at the end of a trace.
type Position struct {
	Ranks []traces.WorldRank `json:"ranks"`
	State string             `json:"state"` // "inside", "polling", "after" or "absent"
	Event Event              `json:"event"` // the last call of the first of Ranks, with the arguments that all of them share
	// Stack lists the callers of a call that stayed blocked, innermost first.
	Stack []string `json:"stack,omitempty"`
	// Host and PID are those of the first of Ranks.
	Host string `json:"host,omitempty"`
	PID  int    `json:"pid,omitempty"`
}

// Severity says how sure and how grave a finding is.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Blame says who broke the standard.
type Blame string

// The parties to blame.
const (
	Program Blame = "program"
	Library Blame = "library"
)

// Kind is the class of a finding.
type Kind string

// The kinds that blame the program.
const (
	Deadlock           Kind = "deadlock"
	CollectiveMismatch Kind = "collective-mismatch"
	TypeMismatch       Kind = "type-mismatch"
	Truncation         Kind = "truncation"
	BufferModified     Kind = "buffer-modified"
	BufferOverlap      Kind = "buffer-overlap"
	RequestLeak        Kind = "request-leak"
	UnmatchedSend      Kind = "unmatched-send"
	ReadySend          Kind = "ready-send"
	InvalidArgument    Kind = "invalid-argument"
	UnsafeSend         Kind = "unsafe-send"
	Race               Kind = "race"
	HandleLeak         Kind = "handle-leak"
	RMARace            Kind = "rma-race"
	OutOfBounds        Kind = "out-of-bounds"
	Stall              Kind = "stall"
	Aborted            Kind = "aborted"
	Lifecycle          Kind = "lifecycle"
	Portability        Kind = "portability"
	Epoch              Kind = "epoch"
	FileRace           Kind = "file-race"
	ThreadSafety       Kind = "thread-safety"
	OrderDependent     Kind = "order-dependent"
	BufferType         Kind = "buffer-type"
	BufferSize         Kind = "buffer-size"
	BufferFreed        Kind = "buffer-freed"
)

// The kinds that blame the library.
const (
	Overtaking      Kind = "overtaking"
	Payload         Kind = "payload"
	Status          Kind = "status"
	EarlyCompletion Kind = "early-completion"
	LostMessage     Kind = "lost-message"
	Datatype        Kind = "datatype"
)

// Blame returns who is at fault in a finding of this kind.
func (k Kind) Blame() Blame {
	switch k {
	case Overtaking, Payload, Status, EarlyCompletion, LostMessage, Datatype:
		return Library
	}
	return Program
}
