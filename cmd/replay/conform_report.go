package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/proptest"
	"github.com/rndv-project/rndv/ref/check"
)

func printConformance(r *proptest.Report) {
	var findings []check.Finding
	for i := range r.Failures {
		findings = append(findings, r.Failures[i].Finding)
	}
	verdict := fmt.Sprintf("%s: %s, %s in %.1f s, seed %d", tallyOf(findings), plain(r.Target), counted(r.Cases, "case"), r.Seconds, r.Seed)
	if len(r.Untested) > 0 {
		verdict += fmt.Sprintf("; %s not tested", counted(len(r.Untested), "feature"))
	}
	fmt.Fprintf(stdout, "%s\n\n", verdict)
	for i := range r.Failures {
		printFailure(&r.Failures[i], r.Seed)
	}
	for _, f := range r.Known {
		labelled(cyan, "known", fmt.Sprintf("%s (%s)", f.ID, counted(f.Count, "time")))
	}
	for _, id := range r.Mended {
		labelled(green, "no longer fails", id+", whose saved case passes")
	}
	for _, id := range r.Unseen {
		labelled(green, "no longer fails", id+", in these cases; it has no saved case to try")
	}
	printCoverage(r)
	if r.Stopped != "" {
		labelled(yellow, "stopped early", r.Stopped)
	}
	fmt.Fprintln(stdout, verdict)
}

func printCoverage(r *proptest.Report) {
	const columns = 4
	var rows [][]string
	for names := range slices.Chunk(slices.Sorted(maps.Keys(r.Coverage)), columns) {
		var row []string
		for _, name := range names {
			row = append(row, name, grouped(r.Coverage[name]))
		}
		rows = append(rows, row)
	}
	section("Cases that used each feature:", rows)
	fmt.Fprintln(stdout)
	byReason := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(r.Untested)) {
		byReason[r.Untested[name]] = append(byReason[r.Untested[name]], name)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		labelled(yellow, "not tested", strings.Join(byReason[reason], ", ")+": "+reason)
	}
	if r.Avoided > 0 {
		labelled(cyan, "avoided", counted(r.Avoided, "episode")+" that had all that a crash, hang or stray write needs")
	}
}

func printFailure(f *proptest.Failure, seed uint64) {
	const longest = 16 // calls of a shrunk case that are worth reading
	shown := f.Finding
	shown.Count, shown.Blame, shown.Ranks = 0, "", nil
	if len(f.Calls) > 0 && len(f.Calls) <= longest {
		shown.Events = slices.Clone(f.Calls)
	}
	for i := range shown.Events {
		e := &shown.Events[i]
		e.Source = " "
		if slices.ContainsFunc(f.Events, func(at check.Event) bool { return at.Rank == e.Rank && at.Index == e.Index }) {
			e.Source = "← here"
		}
	}
	printFinding(&shown, "")
	if f.Basis != proptest.Standard {
		labelled(cyan, "basis", map[proptest.Basis]string{
			proptest.Advice: "only advice to implementors", proptest.Disputed: "disputed: it needs a misaligned type, or a rule that the standard only implies",
		}[f.Basis])
	}
	labelled(cyan, "id", fmt.Sprintf("%s (%s, first in case %d of seed %d)", f.ID, counted(f.Count, "time"), f.Index, seed))
	if f.Confirmed {
		labelled(green, "reproducer", f.Reproducer+", which fails on this library")
	} else if f.Reproducer != "" {
		labelled(green, "reproducer", f.Reproducer)
	}
	labelled(green, "ready to file", f.ReportFile)
	labelled(green, "run it again", "--case "+shellWord(f.CaseFile))
	fmt.Fprintln(stdout)
}
