package proptest

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/proptest/internal/cdriver"
	"github.com/rndv-project/rndv/ref/check"
)

// confirmer is a runner that can try a reproducer.
type confirmer interface {
	confirm(ctx context.Context, source string) (fails bool, err error)
}

// confirmAll tries a few reproducers at a time, since a launcher mostly waits while it ends a failed job.
// The causes are those of the report's failures.
func (s *session) confirmAll(ctx context.Context, library confirmer, causes []*cause) error {
	var all sync.WaitGroup
	turns, errs := make(chan struct{}, 3), make([]error, len(causes))
	for i, c := range causes {
		turns <- struct{}{}
		all.Go(func() {
			errs[i] = s.confirm(ctx, library, c, &s.report.Failures[i])
			<-turns
		})
	}
	all.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return cmp.Or(errs...)
}

// confirm keeps the first of a cause's reproducers that fails.
func (s *session) confirm(ctx context.Context, library confirmer, c *cause, f *Failure) (err error) {
	for _, source := range c.reproducers() {
		switch f.Confirmed, err = library.confirm(ctx, source); {
		case err != nil, f.Confirmed && source == c.reproducer: // that one has been saved
			return err
		case f.Confirmed:
			return s.save(f, map[string][]byte{".c": []byte(source)})
		}
	}
	// A hang may be a busy machine, and anything else an earlier case's doing.
	f.Severity = check.Warning
	return nil
}

// reproducers returns the programs to try in turn. A fault that depends on timing
// may show every time once a barrier decides whether the message or its receive is first.
func (c *cause) reproducers() []string {
	seen := c.smallest
	sources := []string{c.reproducer, c.reproducer}
	for _, arrival := range []string{"unexpected", "expected"} {
		ordered, fault := seen.Clone(), seen.fault
		for i := range ordered.Episodes {
			if e := &ordered.Episodes[i]; e.Kind == cases.Exchange {
				e.Arrival = cmp.Or(e.Arrival, arrival)
			}
		}
		ordered.Legalize()
		if fault.Kind == check.Datatype || encode(ordered) == encode(seen.Case) {
			continue
		}
		fault.Offset = plan.None // its slot has moved
		if p, err := plan.Compile(ordered, nil); err == nil {
			sources = append(sources, cdriver.Reproducer(p, &fault, c.id))
		}
	}
	return append(sources, c.reproducer)
}

// fails reports whether a reproducer fails on a library.
func fails(ctx context.Context, toolchain cdriver.Toolchain, source string, flags []string) (bool, error) {
	// A launch that fails for another reason must not pass for the fault, so the program says that it has started.
	source = strings.Replace(source, "MPI_Init(&argc, &argv);", `MPI_Init(&argc, &argv); fclose(fopen(strcat(strcpy((char[8192]){0}, argv[1]), "/started"), "w"));`, 1)
	started := false
	passed, _, err := toolchain.Try(ctx, "#include <stdio.h>\n#include <string.h>\n"+source, launchLimit, flags, func(dir string) {
		_, missing := os.Stat(filepath.Join(dir, "started"))
		started = missing == nil
	})
	return started && !passed && err == nil, err
}
