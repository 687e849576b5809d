package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/traces"
)

func init() { register(command{65, "stats", "Sum up a trace's calls and traffic.", &statsCommand{}}) }

type statsCommand struct {
	Trace string `arg:"" help:"A trace, or - for standard input."`
	coreFlags
	inputFlags
}

func (c *statsCommand) Run() error {
	var r ref.StatsResponse
	if err := c.ask(question{op: "stats", params: ref.StatsRequest{}, inputs: []string{c.Trace}, reading: c.inputFlags}, &r); err != nil {
		return err
	}
	if c.JSON {
		return nil
	}
	say("%s: %s, %s, %s, %s", r.Kind, counted(r.Ranks, "rank"), counted(r.Calls, "call"), counted(r.Messages, "message"), counted(r.Bytes, "byte"))
	if library, _, _ := strings.Cut(r.Library, "\n"); library != "" {
		say("library: %s", strings.Join(strings.Fields(library), " "))
	}
	if r.Duration > 0 {
		say("duration: %s", r.Duration)
	}
	printUnmodelled(r.Unmodelled)
	printCalls(r.ByCall)
	printSizes(r.Sizes)
	printMatrix("Traffic", r.Ranks, r.Matrix)
	if t := r.OneSided; t.Messages > 0 {
		printMatrix(fmt.Sprintf("One-sided traffic: %s, %s", counted(t.Messages, "transfer"), traces.FormatSize(t.Bytes)), r.Ranks, r.OneSidedMatrix)
	}
	if q := r.DeepestQueue; q != nil && q.Messages > 0 {
		section("Unexpected queue", [][]string{{fmt.Sprintf("at its deepest on rank %d: %s, %s", q.Rank, counted(q.Messages, "message"), traces.FormatSize(q.Bytes))}})
	}
	section("Late senders, and the time spent waiting for them", costRows("", r.LateSenders))
	if path := r.CriticalPath; path != nil {
		title := fmt.Sprintf("Critical path: %s outside MPI, %s inside, %s between ranks", path.Outside, path.Inside, counted(path.Hops, "hop"))
		section(title, append(costRows("before ", path.Gaps), costRows("in ", path.Calls)...))
	}
	return nil
}

func printUnmodelled(counts map[string]int64) {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		names = append(names, fmt.Sprintf("%s (%s)", calltext.MPIName(name), grouped(counts[name])))
	}
	if len(names) > 0 {
		labelled(cyan, "not modeled", strings.Join(names, ", "))
	}
}

func costRows(prefix string, costs []ref.Cost) (rows [][]string) {
	for _, c := range costs[:min(len(costs), 5)] {
		rows = append(rows, []string{prefix + calltext.MPIName(c.Call), c.Time.String(), counted(c.Count, "time"), c.Source})
	}
	return rows
}

func section(title string, rows [][]string) {
	if len(rows) > 0 {
		fmt.Fprintf(stdout, "\n%s\n", styled(bold, title))
		printTable(rows)
	}
}

func printCalls(calls []ref.CallStats) {
	var rows [][]string
	for _, c := range calls {
		row := []string{calltext.MPIName(c.Call), grouped(c.Count)}
		if calls[0].Time > 0 {
			row = append(row, c.Time.String())
		}
		rows = append(rows, row)
	}
	section("Calls, and the time in them over all ranks", rows)
}

func printSizes(sizes []ref.SizeTraffic) {
	const barWidth = 30
	var most int64
	for _, s := range sizes {
		most = max(most, s.Messages)
	}
	var rows [][]string
	for _, s := range sizes {
		bar := strings.Repeat("█", int((s.Messages*barWidth+most-1)/most))
		rows = append(rows, []string{"≤ " + traces.FormatSize(int64(min(s.UpTo, 1<<63-1))), grouped(s.Messages), bar})
	}
	section("Messages by size", rows)
}

// printMatrix prints a grid where one fits, and otherwise the busiest pairs.
func printMatrix(title string, ranks int, pairs []ref.PairTraffic) {
	const gridRanks, busiest = 8, 10
	var rows [][]string
	if ranks > gridRanks || len(pairs) == 0 {
		slices.SortStableFunc(pairs, func(a, b ref.PairTraffic) int { return cmp.Compare(b.Bytes, a.Bytes) })
		for _, p := range pairs[:min(len(pairs), busiest)] {
			rows = append(rows, []string{fmt.Sprintf("%d → %d", p.From, p.To), counted(p.Messages, "message"), traces.FormatSize(p.Bytes)})
		}
		section(title+", the busiest of "+counted(len(pairs), "pair"), rows)
		return
	}
	rows = append(rows, []string{""})
	for rank := range ranks {
		rows[0] = append(rows[0], fmt.Sprintf("to %d", rank))
		rows = append(rows, append([]string{fmt.Sprintf("from %d", rank)}, slices.Repeat([]string{"·"}, ranks)...))
	}
	for _, p := range pairs {
		rows[p.From+1][p.To+1] = traces.FormatSize(p.Bytes)
	}
	section(title, rows)
}
