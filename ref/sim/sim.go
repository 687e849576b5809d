// Package sim replays a trace on modeled hardware. It steps each rank through
// its calls, runs collectives as point-to-point schedules, and leaves the wire
// to a protocol profile, or for windows and ARMCI to their own protocols. It judges nothing: what it did is itself a
// trace, for package check.
package sim

import (
	"io"

	"github.com/rndv-project/rndv/internal/seam"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// Options says how to run a trace. The zero value replays it on the ib profile.
type Options struct {
	Profile  string   // one of Profiles; "" is "ib"
	Settings []string // each KEY=VALUE; see Settings
	// Faults are each KIND[:RATE][@RANK:INDEX[+SKIP]]. With a call named, the
	// fault strikes only that call's messages, and without a rate only once,
	// after SKIP opportunities have passed.
	Faults []string
	Seed   uint64
	Free   bool // release every choice that the trace records
	Data   bool // fill messages and collectives with a pattern where the trace has no bytes

	// Trace, if set, receives the simulated run as a binary trace.
	Trace io.Writer
	// OnTrace, if set in place of Trace, is given the simulated run in memory.
	OnTrace func(*traces.Trace)
	// OnWire, if set, receives every wire event. They are not sorted by time.
	OnWire func(WireEvent)
	// OnStart, if set, is given a function that describes a rank's state. That
	// may be called from OnWire and after the run, and changes nothing.
	OnStart func(inspect func(traces.WorldRank) []Table)
	// OnTransition, if set, is told each transition that a state machine takes.
	OnTransition func(string)
	// Seams is for rndv's own defective variants. Leave it nil.
	Seams *seam.Hooks
}

// WireEvent is one thing that a protocol or the hardware did. It marshals to JSON.
type WireEvent = transport.Event

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Completed Outcome = "completed" // but see Result.Incomplete
	Deadlock  Outcome = "deadlock"
	Failed    Outcome = "failed" // the hardware lost a connection
)

// Result is what a run did.
type Result struct {
	Outcome Outcome `json:"outcome"`
	// Incomplete, if set, says why the replay ended before the program did,
	// although nothing is known to be deadlocked.
	Incomplete string `json:"incomplete,omitempty"`
	// Failure says what failed, if the outcome is Failed.
	Failure string `json:"failure,omitempty"`
	// Digest covers every wire event and result.
	Digest string      `json:"digest"`
	Time   traces.Time `json:"time_ns"`
	// Messages and Bytes count the program's point-to-point sends, and
	// Protocols counts them by the protocol that each ended up with.
	Messages  int64            `json:"messages"`
	Bytes     int64            `json:"bytes"`
	Protocols map[string]int64 `json:"protocols"`
	// Verified counts the messages whose bytes were moved and compared.
	Verified int64 `json:"verified"`
	// CollectivesVerified counts, for each rank, the collectives whose result was compared with a naive model's.
	CollectivesVerified int64 `json:"collectives_verified,omitempty"`
	// RecordedTime is what Time predicts under the setting recorded_gaps: the longest that
	// a recorded rank took from the end of its first call to the start of its last.
	RecordedTime traces.Time `json:"recorded_time_ns,omitempty"`

	// Divergences lists the first choices that went another way than in the
	// trace, and Diverged counts them all.
	Divergences []Note `json:"divergences,omitempty"`
	Diverged    int64  `json:"diverged,omitempty"`
	// Mismatches lists the first receives that got other bytes than were sent,
	// or than a full-payload recording holds, and Mismatched counts them all.
	Mismatches []Note `json:"payload_mismatches,omitempty"`
	Mismatched int64  `json:"mismatched,omitempty"`
	// Leftovers counts, by kind, what the library still held at the end. A
	// legal program that completes leaves nothing.
	Leftovers map[string]int `json:"leftovers,omitempty"`
}

// A Note is a remark on one call of the input trace.
type Note struct {
	Rank    traces.WorldRank `json:"rank"`
	Index   int64            `json:"index"`
	Message string           `json:"message"`
}

// maxNotes bounds each list of notes in a Result.
const maxNotes = 100

// Run replays a trace. A wrong program is no error: it gets the error codes,
// or the deadlock, that a library would give it. Errors are bad options, an
// unreadable trace, and a run that goes past a limit of the model or profile.
func Run(trace *traces.Trace, options Options) (Result, error) {
	m, err := newMachine(trace, options)
	if err != nil {
		return Result{}, err
	}
	if options.OnStart != nil {
		options.OnStart(m.inspect)
	}
	m.run()
	if m.err != nil {
		return Result{}, m.err
	}
	m.conclude()
	if m.writer == nil {
		return m.result, nil
	}
	err = m.writer.Close()
	if err == nil && options.Trace == nil {
		options.OnTrace(m.writer.Trace())
	}
	return m.result, err
}
