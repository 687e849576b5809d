// Package seam lets a test alter the reference at a few named points, so that
// defective variants need no code of their own in it. The variants are in proptest.
package seam

import "github.com/rndv-project/rndv/ref/datatype"

// A Point is a place in the reference.
type Point uint8

// A Site is a point at which a variant may change a subject, given one more fact. Package at has the sites.
type Site[Subject, Detail any] Point

// Offer lets a variant change a subject.
func (s Site[Subject, Detail]) Offer(h *Hooks, subject *Subject, detail *Detail) {
	h.At(Point(s), subject, detail)
}

// With returns the variant that has a defect at the site.
func (s Site[Subject, Detail]) With(defect func(*Subject, *Detail)) *Hooks {
	return &Hooks{Change: func(at Point, subject, detail any) {
		if at == Point(s) {
			defect(subject.(*Subject), detail.(*Detail))
		}
	}}
}

// Resuming offers the cursor of a receive's IOV, and the entries left in it.
// It is here since package transport cannot import at.
const Resuming Site[datatype.Cursor, []datatype.Segment] = 0

// Replacing returns the variant that replaces the number of one point.
func Replacing(point Point, defect func(right, fact int64) int64) *Hooks {
	return &Hooks{Replace: func(at Point, right, fact int64) int64 {
		if at == point {
			return defect(right, fact)
		}
		return right
	}}
}

// The points at which Value offers a number to replace, with one more fact.
const (
	CTSWritten  Point = iota + 32 // ib: the protocol in a CTS; that in the RTS
	CTSRead                       // ib: the protocol that a sender finds in a CTS
	FinsAwaited                   // ib: how many FINs end an RPUT receive
	GetLength                     // portals: the length of a get; how much of the first part did not fit
	BytesLanded                   // portals: a long message's count; the part of it that the get brought
	FlagDelay                     // armci: the bytes of a put still to come after this chunk, which carries the flag if 0; the bytes before it
)

// Hooks is a variant. The reference runs with nil.
type Hooks struct {
	Change  func(at Point, subject, detail any)
	Replace func(at Point, right, fact int64) int64
}

// At is what [Site.Offer] calls. Both arguments are pointers, so that nothing is allocated.
func (h *Hooks) At(at Point, subject, detail any) {
	if h != nil && h.Change != nil {
		h.Change(at, subject, detail)
	}
}

// Value returns the right number, or what a variant makes of it.
func (h *Hooks) Value(at Point, right, fact int64) int64 {
	if h == nil || h.Replace == nil {
		return right
	}
	return h.Replace(at, right, fact)
}
