// Command replay records MPI programs, checks their traces, and replays them on a modeled HCA.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/rndv-project/rndv/internal/host/core"
)

// The exit statuses, besides 0 and those that record passes on from the job.
const (
	foundErrors exitStatus = 1
	badUsage    exitStatus = 2
)

// exitStatus ends a command that has already said what there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// command is a subcommand. Each file registers its own.
type command struct {
	order      int // its place in the help
	name, help string
	flags      any // a struct with kong's tags and a Run method
}

var commands []command

func register(c command) { commands = append(commands, c) }

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	var root struct {
		Version kong.VersionFlag `help:"Print the version."`
	}
	options := []kong.Option{
		kong.Name("replay"), kong.Vars{"version": version()}, kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Description("Record an MPI program, check it against the standard, and replay it on a modeled HCA."),
	}
	slices.SortFunc(commands, func(a, b command) int { return cmp.Compare(a.order, b.order) })
	for _, c := range commands {
		options = append(options, kong.DynamicCommand(c.name, c.help, "", c.flags))
	}
	parser := kong.Must(&root, append(options, kong.Writers(stdout, os.Stderr))...)
	parser.Exit = func(status int) { os.Exit(conclude(exitStatus(status))) }
	if len(args) == 0 {
		parser.Exit = func(int) { os.Exit(int(badUsage)) }
		args = []string{"--help"}
	} else if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	ctx, err := parser.Parse(args)
	if err == nil {
		err = refuseNegatives(ctx.Flags())
	}
	if err != nil {
		return conclude(fmt.Errorf("%w\nSee replay --help", err))
	}
	dieTidily()
	core.PaceCollector()
	return conclude(ctx.Run())
}

// refuseNegatives holds for all flags, since every number in them is a size, a count or a duration.
func refuseNegatives(flags []*kong.Flag) error {
	for _, flag := range flags {
		if flag.Target.CanInt() && flag.Target.Int() < 0 {
			return fmt.Errorf("--%s cannot be negative", flag.Name)
		}
	}
	return nil
}

// conclude reports a command's error, and returns its exit status.
func conclude(err error) int {
	var status exitStatus
	if err == nil || errors.As(err, &status) {
		err = stdout.err
	}
	switch {
	case errors.Is(err, syscall.EPIPE):
		return 128 + int(syscall.SIGPIPE) // the reader has seen enough
	case err != nil:
		fmt.Fprintln(os.Stderr, "replay:", plainLines(err.Error()))
		return int(badUsage)
	}
	return int(status)
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return "replay " + info.Main.Version
	}
	return "replay"
}
