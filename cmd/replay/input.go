package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rndv-project/rndv/internal/excerpt"
	"github.com/rndv-project/rndv/internal/host/tracefile"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

// inputFlags are the flags of every command that reads a trace.
type inputFlags struct {
	Symbols string         `placeholder:"DIR" help:"Find missing source lines in the programs and debug files under this folder, by build id."`
	part    *excerpt.Range // if only a part is wanted

	MaxRanks    int      `group:"Limits" placeholder:"N" help:"Most ranks in a trace (4194304)."`
	MaxLine     byteSize `group:"Limits" placeholder:"SIZE" help:"Longest object in a text trace (256MiB)."`
	MaxExpanded byteSize `group:"Limits" placeholder:"SIZE" help:"Most that a trace may expand to in memory (2GiB)."`
}

func (f inputFlags) limits() traces.Limits {
	return traces.Limits{Ranks: f.MaxRanks, LineBytes: int64(f.MaxLine), Expanded: int64(f.MaxExpanded)}
}

func (f inputFlags) withoutSymbols() inputFlags {
	f.Symbols = ""
	return f
}

// rangeFlags choose a part of a trace.
type rangeFlags struct {
	Ranks string `placeholder:"8-15" help:"Only these ranks."`
	Time  string `placeholder:"1.5s-2s" help:"Only the calls in this time. Either end may be left out."`
}

// narrow makes input read only the part that was chosen.
func (f rangeFlags) narrow(input *inputFlags) error {
	if f == (rangeFlags{}) {
		return nil
	}
	first, last, isRange := strings.Cut(f.Ranks, "-")
	if !isRange {
		last = first
	}
	low, lowErr := strconv.ParseInt(cmp.Or(first, "0"), 10, 32)
	high, highErr := strconv.ParseInt(cmp.Or(last, strconv.Itoa(math.MaxInt32)), 10, 32)
	if lowErr != nil || highErr != nil || low > high {
		return fmt.Errorf("--ranks is %q, not a rank or a range such as 8-15", f.Ranks)
	}
	start, end, isRange := strings.Cut(cmp.Or(f.Time, "-"), "-")
	from, fromErr := time.ParseDuration(cmp.Or(start, "0"))
	to, toErr := time.ParseDuration(cmp.Or(end, time.Duration(math.MaxInt64).String()))
	if !isRange || fromErr != nil || toErr != nil || from > to {
		return fmt.Errorf("--time is %q, not a range such as 1.5s-2s", f.Time)
	}
	input.part = &excerpt.Range{First: traces.WorldRank(low), Last: traces.WorldRank(high), From: traces.Time(from), To: traces.Time(to)}
	return nil
}

// open returns the trace that the core is to see: with its lines resolved, and cut to its range.
func (f inputFlags) open(path string) (*tracefile.File, error) {
	file, err := tracefile.Open(path, f.limits())
	if err != nil || (f.Symbols == "" && f.part == nil) {
		return file, err
	}
	defer file.Close()
	trace, err := file.Trace(f.limits())
	if err != nil {
		return nil, err
	}
	if warnOfDamage(path, trace.Damage); f.Symbols != "" {
		if err := resolve(trace, f.Symbols); err != nil {
			return nil, fmt.Errorf("--symbols: %w", err)
		}
	}
	write := func(out io.Writer) error { return excerpt.Cut(trace, *f.part, out) }
	if f.part == nil {
		write = trace.WriteBinary
	}
	rewritten, err := tracefile.Spool(write)
	if err == nil {
		rewritten.Mended = trace.Damage
	}
	return rewritten, err
}

// resolve finds the lines of the calls, and of the places where ranks died.
func resolve(t *traces.Trace, dir string) error {
	stacks := [][]traces.Site{t.Sites}
	for _, p := range t.Processes {
		if p.Exit != nil {
			stacks = append(stacks, p.Exit.Stack)
		}
	}
	sites := slices.Concat(stacks...)
	err := record.Resolve(sites, dir)
	for _, stack := range stacks {
		sites = sites[copy(stack, sites):]
	}
	return err
}
