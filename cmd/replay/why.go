package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

func init() {
	register(command{45, "why", "Explain one call: what it matched, waited for, and why.", &whyCommand{}})
}

type whyCommand struct {
	Trace string `arg:"" help:"A trace, or - for standard input."`
	Call  string `arg:"" help:"RANK:INDEX, counting calls from 0, or RANK for the call that it stopped in."`
	modelFlags
	coreFlags
	inputFlags
}

func (c *whyCommand) Run() error {
	model, err := c.model()
	if err != nil {
		return err
	}
	request := ref.WhyRequest{Model: model}
	rankText, indexText, indexed := strings.Cut(c.Call, ":")
	rank, err := strconv.ParseInt(rankText, 10, 32)
	request.Rank = traces.WorldRank(rank)
	if indexed && err == nil {
		request.Index = new(int64)
		*request.Index, err = strconv.ParseInt(indexText, 10, 64)
	}
	if err != nil {
		return fmt.Errorf("%q does not name a call: write RANK or RANK:INDEX, such as 2:17", c.Call)
	}
	var r ref.WhyResponse
	if err := c.ask(question{op: "why", params: request, inputs: []string{c.Trace}, reading: c.inputFlags}, &r); err != nil || c.JSON {
		return err
	}
	state := "never returned"
	if r.Returned {
		state = "returned after " + r.Duration.String()
	}
	fmt.Fprintln(stdout, styled(bold, strings.TrimSpace(fmt.Sprintf("call %d:%d  %s  %s", r.Call.Rank, r.Call.Index, r.Call.Text, r.Call.Source))))
	say("It %s.", state)
	for _, op := range r.Operations {
		printOperation(op, &r)
	}
	section("It waited for", remarkRows(r.WaitedFor))
	if r.Note != "" {
		labelled(cyan, "note", r.Note)
	}
	if len(r.Findings) > 0 {
		fmt.Fprintln(stdout)
		printFindings(r.Findings, c.Trace)
	}
	return nil
}

func eventRow(e check.Event) []string {
	if e.Index < 0 {
		return []string{fmt.Sprintf("rank %d", e.Rank)}
	}
	return []string{fmt.Sprintf("call %d:%d", e.Rank, e.Index), e.Text, e.Source}
}

func remarkRows(remarks []ref.Remark) (rows [][]string) {
	for _, r := range remarks {
		rows = append(rows, eventRow(r.Event), []string{"", "  " + r.Why})
	}
	return rows
}

func printOperation(op ref.Operation, r *ref.WhyResponse) {
	fmt.Fprintln(stdout)
	if op.Posted.Index != r.Call.Index || len(r.Operations) > 1 {
		fmt.Fprintln(stdout, styled(bold, strings.TrimSpace("For "+strings.Join(eventRow(op.Posted), "  "))))
	}
	say("%s%s.", strings.ToUpper(op.Summary[:1]), op.Summary[1:])
	if op.Matched != nil {
		section("It matched", [][]string{eventRow(*op.Matched)})
	}
	section("Passed over", remarkRows(op.PassedOver))
	section("Near misses", remarkRows(op.NearMisses))
	const shown = 24
	var rows [][]string
	var begin traces.Time
	for _, e := range r.Wire {
		if op.Message != nil && int64(e.Message.Rank) == int64(op.Message.Rank) && int64(e.Message.Index) == int64(op.Message.Index) {
			if rows == nil {
				begin = traces.Time(e.Time)
			}
			rows = append(rows, wireRow(e, begin))
		}
	}
	if len(rows) > shown {
		rows = append(rows[:shown], []string{"…", "", "", "--json has more, and replay run --wire all"})
	}
	section("On the model", rows)
}

func wireRow(e sim.WireEvent, begin traces.Time) []string {
	where := fmt.Sprintf("rank %d", e.Rank)
	switch e.Kind {
	case "send":
		where = fmt.Sprintf("%d → %d", e.Rank, e.Peer)
	case "receive":
		where = fmt.Sprintf("%d ← %d", e.Rank, e.Peer)
	}
	var details []string
	if e.Reason != "" {
		details = append(details, e.Reason)
	} else if e.Bytes > 0 {
		details = append(details, traces.FormatSize(e.Bytes))
	}
	if fields, ok := e.Fields.(map[string]any); ok && e.Kind != "receive" {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			value, _ := json.Marshal(fields[name]) // it has just been decoded
			details = append(details, name+"="+strings.ReplaceAll(string(value), `"`, ""))
		}
	}
	return []string{"+" + (traces.Time(e.Time) - begin).String(), where, e.Name, strings.Join(details, " ")}
}
