// Package ptl models a Portals 4 network interface: an adapter that matches.
//
// A put or get names a portal and 64 match bits. The target's adapter gives it
// to the first entry on the portal's priority list that matches. One that
// finds none goes to the overflow list and leaves an unexpected header, which
// a later entry claims. All of that happens without the target's processor.
//
// Two things differ from the specification. Searches return their answer
// instead of an event. And flow control disables a portal for each initiator
// separately, so that recovery needs no barrier among all of them.
package ptl

import (
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/matchbits"
)

// Portals is the size of each interface's portal table.
const Portals = 4

// AnySource lets an entry match every initiator.
const AnySource = -1

// A Layout is scattered memory, as an entry or descriptor with PTL_IOVEC has.
type Layout interface {
	Gather(memory *hwmodel.Memory, offset int64, p []byte)
	Scatter(memory *hwmodel.Memory, offset int64, p []byte)
}

// A Region is Length bytes at Addr, or in Layout if that is set.
type Region struct {
	Addr   hwmodel.Addr
	Length int64
	Layout Layout
}

// List is one of a portal's two lists.
type List uint8

// The lists.
const (
	Priority List = iota
	Overflow
)

// Options are an entry's PTL_ME_* flags.
type Options uint8

// The options.
const (
	AcceptPut   Options = 1 << iota
	AcceptGet           // an entry that matches, and lacks the right, refuses the operation
	UseOnce             // the first match unlinks it
	ManageLocal         // each put lands after the one before
)

// A Match says which operations an entry or a search accepts.
type Match struct {
	Bits, Ignore uint64
	Source       int // a host, or AnySource
}

func (m Match) pattern() matchbits.Pattern {
	p := matchbits.Pattern{Key: matchbits.Key{Bits: m.Bits, ID: uint32(m.Source)}, Ignore: matchbits.Key{Bits: m.Ignore}}
	if m.Source == AnySource {
		p.Ignore.ID = matchbits.AnyID
	}
	return p
}

// An Entry is a match list entry. Its owner must not change it while it is linked.
type Entry struct {
	Match
	Region
	Options Options
	MinFree int64 // with ManageLocal, it unlinks itself when less is left
	User    any   // comes back in its events

	portal  *portal
	handle  matchbits.Handle // on the priority list
	linked  bool
	used    int64 // the local offset
	headers int   // unexpected messages whose data is in it
}

// Linked reports whether the entry is on a list.
func (e *Entry) Linked() bool { return e.linked }

// Holds returns the number of unexpected messages whose data is in the entry.
func (e *Entry) Holds() int { return e.headers }

type portal struct {
	priority   matchbits.Patterns[*Entry]
	overflow   []*Entry // in order; the first nearly always matches
	unexpected matchbits.Keys[header]
	disabled   map[int]bool // by initiator
}

// A header is what is kept of an operation that went to the overflow list.
type header struct {
	event Event
	entry *Entry
}

// An NI is one host's network interface.
type NI struct {
	host    *hwmodel.Host
	network *network
	portals [Portals]*portal
	links   map[int]*hwmodel.Link
	events  []Event
	polled  int
}

type network struct {
	interfaces []NI
	scratch    [hwmodel.PageSize]byte
}

// New returns an interface for each of a fabric's first hosts.
func New(fabric *hwmodel.Fabric, hosts int) []*NI {
	net := &network{interfaces: make([]NI, hosts)}
	all := make([]*NI, hosts)
	for i := range all {
		net.interfaces[i] = NI{host: fabric.Host(i), network: net, links: map[int]*hwmodel.Link{}}
		all[i] = &net.interfaces[i]
	}
	return all
}

func (ni *NI) portal(index int) *portal {
	if ni.portals[index] == nil {
		ni.portals[index] = new(portal)
	}
	return ni.portals[index]
}

// Append is PtlMEAppend. An entry for the priority list first claims the
// unexpected headers that it matches; if one uses it up, it is never linked.
func (ni *NI) Append(index int, list List, e *Entry) {
	p := ni.portal(index)
	ni.host.Spend(ni.host.Fabric.PostCost)
	e.portal, e.used, e.handle = p, 0, matchbits.None
	if list == Overflow {
		e.linked, p.overflow = true, append(p.overflow, e)
		return
	}
	for h := p.unexpected.First(e.pattern()); h != matchbits.None; h = p.unexpected.First(e.pattern()) {
		claimed := p.unexpected.Remove(h)
		claimed.event.User = e.User
		ni.push(claimed.event)
		ni.release(claimed.entry)
		if e.Options&UseOnce != 0 {
			return
		}
	}
	e.linked, e.handle = true, p.priority.Append(e.pattern(), e)
	ni.push(Event{Kind: Link, User: e.User, Initiator: ni.host.ID, Label: hwmodel.NoLabel})
}

// release notes that one of an overflow entry's messages has been claimed.
func (ni *NI) release(e *Entry) {
	e.headers--
	if e.headers == 0 && !e.linked {
		ni.push(Event{Kind: AutoFree, User: e.User, Initiator: ni.host.ID, Label: hwmodel.NoLabel})
	}
}

// Unlink is PtlMEUnlink. It fails if the entry has already been used up.
func (ni *NI) Unlink(e *Entry) bool {
	switch {
	case !e.linked:
		return false
	case e.handle != matchbits.None:
		e.portal.priority.Remove(e.handle)
	default:
		i := slices.Index(e.portal.overflow, e)
		e.portal.overflow = slices.Delete(e.portal.overflow, i, i+1)
	}
	e.linked = false
	return true
}

// Search is PtlMESearch with PTL_SEARCH_ONLY. It returns the PutOverflow event
// that an entry with this match would get.
func (ni *NI) Search(index int, m Match) (Event, bool) {
	p := ni.portal(index)
	if h := p.unexpected.First(m.pattern()); h != matchbits.None {
		return p.unexpected.Value(h).event, true
	}
	return Event{}, false
}

// SearchDelete is PtlMESearch with PTL_SEARCH_DELETE: it also claims the header.
// If accept is not nil, it passes over those whose header data accept refuses.
func (ni *NI) SearchDelete(index int, m Match, accept func(headerData uint64) bool) (Event, bool) {
	p := ni.portal(index)
	for h := range p.unexpected.Matching(m.pattern()) {
		if accept == nil || accept(p.unexpected.Value(h).event.HeaderData) {
			claimed := p.unexpected.Remove(h)
			ni.release(claimed.entry)
			return claimed.event, true
		}
	}
	return Event{}, false
}

// Len returns the lengths of a portal's priority list and of its unexpected headers.
func (ni *NI) Len(index int) (priority, unexpected int) {
	return ni.portal(index).priority.Len(), ni.portal(index).unexpected.Len()
}

// Enable is PtlPTEnable, for one initiator.
func (ni *NI) Enable(index, initiator int) { delete(ni.portal(index).disabled, initiator) }

// Entries returns one of a portal's lists, in order.
func (ni *NI) Entries(index int, list List) []*Entry {
	if list == Overflow {
		return slices.Clone(ni.portal(index).overflow)
	}
	return slices.Collect(ni.portal(index).priority.Values)
}

// Unexpected returns a portal's unexpected headers, oldest first, as the events that they will become.
func (ni *NI) Unexpected(index int) (events []Event) {
	for h := range ni.portal(index).unexpected.Values {
		events = append(events, h.event)
	}
	return events
}
