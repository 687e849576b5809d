package traces

import (
	"cmp"
	"slices"

	"github.com/rndv-project/rndv/internal/base/idmap"
)

// placedOutcome is an outcome with the index of the event that it belongs to.
type placedOutcome struct {
	event int64
	Outcome
}

// sortOutcomes orders a list by place, and keeps the first of those that share one.
func sortOutcomes(list []placedOutcome) []placedOutcome {
	order := func(a, b placedOutcome) int {
		return cmp.Or(cmp.Compare(a.event, b.event), cmp.Compare(a.Index, b.Index))
	}
	slices.SortStableFunc(list, order)
	return slices.CompactFunc(list, func(a, b placedOutcome) bool { return order(a, b) == 0 })
}

func appendOutcomes(b []byte, list []placedOutcome, base int64) []byte {
	b = appendInt(b, len(list))
	for _, o := range list {
		b = append(appendInt(b, o.event-base), byte(o.Fate))
		b = appendInt(appendInt(appendInt(b, o.Index), o.Source), o.Tag)
		base = o.event
	}
	return b
}

func scanOutcomes(s *scanner, list []placedOutcome, base int64) []placedOutcome {
	for range s.length() {
		base += s.int()
		o := placedOutcome{event: base}
		o.Fate = min(Fate(s.byte()), Undecided)
		o.Index = int32(s.int())
		o.Source = CommRank(s.int())
		o.Tag = int32(s.int())
		if s.failed {
			break
		}
		list = append(list, o)
	}
	return list
}

// posting is what the tracker remembers of a request.
type posting struct {
	event      int64
	slot       int32
	active     bool
	persistent bool
	wildcard   bool
	cancelling bool
}

// outcomeTracker follows one rank's requests from the call that posts each to the call that learns its fate.
type outcomeTracker struct {
	requests idmap.Map[posting]
	found    []placedOutcome
}

func (t *outcomeTracker) observe(e *Event, index int64) {
	switch c := e.Call; {
	case c.has(nonblocking | persistent):
		t.abandon(t.requests.Get(int32(e.Request)))
		t.requests.Set(int32(e.Request), posting{
			event: index, active: c.Nonblocking() && c.has(sends|receives) && c != Imrecv,
			persistent: c.Persistent(), wildcard: c.Receives() && e.Recv.HasWildcard(),
		})
	case c.Completes():
		for i := range e.Results {
			if r := &e.Results[i]; int(r.Index) < len(e.Requests) {
				t.complete(e.Requests[r.Index], r)
			}
		}
	case c.has(takesRequests) && !c.hasExtra():
		for slot, id := range e.Requests {
			p := t.requests.Get(int32(id))
			switch {
			case c == Cancel:
				p.cancelling = p.active
			case c == RequestFree:
				t.abandon(p)
				p = posting{}
			case p.persistent:
				t.abandon(p)
				p.event, p.slot, p.active, p.cancelling = index, int32(slot), true, false
			}
			t.requests.Set(int32(id), p)
		}
	}
}

func (t *outcomeTracker) complete(id RequestID, r *Result) {
	p := t.requests.Get(int32(id))
	if !p.active {
		return
	}
	switch {
	case r.Cancelled:
		t.settle(p, Outcome{Fate: Cancelled})
	case r.Error != Success && r.Error != ErrTruncate:
		t.settle(p, Outcome{Fate: Undecided})
	case r.HasStatus && (p.wildcard || p.cancelling):
		t.settle(p, Outcome{Source: r.Source, Tag: r.Tag})
	case p.cancelling && p.wildcard:
		t.settle(p, Outcome{Fate: Undecided})
	case p.cancelling:
		t.settle(p, Outcome{})
	}
	p.active = false
	t.requests.Set(int32(id), p)
}

// abandon gives up on a request whose result will never be seen.
func (t *outcomeTracker) abandon(p posting) {
	if p.active && p.cancelling {
		t.settle(p, Outcome{Fate: Undecided})
	}
}

func (t *outcomeTracker) settle(p posting, o Outcome) {
	o.Index = p.slot
	t.found = append(t.found, placedOutcome{p.event, o})
}

// finish ends the rank. If it went on unseen, any live request may have been cancelled later.
func (t *outcomeTracker) finish(wentOn bool) {
	for _, p := range t.requests.All {
		p.cancelling = p.cancelling || wentOn
		t.abandon(p)
	}
}
