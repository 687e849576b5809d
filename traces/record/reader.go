package record

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/excerpt"
	"github.com/rndv-project/rndv/internal/mpi"
	"github.com/rndv-project/rndv/traces"
)

// rankReader turns one rank's records into events. A call comes out when it
// returns, so those that a callback makes come before the call that ran it.
type rankReader struct {
	scanner
	rank   traces.WorldRank
	clock  traces.Time
	offset traces.Time // of the file's times from the trace's
	wentOn bool        // past the end of its file
	shared *tables
	sites  map[int64]rankSite
	stacks map[int64]*stack
	types  map[int64]traces.TypeID
	comms  map[int64]traces.CommID
	past   excerpt.Past
	abbreviations

	summarizing bool    // the summary of the past is being read
	open        []*call // entered and not left, oldest first
	spare       *call
	endsInCall  bool
	usesARMCI   bool

	touches    []traces.Touch // that no call has yet
	sourceless []int          // those of them that may be polls, for all that their source says
	lastCall   traces.Call
	scopes     []scope
	lastStack  *stack
}

// call is an event under construction.
type call struct {
	traces.Event
	side              *traces.Buffer
	payload           *traces.Payload
	result            *traces.Result
	newComm, identity int64
	group, remote     []traces.WorldRank
	startsPayloads    bool
	editsList         bool
	listPlace         int
	stack             *stack
	script            []traces.SiteID // its frames of Python
	memory            traces.Memory
	ended             []traces.Touch // with the call
	belowRuntime      bool           // the last frame that was read is in ARMCI or Global Arrays
}

func newRankReader(records *io.SectionReader, h *rankHeader, epoch int64, shared *tables) *rankReader {
	offset := traces.Time(h.Epoch - epoch)
	return &rankReader{
		scanner: newScanner(records, int32(shared.ranks)), rank: traces.WorldRank(h.Rank), clock: offset, offset: offset,
		wentOn: h.Flags&incomplete != 0, shared: shared, abbreviations: abbreviations{shapes: map[int64][]fieldValue{}},
		sites: map[int64]rankSite{}, stacks: map[int64]*stack{}, types: map[int64]traces.TypeID{}, summarizing: h.Turns > 2,
		comms: map[int64]traces.CommID{0: shared.world(h), 1: traces.Self, int64(traces.UnknownComm): traces.UnknownComm},
	}
}

// next returns the rank's next event, which is good until the call after, or nil.
func (r *rankReader) next() *traces.Event {
	for r.err == nil {
		kind := r.byte()
		r.clock += traces.Time(r.int())
		thread := int32(r.int())
		switch kind {
		case enterRecord:
			r.enter(thread)
		case leaveRecord:
			if c := r.takeOpen(thread); c == nil {
				r.fail()
			} else if r.leave(c); r.err == nil {
				r.spare = c
				r.attachMemory(c)
				return &c.Event
			}
		case typeRecord:
			r.readType()
		case siteRecord:
			r.readSite()
		case framesRecord:
			r.readFrames()
		case touchesRecord:
			r.readTouches()
		case stackRecord:
			r.readStack(thread)
		case commRecord:
			r.readComm()
		case summaryRecord:
			r.endSummary()
		default:
			r.fail()
		}
	}
	return r.nextPending()
}

// nextPending gives each thread's innermost call. A rank that went on unseen may have left them all.
func (r *rankReader) nextPending() *traces.Event {
	if len(r.open) == 0 || r.wentOn {
		return nil
	}
	c := r.takeOpen(r.open[0].Thread)
	r.open = slices.DeleteFunc(r.open, func(outer *call) bool { return outer.Thread == c.Thread })
	c.Pending, r.endsInCall = true, true
	r.attachMemory(c)
	return &c.Event
}

func (r *rankReader) takeOpen(thread int32) *call {
	for i, c := range slices.Backward(r.open) {
		if c.Thread == thread {
			r.open = slices.Delete(r.open, i, i+1)
			return c
		}
	}
	return nil
}

func (r *rankReader) enter(thread int32) {
	c := r.spare
	r.spare = nil
	if c == nil {
		c = new(call)
	}
	*c = call{newComm: int64(traces.NullComm), Event: traces.Event{
		Thread: thread, Start: r.clock, Requests: c.Requests[:0], Results: c.Results[:0], Started: c.Started[:0],
	}}
	r.readFields(c)
	if r.err != nil {
		return
	}
	r.placeCall(c)
	r.locateBuffers(c)
	if c.Comm == traces.World && mpi.Of(c.Call).Takes(mpi.Comm) {
		c.Comm = r.comms[0]
	}
	if !c.startsPayloads {
		c.Started = c.Started[:0]
	}
	if c.Call.MakesComm() {
		c.NewComm = traces.NullComm
	}
	if c.Call.Nonblocking() || c.Call.Persistent() {
		c.Request = traces.NullRequest
	}
	if c.Call == traces.Mprobe || c.Call == traces.Improbe {
		c.Message = traces.NoMessage
	}
	r.open = append(r.open, c)
}

func (r *rankReader) leave(c *call) {
	c.Duration, c.Stack = r.clock-c.Start, nil
	r.readFields(c)
	if c.editsList && c.Misses == 0 {
		r.listed = append(r.listed[:0], c.Requests...)
	}
	if c.newComm == int64(traces.UnknownComm) {
		c.NewComm = traces.UnknownComm
	} else if c.newComm >= 0 && r.err == nil {
		c.NewComm = r.shared.comm(r, c)
		r.comms[c.newComm] = c.NewComm
	}
	if c.Call == traces.ArmciInit {
		c.NewComm = 0 // ARMCI's own communicator is no result of the call
	}
}

func (r *rankReader) readFields(c *call) {
	r.current = r.current[:0]
	freed := false
	for key, value := r.field(); key != fEnd; key, value = r.field() {
		if freed = freed || key == fFreedBlock; isOfShape(key, freed) && len(r.current) < mostShapeFields {
			r.current = append(r.current, fieldValue{key, value})
		}
		r.setField(c, key, value)
	}
}

func (r *rankReader) setField(c *call, key field, value int64) {
	switch {
	case key <= fMisses:
		r.setCallField(c, key, value)
	case key >= fNewShape:
		r.expand(c, key, value)
	case key >= fFrames:
		r.setMemoryField(c, key, value)
	case key == fIdentity:
		c.identity = value
	case key == fCaller:
		r.noteCaller(c, r.siteID(value))
	case key == fModified && c.result != nil:
		c.result.Modified = true
	case key == fIgnored && c.result != nil:
		c.result.Ignored = true
	case key >= fExtraTarget && key < fModified:
		r.setExtraField(c, key, value)
	case key == fTopology:
		c.Neighbors = &traces.Neighborhood{Cartesian: value == 2}
	case key == fInNeighbor && c.Neighbors != nil:
		c.Neighbors.Sources = append(c.Neighbors.Sources, traces.CommRank(value))
	case key == fOutNeighbor && c.Neighbors != nil:
		c.Neighbors.Destinations = append(c.Neighbors.Destinations, traces.CommRank(value))
	case key >= fTarget && c.Access != nil:
		r.setAccessField(c, key, value)
	case key == fSide:
		c.side = &c.Send
		if value != 0 {
			c.side = &c.Recv
		}
		c.payload = &c.side.Payload
	case key < fStarted && c.side != nil:
		r.setSideField(c.side, key, value)
	case key == fStarted:
		c.Started = append(c.Started, traces.Payload{})
		c.payload = &c.Started[len(c.Started)-1]
	case key == fResult && value >= 0 && value < int64(max(len(c.Requests), 1)):
		c.Results = append(c.Results, traces.Result{Index: int32(value)})
		c.result = &c.Results[len(c.Results)-1]
		c.payload = &c.result.Payload
	case key > fResult && key < fDigest && c.result != nil:
		setResultField(c.result, key, value)
	case key == fDigest && c.payload != nil:
		c.payload.Digest, c.payload.HasDigest, c.startsPayloads = uint32(value), true, true
	case key == fData && c.payload != nil:
		c.payload.Data = r.bytes(value)
	default:
		r.fail()
	}
}

func (r *rankReader) setCallField(c *call, key field, value int64) {
	switch key {
	case fCall:
		c.Call = traces.Call(value)
		c.Access = newAccess(c.Call)
	case fSite:
		c.Site = r.siteID(value)
		c.belowRuntime = r.shared.runtimeSites[c.Site]
	case fName:
		c.Name = eventName(string(r.bytes(value)))
		if c.Name == traces.BufferFlush.String() { // it has no arguments, so its name says all
			c.Call, c.Name = traces.BufferFlush, ""
		}
	case fComm:
		c.Comm = slot(r.comms, value, traces.NullComm)
	case fRoot:
		c.Root = traces.CommRank(value)
	case fOp:
		c.Op = traces.Op(value)
	case fValue:
		c.Value = value
	case fDatatype:
		c.Type = slot(r.types, value, traces.NullType)
	case fError:
		c.Error = traces.ErrorClass(value)
	case fGuessed:
		c.Guessed = true
	case fOvertaking:
		c.Overtaking = true
	case fRequest:
		c.listRequest(traces.RequestID(value))
	case fNewRequest:
		c.Request = traces.RequestID(value)
	case fMessage:
		c.Message = traces.MessageID(value)
	case fNewComm:
		c.newComm = value
	case fMember:
		c.group = append(c.group, r.member(value))
	case fRemoteMember:
		c.remote = append(c.remote, r.member(value))
	case fMisses:
		r.bytes(value)
		c.Misses = r.word()
		c.Duration = max(traces.Time(r.word())+r.offset-c.Start, 0)
	}
}

func (r *rankReader) setExtraField(c *call, key field, value int64) {
	if c.Extra == nil {
		c.Extra = new(traces.Extra)
	}
	switch x := c.Extra; key {
	case fExtraTarget:
		x.Target = traces.CommRank(value)
	case fExtraType:
		x.Type = slot(r.types, value, traces.NullType)
	case fDisp:
		x.Disp = value
	case fExtraCount:
		x.Count = value
	case fModes:
		x.Modes |= traces.Modes(value) & (traces.OtherMode<<1 - 1)
	case fPath:
		x.Path = strings.ToValidUTF8(string(r.bytes(value)), "?")
	case fItem:
		x.List = append(x.List, value)
	}
}

func (r *rankReader) member(value int64) traces.WorldRank {
	if value < 0 || value >= int64(r.shared.ranks) {
		r.fail()
	}
	return traces.WorldRank(value)
}

func slot[ID any](slots map[int64]ID, number int64, null ID) ID {
	if id, defined := slots[number]; defined {
		return id
	}
	return null
}

func (r *rankReader) setSideField(b *traces.Buffer, key field, value int64) {
	switch key {
	case fPeer:
		b.Peer = traces.CommRank(value)
	case fTag:
		b.Tag = int32(value)
	case fCount:
		b.Count = value
	case fType:
		b.Type = slot(r.types, value, traces.NullType)
	case fAddress:
		b.Place, b.Addr = traces.At, traces.Addr(value)
	case fInPlace:
		b.Place = traces.InPlace
	case fUncommitted:
		b.Uncommitted = true
	case fEachCount:
		b.Counts = append(b.Counts, value)
	case fEachDispl:
		b.Displs = append(b.Displs, value)
	case fEachType:
		b.Types = append(b.Types, slot(r.types, value, traces.NullType))
	}
}

func setResultField(result *traces.Result, key field, value int64) {
	switch key {
	case fSource:
		result.HasStatus, result.Source = true, traces.CommRank(value)
	case fStatusTag:
		result.Tag = int32(value)
	case fBytes:
		result.Bytes = value
	case fCancelled:
		result.Cancelled = true
	case fResultError:
		result.Error = traces.ErrorClass(value)
	}
}

func (r *rankReader) readType() {
	var name string
	var args []byte
	var bounds []int64
	var number int64
	add := func(text string) {
		if len(args) > 0 && args[len(args)-1] != '[' {
			args = append(args, ", "...)
		}
		args = append(args, text...)
	}
	for key, value := r.field(); key != fEnd; key, value = r.field() {
		switch key {
		case fName:
			name = string(r.bytes(value))
		case fNumber:
			add(strconv.FormatInt(value, 10))
		case fWord:
			add(string(r.bytes(value)))
		case fOldType:
			add(r.shared.part(r.types[value]))
		case fOpenList:
			add("[")
		case fCloseList:
			args = append(args, ']')
		case fBound:
			bounds = append(bounds, value)
		case fSlot:
			number = value
		default:
			r.fail()
		}
	}
	if len(bounds) != 5 {
		r.fail()
		return
	}
	library := traces.Bounds{Size: bounds[0], LB: bounds[1], Extent: bounds[2], TrueLB: bounds[3], TrueExtent: bounds[4]}
	r.types[number] = r.shared.datatype(name, string(args), library, r.summarizing)
}
