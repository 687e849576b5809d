package tracefile

import (
	"fmt"
	"io"
	"slices"

	"github.com/rndv-project/rndv/internal/excerpt"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record"
)

// OpenPart is Open, with missing source lines found under the folder symbols and
// the trace cut to a range. Either may be left out.
func OpenPart(path string, limits traces.Limits, symbols string, part *excerpt.Range) (*File, error) {
	file, err := Open(path, limits)
	if err != nil || (symbols == "" && part == nil) {
		return file, err
	}
	defer file.Close()
	trace, err := file.Trace(limits)
	if err != nil {
		return nil, err
	}
	if symbols != "" {
		if err := resolve(trace, symbols); err != nil {
			return nil, fmt.Errorf("--symbols: %w", err)
		}
	}
	write := trace.WriteBinary
	if part != nil {
		write = func(out io.Writer) error { return excerpt.Cut(trace, *part, out) }
	}
	rewritten, err := Spool(write)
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
