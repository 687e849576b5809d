package ref

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// Model says what a trace is replayed on. The zero value is the ib profile with its defaults.
type Model struct {
	Profile string   `json:"profile,omitempty"` // "ib", "portals4" or "llc"
	Set     []string `json:"set,omitempty"`     // each KEY=VALUE
	Faults  []string `json:"faults,omitempty"`  // each KIND[:RATE][@RANK:INDEX]
	Seed    uint64   `json:"seed,omitempty"`
	Free    bool     `json:"free,omitempty"` // release the choices that the trace records
	Data    bool     `json:"data,omitempty"` // fill messages with a pattern where the trace has no bytes
}

func (m Model) options() sim.Options {
	return sim.Options{Profile: m.Profile, Settings: m.Set, Faults: m.Faults, Seed: m.Seed, Free: m.Free, Data: m.Data}
}

// RunRequest asks for a trace to be replayed on the model.
type RunRequest struct {
	Model
	Format string `json:"format,omitempty"` // of the simulated trace: "rndv", the default, or "jsonl"
	Strict bool   `json:"strict,omitempty"` // warnings count as errors in the verdict
}

// RunOutputs says where a replay writes. Either may be nil.
type RunOutputs struct {
	Trace io.Writer // the simulated run
	Wire  io.Writer // every wire event, as JSON Lines
}

// RunResponse is what the replay did, and the checker's judgement of that.
type RunResponse struct {
	sim.Result
	Verdict        check.Verdict    `json:"verdict"`
	Ranks          int              `json:"ranks"`
	Calls          int64            `json:"calls"`
	Findings       []check.Finding  `json:"findings"`
	Unmodelled     map[string]int64 `json:"unmodelled"`
	Undecided      []string         `json:"undecided,omitempty"`
	Damage         *traces.Damage   `json:"damage,omitempty"`
	check.Coverage                  // of the calls, by the replay
	// RecordedErrors counts the errors of the trace itself, which a replay need not repeat.
	RecordedErrors int `json:"recorded_errors,omitempty"`
}

// Run replays a trace on the model, and checks the simulated run.
func Run(t *traces.Trace, request RunRequest, outputs RunOutputs) (*RunResponse, error) {
	options := request.options()
	var wireErr error
	if outputs.Wire != nil {
		encoder := json.NewEncoder(outputs.Wire)
		options.OnWire = func(e sim.WireEvent) {
			if wireErr == nil {
				wireErr = encoder.Encode(e)
			}
		}
	}
	response, simulated, err := runAndCheck(t, options)
	if err = cmp.Or(err, wireErr); err == nil && outputs.Trace != nil {
		_, err = Convert(simulated, ConvertRequest{Format: cmp.Or(request.Format, "rndv")}, outputs.Trace)
	}
	if err != nil {
		return nil, err
	}
	response.Verdict = verdictOf(response.Findings, response.Unfinished, request.Strict)
	return response, nil
}

func runAndCheck(t *traces.Trace, options sim.Options) (*RunResponse, *traces.Trace, error) {
	result, simulated, err := simulate(t, options)
	if err != nil {
		return nil, nil, err
	}
	report, err := check.Trace(simulated)
	if err != nil {
		return nil, nil, err
	}
	recorded := new(check.Report)
	if t.Kind != traces.Scenario || t.Partial() || (result.Diverged > 0 && len(report.Findings) > 0) {
		if recorded, err = check.Trace(t); err != nil {
			return nil, nil, err
		}
	}
	if result.Outcome == sim.Deadlock && len(t.Lacks) > 0 && len(report.Findings) == 0 {
		result.Outcome, result.Incomplete = sim.Completed, "the ranks stall, perhaps only on what the trace's source leaves out"
	}
	if result.Diverged > 0 {
		blameChoices(recorded, report.Findings)
	}
	r := &RunResponse{
		Result: result, Verdict: verdictOf(report.Findings, recorded.Unfinished, false), Ranks: t.Ranks, Calls: report.Calls,
		Findings: report.Findings, Unmodelled: report.Unmodelled, Undecided: report.Undecided, Damage: t.Damage,
	}
	r.listOmissions(recorded, report)
	for _, f := range recorded.Findings {
		if f.Severity == check.Error && t.Kind != traces.Scenario {
			r.RecordedErrors++
		}
	}
	return r, simulated, nil
}

func (r *RunResponse) listOmissions(recorded, replayed *check.Report) {
	r.LeftOut = append(omissionsFor(recorded, check.JobStopped, check.FileCut), omissionsFor(replayed, check.CallsUnmodelled, check.CallsMissing)...)
	short := check.Omission{Cause: check.WorkCutShort}
	switch {
	case r.Outcome != sim.Completed:
		short.What, short.Help = "the calls after the ranks had stopped ("+string(r.Outcome)+")", "mend that, or try other settings"
	case r.Incomplete != "" && !recorded.Unfinished:
		short.What, short.Help = "the calls after this: "+r.Incomplete, "replay check judges the trace itself"
	}
	if short.What != "" {
		r.LeftOut = append(r.LeftOut, short)
	}
	r.Complete, r.Unfinished = len(r.LeftOut) == 0, recorded.Unfinished
}

func simulate(t *traces.Trace, options sim.Options) (result sim.Result, simulated *traces.Trace, err error) {
	options.OnTrace = func(run *traces.Trace) { simulated = run }
	result, err = sim.Run(t, options)
	return result, simulated, err
}

// blameChoices turns into races what shows only because the replay chose
// otherwise than the trace: the real program might then have done something else.
func blameChoices(recorded *check.Report, findings []check.Finding) {
	for i := range findings {
		f := &findings[i]
		if f.Blame == check.Program && f.Severity == check.Error && !slices.ContainsFunc(recorded.Findings, f.SameAs) {
			f.Message = fmt.Sprintf("with other choices than the trace's, %s (%s)", f.Message, f.Kind)
			f.Kind, f.Severity = check.Race, check.Warning
			f.Help = "see whether the real program does it: replay run -o WITNESS, then replay rerun WITNESS"
		}
	}
}

// SettingsRequest asks what a Model may name. It may also ask for the assignments of a library, and then of a file.
type SettingsRequest struct {
	Like string `json:"like,omitempty"` // one of the response's Libraries
	File string `json:"file,omitempty"` // the text of a settings file
}

// SettingsResponse lists the profiles, the settings and the kinds of fault.
type SettingsResponse struct {
	Profiles  []string      `json:"profiles"`
	Settings  []sim.Setting `json:"settings"`
	Faults    []string      `json:"faults"`
	Libraries []sim.Library `json:"libraries"`
	Set       []string      `json:"set,omitempty"` // for a Model
}

// Settings lists what a Model may name.
func Settings(request SettingsRequest) (r *SettingsResponse, err error) {
	r = &SettingsResponse{Profiles: sim.Profiles(), Settings: sim.Settings(), Faults: sim.FaultKinds(), Libraries: sim.Libraries()}
	if request.Like != "" {
		if r.Set, err = sim.Like(request.Like); err != nil {
			return nil, err
		}
	}
	set, err := sim.ReadSettings(request.File)
	if err != nil {
		return nil, err
	}
	r.Set = append(r.Set, set...)
	return r, nil
}
