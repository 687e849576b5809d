// Package portals is MPI point-to-point messaging over Portals 4, after Open
// MPI's portals4 MTL. The adapter does the matching: a receive is an entry on
// the priority list, and the library only reacts to events.
package portals

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/hwmodel/ptl"
	"github.com/rndv-project/rndv/ref/match"
	"github.com/rndv-project/rndv/ref/transport"
)

// Config holds the protocol's settings.
type Config struct {
	ShortLimit        int64
	LongProtocol      transport.Protocol // LongEager or LongRndv
	OverflowBlocks    int
	OverflowBlockSize int64 // at least ShortLimit and FirstPart
	SendSlots         int   // the most puts and gets unanswered
	// FirstPart is the most of a long message that LongRndv puts. If nil, it is ShortLimit.
	FirstPart *int64
}

func (c *Config) firstPart() int64 { return *cmp.Or(c.FirstPart, &c.ShortLimit) }

// DefaultConfig returns Open MPI's defaults, where it has the setting.
func DefaultConfig() Config {
	return Config{ShortLimit: 2 << 10, LongProtocol: transport.LongEager, OverflowBlocks: 32, OverflowBlockSize: 2 << 20, SendSlots: 1024}
}

// The portals.
const (
	messagePortal = iota // receives, and overflow space
	readPortal           // sends that wait for their receiver
	controlPortal        // the library's own notices
)

// An endpoint is one rank's side of the protocol.
type endpoint struct {
	*transport.Process
	config *Config
	ni     *ptl.NI
	sends  map[uint32]*send   // under way, by serial number
	posted map[int32]*receive // by ticket, until their first event
	ticket int32

	flow     flowControl
	overflow overflowSpace
}

// A handler is the user pointer of an entry or an operation.
type handler interface{ onEvent(*ptl.Event) }

// New returns an endpoint for each process of a job.
func New(job *transport.Job, config Config) []transport.Endpoint {
	all := make([]transport.Endpoint, job.Ranks())
	for rank, ni := range ptl.New(job.Fabric, job.Ranks()) {
		ep := &endpoint{
			Process: job.Process(transport.WorldRank(rank)), config: &config, ni: ni,
			sends: map[uint32]*send{}, posted: map[int32]*receive{},
		}
		ep.flow.slots = config.SendSlots
		ep.openOverflow()
		ni.Append(controlPortal, ptl.Priority, &ptl.Entry{
			Match: ptl.Match{Ignore: ^uint64(0), Source: ptl.AnySource}, Options: ptl.AcceptPut, User: notices{ep},
		})
		ep.Now = 0 // all this is part of MPI_Init
		all[rank] = ep
	}
	return all
}

func (ep *endpoint) Progress() {
	for e, ok := ep.ni.Poll(); ok; e, ok = ep.ni.Poll() {
		ep.handle(e)
	}
	ep.overflow.trim(&ep.Memory)
}

func (ep *endpoint) handle(e ptl.Event) {
	if ep.Watched() {
		ep.showEvent(&e)
	}
	if e.Kind == ptl.Disabled {
		ep.Took("overflow: no room for a message → its sender is turned away")
		return
	}
	e.User.(handler).onEvent(&e)
}

func (ep *endpoint) showEvent(e *ptl.Event) {
	shown := transport.Event{Kind: "local", Name: e.Kind.String(), Peer: transport.WorldRank(e.Initiator), Bytes: e.Length}
	switch e.Kind {
	case ptl.Link:
		r, ok := e.User.(*receive)
		if !ok || r.request == nil {
			return
		}
	case ptl.Put, ptl.PutOverflow, ptl.Get, ptl.Ack, ptl.Reply:
		_, isNotice := e.User.(notices)
		f := describe(e.MatchBits, headerData(e.HeaderData), e.MatchBits&protocolMask != 0 && !isNotice)
		f.Offset = e.Offset
		if e.List == ptl.Overflow {
			f.List = "overflow"
		}
		if e.Failure != ptl.OK {
			f.Failure = e.Failure.String()
		}
		shown.Fields = f
		if e.Kind != ptl.PutOverflow {
			shown.Kind = "receive"
		}
	}
	ep.Emit(shown, e.Label)
}

// issue hands a put or a get to the adapter. name is for wire events.
func (ep *endpoint) issue(name string, op *ptl.Operation) {
	if name == "GET" {
		ep.ni.Get(op)
	} else {
		ep.ni.Put(op)
	}
	ep.Job.Mix(op.MatchBits, op.HeaderData+uint64(op.RemoteOffset))
	ep.Sent(transport.WorldRank(op.Target), nil, op.Length)
	if ep.Watched() {
		f := describe(op.MatchBits, headerData(op.HeaderData), op.Portal == messagePortal)
		f.Offset = op.RemoteOffset
		ep.Emit(transport.Event{Kind: "send", Name: name, Peer: transport.WorldRank(op.Target), Bytes: op.Length, Fields: f}, op.Label)
	}
}

// A delivery is the memory on which the adapter works for a request.
type delivery struct {
	ptl.Region
	bounce bool
}

// prepare gives a scattered buffer a bounce buffer. Failing that, the adapter walks the layout itself.
func (ep *endpoint) prepare(r *transport.Request) delivery {
	d := delivery{Region: ptl.Region{Addr: r.Buffer.Addr, Length: r.Buffer.Size}}
	if r.Buffer.Contiguous() {
		return d
	}
	d.Addr, d.bounce = ep.Bounce(r, d.Length)
	if d.bounce {
		ep.Took("delivery: scattered → bounce buffer")
	} else {
		ep.Took("delivery: scattered, and allocation failed → IOVEC")
		d.Layout = &r.Buffer
	}
	return d
}

func (ep *endpoint) unprepare(d *delivery) {
	if d.bounce {
		ep.Memory.Free(d.Addr, d.Length)
		d.bounce = false
	}
}

func (ep *endpoint) Probe(want match.Envelope, _ transport.Group) (transport.Status, bool) {
	e, ok := ep.ni.Search(messagePortal, wanted(want))
	return statusOf(&e), ok
}

// lose gives a peer up, and tells the process manager.
func (ep *endpoint) lose(peer transport.WorldRank) {
	if !ep.flow.peer(peer).lost {
		ep.Lose(peer)
		ep.Abandon(peer)
	}
}

// Abandon fails the sends that only the peer could end. Whatever the adapter
// still has comes back by itself, as a failed event.
func (ep *endpoint) Abandon(peer transport.WorldRank) {
	ep.flow.peer(peer).lost = true
	ep.ni.Disconnect(int(peer))
	ep.restart(peer)
	for _, serial := range slices.Sorted(maps.Keys(ep.sends)) {
		if s := ep.sends[serial]; s.request.Peer == peer && s.state == awaitingReceiver && ep.ni.Unlink(&s.entry) {
			ep.Took("portals send: the receiver is lost → failed")
			s.fail()
		}
	}
}

func (ep *endpoint) Leftovers(count func(string, int)) {
	posted, unexpected := ep.ni.Len(messagePortal)
	exposed, _ := ep.ni.Len(readPortal)
	count("posted receives", posted)
	count("unexpected messages", unexpected)
	count("exposed buffers", exposed)
	count("transfers", len(ep.sends))
	count("send slots", ep.config.SendSlots-ep.flow.slots)
	count("overflow blocks", ep.overflow.blocks-ep.overflow.linked)
}

// The kinds of notice, which take the place of the protocol bits.
const (
	resume    uint64 = iota << protocolShift // a sender that was turned away has gone quiet
	resumed                                  // it may send again
	withdraw                                 // a sender cancels the message with these bits
	withdrawn                                // it was unmatched, and is gone
	kept                                     // it was already matched
)

// notices handles the control portal, and the acknowledgements of puts that no request waits for.
type notices struct{ ep *endpoint }

// notify puts an empty message. A send's serial number travels as the remote offset.
func (ep *endpoint) notify(name string, to int, bits, header uint64, serial uint32, label hwmodel.Label) {
	ep.issue(name, &ptl.Operation{
		Target: to, Portal: controlPortal, MatchBits: bits, HeaderData: header, RemoteOffset: int64(serial), Label: label, User: notices{ep},
	})
}

func (n notices) onEvent(e *ptl.Event) {
	ep, peer := n.ep, transport.WorldRank(e.Initiator)
	switch kind := e.MatchBits & protocolMask; {
	case e.Failure != ptl.OK:
		ep.lose(peer)
	case e.Kind != ptl.Put:
	case kind == resume:
		ep.onResume(e.Initiator)
	case kind == resumed:
		ep.Took("flow: resumed → sending again, in order")
		ep.restart(peer)
	case kind == withdraw:
		ep.onWithdraw(e)
	default:
		ep.onWithdrawAnswer(uint32(e.Offset), kind == withdrawn)
	}
}
