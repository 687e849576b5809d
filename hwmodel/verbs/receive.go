package verbs

// A ReceiveQueue holds the buffers that incoming sends consume, oldest first.
// Given to several queue pairs, it is a shared receive queue.
type ReceiveQueue struct {
	pd      *PD
	runs    []bufferRun
	first   int // runs before this one are used up
	buffers int
	waiting []*QP // senders that found no buffer and retry without end
}

// A bufferRun is equal buffers that lie end to end, or one scatter list.
type bufferRun struct {
	SGE
	count int
	rest  []SGE
}

// NewReceiveQueue returns an empty receive queue.
func (pd *PD) NewReceiveQueue() *ReceiveQueue { return &ReceiveQueue{pd: pd} }

// Len returns the number of buffers posted and not yet consumed.
func (q *ReceiveQueue) Len() int { return q.buffers }

// Post adds count buffers like first that lie end to end.
func (q *ReceiveQueue) Post(first SGE, count int) { q.add(bufferRun{SGE: first, count: count}) }

// PostScatter adds one buffer made of several pieces.
func (q *ReceiveQueue) PostScatter(first SGE, rest ...SGE) {
	q.add(bufferRun{SGE: first, count: 1, rest: append([]SGE(nil), rest...)})
}

func (q *ReceiveQueue) add(run bufferRun) {
	if run.count <= 0 {
		return
	}
	if q.first > len(q.runs)/2 {
		q.runs, q.first = q.runs[:copy(q.runs, q.runs[q.first:])], 0
	}
	q.runs = append(q.runs, run)
	q.buffers += run.count
	for _, sender := range q.waiting {
		sender.link.Resume(q.pd.host.Now + q.pd.subnet.RNRTimer)
	}
	q.waiting = q.waiting[:0]
}

// take consumes the oldest buffer, and appends its pieces to list.
func (q *ReceiveQueue) take(list []SGE) []SGE {
	run := &q.runs[q.first]
	list = append(append(list, run.SGE), run.rest...)
	run.Addr = run.Addr.Plus(run.Length)
	run.count--
	if run.count == 0 {
		q.first++
	}
	q.buffers--
	return list
}
