package armci

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/rndv-project/rndv/traces"
)

// A request on the wire is these parts, each padded to 8 bytes but the last:
//
//	header | descriptor | scale | extended header | data
const (
	headerSize  = 24
	maxExtended = 248
	// controlSize is the descriptor of a request that is no transfer: two words.
	controlSize = 16
)

type operation uint8

const (
	opPut operation = iota
	opGet
	opAcc
	opFetchAdd // words: the address, the operand
	opSwap     // likewise
	opLock     // the mutex
	opUnlock   // the mutex, the ticket
	opFence
	opAttach  // the address, the size
	opDetach  // the address
	opMutexes // how many the sender has from now on
	operationCount
)

func (o operation) String() string {
	return [...]string{"PUT", "GET", "ACC", "FETCH_ADD", "SWAP", "LOCK", "UNLOCK", "FENCE", "ATTACH", "DETACH", "MUTEXES"}[o]
}

func (o operation) transfers() bool { return o <= opAcc }

// awaitsReply reports whether the request keeps its buffer until it is answered.
// The others are answered only if they are refused.
func (o operation) awaitsReply() bool {
	return o != opPut && o != opAcc && o != opUnlock && o != opDetach
}

// The formats of a transfer's descriptor.
const (
	strided = iota // address, levels, a stride for each, and one more count
	vector         // a number of sets; for each, a count, a length and the addresses
)

type request struct {
	from, to traces.WorldRank
	op       operation
	buffer   uint16 // the client's, which the reply names
	// shape has the remote layout of a transfer, the element and the scale.
	shape traces.Access
	words [2]int64
	// The extended header: flag is written at flagAddr after the data.
	flagAddr traces.Addr
	flag     []byte
	data     []byte
}

func padded(n int) int { return (n + 7) &^ 7 }

func appendWords[T ~int | ~int64 | ~uint64](b []byte, words ...T) []byte {
	for _, w := range words {
		b = binary.LittleEndian.AppendUint64(b, uint64(w))
	}
	return b
}

// encode takes every length from what it has written, so no part can outgrow its room.
func (r *request) encode(b []byte) []byte {
	var zeros [headerSize]byte
	b = r.appendDescriptor(append(b[:0], zeros[:]...))
	descriptor, extended := len(b)-headerSize, 0
	if r.op == opAcc {
		b = append(b, r.shape.Scale...)
		b = append(b, zeros[:padded(len(b))-len(b)]...)
	}
	if len(r.flag) > 0 {
		extended = 8 + len(r.flag)
		b = append(appendWords(b, r.flagAddr), r.flag...)
		b = append(b, zeros[:padded(len(b))-len(b)]...)
	}
	binary.LittleEndian.PutUint32(b, uint32(r.from))
	binary.LittleEndian.PutUint32(b[4:], uint32(r.to))
	b[8], b[10], b[11] = byte(r.op), byte(r.shape.Element), byte(extended)
	if r.shape.Vector {
		b[9] = vector
	}
	binary.LittleEndian.PutUint16(b[12:], r.buffer)
	binary.LittleEndian.PutUint32(b[16:], uint32(descriptor))
	binary.LittleEndian.PutUint32(b[20:], uint32(len(r.data)))
	return append(b, r.data...)
}

func (r *request) appendDescriptor(b []byte) []byte {
	a := &r.shape
	switch {
	case !r.op.transfers():
		return appendWords(b, r.words[:]...)
	case !a.Vector:
		b = appendWords(appendWords(b, a.Remote.Base()), len(a.Remote.Strides))
		return appendWords(appendWords(b, a.Remote.Strides...), a.Counts...)
	}
	at, sets := len(b), 0
	b = appendWords(b, 0)
	for first, end := 0, 0; first < len(a.Counts); first, sets = end, sets+1 {
		for end < len(a.Counts) && a.Counts[end] == a.Counts[first] {
			end++
		}
		b = appendWords(appendWords(b, int64(end-first), a.Counts[first]), a.Remote.Addrs[first:end]...)
	}
	binary.LittleEndian.PutUint64(b[at:], uint64(sets))
	return b
}

// Why a server refuses a request. A reply carries the place in refusals, plus one.
var (
	errMalformed   = errors.New("the request's lengths do not add up")
	errOutOfBounds = errors.New("an address is outside the attached memory")
	errNoMutex     = errors.New("there is no such mutex")
	errNotHeld     = errors.New("the sender does not hold the mutex")
)

func refusals() []error { return []error{errMalformed, errOutOfBounds, errNoMutex, errNotHeld} }

// decode reads a request that moves at most limit bytes, and refers to b. It
// trusts no length. On an error it has still read the buffer, if that is there.
func (r *request) decode(b []byte, limit int64) error {
	*r = (request{})
	if len(b) < headerSize {
		return errMalformed
	}
	word := func(at int) int64 { return int64(binary.LittleEndian.Uint32(b[at:])) }
	r.from, r.to, r.buffer = traces.WorldRank(word(0)), traces.WorldRank(word(4)), binary.LittleEndian.Uint16(b[12:])
	op, format, element := operation(b[8]), b[9], traces.Element(b[10])
	extended, descriptor, data, scale := int(b[11]), word(16), word(20), 0
	if op == opAcc {
		scale = element.Size()
	}
	switch {
	case op >= operationCount || format > vector || element.Size() == 0 || descriptor%8 != 0:
		return errMalformed
	case extended != 0 && (extended <= 8 || extended > maxExtended || op != opPut):
		return errMalformed
	case int64(headerSize+padded(scale)+padded(extended))+descriptor+data != int64(len(b)):
		return errMalformed
	}
	r.op, r.shape.Element, r.shape.Vector = op, element, format == vector
	words := make([]int64, descriptor/8)
	for i := range words {
		words[i] = int64(binary.LittleEndian.Uint64(b[headerSize+8*i:]))
	}
	rest := b[headerSize+descriptor:]
	r.shape.Scale, rest = rest[:scale], rest[padded(scale):]
	if extended > 0 {
		r.flagAddr, r.flag = traces.Addr(binary.LittleEndian.Uint64(rest)), rest[8:extended]
	}
	r.data = rest[padded(extended):]
	if !r.readDescriptor(words) || !r.addsUp(limit) {
		return errMalformed
	}
	return nil
}

func (r *request) readDescriptor(words []int64) bool {
	a := &r.shape
	switch {
	case len(words) == 0:
		return false
	case !r.op.transfers():
		return copy(r.words[:], words) == len(words) && len(words) == controlSize/8
	case !a.Vector:
		if len(words) < 3 || uint64(words[1]) > traces.MaxLevels || int64(len(words)) != 3+2*words[1] {
			return false
		}
		levels := words[1]
		a.Remote, a.Counts = traces.Layout{Addrs: []traces.Addr{traces.Addr(words[0])}, Strides: words[2 : 2+levels]}, words[2+levels:]
		return true
	}
	sets, words := words[0], words[1:]
	for ; sets > 0 && len(words) >= 2 && uint64(words[0]) <= uint64(len(words)-2); sets-- {
		for _, addr := range words[2 : 2+words[0]] {
			a.Remote.Addrs, a.Counts = append(a.Remote.Addrs, traces.Addr(addr)), append(a.Counts, words[1])
		}
		words = words[2+words[0]:]
	}
	return sets == 0 && len(words) == 0
}

// addsUp reports whether the data is what the descriptor describes.
func (r *request) addsUp(limit int64) bool {
	size := r.shape.Bytes()
	switch r.op {
	case opPut, opAcc:
		return size == int64(len(r.data)) && size <= limit && (r.op == opPut || wholeElements(&r.shape))
	case opGet:
		return size >= 0 && size <= limit && len(r.data) == 0
	case opFetchAdd, opSwap:
		return r.shape.Element <= traces.Long && len(r.data) == 0
	}
	return len(r.data) == 0
}

// wholeElements reports whether no run of an accumulate ends inside an element.
func wholeElements(a *traces.Access) bool {
	runs := a.Counts
	if !a.Vector {
		runs = runs[:min(len(runs), 1)]
	}
	return !slices.ContainsFunc(runs, func(n int64) bool { return n%int64(a.Element.Size()) != 0 })
}

// requestFields is a request as a wire event shows it.
type requestFields struct {
	Buffer   uint16  `json:"buffer"`
	Address  string  `json:"address,omitempty"`
	Counts   []int64 `json:"counts,omitempty"`
	Strides  []int64 `json:"strides,omitempty"`
	Segments int     `json:"segments,omitempty"`
	Type     string  `json:"type,omitempty"`
	Mutex    *int64  `json:"mutex,omitempty"`
	Value    *int64  `json:"value,omitempty"`
	Flag     string  `json:"flag,omitempty"`
}

func (r *request) fields() requestFields {
	f, a, words := requestFields{Buffer: r.buffer}, &r.shape, r.words
	switch {
	case r.op.transfers() && a.Vector:
		f.Segments = len(a.Counts)
	case r.op.transfers():
		f.Address, f.Counts, f.Strides = fmt.Sprintf("%#x", a.Remote.Base()), slices.Clone(a.Counts), slices.Clone(a.Remote.Strides)
	case r.op == opLock || r.op == opUnlock:
		f.Mutex = &words[0]
	case r.op == opMutexes:
		f.Value = &words[0]
	case r.op != opFence:
		f.Address, f.Value = fmt.Sprintf("%#x", uint64(words[0])), &words[1]
	}
	if r.op >= opAcc && r.op <= opSwap {
		f.Type = a.Element.String()
	}
	if len(r.flag) > 0 {
		f.Flag = fmt.Sprintf("%#x", r.flagAddr)
	}
	return f
}

// A reply answers the request in a client's buffer. A get's data follows it.
type reply struct {
	op      operation
	refusal uint8
	buffer  uint16
	value   int64 // an old value, or a ticket
}

func (r reply) encode() []byte {
	return appendWords(binary.LittleEndian.AppendUint16([]byte{byte(r.op), r.refusal}, r.buffer), r.value)
}

func decodeReply(b []byte) reply {
	return reply{operation(b[0]), b[1], binary.LittleEndian.Uint16(b[2:]), int64(binary.LittleEndian.Uint64(b[4:]))}
}

func (r reply) name() string {
	switch {
	case r.refusal != 0:
		return "REFUSED"
	case r.op == opGet:
		return "DATA"
	case r.op == opLock:
		return "GRANT"
	case r.op == opFetchAdd || r.op == opSwap:
		return "OLD_VALUE"
	}
	return "ACK"
}

type replyFields struct {
	Buffer uint16 `json:"buffer"`
	Ticket *int64 `json:"ticket,omitempty"`
	Old    *int64 `json:"old,omitempty"`
	Error  string `json:"error,omitempty"`
}

func (r reply) fields() replyFields {
	f := replyFields{Buffer: r.buffer}
	switch {
	case r.refusal != 0:
		f.Error = refusals()[r.refusal-1].Error()
	case r.op == opLock:
		f.Ticket = &r.value
	case r.op == opFetchAdd || r.op == opSwap:
		f.Old = &r.value
	}
	return f
}

func operationOf(transfer traces.Call) operation {
	switch transfer.Blocking() {
	case traces.ArmciPut:
		return opPut
	case traces.ArmciGet:
		return opGet
	}
	return opAcc
}
