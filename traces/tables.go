package traces

import (
	"fmt"
	"path"
)

// CommID is an index into [Tables.Comms]. It means the same on every rank.
type CommID int32

// The communicators that need no definition.
const (
	World       CommID = 0
	Self        CommID = 1
	NullComm    CommID = -1 // MPI_COMM_NULL, or a handle that was freed
	UnknownComm CommID = -2 // made by an unmodelled call
)

// TypeID is an index into [Tables.Types]. It names a layout, not a handle:
// equal types may share one.
type TypeID int32

// The types that need no definition.
const (
	Byte     TypeID = 0
	NullType TypeID = -1 // MPI_DATATYPE_NULL, or a handle that was freed
)

// SiteID is an index into [Tables.Sites]. Zero is the unknown site.
type SiteID int32

// FrameID is an index into [Tables.Frames]. Zero is no frame.
type FrameID int32

// Frame is a call that the program is in. Its Caller has a lower id.
type Frame struct {
	Site   SiteID
	Caller FrameID
}

// Tables holds what events refer to by number.
type Tables struct {
	Comms   []Comm
	Types   []Type
	Sites   []Site
	Frames  []Frame
	Objects []Object
}

// Comm is a communicator. Self has no Group: it is each rank alone.
type Comm struct {
	Name string
	// Group lists the members in rank order. An inter-communicator has its
	// other side in Remote; which side is which is arbitrary.
	Group, Remote []WorldRank
	// Overtaking says that some call of the trace allows overtaking on it. A Writer sets it.
	Overtaking bool
	// Object is "win" or "file" where it stands for one. A Writer sets it.
	Object string
}

// Type is a datatype, as an expression that package datatype reads.
type Type struct {
	Name    string  // by which later expressions refer to it; may be empty
	Expr    string  // such as "int" or "vector(3, 2, 4, t7)"
	Library *Bounds // what the recorded library said of it
	Line    int     // where a text trace first has it, for error messages
}

// Bounds is a datatype's size and bounds, in bytes.
type Bounds struct {
	Size       int64 `json:"size"`
	LB         int64 `json:"lb"`
	Extent     int64 `json:"extent"`
	TrueLB     int64 `json:"true_lb"`
	TrueExtent int64 `json:"true_extent"`
}

// Site is a place in the program.
type Site struct {
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Function string `json:"function,omitempty"`
	Module   string `json:"module,omitempty"`
	Offset   uint64 `json:"offset,omitempty"`
	BuildID  string `json:"build_id,omitempty"`
}

// String returns "file:line", or the best that there is without debug information.
func (s Site) String() string {
	switch {
	case s.File != "" && s.Line > 0:
		return fmt.Sprintf("%s:%d", path.Base(s.File), s.Line)
	case s.File != "":
		return path.Base(s.File)
	case s.Module != "" && s.Function != "":
		return fmt.Sprintf("%s+%#x (%s)", path.Base(s.Module), s.Offset, s.Function)
	case s.Module != "":
		return fmt.Sprintf("%s+%#x", path.Base(s.Module), s.Offset)
	}
	return s.Function
}

func newTables(ranks int) Tables {
	world := make([]WorldRank, ranks)
	for i := range world {
		world[i] = WorldRank(i)
	}
	return Tables{
		Comms:   []Comm{{Name: "world", Group: world}, {Name: "self"}},
		Types:   []Type{{Expr: "byte"}},
		Sites:   []Site{{}},
		Frames:  []Frame{{}},
		Objects: []Object{{}},
	}
}
