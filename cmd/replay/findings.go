package main

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

// maxPrinted bounds the findings on a terminal; --json has them all.
const maxPrinted = 50

// printFindings prints findings as a compiler would. trace is the name under which the user can replay them, if any.
func printFindings(findings []check.Finding, trace string) {
	for i := range findings[:min(len(findings), maxPrinted)] {
		printFinding(&findings[i], trace)
		fmt.Fprintln(stdout)
	}
	if rest := len(findings) - maxPrinted; rest > 0 {
		say("%s more; --json lists them all", grouped(rest))
	}
}

func printFinding(f *check.Finding, trace string) {
	style := yellow
	if f.Severity == check.Error {
		style = red
	}
	fmt.Fprintln(stdout, styled(style, fmt.Sprintf("%s[%s]:", f.Severity, f.Kind)), styled(bold, f.Message))
	if len(f.Positions) > 0 {
		printPositions(f.Positions, true)
	} else {
		printEvents(f.Events)
	}
	if len(f.Cycle) > 1 {
		labelled(cyan, "cycle", cycleText(f.Cycle))
	}
	if len(f.Behind) > 0 {
		labelled(cyan, "behind it", traces.FormatRanks(f.Behind)+", blocked only because of this")
	}
	if story := storyOf(f); story != "" {
		say("%s", story)
	}
	for _, note := range f.Notes {
		say("%s", note)
	}
	if len(f.HangsOn) > 0 {
		labelled(cyan, "by default it hangs on", strings.Join(f.HangsOn, "; "))
	}
	if f.Blame == check.Library {
		labelled(cyan, "blame", "the MPI library, not the program")
	}
	if f.Rule != "" {
		labelled(cyan, "rule", f.Rule+" (MPI 5.0, section "+f.Section+")")
	}
	if f.Help != "" {
		labelled(green, "help", f.Help)
	}
	if f.Kind == check.UnsafeSend && f.Buffered > 1 && trace != "" {
		limit := traces.FormatSize(1 << (bits.Len64(uint64(f.Buffered-1)) - 1))
		limit = strings.NewReplacer(" bytes", "", " byte", "", " ", "").Replace(limit)
		labelled(green, "see it hang", fmt.Sprintf("replay run %s --set eager_limit=%s", shellWord(trace), limit))
	}
}

func printEvents(events []check.Event) {
	var rows [][]string
	below := map[int][]string{}
	for i, e := range events {
		who, text := fmt.Sprintf("rank %d", e.Rank), e.Text
		if i > 0 && events[i-1].Rank == e.Rank && events[i-1].Index > e.Index {
			if waits, _ := traces.CallNamed(events[i-1].Call); waits.Completes() || waits == traces.BufferDetach {
				who, text = "", "  for "+text
			}
		}
		rows = append(rows, []string{who, text, placeOf(e)})
		// Ranks that make one call from one place show that once.
		if !slices.ContainsFunc(events[i+1:], func(later check.Event) bool {
			return later.Source == e.Source && later.Callers == e.Callers
		}) {
			below[i] = surroundings(e)
		}
	}
	printWithLinesBelow(rows, below)
}

func printWithLinesBelow(rows [][]string, below map[int][]string) {
	for i, line := range alignRows(rows) {
		fmt.Fprintln(stdout, line)
		for _, more := range below[i] {
			say("    %s", more)
		}
	}
}

func placeOf(e check.Event) string {
	if e.Source != "" {
		return e.Source
	}
	return fmt.Sprintf("call %d:%d", e.Rank, e.Index)
}

func cycleText(cycle []traces.WorldRank) string {
	const shown = 8
	var steps []string
	for _, rank := range cycle[:min(len(cycle), shown)] {
		steps = append(steps, fmt.Sprint(rank))
	}
	if len(cycle) > shown {
		steps = append(steps, fmt.Sprintf("… (%s in all)", counted(len(cycle), "rank")))
	}
	return strings.Join(append(steps, steps[0]), " → ")
}

// storyOf says what buffering it took, and how often and where else the mistake was made.
func storyOf(f *check.Finding) string {
	var sentences []string
	if f.Buffered > 0 {
		sentences = append(sentences, fmt.Sprintf("It hangs under any eager limit below %s.", traces.FormatSize(f.Buffered)))
	}
	if len(f.Positions) > 0 {
		return "" // they name every rank
	}
	shown := map[traces.WorldRank]bool{}
	for _, e := range f.Events {
		shown[e.Rank] = true
	}
	switch wider := len(f.Ranks) > len(shown); {
	case f.Count > 1 && wider:
		sentences = append(sentences, fmt.Sprintf("It happened up to %s a rank, on %s.", counted(f.Count, "time"), traces.FormatRanks(f.Ranks)))
	case f.Count > 1:
		sentences = append(sentences, fmt.Sprintf("It happened %s.", counted(f.Count, "time")))
	case wider:
		sentences = append(sentences, fmt.Sprintf("It involves %s.", traces.FormatRanks(f.Ranks)))
	}
	return strings.Join(sentences, " ")
}

func printPositions(positions []check.Position, quotes bool) {
	var rows [][]string
	below := map[int][]string{}
	for _, p := range positions {
		row := []string{traces.FormatRanks(p.Ranks), "", placeOf(p.Event)}
		switch p.State {
		case "inside":
			row[1] = "in " + p.Event.Text
		case "polling":
			row[1] = "polling " + p.Event.Text
		case "after":
			row[1] = "outside MPI since " + p.Event.Text
		default:
			row[1], row[2] = "no call recorded", ""
		}
		row = append(row, "")
		if len(p.Ranks) == 1 && p.PID != 0 {
			row[3] = fmt.Sprintf("on %s, pid %d", p.Host, p.PID)
		}
		if quotes && len(p.Stack) > 0 {
			below[len(rows)] = quote(p.Event.File, p.Event.Source)
		} else if quotes {
			below[len(rows)] = surroundings(p.Event)
		}
		rows = append(rows, row)
		for _, caller := range p.Stack {
			rows = append(rows, []string{"", "  called from", caller, ""})
		}
	}
	printWithLinesBelow(rows, below)
}
