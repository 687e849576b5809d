package main

import (
	"github.com/rndv-project/rndv/internal/excerpt"
	"github.com/rndv-project/rndv/internal/host/tracefile"
	"github.com/rndv-project/rndv/traces"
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
	part, err := excerpt.ParseRange(f.Ranks, f.Time)
	input.part = &part
	return err
}

// open returns the trace that the core is to see: with its lines resolved, and cut to its range.
func (f inputFlags) open(path string) (*tracefile.File, error) {
	return tracefile.OpenPart(path, f.limits(), f.Symbols, f.part)
}
