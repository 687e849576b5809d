package check

import (
	"math"
	"strings"

	"github.com/rndv-project/rndv/internal/base/idmap"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// survey reads a process's calls in advance, to learn which of its threads uses which envelope.
func (c *checker) survey(first *rank) {
	all, cursor := first.threads, c.trace.Cursor(first.id)
	all.users = map[stream]*rank{}
	var receives []stream
	use := func(r *rank, s stream) {
		user, seen := all.users[s]
		switch {
		case !seen:
			all.users[s] = r
			if !s.sends && s.isOfMessages() {
				receives = append(receives, s)
			}
		case user != r && user != nil:
			all.users[s] = nil
			c.contest(s)
		}
	}
	post := func(r *rank, e *traces.Event, pick choice) {
		if s, valid := c.streamOf(r, e.Comm, &e.Send, true); valid && e.Call.Sends() {
			use(r, s)
		}
		if s, valid := c.streamOf(r, e.Comm, &e.Recv, false); valid && mpi.Of(e.Call).On(mpi.Recv)&mpi.Peer != 0 {
			if pick.known && pick.Fate == traces.Matched && s.hasWildcard() {
				s.envelope = envelope{pick.Source, pick.Tag}
			}
			use(r, s)
		}
	}
	var templates idmap.Map[*traces.Event]
	var life life
	for e := cursor.Next(); e != nil; e = cursor.Next() {
		r, row := c.threadOf(first, e.Thread), mpi.Of(e.Call)
		r.thread.unread++
		switch m := c.member(r, e.Comm); {
		case row.Class == mpi.Lifecycle:
			life.follow(e)
		case e.Call.Persistent():
			templates.Set(int32(e.Request), new(e.Clone()))
		case e.Call == traces.Start || e.Call == traces.Startall:
			for i, id := range e.Requests {
				if made := templates.Get(int32(id)); made != nil && mpi.Of(made.Call).Class == mpi.Transfer {
					post(r, made, choiceAt(e, i))
				}
			}
		case row.Class == mpi.Transfer || row.Class == mpi.Probe && e.Misses == 0 && (!e.Pending || !e.Call.Polls()):
			post(r, e, receiveChoice(e))
		case row.IsCollective() && !e.Call.OverNewComm() && m != nil:
			use(r, collectivesOf(m))
		}
	}
	all.finalizes = life.isOver() || c.finalizesAtEnd()
	for _, open := range receives {
		for i := 0; i < len(receives) && open.hasWildcard(); i++ {
			if s := receives[i]; s.home == open.home && s.meets(open.envelope) && all.users[s] != all.users[open] {
				c.contest(open)
				break
			}
		}
	}
}

// collectivesOf returns the stream that stands for a member's collectives.
func collectivesOf(m *member) stream {
	return stream{home: m, envelope: envelope{source: traces.RootHere}}
}

func (s stream) isOfMessages() bool { return s.source != traces.RootHere }

// judgeThreadSafety judges what a process's threads did at once. Calls are listed as they return.
func (c *checker) judgeThreadSafety(first *rank) {
	type visit struct {
		call
		thread int32
		end    traces.Time
	}
	process, cursor := c.trace.Process(first.id), c.trace.Cursor(first.id)
	latest, r := map[subject]visit{}, &rank{id: first.id}
	for e := cursor.Next(); e != nil; e = cursor.Next() {
		r.event, r.index, r.procedure = e, cursor.Index(), c.names.Procedure(e)
		now, row := visit{r.withArguments(), e.Thread, e.Start + e.Duration}, mpi.Of(e.Call)
		if e.Pending {
			now.end = math.MaxInt64
		}
		alone := func(s subject, broken rule, format string) {
			if e.Misses > 0 || e.Start == 0 || e.Guessed {
				return // a run of failed polls has no one time
			}
			if other := latest[s]; other.thread != e.Thread && other.end > e.Start {
				c.flagf(broken, []call{other.call, now.call}, format, first.id)
			}
			latest[s] = now
		}
		switch level := process.ThreadLevel; {
		case process.ThreadMultiple || level == "" || !needsInit(e):
		case level == "serialized":
			alone(subject{}, ruleThreadLevel, "two threads of rank %d are in MPI at once, and the level is MPI_THREAD_SERIALIZED")
			continue
		case e.Thread != 0:
			c.flagf(ruleThreadLevel, []call{now.call}, "another thread than the main one calls MPI on rank %d, and the level is MPI_THREAD_%s",
				first.id, strings.ToUpper(level))
			continue
		}
		if row.Takes(mpi.NewRequest) {
			delete(latest, subject{mpi.Request, int32(e.Request)})
		}
		for _, id := range e.Requests {
			if id >= 0 && e.Call.Completes() && !row.Peeks {
				alone(subject{mpi.Request, int32(id)}, ruleThreadConflict, "two threads of rank %d wait on or test one request at once")
			}
		}
		if row.IsCollective() && !e.Call.OverNewComm() && !row.OneSided() && e.Comm >= 0 {
			alone(subject{mpi.Comm, int32(e.Comm)}, ruleThreadConflict, "two threads of rank %d are in collectives on one handle at once")
		}
	}
}
