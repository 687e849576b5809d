package main

import (
	"fmt"
	"io/fs"
	"strings"

	"github.com/rndv-project/rndv"
	"github.com/rndv-project/rndv/internal/base/suggest"
)

func init() {
	register(command{90, "example", "List the bundled examples, or write one out.", &exampleCommand{}})
}

type exampleCommand struct {
	Name   string `arg:"" optional:"" help:"Its file name."`
	Output string `short:"o" default:"-" placeholder:"FILE" help:"Where to write it; standard output by default."`
}

func (c *exampleCommand) Run() error {
	names, err := fs.Glob(rndv.Examples(), "*")
	if err != nil || c.Name == "" {
		fmt.Fprintln(stdout, strings.Join(names, "\n"))
		return err
	}
	data, err := fs.ReadFile(rndv.Examples(), c.Name)
	if err != nil {
		return fmt.Errorf("there is no example %q%s", c.Name, suggest.Hint(c.Name, names))
	}
	return writeOutput(c.Output, data)
}
