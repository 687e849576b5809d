package convert

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/textfile"
	"github.com/rndv-project/rndv/traces"
)

func firstLine(start []byte) string {
	text, _ := io.ReadAll(textfile.AsUTF8(bytes.NewReader(start))) // a character that is cut in two does not matter here
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return line
		}
	}
	return ""
}

var actionLine = regexp.MustCompile(`^\d+\s+[a-zA-Z_]+(\s|$)`)

func isActions(start []byte) bool { return actionLine.MatchString(firstLine(start)) }

// listed finds a file that an index names. SimGrid writes the path as seen from where it ran.
func listed(index, name string) (string, bool) {
	dir := filepath.Dir(index)
	for _, path := range []string{filepath.Join(dir, name), name, filepath.Join(dir, filepath.Base(filepath.Dir(name)), filepath.Base(name))} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path, true
		}
	}
	return name, false
}

func importSimGrid(path string, start []byte, limits traces.Limits) ([]byte, error) {
	fileAt := func(name, path string) piece {
		return piece{name, func() (io.ReadCloser, error) { return os.Open(path) }}
	}
	if isActions(start) {
		return readSimGrid([]piece{fileAt("", path)}, limits)
	}
	if _, found := listed(path, firstLine(start)); !found {
		return nil, nil
	}
	var pieces []piece
	err := eachLine(fileAt("", path), func(line []byte) error {
		name := string(bytes.TrimSpace(line))
		file, found := listed(path, name)
		if pieces = append(pieces, fileAt(name, file)); !found {
			return fmt.Errorf("the index lists %s, which is not there", name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return readSimGrid(pieces, limits)
}

func eachLine(p piece, visit func(line []byte) error) error {
	file, err := p.open()
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(textfile.AsUTF8(file))
	lines.Buffer(nil, 64<<20)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, '\n'); end < 0 && atEOF && bytes.IndexByte(data, '\r') >= 0 {
			end = bytes.IndexByte(data, '\r')
			return end + 1, data[:end], nil
		}
		return bufio.ScanLines(data, atEOF)
	})
	for number := 1; lines.Scan(); number++ {
		line, _, _ := bytes.Cut(lines.Bytes(), []byte("#"))
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err := visit(line); err != nil {
			return fmt.Errorf("%s: %w", strings.TrimPrefix(fmt.Sprintf("%s, line %d", p.name, number), ", "), err)
		}
	}
	return lines.Err()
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
	header   traces.Header
	nulls    bool // some send goes to MPI_PROC_NULL, so a receive from no rank is likelier that than a wildcard
	stale    bool
	writer   *traces.Writer
	types    map[int64]traces.TypeID
	ranks    []simgridRank
	words    [][]byte
	err      error
	event    traces.Event
	requests []traces.RequestID
}

type simgridRank struct {
	open        []simgridRequest
	unsure      int // how many of open a wait-any has completed
	defaultType int64
}

type simgridRequest struct {
	from, to, tag int64
	id            traces.RequestID
}

func readSimGrid(pieces []piece, limits traces.Limits) ([]byte, error) {
	r := &simgridReader{header: traces.Header{
		Ranks: len(pieces), Payload: traces.PayloadNone, Lacks: []traces.Gap{traces.LacksCollectives, traces.LacksBuffers},
	}}
	if len(pieces) == 1 {
		err := eachLine(pieces[0], func(line []byte) error {
			r.split(line)
			r.header.Ranks = max(r.header.Ranks, int(r.number(0, 0))+1)
			return limits.CheckRanks(r.header.Ranks)
		})
		if err != nil {
			return nil, err
		}
	}
	for {
		var file bytes.Buffer
		r.writer, r.types, r.stale, r.err = traces.NewWriter(&file, r.header), map[int64]traces.TypeID{}, false, nil
		r.ranks = slices.Repeat([]simgridRank{{defaultType: 6}}, r.header.Ranks)
		for _, p := range pieces {
			if err := eachLine(p, r.readLine); err != nil {
				return nil, err
			}
		}
		for rank := range r.ranks {
			r.freeOpen(traces.WorldRank(rank))
		}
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

func (r *simgridReader) split(line []byte) {
	r.words = r.words[:0]
	for from, at := 0, 0; at <= len(line); at++ {
		if at == len(line) || line[at] <= ' ' {
			if at > from {
				r.words = append(r.words, line[from:at])
			}
			from = at + 1
		}
	}
}

// required is the default of a number that must be there.
const required = math.MinInt64

func (r *simgridReader) number(i int, absent int64) int64 {
	if i >= len(r.words) {
		if absent == required {
			r.err = cmp.Or(r.err, fmt.Errorf("%s needs more arguments", r.words[1]))
			return 0
		}
		return absent
	}
	var n int64
	for _, c := range r.words[i] {
		if n = n*10 + int64(c-'0'); c-'0' > 9 || n > 1<<50 {
			x, err := strconv.ParseFloat(string(r.words[i]), 64)
			if err != nil || !(math.Abs(x) < 1<<60) {
				r.err = cmp.Or(r.err, fmt.Errorf("%.40q is not a number", r.words[i]))
				return 0
			}
			return int64(math.Round(x))
		}
	}
	return n
}

func (r *simgridReader) numbers(from int) (list []int64) {
	for i := 0; i < r.header.Ranks && r.err == nil; i++ {
		list = append(list, r.number(from+i, required))
	}
	return list
}

// side reads a count and a type from the given words.
func (r *simgridReader) side(rank *simgridRank, count, datatype int) traces.Buffer {
	code := r.number(datatype, rank.defaultType)
	id, known := r.types[code]
	if !known {
		name := "packed"
		if uint64(code) < uint64(len(simgridTypes)) {
			name = simgridTypes[code]
		} else if code != 57 { // MPI_PACKED itself
			r.lacks(traces.LacksDatatypes)
			r.lacks(traces.LacksCalls)
		}
		id = r.writer.AddType(traces.Type{Expr: name})
		r.types[code] = id
	}
	if count < 0 {
		return traces.Buffer{Type: id}
	}
	return traces.Buffer{Count: r.number(count, required), Type: id}
}

func (r *simgridReader) envelope(b traces.Buffer, peer, tag int64, sends bool) traces.Buffer {
	b.Peer, b.Tag = traces.CommRank(peer), int32(tag)
	if peer == simgridNoRank && sends && !r.nulls {
		r.nulls, r.stale = true, true
		r.lacks(traces.LacksCalls)
	}
	if peer == simgridNoRank {
		if b.Peer = traces.AnySource; r.nulls {
			b.Peer = traces.ProcNull
		}
	}
	if tag == simgridAnyTag {
		b.Tag = traces.AnyTag
	}
	return b
}

func (r *simgridReader) readLine(line []byte) error {
	if r.split(line); len(r.words) < 2 {
		return errors.New("an action is a rank and a name, such as: 0 send 1 0 1e6")
	}
	me := r.number(0, 0)
	if r.err != nil || uint64(me) >= uint64(len(r.ranks)) {
		return cmp.Or(r.err, fmt.Errorf("there is no rank %d among %d", me, len(r.ranks)))
	}
	name := r.words[1]
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			name[i] += 'a' - 'A'
		}
	}
	r.event = traces.Event{}
	if r.action(me, &r.ranks[me], name) && r.err == nil {
		r.writer.Write(traces.WorldRank(me), &r.event)
	}
	return r.err
}

var simgridSends = map[string]traces.Call{
	"send": traces.Send, "ssend": traces.Ssend, "bsend": traces.Bsend, "isend": traces.Isend, "issend": traces.Issend, "ibsend": traces.Ibsend,
	"recv": traces.Recv, "irecv": traces.Irecv,
}

// action fills in the event, and reports whether there is one.
func (r *simgridReader) action(me int64, rank *simgridRank, name []byte) bool {
	e := &r.event
	if call, ok := simgridSends[string(name)]; ok {
		peer, tag := r.number(2, required), r.number(3, required)
		b, request := r.envelope(r.side(rank, 4, 5), peer, tag, call.Sends()), simgridRequest{me, peer, tag, 0}
		if e.Call = call; call.Sends() {
			e.Send = b
		} else {
			e.Recv, request.from, request.to = b, peer, me
		}
		if call.Nonblocking() {
			if n := len(rank.open); n > 0 {
				request.id = rank.open[n-1].id + 1
			}
			e.Request, rank.open = request.id, append(rank.open, request)
		}
		return true
	}
	switch string(name) {
	case "init":
		if e.Call = traces.Init; len(r.words) > 2 {
			rank.defaultType = 0
		}
	case "finalize":
		r.freeOpen(traces.WorldRank(me))
		e.Call = traces.Finalize
	case "compute": // in flops, here on a host of a gigaflop a second
		e.Call, e.Duration = traces.Compute, traces.Time(max(r.number(2, required), 0))
	case "sleep":
		seconds, _ := strconv.ParseFloat(string(r.words[len(r.words)-1]), 64)
		e.Call, e.Duration = traces.Compute, traces.Time(max(0, min(seconds, 1e8))*1e9)
	case "sendrecv":
		e.Call = traces.Sendrecv
		e.Send, e.Recv = r.envelope(r.side(rank, 2, 6), r.number(3, required), 0, true), r.envelope(r.side(rank, 4, 7), r.number(5, required), 0, false)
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
	switch e.Call, _ = traces.CallNamed(name); {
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
	switch e.Requests = r.requests; {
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
	switch e.Call {
	case traces.Barrier:
	case traces.Bcast:
		e.Send = r.side(rank, 2, 4)
		root(3)
	case traces.Reduce:
		e.Send, e.Recv = r.side(rank, 2, 5), r.side(rank, 2, 5)
		root(4)
	case traces.Allreduce, traces.Scan, traces.Exscan:
		e.Send, e.Recv = r.side(rank, 2, 4), r.side(rank, 2, 4)
	case traces.Alltoall, traces.Allgather:
		e.Send, e.Recv = r.side(rank, 2, 4), r.side(rank, 3, 5)
	case traces.Gather, traces.Scatter:
		e.Send, e.Recv = r.side(rank, 2, 5), r.side(rank, 3, 6)
		root(4)
	case traces.Gatherv:
		e.Send, e.Recv = r.side(rank, 2, 4+n), r.side(rank, -1, 5+n)
		e.Recv.Counts = r.numbers(3)
		root(3 + n)
	case traces.Scatterv:
		e.Send, e.Recv = r.side(rank, -1, 4+n), r.side(rank, 2+n, 5+n)
		e.Send.Counts = r.numbers(2)
		root(3 + n)
	case traces.Allgatherv:
		e.Send, e.Recv = r.side(rank, 2, 3+n), r.side(rank, -1, 4+n)
		e.Recv.Counts = r.numbers(3)
	case traces.Alltoallv:
		e.Send, e.Recv = r.side(rank, -1, 4+2*n), r.side(rank, -1, 5+2*n)
		e.Send.Counts, e.Recv.Counts = r.numbers(3), r.numbers(4+n)
	case traces.ReduceScatter:
		e.Send, e.Recv = r.side(rank, -1, 3+n), r.side(rank, -1, 3+n)
		e.Recv.Counts = r.numbers(2)
	default:
		if e.Call == traces.Unmodelled && !strings.HasPrefix(name, "test") && !strings.HasPrefix(name, "win") {
			r.err = fmt.Errorf("%.40q is not one of SimGrid's actions", name)
		}
		*e = traces.Event{Name: name}
		r.lacks(traces.LacksCalls)
	}
}
