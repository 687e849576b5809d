package cdriver

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/gen/plan"
)

// A question is something that a reproducer may ask of a library. It asks only those that show its fault.
type question int

const (
	hang question = iota
	wrongError
	wrongIndex
	wrongEnvelope
	wrongCount
	wrongElements
	wrongCancel
	wrongBytes
)

// asks reports whether the fault's symptom calls for a question. One that is not listed calls for all.
func (w *reproducer) asks(q question) bool {
	questions, listed := map[string][]question{
		"hang": {hang}, "died": {}, "synchronous": {}, "error": {wrongError}, "truncation-unreported": {wrongError}, "index": {wrongIndex, hang},
		"source": {wrongEnvelope}, "tag": {wrongEnvelope}, "count": {wrongCount}, "elements": {wrongElements}, "cancel": {wrongCancel, hang},
		"bytes": {wrongBytes}, "overrun": {wrongBytes}, "order": {wrongBytes},
	}[w.fault.Symptom]
	if w.fault.Symptom == "died" && len(w.fault.Events) == 0 { // after the last call, so perhaps in reading a status
		questions = []question{wrongCount, wrongElements}
	}
	return !listed || slices.Contains(questions, q)
}

// checks says in C what plan.Program.Judge says in Go.
func (w *rankWriter) checks() {
	misdeeds := w.asks(wrongIndex) && strings.Contains(strings.Join(w.lines, ""), "complete(")
	counters := map[int]bool{}
	for slot := range w.Slots {
		s := &w.Slots[slot]
		op := &w.Ops[s.Op]
		if w.truncates && w.asks(wrongError) && (len(s.Options) > 0 || w.fault.Symptom != "truncation-unreported") {
			w.add("assert(err[%d] == %s);", w.number(slot), map[bool]string{false: "MPI_SUCCESS", true: "MPI_ERR_TRUNCATE"}[s.Truncates()])
		}
		if misdeeds && slices.Contains(w.named, slot) {
			w.add("assert(!misdeed[%d]);", w.number(slot))
		}
		switch {
		case len(s.Options) == 0, op.Name == plan.Look:
		case s.Racing:
			w.checkRace(slot, counters)
		case s.Cancel == plan.MayCancel:
			w.guarded("if (!cancelled(%d)) ", slot, w.assertions(slot, &s.Options[0]))
		case op.Retries != plan.None:
			w.guarded("if (cancelled(%d)) ", op.Retries, w.assertions(slot, &s.Options[0]))
		default:
			for _, assertion := range w.assertions(slot, &s.Options[0]) {
				w.add("%s;", assertion)
			}
		}
	}
}

func (w *rankWriter) guarded(guard string, slot int, assertions []string) {
	if len(assertions) > 0 {
		w.add(guard+"%s;", w.number(slot), strings.Join(assertions, ", "))
	}
}

// checkRace holds a receive to the next message of the source that it reports.
func (w *rankWriter) checkRace(slot int, counters map[int]bool) {
	s := &w.Slots[slot]
	if len(w.assertions(slot, &s.Options[0])) == 0 {
		return
	}
	race := w.Ops[s.Op].Episode
	if !counters[race] {
		counters[race] = true
		w.add("int taken%d[%d] = {0};", race, len(w.Ranks))
	}
	for i := range s.Options {
		d := &s.Options[i]
		w.add("%sif (st[%d].MPI_SOURCE == %d && taken%d[%[3]d] == %[5]d) taken%[4]d[%[3]d]++, %[6]s;",
			strings.Repeat("else ", min(i, 1)), w.number(slot), d.Source, race, d.Nth, strings.Join(w.assertions(slot, d), ", "))
	}
	w.add(`else assert(!"the source has a message left");`)
}

// assertions returns C expressions that end the job unless a slot holds a delivery.
func (w *rankWriter) assertions(slot int, d *plan.Delivery) (all []string) {
	s := &w.Slots[slot]
	add := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	hasStatus := s.Type != plan.None && !d.Truncated && s.Cancel != plan.MustCancel
	hasEnvelope := hasStatus && d.Source != plan.Unset
	if w.asks(wrongCancel) && (hasEnvelope || s.Cancel == plan.MustCancel) {
		add("assert(%scancelled(%d))", map[bool]string{true: "!"}[hasStatus], w.number(slot))
	}
	if hasEnvelope && w.asks(wrongEnvelope) {
		add("assert(st[%d].MPI_SOURCE == %s && st[%[1]d].MPI_TAG == %[3]s)", w.number(slot), peerName(d.Source), orName(int64(d.Tag), "MPI_ANY_TAG"))
	}
	if hasStatus && w.asks(wrongCount) {
		add("MPI_Get_count(&st[%d], %s, &n), assert(n == %s)", w.number(slot), w.typeName(s.Type), orName(d.Count, "MPI_UNDEFINED"))
	}
	if hasStatus && w.asks(wrongElements) && d.Elements != plan.Open {
		add("MPI_Get_elements(&st[%d], %s, &n), assert(n == %d)", w.number(slot), w.typeName(s.Type), d.Elements)
	}
	if s.Buffer == plan.None || !w.asks(wrongBytes) {
		return all
	}
	// One byte says most to a reader. Where messages may trade places, only whole buffers tell.
	f := w.fault
	located := (f.Symptom == "bytes" || f.Symptom == "overrun") && f.Offset != plan.None && !w.Ranks[f.Rank].Slots[f.Slot].Racing
	switch hash := fnv.New32a(); {
	case located && f.Rank == w.rank && f.Slot == slot && f.Holds != nil:
		add("assert(%s)", f.Holds(fmt.Sprint("buf", s.Buffer)))
	case located && f.Rank == w.rank && f.Slot == slot:
		add("assert(buf%d[%d] == %#02x)", s.Buffer, f.Offset, d.Image[f.Offset])
	case located, len(s.Results) > 0:
	case d.Truncated:
		add("assert(buf%d[%d] == %#02x)", s.Buffer, len(d.Image)-1, plan.Guard)
	default:
		hash.Write(d.Image)
		add("assert(fnv1a(buf%d, %d) == %#08x)", s.Buffer, len(d.Image), hash.Sum32())
	}
	return all
}
