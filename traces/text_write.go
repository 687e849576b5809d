package traces

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/base/safejson"
	"github.com/rndv-project/rndv/internal/mpi"
)

// line builds one JSON object, with fields in the order that people read them.
type line struct{ b []byte }

func (l *line) raw(name, value string) {
	if len(l.b) > 0 {
		l.b = append(l.b, ", "...)
	}
	l.b = append(append(append(append(l.b, '"'), name...), `": `...), value...)
}

// unless writes the field where it differs from its default.
func (l *line) unless(name, value, absent string) {
	if value != absent {
		l.raw(name, value)
	}
}

func (l *line) flag(name string, set bool) { l.unless(name, strconv.FormatBool(set), "false") }
func (l *line) String() string             { return "{" + string(l.b) + "}" }

func itoa[T ~int | ~int32 | ~int64](v T) string { return strconv.FormatInt(int64(v), 10) }

func toJSON(v any) string {
	text, _ := json.Marshal(v) // only strings, numbers and plain structs come here
	return string(safejson.Escape(text))
}

func listOf[T any](values []T, format func(T) string) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = format(v)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// textWriter holds the JSON for each name in the tables.
type textWriter struct {
	out   *bufio.Writer
	comms []string
	types []string
}

// WriteText writes the trace in the text form.
func (t *Trace) WriteText(out io.Writer) error {
	w := textWriter{out: bufio.NewWriter(out)}
	w.println(fmt.Sprintf(`{"format":%q,"version":%d,%s,"sealed":true}`,
		formatName, Version, strings.TrimSuffix(toJSON(t.copiedHeader())[1:], "}")))
	w.writeDefinitions(&t.Tables)
	if err := t.interleave(w.writeEvent); err != nil {
		return err
	}
	w.println(`{"end": true}`)
	return w.out.Flush()
}

func (w *textWriter) println(text string) {
	_, _ = w.out.WriteString(text) // Flush reports the error
	_ = w.out.WriteByte('\n')
}

func (w *textWriter) writeDefinitions(t *Tables) {
	w.comms = []string{`"world"`, `"self"`}
	taken := map[string]bool{"world": true, "self": true, "null": true, "unknown": true}
	for id := len(w.comms); id < len(t.Comms); id++ {
		d := t.commDefinition(id)
		d.ID, d.Name = 0, strings.TrimPrefix(plainName(d.Name), "comm_")
		for taken[d.Name] || d.Name == "" {
			d.Name += "." + itoa(id)
		}
		if d.Ranks == nil {
			d.Ranks = json.RawMessage("[]")
		}
		taken[d.Name], w.comms = true, append(w.comms, toJSON(d.Name))
		w.println(toJSON(d))
	}
	for id := range t.Types {
		d := t.typeDefinition(id)
		w.types = append(w.types, toJSON(cmp.Or(d.Name, d.Type)))
		d.ID = 0
		if id > 0 {
			w.println(toJSON(d))
		}
	}
	for id := 1; id < len(t.Sites); id++ {
		w.println(toJSON(t.siteDefinition(id)))
	}
	for id := 1; id < len(t.Frames); id++ {
		w.println(toJSON(t.frameDefinition(id)))
	}
	for id := 1; id < len(t.Objects); id++ {
		w.println(toJSON(t.objectDefinition(id)))
	}
}

func (w *textWriter) comm(id CommID) string {
	switch id {
	case NullComm:
		return "null"
	case UnknownComm:
		return `"unknown"`
	}
	return w.comms[id]
}

func (w *textWriter) datatype(id TypeID) string {
	if id == NullType {
		return "null"
	}
	return w.types[id]
}

func (w *textWriter) writeEvent(rank WorldRank, e *Event) {
	var l line
	l.raw("rank", itoa(rank))
	l.raw("call", `"`+mpi.Of(e.Call).As(e.Name).Text+`"`)
	w.arguments(&l, e)
	results(&l, e)
	l.unless("thread", itoa(e.Thread), "0")
	l.unless("site", itoa(e.Site), "0")
	l.unless("caller", itoa(e.Caller), "0")
	if e.Memory != nil {
		l.raw("memory", memoryJSON(e.Memory))
	}
	l.unless("stack", listOf(e.Stack, itoa), "[]")
	l.unless("start_ns", itoa(e.Start), "0")
	if e.Duration != 0 || e.Call == Compute {
		l.raw("duration_ns", itoa(e.Duration))
	}
	w.println(l.String())
}

func (w *textWriter) arguments(l *line, e *Event) {
	c := e.Call
	used, made := handleNames(c)
	if e.Name != "" && !mpi.Of(c).As(e.Name).Alias {
		l.raw("name", toJSON(e.Name))
	}
	if c.takesComm() && (used != "comm" || e.Comm != World) {
		l.raw(used, w.comm(e.Comm))
	}
	w.sides(l, e)
	if e.Extra != nil {
		w.extra(l, e)
	}
	if e.Neighbors != nil {
		writeNeighbors(l, e.Neighbors)
	}
	if c.Rooted() {
		l.raw("root", rankJSON(e.Root))
	}
	if c.Reduces() {
		l.raw("op", `"`+e.Op.String()+`"`)
	}
	if c.takes(mpi.Message) {
		l.raw("message", requestJSON(RequestID(max(e.Message, NoMessage))))
	}
	if c.MakesComm() {
		l.raw(made, w.comm(e.NewComm))
	}
	if c.MakesComm() || c == CommSetInfo {
		l.flag("allow_overtaking", e.Overtaking)
	}
	switch {
	case c.has(nonblocking | persistent):
		l.raw("request", requestJSON(e.Request))
	case c.takes(mpi.Requests):
		l.raw("requests", listOf(e.Requests, requestJSON))
	case c.has(takesRequests):
		l.raw("request", requestJSON(append(slices.Clip(e.Requests), NullRequest)[0]))
	case c.OneSided():
		writeAccess(l, e)
	case c == FileSetView:
		l.raw("etype", w.datatype(e.Type))
	case c.takes(mpi.Datatype):
		l.raw("type", w.datatype(e.Type))
	case c == CommSplit && e.Value < 0:
		l.raw("color", itoa(e.Value))
	}
	if c.takes(mpi.Value) && !c.OneSided() {
		l.raw(mpi.Of(c).Value, itoa(e.Value))
	}
	if c.has(takesRequests) {
		l.flag("guessed", e.Guessed)
	}
}

// sideField is one field of a side. The receive side inherits a shared one from the plain name.
type sideField struct {
	name, value, absent string
	shared              bool
}

func (w *textWriter) sideFields(b *Buffer, roles mpi.Role) []sideField {
	var fields []sideField
	add := func(when mpi.Role, name, value, absent string, shared bool) {
		if roles&when != 0 {
			fields = append(fields, sideField{name, value, absent, shared})
		}
	}
	add(mpi.Peer, "peer", rankJSON(b.Peer), "", true)
	add(mpi.Peer, "tag", tagJSON(b.Tag), "0", true)
	add(mpi.Count, "count", itoa(b.Count), "", true)
	add(mpi.Counts, "counts", listOf(b.Counts, itoa), "[]", true)
	add(mpi.Counts, "displs", listOf(b.Displs, itoa), "[]", true)
	add(mpi.Type, "type", w.datatype(b.Type), `"byte"`, true)
	add(mpi.Types, "types", listOf(b.Types, w.datatype), "[]", true)
	add(mpi.Buffer, "buffer", bufferJSON(b), `"fresh"`, false)
	add(mpi.Buffer, "uncommitted", strconv.FormatBool(b.Uncommitted), "false", false)
	return fields
}

func (w *textWriter) sides(l *line, e *Event) {
	send, recv := sideRoles(e.Call, mpi.Send), sideRoles(e.Call, mpi.Recv)
	sendFields := w.sideFields(&e.Send, send)
	for _, f := range sendFields {
		l.unless(f.name, f.value, f.absent)
	}
	if send != 0 {
		payload(l, e.Send.Payload)
	}
	for _, f := range w.sideFields(&e.Recv, recv) {
		for _, s := range sendFields {
			if s.name == f.name && (f.shared || mpi.Of(e.Call).Replaces()) {
				f.absent = s.value
			}
		}
		if send != 0 {
			f.name = "recv_" + f.name
		}
		l.unless(f.name, f.value, f.absent)
	}
}

func results(l *line, e *Event) {
	l.unless("returned", strconv.FormatBool(!e.Pending), "true")
	l.unless("error", `"`+e.Error.String()+`"`, `"success"`)
	if (e.Call.Polls() || e.Call == Unmodelled) && e.Misses > 0 {
		l.raw("flag", "false")
		l.unless("repeat", itoa(e.Misses), "1")
	}
	if len(e.Results) == 1 && !e.Call.takes(mpi.Requests) {
		l.raw("status", resultJSON(e.Results[0], false))
	} else {
		l.unless("results", listOf(e.Results, func(r Result) string { return resultJSON(r, true) }), "[]")
	}
	l.unless(startedName(e.Call), listOf(e.Started, func(p Payload) string {
		var item line
		payload(&item, p)
		return item.String()
	}), "[]")
	l.unless("outcomes", listOf(e.Outcomes, outcomeJSON), "[]")
}

func resultJSON(r Result, indexed bool) string {
	var l line
	if indexed {
		l.raw("index", itoa(r.Index))
	}
	if r.HasStatus {
		l.raw("source", rankJSON(r.Source))
		l.raw("tag", tagJSON(r.Tag))
		l.unless("bytes", itoa(r.Bytes), "-1")
	}
	l.flag("cancelled", r.Cancelled)
	l.flag("modified", r.Modified)
	l.flag("ignored", r.Ignored)
	l.unless("error", `"`+r.Error.String()+`"`, `"success"`)
	payload(&l, r.Payload)
	return l.String()
}

func outcomeJSON(o Outcome) string {
	var l line
	l.unless("index", itoa(o.Index), "0")
	l.raw("fate", `"`+fateNames[o.Fate]+`"`)
	l.unless("source", rankJSON(o.Source), "0")
	l.unless("tag", tagJSON(o.Tag), "0")
	return l.String()
}

func payload(l *line, p Payload) {
	if p.HasDigest {
		l.raw("digest", fmt.Sprintf(`"%08x"`, p.Digest))
	}
	if len(p.Data) > 0 {
		l.raw("data", fmt.Sprintf(`"%x"`, p.Data))
	}
}

func rankJSON(r CommRank) string {
	switch r {
	case AnySource:
		return `"any"`
	case ProcNull:
		return `"proc_null"`
	case RootHere:
		return `"root"`
	}
	return itoa(r)
}

func tagJSON(tag int32) string {
	if tag == AnyTag {
		return `"any"`
	}
	return itoa(tag)
}

func requestJSON(id RequestID) string {
	switch {
	case id == NullRequest:
		return "null"
	case id < 0:
		return `"unknown"`
	}
	return itoa(id)
}

func bufferJSON(b *Buffer) string {
	switch b.Place {
	case At:
		return fmt.Sprintf(`"%#x"`, uint64(b.Addr))
	case InPlace:
		return `"in_place"`
	}
	return `"fresh"`
}
