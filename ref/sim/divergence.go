package sim

import (
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/traces"
)

// A divergence is what it takes to go on with a rank's calls after a choice has
// gone another way than in the trace, so that the run is still a legal one and
// still does the same work.
type divergence struct {
	renamed bool               // request names no longer mean what they do in the trace
	names   traces.RequestID   // new ones given out
	owed    []traces.RequestID // requests that the trace believes complete
	debts   map[debt][]match.CommRank
}

// A debt is a message that a wildcard took from a source ahead of its turn. The
// wildcard whose turn it was takes, in exchange, the message that was passed over.
type debt struct {
	comm *comm
	tag  int32
	took match.CommRank
}

func (r *rank) diverge(index int32, format string, args ...any) {
	result := &r.machine.result
	result.Diverged++
	if len(result.Divergences) < maxNotes {
		result.Divergences = append(result.Divergences, Note{traces.WorldRank(r.Rank), int64(index), fmt.Sprintf(format, args...)})
	}
}

func (r *rank) owe(c *comm, tag int32, took, passedOver match.CommRank) {
	if took == passedOver {
		return
	}
	if r.divergence.debts == nil {
		r.divergence.debts = map[debt][]match.CommRank{}
	}
	key := debt{c, tag, took}
	r.divergence.debts[key] = append(r.divergence.debts[key], passedOver)
}

// repaid returns the source to which a wildcard is pinned, given the recorded one.
func (r *rank) repaid(c *comm, tag int32, recorded match.CommRank, settle bool) match.CommRank {
	key := debt{c, tag, recorded}
	owed := r.divergence.debts[key]
	if len(owed) == 0 {
		return recorded
	}
	if settle {
		r.divergence.debts[key] = owed[1:]
	}
	return owed[0]
}

// newName returns a request name that no recorder and no likely person uses.
func (r *rank) newName() traces.RequestID {
	r.divergence.renamed = true
	r.divergence.names++
	return 1<<30 + r.divergence.names
}

func (r *rank) swapNames(a, b traces.RequestID) {
	r.divergence.renamed = true
	first, second := r.request(a), r.request(b)
	r.requests.Set(int32(a), second)
	r.requests.Set(int32(b), first)
}

// postpone keeps a request that the trace is done with, to wait for it later.
func (r *rank) postpone(id traces.RequestID) {
	q, name := r.request(id), r.newName()
	if q == nil {
		return
	}
	if q.template == nil {
		r.requests.Set(int32(id), nil)
		r.requests.Set(int32(name), q)
		id = name
	}
	r.divergence.owed = append(r.divergence.owed, id)
}

// settleBefore returns the wait that has to be put in before a call, or nil:
// before a persistent request is started again or freed, and before the end.
func (r *rank) settleBefore(e *traces.Event) *traces.Event {
	if e.Call != traces.Finalize && e.Call != traces.Start && e.Call != traces.Startall && e.Call != traces.RequestFree {
		return nil
	}
	var due []traces.RequestID
	r.divergence.owed = slices.DeleteFunc(r.divergence.owed, func(id traces.RequestID) bool {
		isDue := e.Call == traces.Finalize || slices.Contains(e.Requests, id)
		if isDue && r.activeRequest(id) != nil {
			due = append(due, id)
		}
		return isDue
	})
	if due == nil {
		return nil
	}
	return &traces.Event{Call: traces.Waitall, Requests: due, Site: e.Site, Thread: e.Thread}
}
