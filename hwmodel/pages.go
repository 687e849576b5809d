package hwmodel

import (
	"encoding/binary"
	"math/bits"
)

const (
	// roomyPages is how many pages are in use before any is squeezed, and recentPages how many more stay whole.
	roomyPages  = 8192
	recentPages = 1024
	// mostSqueezes ends the squeezing of a page that is come back to again and again.
	mostSqueezes = 4
)

type pageBytes = [PageSize]byte

// A page has either its bytes or, when memory is short and they allow it, their description.
type page struct {
	bytes    *pageBytes
	squeezed *squeezedPage
	squeezes uint8
}

// pagePool backs all the memories of a fabric, within one limit.
type pagePool struct {
	free      []*pageBytes
	spare     []*page
	recent    []*page // to be squeezed, oldest first
	inUse     int64
	limit     int64 // in pages; 0 for none
	exhausted bool
}

func (p *pagePool) get() *page {
	if p.limit > 0 && p.inUse >= p.limit {
		p.exhausted = true
		return nil
	}
	p.inUse++
	n := len(p.spare)
	if n == 0 {
		return new(page)
	}
	g := p.spare[n-1]
	p.spare = p.spare[:n-1]
	return g
}

func (p *pagePool) put(g *page) {
	p.takeBytes(g)
	*g, p.spare = page{}, append(p.spare, g)
	p.inUse--
}

func (p *pagePool) takeBytes(g *page) {
	if g.bytes != nil {
		p.free, g.bytes = append(p.free, g.bytes), nil
	}
}

// open returns a page's bytes, which stay in place until the next settle.
func (p *pagePool) open(g *page) *pageBytes {
	if g.bytes != nil {
		return g.bytes
	}
	if n := len(p.free); n == 0 {
		g.bytes = new(pageBytes)
	} else {
		g.bytes, p.free = p.free[n-1], p.free[:n-1]
		clear(g.bytes[:])
	}
	if g.squeezed != nil {
		g.squeezed.restore(g.bytes)
	}
	if p.inUse > roomyPages && g.squeezes < mostSqueezes {
		p.recent = append(p.recent, g)
	}
	return g.bytes
}

// settle squeezes the pages that are no longer recent.
func (p *pagePool) settle() {
	for ; len(p.recent) > recentPages; p.recent = p.recent[1:] {
		g := p.recent[0]
		if g.bytes == nil {
			continue
		}
		if g.squeezed == nil {
			g.squeezed = new(squeezedPage)
		}
		if g.squeezes++; g.squeezed.describe(g.bytes) {
			p.takeBytes(g)
		} else {
			g.squeezed = nil
		}
	}
}

// unitSize is the grain of a squeezed page's holes.
const unitSize = 4

// A squeezedPage describes a page exactly whose bytes, less their holes, are 64-bit words that rise
// by equal steps. The made-up contents of messages are, so a long one takes little room in any buffer.
type squeezedPage struct {
	filled     [PageSize / unitSize / 64]uint64 // a bit for each unit that is not zero
	word, step uint64
	// The page may begin with the upper half of a word, and end with the lower half of one.
	head uint32
}

// describe reports whether the bytes have such a description.
func (s *squeezedPage) describe(bytes *pageBytes) bool {
	var storage [PageSize / unitSize]uint32
	units := storage[:0]
	*s = squeezedPage{}
	for i := uint(0); i < PageSize/unitSize; i += 2 {
		switch word := binary.LittleEndian.Uint64(bytes[i*unitSize:]); {
		case word == 0:
		case uint32(word) == 0:
			units, s.filled[i/64] = append(units, uint32(word>>32)), s.filled[i/64]|2<<(i%64)
		case word>>32 == 0:
			units, s.filled[i/64] = append(units, uint32(word)), s.filled[i/64]|1<<(i%64)
		default:
			units, s.filled[i/64] = append(units, uint32(word), uint32(word>>32)), s.filled[i/64]|3<<(i%64)
		}
	}
	if s.rises(units) {
		return true
	}
	s.head = units[0]
	return s.rises(units[1:])
}

func (s *squeezedPage) rises(units []uint32) bool {
	var first [4]uint32
	copy(first[:], units)
	s.word = uint64(first[0]) | uint64(first[1])<<32
	s.step = (uint64(first[2]) | uint64(first[3])<<32) - s.word
	word := s.word
	for ; len(units) >= 2; units, word = units[2:], word+s.step {
		if uint64(units[0])|uint64(units[1])<<32 != word {
			return false
		}
	}
	return len(units) == 0 || units[0] == uint32(word)
}

func (s *squeezedPage) unit(i uint) uint32 {
	return uint32((s.word + uint64(i/2)*s.step) >> (i % 2 * 32))
}

// restore fills a page of zeros.
func (s *squeezedPage) restore(bytes *pageBytes) {
	head, next := s.head, uint(0)
	for i, filled := range s.filled {
		for ; filled != 0; filled &= filled - 1 {
			unit := head
			if head = 0; unit == 0 {
				unit, next = s.unit(next), next+1
			}
			binary.LittleEndian.PutUint32(bytes[(64*i+bits.TrailingZeros64(filled))*unitSize:], unit)
		}
	}
}
