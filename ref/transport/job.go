package transport

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/hwmodel"
	"github.com/rndv-project/rndv/internal/seam"
)

// Protocol is a way to move one message.
type Protocol uint8

// The protocols.
const (
	Undecided Protocol = iota
	Eager              // the data travels with the envelope
	RPUT               // the sender writes into the receiver's memory
	RGET               // the receiver reads the sender's memory
	R3                 // the data is copied through packets, after a handshake
	LongEager          // Portals: all is put, and fetched again if it was unexpected
	LongRndv           // Portals: a first part is put, and the rest fetched
	protocolCount
)

// String returns the protocol's name in reports.
func (p Protocol) String() string {
	if p >= protocolCount {
		return "unknown"
	}
	return [...]string{"none", "eager", "rput", "rget", "r3", "long-eager", "long-rndv"}[p]
}

// MarshalText writes the protocol's name.
func (p Protocol) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// A Reason says why a protocol was chosen. "{size}" stands for the message's size.
type Reason string

func (r Reason) explain(p Protocol, size int64) string {
	digits := strconv.FormatInt(size, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	digits += " byte"
	if size != 1 {
		digits += "s"
	}
	name := p.String()
	if p == RPUT || p == RGET || p == R3 {
		name = strings.ToUpper(name)
	}
	return name + ": " + strings.ReplaceAll(string(r), "{size}", digits)
}

// An Event is something that a protocol or the hardware did.
type Event struct {
	Time hwmodel.Time `json:"time_ns"`
	// Kind is "send" or "receive" for a packet or an RDMA operation,
	// "protocol" for a decision, "iov" for the loading of a receive's IOV,
	// "hardware" for a fault or a recovery, and "local" for other work.
	Kind string    `json:"event"`
	Name string    `json:"name"` // such as "RTS"
	Rank WorldRank `json:"rank"` // where it happened
	Peer WorldRank `json:"peer"` // equal to Rank if there is none
	// Message names the message that it serves by its sending call.
	Message  *hwmodel.Label `json:"message,omitempty"`
	Bytes    int64          `json:"bytes"`
	Packets  int64          `json:"packets,omitempty"` // that those bytes are cut into at the MTU
	Path     string         `json:"path,omitempty"`
	Rail     int            `json:"rail"`
	Protocol Protocol       `json:"protocol,omitempty"`
	Reason   string         `json:"reason,omitempty"`
	// Fields is the decoded header, or the operation's arguments.
	Fields any `json:"fields,omitempty"`
}

// A Job is what the processes of a run share: the fabric, the bookkeeping of
// the run, and the process manager's knowledge of who has lost whom.
type Job struct {
	Fabric *hwmodel.Fabric
	// IOVLimit is how many entries a receive's IOV holds at a time.
	IOVLimit int
	// OnEvent and OnTransition, if set, observe the run. Neither changes it.
	OnEvent      func(Event)
	OnTransition func(string)
	// Seams is nil, except in a defective variant.
	Seams *seam.Hooks

	processes []Process
	protocols [protocolCount]int64
	lost      [][2]WorldRank
	copied    int64
	digest    uint64
	scratch   []byte
}

// NewJob returns a job with one process on each of a fabric's first hosts.
func NewJob(fabric *hwmodel.Fabric, ranks int) *Job {
	j := &Job{Fabric: fabric, IOVLimit: 16, processes: make([]Process, ranks)}
	for i := range j.processes {
		j.processes[i] = Process{Host: fabric.Host(i), Job: j, Rank: WorldRank(i)}
	}
	fabric.OnIncident = j.onIncident
	return j
}

// Ranks returns the number of processes.
func (j *Job) Ranks() int { return len(j.processes) }

// Process returns one of them.
func (j *Job) Process(rank WorldRank) *Process { return &j.processes[rank] }

// Protocols counts the Counted sends by the protocol that each ended up with.
func (j *Job) Protocols() map[string]int64 {
	counts := map[string]int64{}
	for p := Eager; p < protocolCount; p++ {
		if j.protocols[p] > 0 {
			counts[p.String()] = j.protocols[p]
		}
	}
	return counts
}

// LongestR3 returns the size of the longest message that has gone to R3, whose
// cost to model, unlike that of RDMA, grows with its size.
func (j *Job) LongestR3() int64 { return j.copied }

// Lost lists the pairs of ranks whose connection has failed for good.
func (j *Job) Lost() [][2]WorldRank { return j.lost }

// Mix adds two words to the run's digest.
func (j *Job) Mix(a, b uint64) {
	high, low := bits.Mul64(j.digest^a^0x9e3779b97f4a7c15, b^0xd1b54a32d192ed03)
	j.digest = bits.RotateLeft64(j.digest, 23) + (high ^ low)
}

// Digest summarizes everything that was sent or mixed in. It is no defense against forgery.
func (j *Job) Digest() uint64 { return j.digest }

func (j *Job) onIncident(i hwmodel.Incident) {
	now := j.Fabric.Clock.Now()
	if i.From == i.To {
		now = max(now, j.Fabric.Host(i.From).Now)
	}
	j.Mix(uint64(now), uint64(i.From)<<32|uint64(len(i.Kind)))
	if j.OnEvent != nil {
		j.emit(Event{Time: now, Kind: "hardware", Name: i.Kind, Rank: WorldRank(i.From), Peer: WorldRank(i.To), Rail: i.Rail}, i.Label)
	}
}

func (j *Job) emit(e Event, label hwmodel.Label) {
	if label != hwmodel.NoLabel {
		e.Message = &label
	}
	if e.Kind == "send" {
		e.Packets = j.Fabric.Packets(e.Bytes)
	}
	j.OnEvent(e)
}

// A Process is a protocol's view of its own rank.
type Process struct {
	*hwmodel.Host
	Job  *Job
	Rank WorldRank
	// Away says that the rank is computing, outside the library.
	Away bool

	serial      uint32
	withdrawing map[uint32]*Request
}

// NextSerial returns a new name, never 0, for a request on the wire.
func (p *Process) NextSerial() uint32 {
	p.serial++
	if p.serial == 0 {
		p.serial++
	}
	return p.serial
}

// Took marks a transition of a state machine, written "machine: event → state".
func (p *Process) Took(transition string) {
	if p.Job.OnTransition != nil {
		p.Job.OnTransition(transition)
	}
}

// Watched reports whether events are wanted. Callers test it before building one.
func (p *Process) Watched() bool { return p.Job.OnEvent != nil }

// Emit reports an event of this rank, now, for the labeled message.
func (p *Process) Emit(e Event, label hwmodel.Label) {
	e.Time, e.Rank = p.Now, p.Rank
	p.Job.emit(e, label)
}

// Note reports local work, if it is watched.
func (p *Process) Note(name string, label hwmodel.Label, bytes int64) {
	if p.Watched() {
		p.Emit(Event{Kind: "local", Name: name, Peer: p.Rank, Bytes: bytes}, label)
	}
}

// Sent adds what the rank has just put on the wire to the run's digest.
func (p *Process) Sent(to WorldRank, header []byte, bytes int64) {
	j := p.Job
	j.Mix(uint64(p.Now), uint64(p.Rank)<<32|uint64(to))
	for ; len(header) >= 16; header = header[16:] {
		j.Mix(binary.LittleEndian.Uint64(header), binary.LittleEndian.Uint64(header[8:]))
	}
	var rest [16]byte
	copy(rest[:], header)
	j.Mix(binary.LittleEndian.Uint64(rest[:]), binary.LittleEndian.Uint64(rest[8:])+uint64(bytes))
}

// Choose sets or changes a send's protocol.
func (p *Process) Choose(send *Request, protocol Protocol, why Reason) {
	if send.Counted {
		p.Job.protocols[send.Protocol]--
		p.Job.protocols[protocol]++
	}
	send.Protocol = protocol
	if protocol == R3 {
		p.Job.copied = max(p.Job.copied, send.Buffer.Size)
	}
	if p.Watched() {
		p.Explain(send.Peer, send.Label, send.Buffer.Size, protocol, why)
	}
}

// Explain reports a decision about a message, if it is watched. A receiver
// calls it when it overrules the sender's choice.
func (p *Process) Explain(peer WorldRank, label hwmodel.Label, size int64, protocol Protocol, why Reason) {
	if p.Watched() {
		p.Emit(Event{Kind: "protocol", Name: protocol.String(), Peer: peer, Bytes: size, Protocol: protocol, Reason: why.explain(protocol, size)}, label)
	}
}

// Lose tells the process manager that a peer cannot be reached.
func (p *Process) Lose(peer WorldRank) {
	p.Job.lost = append(p.Job.lost, [2]WorldRank{p.Rank, peer})
	if p.Watched() {
		p.Emit(Event{Kind: "local", Name: "connection-lost", Peer: peer}, hwmodel.NoLabel)
	}
}

// Withdrawing keeps a send until its receiver says whether it was cancelled.
func (p *Process) Withdrawing(send *Request) {
	if p.withdrawing == nil {
		p.withdrawing = map[uint32]*Request{}
	}
	send.Hold()
	p.withdrawing[send.Serial] = send
}

// Withdrawn passes the receiver's answer to the send's owner.
func (p *Process) Withdrawn(serial uint32, cancelled bool) {
	if send := p.withdrawing[serial]; send != nil {
		delete(p.withdrawing, serial)
		send.Owner.Withdrawn(cancelled)
		send.Release()
	}
}
