package armcigen

import (
	_ "embed" // the C prelude
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/cwriter"
	"github.com/rndv-project/rndv/traces"
)

//go:embed prelude.c.txt
var prelude string

// Program returns C that runs scenarios of equal ranks one after another on a
// real ARMCI. Its argument is a folder, in which ReadRun finds the results.
func Program(scenarios ...*Scenario) string {
	return program(scenarios, func(_, index int, e *traces.Event) string { return cwriter.OneSided(index, e) })
}

// Reproducer returns C that runs a scenario by itself, and fails if it dies or has the wrong byte, which may be nil.
func Reproducer(s *Scenario, wrong *WrongByte) string {
	return program([]*Scenario{s}, func(rank, index int, e *traces.Event) string {
		switch {
		case e.Call != traces.Load:
			return cwriter.OneSided(index, e)
		case wrong != nil && int(wrong.Rank) == rank && wrong.Index == index:
			return fmt.Sprintf("assert(*(unsigned char *)at(me, %#x) == %#02x)", wrong.Address, wrong.Want)
		}
		return ""
	})
}

func program(scenarios []*Scenario, say func(rank, index int, e *traces.Event) string) string {
	var c strings.Builder
	fmt.Fprintf(&c, "enum { SHARED_BASE = %d, LOCAL_BASE = %d, LOCAL_SIZE = %d, MAX_RANKS = %d };\n%s",
		sharedBase, localBase, localSize, MaxRanks, prelude)
	c.WriteString("\nstatic void run(void) {\n")
	for number, s := range scenarios {
		for rank, events := range s.Events {
			fmt.Fprintf(&c, "    if (me == %d) {\n        begin(%d);\n", rank, number)
			for i := range events {
				if text := say(rank, i, &events[i]); text != "" {
					fmt.Fprintf(&c, "        %s;\n", text)
				}
			}
			c.WriteString("    }\n")
		}
	}
	return c.String() + "}\n"
}

// ReadRun returns the scenario, which was the given one of its Program, with the results that that left in dir.
func (s *Scenario) ReadRun(dir string, number int) (*traces.Trace, error) {
	run := make([][]traces.Event, len(s.Events))
	for rank := range run {
		path := filepath.Join(dir, fmt.Sprintf("%d.%d", number, rank))
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		run[rank] = slices.Clone(s.Events[rank])
		for line := range strings.Lines(string(text)) {
			var index uint
			var result string
			if _, err = fmt.Sscan(line, &index, &result); err != nil ||
				index >= uint(len(run[rank])) || run[rank][index].Access == nil {
				return nil, fmt.Errorf("%s: %.40q is no result", path, line)
			}
			e := run[rank][index].Clone()
			if e.Call == traces.Load {
				e.Results = make([]traces.Result, 1)
				e.Results[0].Payload.Data, err = hex.DecodeString(result)
			} else {
				e.Access.HasOld = true
				e.Access.Old, err = strconv.ParseInt(result, 10, 64)
			}
			run[rank][index] = e
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
		run[rank] = append(run[rank], traces.Event{Call: traces.Finalize})
	}
	return Encode(traces.Header{Kind: traces.Recording, DirectAccesses: true}, run)
}
