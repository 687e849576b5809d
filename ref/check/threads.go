package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// Each thread is a sequence of calls, and a blocking call blocks only its own (11.6.1). A trace does not show how
// threads order each other. So where two use one object, they take turns in the order that the run had. Another
// run might have had another, and so an impasse that rests on a turn is no finding.

// readAhead is how many of a process's calls are held for its threads, unless they cannot go on without more.
const readAhead = 1024

// threads deals the calls of one process to its threads.
type threads struct {
	cursor    *traces.Cursor
	all       []*rank
	byID      map[int32]*rank
	held      int
	running   int     // threads that have not ended
	begun     []*rank // of those, the ones that have been dealt a call, with some that have ended since
	starving  int
	outside   *rank // one that has ended
	last      milestone
	finalizes bool

	latest    map[subject]usage
	lifecycle milestone
	named     int32
	users     map[stream]*rank // nil where there are several
}

type thread struct {
	queue     []*queuedCall
	unread    int64
	starved   bool        // it has more calls, and none of them has been read
	read      milestone   // its last call that has been
	next      []milestone // what its next call to be read must follow
	after     []milestone // what its current call must follow
	entering  bool        // that call has not had its turn yet
	left      int64       // one more than the index of the last call that it has left
	followers []*op
}

type queuedCall struct {
	traces.Event
	index int64
	after []milestone
}

// milestone is a thread's return from a call.
type milestone struct {
	thread *rank
	index  int64
}

// subject is an object that calls take turns on.
type subject struct {
	role mpi.Role
	id   int32
}

// usage is the latest call on a subject. Requests and messages get names that are never reused.
type usage struct {
	milestone
	name int32
}

func (c *checker) hasConcurrentThreads(id traces.WorldRank) bool {
	return c.trace.Features(id)&traces.ManyThreads != 0 && c.trace.Process(id).ThreadMultiple
}

// active returns the threads that have begun and not ended.
func (all *threads) active() []*rank {
	all.begun = slices.DeleteFunc(all.begun, func(r *rank) bool { return r.state == finalized || r.state == openEnded })
	return all.begun
}

func (c *checker) startThreads() {
	for _, r := range c.ranks {
		if r == nil || c.trace.Features(r.id)&traces.ManyThreads == 0 {
			continue
		}
		c.judgeThreadSafety(r)
		if c.hasConcurrentThreads(r.id) && !r.concurrent {
			r.threads = &threads{cursor: r.cursor, byID: map[int32]*rank{}, latest: map[subject]usage{}, named: 1 << 30}
			c.threaded = append(c.threaded, r.threads)
			c.survey(r)
		}
	}
}

// threadOf returns a process's thread. The first to make a call is the rank itself.
func (c *checker) threadOf(first *rank, id int32) *rank {
	all := first.threads
	if all.byID[id] == nil {
		r := first
		if len(all.all) > 0 {
			r = &rank{process: first.process, id: first.id, index: -1}
			all.starving++
		}
		r.thread = &thread{starved: r != first}
		all.all, all.byID[id], all.running = append(all.all, r), r, all.running+1
	}
	return all.byID[id]
}

// eachThread is eachRank, with every thread of a rank that has several.
func (c *checker) eachThread(yield func(*rank) bool) {
	for r := range c.eachRank {
		if r.thread == nil && !yield(r) {
			return
		}
		if r.thread != nil && slices.ContainsFunc(r.threads.all, func(t *rank) bool { return !yield(t) }) {
			return
		}
	}
}

// deal reads a process's next call, and gives it to its thread.
func (c *checker) deal(all *threads) bool {
	e := all.cursor.Next()
	if e == nil {
		if err := all.cursor.Err(); err != nil {
			c.err = err
		}
		return false
	}
	r, k := all.byID[e.Thread], &queuedCall{Event: e.Clone(), index: all.cursor.Index()}
	t := r.thread
	k.after, t.next = t.next, nil
	if t.read.thread == nil {
		all.begun = append(all.begun, r)
		if all.last.thread != nil {
			k.after = append(k.after, all.last) // as if that thread had started this one
		}
	}
	t.read = milestone{r, k.index}
	if !k.Pending {
		all.last = t.read
	}
	all.takeTurns(r, k, c.keepsOrder(r.id))
	t.queue, t.unread, all.held = append(t.queue, k), t.unread-1, all.held+1
	if t.starved {
		t.starved, all.starving = false, all.starving-1
		c.wake(r)
	}
	return true
}

// takeTurns notes which calls of other threads a call must follow. Clocks, loads and stores need them all in the run's order.
func (all *threads) takeTurns(r *rank, k *queuedCall, inOrder bool) {
	here, row := r.thread.read, mpi.Of(k.Call)
	follow := func(m milestone) {
		if m.thread != nil && m.thread != r && m.thread.thread.left <= m.index {
			k.after = append(k.after, m)
		}
	}
	use := func(s subject) int32 {
		last, known := all.latest[s]
		if !known {
			return s.id
		}
		follow(last.milestone)
		if other := last.thread.thread; last.thread != r && !k.Pending && other.unread > 0 {
			other.next = append(other.next, here) // it may use the operation's buffer again
		}
		if !k.Pending {
			all.latest[s] = usage{here, last.name}
		}
		return last.name
	}
	create := func(s subject) int32 {
		all.named++
		all.latest[s] = usage{here, all.named}
		return all.named
	}
	share := func(s subject) {
		follow(all.latest[s].milestone)
		if !k.Pending {
			all.latest[s] = usage{milestone: here}
		}
	}
	follow(all.lifecycle)
	for i, id := range k.Requests {
		k.Requests[i] = traces.RequestID(use(subject{mpi.Request, int32(id)}))
	}
	if row.Takes(mpi.NewRequest) && k.Request >= 0 {
		k.Request = traces.RequestID(create(subject{mpi.Request, int32(k.Request)}))
	}
	if message := (subject{mpi.Message, int32(k.Message)}); takesMessage(k.Call) && k.Message >= 0 && k.Misses == 0 {
		k.Message = traces.MessageID(create(message))
	} else if row.Takes(mpi.Message) && row.Class == mpi.Transfer {
		k.Message = traces.MessageID(use(message))
	}
	if inOrder {
		share(subject{})
	}
	switch {
	case row.Class == mpi.Lifecycle && k.Call != traces.Abort:
		for _, other := range all.active() {
			follow(other.thread.read)
		}
		all.lifecycle = here
	case row.IsCollective() && !k.Call.OverNewComm() || row.Object != "" || row.Class == mpi.Partitioned:
		share(subject{mpi.Comm, int32(k.Comm)})
	case row.Section == "3.6" || row.Mode == mpi.Buffered:
		share(subject{role: mpi.Buffer})
	case k.Call == traces.Start || k.Call == traces.Startall:
		follow(all.latest[subject{role: mpi.Buffer}].milestone)
	}
}

// advanceThread moves a thread on to its next call, however far ahead that lies.
func (c *checker) advanceThread(r *rank) bool {
	t := r.thread
	for len(t.queue) == 0 && t.unread > 0 && c.deal(r.threads) {
	}
	if len(t.queue) == 0 {
		return false
	}
	k := t.queue[0]
	t.queue[0], t.queue, t.after = nil, t.queue[1:], k.after
	r.event, r.index, r.procedure = &k.Event, k.index, c.names.Procedure(&k.Event)
	r.threads.held--
	c.report.Calls++
	return true
}

// takeTurn reports whether a thread may enter its next call now.
func (c *checker) takeTurn(r *rank) bool {
	t := r.thread
	for !t.entering && len(t.queue) == 0 && t.unread > 0 && r.threads.held < readAhead && c.deal(r.threads) {
	}
	switch {
	case t.entering:
	case len(t.queue) == 0 && t.unread > 0 && c.err == nil:
		t.starved, r.threads.starving = true, r.threads.starving+1
		return false
	case !c.advanceThread(r):
		c.endThread(r)
		return false
	}
	for t.entering = true; len(t.after) > 0; {
		first := t.after[0]
		t.after = t.after[1:]
		if other := first.thread.thread; other.left <= first.index {
			o := &op{call: r.here(), owner: r, order: first.index, detail: first.thread}
			other.followers, r.waiting, r.missing, r.waitsAny = append(other.followers, o), r.waiting[:0], 0, false
			r.await(o)
			r.state = blocked
			c.stalls.noteBlocked(r)
			return false
		}
	}
	t.entering = false
	return true
}

// passTurn lets go on the threads that waited for r to leave its call.
func (c *checker) passTurn(r *rank) {
	t := r.thread
	t.left = r.index + 1
	t.followers = slices.DeleteFunc(t.followers, func(o *op) bool {
		if o.order < t.left {
			c.complete(o)
		}
		return o.done
	})
}

// feedThreads runs when nothing can move. It reads on, up to a limit, for the threads whose next calls lie far ahead.
func (c *checker) feedThreads(limit int) (fed bool) {
	for _, all := range c.threaded {
		for i := 0; i < readAhead && all.starving > 0 && all.held < limit && c.deal(all); i++ {
			fed = true
		}
	}
	return fed
}

// blockedThreads returns every thread that waits in a call, or for its turn.
func (c *checker) blockedThreads() (list []*rank) {
	for _, r := range c.ranks {
		switch {
		case r == nil:
		case r.thread != nil:
			list = append(list, r.threads.active()...)
		case r.state == blocked:
			list = append(list, r)
		}
	}
	return slices.DeleteFunc(list, func(r *rank) bool { return r.state != blocked })
}

// endThread ends a thread's calls. Until its process has finalized, it may still make any.
func (c *checker) endThread(r *rank) {
	r.state = openEnded
	if r.threads.finalizes {
		r.state = finalized
	}
	r.threads.running, r.threads.outside = r.threads.running-1, r
	if r.threads.running == 0 && r.threads.finalizes {
		c.judgeLeaks(r)
	}
}

// actor returns the thread of a process that is to make the next call of a stream, and whether no other could.
func (c *checker) actor(r *rank, on stream) (thread *rank, certain bool) {
	if r.thread == nil {
		return r, true
	}
	all := r.threads
	switch user := all.users[on]; {
	case user != nil && all.finalizes:
		return user, true
	case all.running == 0 || all.outside != nil && !all.finalizes:
		return all.outside, true
	case all.starving > 0:
		return r, false
	default:
		left := all.active()
		return cmp.Or(user, left[0]), len(left) == 1 || !slices.ContainsFunc(left, (*rank).hasCallsToCome)
	}
}

func (r *rank) hasCallsToCome() bool {
	return r.state == blocked && (!r.event.Pending || r.thread.entering)
}

// chooseLastThreads lets one thread stand for each process at its end: one that died or is stuck, or else the last.
func (c *checker) chooseLastThreads() {
	for _, all := range c.threaded {
		id := all.all[0].id
		exit := c.trace.Process(id).Exit
		weight := func(r *rank) int64 {
			switch {
			case r.event == nil:
				return -1
			case r.event.Call == traces.Abort ||
				r.event.Pending && exit != nil && strings.HasPrefix(exit.Call, c.mpiName(r.here())+"("):
				return 1 << 62
			case r.state == deadlocked:
				return 1 << 61
			}
			return r.index
		}
		c.ranks[id] = slices.MaxFunc(all.all, func(a, b *rank) int { return cmp.Compare(weight(a), weight(b)) })
	}
}
