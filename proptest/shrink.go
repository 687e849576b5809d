package proptest

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/leanovate/gopter"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/ref/check"
)

const (
	// shrinkTime bounds the search for a smaller case, as do three long timeouts on a slow machine. Each crash or hang costs a launch.
	shrinkTime = 15 * time.Second
	// hastyTimeout takes a case to hang while shrinking. The result must then hang for the whole timeout.
	hastyTimeout = 250 * time.Millisecond
	mostTries    = 32
)

func encode(c *cases.Case) string {
	text, _ := json.Marshal(c) // it holds only numbers and strings
	return string(text)
}

// again runs cases, and returns the first that shows the same symptom, and how many it got through.
// A fault without a symptom stands for any that ends the job.
func (s *session) again(ctx context.Context, batch []*cases.Case, like plan.Fault, patience time.Duration) (*sighting, int, error) {
	outcomes, err := s.runner.run(ctx, batch, patience)
	_, oneDefect := s.runner.(modelRunner) // so every symptom has the same cause
	for i, o := range outcomes {
		for _, f := range o.faults {
			if oneDefect || f.Kind == like.Kind && f.Symptom == like.Symptom || like.Symptom == "" && f.Fatal {
				return &sighting{batch[i], f, o.program}, i + 1, nil
			}
		}
	}
	return nil, len(outcomes), err
}

// shrink returns the smallest case that it finds with the same symptom, and whether the fault showed again at all.
func (s *session) shrink(ctx context.Context, seen sighting) (_ sighting, repeats bool, err error) {
	var best sighting
	tries := 1
	if !seen.fault.Fatal {
		// A fault that depends on timing needs several runs of each candidate.
		var found *sighting
		for ; found == nil && tries <= mostTries; tries *= 4 {
			if found, _, err = s.again(ctx, slices.Repeat([]*cases.Case{seen.Case}, tries), seen.fault, s.CaseTimeout); err != nil {
				return seen, false, err
			}
		}
		tries /= 4
		if found == nil {
			// What a library sets up on first use may hide a fault ever after.
			if _, repeats, err = s.inFreshJob(ctx, seen); !repeats {
				return seen, false, err
			}
			tries = 1
		}
	}
	if best, err = s.descend(ctx, seen, seen.fault, tries, cases.Shrinker); err != nil {
		return seen, false, err
	}
	// The model is deterministic, but a smaller case meets its random faults at other places.
	const fewCalls = 8
	_, modeled := s.runner.(modelRunner)
	for tries = 4; modeled && best.program.Calls() > fewCalls && tries <= mostTries*8; tries *= 4 {
		if best, err = s.descend(ctx, best, seen.fault, tries, cases.Shrinker); err != nil {
			return seen, false, err
		}
	}
	if !seen.fault.Fatal {
		return best, true, nil
	}
	if best, repeats, err = s.inFreshJob(ctx, best, seen); err != nil || !repeats || len(best.Episodes) == 1 || modeled {
		return best, repeats, err
	}
	// What one candidate leaves behind may make the next one fail, so each now gets a job of its own.
	s.isolating = true
	defer func() { s.isolating = false }()
	smaller, err := s.descend(ctx, best, seen.fault, 1, cases.Shrinker)
	if err != nil {
		return best, false, err
	}
	return s.inFreshJob(ctx, smaller, best)
}

// inFreshJob returns the first of some sightings that ends a fresh job, or else the last.
// Haste, or the damage that an earlier case did, may have passed for their fault.
func (s *session) inFreshJob(ctx context.Context, candidates ...sighting) (_ sighting, repeats bool, err error) {
	for _, candidate := range candidates {
		s.runner.reset()
		found, _, err := s.again(ctx, []*cases.Case{candidate.Case}, candidate.fault, s.CaseTimeout)
		if err != nil {
			return candidate, false, err
		} else if found != nil {
			return *found, true, nil
		}
	}
	return candidates[len(candidates)-1], false, nil
}

// descend takes the first smaller case that shows the symptom in some tries, until there is none.
func (s *session) descend(ctx context.Context, best sighting, like plan.Fault, tries int, shrinker gopter.Shrinker) (sighting, error) {
	together := 8 // candidates in one batch
	if s.isolating {
		together = 1
	}
	tried, deadline := map[string]bool{encode(best.Case): true}, time.Now().Add(max(shrinkTime, 3*s.CaseTimeout))
	var batch []*cases.Case
	for next := shrinker(best.Case); time.Now().Before(deadline); {
		for len(batch) < together*tries {
			value, more := next()
			if !more {
				break
			}
			if c := value.(*cases.Case); !tried[encode(c)] && (best.fault.Fatal || !s.isDoomed(c)) && !s.leavesOut(c, nil) {
				// Other operands may show the fault in a smaller case, unless it is the operands that are being shrunk.
				for luck, try := range c.Redrawn(tries) {
					if c.Episodes[0].Draw != best.Episodes[0].Draw {
						try = c.Clone()
					}
					try.Luck += uint64(luck)
					batch = append(batch, try)
				}
			}
		}
		if len(batch) == 0 {
			break
		}
		if s.isolating {
			s.runner.reset()
		}
		found, done, err := s.again(ctx, batch, like, min(s.CaseTimeout, hastyTimeout))
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return best, err
		}
		for _, c := range batch[:done] {
			tried[encode(c)] = true
		}
		batch = batch[done:]
		if found != nil && sameType(*found, best) {
			best, batch, next = *found, nil, shrinker(found.Case)
		}
	}
	return best, nil
}

// sameType keeps the shrinking of wrong bounds from slipping to another constructor's fault.
func sameType(a, b sighting) bool {
	if a.fault.Kind != check.Datatype {
		return true
	}
	return a.faultyType().Name == b.faultyType().Name
}
