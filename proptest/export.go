package proptest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
)

// Export writes cases and their expected results as JSON Lines, one case a line: matching.jsonl
// and datatypes.jsonl for engines, and programs.jsonl for whole libraries on that many ranks.
func Export(dir string, ranks int, options Options) error {
	if ranks < 2 || ranks > cases.MaxRanks || options.Duration > 0 || options.Case != nil {
		return fmt.Errorf("an export takes a number of cases, on 2 to %d ranks", cases.MaxRanks)
	}
	s, _, err := newSession(options)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	s.profile = cases.Profile{Ranks: ranks, Thresholds: func(uint64) []int64 { return []int64{4096} }, Accepts: s.accepts}
	file := func(name string, kinds []string, line func(*cases.Case) (any, error)) error {
		s.profile.Kinds = kinds
		return atomicfile.Write(filepath.Join(dir, name), func(w io.Writer) error {
			buffered := bufio.NewWriter(w)
			for index := s.Shard % s.Shards; index < s.Cases; index += s.Shards {
				c := s.generate(index)
				if len(c.Episodes) == 0 {
					break // this kind is skipped
				}
				value, err := line(c)
				if err == nil {
					err = json.NewEncoder(buffered).Encode(value)
				}
				if err != nil {
					return err
				}
			}
			return buffered.Flush()
		})
	}
	return errors.Join(
		file("matching.jsonl", []string{cases.Queues}, exportMatching),
		file("datatypes.jsonl", []string{cases.Pack}, exportTypes),
		file("programs.jsonl", cases.MPIKinds, exportProgram),
	)
}

func exportMatching(c *cases.Case) (any, error) {
	type step struct {
		cases.Step
		Expect int32 `json:"expect"`
	}
	var steps []step
	right, source := NewMatcher(), c.Episodes[0].Steps
	for i, s := range source {
		steps = append(steps, step{s, take(right, source, i)})
	}
	return map[string]any{"steps": steps}, nil
}

type exportedType struct {
	Constructor
	Expr   string        `json:"expr"`
	Bounds traces.Bounds `json:"bounds"`
	// Open lists the pairs of figures that the standard leaves to the library.
	Open []string `json:"open,omitempty"`
	// Blocks has the offset and length of each run of one item, in type-map order.
	Blocks [][2]int64 `json:"blocks"`
}

func exportedTypes(p *plan.Program) (types []exportedType) {
	for i := range p.Types {
		t := &p.Types[i]
		e := exportedType{Constructor: constructorOf(t), Expr: t.Spec.String(), Bounds: traces.Bounds(t.Bounds()), Blocks: [][2]int64{}}
		bounds, trueBounds := t.Defined()
		if !bounds {
			e.Open = append(e.Open, "bounds")
		}
		if !trueBounds {
			e.Open = append(e.Open, "true_bounds")
		}
		var cursor datatype.Cursor
		_ = cursor.Reset(t.Type, 1) // one item cannot overflow
		for _, s := range cursor.Next(make([]datatype.Segment, t.Size()), t.Size()) {
			e.Blocks = append(e.Blocks, [2]int64{s.Offset, s.Length})
		}
		types = append(types, e)
	}
	return types
}

func exportTypes(c *cases.Case) (any, error) {
	p, err := plan.Outline(c)
	if err != nil {
		return nil, err
	}
	return map[string]any{"types": exportedTypes(p)}, nil
}

func exportProgram(c *cases.Case) (any, error) {
	p, err := plan.Compile(c, nil)
	if err != nil {
		return nil, err
	}
	return map[string]any{"types": exportedTypes(p), "ranks": p.Ranks}, nil
}
