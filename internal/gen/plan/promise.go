package plan

import (
	"github.com/rndv-project/rndv/internal/gen/cases"
	"github.com/rndv-project/rndv/internal/gen/promises"
	"github.com/rndv-project/rndv/internal/gen/typegen"
)

// promise has every rank run a test that judges itself, with no other traffic about.
func (c *compiler) promise(e *cases.Episode) {
	if len(c.source.Episodes) > 1 {
		c.refuse("a promise is a case of its own")
	}
	c.Promises = append(c.Promises, promises.Named(e.Call))
	for rank := range c.Ranks {
		const room = 256
		report := c.buffer(rank, c.define(typegen.New("byte")), room, false, true)
		report.Type = None
		c.call(rank, Op{Name: Promise, Send: noSide, Recv: report, Extra: &Extra{Target: noSide, Name: e.Call, Value: int64(e.Draw)}})
	}
}
