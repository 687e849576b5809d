// Package sarif writes a report as SARIF 2.1.0, for editors and code scanning.
package sarif

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/base/safejson"
	"github.com/rndv-project/rndv/ref/check"
)

type object = map[string]any

// Writer knows where a report's files are.
type Writer struct {
	Root string // paths under it are written relative to it
	// Subject is the trace or the program. Code scanning drops a result that names no
	// file, so one without a source line names this.
	Subject string
}

// Write writes a report. One without a verdict is only its findings.
func (w Writer) Write(out io.Writer, report *check.Report) error {
	var kinds []check.Kind
	rules, results := []object{}, []object{}
	for _, f := range report.Findings {
		if !slices.Contains(kinds, f.Kind) {
			kinds = append(kinds, f.Kind)
			rules = append(rules, object{"id": f.Kind,
				"shortDescription": text(f.Rule + " (MPI 5.0, section " + f.Section + ")"), "help": text(f.Help)})
		}
		places := w.locations(f.Events)
		results = append(results, object{
			"ruleId": f.Kind, "ruleIndex": slices.Index(kinds, f.Kind), "level": f.Severity, "occurrenceCount": max(f.Count, 1),
			"message":   text(strings.Join(append([]string{f.Message + "."}, f.Notes...), " ")),
			"locations": places[:1], "relatedLocations": places[1:],
			"properties": object{"blame": f.Blame, "ranks": f.Ranks},
		})
	}
	run := object{"tool": object{"driver": object{"name": "rndv", "rules": rules}}, "results": results}
	if report.Verdict != "" {
		run["invocations"], run["properties"] = []object{invocation(report)},
			object{"verdict": report.Verdict, "complete": report.Complete}
	}
	log, err := json.MarshalIndent(object{"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0", "runs": []object{run}}, "", "  ")
	if err == nil {
		_, err = out.Write(append(safejson.Escape(log), '\n'))
	}
	return err
}

func text(s string) object { return object{"text": s} }

// invocation says what was left out, so that no results do not pass for a clean job.
func invocation(report *check.Report) object {
	notices := []object{}
	for _, o := range report.LeftOut {
		notices = append(notices, object{
			"level": "warning", "message": text("Not judged: " + o.What + ". Next: " + o.Help + "."),
			"properties": object{"cause": o.Cause},
		})
	}
	return object{"executionSuccessful": true, "toolExecutionNotifications": notices}
}

// locations has at least one entry, and the first with a source line comes first.
func (w Writer) locations(events []check.Event) []object {
	places := []object{}
	events = slices.Clone(events)
	for i, e := range events { // a call inside a library is shown at the line that led to it
		for _, f := range e.Callers.Frames() {
			if events[i].File == "" && f.File != "" {
				events[i].File, events[i].Source, events[i].Text = f.File, f.Source, e.Text+", within "+e.Source
			}
		}
	}
	best := max(slices.IndexFunc(events, func(e check.Event) bool { return lineOf(e) > 0 }), 0)
	for i, e := range events {
		place := object{"id": i, "message": text(fmt.Sprintf("rank %d: %s", e.Rank, e.Text)),
			"physicalLocation": w.file(e.File, lineOf(e))}
		if lineOf(e) == 0 {
			place["logicalLocations"] = []object{{"name": fmt.Sprintf("call %d:%d", e.Rank, e.Index)}}
			place["physicalLocation"] = w.file(cmp.Or(e.File, e.Module), 1)
		}
		places = append(places, place)
	}
	if len(places) == 0 {
		return []object{{"physicalLocation": w.file("", 1)}}
	}
	places[0], places[best] = places[best], places[0]
	return places
}

func lineOf(e check.Event) int {
	line, err := strconv.Atoi(e.Source[strings.LastIndexByte(e.Source, ':')+1:])
	if e.File == "" || err != nil {
		return 0
	}
	return max(line, 0)
}

func (w Writer) file(name string, line int) object {
	uri := url.URL{Path: strings.TrimPrefix(cmp.Or(name, w.Subject, "trace"), strings.TrimSuffix(w.Root, "/")+"/")}
	if path.IsAbs(uri.Path) {
		uri.Scheme = "file"
	}
	return object{"artifactLocation": object{"uri": uri.String()}, "region": object{"startLine": line}}
}
