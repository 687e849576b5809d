// Package at names the sites of the reference at which a variant may change something.
package at

import (
	"github.com/rndv-project/rndv/internal/seam"
	"github.com/rndv-project/rndv/ref/datatype"
	"github.com/rndv-project/rndv/ref/transport"
	"github.com/rndv-project/rndv/traces"
)

// None is the detail of a site that has none.
type None struct{}

type onRequest = seam.Site[transport.Request, None]

// The sites.
const (
	Sending   seam.Site[transport.Request, datatype.Type]     = 1 // a send that has been filled
	SendingOn seam.Site[transport.Request, traces.Comm]       = 2
	Reporting seam.Site[traces.Result, traces.Event]          = 3 // what a wait or test returns
	Claimed   seam.Site[transport.Message, transport.Process] = 4 // what a matched probe took

	// Accumulating offers one chunk of an ARMCI accumulate before it is encoded. Its lists may be replaced, not changed.
	Accumulating seam.Site[traces.Access, None] = 5

	Completing        onRequest = 6  // its protocol has finished it
	RendezvousMatched onRequest = 7  // ib: a receive, once its RTS is matched
	RendezvousEnds    onRequest = 8  // ib: either side
	Reading           onRequest = 9  // ib: an RGET receive
	EventFailed       onRequest = 10 // portals: a receive whose event failed
)
