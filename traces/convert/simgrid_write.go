package convert

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/internal/calls/calltext"
	"github.com/rndv-project/rndv/internal/calls/program"
	"github.com/rndv-project/rndv/internal/host/atomicfile"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// WriteSimGrid writes a time-independent trace as SimGrid does: an index at path, and
// one file for each rank in the folder path + "_files". Sizes are in bytes, and a
// nanosecond outside MPI is a flop. It returns how many calls the format cannot say.
func WriteSimGrid(path string, t *traces.Trace) (leftOut int, err error) {
	p, err := program.Load(t)
	if err == nil && slices.ContainsFunc(p.Ops, func(o program.Op) bool { return o.Matches() && !o.Decided }) {
		p, err = loadRun(t) // SimGrid's replay has no wildcards
	}
	if err == nil {
		err = os.MkdirAll(path+"_files", 0o777)
	}
	var index strings.Builder
	for rank := traces.WorldRank(0); err == nil && int(rank) < t.Ranks; rank++ {
		name := filepath.Join(path+"_files", fmt.Sprintf("rank-%d.txt", rank))
		index.WriteString(name + "\n")
		err = atomicfile.Write(name, func(out io.Writer) error {
			w := simgridWriter{Program: p, out: out, rank: rank, open: map[program.OpID]bool{}}
			defer func() { leftOut += w.leftOut }()
			return w.writeRank()
		})
	}
	if err != nil {
		return 0, err
	}
	return leftOut, atomicfile.Write(path, func(out io.Writer) error {
		_, err := io.WriteString(out, index.String())
		return err
	})
}

type simgridWriter struct {
	*program.Program
	out     io.Writer // a buffer that keeps its error
	rank    traces.WorldRank
	open    map[program.OpID]bool
	leftOut int
}

var unbracket = strings.NewReplacer("[", "", "]", "")

func (w *simgridWriter) action(words ...any) {
	fmt.Fprint(w.out, w.rank, " ", unbracket.Replace(fmt.Sprintln(words...)))
}

func (w *simgridWriter) writeRank() error {
	w.action("init")
	var idleSince traces.Time
	cursor := w.Trace.Cursor(w.rank)
	for e := cursor.Next(); e != nil; e = cursor.Next() {
		if gap := e.Start - idleSince; idleSince > 0 && gap > 0 {
			w.action("compute", int64(gap))
		}
		idleSince = e.Start + e.Duration
		if e.Call == traces.Compute {
			w.action("compute", int64(e.Duration))
		}
		if e.Start == 0 {
			idleSince = 0
		}
		c := &w.Calls[w.rank][cursor.Index()]
		switch {
		case e.Call.Collective():
			w.collective(e)
		case e.Call == traces.Unmodelled || e.Extra != nil && e.Call != traces.CartCreate && e.Call != traces.GroupCreate:
			w.leftOut++
		default:
			w.messages(c, e)
		}
	}
	if len(w.open) > 0 {
		w.action("waitall")
	}
	w.action("finalize")
	return cursor.Err()
}

func (w *simgridWriter) messages(c *program.Call, e *traces.Event) {
	first, end := c.Posted()
	for id := first; id < end; id++ {
		o := &w.Ops[id]
		if !o.Matches() || (o.Side != calltext.Send && !o.Takes) {
			continue
		}
		name, size := "send", o.Bytes
		if o.Takes {
			name = "recv"
			if o.Partner != program.NoOp {
				size = w.Ops[o.Partner].Bytes
			}
		}
		if blocking := end-first == 1 && o.DoneAt == o.Index && o.Mode != traces.Buffered; !blocking {
			name, w.open[id] = "i"+name, true
		}
		w.action(name, simgridPeer(o), simgridTag(o), size)
	}
	waits := slices.DeleteFunc(slices.Clone(w.Waits(c)), func(wait program.Wait) bool {
		return !w.open[wait.Op] || w.Ops[wait.Op].Mode == traces.Buffered || (!wait.Chosen && (!e.Call.Chooses() || w.Trace.Kind != traces.Scenario))
	})
	if len(waits) > 1 && len(waits) == len(w.open) {
		w.action("waitall")
		clear(w.open)
		return
	}
	for _, wait := range waits {
		o := &w.Ops[wait.Op]
		delete(w.open, wait.Op)
		if o.Takes {
			w.action("wait", simgridPeer(o), o.Rank, simgridTag(o))
		} else {
			w.action("wait", o.Rank, o.Source, o.Tag)
		}
	}
}

// simgridPeer and simgridTag write a wildcard as what it got, where the trace says that.
func simgridPeer(o *program.Op) traces.WorldRank {
	if o.Source == program.AnyPeer {
		return simgridNoRank
	}
	return o.Source
}

func simgridTag(o *program.Op) int32 {
	if o.GotTag == traces.AnyTag {
		return simgridAnyTag
	}
	return o.GotTag
}

// blocks returns the bytes for each rank, and their sum.
func (w *simgridWriter) blocks(b *traces.Buffer) (sizes []int64, sum int64) {
	for peer := range w.Trace.Ranks {
		count, id := b.Count, b.Type
		if peer < len(b.Counts) {
			count = b.Counts[peer]
		}
		if peer < len(b.Types) {
			id = b.Types[peer]
		}
		sizes = append(sizes, 0)
		if id != traces.NullType {
			sizes[peer] = count * w.Names.Types[id].Size()
		}
		sum += sizes[peer]
	}
	return sizes, sum
}

// collective writes one of all ranks. The format has no communicators, and no nonblocking collectives.
func (w *simgridWriter) collective(e *traces.Event) {
	peers := w.Names.Comms.Peers(w.rank, e.Comm)
	if len(peers) != w.Trace.Ranks || !slices.IsSorted(peers) || mpi.Of(e.Call).Form != mpi.Blocking || mpi.Of(e.Call).Flow == mpi.Neighbors {
		w.leftOut++
		return
	}
	sent, sentSum := w.blocks(&e.Send)
	received, receivedSum := w.blocks(&e.Recv)
	if e.Send.Place == traces.InPlace {
		sent, sentSum = received, receivedSum
	}
	name, one := e.Call.String(), max(sent[w.rank], received[w.rank])
	switch e.Call {
	case traces.Barrier:
		w.action(name)
	case traces.Bcast:
		w.action(name, one, int(e.Root))
	case traces.Reduce:
		w.action(name, one, 0, int(e.Root))
	case traces.Allreduce, traces.Scan, traces.Exscan:
		w.action(name, one, 0)
	case traces.Allgather, traces.Alltoall:
		w.action(name, one, one)
	case traces.Gather, traces.Scatter:
		w.action(name, one, one, int(e.Root))
	case traces.Gatherv:
		w.action(name, one, received, int(e.Root))
	case traces.Scatterv:
		w.action(name, sent, one, int(e.Root))
	case traces.Allgatherv:
		w.action(name, one, received)
	case traces.Alltoallv, traces.Alltoallw:
		w.action("alltoallv", sentSum, sent, receivedSum, received)
	default:
		w.action("reducescatter", received, 0)
	}
}
