package hwmodel

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func TestSqueezedPagesReadAsWritten(t *testing.T) {
	const pages = roomyPages + 3*recentPages
	var memory Memory
	random, flat := Rand(1), make([]byte, pages*PageSize)
	words := make([]byte, PageSize+8)
	for page := range int64(pages) {
		word, step := random.Uint64(), random.Uint64()
		for i := 0; i < len(words); i += 8 {
			binary.LittleEndian.PutUint64(words[i:], word)
			word += step
		}
		block, gap := 4+4*random.Below(200), 4*random.Below(3)*random.Below(600)
		rest, to := words[4*random.Below(2):], flat[page*PageSize:][:PageSize]
		for at := int64(0); at < PageSize; at += block + gap {
			rest = rest[copy(to[at:], rest[:min(block, int64(len(rest)))]):]
		}
		if page%4 == 0 {
			to[random.Below(PageSize)]++
		}
		memory.Write(Addr(page*PageSize), to)
	}
	squeezed := 0
	for _, g := range memory.pages {
		if g.bytes == nil {
			squeezed++
		}
	}
	if want := 2 * recentPages * 3 / 4; squeezed < want {
		t.Errorf("%d pages are squeezed, and %d have no stray byte", squeezed, want)
	}
	const half = 3 * recentPages * PageSize / 2
	from, to := roomyPages*PageSize+int64(4), roomyPages*PageSize+int64(half)
	memory.CopyFrom(Addr(to), &memory, Addr(from), half-4)
	copy(flat[to:], flat[from:][:half-4])
	got := make([]byte, len(flat))
	for range mostSqueezes + 1 {
		if memory.Read(0, got); !bytes.Equal(got, flat) {
			t.Fatal("the memory differs from a flat one")
		}
	}
}
