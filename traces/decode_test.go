package traces

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"
)

func TestANumberHasAtMostTenBytes(t *testing.T) {
	longest := scanner{b: binary.AppendUvarint(nil, math.MaxUint64)}
	if got := longest.uint(); got != math.MaxUint64 || longest.failed {
		t.Errorf("ten bytes read as %#x, failed %t", got, longest.failed)
	}
	tooLong := scanner{b: append(bytes.Repeat([]byte{0x80}, 10), 0)}
	if tooLong.uint(); !tooLong.failed {
		t.Error("eleven bytes read as a number")
	}
}
