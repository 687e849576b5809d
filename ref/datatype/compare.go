package datatype

import "math"

// Verdict says how a send's signature fits a receive's.
type Verdict int

const (
	// Match means that the signatures agree as far as both go.
	Match Verdict = iota
	// Untyped means that they differ only where one has MPI_BYTE. That is against
	// the letter of the standard, and common in working programs.
	Untyped
	// Mismatch means that two different basic types meet.
	Mismatch
)

// String returns "match", "untyped" or "mismatch".
func (v Verdict) String() string { return spell(int(v), "match", "untyped", "mismatch") }

// Comparison is a verdict and, unless that is Match, the first place that earned it.
type Comparison struct {
	Verdict       Verdict
	Element       int64  // index among the basic elements that were sent
	Send, Receive string // the basic types there
}

// maxExcused bounds the stretches of byte or opaque data that Compare steps over.
const maxExcused = 1 << 12

// Compare judges the signature of a send against that of a receive, over the bytes
// that both have: whether the message is too long is for the caller to see. An empty
// message, or MPI_PACKED on either side, matches anything. It does not allocate.
//
// Mismatch is always certain. Signatures that within one period differ by byte or
// opaque data in over 4,096 separate places are judged on those places alone.
func Compare(send *Type, sendCount int64, receive *Type, receiveCount int64) Comparison {
	if send.signature == receive.signature || send.signature == nil || receive.signature == nil ||
		sendCount <= 0 || receiveCount <= 0 {
		return Comparison{}
	}
	a, _ := send.signature.unit()
	b, _ := receive.signature.unit()
	if a.same(b) || a.packed || b.packed {
		return Comparison{}
	}
	if a.terms == nil && b.terms == nil {
		return judge(a.basic, b.basic, 0)
	}
	// Both sides repeat, so nothing new happens after a common period.
	period := saturatingMul(a.size/gcd(a.size, b.size), b.size)
	return compare(a, b, min(period, saturatingMul(sendCount, send.Size()), saturatingMul(receiveCount, receive.Size())))
}

func compare(a, b *signature, length int64) Comparison {
	var result Comparison
	for at, excused := int64(0), 0; excused < maxExcused; excused++ {
		at = firstDifference(a, b, at, length)
		if at == length {
			break
		}
		x, y := a.elementAt(at), b.elementAt(at)
		here := judge(x.basic, y.basic, x.index)
		if here.Verdict == Mismatch {
			return here
		}
		if result.Verdict == Match {
			result = here
		}
		at += min(length-at, max(x.excuses(a), y.excuses(b), 1))
	}
	return result
}

// stretch returns for how many bytes from here s, repeated, is sure to hold this element's type.
func (e element) stretch(s *signature) int64 {
	if e.signature == s {
		return math.MaxInt64
	}
	return (e.ahead+1)*e.size - e.into
}

// excuses is the stretch of a type that cannot mismatch, and 0 for any other.
func (e element) excuses(s *signature) int64 {
	if e.basic != "byte" && e.basic != opaqueName {
		return 0
	}
	return e.stretch(s)
}

func judge(send, receive string, index int64) Comparison {
	switch {
	case send == receive || send == opaqueName || receive == opaqueName:
		return Comparison{}
	case send == "byte" || receive == "byte":
		return Comparison{Untyped, index, send, receive}
	}
	return Comparison{Mismatch, index, send, receive}
}

// nearbyStretches is how many are compared one by one, which is cheaper than a single bisection.
const nearbyStretches = 8

// firstDifference returns the first byte in [from, to) whose basic types differ, or else to.
func firstDifference(a, b *signature, from, to int64) int64 {
	for range nearbyStretches {
		x, y := a.elementAt(from), b.elementAt(from)
		if from == to || x.basic != y.basic {
			return from
		}
		from += min(to-from, x.stretch(a), y.stretch(b))
	}
	// The two hashes stay the same distance apart for as long as the bytes agree.
	aFrom, bFrom := a.prefix(from), b.prefix(from)
	agreeUpTo := func(end int64) bool { return addMod(a.prefix(end), bFrom) == addMod(b.prefix(end), aFrom) }
	if agreeUpTo(to) {
		return to
	}
	for to-from > 1 {
		if middle := from + (to-from)/2; agreeUpTo(middle) {
			from = middle
		} else {
			to = middle
		}
	}
	return from
}

func saturatingMul(a, b int64) int64 {
	var c checked
	if product := c.mul(a, b); !c.overflow {
		return product
	}
	return math.MaxInt64
}
