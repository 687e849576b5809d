package check

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/ref/internal/race"
	"github.com/rndv-project/rndv/traces"
)

// signalSize is the most that a rank can poll in one load.
const signalSize = 8

// noteSignal logs an access through which one rank may tell another to go on.
func (c *checker) noteSignal(r *rank, e *traces.Event, x *access) {
	if x.Kind != race.Read {
		c.writeFlags(r, e, x)
	}
	if x.High-x.Low > signalSize || x.Local && (!c.rma.SeesLoads || e.Call != traces.Load) {
		return
	}
	s := race.Signal{Point: x.Point, Word: race.Word{Owner: x.Target, At: x.Low &^ (signalSize - 1)}, Clock: x.Issued}
	s.Releases = x.Kind == race.Atomic || x.Kind != race.Read && (!c.rma.SeesLoads || x.Kind == race.Accumulate)
	s.Acquires = x.Kind == race.Read || x.Kind == race.Atomic && !e.Access.Notifies
	c.rma.Signal(s)
}

// closesEpoch reports whether every rank is inside a round, and none can leave it before all have come.
func (c *checker) closesEpoch(rd *round) bool {
	return c.holdsAll(rd) && !slices.ContainsFunc(rd.parts, func(p part) bool { return p.op.needs != needsEveryone })
}

// judgeEpoch judges the accesses since the last barrier of all ranks.
func (c *checker) judgeEpoch() {
	s := c.rma
	s.Judge()
	if s.Exact && c.causal {
		var epoch []*access
		for _, x := range s.Epoch() {
			epoch = append(epoch, x.Detail.(*access))
		}
		c.judgeValues(epoch)
	}
	s.EndEpoch()
}

var verbs = [...]string{"reads", "writes", "accumulates into", "updates"}

func (c *checker) flagRace(x, y *access, at traces.Addr) {
	if x.rank != y.rank && y.Issued.Has(x.point()) == x.Issued.Has(y.point()) && x.rank > y.rank ||
		x.Issued != nil && x.Issued.Has(y.point()) {
		x, y = y, x
	}
	f := c.flag(ruleRMARace, x.call, y.call)
	if f == nil {
		return
	}
	f.Message = fmt.Sprintf("rank %d %s and rank %d %s the same memory of rank %d, in no order",
		x.rank, verbs[x.Kind], y.rank, verbs[y.Kind], x.Target)
	f.Notes = []string{fmt.Sprintf("Both touch the byte at %#x.", at)}
	f.Touched = touchedNear(int64(at), &x.Access, &y.Access)
	if y.Issued != nil && y.Issued.Has(x.point()) {
		f.Notes = append(f.Notes, "The first call begins before the second, but no wait or fence has completed it by then.")
	}
}
