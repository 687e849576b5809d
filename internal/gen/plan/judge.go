package plan

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/ref/check"
	"github.com/rndv-project/rndv/ref/datatype"
)

// Observed is what one rank reported.
type Observed struct {
	Types   []Built
	Slots   []Status
	Buffers [][]byte // nil for those that are not reported
}

// Built is what a library said of a type.
type Built struct {
	Refused bool
	datatype.Bounds
}

// Status is what a slot holds at the end.
type Status struct {
	Error           int // 0, Truncate, or OtherError plus the library's own class
	Source, Tag     int
	Count, Elements int64
	Cancelled       bool
	Misdeed         int // something that a call's own loop saw
}

// The errors of a Status.
const (
	Truncate   = 1
	OtherError = 100
)

// The misdeeds. The driver's C knows them by these numbers.
const (
	CompletedEarly = 1 + iota
	BadIndex
	StrayMessage
)

// The kinds of fault that the checker does not have.
const (
	Crash    check.Kind = "crash"
	Result   check.Kind = "result"   // a promise was not kept
	Untested check.Kind = "untested" // no fault: the job lacks what a promise needs
)

// Fault is one way in which a run broke the standard.
type Fault struct {
	Kind    check.Kind
	Symptom string
	Message string
	Episode int // or None
	Events  []check.Event
	// Fatal says that the job died or hung, or cannot go on: a call of all ranks failed, and may have left messages behind.
	Fatal bool
	// DiedIn is the operation in which a rank got a fatal signal, if that is known.
	DiedIn string
	// Stray says that a byte was written where none may be.
	Stray bool
	// Aged says that it shows only in a job that has run many cases.
	Aged bool
	// Output has the first lines that a job printed as it died.
	Output []string
	// Type is the index of the type that was refused or has wrong bounds, which Figure names.
	Type   int
	Figure string
	Want   int64
	// Rank, Slot and Offset say where a wrong byte is.
	Rank, Slot int
	Offset     int64
	// Holds, if set, returns a condition in C on that buffer, which a right library meets.
	Holds func(buffer string) string
	// Expected and Got are the two values, where the fault is one.
	Expected, Got string
}

func (f *Fault) gives(got, expected any) *Fault {
	f.Got, f.Expected = fmt.Sprint(got), fmt.Sprint(expected)
	return f
}

// Judge returns the first fault of each episode. An episode is not run if the library gives
// a type other bounds than were assumed. Where it may, they are learned, and again is true.
func (p *Program) Judge(ranks []Observed, learned Learned) (faults []Fault, again bool) {
	settled := map[int]bool{}
	for _, t := range p.Types {
		if _, done := settled[t.Episode]; !done {
			fault, differs := p.judgeTypes(t.Episode, ranks[0].Types, learned)
			settled[t.Episode] = fault != nil || differs
			if fault != nil {
				faults = append(faults, *fault)
			} else if differs {
				again = true
			}
		}
	}
	for rank := range p.Ranks {
		r, taken := &p.Ranks[rank], map[[2]int]int{}
		for slot := range r.Slots {
			op := &r.Ops[r.Slots[slot].Op]
			if settled[op.Episode] || op.Retries != None && !ranks[rank].Slots[op.Retries].Cancelled {
				continue
			}
			if f := p.judgeSlot(rank, slot, &ranks[rank], taken); f != nil {
				f.Episode, f.Rank, f.Slot, f.Events = op.Episode, rank, slot, []check.Event{p.Event(rank, r.Slots[slot].Op)}
				f.Fatal = f.Symptom == "error" && (op.Row().IsCollective() || op.Row().Object != "")
				faults, settled[op.Episode] = append(faults, *f), true
			}
		}
	}
	return faults, again
}

func (p *Program) judgeTypes(episode int, built []Built, learned Learned) (_ *Fault, differs bool) {
	same := true
	for i, t := range p.Types {
		same = same && (t.Episode != episode || built[i] == Built{Bounds: t.Bounds()})
	}
	if same {
		return nil, false
	}
	var scope datatype.Scope
	for i, t := range p.Types {
		if t.Episode != episode {
			continue
		}
		f := &Fault{Kind: check.Datatype, Episode: episode, Type: i}
		library := built[i].Bounds
		theirs, err := scope.Define(typeName(i), t.Expr(), &library)
		switch {
		case built[i].Refused:
			f.Symptom, f.Message = "refused", fmt.Sprintf("the library refuses to build %s", t.Spec)
			return f, true
		case err != nil:
			return nil, true
		case theirs.Deviates() && !t.Spec.Predefined():
			var got int64
			f.Figure, got, f.Want = deviation(theirs, library)
			f.Symptom, f.Message = "bounds",
				fmt.Sprintf("%s has %s %d, and the standard gives %d", t.Spec, f.Figure, got, f.Want)
			return f.gives(got, f.Want), true
		}
		learned[t.Spec.String()] = library
		differs = differs || library.Size != t.Size() || library.LB != t.LB() || library.Extent != t.Extent()
	}
	return nil, differs
}

// deviation returns a figure in which a library is wrong, preferring one that no latitude touches.
func deviation(t *datatype.Type, library datatype.Bounds) (figure string, got, want int64) {
	standard := t.Standard()
	bounds, trueBounds := t.Defined()
	for _, f := range slices.Backward([]struct {
		name      string
		got, want int64
		defined   bool
	}{
		{"size", library.Size, standard.Size, true}, {"lb", library.LB, standard.LB, bounds},
		{"extent", library.Extent, standard.Extent, bounds},
		{"true_lb", library.TrueLB, standard.TrueLB, trueBounds},
		{"true_extent", library.TrueExtent, standard.TrueExtent, trueBounds},
	}) {
		if f.got != f.want && (f.defined || figure == "") {
			figure, got, want = f.name, f.got, f.want
		}
	}
	return figure, got, want
}

func fault(kind check.Kind, symptom, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Symptom: symptom, Message: fmt.Sprintf(format, args...), Offset: None}
}

func (p *Program) judgeSlot(rank, slot int, seen *Observed, taken map[[2]int]int) *Fault {
	want, got := &p.Ranks[rank].Slots[slot], seen.Slots[slot]
	var d Delivery
	if len(want.Options) > 0 {
		d = want.Options[0]
	}
	switch op := &p.Ranks[rank].Ops[want.Op]; {
	case op.Name == Promise:
		return judgePromise(seen.Buffers[op.Recv.Buffer])
	case got.Misdeed == CompletedEarly:
		return fault(check.EarlyCompletion, "synchronous", "a synchronous send completed before its receive was called")
	case got.Misdeed == BadIndex:
		return fault(check.Status, "index", "a wait or test returned no request, or one that was not active")
	case got.Misdeed == StrayMessage:
		return fault(check.Status, "cancel", "a message was both cancelled and delivered")
	case d.Truncated && got.Error == 0:
		return fault(check.Status, "truncation-unreported", "a message longer than its receive gave no error").gives("MPI_SUCCESS", "MPI_ERR_TRUNCATE")
	case got.Error == Truncate && !d.Truncated:
		return fault(check.Status, "error", "a message that fits gave MPI_ERR_TRUNCATE").gives("MPI_ERR_TRUNCATE", "MPI_SUCCESS")
	case got.Error >= OtherError:
		return fault(check.Status, "error", "the call failed with error class %d", got.Error-OtherError).
			gives(fmt.Sprint("error class ", got.Error-OtherError), "MPI_SUCCESS")
	case want.Cancel == MustCancel && !got.Cancelled:
		return fault(check.Status, "cancel", "a receive that nothing matches completed without being cancelled")
	case want.Cancel == MayCancel && got.Cancelled || len(want.Options) == 0:
		return nil
	case got.Cancelled && want.Cancel == NotCancelled && !d.Truncated && d.Source != Unset:
		return fault(check.Status, "cancel", "a receive is reported as cancelled, and no one cancelled it")
	}
	if want.Racing {
		key := [2]int{p.Ranks[rank].Ops[want.Op].Episode, got.Source}
		i := slices.IndexFunc(want.Options, func(d Delivery) bool { return d.Source == got.Source && d.Nth == taken[key] })
		taken[key]++
		if i < 0 {
			return fault(check.Status, "source", "the status names source %s, which has no message left to match",
				rankText(got.Source))
		}
		d = want.Options[i]
	}
	var f *Fault
	if want.Type != None && want.Cancel != MustCancel && !d.Truncated {
		f = judgeStatus(&d, got)
	}
	if want.Buffer == None {
		return f
	}
	wrong := want.judgeBuffer(&d, seen.Buffers[want.Buffer], p.Ranks[rank].Buffers[want.Buffer].Origin)
	if wrong != nil && p.holdsAnother(rank, want, &d, seen.Buffers[want.Buffer]) {
		wrong.Kind, wrong.Symptom, wrong.Message = check.Overtaking, "order",
			"a receive got another of the sender's messages than the first that fits"
		return wrong
	}
	if f == nil {
		return wrong
	}
	return f
}

func judgeStatus(d *Delivery, got Status) *Fault {
	wrong := func(symptom, format, got, want string) *Fault {
		return fault(check.Status, symptom, format, got, want).gives(got, want)
	}
	switch hasEnvelope := d.Source != Unset; {
	case hasEnvelope && got.Source != d.Source:
		return wrong("source", "the status has source %s, and must have %s", rankText(got.Source), rankText(d.Source))
	case hasEnvelope && got.Tag != d.Tag:
		return wrong("tag", "the status has tag %s, and must have %s", tagText(got.Tag), tagText(d.Tag))
	case got.Count != d.Count:
		return wrong("count", "MPI_Get_count gives %s, and must give %s", countText(got.Count), countText(d.Count))
	case got.Elements != d.Elements && d.Elements != Open:
		return wrong("elements", "MPI_Get_elements gives %s, and must give %s", countText(got.Elements), countText(d.Elements))
	}
	return nil
}

// holdsAnother reports whether a receive buffer starts as another message of the same sender does.
func (p *Program) holdsAnother(rank int, want *Slot, d *Delivery, got []byte) bool {
	r := &p.Ranks[rank]
	side := r.Ops[want.Op].Recv
	if len(d.Others) == 0 || side.Count*p.Types[side.Type].Size() < 4 {
		return false
	}
	start := func(contents []byte) []byte {
		return memory{p.Types[side.Type].Type, contents, r.Buffers[want.Buffer].Origin}.read(0, side.Count)[:4]
	}
	first := start(got)
	return !bytes.Equal(first, start(d.Image)) &&
		slices.ContainsFunc(d.Others, func(other []byte) bool { return bytes.Equal(first, other) })
}

func named(n int64, names map[int64]string) string {
	if name, special := names[n]; special {
		return name
	}
	return fmt.Sprint(n)
}

// Unset is what the driver leaves in a status's source and tag before a call. As a Delivery's source, it says that they mean nothing.
const Unset = -7777

func rankText(rank int) string {
	return named(int64(rank), map[int64]string{Any: "MPI_ANY_SOURCE", ProcNull: "MPI_PROC_NULL", Unset: "unset"})
}

func tagText(tag int) string {
	return named(int64(tag), map[int64]string{Any: "MPI_ANY_TAG", Unset: "unset"})
}

func countText(n int64) string { return named(n, map[int64]string{Undefined: "MPI_UNDEFINED"}) }
