package proptest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/plan"
	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/match"
)

// Matcher is a matching engine: one rank's posted receives and unexpected messages.
// The caller names each receive and message with a number that is not negative.
type Matcher interface {
	// Post takes the oldest unexpected message that fits, or else queues the receive and returns NoMatch.
	Post(receive int32, want match.Envelope) (message int32)
	// Arrive takes the oldest posted receive that fits, or else queues the message and returns NoMatch.
	Arrive(message int32, e match.Envelope) (receive int32)
	// Probe returns the oldest unexpected message that fits, or NoMatch. A matched probe also takes it.
	Probe(want match.Envelope, matched bool) (message int32)
	// Cancel removes a receive, and reports whether it was still posted.
	Cancel(receive int32) bool
}

// NoMatch is a [Matcher]'s answer when nothing fits.
const NoMatch int32 = -1

// NewMatcher returns the reference matcher, to drive beside another.
func NewMatcher() Matcher { return &reference{tickets: map[int32]match.Ticket{}} }

type reference struct {
	queues  match.Queues[int32, int32]
	tickets map[int32]match.Ticket
}

func orNoMatch(id int32, found bool) int32 {
	if found {
		return id
	}
	return NoMatch
}

func (r *reference) Post(receive int32, want match.Envelope) int32 {
	message, found := r.queues.Claim(want)
	if !found {
		r.tickets[receive] = r.queues.Post(want, receive)
	}
	return orNoMatch(message, found)
}

func (r *reference) Arrive(message int32, e match.Envelope) int32 {
	receive, found := r.queues.Match(e)
	if found {
		delete(r.tickets, receive)
	} else {
		r.queues.Keep(e, message)
	}
	return orNoMatch(receive, found)
}

func (r *reference) Probe(want match.Envelope, matched bool) int32 {
	if matched {
		return orNoMatch(r.queues.Claim(want))
	}
	return orNoMatch(r.queues.Probe(want))
}

func (r *reference) Cancel(receive int32) bool {
	ticket, posted := r.tickets[receive]
	if posted {
		r.queues.Cancel(ticket)
		delete(r.tickets, receive)
	}
	return posted
}

// Constructor is one step in building a datatype.
type Constructor struct {
	// Name is a constructor or a predefined type, as type expressions spell it.
	Name string `json:"name"`
	// Args are the integer arguments in MPI's order, less the lengths of lists; a number is a list of one.
	// A distribution is 0 for block, 1 for cyclic and 2 for none, and its default argument is -1.
	Args    [][]int64 `json:"args,omitempty"`
	Fortran bool      `json:"fortran,omitempty"` // the order of an array
	Old     []int     `json:"old,omitempty"`     // earlier types, numbered from 0 in the order of definition
}

// Datatypes is a datatype engine. A buffer's address is memory[origin], and origin may lie outside memory.
type Datatypes interface {
	// Define builds the next type.
	Define(c Constructor) (datatype.Bounds, error)
	// Pack fills fragment with the packed bytes of count items, from byte offset on.
	Pack(typ int, count int64, memory []byte, origin, offset int64, fragment []byte)
	// Unpack stores fragment as the packed bytes of count items, from byte offset on.
	Unpack(typ int, count int64, memory []byte, origin, offset int64, fragment []byte)
}

// TB is what the checks need of a *testing.T.
type TB interface {
	Helper()
	Errorf(format string, args ...any)
}

// CheckMatcher tests a matching engine from go test. fresh returns one that is empty.
func CheckMatcher(t TB, fresh func() Matcher, options Options) {
	t.Helper()
	checkEngines(t, &engines{name: "the matcher", matcher: fresh}, options)
}

// CheckDatatypes tests a datatype engine from go test. fresh returns one that has no types.
func CheckDatatypes(t TB, fresh func() Datatypes, options Options) {
	t.Helper()
	checkEngines(t, &engines{name: "the datatype engine", datatypes: fresh}, options)
}

func checkEngines(t TB, e *engines, options Options) {
	t.Helper()
	report, err := Run(context.Background(), e, options)
	if err != nil {
		t.Errorf("%v", err)
		return
	}
	for _, f := range report.Failures {
		text := ""
		for _, call := range f.Calls {
			text += "\n  " + call.Text
		}
		t.Errorf("%s: %s%s\nrule: %s\nseed %d, case %d", f.ID, f.Message, text, f.Rule, report.Seed, f.Index)
	}
}

// engines is a target, and its runner. It has either engine, or both. An engine that panics has crashed.
type engines struct {
	stateless
	name      string
	matcher   func() Matcher
	datatypes func() Datatypes
}

func (e *engines) open(context.Context, time.Duration) (runner, error) { return e, nil }

func (e *engines) describe() (string, cases.Profile) {
	p := cases.Profile{Ranks: 2, Thresholds: func(uint64) []int64 { return []int64{4096} }}
	if e.matcher != nil {
		p.Kinds = append(p.Kinds, cases.Queues)
	}
	if e.datatypes != nil {
		p.Kinds = append(p.Kinds, cases.Pack)
	}
	return e.name, p
}

func (e *engines) run(ctx context.Context, batch []*cases.Case, _ time.Duration) ([]outcome, error) {
	return each(ctx, batch, func(c *cases.Case) (o outcome, _ error) {
		for i := 0; i < len(c.Episodes) && len(o.faults) == 0; i++ {
			alone := *c
			alone.Episodes = c.Episodes[i : i+1]
			var f *plan.Fault
			f, o.program = e.runEpisode(&alone)
			if f != nil {
				f.Episode = i
				o.faults = faultsOf(f)
			}
		}
		return o, nil
	})
}

// hung is the panic of an engine that ran out of time.
type hung struct{ error }

func (e *engines) runEpisode(c *cases.Case) (f *plan.Fault, p *plan.Program) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
			return
		case hung:
			f = newFault(check.LostMessage, "hang", "%v", cause.error)
		default:
			f = newFault(plan.Crash, "died", "the engine failed on legal calls: %.300v", cause)
		}
		f.Fatal = true
	}()
	episode := &c.Episodes[0]
	if episode.Kind == cases.Queues {
		return compareMatchers(e.matcher(), episode.Steps), nil
	}
	learned := plan.Learned{}
	for range 2 { // again if the engine chose other bounds than were assumed, where it may
		var err error
		if p, err = plan.Compile(c, learned); err != nil {
			return nil, nil
		}
		faults, again := p.Judge(observePacking(e.datatypes(), p, episode.Fragment), learned)
		if len(faults) > 0 {
			return &faults[0], p
		} else if !again {
			break
		}
	}
	return nil, p
}

// take makes one step of an episode, whose index names its receive or message.
func take(m Matcher, steps []cases.Step, index int) int32 {
	s := steps[index]
	envelope := match.Envelope{Context: s.Context, Source: match.CommRank(s.Source), Tag: s.Tag}
	switch s.Call {
	case "post":
		return m.Post(int32(index), envelope)
	case "arrive":
		return m.Arrive(int32(index), envelope)
	case "cancel":
		return orNoMatch(int32(s.Target), s.Target >= 0 && s.Target < index && steps[s.Target].Call == "post" && m.Cancel(int32(s.Target)))
	}
	return m.Probe(envelope, s.Call == "claim")
}

func stepEvent(steps []cases.Step, index int) check.Event {
	s := steps[index]
	text := fmt.Sprintf("%d: %s(context %d, source %d, tag %d)", index, s.Call, s.Context, s.Source, s.Tag)
	if s.Call == "cancel" {
		text = fmt.Sprintf("%d: cancel(%d)", index, s.Target)
	}
	return check.Event{Index: int64(index), Call: s.Call, Text: text}
}

// compareMatchers drives an engine beside the reference. Among messages from different senders the
// standard lets a wildcard take any, so the reference follows the engine's choice of sender.
func compareMatchers(engine Matcher, steps []cases.Step) *plan.Fault {
	right := NewMatcher()
	for i, s := range steps {
		got, followed := take(engine, steps, i), steps
		if s.Source < 0 && s.Call != "cancel" && got >= 0 && int(got) < i && steps[got].Call == "arrive" {
			followed = slices.Clone(steps)
			followed[i].Source = steps[got].Source
		}
		if want := take(right, followed, i); got != want {
			f := newFault(check.Overtaking, "order", "step %d returns %d, and must return %d (-1 is no match)", i, got, want)
			f.Events = []check.Event{stepEvent(steps, i)}
			if got == NoMatch {
				f.Kind, f.Symptom = check.LostMessage, "missed"
			} else if want == NoMatch {
				f.Kind, f.Symptom = check.Status, "mismatched"
				f.Message = fmt.Sprintf("step %d returns %d, which does not fit or is not queued", i, got)
			}
			return f
		}
	}
	return nil
}

func constructorOf(t *plan.Type) Constructor {
	return Constructor{Name: t.Spec.Name, Args: t.Spec.Args, Fortran: t.Spec.Fortran, Old: t.Old}
}

// observePacking does for an engine what the C driver does for a library, in fragments.
func observePacking(engine Datatypes, p *plan.Program, fragment int64) []plan.Observed {
	observed := make([]plan.Observed, len(p.Ranks))
	r, seen, assumed := &p.Ranks[0], &observed[0], true
	seen.Types, seen.Slots = make([]plan.Built, len(p.Types)), make([]plan.Status, len(r.Slots))
	for i := range p.Types {
		t := &p.Types[i]
		bounds, err := engine.Define(constructorOf(t))
		seen.Types[i] = (plan.Built{Refused: err != nil, Bounds: bounds})
		if err != nil {
			return observed
		}
		assumed = assumed && bounds.Size == t.Size() && bounds.LB == t.LB() && bounds.Extent == t.Extent()
	}
	if !assumed {
		return observed
	}
	for _, b := range r.Buffers {
		seen.Buffers = append(seen.Buffers, b.Fill())
	}
	send, recv := r.Ops[0].Send, r.Ops[0].Recv
	packed := bytes.Repeat([]byte{plan.Guard}, int(send.Count*p.Types[send.Type].Size()))
	const mostFragments = 64
	step := max(fragment, int64(len(packed))/mostFragments|1)
	if fragment == 0 {
		step = int64(len(packed))
	}
	for offset := int64(0); offset < int64(len(packed)); offset += step {
		part := packed[offset:min(offset+step, int64(len(packed)))]
		engine.Pack(send.Type, send.Count, seen.Buffers[send.Buffer], r.Buffers[send.Buffer].Origin, offset, part)
		engine.Unpack(recv.Type, recv.Count, seen.Buffers[recv.Buffer], r.Buffers[recv.Buffer].Origin, offset, part)
	}
	return observed
}

// annotate lists a matcher's steps. No C program drives an engine, so the saved case is the reproducer.
func (e *engines) annotate(seen *sighting, f *Failure, _ map[string][]byte) {
	seen.program = nil
	for _, episode := range seen.Episodes {
		for i := range episode.Steps {
			f.Calls = append(f.Calls, stepEvent(episode.Steps, i))
			f.Rule, f.Section = rules["order"].text, rules["order"].section
		}
	}
}
