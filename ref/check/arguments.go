package check

import (
	"fmt"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

// invalid reports an argument that the standard rules out. It returns false, as the validators do then.
func (c *checker) invalid(k call, format string, args ...any) bool {
	return c.refuse(ruleInvalidArgument, []call{k}, format, args...)
}

// refuse reports the current call, which comes first, for a mistake that a library may refuse it for.
func (c *checker) refuse(broken rule, calls []call, format string, args ...any) bool {
	c.current.invalidAt = c.current.index + 1
	c.flagf(broken, calls, format, args...)
	return false
}

// judgeRefusal takes the library's word for a bad argument that the trace does not show.
func (c *checker) judgeRefusal(r *rank, e *traces.Event) {
	if e.Error.BlamesArgument() && r.invalidAt != r.index+1 {
		c.invalid(r.withArguments(), "the library refused the call with MPI_ERR_%s", strings.ToUpper(e.Error.String()))
	}
}

func (c *checker) validComm(k call, m *member) bool {
	switch {
	case m != nil:
		return true
	case k.comm == traces.UnknownComm:
		c.undecided.unknownComm++
		return true
	case k.comm == traces.NullComm:
		return c.invalid(k, "the communicator is MPI_COMM_NULL, or has been freed")
	}
	return c.invalid(k, "rank %d is not a member of %s", k.rank, c.names.Comm(k.comm))
}

// validSide judges the arguments of a send, a receive or a probe.
func (c *checker) validSide(o *op, m *member, b *traces.Buffer) bool {
	k, isSend := &o.call, o.side == sendSide
	switch {
	case m == nil:
		return c.validComm(*k, m)
	case m.isPeer(b.Peer) || b.Peer == traces.ProcNull || (b.Peer == traces.AnySource && !isSend):
	case b.Peer == traces.AnySource || b.Peer == traces.RootHere:
		return c.invalid(*k, "the peer cannot be %s here", c.peerText(*k))
	default:
		return c.invalid(*k, "there is no rank %d in %s, which has ranks 0 to %d",
			b.Peer, c.names.Comm(k.comm), len(m.peers)-1)
	}
	switch limit := c.trace.TagUB; {
	case b.Tag == traces.AnyTag && isSend && b.Peer != traces.ProcNull:
		return c.invalid(*k, "a send needs a tag, not MPI_ANY_TAG")
	case b.Tag < 0 && b.Tag != traces.AnyTag:
		return c.invalid(*k, "the tag is negative: %d", b.Tag)
	case limit > 0 && b.Tag > limit:
		return c.invalid(*k, "the tag %d is over the library's MPI_TAG_UB of %d", b.Tag, limit)
	case b.Tag > leastTagUB:
		c.judgeLargeTag(*k)
	}
	if o.side == probeSide {
		return true
	}
	return c.validBuffer(k, b, b.Count, b.Type) && (o.mode != traces.Buffered ||
		b.Peer == traces.ProcNull || c.validBuffering(o, m))
}

// leastTagUB is the highest tag that every library must allow (3.2.3).
const leastTagUB = 32767

// judgeLargeTag warns of a tag that another library may refuse. One that lies
// just under MPI_TAG_UB was worked out from it, and will be there too.
func (c *checker) judgeLargeTag(k call) {
	if limit := c.trace.TagUB; k.peer != traces.ProcNull && (limit == 0 || limit-k.tag > leastTagUB) {
		if f := c.flag(ruleLargeTag, k); f != nil {
			f.Message = fmt.Sprintf("the tag %d is above %d, the highest that every library allows", k.tag, leastTagUB)
		}
	}
}

func (c *checker) validBuffer(k *call, b *traces.Buffer, count int64, id traces.TypeID) bool {
	switch {
	case count < 0:
		return c.invalid(*k, "the count is negative: %d", count)
	case count == 0:
		return true
	case id == traces.NullType:
		return c.invalid(*k, "the datatype is MPI_DATATYPE_NULL, or has been freed")
	case b.Uncommitted:
		return c.invalid(*k, "the datatype has not been committed")
	case c.size(count, id) < 0:
		return c.invalid(*k, "%d items of this datatype do not fit in any memory", count)
	case b.Place == traces.At && b.Addr == 0 && k.peer != traces.ProcNull && c.types.At(id).TrueLB() == 0 &&
		c.types.At(id).Size() > 0 && c.callFailed(c.current):
		// A scenario may use address 0, so this only explains a call that did not succeed.
		return c.invalid(*k, "the buffer is a null pointer")
	}
	return true
}

// callFailed reports whether r's call returned an error, or is where a real process stopped.
func (c *checker) callFailed(r *rank) bool {
	return r.event.Error != traces.Success ||
		(r.event.Pending && c.trace.Kind == traces.Recording && len(c.trace.Processes) > 0)
}

// validBuffering judges a buffered send that cannot fit even an empty buffer. A
// trace that never attaches one may just not say so, unless the call failed.
func (c *checker) validBuffering(o *op, m *member) bool {
	r := o.owner
	switch b := r.bufferFor(m); {
	case r.concurrent || b.unsure || o.bytes <= max(b.size, 0):
		return true
	case b.size > 0:
		return c.invalid(o.call, "the message of %d bytes does not fit the attached buffer of %d", o.bytes, b.size)
	case b.size == 0 || (c.callFailed(r) && !c.trace.Lacking(traces.LacksBeginning)):
		return c.invalid(o.call, "no buffer is attached for a buffered send")
	}
	return true
}
