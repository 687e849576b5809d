package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// maxEvents bounds the calls that one finding lists; its Ranks are always whole.
const maxEvents = 16

// findings folds the repeats of a mistake into one entry.
type findings struct {
	byKey map[findingKey]*entry
	list  []*entry
}

// findingKey is the rule and a hash of the set of places involved.
type findingKey struct {
	rule   rule
	places uint64
}

type entry struct {
	Finding
	times  map[traces.WorldRank]int64
	latest map[traces.WorldRank]int64 // the index of each rank's last call that made the mistake
	paths  [][]traces.FrameID
}

func (e *entry) ranks() []traces.WorldRank { return slices.Sorted(maps.Keys(e.times)) }

// place hashes where a call stands in the program. Without a call site its arguments have to do.
func (k *call) place() uint64 {
	h := uint64(k.procedure)<<40 | uint64(k.site)<<8 | uint64(k.name)
	if k.site == 0 {
		for _, v := range [...]int64{int64(k.datatype), k.count} {
			h = (h ^ uint64(v)) * 0x9e3779b97f4a7c15
			h ^= h >> 31
		}
	}
	return h
}

// flag records that calls break a rule. It returns the finding if this is its
// first occurrence, so that the caller words it only once, and otherwise nil.
func (c *checker) flag(broken rule, calls ...call) *Finding {
	e, first := c.record(broken, 0, calls)
	if !first {
		return nil
	}
	return &e.Finding
}

// flagf is flag for a finding that needs only its message. Different formats are different mistakes.
func (c *checker) flagf(broken rule, calls []call, format string, args ...any) {
	if e, first := c.record(broken, uint64(traces.Digest([]byte(format))), calls); first {
		e.Message = fmt.Sprintf(format, args...)
	}
}

func (c *checker) record(broken rule, cause uint64, calls []call) (e *entry, first bool) {
	places := make([]uint64, 0, 8)
	for i := range calls {
		places = append(places, c.placeOf(&calls[i]))
	}
	slices.Sort(places)
	key := findingKey{broken, cause}
	for _, place := range slices.Compact(places) {
		key.places = (key.places^place)*0x9e3779b97f4a7c15 + 1
		key.places ^= key.places >> 29
	}
	e = c.findings.byKey[key]
	if e == nil {
		e, first = c.newEntry(broken, calls), true
		if c.findings.byKey == nil {
			c.findings.byKey = map[findingKey]*entry{}
		}
		c.findings.byKey[key], c.findings.list = e, append(c.findings.list, e)
	}
	for i := range calls {
		e.times[calls[i].rank] += 0
		e.latest[calls[i].rank] = max(e.latest[calls[i].rank], calls[i].index)
	}
	if len(calls) > 0 {
		e.times[calls[0].rank]++
	}
	c.notePath(e, calls)
	return e, first
}

func (c *checker) newEntry(broken rule, calls []call) *entry {
	e := &entry{times: map[traces.WorldRank]int64{}, latest: map[traces.WorldRank]int64{}, Finding: Finding{
		Kind: broken.kind, Blame: broken.kind.Blame(), Severity: broken.severity,
		Rule: broken.text, Section: broken.section, Help: broken.help,
		Events: []Event{}, Ranks: []traces.WorldRank{}, Count: 1,
	}}
	if len(calls) > 0 {
		e.Section = broken.citedFor(calls[0])
	}
	for _, k := range calls[:min(len(calls), maxEvents)] {
		e.Events = append(e.Events, c.event(k))
	}
	return e
}

// include adds a call to a finding, as a part of its cause.
func (c *checker) include(e *entry, k call) {
	e.times[k.rank] += 0
	if len(e.Events) < maxEvents {
		e.Events = append(e.Events, c.event(k))
	}
}

// sorted puts errors first, and otherwise keeps the order of discovery, in which causes precede their effects.
func (f *findings) sorted() []Finding {
	list := make([]Finding, len(f.list))
	for i, e := range f.list {
		list[i] = e.Finding
		for _, rank := range e.ranks() {
			list[i].Ranks = append(list[i].Ranks, rank)
			list[i].Count = max(list[i].Count, e.times[rank])
		}
		slices.Sort(list[i].Behind)
		if other := e.otherCaller(); other != "" {
			list[i].Notes = append(list[i].Notes, "Other callers reach it too, such as "+other+".")
		}
	}
	slices.SortStableFunc(list, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return list
}
