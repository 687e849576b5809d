package traces

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/base/suggest"
	"github.com/rndv-project/rndv/internal/mpi"
)

// textNames turns the names in a text trace into numbers in its tables.
type textNames struct {
	writer  *Writer
	groups  *groupReader
	comms   map[string]CommID
	types   map[string]TypeID
	sites   map[int32]SiteID
	sources map[string]SiteID
	frames  map[int32]FrameID
	objects map[int32]ObjectID

	// A scenario may leave it to the reader to work out what a dup or a split gives.
	local     map[localName]CommID
	creations map[creator]int
	derivedBy map[derivation]*derivedComm
	derived   []*derivedComm
}

type localName struct {
	rank WorldRank
	name string
}

type creator struct {
	rank   WorldRank
	parent CommID
}

// derivation identifies a communicator as MPI does: by the parent, the call's
// place among its constructors, and the color.
type derivation struct {
	parent  CommID
	ordinal int
	color   int32
	owner   WorldRank // tells apart the children of each rank's self
}

type derivedComm struct {
	id, parent CommID
	line       int
	split      bool
	keys       map[WorldRank]int32
}

func newTextNames(w *Writer, groups *groupBudget) *textNames {
	return &textNames{
		writer: w, groups: newGroupReader(w.header.Ranks, groups),
		comms: map[string]CommID{"world": World, "self": Self, "null": NullComm, "unknown": UnknownComm},
		types: map[string]TypeID{"byte": Byte, "null": NullType, "datatype_null": NullType},
		sites: map[int32]SiteID{0: 0}, sources: map[string]SiteID{"": 0},
		frames: map[int32]FrameID{0: 0}, objects: map[int32]ObjectID{0: 0},
		local: map[localName]CommID{}, creations: map[creator]int{}, derivedBy: map[derivation]*derivedComm{},
	}
}

func (n *textNames) define(o *object, line int) {
	switch kind := o.get("define"); kind.word() {
	case "comm":
		n.defineComm(o)
	case "type":
		t := Type{Name: o.get("name").word(), Expr: o.need("type").text(), Line: line}
		o.get("library").decode(&t.Library)
		key := cmp.Or(t.Name, plainName(t.Expr))
		if _, taken := n.types[key]; taken && t.Name != "" {
			o.fail("the type name %q is taken", t.Name)
		}
		n.types[key] = n.writer.AddType(t)
	case "site":
		n.sites[o.need("id").number()] = n.writer.AddSite(Site{
			File: o.get("file").text(), Line: int(o.get("line").number()), Function: o.get("function").text(),
			Module: o.get("module").text(), Offset: uint64(o.get("offset").int64(0)), BuildID: o.get("build_id").text(),
		})
	case "frame":
		n.defineFrame(o)
	case "object":
		n.defineObject(o)
	default:
		kind.fail("comm, type, site, frame or object")
	}
	o.finish("the definition")
}

func commName(f field) string { return strings.TrimPrefix(f.word(), "comm_") }

func (n *textNames) defineComm(o *object) {
	d := definition{
		Name: commName(o.need("name")), Ranks: o.need("ranks").raw, Remote: o.get("remote").raw,
		Overtaking: o.get("allow_overtaking").bool(false),
		Object:     []string{"", "win", "file"}[o.get("object").choice([]string{"comm", "win", "file"})],
	}
	if _, taken := n.comms[d.Name]; taken {
		o.fail("the communicator name %q is taken", d.Name)
	}
	comm, err := n.groups.comm(&d)
	if err != nil {
		o.fail("%w", err)
	}
	n.comms[d.Name] = n.writer.AddComm(comm)
}

// handleNames returns the fields that hold a call's communicator, window or file, and the one that it makes.
func handleNames(c Call) (used, made string) {
	if row := mpi.Of(c); row.Object != "" && !row.MakesComm() {
		return row.Object, ""
	}
	return "comm", cmp.Or(mpi.Of(c).Object, "newcomm")
}

func (n *textNames) comm(o *object, rank WorldRank, c Call) CommID {
	field, _ := handleNames(c)
	f := o.get(field)
	if field != "comm" {
		f = o.need(field)
	}
	if !f.present() {
		return World
	}
	name := commName(f)
	if id, ok := n.local[localName{rank, name}]; ok {
		return id
	}
	id, ok := n.comms[name]
	if !ok {
		o.fail("rank %d has no communicator %q%s", rank, name, suggest.Hint(name, slices.Sorted(maps.Keys(n.comms))))
	}
	return id
}

// newComm reads what a constructor gives. A name without a definition is the rank's own variable.
func (n *textNames) newComm(o *object, rank WorldRank, e *Event, line int) CommID {
	_, field := handleNames(e.Call)
	name, color, key := commName(o.need(field)), o.get("color"), o.get("key").int32()
	made := derivation{parent: e.Comm, ordinal: n.creations[creator{rank, e.Comm}]}
	if !e.Call.OverNewComm() {
		n.creations[creator{rank, e.Comm}]++
	}
	if id, defined := n.comms[name]; defined {
		return id
	}
	if derivable := e.Call == CommSplit || mpi.Of(e.Call).Class == mpi.Duplicator; !derivable || e.Comm < 0 {
		o.fail(`%s needs its result defined first: {"define": "comm", "name": %q, "ranks": [...]}`, e.Call, name)
		return NullComm
	}
	id := NullComm
	if word := color.word(); word != "undefined" && word != "null" {
		made.color = color.number()
		if e.Comm == Self {
			made.owner = rank
		}
		d := n.derivedBy[made]
		if d == nil {
			d = &derivedComm{parent: e.Comm, line: line, split: e.Call == CommSplit ||
				e.Comm == Self, keys: map[WorldRank]int32{}}
			d.id = n.writer.AddComm(Comm{Name: name})
			n.derivedBy[made], n.derived = d, append(n.derived, d)
		}
		d.keys[rank], id = key, d.id
	}
	n.local[localName{rank, name}] = id
	return id
}

// deriveGroups fills in the members, which are known only once every rank's lines have been read.
func (n *textNames) deriveGroups() error {
	comms := n.writer.tables.Comms
	places := map[CommID]map[WorldRank]int{}
	for _, d := range n.derived {
		comm, parent := &comms[d.id], &comms[d.parent]
		if !d.split {
			comm.Group, comm.Remote = parent.Group, parent.Remote
			continue
		}
		if len(parent.Remote) > 0 {
			return fmt.Errorf("line %d: the split of an inter-communicator needs its result defined first", d.line)
		}
		place := places[d.parent]
		if place == nil {
			place = map[WorldRank]int{}
			for i, rank := range parent.Group {
				place[rank] = i
			}
			places[d.parent] = place
		}
		comm.Group = slices.SortedFunc(maps.Keys(d.keys), func(a, b WorldRank) int {
			return cmp.Or(cmp.Compare(d.keys[a], d.keys[b]), cmp.Compare(place[a], place[b]), cmp.Compare(a, b))
		})
	}
	return nil
}

func (n *textNames) datatype(f field, line int) TypeID {
	if !f.present() {
		return Byte
	}
	id, ok := n.types[f.word()]
	if !ok {
		id = n.writer.AddType(Type{Expr: f.text(), Line: line})
		n.types[f.word()] = id
	}
	return id
}

func (n *textNames) site(f field) SiteID { return defined(n.sites, f, "a site") }

// source reads "file:line".
func (n *textNames) source(text string) SiteID {
	id, ok := n.sources[text]
	if !ok {
		site := Site{File: text}
		if colon := strings.LastIndexByte(text, ':'); colon > 0 {
			if line, err := strconv.Atoi(text[colon+1:]); err == nil && line > 0 {
				site = Site{File: text[:colon], Line: line}
			}
		}
		id = n.writer.AddSite(site)
		n.sources[text] = id
	}
	return id
}
