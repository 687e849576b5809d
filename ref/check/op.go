package check

import (
	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// op is one operation: a send, a receive, a probe, or a rank's part in a collective. It fills four cache lines exactly.
type op struct {
	call
	owner *rank
	twin  *op // the receive of a nonblocking sendrecv
	order int64
	start traces.Time
	clock *race.Clock

	progress
	matching
	contents

	round *round // of a collective

	// detail is a collective's *delivery, the *transfer of a window's or a file's request, the *lockEpoch that
	// a call waits for, the *epochAtTarget that a message ends, or the thread, as a *rank, whose turn comes first.
	detail any
}

// progress is how far an operation has come.
type progress struct {
	stall    *stall // which it was released from, to be reported once it finds its match
	needs    need   // of a collective
	interest interest
	marks    mark
	done     bool // the strictest library may complete it now
}

// interest is what an operation is to its owner.
type interest uint8

const (
	active  interest = iota
	awaited          // the owner is blocked on it
	retired          // the owner has seen the last of it
)

// mark is something that has happened to an operation, and that bears on what is held against it.
type mark uint8

const (
	cancelTried mark = 1 << iota
	perhapsDone      // the trace does not say whether its owner has completed it
	spoiled          // the program's own mistake explains wrong bytes
	forced           // the real run completed it, though it could not have
	inDeadlock
	resumed // a buffered send that its owner had seen the last of, and that a flush waits for
	unready // a partitioned send, some of whose partitions are
)

func (p *progress) is(m mark) bool { return p.marks&m != 0 }

// matching is an operation's place among the messages of a communicator (3.5).
type matching struct {
	// home is a send's destination, and the owner for the rest. It is nil if there is no peer.
	home *member
	// envelope is what it matches on. A status narrows it, so a wildcard is left only
	// where the trace does not give the choice.
	envelope     envelope
	partner      *op
	next         *op // in its channel
	older, newer *op // among the unmatched sends of its sender
	mode         traces.SendMode
	queued       bool // a mailbox or a round holds it
	started      bool // a receive has its buffer, which after a matched probe comes only with MPI_Mrecv
	unpaired     bool // the trace cannot decide its partner
}

// contents is what an operation carries, and where.
type contents struct {
	bytes   int64
	payload digest // what a send held at first
	result  result
	regions [2]*region
	overrun *overrun
}

type digest struct {
	value uint32
	known bool
}

func digestOf(p *traces.Payload) digest {
	if !p.HasDigest && len(p.Data) > 0 {
		return digest{traces.Digest(p.Data), true}
	}
	return digest{p.Digest, p.HasDigest}
}

// result is what the library reported of an operation.
type result struct {
	bytes     int64 // negative if not known
	payload   digest
	seen      bool
	hasStatus bool
	truncated bool
	failed    bool // its call returned some error
}

// newOp returns an operation of the rank's current call, with one side's arguments.
func (c *checker) newOp(r *rank, s calltext.Side, b *traces.Buffer) *op {
	var o *op
	if last := len(c.spareOps) - 1; last >= 0 {
		o, c.spareOps = c.spareOps[last], c.spareOps[:last]
		*o = op{}
	} else {
		o = new(op)
	}
	r.posted++
	o.describe(r, s, b)
	o.owner, o.order, o.start = r, r.posted, r.event.Start
	o.clock = r.snapshot()
	return o
}

// newWholeOp returns an operation that stands for all of the rank's current call.
func (c *checker) newWholeOp(r *rank) *op {
	o := c.newOp(r, collectiveSide, &r.event.Send)
	o.call = r.withArguments()
	return o
}

// complete lets o finish, and wakes its owner if that was all it lacked.
func (c *checker) complete(o *op) {
	if o.done {
		return
	}
	o.done = true
	if r := o.owner; o.interest == awaited {
		r.missing--
		if r.missing == 0 && r.state == blocked {
			c.wake(r)
		}
	}
}

// retire ends the owner's interest in o.
func (c *checker) retire(o *op) {
	c.untrack(o)
	if o.overrun != nil {
		c.judgeOverrun(o)
	}
	if o.detail != nil {
		c.endTransfer(o)
	}
	o.interest = retired
	c.recycle(o)
}

// recycle judges a message once both its ends have retired, and reuses their memory.
func (c *checker) recycle(o *op) {
	switch p := o.partner; {
	case o.interest != retired || o.queued:
	case p == nil:
		c.spareOps = append(c.spareOps, o)
	case p.interest == retired:
		c.judgePair(o)
		c.spareOps = append(c.spareOps, o, p)
	}
}
