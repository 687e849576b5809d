package record

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record/internal/debuginfo"
)

// place is a site as all ranks have it. It is resolved on first use, since most frames of the system's are never shown.
type place struct {
	traces.Site
	id          traces.SiteID
	instruction *debuginfo.Instruction // nil for a line of Python
	lines       []traces.SiteID        // id, and the calls that are inlined around it
	statement   traces.SiteID
	resolved    bool
}

// rankSite is a place in one rank's memory.
type rankSite struct {
	*place
	address uint64 // 0 in older files
}

// stack is the frames above a call, innermost first, or those that allocated a block.
type stack struct {
	frames []frame
	// outermost is where the thread's first frame is, or 0 if the frames do not reach it.
	outermost uint64
	callers   map[int]traces.FrameID // by the frame that is the call's site
	blocks    map[traces.Storage]traces.ObjectID
	described []frame
}

type frame struct {
	rankSite
	debuginfo.Frame
}

func (t *tables) place(key traces.Site) *place {
	if t.places[key] == nil {
		t.places[key] = &place{Site: key}
	}
	return t.places[key]
}

func (t *tables) resolved(p *place) *place {
	if p.resolved {
		return p
	}
	if p.resolved = true; p.File == "" && p.Module != "" {
		p.instruction = t.lines.instruction(p.Site)
		p.Site = withLine(p.Site, p.instruction.Line)
	}
	p.id = t.line(p.Site)
	t.runtimeSites[p.id] = inRuntime(p.Site)
	return p
}

func (t *tables) site(key traces.Site) traces.SiteID { return t.resolved(t.place(key)).id }

// line numbers a site that needs no resolving.
func (t *tables) line(site traces.Site) traces.SiteID {
	id, known := t.sites[site]
	if !known {
		id = t.w.AddSite(site)
		t.sites[site], t.siteList = id, append(t.siteList, site)
	}
	return id
}

func (t *tables) linesOf(p *place) []traces.SiteID {
	if p.lines == nil {
		p.lines = []traces.SiteID{t.resolved(p).id}
		if p.instruction != nil {
			for _, call := range p.instruction.Inliners() {
				p.lines = append(p.lines, t.line(withLine(p.Site, call)))
			}
		}
	}
	return p.lines
}

// chain numbers some frames, the innermost first, below outer ones.
func (t *tables) chain(sites []traces.SiteID, outer traces.FrameID) traces.FrameID {
	for _, site := range slices.Backward(sites) {
		f := traces.Frame{Site: site, Caller: outer}
		if outer = t.frames[f]; outer == 0 {
			outer = t.w.AddFrame(f)
			t.frames[f], t.frameList = outer, append(t.frameList, f)
		}
	}
	return outer
}

func isMPI4Py(site traces.Site) bool { return strings.Contains(site.Module, "/mpi4py/") }

// startUp matches what calls main in a program that is linked statically, or in any.
var startUp = regexp.MustCompile(`^(_start|__libc_start.*)$`)

// shown lists the lines of some frames, without those that tell a user nothing.
func (t *tables) shown(frames []frame) (sites []traces.SiteID) {
	for _, f := range frames {
		if within(systemModule, f.Site) || isMPI4Py(f.Site) || startUp.MatchString(t.resolved(f.place).Function) {
			continue
		}
		// gfortran writes a main that calls the program, at the line of its end.
		if n := len(sites); n > 0 && f.Function == "main" && t.siteList[sites[n-1]].Function == "MAIN__" {
			continue
		}
		sites = append(sites, t.linesOf(f.place)...)
	}
	return sites
}

// placeCall gives a call its callers. Its site is the program's own line where it comes through ARMCI, Global Arrays or mpi4py.
func (r *rankReader) placeCall(c *call) {
	if r.usesARMCI = r.usesARMCI || c.Call.OneSided(); c.stack == nil || len(c.stack.frames) == 0 {
		r.placeInScript(c, 0)
		return
	}
	t, frames, first := r.shared, c.stack.frames, 0
	for i := 1; r.usesARMCI && i < len(frames); i++ {
		if inner := frames[i-1]; !within(systemModule, inner.Site) && t.runtimeSites[t.resolved(inner.place).id] {
			first, c.Site = i, t.resolved(frames[i].place).id
		}
	}
	native, known := c.stack.callers[first]
	if !known {
		sites := t.shown(frames[first:])
		if len(sites) > 0 && sites[0] == c.Site {
			sites = sites[1:]
		}
		native = t.chain(sites, 0)
		c.stack.callers[first] = native
	}
	c.Caller = native
	r.placeInScript(c, native)
}

func (r *rankReader) placeInScript(c *call, native traces.FrameID) {
	if len(c.script) == 0 {
		return
	}
	t, sites, script := r.shared, r.shared.sitesOf(native), c.script
	// The module stays, so that the calls of one line differ, and a list of known findings can still name it.
	if own := t.siteList[c.Site]; isMPI4Py(own) {
		line := t.siteList[script[0]]
		own.File, own.Line, own.Function = line.File, line.Line, line.Function
		c.Site, script, sites = t.line(own), script[1:], sites[:0]
	}
	c.Caller = t.chain(append(sites, script...), 0)
}

func (r *rankReader) noteScript(c *call, line rankSite) {
	if line.place != nil && !strings.HasPrefix(line.File, "<frozen ") {
		c.script = append(c.script, r.shared.resolved(line.place).id)
	}
}

func (r *rankReader) siteID(slot int64) traces.SiteID {
	if site, defined := r.sites[slot]; defined {
		return r.shared.resolved(site.place).id
	}
	return 0
}

func (r *rankReader) readSite() {
	var site traces.Site
	var number, address int64
	for key, value := r.field(); key != fEnd; key, value = r.field() {
		switch key {
		case fName:
			site.Module = string(r.bytes(value))
		case fOffset:
			site.Offset = uint64(value)
		case fBuildID:
			site.BuildID = hex.EncodeToString(r.bytes(value))
		case fAddress:
			address = value
		case fPath:
			site.File = strings.ToValidUTF8(string(r.bytes(value)), "?")
		case fNumber:
			site.Line = int(max(value, 0))
		case fWord:
			site.Function = strings.ToValidUTF8(string(r.bytes(value)), "?")
		case fSlot:
			number = value
		default:
			r.fail()
		}
	}
	r.sites[number] = rankSite{r.shared.place(site), uint64(address)}
}

func (r *rankReader) readFrames() {
	s := &stack{callers: map[int]traces.FrameID{}}
	last := new(frame)
	for key, value := r.field(); key != fEnd; key, value = r.field() {
		switch key {
		case fSite:
			if last = new(frame); r.sites[value].place != nil {
				s.frames = append(s.frames, frame{rankSite: r.sites[value]})
				last = &s.frames[len(s.frames)-1]
			}
		case fStackPointer:
			last.StackPointer = uint64(value)
		case fFramePointer:
			last.FramePointer = uint64(value)
		case fFrameEnd:
			last.End = uint64(value)
		case fOutermost:
			s.outermost = last.StackPointer
		case fSlot:
			r.stacks[value] = s
		default:
			r.fail()
		}
	}
}

// readStack gives a thread's innermost call, which has stayed blocked, its callers.
func (r *rankReader) readStack(thread int32) {
	var stack []traces.SiteID
	for key, value := r.field(); key != fEnd; key, value = r.field() {
		stack = append(stack, r.siteID(value))
	}
	if c := r.takeOpen(thread); c != nil {
		c.Stack, r.open = stack, append(r.open, c)
		if len(c.script) > 0 { // the interpreter's own frames tell nothing
			c.Stack = r.shared.sitesOf(c.Caller)
		}
	}
}

func (t *tables) sitesOf(id traces.FrameID) (sites []traces.SiteID) {
	for ; id != 0; id = t.frameList[id].Caller {
		sites = append(sites, t.frameList[id].Site)
	}
	return sites
}
