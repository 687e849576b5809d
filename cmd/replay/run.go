package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/host/textfile"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

func init() { register(command{30, "run", "Replay a trace on the modeled hardware.", &runCommand{}}) }

// modelFlags are the flags of every command that runs the model.
type modelFlags struct {
	Profile  string   `default:"ib" help:"The protocol family: ib, portals4 or llc."`
	Like     string   `placeholder:"NAME" help:"Start from a library's published defaults: mvapich2, openmpi or mpich."`
	Settings string   `placeholder:"FILE" help:"Then take the settings of a file, such as replay calibrate writes."`
	Set      []string `sep:"none" placeholder:"KEY=VALUE" help:"Change a setting; replay run --list-settings has them."`
	Fault    []string `sep:"none" placeholder:"KIND[:RATE]" help:"Make the hardware fail, at a rate or with @RANK:INDEX for one call's message."`
	Seed     uint64   `placeholder:"N" help:"Seeds the faults and the free choices."`
	Free     bool     `help:"Release the choices that the trace records."`
	Data     bool     `help:"Move real bytes, with a pattern where the trace has none, and compare them."`
}

func (f modelFlags) model() (m ref.Model, err error) {
	m = ref.Model{Profile: f.Profile, Faults: f.Fault, Seed: f.Seed, Free: f.Free, Data: f.Data}
	if f.Like != "" {
		if m.Set, err = sim.Like(f.Like); err != nil {
			return m, err
		}
	}
	if f.Settings != "" {
		text, err := textfile.Read(f.Settings)
		if err != nil {
			return m, err
		}
		set, err := sim.ReadSettings(text)
		if err != nil {
			return m, fmt.Errorf("%s: %w", f.Settings, err)
		}
		m.Set = append(m.Set, set...)
	}
	m.Set = append(m.Set, f.Set...)
	return m, nil
}

type runCommand struct {
	Trace string `arg:"" optional:"" help:"A trace, or - for standard input."`
	modelFlags
	Output       string `short:"o" placeholder:"TRACE" help:"Write the simulated run as a trace."`
	Wire         string `placeholder:"FILE" help:"Write every wire event as JSON Lines."`
	Sweep        string `placeholder:"KEY=VALUES" help:"Replay once for each value of a setting, as in eager_limit=1KiB..64KiB or protocol=rput,rget."`
	ListSettings bool   `help:"List the settings and the faults."`
	Strict       bool   `help:"Count warnings as errors, and fail a job that is unfinished."`
	completeFlags
	coreFlags
	inputFlags
}

func (c *runCommand) Run() error {
	if c.ListSettings {
		return c.listSettings()
	}
	format, err := formatOf(c.Output)
	piped := c.Output == "-" || c.Wire == "-"
	switch {
	case err != nil:
		return err
	case c.Trace == "":
		return errors.New("run needs a trace")
	case piped && c.JSON, c.Output != "" && c.Output == c.Wire:
		return errors.New("two outputs would go to one place")
	}
	if err := spare([]string{c.Trace, c.Settings}, c.Output, c.Wire); err != nil {
		return err
	}
	model, err := c.model()
	if err != nil {
		return err
	}
	if c.Sweep != "" {
		return c.sweep(model)
	}
	var r ref.RunResponse
	err = c.ask(question{
		op: "run", params: ref.RunRequest{Model: model, Format: format, Strict: c.Strict}, inputs: []string{c.Trace}, reading: c.inputFlags,
		outputs: map[ref.Stream]string{ref.TraceStream: c.Output, ref.WireStream: c.Wire},
	}, &r)
	if err != nil {
		return err
	}
	if !c.JSON && !piped {
		printRun(&r, c.Trace)
	}
	if r.Outcome == sim.Failed || (r.Outcome == sim.Deadlock && len(r.Findings) == 0) {
		return foundErrors
	}
	return c.status(r.Verdict, r.Complete, c.Strict)
}

func (c *runCommand) sweep(model ref.Model) error {
	if c.Output != "" || c.Wire != "" || c.Strict || c.RequireComplete {
		return errors.New("--sweep only tabulates; for a trace, wire events or a verdict, run one of its values with --set")
	}
	var r ref.SweepResponse
	q := question{op: "sweep", params: ref.SweepRequest{Model: model, Sweep: c.Sweep}, inputs: []string{c.Trace}, reading: c.inputFlags}
	if err := c.ask(q, &r); err != nil || c.JSON {
		return err
	}
	rows := [][]string{{r.Setting, "outcome", "time", "to the first", "protocols"}}
	var first, recorded float64
	for _, run := range r.Runs {
		row := []string{run.Value, string(run.Outcome), "", "", countsText(run.Protocols)}
		switch {
		case run.Incomplete != "":
			row[1] = "replayed in part"
		case run.Mismatched > 0:
			row[1] = "other bytes"
		case run.Outcome == sim.Completed:
			first, recorded = cmp.Or(first, float64(max(run.Time, 1))), float64(run.RecordedTime)
			row[2], row[3] = run.Time.String(), fmt.Sprintf("%.2f", float64(run.Time)/first)
		}
		rows = append(rows, row)
	}
	if recorded > 0 {
		rows = append(rows, []string{"recorded", "", traces.Time(recorded).String(), fmt.Sprintf("%.2f", recorded/first)})
	}
	printTable(rows)
	return nil
}

func printRun(r *ref.RunResponse, trace string) {
	printFindings(r.Findings, trace)
	for _, text := range r.Undecided {
		if !slices.ContainsFunc(r.LeftOut, func(o check.Omission) bool { return o.What == text }) {
			labelled(cyan, "undecided", text)
		}
	}
	printNotes("diverged", r.Divergences, r.Diverged)
	printNotes("other bytes", r.Mismatches, r.Mismatched)
	printOmissions("not replayed", r.LeftOut)
	if r.Failure != "" {
		labelled(red, "failure", r.Failure)
	}
	outcome, verdict := styled(green, "completed"), tallyOf(r.Findings)
	if r.Outcome != sim.Completed {
		outcome = styled(red, string(r.Outcome))
	} else if !r.Complete {
		outcome = styled(yellow, "replayed in part")
	}
	if len(r.Findings) == 0 && (!r.Complete || len(r.Undecided) > 0 || r.RecordedErrors > 0) {
		verdict = "no finding in the replay"
	}
	fmt.Fprintf(stdout, "%s after %s of modeled time; %s\n", outcome, r.Time, verdict)
	rows := [][]string{{"traffic", counted(r.Ranks, "rank") + ", " + counted(r.Messages, "message") + ", " + counted(r.Bytes, "byte")}}
	if len(r.Protocols) > 0 {
		rows = append(rows, []string{"protocols", countsText(r.Protocols)})
	}
	if r.Verified > 0 {
		rows = append(rows, []string{"compared", "the bytes of " + counted(r.Verified, "message")})
	}
	if r.CollectivesVerified > 0 {
		rows = append(rows, []string{"compared", counted(r.CollectivesVerified, "result") + " of collectives"})
	}
	if r.RecordedTime > 0 && r.Complete {
		rows = append(rows, []string{"recorded", fmt.Sprintf("%s; the model predicts %.2f times that", r.RecordedTime, float64(r.Time)/float64(r.RecordedTime))})
	}
	printTable(append(rows, []string{"digest", r.Digest}))
	printReservations(r, trace)
}

// printReservations ends the report of a replay that is not the whole story.
func printReservations(r *ref.RunResponse, trace string) {
	var clauses []string
	label := "note"
	switch {
	case r.Unfinished:
		label, clauses = "unfinished", append(clauses, "the trace does not have the job to its end")
	case !r.Complete:
		label, clauses = "incomplete", append(clauses, "not every call was replayed")
	case len(r.Undecided) > 0:
		clauses = append(clauses, "every call was replayed, but not all of the replay was judged")
	}
	if r.RecordedErrors > 0 {
		clauses = append(clauses, fmt.Sprintf("the recording itself has %s: see replay check %s", counted(r.RecordedErrors, "error"), shellWord(trace)))
	}
	if len(clauses) > 0 {
		labelled(yellow, label, strings.Join(clauses, "; "))
	}
}

func countsText(counts map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, grouped(counts[name])+" "+name)
	}
	return strings.Join(parts, ", ")
}

func printNotes(label string, notes []sim.Note, total int64) {
	const shown = 5
	for _, n := range notes[:min(len(notes), shown)] {
		labelled(cyan, label, fmt.Sprintf("call %d:%d: %s", n.Rank, n.Index, n.Message))
	}
	if total > shown {
		labelled(cyan, label, counted(total, "call")+" in all")
	}
}

func (c *runCommand) listSettings() error {
	var r ref.SettingsResponse
	if err := c.ask(question{op: "settings", params: ref.SettingsRequest{}}, &r); err != nil || c.JSON {
		return err
	}
	for _, s := range r.Settings {
		fmt.Fprintf(stdout, "%s = %s (%s; %s)\n    %s\n", styled(bold, s.Name), s.Default, s.Unit, strings.Join(s.Profiles, ", "), s.Help)
		if len(s.RealNames) > 0 {
			say("    also: %s", strings.Join(s.RealNames, ", "))
		}
	}
	fmt.Fprintln(stdout)
	labelled(bold, "faults", strings.Join(r.Faults, ", "))
	return nil
}
