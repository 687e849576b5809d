package traces

import (
	"encoding/json"
	"fmt"
)

// definition is one entry of the tables as both encodings store it. The
// binary form gives every ID; the text form gives only those of sites, frames and objects.
type definition struct {
	Define     string          `json:"define"` // "comm", "type", "site", "frame" or "object"
	ID         int32           `json:"id,omitempty"`
	Name       string          `json:"name,omitempty"`
	Ranks      json.RawMessage `json:"ranks,omitempty"`
	Remote     json.RawMessage `json:"remote,omitempty"`
	Overtaking bool            `json:"allow_overtaking,omitempty"`
	Object     string          `json:"object,omitempty"`
	Type       string          `json:"type,omitempty"`
	Library    *Bounds         `json:"library,omitempty"`
	At         SiteID          `json:"site,omitempty"`
	Caller     FrameID         `json:"caller,omitempty"`
	Storage    Storage         `json:"storage,omitempty"`
	Layout     *Member         `json:"layout,omitempty"`
	Site
}

func (t *Tables) commDefinition(id int) definition {
	c := &t.Comms[id]
	return definition{
		Define: "comm", ID: int32(id), Name: c.Name,
		Ranks: groupJSON(c.Group), Remote: groupJSON(c.Remote), Overtaking: c.Overtaking, Object: c.Object,
	}
}

func (t *Tables) typeDefinition(id int) definition {
	return definition{Define: "type", ID: int32(id), Name: t.Types[id].Name,
		Type: t.Types[id].Expr, Library: t.Types[id].Library}
}

func (t *Tables) siteDefinition(id int) definition {
	return definition{Define: "site", ID: int32(id), Site: t.Sites[id]}
}

func (t *Tables) frameDefinition(id int) definition {
	return definition{Define: "frame", ID: int32(id), At: t.Frames[id].Site, Caller: t.Frames[id].Caller}
}

func (t *Tables) objectDefinition(id int) definition {
	o := &t.Objects[id]
	return definition{Define: "object", ID: int32(id), Storage: o.Storage, Name: o.Name, Type: o.Type,
		At: o.Site, Caller: o.Caller, Layout: o.Layout}
}

// place stores an entry at its ID, which is the next free one or one defined before.
func place[T any](table *[]T, id int32, entry T) error {
	switch {
	case int(id) == len(*table):
		*table = append(*table, entry)
	case id >= 0 && int(id) < len(*table):
		(*table)[id] = entry
	default:
		return fmt.Errorf("definition %d is out of order", id)
	}
	return nil
}

func (t *Tables) define(d *definition, groups *groupReader) error {
	if uint(d.At) >= uint(len(t.Sites)) || uint(d.Caller) >= uint(len(t.Frames)) || d.Define == "frame" && int32(d.Caller) >= d.ID {
		return fmt.Errorf("definition %d refers to a later one", d.ID)
	}
	switch d.Define {
	case "comm":
		comm, err := groups.comm(d)
		if err != nil {
			return err
		}
		if CommID(d.ID) == World || CommID(d.ID) == Self {
			t.Comms[d.ID].Overtaking = comm.Overtaking
			return nil
		}
		return place(&t.Comms, d.ID, comm)
	case "type":
		return place(&t.Types, d.ID, Type{Name: d.Name, Expr: d.Type, Library: d.Library})
	case "site":
		return place(&t.Sites, d.ID, d.Site)
	case "frame":
		return place(&t.Frames, d.ID, Frame{d.At, d.Caller})
	case "object":
		made := Object{Storage: d.Storage, Name: d.Name, Type: d.Type, Site: d.At, Caller: d.Caller, Layout: d.Layout}
		if err := made.validate(); err != nil {
			return err
		}
		return place(&t.Objects, d.ID, made)
	}
	return fmt.Errorf("%q is not something to define", d.Define)
}
