package traces

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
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

// groupJSON writes a short group as a list, and a long one as ranges: "0-510:2,511".
func groupJSON(group []WorldRank) json.RawMessage {
	if len(group) == 0 {
		return nil
	}
	if len(group) <= 8 {
		list, _ := json.Marshal(group) // numbers always encode
		return list
	}
	var parts []string
	for len(group) > 0 {
		n := 1
		for n < len(group) && group[n] > group[n-1] && group[n]-group[n-1] == group[1]-group[0] {
			n++
		}
		switch {
		case n < 3:
			n, parts = 1, append(parts, fmt.Sprint(group[0]))
		case group[1]-group[0] == 1:
			parts = append(parts, fmt.Sprintf("%d-%d", group[0], group[n-1]))
		default:
			parts = append(parts, fmt.Sprintf("%d-%d:%d", group[0], group[n-1], group[1]-group[0]))
		}
		group = group[n:]
	}
	return json.RawMessage(`"` + strings.Join(parts, ",") + `"`)
}

// groupReader reads groups, and shares the memory of those that are written alike.
type groupReader struct {
	ranks  int
	budget int64 // bytes
	seen   map[string][]WorldRank
}

func newGroupReader(ranks int, limits Limits) *groupReader {
	return &groupReader{ranks: ranks, budget: limits.Expanded, seen: map[string][]WorldRank{}}
}

func (g *groupReader) comm(d *definition) (Comm, error) {
	group, err := g.read(d.Ranks)
	if err != nil {
		return Comm{}, err
	}
	remote, err := g.read(d.Remote)
	if err != nil {
		return Comm{}, err
	}
	if len(remote) > 0 && len(group) == 0 {
		err = errors.New("an inter-communicator needs members on both sides")
	} else if len(remote) > 0 {
		err = distinct(append(group[:len(group):len(group)], remote...))
	}
	return Comm{Name: d.Name, Group: group, Remote: remote, Overtaking: d.Overtaking, Object: d.Object}, err
}

func (g *groupReader) read(raw json.RawMessage) ([]WorldRank, error) {
	text := strings.Trim(string(raw), "[]\" \t\r\n")
	group, ok := g.seen[text]
	if ok || text == "" {
		return group, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		part = strings.Trim(part, "\" \t\r\n")
		first, last, step, err := parseRange(part)
		if err != nil || last >= g.ranks {
			return nil, fmt.Errorf("%q is not a rank or a range of ranks within 0-%d", part, g.ranks-1)
		}
		for r := first; r <= last && len(group) <= g.ranks; r += step {
			group = append(group, WorldRank(r))
		}
	}
	g.budget -= 4 * int64(len(group))
	if g.budget < 0 {
		return nil, errors.New("the communicators' member lists are over the memory limit; --max-expanded raises it")
	}
	if err := distinct(group); err != nil {
		return nil, err
	}
	g.seen[text] = group
	return group, nil
}

func parseRange(text string) (first, last, step int, err error) {
	span, stepText, hasStep := strings.Cut(text, ":")
	firstText, lastText, isRange := strings.Cut(span, "-")
	if !isRange {
		lastText = firstText
	}
	if !hasStep {
		stepText = "1"
	}
	var numbers [3]int
	for i, part := range [...]string{firstText, lastText, stepText} {
		n, err := strconv.ParseUint(part, 10, 30)
		if err != nil {
			return 0, 0, 0, err
		}
		numbers[i] = int(n)
	}
	if numbers[1] < numbers[0] || numbers[2] == 0 {
		err = strconv.ErrRange
	}
	return numbers[0], numbers[1], numbers[2], err
}

func distinct(group []WorldRank) error {
	ascending := true
	for i := 1; i < len(group) && ascending; i++ {
		ascending = group[i] > group[i-1]
	}
	if ascending {
		return nil
	}
	seen := make(map[WorldRank]bool, len(group))
	for _, r := range group {
		if seen[r] {
			return fmt.Errorf("rank %d is a member twice", r)
		}
		seen[r] = true
	}
	return nil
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
