package hwmodel

const (
	// packetOverhead is InfiniBand's local and transport headers and two checksums.
	packetOverhead = 8 + 12 + 4 + 2
	// reorderSpan is how many latencies a reordered frame is held back at most.
	reorderSpan = 20
)

// A port sends one frame at a time and receives one at a time, first come
// first served. That is all the contention in the model.
type port struct {
	sendFree, receiveFree Time
	down                  bool
}

// Loss is why a frame was not delivered.
type Loss uint8

// The causes of loss.
const (
	Unreachable  Loss = iota // no attempt was acknowledged
	AdapterError             // the adapter failed it
	Flushed                  // it was queued on a link that broke
)

// Cargo is what a frame carries.
type Cargo interface {
	// Ready reports whether the far end can take the frame now. If not, a
	// link waits for Resume, and a datagram is lost.
	Ready() bool
	// Arrive delivers the frame.
	Arrive()
	// Lost reports that it never will be.
	Lost(Loss)
}

// A Frame is one operation on the wire, of any number of packets.
type Frame struct {
	Cargo Cargo
	Bytes int64
	Label Label
	// Header is how many of Bytes are not payload.
	Header int32

	next     *Frame
	due      Time // when its first packet has reached the far port
	first    Time // how long that packet takes on a port
	span     Time // how long all its packets take
	retries  int32
	delayed  bool // it has been reordered once
	admitted bool // it has had its turn on the far port
}

// Packets returns how many packets carry n bytes.
func (f *Fabric) Packets(n int64) int64 {
	if n <= f.MTU {
		return 1
	}
	return (n + f.MTU - 1) / f.MTU
}

// A route leads from one host to another over one rail. Within a node it
// leads through memory, has no ports, and suffers no faults.
type route struct {
	fabric   *Fabric
	out, in  *port
	from, to int32
	rail     int32
	migrates bool
	free     Time // when a route through memory has carried what it was given, if that time is measured
}

func newRoute(from, to *Host, rail int) route {
	f := from.Fabric
	r := route{fabric: f, from: int32(from.ID), to: int32(to.ID), rail: int32(rail), migrates: f.Migrate || from.helper || to.helper}
	if !from.SharesNode(to) {
		r.out, r.in = &f.ports[from.node*f.Rails+rail], &f.ports[to.node*f.Rails+rail]
	}
	return r
}

func (r *route) local() bool { return r.out == nil }

func (r *route) report(kind string, frame *Frame) {
	r.fabric.Report(Incident{Kind: kind, From: int(r.from), To: int(r.to), Rail: int(r.rail), Label: frame.Label})
}

func (r *route) suffers(kind FaultKind, frame *Frame) bool {
	if r.local() || !r.fabric.faults.strikes(kind, frame.Label) {
		return false
	}
	r.report(kind.String(), frame)
	return true
}

// launch gives the frame its turn on the sending port, no earlier than at.
func (r *route) launch(frame *Frame, at Time) {
	f := r.fabric
	frame.admitted = r.local()
	payload := frame.Bytes - int64(frame.Header)
	switch {
	case r.local() && f.LocalTransfer != nil:
		r.free = max(at, r.free) + f.LocalTransfer.Duration(payload)
		frame.due = r.free + f.LocalLatency
		return
	case r.local():
		frame.due = at + f.LocalLatency + f.CopyBandwidth.Duration(frame.Bytes)
		return
	}
	frame.span = f.Bandwidth.Duration(frame.Bytes + f.Packets(frame.Bytes)*packetOverhead)
	frame.first = frame.span
	if frame.Bytes > f.MTU {
		frame.first = f.Bandwidth.Duration(f.MTU + packetOverhead)
	}
	if f.Transfer != nil {
		frame.span = f.Transfer.Duration(payload)
		frame.first = frame.span / Time(f.Packets(payload))
	}
	start := max(at, r.out.sendFree)
	r.out.sendFree = start + frame.span
	frame.due = start + frame.first + f.Latency
	if f.Jitter > 0 {
		frame.due += Time(f.rand.Below(int64(f.Jitter) + 1))
	}
}

// admit gives the frame its turn on the receiving port, and returns when its
// last packet is in.
func (r *route) admit(frame *Frame) Time {
	frame.admitted = true
	r.in.receiveFree = max(r.fabric.Clock.now-frame.first, r.in.receiveFree) + frame.span
	return r.in.receiveFree
}

// severed reports whether a port of the route is down, or goes down now.
func (r *route) severed(frame *Frame) bool {
	if r.suffers(RailDown, frame) {
		r.out.down = true
	}
	return !r.local() && (r.out.down || r.in.down)
}

// holdBack returns when a frame that is reordered now arrives.
func (r *route) holdBack() Time {
	f := r.fabric
	return f.Clock.now + 1 + Time(f.rand.Below(int64(reorderSpan*f.Latency)))
}

// A Link carries frames one way, in order and once each. It retransmits what
// the wire loses, and breaks when it runs out of retries.
type Link struct {
	route
	broken     bool
	head, tail *Frame // only the head has an event on the clock
}

// NewLink returns a link between two hosts over a rail.
func NewLink(from, to *Host, rail int) Link { return Link{route: newRoute(from, to, rail)} }

// AllowMigration lets the link move to another rail, whatever Config.Migrate says.
func (l *Link) AllowMigration() { l.migrates = true }

// Latency returns how long an acknowledgement takes to come back.
func (l *Link) Latency() Time {
	if l.local() {
		return l.fabric.LocalLatency
	}
	return l.fabric.Latency
}

// Send queues a frame that is handed to the adapter at the given time.
func (l *Link) Send(frame *Frame, at Time) {
	if l.broken {
		frame.Cargo.Lost(Flushed)
		return
	}
	frame.next, frame.retries, frame.delayed = nil, 0, false
	l.launch(frame, at)
	if l.head == nil {
		l.head = frame
		l.Resume(frame.due)
	} else {
		l.tail.next = frame
	}
	l.tail = frame
}

// Resume offers the first frame again at time t, after its cargo was not Ready.
func (l *Link) Resume(t Time) { l.fabric.Clock.At(t, (*linkEvent)(l)) }

// Break loses every queued frame, in order, and every later one.
func (l *Link) Break() { l.fail(Flushed) }

func (l *Link) fail(cause Loss) {
	frame := l.head
	l.broken, l.head, l.tail = true, nil, nil
	for frame != nil {
		next := frame.next
		frame.Cargo.Lost(cause)
		frame, cause = next, Flushed
	}
}

type linkEvent Link

func (e *linkEvent) Fire() { (*Link)(e).deliverHead() }

func (l *Link) deliverHead() {
	frame := l.head
	if frame == nil {
		return
	}
	if !frame.admitted {
		if !l.survives(frame) {
			return
		}
		if in := l.admit(frame); in > l.fabric.Clock.now {
			l.Resume(in)
			return
		}
	}
	if !frame.Cargo.Ready() {
		return
	}
	l.head = frame.next
	if l.head != nil {
		l.Resume(l.head.due)
	}
	frame.Cargo.Arrive()
}

// survives exposes the first frame to the faults, and reports whether it gets
// through this time.
func (l *Link) survives(frame *Frame) bool {
	switch {
	case l.fabric.faults.kinds == 0 && !l.out.down && !l.in.down:
		return true
	case l.suffers(NICError, frame):
		l.fail(AdapterError)
	case l.severed(frame):
		if f := l.fabric; l.migrates && f.Rails > 1 {
			l.route = newRoute(f.Host(int(l.from)), f.Host(int(l.to)), (int(l.rail)+1)%f.Rails)
			l.migrates = true
			l.report("migrate", frame)
		}
		l.retransmit(frame)
	case l.suffers(Drop, frame):
		l.retransmit(frame)
	case !frame.delayed && l.suffers(Reorder, frame):
		// Sequence numbers keep this link in order; only other links get ahead.
		frame.delayed = true
		l.Resume(l.holdBack())
	default:
		if l.suffers(Duplicate, frame) {
			l.admit(frame) // the copy takes port time, and its sequence number gives it away
		}
		return true
	}
	return false
}

func (l *Link) retransmit(frame *Frame) {
	if int(frame.retries) >= l.fabric.RetryCount {
		l.report("retry-exceeded", frame)
		l.fail(Unreachable)
		return
	}
	frame.retries++
	l.Resume(l.fabric.Clock.now + l.fabric.RetryTimeout)
}

// A Datagram is a frame that travels alone: it may be lost, passed by later
// ones, or delivered twice, and the sender is not told.
type Datagram struct {
	Frame
	route route
}

// Send puts the datagram on the wire at the sender's time. Arrive is called
// once for each copy that is delivered; Lost is not called.
func (d *Datagram) Send(from, to *Host, rail int) {
	d.route = newRoute(from, to, rail)
	r, frame := &d.route, &d.Frame
	r.launch(frame, from.Now)
	if r.severed(frame) || r.suffers(NICError, frame) || r.suffers(Drop, frame) {
		return
	}
	if r.suffers(Reorder, frame) {
		frame.due += r.holdBack() - r.fabric.Clock.now
	}
	if r.suffers(Duplicate, frame) {
		twin := *d
		r.fabric.Clock.At(frame.due+frame.span, (*datagramEvent)(&twin))
	}
	r.fabric.Clock.At(frame.due, (*datagramEvent)(d))
}

type datagramEvent Datagram

func (d *datagramEvent) Fire() {
	switch {
	case !d.admitted:
		d.route.fabric.Clock.At(d.route.admit(&d.Frame), d)
	case d.Cargo.Ready():
		d.Cargo.Arrive()
	default:
		d.route.report("no-buffer", &d.Frame)
	}
}
