package main

import (
	"cmp"
	"fmt"

	"github.com/rndv-project/rndv/ref"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/traces"
)

func init() { register(command{60, "diff", "Find where two runs first differ.", &diffCommand{}}) }

type diffCommand struct {
	A string `arg:"" help:"A trace."`
	B string `arg:"" help:"Another run of the same program."`
	completeFlags
	coreFlags
	inputFlags
}

func (c *diffCommand) Run() error {
	var r ref.DiffResponse
	if err := c.ask(question{op: "diff", params: ref.DiffRequest{}, inputs: []string{c.A, c.B}, reading: c.inputFlags}, &r); err != nil {
		return err
	}
	if !c.JSON {
		c.print(&r)
	}
	if !r.Same || (c.RequireComplete && !r.Complete) {
		return foundErrors
	}
	return nil
}

func (c *diffCommand) print(r *ref.DiffResponse) {
	row := func(name string, e *check.Event) []string {
		if e == nil {
			return []string{name, "", "no more calls"}
		}
		return append([]string{name}, eventRow(*e)...)
	}
	var following, others []traces.WorldRank
	for i, d := range r.Divergences {
		switch {
		case i == 0:
			labelled(yellow, "first divergence", fmt.Sprintf("on rank %d, %s", d.Rank, d.Why))
			printTable([][]string{row(c.A, d.A), row(c.B, d.B)})
		case d.Follows:
			following = append(following, d.Rank)
		default:
			others = append(others, d.Rank)
		}
	}
	if len(following) > 0 {
		labelled(cyan, "differing in its wake", traces.FormatRanks(following))
	}
	if len(others) > 0 {
		labelled(cyan, "differing too", traces.FormatRanks(others)+"; --json has each rank's first divergence")
	}
	if len(r.Divergences) == 0 && r.Complete {
		say("The ranks that both runs have make the same calls, with the same results.")
	}
	var rows [][]string
	for _, d := range r.Setting {
		rows = append(rows, []string{d.Name, c.A, cmp.Or(d.A, "(none)")}, []string{"", c.B, cmp.Or(d.B, "(none)")})
	}
	section("The circumstances differ", rows)
	printOmissions("not compared", r.LeftOut)
	if r.Complete {
		return
	}
	label, found := "incomplete", "the runs differ in the part that was compared"
	if r.Unfinished {
		label = "unfinished"
	}
	if r.Same {
		found = "no difference in the part that was compared"
	}
	labelled(yellow, label, found)
}
