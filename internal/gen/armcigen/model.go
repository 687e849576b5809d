package armcigen

import (
	"encoding/binary"

	"github.com/rndv-project/rndv/traces"
)

// model is each rank's memory. It does a call whole, at once, byte by byte.
type model [][]byte

// addresses lists every byte of one side.
func addresses(a *traces.Access, side traces.Layout) (list []int) {
	var walk func(base, level int)
	walk = func(base, level int) {
		for i := range int(a.Counts[level]) {
			if level == 0 {
				list = append(list, base+i)
			} else {
				walk(base+i*int(side.Strides[level-1]), level-1)
			}
		}
	}
	if !a.Vector {
		walk(int(side.Addrs[0]), len(a.Counts)-1)
		return list
	}
	for segment, base := range side.Addrs {
		for i := range int(a.Counts[segment]) {
			list = append(list, int(base)+i)
		}
	}
	return list
}

func (m model) do(rank traces.WorldRank, e *traces.Event) {
	a := e.Access
	switch {
	case e.Call == traces.Store:
		copy(m[rank][a.Local.Base():], e.Send.Payload.Data)
	case e.Call == traces.ArmciFetchAdd || e.Call == traces.ArmciSwap:
		word := m[a.Peer][a.Remote.Base():]
		if e.Call == traces.ArmciSwap {
			clear(word[:a.Element.Size()])
		}
		addElement(a.Element, word, encode(a.Element, 1, 0), encode(a.Element, float64(e.Value), 0))
	case e.Call.Transfers():
		m.transfer(m[rank], m[a.Peer], e)
	}
}

func (model) transfer(own, target []byte, e *traces.Event) {
	a := e.Access
	local, remote := addresses(a, a.Local), addresses(a, a.Remote)
	for i := range local {
		switch e.Call {
		case traces.ArmciGet, traces.ArmciNbGet:
			own[local[i]] = target[remote[i]]
		case traces.ArmciPut, traces.ArmciNbPut:
			target[remote[i]] = own[local[i]]
		default:
			if i%a.Element.Size() == 0 {
				addElement(a.Element, target[remote[i]:], a.Scale, own[local[i]:])
			}
		}
	}
	if a.Notifies {
		copy(target[a.Flag:], encode(traces.Int, float64(e.Value), 0))
	}
}

func addElement(element traces.Element, dst, scale, src []byte) {
	switch element {
	case traces.Int:
		addReal[int32](dst, scale, src)
	case traces.Long:
		addReal[int64](dst, scale, src)
	case traces.Float:
		addReal[float32](dst, scale, src)
	case traces.Double:
		addReal[float64](dst, scale, src)
	case traces.Complex:
		addComplex[float32](dst, scale, src)
	default:
		addComplex[float64](dst, scale, src)
	}
}

func value[T any](b []byte) (v T) {
	_, _ = binary.Decode(b, binary.LittleEndian, &v) // the generator's lengths are right
	return v
}

func bytesOf(v any) []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, v) // only numbers come here
	return b
}

func addReal[T int32 | int64 | float32 | float64](dst, scale, src []byte) {
	copy(dst, bytesOf(value[T](dst)+T(value[T](scale)*value[T](src)))) //nolint:unconvert // it forbids a fused multiply-add
}

func addComplex[T float32 | float64](dst, scale, src []byte) {
	z, s, x := value[[2]T](dst), value[[2]T](scale), value[[2]T](src)
	copy(dst, bytesOf([2]T{z[0] + (T(s[0]*x[0]) - T(s[1]*x[1])), z[1] + (T(s[0]*x[1]) + T(s[1]*x[0]))})) //nolint:unconvert // likewise
}

// encode returns one element. A real one has no use for im.
func encode(element traces.Element, re, im float64) []byte {
	return bytesOf([]any{int32(re), int64(re), float32(re), re, [2]float32{float32(re), float32(im)}, [2]float64{re, im}}[element])
}
