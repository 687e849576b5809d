package proptest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand"
	"path"
	"slices"
	"time"

	"github.com/leanovate/gopter"

	"github.com/rndv-project/rndv/internal/base/suggest"
	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
)

const (
	batchSize = 50
	maxSpares = 50
	// maxCauses ends a run against a target so broken that more would not help.
	maxCauses = 200
)

// session is one run.
type session struct {
	Options
	runner  runner
	profile cases.Profile
	report  Report
	causes  []*cause
	ended   bool
	// retried has the known ids whose saved cases have run.
	retried   []string
	isolating bool // while shrinking, each candidate gets a fresh job
	wasAged   bool // the job that ran the latest batch had a fault of its age
}

// Run tests a target. An error means that it could not be tested; what it does wrong is in the report.
// If ctx ends, the report covers the cases so far.
func Run(ctx context.Context, target Target, options Options) (*Report, error) {
	start := time.Now()
	s, saved, err := newSession(options)
	if err != nil {
		return nil, err
	}
	if s.runner, err = target.open(ctx, s.CaseTimeout); err != nil {
		return nil, err
	}
	defer s.runner.close()
	s.report.Target, s.profile = s.runner.describe()
	s.report.Ranks, s.report.EagerLimit, s.profile.Accepts = s.profile.Ranks, s.profile.Thresholds(0)[0], s.accepts
	maps.Copy(s.report.Untested, s.profile.Lacks)
	if _, modeled := target.(Mutant); modeled {
		s.Strict = true // the reference follows the standard's advice
	}
	if saved != nil {
		err = s.runSaved(ctx, saved.Case)
	} else if err = s.retryKnown(ctx); err == nil {
		err = s.runGenerated(ctx, start)
	}
	if ctx.Err() != nil {
		s.report.Stopped, err = "it was interrupted", nil
	}
	if err == nil {
		err = s.conclude(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.report.Seconds = math.Round(time.Since(start).Seconds()*1000) / 1000
	return &s.report, nil
}

func newSession(o Options) (s *session, saved *knownCase, err error) {
	if o.Cases < 0 || o.Duration < 0 || o.CaseTimeout < 0 || o.Shard < 0 || o.Shards < 0 {
		return nil, nil, errors.New("a count or a time is negative")
	}
	for _, name := range o.Skip {
		if !slices.Contains(Features(), name) {
			return nil, nil, fmt.Errorf("there is no feature %q%s", name, suggest.Hint(name, Features()))
		}
	}
	for _, pattern := range o.Known {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, nil, fmt.Errorf("known cause %q: %w", pattern, err)
		}
	}
	if o.Case != nil {
		if saved, err = readCase(o.Case); err != nil {
			return nil, nil, err
		}
	}
	for id, text := range o.KnownCases {
		if _, err := readCase(text); err != nil {
			return nil, nil, fmt.Errorf("known cause %q: %w", id, err)
		}
	}
	if o.Cases == 0 && o.Duration > 0 {
		o.Cases = math.MaxInt32
	}
	o.Cases, o.CaseTimeout, o.Shards = cmp.Or(o.Cases, DefaultCases), cmp.Or(o.CaseTimeout, 2*time.Second), max(o.Shards, 1)
	return &session{Options: o, report: Report{
		Seed: o.Seed, Coverage: map[string]int{}, Untested: map[string]string{},
		Failures: []Failure{}, Known: []Failure{}, Mended: []string{}, Unseen: []string{},
	}}, saved, nil
}

func readCase(text []byte) (*knownCase, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	saved := knownCase{Case: new(cases.Case)}
	if err := decoder.Decode(&saved); err != nil {
		return nil, fmt.Errorf("the case cannot be read: %w", err)
	}
	if err := saved.Validate(); err != nil {
		return nil, fmt.Errorf("the case cannot be run: %w", err)
	}
	saved.Legalize()
	return &saved, nil
}

// builds reports why a case cannot be run, if it cannot.
func builds(c *cases.Case) error {
	if kind := c.Episodes[0].Kind; kind == cases.Queues || kind == cases.OneSided {
		return nil
	}
	_, err := plan.Outline(c)
	return err
}

func (s *session) accepts(c *cases.Case) bool { return !s.leavesOut(c, s.Skip) && builds(c) == nil }

// leavesOut reports whether a case has one of some features, or one that the target lacks.
func (s *session) leavesOut(c *cases.Case, skipped []string) bool {
	return len(skipped)+len(s.profile.Lacks) > 0 &&
		slices.ContainsFunc(c.Used(), func(name string) bool { return slices.Contains(skipped, name) || s.profile.Lacks[name] != "" })
}

// generate returns the case of an index. It depends on no other case, so shards add up to the whole.
func (s *session) generate(index int) *cases.Case {
	if c := cases.Required(s.profile, index); c != nil {
		return c
	}
	source := rand.NewSource(int64(s.Seed*0x9e3779b97f4a7c15>>1) + int64(index))
	c, _ := cases.Gen(s.profile)(&gopter.GenParameters{Rng: rand.New(source)}).Retrieve()
	return c.(*cases.Case)
}

// unfit says why the target cannot run a saved case, if it cannot.
func (s *session) unfit(c *cases.Case) error {
	if c.Ranks != s.profile.Ranks {
		return fmt.Errorf("the case needs %d ranks, and the target has %d", c.Ranks, s.profile.Ranks)
	}
	for _, e := range c.Episodes {
		if !s.profile.Runs(e.Kind) {
			return fmt.Errorf("%s cannot run an episode of kind %s", s.report.Target, e.Kind)
		}
	}
	for _, name := range c.Used() {
		if reason := s.profile.Lacks[name]; reason != "" {
			return fmt.Errorf("the case needs %s, and %s", name, reason)
		}
	}
	if err := builds(c); err != nil {
		return fmt.Errorf("the case cannot be run: %w", err)
	}
	return nil
}

func (s *session) runSaved(ctx context.Context, c *cases.Case) error {
	if err := s.unfit(c); err != nil {
		return err
	}
	_, err := s.runBatch(ctx, []*cases.Case{c}, []int{0})
	return err
}

func (s *session) runGenerated(ctx context.Context, start time.Time) error {
	var batch []*cases.Case
	var indices []int
	next, total := s.Shard%s.Shards, (s.Cases-s.Shard%s.Shards+s.Shards-1)/s.Shards
	for next < s.Cases || len(batch) > 0 {
		for ; next < s.Cases && len(indices) < batchSize; next += s.Shards {
			indices = append(indices, next)
		}
		fresh := indices[len(batch):]
		batch = append(batch, inParallel(len(fresh), func(i int) *cases.Case { return s.generate(fresh[i]) })...)
		if slices.ContainsFunc(batch, func(c *cases.Case) bool { return len(c.Episodes) == 0 }) {
			return errors.New("the skipped features leave almost nothing to test")
		}
		for i, c := range batch {
			// A case that loses all its episodes gives way to a spare, so that the run keeps its length.
			for spare := 1; !s.avoid(c); spare++ {
				if spare > maxSpares {
					s.report.Stopped = "nearly every case would end the job"
					return nil
				}
				c = s.generate(indices[i] + spare<<24)
			}
			batch[i] = c
		}
		done, err := s.runBatch(ctx, batch, indices)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		batch, indices = batch[done:], indices[done:]
		if s.Progress != nil {
			s.Progress(s.report.Cases, total)
		}
		switch {
		case s.Duration > 0 && time.Since(start) >= s.Duration, s.finished():
			return nil
		case len(s.causes) >= maxCauses:
			s.report.Stopped = fmt.Sprintf("it found %d causes", len(s.causes))
			return nil
		}
	}
	return nil
}

func (s *session) finished() bool {
	return s.First && slices.ContainsFunc(s.causes, func(c *cause) bool { return !s.isKnown(c) })
}

// runBatch runs cases and explains their faults. It returns how many it got through.
func (s *session) runBatch(ctx context.Context, batch []*cases.Case, indices []int) (int, error) {
	s.wasAged = false
	outcomes, err := s.runner.run(ctx, batch, s.CaseTimeout)
	if err != nil {
		return 0, err
	}
	for i, o := range outcomes {
		s.report.Cases++
		if len(o.faults) > 0 && o.faults[0].Kind == plan.Untested {
			s.report.Untested[batch[i].Episodes[0].Call] = "the job was refused the threads or the memory that it needs"
			continue
		}
		for _, name := range batch[i].Used() {
			s.report.Coverage[name]++
		}
		for _, f := range o.faults {
			if err := s.explain(ctx, sighting{batch[i], f, o.program}, indices[i]); err != nil || s.finished() {
				return i + 1, err
			}
		}
	}
	return len(outcomes), nil
}
