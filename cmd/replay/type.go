package main

import (
	"fmt"
	"strings"

	"github.com/rndv-project/rndv/ref"
)

func init() { register(command{75, "type", "Describe a datatype.", &typeCommand{}}) }

type typeCommand struct {
	Expr string `arg:"" help:"A predefined name or a constructor, such as 'vector(3, 2, -4, double)'."`
	coreFlags
}

func (c *typeCommand) Run() error {
	var r ref.TypeResponse
	if err := c.ask(question{op: "type", params: ref.TypeRequest{Expr: c.Expr}}, &r); err != nil || c.JSON {
		return err
	}
	fmt.Fprintln(stdout, styled(bold, r.Type))
	printTable([][]string{
		{"size", counted(r.Size, "byte")},
		{"bounds", fmt.Sprintf("lb %d, ub %d, extent %d", r.LB, r.LB+r.Extent, r.Extent)},
		{"true bounds", fmt.Sprintf("lb %d, ub %d, extent %d", r.TrueLB, r.TrueLB+r.TrueExtent, r.TrueExtent)},
		{"signature", r.Signature},
		{"normal form", r.NormalForm},
	})
	fmt.Fprintf(stdout, "\n%s\n", strings.TrimRight(r.Picture, "\n"))
	if !r.BoundsDefined {
		labelled(cyan, "note", "the standard lets libraries differ on this type's bounds; resized(…) fixes them")
	}
	if r.Overlaps {
		labelled(cyan, "note", "it names some bytes twice, so it may be sent but not received")
	}
	return nil
}
