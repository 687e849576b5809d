package record

import (
	"encoding/binary"
	"fmt"

	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record/internal/debuginfo"
)

// tables gives the ranks' own sites, types and communicators the numbers that they share in the trace.
type tables struct {
	w     *traces.Writer
	ranks int

	places    map[traces.Site]*place // as the ranks give them
	sites     map[traces.Site]traces.SiteID
	siteList  []traces.Site
	frames    map[traces.Frame]traces.FrameID
	frameList []traces.Frame
	lines     *lines

	objects   map[objectKey]traces.ObjectID
	variables map[*debuginfo.Variable]traces.ObjectID
	arguments map[argumentKey]argument

	types        map[string]traces.TypeID // by expression; with the bounds too, where they differ from the first's
	typeList     []recordedType
	scope        datatype.Scope         // the predefined types, and those that others are made of
	runtimeSites map[traces.SiteID]bool // those in ARMCI or Global Arrays

	comms      map[instance]traces.CommID
	commGroups []groups
	groupIDs   map[string]int
	groupLists [][]traces.WorldRank
}

type recordedType struct {
	name, expr string // other expressions refer to it by that name
	library    *traces.Bounds
	isOpaque   bool
}

// groups are a communicator's members, as indexes into groupLists; remote is 0 unless it is an inter-communicator.
type groups struct{ local, remote int }

// instance is what all the members of a communicator agree on.
type instance struct {
	groups   groups
	identity int64
}

func newTables(w *traces.Writer, ranks int, lines *lines) *tables {
	t := &tables{
		w: w, ranks: ranks, sites: map[traces.Site]traces.SiteID{{}: 0}, lines: lines,
		places: map[traces.Site]*place{}, siteList: []traces.Site{{}}, frames: map[traces.Frame]traces.FrameID{}, frameList: []traces.Frame{{}},
		objects: map[objectKey]traces.ObjectID{}, variables: map[*debuginfo.Variable]traces.ObjectID{},
		arguments: map[argumentKey]argument{},
		types:     map[string]traces.TypeID{"byte": traces.Byte},
		typeList:  []recordedType{{name: "byte", expr: "byte", library: &traces.Bounds{Size: 1, Extent: 1, TrueExtent: 1}}},
		comms:     map[instance]traces.CommID{}, groupIDs: map[string]int{}, runtimeSites: map[traces.SiteID]bool{},
	}
	world := make([]traces.WorldRank, ranks)
	for i := range world {
		world[i] = traces.WorldRank(i)
	}
	t.group(nil)
	t.commGroups = []groups{traces.World: {local: t.group(world)}, traces.Self: {}}
	return t
}

// datatype interns a constructor with its arguments, or a predefined type, which has none.
// A summary may hold types that have been freed, and whose parts have since been redefined.
func (t *tables) datatype(name, args string, library traces.Bounds, summarized bool) traces.TypeID {
	expr := name
	if args != "" {
		expr += "(" + args + ")"
	}
	key := expr
	if id, known := t.types[key]; known && *t.typeList[id].library != library {
		key += fmt.Sprint(library)
	}
	if id, known := t.types[key]; known {
		return id
	}
	def := traces.Type{Name: fmt.Sprintf("t%d", len(t.typeList)), Expr: expr, Library: new(library)}
	recorded, scopedAs := recordedType{name: def.Name, library: def.Library}, ""
	if usual := datatype.Predefined(name); usual != nil && args == "" {
		def.Name, recorded.name = name, name
		if usual.Bounds() == datatype.Bounds(library) {
			def.Name, def.Library = "", nil
		}
		scopedAs = def.Name
	}
	if made, err := t.scope.Define(scopedAs, def.Expr, (*datatype.Bounds)(def.Library)); err != nil || (summarized && made.Deviates()) {
		// Of a type that the recorder or the algebra does not know, only the size is certain.
		def.Expr, def.Library, recorded.isOpaque = fmt.Sprintf("opaque(%d)", max(library.Size, 0)), nil, true
		_, _ = t.scope.Define(scopedAs, def.Expr, nil)
	}
	recorded.expr = def.Expr
	t.types[key], t.typeList = t.w.AddType(def), append(t.typeList, recorded)
	return t.types[key]
}

// part returns the name of a type that another is made of.
func (t *tables) part(id traces.TypeID) string {
	recorded := t.typeList[id]
	if recorded.isOpaque {
		recorded.library = nil
	}
	if t.scope.Lookup(recorded.name) == nil {
		_, _ = t.scope.Define(recorded.name, recorded.expr, (*datatype.Bounds)(recorded.library)) // it has been built before
	}
	return recorded.name
}

func (t *tables) group(members []traces.WorldRank) int {
	key := make([]byte, 0, 2*len(members))
	for _, rank := range members {
		key = binary.AppendUvarint(key, uint64(rank))
	}
	id, known := t.groupIDs[string(key)]
	if !known {
		id, t.groupLists = len(t.groupLists), append(t.groupLists, members)
		t.groupIDs[string(key)] = id
	}
	return id
}

// world returns a process's MPI_COMM_WORLD, which is the trace's own unless processes were spawned.
func (t *tables) world(h *rankHeader) traces.CommID {
	if h.First == 0 && int(h.Ranks) == t.ranks {
		return traces.World
	}
	everyone := t.groupLists[t.commGroups[traces.World].local]
	return t.define(instance{groups: groups{local: t.group(everyone[h.First:h.Ranks:h.Ranks])}}, fmt.Sprint("world", h.First))
}

// comm identifies the communicator that a call of r made.
func (t *tables) comm(r *rankReader, c *call) traces.CommID {
	made := instance{identity: c.identity}
	switch {
	case len(c.group) > 0:
		if len(c.remote) > 0 && c.remote[0] < c.group[0] {
			c.group, c.remote = c.remote, c.group
		}
		made.groups = groups{t.group(c.group), t.group(c.remote)}
	case c.Comm == traces.Self:
		made.groups.local = t.group([]traces.WorldRank{r.rank})
	case c.Comm < 0:
		return traces.UnknownComm
	default:
		made.groups = t.commGroups[c.Comm]
	}
	return t.define(made, "")
}

func (t *tables) define(made instance, name string) traces.CommID {
	id, known := t.comms[made]
	if !known {
		id = t.w.AddComm(traces.Comm{Name: name, Group: t.groupLists[made.groups.local], Remote: t.groupLists[made.groups.remote]})
		t.comms[made], t.commGroups = id, append(t.commGroups, made.groups)
	}
	return id
}
