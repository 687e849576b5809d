package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
)

// Callers is the frames above a call, innermost first. It is a list in JSON, and not a slice so that events can be compared.
type Callers struct{ encoded string }

// Frames returns the list.
func (c Callers) Frames() (frames []Frame) {
	_ = json.Unmarshal([]byte(c.encoded), &frames) // only an empty one fails
	return frames
}

func callersOf(frames []Frame) Callers {
	if len(frames) == 0 {
		return Callers{}
	}
	encoded, _ := json.Marshal(frames) // strings always encode
	return Callers{string(encoded)}
}

// MarshalJSON writes the list.
func (c Callers) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(c.encoded, "null")), nil }

// UnmarshalJSON reads the list.
func (c *Callers) UnmarshalJSON(data []byte) error {
	var frames []Frame
	err := json.Unmarshal(data, &frames)
	*c = callersOf(frames)
	return err
}

// mostPaths bounds the paths of callers that a finding keeps.
const mostPaths = 64

func frameAt(site *traces.Site) Frame {
	return Frame{Source: site.String(), File: site.File, Module: site.Module, Function: site.Function}
}

func (c *checker) callers(id traces.FrameID) (frames []Frame) {
	const deepest = 256
	for ; id != 0 && len(frames) < deepest; id = c.trace.Frames[id].Caller {
		frames = append(frames, frameAt(&c.trace.Sites[c.trace.Frames[id].Site]))
	}
	return frames
}

// firstWithSource returns the innermost of a site and its callers that has a line, or else the site.
func (c *checker) firstWithSource(site traces.SiteID, caller traces.FrameID) traces.SiteID {
	if caller == 0 || c.trace.Sites[site].File != "" {
		return site
	}
	if c.withSource == nil {
		c.withSource = make([]traces.SiteID, len(c.trace.Frames))
		for id, f := range c.trace.Frames[1:] {
			if c.withSource[id+1] = c.withSource[f.Caller]; c.trace.Sites[f.Site].File != "" {
				c.withSource[id+1] = f.Site
			}
		}
	}
	return cmp.Or(c.withSource[caller], site)
}

// placeOf tells a library's calls apart by the line of the program that they serve.
func (c *checker) placeOf(k *call) uint64 {
	if user := c.firstWithSource(k.site, k.caller); user != k.site {
		return k.place() ^ uint64(user)*0x9e3779b97f4a7c15
	}
	return k.place()
}

// notePath keeps the callers of an occurrence, if no earlier one had them.
func (c *checker) notePath(e *entry, calls []call) {
	var ids []traces.FrameID
	for i := range calls {
		if id := calls[i].caller; id != 0 && (len(ids) == 0 || ids[len(ids)-1] != id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	if len(e.paths) > mostPaths || slices.ContainsFunc(e.paths, func(known []traces.FrameID) bool { return slices.Equal(known, ids) }) {
		return
	}
	if e.paths = append(e.paths, ids); len(e.paths) == 1 {
		return
	}
	var frames []Frame
	for i := 0; i < min(len(ids), maxEvents) && len(e.paths) <= mostPaths; i++ {
		frames = append(frames, c.callers(ids[i])...)
	}
	e.OtherCallers = append(e.OtherCallers, frames)
}

// otherCaller returns a frame that a later occurrence has and the first has not, or nothing.
func (e *entry) otherCaller() string {
	var shown []Frame
	for i := 0; i < len(e.Events) && len(e.OtherCallers) > 0; i++ {
		shown = append(shown, e.Events[i].Callers.Frames()...)
	}
	for _, f := range slices.Concat(e.OtherCallers...) {
		if !slices.ContainsFunc(shown, func(other Frame) bool { return other.Source == f.Source }) {
			return f.Source
		}
	}
	return ""
}

// explainExceptions names an uncaught exception in each finding that its rank's leaving may explain, or else in the report.
func (c *checker) explainExceptions() {
	followsFromLeaving := []Kind{Deadlock, Stall, Aborted, Lifecycle, CollectiveMismatch, UnmatchedSend, RequestLeak}
	const mostNamed = 4
	named := 0
	for id, p := range c.trace.Processes {
		if p.Exception == nil || named == mostNamed {
			continue
		}
		named++
		note, explains := fmt.Sprintf("left because of an uncaught exception, %s", p.Exception.Text), false
		if stack := describeStack(p.Exception.Stack); len(stack) > 0 {
			note += ", raised at " + strings.Join(stack, ", from ")
		}
		for _, e := range c.findings.list {
			_, isParty := e.times[traces.WorldRank(id)]
			if slices.Contains(followsFromLeaving, e.Kind) && (isParty || e.Kind == Deadlock && len(e.Cycle) == 0 || e.Kind == Stall) {
				e.Notes, explains = append(e.Notes, fmt.Sprintf("Rank %d %s.", id, note)), true
			}
		}
		if !explains {
			c.report.Notes = append(c.report.Notes, fmt.Sprintf("rank %d %s", id, note))
		}
	}
}
