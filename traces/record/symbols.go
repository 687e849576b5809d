package record

import (
	"github.com/rndv-project/rndv/traces"
	"github.com/rndv-project/rndv/traces/record/internal/debuginfo"
)

// module is a program or a shared library, as it was when it ran.
type module struct{ path, buildID string }

// lines finds the source of sites, and reads each module once.
type lines struct{ modules map[module]*debuginfo.Module }

func newLines() *lines { return &lines{map[module]*debuginfo.Module{}} }

func (l *lines) instruction(site traces.Site) *debuginfo.Instruction {
	m := module{site.Module, site.BuildID}
	if l.modules[m] == nil {
		l.modules[m] = debuginfo.Load(m.path, m.buildID)
	}
	return l.modules[m].At(site.Offset)
}

func (l *lines) resolve(site traces.Site) traces.Site {
	return withLine(site, l.instruction(site).Line)
}

func withLine(site traces.Site, line debuginfo.Line) traces.Site {
	site.File, site.Line, site.Function = line.File, line.Line, line.Function
	return site
}
