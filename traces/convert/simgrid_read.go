package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/host/textfile"
	"github.com/rndv-project/rndv/traces"
)

func firstLine(start []byte) string {
	text, _ := io.ReadAll(textfile.AsUTF8(bytes.NewReader(start))) // a character that is cut in two does not matter here
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			return line
		}
	}
	return ""
}

var actionLine = regexp.MustCompile(`^\d+\s+[a-zA-Z_]+(\s|$)`)

func isActions(start []byte) bool { return actionLine.MatchString(firstLine(start)) }

// listed finds a file that an index names. SimGrid writes the path as seen from where it ran,
// but the files beside a copied index are the ones that belong to it.
func listed(index, name string) (string, bool) {
	dir := filepath.Dir(index)
	for _, path := range []string{filepath.Join(dir, name), filepath.Join(dir, filepath.Base(filepath.Dir(name)), filepath.Base(name)), name} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path, true
		}
	}
	return name, false
}

func importSimGrid(path string, start []byte, limits traces.Limits) ([]byte, error) {
	if isActions(start) {
		return readSimGrid([]piece{fileAt("", path)}, limits)
	}
	if _, found := listed(path, firstLine(start)); !found {
		return nil, nil
	}
	var pieces []piece
	var l line
	err := eachLine([]piece{fileAt("", path)}, &l, func() error {
		name := l.whole()
		file, found := listed(path, name)
		pieces = append(pieces, fileAt(name, file))
		if !found {
			return fmt.Errorf("the index lists %s, which is not there", name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return readSimGrid(pieces, limits)
}

// simgridTypes are SimGrid's datatypes by their numbers. A derived type is -1, without its size.
var simgridTypes = strings.Fields(`double int char short long float byte long_long signed_char unsigned_char unsigned_short unsigned
	unsigned_long unsigned_long_long long_double wchar c_bool int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t
	c_float_complex c_double_complex c_long_double_complex aint offset float_int long_int double_int short_int 2int`)

// SimGrid writes this for MPI_ANY_SOURCE and MPI_PROC_NULL alike, and that for MPI_ANY_TAG.
const (
	simgridNoRank = -333
	simgridAnyTag = -444
)

// simgridReader reads the actions. What it learns late, such as a higher rank, makes it start again.
type simgridReader struct {
	line
	header   traces.Header
	nulls    bool // some send goes to MPI_PROC_NULL, so a receive from no rank is likelier that than a wildcard
	stale    bool
	untagged []bool // by rank: the tags of its messages are dropped
	flops    int64  // of the reduction that has just been read
	writer   *traces.Writer
	types    map[int64]traces.TypeID
	ranks    []simgridRank
	lastType simgridType
	event    traces.Event
	requests []traces.RequestID
}

type simgridType struct {
	code int64
	id   traces.TypeID // 0 before the first
}

type simgridRank struct {
	open        []simgridRequest
	unsure      int // how many of open a wait-any has completed
	defaultType int64
	mailbox     simgridMailbox
}

type simgridRequest struct {
	from, to, tag int64
	id            traces.RequestID
}

func readSimGrid(pieces []piece, limits traces.Limits) ([]byte, error) {
	r := &simgridReader{header: traces.Header{
		Ranks: len(pieces), Payload: traces.PayloadNone, Lacks: []traces.Gap{traces.LacksCollectives, traces.LacksBuffers, traces.LacksCommunicators},
	}}
	if len(pieces) == 1 {
		err := eachLine(pieces, &r.line, func() error {
			r.header.Ranks = max(r.header.Ranks, int(r.number(0, 0))+1)
			return limits.CheckRanks(r.header.Ranks)
		})
		if err != nil {
			return nil, err
		}
	}
	r.untagged = make([]bool, r.header.Ranks)
	for {
		var file bytes.Buffer
		r.writer, r.types, r.stale, r.err = traces.NewWriter(&file, r.header), map[int64]traces.TypeID{}, false, nil
		r.lastType = simgridType{}
		r.ranks = slices.Repeat([]simgridRank{{defaultType: 6}}, r.header.Ranks)
		if err := eachLine(pieces, &r.line, r.readLine); err != nil {
			return nil, err
		}
		for rank := range r.ranks {
			r.freeOpen(traces.WorldRank(rank))
		}
		r.noteHoles()
		if err := r.writer.Close(); err != nil || !r.stale {
			return file.Bytes(), err
		}
	}
}

func (r *simgridReader) lacks(gap traces.Gap) {
	if !r.header.Lacking(gap) {
		r.header.Lacks, r.stale = append(r.header.Lacks, gap), true
	}
}

func (r *simgridReader) numbers(from int) (list []int64) {
	for i := 0; i < r.header.Ranks && r.err == nil; i++ {
		list = append(list, r.number(from+i, required))
	}
	return list
}

// side reads a count and a type from the given words.
func (r *simgridReader) side(b *traces.Buffer, rank *simgridRank, count, datatype int) {
	if code := r.number(datatype, rank.defaultType); code != r.lastType.code || r.lastType.id == 0 {
		r.lastType = simgridType{code, r.typeOf(code)}
	}
	b.Type = r.lastType.id
	if count >= 0 {
		b.Count = r.number(count, required)
	}
}

func (r *simgridReader) typeOf(code int64) traces.TypeID {
	if id, known := r.types[code]; known {
		return id
	}
	name := "packed"
	if uint64(code) < uint64(len(simgridTypes)) {
		name = simgridTypes[code]
	} else if code != 57 { // MPI_PACKED itself
		r.lacks(traces.LacksDatatypes)
		r.lacks(traces.LacksCalls)
	}
	r.types[code] = r.writer.AddType(traces.Type{Expr: name})
	return r.types[code]
}

func (r *simgridReader) envelope(b *traces.Buffer, me, peer, tag int64, sends bool) {
	b.Peer, b.Tag = traces.CommRank(peer), int32(tag)
	if peer == simgridNoRank && sends && !r.nulls {
		r.nulls, r.stale = true, true
		r.lacks(traces.LacksCalls)
	}
	if peer == simgridNoRank {
		b.Peer = traces.AnySource
		if r.nulls {
			b.Peer = traces.ProcNull
		}
	}
	if tag == simgridAnyTag {
		b.Tag = traces.AnyTag
	}
	r.count(me, b, sends)
}

func (r *simgridReader) readLine() error {
	if len(r.words) < 2 {
		return errors.New("an action is a rank and a name, such as: 0 send 1 0 1e6")
	}
	me := r.number(0, 0)
	if r.err != nil || uint64(me) >= uint64(len(r.ranks)) {
		return cmp.Or(r.err, fmt.Errorf("there is no rank %d among %d", me, len(r.ranks)))
	}
	name := r.word(1)
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			name[i] += 'a' - 'A'
		}
	}
	r.event, r.flops = traces.Event{}, 0
	if r.action(me, &r.ranks[me], name) && r.err == nil {
		r.writer.Write(traces.WorldRank(me), &r.event)
	}
	if r.flops > 0 {
		r.writer.Write(traces.WorldRank(me), &traces.Event{Call: traces.Compute, Duration: traces.Time(r.flops)})
	}
	return r.err
}

// transfer fills in a send or a receive.
func (r *simgridReader) transfer(me int64, rank *simgridRank, call traces.Call) {
	e, peer, tag := &r.event, r.number(2, required), r.number(3, required)
	b, request := &e.Send, simgridRequest{me, peer, tag, 0}
	e.Call = call
	if call.Receives() {
		b, request.from, request.to = &e.Recv, peer, me
	}
	r.side(b, rank, 4, 5)
	r.envelope(b, me, peer, tag, call.Sends())
	if call.Nonblocking() {
		if n := len(rank.open); n > 0 {
			request.id = rank.open[n-1].id + 1
		}
		e.Request, rank.open = request.id, append(rank.open, request)
	}
}

// action fills in the event, and reports whether there is one.
func (r *simgridReader) action(me int64, rank *simgridRank, name []byte) bool {
	switch e := &r.event; string(name) {
	case "isend":
		r.transfer(me, rank, traces.Isend)
	case "irecv":
		r.transfer(me, rank, traces.Irecv)
	case "send", "ssend", "bsend", "issend", "ibsend", "recv":
		call, _ := traces.CallNamed(string(name))
		r.transfer(me, rank, call)
	case "init":
		e.Call = traces.Init
		if len(r.words) > 2 {
			rank.defaultType = 0
		}
	case "finalize":
		r.freeOpen(traces.WorldRank(me))
		e.Call = traces.Finalize
	case "compute": // in flops, here on a host of a gigaflop a second
		e.Call, e.Duration = traces.Compute, traces.Time(max(r.number(2, required), 0))
	case "sleep":
		seconds, _ := strconv.ParseFloat(string(r.word(len(r.words)-1)), 64)
		e.Call, e.Duration = traces.Compute, traces.Time(max(0, min(seconds, 1e8))*1e9)
	case "sendrecv":
		e.Call = traces.Sendrecv
		r.side(&e.Send, rank, 2, 6)
		r.envelope(&e.Send, me, r.number(3, required), 0, true)
		r.side(&e.Recv, rank, 4, 7)
		r.envelope(&e.Recv, me, r.number(5, required), 0, false)
	case "wait", "test", "waitall", "waitany":
		return r.complete(rank, string(name))
	case "comm_size", "comm_split", "comm_dup", "location":
		return false
	default:
		r.collective(rank, string(name))
	}
	return true
}

func (r *simgridReader) complete(rank *simgridRank, name string) bool {
	e, from, to := &r.event, 0, len(rank.open)
	e.Call, _ = traces.CallNamed(name)
	switch {
	case (name == "wait" || name == "test") && len(r.words) > 4:
		wanted := simgridRequest{r.number(2, 0), r.number(3, 0), r.number(4, 0), 0}
		from = slices.IndexFunc(rank.open, func(q simgridRequest) bool { q.id = 0; return q == wanted })
		to = from + 1
	case name == "wait" || name == "test":
		from = to - 1
	case r.number(2, int64(to)) < int64(to-rank.unsure):
		r.lacks(traces.LacksCalls) // it does not say which requests
		from = to - int(max(r.number(2, 0), 0))
	}
	if from < 0 || from == to {
		return false
	}
	r.requests = r.requests[:0]
	for _, q := range rank.open[from:to] {
		r.requests = append(r.requests, q.id)
	}
	e.Requests = r.requests
	switch {
	case name == "test": // it does not say whether the test succeeded
		e.Misses = 1
	case name == "waitany" && rank.unsure+1 < len(rank.open) && len(rank.open) < 1024:
		rank.unsure++
	default:
		rank.open = slices.Delete(rank.open, from, to)
		rank.unsure = min(rank.unsure, len(rank.open))
	}
	return true
}

// freeOpen frees the requests that are left: the format has no word for that, or for a test that succeeded.
func (r *simgridReader) freeOpen(rank traces.WorldRank) {
	for _, q := range r.ranks[rank].open {
		r.writer.Write(rank, &traces.Event{Call: traces.RequestFree, Requests: []traces.RequestID{q.id}})
	}
	r.ranks[rank].open = nil
}

func (r *simgridReader) collective(rank *simgridRank, name string) {
	e, n := &r.event, r.header.Ranks
	e.Call, _ = traces.CallNamed(strings.Replace(name, "reducescatter", "reduce_scatter", 1))
	root := func(i int) { e.Root = traces.CommRank(r.number(i, 0)) }
	sides := func(sendCount, sendType, recvCount, recvType int) {
		r.side(&e.Send, rank, sendCount, sendType)
		r.side(&e.Recv, rank, recvCount, recvType)
	}
	switch e.Call {
	case traces.Barrier:
	case traces.Bcast:
		r.side(&e.Send, rank, 2, 4)
		root(3)
	case traces.Reduce:
		sides(2, 5, 2, 5)
		r.flops = r.number(3, 0)
		root(4)
	case traces.Allreduce, traces.Scan, traces.Exscan:
		sides(2, 4, 2, 4)
		r.flops = r.number(3, 0)
	case traces.Alltoall, traces.Allgather:
		sides(2, 4, 3, 5)
	case traces.Gather, traces.Scatter:
		sides(2, 5, 3, 6)
		root(4)
	case traces.Gatherv:
		sides(2, 4+n, -1, 5+n)
		e.Recv.Counts = r.numbers(3)
		root(3 + n)
	case traces.Scatterv:
		sides(-1, 4+n, 2+n, 5+n)
		e.Send.Counts = r.numbers(2)
		root(3 + n)
	case traces.Allgatherv:
		sides(2, 3+n, -1, 4+n)
		e.Recv.Counts = r.numbers(3)
	case traces.Alltoallv:
		sides(-1, 4+2*n, -1, 5+2*n)
		e.Send.Counts, e.Recv.Counts = r.numbers(3), r.numbers(4+n)
	case traces.ReduceScatter:
		sides(-1, 3+n, -1, 3+n)
		e.Recv.Counts, r.flops = r.numbers(2), r.number(2+n, 0)
	default:
		if e.Call == traces.Unmodelled && !isSimGridCall(name) {
			r.err = fmt.Errorf("%.40q is not one of SimGrid's actions", name)
		}
		*e = traces.Event{Name: name}
		r.lacks(traces.LacksCalls)
	}
}
