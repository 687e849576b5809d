package proptest

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/internal/host/mpijob"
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
			c.reproducer = source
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

var initialization = regexp.MustCompile(`MPI_Init(_thread)?\(&argc, [^;]*;`)

// fails reports whether a reproducer fails on a library.
func fails(ctx context.Context, toolchain cdriver.Toolchain, source string, flags []string) (bool, error) {
	// A launch that fails for another reason must not pass for the fault, so the program says that it has started.
	if mpijob.IsFortran(source) {
		source = strings.Replace(source, "  call MPI_Init()\n", "  character(4096) :: dir\n  call MPI_Init()\n  call get_command_argument(1, dir)\n"+
			"  open (10, file=trim(dir) // '/started')\n  close (10)\n", 1)
	} else {
		source = "#define _GNU_SOURCE\n#include <stdio.h>\n#include <unistd.h>\n" +
			initialization.ReplaceAllString(source, `$0 if (!chdir(argv[1])) fclose(fopen("started", "w"));`)
	}
	started := false
	passed, _, err := toolchain.Try(ctx, source, launchLimit, flags, func(dir string) {
		_, missing := os.Stat(filepath.Join(dir, "started"))
		started = missing == nil
	})
	return started && !passed && err == nil, err
}
