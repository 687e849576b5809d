package traces

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rndv-project/rndv/internal/mpi"
)

func (c Call) atomic() bool { return mpi.Of(c).Class == mpi.ArmciAtomic }

func readAddr(f field) Addr {
	place, addr := readBuffer(f)
	if f.present() && place != At {
		f.fail(`an address such as 4096 or "0x1000"`)
	}
	return addr
}

func readAccess(o *object, e *Event) {
	c, a := e.Call, &Access{}
	e.Access = a
	if c.takes(mpi.Target) {
		a.Peer = WorldRank(o.need("peer").int32())
	}
	if name := mpi.Of(c).Value; name == "size" {
		e.Value = o.need(name).size()
	} else if name != "" {
		e.Value = o.need(name).int64(0)
	}
	if c.TakesHandle() {
		e.Request = NullRequest
		if o.has("handle") || !c.Transfers() {
			e.Request = readRequest(o.need("handle"))
		}
	}
	if c.takes(mpi.Data) {
		e.Send.Payload = readPayload(o)
	}
	if c.takes(mpi.Element) {
		a.Element = Element(o.get("type").choice(elementNames[:]))
	}
	if c.takes(mpi.Address) {
		a.Local.Addrs = each(o.need("address"), readAddr)
	}
	if c.Transfers() || c.atomic() {
		a.Remote.Addrs = each(o.need("remote"), readAddr)
	}
	if c.Transfers() || c == Store || c == Load {
		readShape(o, e)
	}
	switch {
	case c.takes(mpi.Scale):
		a.Scale = readScale(o.get("scale"), a.Element)
	case c == ArmciPut && o.has("flag"):
		a.Notifies, a.Flag, e.Value = true, readAddr(o.get("flag")), o.get("value").int64(1)
	case c == ArmciTest && !o.get("flag").bool(true):
		e.Misses = o.get("repeat").int(1, 1, 1<<62)
	case c.atomic() || c == ArmciLock:
		f := o.get(oldName(c))
		a.Old, a.HasOld = f.int64(0), f.present()
	}
	if problem := a.misfit(c); problem != "" {
		o.fail("%s", problem)
	}
}

func oldName(c Call) string {
	if c == ArmciLock {
		return "ticket"
	}
	return "old"
}

func readShape(o *object, e *Event) {
	a, data := e.Access, int64(len(e.Send.Payload.Data))
	number := func(f field) int64 { return f.int64(0) }
	transfers := e.Call.Transfers()
	switch {
	case transfers && o.has("lengths"):
		a.Vector, a.Counts = true, each(o.get("lengths"), number)
	case transfers && o.has("counts"):
		a.Counts = each(o.get("counts"), number)
		a.Local.Strides, a.Remote.Strides = each(o.get("local_strides"), number), each(o.get("remote_strides"), number)
	case data > 0 && !o.has("bytes"):
		a.Counts = []int64{data}
	default:
		a.Counts = []int64{o.need("bytes").size()}
	}
	if transfers {
		a.Local.Addrs = each(o.get("local"), readAddr)
	}
	if data > 0 && data != a.Bytes() {
		o.fail(`"data" has %d bytes, and the call moves %d`, data, a.Bytes())
	}
}

// readScale reads a number, or a real and an imaginary part. The default is 1.
func readScale(f field, element Element) []byte {
	parts, size := f.list(), element.Size()
	if element >= Complex {
		size /= 2
	}
	if len(parts) == 0 {
		parts = []field{{raw: []byte("1"), err: f.err}}
	}
	scale := make([]byte, 0, 16)
	for _, part := range parts {
		var word uint64
		if element <= Long {
			word = uint64(part.int(0, math.MinInt64>>(64-8*size), math.MaxInt64>>(64-8*size)))
		} else if x, err := strconv.ParseFloat(part.text(), 8*size); err != nil {
			part.fail("a number")
		} else if word = math.Float64bits(x); size == 4 {
			word = uint64(math.Float32bits(float32(x)))
		}
		scale = binary.LittleEndian.AppendUint64(scale, word)[:len(scale)+size]
	}
	return append(scale, make([]byte, max(element.Size()-len(scale), 0))...)
}

func scaleJSON(a *Access) string {
	var parts []string
	for rest := a.Scale; len(rest) > 0; {
		var text string
		switch a.Element {
		case Int:
			text, rest = itoa(int32(binary.LittleEndian.Uint32(rest))), rest[4:]
		case Long:
			text, rest = itoa(int64(binary.LittleEndian.Uint64(rest))), rest[8:]
		case Float, Complex:
			text, rest = strconv.FormatFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(rest))),
				'g', -1, 32), rest[4:]
		default:
			text, rest = strconv.FormatFloat(math.Float64frombits(binary.LittleEndian.Uint64(rest)), 'g', -1, 64), rest[8:]
		}
		if strings.ContainsAny(text, "NI") { // JSON has no NaN or Inf
			text = strconv.Quote(text)
		}
		parts = append(parts, text)
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func addrJSON(addr Addr) string { return fmt.Sprintf(`"%#x"`, uint64(addr)) }

func writeAccess(l *line, e *Event) {
	c, a := e.Call, e.Access
	if c.takes(mpi.Target) {
		l.raw("peer", itoa(a.Peer))
	}
	if c.takes(mpi.Address) {
		l.raw("address", addrJSON(a.Local.Base()))
	}
	if name := mpi.Of(c).Value; name != "" {
		l.raw(name, itoa(e.Value))
	}
	if c.atomic() {
		l.raw("remote", addrJSON(a.Remote.Base()))
	}
	if c.Transfers() {
		writeShape(l, a)
	} else if c == Store || c == Load {
		l.raw("bytes", itoa(a.Bytes()))
	}
	if c.takes(mpi.Element) {
		l.raw("type", `"`+a.Element.String()+`"`)
	}
	if c.TakesHandle() {
		l.raw("handle", requestJSON(e.Request))
	}
	switch {
	case c.takes(mpi.Scale):
		l.raw("scale", scaleJSON(a))
	case c == ArmciPut && a.Notifies:
		l.raw("flag", addrJSON(a.Flag))
		l.raw("value", itoa(e.Value))
	case c == ArmciTest && e.Misses > 0:
		l.raw("flag", "false")
		l.unless("repeat", itoa(e.Misses), "1")
	case a.HasOld && (c.atomic() || c == ArmciLock):
		l.raw(oldName(c), itoa(a.Old))
	}
	if c.takes(mpi.Data) {
		payload(l, e.Send.Payload)
	}
}

func writeShape(l *line, a *Access) {
	if a.Vector {
		l.raw("remote", listOf(a.Remote.Addrs, addrJSON))
		l.unless("local", listOf(a.Local.Addrs, addrJSON), "[]")
		l.raw("lengths", listOf(a.Counts, itoa))
		return
	}
	l.raw("remote", addrJSON(a.Remote.Base()))
	if len(a.Local.Addrs) > 0 {
		l.raw("local", addrJSON(a.Local.Base()))
	}
	if len(a.Counts) == 1 {
		l.raw("bytes", itoa(a.Counts[0]))
		return
	}
	l.raw("counts", listOf(a.Counts, itoa))
	l.unless("remote_strides", listOf(a.Remote.Strides, itoa), "[]")
	l.unless("local_strides", listOf(a.Local.Strides, itoa), "[]")
}
