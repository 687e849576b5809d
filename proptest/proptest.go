// Package proptest holds an implementation to the MPI standard. It generates
// programs that are legal and cannot deadlock, accepts every outcome that the
// standard allows and no other, and shrinks each failure to a minimal case.
//
// [Run] tests a [Target]: a real library, a Wasm module, or a defective variant
// of the reference. A Go implementation tests itself with [CheckMatcher] or [CheckDatatypes].
package proptest

import (
	"context"
	"time"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/ref/check"
)

// Options say what to run. The zero value is the default run.
type Options struct {
	Cases int    // DefaultCases if zero; without limit if zero and there is a Duration
	Seed  uint64 // the same seed gives the same cases, for the same target and number of ranks
	// Duration, if set, ends the run early.
	Duration time.Duration
	// CaseTimeout is how long a case may make no progress before it counts as hung; 2 seconds if zero.
	CaseTimeout time.Duration
	// Shard of Shards runs every Shards-th case.
	Shard, Shards int
	// Skip lists features that no case may use; see Features.
	Skip []string
	// Known lists the ids of accepted causes, as path.Match patterns. They go to Report.Known.
	Known []string
	// KnownCases has, by id, the cases that Report.WriteKnown saved. They are run first, to learn whether they still fail.
	KnownCases map[string][]byte
	// Strict makes an error of a failure whose Basis is not Standard. It is implied for a Mutant.
	Strict bool
	// Case, if set, is a saved case to run in place of generated ones.
	Case []byte
	// First ends the run at its first failure that is not known.
	First bool
	// Dir, if set, receives each failure's case, scenario and reproducer.
	Dir string
	// Progress, if set, is told how many cases have run.
	Progress func(done, total int)
}

// DefaultCases is the length of a run that sets none.
const DefaultCases = 5000

// Report is the result of a run.
type Report struct {
	Target     string `json:"target"`
	Ranks      int    `json:"ranks"`
	EagerLimit int64  `json:"eager_limit"`
	Seed       uint64 `json:"seed"`
	Cases      int    `json:"cases"`
	// Coverage counts, for each feature, the cases that used it.
	Coverage map[string]int `json:"coverage"`
	// Untested says, by feature, why the library or the job could not be given it.
	Untested map[string]string `json:"untested"`
	// Failures has the errors first.
	Failures []Failure `json:"failures"`
	Known    []Failure `json:"known"`
	// Mended lists the known ids whose saved cases now pass, and Unseen the others that matched no failure.
	Mended []string `json:"mended"`
	Unseen []string `json:"unseen"`
	// Avoided counts the parts of cases that were left out, since they would have ended the job for a cause already found.
	Avoided int     `json:"avoided"`
	Seconds float64 `json:"seconds"`
	// Stopped says why the run ended early, if it did.
	Stopped string `json:"stopped,omitempty"`
}

// Basis is what a failure breaks.
type Basis string

// The bases.
const (
	Standard Basis = "standard"
	Advice   Basis = "advice"   // to implementors
	Disputed Basis = "disputed" // the program may itself be wrong
)

// Failure is one cause. Its Count is how many cases showed it. It is a warning if its Basis is not
// Standard, if a real library passes its reproducer, or if it is a crash or hang that did not repeat.
type Failure struct {
	check.Finding
	// ID names the cause by its symptom and by what the shrunk case still needs, so it is the same for every seed.
	ID string `json:"id"`
	// Aliases are the other ids that its cases had, before experiments joined them. Options.Known matches them too.
	Aliases []string `json:"aliases,omitempty"`
	Basis   Basis    `json:"basis"`
	// Features lists those that the fault needs.
	Features []string `json:"features"`
	Expected string   `json:"expected"`
	Got      string   `json:"got"`
	// Report is a text for the library's bug tracker. ReportFile has it too, with the reproducer's source.
	Report     string `json:"report"`
	ReportFile string `json:"report_file,omitempty"`
	// Index is the number of the first case that showed it.
	Index int `json:"case"`
	// Calls lists the shrunk case.
	Calls []check.Event `json:"calls"`
	// Reproducer, Scenario and CaseFile are paths in Options.Dir: a program in C or Fortran, a trace, and a file for Options.Case.
	Reproducer string `json:"reproducer,omitempty"`
	Scenario   string `json:"scenario,omitempty"`
	CaseFile   string `json:"case_file,omitempty"`
	// Confirmed says that the reproducer was run, and failed on the library.
	Confirmed bool `json:"confirmed"`

	saved *knownCase // nil unless it repeats
}

// Features lists what cases may use, for Options.Skip.
func Features() []string { return cases.AllFeatures() }

// Target is something to test: a [Library], a [Module] or a [Mutant].
type Target interface {
	open(ctx context.Context, patience time.Duration) (runner, error)
}

// runner is a target that has been started.
type runner interface {
	describe() (name string, profile cases.Profile)
	// run returns an outcome for each case up to the first fatal one, if not for all.
	run(ctx context.Context, batch []*cases.Case, patience time.Duration) ([]outcome, error)
	// reset makes sure that nothing of earlier cases is left.
	reset()
	close()
}

// outcome is what one case showed. One that could not be built has no faults.
type outcome struct {
	faults  []plan.Fault
	program *plan.Program // as it ran, if it is an MPI program
}
