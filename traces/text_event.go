package traces

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/base/suggest"
	"github.com/rndv-project/rndv/internal/mpi"
)

// sideRoles returns the fields that one side of a call has. Each buffer has a count, or a count for each peer.
func sideRoles(c Call, side mpi.Side) mpi.Role {
	roles := mpi.Of(c).On(side)
	if roles&(mpi.Buffer|mpi.Counts) == mpi.Buffer {
		roles |= mpi.Count
	}
	return roles
}

// takesComm includes the calls whose communicator is not an argument: a matched receive's is its message's.
func (c Call) takesComm() bool { return c.takes(mpi.Comm) || c.has(receives|collective|makesComm) }

func (r *textReader) readEvent(o *object) {
	rank := WorldRank(o.need("rank").int(0, 0, int64(r.writer.header.Ranks)-1))
	name := o.need("call")
	call, known := CallNamed(name.text())
	if name.present() && !known {
		var names []string
		for row := range mpi.Everything {
			names = append(names, row.Text)
		}
		o.fail("there is no call %.60q%s", name.text(), suggest.Hint(name.word(), names))
	}
	if !known {
		o.finish("an event")
		return
	}
	e := &r.event
	*e = Event{Call: call}
	if row := mpi.Of(call).As(name.word()); row.Alias {
		e.Name = row.Text
	}
	r.readPlace(o, e)
	r.readArguments(o, rank, e)
	r.readResults(o, e)
	if caption := o.get("caption"); caption.present() {
		h, next := &r.writer.header, r.writer.rank(rank)
		if h.Guide == nil {
			h.Guide = &Guide{}
		}
		h.Guide.Captions = append(h.Guide.Captions, Caption{rank, next.first + next.count, caption.text()})
	}
	o.finish(call.String())
	if r.err == nil {
		r.writer.Write(rank, e)
	}
}

// readPlace reads where and when the call was made.
func (r *textReader) readPlace(o *object, e *Event) {
	e.Site, e.Caller, e.Memory = r.names.place(o), r.names.frame(o.get("caller")), r.names.memory(o.get("memory"))
	for i, f := range o.fields {
		// Findings call a place "source", and MPI calls the sender so.
		if string(f.name) == "source" && f.raw[0] == '"' && strings.Contains(f.text(), ":") {
			e.Site = r.names.source(f.text())
			o.fields[i] = field{name: []byte("comment")}
		}
	}
	e.Stack = each(o.get("stack"), r.names.site)
	e.Thread = o.get("thread").number()
	e.Start = Time(o.get("start_ns").int64(0))
	if e.Call == Compute {
		e.Duration = o.need("duration_ns", "time_ns", "duration", "time").time()
	} else {
		e.Duration = Time(o.get("duration_ns").int64(0))
	}
}

func (r *textReader) readArguments(o *object, rank WorldRank, e *Event) {
	c := e.Call
	if c.takesComm() {
		e.Comm = r.names.comm(o, rank, c)
	}
	send, recv := sideRoles(c, mpi.Send), sideRoles(c, mpi.Recv)
	r.readSide(o, &e.Send, send, &sendNames, true)
	r.readSide(o, &e.Recv, recv, &recvNames, send == 0 || mpi.Of(c).Replaces())
	if c.takesNeighbors() {
		e.Neighbors = readNeighbors(o)
	}
	if c.Rooted() {
		e.Root = readRank(o.get("root"))
	}
	if c.Reduces() {
		e.Op = Op(o.get("op").choice(opNames[:]))
	}
	if c.needsExtra() || c == CartCreate && o.has("dims") || c == GroupCreate && o.has("group") {
		r.readExtra(o, e)
	}
	if c.has(nonblocking | persistent) {
		e.Request = readRequest(o.need("request"))
	}
	if c.has(takesRequests) {
		e.Guessed = o.get("guessed").bool(false)
		if c.takes(mpi.Requests) {
			e.Requests = each(o.need("request", "requests"), readRequest)
		} else if e.Requests = each(o.need("requests", "request"), readRequest); len(e.Requests) != 1 {
			o.fail("%s takes one request", c)
		}
	}
	if c.takes(mpi.Message) {
		e.Message = NoMessage
		if f := o.get("message"); f.word() != "null" && f.word() != "message_no_proc" {
			e.Message = MessageID(f.number())
		}
	}
	if c.MakesComm() {
		e.NewComm = r.names.newComm(o, rank, e, r.line)
	}
	if c.MakesComm() || c == CommSetInfo {
		e.Overtaking = o.get("allow_overtaking").bool(false)
	}
	switch {
	case c.OneSided():
		readAccess(o, e)
	case c == FileSetView:
		e.Type = r.names.datatype(o.get("etype"), r.line)
	case c.takes(mpi.Datatype):
		e.Type = r.names.datatype(o.need("type"), r.line)
	case c == BufferAttach || c == CommAttachBuffer:
		e.Value = o.need("size").size()
	case c == Abort:
		e.Value = o.get("code").int64(0)
	case c == CommSplit && strings.HasPrefix(o.get("color").word(), "-"):
		e.Value = o.get("color").int64(0)
	case c.takes(mpi.Value):
		name := mpi.Of(c).Value
		e.Value = o.get(name).int64(int64(bit(name == "disp_unit" || name == "partitions" || name == "atomic", 1)))
	}
	if c == Unmodelled || c == TypeCreate || c == GroupCreate || c == Init || c == CommFree || c == CommSplit ||
		c == CommSpawn && e.Name == "" {
		e.Name = o.get("name").word()
	}
}

// sideNames has the names of one side's fields.
type sideNames struct {
	peer, role, tag, count, datatype, counts, displs, types, buffer, uncommitted string
}

var sendNames, recvNames = sideNamesWith("send_", "dest"), sideNamesWith("recv_", "source")

func sideNamesWith(p, role string) sideNames {
	return sideNames{p + "peer", role, p + "tag", p + "count", p + "type", p + "counts", p + "displs", p + "types", p + "buffer", p + "uncommitted"}
}

// readSide reads one side's fields, with its prefix or without. Both sides
// default to the plain envelope, count and type; only one owns the plain buffer.
func (r *textReader) readSide(o *object, b *Buffer, roles mpi.Role, names *sideNames, ownsPlain bool) {
	shared := func(name string) field { return o.get(name, name[len("send_"):]) }
	own := func(name string) field {
		if ownsPlain {
			return shared(name)
		}
		return o.get(name)
	}
	datatype := func(f field) TypeID { return r.names.datatype(f, r.line) }
	number := func(f field) int64 { return f.int64(0) }
	if roles&mpi.Peer != 0 {
		b.Peer, b.Tag = readRank(o.need(names.peer, names.role, "peer")), readTag(shared(names.tag))
	}
	if roles&mpi.Count != 0 {
		b.Count = shared(names.count).int64(1)
	}
	if roles&mpi.Type != 0 {
		b.Type = datatype(o.get(names.datatype, "type", "datatype"))
	}
	if roles&mpi.Counts != 0 {
		b.Counts, b.Displs = each(shared(names.counts), number), each(shared(names.displs), number)
	}
	if roles&mpi.Types != 0 {
		b.Types = each(shared(names.types), datatype)
	}
	if roles&mpi.Buffer != 0 {
		b.Place, b.Addr = readBuffer(own(names.buffer))
		b.Uncommitted = own(names.uncommitted).bool(false)
		if names == &sendNames {
			b.Payload = readPayload(o)
		}
	}
}

func readRank(f field) CommRank {
	switch f.word() {
	case "any", "any_source", "*":
		return AnySource
	case "null", "proc_null":
		return ProcNull
	case "root":
		return RootHere
	}
	return CommRank(f.int32())
}

func readTag(f field) int32 {
	if word := f.word(); word == "any" || word == "any_tag" || word == "*" {
		return AnyTag
	}
	return f.int32()
}

func readRequest(f field) RequestID {
	switch f.word() {
	case "null", "request_null":
		return NullRequest
	case "unknown":
		return UnknownRequest
	}
	return RequestID(f.number())
}

func readBuffer(f field) (Place, Addr) {
	word := f.word()
	switch word {
	case "", "fresh":
		return Fresh, 0
	case "in_place":
		return InPlace, 0
	case "bottom":
		return At, 0
	}
	digits, isHex := strings.CutPrefix(word, "0x")
	base := 10
	if isHex {
		base = 16
	}
	addr, err := strconv.ParseUint(digits, base, 64)
	if err != nil {
		f.fail(`an address such as 4096 or "0x1000", or "in_place"`)
	}
	return At, Addr(addr)
}

func readPayload(o *object) Payload {
	p := Payload{Data: o.get("data").hex()}
	if f := o.get("digest"); f.present() {
		if digest := f.hex(); len(digest) == 4 {
			p.HasDigest, p.Digest = true, binary.BigEndian.Uint32(digest)
		} else {
			f.fail("a CRC-32C as eight hexadecimal digits")
		}
	}
	return p
}

var fateNames = [...]string{"matched", "cancelled", "undecided"}

func (r *textReader) readResults(o *object, e *Event) {
	c := e.Call
	e.Pending = !o.get("returned").bool(true)
	e.Error = ErrorClass(o.get("error").choice(errorNames[:]))
	if (c.Polls() || c == Unmodelled) && !o.get("flag").bool(true) {
		e.Misses = o.get("repeat").int(1, 1, 1<<62)
	}
	if c.has(receives|probes|completes|collective|windowOrFile) || c.OneSided() {
		e.Results = each(o.get("status", "results"), func(f field) Result { return readResult(f.object(), e) })
	}
	if c == Start || c == Startall || c.Collective() {
		e.Started = each(o.get(startedName(c)), func(f field) Payload {
			item := f.object()
			defer item.finish(`an entry of "` + startedName(c) + `"`)
			return readPayload(item)
		})
		if !c.Collective() && len(e.Started) != 0 && len(e.Started) != len(e.Requests) {
			o.fail(`"started" has %d entries for %d requests`, len(e.Started), len(e.Requests))
		}
	}
	if c.Nonblocking() || c == Start || c == Startall {
		e.Outcomes = each(o.get("outcomes"), func(f field) Outcome {
			item := f.object()
			defer item.finish("an outcome")
			return Outcome{
				Index: item.get("index").number(), Fate: Fate(item.get("fate").choice(fateNames[:])),
				Source: readRank(item.get("source")), Tag: readTag(item.get("tag")),
			}
		})
	}
	r.hasResults = r.hasResults || e.Pending || len(e.Results) > 0 || e.Access != nil && e.Access.HasOld
}

func startedName(c Call) string {
	if c.Collective() {
		return "blocks"
	}
	return "started"
}

func readResult(o *object, e *Event) Result {
	if len(e.Requests) > 1 {
		o.need("index")
	}
	r := Result{
		Index:     int32(o.get("index").int(0, 0, int64(max(len(e.Requests), 1))-1)),
		HasStatus: o.has("source") || o.has("tag") || o.has("bytes"),
		Cancelled: o.get("cancelled").bool(false),
		Modified:  o.get("modified").bool(false),
		Ignored:   o.get("ignored").bool(false),
		Error:     ErrorClass(o.get("error").choice(errorNames[:])),
		Payload:   readPayload(o),
	}
	if e.Call.has(takesRequests) && len(e.Requests) == 0 {
		o.fail("there is a result but no request")
	}
	if r.HasStatus {
		r.Source, r.Tag, r.Bytes = readRank(o.need("source")), readTag(o.need("tag")), o.get("bytes").int64(-1)
	}
	o.finish("a status")
	return r
}
